"""Real traces, with each option, against llvm-profgen 22."""
import re

import pytest

from gen.recursion import with_recursive_calls
from gen.running import (AS_LLVM, PLAIN_CONTEXTS, PROGRAMS, as_llvm_can_judge, build, gen, heads_in,
                         llvm_gen, same_as_llvm)
from support.files import read, write
from support.tools import llvm, options_in, profkit, run

TRACES = ["dwarf", "probe", "cs-dwarf", "cs-probe"]
PLAIN = " ".join(PLAIN_CONTEXTS)
FOR_ALL = [
    "", "--skip-symbolization", "--skip-symbolization --use-offset=0",
    "--update-total-samples",
    "--fill-zero-for-all-funcs", "--use-dwarf-correlation", "--ignore-stack-samples",
    "--load-function-from-symbol=0", "--trim-cold-profile", "--mark-all-context-preinlined",
    "--trim-cold-profile --profile-summary-cold-count=3000 --profile-summary-hot-count=3000",
    "--trim-cold-profile --profile-summary-cutoff-hot=600000 --profile-summary-cutoff-cold=700000",
    "--profile-density-threshold=1e6 --profile-density-cutoff-hot=500000",
]
FOR_CONTEXTS = [
    PLAIN, "--csspgo-preinliner=0", "--gen-cs-nested-profile=0", "--generate-merged-base-profiles",
    "--csspgo-preinliner=0 --generate-merged-base-profiles=0", "--csprof-merge-cold-context",
    "--csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-max-cold-context-depth=2",
    f"{PLAIN} --trim-cold-profile", "--csspgo-preinliner=0 --trim-cold-profile",
    *(f"{PLAIN} --compress-recursion={length}" for length in (0, 1, 2)),
    *(f"{PLAIN} --csprof-max-context-depth={depth}" for depth in (1, 3)),
    "--csprof-max-context-depth=2", f"{PLAIN} --csprof-max-unsymbolized-context-depth=2",
    "--skip-symbolization --csprof-max-context-depth=2 --compress-recursion=1",
    f"{PLAIN} --infer-missing-frames=0", f"{PLAIN} --max-search-depth=1",
    "--use-context-cost-for-preinliner=0", "--csspgo-replay-preinline",
    "--sample-profile-hot-inline-threshold=1", "--profile-summary-cold-count=50",
    "--sample-profile-cold-inline-threshold=60 --profile-summary-cold-count=200",
    "--sample-profile-inline-growth-limit=2", "--sample-profile-inline-limit-max=150",
    "--sample-profile-inline-growth-limit=1 --sample-profile-inline-limit-min=300",
    "--sample-profile-hot-inline-threshold=1 "
    "--csspgo-preinliner-multiplier-for-previous-inlining=0",
]


@pytest.mark.parametrize("name, line", [*((name, line) for name in TRACES for line in FOR_ALL),
                                        *((name, line) for name in TRACES[2:]
                                          for line in FOR_CONTEXTS)])
def test_options(workshop, name, line):
    binary, script = workshop.usual(name)
    same_as_llvm(binary, "--perfscript", script, *line.split())


@pytest.mark.parametrize("kind", ["dwarf", "probe"])
@pytest.mark.parametrize("compiler", ["clang++-22", "clang++-19"])
def test_a_cxx_program(workshop, kind, compiler):
    build("app", kind, "-std=c++20", f"-DUSES_COROUTINE={int(kind == 'probe')}",
          sources=[PROGRAMS / "shapes.cpp"], compiler=compiler)
    for stacks, words in (False, []), (True, []), (True, PLAIN_CONTEXTS):
        text = same_as_llvm("app", "--ps", workshop.trace("app", "t", stacks), *words)
        assert "_ZNK5Strip4areaEj" in text


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.parametrize("line", ["", "--format=binary", "--use-md5",
                                  "--populate-profile-symbol-list", "--gen-cs-nested-profile=0"])
def test_binary_formats(workshop, name, line):
    binary, script = workshop.usual(name)
    words = [f"--binary={binary}", f"--perfscript={script}", *line.split()]
    status = int("binary" in line and "probe" in name)  # it has no place for checksums
    with as_llvm_can_judge(binary, words[1]) as adapted:
        profkit("gen", *AS_LLVM, *words, "-o", "ours", status=status)
        run("llvm-profgen-22", *words, "-o", "theirs", status=status)
    if status:
        return
    views = [["merge", "--sample", "--text"]]
    if "binary" not in line:
        views.append(["show", "--sample", "--detailed-summary", "--function=main"])
    if "list" in line:
        views.append(["show", "--sample", "--show-prof-sym-list", "--function=main"])
    for view in views:
        ours, theirs = (adapted(llvm(*view, path).out) for path in ("ours", "theirs"))
        assert ours == with_recursive_calls(theirs, ours) != ""
    if "binary" not in line:
        flags = [re.findall(r"(\w+) - .*(\{.*\})",
                            llvm("show", "--sample", "--show-sec-info-only", path).out)
                 for path in ("ours", "theirs")]
        assert flags[0] == flags[1] != []


def test_offsets_from_the_first_segment(workshop):
    """LLVM passes over a segment at address 0, so this is a fixed program."""
    flag = "--use-first-loadable-segment-as-base"
    script = workshop.trace(build("app", "dwarf", "-no-pie"), "t")
    write("runs", same_as_llvm("app", "--perfscript", script, "--skip-symbolization", flag))
    same_as_llvm("app", "--unsymbolized-profile=runs", flag)


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.parametrize("line", ["", "--use-offset=0"])
def test_the_middle_stage_reads_back(workshop, name, line):
    binary, script = workshop.usual(name)
    runs = write("runs", gen(binary, script, "--skip-symbolization", *line.split()).data)
    words = ["--unsymbolized-profile", runs, *line.split()]
    if name == "cs-probe":  # on which LLVM crashes
        assert gen(binary, *words).out == gen(binary, script).out != ""
    else:
        same_as_llvm(binary, *words)
    assert gen(binary, *words, "--skip-symbolization").data == read(runs)


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.parametrize("line", ["", "--trim-cold-profile --profile-summary-cold-count=3000"])
def test_starting_from_a_profile(workshop, name, line):
    binary, script = workshop.usual(name)
    profkit("gen", f"--binary={binary}", script, *PLAIN_CONTEXTS, "-o", "plain")
    same_as_llvm(binary, "--llvm-sample-profile=plain", *line.split())


@pytest.mark.parametrize("name", TRACES[2:])
def test_contexts_of_depth_0(workshop, name):
    """LLVM takes "was inlined" from whichever of the merged contexts it meets first."""
    binary, script = workshop.usual(name)
    words = ["--ps", script, *PLAIN_CONTEXTS, "--csprof-max-context-depth=0"]
    with as_llvm_can_judge(binary, "--ps", script) as adapted:
        ours, theirs = (adapted(tool(binary, *words).out).replace(" !Attributes: 1\n", "")
                        for tool in (gen, llvm_gen))
    assert ours == theirs != ""


def test_what_goes_to_standard_output(workshop):
    binary, script = workshop.usual("dwarf")
    words = [f"--binary={binary}", f"--ps={script}", "--show-density", "--show-mmap-events", "-o=x"]
    assert profkit("gen", *words).out == run("llvm-profgen-22", *words).out != ""


def test_entry_counts_are_exact_when_every_branch_is_recorded(workshop):
    binary, _ = workshop.usual("dwarf")
    text = gen(binary, workshop.trace(binary, "all", period=32)).out
    assert heads_in(text)["first_hop"] == 600


def test_the_preinliner_keeps_every_sample_of_deep_recursion(workshop):
    """On which LLVM crashes."""
    def own_lines(text):
        return sum(int(count) for count in re.findall(r"^ [\d.]+: (\d+)$", text, re.MULTILINE))

    binary, script = workshop.usual("cs-probe")
    words = ["--ps", script, "--compress-recursion=0", "--gen-cs-nested-profile=0",
             "--sample-profile-hot-inline-threshold=0"]
    everything = own_lines(gen(binary, *words, *PLAIN_CONTEXTS).out)
    assert own_lines(gen(binary, *words).out) == everything > 10000


def test_help_has_every_option_of_llvm():
    theirs = options_in(run("llvm-profgen-22", "--help-hidden").out)
    hidden = profkit("gen", "--help-hidden").out
    assert len(theirs) > 40 and theirs - options_in(hidden) == set()
    assert max(map(len, hidden.splitlines())) <= 100
