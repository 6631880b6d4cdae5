"""Ordering functions from temporal traces."""
import re
from random import Random

import pytest

from instr.generators.model import IR, TEMPORAL, Function, Profile
from instr.generators.text import text
from instr.merging import corpus
from support.files import corrupt, read, write
from support.tools import llvm, llvm_merge, options_in, peak_kib, profkit, refusal, run


def traced(traces, unnamed=()):
    names = sorted({name for trace in traces for name in trace} - set(unnamed))
    return write("traced", text(Profile([Function(name, 1, [1]) for name in names], IR | TEMPORAL,
                                        traces=[(1, trace) for trace in traces],
                                        ntraces_seen=len(traces))))


def entries(listing):
    """Each symbol with the comment before it, without the head."""
    return re.findall(r"(?:# .*\n)?.*\n", listing.split("via -order_file.\n")[1])


def symbols(listing):
    return [entry.splitlines()[-1] for entry in entries(listing)]


def faults(order, traces):
    """The pages that the traces touch, and the area under that curve."""
    page_of = {name: i // 32 for i, name in enumerate(order)}
    npages = area = 0
    for trace in traces:
        touched = set()
        for name in filter(page_of.__contains__, trace):
            touched.add(page_of[name])
            area += len(touched)
        npages += len(touched)
    return npages, area


def modules(rng, names):
    """Each run starts alike, then uses a third of the modules, in any order."""
    cuts = [0, *sorted(rng.sample(range(len(names)), len(names) // 30)), len(names)]
    first, *rest = (names[start:end] for start, end in zip(cuts, cuts[1:]))
    while True:
        yield [name for module in [first, *rng.sample(rest, len(rest) // 3)] for name in module
               if rng.random() < 0.9]


def modes(rng, names):
    """Five kinds of run share some functions, but call them at other times."""
    kinds = [rng.sample(names, len(names) // 3) for _ in range(5)]
    while True:
        yield [name for name in rng.choice(kinds) if rng.random() < 0.95]


def skips(rng, names):
    """One sequence with random gaps, which tell nothing about the next run."""
    chances = [rng.choice([1, 0.9, 0.5, 0.1]) for _ in names]
    while True:
        yield [name for name, chance in zip(names, chances) if rng.random() < chance]


def races(rng, names):
    """Every run calls everything, in roughly one order."""
    while True:
        times = {name: rng.gauss(i, 100) for i, name in enumerate(names)}
        yield sorted(names, key=times.get)


def invent(shape, seed, nfunctions=1500, ntraces=40):
    rng = Random(seed)
    runs = shape(rng, [f"f{i}" for i in rng.sample(range(nfunctions), nfunctions)])
    return [next(runs) for _ in range(ntraces)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [modules, modes, skips, races])
def test_no_more_page_faults_than_llvm_on_traces_that_neither_saw(shape, seed):
    traces = invent(shape, seed)
    costs = []
    for tool in profkit, llvm:
        listing = tool("order", traced(traces), "--num-test-traces=10").out
        order = symbols(listing)
        assert sorted(order) == sorted(set().union(*traces[:-10]))
        costs.append(faults(order, traces[-10:]))
        assert listing.startswith(f"# Ordered {len(order)} functions\n# Total area under the page "
                                  f"fault curve: {costs[-1][1]:e}\n")
    (our_pages, our_area), (their_pages, their_area) = costs
    assert our_area < their_area
    if shape is not skips:  # where both orders touch nearly every page
        assert our_pages <= their_pages


def test_test_traces_have_no_say_in_the_order():
    traces = invent(modules, 1, 300, 10)
    assert (entries(profkit("order", traced(traces), "--num-test-traces", 4).out)
            == entries(profkit("order", traced(traces[:-4])).out))


@pytest.mark.parametrize("count", [1, 2, 5, 32, 33, 65, 1000])
def test_runs_that_agree_give_their_own_order(count):
    trace = [f"f{i}" for i in Random(count).sample(range(count), count)]
    for traces in [trace], [trace + trace[::-1], trace[:count // 2 + 1], trace]:
        assert symbols(profkit("order", traced(traces)).out) == trace


def test_runs_with_nothing_in_common_share_no_page():
    traces = [[f"{kind}{i}" for i in range(32 * npages)]
              for kind, npages in zip("abcd", [3, 2, 4, 3])]
    assert faults(symbols(profkit("order", traced(traces)).out), traces)[0] == 12


@pytest.mark.threaded
def test_threads_and_encodings_make_no_difference():
    path = traced(invent(modules, 1, 3000))
    indexed = write("indexed", llvm_merge(path).data)
    listings = {profkit("order", source, "--num-test-traces=3", *threads).out
                for source in (path, indexed) for threads in ([], ["-j1"], ["-j2"], ["-j", 1000])}
    assert len(listings) == 1


@pytest.mark.unsanitized
def test_memory_follows_the_calls_and_not_traces_times_functions():
    path = traced([["main", f"f{i}", f"g{i // 2}"] for i in range(20000)])
    assert peak_kib("order", path, "-o", "out") < 64 << 10
    assert len(symbols(read("out").decode())) == 30001


@pytest.mark.parametrize("name", ["temporal", "temporal.profdata", "temporal.proftext"])
def test_real_profiles_list_what_llvm_lists(name):
    path = corpus(f"clang-22/{name}")
    ours, theirs = profkit("order", "-", stdin=read(path)), llvm("order", path).out
    assert (ours.out, ours.err) == (theirs, "") and "# demo.cpp\n_ZL6negatei\n" in theirs


@pytest.mark.parametrize("release", [17, 18, 23])
def test_other_releases_give_the_same_symbols(release):
    assert (profkit("order", corpus(f"clang-{release}/temporal")).out
            == llvm("order", corpus("clang-22/temporal")).out)


def test_odd_names_and_missing_ones():
    path = traced([["a;b;c", ";d", "e;", "gone", "-[A b:c:]"]], unnamed=["gone"])
    ours = profkit("order", path)
    assert sorted(entries(ours.out)) == sorted(entries(llvm("order", path).out))
    assert ours.err.startswith("warning: 1 of the 5 traced functions have no record")


def test_a_profile_without_traces():
    path = corpus("clang-22/ir")
    ours = profkit("order", path)
    assert ours.out == llvm("order", path).out and "-ftemporal-profile" in ours.err


@pytest.mark.parametrize("words", [
    ["traced", "--num-test-traces=2"], [corpus("clang-22/ir"), "--num-test-traces=1"], ["missing"],
    ["empty"], ["junk"]])
def test_refusals_begin_as_llvms_and_leave_the_output_alone(words):
    traced([["a"], ["b"]])
    write("empty", "")
    write("junk", b"\1\2\3" * 9)
    assert refusal("order", *words, "-o", write("out", "old")).startswith(
        llvm("order", *words, status=1).err.splitlines()[0])
    assert read("out") == b"old"


def test_mistaken_operands():
    path = traced([["a"]])
    assert "would replace traced" in refusal("order", path, "-o", path)
    assert "no input files" in refusal("order")
    assert profkit("order", path, path).out == profkit("order", path).out != ""
    assert "is a sample profile" in refusal("order", write("samples", "f:1:1\n 1: 1\n"))


def test_damaged_traces():
    rng, data = Random(1), llvm_merge(traced(invent(modules, 1, 100, 6))).data
    start = int.from_bytes(data[56:64], "little")
    results = [profkit("order", write("bad", data[:start] + corrupt(rng, data[start:])),
                       status=None) for _ in range(40)]
    assert {result.status for result in results} == {0, 1}
    assert all("(offset " in result.err and not result.out for result in results if result.status)


@pytest.mark.parametrize("command", ["order", "overlap"])
def test_help_has_every_option_of_llvm(command):
    theirs = options_in(llvm(command, "--help-hidden").out)
    assert "output" in theirs and theirs <= options_in(profkit(command, "--help-hidden").out)


@pytest.mark.unsanitized
def test_lld_lays_the_program_out_in_that_order():
    """Each mode calls every fourth function, so the source's order is the worst there is."""
    calls = [" ".join(f"f{i}();" for i in range(mode, 256, 4)) for mode in range(4)]
    write("app.c", "volatile int sink;\n" + "".join(
        f"__attribute__((noinline)) {'static ' * (i % 3 == 0)}void f{i}(void) {{ sink += {i}; }}\n"
        for i in range(256)) + "int main(int argc, char **argv) { switch (argc - 1) {"
        + "".join(f"case {mode}: {line} break;" for mode, line in enumerate(calls)) + "} }\n")
    clang = ["clang-22", "-O1", "app.c", "-fuse-ld=lld", "-o", "app"]
    run(*clang, "-fprofile-generate", "-ftemporal-profile")
    for mode in range(4):
        run("./app", *"x" * mode, env={"LLVM_PROFILE_FILE": f"runs/{mode}.profraw"})
    profkit("merge", "runs", "-o", "app.profdata")
    profkit("order", "app.profdata", "-o", "app.order")
    assert run(*clang, "-ffunction-sections", "-Wl,--symbol-ordering-file=app.order").err == ""
    run("./app")

    linked = re.findall(r" [tT] (f\d+|main)$", run("llvm-nm-22", "-n", "app").out, re.MULTILINE)
    assert linked == symbols(read("app.order").decode()) and len(linked) == 257
    traces = [["main", *re.findall(r"f\d+", line)] for line in calls]
    theirs = symbols(llvm("order", "app.profdata").out)
    assert faults(linked, traces)[0] <= faults(theirs, traces)[0]
