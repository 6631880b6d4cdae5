"""cargo-llvm-cov and grcov with no LLVM tool on the path, and other callers' lines for llvm-cov."""
import os
import re
from pathlib import Path

import pytest

from callers.calling import COVERAGE, DEMO, LLVM_TOOLS, both, record, stand_ins
from support.files import CORPUS, read, write
from support.tools import CONDA, llvm, run

pytestmark = pytest.mark.unsanitized

TESTS = b"#[test]\nfn steps() {\n    assert_eq!(collatz(6) + collatz(7), 24);\n}\n"


@pytest.fixture
def without_llvm():
    """Runs a shell line that finds all the usual programs but LLVM's, and some tools as $TOOLS."""
    folder = Path("programs").absolute()
    folder.mkdir()
    places = [CONDA / "cargo-llvm-cov/bin", *map(Path, os.environ["PATH"].split(":")[::-1])]
    programs = {path.name: path for place in places for path in place.glob("*")}
    for name in (name for name in programs if not name.startswith("llvm-")):
        (folder / name).symlink_to(programs[name])

    def shell(line, tools):
        return run("sh", "-ec", line, cwd="demo", env={
            "PATH": str(folder), "TOOLS": str(tools), "CARGO_NET_OFFLINE": "true",
            "LLVM_COV": f"{tools}/llvm-cov", "LLVM_PROFDATA": f"{tools}/llvm-profdata"}).out

    write("demo/Cargo.toml", '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n')
    write("demo/src/main.rs", read(CORPUS / "demo.rs") + TESTS)
    shell("! command -v llvm-cov && ! command -v llvm-profdata", stand_ins())
    return shell


def test_every_report_of_cargo_llvm_cov(without_llvm):
    assert "main.rs" in without_llvm("cargo llvm-cov --fail-under-lines=10", stand_ins())
    for flags in "--show-missing-lines", "--lcov", "--json", "--codecov", "--text", "--cobertura":
        ours, theirs = (without_llvm(f"cargo llvm-cov report {flags}", tools)
                        for tools in (stand_ins(), LLVM_TOOLS))
        timeless = [re.sub(r'timestamp="\d+"', "", report) for report in (ours, theirs)]
        assert timeless[0] == timeless[1] and len(ours) > 100
    without_llvm("cargo llvm-cov report --html", stand_ins())
    page, = Path("demo/target/llvm-cov/html/coverage").rglob("main.rs.html")
    assert "steps += 1;" in page.read_text()


def test_grcov(without_llvm):
    """Debian's grcov is older than --llvm-path. It asks rustc for the sysroot, and looks there."""
    os.chmod(write("rustc", '#!/bin/sh\n[ "$1" = --print ] && exec pwd\nexec rustc "$@"\n'), 0o755)
    without_llvm("rustc -Cinstrument-coverage src/main.rs -o app; ./app", stand_ins())
    line = ('host=lib/rustlib/$(rustc -vV | sed -n "s/host: //p"); mkdir -p $host;'
            'ln -sfn "$TOOLS" $host/bin; RUSTC=../rustc grcov *.profraw -b app -t lcov | sort')
    ours, theirs = (without_llvm(line, tools) for tools in (stand_ins(), LLVM_TOOLS))
    assert ours == theirs and re.search(r"^DA:\d+,1000$", ours, re.MULTILINE)


CALLERS = {
    "Bazel": "export -instr-profile P -format=lcov -ignore-filename-regex='^/usr/.+' -object B",
    "rules_rust": "export -format=lcov -instr-profile P -ignore-filename-regex=.*external/.+ "
                  "-path-equivalence=.,/root B",
    "Chromium": "export -skip-expansions -skip-functions -num-threads 2 -compilation-dir . "
                "-summary-only -instr-profile P B -object B",
    "Fuchsia": "export -instr-profile P -skip-expansions @list",
    "OSS-Fuzz": "show -instr-profile=P -object=B -line-coverage-gt=0 --show-branches=count "
                "--show-expansions -path-equivalence=/,/ -ignore-filename-regex=.*src/libfuzzer/.*",
    "FuzzBench": "export -format=text -num-threads=1 -region-coverage-gt=0 -skip-expansions B "
                 "-instr-profile=P",
    "rustc": "show --format=text --show-line-counts-or-regions --Xdemangler c++filt "
             "--Xdemangler -n --instr-profile P --object B",
    "Sonar": "show --show-branches=count --instr-profile P B",
}


def test_the_command_lines_of_other_callers():
    write("inputs/list", f"B\n-object B\n-sources\n{CORPUS}/demo.cpp\n")
    run("clang-22", *DEMO, *COVERAGE, "-o", "inputs/B")
    record("inputs/B", "raw")
    llvm("merge", "raw", "-o", "inputs/P")
    for caller, line in CALLERS.items():
        ours, theirs = both(f"llvm-cov {line}", "inputs")
        assert ours.out == theirs.out and len(ours.out) > 500, caller
