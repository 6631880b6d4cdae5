"""What the profile runtimes of other systems, and linkers, really write."""
import subprocess
from dataclasses import replace
from itertools import permutations
from random import Random

import pytest

from instr.generators.invent import execute, program, slide
from instr.generators.model import IR, SINGLE_BYTE, TEMPORAL, expected_sum
from instr.generators.raw import raw
from instr.lightweight import COVERAGE
from instr.merging import corpus, merge, merged
from support.files import read, write, write_each
from support.tools import llvm, llvm_merge, profkit, refusal, run


@pytest.mark.parametrize("name", ["cov", "mcdc", "byte", "ir", "hello"])
def test_files_from_windows(name):
    path = corpus(f"windows/{name}")
    assert profkit("merge", "--text", path).data == read(corpus(f"windows/{name}.proftext"))
    assert profkit("merge", "--text", *[path] * 5).out == llvm_merge("--text", *[path] * 5).out
    words = ["show", "--all-functions", "--counts", "--ic-targets", path]
    assert profkit(*words).out == llvm(*words).out
    assert ": sound" in profkit("check", path).out


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(12))
def test_counters_may_start_anywhere_in_their_section(seed):
    rng = Random(seed)
    version = rng.choice([8, 9, 10, 11])
    binary = program(rng, flags=[IR, 0, IR | TEMPORAL][seed % 3], version=version)
    runs = [execute(rng, binary) for _ in range(4)]
    shape = dict(bits=rng.choice([32, 64]), order=rng.choice("<>"), skew=rng.choice([7, 7, 4]),
                 backwards=seed % 2)
    paths = write_each(raw(one, version, slide=slide(rng), **shape) for one in runs)
    assert merged("-j2", "--llvm=" + ("18" if version == 9 else "23"), *paths).contents() == (
        expected_sum(runs))


def test_a_cut_file_from_windows_is_salvaged():
    whole = corpus("windows/cov")
    profile, _ = merge("--salvage", whole, write("cut", read(whole)[:-20]))
    assert profile.counts() == merged(whole, whole).counts()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("flags", [IR, IR | SINGLE_BYTE])
def test_dumps_without_value_data_add_to_whole_runs(order, flags):
    rng = Random(1)
    binary = program(rng, flags=flags)
    whole, dumped = execute(rng, binary), execute(rng, binary)
    dump = raw(dumped, order=order, with_values=False)
    dumped.functions = [replace(f, sites=blank.sites)
                        for f, blank in zip(dumped.functions, binary.functions)]
    paths = write_each([dump, dump + bytes(1001),
                        dump + dump + bytes(64) + raw(whole, order=order)])
    assert merged(*paths).contents() == expected_sum([whole, dumped], [1, 4])


DUMPER = """
#include <stdio.h>
int __llvm_profile_runtime;
unsigned long __llvm_profile_get_size_for_buffer(void);
int __llvm_profile_write_buffer(char *);
int step(int x) { return x + 1; }
int (*volatile call)(int) = step;
static char memory[4096];
int main(int argc, char **argv) {
  for (int i = 0; i < 7;) i = call(i);
  __llvm_profile_write_buffer(memory);
  fwrite(memory, 1, argc > 1 ? sizeof memory : __llvm_profile_get_size_for_buffer(), stdout);
}
"""


def entry_counts(profile, name):
    return sorted(function.counts[0] for function in profile.functions if function.name == name)


@pytest.mark.parametrize("release", [14, 22])
def test_a_real_dump_from_memory_is_one_that_clang_uses(release):
    run(f"clang-{release}", "-fprofile-generate", write("app.c", DUMPER), "-o", "app")
    paths = write_each([run("./app").data, run("./app", "padded").data])
    assert entry_counts(merged(*paths), "step") == [14]
    profkit("merge", *paths, "-o", "sum")
    code = run(f"clang-{release}", "-fprofile-use=sum", "-S", "-emit-llvm", "app.c", "-o", "-")
    assert code.err == "" and '"function_entry_count", i64 14' in code.out


def test_continuous_mode_writes_no_value_data():
    source = "int f(void) { return 0; } int (*volatile p)(void) = f; int main() { return p(); }"
    run("clang-22", "-fprofile-generate", "-fprofile-continuous", write("app.c", source))
    run("./a.out", env={"LLVM_PROFILE_FILE": "run%c"})
    assert entry_counts(merged("run"), "f") == [1]


SHORT = "__attribute__((weak)) int hook(int x) { return x + 1; }\n"
LONG = ("__attribute__((weak)) int hook(int x) {\n"
        "  for (int i = 0; i < x; i++) if (i > 5 && x < 9) return 1;\n  return x + 2;\n}\n")
RELAY = """int other(void);
int (*volatile call)(void) = other;
__attribute__((weak)) int relay(void) { return call(); }
"""
MAIN = "int main(void) { return hook(1) + hook(2) + hook(3) + relay() + relay() == 0; }\n"
OTHER = """int other(void) { return hook(1) + hook(2); }
extern int (*volatile call)(void);
__attribute__((weak)) int relay(void) { return call(); }
"""
LINKS = {"plain": [], "lto": ["-flto", "-fuse-ld=lld-22"],
         "thin": ["-flto=thin", "-fuse-ld=lld-22"]}


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("first, second", [(SHORT, SHORT), (SHORT, LONG), (LONG, SHORT)],
                         ids=["alike", "short wins", "long wins"])
@pytest.mark.parametrize("flags, words", [
    (COVERAGE, []), (["-fprofile-generate", "-mllvm", "--pgo-instrument-entry"], []),
    ((*COVERAGE, "-mllvm", "--profile-correlate=binary"), ["--binary-file=a.out"])],
    ids=["coverage", "ir", "correlated"])
def test_a_weak_function_counts_as_it_ran(flags, words, first, second, link):
    run("clang-22", *flags, *LINKS[link], write("a.c", first + RELAY + MAIN),
        write("b.c", second + OTHER))
    run("./a.out", env={"LLVM_PROFILE_FILE": "run"})
    profile = merged("--llvm=22", *words, "run", "run")
    hooks = sorted((f for f in profile.functions if f.name == "hook"), key=lambda f: f.counts)
    assert hooks[-1].counts[0] == 14 and not any(count for f in hooks[:-1] for count in f.counts)
    assert (len(hooks[-1].counts) > 1) == (first == LONG)
    relay, = (f for f in profile.functions if f.name == "relay")
    assert relay.counts == [4]
    assert [site[0][1] for sites in relay.sites.values() for site in sites] == (
        [4] if profile.flags & IR else [])
    if not words:
        assert "Maximum function count: 7\n" in profkit("show", "run").out


MIDDLE = "__attribute__((weak)) int hook(int x) { while (x > 9) x--; return x; }\n"
RIVAL = "__attribute__((weak)) int hook(int x) { if (x > 9) return 1; return x; }\n"


@pytest.mark.unsanitized
@pytest.mark.parametrize("lto, link", [
    ("-flto", ["-fuse-ld=lld-22"]), ("-flto", ["-flto", "-fuse-ld=bfd"]),
    ("-flto=thin", ["-fuse-ld=lld-22", "-Wl,--gc-sections"])])
def test_lto_may_put_the_winning_weak_function_after_the_losers(lto, link):
    """The first definition on the command line runs, so it must count as it does alone."""
    bodies = {"short": SHORT, "middle": MIDDLE, "rival": RIVAL, "long": LONG}
    for name, body in bodies.items():
        run("clang-22", *COVERAGE, "-c", write(f"{name}.c", body), "-o", f"{name}.o")
        run("clang-22", *COVERAGE, "-c", f"{name}.c", lto, "-o", f"{name}.lto.o")
    run("clang-22", *COVERAGE, "-c", write("main.c", "int hook(int);\n"
                                           "int main(void) { return hook(1) + hook(2) == 0; }"))

    def hooks_that_ran(*objects):
        run("clang-22", *COVERAGE, *link, *objects)
        run("./a.out", env={"LLVM_PROFILE_FILE": "run"})
        return [(f.hash, f.counts) for f in merged("--llvm=22", "run").functions
                if f.name == "hook" and any(f.counts)]

    alone = {name: hooks_that_ran(f"{name}.o", "main.o") for name in bodies}
    for winner, loser in permutations(bodies, 2):
        for objects in ([f"{winner}.lto.o", f"{loser}.o", "main.o"],
                        [f"{winner}.lto.o", "main.o", f"{loser}.o"],
                        ["main.o", f"{winner}.o", f"{loser}.lto.o"]):
            assert hooks_that_ran(*objects) == alone[winner], objects


@pytest.mark.parametrize("old", [14, 16])
@pytest.mark.parametrize("order", [1, -1])
def test_objects_from_two_releases_are_named_as_the_cause(old, order):
    run(f"clang-{old}", *COVERAGE, "-c", write("f.c", "int f(int x) { return x ? 1 : 2; }"))
    run("clang-22", *COVERAGE, "-c", write("m.c", "int f(int); int main(void) { return !f(1); }"))
    run("clang-22", *COVERAGE, *["f.o", "m.o"][::order])
    subprocess.run("./a.out", env={"LLVM_PROFILE_FILE": "run"})
    assert "different LLVM releases" in refusal("merge", "run")


def half_correlated(kind, flags, release=22, order=1):
    switch = "--debug-info-correlate" if release < 18 else f"--profile-correlate={kind}"
    both = "inline int both(int x) { return x + 1; }\nint g(int);\n"
    run(f"clang-{release}", *flags, "-g", "-c", "-mllvm", switch,
        write("g.cpp", both + "int g(int x) { return both(x); }"))
    run(f"clang-{release}", *flags, "-g", "-c",
        write("m.cpp", both + "int main() { return g(1) + g(2) + both(3) == 0; }"))
    run(f"clang-{release}", *flags, "-Wl,--build-id", *["m.o", "g.o"][::order])
    run("./a.out", env={"LLVM_PROFILE_FILE": "run"})
    return {"binary": "--binary-file=a.out", "debug-info": "--debug-info=a.out"}[kind]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("kind", ["binary", "debug-info"])
@pytest.mark.parametrize("flags", [COVERAGE, ["-fprofile-generate"]], ids=["coverage", "ir"])
def test_a_binary_may_mix_objects_built_for_correlation_with_others(flags, kind, order):
    option = half_correlated(kind, flags, order=order)
    assert {f.name: f.counts for f in merged(option, "run", "run").functions} == {
        "main": [2], "_Z1gi": [4], "_Z4bothi": [6]}
    assert "only some objects are built with -profile-correlate" in refusal("merge", "run")


def test_an_old_runtime_that_leaves_out_the_other_records_is_refused():
    option = half_correlated("debug-info", ["-fprofile-generate"], 16, order=-1)
    assert "left out the records of the others" in refusal("merge", option, "run")
