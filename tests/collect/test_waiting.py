"""Locks and signals: collect says when it waits, and can always be stopped."""
import fcntl
import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from collect.runs import (collect, files_in, locked_directory, locked_output, run_disturbed, run_of,
                          total, wait_until, write_runs)
from support.files import write
from support.tools import HANG_SECONDS, PROFKIT, profkit, start

LOCKS = pytest.mark.parametrize("lock, path", [(locked_directory, "runs"), (locked_output, "out")])


@contextmanager
def collecting(*words):
    with start("collect", "runs", "-o", "out", *words, stderr=subprocess.PIPE) as process:
        try:
            yield process
            process.wait(HANG_SECONDS)
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def one_counted_and_one_not():
    write_runs([0])
    collect()
    write_runs([1])


def test_a_flock_is_not_in_the_way():
    fds = [os.open(path, os.O_RDONLY) for path in (".", "runs", "out")]
    for fd in fds:
        fcntl.flock(fd, fcntl.LOCK_EX)
    collect()
    assert total() == 3
    for fd in fds:
        os.close(fd)


@LOCKS
def test_it_says_what_it_waits_for(lock, path):
    with lock(path):
        process = start("collect", "runs", "-o", "out", stderr=subprocess.PIPE)
        assert f"{path}: waiting for another process".encode() in process.stderr.readline()
        assert total() == 1
    process.communicate()
    assert process.returncode == 0 and total() == 3


@pytest.mark.parametrize("words, status", [([], 128 + signal.SIGTERM), (["--watch"], 1)])
def test_a_signal_ends_a_wait(words, status):
    with locked_output("out"), collecting(*words) as process:
        assert b"waiting" in process.stderr.readline()
        process.terminate()
        assert b"collect again to finish" in process.stderr.read()
    assert process.returncode == status and total() == 1
    collect()
    assert total() == 3 and sorted(os.listdir()) == ["out", "runs"]


@contextmanager
def stuck_batch(*words):
    """A batch that lasts for ever, since its warnings go to a pipe that nobody reads."""
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with start("collect", "runs", "-o", "out", *words, stderr=writer) as process:
        try:
            os.read(reader, 1)
            yield process
        finally:
            process.kill()
            os.close(reader)
            os.close(writer)


def write_damaged(directory):
    for index in range(400):
        write(f"{directory}/cut{index}.profraw", run_of(1)[:-9])


def test_a_signal_reaches_the_command_in_the_middle_of_a_batch():
    write_damaged("damaged")
    script = ("mkfifo never; exec 3<>never; trap 'touch told; exit' TERM; mv damaged runs;"
              "read nothing <&3")
    with stuck_batch("--", "sh", "-c", script) as process:
        process.terminate()
        wait_until(lambda: os.path.exists("told"))


def test_a_signal_ends_a_batch_that_does_not_end():
    write_damaged("runs")
    with stuck_batch() as process:
        process.terminate()
        assert process.wait(HANG_SECONDS) == 128 + signal.SIGTERM
    collect("--failure-mode=warn")
    assert total() == 3 and sorted(os.listdir()) == ["out", "runs"]


@pytest.mark.unsanitized
def test_a_signal_stops_a_backlog_between_batches():
    def write_backlog():
        for bit in range(2, 7):
            os.truncate(write(f"runs/{bit}.profraw", run_of(1 << bit)), 200 << 20)

    write_backlog()
    status = run_disturbed(("fsync", 1), "signal=TERM", "collect", "runs", "-o", "out")
    assert status == 128 + signal.SIGTERM
    assert total() == 31 and files_in("runs") == ["5.profraw", "6.profraw"]
    write_backlog()
    collect()
    assert total() == 31 + 124 and files_in("runs") == []


def test_merges_and_collectors_add_to_one_output():
    write("one", run_of(4))
    loop = "for i in $(seq 30); do cp one runs/$i; $0 collect runs -o out || exit; done"
    with subprocess.Popen(["sh", "-c", loop, PROFKIT], stderr=subprocess.DEVNULL) as collectors:
        for _ in range(30):
            profkit("merge", "out", "one", "-o", "out")
    assert collectors.returncode == 0 and total() == 3 + 60 * 4 and files_in("runs") == []
