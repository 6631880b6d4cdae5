"""The callers of llvm-profgen, and of merges of its profiles."""
import os
import re

from callers.calling import LLVM_TOOLS, both, same_profile, shell, stand_ins
from gen.recordings import Event, as_file, record, string, words
from gen.running import Workshop, build
from gen.walks import KERNEL, Sample
from support.files import read, write
from support.tools import ROOT, llvm, run

KERNEL_SOURCE = """\
volatile int jiffies;
void spin(void)
{
    while (jiffies)
        jiffies--;
}
"""


def test_llvms_own_context_sensitive_build(tmp_path):
    """It names sample profiles .profraw."""
    source, workshop = ROOT / "tests/gen/programs/stack_machine.c", Workshop(tmp_path)
    build("app", "probe", sources=[source])
    for seed in 1, 2:
        workshop.trace("app", seed, stacks=True, period=1009, words=[50, seed])
    line = ("for n in 1 2; do llvm-profgen --binary=../app {} --output=$n.profraw; done;"
            "llvm-profdata merge -o clang.profdata --sample *.profraw")
    # LLVM would run perf script, which in perf 6.1 misprints call stacks. It gets the true text.
    for place, tools, flag in (("ours", stand_ins(), "--perfdata=../$n.data"),
                               ("theirs", LLVM_TOOLS, "--perfscript=../$n.script "
                                                      "--generate-merged-base-profiles")):
        os.mkdir(place)
        shell(line.format(flag), tools, cwd=place)
    assert "!CFGChecksum" in same_profile("clang.profdata", "--sample")
    build("app.ll", "probe", "-fprofile-sample-use=ours/clang.profdata", "-S", "-emit-llvm",
          "-Werror", sources=[source])
    assert read("app.ll").count(b'"branch_weights"') > 5


def kernel_recording(source, target, nsamples):
    """What perf record -b writes for a kernel that spins in one loop."""
    event, no_process = Event(), 2**32 - 1
    mapping = record(1, words(no_process, KERNEL, 1 << 24, KERNEL)
                     + string("[kernel.kallsyms]_text") + event.stamp(0, 0), 1)
    return as_file([event], [mapping, event.sample(Sample([target], [(source, target)] * 16))
                             * nsamples])


def test_the_steps_in_the_kernels_manual():
    clang = ["clang-22", "-O2", "-g", "-fdebug-info-for-profiling", "-fno-pie", "-mcmodel=kernel",
             write("inputs/spin.c", KERNEL_SOURCE)]
    run(*clang, "-nostdlib", "-static", "-o", "inputs/vmlinux",
        f"-Wl,-e,spin,-Ttext={KERNEL:#x},--defsym=_text={KERNEL:#x}")
    listing = run("llvm-objdump-22", "-d", "--no-show-raw-insn", "inputs/vmlinux").out
    jump = re.findall(r"^(\w+):\s+j\w+\s+0x(\w+)", listing, re.MULTILINE)[-1]
    for nsamples in 10, 30:
        write(f"inputs/{nsamples}.data", kernel_recording(*(int(at, 16) for at in jump), nsamples))
    both("for f in *.data; do llvm-profgen --kernel --binary=vmlinux --perfdata=$f -o $f.prof;"
         "done", "inputs")
    assert same_profile("10.data.prof", "--sample").startswith("spin:")

    # The manual leaves out --sample, without which LLVM fails.
    shell("llvm-profdata merge -o all 10.data.prof 30.data.prof", stand_ins(), cwd="ours")
    shell("llvm-profdata merge -o all 10.data.prof 30.data.prof --sample", LLVM_TOOLS, cwd="theirs")
    assert f" 3: {15 * 40}\n" in same_profile("all", "--sample")
    assert "branch_weights" in run(*clang, "-fprofile-sample-use=ours/all", "-S", "-emit-llvm",
                                   "-o", "-").out


def test_chromeos_scripts_can_parse_the_text():
    write("inputs/text", "# note\n_Z1f.llvm.7:10:1\n 1: 4 g:4\n 2: g$x:6\n  1: 6\ng:4:4\n 1: 4\n")
    llvm("merge", "--sample", "inputs/text", "-o", "inputs/chrome.afdo")
    ours, theirs = both("llvm-profdata merge --sample --text chrome.afdo --output out; cat out",
                        "inputs")
    heads = [line for line in ours.out.splitlines() if not line[0].isspace()]
    assert ours.out == theirs.out and len(heads) == 2
    assert all(re.fullmatch(r"[\w$.@]+:\d+(:\d+)?", line) for line in heads)
