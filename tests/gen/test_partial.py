"""Weights, and counts that are made apart and added later."""
from random import Random

import pytest

from gen import walks
from gen.running import KINDS, build, gen, gen_refusal
from instr.generators.raw import uleb
from support.files import corrupt, read, write


def recordings(kind, form):
    code = walks.Code(build("app", kind))
    for i in range(4):
        rng = Random(i)
        samples = [walks.disturb(code, rng, sample) if rng.random() < 0.2 else sample
                   for sample in walks.walk(code, rng, 150)]
        yield write(f"in{i}", walks.script(code, samples, form == "stacks", i << 32)
                    if form != "timer" else
                    code.mapping() + "".join(f" {sample.frames[0]:x}\n" for sample in samples))


def partial(name, *words):
    return write(name, gen("app", "--partial", *words).data)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["timer", "branches", "stacks"])
def test_a_tree_of_partial_counts_equals_one_run(kind, form):
    a, b, c, d = recordings(kind, form)
    left = partial("left", partial("ab", a, b), f"--weighted-input=2,{c}")
    expected = gen("app", *[a, b, c, c] * 3, d).out
    assert gen("app", f"--weighted-input=3,{left}", d).out == expected != ""
    assert gen("app", partial("ab", a, b), partial("cd", c, d)) == gen("app", a, b, c, d)


def test_a_part_may_lack_the_binary():
    first = next(recordings("dwarf", "branches"))
    idle = partial("idle", write("other", read(first).replace(b"/opt/app", b"/opt/other")
                                 .replace(b"0x1", b"0x91")))
    assert gen("app", idle, first).out == gen("app", first).out
    assert "no sample could be used" in gen_refusal("app", idle)


def test_version_1_as_the_docs_give_it():
    code = walks.Code(build("app", "dwarf"))
    main = code.entries["main"]

    numbers = [1, 0, main, 1, 1, 5, 0, 0, 1, 2, 0, 0, 5, 0, 0, 0]
    write("counts", b"\xffpkcount" + b"".join(map(uleb, numbers)))
    assert gen("app", "counts") == gen("app", write("t", code.mapping() + f" {main:x}\n" * 5))


def test_counts_of_another_build_or_damaged_ones_are_refused():
    data = read(partial("counts", *recordings("dwarf", "stacks")))
    for length in range(8, len(data), len(data) // 20):
        assert "truncated" in gen_refusal("app", write("cut", data[:length]))
    assert "has version 2" in gen_refusal("app", write("new", data[:8] + b"\2" + data[9:]))
    rng = Random(1)
    assert 1 in {gen("app", write("bad", corrupt(rng, data)), status=None).status
                 for _ in range(60)}
    build("app", "dwarf", "-O1")
    assert "they are of the build" in gen_refusal("app", "counts")
    assert "positive integer" in gen_refusal("app", "--weighted-input=0.5,counts")
