"""Seeded random profiles and flags give what LLVM 22 gives."""
import re
from dataclasses import replace
from random import Random

import pytest

from instr.generators.indexed import parse
from instr.generators.invent import execute, program, slide, small_count
from instr.generators.model import (CS, ENTRY_FIRST, HOT, IR, LOOP_ENTRIES, MAX_COUNT, SINGLE_BYTE,
                                    TEMPORAL, WARM, Function, Profile)
from instr.generators.raw import raw
from instr.generators.text import text
from instr.merging import corpus, weighted, without_notes
from support.files import write, write_each
from support.tools import llvm, llvm_merge, profkit, refusal

KINDS = [0, IR, IR, IR | CS, IR | ENTRY_FIRST, IR | LOOP_ENTRIES, SINGLE_BYTE]
SHOW_FLAGS = ["--all-functions", "--function=work", "--counts", "--ic-targets", "--memop-sizes",
              "--show-vtables", "--detailed-summary", "--topn=4", "--value-cutoff=50",
              "--binary-ids", "--profile-version", "--temporal-profile-traces",
              "--detailed-summary-cutoffs=1,500000,999999"]
RARE_SHOW_FLAGS = ["--text", "--showcs", "--list-below-cutoff", "--covered"]
COMPLAINTS = re.compile(r"^\S+: (.+?): (counter overflow|function [a-z ]+ detected \(.*?\))", re.M)


def some(rng, flags, chance):
    return [flag for flag in flags if rng.random() < chance]


def huge_count(rng):
    return rng.choice([small_count(rng), 2**32, 2**56, 2**63, MAX_COUNT, rng.randrange(MAX_COUNT)])


def encode(rng, run, name, encodings=("raw", "text", "indexed")):
    encoding = rng.choice(encodings)
    if encoding == "text":
        return write(name, text(run))
    path = write(name, raw(run, slide=slide(rng)) if "raw" in encodings else text(run))
    return path if encoding == "raw" else write(
        name, llvm_merge("--keep-vtable-symbols", path).data)


def inputs(rng, flags, count=small_count, **encoding):
    """Runs of a program, and of parts of it. LLVM tells front-end inputs by their encoding."""
    binary = program(rng, rng.randint(1, 25), flags, max_hashes=2)
    runs = [execute(rng, binary, count) for _ in range(rng.randint(1, 4))]
    return [encode(rng, run, f"in{i}", **encoding) for i, run in enumerate(runs)]


def assert_same_merge(*words, their_words=None):
    """Compares text, which orders records alike whatever the order of the inputs."""
    ours = profkit("merge", "--text", *words)
    theirs = llvm_merge("--text", *(their_words or words))
    assert without_notes(ours.out) == theirs.out, words
    return ours.err, theirs.err


@pytest.mark.parametrize("seed", range(48))
def test_runs_of_one_binary_merge_to_the_same_bytes(seed):
    rng = Random(seed)
    flags = (KINDS + [IR | TEMPORAL])[seed % 8]
    binary = program(rng, rng.choice([1, 2, 3, 12, 47, 48, 100, 400]), flags,
                     nvtables=rng.choice([0, 2, 12, 13, 30, 200]),
                     max_hashes=rng.choice([1, 2, 5, 5]))
    paths = write_each(raw(execute(rng, binary), slide=slide(rng))
                       for _ in range(rng.randint(1, 5)))
    words = paths + some(rng, ["--sparse", "--keep-vtable-symbols"], 0.6)
    assert profkit("merge", "--llvm=22", *words).data == llvm_merge(*words).data


@pytest.mark.parametrize("nhashes", [2, 3, 4, 47, 48, 49, 200])
def test_many_hashes_of_one_name_merge_to_the_same_bytes(nhashes):
    rng = Random(nhashes)
    functions = [Function("f", rng.getrandbits(60), [i]) for i in range(nhashes)]
    paths = write_each([raw(Profile(functions, IR))] * 2)
    assert profkit("merge", "--llvm=22", *paths).data == llvm_merge(*paths).data


@pytest.mark.parametrize("seed", range(40))
def test_merge_with_random_flags(seed):
    rng = Random(seed)
    words = inputs(rng, rng.choice(KINDS))
    words += some(rng, ["--sparse", "--keep-vtable-symbols", "--function=work|^f[0-9]$",
                        "--no-function=[13]$"], 0.4)
    ours, theirs = assert_same_merge(*words)
    assert ours == theirs


@pytest.mark.parametrize("seed", range(30))
def test_huge_counts_and_weights(seed):
    """LLVM leaves some values unweighted when it merges, so it scales each input alone first."""
    rng = Random(seed)
    encodings = ("text", "indexed") if seed % 2 else ("raw",)
    paths = inputs(rng, IR, huge_count if seed % 2 else small_count, encodings=encodings)
    weights = [rng.choice([1, 1, 2, 1000, 2**32, 2**63, 2**64 - 1]) for _ in paths]
    scaled = [llvm_merge("--keep-vtable-symbols", word) for word in weighted(paths, weights)]
    scaled_paths = write_each((result.data for result in scaled), "scaled")
    ours = profkit("merge", *weighted(paths, weights))
    theirs = llvm_merge(*scaled_paths)
    assert parse(ours.data).contents() == parse(theirs.data).contents()
    their_messages = "".join(result.err for result in [*scaled, theirs])
    assert ({name for name, _ in COMPLAINTS.findall(ours.err)}
            == {name for name, _ in COMPLAINTS.findall(their_messages)})


@pytest.mark.parametrize("seed", range(20))
def test_pseudo_counts(seed):
    rng = Random(seed)

    def mark(function):
        if function.hash % 2:
            return function
        return replace(function, counts=[rng.choice([HOT, WARM])] + function.counts[1:])

    binary = program(rng)
    runs = [execute(rng, binary) for _ in range(rng.randint(2, 5))]
    paths = write_each(text(replace(run, functions=list(map(mark, run.functions)))) for run in runs)
    assert assert_same_merge(*paths) == ("", "")


@pytest.mark.parametrize("seed", range(40))
def test_traces_are_sampled_alike(seed):
    rng = Random(seed)
    binary = program(rng, 6, IR | TEMPORAL)
    names = [f.name for f in binary.functions]
    size = rng.choice([1, 2, 3, 5, 100])

    def content():
        run = execute(rng, binary)
        if seed % 2 and rng.random() < 0.7:
            run.traces = [(rng.randint(1, 9), rng.sample(names, rng.randint(1, 6)))
                          for _ in range(rng.randint(1, min(size, 6)))]
            run.ntraces_seen = len(run.traces) + rng.choice([0, 0, 1, 40])
            return text(run)
        return raw(run)

    paths = write_each(content() for _ in range(rng.choice([2, 6, 15, 120])))
    assert_same_merge(*paths, f"--temporal-profile-trace-reservoir-size={size}",
                      f"--temporal-profile-max-trace-length={rng.choice([1, 4, 10000])}")


def test_a_raw_trace_takes_the_weight_of_its_input():
    rng = Random(0)
    run = execute(rng, program(rng, flags=IR | TEMPORAL))
    assert_same_merge("--weighted-input=7," + write("in", raw(run)))


@pytest.mark.parametrize("seed", range(12))
def test_remapping(seed):
    rng = Random(seed)
    binary = program(rng, max_hashes=2)
    names = sorted({f.name for f in binary.functions if " " not in f.name})
    lines = [f"{old} {rng.choice(names + ['new'])}\n" for old in rng.sample(names, 4)]
    paths = [encode(rng, execute(rng, binary), f"in{i}") for i in range(3)]
    words = [*paths, "-r", write("map", "# renamed\n" + "".join(lines))]
    words += some(rng, ["--function=new|work"], 0.3)
    assert parse(profkit("merge", *words).data).contents() == parse(
        llvm_merge(*words).data).contents()


def without_sums(listing):
    """Less the figures that follow from a sum, which wraps in LLVM and saturates in profkit."""
    return re.sub(r"Total count: \d+|Sum = \d+|\([\d.]+%\)|^\d+ blocks .*", "", listing,
                  flags=re.MULTILINE)


@pytest.mark.parametrize("seed", range(80))
def test_show_with_random_flags(seed):
    rng = Random(seed)
    flags = rng.choice(KINDS + [IR | TEMPORAL])
    count = small_count if seed % 4 else huge_count
    run = execute(rng, program(rng, 15, flags, max_hashes=2), count)
    if seed % 8 == 0:
        run.functions[0].counts = [rng.choice([HOT, WARM])] + run.functions[0].counts[1:]
    path = encode(rng, run, "in", ("raw", "text", "indexed")[seed % 4 == 0:])
    for _ in range(3):
        words = ["show", path, *some(rng, SHOW_FLAGS, 0.5), *some(rng, RARE_SHOW_FLAGS, 0.15)]
        ours, theirs = profkit(*words), llvm(*words)
        if sum(sum(f.counts) for f in run.functions if f.counts[0] <= MAX_COUNT) >= 2**64 or (
                count is huge_count and {"--ic-targets", "--memop-sizes", "--show-vtables"}
                & set(words)):
            assert without_sums(ours.out) == without_sums(theirs.out), words
        else:
            assert (ours.out, ours.err) == (theirs.out, theirs.err), words


@pytest.mark.parametrize("flags", [
    [], ["--topn=2", "--detailed-summary", "--all-functions", "--memop-sizes"], ["--showcs"],
    ["--profile-summary-hot-count=5000"], ["--profile-summary-cutoff-hot=500001"],
    ["--detailed-summary-cutoffs=999000,1"], ["--value-cutoff=2000"], ["--covered"]], ids=str)
@pytest.mark.parametrize("mode", ["fe", "ir", "cs"])
def test_hot_functions(mode, flags):
    words = ["show", "--hot-func-list", corpus(f"clang-22/{mode}"), *flags]
    assert profkit(*words).out == llvm(*words).out


@pytest.mark.parametrize("flag", ["--profile-summary-cutoff-hot=1000000",
                                  "--detailed-summary-cutoffs=500000"])
def test_hot_functions_need_a_cutoff_that_the_summary_reaches(flag):
    message = refusal("show", "--hot-func-list", flag, corpus("clang-22/ir"))
    assert "Desired percentile exceeds the maximum cutoff" in message


def test_the_previous_version_has_the_same_bytes():
    rng = Random(0)
    run = execute(rng, program(rng, version=8))
    words = ["--write-prev-version", write("in", raw(run))]
    data = profkit("merge", *words).data
    assert data == llvm_merge(*words).data and parse(data).version == 11
