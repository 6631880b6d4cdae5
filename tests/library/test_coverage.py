"""Visiting source files gives what the command exports."""
from random import Random

import pytest

from coverage import invent
from coverage.mappings import write_binary, write_profile
from coverage.running import cov, exported, traced
from library.driving import drive, items


@pytest.fixture
def program():
    functions = invent.program(Random(5), nfunctions=5)
    write_binary("app", functions[:5])
    write_binary("lib", functions[3:])
    return [write_profile("p", functions), "app", "-object=lib"]


def test_files_lines_branches_and_functions(program):
    visited = items("path=p merge binary=app other=lib cover")
    assert [file[:4] for file in visited] == [
        (path, file.lines, file.branches, file.functions)
        for path, file in traced(cov, *program).items()]
    assert [file[4] for file in visited] == [
        [(file["summary"][key]["count"], file["summary"][key]["covered"])
         for key in ("lines", "branches", "functions", "regions", "mcdc")]
        for file in exported(cov, *program)["files"]]


def test_options(program, tmp_path):
    moved = items(f"binary=app other=lib from={tmp_path} to=/new keep=^/new/src/ drop=h$ cover")
    assert [file[0] for file in moved] == ["/new/src/a.c", "/new/src/deep/b.c"]
    assert not any(count for file in moved for count in file[1].values())
    assert len(items("binary=app other=lib stop=1 cover")) == 1


@pytest.mark.parametrize("script, words", [
    ("binary=p cover", "offset 0"), ("binary=/bin/true cover", "no coverage data found"),
    ("path=nested merge binary=app cover", "has samples"), ("binary=app from=a cover", "both"),
    ("binary=app arch=z80 cover", "unknown architecture"), ("binary=app keep=( cover", "POSIX"),
])
def test_refusals(program, script, words):
    assert words in drive(script, status=1).err


def test_each_allocation_may_fail(program):
    script = "starve path=p merge binary=app other=lib threads=1 from=/ to=/new cover"
    assert int(drive(script).out) > 10
