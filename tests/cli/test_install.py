"""make install gives a tree that stands in for llvm-profdata."""
import os

import pytest

from cli.sums import sum_in
from support.tools import ROOT, run

pytestmark = pytest.mark.unsanitized


def test_the_installed_tree_works_wherever_it_is_moved(tmp_path):
    run("make", "-C", ROOT, "install", f"PREFIX={tmp_path}/first place", env={"MAKEFLAGS": ""})
    os.rename("first place", "moved")
    assert os.path.islink("moved/libexec/profkit/llvm-profdata")
    for program in ("moved/bin/profkit", "moved/libexec/profkit/llvm-profdata"):
        assert sum_in(run(program, "merge", "a", "b").data) == 11
