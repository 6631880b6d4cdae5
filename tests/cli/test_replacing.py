"""An output that is also a file that the command reads."""
import fcntl
import os
import re
import subprocess

import pytest

from cli.sums import sum_in
from instr.generators.raw import raw
from instr.merging import single
from support.files import read, write
from support.tools import HANG_SECONDS, PROFKIT, environment, llvm, profkit, refusal, run, start

SAMPLES = "f:9:1\n 1: 9\n"


@pytest.mark.parametrize("line, victim", [
    *((f"{command} d b", "d/run") for command in ["overlap", "diff", "subtract", "check", "top",
                                                  "tree", "export", "report"]),
    *((f"{command} b d", "d/run") for command in ["overlap", "diff", "subtract"]),
    ("subtract a b", "b"), ("order a", "a"), ("show a", "a"), ("diff a b", "b"),
    ("report a --base=d", "d/run"), ("check -f list", "list"), ("check -f list", "a"),
    ("merge -f list", "list"), ("merge @list", "list"), ("merge a -r map", "map"),
    ("merge a --supplement-instr-with-sample=s/prof", "s/prof"),
    ("merge a --supplement-instr-with-sample=s", "s/prof"),
    ("merge s --prof-sym-list=list", "list"), ("merge a --debug-info=b", "b"),
    ("merge a --binary-file=b", "b"), ("merge a --profiled-binary=b", "b"),
    ("gen --binary=a --llvm-sample-profile=s/prof", "s/prof"),
    ("gen --binary=a --weighted-input=2,b", "b")])
def test_no_output_replaces_what_is_read(line, victim):
    write("d/run", read("c"))
    write("s/prof", SAMPLES)
    write("list", "a\n")
    write("map", "f g\n")
    before = read(victim)
    os.symlink(victim, "link")
    for output in victim, "link":
        assert f"would replace {victim}" in refusal(*line.split(), "-o", output)
    assert read(victim) == before


def test_nor_the_file_on_standard_input():
    assert "would replace the file on standard" in run(
        "sh", "-c", f"{PROFKIT} show - -o a < a", status=1).err


def test_nor_a_binary_that_another_may_lead_to():
    assert "would replace a binary" in refusal("merge", "a", "-o", write("app.dwo", b"\x7fELF\2"))


@pytest.mark.external
def test_the_refusal_begins_as_llvms():
    os.symlink(PROFKIT, "llvm-profdata-22")
    ours = run("./llvm-profdata-22", "show", "a", "-o", "a", status=1).err
    assert ours.startswith(llvm("show", "a", "-o", "a", status=1).err.strip())


def test_an_output_in_an_input_directory_must_be_deleted_or_named():
    write("d/run", read("b"))
    write("d/sum", "")
    profkit("merge", "d", "-o", "d/sum")
    assert re.search("d/sum: .* delete it .* or name it", refusal("merge", "d", "-o", "d/sum"))
    assert sum_in(read("d/sum")) == 10
    profkit("merge", "d", "d/sum", "-o", "d/sum")
    assert sum_in(read("d/sum")) == 20


def test_subtract_may_replace_its_first_operand():
    profkit("subtract", "c", "a", "-o", "c")
    assert sum_in(read("c")) == 99


@pytest.mark.parametrize("option", ["--failure-mode=all", "--failure-mode=warn", "--salvage"])
@pytest.mark.parametrize("others, old", [
    ("a", raw(single([5]))), ("a", b"\xfflprofi\x81" + bytes([99]) + bytes(99)),
    ("samples", b"f:1:1\n oops\n")], ids=["unlike", "newer", "samples"])
def test_a_sum_that_is_added_to_is_never_dropped(option, others, old):
    write("samples", SAMPLES)
    assert refusal("merge", option, others, write("sum", old), "-o", "sum").startswith("error: sum")
    assert read("sum") == old


@pytest.mark.threaded
def test_jobs_that_add_at_once_all_count():
    profkit("merge", "c", "-o", "sum")
    jobs = [start(*words, "-o", "sum", stderr=subprocess.DEVNULL)
            for words in [["merge", "sum", "b"], ["subtract", "sum", "a"]] * 8]
    assert [job.wait(HANG_SECONDS) for job in jobs] == [0] * 16
    assert sum_in(read("sum")) == 100 + 8 * 10 - 8


def job_that_has_read_the_sum():
    profkit("merge", "a", "-o", "sum")
    os.mkfifo("slow")
    job = start("merge", "-j1", "sum", "slow", "-o", "sum", stderr=subprocess.PIPE)
    return job, open("slow", "wb")


def test_a_job_that_waits_says_so():
    first, pipe = job_that_has_read_the_sum()
    with first, start("merge", "sum", "c", "-o", "sum", stderr=subprocess.PIPE) as second:
        with pipe:
            assert b"sum: waiting for another process" in second.stderr.readline()
            pipe.write(read("b"))
    assert (first.returncode, second.returncode, sum_in(read("sum"))) == (0, 0, 111)


def test_a_change_by_another_program_is_not_overwritten():
    job, pipe = job_that_has_read_the_sum()
    with job:
        with pipe:
            os.replace("c", "sum")
            pipe.write(read("b"))
        assert b"another program changed it" in job.stderr.read()
    assert job.returncode == 1 and sum_in(profkit("merge", "sum").data) == 100


def test_a_wrapper_that_locks_the_sum_is_not_waited_for():
    with open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        profkit("merge", "a", "b", "-o", "a")
    assert sum_in(read("a")) == 11


@pytest.mark.unsanitized
@pytest.mark.parametrize("inputs, calls",
                         [("c b", ["fsync", "rename", "fsync"]), ("b", ["rename"])])
@pytest.mark.external
def test_only_a_sum_that_is_added_to_is_synced_before_the_rename(inputs, calls):
    run("strace", "-o", "calls", "--trace=fsync,/^rename", PROFKIT, "merge", *inputs.split(),
        "-o", "c")
    assert re.findall("^(fsync|rename)", read("calls").decode(), re.MULTILINE) == calls


@pytest.mark.parametrize("errors", [[], ["--inject=fcntl:error=ENOLCK"]], ids=["locks", "no locks"])
@pytest.mark.external
def test_a_sum_that_another_program_changes_meanwhile_is_kept(errors):
    write("sum", "f\n1\n1\n5\n")
    os.mkfifo("pipe")
    with subprocess.Popen(["strace", "-fo", "calls", *errors, PROFKIT, "merge", "sum", "pipe", "-o",
                           "sum"], stderr=subprocess.PIPE, text=True,
                          env=environment({"LSAN_OPTIONS": "detect_leaks=0"})) as merge:
        with open("pipe", "w") as pipe:  # which waits until the merge has looked at its output
            write("sum", "f\n1\n1\n500\n")
            pipe.write("f\n1\n1\n1\n")
        assert "another program changed it meanwhile" in merge.stderr.read()
    assert (merge.returncode, read("sum")) == (1, b"f\n1\n1\n500\n")
