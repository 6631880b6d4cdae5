"""Nothing in a heap profile is lost without a word, whatever the command."""
import os
import random
import struct

import pytest

from instr.generators.model import md5
from instr.merging import corpus
from memprof.invent import allocation, as_yaml, contents, frame, invent, listing, versions_of
from memprof.programs import FLAGS, app, record
from support.files import RESAVINGS, read, with_word, write, write_each
from support.tools import llvm, profkit, refusal, run

SIMPLE = as_yaml([{"GUID": "f", "AllocSites": [allocation("f", "main", AllocCount=2, MinSize=5)]}])
COUNTERS = ":ir\nf\n1\n2\n10\n4\n"


def merged(*words):
    result = profkit("merge", *words)
    assert result.err == ""
    return result.data


@pytest.mark.parametrize("version", range(5))
def test_indexed_inputs_keep_their_sections(version):
    program = app()
    first = write("first", merged(program.option, program.short, f"--memprof-version={version}"))
    assert (contents(merged(first, program.option, program.long))
            == contents(merged(program.option, program.short, program.long)))


def test_later_inputs_add_call_sites_callees_and_accesses():
    def profile(line, callee, count):
        sites = [{"Frames": [frame("f", at)], "CalleeGuids": [callee]} for at in (0, line)]
        return as_yaml([{"GUID": "f", "CallSites": sites}], KnownColdSymbols=["idle", callee],
                       SampledRecords=[{"Symbol": "v", "AccessCount": count, "Locations": [
                           {"FileName": "v.c", "Line": at} for at in (0, line)]}])

    functions, data = contents(merged(*write_each([profile(1, "a", 10), profile(2, "b", 5)])))
    sites = functions[md5("f")]["CallSites"]
    assert [(site["Frames"][0]["LineOffset"], site["CalleeGuids"]) for site in sites] == [
        (0, [md5("a"), md5("b")]), (1, [md5("a")]), (2, [md5("b")])]
    assert data == {"KnownColdSymbols": ["a", "b", "idle"], "SampledRecords": [
        {"Symbol": "v", "AccessCount": 15,
         "Locations": [{"FileName": "v.c", "Line": line} for line in range(3)]}]}


def test_a_listing_merges_back():
    data = merged(write("in", invent(random.Random(1))), "--memprof-full-schema")
    again = merged(write("again", listing(write("out", data))), "--memprof-full-schema")
    assert contents(again) == contents(data) == contents(merged("out"))


@pytest.mark.threaded
def test_threads_change_nothing():
    programs = [app(), app(release=19)]
    words = [*(word for program in programs for word in (program.option, program.short,
                                                         program.long)),
             *write_each(invent(random.Random(seed)) for seed in range(3))] * 2
    assert merged("-j1", *words) == merged("-j4", *words)


def test_code_in_two_segments_and_missing_split_debug_info():
    write("far.cpp", '__attribute__((section(".far"))) int *f() { return new int; }')
    write("main.cpp", "int *f(); int *volatile p; int main() { p = f(); }")
    run("clang++-22", *FLAGS, "-g", "-gsplit-dwarf", "-fmemory-profile", "-Wl,--build-id",
        "-no-pie", "-Wl,--section-start=.far=0x10000000", "far.cpp", "main.cpp", "-o", "app")
    words = ["--profiled-binary=app", record("./app", "raw")]
    assert set(contents(merged(*words))[0]) == {md5("_Z1fv"), md5("main")}
    os.remove("app-main.dwo")
    assert "split debug info is missing, such as app-main.dwo" in profkit("merge", *words).err


def test_a_run_that_allocated_nothing():
    raw = read(app().short)
    for count_at in struct.unpack_from("<2Q", raw, 32):
        raw = with_word(raw, count_at, 0)
    assert contents(merged(app().option, write("raw", raw))) == ({}, None)


def with_a_library(*library_flags):
    flags = [*FLAGS, "-fmemory-profile", "-Wl,--build-id"]
    run("clang++-22", *flags, *library_flags, "-shared", "-fPIC",
        write("lib.cpp", "int *f() { return new int; }"), "-o", "lib.so")
    write("main.cpp", "int *f(); int *volatile p; int main() { p = f(); }")
    run("clang++-22", *flags, "main.cpp", "./lib.so", "-o", "app")
    return ["--profiled-binary=app", "--profiled-binary=lib.so", record("./app", "raw")]


@pytest.mark.parametrize("flag", ["-g0", "-fno-debug-info-for-profiling"])
def test_a_library_without_names_draws_a_warning(flag):
    words = with_a_library(flag)
    for command in ("merge", "show"):
        warning, = profkit(command, *words).err.splitlines()
        assert "lib.so: stacks lack its frames" in warning
        assert "-fdebug-info-for-profiling" in warning


def test_a_binary_that_did_not_run_draws_a_warning():
    words = [app().option, *with_a_library()]
    for command in ("merge", "show"):
        warning, = profkit(command, *words).err.splitlines()
        assert f"{app().path}: no raw MemProf file names its build id, {app().build_id}" in warning


def test_a_listing_does_not_replace_the_binary():
    binary = read(app().path)
    write("app", binary)
    assert "would replace a binary" in refusal("show", "--profiled-binary=app", app().short,
                                               "-o", "./app")
    assert read("app") == binary


def test_a_library_can_be_named_too():
    functions, _ = contents(merged(*with_a_library()))
    site, = functions[md5("_Z1fv")]["AllocSites"]
    assert [item["Function"] for item in site["Callstack"]] == [md5("_Z1fv"), md5("main")]


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
def test_text_as_people_save_it(resave):
    text = invent(random.Random(2), 9)
    assert merged(write("saved", resave(text))) == merged(write("clean", text))


def test_names_stay_text():
    names = ["no", "Null", "0x1F", "1_000", "2001-01-01", "a: b", "- x", "x #y", "a\nb", "\u2028",
             "\x85", '"\\', " lead", "[z]", "*", "😀"]
    _, data = contents(merged(write("in", as_yaml(KnownColdSymbols=names))))
    assert data["KnownColdSymbols"] == sorted(names)


@pytest.mark.parametrize("words, versions, warning", [
    ("simple", (12, 3), ""), ("simple counters", (12, 3), ""), ("rich", (12, 4), ""),
    ("simple --llvm=23", (14, 3), ""), ("rich --llvm=21", (12, 4), ""),
    ("rich --llvm=18", (11, 0), "dropped the data accesses"),
    ("rich --llvm=20", (12, 3), "dropped the data accesses"),
    ("rich --memprof-version=2", (12, 2), "dropped the data accesses"),
    ("simple old", (12, 3), "will not read the result"),
    ("--weighted-input=3,simple", (12, 3), "weights do not apply"),
    ("simple full", (12, 3), "fields that only some inputs have")])
def test_versions_and_what_they_drop(words, versions, warning):
    write("simple", SIMPLE)
    write("counters", COUNTERS)
    write("rich", as_yaml(KnownColdSymbols=["x"]))
    write("old", read(corpus("clang-14/ir")))
    write("full", merged("simple", "--memprof-full-schema"))
    result = profkit("merge", *words.split())
    assert versions_of(result.data) == versions
    assert warning in result.err and bool(warning) == bool(result.err)


def test_an_output_without_room_says_so():
    result = profkit("merge", "--llvm=14", write("heap", SIMPLE), write("counters", COUNTERS))
    assert "dropped the MemProf data" in result.err
    assert result.data == merged("--llvm=14", "counters")
    assert "cannot hold MemProf data" in refusal("merge", "--text", "heap", "counters")


@pytest.mark.parametrize("release, version", [(20, 4), (18, 1), (17, 3), (20, 0), (22, 1)])
def test_a_version_that_the_release_cannot_read_is_refused(release, version):
    assert f"LLVM {release} cannot read MemProf version {version}" in refusal(
        "merge", write("heap", SIMPLE), f"--llvm={release}", f"--memprof-version={version}")


def test_libraries_may_come_and_go_between_dumps():
    """LLVM refuses such a file. The second time, the library lands at another address."""
    flags = [*FLAGS, "-fmemory-profile", "-Wl,--build-id"]
    run("clang++-22", *flags, "-shared", "-fPIC", "-o", "lib.so",
        write("lib.cpp", 'extern "C" void f(int *volatile *p) { delete (*p = new int); }'))
    run("clang++-22", *flags, "-o", "app", write("main.cpp", """
        #include <dlfcn.h>
        #include <sys/mman.h>
        extern "C" int __memprof_profile_dump();
        int *volatile p;
        int main() {
            for (int i = 0; i < 2; i++) {
                __memprof_profile_dump();
                void *library = dlopen("./lib.so", RTLD_NOW), *f = dlsym(library, "f");
                ((void (*)(int *volatile *))f)(&p);
                __memprof_profile_dump();
                dlclose(library);
                mmap((void *)((long)f & -4096), 4096, PROT_NONE,
                     MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            }
        }"""))
    functions, _ = contents(merged("--profiled-binary=app", "--profiled-binary=lib.so",
                                   record("./app", "raw")))
    assert [([item["Function"] for item in site["Callstack"]], site["MemInfoBlock"]["TotalSize"])
            for site in functions[md5("f")]["AllocSites"]] == [([md5("f"), md5("main")], 4)] * 2


@pytest.fixture
def both():
    return write("both", merged(write("heap", SIMPLE), write("counters", COUNTERS),
                                "--memprof-full-schema"))


@pytest.mark.parametrize("command", ["diff", "overlap"])
def test_comparing_says_that_it_passes_over_the_section(both, command):
    result = profkit(command, "counters", both)
    assert "both: only counters are compared" in result.err and "100.0" in result.out
    assert "it is a MemProf profile" in refusal(command, "counters", "heap")


def test_subtract_keeps_the_first_section(both):
    result = profkit("subtract", both, both, "-o", "out")
    assert "stays as it is" in result.err and "plays no part" in result.err
    assert listing("out") == listing(both) and "Total count: 0" in llvm("show", "out").out


@pytest.mark.parametrize("option", ["--supplement-instr-with-sample=samples", "--normalize"])
def test_changing_the_counters_keeps_the_section(both, option):
    write("samples", "f:100:10\n 1: 100\n")
    profkit("merge", option, both, "-o", "out")
    assert listing("out") == listing(both)


def test_show_goes_by_content(both):
    program = app()
    assert "MemprofProfile:" in profkit("show", program.option, program.short).out
    assert "MinSize:         5" in profkit("show", "heap").out
    assert profkit("show", both).out == llvm("show", both).out
