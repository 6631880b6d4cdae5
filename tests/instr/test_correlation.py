"""Raw files that hold only counters, with binaries that are named on the command line."""
import random
import re

import pytest
import yaml

from instr.lightweight import COVERAGE, IR, OPTIONS, demo
from support.files import corrupt, read, write
from support.tools import llvm, llvm_merge, profkit, refusal, run

KINDS = list(OPTIONS)
MCDC = (*COVERAGE, "-fcoverage-mcdc")
NO_ID = (*IR, "-Wl,--build-id=none")
SPLIT = (*IR, "-gsplit-dwarf")
TEMPORAL = (*IR, "-mllvm", "--pgo-temporal-instrumentation")
SINGLE_BYTE = (*IR, "-mllvm", "--pgo-block-coverage")


def as_text(program, *words):
    return profkit("merge", "--text", program.option, *program.runs, *words)


def ordinary_text(flags, *words):
    return profkit("merge", "--text", *demo(None, flags).runs, *words).out


@pytest.mark.parametrize("kind, flags", [
    *((kind, flags) for kind in KINDS for flags in (IR, COVERAGE)),
    ("debug-info", TEMPORAL), ("binary", SINGLE_BYTE), ("debug-info", NO_ID),
    ("debug-info", (*IR, "-gdwarf-4", "-gz", "-fuse-ld=lld-22"))])
def test_the_file_is_llvms(kind, flags):
    program = demo(kind, flags)
    words = [program.option, program.runs[0], f"--weighted-input=3,{program.runs[1]}"]
    ours = profkit("merge", "--llvm=22", *words)
    assert ours.data == llvm_merge(*words).data and b"collatz" in ours.data
    assert "left out" not in ours.err


@pytest.mark.parametrize("kind, release", [("debug-info", 14), ("debug-info", 16), ("binary", 19)])
def test_older_compilers(kind, release):
    program = demo(kind, IR, release)
    run(f"llvm-profdata-{release}", "merge", program.option, *program.runs, "-o", "theirs")
    assert as_text(program).out == profkit("merge", "--text", "theirs").out


@pytest.mark.parametrize("kind, flags", [("binary", MCDC), ("debug-info", SPLIT)])
def test_what_llvm_loses_is_kept(kind, flags):
    assert as_text(demo(kind, flags)).out == ordinary_text(flags)


def test_normalizing_measures_correlated_inputs():
    words = ["--normalize", write("large", ":ir\nlarge\n1\n1\n1000000\n")]
    assert as_text(demo("binary"), *words).out == ordinary_text(IR, *words)


def test_bitmaps_that_dwarf_does_not_describe_make_a_bad_input():
    program = demo("debug-info", MCDC)
    assert "does not describe its MC/DC bitmaps" in refusal("merge", program.option, *program.runs)


def test_counters_that_nothing_describes_draw_a_warning():
    flags = [*IR, "-mllvm", "--profile-correlate=debug-info"]
    run("clang-22", *flags, "-c", write("bare.c", "int bare(void) { return 0; }"))
    run("clang-22", *flags, "-g", write("main.c", "int bare(void); int main() { return bare(); }"),
        "bare.o", "-o", "app")
    run("./app", env={"LLVM_PROFILE_FILE": "raw"})
    assert "describes only 1 of its 2 counters" in profkit("merge", "--debug-info=app", "raw").err


@pytest.mark.threaded
def test_several_binaries_and_ordinary_files_in_one_merge():
    programs = [demo("binary"), demo("binary", IR, 19)]
    ordinary = demo(None).runs[0]
    apart = [write(f"apart{i}", profkit("merge", program.option, *program.runs * 5).data)
             for i, program in enumerate(programs)]
    both = write("both", read(programs[0].runs[0]) + read(programs[1].runs[0]))
    rest = [path for program in programs for path in (program.runs * 5)[1:]]
    together = profkit("merge", "-j4", *(program.option for program in programs), both, ordinary,
                       *rest)
    assert together.data == profkit("merge", *apart, ordinary).data


def test_a_wrong_binary_is_refused_with_both_ids():
    right, wrong = demo("binary"), demo("binary", COVERAGE)
    write("out", "old")
    message = refusal("merge", wrong.option, right.runs[0], "-o", "out")
    assert f"build id {right.build_id}, but {wrong.path} has {wrong.build_id}" in message
    assert read("out") == b"old"
    assert right.build_id in refusal("merge", right.runs[0])


def test_without_ids_the_size_of_the_counters_must_agree():
    nameless, wrong = demo("debug-info", NO_ID), demo("debug-info", COVERAGE)
    assert "bytes of counters, but" in refusal("merge", wrong.option, *nameless.runs)
    assert "no build id to choose" in refusal("merge", wrong.option, nameless.option,
                                              *nameless.runs)


@pytest.mark.parametrize("flags", [IR, COVERAGE, (*IR, "-gdwarf-4", "-gz", "-fuse-ld=lld-22")])
@pytest.mark.parametrize("words", ["", "--show-format=yaml",
                                   "--detailed-summary --show-prof-sym-list"])
def test_show_is_llvms(flags, words):
    words = ["show", demo("debug-info", flags).option, *words.split()]
    assert profkit(*words).out == llvm(*words).out


@pytest.mark.parametrize("limit", [0, 2, 5])
def test_the_warnings_are_llvms(limit):
    program = demo("debug-info", COVERAGE)
    words = [program.option, *program.runs, f"--max-debug-info-correlation-warnings={limit}"]
    ours, theirs = profkit("merge", *words).err.splitlines(), llvm_merge(*words).err.splitlines()
    assert len(ours) == len(theirs) > 2 and all(map(str.startswith, ours, theirs))


def test_names_stay_text_in_yaml():
    names = ["on", "null", "1e3", "a: b", "it's", "#x", "é\t"]
    source = "".join(f'int f{i}(void) __asm__("g{i}");\n#line 1 "{name}"\n'
                     f"int f{i}(void) {{ return 0; }}\n" for i, name in enumerate(names))
    run("clang-22", *IR, "-g", "-mllvm", "--profile-correlate=debug-info", "-shared", "-fPIC",
        write("names.c", source), "-o", "lib")
    probes = yaml.safe_load(profkit("show", "--debug-info=lib", "--show-format=yaml").out)["Probes"]
    assert [probe["File"] for probe in probes] == names


@pytest.mark.parametrize("line", [
    "--debug-info={binary} --binary-file={binary}", "--binary-file={binary} --debuginfod",
    "--debug-info={binary} --debug-file-directory=.", "--correlate=binary", "--debuginfod",
    "--debug-file-directory=.", "--debug-info=absent", "--debug-info={raw}",
    "--debug-info={binary}", "--binary-file={dwarf}", "--binary-file=/bin/true"])
def test_mistakes_begin_as_llvms_do(line):
    raw = demo("binary").runs[0]
    words = [*line.format(binary=demo("binary").path, dwarf=demo("debug-info").path,
                          raw=raw).split(), raw]
    offline = {"DEBUGINFOD_URLS": ""}
    assert refusal("merge", *words, env=offline).startswith(
        llvm_merge(*words, status=1, env=offline).err.strip())


@pytest.mark.parametrize("kind, sections", [
    ("binary", "__llvm_covdata __llvm_covnames"),
    ("debug-info", ".debug_info .debug_abbrev .debug_addr .debug_line")])
def test_damage_never_crashes(kind, sections):
    program, rng = demo(kind), random.Random(1)
    binary, listing = read(program.path), run("llvm-readelf-22", "-S", program.path).out
    spans = [[int(word, 16) for word in
              re.search(rf" {name} +\w+ +\w+ (\w+) (\w+)", listing).groups()]
             for name in sections.split()]
    statuses = set()
    for _ in range(40):
        start, size = rng.choice(spans)
        damaged = corrupt(rng, binary[start:start + size]).ljust(size, b"\0")[:size]
        write("binary", binary[:start] + damaged + binary[start + size:])
        statuses.add(profkit("merge", f"{OPTIONS[kind]}=binary", *program.runs, status=None).status)
        profkit("show", "--debug-info=binary", "--show-format=yaml", status=None)
        profkit("merge", program.option, write("raw", corrupt(rng, read(program.runs[0]))),
                status=None)
    assert statuses == {0, 1}
