"""collect around cargo-llvm-cov and nextest, as docs/recipes.md gives it."""
import os
import re
from pathlib import Path

import pytest

from callers.calling import LLVM_TOOLS, shell
from support.files import write
from support.tools import CONDA, PROFKIT, ROOT, refusal

pytestmark = pytest.mark.unsanitized

CARGO_LLVM_COV = CONDA / "cargo-llvm-cov/bin/cargo-llvm-cov"
CARGO_NEXTEST = CONDA / "cargo-nextest/bin/cargo-nextest"

# The last test waits until collect has taken the files of the first, if it is told to.
SOURCE = """
pub fn early() -> u32 {
    1
}
pub fn late() -> u32 {
    2
}
#[test]
fn a() { assert_eq!(early(), 1); }
#[test]
fn b() {
    let wait = "until [ -z $COLLECTED ] || { [ -s $COLLECTED ] && ! ls $D/*.profraw; }; \\
                do sleep 0.05; done";
    std::process::Command::new("sh").args(["-c", wait]).status().unwrap();
    assert_eq!(late(), 2);
}
"""


def test_a_report_under_collect_is_refused():
    err = refusal("collect", "runs", "-o", "out", "--", "cargo", "+stable", "llvm-cov", "nextest")
    assert "--no-report" in err and not os.path.exists("runs")


def in_crate(line, **options):
    folders = [str(Path(tool).parent) for tool in (PROFKIT, CARGO_LLVM_COV, CARGO_NEXTEST)]
    return shell(line, ":".join(folders), cwd="demo", **options, env={
        "LLVM_COV": str(LLVM_TOOLS / "llvm-cov"), "CARGO_NET_OFFLINE": "true",
        "LLVM_PROFDATA": str(LLVM_TOOLS / "llvm-profdata"), "NEXTEST_TEST_THREADS": "1",
        "D": "target/llvm-cov-target"})


def lines_in(lcov):
    return re.findall(r"^DA:.*", lcov, re.MULTILINE)


@pytest.fixture(autouse=True)
def crate():
    write("demo/Cargo.toml", '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n')
    write("demo/src/lib.rs", SOURCE)


def test_the_recipe_gives_the_coverage_of_a_plain_run_each_time():
    recipe = re.search(r"^    D=target/.*?\n\n", (ROOT / "docs/recipes.md").read_text(),
                       re.MULTILINE | re.DOTALL)[0]
    reports = [in_crate(f"export COLLECTED=$D/demo.profdata\n{recipe}").out for _ in range(2)]
    assert not list(Path("demo").rglob("*.profraw"))
    expected = lines_in(in_crate("cargo llvm-cov nextest --lcov").out)
    assert {"DA:3,1", "DA:6,1"} <= set(expected)
    assert [lines_in(report) for report in reports] == [expected] * 2


@pytest.mark.parametrize("line, cause", [
    ("profkit collect runs -o out -- cargo llvm-cov nextest --no-report",
     "wrote no raw profile here"),
    ("COLLECTED=out profkit collect $D -o out -- sh -c 'cargo llvm-cov nextest --lcov'",
     "merged raw profiles itself|not found \\*.profraw"),
], ids=["another directory", "a report in a script"])
def test_a_form_that_loses_coverage_fails(line, cause):
    assert re.search(cause, in_crate(line, status=1).err)
