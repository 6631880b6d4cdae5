"""GCC's AutoFDO files, against an independent writer, LLVM, and GCC itself."""
import os
import re
import struct
from itertools import permutations
from random import Random

import pytest

from sample.commands import as_text, llvm_file, llvm_text
from sample.builders import OLDEST_GCC, gcc
from sample.invent import Shape, profile
from support.files import read, write
from support.tools import CONDA, ROOT, profkit, refusal, run

NAMES = ["", "bar", "main", "quux"]
MAIN = (3, 77, "main", [(1 << 16, 5, []), (2 << 16 | 4, 2**33, [("bar", 6), ("quux", 1)])],
        [(3 << 16, "bar", [(0, 9, [])], [(1 << 16 | 1, "quux", [(0, 2, [])], [])])])
TEXT = (f"main:{2**33 + 16}:3\n 1: 5\n 2.4: {2**33} bar:6 quux:1\n 3: bar:11\n  0: 9\n"
        "  1.1: quux:2\n   0: 2\n")
OLD_FILES = sorted((ROOT.parent / "shared/corpus/llvm").glob("*.gcov"))

GCC_16 = CONDA / f"gcc-16/bin/{os.uname().machine}-conda-linux-gnu-gcc"
COMPILERS = [("gcc-11", 1), ("gcc-12", 2), (str(GCC_16), 3)]

SOURCE = """\
void often(void), seldom(void);
void work(int x)
{
    if (x > 3)
        often();
    else
        seldom();
}
"""


@pytest.mark.parametrize("version", [OLDEST_GCC, 1, 2, 3])
@pytest.mark.parametrize("order", "<>")
def test_reading(version, order):
    assert as_text(write("in", gcc(version, NAMES, [MAIN], order))) == TEXT


def test_aliases_repeat_their_samples_only_in_the_oldest_version():
    path = write("old", gcc(OLDEST_GCC, NAMES, [MAIN, MAIN]))
    assert as_text(path) == llvm_text(path) == TEXT.replace(":3\n", ":6\n", 1)
    assert as_text(write("new", gcc(2, NAMES, [MAIN, MAIN]))) == as_text(write("one", TEXT), "one")


@pytest.mark.parametrize("path", OLD_FILES or [None])
def test_the_oldest_version_as_llvm_reads_it(path):
    path = path or write("old", gcc(OLDEST_GCC, NAMES, [MAIN]))
    assert as_text(path) == llvm_text(path) != ""


def without_targets(text):
    return re.sub(r"^( +[\d.]+: \d+) .*", r"\1", text, flags=re.M)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_writing_keeps_all_but_the_totals(version):
    path = write("text", profile(Random(version), Shape(locations=("0", "2", "2.300", "65535"))))
    data = profkit("merge", "--gcc", f"--gcov-version={version}", path).data
    assert struct.unpack("<3I", data[:12]) == (0x67636461, version, 0)

    def lines(text):
        functions = re.split(r"\n(?=\S)", text.strip())
        return sorted(re.sub(r"^([^\s:]+| +[\d.]+: \D[^:]*):\d+", r"\1", f, flags=re.M)
                      for f in functions)

    expected = without_targets(as_text(path)) if version == 1 else as_text(path)
    assert lines(as_text(write("gcov", data))) == lines(expected)


def test_version_1_is_the_oldest_version_with_another_number():
    data = profkit("merge", "--gcc", "--gcov-version=1", write("text", TEXT)).data
    old = write("old", data[:4] + struct.pack("<I", OLDEST_GCC) + data[8:])
    assert llvm_text(old) == without_targets(TEXT)


@pytest.mark.parametrize("compiler, version", COMPILERS)
def test_gcc_survives_a_hot_indirect_call(compiler, version):
    """GCC 11 reads as far past a histogram as the target's count says."""
    source = "void often(void) {}\nvoid work(void (*f)(void))\n{\n    f();\n}\n"
    text = "work:900000000:900000000\n 2: 900000000 often:900000000\noften:900:900\n 0: 900\n"
    result = profkit("merge", "--gcc", f"--gcov-version={version}", "-o=afdo", write("text", text))
    assert ("dropped the call targets" in result.err) == (version == 1)
    assert run(compiler, "-O2", "-g", "-S", "-fauto-profile=afdo", write("a.c", source)).err == ""


def test_the_default_version_is_2():
    assert profkit("merge", "--gcc", write("text", TEXT)).data[4] == 2
    message = refusal("merge", "--gcc", "--gcov-version=4", "text")
    assert "format is 1 for" in message and message.endswith("with --gcov-version\n")


def test_source_files_and_timestamps_survive_a_merge():
    later = write("later", gcc(3, NAMES, [(3, 99, *MAIN[2:])]))
    path = write("in", gcc(3, NAMES, [MAIN], files=["z.c", "m.c"]))
    data = profkit("merge", "--gcc", "--gcov-version=3", later, path).data
    for part in [struct.pack("<2I", 2, 4) + b"m.c\0\4\0\0\0z.c\0",
                 b"bar\0\1\0\0\0", b"main\0\0\0\0\0",
                 b"quux\0\xff\xff\xff\xff", struct.pack("<2QI", 6, 77, 2)]:
        assert part in data


def test_what_gcc_cannot_hold_is_refused():
    wide = write("in", "f:1:1\n 1.70000: 1\n")
    assert "too few for 1.70000 in f" in refusal("merge", "--gcc", wide)
    assert "GCC needs names" in refusal("merge", "--gcc", llvm_file("md5", "in", "--use-md5"))


@pytest.mark.unsanitized
@pytest.mark.parametrize("compiler, version", COMPILERS)
@pytest.mark.parametrize("hot, cold", [("often", "seldom"), ("seldom", "often")])
def test_gcc_lays_out_the_hot_branch_first(compiler, version, hot, cold):
    counts = {hot: 99000, cold: 1000}
    text = f"work:200000:100000\n 2: 100000\n 3: {counts['often']}\n 5: {counts['seldom']}\n"
    profkit("merge", "--gcc", f"--gcov-version={version}", "-o", "afdo", write("text", text))
    result = run(compiler, "-O2", "-g", "-S", "-fauto-profile=afdo", write("work.c", SOURCE))
    assembly = read("work.s").decode()
    assert result.err == ""
    assert re.findall(r"(?:jmp|call)\s+(often|seldom)", assembly) == [hot, cold]


def static_work(path, count, *files):
    """A file of version 3 with a function "work" in each source file, as autofdo names them."""
    def string(text):
        return struct.pack("<I", len(text) + 1) + text.encode() + b"\0"

    names = b"".join(string("work") + struct.pack("<I", i) for i in range(len(files)))
    functions = b"".join(struct.pack("<2Q5IQ", 1, 0, i + 1, 1, 0, 1 << 16, 0, count + i)
                         for i in range(len(files)))
    return write(path, struct.pack("<4I6Q3I", 0x67636461, 3, 0, 0xa8000000, *[0] * 6, 0xaa000000, 0,
                                   len(files)) + b"".join(map(string, files))
                 + struct.pack("<I", len(files) + 1) + string("") + b"\xff" * 4 + names
                 + struct.pack("<3I", 0xac000000, 0, len(files)) + functions)


def test_static_functions_of_one_name_stay_apart_in_any_order():
    paths = [static_work("a", 100, "a.c"), static_work("b", 2000, "/here/b.c"),
             static_work("both", 10, "/there/b.c", "a.c"), static_work("c", 5, "c.c")]
    texts = {as_text(*order, "-j", str(1 + i % 3)) for i, order in enumerate(permutations(paths))}
    assert len(texts) == 1
    text = texts.pop()
    assert re.findall(r"^work\.lto_priv\.\d+:(\d+):", text, re.M) == ["2010", "111", "5"]

    profkit("merge", "--gcc", "--gcov-version=3", *paths[:2], "-o", "first")
    assert as_text("first", *paths[2:]) == text
    assert as_text("a", "a") == "work:200:2\n 1: 200\n"
    assert as_text("both").count("work.lto_priv.") == 2


@pytest.mark.parametrize("line", ["--gcc", "--extbinary"])
def test_static_functions_are_summed_for_compilers_that_know_no_files(line):
    profkit("merge", line, static_work("in", 10, "a.c", "b.c"), "-o", "out")
    assert as_text("out") == "work:21:2\n 1: 21\n"
