"""Counts from samples that have no branch records."""
import re
from random import Random

import pytest

from gen import walks
from gen.running import build, gen, heads_in
from support.files import write
from support.tools import profkit


def executed(code, rng, count):
    """So many branches of a random walk, and every instruction that ran between them."""
    branches, instructions, at = [], [], None
    for taken in walks.branches_of(code, rng):
        while taken and at in code.flows and at <= taken[0]:
            instructions.append(at)
            at = code.flows[at][2]
        at = taken and taken[1]
        branches.append(taken and taken[:2])
        if len(branches) == count:
            return branches, instructions


def ranges_of(code, *addresses):
    write("t", code.mapping() + "".join(f" {address:16x}\n" for address in addresses))
    rows = re.findall(r"(\w+)-(\w+):(\d+)", gen("app", "t", "--skip-symbolization",
                                                "--use-offset=0").out)
    return [(int(first, 16), int(last, 16), int(count)) for first, last, count in rows]


@pytest.mark.parametrize("kind", ["dwarf", "probe"])
def test_fair_samples_give_nearly_the_true_profile(kind):
    code, rng = walks.Code(build("app", kind)), Random(4)
    branches, instructions = executed(code, rng, 30000)
    pairs = [walks.Sample([0], [new, old]) for old, new in zip(branches, branches[1:])
             if old and new]
    write("true", gen("app", write("t", walks.script(code, pairs))).data)
    write("t", code.mapping() + "".join(f" {at:16x}\n" for at in rng.sample(instructions, 5000)))
    write("estimate", gen("app", "t").data)
    report = profkit("overlap", "true", "estimate").out
    assert float(re.search(r"profile similarity: ([\d.]+)%", report)[1]) > 90


def test_what_leads_to_a_sample_has_run():
    code = walks.Code(build("app", "dwarf"))
    start = code.entries["descend"]
    last_call = max(at for at, (flow, target, _) in code.flows.items()
                    if flow == "call" and target == start and at < code.entries["even"])
    ranges = ranges_of(code, last_call)
    assert ranges[0][0] == start and all(count > 0 for *_, count in ranges)
    assert any(code.flows[last][0] == "return" for _, last, _ in ranges)
    assert list(heads_in(gen("app", "t").out)) == ["descend"]


def test_a_function_called_through_a_pointer_has_an_entry_count():
    code = walks.Code(build("app", "dwarf"))
    start = next(at for name, at in code.entries.items() if "halve" in name)
    ranges_of(code, *[start] * 50)
    assert max(heads_in(gen("app", "t").out).values()) > 50
