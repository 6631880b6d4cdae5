"""The options that a release had, and the command lines in its README and docs."""
import gzip
import json
import os
import re
import signal
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from callers.calling import shell, stand_ins
from callers.test_sampling import KERNEL_SOURCE, kernel_recording
from collect.runs import files_in, wait_until
from gen.running import gen
from gen.walks import KERNEL
from instr.lightweight import demo
from memprof.programs import app
from releases.recorded import cases, items
from support.files import read, write
from support.tools import HANG_SECONDS, PROFKIT, profkit, refusal, run, start

SAMPLES = "main:900:1\n 1: 600 malloc:5\n 2: f:300\n  1: 300\nmalloc:50:5\n 1: 50\n"
CONTEXTS = "[main]:300:1\n 1: 100\n 2: 200 foo:150\n[main:2 @ foo]:700:150\n 1: 700\n"


@cases(lambda release: dict.fromkeys(row[0] for row in items(release, "options")))
def test_every_option_and_choice_is_accepted(release, name):
    """Options are parsed in order, and --help or --version ends the command."""
    today = next(command for command in json.loads(profkit("--help-json").out)
                 if command["name"] == name)
    kinds = {option["name"]: option["value"] for option in today["options"]}
    words = []
    for _, option, letter, kind, choices in filter(lambda row: row[0] == name,
                                                   items(release, "options")):
        assert (kinds[option] == "none") == (kind == "none"), option
        for spelling in [f"--{option}", f"-{option}", *[f"-{letter}"] * bool(letter)]:
            if option.startswith("help") or option == "version":
                assert profkit(name, spelling).out
            elif kind == "none":
                words.append(spelling)
            else:
                words += [f"{spelling}={value}" for value in choices or ["1"]]
    assert profkit(name, *words, "--help").out.startswith("OVERVIEW")
    assert "'--absent'" in refusal(name, *words, "--absent", "--help")


def copy(source, *names):
    for name in names:
        write(name, read(source))


def write_counters(release):
    old, new = release / "inputs/old", release / "inputs/new"
    copy(old, "runs/1.profraw", "long.profraw", "old.profraw", "unit/1.profraw", "BASE", "OLD", "B")
    copy(new, "runs/2.profraw", "short.profraw", "new.profraw", "integration/1.profraw", "TEST",
         "NEW", "A")
    copy(release / "profiles/vtables", "pgo.profdata", "coverage.profdata", "trained.profdata")
    copy(release / "profiles/traces", "app.profdata")
    for name in "app", "old", "host1", "host2", "merged", "production":
        write(f"{name}.prof", SAMPLES)
    write("contexts.prof", CONTEXTS)


def write_recordings(release):
    copy(release / "gen/dwarf", "app")
    copy(release / "gen/dwarf-branches.counts", "a.counts", "b.counts")
    for name in "perf", "host1", "host2":
        write(f"{name}.data", gzip.decompress(read(release / "gen/dwarf-branches.data.gz")))


def write_kernel(release):
    run("clang-22", "-O2", "-g", "-fdebug-info-for-profiling", "-fno-pie", "-mcmodel=kernel",
        write("spin.c", KERNEL_SOURCE), "-nostdlib", "-static", "-o", "vmlinux",
        f"-Wl,-e,spin,-Ttext={KERNEL:#x},--defsym=_text={KERNEL:#x}")
    listing = run("llvm-objdump-22", "-d", "--no-show-raw-insn", "vmlinux").out
    jump = re.findall(r"^(\w+):\s+j\w+\s+0x(\w+)", listing, re.MULTILINE)[-1]
    write("perf.data", kernel_recording(*(int(at, 16) for at in jump), 30))


def write_correlated(kind, release):
    program = demo(kind)
    copy(program.path, "app", f"served/buildid/{program.build_id}/debuginfo")
    copy(program.runs[0], "default.proflite", "runs/1.profraw")
    program.file_under("symbols")


def write_heap_run(release):
    copy(app().path, "app")
    copy(app().short, "memprof.profraw.1")


# The first pattern that a line matches gives its inputs.
INPUTS = {
    "--kernel": write_kernel,
    "profkit gen": write_recordings,
    "--correlate=binary": partial(write_correlated, "binary"),
    "debug-info": partial(write_correlated, "debug-info"),
    "--profiled-binary": write_heap_run,
    "--memory": lambda release: copy(release / "profiles/heap-3", "app.memprofdata"),
    "": write_counters,
}

# What the lines run besides profkit.
OTHERS = {"cargo": 'cp new.profraw "$(echo "$LLVM_PROFILE_FILE" | tr -d %)"',
          "go": 'gzip -t "$4"'}


@pytest.fixture
def tools():
    folder = stand_ins()
    (folder / "profkit").symlink_to(PROFKIT)
    for name, script in OTHERS.items():
        os.chmod(write(folder / name, f"#!/bin/sh\n{script}\n"), 0o755)
    return folder


def run_with_own_server(line, tools):
    """It takes the place of the one that the line names."""
    with HTTPServer(("127.0.0.1", 0),
                    partial(SimpleHTTPRequestHandler, directory="served")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            shell(re.sub(r"\w+://\S+", f"http://127.0.0.1:{server.server_port}", line), tools,
                  env={"DEBUGINFOD_CACHE_PATH": "cache", "no_proxy": "127.0.0.1"})
        finally:
            server.shutdown()


def watch_until_collected(line):
    with start(*line.split()[1:]) as watcher:
        try:
            wait_until(lambda: not files_in("runs") or watcher.poll() is not None)
        finally:
            watcher.send_signal(signal.SIGINT)
        assert watcher.wait(HANG_SECONDS) == 0


def check_output(path):
    if path.endswith(".counts"):
        path = write("finished", gen("app", path).data)
    if path.endswith(".html"):
        assert b"malloc" in read(path) and b"</html>" in read(path)
    elif path.endswith(".pb.gz"):
        assert b"malloc" in gzip.decompress(read(path))
    elif path.endswith(".order"):
        assert b"\nmain\n" in read(path)
    else:
        assert int(json.loads(profkit("top", "--json", path).out)["profile"]["total"]) > 0


@cases(lambda release: (release / "command-lines.txt").read_text().splitlines())
def test_a_documented_line_runs(release, name, tools):
    line = name
    next(write_inputs for part, write_inputs in INPUTS.items() if part in line)(release)
    output = re.search(r" -o (\S+)", line)
    if output and os.path.exists(output[1]):
        os.remove(output[1])

    if "--watch" in line:
        watch_until_collected(line)
    elif "://" in line:
        run_with_own_server(line, tools)
    else:
        printed = shell(line, tools, env={"PK": str(tools)}).out
        assert output or len(printed.splitlines()) > 1
    if output:
        check_output(output[1])
    if " collect " in line:
        assert files_in("runs") == []
