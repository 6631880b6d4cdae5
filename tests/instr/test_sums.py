"""Weights, saturation, and inputs that disagree."""
import pytest

from instr.generators.model import (CALLS, CS, ENTRY_FIRST, ENTRY_ONLY, HOT, IR, LOOP_ENTRIES,
                                    MAX_COUNT, SINGLE_BYTE, SIZES, WARM, Profile)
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
    for weight in 2, 2**63, 0.5:
        assert merged(*weighted([hot, warm], [weight, 3])).functions[0].counts == [HOT, 0]


@pytest.mark.parametrize("release, hot, warm", [
    (16, [HOT, 0], [WARM, 0]), (15, [HOT, HOT], None), (12, [HOT, HOT], None), (11, None, None)])
def test_pseudo_counts_take_the_form_that_the_release_knows(release, hot, warm):
    paths = write_each([text(single([HOT, 0], IR)), text(single([WARM, 0], IR, name="g"))])
    profile, messages = merge(f"--llvm={release}", *paths)
    assert (profile.counts().get(("f", 1)), profile.counts().get(("g", 1))) == (hot, warm)
    assert ("dropped the pseudo counts" in messages) == (warm is None)


@pytest.mark.parametrize("counts, version", [([WARM, 0], 9), ([HOT, 0], 9), ([HOT, HOT], 7)])
def test_pseudo_counts_keep_out_compilers_that_do_not_know_them(counts, version):
    old = write("old", raw(single([1], IR, name="g"), 5))
    profile = merged(old, write("marked", text(single(counts, IR))))
    assert (profile.version, profile.counts()["f", 1]) == (version, counts)


def test_a_front_end_profile_gets_no_pseudo_count():
    profile, messages = merge(*write_each([text(single([HOT, 0])), text(single([3], name="g"))]))
    assert profile.counts() == {("g", 1): [3]} and "in a front-end profile" in messages


def test_an_implausible_raw_count_makes_its_input_invalid():
    good, odd = write_each([raw(single([1])), raw(single([2**56 + 1]))])
    assert "in1: excessively large counter value" in refusal("merge", good, odd)
    assert "in1: damaged" in profkit("check", odd, status=1).out


@pytest.mark.parametrize("option", ["--failure-mode=all", "--failure-mode=warn", "--salvage"])
@pytest.mark.parametrize("odd", [single([2**60], IR), sizes((8, 2**60))], ids=["counter", "value"])
def test_no_module_counts_in_a_file_with_an_implausible_count(option, odd):
    good = raw(single([1], IR, name="g"))
    profile, messages = merge(option, *write_each([good, good + raw(odd) + good]))
    assert profile.counts() == {("g", 1): [1]} and "used 1 of 2 inputs" in messages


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


@pytest.mark.threaded
@pytest.mark.parametrize("first, second, what", [
    (0, IR, "Merge IR generated profile with Clang"), (0, SINGLE_BYTE, "single-byte"),
    (IR, IR | SINGLE_BYTE, "single-byte"), (IR, IR | ENTRY_FIRST, "entry-first"),
    (IR, IR | LOOP_ENTRIES, "loop-entry"),
    (IR | SINGLE_BYTE, IR | SINGLE_BYTE | ENTRY_ONLY, "entry-only")])
def test_unlike_instrumentation_is_a_bad_input(first, second, what):
    parts = [raw(single([1], first)), raw(single([1], second, name="g"))]
    paths = write_each(parts)
    for order in (paths, paths[::-1]):
        message = refusal("merge", *order)
        assert message.startswith(f"warning: {order[1]}: ") and what in message
        assert order[0] in message
        result = profkit("merge", "--failure-mode=all", "-j3", *order * 2)
        assert result.data == profkit("merge", order[0], order[0]).data
    assert what in refusal("merge", write("both", b"".join(parts)))
    assert what in refusal("top", *paths)


@pytest.mark.parametrize("empty_flags, flags", [(IR | CS | ENTRY_FIRST, 0), (0, IR)])
def test_a_profile_without_functions_has_no_say_in_the_kind(empty_flags, flags):
    parts = [raw(Profile([], empty_flags)), raw(single([1], flags))]
    for words in write_each(parts), [write("both", b"".join(parts))]:
        profile = merged(*words)
        assert (profile.flags, profile.counts()) == (flags, {("f", 1): [1]})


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


def test_the_total_in_a_summary_saturates():
    path = write("in", text(single([2**63, 2**63, 5])))
    listing = profkit("show", "--detailed-summary", path).out
    assert f"Total count: {2**64 - 1}\n" in listing
    assert f"with count >= {2**63} account for 99.9999%" in listing
    assert (2**64 - 1).to_bytes(8, "little") in profkit("merge", path).data
