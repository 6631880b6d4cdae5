"""Carries profiles from one real release to the next, and compares them with fresh ones."""
import json
import os
import re
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gen_checks import run, seconds_for
from workloads import programs
from workloads.programs import PROGRAMS, Program

TRACER = Path(__file__).parent.parent / "tools/branch-trace/build"
COMMON = ["-g", "-funique-internal-linkage-names"]
KINDS = {"lines": [*COMMON, "-fdebug-info-for-profiling"],
         "probes": [*COMMON, "-fpseudo-probe-for-profiling"]}
NROUNDS = 31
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
