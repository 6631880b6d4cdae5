"""merge --salvage counts what is whole in a cut file, and nothing else."""
import re
from random import Random

import pytest

from instr.generators import invent
from instr.generators.model import IR, SINGLE_BYTE, TEMPORAL, expected_sum
from instr.generators.raw import raw
from instr.merging import corpus, merge, single
from support.files import read, write
from support.tools import refusal

FORMS = [(10, 64, "<", IR), (11, 32, ">", IR), (4, 64, "<", 0), (8, 64, "<", IR | TEMPORAL),
         (9, 64, ">", IR | SINGLE_BYTE)]


def idle_run(binary, **form):
    return raw(binary, slide=0x7000, **form)


@pytest.mark.parametrize("version, bits, order, flags", FORMS)
def test_a_cut_at_any_place(version, bits, order, flags):
    rng = Random(version)
    binary = invent.program(rng, 6, flags, version)
    run = invent.execute(rng, binary, lambda rng: rng.randrange(1, 99))
    form = dict(version=version, bits=bits, order=order, backwards=version % 2)
    data, whole, idle = raw(run, **form), expected_sum([run]), expected_sum([binary])
    write("other", idle_run(binary, **form))
    nsaved = []
    for length in [*range(8, len(data), 23), len(data) - 1]:
        inputs = ["other", write("cut", data[:length])]
        result, said = merge("--salvage", *rng.sample(inputs, 2))
        parts = [(part, whole[key][i], idle[key][i])
                 for key, record in result.contents().items() for i, part in enumerate(record)]
        assert len(parts) == 3 * len(whole) and all(part in both for part, *both in parts), length
        nsaved.append(sum(part == full != none for part, full, none in parts))
        found = re.search(r"cut: salvaged the counters of (\d+) of 6", said)
        assert found or "cut: lost" in said and not nsaved[-1]
        if found and found[1] == "6":
            assert result.counts() == run.counts()
    assert nsaved == sorted(nsaved) and nsaved[0] == 0 and len(set(nsaved)) > 3


def test_a_real_run_that_lost_its_names():
    data = read(corpus("clang-22/fe"))
    result, said = merge("--salvage", "--weighted-input=2,-", corpus("clang-22/fe"),
                         stdin=data[:-100])
    assert result == merge(f"--weighted-input=3,{corpus('clang-22/fe')}")[0]
    assert "salvaged the counters of 18 of 18 functions" in said
    assert "no profile can be merged" in refusal("merge", write("cut", data[:-100]),
                                                 corpus("clang-22/fe"))


def test_a_lookalike_binary_does_not_lend_its_names():
    write("cut", raw(single([5], name="aaa"), compress=False)[:-8])
    write("other", raw(single([1], name="bbb"), compress=False))
    result, said = merge("--salvage", "cut", "other")
    assert result.counts() == {("bbb", 1): [1]} and "no input has the names" in said
    assert "no profile can be merged" in refusal("merge", "--salvage", "cut")


@pytest.mark.parametrize("words", [[], ["--normalize"]])
def test_whole_modules_before_the_damage_count(words):
    first, second = raw(single([5], name="a")), raw(single([7], name="b"))
    for tail in second[:40], b"garbage!" * 3:
        result, said = merge("--salvage", write("cut", first + second + tail), *words)
        assert result.counts() == {("a", 1): [5], ("b", 1): [7]}
        assert f"salvaged 2 whole modules; lost {len(tail)} bytes" in said


def test_other_bad_inputs_are_dropped():
    result, said = merge("--salvage", write("junk", bytes(99)), write("good", raw(single([1]))))
    assert result.counts() == {("f", 1): [1]} and "used 1 of 2 inputs" in said
