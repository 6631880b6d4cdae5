"""Memory follows the size of the result, not the number of inputs or what they claim."""
import resource
from dataclasses import replace
from random import Random

import pytest

from instr.generators.invent import execute, program
from instr.generators.model import IR, TEMPORAL
from instr.generators.raw import raw
from instr.generators.text import text
from instr.merging import corpus
from support.files import corrupt, read, write, write_each
from support.tools import peak_kib, profkit

pytestmark = pytest.mark.unsanitized
MIB = 1 << 20


@pytest.mark.parametrize("form", ["raw", "temporal", "text", "indexed", "cut"])
def test_memory_does_not_grow_with_the_number_of_inputs(form):
    rng = Random(0)
    run = execute(rng, program(rng, 800, IR | TEMPORAL * (form == "temporal")))
    write("in", text(run) if form == "text" else raw(run)[:-8 if form == "cut" else None])
    if form == "indexed":
        profkit("merge", "in", "-o", "in")
    few, many = (peak_kib("merge", "--failure-mode=warn", "-j1", "-o", "out", *["in"] * count)
                 for count in (120, 1200))
    assert many < few + 2048


def test_memory_does_not_grow_with_the_number_of_binaries():
    rng = Random(0)
    run = execute(rng, program(rng, 10))
    run.functions[0] = replace(run.functions[0], counts=[1] * 50000)
    paths = write_each(raw(replace(run, functions=rng.sample(run.functions, 10)))
                       for _ in range(120))
    few, many = (peak_kib("merge", "-j1", "-o", "out", *some) for some in (paths[:40], paths))
    assert many < few + 4096


@pytest.mark.parametrize("name", ["vtable", "vtable.profdata", "temporal.profdata",
                                  "mcdc.proftext"])
def test_damaged_inputs_fit_in_little_memory(name):
    rng = Random(name)
    paths = write_each(corrupt(rng, read(corpus("clang-22/" + name))) for _ in range(1500))
    result = profkit("merge", "-j1", "--failure-mode=warn", "--llvm=22", *paths,
                     limits={resource.RLIMIT_AS: 100 * MIB})
    assert " of 1500 inputs" in result.err and "memory" not in result.err


def test_running_out_of_memory_fails_the_merge_and_never_drops_an_input():
    rng = Random(0)
    path = write("in", raw(execute(rng, program(rng, 15000))))
    words = ["merge", "--failure-mode=warn", "-j2", path, path]
    whole = profkit(*words).data
    results = [profkit(*words, limits={resource.RLIMIT_AS: n * MIB}, status=None)
               for n in [*range(8, 80, 2), 2000]]
    assert {result.status for result in results} == {0, 1}
    for result in results:
        assert "memory" in result.err if result.status else result.data == whole


def test_threads_share_the_memory_of_a_large_raw_file():
    rng = Random(0)
    run = execute(rng, program(rng, 10))
    run.functions[0] = replace(run.functions[0], counts=[1] * 4_000_000)
    inputs = [write("in", raw(run))] * 32
    one, many = (peak_kib("merge", "-j", count, "-o", "out", *inputs) for count in (1, 16))
    assert many < 2 * one


def test_threads_hold_only_slices_of_a_large_indexed_file():
    source = ":ir\n" + "".join(f"f{i}\n1\n2\n{i}\n3\n\n" for i in range(400_000))
    profkit("merge", write("in", source), "-o", "in")
    one, many = (peak_kib("merge", "-j", count, "-o", "out", *["in"] * 16) for count in (1, 16))
    assert many < 2 * one


def test_threads_leave_room_in_a_limited_address_space():
    source = ":ir\n" + "".join(f"f{i}\n1\n2\n{i}\n3\n\n" for i in range(150_000))
    whole = profkit("merge", write("in", source)).data
    assert profkit("merge", "-j64", "in", limits={resource.RLIMIT_AS: 300 * MIB}).data == whole
