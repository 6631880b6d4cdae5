"""The fast path and the threads change nothing in the result."""
from dataclasses import replace
from hashlib import md5
from random import Random

import pytest

from instr.generators.indexed import parse
from instr.generators.invent import execute, program, slide
from instr.generators.model import (CALLS, IR, SIZES, TEMPORAL, Function, Profile, expected_sum)
from instr.generators.raw import name_chunks, raw
from instr.generators.text import text
from instr.merging import merge, merged, weighted
from support.files import read, write, write_each
from support.tools import profkit

pytestmark = pytest.mark.threaded


@pytest.mark.parametrize("seed", range(8))
def test_bytes_depend_on_neither_threads_nor_order(seed):
    rng = Random(seed)
    base = program(rng, 40, IR if seed % 2 else 0, nvtables=20, max_hashes=4)
    binaries = [replace(base, functions=rng.sample(base.functions, 60),
                        vtables=rng.sample(base.vtables, 20), binary_ids=[rng.randbytes(20)])
                for _ in range(4)]
    runs = [execute(rng, rng.choice(binaries)) for _ in range(40)]
    paths = write_each(text(run) if i % 5 == 0 else raw(run, slide=slide(rng))
                       for i, run in enumerate(runs))
    weights = [rng.choice([1, 3, 2**62 if seed > 3 else 9]) for _ in paths]
    words = weighted(paths, weights)
    first = profkit("merge", "--keep-vtable-symbols", "-j1", *words).data
    if seed <= 3:
        assert parse(first).contents() == expected_sum(runs, weights)
    for nthreads in (1, 2, 3, 16):
        rng.shuffle(words)
        assert profkit("merge", "--keep-vtable-symbols", "-j", nthreads, *words).data == first


def test_conflicts_traces_and_messages_follow_the_inputs_and_not_the_threads():
    rng = Random(0)
    binary = program(rng, flags=IR | TEMPORAL)
    other = replace(binary, functions=[replace(f, counts=f.counts + [0]) for f in binary.functions])
    contents = [raw(execute(rng, rng.choice([binary, other]))) for _ in range(200)]
    paths = write_each(data[:-9] if i % 17 == 0 else data for i, data in enumerate(contents))
    results = [profkit("merge", "--failure-mode=all", "-j", n, *paths) for n in (1, 2, 5, 32)]
    assert all(result == results[0] for result in results)
    assert len(parse(results[0].data).traces) == 100 and "used 188 of 200" in results[0].err


def changed(profile, index, **fields):
    functions = list(profile.functions)
    functions[index] = replace(functions[index], **fields)
    return replace(profile, functions=functions)


@pytest.mark.parametrize("version, bits", [(5, 64), (7, 32), (8, 64), (10, 32), (10, 64), (11, 64)])
def test_binaries_with_equal_section_sizes_are_told_apart(version, bits):
    functions = [Function(f"f{i:02}", 100 + i, [i + 1, 1000 + i]) for i in range(11)]
    functions[0].sites = {SIZES: [[(8, 1)]]}
    base = Profile(functions, IR)
    runs = [base, changed(base, 0, sites={CALLS: [[("f01", 1)]]}, name="g00")]
    for i in range(2, len(functions)):
        runs += [changed(base, i, name=f"g{i:02}"), changed(base, i, hash=2**59 + 100 + i)]
    runs.append(replace(base, functions=functions[::-1]))
    contents = [raw(run, version, bits, compress=False) for run in runs]
    contents.append(raw(base, version, bits, compress=False, backwards=True))
    assert len(set(map(len, contents))) == 1
    paths = write_each(contents)
    assert merged("-j1", *paths, *paths).contents() == expected_sum((runs + [base]) * 2)


def test_a_known_layout_does_not_excuse_damaged_names():
    sound = raw(Profile([Function("alpha", 1, [1])]), compress=False)
    paths = write_each([sound, sound.replace(b"alpha", b"alphb"), sound])
    profile, messages = merge("-j1", "--failure-mode=all", *paths)
    assert profile.counts() == {("alpha", 1): [2]} and "in1: malformed" in messages


@pytest.mark.parametrize("nbinaries, ncounters", [(700, 2), (12, 120000)], ids=["many", "large"])
@pytest.mark.parametrize("nthreads", [1, 3])
def test_counts_survive_when_layouts_are_forgotten(nbinaries, ncounters, nthreads):
    runs = [Profile([Function("shared", 1, [i] * ncounters, sites={SIZES: [[(i % 5, 1)]]}),
                     Function(f"own{i}", 2, [i])], IR) for i in range(nbinaries)]
    paths = write_each(map(raw, runs))
    assert merged("-j", nthreads, *paths, *paths).contents() == expected_sum(runs, [2] * nbinaries)


def test_one_file_may_hold_more_layouts_than_are_kept():
    runs = [Profile([Function(f"f{i % 600}", 1, [i])], IR) for i in range(1300)]
    path = write("in", b"".join(map(raw, runs)))
    assert merged("-j2", path, path, path).contents() == expected_sum(runs * 3)


def test_threads_share_sound_name_chunks_and_each_damaged_one_is_reported():
    library = [Function(f"library{i}", i, [1]) for i in range(300)]
    runs = [Profile(library + [Function(f"main{i}", 1, [i])], IR) for i in range(60)]
    chunk = name_chunks([f.name for f in library[100:200]])
    damaged = chunk[:-1] + bytes([chunk[-1] ^ 1])
    paths = write_each(raw(run, per_chunk=100).replace(chunk, chunk if i % 3 else damaged)
                       for i, run in enumerate(runs))
    profile, messages = merge("-j8", "--failure-mode=all", *paths)
    assert profile.contents() == expected_sum([run for i, run in enumerate(runs) if i % 3])
    assert [line.split(": ")[1] for line in messages.splitlines() if "zlib" in line] == paths[::3]


def test_large_inputs_take_the_default_threads():
    rng = Random(0)
    binary = program(rng, 9000)
    runs = [execute(rng, binary) for _ in range(2)]
    contents = [raw(run, slide=slide(rng)) for run in runs]
    assert len(contents[0]) > 1 << 20  # so it is mapped, not read
    paths = write_each(contents)
    paths.append(write("indexed", profkit("merge", paths[0]).data))
    assert merged(*paths * 2).contents() == expected_sum(runs, [4, 2])


def test_threads_share_large_layouts():
    """The binaries are alike in size, so that only their bytes tell them apart."""
    rng = Random(0)
    base = program(rng, 300, nvtables=5)
    binaries = [base, replace(base, functions=rng.sample(base.functions, 300))]
    runs = [execute(rng, binaries[i % 2]) for i in range(4)]
    for run in runs:
        run.functions.append(Function("wide", 1, [rng.randrange(9) for _ in range(97)] * 5500))
    files = [raw(run, slide=slide(rng)) for run in runs]
    damaged = files[0].replace(md5(b"wide").digest()[:8], bytes(8))
    paths = write_each([damaged] * 3 + files * 4 + [damaged])
    words = ["merge", "--failure-mode=warn",
             *weighted(paths, [2**55 if i == 9 else 1 + i for i in range(20)])]
    first = profkit(*words, "-j1")
    assert first.err.count("function name is empty") == 4
    for nthreads in 3, 16:
        assert profkit(*words, "-j", nthreads).data == first.data


@pytest.mark.parametrize("flags, version", [(IR, []), (0, ["--llvm=17"])])
def test_large_indexed_files_are_checked_whole_and_added_in_pieces(flags, version):
    rng = Random(0)
    run = execute(rng, program(rng, 6000, flags, max_hashes=2))
    run.functions += [Function(f"wide{i}", rng.getrandbits(60), [i] * 3000)
                      for i in range(200 if flags else 12)]
    profkit("merge", write("in", raw(run)), "-o", "sound", *version)
    sound = read("sound")
    assert len(sound) > 4 << 20
    at = sound.rindex(b"wide")
    write("damaged", sound[:at] + b"W" + sound[at + 1:])
    words = ["merge", "--failure-mode=warn", *["sound", "damaged", "--weighted-input=3,sound"] * 4]
    first, second = (profkit(*words, "-j", nthreads) for nthreads in (1, 8))
    assert first.err.count("does not match the MD5") == 4
    assert (first.data, first.err) == (second.data, second.err)
