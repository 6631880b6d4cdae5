"""What collect takes, leaves and sets aside, and how it runs."""
import gzip
import mmap
import os
import signal
import subprocess
from random import Random

import pytest

from collect.runs import (build_ticker, collect, files_in, nticks, run_of, total, wait_until,
                          write_runs)
from instr.generators import invent
from instr.generators.indexed import parse
from instr.generators.model import ENTRY_ONLY, IR
from instr.generators.raw import raw
from instr.merging import single
from support.files import read, write
from support.tools import PROFKIT, profkit, refusal, run, start


@pytest.mark.threaded
@pytest.mark.parametrize("words", [[], ["--llvm=17"]])
def test_batches_add_up_to_one_merge(words):
    rng = Random(1)
    binaries = [invent.program(rng, prefix=f"p{i}") for i in range(3)]
    runs = [raw(invent.execute(rng, rng.choice(binaries))) for _ in range(24)]
    for batch in range(4):
        for i, data in enumerate(runs[batch::4]):
            write(f"all/{batch}-{i}", data)
            write(f"runs/deep/er/{i}", data)
        assert "6 collected" in collect("-j2", *words).err
    assert files_in("runs") == ["deep", "deep/er"]
    assert (profkit("merge", "--text", "out").out
            == profkit("merge", "--text", "-", stdin=profkit("merge", "all", *words).data).out)


def test_sparse():
    write("runs/a", run_of(1) + raw(single([0], IR, name="idle")))
    collect("--sparse")
    assert list(parse(read("out")).counts()) == [("f", 1)]


def test_a_file_with_two_names_counts_once():
    write_runs([0, 1])
    os.link("runs/0.profraw", "runs/again.profraw")
    os.link("runs/1.profraw", "kept.profraw")
    collect("--idle=0")  # which an overlay needs for such files
    assert total() == 3 and files_in("runs") == [] and read("kept.profraw") == run_of(2)


def test_nothing_but_counted_profiles_is_deleted():
    write("elsewhere/far.profraw", run_of(64))
    others = {"log.txt": b"hello", "empty.profraw": b"", "a.profraw.log": b"x",
              ".profkit-staged-0123456789abcdef": run_of(64), ".profkit-7-0.tmp": run_of(64),
              "indexed.profraw": profkit("merge", "elsewhere").data}
    for name, data in others.items():
        write(f"runs/{name}", data)
    os.symlink("../elsewhere", "runs/folder")
    os.symlink("../elsewhere/far.profraw", "runs/link.profraw")
    os.mkfifo("runs/pipe.profraw")
    before = files_in("runs")
    write("runs/any name\n", run_of(1))
    write("runs/" + "x" * 255, run_of(2))
    write("runs/packed.profraw.gz", gzip.compress(run_of(4)))
    for _ in range(2):
        profkit("collect", "runs", "-o", "runs/out")
    assert total("runs/out") == 7 and files_in("runs") == sorted([*before, "out"])
    assert all(read(f"runs/{name}") == data for name, data in others.items())


def test_damaged_files_are_set_aside_whole():
    bad = {"cut.profraw": run_of(64)[:-9], "junk.profraw": bytes(99), "huge.profraw": run_of(2**60),
           "entries.profraw": raw(single([1], IR | ENTRY_ONLY, name="g"))}
    write("first", raw(single([0], IR)))
    profkit("merge", "first", "-o", "out")
    for copy in "", ".2":
        for name, data in bad.items():
            write(f"runs/{name}", data)
        write_runs([0, 1])
        err = collect(status=1).err
        assert "2 collected" in err and "4 set aside" in err and "truncated" in err
        assert ".profkit" not in err and all(err.count(name) == 1 for name in bad)
        assert f"runs/profkit-damaged/cut.profraw{copy}: " in err
        assert all(read(f"runs/profkit-damaged/{name}{copy}") == bad[name] for name in bad)
    assert total() == 6 and "0 set aside" in collect().err


def test_a_file_that_is_open_or_mapped_waits():
    write_runs([0, 1, 2])
    with open("runs/0.profraw", "ab") as appending, open("runs/2.profraw", "rb"):
        with open("runs/1.profraw", "r+b") as file:
            mapping = mmap.mmap(file.fileno(), 0)
        assert "2 still being written" in collect().err and total() == 4
        appending.write(run_of(8))
        mapping.close()
    collect()
    assert total() == 15 and files_in("runs") == []


@pytest.mark.unsanitized
def test_files_whose_writers_cannot_be_seen_need_an_age():
    unseen = ["strace", "-o", "/dev/null", "-e", "inject=fstatfs:error=ENOSYS", PROFKIT,
              "collect", "runs", "-o", "out"]
    write_runs([0, 1])
    os.utime("runs/1.profraw", (1, 1))
    assert "give --idle" in run(*unseen, status=1).err and total() == 0
    assert "1 still being written" in run(*unseen, "--idle=3000").err and total() == 2


@pytest.mark.parametrize("mode", [0o000, 0o444, 0o555])
def test_a_forbidden_folder_does_not_hold_up_the_rest(mode):
    as_anyone = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    words = [*as_anyone, PROFKIT, "collect", "runs", "-o", "out"]
    write_runs([0])
    os.mkdir("runs/lost+found", 0)
    run(*words)
    write_runs([1])
    write_runs([2], "runs/theirs")
    os.chmod("runs/theirs", mode)
    err = run(*words, status=1).err
    assert "runs/theirs" in err and "Permission denied, so it was left" in err and total() == 3
    for folder in "theirs", "lost+found":
        os.chmod(f"runs/{folder}", 0o755)
    run(*words)
    assert total() == 7


@pytest.mark.parametrize("pattern", ["%p.profraw", "%m.profraw", "%3m.profraw", "%p-%m.profraw",
                                     "%c%p.profraw", "%c%m.profraw"])
def test_real_processes_while_two_collectors_run(pattern):
    build_ticker(*["-mllvm", "-runtime-counter-relocation", "-fprofile-update=atomic"]
                 * ("%c" in pattern))
    os.mkdir("runs")
    loop = "while [ ! -e done ]; do $0 collect runs -o out || exit; done"
    suite = "seq 300 | xargs -P4 -I{} ./ticker"
    with subprocess.Popen(["sh", "-c", loop, PROFKIT], stderr=subprocess.DEVNULL) as rival:
        try:
            err = collect(f"--pattern={pattern}", "--", "sh", "-c", suite).err
        finally:
            write("done", "")
    assert rival.returncode == 0 and "0 set aside" in err
    assert nticks() == 600 and files_in("runs") == []


def test_a_continuous_profile_is_left_until_its_process_ends():
    build_ticker("-mllvm", "-runtime-counter-relocation")
    os.mkdir("runs")
    with subprocess.Popen(["./ticker", "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={"LLVM_PROFILE_FILE": "runs/%c.profraw"}) as process:
        process.stdout.readline()
        assert "0 collected" in collect().err
        process.kill()
    collect()
    assert nticks() == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_watching_until_a_signal(number):
    with start("collect", "runs", "-o", "out", "--watch", stderr=subprocess.PIPE) as watcher:
        for count in 1, 2:
            write("runs/same.profraw", run_of(count))
            wait_until(lambda: total() == 2 * count - 1)
        write("runs/same.profraw", run_of(4))
        watcher.send_signal(number)
        assert b"3 collected" in watcher.stderr.read()
    assert watcher.returncode == 0 and total() == 7 and files_in("runs") == []


def test_the_command_keeps_its_words_streams_and_status():
    write("file", "other words")
    write("run", run_of(1))
    result = collect("--", "sh", "-c", 'cat; echo "$@" $LLVM_PROFILE_FILE; cp run runs; exit 7',
                     "sh", "@file", "-o", "--", stdin=b"in ", status=7)
    assert result.out == f"in @file -o -- {os.getcwd()}/runs/%p-%m.profraw\n" and total() == 1
    collect("--", "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)
    assert "nowhere: No such file" in collect("--", "nowhere", status=127).err


def test_the_command_ignores_the_signals_that_it_would_have():
    script = 'trap "" INT HUP; exec "$@" grep -E "^Sig(Ign|Blk)" /proc/self/status'
    wrapper = [PROFKIT, "collect", "runs", "-o", "out", "--failure-mode=warn", "--"]
    ours, plain = ([int(mask, 16) % 2**31  # the C library keeps the next signals for itself
                    for mask in run("sh", "-c", script, "sh", *words).out.split()[1::2]]
                   for words in (wrapper, []))
    assert ours == plain and plain[1] & 3 == 3


def test_a_signal_is_passed_to_the_command():
    write("run", run_of(1))
    with start("collect", "runs", "-o", "out", "--", "sh", "-c", "cp run runs; echo; exec sleep 99",
               stdout=subprocess.PIPE) as collector:
        collector.stdout.readline()
        collector.terminate()
    assert collector.returncode == 128 + signal.SIGTERM and total() == 1


def test_the_output_keeps_its_link_and_mode():
    os.mkdir("far")
    os.symlink("far/real", "out")
    for bit in 0, 1:
        write_runs([bit])
        collect()
        assert bit == 0 or os.stat("out").st_mode & 0o777 == 0o640
        os.chmod("out", 0o640)
    assert os.path.islink("out") and total() == 3 and files_in("far") == ["real"]


def test_a_damaged_output_is_kept_and_so_are_the_runs():
    write_runs([0])
    collect()
    sound = read("out")
    write("out", sound[:-20])
    write_runs([1])
    assert "nothing was added" in refusal("collect", "runs", "-o", "out")
    assert read("out") == sound[:-20]
    write("out", sound)
    collect()
    assert total() == 3


@pytest.mark.parametrize("line, message", [
    ("runs", "give -o FILE"), ("runs -o -", "give -o FILE"), ("runs more -o out", "after --"),
    ("none -o out", "none: No such file"), ("runs -o none/out", "none/out: No such file"),
    ("runs -o runs", "regular file"), ("runs -o notes", "not an indexed profile"),
    ("notes -o out", "Not a directory"), ("100% -o out -- true", "for a pattern"),
])
def test_mistakes_take_nothing(line, message):
    write_runs([0])
    write("notes", "mine")
    assert message in refusal("collect", *line.split())
    assert files_in("runs") == ["0.profraw"] and read("notes") == b"mine"
