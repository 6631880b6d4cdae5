"""Building, installing and the demo."""
import os

import pytest

from cli.sums import sum_in
from support.files import write
from support.tools import PROFKIT, ROOT, run

pytestmark = pytest.mark.unsanitized


def test_the_installed_tree_works_wherever_it_is_moved(tmp_path):
    run("make", "-C", ROOT, "install", f"PREFIX={tmp_path}/first place", env={"MAKEFLAGS": ""})
    os.rename("first place", "moved")
    assert os.path.islink("moved/libexec/profkit/llvm-profdata")
    for program in ("moved/bin/profkit", "moved/libexec/profkit/llvm-profdata"):
        assert sum_in(run(program, "merge", "a", "b").data) == 11


def test_plain_make_names_missing_packages_and_stops(tmp_path):
    os.chmod(write("bin/dpkg-query", '#!/bin/sh\n[ "$3" != libmd-dev ] && echo installed\n'), 0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "MAKEFLAGS": ""}
    assert "apt-get install libmd-dev\n" in run("make", "-C", ROOT, env=env, status=2).err


def test_the_demo_shows_that_the_compiler_uses_the_result():
    shown = run(ROOT / "examples/demo/run", PROFKIT, "demo").out
    assert '"function_entry_count", i64 3}' in shown and '"branch_weights"' in shown
