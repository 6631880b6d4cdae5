"""Each fuzz target still reaches its parser, and the inputs kept from fuzzing do no harm."""
import os
import shutil

import pytest

from fuzz.run import REGRESSIONS
from fuzz.targets import TARGETS, prepare
from support.files import read, write
from support.tools import profkit


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("prepared"))
    prepare()
    return os.getcwd()


@pytest.fixture
def replay(prepared, tmp_path):
    os.chdir(shutil.copytree(prepared, tmp_path / "copy"))

    def statuses(target, data):
        write(target.file, data)
        results = [profkit(*line.split(), status=None) for line in target.lines.split(";")]
        for line, result in zip(target.lines.split(";"), results):
            report = result.out if line.startswith("check") else ""
            assert result.status == 0 or result.err or report
        return [result.status for result in results]

    return statuses


@pytest.mark.parametrize("name", TARGETS)
def test_a_seed_is_accepted(replay, name):
    assert any(0 in replay(TARGETS[name], seed) for seed in TARGETS[name].seeds() if seed)


@pytest.mark.parametrize("name", sorted({path.stem for path in REGRESSIONS.iterdir()}))
def test_kept_inputs_end_in_a_result_or_a_message(replay, name):
    next(iter(TARGETS[name].seeds()))  # which makes the files that are its own
    for path in REGRESSIONS.glob(f"{name}.*"):
        replay(TARGETS[name], read(path))
