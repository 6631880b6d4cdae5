"""Seeded random programs, and runs of them."""
from dataclasses import replace

from .model import CALLS, CS, IR, SINGLE_BYTE, SIZES, TEMPORAL, VTABLES, Function, Profile

NAME_FORMS = ["f{}", "_ZN3app4work{}Ev", "src/file.c;local{}", "lib.c:static{}",
              "measure_größe{}", "-[View draw{}:]", "_R" + "NvCs7qp2U7fqm6G_7mycrate" * 6 + "{}"]


def program(rng, nfunctions=12, flags=IR, version=10, nvtables=3, prefix="", max_hashes=1):
    """A profile with zero counts and empty sites, holding what raw `version` can."""
    vtables = [f"_ZTV{prefix}{rng.randrange(10**6)}C{i}" for i in range(nvtables) if version >= 10]
    kinds = [CALLS, SIZES] + [VTABLES] * bool(vtables)
    functions = []
    for i in range(nfunctions):
        name = prefix + rng.choice(NAME_FORMS).format(i)
        for _ in range(rng.randint(1, max_hashes)):
            # A front-end hash is small, which keeps the rules about versions out of play.
            code = rng.getrandbits(60 if flags & IR else 36)
            function = Function(name, code | (rng.getrandbits(1) << 60 if flags & CS else 0),
                                [0] * rng.choice([1, 1, 2, 3, 5, 9, 37]))
            if version >= 9 and rng.random() < 0.3:
                function.bitmap = bytes(rng.choice([1, 2, 8, 11]))
            function.sites = {kind: [[]] * rng.choice([1, 2, 9])
                              for kind in kinds if rng.random() < 0.25}
            functions.append(function)
    rng.shuffle(functions)
    return Profile(functions, flags, [rng.randbytes(rng.choice([8, 16, 20]))], vtables)


def small_count(rng):
    return rng.choice([0, 1, 1, 2, rng.randrange(100), rng.randrange(10**9)])


def execute(rng, binary, count=small_count):
    """One run of a program."""
    targets = {CALLS: sorted({f.name for f in binary.functions})[:6] + [None],
               SIZES: [0, 1, 8, 9, 16, 513], VTABLES: binary.vtables[:6] + [None]}
    times = rng.sample(range(1, 10**6), len(binary.functions))

    def site(kind):
        values = rng.sample(targets[kind], rng.randint(0, min(4, len(targets[kind]))))
        return [(value, max(count(rng), 1)) for value in values]

    def one(function, time):
        if rng.random() < 0.25:
            return function
        counts = [count(rng) for _ in function.counts]
        return replace(
            function, counts=[min(n, 1) for n in counts] if binary.flags & SINGLE_BYTE else counts,
            bitmap=rng.randbytes(len(function.bitmap)),
            sites={kind: [site(kind) for _ in sites] for kind, sites in function.sites.items()},
            timestamp=time if binary.flags & TEMPORAL else 0)

    return replace(binary, functions=list(map(one, binary.functions, times)))


def slide(rng):
    return rng.randrange(1 << 16) << 12
