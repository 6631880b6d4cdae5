"""Files and listings are LLVM's, for real runs and for invented profiles."""
import random
import re

import pytest

from instr.merging import corpus
from memprof.invent import invent, listing
from memprof.programs import FLAGS, HISTOGRAMS, app, as_version_3, record
from support.files import read, write
from support.tools import llvm, llvm_merge, profkit, run


def without_addresses(text):
    """LLVM prints where its own copy of a histogram is."""
    return re.sub(r"AccessHistogram: \d+", "", text)


def check_raw(option, raw):
    words = ["show", "--memory", option, raw]
    ours = profkit(*words).out
    assert without_addresses(ours) == without_addresses(llvm(*words).out)
    words = [option, raw, "--memprof-version=4"]
    assert profkit("merge", "--llvm=22", *words).data == llvm_merge(*words).data
    return ours


@pytest.mark.parametrize("flags, release, mark", [
    ((), 22, "Version: 5"), ((), 19, "Version: 4"),
    (("-DDUMP_OFTEN", "-g", "-gsplit-dwarf", "-fuse-ld=lld-22"), 22, "AllocCount: 9"),
    (HISTOGRAMS, 22, "Values: "),
    ((*HISTOGRAMS, "-gdwarf-4", "-no-pie", "-Wl,-z,noseparate-code"), 19, "Values: ")])
def test_real_runs(flags, release, mark):
    program = app(*flags, release=release)
    shown = check_raw(program.option, program.long)
    assert mark in shown and "Inline: 1" in shown and "SymbolName: _Z10containersi" in shown


def test_the_histograms_of_two_dumps_add_up():
    """LLVM frees the wrong one of the two, and crashes."""
    def histograms(raw):
        shown = profkit("show", program.option, raw).out
        return [[int(word) for word in line.split()] for line in re.findall("Values:(.*)", shown)]

    program = app(*HISTOGRAMS)
    once = histograms(program.long)
    assert max(map(max, once)) > 255
    assert histograms(write("twice", read(program.long) * 2)) == [
        [2 * count for count in counts] for counts in once]


def test_large_counts_in_histograms():
    program = app(*HISTOGRAMS)
    small, large = (count.to_bytes(2, "little") * 3 for count in (765, 0xf123))
    raw = write("raw", read(program.short).replace(small, large))
    assert f"Values: {0x123 << 15} " in check_raw(program.option, raw)


def test_raw_version_3():
    program = app(release=19)
    assert "Version: 3" in check_raw(program.option, write("old", as_version_3(program.long)))


def test_frames_in_the_runtime_are_left_out():
    write("memprof_malloc_linux.cpp", "[[gnu::noinline]] int *wrapper() { return new int; }")
    write("main.cpp", "int *wrapper(); int *volatile p; int main() { p = wrapper(); }")
    run("clang++-22", *FLAGS, "-fmemory-profile", "-Wl,--build-id", "memprof_malloc_linux.cpp",
        "main.cpp", "-o", "app")
    shown = check_raw("--profiled-binary=app", record("./app", "raw"))
    assert "SymbolName: main" in shown and "wrapper" not in shown


@pytest.mark.parametrize("words", [
    "", "--memprof-full-schema", "--write-prev-version", "--sparse --function=main",
    "--memprof-random-hotness --memprof-random-hotness-seed=7",
    "--memprof-version=4 --memprof-ave-lifetime-cold-threshold=0 --memprof-use-hot-hints "
    "--memprof-lifetime-access-density-cold-threshold=2.5 "
    "--memprof-min-ave-lifetime-access-density-hot-threshold=50"])
def test_options_in_a_merge_with_counters(words):
    program = app()
    words = [program.option, program.long, corpus("clang-22/ir"), *words.split()]
    ours, theirs = profkit("merge", "--llvm=22", *words), llvm_merge(*words)
    assert (ours.data, ours.err) == (theirs.data, theirs.err)


def test_the_default_file_is_llvms():
    """LLVM keeps only the first heap profile that each thread reads."""
    words = [app().option, app().long, app().short, "-j", "2"]
    assert profkit("merge", *words).data == llvm_merge(*words).data


@pytest.mark.parametrize("seed", range(12))
def test_invented_profiles(seed):
    version = 2 + seed % 3
    words = [write("in.yaml", invent(random.Random(seed), 70 if seed < 3 else 12)),
             f"--memprof-version={version}", *["--memprof-full-schema"] * (seed % 2)]
    ours, theirs = profkit("merge", "--llvm=22", *words).data, llvm_merge(*words).data
    expected = llvm("show", "--memory", "oracle.out").out
    assert listing("oracle.out") == expected
    if version == 2:  # its stacks have ids of our own
        assert llvm("show", "--memory", write("ours", ours)).out == expected
    else:
        assert ours == theirs
