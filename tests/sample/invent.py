"""Seeded random sample profiles, as text."""
import zlib
from dataclasses import dataclass

NAMES = ["main", "a", "ab", "b", "_ZN4core3fmt5writeEv", "_ZN4core3fmt5write", "parse.llvm.12",
         "helper.__uniq.77", "zeta", "Upper"]
LOCATIONS = ["0", "1", "2", "2.1", "2.300", "3", "7.70000", "65535"]


@dataclass
class Shape:
    contexts: bool = False
    probes: bool = False
    attributes: bool = False
    vtables: bool = False
    stale: bool = False  # some checksums differ between profiles
    huge: bool = False
    locations: tuple = tuple(LOCATIONS)


def count(rng, shape):
    if shape.huge and rng.random() < 0.2:
        return rng.choice([2**63, 2**64 - 1, rng.randrange(2**64)])
    return rng.choice([0, 1, 5, rng.randrange(100), rng.randrange(10**rng.randint(1, 7))])


def some(rng, items, most):
    return rng.sample(items, rng.randint(0, min(most, len(items))))


def targets(rng, shape, names):
    return "".join(f" {name}:{count(rng, shape)}" for name in names)


def body(rng, shape, name, depth):
    """LLVM writes vtables twice at a location with both a line and an inlinee, so none has both."""
    pad = " " * depth
    locations = some(rng, shape.locations, 5)
    for location in locations:
        callees = some(rng, NAMES, rng.choice([0, 1, 4]))
        yield f"{pad}{location}: {count(rng, shape)}{targets(rng, shape, callees)}"
        if shape.vtables and location in ("1", "2.1"):
            yield f"{pad}{location}: vtables{targets(rng, shape, rng.sample('VWXY', 2))}"
    sites = [(location, callee) for location in shape.locations for callee in NAMES[:4]
             if not (shape.vtables and location in ("1", "2.1"))]
    for location, callee in [] if shape.contexts else some(rng, sites, max(0, 4 - depth)):
        yield f"{pad}{location}: {callee}:{count(rng, shape)}"
        yield from body(rng, shape, callee, depth + 1)
    if shape.probes:
        is_stale = shape.stale and rng.random() < 0.2
        yield f"{pad}!CFGChecksum: {zlib.crc32(name.encode()) + is_stale}"
    if shape.attributes and rng.random() < 0.5:
        yield f"{pad}!Attributes: {rng.randrange(1, 8)}"


def contexts(rng, shape):
    """A trie with recursion, and with gaps where a caller has no samples."""
    found = [(name, name) for name in rng.sample(NAMES[:5], 2)]
    for _ in range(rng.randint(0, 30)):
        callee = rng.choice(NAMES[:6])
        found.append((f"{rng.choice(found)[0]}:{rng.choice(shape.locations)} @ {callee}", callee))
    kept = [item for i, item in enumerate(dict.fromkeys(found)) if not i or rng.random() < 0.8]
    return [(f"[{context}]", name) for context, name in kept]


def profile(rng, shape):
    heads = (contexts(rng, shape) if shape.contexts
             else [(name, name) for name in rng.sample(NAMES, rng.randint(1, 7))])
    rng.shuffle(heads)
    lines = []
    for head, name in heads:
        lines += [f"{head}:{count(rng, shape)}:{count(rng, shape)}", *body(rng, shape, name, 1)]
    if shape.attributes:  # LLVM takes "pre-inlined" from its last input alone, so all are
        lines += [f"{'[pre]' if shape.contexts else 'pre'}:1:1"]
        lines += [" !CFGChecksum: 1"] * shape.probes + [" !Attributes: 2"]
    return "\n".join(lines) + "\n"


def any_shape(rng, **fixed):
    flags = {name: rng.random() < 0.4 for name in ["contexts", "probes", "attributes", "vtables"]}
    return Shape(**{**flags, **fixed})


def large_profile(rng, shape, nheads=3000):
    """Enough for several pieces and threads. Nearly all of its contexts lie below one function."""
    names = [f"function_{i}_{'x' * (i % 60)}" for i in range(nheads)]
    if shape.contexts:
        found = [("main", "main")]
        for i in range(nheads):
            callee = rng.choice(NAMES + names[:i + 1:7])
            caller = rng.choice(found[-rng.choice([9, nheads]):])[0]
            is_base = i % 50 == 49 or caller.count("@") > 12
            context = callee if is_base else f"{caller}:{rng.choice(shape.locations)} @ {callee}"
            found.append((context, callee))
        heads = [(f"[{context}]", name) for context, name in dict.fromkeys(found)]
    else:
        heads = [(name, name) for name in names + NAMES]
    lines = []
    for head, name in rng.sample(heads, len(heads) * 9 // 10):
        lines += [f"{head}:{count(rng, shape)}:{count(rng, shape)}", *body(rng, shape, name, 1)]
    return "\n".join(lines) + "\n"
