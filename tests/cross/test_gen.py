"""gen, for binaries of both instruction sets and every kind of recording."""
from random import Random

import pytest

from cross.machines import all_same_everywhere, same_everywhere
from fuzz.targets import SMALL
from gen import recordings as perf
from gen import walks
from gen.running import KINDS, PLAIN_CONTEXTS, build, summary_in
from support.files import write

BIAS = 0x5555_0000_0000


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_recordings(kind, target):
    code = walks.Code(build("app", kind, *SMALL, f"--target={target}-linux-gnu"))
    rng = Random(5)
    samples = [walks.disturb(code, rng, sample) if rng.random() < 0.2 else sample
               for sample in walks.walk(code, rng, 300)]
    write("stacks", walks.script(code, samples, stacks=True, bias=BIAS))
    write("branches", walks.script(code, samples))
    for name, fields in ("data", perf.USUAL), ("addresses", perf.IP | perf.TID):
        event = perf.Event(fields)
        records = [event.mapping(code, 0, path="/opt/app"), *map(event.sample, samples)]
        write(name, perf.as_file([event], perf.compressed(records, False)))
    for recording in "stacks -j2", "branches --use-md5", "data --format=text", "addresses":
        _, nused, _ = summary_in(same_everywhere(f"gen --binary=app -o out {recording}").err)
        assert nused > 200
    all_same_everywhere(f"""
        gen --binary=app stacks --partial -o part
        gen --binary=app part part {' '.join(PLAIN_CONTEXTS)} --show-density -o out""")
