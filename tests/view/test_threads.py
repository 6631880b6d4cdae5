"""The views of a profile that is large enough to be shared among threads."""
import json
from collections import Counter
from random import Random

import pytest

from support.files import write
from support.tools import profkit

pytestmark = pytest.mark.threaded


def contexts(seed):
    """By their stacks, with recursion. Names shorten alike in groups of ten."""
    rng = Random(seed)
    names = [f"_Z5f{i // 10:04}ILi{i}EEvv" for i in range(3000)]
    stacks = [(name,) for name in names[:50]]
    for _ in range(15000):
        caller = rng.choice(stacks)
        stacks.append((*caller, rng.choice(caller if rng.random() < 0.1 else names)))
    return {stack: rng.randint(1, 9) for stack in stacks}


def written(path, weights):
    return write(path, "".join(f"[{':1 @ '.join(stack)}]:{weight}:1\n 2: {weight} t{weight}:1\n"
                               for stack, weight in weights.items()))


def test_each_function_has_the_sum_of_its_contexts():
    weights = contexts(0)
    own, inclusive = Counter(), Counter()
    for stack, weight in weights.items():
        own[stack[-1]] += weight
        inclusive.update(dict.fromkeys(stack, weight))
    top = profkit("top", "--json", "--topn=0", "-j7", written("in", weights))
    rows = json.loads(top.out)["functions"]
    assert {row["name"]: (int(row["self"]), int(row["inclusive"])) for row in rows} == {
        name: (own[name], inclusive[name]) for name in inclusive}


def test_threads_make_no_difference():
    written("old", contexts(1))
    written("new", contexts(2))
    for words in ["report", "--base=old"], ["top"], ["export", "--format=folded"]:
        assert profkit(*words, "new", "-j1").data == profkit(*words, "new", "-j7").data
