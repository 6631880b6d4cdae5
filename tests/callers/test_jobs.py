"""Whole jobs, from an instrumented build to a report or optimized code, with either merger."""
import os
import re
import signal
from pathlib import Path

import pytest

from callers.calling import (COVERAGE, DEMO, LLVM_TOOLS, both, record, same_profile, shell,
                             stand_ins)
from instr.generators.indexed import parse
from support.files import CORPUS, read, write
from support.tools import CONDA, run

pytestmark = pytest.mark.unsanitized

RUST = CORPUS / "demo.rs"
RUNS = [f"inputs/{name}.profraw" for name in "abc"]

CARGO_LLVM_COV = CONDA / "cargo-llvm-cov/bin/cargo-llvm-cov"


def same_text(line):
    ours, theirs = both(line, "inputs")
    assert (ours.out, ours.err) == (theirs.out, "")
    return ours.out


def line_counts(lcov, source):
    """By the text of each line."""
    lines = Path(source).read_text().splitlines()
    return {lines[int(number) - 1].strip(): int(count)
            for number, count in re.findall(r"^DA:(\d+),(\d+)", lcov, re.MULTILINE)}


def test_rust_coverage_through_llvm_cov_and_grcov():
    write("inputs/demo.rs", read(RUST))
    run("rustc", "-Cinstrument-coverage", "inputs/demo.rs", "-o", "inputs/demo")
    record("inputs/demo", *RUNS)
    lcov = same_text("llvm-profdata merge -sparse *.profraw -o out;"
                     "llvm-cov export -format=lcov -instr-profile=out demo")
    counts = line_counts(lcov, RUST)
    assert (counts["let mut steps = 0;"], counts["v + 1"]) == (3000, 1)

    # Debian's grcov is older than --llvm-path. It asks rustc for the sysroot, and looks there.
    os.chmod(write("rustc", '#!/bin/sh\n[ "$1" = --print ] && exec pwd\nexec rustc "$@"\n'), 0o755)
    grcov = ('host=lib/rustlib/$(rustc -vV | sed -n "s/host: //p"); mkdir -p $host;'
             'ln -sfn "$TOOLS" $host/bin;'
             'RUSTC=../rustc grcov *.profraw -b demo -t lcov | grep ^DA:')
    assert line_counts(same_text(grcov), RUST) == counts
    # LLVM 22 refuses a profile that an older compiler left behind, so this shows who merges.
    write("ours/stale.profraw", read(CORPUS / "clang-14/fe.profraw"))
    assert line_counts(shell(grcov, stand_ins(), cwd="ours").out, RUST) == counts
    shell(grcov, LLVM_TOOLS, cwd="ours", status=1)


def test_cargo_llvm_cov():
    write("inputs/Cargo.toml",
          '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n')
    source = write("inputs/src/main.rs", read(RUST) + b"#[test]\nfn steps() {\n"
                   b"    assert_eq!(collatz(6) + collatz(7), 24);\n}\n")
    lcov = same_text('LLVM_PROFDATA="$TOOLS/llvm-profdata" LLVM_COV="$TOOLS/llvm-cov" '
                     f"{CARGO_LLVM_COV} llvm-cov --offline --lcov --output-path report >log "
                     "2>&1 || cat log >&2; grep -v ^SF: report | grep -v ^FN")
    assert line_counts(lcov, source)["steps += 1;"] == 24
    versions = [parse(read(next(Path(place).rglob("*.profdata")))).version
                for place in ("ours", "theirs")]
    assert versions == [12, 13]  # so each was merged by its own tool


def test_rust_pgo():
    os.mkdir("inputs")
    run("rustc", "-O", "-Cprofile-generate", RUST, "-o", "demo")
    record("./demo", *RUNS)
    # rustc only warns of a profile that it cannot use.
    code = same_text("llvm-profdata merge -o ../merged.profile *.profraw;"
                     f'rustc -O -Cprofile-use="$(dirname "$PWD")/merged.profile" {RUST} '
                     "-Cllvm-args=-pgo-warn-missing-function --emit=llvm-ir=- | grep '^!'")
    assert '"function_entry_count", i64 3000}' in code and '"branch_weights"' in code


def test_clangs_two_stage_context_sensitive_pgo():
    clang = " ".join(["clang-22", *map(str, DEMO), "-O2"])
    os.mkdir("inputs")
    run(*clang.split(), "-fprofile-generate", "-o", "first")
    record("./first", *RUNS)
    code = same_text(f"""
        llvm-profdata merge -o first.profdata *.profraw
        {clang} -fprofile-use=first.profdata -fcs-profile-generate=second -o demo
        ./demo; ./demo 1 2 3 4 5 6
        llvm-profdata merge -o both.profdata second first.profdata
        {clang} -fprofile-use=both.profdata -Wno-unused-command-line-argument -S -emit-llvm -o -""")
    assert same_profile("both.profdata").startswith("# CSIR level")
    assert '"CSProfileSummary"' in code and '"branch_weights"' in code


def test_mcdc_that_takes_two_runs_to_reach():
    source = write("decide.c", "int main(int argc, char **argv) {\n"
                               "    return argc > 1 && argc < 5 ? 0 : argv == 0;\n}\n")
    run("clang-22", *COVERAGE, "-fcoverage-mcdc", source, "-o", "app")
    record("./app", *RUNS)
    for files, share in ("a", 0), ("ab", 50), ("abc", 100):
        assert f"MC/DC Coverage for Decision: {share}.00%" in same_text(
            f"llvm-profdata merge -sparse [{files}].profraw -o out;"
            "llvm-cov show --show-mcdc -instr-profile=out ../app")


def test_continuous_mode_keeps_the_counts_of_killed_processes():
    source = write("killed.c", "#include <signal.h>\nvolatile int sum;\nint main(void) {\n"
                               "    for (int i = 0; i < 70; i++)\n        sum += i;\n"
                               "    raise(SIGKILL);\n}\n")
    run("clang-22", *COVERAGE, "-fprofile-continuous", source, "-o", "app")
    for name in "own-%p", "pool-%m", "pool-%m":
        run("./app", env={"LLVM_PROFILE_FILE": f"inputs/{name}%c.profraw"}, status=-signal.SIGKILL)
    lcov = same_text("llvm-profdata merge *.profraw -o out;"
                     "llvm-cov export -format=lcov -instr-profile=out ../app")
    assert line_counts(lcov, source)["sum += i;"] == 210
