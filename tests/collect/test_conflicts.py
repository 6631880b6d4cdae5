"""Builds that give a function one hash and two shapes."""
import os
import shutil
from random import Random

import pytest

from collect.runs import collect, files_in
from instr.generators.indexed import parse
from instr.generators.model import CALLS, SIZES, Function, Profile
from instr.generators.raw import raw
from instr.merging import merge, single
from support.files import read, write
from support.tools import run

ASIDE = "runs/profkit-damaged"
SOURCE = """
#include <stdlib.h>
int f(int a, int b, int c) { return %s; }
int main(int argc, char **argv) { for (int i = 0; i < atoi(argv[1]); i++) f(i, 1, 1); }
"""


def contents(*inputs):
    return merge(*filter(os.path.exists, inputs))[0].contents()


@pytest.mark.parametrize("is_correlated", [False, True])
@pytest.mark.external
def test_a_new_build_is_set_aside_and_not_dropped(is_correlated):
    flags = ["-mllvm", "-profile-correlate=binary", "-Wl,--build-id"] * is_correlated
    words = []
    for name, condition in ("old", "(a && b) && c"), ("new", "a && (b && c)"):
        run("clang-22", "-fprofile-instr-generate", "-fcoverage-mapping", *flags,
            write("a.c", SOURCE % condition), "-o", name)
        words += [f"--binary-file={name}"] * is_correlated
    collect(*words, "--", "./old", "100")
    before = read("out")
    for _ in range(4):
        err = collect(*words, "--", "./new", "50", status=1).err
        assert "4 counters here, but 5 in" in err and "1 set aside" in err
        assert "wrote no raw profile" not in err and "is kept" not in err
    assert read("out") == before
    counts = next(f.counts for f in merge(*words, "out", ASIDE)[0].functions if f.name == "f")
    assert len(counts) == 4 and counts[0] == 200


@pytest.mark.parametrize("one, other, items", [
    ({"bitmap": b"\1"}, {"bitmap": b"\1\2"}, "bitmap bytes"),
    ({"sites": {SIZES: [[(8, 1)]]}}, {"sites": {SIZES: [[], [(4, 1)]]}}, "value sites")])
@pytest.mark.parametrize("count", [1, 100])
def test_each_part_has_a_shape_and_the_output_keeps_its_own(one, other, items, count):
    write("runs/first", raw(single([10], **one)))
    collect()
    write("runs/lacks", raw(single([5])))
    write("runs/other", raw(single([count], **other)))
    write("runs/same", raw(single([2], **one)))
    assert f"2 {items} here, but 1 in" in collect(status=1).err
    assert files_in(ASIDE) == ["other"] and parse(read("out")).counts() == {("f", 1): [17]}


def test_a_first_batch_keeps_the_shape_with_more_counts():
    for name, counts in ("a", [5, 0]), ("b", [3]), ("c", [3]):
        write(f"runs/{name}", raw(single(counts)))
    err = collect("--failure-mode=all").err
    assert f"but 1 in {os.getcwd()}/runs/b;" in err and ".profkit" not in err
    assert files_in(ASIDE) == ["a"] and parse(read("out")).counts() == {("f", 1): [6]}


def test_one_build_is_added_even_if_each_loses_somewhere():
    write("runs/a", raw(Profile([Function("f", 1, [9]), Function("g", 1, [1])])))
    write("runs/b", raw(Profile([Function("f", 1, [1, 0]), Function("g", 1, [9, 0])])))
    collect("--failure-mode=all")
    assert files_in(ASIDE) == ["b"]


def test_a_shape_that_never_ran_is_no_loss():
    for counts in [0, 0], [3], [0, 0, 0]:
        write("runs/a", raw(single(counts)))
        assert ".profkit" not in collect().err
    assert parse(read("out")).counts() == {("f", 1): [3]}


def test_a_file_that_conflicts_with_itself():
    write("runs/a", raw(single([9])) + raw(single([1, 1])))
    write("runs/b", raw(single([1, 2, 3])))
    assert "in the same file" in collect(status=1).err
    assert files_in(ASIDE) == ["a"] and parse(read("out")).counts() == {("f", 1): [1, 2, 3]}


@pytest.mark.parametrize("seed", range(8))
def test_the_output_and_what_was_set_aside_merge_to_the_whole(seed):
    rng = Random(seed)

    def shape():
        return rng.choice([(1, 0, 0), (2, 1, 1), (3, 2, 0), (4, 0, 2)])

    def execute(build):
        return raw(Profile([
            Function(name, 1, [rng.randrange(1, 99) * ran] * ncounts, bytes([ran] * nbytes),
                     {CALLS: [[]] * nsites})
            for name, (ncounts, nbytes, nsites) in build.items() for ran in [rng.random() < 0.6]]))

    builds = [{name: shape() for name in rng.sample("fghij", 3)} for _ in range(3)]
    for batch in range(5):
        for index in range(rng.randrange(1, 5)):
            write(f"runs/{batch}-{index}", execute(rng.choice(builds)))
            os.makedirs("all", exist_ok=True)
            shutil.copy(f"runs/{batch}-{index}", "all")
        collect("--failure-mode=warn")
    assert contents("out", ASIDE) == contents("all")
