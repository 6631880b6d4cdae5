"""Whatever one command can read, all can."""
import gzip
import re

import pytest

from instr.lightweight import demo
from support.files import CORPUS, read, write
from support.tools import profkit, refusal

OF_ONE = ["merge --text", "show --all-functions --counts", "order", "top", "tree",
          "export --format=folded", "report"]
OF_TWO = ["subtract --text", "diff --json", "overlap --json"]


def result_of(line, *operand):
    """Always of an operand named "in", since reports name theirs."""
    other = ["other"] * (line in OF_TWO)
    return profkit(*line.split(), *operand, *other).data


def functions_in(data):
    """A listing of one file has that file's order, so this sorts the functions."""
    return sorted(re.split(rb"\n(?=  \S|Instr)", data.replace(b", the sum of 2 files", b"")))


@pytest.mark.parametrize("line", OF_ONE + OF_TWO)
def test_a_directory_a_list_and_a_compressed_file(line):
    run = read(CORPUS / "clang-22/temporal.profraw")
    write("other", run)
    write("runs/1", run)
    write("runs/2.gz", gzip.compress(run))
    profkit("merge", "runs", "-o", "in")
    expected = functions_in(result_of(line, "in"))
    write("in", gzip.compress(read("in")))
    assert functions_in(result_of(line, "in")) == expected
    write("in", "runs/1\nruns/2.gz\n")
    listed = result_of(line, "-f", "in")
    assert line == "report" or functions_in(listed) == expected  # a page tells how many files
    write("within/in/1", run)
    write("within/in/2", run)
    write("within/other", run)
    other = ["other"] * (line in OF_TWO)
    assert profkit(*line.split(), "in", *other, cwd="within").data == listed


@pytest.mark.parametrize("kind", ["debug-info", "binary"])
@pytest.mark.external
def test_correlation(kind):
    program = demo(kind)
    write("other", read(program.runs[0]))
    write("in", read(program.runs[1]))
    for line in OF_ONE + OF_TWO:
        other = ["other"] * (line in OF_TWO)
        assert "name the binary with" in refusal(*line.split(), "in", *other)
    correlated = [result_of(line, "in", program.option) for line in OF_ONE + OF_TWO]
    for path in "in", "other":
        profkit("merge", path, program.option, "-o", path)
    for line, data in zip(OF_ONE + OF_TWO, correlated):
        assert functions_in(data) == functions_in(result_of(line, "in")), line


def test_a_list_takes_its_place_among_two_operands():
    write("a", "f:9:0\n 1: 9\n")
    write("b", "f:2:0\n 1: 2\n")
    write("list", "3,b\n")
    assert profkit("subtract", "--text", "a", "-f", "list").out == "f:3:0\n 1: 3\n"
    assert profkit("subtract", "--text", "-f", "list", "b").out == "f:4:0\n 1: 4\n"
    assert "would replace b" in refusal("diff", "a", "-f", "list", "-o", "b")


def test_every_list_counts():
    write("a", "f:9:0\n 1: 9\n")
    write("list", "a\n")
    assert profkit("merge", "--text", "-f", "list", "-f", "list").out == "f:18:0\n 1: 18\n"


def test_subtract_keeps_vtable_names_as_merge_does():
    path = CORPUS / "clang-22/vtable.profraw"
    plain, kept = (profkit("merge", path, *flag).data for flag in ([], ["--keep-vtable-symbols"]))
    assert profkit("subtract", path, write("empty", "")).data == plain != kept
    assert profkit("subtract", path, "empty", "--keep-vtable-symbols").data == kept
