"""Every test runs in an empty directory of its own, so it names its files by relative paths."""
import os
from itertools import groupby

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support", "instr.generators", "instr.merging", "sample.commands",
                               "gen.running", "callers.calling", "view.profiles")

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None,
                          max_examples=40, suppress_health_check=list(HealthCheck))
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(items):
    """With PROFKIT_CASE_STEP=N, each test runs only every Nth of its cases."""
    step = int(os.environ.get("PROFKIT_CASE_STEP", 1))
    tests = [list(cases) for _, cases in groupby(items, lambda item: item.nodeid.split("[")[0])]
    items[:] = [case for cases in tests for case in cases[::step]]
