"""Seeded heap profiles as YAML or raw, and looking at what a merge made of them."""
import struct

import yaml

from support.files import write
from support.tools import profkit

FIELDS = {"AllocCount": 3, "TotalSize": 2**40, "TotalLifetime": 10**6, "MinSize": 2**32,
          "TotalLifetimeAccessDensity": 12, "DataTypeId": 2**64, "MaxLifetime": 9}


def frame(function, line=1, column=2, inlined=False):
    return {"Function": function, "LineOffset": line, "Column": column, "IsInlineFrame": inlined}


def allocation(*functions, **fields):
    return {"Callstack": [frame(function) for function in functions],
            "MemInfoBlock": fields or {"AllocCount": 1}}


def as_yaml(records=(), **data_accesses):
    document = {"HeapProfileRecords": list(records), "DataAccessProfiles": data_accesses}
    return yaml.safe_dump({key: value for key, value in document.items() if value},
                          explicit_start=True, sort_keys=False)


def invent(rng, nfunctions=12):
    names = [rng.choice([f"f{i}", f"f{i}.llvm.7", f"f{i}.part.1", f"f{i}.__uniq.5", hex(i << 57)])
             for i in range(nfunctions)]
    frames = [frame(rng.choice(names), rng.choice([0, 7, 2**32 - 1]), rng.choice([1, 2**32 - 1]),
                    rng.random() < 0.3) for _ in range(rng.choice([2, 40]))]
    stacks = [[]]
    for _ in range(nfunctions * 3):
        outer = rng.choice(stacks)
        stacks.append(rng.choices(frames, k=rng.randrange(30)) + outer[rng.randrange(9):])

    def copy_of_a_stack():
        return [dict(item) for item in rng.choice(stacks)[:50]]

    records = [{"GUID": name,
                "AllocSites": [{"Callstack": copy_of_a_stack(), "MemInfoBlock": {
                    field: rng.randrange(limit) for field, limit in FIELDS.items()
                    if rng.random() < 0.9}} for _ in range(rng.randrange(4))],
                "CallSites": [{"Frames": copy_of_a_stack()[:3],
                               "CalleeGuids": rng.sample(names, rng.choice([0, 0, 1, 9]))}
                              for _ in range(rng.randrange(3))]} for name in names]
    places = [{"FileName": name, "Line": 3} for name in ["a.c", "/x y/b.h", "é", "it's", ""]]
    sampled = [{**rng.choice([{"Symbol": f"v{i}.llvm.1"}, {"Hash": i}]),
                "AccessCount": rng.randrange(4),
                "Locations": [dict(place) for place in rng.sample(places, rng.randrange(3))]}
               for i in range(rng.randrange(6))]
    return as_yaml(records, SampledRecords=sampled,
                   KnownColdSymbols=rng.sample(["z", "a$b", "true", "c.d"], rng.randrange(4)),
                   KnownColdStrHashes=[rng.randrange(2**64) for _ in range(rng.randrange(9))])


def versions_of(data):
    """The indexed version, and that of the MemProf section. Version 0 starts with an offset."""
    start = int.from_bytes(data[40:48], "little")
    word = int.from_bytes(data[start:start + 8], "little")
    return data[8], 0 if word > start else word


def listing(path):
    return profkit("show", "--memory", path).out


def contents(data):
    """Of an indexed file: its functions by id, and its data accesses."""
    *_, document = yaml.safe_load_all(listing(write("listed", data)))
    return ({record.pop("GUID"): record for record in document.get("HeapProfileRecords", [])},
            document.get("DataAccessProfiles"))


def random_stacks(rng, addresses, count, depth=12):
    """They share outer frames, and some are equal or end where another goes on."""
    stacks = [tuple(rng.choices(addresses, k=2))]
    while len(stacks) < count:
        outer = rng.choice(stacks)[rng.randrange(3):][-depth:]
        stacks.append((*rng.choices(addresses, k=rng.randrange(1 - len(outer[:1]), 6)), *outer))
    return stacks


def raw_dump(like, blocks, stacks):
    """With the version and segments of a real dump of clang 22. Each block is an id, a number to
    measure and a count of buckets. Each stack is an id and its addresses."""
    magic, version, _, segments_at, blocks_at = struct.unpack_from("<5Q", like)
    front = like[48:blocks_at] + struct.pack("<Q", len(blocks)) + b"".join(
        struct.pack("<QI24xQ16xQ72xI8x", key, number % 7 + 1, number, number * 999, nbuckets)
        + b"\x07\x00" * nbuckets for key, number, nbuckets in blocks)
    front += bytes(-len(front) % 8)
    body = front + struct.pack("<Q", len(stacks)) + b"".join(
        struct.pack(f"<{len(stack) + 2}Q", key, len(stack), *stack) for key, stack in stacks)
    return struct.pack("<6Q", magic, version, 48 + len(body), segments_at, blocks_at,
                       48 + len(front)) + body


def raw_of(like, stacks):
    return raw_dump(like, [(i + 1, i, 0) for i in range(len(stacks))], list(enumerate(stacks, 1)))
