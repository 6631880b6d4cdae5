"""Seeded pairs of profiles that have something in common, and short ways to write small ones."""
import random
from dataclasses import replace

from instr.generators import invent
from instr.generators.model import IR, Function, Profile
from instr.generators.text import text
from sample import invent as invent_samples
from support.files import write


def counted(path, flags=IR, hashes=None, **counts):
    functions = [Function(name, (hashes or {}).get(name, 1), own) for name, own in counts.items()]
    return write(path, text(Profile(functions, flags)))


def edited(rng, program):
    """The program after some functions were changed, added and removed."""
    def edit(function):
        return rng.choice([function] * 6 + [
            replace(function, hash=function.hash ^ 2),
            replace(function, counts=function.counts + [0]),
            replace(function, name=function.name + "x")])

    return replace(program, functions=[edit(f) for f in program.functions if rng.random() < 0.9])


def instr_pair(rng, flags):
    program = invent.program(rng, flags=flags, max_hashes=2)
    return invent.execute(rng, program), invent.execute(rng, edited(rng, program))


def sample_pair(rng, shape):
    """The second shares its structure with the first, but for an unrelated profile added to it."""
    seed = rng.random()
    first = invent_samples.profile(random.Random(seed), shape)
    return first, first * rng.randrange(3) + invent_samples.profile(rng, shape)
