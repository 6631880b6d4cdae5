"""Heap profiles from LLVM 14 to 19, against the compilers and the llvm-profdata of each."""
import json
import re

import pytest

from instr.generators.model import md5
from instr.merging import corpus
from memprof.invent import contents, listing, versions_of
from memprof.programs import (FLAGS, FROM_CONDA, app, as_version_3, clang, optimized, profdata,
                              record)
from support.files import read, write
from support.tools import llvm, profkit, refusal

UNREAD = "the oldest compiler behind the inputs will not read the result"


def old_app(release):
    """LLVM 15 and 16 merge only a program that is not position-independent."""
    return app("-no-pie", release=release)


def merged(*words):
    result = profkit("merge", *words)
    assert result.err == ""
    return result.data


def their_file(release, *words):
    program = old_app(release)
    profdata(release, "merge", program.option, program.long, *words, "-o", "theirs")
    return "theirs"


def sorted_contents(data):
    """LLVM 15 and 16 list a function's allocations and call sites in the order of a hash table."""
    return {function: {key: sorted(map(repr, items)) for key, items in lists.items()}
            for function, lists in contents(data)[0].items()}


@pytest.mark.parametrize("release, versions, nfields", [
    (14, (8, 0), 19), (16, (9, 0), 25), *((release, (10, 0), 25) for release in FROM_CONDA)])
def test_a_raw_file_gives_what_its_own_llvm_merges(release, versions, nfields):
    ours = merged(old_app(release).option, old_app(release).long)
    assert versions_of(ours) == versions
    assert sorted_contents(ours) == sorted_contents(read(their_file(release)))
    site = contents(ours)[0][md5("_Z4idlev")]["AllocSites"][0]
    assert len(site["MemInfoBlock"]) == nfields and site["MemInfoBlock"]["TotalSize"] == 4000
    profdata(release, "show", write("ours", ours))


@pytest.mark.parametrize("release", [14, 16])
def test_a_raw_file_is_listed_as_its_own_llvm_lists_it(release):
    def lines(text):
        later_fields = "Histogram" if release == 16 else "Histogram|Density"
        kept = text[text.index("MemprofProfile:"):].splitlines()
        return sorted(line for line in kept if not re.search(later_fields, line))

    words = ["show", "--memory", old_app(release).option, old_app(release).long]
    assert lines(profkit(*words).out) == lines(profdata(release, *words).out)


def marks(release, profile):
    text = optimized(release, profile)
    assert '"memprof"="cold"' in text and '"memprof"="notcold"' in text
    assert "!memprof" in text and "!callsite" in text
    return text


@pytest.mark.unsanitized
@pytest.mark.parametrize("release", [16, *FROM_CONDA])
def test_the_clang_that_made_a_profile_uses_it(release):
    program = app(release=release) if release in FROM_CONDA else old_app(release)
    profdata(release, "merge", program.option, program.long, "-o", "theirs")
    expected = marks(release, "theirs")
    assert optimized(release, write("ours", merged(program.option, program.long))) == expected
    assert optimized(release, write("again", merged("theirs"))) == expected


@pytest.mark.unsanitized
@pytest.mark.parametrize("release", [16, *FROM_CONDA])
def test_an_old_clang_uses_a_new_profile(release):
    program = app()
    marks(release, write("ours", merged(program.option, program.long, f"--llvm={release}")))


def test_an_empty_section_of_llvm_16():
    """That is what it makes of an indexed input."""
    profdata(16, "merge", their_file(16), "-o", "empty")
    assert contents(merged("empty", "theirs")) == contents(read("theirs"))


@pytest.mark.unsanitized
def test_a_new_clang_uses_an_old_section():
    marks(22, write("ours", merged(their_file(16), "--llvm=22")))


@pytest.mark.parametrize("version", range(4))
def test_the_sections_of_llvm_19(version):
    """They hold what LLVM 22 finds in the same raw file."""
    def without_addresses(text):
        return re.sub(r"AccessHistogram: +\d+", "", text)

    program = old_app(19)
    words = [program.option, program.long, "--memprof-full-schema"]
    llvm("merge", *words, "-o", "expected")
    expected = without_addresses(llvm("show", "--memory", "expected").out)
    theirs = their_file(19, f"--memprof-version={version}", "--memprof-full-schema")
    assert versions_of(read(theirs)) == (12, version)
    assert without_addresses(listing(theirs)) == expected
    again = write("again", merged(theirs))
    assert versions_of(read(again)) == (12, 3)
    assert without_addresses(llvm("show", "--memory", again).out) == expected


@pytest.mark.parametrize("release", [14, 16, 19])
def test_every_command_reads_an_old_section(release):
    program, theirs = old_app(release), their_file(release)
    assert "sound" in profkit("check", theirs).out
    assert "idle()" in profkit("top", theirs, program.option).out
    assert json.loads(profkit("show", "--memory", "--json", theirs).out)["kind"] == "memprof"
    assert contents(merged(theirs))[0] == contents(read(theirs))[0]


@pytest.fixture
def inputs():
    """The names of the cases below, as files. heap-17 needs no clang 17."""
    write("heap-17", as_version_3(old_app(19).long))
    for release in 14, 16:
        write(f"heap-{release}", read(old_app(release).long))
    write("heap-22", read(app().long))
    for name in "17/ir", "17/temporal", "18/ir", "18/mcdc", "19/ir":
        write(name.replace("/", "-"), read(corpus(f"clang-{name}")))
    write("text", ":ir\nf\n1\n2\n10\n4\n")
    programs = {"heap-14": old_app(14), "heap-16": old_app(16), "heap-17": old_app(19),
                "heap-22": app()}
    for name, program in programs.items():
        write(name, merged(program.option, name, "--memprof-full-schema"))
    write("raw-17", as_version_3(old_app(19).long))
    return lambda words: [*words.split(), *[old_app(19).option] * ("raw-17" in words)]


@pytest.mark.parametrize("words, versions, warning", [
    ("raw-17", (10, 0), ""), ("raw-17 heap-17", (10, 0), ""), ("raw-17 heap-16", (9, 0), ""),
    ("raw-17 text", (10, 0), ""), ("raw-17 17-ir", (10, 0), ""), ("raw-17 18-ir", (10, 0), ""),
    ("raw-17 17-temporal", (10, 0), ""), ("raw-17 18-mcdc", (11, 0), ""),
    ("heap-14 17-ir", (8, 0), ""), ("raw-17 --write-prev-version", (11, 0), ""),
    ("raw-17 19-ir", (12, 3), UNREAD), ("raw-17 heap-22 --memprof-full-schema", (12, 3), UNREAD),
    ("raw-17 19-ir --llvm=17", (10, 0), ""),
    ("raw-17 --llvm=15", (8, 0), "fields that LLVM 15 does not know"),
    ("raw-17 --llvm=18", (11, 0), ""), ("raw-17 --llvm=19", (12, 3), ""),
    ("raw-17 --memprof-version=0", (10, 0), ""), ("raw-17 --memprof-version=1", (12, 1), ""),
    ("raw-17 --memprof-version=3", (12, 3), ""), ("heap-22 --memprof-version=0", (12, 0), ""),
    ("heap-22 --llvm=17", (10, 0), "fields that LLVM 17 does not know")])
def test_the_versions_of_mixtures(inputs, words, versions, warning):
    result = profkit("merge", *inputs(words))
    assert versions_of(result.data) == versions
    assert warning in result.err and bool(warning) == bool(result.err)
    assert md5("_Z4idlev") in contents(result.data)[0]


@pytest.mark.parametrize("words", ["--llvm=16", "--llvm=22", "--memprof-version=3", "newer"])
def test_a_profile_without_densities_is_not_given_to_a_later_compiler(words):
    write("newer", merged(old_app(16).option, old_app(16).long))
    for old in their_file(14), write("listed", listing("theirs")):
        assert "LLVM 14 and 15 have no access densities" in refusal("merge", old, words)
    assert "Total cold contexts: 0" in profkit(
        "show", "--memory", "theirs", "--memprof-ave-lifetime-cold-threshold=0").out


def test_clang_16_needs_more_than_the_usual_fields():
    usual = write("usual", merged(app().option, app().long))
    assert "clang 16 needs the MemProf field MaxAccessCount" in refusal("merge", usual, "--llvm=16")


def test_code_is_found_without_build_ids():
    """LLVM 16 refuses a position-independent program, and takes any other for the one that ran."""
    def stacks(program):
        functions, _ = contents(merged(program.option, program.long))
        return {function: sorted(repr(site["Callstack"]) for site in lists.get("AllocSites", []))
                for function, lists in functions.items()}

    assert stacks(app("-Wl,--build-id=none", release=16)) == stacks(old_app(16))
    raw = old_app(16).long
    assert "No matching executable segments" in refusal("merge", old_app(19).option, raw)
    assert "--profiled-binary" in refusal("merge", raw)


def test_libraries_of_one_size_cannot_be_told_apart():
    flags = [*FLAGS, "-fmemory-profile"]
    for name in "fg":
        clang(16, *flags, "-shared", "-fPIC", "-o", f"{name}.so",
              write("lib.cpp", f"int *{name}() {{ return new int; }}"))
    write("main.cpp", "int *f(); int *volatile p; int main() { p = f(); }")
    words = ["--profiled-binary=app", "--profiled-binary=f.so", "raw"]
    clang(16, *flags, "main.cpp", "./f.so", "-o", "app")
    record("./app", "raw")
    assert set(contents(merged(*words))[0]) == {md5("_Z1fv"), md5("main")}
    assert "cannot be told apart" in refusal("merge", *words, "--profiled-binary=g.so")
    clang(16, *flags, "main.cpp", "./f.so", "-Wl,--no-as-needed", "./g.so", "-o", "app")
    record("./app", "raw")
    assert "cannot be told apart" in refusal("merge", *words)
