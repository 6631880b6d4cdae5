"""No cost is quadratic in any dimension of a heap profile.

Each run takes less than a second of the processor, and a quadratic one ten or more.
"""
import resource
import struct

import pytest

from memprof.invent import raw_of
from memprof.programs import wide, wide_addresses
from support.files import read, write
from support.tools import profkit

LIMITS = {resource.RLIMIT_CPU: 4}

pytestmark = pytest.mark.unsanitized


def test_many_segments():
    """The program's code is mapped again and again, and each copy has a stack."""
    count, raw = 100_000, read(wide().long)
    start, end, bias = struct.unpack_from("<3Q", raw, 56)
    segments = struct.pack("<Q", count) + b"".join(
        struct.pack("<3Q", start + (i << 24), end + (i << 24), bias) + raw[80:120]
        for i in range(count))
    like = raw[:32] + struct.pack("<2Q", 48 + len(segments), 0) + segments
    addresses = wide_addresses()[:500]
    moved = raw_of(like, [(addresses[i % 500] + (i << 24),) for i in range(count)])
    plain = raw_of(raw, [(addresses[i % 500],) for i in range(count)])
    tops = [profkit("top", wide().option, write("raw", data), limits=LIMITS).out
            for data in (moved, plain)]
    assert tops[0] == tops[1]


def test_many_dumps():
    dump = raw_of(read(wide().long), [tuple(wide_addresses()[:3])])
    shown = profkit("show", "--memory", wide().option, write("raw", dump * 50_000), limits=LIMITS)
    assert "AllocCount: 50000\n" in shown.out
