"""Usage: run.py PROFKIT DIRECTORY [JOB...]

Times profkit and LLVM 22 on the same files, checks that their results agree, and prints the ratios.
Workloads are made in DIRECTORY if they are not there yet. It fails if any results differ.
"""
import filecmp
import hashlib
import os
import resource
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import carry_checks
import collect_checks
import cov_checks
import gain_checks
import gen_checks
import growth_checks
import order_checks
import scale_checks
import start_checks
import view_checks

ORACLE, GEN_ORACLE = "llvm-profdata-22", "llvm-profgen-22"
MIN_ROUNDS, MAX_ROUNDS, MANY_THREADS = 5, 15, 64
BUILT_BY_GCC, MIN_GCC_SIMILARITY = ("gen-gcc", "gen-ceph"), 85
SECONDS_PER_JOB = 15  # of LLVM's time; a slower job gets one run of LLVM


@dataclass
class Job:
    name: str
    workload: str
    pattern: str
    flags: list[str]
    min_speedup: float
    max_memory_share: float
    command: str = "merge"


SAMPLE = ["--sample"]
HEAP = ["--profiled-binary=app"]
TRIM = ["--sample-merge-cold-context", "--sample-trim-cold-context",
        "--profile-summary-cold-count=100"]
JOBS = [
    Job("rust-cov", "rust-cov", "*.profraw", ["-sparse"], 100, 0.5),
    Job("cxx-pgo", "cxx-pgo", "*.profraw", [], 20, 0.6),
    Job("many-binaries", "many-binaries", "*.profraw", ["-sparse"], 20, 0.75),
    Job("indexed", "indexed", "*.profdata", ["-sparse"], 6, 0.75),
    Job("million", "million", "*.profraw", [], 20, 0.5),
    Job("million-indexed", "million-indexed", "*.profdata", [], 6, 0.5),
    Job("sample-fleet", "sample-fleet", "*.extbinary", SAMPLE, 25, 0.25),
    Job("sample-fleet-text", "sample-fleet", "*.proftext", SAMPLE, 10, 0.25),
    Job("sample-cs", "sample-cs", "*.extbinary", SAMPLE, 40, 0.25),
    Job("sample-cs-text", "sample-cs", "*.proftext", SAMPLE, 10, 0.25),
    Job("sample-cs-nest", "sample-cs", "01.extbinary",
        [*SAMPLE, "--convert-sample-profile-layout=nest"], 60, 0.33),
    Job("sample-cs-trim", "sample-cs", "01.extbinary", SAMPLE + TRIM, 20, 0.33),
    Job("sample-cs-overlap", "sample-cs", "0[12].extbinary", SAMPLE, 40, 0.33, "overlap"),
    Job("correlated", "correlated", "*.profraw", ["--debug-info=app"], 5, 0.75),
    # LLVM keeps only the first heap profile on each thread, so each file gets a thread.
    Job("heap", "heap", "*.memprofraw", [*HEAP, "-j", "2"], 15, 1),
    Job("heap-one", "heap", "1.memprofraw", HEAP, 15, 1),
    *(Job(f"gen-{trace}", "traces", f"{trace}.script",
          ["--generate-merged-base-profiles"] * trace.startswith("cs-"), speedup, 0.75, "gen")
      for trace, speedup in {"dwarf": 20, "probe": 30, "gcc": 20, "cs-dwarf": 40,
                             "cs-probe": 40}.items()),
    Job("gen-ceph", "ceph", "branches.script", [], 25, 0.75, "gen"),
]
# Each with the workloads that it needs.
CHECKS: dict[str, tuple[Callable[[str, Path], None], list[str]]] = {
    **carry_checks.CHECKS,
    **cov_checks.CHECKS,
    "gen-length": (gen_checks.check_length, ["traces"]),
    "gen-ceph-timer": (gen_checks.check_timer, ["ceph"]),
    "gen-gain": (gain_checks.check_gain, []),
    "growth": (growth_checks.check_growth, []),
    "order": (order_checks.check_order, []),
    "collect": (collect_checks.check_collect, ["rust-cov"]),
    "start": (start_checks.check_start, []),
    "views": (view_checks.check_views, ["sample-cs"]),
    "scale": (scale_checks.check_scale, list(scale_checks.REPEATED)),
    "scale-threads": (scale_checks.check_threads, []),
}


def seconds_to_read(inputs: list[Path]) -> float:
    """On one core, into a buffer that stays in its cache."""
    buffer, start = bytearray(1 << 18), time.perf_counter()
    for path in inputs:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    return time.perf_counter() - start


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def serial_share(seconds: float, busy_seconds: float) -> float:
    """Of the work, if at any moment either one core is busy or all are."""
    ncores = len(os.sched_getaffinity(0))
    return min(1, (ncores * seconds - busy_seconds) / (ncores - 1) / busy_seconds) if (
        ncores > 1) else 1


@dataclass
class Tool:
    command: list[str]
    output: Path
    seconds: list[float]
    peak_mib: float = 0
    busy_seconds: list[float] = field(default_factory=list)
    serial_shares: list[float] = field(default_factory=list)

    def run(self, job: Job, inputs: list[Path]) -> None:
        """GNU time reads the peak, since a child of Python starts with Python's own."""
        self.output.unlink(missing_ok=True)
        seconds_to_read(inputs)  # into the page cache, which an idle system may have emptied
        report = self.output.with_suffix(".peak")
        operands = (gen_checks.words_for(inputs[0]) if job.command == "gen"
                    else [str(path) for path in inputs])
        start, busy = time.perf_counter(), seconds_of_children()
        done = subprocess.run(["/usr/bin/time", "-f", "%M", "-o", report, *self.command, *job.flags,
                               *operands, "-o", self.output], stderr=subprocess.PIPE, text=True,
                              cwd=inputs[0].parent)
        self.seconds.append(time.perf_counter() - start)
        self.busy_seconds.append(seconds_of_children() - busy)
        self.serial_shares.append(serial_share(self.seconds[-1], self.busy_seconds[-1]))
        if done.returncode:
            sys.exit(done.stderr)
        self.peak_mib = max(self.peak_mib, int(report.read_text()) / 1024)


def digest_of_text(job: Job, profile: Path) -> bytes:
    """Of the profile as LLVM reads it, so the check does not rest on profkit's own reader."""
    kind = SAMPLE if "--sample" in job.flags or job.command == "gen" else []
    with subprocess.Popen([ORACLE, "merge", "--text", *kind, profile],
                          stdout=subprocess.PIPE) as process:
        digest = hashlib.sha256()
        while process.stdout and (lines := process.stdout.readlines(1 << 20)):
            block = b"".join(lines)
            if job.name == "gen-cs-dwarf":  # LLVM's lacks zeros, and some recursive calls
                block = re.sub(rb"(?m)^(\S.*):\d+$|^ +[\d.]+: 0\n", rb"\1", block)
            digest.update(block)
    if process.returncode:
        sys.exit(f"{ORACLE} cannot read {profile}")
    return digest.digest()


def results_agree(job: Job, ours: Path, theirs: Path) -> bool:
    if job.name in BUILT_BY_GCC:  # where LLVM's names and lines are not those that GCC looks up
        return gen_checks.similarity(ours, theirs) > MIN_GCC_SIMILARITY
    return (ours.read_bytes() == theirs.read_bytes()
            or job.command != "overlap" and job.workload != "heap"  # which have no text form
            and digest_of_text(job, ours) == digest_of_text(job, theirs))


def run_without_decoding(job: Job, trace: Path, *tools: Tool) -> None:
    """LLVM misplaces a call in a context if it must decode its discriminator. So this replaces the
    outputs with those for a copy of the binary that is marked as having none to decode."""
    binary, script = gen_checks.words_for(trace)
    original = Path(binary.removeprefix("--binary="))
    with tempfile.TemporaryDirectory() as folder:
        marked = Path(folder, original.name)
        gen_checks.run("objcopy", "--add-symbol=__llvm_fs_discriminator__=.eh_frame:0,object",
                       original, marked)
        for tool in tools:
            gen_checks.run(*tool.command, *job.flags, f"--binary={marked}", script,
                           "-o", tool.output)


def scale(job: Job, inputs: list[Path], usual: Tool) -> str:
    """A row of the second table: one thread against 64, and the times that Amdahl's law gives."""
    one, many = (Tool([*usual.command, f"-j{count}"], usual.output.with_suffix(f".{count}"), [])
                 for count in (1, MANY_THREADS))
    for _ in range(3):
        one.run(job, inputs)
    many.run(job, inputs)
    for tool in one, many:
        if not filecmp.cmp(tool.output, usual.output, shallow=False):
            sys.exit(f"{job.name}: the number of threads changes the result")
        tool.output.unlink()
    work, serial = statistics.median(usual.busy_seconds), statistics.median(usual.serial_shares)
    estimates = (f"{work * (serial + (1 - serial) / ncores):8.3f}" for ncores in (16, 64))
    return (f"{job.name:18} {statistics.median(one.seconds):8.3f} {work:8.3f} {work * serial:8.3f} "
            f"{' '.join(estimates)} {one.peak_mib:8.0f} {many.peak_mib:8.0f} "
            f"{many.peak_mib / one.peak_mib:5.1f}x")


def measure(job: Job, profkit: str, directory: Path, scaling: list[str]) -> bool:
    """The tools take turns, so that a busy spell of the machine slows both."""
    inputs = sorted((directory / job.workload).glob(job.pattern))
    ours = Tool([profkit, job.command], directory / "profkit.out", [])
    theirs = Tool([GEN_ORACLE] if job.command == "gen" else [ORACLE, job.command],
                  directory / "llvm.out", [])
    for done in range(MAX_ROUNDS):
        has_time = sum(theirs.seconds) < SECONDS_PER_JOB
        if not has_time and done >= MIN_ROUNDS:
            break
        ours.run(job, inputs)
        if has_time:
            theirs.run(job, inputs)
    scaling.append(scale(job, inputs, ours))

    if job.name == "gen-cs-dwarf":
        run_without_decoding(job, inputs[0], ours, theirs)
    agree = results_agree(job, ours.output, theirs.output)
    our_time, their_time = statistics.median(ours.seconds), statistics.median(theirs.seconds)
    speedup, share = their_time / our_time, ours.peak_mib / theirs.peak_mib
    is_met = speedup >= job.min_speedup and share <= job.max_memory_share
    verdict = "DIFFERENT" if not agree else "similar" if job.name in BUILT_BY_GCC else "equal"
    reading = statistics.median(seconds_to_read(inputs) for _ in range(3))
    print(f"{job.name:18} {their_time:7.2f} {our_time:8.3f} {reading:7.3f} {speedup:7.1f}x "
          f"{job.min_speedup:4.0f}x {statistics.median(ours.serial_shares):7.0%} "
          f"{theirs.peak_mib:8.0f} {ours.peak_mib:8.0f} {share:6.2f} "
          f"{job.max_memory_share:5.2f}  {verdict}"
          f"{'' if is_met else ', TARGET MISSED'}", flush=True)
    return agree


def main(profkit: str, directory: str, *names: str) -> int:
    known = [*(job.name for job in JOBS), *CHECKS]
    if not set(names) <= set(known):
        sys.exit(f"the jobs are: {' '.join(known)}")
    profkit, directory = str(Path(profkit).absolute()), str(Path(directory).absolute())
    jobs = [job for job in JOBS if not names or job.name in names]
    maker = Path(__file__).parent / "workloads/make-workloads"
    checks = [check for name, check in CHECKS.items() if not names or name in names]
    workloads = [job.workload for job in jobs] + [name for _, needs in checks for name in needs]
    if workloads:
        subprocess.run([maker, directory, *dict.fromkeys(workloads)], check=True)
    print(f"{'':18} {'LLVM s':>7} {'ours s':>8} {'read s':>7} {'speedup':>8} {'aim':>5} "
          f"{'serial':>7} {'LLVM MiB':>8} {'ours MiB':>8} {'share':>6} {'aim':>5}  results")
    scaling: list[str] = []
    agreements = [measure(job, profkit, Path(directory), scaling) for job in jobs]
    if scaling:
        print(f"\n{'':18} {'s at -j1':>8} {'work s':>8} {'serial s':>8} {'16 cores':>8} "
              f"{'64 cores':>8} {'MiB -j1':>8} {'MiB -j64':>8}", *scaling, sep="\n", flush=True)
    for check, _ in checks:
        check(profkit, Path(directory))
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
