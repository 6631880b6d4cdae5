"""A binary that has enough mappings for threads to share the catalog's work."""
import struct

import pytest

from coverage.mappings import as_container, md5, padded, sections, simple
from support.files import write
from support.tools import profkit


@pytest.mark.threaded
def test_lone_and_repeated_names_keep_their_order():
    _, covmap, record = sections([[simple("f", 1)]])
    names = [b"f%d" % (i if i % 7 else i // 100) for i in range(70000)]
    records = b"".join(padded(struct.pack("<Q", md5(name)) + record[8:]) for name in names)
    listed = sections([[simple("\1".join(name.decode() for name in names), 1)]])[0]
    binary = write("app", as_container(listed, covmap, records))
    words = "cov", "export", "--format=lcov", "--totals=llvm", "--empty-profile", binary
    report = profkit(*words, "-j7").out
    assert report == profkit(*words, "-j1").out
    assert [line.encode()[5:] for line in report.splitlines() if line.startswith("FN:")] == list(
        dict.fromkeys(names))
