import pytest

from instr.generators.model import IR
from instr.generators.raw import raw
from instr.merging import single
from support.files import write


@pytest.fixture(autouse=True)
def three_inputs(in_own_directory):
    """Files a, b and c give f the counts 1, 10 and 100, so a sum tells which were merged."""
    for name, count in [("a", 1), ("b", 10), ("c", 100)]:
        write(name, raw(single([count], IR)) + raw(single([0], IR, name="idle")))
