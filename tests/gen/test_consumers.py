"""The oracle is the compiler: the weights that it takes from a profile must be those of the run."""
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from gen.consumers import CONSTRUCTS, make_marks, true_counts, weights_in_gimple, weights_in_ir
from gen.running import FRAMES, KINDS, UNIQUE, gen, gen_refusal
from sample.test_gcc import COMPILERS
from support.files import read, write
from support.tools import profkit, run

SOURCES = [CONSTRUCTS / name for name in ("main.cpp", "busy.cpp", "idle.cpp")]
LIBRARY = CONSTRUCTS / "library.cpp"
CXX = ["-std=c++20", "-O2", "-I."]
KEEP_NAMES = ["-fkeep-inline-functions", "-fkeep-static-functions"]
SHOW_WEIGHTS = "-print-after=sample-profile"
GXX = {version: re.sub(r"gcc(?=[-\d]*$)", "g++", compiler) for compiler, version in COMPILERS
       if version > 1}

# Branches that are never taken, in functions that run.
UNTAKEN = {"anonymous_inlined_never", "clone_never", "coroutine_never", "lambda_inlined_never",
           "library_never"}


def trace(workshop, stacks=False):
    """Returns the true counts. Each range is recorded about once, so the profile's should match."""
    workshop.trace("app", "perf", stacks, period=31)
    return true_counts("./app")


def train(workshop, compiler, flags, stacks=False, words=()):
    """Builds, runs and profiles the program and its library. Returns how often each mark ran."""
    make_marks(*SOURCES, LIBRARY)
    run(compiler, *flags, "-fPIC", "-shared", LIBRARY, "-o", "libapp.so")
    run(compiler, *flags, *SOURCES, "marks.o", "libapp.so", "-Wl,-rpath,$ORIGIN", "-o", "app")
    truth = trace(workshop, stacks)
    for binary in "app", "libapp.so":
        profkit("gen", f"--binary={binary}", "perf.data", *words, "-o", f"{binary}.prof")
    return truth


def assert_weights(weights, truth, but=(), least=0.9, most=1.1):
    """Marks that never ran must have no weight, and the others about their count."""
    assert sum(map(bool, truth.values())) > 4 and set(but) <= set(truth)
    wrong = {mark: (weights[mark], count) for mark, count in truth.items()
             if mark not in but and not least * count <= weights[mark] <= most * count}
    assert wrong == {}


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind, line, stacks", [
    ("dwarf", "", False), ("dwarf", "-O3 -gline-tables-only -flto=thin", False),
    ("dwarf", "", True), ("probe", "", False), ("probe", "-gline-tables-only", True)])
def test_clang(workshop, kind, line, stacks):
    flags = [*CXX, *FRAMES, *KINDS[kind], UNIQUE, *line.split(), "-fuse-ld=lld"]
    truth = train(workshop, "clang++-22", flags, stacks)
    profkit("merge", "app.prof", "libapp.so.prof", "-o", "all.prof")
    # With LTO, a call to another unit is inlined, and gets its weights, only in the linker.
    show = [f"-Wl,-mllvm,{SHOW_WEIGHTS},--threads=1"] if "lto" in line else ["-mllvm", SHOW_WEIGHTS]
    weights = weights_in_ir(run("clang++-22", *flags, "-fprofile-sample-use=all.prof", *show,
                                *SOURCES, LIBRARY, "marks.o", "-o", "tuned").err)
    if not stacks:
        assert_weights(weights, truth)
        return
    # Samples at a function's entry or exit are dropped, and an inlinee's base has its weights too.
    assert_weights(weights, truth, least=0.45, most=3.3)


@pytest.mark.parametrize("version", GXX)
@pytest.mark.parametrize("line", ["", "-O3 -flto"])
def test_gcc(workshop, version, line):
    # GCC does not mark the copies that it makes of small loops, unless a pragma asks for them.
    flags = [*CXX, "-g", "-fno-unroll-loops", *line.split()]
    keeps_names = version == 2 and "lto" in line
    truth = train(workshop, GXX[version], flags + KEEP_NAMES * keeps_names, words=["--format=gcc"])
    profkit("merge", "app.prof", "libapp.so.prof", "--gcc", f"--gcov-version={version}", "-o=all")
    assert run(GXX[version], *flags, "-fauto-profile=all", "-fdump-ipa-afdo", "-c", *SOURCES,
               LIBRARY).err == ""
    weights = weights_in_gimple("".join(path.read_text() for path in Path().glob("*.afdo")))
    if version == 3:
        # GCC 16 scales all counts, and takes a 0 in a function that ran for "unknown".
        scale = weights["library"] / truth["library"]
        assert_weights(Counter({mark: round(weight / scale) for mark, weight in weights.items()}),
                       truth, UNTAKEN)
        return
    # Before 16, it has no way to tell static functions or unrolled copies apart...
    statics = ["static_in_main", "static_elsewhere", "static_never"]
    truth.update(dict.fromkeys(statics, sum(truth[mark] for mark in statics)),
                 unrolled=truth["around_unrolled"])
    # ...and no name for a function that was always inlined and has a namesake.
    assert_weights(weights, truth, [] if keeps_names else ["lambda_inlined"])


def rustc(*words):
    """Sample profiles are an unstable option."""
    return run("rustc", "--edition=2021", "-O", "-Anon_upper_case_globals", *words,
               CONSTRUCTS / "main.rs",
               env={"RUSTC_BOOTSTRAP": "1", "MARKS": os.path.abspath("marks.rs")})


@pytest.mark.unsanitized
@pytest.mark.parametrize("nunits", [1, 4])  # several are joined by ThinLTO
def test_rustc(workshop, nunits):
    make_marks(CONSTRUCTS / "main.rs")
    rustc("-Cdebuginfo=1", f"-Ccodegen-units={nunits}", "-Clink-arg=marks.o", "-o", "app")
    truth = trace(workshop)
    profkit("gen", "--binary=app", "perf.data", "-o", "app.prof")
    dump = rustc("-Cdebuginfo=1", "-Ccodegen-units=1", "-Zprofile-sample-use=app.prof",
                 f"-Cllvm-args={SHOW_WEIGHTS}", "--emit=obj").err
    truth["unrolled"] = truth["around_unrolled"]  # rustc does not mark unrolled copies
    assert_weights(weights_in_ir(dump), truth)


SPIN = """\
static volatile long sink;
static inline void step(long i) { sink += i; }
__attribute__((noinline)) void NAME(long n)
{
    for (long i = 0; i < n; i++)
        step(i);
}
"""
CALLER = "void busy(long), calm(long);\nint main() { busy(9000); calm(1000); }\n"


@pytest.mark.parametrize("extension", ["c", "cpp"])
def test_line_tables_alone_are_refused_if_they_have_most_samples(workshop, extension):
    for name in "busy", "calm":
        source = write(f"{name}.{extension}", SPIN.replace("NAME", name))
        run("clang-22", "-O2", "-c", "-g", source, "-o", f"{name}-full.o")
        run("clang-22", "-O2", "-c", "-gline-tables-only", source, "-o", f"{name}-bare.o")
    run("clang-22", "-c", write(f"main.{extension}", CALLER))
    run("clang-22", "main.o", "busy-bare.o", "calm-full.o", "-o", "app")
    message = gen_refusal("app", workshop.trace("app", "perf"))
    assert "only line tables" in message and "-fdebug-info-for-profiling" in message

    run("clang-22", "main.o", "busy-full.o", "calm-bare.o", "-o", "app")
    result = gen("app", workshop.trace("app", "perf"))
    assert "only line tables" in result.err and "busy" in result.out and "calm" not in result.out


def test_line_tables_from_rustc_are_refused(workshop):
    make_marks(CONSTRUCTS / "main.rs")
    rustc("-Cdebuginfo=line-tables-only", "-Clink-arg=marks.o", "-o", "app")
    assert "-Cdebuginfo=1" in gen_refusal("app", workshop.trace("app", "perf"))


LAMBDAS = """\
volatile long sink;
int main(int argc, char **)
{
    auto outlined = [
        argc](long n) __attribute__((noinline)) {
        for (long i = 0; i < n; i++)
            sink = i * argc;
    };
    auto inlined = [](long n) {
        for (long i = 0; i < n; i++)
            sink = i;
    };
    outlined(1000 * argc);
    inlined(9000 * argc);
}
"""


def test_the_lines_of_gcc_s_lambdas_count_from_their_bracket(workshop):
    run("g++-12", "-O2", "-g", write("app.cpp", LAMBDAS), "-o", "app")
    text = gen("app", workshop.trace("app", "perf", period=31)).out
    assert re.search(r"^_ZZ4mainENKUllE_clEl:.*\n(?: .*\n)* 3(?:\.\d)?: \d{3,4}$", text, re.M)
    assert re.search(r"^ 12: operator\(\):.*\n(?:  .*\n)*  2(?:\.\d)?: \d{4}$", text, re.M)


SORT = """\
#include <algorithm>
unsigned v[2000];
int main()
{
    unsigned x = 1;
    for (auto &e : v)
        e = x = x * 1664525 + 1013904223;
    std::sort(v, v + 2000, [](unsigned a, unsigned b) { return a % 1021 < b % 1021; });
}
"""


def test_a_loop_that_gcc_inlines_late_stays_hotter_than_its_caller(workshop):
    run("g++-12", "-O2", "-g", write("app.cpp", SORT), "-o", "app")
    profkit("gen", "--binary=app", workshop.trace("app", "perf", period=31), "--format=gcc",
            "-o", "afdo")
    run("g++-12", "-O2", "-g", "-c", "-fauto-profile=afdo", "app.cpp", "-fdump-tree-optimized=dump")
    body = re.search(r"^;; Function std::__introsort_loop.*?^}", read("dump").decode(),
                     re.M | re.S)[0]
    counts = [int(count) for count in re.findall(r"count: (\d+)", body)]
    assert max(counts) > 20 * counts[0]


@pytest.mark.parametrize("line, cause", [("-g1", "not -g1"), ("-g -Wl,-x", "has no symbol")])
def test_what_gcc_left_out_is_named(workshop, line, cause):
    run("g++-12", "-O2", *line.split(), write("app.cpp", LAMBDAS), "-o", "app")
    assert cause in gen_refusal("app", workshop.trace("app", "perf"), "--format=gcc")


@pytest.mark.parametrize("compiler, version", [*COMPILERS, ("clang-22", 2)])
def test_the_version_follows_the_compiler(workshop, compiler, version):
    write("app.c", SPIN.replace("NAME", "busy") + "int main() { busy(999); }")
    run(compiler, "-O2", "-g", "app.c", "-o", "app")
    words = ["gen", "--binary=app", workshop.trace("app", "perf"), "--format=gcc", "-o", "afdo"]
    profkit(*words)
    assert read("afdo")[4] == version
    profkit(*words, "--gcov-version=3")
    assert read("afdo")[4] == 3


def test_copies_of_a_function_add_up(workshop):
    header = write("spin.h", SPIN.replace("NAME", "spin").replace("__attr", "static __attr"))
    write("a.c", f'#include "{header}"\nvoid a(long n) {{ spin(n); }}\n')
    write("b.c", f'#include "{header}"\nvoid a(long);\n'
          "int main(int argc, char **argv) { a(3000 * argc); spin(5000 * argc); }\n")
    run("clang-22", "-O1", "-g", "a.c", "b.c", "-o", "app")
    text = gen("app", workshop.trace("app", "perf", period=31)).out
    assert 7900 < int(re.search(r"step:\d+\n  0: (\d+)", text)[1]) <= 8000


def test_gcc_12_takes_an_arm_on_the_line_of_its_branch_for_rare(workshop):
    write("a.c", "volatile int sink;\n"
                 "__attribute__((noipa)) void usual(void) {}\n"
                 "__attribute__((noipa)) void step(int x) {\n  sink = x;\n"
                 "  if (x % 16 == 0) { sink = 1; sink = 2; return; }\n"
                 "  usual();\n  sink = 3;\n}\n"
                 "int main(void) {\n  for (int i = 0; i < 100000; i++)\n    step(i);\n}\n")
    run("gcc-12", "-O2", "-g", "a.c", "-o", "app")
    profkit("gen", "--binary=app", workshop.trace("app", "perf"), "--format=gcc", "-o", "afdo")
    run("gcc-12", "-O2", "-c", "-fauto-profile=afdo", "-fdump-tree-optimized=dump", "a.c")
    body = re.search(r"^;; Function step .*?^}", read("dump").decode(), re.M | re.S)[0]
    chances = [float(share) for share in re.findall(r"goto <bb \d+>; \[([\d.]+)%\]", body)]
    assert 3 < min(chances) < 10
