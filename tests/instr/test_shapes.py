"""Records of one name and hash that differ in shape."""
from itertools import permutations
from random import Random

import pytest

from instr.generators.model import CALLS, HOT, IR, SIZES, Function, Profile, expected_sum
from instr.generators.raw import raw
from instr.generators.text import text
from instr.merging import merge, merged, single, weighted
from support.files import write_each
from support.tools import profkit


def test_the_shape_with_more_counts_is_kept_in_any_order():
    paths = write_each([raw(single([4, 4]))] + [raw(single([3]))] * 3)
    for order in permutations(paths):
        assert merge(*order)[0].functions[0].counts == [9]
    assert merge(*weighted(paths, [2, 1, 1, 1]))[0].functions[0].counts == [8, 8]


def test_many_conflicts_get_one_line_that_names_the_largest_loss():
    paths = write_each(raw(Profile([Function(f"f{i}", 1, [i] * size) for i in range(50)]))
                       for size in (2, 3))
    line, = merge(*paths)[1].splitlines()
    assert line.startswith("in0: f49: function basic block count change detected (counter "
                           "mismatch): 2 counters here, but 3 in in1. For 50 functions")


@pytest.mark.parametrize("real, kept", [([0, 0], [HOT, 0]), ([0, 1], [0, 1])])
def test_a_pseudo_count_gives_way_only_to_a_function_that_ran(real, kept):
    paths = write_each([text(single([HOT, 0], IR)), raw(single(real, IR))])
    for order in permutations(paths):
        result, messages = merge(*order)
        assert result.functions[0].counts == kept and "and then supplement" in messages


def test_a_record_without_a_bitmap_or_sites_loses_those_of_no_other():
    full = single([1], IR, bitmap=b"\5", sites={SIZES: [[(8, 1)]]})
    for order in permutations(write_each([raw(single([100], IR)), raw(full)])):
        assert merged(*order).contents() == {("f", 1): ([101], b"\5", {SIZES: [[(8, 1)]]})}


def heaviest(functions, shape_of):
    """Those of the shape that wins, among the ones that have the part at all."""
    shapes = {shape_of(f) for f in functions} - {0}
    best = max(shapes, default=0, key=lambda shape: (
        sum(sum(f.counts) for f in functions if shape_of(f) == shape), shape))
    return [f for f in functions if best and shape_of(f) == best]


def expected(functions):
    def total(chosen, part):
        return expected_sum([Profile([Function("f", 1, **{"counts": [0], **part(f)})])
                             for f in chosen]).get(("f", 1), ([], b"", {}))

    kept = heaviest(functions, lambda f: len(f.counts))
    sites = {}
    for kind in CALLS, SIZES:
        chosen = heaviest(kept, lambda f: len(f.sites.get(kind, [])))
        sites |= total(chosen, lambda f: {"sites": {kind: f.sites[kind]}})[2]
    return (total(kept, lambda f: {"counts": f.counts})[0],
            total(heaviest(kept, lambda f: len(f.bitmap)), lambda f: {"bitmap": f.bitmap})[1],
            sites)


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(24))
def test_against_a_model_in_any_order_and_on_any_threads(seed):
    rng = Random(seed)
    functions = [
        Function("f", 1, [rng.randrange(3) for _ in range(rng.choice([1, 2, 2]))],
                 rng.randbytes(rng.randrange(3)),
                 {kind: [[(value, rng.randint(1, 3))]] * rng.randrange(3)
                  for kind, value in [(CALLS, "f"), (SIZES, rng.choice([8, 9]))]})
        for _ in range(rng.randint(2, 8))]
    for function in functions:
        function.sites = {kind: sites for kind, sites in function.sites.items() if sites}
    paths = write_each(rng.choice([raw, text])(Profile([function], IR)) for function in functions)
    words = ["--llvm=22", *paths]
    assert merge(*words)[0].contents() == {("f", 1): expected(functions)}
    assert profkit("merge", *words).data == profkit("merge", "-j3", *words[::-1]).data
