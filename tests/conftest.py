"""Every test runs in an empty directory of its own, so it names its files by relative paths."""
import os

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
    """With PROFKIT_SEED_STEP=N, a test that takes a seed runs for every Nth."""
    step = int(os.environ.get("PROFKIT_SEED_STEP", 1))
    items[:] = [item for item in items
                if not hasattr(item, "callspec") or item.callspec.params.get("seed", 0) % step == 0]
