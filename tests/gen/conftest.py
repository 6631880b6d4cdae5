import shutil

import pytest

from gen import walks
from gen.running import Workshop


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("workshop"))


@pytest.fixture
def code(workshop):
    return walks.Code(shutil.copy(workshop.usual("dwarf")[0], "app"))
