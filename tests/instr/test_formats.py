"""Every version of every encoding, against the independent writers and reader."""
import struct
from random import Random

import pytest
from hypothesis import given, strategies as st

from instr.generators.indexed import old_indexed, parse
from instr.generators.invent import execute, program, slide
from instr.generators.model import (CS, ENTRY_FIRST, ENTRY_ONLY, IR, LOOP_ENTRIES, SINGLE_BYTE,
                                    TEMPORAL, Function, Profile, expected_sum, md5)
from instr.generators.raw import raw
from instr.generators.text import text
from instr.merging import merged, single, weighted
from support.files import RESAVINGS, write, write_each
from support.tools import ROOT, llvm, llvm_merge, profkit, refusal

WRITERS = {4: 5, 5: 10, 6: 11, 7: 14, 8: 15, 9: 16, 10: 17, 11: 18, 12: 19, 13: 22, 14: 23}
OLD_FILES = sorted((ROOT.parent / "shared/corpus/llvm").glob("compat.profdata.v*"))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("version", range(4, 12))
def test_raw_runs_add_up(version, bits, order):
    rng = Random(f"{version}{bits}{order}")
    binary = program(rng, 20, version=version, max_hashes=2)
    runs = [execute(rng, binary) for _ in range(4)]
    paths = write_each(raw(run, version, bits, order, slide(rng), compress=i < 3, per_chunk=7,
                           padding=24 * (i == 2)) for i, run in enumerate(runs))
    weights = [1, 7, 1, 2**20]
    profile = merged(*weighted(paths, weights))
    assert profile.contents() == expected_sum(runs, weights)
    assert profile.flags == IR
    if version >= 6:
        assert profkit("show", "--binary-ids", paths[0]).out.endswith(
            f"Binary IDs: \n{binary.binary_ids[0].hex()}\n")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [32, 64])
def test_llvm_agrees_with_the_raw_writer(bits, order):
    rng = Random(bits)
    run = execute(rng, program(rng, 30, nvtables=3 * (order == "<")))
    run.functions = [f for f in run.functions if order == "<" or not f.sites]
    path = write("in", raw(run, 10, bits, order, slide(rng)))
    assert parse(llvm_merge(path).data).contents() == run.contents()


@pytest.mark.parametrize("version", range(4, 12))
def test_a_file_may_hold_several_profiles(version):
    rng = Random(version)
    first, second = (program(rng, version=version, prefix=prefix) for prefix in "ab")
    first.binary_ids, second.binary_ids = [b"a" * 8], [b"b" * 16]
    runs = [execute(rng, binary) for binary in (first, second, first)]
    parts = [raw(run, version, slide=slide(rng)) for run in runs]
    path = write("in", parts[0] + parts[1] + bytes(64) + parts[2] + bytes(8))
    assert merged(path, path).contents() == expected_sum(runs * 2)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("flags", [
    0, IR | CS, IR | ENTRY_FIRST, IR | LOOP_ENTRIES, SINGLE_BYTE, IR | SINGLE_BYTE | ENTRY_ONLY,
    IR | TEMPORAL, IR | TEMPORAL | SINGLE_BYTE], ids=lambda flags: f"{flags >> 55:09b}")
def test_every_kind_of_instrumentation_keeps_its_flags(flags, order):
    rng = Random(flags)
    binary = program(rng, flags=flags)
    runs = [execute(rng, binary) for _ in range(3)]
    profile = merged(*write_each(raw(run, order=order) for run in runs))
    assert (profile.flags, profile.contents()) == (flags, expected_sum(runs))
    calls = [sorted((f.timestamp, md5(f.name)) for f in run.functions if f.timestamp)
             for run in runs]
    assert profile.traces == [(1, [name for _, name in one]) for one in calls if one]


@pytest.mark.parametrize("version", WRITERS)
def test_each_indexed_version_is_written_and_read_back(version):
    rng = Random(version)
    raw_version = 10 if version >= 12 else 9 if version == 11 else 8
    flags = IR | (CS if version >= 5 else 0) | (TEMPORAL if version >= 10 else 0)
    run = execute(rng, program(rng, 70, flags, raw_version, max_hashes=2))
    release = f"--llvm={WRITERS[version]}"
    data = profkit("merge", release, write("in", raw(run, raw_version))).data
    profile = parse(data)
    assert (profile.version, profile.flags, profile.contents()) == (version, flags, run.contents())
    assert profile.binary_ids == (run.binary_ids if version >= 9 else [])
    again = merged(write("out", data))
    assert (again.version, again.contents()) == (version, run.contents())
    assert (again.traces, again.binary_ids) == (profile.traces, profile.binary_ids)
    if version <= 13:
        words = ["show", "--all-functions", "--counts", "--ic-targets", "--memop-sizes", "out"]
        assert profkit(*words).out == llvm(*words).out


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_oldest_indexed_versions_are_read(version):
    rng = Random(version)
    run = execute(rng, program(rng, flags=0, version=4, max_hashes=min(version, 2)))
    for function in run.functions:
        function.sites = function.sites if version == 3 else {}
    path = write("in", old_indexed(run, version))
    profile = merged(path)
    assert (profile.version, profile.contents()) == (4, run.contents())
    words = ["show", "--all-functions", "--counts", "--profile-version", path]
    assert profkit(*words).out == llvm(*words).out


if OLD_FILES:
    @pytest.mark.parametrize("path", OLD_FILES, ids=lambda path: path.name)
    def test_real_old_indexed_files_are_read(path):
        words = ["show", "--all-functions", "--counts", "--detailed-summary", path]
        assert profkit(*words).out == llvm(*words).out


def test_formats_mix_and_are_told_by_content():
    rng = Random(1)
    binary = program(rng, version=8)
    runs = [execute(rng, binary) for _ in range(5)]
    paths = [write("a.proftext", raw(runs[0], 4, 32, ">")), write("b.profdata", text(runs[1])),
             write("c.profraw", old_indexed(runs[2], 3)), write("d", raw(runs[3], 11)),
             write("e.txt", llvm_merge(write("e", text(runs[4]))).data)]
    assert merged(*paths).contents() == expected_sum(runs)


NAMES = st.text(st.characters(min_codepoint=33, blacklist_categories=["Cs", "Z", "Cc", "Cf"]),
                max_size=150).map(lambda tail: "f" + tail)
WORDS = st.integers(0, 2**64 - 1)


@given(st.lists(st.builds(Function, NAMES, WORDS, st.lists(WORDS, min_size=1, max_size=5),
                          st.binary(max_size=9)), unique_by=lambda f: (f.name, f.hash)))
def test_any_profile_survives_indexed_and_text(functions):
    profile = Profile(functions, IR)
    indexed = profkit("merge", "-", stdin=text(profile).encode()).data
    assert parse(indexed).contents() == profile.contents()
    as_text = profkit("merge", "--text", "-", stdin=indexed).data
    assert merged("-", stdin=as_text).contents() == profile.contents()


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
def test_text_may_be_saved_in_other_ways(resave):
    rng = Random(2)
    run = execute(rng, program(rng, 20, IR | TEMPORAL))
    run.traces, run.ntraces_seen = [(2, [f.name for f in run.functions[:3]])], 1
    assert merged(write("other", resave(text(run)))) == merged(write("plain", text(run)))


def test_text_in_utf16_is_refused_by_name():
    path = write("in", text(single([1])).encode("utf-16"))
    assert "UTF-16" in refusal("merge", path)


def test_a_bitmap_stays_with_its_own_function():
    profile = merged(write("in", "a\n1\n1\n5\n$1\n0x7\n\nb\n1\n1\n6\n\n$s4main\n1\n1\n7\n"))
    assert {f.name: f.bitmap for f in profile.functions} == {"a": b"\7", "b": b"", "$s4main": b""}


def test_a_raw_profile_with_no_functions_is_valid():
    data = profkit("merge", write("in", raw(Profile([], IR)))).data
    assert struct.unpack_from("<Q", data, 8) == (IR | 12,)
    assert "Total functions: 0\n" in llvm("show", write("out", data)).out
