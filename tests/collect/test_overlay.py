"""On a container's file system, where a mapping prevents no lease."""
import os
import subprocess

import pytest

from collect.runs import (build_ticker, calls_of, changes_in, files_in, nticks, run_disturbed,
                          total, wait_until, write_runs)
from support.files import read, write
from support.tools import PROFKIT, environment, run

# LeakSanitizer works neither under strace nor as the first process of a namespace.
pytestmark = pytest.mark.unsanitized

COLLECT = ["collect", "runs", "-o", "out", "-j1"]
BLIND = ["unshare", "--pid", "--fork", "--mount-proc"]  # to every other process


@pytest.fixture(autouse=True)
def overlay(inside):
    os.mkdir("layers")
    os.mkdir("runs")
    run(*inside, "sh", "-ec", "mount -t tmpfs -o nr_inodes=200 none layers; cd layers; mkdir l u w;"
        "mount -t overlay -o lowerdir=l,upperdir=u,workdir=w none ../runs")
    build_ticker("-mllvm", "-runtime-counter-relocation")


def count_entries():
    """Unlike files_in(), it bears folders that vanish."""
    return sum(len(folders) + len(files) for _, folders, files in os.walk("runs"))


def start_ticker(inside, pattern="%c%p.profraw"):
    """It has ticked once, and does so again when its input ends."""
    process = subprocess.Popen([*inside, "./ticker", "wait"], stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE,
                               env=environment({"LLVM_PROFILE_FILE": f"runs/{pattern}"}))
    process.stdout.readline()
    return process


@pytest.mark.parametrize("pattern", ["%c%p.profraw", "%c%m.profraw"])
def test_a_file_is_kept_while_a_process_that_cannot_be_seen_maps_it(inside, pattern):
    with start_ticker(inside, pattern):
        write("runs/ended.profraw", read(f"runs/{os.listdir('runs')[0]}"))
        assert "1 collected" in run(*inside, *BLIND, PROFKIT, *COLLECT).err
        for _ in range(3):
            assert "1 still being written" in run(*inside, *BLIND, PROFKIT, *COLLECT).err
        assert nticks() == 1
    run(*inside, *BLIND, PROFKIT, *COLLECT)
    assert nticks() == 3 and files_in("runs") == []


def test_a_watch_takes_it_when_it_ends_and_uses_no_more_room_meanwhile(inside):
    with subprocess.Popen([*inside, PROFKIT, *COLLECT, "--watch"]) as watcher:
        try:
            with start_ticker(inside):
                free = set()
                for nruns in 1, 2:
                    run(*inside, "./ticker", env={"LLVM_PROFILE_FILE": "runs/%m.profraw"})
                    wait_until(lambda: os.path.exists("out") and nticks() == 2 * nruns
                               and count_entries() == 3)
                    free.add(os.statvfs("layers").f_ffree)
                assert len(free) == 1
            wait_until(lambda: not os.listdir("runs"))
        finally:
            watcher.terminate()
    assert watcher.returncode == 0 and nticks() == 6


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("nearlier", [0, 1])
def test_a_fault_at_every_change_while_a_file_is_mapped(inside, fault, nearlier):
    def with_a_mapped_file(action):
        with start_ticker(inside):
            for _ in range(nearlier):
                run(*inside, PROFKIT, *COLLECT)
            result = action()
            assert "1 still being written" in run(*inside, PROFKIT, *COLLECT).err
        run(*inside, PROFKIT, *COLLECT)
        assert nticks() == 2 and files_in("runs") == []
        os.unlink("out")
        return result

    steps = changes_in(with_a_mapped_file(lambda: calls_of(*COLLECT, inside=inside)))
    for step in steps:
        with_a_mapped_file(lambda: run_disturbed(step, fault, *COLLECT, inside=inside))
    assert len(steps) > 6


def test_a_kill_at_every_change_while_none_is(inside):
    write_runs([0])
    for step in changes_in(calls_of(*COLLECT, inside=inside)):
        os.unlink("out")
        write_runs([0])
        run_disturbed(step, "signal=KILL", *COLLECT, inside=inside)
        run(*inside, PROFKIT, *COLLECT)
        assert total() == 1 and files_in("runs") == [], step


@pytest.mark.parametrize("call", ["inotify_init1:error=EMFILE", "inotify_add_watch:error=ENOSPC"])
def test_without_inotify_nothing_is_deleted(inside, call):
    write_runs([0])
    err = run(*inside, "strace", "-o", "/dev/null", "-e", f"inject={call}", PROFKIT, *COLLECT,
              status=1).err
    assert "cannot tell whether it is still mapped" in err and total() == 0
    run(*inside, PROFKIT, *COLLECT)
    assert total() == 1


def test_with_no_room_to_find_out_files_need_an_age(inside):
    write_runs([0, 1])
    with pytest.raises(OSError, match="No space"):
        for index in range(200):
            write(f"layers/{index}", "")
    assert "a full overlay, give --idle" in run(*inside, PROFKIT, *COLLECT, status=1).err
    assert total() == 0
    run(*inside, PROFKIT, *COLLECT, "--idle=0")
    assert total() == 3 and files_in("runs") == []
