import pytest

from callers.calling import DEMO, record
from support.tools import llvm, run


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A directory with three runs of a real program in raw/, and the first one as old.profdata."""
    program = tmp_path_factory.mktemp("program") / "demo"
    directory = tmp_path_factory.mktemp("runs")
    run("clang-22", *DEMO, "-fprofile-generate", "-ftemporal-profile", "-o", program)
    record(program, *(directory / f"raw/{name}.profraw" for name in "abc"))
    llvm("merge", directory / "raw/a.profraw", "-o", directory / "old.profdata")
    return directory
