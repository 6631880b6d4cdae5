"""The command line: LLVM's options and refusals, demangling, and bad input."""
import os
import pty
import re
import subprocess
from random import Random

import pytest

from coverage import invent
from coverage.mappings import (CODE, EXPANSION, Function, Region, as_container, as_elf, as_macho,
                               counter, sections, simple, total, write_binary, write_profile)
from coverage.running import cov, exported, files_in, llvm_cov, oracle, same, traced
from support.files import RESAVINGS, corrupt, read, write
from support.tools import PROFKIT, options_in, run

SHARED = """arch check-binary-ids compilation-dir debug-file-directory debuginfod dump
    dump-collected-objects dump-collected-paths empty-profile format ignore-filename-regex
    instr-profile j line-coverage-gt line-coverage-lt name name-allowlist name-regex num-threads
    object path-equivalence region-coverage-gt region-coverage-lt show-branch-summary
    show-instantiation-summary show-mcdc-summary show-region-summary sources summary-only use-color
    Xdemangler""".split()


@pytest.fixture
def inputs():
    for path in "src/a.c", "src/b.c":
        write(path, "some source text\n" * 20)
    a, b = map(os.path.abspath, ["src/a.c", "src/b.c"])
    functions = [simple("_Z1fIiEvv", 1, [2, 1], a), simple("_Z1fIlEvv", 1, None, a),
                 simple("g", 7, [1, 0], a), simple("h", 1, [1, 1], b)]
    return [write_binary("app", functions), write_profile("p", functions)]


def test_every_option_of_llvms_is_taken():
    """Its help also has hundreds of the code generator's, which are the same in each command."""
    theirs = {name: options_in(oracle(name, "--help-hidden").out)
              for name in ("report", "show", "export")}
    everywhere = set.intersection(*theirs.values())
    assert set(SHARED) <= everywhere
    for name, options in theirs.items():
        assert options - everywhere | {*SHARED, "include-filename-regex"} <= options_in(
            llvm_cov(name, "--help-hidden").out)
    assert "show-mcdc" in llvm_cov("show", "--help").out  # cargo-llvm-cov looks for it
    assert re.search(r"\d+\.\d+\.\d+", llvm_cov("--version").out)[0] == "22.1.8"


@pytest.mark.parametrize("line", [
    "report -show-region-summary=0 -show-branch-summary=false", "report -show-functions src",
    "report src/b.c src/a.c src/b.c absent", "report p", "show p", "show absent", "show src/b.c",
    "show -summary-only -num-threads 2", "export -format=lcov -unify-instantiations=0",
    "export -use-color=0 -region-coverage-gt=0 -skip-expansions",
    "show -ignore-filename-regex=b.c|", "show -ignore-filename-regex=*.c",
    "report -ignore-filename-regex= src", "show -name=absent",
    "show -Xdemangler c++filt -Xdemangler -n", "report -Xdemangler=c++filt -show-functions src/a.c",
    "show -Xdemangler=false", "show -Xdemangler=true", "show -dump-collected-objects -object b",
    "show -dump-collected-paths src/b.c", "export -arch=x86_64 -j 1",
])
def test_as_llvm(inputs, line):
    command, *words = line.split()
    same(command, *inputs, *words)


def test_a_baseline_without_a_profile(inputs):
    assert "LH:0" in same("export", "-format=lcov", "-empty-profile", inputs[0]).out
    llvm_cov("show", "-empty-profile", inputs[0], "-o", "ours")
    oracle("show", "-empty-profile", inputs[0], "-o", "theirs")
    assert files_in("ours") == files_in("theirs")


def test_sources_that_have_moved(inputs):
    os.rename("src", "moved")
    here = os.getcwd()
    moves = [f"-path-equivalence={here}/sr,/no", f"-path-equivalence={here}/src,{here}/moved"]
    assert "some source" in same("show", *inputs, *moves, "moved/b.c").out
    same("export", *inputs, *moves, "moved")
    ours, theirs = llvm_cov("show", *inputs), oracle("show", *inputs)
    assert ours.out == "" and sorted(ours.err.splitlines()) == sorted(theirs.err.splitlines())


def test_relative_paths_start_from_the_compilation_directory():
    write("build/a.c", "some source text\n" * 9)
    inputs = [write_binary("app", [simple("f", 1, path="x/../a.c")], directory="/gone"),
              "-empty-profile"]
    assert list(traced(same, *inputs)) == ["/gone/a.c"]
    assert "some source" in same("show", *inputs, "-compilation-dir=build").out
    assert list(traced(cov, *inputs, "-compilation-dir=build", "build/a.c")) == ["build/a.c"]


def test_only_included_files_are_kept(inputs):
    for tool in llvm_cov, cov:
        assert list(traced(tool, *inputs, "-include-filename-regex=b[.]c")) == [
            os.path.abspath("src/b.c")]
        assert not traced(tool, *inputs, "-include-filename-regex=b.c", "-ignore-filename-regex=b")
    functions = exported(cov, *inputs, "src/b.c")["functions"]
    assert [function["name"] for function in functions] == ["h"]


@pytest.mark.parametrize("saving", ["all", "no-last-newline"])
def test_an_allowlist(inputs, saving):
    text = "# note\nallowlist_fun:_Z1f?{i,x}*\n[other]\nallowlist_fun:g\n[llvm*]\nallowlist_fun:h\n"
    expected = same("show", *inputs, "-name-allowlist", write("list", text)).out
    assert re.findall(r"(?m)^(\w+):$", expected) == ["_Z1fIiEvv", "h"]
    assert llvm_cov("show", *inputs, "-name-allowlist",
                    write("list", RESAVINGS[saving](text))).out == expected
    assert "line 2" in llvm_cov("show", *inputs, "-name-allowlist", write("list", "\nf\n"),
                                status=1).err


def test_profkit_demangles_what_people_read(inputs):
    shown = cov("show", *inputs).out
    assert "| void f<int>():" in shown and "Unexecuted instantiation: void f<long>()" in shown
    assert cov("show", *inputs, "-name=f<long>").out.startswith("void f<long>():")
    assert "_Z1fI" in cov("show", *inputs, "-Xdemangler=cat").out
    assert "_Z1fI" in cov("export", *inputs).out and "_Z1fI" in llvm_cov("show", *inputs).out


@pytest.mark.parametrize("line", [
    "report app", "report app -instr-profile=p -empty-profile", "report app -instr-profile=absent",
    "report absent -instr-profile=p", "report src/a.c -instr-profile=p", "show APP -format=lcov",
    "report APP -format=html", "export APP -format=html", "report APP -show-functions",
    "report APP -path-equivalence=a", "report APP -arch=z80", "report APP -arch=i386 -arch=i386",
    "show APP -Xdemangler=absent", "show APP -coverage-watermark=10,20", "show APP -o p/pages",
    "show APP -coverage-watermark=90", "report /bin/true -instr-profile=p",
])
def test_a_refusal_starts_with_llvms_words(inputs, line):
    words = line.replace("APP", " ".join(inputs)).split()
    ours, theirs = (tool(*words, status=1) for tool in (llvm_cov, oracle))
    assert ours.out == ""
    assert ours.err.startswith(theirs.err.splitlines()[0].removeprefix("\x1b[0;31m"))


@pytest.mark.parametrize("name", ["gcov", "convert-for-testing"])
def test_what_profkit_lacks_is_refused_by_name(name):
    assert f"'{name}' is not supported" in llvm_cov(name, "x", status=1).err
    assert f"'{name}' is not supported" in cov(name, status=1).err


def test_the_output_replaces_no_input_and_is_whole_or_absent(inputs):
    before = read("p"), read("app")
    for path in "p", "app":
        assert "would replace" in cov("export", *inputs, "-o", path, status=1).err
    assert (read("p"), read("app")) == before
    cov("export", *inputs, "-o", "out")
    assert read("out") == cov("export", *inputs).data
    with open("/dev/full", "w") as full:
        assert "No space left" in cov("show", *inputs, stdout=full, status=1).err
    assert "none of the sources" in cov("report", *inputs, "p", status=1).err


def test_a_failed_write_blames_no_source_file():
    paths = [write(f"{i}.c", ("x" * 100_000 + "\n") * 6) for i in range(3)]
    binary = write_binary("app", [simple(f"f{i}", 1, path=f"{i}.c") for i in range(len(paths))])
    with open("/dev/full", "w") as full:
        err = cov("show", binary, "-empty-profile", stdout=full, status=1).err
    assert "No space left" in err and "isn't covered" not in err


def test_names_and_paths_stay_text():
    path, name = 'a "b"\\\t\udcff\n.c', "f\x1b[2J\nDA:1,9"
    write(path, "\x1b]0;title\x07\tx\n" * 6)
    inputs = [write_binary("app", [simple(name, 1, path=path), simple("g", 1, path=path)]),
              "-empty-profile", "--totals=llvm"]
    assert exported(same, *inputs[:2])["functions"][0]["name"] == name
    assert set(*(file.lines.values() for file in traced(cov, *inputs).values())) == {0}
    keyboard, terminal = pty.openpty()
    subprocess.run([PROFKIT, "cov", "show", "-use-color=0", *inputs], stdout=terminal, check=True)
    os.close(terminal)
    screen = b""
    while b"instantiation: g" not in screen:
        screen += os.read(keyboard, 65536)
    os.close(keyboard)
    assert b"\x1b" not in screen and b"\\x1b]0;title\\x07\tx" in screen


def code(*fields, kind=CODE):
    return Region((1, 1), (1, 9), kind, fields)


@pytest.mark.parametrize("function, words", [
    (Function("f", ["a"], [[code(total(0))]], [(total(0), counter(0))]), "contains itself"),
    (Function("f", ["a"], [[code(total(3))]]), "counter expression is invalid"),
    (Function("f", ["a"], [[code(7, kind=EXPANSION)]]), "ExpandedFileID is invalid"),
    (Function("f", ["a"], [[code(0, kind=EXPANSION)]]), "form a cycle"),
    (Function("f", ["a"] * 2, [[code(1, kind=EXPANSION)] * 2, []]), "expanded twice"),
    (Function("f", ["a"] * 1100, [*([code(i, kind=EXPANSION)] for i in range(1, 1100)), []]),
     "nested more than 1000 deep"),
    (Function("f", ["a"], [[Region((1, 9), (1, 2))]]), "locations are incorrect"),
    (Function("f", ["a"], [[Region((1, 1), (1 << 30, 2))]]), "past the limit"),
    (Function("f", ["a"], [[code(kind=9)]]), "region kind is incorrect"),
], ids=range(9))
def test_a_damaged_mapping_is_an_error_with_its_offset(function, words):
    function.counts = [1]
    data = read(write_binary("app", [simple("g", 1), function]))
    result = llvm_cov("export", "app", write_profile("p", [function]), status=1)
    assert result.out == "" and words in result.err
    assert result.err.startswith("error: failed to load coverage: 'app': malformed coverage data")
    assert len(data) >= int(re.search(r"offset (\d+)", result.err)[1]) > 100


def test_a_profile_for_optimization_is_refused(inputs):
    profile = write_profile("ir", [simple("g", 1, [5], hash=77)], ":ir\n")
    assert "has IR counters" in llvm_cov("report", inputs[0], profile, status=1).err


def test_a_newer_format_and_bitcode_are_refused_by_name():
    write_binary("new", [simple("f", 1)], version=8)
    assert "it has format 8" in cov("report", "new", "-empty-profile", status=1).err
    run("llvm-ar-22", "rcS", "lib.a", write("lto.o", b"BC\xc0\xde" + bytes(20)))
    assert "lib.a(lto.o)" in cov("report", "lib.a", "-empty-profile", status=1).err


@pytest.mark.parametrize("pack", [as_container, as_elf, as_macho])
@pytest.mark.parametrize("version", [1, 3, 7])
def test_a_damaged_binary_gives_a_result_or_an_error_with_an_offset(pack, version):
    rng = Random(version)
    functions = invent.program(rng, version, 2)
    profile = write_profile("p", functions)
    data = pack(*sections([functions], version, packs=False))
    for attempt in range(16):
        write("app", corrupt(rng, data) if attempt % 4 else data[:rng.randrange(len(data))])
        result = rng.choice([cov, llvm_cov])("export", "app", profile, status=None)
        assert not result.status or result.out == "" and re.search(
            r"'app': (.*offset \d+|no coverage data found)", result.err)
