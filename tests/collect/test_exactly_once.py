"""Faults and kills at every step, and the state that they leave."""
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path
from random import Random

import pytest

from collect.runs import calls_of, changes_in, files_in, run_disturbed, run_of, total, write_runs
from support.files import read, write
from support.tools import profkit, refusal, start

pytestmark = pytest.mark.unsanitized

COLLECT = ["collect", "runs", "-o", "far/out", "-j1", "--failure-mode=warn"]
SPOOL = "runs/.profkit-collect-1"


def set_up(has_output=True):
    for directory in "runs", "far", "other":
        shutil.rmtree(directory, ignore_errors=True)
        os.mkdir(directory)
    if has_output:
        profkit("merge", write("old", run_of(8)), "-o", "far/out")
    write("runs/cut.profraw", run_of(64)[:-9])
    return write_runs([0, 1, 2]) + 8 * has_output


def steps_of(has_output=True):
    set_up(has_output)
    return calls_of(*COLLECT)


def disturbed(step, fault):
    return run_disturbed(step, fault, *COLLECT)


def killed_at(name, part):
    step = next(step for step in steps_of() if step[0].startswith(name) and part in step[2])
    expected = set_up()
    disturbed(step, "signal=KILL")
    return expected


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC", "error=EIO"])
@pytest.mark.parametrize("has_output", [False, True])
def test_a_fault_at_every_step(fault, has_output):
    steps, states = steps_of(has_output), set()
    for step in steps:
        expected = set_up(has_output)
        status = disturbed(step, fault)
        states.add(total("far/out"))
        assert status != 0 or total("far/out") == expected, step
        profkit(*COLLECT)
        assert total("far/out") == expected, step
        assert files_in("runs") == ["profkit-damaged", "profkit-damaged/cut.profraw"], step
        assert files_in("far") == ["out"], step
    assert len(steps) > 100 and states >= {8 * has_output, expected}


def test_a_signal_at_every_change_leaves_no_file_of_its_own():
    for step in changes_in(steps_of()):
        expected = set_up()
        assert disturbed(step, "signal=TERM") == 128 + signal.SIGTERM, step
        assert total("far/out") == expected and files_in("far") == ["out"], step
        assert files_in("runs") == ["profkit-damaged", "profkit-damaged/cut.profraw"], step


def test_a_signal_that_it_does_not_expect_waits_for_the_commit():
    for step in changes_in(steps_of()):
        set_up()
        assert disturbed(step, "signal=USR1") == -signal.SIGUSR1, step
        assert files_in("far") == ["out"] and not os.path.exists(f"{SPOOL}/journal"), step


def test_a_fault_at_every_step_of_recovery_after_another_collector():
    steps = [step for step in steps_of() if step[0].startswith(("rename", "unlink", "fsync"))]
    for first, second in zip(steps * 2, Random(1).choices(steps, k=2 * len(steps))):
        expected = set_up()
        disturbed(first, "signal=KILL")
        expected += write_runs([4], "other") + write_runs([5])
        profkit("collect", "other", "-o", "far/out")
        disturbed(second, "signal=KILL")
        profkit(*COLLECT)
        assert total("far/out") == expected, (first, second)


def test_each_step_is_durable_before_the_next():
    words = [re.sub("at2?$", "", name) + " " + re.findall(r"/([^/\">]+)[\">]", rest)[-1]
             for name, _, rest in steps_of()
             if name.startswith(("fsync", "rename", "unlink")) and "= 0" in rest]
    words = [re.sub(r"-[\da-f]{16}|[\da-f]{16}-\d", "", word) for word in words]
    assert words[words.index("fsync .profkit-staged"):] == [
        "fsync .profkit-staged", "fsync far", "fsync draft", "rename journal",
        "fsync .profkit-collect-1", "fsync runs", "rename out", "fsync far",
        *["unlink .profraw"] * 3, "fsync .profkit-collect-1", "unlink journal",
        "rename cut.profraw"]


def test_a_full_disk_loses_nothing():
    expected = set_up()
    assert "File too large" in refusal(*COLLECT, limits={resource.RLIMIT_FSIZE: 100})
    assert total("far/out") == 8 and files_in("far") == ["out"]
    profkit(*COLLECT)
    assert total("far/out") == expected


def test_random_kills_of_rival_collectors():
    rng, expected = Random(2), set_up()
    for count in range(1, 80):
        for directory in "runs", "other":
            write(f"{directory}/n{count}.profraw", run_of(count << 8))
            expected += count << 8
        rivals = [start("collect", directory, "-o", "far/out", stderr=subprocess.DEVNULL)
                  for directory in ("runs", "runs", "other")]
        for rival in rivals:
            time.sleep(rng.random() * 0.004)
            rival.kill()
        assert total("far/out") <= expected
        for rival in rivals:
            rival.wait()
    for directory in "runs", "other":
        profkit("collect", directory, *COLLECT[2:])
    assert total("far/out") == expected


def test_a_staged_file_that_was_tidied_away_was_not_committed():
    expected = killed_at("rename", 'far/out"')
    next(Path("far").glob(".profkit-staged-*")).unlink()
    profkit(*COLLECT)
    assert total("far/out") == expected


def test_a_directory_that_was_moved_away_after_a_crash():
    expected = killed_at("rename", 'far/out"')
    os.rename("runs", "earlier")
    expected += write_runs([4])
    profkit(*COLLECT)
    profkit("collect", "earlier", *COLLECT[2:])
    assert total("far/out") == expected and files_in("far") == ["out"]


def test_an_output_that_has_gone_is_not_guessed_about():
    expected = killed_at("unlink", "-0.profraw")
    os.rename("far/out", "moved")
    assert "put it back" in refusal(*COLLECT)
    os.rename("moved", "far/out")
    profkit(*COLLECT)
    assert total("far/out") == expected


@pytest.mark.parametrize("is_committed", [False, True])
def test_state_of_version_1_as_the_docs_give_it(is_committed):
    expected = set_up()
    write(f"{SPOOL}/0000000000000001-a.profraw", run_of(16))
    write(f"{SPOOL}/0000000000000002-b.profraw", run_of(32))
    staged = "far/.profkit-staged-0123456789abcdef"
    fields = ["profkit collect journal 1", os.path.abspath("far/out"), os.path.abspath(staged),
              "1 2 3.000000004", "0000000000000001-a.profraw", ""]
    write(f"{SPOOL}/journal", "".join(field + "\0" for field in fields))
    if not is_committed:
        write(staged, "")
    profkit(*COLLECT)
    assert total("far/out") == expected + 32 + 16 * (not is_committed)


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_sum_of_version_1_as_the_docs_give_it(is_committed):
    expected = set_up()
    names = ["0000000000000001-a.profraw", "0000000000000002-b.profraw"]
    for name in names:
        write(f"{SPOOL}/{name}", run_of(16))
    output, staged = "0000000000000003-sum.profraw", ".profkit-staged-sum"
    fields = ["profkit collect journal 1", f"./{output}", f".//{staged}", "none", *names, ""]
    write(f"{SPOOL}/journal", "".join(field + "\0" for field in fields))
    write(f"{SPOOL}/{output if is_committed else staged}", run_of(32))
    profkit(*COLLECT)
    assert total("far/out") == expected + 32 and not os.path.exists(SPOOL)


def test_state_that_it_cannot_read_stops_it():
    killed_at("rename", 'far/out"')
    journal = read(f"{SPOOL}/journal")
    for damaged in b"", journal[:-1], journal[:30] + b"\0\0", journal[:-1] + b"../x\0\0":
        write(f"{SPOOL}/journal", damaged)
        assert "journal is damaged" in refusal(*COLLECT)
    os.rename(SPOOL, SPOOL[:-1] + "3")
    assert "a newer profkit" in refusal(*COLLECT) and total("far/out") == 8


def test_a_file_that_gains_a_late_writer_is_not_set_aside():
    """A process that was opening it as it moved shows only after the batch is read."""
    leases = [step for step in steps_of() if "F_RDLCK" in step[2] and "-cut.profraw" in step[2]]
    set_up()
    disturbed((leases[1][0], f"{leases[1][1]}+"), "error=EAGAIN")
    assert not os.path.exists("runs/profkit-damaged")
