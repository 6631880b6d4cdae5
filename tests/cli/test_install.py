"""Building and the demo. tests/packages has installing."""
import os

import pytest

from support.files import write
from support.tools import PROFKIT, ROOT, run

pytestmark = pytest.mark.unsanitized


def test_plain_make_names_missing_packages_and_stops(tmp_path):
    os.chmod(write("bin/dpkg-query", '#!/bin/sh\n[ "$3" != libmd-dev ] && echo installed\n'), 0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "MAKEFLAGS": ""}
    assert "apt-get install libmd-dev\n" in run("make", "-C", ROOT, env=env, status=2).err


def test_the_demo_shows_that_the_compiler_uses_the_result():
    shown = run(ROOT / "examples/demo/run", PROFKIT, "demo").out
    assert '"function_entry_count", i64 3}' in shown and '"branch_weights"' in shown
