"""Fractional weights, and merge --normalize."""
import random
from dataclasses import replace
from fractions import Fraction

import pytest

from analysis.pairs import counted
from instr.generators import invent
from instr.generators.model import HOT, IR, MAX_COUNT, expected_sum
from instr.generators.raw import raw
from instr.merging import corpus, merge, merged, single, weighted
from sample.commands import as_text
from support.files import read, write, write_each
from support.tools import profkit, refusal


def scaled(profile, weight):
    def scale(count):
        return count and max(1, int(count * weight + Fraction(1, 2)))

    def sites(function):
        return {kind: [[(value, scale(count)) for value, count in site] for site in of_kind]
                for kind, of_kind in function.sites.items()}

    return replace(profile, functions=[replace(f, counts=list(map(scale, f.counts)), sites=sites(f))
                                       for f in profile.functions])


@pytest.mark.threaded
@pytest.mark.parametrize("normalizes", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_against_a_model_in_any_order_and_on_any_threads(seed, normalizes):
    rng = random.Random(seed)
    program = invent.program(rng)
    runs = [invent.execute(rng, program) for _ in range(5)]
    spelled = [rng.choice(["0.25", ".001", "1", "3", "2.0", "1.5"]) for _ in runs]
    totals = [sum(sum(f.counts) for f in run.functions) for run in runs]
    weights = [Fraction(text) * (Fraction(max(totals), total) if normalizes else 1)
               for text, total in zip(spelled, totals)]
    words = weighted(write_each(map(raw, runs)), spelled) + ["--normalize"] * normalizes
    assert merged(*words, "-j1").contents() == expected_sum(list(map(scaled, runs, weights)))
    assert profkit("merge", *words, "-j1").data == profkit("merge", *words[::-1], "-j3").data


def test_a_long_run_does_not_drown_a_short_one():
    long, short = counted("long", f=[9000, 1000]), counted("short", f=[0, 10])
    counted("zero", f=[0, 0])
    profile = merged("--normalize", long, "-", "zero", write("empty", ""), stdin=read(short))
    assert profile.counts() == {("f", 1): [9000, 11000]}


def test_samples():
    a = write("a", "f:100:2\n 1: 60 g:1\n 2: g:40\n  1: 40\n  2: 0\n")
    assert as_text(f"--weighted-input=0.1,{a}") == "f:10:1\n 1: 6 g:1\n 2: g:4\n  1: 4\n  2: 0\n"
    b = write("b", "[h:1 @ g]:4:1\n 1: 4\n"), write("c", "[h]:100:0\n 1: 100\n")
    assert as_text("--normalize", f"--weighted-input=0.5,{b[0]}", b[1]) == (
        "[h]:100:0\n 1: 100\n[h:1 @ g]:50:13\n 1: 50\n")


def test_pseudo_counts_stay_and_overflow_is_told():
    profile, messages = merge("--weighted-input=2.5," + counted("a", f=[HOT, 4], g=[2**63]))
    assert profile.counts() == {("f", 1): [HOT, 4], ("g", 1): [MAX_COUNT]}
    assert messages.startswith("a: counter overflow")


@pytest.mark.parametrize("total", [20, 25])
def test_normalizing_keeps_pseudo_counts(total):
    profile = merged("--normalize", counted("a", f=[HOT, 0], g=[10]), counted("b", g=[total]))
    assert profile.counts() == {("f", 1): [HOT, 0], ("g", 1): [2 * total]}


def test_normalizing_leaves_a_trace_its_given_weight():
    short = f"--weighted-input=3,{corpus('clang-22/temporal')}"
    profile = merged("--normalize", counted("long", f=[10**9]), short)
    assert [weight for weight, _ in profile.traces] == [3]


def test_a_bad_input_is_reported_once():
    words = [counted("a", f=[1]), write("bad", ":ir\nf\n1\n2\n500\n"), "--failure-mode=all"]
    assert merge("--normalize", *words) == merge(*words)


def test_lists_take_fractions():
    write("list", f"0.50,{counted('a', f=[8])}\n12,a\n")
    assert profkit("merge", "-f", "list", "--dump-input-file-list").out == "0.5,a\n12,a\n"
    assert merged("-f", "list").counts() == {("f", 1): [100]}


@pytest.mark.parametrize("weight, count", [(repr(1 / 7000), 1), ("0." + "3" * 40, 2333)])
def test_weights_as_long_as_scripts_print_them(weight, count):
    profile = merged(f"--weighted-input={weight},{counted('a', f=[7000])}")
    assert profile.counts() == {("f", 1): [count]}


@pytest.mark.parametrize("weight", ["0.0", ".", "-0.5", "1e3", "1.2.3", "nan",
                                    "0." + "0" * 19 + "1", "0." + "1" * 19 + "e-5"])
def test_bad_weights(weight):
    message = refusal("merge", f"--weighted-input={weight},{counted('a', f=[1])}")
    assert message.startswith("error: input weight must be a positive integer")


@pytest.mark.parametrize("mode", ["any", "all", "warn"])
def test_a_fraction_of_front_end_counts_is_refused_with_whole_weights(mode):
    a, b, c = (counted(name, 0, f=[4, 3]) for name in "abc")
    words = weighted([a, b, c, a], ["0.25", "1", "1.5", "0.25"])
    message = refusal("merge", f"--failure-mode={mode}", *words)
    assert message.startswith("error: a: ") and message.count("\n") == 1
    assert message.endswith(": 1 for a, 4 for b, 6 for c\n")
    assert "whole weights" in refusal("merge", "--normalize", "--weighted-input=0.5,a", b)


def test_weights_too_fine_to_make_whole_get_no_advice():
    words = weighted([counted("a", 0, f=[1])] * 2, ["0." + "1" * 19, "1000"])
    assert "multiply" not in refusal("merge", *words)


def test_normalizing_front_end_counts_keeps_an_else_that_ran():
    """The else is the difference of the two counters."""
    profile = merged("--normalize", counted("a", 0, f=[3, 2]), counted("b", 0, g=[6]),
                     counted("c", 0, h=[2]))
    assert profile.counts() == {("f", 1): [3, 2], ("g", 1): [6], ("h", 1): [6]}
    assert merged("--normalize", "a", counted("b", 0, g=[8])).counts()["f", 1] == [6, 4]


def test_a_dropped_input_does_not_set_the_scale():
    words = write_each([raw(single([5], IR)), raw(single([2**60], IR))])
    assert merge("--normalize", "--failure-mode=all", *words)[0].counts() == {("f", 1): [5]}
