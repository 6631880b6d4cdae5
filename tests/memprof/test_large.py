"""Profiles that are large enough to be read, added and written by parts."""
import struct
from random import Random

import pytest

from memprof.invent import random_stacks, raw_dump, raw_of
from memprof.programs import wide, wide_addresses
from support.files import read, with_word, write
from support.tools import llvm_merge, peak_kib, profkit, refusal

COUNT = 12_000


def large(seed, count=COUNT):
    return raw_of(read(wide().long), random_stacks(Random(seed), wide_addresses(), count))


def on_any_threads(*words):
    one, *others = (profkit("merge", wide().option, *words, "-j", count).data for count in (1, 7))
    assert others == [one]
    return one


@pytest.mark.threaded
@pytest.mark.parametrize("version", [3, 4])
def test_a_large_file_gets_llvms_bytes(version):
    words = [write("raw", large(1)), f"--memprof-version={version}"]
    assert on_any_threads("--llvm=22", *words) == llvm_merge(wide().option, *words).data


@pytest.mark.threaded
def test_records_that_are_not_where_they_are_guessed():
    """Histograms move the blocks, and low addresses pass for counts. Three dumps repeat ids that
    are sparse, in other orders."""
    rng = Random(2)
    stacks = [(rng.getrandbits(48), stack + (5, 9, *stack))
              for stack in random_stacks(rng, wide_addresses(), 6000)]
    shuffled = [rng.sample(stacks, count) for count in (6000, 4000, 5000)]

    def dumps(nbuckets):
        return b"".join(
            raw_dump(read(wide().long), [(key, key >> 20, nbuckets * (key % 3)) for key, _ in some],
                     sorted(some)) for some in shuffled)

    plain = write("plain", dumps(0))
    expected = llvm_merge(wide().option, plain, "--memprof-version=4").data
    assert on_any_threads("--llvm=22", "--memprof-version=4", write("moved", dumps(1))) == expected


@pytest.mark.threaded
def test_each_kind_of_section_holds_the_same():
    raws = [write(f"raw{seed}", large(seed % 2, 4000)) for seed in range(4)]
    results = set()
    for version in 0, 2, 3, 4:
        section = write("section", on_any_threads(*raws[:2], f"--memprof-version={version}"))
        results.add(on_any_threads(section, *raws[2:], section, "--llvm=19"))
    assert len(results) == 1


@pytest.mark.threaded
def test_the_first_fault_is_told():
    def fault(raw):
        messages = {refusal("merge", wide().option, write("bad", raw), "-j", count)
                    for count in (1, 7)}
        assert len(messages) == 1
        return messages.pop()

    def offset_of(raw, index):
        stacks_at, = struct.unpack_from("<Q", raw, 40)
        return stacks_at + 8 + sum(16 + 8 * len(stack) for stack in stacks[:index])

    like, stacks = read(wide().long), random_stacks(Random(3), wide_addresses(), COUNT)
    sound = raw_of(like, stacks)
    at = offset_of(sound, 9000)
    assert f"(offset {at + 16})" in fault(with_word(sound, at + 8, 1 << 30))
    assert "does not contain id: 5001" in fault(
        with_word(with_word(sound, at, 1 << 40), offset_of(sound, 5000), 1 << 41))

    changed = raw_of(like, [stack[::-1] + (1,) if i in (4000, 11000) else stack
                            for i, stack in enumerate(stacks)])
    message = fault(sound + changed + b"no dump")
    assert "different call stack" in message
    assert f"(offset {len(sound) + offset_of(changed, 4000)})" in message

    stacks[7000] = stacks[11000] = tuple(wide_addresses()[:100]) * 164
    first_block, = struct.unpack_from("<Q", like, 32)
    assert f"16384 frames (offset {first_block + 8 + 152 * 7000})" in fault(raw_of(like, stacks))


@pytest.mark.unsanitized
def test_memory_follows_the_result_and_not_the_threads():
    raw = large(4, 30_000)
    words = ["merge", wide().option, *(write(f"raw{i}", raw) for i in range(32)), "-o", "out"]
    assert peak_kib(*words, "-j", 64) < 2 * peak_kib(*words, "-j", 1)
