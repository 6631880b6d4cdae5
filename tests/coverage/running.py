"""Running profkit under either name, and reading what it writes."""
import json
import os
import re
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import islice
from pathlib import Path

from support.tools import PROFKIT, profkit, run

ORACLE = "llvm-cov-22"
FULL_LISTING = ["-show-branches=count", "-show-mcdc", "-show-expansions", "-use-color",
                "-show-line-counts-or-regions"]
FULL_REPORT = ["-show-mcdc-summary", "-show-instantiation-summary", "-use-color"]


def link(name="llvm-cov"):
    if not os.path.lexists(name):
        os.symlink(PROFKIT, name)
    return Path(name).absolute()


def llvm_cov(*words, **options):
    return run(link(), *words, **options)


def cov(*words, **options):
    return profkit("cov", *words, **options)


def oracle(*words, **options):
    return run(ORACLE, *words, **options)


def same(*words, **options):
    """What both tools print, which must be the same bytes."""
    ours, theirs = llvm_cov(*words, **options), oracle(*words, **options)
    lines = (result.out.replace("],", "],\n").splitlines() for result in (theirs, ours))
    assert ours.data == theirs.data, "\n".join([str(words), *islice(unified_diff(*lines), 24)])
    return ours


def same_in_every_format(*inputs):
    same("report", *FULL_REPORT, *inputs)
    same("show", *FULL_LISTING, *inputs)
    same("export", *inputs)
    return same("export", "-format=lcov", *inputs).out


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in Path(folder).rglob("*") if path.is_file()}


@dataclass
class Traced:
    """One file's record in a tracefile."""
    lines: dict = field(default_factory=dict)
    branches: list = field(default_factory=list)  # (line, count) for each side
    conditions: list = field(default_factory=list)  # (line, size, sense, taken, index)
    functions: dict = field(default_factory=dict)  # name: (line, count)
    totals: dict = field(default_factory=dict)


def read_lcov(text):
    files = {}
    for key, value in re.findall(r"^(\w+):(.*)", text, re.MULTILINE):
        first, _, rest = value.partition(",")
        if key == "SF":
            file = files[value] = Traced()
        elif key == "DA":
            file.lines[int(first)] = int(rest)
        elif key == "BRDA":
            file.branches.append((int(first), int(rest.split(",")[2].replace("-", "0"))))
        elif key == "MCDC":
            file.conditions.append((int(first), *rest.split(",")[:4]))
        elif key == "FN":
            file.functions[rest] = (int(first), None)
        elif key == "FNDA":
            file.functions[rest] = (file.functions[rest][0], int(first))
        else:
            file.totals[key] = int(value)
    return files


def traced(tool, *inputs):
    return read_lcov(tool("export", "-format=lcov", *inputs).out)


def exported(tool, *inputs):
    return json.loads(tool("export", *inputs).out)["data"][0]
