"""Every test runs in an empty directory of its own, so it names its files by relative paths."""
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
