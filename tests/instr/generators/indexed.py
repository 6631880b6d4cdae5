"""A reader of indexed profiles that goes through the hash table, and a writer of the oldest."""
import io
import struct

from .model import TEMPORAL, Function, Profile, md5, pad8, stored_value
from .raw import value_block

MAGIC = 0x8169666f72706cff


def _words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def old_indexed(profile, version):
    """Versions 1 to 3, which have no summary, with every name in one bucket."""
    by_name = {}
    for f in profile.functions:
        data = _words(f.hash, *[len(f.counts)] * (version >= 2), *f.counts)
        if version >= 3:
            data += value_block(f.sites, lambda kind, value: stored_value(value))
        by_name[f.name] = by_name.get(f.name, b"") + data
    chain = pad8(struct.pack("<H", len(by_name)) + b"".join(
        _words(md5(name), len(name.encode()), len(data)) + name.encode() + data
        for name, data in by_name.items()))
    header = _words(MAGIC, version | profile.flags, 0, 0, 40 + len(chain))
    return header + chain + _words(1, len(by_name), 40)


class _Stream(io.BytesIO):
    def take(self, layout):
        return struct.unpack("<" + layout, self.read(struct.calcsize("<" + layout)))

    def word(self):
        return self.take("Q")[0]

    def words(self):
        return list(self.take(f"{self.word()}Q"))

    def padded(self, nbytes):
        return self.read(nbytes + -nbytes % 8)[:nbytes]


def _read_function(stream, name, version):
    function = Function(name, stream.word(), stream.words())
    if version >= 14:
        function.bitmap = stream.padded(stream.word())
        function.uniformity = stream.padded(stream.word())
    elif version >= 11:
        function.bitmap = bytes(stream.words())
    start = stream.tell()
    nbytes, nkinds = stream.take("II")
    for _ in range(nkinds):
        kind, nsites = stream.take("II")
        function.sites[kind] = [[stream.take("QQ") for _ in range(count)]
                                for count in stream.padded(nsites)]
    assert stream.tell() == start + nbytes
    return function


def parse(data):
    """Versions 4 to 14. Names in values and traces stay MD5s."""
    stream = _Stream(data)
    magic, word, _, _, table_at, _, ids_at, traces_at = stream.take("8Q")
    assert magic == MAGIC
    version = word & 0xffffffff
    profile = Profile([], word - version, version=version)
    stream.seek(table_at)
    nbuckets, nnames = stream.take("QQ")
    for bucket, chain_at in enumerate(stream.take(f"{nbuckets}Q")):
        stream.seek(chain_at)
        for _ in range(stream.take("H")[0] if chain_at else 0):
            key, name_nbytes, data_nbytes = stream.take("QQQ")
            name = stream.read(name_nbytes).decode(errors="surrogateescape")
            assert key == md5(name) and key % nbuckets == bucket
            end = stream.tell() + data_nbytes
            while stream.tell() < end:
                profile.functions.append(_read_function(stream, name, version))
            nnames -= 1
    assert nnames == 0 and len(profile.counts()) == len(profile.functions)
    if version >= 9:
        stream.seek(ids_at)
        end = ids_at + 8 + stream.word()
        while stream.tell() < end:
            profile.binary_ids.append(stream.padded(stream.word()))
    if version >= 10 and profile.flags & TEMPORAL:
        stream.seek(traces_at)
        ntraces, profile.ntraces_seen = stream.take("QQ")
        profile.traces = [(stream.word(), stream.words()) for _ in range(ntraces)]
    return profile
