"""What the benchmark measures of gen apart from its speed."""
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

PROGRAM = Path(__file__).parent / "workloads/stack_machine.c"
NCOPIES = 10
MIN_SAVING = 0.2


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


def count_instructions(program: Path) -> int:
    report = run("valgrind", "--tool=cachegrind", "--cache-sim=no",
                 "--cachegrind-out-file=/dev/null", program, 2000, 7).stderr
    return int(re.findall(r"I\s+refs:\s+([\d,]+)", report)[0].replace(",", ""))


def seconds_for(*words: object) -> float:
    start = time.perf_counter()
    run(*words)
    return time.perf_counter() - start


def check_clock(profkit: str, directory: Path) -> None:
    """Builds a program from timer samples, and runs it on other input than it was trained on."""
    place = directory / ".build/clock"
    place.mkdir(parents=True, exist_ok=True)
    clang: list[object] = ["clang-22", "-O2", PROGRAM, "-o"]
    lines = ["-g", "-fdebug-info-for-profiling"]
    run(*clang, place / "counting", f"-fprofile-generate={place}")
    run("env", f"LLVM_PROFILE_FILE={place}/counts.profraw", place / "counting", 100)
    run(profkit, "merge", place / "counts.profraw", "-o", place / "counts.profdata")
    run(*clang, place / "training", *lines)
    run("perf", "record", "-N", "-e", "cpu-clock", "-o", place / "perf.data", place / "training",
        200000)
    gen_seconds = seconds_for(profkit, "gen", f"--binary={place}/training", place / "perf.data",
                              "-o", place / "clock.prof")
    builds: dict[str, list[str]] = {
        "plain": [], "instrumented": [f"-fprofile-use={place}/counts.profdata"],
        "sampled": [*lines, f"-fprofile-sample-use={place}/clock.prof"]}
    for name, flags in builds.items():
        run(*clang, place / name, "-s", *flags)
    if len({run(place / name, 2000, 7).stdout for name in builds}) != 1:
        sys.exit("gen-clock: the builds give different results")

    rounds = [{name: seconds_for(place / name, 40000, 7) for name in builds} for _ in range(9)]
    counts = {name: count_instructions(place / name) for name in builds}
    print(f"\n{'gen-clock':18} {'instructions':>13} {'fewer':>6} {'seconds':>8}"
          f"  (gen took {gen_seconds:.3f} s)")
    for name, count in counts.items():
        saving = 1 - count / counts["plain"]
        print(f"{name:18} {count:13} {saving:6.1%} "
              f"{statistics.median(times[name] for times in rounds):8.3f}"
              f"{', TARGET MISSED' if name == 'sampled' and saving < MIN_SAVING else ''}")
