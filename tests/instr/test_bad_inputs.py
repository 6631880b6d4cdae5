"""A bad input is named with its place and cause, and adds nothing."""
import re
from random import Random

import pytest

from instr.generators.indexed import old_indexed, parse
from instr.generators.invent import execute, program
from instr.generators.model import DEBUG_INFO, IR, MEMPROF, SIZES, TEMPORAL
from instr.generators.raw import HEADERS, header_offset, raw
from instr.generators.text import text
from instr.merging import corpus, merge, merged, single
from support.files import corrupt, read, with_word, write, write_each
from support.tools import profkit, refusal

PLACE = re.compile(r"\((offset|line) \d+(, function .*)?\)"
                   r"(; name the binary with --debug-info or --binary-file)?$", re.DOTALL)


def sample(version, bits=64, order="<"):
    rng = Random(version)
    run = execute(rng, program(rng, 4, IR | TEMPORAL * (version >= 8), version))
    run.functions[-1].sites = {SIZES: [[(8, 1)]]}
    return raw(run, version, bits, order)


SAMPLES = {
    **{f"raw {n}": lambda n=n: sample(n) for n in HEADERS},
    "raw 10, 32 bits, big-endian": lambda: sample(10, 32, ">"),
    "indexed 3": lambda: old_indexed(single([1, 2], sites={SIZES: [[(8, 1)]]}), 3),
    **{name: lambda name=name: read(corpus(name)) for name in [
        "clang-22/vtable", "clang-22/block-coverage", "clang-23/uniform-edited",
        "clang-9/cs.profdata", "clang-16/ir.profdata", "clang-18/mcdc.profdata",
        "clang-22/vtable.profdata", "clang-22/temporal.profdata",
        "clang-23/uniform-edited.profdata"]},
}
TEXTS = ["clang-22/vtable.proftext", "clang-22/temporal.proftext", "clang-22/mcdc.proftext"]


def complaints(messages):
    """What was said of each input that is bad."""
    pieces = re.split(r"^(?:warning: (in\d+): |warning: |error: |in\d+: |Make sure)", messages,
                      flags=re.MULTILINE)
    return {path: rest.rstrip("\n") for path, rest in zip(pieces[1::2], pieces[2::2])
            if path and not rest.endswith("merge them apart\n")}


def cuts(data):
    """The starts of a file, less those that end where its value data begins, as a dump does."""
    starts = [data[:length] for length in range(1, len(data))]
    if data[:8] == b"\xfflprofi\x81":
        return starts
    listing = profkit("check", *write_each(starts, "cut"), status=1).out
    sound = [int(index) for index in re.findall(r"^cut(\d+): sound", listing, re.MULTILINE)]
    # The first block's size follows, and may begin with up to three zeros.
    assert len(sound) <= 4 and not any(data[min(sound, default=0) + 1:max(sound, default=0) + 1])
    return [start for index, start in enumerate(starts) if index not in sound]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_anywhere_is_called_truncated_and_adds_nothing(name):
    data = SAMPLES[name]()
    whole = write("whole", data)
    paths = write_each(cuts(data))
    result = profkit("merge", "--failure-mode=all", whole, *paths)
    said = complaints(result.err)
    assert list(said) == paths
    assert [one for one in said.values() if "truncated" not in one or not PLACE.search(one)] == []
    assert f"used 1 of {len(paths) + 1} inputs" in result.err
    assert result.data == profkit("merge", whole).data


def test_a_cut_second_profile_takes_the_first_with_it():
    part = sample(10)
    paths = write_each(part + start for start in cuts(part))
    profile, messages = merge("--failure-mode=warn", *paths)
    assert (profile.functions, profile.traces, profile.binary_ids) == ([], [], [])
    assert [one for one in complaints(messages).values() if "truncated" not in one] == []


@pytest.mark.parametrize("name", TEXTS)
def test_cut_text_counts_wholly_or_not_at_all(name):
    data = read(corpus(name))
    paths = write_each(data[:length] for length in range(1, len(data)))
    result = profkit("merge", "--failure-mode=warn", *paths)
    said = complaints(result.err)
    assert len(said) > len(paths) / 2 and all(map(PLACE.search, said.values()))
    assert result.data == profkit("merge", "--failure-mode=warn",
                                  *[path for path in paths if path not in said]).data


@pytest.mark.threaded
@pytest.mark.parametrize("name", [*SAMPLES, *TEXTS])
def test_corruption_is_survived_and_placed(name):
    rng = Random(name)
    data = SAMPLES[name]() if name in SAMPLES else read(corpus(name))
    paths = write_each(corrupt(rng, data) for _ in range(500))
    result = profkit("merge", "--failure-mode=warn", "--llvm=23", "--keep-vtable-symbols", "-j3",
                     *paths)
    said = complaints(result.err)
    assert said and [one for one in said.values() if not PLACE.search(one)] == []
    text_run = profkit("merge", "--text", write("out", result.data), status=None)
    assert text_run.status == 0 or "cannot hold the name" in text_run.err
    for path in [path for path in paths if path not in said][:4]:
        profkit("show", "--all-functions", "--counts", "--ic-targets", "--memop-sizes",
                "--show-vtables", "--detailed-summary", "--temporal-profile-traces", path)


@pytest.mark.parametrize("version", HEADERS)
def test_no_size_in_a_header_is_trusted(version):
    sizes = [name for name in HEADERS[version].split() if not name.endswith(("delta", "kind"))]
    paths = write_each(with_word(sample(version), header_offset(version, name), value)
                       for name in sizes for value in (2**31, 2**40, 2**61 + 1, 2**64 - 1))
    assert list(complaints(refusal("merge", *paths))) == paths


RAW = raw(single([7, 8], name="victim"), compress=False)
INDEXED = old_indexed(single([7, 8], name="victim"), 3)
FAULTS = {
    "junk": (b"\x7fELF\2\1\1\0" + bytes(99), r"unrecognized .* \(offset 0\)"),
    "raw 3": (with_word(RAW, 8, 3), r"raw profile version mismatch.*\b3\b.*\(offset \d+\)"),
    "raw 12": (with_word(RAW, 8, 12), r"version = 12; expected version = 10.*\(offset 8\)"),
    "correlated": (with_word(RAW, 8, 10 | DEBUG_INFO), "debug info/binary for correlation"),
    "no name": (RAW.replace(b"victim", b"mitciv"), r"function name is empty.*\(offset 128\)"),
    "counter offset": (with_word(RAW, 128 + 16, 1 << 40),
                       r"counter offset .*different LLVM releases \(offset 128, function victim\)"),
    "junk after": (RAW + b"a line of a log" * 9, rf"bad magic.*\(offset {len(RAW)}\)"),
    "a few bytes after": (RAW + b"abc", "malformed instrumentation profile data: not enough space "
                          rf"for another header.*\(offset {len(RAW)}\)"),
    "a log": ("ran 3 tests\n", r"truncated profile data: it is not a profile.*\(line 1"),
    "a longer log": ("ran 3 tests\nall passed\n", r"it is not a profile.*\(line 2"),
    "indexed 15": (with_word(INDEXED, 8, 15), r"unsupported .* version 15.*\(offset 8\)"),
    "hash type": (with_word(INDEXED, 24, 1), r"hash type.*\(offset 24\)"),
    "wrong MD5": (INDEXED.replace(b"victim", b"mitciv"), r"MD5.*\(offset 42, function mitciv\)"),
    "header": (":ir\n:nonsense\n", r"':nonsense'.*\(line 2\)"),
    "hash": ("f\nx\n", r"function hash is not a valid integer.*'x' \(line 2, function f\)"),
    "no counters": ("f\n1\n0\n", r"number of counters is zero \(line 3, function f\)"),
    "negative": ("# c\nf\n1\n1\n-5\n", r"count is invalid.*'-5' \(line 5, function f\)"),
    "2^64": (f"f\n1\n1\n{2**64}\n", r"count is invalid.*\(line 4, function f\)"),
    "many counters": ("f\n1\n4000000000\n5\n", r"truncated.*\(line 4, function f\)"),
    "many values": ("f\n1\n1\n5\n1\n1\n4000000000\n4000000000\n", r"truncated.*function f\)"),
    "many traces": (":temporal_prof_traces\n4000000000\n1\n", r"truncated.*\(line 3\)"),
    "value kind": ("f\n1\n1\n5\n1\n3\n1\n0\n", r"value kind is invalid.*\(line 6, function f\)"),
}


@pytest.mark.parametrize("content, pattern", FAULTS.values(), ids=FAULTS)
def test_a_message_gives_the_file_the_cause_and_the_place(content, pattern):
    write("bad", content)
    assert re.match(f"warning: bad: .*{pattern}", refusal("merge", "bad"))
    assert re.match(f"error: bad: .*{pattern}", refusal("show", "--all-functions", "bad"))


def test_a_memprof_flag_needs_its_section():
    data = with_word(read(corpus("clang-22/ir.profdata")), 8, 13 | IR | MEMPROF)
    assert "promise a MemProf section" in refusal("merge", write("in", data))


@pytest.mark.parametrize("mode, ngood, status", [
    (None, 2, 1), ("any", 2, 1), ("all", 2, 0), ("all", 0, 1), ("warn", 2, 0), ("warn", 0, 0)])
def test_failure_modes(mode, ngood, status):
    write("out", "old")
    words = [f"--failure-mode={mode}"] * bool(mode) + [write("good", RAW)] * ngood
    messages = profkit("merge", *words, write("bad", RAW[:-9]), "-o", "out", status=status).err
    assert messages.startswith("warning: bad: ") and f"{ngood} of {ngood + 1} inputs" in messages
    if status:
        assert "\nerror: no profile can be merged" in messages and read("out") == b"old"
    else:
        assert parse(read("out")).counts() == ({("victim", 1): [14, 16]} if ngood else {})


@pytest.mark.parametrize("mode", ["any", "all", "warn"])
def test_a_missing_file_always_fails(mode):
    assert "gone: No such file" in refusal("merge", f"--failure-mode={mode}", write("in", RAW),
                                           "gone")


def test_an_empty_file_merges_silently_but_cannot_be_shown():
    assert merged(write("empty", "")).functions == []
    assert merged("empty", write("in", text(single([3], IR)))).counts() == {("f", 1): [3]}
    assert "empty: empty raw profile file" in refusal("show", "empty")
