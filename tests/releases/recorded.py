"""The folders that record.py made, one for each release."""
import json
import os
from pathlib import Path

import pytest

from instr.generators.model import IR
from instr.generators.raw import raw
from instr.merging import single
from support.tools import profkit

FOLDER = Path(__file__).parent
RELEASES = sorted(FOLDER.glob("[0-9]*"))

# In a recorded journal, these stand for the working directory and for the output as it then was.
PLACE, IDENTITY = "<place>", "<identity>"
JOURNALS = "draft", "journal"

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def items(release, name):
    return json.loads((release / f"{name}.json").read_text())


def cases(find):
    """Runs a test with each release, and each name that find(release) gives."""
    found = {release: list(find(release)) for release in RELEASES}
    assert found and all(found.values())
    return pytest.mark.parametrize("release, name", [
        pytest.param(release, name, id=f"{release.name}-{name}")
        for release, names in found.items() for name in names])


def identity_of(path):
    status = os.stat(path)
    return "%d %d %d.%09d" % (status.st_ino, status.st_size, *divmod(status.st_mtime_ns, 10**9))


def run_of(count, ncounters):
    return raw(single([count] + [0] * (ncounters - 1), IR))


def shown(path, name):
    """The JSON of a profile's counts, and then that of its heap profile if it has one."""
    listings = [[], ["--memory"]] if name.startswith("heap") else [[]]
    return [json.loads(profkit("show", "--json", *words, path).out) for words in listings]
