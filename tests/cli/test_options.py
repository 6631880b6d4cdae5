"""Spellings, help and mistakes."""
import os
import re

import pytest

from cli.sums import sum_in, sum_of
from instr.generators.indexed import parse
from instr.merging import corpus
from support.files import read, write
from support.tools import PROFKIT, llvm, options_in, profkit, refusal, run

# As build systems and coverage tools write them.
SPELLINGS = [
    "-sparse -f list -o out -failure-mode=all", "-f - -sparse -o out --num-threads 2",
    "-o out a b", "-sparse dir -o out", "-o out dir", "-o out --sparse a b",
    "-o out -sparse=true -f list", "-o out -sparse=false --input-files=list",
    "-o out --temporal-profile-max-trace-length 5 a b", "-j=1 -sparse a b -o out",
    "-output out a b", "-output=out a b", "--sparse a --weighted-input 10,a --output out",
    "--sparse --output out --failure-mode=any --num-threads 4 @list", "a -j4 b -o=out",
    "a --j 0 -sparse -sparse --o out b", "--instr --binary -o out -- a b",
    "-extbinary -o out a b --print-options --print-all-options",
]


@pytest.mark.parametrize("line", SPELLINGS)
def test_the_spellings_of_callers(line):
    write("list", "a\nb\n")
    write("dir/a", read("a"))
    write("dir/b", read("b"))
    result = profkit("merge", *line.split(), stdin=b"a\nb\n")
    assert (result.out, result.err, sum_in(read("out"))) == ("", "", 11)
    is_sparse = "sparse" in line and "=false" not in line
    assert (("idle", 1) not in parse(read("out")).counts()) == is_sparse


@pytest.mark.parametrize("line", ["-topn 1000", "--all-functions --value-cutoff=10", "--binary-ids",
                                  "--instr --show-format=text -function=call -counts=1"])
@pytest.mark.external
def test_show_as_callers_run_it(line):
    words = ["show", *line.split(), corpus("clang-22/ir")]
    ours, theirs = profkit(*words), llvm(*words)
    assert (ours.out, ours.err) == (theirs.out, "")


def test_no_known_sample_format_is_composite():
    words = ["show", "--show-composite-info-only", write("samples", "f:1:1\n 1: 1\n")]
    result = profkit(*words)
    assert result.out == "" and "no composite profile section" in result.err
    assert "cannot be used together" in refusal(*words, "--show-sec-info-only")
    newer = profkit("merge", "samples").data.replace(bytes([103]), bytes([105]), 1)
    assert "version 105" in refusal(*words[:2], write("newer", newer))


def test_two_dashes_end_the_options():
    assert sum_of("--", write("-sparse", read("c"))) == 100


@pytest.mark.parametrize("command", ["merge", "show"])
@pytest.mark.external
def test_help_has_every_option_of_llvm(command):
    theirs = options_in(llvm(command, "--help-hidden").out)
    hidden = profkit(command, "--help-hidden").out
    assert len(theirs) > 20 and theirs - options_in(hidden) == set()
    assert max(map(len, hidden.splitlines())) <= 100
    usual = profkit(command, "--help").out
    assert {"output", "o"} <= options_in(usual) < options_in(hidden)
    assert profkit(command, "-h").out == profkit(command, "--help-list").out == usual
    assert profkit(command, "--help-list-hidden").out == hidden


def test_the_overview_lists_the_commands():
    assert {"merge", "show"} <= set(re.findall(r"^  (\w+)", profkit("--help").out, re.MULTILINE))


@pytest.mark.parametrize("name, major", [("llvm-profdata", "22"), ("llvm-profdata-19", "19")])
def test_the_version_reads_as_scripts_expect(name, major):
    os.symlink(PROFKIT, name)
    printed = run(f"./{name}", "--version").out
    assert re.search(rf"LLVM version {major}\.\d+\.\d+$", printed, re.MULTILINE)
    assert re.findall(r"version ([0-9]*)", printed) == [major]


@pytest.mark.parametrize("line, message", [
    ("merge --spares a", "Did you mean '--sparse'?"),
    ("merge -ouptut=x a", "Did you mean '--output=x'?"),
    ("merge --failure-mode=al a", "Did you mean 'all'?"),
    ("show --all-function a", "Did you mean '--all-functions'?"),
    ("merge --" + "x" * 300, "Unknown command line argument"),
    ("mrege a", "Did you mean 'merge'?"),
    ("--hlep", "Did you mean '--help'?"),
    ("", "No subcommand specified"),
    ("merge a -o", "for the -o option: requires a value"),
    ("merge a -j many", "'many' value invalid"),
    ("merge a -j 4294967296", "value invalid"),
    ("merge a --sparse=perhaps", "invalid value for boolean"),
    ("merge a --text=1", "does not allow a value"),
    ("merge a --gcc", "unknown format"),
    ("show", "is required"),
    ("overlap a a a", "Too many positional arguments"),
    ("show a --show-format=yaml", "YAML output is not supported"),
    ("show a --show-format=yaml", "YAML output is not supported"),
    ("show a --detailed-summary-cutoffs=1,x", "'x' value invalid"),
])
def test_a_mistake_is_explained(line, message):
    assert message in refusal(*line.split())
