"""Usage: python3 -m fuzz.run BUILD [TARGET...]

Fuzzes each target until it has found no new coverage for $QUIET_SECONDS (300), or for $MAX_SECONDS
in all, both in processor time. Corpora stay in BUILD. What it finds goes to regressions/, which the
tests replay.
"""
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fuzz.targets import TARGETS, prepare
from support.files import write

REGRESSIONS = Path(__file__).resolve().parent / "regressions"
QUIET_SECONDS = float(os.environ.get("QUIET_SECONDS", 300))
MAX_SECONDS = float(os.environ.get("MAX_SECONDS", "inf"))


def seconds_used(pid):
    """On a busy machine, the clock would show coverage drying up when the fuzzer only waits."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(build, name):
    target = TARGETS[name]
    corpus, log_path = build / "corpora" / name, build / f"{name}.log"
    prepare()
    for index, seed in enumerate(target.seeds()):
        write(corpus / f"seed-{index}", seed)
    REGRESSIONS.mkdir(exist_ok=True)
    variables = {"FUZZ_FILE": target.file, "FUZZ_LINES": target.lines, "DEBUGINFOD_URLS": "",
                 "FUZZ_BANNED_BYTES": target.banned}
    words = [build / "fuzzer", corpus, "-close_fd_mask=3", "-timeout=60", "-rss_limit_mb=2048",
             f"-artifact_prefix={REGRESSIONS}/{name}."]
    nedges = nruns = grown = 0
    with open(log_path, "w") as log, subprocess.Popen(
            words, env={**os.environ, **variables}, stdin=subprocess.DEVNULL, stderr=log) as fuzzer:
        while fuzzer.poll() is None:
            time.sleep(1)
            lines = re.findall(r"#(\d+)\s+\w+\s+cov: (\d+)", log_path.read_text(errors="replace"))
            now = seconds_used(fuzzer.pid)
            if lines and int(lines[-1][1]) > nedges:
                nedges, grown = int(lines[-1][1]), now
            nruns = int(lines[-1][0]) if lines else 0
            if now - grown > QUIET_SECONDS or now > MAX_SECONDS:
                fuzzer.kill()
                print(f"{name}: {nedges} edges in {nruns} runs; none new in the last "
                      f"{now - grown:.0f} of {now:.0f} s", flush=True)
                return True
    print(f"{name}: FAILED; see {log_path}", flush=True)
    return False


def fuzz_in_memory(build, name):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory, contextlib.chdir(directory):
        return fuzz(build, name)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(TARGETS):
        sys.exit(f"{__doc__}\nThe targets are: {' '.join(TARGETS)}")
    directory = Path(sys.argv[1]).resolve()
    sys.exit(not all([fuzz_in_memory(directory, name) for name in sys.argv[2:] or TARGETS]))
