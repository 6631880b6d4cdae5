"""What the benchmark measures of gen apart from its speed against LLVM."""
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

NCOPIES = 10
NTIMER_ROUNDS, MAX_TIMER_SECONDS, MIN_TIMER_SIMILARITY = 5, 3, 80


def words_for(trace: Path) -> list[str]:
    binary = "ceph-osd" if trace.parent.name == "ceph" else f"app-{trace.stem.removeprefix('cs-')}"
    return [f"--binary={trace.with_name(binary)}", f"--perfscript={trace}"]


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


def similarity(ours: Path, theirs: Path) -> float:
    report = run("llvm-profdata-22", "overlap", "--sample", ours, theirs).stdout
    return float(re.findall(r"profile similarity: ([\d.]+)%", report)[0])


def check_timer(profkit: str, directory: Path) -> None:
    """LLVM cannot estimate counts, so the branch records of the same run are the reference."""
    estimate, reference = directory / "profkit.out", directory / "reference.out"
    run(profkit, "gen", *words_for(directory / "ceph/branches.script"), "-o", reference)
    reports = [run("/usr/bin/time", "-f", "%e %P %M", profkit, "gen",
                   *words_for(directory / "ceph/timer.script"), "-o", estimate).stderr
               for _ in range(NTIMER_ROUNDS)]
    seconds, load, kib = (statistics.median(float(report.split()[column].removesuffix("%"))
                                            for report in reports) for column in (-3, -2, -1))
    alike = similarity(estimate, reference)
    print(f"\n{'gen-ceph-timer':18} {seconds:.2f} s (aim: {MAX_TIMER_SECONDS}) at {load:.0f}% of a "
          f"core, {kib / 1024:.0f} MiB, {alike:.1f}% like the profile from branch records"
          f"{'' if seconds <= MAX_TIMER_SECONDS else ', TARGET MISSED'}", flush=True)
    if alike < MIN_TIMER_SIMILARITY:
        sys.exit("the timer's profile is DIFFERENT")
