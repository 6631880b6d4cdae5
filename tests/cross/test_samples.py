"""Sample profiles, through every format, pass and command."""
from random import Random

import pytest

from analysis.pairs import sample_pair
from cross.machines import all_same_everywhere, same_everywhere
from sample.invent import Shape
from support.files import write, write_each

SHAPES = {"lines": Shape(vtables=True, huge=True),
          "contexts": Shape(contexts=True, probes=True, attributes=True)}


def write_pair(shape):
    write_each(sample_pair(Random(4), shape))


def test_each_format_is_written_and_read():
    write_pair(Shape(locations=("0", "1", "2.1", "2.300")))
    write("symbols", "main\nzeta\nnaïve\n")
    last = "in1"
    for index, words in enumerate([
            "--binary", *(f"--gcc --gcov-version={version}" for version in (1, 2, 3)),
            "--compress-all-sections --prof-sym-list=symbols --gen-partial-profile",
            "--sample-profile-format-version=104 --use-md5 --md5-prof-sym-list "
            "--md5-indexed-tables", "--use-md5 --split-layout", "--text"]):
        same_everywhere(f"merge in0 {last} {words} -o out{index}")
        last = f"out{index}"


def test_passes():
    write_pair(SHAPES["contexts"])
    all_same_everywhere("""
        merge in0 in1 -j2 --convert-sample-profile-layout=nest --generate-merged-base-profiles
        merge in0 in1 --convert-sample-profile-layout=flat --no-function=zeta --normalize
        merge in1 --sample-merge-cold-context --sample-trim-cold-context --use-md5
        merge in1 --text --output-size-limit=600""")


@pytest.mark.parametrize("shape", SHAPES)
def test_comparing_and_viewing(shape):
    write_pair(SHAPES[shape])
    all_same_everywhere("""
        merge in0 --extbinary-write-vtable-type-prof -o both
        show both --all-functions --detailed-summary --hot-func-list
        show both --json
        overlap both in1 --similarity-cutoff=1000000
        diff both in1 --json
        subtract in1 both
        tree in1
        report in1 --base=both""")


def test_other_views():
    write_pair(SHAPES["contexts"])
    write("in2", "[main:1 @ _ZN5größe3fmtEv]:70:7\n 1: 70\n !CFGChecksum: 1\n")
    all_same_everywhere("""
        top in1 in2 --width=60
        top in1 in2 --json
        tree in1 --callers=main --json
        export in1 in2
        export in1 --format=folded""")
