"""What a profile says, apart from its encoding."""
import hashlib
from dataclasses import dataclass, field

LOOP_ENTRIES, IR, CS, ENTRY_FIRST, DEBUG_INFO, SINGLE_BYTE, ENTRY_ONLY, MEMPROF, TEMPORAL = (
    1 << bit for bit in range(55, 64))
CALLS, SIZES, VTABLES = range(3)
HOT, WARM, MAX_COUNT = 2**64 - 1, 2**64 - 2, 2**64 - 3


def md5(name):
    return int.from_bytes(hashlib.md5(name.encode(errors="surrogateescape")).digest()[:8], "little")


def stored_value(value):
    """A value is a size, a name, or None for a target outside the profiled code."""
    return md5(value) if isinstance(value, str) else value or 0


def pad8(data):
    return data + bytes(-len(data) % 8)


@dataclass
class Function:
    name: str
    hash: int
    counts: list
    bitmap: bytes = b""
    sites: dict = field(default_factory=dict)  # kind: [[(value, count), ...] for each site]
    timestamp: int = 0
    uniformity: bytes = b""


@dataclass
class Profile:
    functions: list
    flags: int = 0
    binary_ids: list = field(default_factory=list)
    vtables: list = field(default_factory=list)
    traces: list = field(default_factory=list)  # (weight, [name, ...])
    ntraces_seen: int = 0
    version: int = 0  # of an indexed file that was read

    def counts(self):
        return {(f.name, f.hash): f.counts for f in self.functions}

    def contents(self):
        """The records, in a form that compares equal whatever their order and encoding."""
        def sites(function):
            return {kind: [sorted((stored_value(v), n) for v, n in site) for site in of_kind]
                    for kind, of_kind in function.sites.items() if of_kind}

        return {(f.name, f.hash): (f.counts, f.bitmap, sites(f)) for f in self.functions}


def expected_sum(profiles, weights=None):
    """The contents of a merge of profiles that have no conflict, overflow or repeated value."""
    total = {}
    for profile, weight in zip(profiles, weights or [1] * len(profiles)):
        for key, (counts, bitmap, sites) in profile.contents().items():
            sums, bits, tallies = total.setdefault(key, (
                [0] * len(counts), bytearray(len(bitmap)),
                {kind: [{} for _ in of_kind] for kind, of_kind in sites.items()}))
            sums[:] = [old + weight * new for old, new in zip(sums, counts)]
            bits[:] = bytes(old | new for old, new in zip(bits, bitmap))
            for kind, of_kind in sites.items():
                for tally, site in zip(tallies[kind], of_kind):
                    for value, count in site:
                        tally[value] = tally.get(value, 0) + weight * count
    return {key: (sums, bytes(bits), {kind: [sorted(tally.items()) for tally in of_kind]
                                      for kind, of_kind in tallies.items()})
            for key, (sums, bits, tallies) in total.items()}
