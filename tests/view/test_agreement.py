"""Every view gives a function the same figure, on random profiles in every layout and format."""
from collections import Counter
from random import Random

import pytest

from analysis.pairs import instr_pair, sample_pair
from instr.generators.model import IR
from instr.generators.raw import raw
from sample.commands import NEST
from sample.invent import Shape, profile
from support.files import write
from support.tools import llvm, profkit
from view.profiles import costs, document, page_data
from view.test_export import pprof

LISTS = ["stale", "appeared", "vanished", "hotter", "colder"]
COPIES = "--generate-merged-base-profiles"


def random_pair(seed):
    """Counters, nested samples, contexts, or contexts against their nesting with copies."""
    rng = Random(seed)
    if seed % 4 == 0:
        return list(map(write, "ab", map(raw, instr_pair(rng, IR))))
    shape = Shape(contexts=seed % 4 > 1, probes=rng.random() < 0.5)
    paths = list(map(write, "ab", sample_pair(rng, shape)))
    if seed % 4 == 3:
        profkit("merge", "b", NEST, COPIES, rng.choice(["--text", "--extbinary"]), "-o", "b")
    return paths


def own_counts(path):
    return +Counter({row["md5"]: int(row["self"]) for row in document("top", path)["functions"]})


def sum_branches(branches):
    found = Counter()
    for branch in branches:
        found += Counter({branch["md5"]: int(branch["self"])}) + sum_branches(branch["children"])
    return found


def page_column(page, key):
    return +Counter({name[0]: int(count) for name, count in zip(page["names"], page[key])})


@pytest.mark.parametrize("seed", range(24))
def test_one_number_for_each_function(seed):
    old, new = random_pair(seed)
    counts = {"old": own_counts(old), "new": own_counts(new)}
    diff, page = document("diff", old, new), page_data(new, "--base", old)
    for side, own in counts.items():
        assert int(diff[side]["total"]) == own.total()
        for row in (row for key in LISTS for row in diff[key]):
            assert int(row[f"{side}_count"]) == own[row["md5"]]
            assert row[f"{side}_share"] == pytest.approx(own[row["md5"]] / own.total())
    assert (page_column(page, "base_self"), page_column(page, "self")) == tuple(counts.values())
    assert page["profile"]["unit"] == diff["unit"] == document("top", new)["profile"]["unit"]
    for key in LISTS:
        listed = page["changes"].get(key, {"functions": []})["functions"]
        assert [page["names"][at - 1][0] for at in listed] == [row["md5"] for row in diff[key]]
    if diff["kind"] == "sample":
        assert sum_branches(document("tree", new)["tree"]) == counts["new"]
    folded = Counter()
    for line in profkit("export", "--format=folded", new).out.splitlines():
        stack, count = line.rsplit(" ", 1)
        folded[stack.split(";")[-1]] += int(count)
    assert sorted(folded.values()) == sorted(counts["new"].values())
    if seed < 4:
        own = [count for count, _ in pprof(new)[1].values() if count]
        assert sorted(own) == sorted(counts["new"].values())


@pytest.mark.parametrize("seed", range(8))
def test_the_pages_callers_are_those_of_tree(seed):
    path = write("in", profile(Random(seed), Shape(contexts=seed % 2)))
    page = page_data(path)
    assert len(page["callers"]) == len(page_column(page, "inclusive"))
    for function, uncalled, *pairs in page["callers"]:
        _, whole, scope, own, _, mangled = page["names"][function - 1]
        root, = document("tree", path, "--callers", mangled or whole or scope + own)["tree"]
        assert [(page["names"][at - 1][0], count) for at, count in zip(pairs[::2], pairs[1::2])
                ] == [(branch["md5"], int(branch["inclusive"])) for branch in root["children"]]
        assert uncalled + sum(pairs[1::2]) == int(root["inclusive"])


def contexts_with_leaves(rng, nleaves):
    """Each total is the sum of its lines, since GCC's format has no totals."""
    heads = ["main", "main:1 @ f", "main:2 @ f", "main:1 @ f:3 @ g", "f", "g"]
    heads += [f"{rng.choice(heads)}:{4 + i} @ leaf{i}" for i in range(nleaves)]
    counts = [(rng.randrange(1, 999), rng.randrange(1, 999)) for _ in heads]
    return write("in", "".join(f"[{head}]:{first + second}:1\n 0: {first}\n 20: {second}\n"
                               for head, (first, second) in zip(heads, counts)))


@pytest.mark.parametrize("form", ["--text", "--extbinary", "--binary", "--gcc"])
@pytest.mark.parametrize("seed", range(3))
def test_a_repeated_inlinee_counts_once_in_every_format(seed, form):
    own = costs(contexts_with_leaves(Random(seed), 6), keys=["self"])
    for copies in 0, 1:
        profkit("merge", "in", NEST, f"{COPIES}={copies}", form, "-o", "nested")
        profkit("merge", "nested", "--text", "-o", "again")
        assert costs("nested", keys=["self"]) == costs("again", keys=["self"]) == own
        assert costs("nested", "again", keys=["self"]) == costs("in", "in", keys=["self"])
        assert document("diff", "in", "nested")["new"]["total"] == str(sum(map(sum, own.values())))
        page = page_data("nested")
        assert [sum(lines[4::5]) for lines in page["lines"]] == page["self"]


@pytest.mark.parametrize("form", ["--extbinary", "--binary"])
def test_the_summary_tells_repeats_from_chance(form):
    own = costs(contexts_with_leaves(Random(0), 0), keys=["self"])
    llvm("merge", "--sample", "in", NEST, COPIES, form, "-o", "nested")
    assert costs("nested", keys=["self"]) == own
    marked = write("other", "[h]:1:1\n 1: 1\n[h:2 @ g]:1:1\n 1: 1\n")
    profkit("merge", marked, NEST, COPIES, "--text", "-o", "marked")
    assert costs("nested", "marked", keys=["self"]) == costs("in", "other", keys=["self"])
    write("chance", "main:15:1\n 1: 10\n 2: f:5\n  1: 5\nf:5:1\n 1: 5\n")
    profkit("merge", "chance", form, "-o", "stored")
    assert costs("chance")["f"] == costs("stored")["f"] == (10, 10)
