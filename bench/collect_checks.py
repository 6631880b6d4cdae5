"""How much disk and time collect takes beside the processes of rust-cov."""
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from gen_checks import run

NPROCESSES, NROUNDS = 500, 3
MAX_DISK_SHARE, MAX_SLOWDOWN = 0.05, 0.1


def nbytes_in(*directories: Path) -> int:
    return sum(int(line.split()[0]) for line in subprocess.run(
        ["du", "-sb", *directories], capture_output=True, text=True).stdout.splitlines())


def timed(words: list[object], runs: Path, watches_disk: bool = False) -> tuple[float, int]:
    """Returns the seconds, and the most that the directory held. Watching it takes time too."""
    shutil.rmtree(runs, ignore_errors=True)
    os.sync()
    peak, start = 0, time.perf_counter()
    with subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL,
                          env={**os.environ, "LLVM_PROFILE_FILE": f"{runs}/%p-%m.profraw"}) as job:
        while watches_disk and job.poll() is None:
            peak = max(peak, nbytes_in(runs))
            time.sleep(0.01)
    if job.returncode:
        sys.exit(f"collect: {words} failed")
    return time.perf_counter() - start, max(peak, nbytes_in(runs))


def check_collect(profkit: str, directory: Path) -> None:
    build = directory.resolve() / ".build"
    runs, output = build / "collect-runs", build / "collected.profdata"
    script = f'seq -w {NPROCESSES} | xargs -P "$(nproc)" -I@ "$0" 1@ "$1"'
    suite: list[object] = ["sh", "-c", script, build / "everything", build / "inputs"]
    collecting = [profkit, "collect", runs, "-o", output, "--", *suite]
    plain, collected = [], []
    for _ in range(NROUNDS):
        output.unlink(missing_ok=True)
        collected.append(timed(collecting, runs)[0])
        seconds, written = timed(suite, runs)
        plain.append(seconds)

    # No two runs count quite alike, so equality is checked on the files of the last plain one.
    run(profkit, "merge", runs, "-o", build / "merged.profdata")
    output.unlink()
    run(profkit, "collect", build / "collect-moved", "-o", output, "--", "find", runs, "-type", "f",
        "-exec", "mv", "{}", build / "collect-moved", ";")
    if output.read_bytes() != (build / "merged.profdata").read_bytes():
        sys.exit("collect: its result differs from that of merge")

    output.unlink()
    peak = timed(collecting, runs, watches_disk=True)[1]
    slowdown = statistics.median(collected) / statistics.median(plain) - 1
    is_met = slowdown <= MAX_SLOWDOWN and peak <= MAX_DISK_SHARE * written
    print(f"\ncollect: {statistics.median(plain):.2f} s alone, "
          f"{statistics.median(collected):.2f} s with it ({slowdown:+.1%}); "
          f"at most {peak >> 20} of {written >> 20} MiB on disk "
          f"({peak / written:.1%}); equal{'' if is_met else ', TARGET MISSED'}")
