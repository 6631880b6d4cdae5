"""Between commits, a spool's runs of one binary are replaced with their sum."""
import os
import shutil
from collections import Counter

import pytest

from collect.runs import files_in, watch_one_round
from instr.generators.model import CALLS, IR, Function, Profile
from instr.generators.raw import raw
from support.files import read, write
from support.tools import profkit

pytestmark = pytest.mark.unsanitized

NCOUNTERS = 40_000  # four such runs make a batch


def run_of(count, flags=0, name="f", ids=(), order="<", padding=0, **more):
    return raw(Profile([Function(name, 1, [count] * NCOUNTERS, **more)], flags, list(ids)),
               order=order, padding=padding)


def set_up(runs):
    """Returns what merge makes of them."""
    shutil.rmtree("runs", ignore_errors=True)
    os.mkdir("runs")
    write("out", "")
    paths = [write(f"runs/{index}.profraw", data) for index, data in enumerate(runs)]
    return profkit("merge", *paths, "--failure-mode=all").data


ALIKE = [run_of(1 << bit, bitmap=bytes([1 << bit])) for bit in range(6)]


@pytest.mark.parametrize("runs, is_summed", [
    (ALIKE, True),
    ([*ALIKE[:3], *[run_of(64, name="g", bitmap=b"\1")] * 3], False),
    ([*ALIKE, run_of(64, name="g", bitmap=bytes(9))], True),
    ([*ALIKE, ALIKE[0][:-9], ALIKE[0][:16] + b"\xff" * (len(ALIKE[0]) - 16)], True),
    ([run_of(1, ids=[bytes([index % 2] * 8)]) for index in range(6)], False),
    ([run_of(2**55)] * 6, False),
    ([run_of(1, IR, sites={CALLS: [[("f", 2)]]})] * 6, False),
    ([run_of(200 + index, order=">") for index in range(6)], True),
    ([run_of(200, order=order) for order in "<>" * 3], False),
    ([run_of(200 + index, padding=7) for index in range(6)], True),
], ids=["alike", "two programs", "another size", "damaged", "binary ids", "too large", "values",
        "big-endian", "both byte orders", "unaligned"])
def test_the_result_is_that_of_merge(runs, is_summed):
    expected = set_up(runs)
    status, calls = watch_one_round()
    assert status == 0 and read("out") == expected
    assert any("-sum.profraw" in rest for _, rest in calls) == is_summed


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_fault_at_every_change_then_a_move(fault):
    set_up(ALIKE)
    seen, steps = Counter(), []
    for name, rest in watch_one_round()[1]:
        seen[name] += 1
        is_due = seen["rt_sigtimedwait"] == 1 and "/runs" in rest
        if is_due and (name.startswith(("write", "fsync", "rename", "unlink")) or "CREAT" in rest):
            steps.append(f"inject={name}:{fault}:when={seen[name]}")
    for step in steps:
        expected = set_up(ALIKE)
        watch_one_round("-e", step)
        os.rename("runs", "moved")
        profkit("collect", "moved", "-o", "out")
        assert read("out") == expected and files_in("moved") == [], step
        os.rmdir("moved")
    assert len(steps) > 15


def test_a_sum_is_counted_where_only_age_shows_that_files_are_finished():
    expected = set_up(ALIKE)
    for name in os.listdir("runs"):
        os.utime(f"runs/{name}", (0, 0))
    status, calls = watch_one_round("-e", "inject=fstatfs:error=ENOSYS", options=["--idle=600"])
    assert status == 0 and any("-sum.profraw" in rest for _, rest in calls)
    assert read("out") == expected
