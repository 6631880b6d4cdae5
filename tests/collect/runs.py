"""Raw profiles that each have a bit of their own, so a sum shows any that is lost or doubled."""
import os
import re
import subprocess
import time
from pathlib import Path

from cli.sums import sum_in
from instr.generators.model import IR
from instr.generators.raw import raw
from instr.merging import single
from support.files import read, write
from support.tools import HANG_SECONDS, PROFKIT

WATCH = ["collect", "runs", "-o", "out", "-j1", "--watch", "--batch-size=1"]


def run_of(count):
    return raw(single([count], IR))


def write_runs(bits, directory="runs"):
    """Each appears whole, under a name that others have had."""
    for bit in bits:
        os.makedirs(directory, exist_ok=True)
        write(f"{directory}/{bit}.profraw", run_of(1 << bit))
    return sum(1 << bit for bit in bits)


def total(path="out"):
    return sum_in(read(path)) if os.path.exists(path) else 0


def files_in(directory):
    return sorted(str(path.relative_to(directory)) for path in Path(directory).rglob("*"))


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def watch_one_round(*injections, command=(PROFKIT,), options=()):
    """Returns the exit status, and the calls that it made."""
    words = ["strace", "-y", "-o", "calls", "-e", "inject=rt_sigtimedwait:retval=15:when=2",
             *injections, *command, *WATCH, *options]
    status = subprocess.run(words, stderr=subprocess.DEVNULL, timeout=HANG_SECONDS).returncode
    return status, re.findall(r"^(\w+)\((.*)", read("calls").decode(), re.MULTILINE)
