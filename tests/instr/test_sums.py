"""Weights, saturation, and inputs that disagree."""
import pytest

from instr.generators.model import (CALLS, ENTRY_FIRST, ENTRY_ONLY, HOT, IR, LOOP_ENTRIES,
                                    MAX_COUNT, SINGLE_BYTE, SIZES, WARM)
from instr.generators.raw import raw
from instr.generators.text import text
from instr.merging import merge, merged, single, weighted
from support.files import write, write_each
from support.tools import profkit, refusal


def sizes(*pairs):
    return single([1], IR, sites={SIZES: [list(pairs)]})


@pytest.mark.parametrize("encode", [raw, text])
@pytest.mark.parametrize("nthreads", [1, 2])
def test_a_value_that_is_new_to_its_site_gets_its_weight(encode, nthreads):
    a, b = write_each([encode(sizes((4, 10))), encode(sizes((8, 10)))])
    function, = merged("-j", nthreads, a, f"--weighted-input=100,{b}").functions
    assert (function.counts, function.sites) == ([101], {SIZES: [[(8, 1000), (4, 10)]]})


def test_raw_sums_saturate_and_never_wrap():
    path = write("in", raw(single([2**56, 1], IR, sites={SIZES: [[(8, 2**56)]]})))
    assert merged(*[path] * 255).functions[0].counts == [255 * 2**56, 255]
    profile, messages = merge(*[path] * 600)
    assert profile.functions[0].counts == [MAX_COUNT, 600]
    assert profile.functions[0].sites == {SIZES: [[(8, 2**64 - 1)]]}
    assert messages.startswith("in: f: counter overflow") and messages.count("\n") == 1


@pytest.mark.parametrize("excess", [0, 1])
def test_the_overflow_warning_starts_just_above_the_largest_count(excess):
    profile, messages = merge(*write_each([text(single([MAX_COUNT - 1])),
                                           text(single([1 + excess]))]))
    assert profile.functions[0].counts == [MAX_COUNT]
    assert ("counter overflow" in messages) == bool(excess)


def test_pseudo_counts_do_not_add_up():
    warm, hot = write_each([text(single([WARM, 0], IR)), text(single([HOT, 0], IR))])
    assert merged(warm, warm).functions[0].counts == [WARM, 0]
    assert merged(warm, hot, warm).functions[0].counts == [HOT, 0]
    assert merge(*weighted([hot], [2]))[0].functions[0].counts == [MAX_COUNT, 0]


def test_an_implausible_raw_count_makes_its_input_invalid():
    good, odd = write_each([raw(single([1])), raw(single([2**56 + 1]))])
    assert "in1: excessively large counter value" in refusal("merge", good, odd)
    assert merge("--failure-mode=all", good, odd)[0].functions[0].counts == [2**56 + 2]


def test_unknown_targets_pair_up_largest_with_largest():
    paths = write_each(text(single([1], IR, sites={CALLS: [[(None, n) for n in counts]]}))
                       for counts in ([1, 50], [700, 3, 20]))
    for order in (paths, paths[::-1]):
        assert merged(*order).functions[0].sites == {CALLS: [[(0, 750), (0, 21), (0, 3)]]}


def test_a_site_is_cut_to_255_values_at_the_end():
    paths = write_each([raw(sizes(*[(n, 10) for n in range(255)])), raw(sizes((999, 6))),
                        raw(sizes((999, 6)))])
    site, = merged(*paths).functions[0].sites[SIZES]
    assert site == [(999, 12)] + [(n, 10) for n in range(254)]


def test_a_size_listed_twice_is_called_invalid():
    assert "warning: invalid profile created" in merge(write("in", text(sizes((8, 1), (8, 2)))))[1]


def test_the_first_of_conflicting_records_wins_and_the_first_and_last_losers_are_named():
    paths = write_each([raw(single([1, 2]))] + [raw(single([5]))] * 3)
    profile, messages = merge(*paths)
    assert profile.functions[0].counts == [1, 2]
    assert [line.split(":")[0] for line in messages.splitlines() if "mismatch" in line] == [
        "in1", "in3"]
    assert merge(*paths[::-1])[0].functions[0].counts == [15]


@pytest.mark.parametrize("first, second, what", [
    (0, IR, "front-end and IR"), (0, SINGLE_BYTE, "single-byte coverage and counting"),
    (IR, IR | ENTRY_FIRST, "counter placement"), (IR, IR | LOOP_ENTRIES, "counter placement"),
    (IR | SINGLE_BYTE, IR | SINGLE_BYTE | ENTRY_ONLY, "counter placement")])
def test_unlike_instrumentation_gets_a_warning(first, second, what):
    parts = [raw(single([1], first)), raw(single([1], second, name="g"))]
    paths = write_each(parts)
    for order in (paths, paths[::-1] * 2):
        profile, messages = merge(*order)
        assert what in messages and "in0" in messages and "in1" in messages
        assert messages.count("\n") == 1 and profile.flags == first | second
    assert what in merge(write("both", b"".join(parts)))[1]


def test_text_declared_front_end_merges_with_front_end_but_not_with_ir():
    declared = write("fe", ":fe\n" + text(single([1])))
    assert merged(declared, *write_each([text(single([2])), raw(single([4]))])).counts() == {
        ("f", 1): [7]}
    ir = write("ir", text(single([8], IR)))
    assert "ir: Merge IR generated profile with Clang" in refusal("merge", declared, ir)
    profile, messages = merge("--failure-mode=all", ir, declared)
    assert profile.counts() == {("f", 1): [8]} and "used 1 of 2 inputs" in messages


def test_a_filter_in_msvc_mangling_is_literal():
    paths = write_each(text(single([1], name=name)) for name in ("?f@@YAXXZ", "g"))
    assert merge("--function=?f@@", *paths)[0].counts() == {("?f@@YAXXZ", 1): [1]}
    assert "parentheses not balanced" in refusal("merge", "--no-function=(", *paths)


def test_the_total_in_a_summary_wraps():
    assert "Total count: 5\n" in profkit("show", write("in", text(single([2**63, 2**63, 5])))).out
