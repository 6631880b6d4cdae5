"""What the real pprof makes of an export, and folded stacks."""
import re

import pytest

from memprof.programs import app
from support.files import write
from support.tools import profkit, refusal, run
from view.profiles import HOSTILE, contexts, costs, counters, document, hostile


def pprof(*words, index=()):
    """The total, and each function's own and inclusive count."""
    profkit("export", "--format=pprof", *words, "-o", "out.pb.gz")
    shown = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=10000",
                "-symbolize=none", *index, "out.pb.gz").out
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)$", shown, re.MULTILINE)
    return (re.search(r"of (\d+)\w* total", shown)[1],
            {name: (int(own), int(inclusive)) for own, inclusive, name in rows})


@pytest.mark.parametrize("make", [contexts, counters])
def test_pprof_has_our_figures(make):
    assert pprof(make()) == (document("top", make())["profile"]["total"], costs(make()))


def test_pprof_of_a_heap():
    words = app().long, app().option
    profile = document("top", *words)["profile"]
    assert pprof(*words, index=["-unit=B"]) == (profile["total"], costs(*words))
    assert pprof(*words, index=["-sample_index=alloc_objects"])[0] == profile["allocations"]


def test_pprof_takes_any_name_but_not_any_count():
    assert len(pprof(hostile())[1]) == len(HOSTILE)
    assert "pprof cannot hold" in refusal("export", write("in", f"f:{2**63}:1\n 1: 1\n"))


def test_folded_stacks():
    write("in", open(contexts()).read() + "[main:9 @ leaf]:1:1\n 1: 1\n")
    assert sorted(profkit("export", "--format=folded", "in").out.splitlines()) == [
        "main 100", "main;leaf 151", "main;leaf;leaf 50", "main;parse(int) 300",
        "main;parse(int);leaf 400"]
    lines = profkit("export", "--format=folded", hostile()).out.splitlines()
    assert len(lines) == len(HOSTILE) and all(";" not in x and x.endswith(" 5") for x in lines)
    assert r"line\x0abreak:semi_12 5" in lines
