"""What a profile gains on real programs, which are trained on one input and measured on another."""
import hashlib
import os
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from gen_checks import run, seconds_for
from workloads import programs

ROOT = Path(__file__).parent.parent
GCC_16 = ROOT / "build/conda/gcc-16/bin/x86_64-conda-linux-gnu-gcc"
TIMER = ["-e", "cpu-clock:u", "-F", "20000", "--call-graph", "dwarf,8"]
SECONDS_TO_RECORD = 5
NRECORDINGS = 3
NROUNDS, NGROUPS = 40, 4
MIN_SHARES = {"sqlite clang": 0.85}  # of instrumentation's gain in time, from a timer


@dataclass(frozen=True)
class Compiler:
    name: str
    command: str
    programs: str
    recipes: dict[str, list[str]]  # the flags for sampling; the first is what the docs recommend
    generate: str = "-fprofile-generate="
    use: str = "-fprofile-use="
    use_samples: str = "-fprofile-sample-use="

    @property
    def is_gcc(self) -> bool:
        return self.name.startswith("gcc")


CLANG = ["-gline-tables-only", "-funique-internal-linkage-names"]
COMPILERS = [
    Compiler("clang", "clang-22", "sqlite zstd lua duktape bzip2",
             {"probes": [*CLANG, "-fpseudo-probe-for-profiling"],
              "lines": [*CLANG, "-fdebug-info-for-profiling"]}),
    Compiler("rustc", "rustc", "markdown", {"lines": ["-Zdebug-info-for-profiling"]},
             "-Cprofile-generate=", "-Cprofile-use=", "-Zprofile-sample-use="),
    Compiler("gcc-12", "gcc-12", "lua duktape bzip2", {"lines": ["-g"]},
             use_samples="-fauto-profile="),
    Compiler("gcc-16", str(GCC_16), "lua duktape bzip2", {"lines": ["-g"]},
             use_samples="-fauto-profile="),
]


@dataclass
class Row:
    binaries: list[Path] = field(default_factory=list)
    similarities: list[float] = field(default_factory=list)  # to the profile from branch records


@dataclass
class Trial:
    """One program and compiler. What does not depend on profkit is kept for the next time."""
    profkit: str
    place: Path
    program: programs.Program
    compiler: Compiler

    def path(self, name: str) -> Path:
        folder = self.place / f"{self.program.name}-{self.compiler.name}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    def command(self, binary: Path, purpose: str, nrounds: int) -> list[str]:
        return [str(binary),
                *programs.arguments(self.program, self.place / "sources", purpose, nrounds)]

    def build(self, name: str, flags: list[str], profile: Path | None = None) -> Path:
        if profile:
            name += "-" + hashlib.sha256(profile.read_bytes()).hexdigest()[:12]
        if not self.path(name).exists():
            # GCC names its counts after the output, so all builds have the same one.
            programs.build(self.program, programs.fetch(self.program, self.place / "sources"),
                           self.path("partial"), [self.compiler.command, *flags])
            self.path("partial").rename(self.path(name))
        return self.path(name)

    def build_from_counts(self) -> Path:
        counts = self.path("counts")
        if not counts.exists():
            run(*self.command(self.build("counting", [f"{self.compiler.generate}{counts}"]),
                              "train", 2))
        if not self.compiler.is_gcc:
            run(self.profkit, "merge", counts, "-o", counts := self.path("counts.profdata"))
        return self.build("counted", [f"{self.compiler.use}{counts}"])

    def record(self, binary: Path, name: str) -> Path:
        data, partial = self.path(f"{binary.name}-{name}.data"), self.path("partial.data")
        if data.exists():
            return data
        if name == "branches":
            run(self.place / "tracer/branch-trace", f"--data={partial}",
                *self.command(binary, "train", 4))
        else:
            nrounds = int(SECONDS_TO_RECORD * 4 / seconds_for(*self.command(binary, "train", 4)))
            run("perf", "record", "-N", *TIMER, "-o", partial,
                *self.command(binary, "train", nrounds))
        return partial.rename(data)

    def profile(self, recipe: str, recording: str) -> Path:
        binary = self.build(recipe, self.compiler.recipes[recipe])
        profile = self.path(f"{recipe}-{recording}.prof")
        run(self.profkit, "gen", f"--binary={binary}", self.record(binary, recording),
            *["--format=gcc"] * self.compiler.is_gcc, "-o", profile)
        return profile

    def build_from_samples(self, recipe: str, recordings: list[str]) -> Row:
        row = Row()
        for recording in recordings:
            profile = self.profile(recipe, recording)
            flags = [*self.compiler.recipes[recipe], f"{self.compiler.use_samples}{profile}"]
            row.binaries.append(self.build("sampled", flags, profile))
            report = run(self.profkit, "overlap", profile, self.profile(recipe, "branches")).stdout
            row.similarities.append(float(re.findall(r"profile similarity: ([\d.]+)%", report)[0]))
        return row

    def build_all(self) -> dict[str, Row]:
        first, *others = self.compiler.recipes
        timers = [f"timer{i}" for i in range(NRECORDINGS if not self.compiler.is_gcc else 1)]
        return {"none": Row([self.build("plain", [])]),
                "instrumentation": Row([self.build_from_counts()]),
                f"branches, {first}": self.build_from_samples(first, ["branches"]),
                f"timer, {first}": self.build_from_samples(first, timers),
                **{f"timer, {recipe}": self.build_from_samples(recipe, timers[:1])
                   for recipe in others}}

    def count_instructions(self, binary: Path) -> tuple[int, str]:
        """Also returns the program's output. Valgrind cannot read all debug information."""
        run("strip", binary, "-o", self.path("stripped"))
        done = run("valgrind", "--tool=cachegrind", "--cache-sim=no",
                   "--cachegrind-out-file=/dev/null",
                   *self.command(self.path("stripped"), "test", 1))
        count = re.findall(r"I\s+refs:\s+([\d,]+)", done.stderr)[0]
        return int(count.replace(",", "")), done.stdout

    def time(self, binaries: list[Path]) -> dict[Path, list[float]]:
        """The builds take turns in random order, so that a busy spell slows them all."""
        seconds: dict[Path, list[float]] = {binary: [] for binary in binaries}
        rng = Random(1)
        for _ in range(NROUNDS):
            for binary in rng.sample(binaries, len(binaries)):
                process = subprocess.Popen(self.command(binary, "test", 1),
                                           stdout=subprocess.DEVNULL)
                _, process.returncode, usage = os.wait4(process.pid, 0)
                seconds[binary].append(usage.ru_utime + usage.ru_stime)
        return seconds


def saving_in(seconds: list[float], plain: list[float]) -> tuple[float, float]:
    """And its standard error. Noise only ever adds time, so each group gives its fastest run."""
    savings = [1 - min(seconds[i::NGROUPS]) / min(plain[i::NGROUPS]) for i in range(NGROUPS)]
    return statistics.mean(savings), statistics.stdev(savings) / NGROUPS ** 0.5


def spread(values: list[float], form: str) -> str:
    return " to ".join(dict.fromkeys(format(value, form) for value in (min(values), max(values))))


def report(trial: Trial, rows: dict[str, Row], seconds: dict[Path, list[float]]) -> None:
    title = f"{trial.program.name} {trial.compiler.name}"
    counts = {binary: trial.count_instructions(binary) for binary in seconds}
    if len({output for _, output in counts.values()}) != 1:
        sys.exit(f"gen-gain: the builds of {title} give different results")
    plain, counted = rows["none"].binaries[0], rows["instrumentation"].binaries[0]
    best, _ = saving_in(seconds[counted], seconds[plain])
    for index, (name, row) in enumerate(list(rows.items())[1:]):
        savings, errors = zip(*(saving_in(seconds[binary], seconds[plain])
                                for binary in row.binaries))
        fewer = [1 - counts[binary][0] / counts[plain][0] for binary in row.binaries]
        share = statistics.mean(savings) / best
        is_missed = index == 2 and title in MIN_SHARES and share < MIN_SHARES[title]
        print(f"{title:16} {name:18} {spread(list(savings), '.1%'):>16} {max(errors):6.1%} "
              f"{f'{share:.0%}' if best > 0.02 else '':>6} {spread(fewer, '.1%'):>16} "
              f"{f'{statistics.mean(row.similarities):.0f}%' if row.similarities else '':>8}"
              f"{', TARGET MISSED' if is_missed else ''}", flush=True)


def check_gain(profkit: str, directory: Path) -> None:
    place = directory / ".build/gain"
    run(ROOT / "tools/branch-trace/build", place / "tracer")
    print(f"\n{'gen-gain':35} {'time saved':>16} {'error':>6} {'share':>6} "
          f"{'fewer instr.':>16} {'similar':>8}")
    for compiler in COMPILERS:
        if compiler.command == str(GCC_16) and not GCC_16.exists():
            print("gcc-16 is left out; scripts/conda-tools installs it")
            continue
        for name in compiler.programs.split():
            trial = Trial(profkit, place, programs.PROGRAMS[name], compiler)
            rows = trial.build_all()
            binaries = [binary for row in rows.values() for binary in row.binaries]
            report(trial, rows, trial.time(binaries))
