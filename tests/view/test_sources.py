"""Files and lines from a binary, and names that tell functions apart."""
import re

import pytest

from gen.running import KINDS
from memprof.programs import app
from support.files import read, write
from support.tools import profkit, refusal, run
from view.profiles import costs, document, page_data, program_and_profile, table


def notes(*words):
    return [line.split("  ")[-1] for line in table("tree", *words).splitlines()[2:]]


@pytest.mark.parametrize("compiler, flags", [
    ("clang-22", KINDS["dwarf"]), ("clang-22", ["-gdwarf-4", "-gsplit-dwarf"]), ("gcc", ["-g"])])
def test_lines(compiler, flags):
    binary, profile = program_and_profile(flags, compiler)
    given = profile, "--profiled-binary", binary
    assert notes(profile) == ["line +2, inlined", "no line, or line -4, inlined"]
    assert notes(*given) == ["work.c:6, inlined", "no line, inlined"]
    assert [(call["file"], call["line"], call["source_line"]) for call in
            document("tree", *given)["tree"][0]["children"]] == [
        ("src/work.c", 2, 6), ("src/work.c", 65532, 0)]
    assert costs(*given, "--function=^(idle|leaf)") == {"idle": (0, 0), "leaf": (0, 0)}
    assert costs(*given) == costs(profile)


def test_pprof_gets_files_and_lines():
    binary, profile = program_and_profile(KINDS["dwarf"])
    profkit("export", profile, "--profiled-binary", binary, "-o", "out")
    listing = run("go", "tool", "pprof", "-raw", "-symbolize=none", "out").out
    assert set(re.findall(r"work src/work.c:(\d+)", listing)) == {"0", "6"}


def test_probes():
    binary, _ = program_and_profile(KINDS["probe"])
    body = "work:9:1\n 1: 1\n 3: 1 leaf:1\n 2: inner:4\n  1: 4\n  !CFGChecksum: 1\n"
    ir = run("clang-22", *KINDS["probe"], "-S", "-emit-llvm", "src/work.c", "-o", "-").out
    checksum = re.search(r'i64 (\d+), !"work"', ir)[1]
    given = write("in", f"{body} !CFGChecksum: {checksum}\n"), "--profiled-binary", binary
    assert notes(*given) == ["work.c:6, inlined"]
    assert table("tree", *given, "--callers=leaf").endswith("work  work.c:7\n")
    write("in", f"{body} !CFGChecksum: 1\n")  # of other code
    assert notes(*given) == ["probe 2, inlined"]


def test_a_heap():
    source = read(__file__.replace("view/test_sources.py", "memprof/app.cpp")).decode().splitlines()
    main = table("tree", app().long, app().option, "-n0").split(" main", 1)[1]
    callee, line = re.search(r"-(\w+)\(.*  app.cpp:(\d+):\d+", main).groups()
    assert f"{callee}(" in source[int(line) - 1]


def test_binaries_that_do_not_tell():
    binary, profile = program_and_profile([])
    assert notes(profile, "--profiled-binary", binary) == notes(profile)
    assert "not recognized" in refusal("tree", profile, "--profiled-binary", profile)
    for name, start in ("a", ""), ("b", "\n"):  # two static functions of one name
        write(f"{name}.c", f"{start}static void work(void) {{}} void {name}(void) {{ work(); }}")
    run("clang-22", "-g", "-shared", "a.c", "b.c", "-o", "two")
    assert notes(profile, "--profiled-binary=two") == notes(profile)


def labels(names, *words):
    write("in", "".join(f"{name}:{99 - i}:1\n 1: 1\n" for i, name in enumerate(names)))
    return [line.split("%  ")[-1] for line in table("top", "in", *words).splitlines()[1:]]


def test_the_unique_suffix_is_dropped():
    assert labels(["_ZL1fi.__uniq.123", "_ZL1gi.__uniq.4.cold"]) == [
        "f(int)", "g(int) [clone .cold]"]
    write("old", "h:1:1\n 1: 1\n")
    for words in ["tree"], ["diff", "old"], ["export", "--format=folded"]:
        assert "f(int)" in (shown := profkit(*words, "in").out) and "uniq" not in shown
    assert table("tree", "in", "--callees=f(int)").endswith("  f(int)\n")


def test_functions_that_demangle_alike_stay_apart():
    names = ["_ZL1fi.__uniq.1", "_ZL1fi.__uniq.2", "_ZN1AD0Ev", "_ZN1AD2Ev"]
    shown = labels(names)
    md5s = [row["md5"][2:10] for row in document("top", "in")["functions"]]
    assert shown == [f"f(int) [{md5s[0]}]", f"f(int) [{md5s[1]}]", "A::~A() [D0]", "A::~A() [D2]"]
    assert sorted(profkit("export", "--format=folded", "in").out.splitlines()) == sorted(
        f"{label} {99 - i}" for i, label in enumerate(shown))


def test_rows_that_shorten_alike_get_what_tells_them_apart():
    long = "60" + "x" * 60
    names = [f"_ZN3BoxI{argument}{long}E3putE{parameter}" for argument, parameter in
             [("i", "v"), ("N1n4PairE", "Rl"), ("N1n4PairE", "Ol"), ("N1n4PairE", "c")]]
    assert labels([*names, f"_ZN3BoxIi{long}E3getEv"], "--width=60") == [
        "Box::put [int]", "Box::put(long&) [Pair]", "Box::put(long&&) [Pair]",
        "Box::put(char) [Pair]", "Box::get"]
    assert labels([f"_ZN{long}6methodE{type}" for type in "ic"], "--width=30") == [
        "method(int)", "method(char)"]


def test_a_rust_method_keeps_its_type_and_needs_its_trait_only_to_differ():
    names = [f"_RNvXC1aNtC1a4TypeNtC60{'x' * 60}{trait}{method}" for trait, method in
             [("5Debug", "3fmt"), ("7Display", "3fmt"), ("8Iterator", "4next")]]
    assert labels(names, "--width=60") == [
        "a::Type::fmt [Debug]", "a::Type::fmt [Display]", "a::Type::next"]


def test_a_label_does_not_depend_on_what_else_is_shown():
    names = [f"_ZN{const}3BoxI{argument}60{'x' * 60}E4dataE{parameter}"
             for const, argument, parameter in [("K", "c", "v"),
                                                ("", "c", "Pc"), ("K", "i", "v")]]
    shown = labels(names, "--width=60")
    assert shown == ["Box::data() const [char]", "Box::data(char*) [char]", "Box::data [int]"]
    assert labels(names, "--width=60", "-n1")[0] == shown[0]
    assert ["".join(name[2:5]) for name in page_data("in")["names"]] == shown


@pytest.mark.parametrize("width", [30, 45, 80])
def test_narrow_rows_differ_and_keep_the_method(width):
    names = [f"_ZN41{'n' * 20}{scope}{'n' * 20}3BoxI61{'x' * 30}{argument}{'x' * 30}E{method}"
             for scope in "ab" for argument in "ab" for method in ("6methodEi", "neI3FooEEvT_")]
    shown = labels(names, f"--width={width}")
    assert len(set(shown)) == len(names)
    assert all(re.search("method|operator!=", label) for label in shown)


def test_a_binary_of_another_program():
    binary, profile = program_and_profile(KINDS["dwarf"])
    given = "tree", "in", "--profiled-binary", binary
    write("in", "main:50:1\n 1: 50\nother:50:1\n 1: 10\n 2: inner:40\n  1: 40\n")
    assert "program: not the program that was profiled" in refusal(*given)
    write("in", "work:10:1\n 1: 10\nother:90:1\n 1: 90\n")
    assert "make only 10.0% of the profile" in profkit(*given).err
    write("in", "work:10:1\n 1: 10\n !CFGChecksum: 1\n")
    assert "it has no pseudo probes" in refusal(*given)
    result = profkit("top", profile, "--profiled-binary", binary, "--function=work")
    assert not result.err and "does not list" not in result.out
    assert result.out.endswith("   20  work  work.c:6\n   10  work  no line\n")
