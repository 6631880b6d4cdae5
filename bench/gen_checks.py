"""What the benchmark measures of gen apart from its speed."""
import subprocess
import sys
import time
from pathlib import Path

NCOPIES = 10


def words_for(trace: Path) -> list[str]:
    return [f"--binary={trace.with_name('app-' + trace.stem.removeprefix('cs-'))}",
            f"--perfscript={trace}"]


def run(*words: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{words[0]}: {done.stderr}")
    return done


def peak_mib(profkit: str, trace: Path, ncopies: int) -> float:
    """Of one recording that is so many copies of the trace, through a pipe."""
    with subprocess.Popen(["cat", *[trace] * ncopies], stdout=subprocess.PIPE) as cat:
        done = subprocess.run(["/usr/bin/time", "-f", "%M", profkit, "gen", words_for(trace)[0],
                               "-", "-o", trace.parent.with_name("profkit.out")],
                              stdin=cat.stdout, stderr=subprocess.PIPE, text=True, check=True)
    return int(done.stderr.splitlines()[-1]) / 1024


def check_length(profkit: str, directory: Path) -> None:
    print(f"\n{'gen-length':18} {'MiB':>8} {f'MiB at {NCOPIES} times the length':>28}")
    for name in "dwarf", "probe", "cs-dwarf", "cs-probe":
        once, often = (peak_mib(profkit, directory / f"traces/{name}.script", ncopies)
                       for ncopies in (1, NCOPIES))
        print(f"{name:18} {once:8.0f} {often:28.0f}", flush=True)


def seconds_for(*words: object) -> float:
    start = time.perf_counter()
    run(*words)
    return time.perf_counter() - start
