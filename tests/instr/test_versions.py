"""Which indexed version is written, and what is added or dropped to suit it."""
import os
from itertools import product

import pytest

from instr.generators.indexed import parse
from instr.generators.model import (ENTRY_FIRST, IR, LOOP_ENTRIES, TEMPORAL, VTABLES, Function,
                                    Profile)
from instr.generators.raw import raw
from instr.generators.text import text
from instr.merging import corpus, merge, merged, single
from support.files import write, write_each
from support.tools import PROFKIT, llvm, profkit, refusal, run

LONG = 0x0fedcba987654321
TOP = 0xa << 60
RELEASES = {3: 4, 4: 4, 5: 4, 6: 5, 8: 5, 9: 5, 10: 5, 11: 6, 12: 7, 13: 7, 14: 7, 15: 8, 16: 9,
            17: 10, 18: 11, 19: 12, 20: 12, 21: 12, 22: 13, 23: 14}


def long_hashes(count, top=0, first=0):
    return Profile([Function(f"f{i}", LONG + i | top, [10, 3]) for i in range(first, count)])


def tokens(*numbers):
    return sum(number << 6 * i for i, number in enumerate(reversed(numbers)))


def traced():
    return Profile(single([1], timestamp=1).functions, IR | TEMPORAL, traces=[(1, ["f"])],
                   ntraces_seen=1)


def with_vtable():
    return Profile(single([1], sites={VTABLES: [[("_ZTV1A", 2)]]}).functions, IR,
                   vtables=["_ZTV1A"])


DEFAULTS = {
    "raw 4": ([raw(single([1], hash=tokens(1, 16)), 4)], 4),
    "raw 4 with a late token": ([raw(single([1], hash=tokens(1, 17)), 4)], 5),
    "raw 4, IR": ([raw(single([1], IR, hash=tokens(1, 17)), 4)], 4),
    "raw 5": ([raw(single([1, 1, 1], hash=tokens(10, 14, 17)), 5)], 5),
    "raw 5 counting &&": ([raw(single([1] * 4, hash=tokens(10, 14, 17)), 5)], 7),
    "raw 5 counting ||": ([raw(single([1] * 3, hash=tokens(15)), 5)], 7),
    "raw 5 pools evidence": ([raw(single([1] * 3, hash=tokens(15)), 5), raw(single([1]), 5)], 7),
    **{f"raw {n}": ([raw(single([1]), n)], v) for n, v in [(6, 7), (7, 7), (8, 7), (9, 11),
                                                           (10, 12), (11, 14)]},
    "raw 8, temporal": ([raw(traced(), 8)], 10),
    "raw 10, IR": ([raw(Profile(long_hashes(9).functions, IR))], 12),
    "raw 10, four long hashes": ([raw(long_hashes(4))] * 2, 12),
    "raw 10, five long hashes": ([raw(long_hashes(5))], 13),
    "raw 10 pools evidence": ([raw(long_hashes(3)), raw(long_hashes(5, first=3))], 13),
    "raw 10, a top bit": ([raw(long_hashes(9)), raw(single([1], hash=LONG | TOP))], 12),
    "the lowest wins": ([raw(single([1], IR), n) for n in (11, 8, 10)], 7),
    "text": ([text(single([1]))], 7),
    "text, traces": ([text(traced())], 10),
    "text, bitmap": ([text(single([1], bitmap=b"\1"))], 12),
    "text, vtables": ([text(with_vtable())], 12),
    "text, loop entries": ([text(single([1], IR | LOOP_ENTRIES))], 12),
    "text, five long hashes": ([text(long_hashes(5))], 13),
    "text has no say": ([text(single([1])), raw(single([1]), 11)], 14),
}


@pytest.mark.parametrize("contents, version", DEFAULTS.values(), ids=DEFAULTS)
def test_the_default_version(contents, version):
    assert merged(*write_each(contents)).version == version


@pytest.mark.parametrize("release", range(9, 24))
def test_the_default_is_no_newer_than_the_compiler(release):
    for mode in ("fe", "ir"):
        assert merged(corpus(f"clang-{release}/{mode}")).version <= RELEASES[release]
        assert merged(corpus(f"clang-{release}/{mode}.profdata")).version == RELEASES[release]


@pytest.mark.parametrize("release, version", RELEASES.items())
def test_a_release_is_chosen_in_three_ways(release, version):
    path = write("in", raw(single([1], IR)))
    os.symlink(PROFKIT, f"llvm-profdata-{release}")
    assert merged(f"--llvm={release}", path).version == version
    assert merged(path, env={"PROFKIT_LLVM": str(release)}).version == version
    assert parse(run(f"./llvm-profdata-{release}", "merge", path).data).version == version


def test_the_flag_beats_the_environment_which_beats_the_name():
    os.symlink(PROFKIT, "llvm-profdata-15")
    words = ["./llvm-profdata-15", "merge", write("in", raw(single([1], IR)))]
    assert parse(run(*words, env={"PROFKIT_LLVM": ""}).data).version == 8
    assert parse(run(*words, env={"PROFKIT_LLVM": "16.0.6"}).data).version == 9
    assert parse(run(*words, "--llvm=17", env={"PROFKIT_LLVM": "16"}).data).version == 10


@pytest.mark.parametrize("release", ["2", "24", "x", "-1", "99999999999999999999"])
def test_an_unknown_release_is_refused(release):
    path = write("in", raw(single([1])))
    assert f"--llvm: '{release}' is not" in refusal("merge", f"--llvm={release}", path)
    assert f"PROFKIT_LLVM: '{release}'" in refusal("merge", path, env={"PROFKIT_LLVM": release})


def test_hashes_with_top_bits_stay_at_12_for_release_22():
    assert merged("--llvm=22", write("in", raw(long_hashes(1, TOP)))).version == 12


@pytest.mark.external
def test_a_hash_that_may_be_v4_gets_sixteen_aliases_that_count_once():
    path = write("in", raw(long_hashes(1)))
    data = profkit("merge", path).data
    assert parse(data).counts() == {("f0", LONG | top << 60): [10, 3] for top in range(16)}
    summary = slice(72, 72 + 8 * 8)
    assert data[summary] == profkit("merge", "--llvm=22", path).data[summary]
    assert "Total functions: 1\n" in profkit("show", write("out", data)).out
    assert "Total functions: 16\n" in llvm("show", "out").out
    assert merged("--llvm=22", "out").counts() == {("f0", LONG): [10, 3]}
    assert merged("out", "out", path).counts() == {key: [30, 9] for key in parse(data).counts()}


def test_short_and_ir_hashes_get_no_aliases():
    assert len(merged(write("a", raw(single([1], hash=tokens(*[32] * 10))))).functions) == 1
    assert len(merged(write("b", raw(single([1], IR, hash=LONG)))).functions) == 1


def test_twins_are_summed_under_both_hashes():
    paths = write_each([raw(long_hashes(1)), raw(long_hashes(1, TOP), 9)])
    assert merged(*paths).counts() == {("f0", LONG): [20, 6], ("f0", LONG | TOP): [20, 6]}


@pytest.mark.external
def test_text_keeps_twins_apart_as_llvm_does():
    paths = write_each([raw(long_hashes(1)), raw(long_hashes(1, TOP))])
    ours = profkit("merge", "--text", *paths).out
    assert ours == llvm("merge", "--text", *paths).out
    assert profkit("show", write("text", ours)).out == llvm("show", "text").out


def test_functions_of_other_sizes_are_not_twins():
    paths = write_each([raw(single([1], hash=LONG)), raw(single([2, 3], hash=LONG | TOP), 9)])
    assert merged(*paths).counts() == {("f", LONG): [1], ("f", LONG | TOP): [2, 3]}


FORMS = ["--instr", "--llvm=14", "--llvm=22", "--text"]


@pytest.mark.parametrize("first, second, third", list(product(FORMS, repeat=3)))
def test_merging_in_stages_counts_each_run_once(first, second, third):
    """The runs are equal, so two records that are not yet summed look like one written twice."""
    v4, v3 = write_each([raw(long_hashes(5)), raw(long_hashes(5, TOP), 9)])
    write("a", profkit("merge", first, v4, v3).data)
    write("b", profkit("merge", second, "a").data)
    write("c", profkit("merge", third, "b", v4).data)
    for last in (v3, v4):
        assert merged("--llvm=19", "c", last).counts() == {
            (f"f{i}", LONG + i | top): [40, 12] for i in range(5) for top in (0, TOP)}


def mcdc(version, byte):
    return write(f"mcdc{version}", raw(single([1], bitmap=bytes([byte])), version))


def test_bitmaps_of_18_need_exactly_11():
    assert merged("--llvm=22", mcdc(9, 1)).version == 11
    assert merged(mcdc(9, 1), write("new", raw(single([1], name="g"), 11))).version == 11
    profile, messages = merge(mcdc(9, 1), write("old", raw(single([1], name="g"), 8)))
    assert profile.version == 11 and "MC/DC bitmaps need version 11" in messages


def test_bitmaps_of_19_need_12():
    profile, messages = merge(mcdc(10, 1), write("old", raw(single([1], name="g"), 9)))
    assert profile.version == 12 and "MC/DC bitmaps need version 12" in messages
    assert "misread these bitmaps" in merge("--write-prev-version", mcdc(10, 1))[1]
    profile, messages = merge("--llvm=18", mcdc(10, 1))
    assert profile.functions[0].bitmap == b"" and "bitmaps from clang 19 and later" in messages


@pytest.mark.parametrize("release, kept, dropped", [(18, b"\1", "19"), (19, b"\2", "18")])
def test_bitmaps_of_both_orders_need_a_release(release, kept, dropped):
    paths = [mcdc(9, 1), mcdc(10, 2)]
    assert "--llvm=N keeps" in refusal("merge", *paths)
    profile, messages = merge(f"--llvm={release}", *paths)
    assert (profile.functions[0].counts, profile.functions[0].bitmap) == ([2], kept)
    assert f"dropped the MC/DC bitmaps from clang {dropped}" in messages


def test_front_end_profiles_from_both_sides_of_12_get_7_and_a_warning():
    profile, messages = merge(corpus("clang-9/fe"), corpus("clang-14/fe"))
    assert profile.version == 7 and "no version suits both" in messages
    assert "branch weights may be wrong" in merge("--llvm=11", corpus("clang-14/fe"))[1]
    assert "branch weights may be wrong" in merge("--llvm=14", corpus("clang-9/fe"))[1]


@pytest.mark.parametrize("mode, release, what", [
    ("clang-22/temporal", 16, "temporal traces"), ("clang-22/mcdc", 17, "MC/DC bitmaps"),
    ("clang-22/vtable", 18, "vtable values"), ("clang-23/uniform-edited", 22, "uniformity bits")])
def test_what_a_version_cannot_hold_is_dropped_with_a_warning(mode, release, what):
    profile, messages = merge(f"--llvm={release}", corpus(mode))
    assert messages.startswith(f"warning: dropped the {what}") and messages.count("\n") == 1
    assert merged(corpus(mode), "--llvm=23").counts().items() <= profile.counts().items()
    assert not profile.flags & TEMPORAL
    assert not any(f.bitmap * (release < 18) or VTABLES in f.sites for f in profile.functions)


@pytest.mark.parametrize("flag, release", [(ENTRY_FIRST, 11), (LOOP_ENTRIES, 19)])
def test_a_mode_that_the_release_lacks_gets_a_warning(flag, release):
    path = write("in", raw(single([1], IR | flag)))
    assert f"LLVM {release} does not know" in merge(f"--llvm={release}", path)[1]
    assert merged(f"--llvm={release + 1}", path).flags == IR | flag
