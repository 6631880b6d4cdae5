"""The command lines of real build systems and coverage tools, and the text that they parse."""
import re
from pathlib import Path

import pytest

from callers.calling import LLVM_TOOLS, both, shell, stand_ins
from support.files import read, write

LIST = "ls raw/* >list; "
EACH = ("ls raw | sed s/.profraw// | xargs -P 10 -I X "
        "llvm-profdata merge -o X.part {} raw/X.profraw; ls *.part >list; ")

# Each line makes out, and counts so many runs.
MERGES = {
    "cargo-llvm-cov": (3, LIST + "llvm-profdata merge -sparse -f list -o out"),
    "cargo-llvm-cov with flags": (
        3, LIST + "llvm-profdata merge -sparse -f list -o out -failure-mode=all --num-threads=1"),
    "grcov": (4, "ls raw/* old.profdata | llvm-profdata merge -f - -sparse -o out --num-threads 1"),
    "cargo-pgo, Firefox, LLVM's CMake": (3, "llvm-profdata merge -o out raw/*; test -s out"),
    "cargo-fuzz": (3, "llvm-profdata merge -sparse raw -o out"),
    "rustc's own build": (3, "llvm-profdata merge -o out raw"),
    "Chromium coverage": (3, EACH.format("") + "llvm-profdata merge -o out -f list"),
    "Chromium sparse coverage": (
        3, EACH.format("--sparse") + "llvm-profdata merge -o out -sparse=true -f list"),
    "Chromium PGO": (3, "llvm-profdata merge -o indexed.profraw --temporal-profile-max-trace-length"
                        " 5 raw/*; llvm-profdata merge -o out indexed.profraw"),
    "OSS-Fuzz": (4, "llvm-profdata merge -j=1 -sparse raw/*.profraw -o target.profdata;"
                    "llvm-profdata merge -sparse *.profdata -o out"),
    "FuzzBench": (4, "cp old.profdata out; llvm-profdata merge -sparse raw/* out -o out"),
    "Bazel coverage": (3, '"$TOOLS/llvm-profdata" merge -output out raw/*.profraw'),
    "Bazel FDO": (2, "llvm-profdata merge -o one raw/b.profraw;"
                     "llvm-profdata merge -o out one old.profdata"),
    "CPython": (3, 'for f in raw/*; do mv $f code-${f#raw/}.profclangr; done;'
                   'test -x "$TOOLS/llvm-profdata";'
                   '"$TOOLS/llvm-profdata" merge -output="$PWD/out" "$PWD"/*.profclangr'),
    "WebKit": (9, "llvm-profdata merge --sparse raw/a.profraw --weighted-input 3,old.profdata "
                  "--weighted-input 5,old.profdata --output out"),
    "Swift PM": (3, "llvm-profdata merge -sparse raw/* -o out"),
    "Fuchsia": (3, LIST + "llvm-profdata merge --sparse --output out --failure-mode=any "
                          "--num-threads 1 @list"),
    "CMake module": (3, "llvm-profdata merge -o out -sparse raw/*"),
}


def listing_of(path):
    """With the traces sorted, since LLVM's order of them follows its threads."""
    line = f"llvm-profdata show --all-functions --counts --ic-targets --memop-sizes {path}"
    traces = shell(f"llvm-profdata show --temporal-profile-traces {path} | sort", LLVM_TOOLS)
    return shell(line, LLVM_TOOLS).out, re.findall(r"^    .*", traces.out, re.MULTILINE)


@pytest.mark.parametrize("nruns, line", MERGES.values(), ids=MERGES)
def test_a_merge(runs, nruns, line):
    ours, theirs = both(line, runs)
    assert (ours.out, ours.err) == (theirs.out, theirs.err) == ("", "")
    listing = listing_of("ours/out")
    assert listing == listing_of("theirs/out") and f", {700 * nruns} ] (70.00%)" in re.sub(
        " +", " ", listing[0])


def test_cargo_pgo_gets_the_same_bytes_from_the_same_runs(runs):
    """It names the profile by a hash of them, so any change would rebuild everything."""
    digests = {shell(f"llvm-profdata merge -o out {runs}/raw/*; md5sum out", stand_ins()).out
               for _ in range(5)}
    assert len(digests) == 1


@pytest.mark.parametrize("flags, status", [("", 1), ("--failure-mode=any", 1),
                                           ("--failure-mode=all", 0), ("--failure-mode=warn", 0)])
def test_the_status_singles_out_a_bad_file(runs, flags, status):
    """Chromium and Fuchsia drop files by it, and Firefox retries."""
    ours, theirs = both("head -c 500 raw/b.profraw >raw/cut; cp old.profdata out;"
                        f"llvm-profdata merge {flags} -o out raw/a.profraw raw/c.profraw raw/cut",
                        runs, status=status)
    assert all(map(str.startswith, ours.err.splitlines(), theirs.err.splitlines()))
    assert listing_of("ours/out") == listing_of("theirs/out")
    assert (read("ours/out") == read("ours/old.profdata")) == bool(status)


@pytest.mark.parametrize("line, status", [
    ("touch empty; llvm-profdata merge -o out empty; llvm-profdata show out", 0),
    ("touch list; llvm-profdata merge -o out -f list", 1),
    ("llvm-profdata merge -o out --failure-mode=all raw missing", 1),
    ("echo started >raw/log; llvm-profdata merge -o out raw", 1),
    ("echo started >log; llvm-profdata merge -o out --failure-mode=warn log", 0),
    ("llvm-profdata merge -o /dev/null raw", 0),
    ("llvm-profdata merge -o - raw >out; llvm-profdata show out", 0),
])
def test_edges_that_callers_rely_on(runs, line, status):
    ours, theirs = both(line, runs, status=status)
    assert ours.out == theirs.out and bool(ours.err) == bool(theirs.err)


def test_chromium_does_not_take_an_overflow_for_a_bad_profile():
    write("inputs/big", f":ir\nf\n1\n1\n{2**63}\n")
    for result in both("llvm-profdata merge -o out big big big 2>&1", "inputs"):
        assert "big: f: counter overflow" in result.out and "Counter overflow" not in result.out


def test_chromium_learns_of_an_invalid_profile():
    write("inputs/twice", ":ir\nf\n1\n1\n5\n1\n1\n1\n2\n8:1\n8:2\n")
    for result in both("llvm-profdata merge -o out twice 2>&1", "inputs"):
        assert "invalid profile created" in result.out


@pytest.mark.parametrize("line, pattern", [
    ("show -topn 1000 out", r"^Maximum internal block count: \d{4,}$"),
    ("show out", r"^Total functions: [1-9]\d*\nMaximum function count: [1-9]\d*$"),
    ("show --all-functions --value-cutoff=10 out | c++filt -n", r"^  collatz\(int\):$"),
    ("show --binary-ids raw/a.profraw 2>&1", r"^Binary IDs: ?\n[0-9a-f]{16,}\n\Z"),
    ("overlap old.profdata out", r"Edge profile overlap: [\d.]+%\n +Edge profile base count sum: "
                                 r"\d+\n +Edge profile test count sum: \d+$"),
], ids=["Chromium", "scripts", "WebKit", "Fuchsia", "overlap"])
def test_text_that_callers_parse(runs, line, pattern):
    ours, theirs = both(f"llvm-profdata merge -o out raw/*; llvm-profdata {line}", runs)
    assert (ours.out, ours.err) == (theirs.out, "") and re.search(pattern, ours.out, re.MULTILINE)


@pytest.mark.parametrize("tool", ["llvm-profdata", "llvm-profgen"])
@pytest.mark.parametrize("picker", [
    "awk '/LLVM version/ { print $NF }'", "grep -o 'version [0-9]*'",
    r"head -n 1 | grep -oE '[0-9]+\.[0-9]+\.[0-9]+'", "head -n 2 | grep -c 'LLVM version 22'"])
def test_scripts_find_the_release_in_the_version(tool, picker):
    ours, theirs = (re.sub(r"(?<=\.)\d+", "N", result.out)
                    for result in both(f"{tool} --version | {picker}"))
    assert ours == theirs != ""


def test_cmake_takes_the_tool_from_a_variable_or_the_path(runs):
    write("CMakeLists.txt", f"""cmake_minimum_required(VERSION 3.20)
        project(training NONE)
        find_program(LLVM_PROFDATA llvm-profdata)
        add_custom_target(version ALL COMMAND ${{LLVM_PROFDATA}} --version)
        add_custom_target(merge ALL COMMAND ${{LLVM_PROFDATA}} merge -o out {runs}/raw)""")
    variable = f"-DLLVM_PROFDATA={stand_ins()}/llvm-profdata"
    for place, flag, tools in ("given", variable, LLVM_TOOLS), ("found", "", stand_ins()):
        assert "profkit" in shell(f"cmake -B {place} {flag} >log; cmake --build {place}", tools).out
        assert "collatz" in listing_of(Path(place, "out"))[0]
