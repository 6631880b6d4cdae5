"""No cost is quadratic in any dimension of an input.

Each run takes about a second of the processor at most, and a quadratic one ten or more.
"""
import resource
from random import Random

import pytest

from sample.commands import FLAT, NEST, as_text, llvm_text
from support.files import write
from support.tools import profkit

LIMITS = {resource.RLIMIT_CPU: 6}
COUNT = 250_000
TRIM = ["--sample-merge-cold-context", "--profile-summary-cold-count=1000000000"]


def callers(count):
    return "".join(f"[c{i}:1 @ dispatch]:10:1\n 1: 10 t{i % (count - 99)}:10\n"
                   for i in range(count))


def callees(count):
    rng = Random(0)
    lines = "".join(f" {i % 60000}.{i // 60000}: {rng.choice([3, 9])} t{i}:3 u:2\n"
                    for i in range(count))
    return f"[main]:{9 * count}:1\n{lines}" + "".join(
        f"[main:{i % 60000}.{i // 60000} @ t{i}]:5:3\n 1: 5\n" for i in range(count))


def inlinees(count):
    return "".join(f"c{i}:10:1\n 1: dispatch:10\n  1: 10 t{i}:10\n" for i in range(count))


PASSES = [(callers, []), (callers, [FLAT]), (callers, [NEST]), (callers, TRIM), (callees, [NEST]),
          (inlinees, [FLAT])]


@pytest.mark.parametrize("make, flags", PASSES)
def test_a_large_function_gets_what_llvm_gives_it(make, flags):
    path = write("in", make(3000))
    assert as_text(path, *flags) == llvm_text(path, *flags)


@pytest.mark.unsanitized
@pytest.mark.parametrize("make, flags", PASSES)
def test_passes_over_a_large_function(make, flags):
    profkit("merge", write("in", make(COUNT)), *flags, "-o", "out", limits=LIMITS)
    assert "t12345" in as_text("out", limits=LIMITS)


@pytest.mark.unsanitized
def test_views_of_a_large_function():
    hashes = ":ir\n" + "".join(f"dispatch\n{977 * i}\n2\n5\n3\n\n" for i in range(COUNT))
    for text in callers(COUNT), hashes:
        assert "dispatch" in profkit("report", write("in", text), limits=LIMITS).out


@pytest.mark.unsanitized
def test_many_new_values_at_one_site():
    values = Random(0).sample(range(1, 2**40), COUNT)
    text = "".join(f"f\n1\n1\n1\n1\n1\n1\n1\n{value}:{i + 1}\n\n" for i, value in enumerate(values))
    profkit("merge", write("in", ":ir\n" + text), "-o", "out", limits=LIMITS)
    assert f"\n255\n{values[-1]}:{COUNT}\n" in as_text("out")
