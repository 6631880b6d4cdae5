"""Real file systems that are small, or full of bytes or of files."""
import gzip
import os
import re
import shutil
import subprocess

import pytest

from collect.runs import (calls_of, changes_in, files_in, locked_directory, run_disturbed, run_of,
                          total, write_runs)
from instr.generators.indexed import parse
from instr.generators.model import Function, Profile
from instr.generators.raw import raw
from support.files import read, write
from support.tools import PROFKIT, environment, run

COLLECT = ["collect", "runs", "-o", "far/out", "-j1"]
LARGE = raw(Profile([Function("f", 1, [1] * 8000)]))  # 63 KiB


def mount(inside, limits, path="runs"):
    os.makedirs(path, exist_ok=True)
    os.makedirs("far", exist_ok=True)
    run(*inside, "mount", "-t", "tmpfs", "-o", limits, "none", path)


def nlarge(path="far/out"):
    return parse(read(path)).counts()["f", 1][0]


def fill(shortage):
    """Leaves no block, or no inode, to the three runs that it makes."""
    for folder in "runs", "far":
        for name in os.listdir(folder):
            path = f"{folder}/{name}"
            shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)
    expected = write_runs([0, 1]) + write_runs([2], "runs/deep")
    with pytest.raises(OSError, match="No space"):
        for index in range(100):
            write(f"runs/log{index}", b"x" * 4096 * (shortage == "blocks"))
    return expected


def raw_files():
    return [name for name in files_in("runs") if not name.startswith("log") and name != "deep"]


@pytest.fixture(params=["blocks", "inodes"])
def shortage(request, inside):
    mount(inside, "size=32k" if request.param == "blocks" else "nr_inodes=8")
    return request.param


def test_a_full_disk_is_recovered(inside, shortage):
    expected = fill(shortage)
    write("runs/0.profraw", run_of(1)[:-9])
    assert "1 set aside" in run(*inside, PROFKIT, *COLLECT, "--failure-mode=all").err
    assert total("far/out") == expected - 1 and files_in("far") == ["out"]
    assert raw_files() == ["profkit-damaged", "profkit-damaged/0.profraw"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("fault", ["signal=KILL", "error=EIO", "error=ENOSPC"])
def test_a_fault_at_every_change_on_a_full_disk(inside, shortage, fault):
    fill(shortage)
    steps = changes_in(calls_of(*COLLECT, inside=inside))
    assert any("collect-2-" in rest and "journal" in rest for _, _, rest in steps)
    for step in steps:
        expected = fill(shortage)
        status = run_disturbed(step, fault, *COLLECT, inside=inside)
        assert status != 0 or total("far/out") == expected, step
        os.unlink("runs/log0")
        if not os.path.exists("runs/0.profraw"):  # a process uses the name again
            expected += write_runs([0])
        run(*inside, PROFKIT, *COLLECT, "--failure-mode=warn")
        assert total("far/out") == expected and files_in("far") == ["out"], step
        assert not any("profkit" in name for name in raw_files()), step


@pytest.mark.unsanitized
def test_files_that_were_added_to_one_output_are_not_added_to_another(inside):
    mount(inside, "nr_inodes=8")
    fill("inodes")
    step = next(step for step in calls_of(*COLLECT, inside=inside)
                if step[0].startswith("unlink") and "-0.profraw" in step[2])
    expected = fill("inodes")
    run_disturbed(step, "signal=KILL", *COLLECT, inside=inside)
    err = run(*inside, PROFKIT, "collect", "runs", "-o", "other", status=1).err
    assert "collect to that output again" in err and not os.path.exists("other")
    os.mkdir("moved")
    run(*inside, "mount", "--move", "runs", "moved")
    run(*inside, PROFKIT, "collect", "moved", "-o", "far/out")
    assert total("far/out") == expected and files_in("far") == ["out"]


@pytest.mark.unsanitized
def test_a_directory_with_room_only_for_short_names(inside):
    mount(inside, "nr_inodes=8")
    fill("inodes")
    step = next(step for step in calls_of(*COLLECT, inside=inside) if step[0].startswith("rename"))
    expected = fill("inodes")
    every_other = (step[0], f"{step[1]}..{step[1] + 4}+2")
    assert run_disturbed(every_other, "error=ENOSPC", *COLLECT, inside=inside) == 0
    assert total("far/out") == expected and raw_files() == []


@pytest.mark.unsanitized
def test_a_directory_that_empty_files_have_packed(inside):
    """On ext4, no name fits then. Here the first two tries for each of the runs fail."""
    def set_up():
        expected = fill("inodes")
        os.rename("runs/log0", "runs/a.profraw")
        return expected

    mount(inside, "nr_inodes=8")
    set_up()
    step = next(step for step in calls_of(*COLLECT, "--failure-mode=all", inside=inside)
                if step[0].startswith("rename"))
    assert raw_files() == ["a.profraw"]
    expected = set_up()
    injection = f"inject={step[0]}:error=ENOSPC:when={step[1]}..{step[1] + 5}"
    err = run(*inside, "strace", "-o", "/dev/null", "-e", injection, PROFKIT, *COLLECT,
              status=1).err
    assert "1 raw profiles are empty" in err and total("far/out") == expected and raw_files() == []


def test_a_full_disk_that_the_output_shares_loses_nothing(inside, shortage):
    expected = fill(shortage)
    assert "No space" in run(*inside, PROFKIT, "collect", "runs", "-o", "runs/out", status=1).err
    for name in "log0", "log1", "log2":
        os.unlink(f"runs/{name}")
    run(*inside, PROFKIT, "collect", "runs", "-o", "runs/out")
    assert total("runs/out") == expected and raw_files() == ["out"]


def test_a_failure_on_a_full_disk_leaves_the_files_to_any_output(inside, shortage):
    expected = fill(shortage)
    assert "No space" in run(*inside, PROFKIT, "collect", "runs", "-o", "runs/out", status=1).err
    assert sorted(map(os.path.basename, raw_files())) == ["0.profraw", "1.profraw", "2.profraw"]
    run(*inside, PROFKIT, *COLLECT)
    assert total("far/out") == expected and raw_files() == []


def test_a_name_that_is_given_back_replaces_nothing(inside):
    mount(inside, "nr_inodes=5")
    tag = ".profkit-collect-2-01234567"
    os.mkdir(f"runs/{tag}")
    write(f"runs/{tag}-0", gzip.compress(run_of(1)))
    write(f"runs/{tag}-a.profraw", run_of(2))
    write("runs/a.profraw", run_of(4))
    with open("runs/a.profraw", "ab"):
        run(*inside, PROFKIT, "collect", "runs", "-o", "runs/out", status=1)
    assert raw_files() == ["0.profraw", "2-a.profraw", "a.profraw"]
    run(*inside, PROFKIT, *COLLECT)
    assert total("far/out") == 7


@pytest.mark.parametrize("way_out", ["same output", "mkdir"])
def test_the_ways_out_of_a_crash_with_a_full_output(inside, way_out):
    mount(inside, "size=4k")
    tag = ".profkit-collect-2-01234567"
    write(f"runs/{tag}-a.profraw", run_of(1))
    err = run(*inside, PROFKIT, *COLLECT, status=1).err
    if way_out == "mkdir":
        os.mkdir(re.search("'mkdir (.*)'", err)[1])
    else:
        os.mkdir(f"runs/{tag}")
        run(*inside, PROFKIT, "collect", "runs", "-o", "runs/out", status=1)
    run(*inside, PROFKIT, *COLLECT)
    assert total("far/out") == 1 and raw_files() == [] and files_in("far") == ["out"]


@pytest.mark.parametrize("words, status", [
    ([], 1), (["--failure-mode=all"], 0), (["--failure-mode=warn"], 0),
    (["--", "cp", "run", "runs"], 1)])
def test_every_cause_is_told(inside, words, status):
    mount(inside, "size=32k")
    fill("blocks")
    write("run", run_of(8))
    write("runs/0.profraw", run_of(1)[:-9])
    for name in "ab":
        write(f"runs/{name}.profraw", b"")
    err = run(*inside, PROFKIT, *COLLECT, *words, status=status).err
    assert "1 raw profiles were set aside" in err and "2 raw profiles are empty" in err
    assert err.count("0.profraw") == 1 and ".profkit" not in err


def test_empty_files_are_told_of_even_if_the_output_has_no_room(inside):
    mount(inside, "size=32k")
    fill("blocks")
    write("runs/a.profraw", b"")
    err = run(*inside, PROFKIT, "collect", "runs", "-o", "runs/out", status=1).err
    assert "No space" in err and "1 raw profiles are empty" in err


def test_summing_makes_room_for_an_output_on_the_same_disk(inside):
    mount(inside, "size=1m")
    write("first", raw(Profile([Function("g", 1, [1] * 30_000)])))
    run(*inside, PROFKIT, "merge", "first", "-o", "runs/out")
    for index in range(10):
        write(f"runs/{index}.profraw", LARGE)
    run(*inside, PROFKIT, "collect", "runs", "-o", "runs/out")
    assert nlarge("runs/out") == 10 and files_in("runs") == ["out"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("limits", ["size=1m", "nr_inodes=20"])
def test_a_batch_is_due_long_before_a_small_disk_is_full(inside, limits):
    """The first round of a watch leaves a small batch for later, as it does with 4 GiB."""
    for each, is_due in ("size=4g,nr_inodes=99999", False), (limits, True):
        mount(inside, each)
        for index in range(6):
            write(f"runs/{index}.profraw", LARGE)
        run(*inside, "strace", "-o", "/dev/null", "-e", "inject=rt_sigtimedwait:signal=KILL:when=2",
            PROFKIT, *COLLECT, "--watch", status=-9)
        assert sum(name.endswith(".profraw") for name in files_in("runs")) == (1 if is_due else 6)


@pytest.mark.parametrize("output", ["far/out", "runs/out"])
def test_a_suite_that_writes_many_times_its_disk(inside, output):
    mount(inside, "size=1m")
    write("run", LARGE)
    suite = ("for i in $(seq 100); do"
             "    until [ $(stat -f -c %a runs) -gt 128 ]; do sleep 0.01; done; cp run runs/$i;"
             "done")
    run(*inside, PROFKIT, "collect", "runs", "-o", output, "--", "sh", "-ec", suite)
    assert nlarge(output) == 100


def test_a_process_that_found_the_disk_full_fails_it(inside):
    mount(inside, "size=64k")
    write("run", run_of(1))
    suite = "cp run runs/a; cat /dev/zero >runs/log; cp run runs/b.profraw; true"
    # The directory's lock keeps it from freeing a block before the second run fails.
    with locked_directory("runs"):
        collector = subprocess.Popen([*inside, PROFKIT, *COLLECT, "--", "sh", "-c", suite],
                                     env=environment(), stderr=subprocess.PIPE)
        next(line for line in collector.stderr if line.startswith(b"cp:"))
    err = collector.communicate()[1]
    assert collector.returncode == 1 and total("far/out") == 1
    assert b"the disk was full and 1 raw profiles are empty" in err
