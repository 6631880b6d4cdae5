"""Carries profiles from one real release to the next, and compares them with fresh ones."""
import json
import os
import re
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from gen_checks import run
from workloads import programs
from workloads.programs import PROGRAMS, Program

TRACER = Path(__file__).parent.parent / "tools/branch-trace/build"
COMMON = ["-g", "-funique-internal-linkage-names"]
KINDS = {"lines": [*COMMON, "-fdebug-info-for-profiling"],
         "probes": [*COMMON, "-fpseudo-probe-for-profiling"]}
NROUNDS, NGROUPS = 120, 6
NFUNCTIONS, NFILES = 1_000_000, 200

JSON = Program("json", "nlohmann-json3", "", str(programs.HERE / "json_main.cpp"), "-Iinclude")


@dataclass(frozen=True)
class Pair:
    name: str
    program: Program
    suites: tuple[str, str]
    patched: str  # the folder or file that the patch covers


PAIRS = [Pair("lua 5.4.2-5.4.4", PROGRAMS["lua"], ("bullseye", "bookworm"), "src"),
         Pair("lua 5.4.4-5.4.7", PROGRAMS["lua"], ("bookworm", "trixie"), "src"),
         Pair("zstd 1.5.4-1.5.7", PROGRAMS["zstd"], ("bookworm", "trixie"), "lib"),
         Pair("json 3.11.2-3.11.3", JSON, ("bookworm", "trixie"), "include"),
         Pair("sqlite 3.40-3.46", PROGRAMS["sqlite"], ("bookworm", "trixie"), "sqlite3.c")]


def arguments(program: Program, place: Path, purpose: str, nrounds: int) -> list[str]:
    if program is JSON:
        return [str(1 + (purpose == "test")), str(nrounds)]
    return programs.arguments(program, place, purpose, nrounds)


def build(program: Program, tree: Path, name: str, flags: list[str]) -> Path:
    binary = tree / name
    if program is JSON:
        programs.run(["clang++-22", "-O2", program.flags, *flags, program.sources, "-o", binary],
                     tree)
    else:
        programs.build(program, tree, binary, ["clang-22", *flags])
    return binary


def record(profkit: str, program: Program, place: Path, suite: str, kind: str) -> Path:
    """Returns a binary, with its profile from branch records beside it."""
    tree = programs.fetch(program, place, suite)
    binary = tree / f"app-{kind}"
    if not binary.with_suffix(".data").exists():
        build(program, tree, binary.name, KINDS[kind])
        run(place / "tracer/branch-trace", f"--data={binary}.part", binary,
            *arguments(program, place, "train", 2))
        binary.with_suffix(".part").rename(binary.with_suffix(".data"))
    run(profkit, "gen", f"--binary={binary}", f"{binary}.data", "-o", f"{binary}.prof")
    return binary


def figures(profkit: str, *words: object) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(run(profkit, *words, "--json").stdout)
    return result


def flat_similarity(profkit: str, *profiles: Path) -> float:
    """Of each function's lines, whatever the two builds inlined."""
    for profile in profiles:
        run(profkit, "merge", "--convert-sample-profile-layout=flat", profile, "-o",
            f"{profile}.flat")
    return float(figures(profkit, "diff", *(f"{path}.flat" for path in profiles))["similarity"])


def carry(profkit: str, pair: Pair, place: Path, kind: str) -> dict[str, Path]:
    """Prints how well it went, and returns the profiles for the new release."""
    old, new = (record(profkit, pair.program, place, suite, kind) for suite in pair.suites)
    patch = new.with_suffix(".patch")
    with patch.open("w") as file:
        subprocess.run(["diff", "-ruN", *(binary.parent.relative_to(place) / pair.patched
                                          for binary in (old, new))], stdout=file, cwd=place)
    stale, fresh = old.with_suffix(".prof"), new.with_suffix(".prof")
    carried, unpatched = new.with_suffix(".carried"), new.with_suffix(".unpatched")
    words = ["carry", stale, f"--from={old}", f"--to={new}", "-o"]
    kept = figures(profkit, *words, carried, f"--patch={patch}")["fit"]["share"]
    run(profkit, *words, unpatched)
    shares = [figures(profkit, "check", stale, f"--binary={new}")["fit"]["share"], kept,
              *(figures(profkit, "diff", profile, fresh)["similarity"]
                for profile in (stale, unpatched, carried)),
              flat_similarity(profkit, carried, fresh)]
    print(f"{pair.name:19} {kind:7}", *(f"{share:9.1%}" for share in shares), flush=True)
    return {"fresh": fresh, "stale": stale, "carried": carried}


def check_carry(profkit: str, directory: Path) -> None:
    place = prepare(directory)
    print(f"\n{'carry':27} {'stale fit':>9} {'carried':>9}   similarity to fresh (aim 95%)"
          f"\n{'':47}", *(f"{word:>9}" for word in ("stale", "no patch", "carried", "flat")))
    for pair in PAIRS:
        for kind in KINDS:
            carry(profkit, pair, place, kind)


def prepare(directory: Path) -> Path:
    place = directory / ".build/carry"
    if not (place / "tracer").exists():
        run(TRACER, place / "tracer")
    return place


def build_all(profkit: str, pair: Pair, place: Path) -> dict[str, Path]:
    """The new release without a profile, and with each of each kind."""
    tree = programs.fetch(pair.program, place, pair.suites[1])
    flags: dict[str, list[str]] = {"plain": []}
    for kind in KINDS:
        for name, profile in carry(profkit, pair, place, kind).items():
            flags[f"{kind}-{name}"] = [*KINDS[kind], f"-fprofile-sample-use={profile}"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(flags, pool.map(lambda name: build(pair.program, tree, name, flags[name]),
                                        flags)))


def time_rounds(pair: Pair, place: Path, binaries: dict[str, Path],
                nrounds: int) -> dict[str, list[float]]:
    """The builds take turns, so that a slow minute costs them all alike."""
    words = arguments(pair.program, place, "test", 1)
    seconds: dict[str, list[float]] = {name: [] for name in binaries}
    for turn in range(nrounds):
        for name in Random(turn).sample(list(binaries), len(binaries)):
            process = subprocess.Popen([binaries[name], *words], stdout=subprocess.DEVNULL)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds[name].append(usage.ru_utime + usage.ru_stime)
    return seconds


def count_instructions(pair: Pair, place: Path, binary: Path) -> int:
    run("strip", "-g", binary)  # Valgrind cannot read clang's DWARF 5
    report = run("valgrind", "--tool=cachegrind", "--cache-sim=no",
                 "--cachegrind-out-file=/dev/null", binary,
                 *arguments(pair.program, place, "test", 1)).stderr
    return int(re.findall(r"I\s+refs:\s+([\d,]+)", report)[0].replace(",", ""))


def saving_in(seconds: list[float], plain: list[float]) -> str:
    """With its standard error. Noise only ever adds time, so each group gives its fastest run."""
    savings = [1 - min(seconds[i::NGROUPS]) / min(plain[i::NGROUPS]) for i in range(NGROUPS)]
    error = statistics.stdev(savings) / NGROUPS ** 0.5
    return f"{statistics.mean(savings):6.1%} +-{100 * error:.1f}"


def print_gains(pair: Pair, seconds: dict[str, list[float]], counts: dict[str, int]) -> None:
    for kind in KINDS:
        names = [f"{kind}-{name}" for name in ("stale", "carried", "fresh")]
        print(f"{pair.name:19} {kind:7} time saved (stale, carried, fresh):",
              *(saving_in(seconds[name], seconds["plain"]) for name in names), " instructions:",
              *(f"{1 - counts[name] / counts['plain']:6.1%}" for name in names), flush=True)


def check_gain(profkit: str, directory: Path) -> None:
    """Trains on one input, and measures on another."""
    place = prepare(directory)
    print("\ncarry-gain (aim: carried saves 95% of the time that fresh does)")
    for pair in PAIRS:
        binaries = build_all(profkit, pair, place)
        counts = {name: count_instructions(pair, place, path) for name, path in binaries.items()}
        print_gains(pair, time_rounds(pair, place, binaries, NROUNDS), counts)


def make_million(place: Path, version: str) -> Path:
    """One file is compiled, and the others are copies of it with other names. In the new version
    every third function has one more line, and the path differs, and so every suffix."""
    text = "".join(
        f"__attribute__((used)) static int fn000_{i}(int x)\n{{\n"
        + f"    x ^= {i};\n" * (version == "new" and i % 3 == 0)
        + f"    if (x > {i})\n        x = fn000_{max(i - 1, 0)}(x - 1);\n    return x * 3;\n}}\n"
        for i in range(NFUNCTIONS // NFILES))
    source = place / version / "file000.c"
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(text)
    first = source.with_suffix(".o")
    run("clang-22", "-c", *KINDS["lines"], source, "-o", first)
    objects = [first.with_name(f"copy{n}.o") for n in range(NFILES)]
    for n, path in enumerate(objects):
        path.write_bytes(numbered(first.read_bytes(), n))
    run("clang-22", "-fuse-ld=lld", "-shared", *objects, "-o", source.parent / "app")
    for path in objects:
        path.unlink()
    return source


def numbered(content: bytes, n: int) -> bytes:
    return content.replace(b"fn000_", b"fn%03d_" % n).replace(b"file000.c", b"file%03d.c" % n)


def check_million(profkit: str, directory: Path) -> None:
    place = directory / ".build/carry/million"
    old, new = (make_million(place, version) for version in ("old", "new"))
    diff = subprocess.run(["diff", "-u", old, new], capture_output=True).stdout
    names = re.findall(r" t (\S+)", run("nm", "-n", old.with_suffix(".o")).stdout)
    text = "".join(f"{name}:900:10\n 0: 10\n 2: 10\n 3: 9 {callee}:9\n 4: 10\n"
                   for callee, name in zip([names[0], *names], names)).encode()
    for name, content in ("patch", diff), ("text", text):
        (place / name).write_bytes(b"".join(numbered(content, n) for n in range(NFILES)))
    run(profkit, "merge", place / "text", "-o", place / "prof")
    print(f"\n{'carry-million':18} {'seconds':>8} {'MiB':>6}")
    for words in (["check", place / "prof", f"--binary={new.parent}/app"],
                  ["carry", place / "prof", f"--from={old.parent}/app", f"--to={new.parent}/app",
                   f"--patch={place}/patch", "-o", place / "carried", "--fail-under=100"]):
        done = run("/usr/bin/time", "-f", "%e %M", profkit, *words)
        seconds, kib = done.stderr.split()[-2:]
        print(f"{words[0]!s:18} {seconds:>8} {int(kib) / 1024:6.0f}", flush=True)


CHECKS: dict[str, tuple[Callable[[str, Path], None], list[str]]] = {
    "carry": (check_carry, []), "carry-gain": (check_gain, []),
    "carry-million": (check_million, [])}
