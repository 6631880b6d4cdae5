"""A bad heap profile gets its place and cause, adds nothing, and never crashes."""
import random
import re

import pytest

from instr.merging import corpus
from memprof.invent import invent
from memprof.programs import app
from support.files import corrupt, read, with_word, write
from support.tools import profkit, refusal, run

RECORD = "---\n# a comment\n\nHeapProfileRecords:\n  - GUID: f\n"
SECOND_BUILD_ID = 48 + 8 + 64 + 32  # past the header, the count and the first segment
FRAME = RECORD + "    CallSites:\n      - Frames:\n          - "


@pytest.mark.parametrize("text, cause, line", [
    ("---\n", "The profile is empty.", 1),
    (RECORD + "    Allocs: []\n", "unknown key 'Allocs' in a record", 6),
    (RECORD + "    GUID: g\n", "duplicated mapping key 'GUID'", 6),
    (RECORD + "  - GUID: 123\n", "use a hexadecimal GUID", 6),
    (RECORD + "  - GUID: 0xg\n", "invalid hex64 number", 6),
    (RECORD + "    AllocSites: 3\n", "expected a list", 6),
    (RECORD + "  - GUID: *other\n", "aliases are not supported", 6),
    (RECORD + "  - GUID: g\n bad: [\n", "the YAML is not sound", 7),
    (RECORD + " " * 64 + "\n  - GUID: \udcff\n\n  - GUID: h\n", "the YAML is not sound", 7),
    (FRAME + "{Function: f}\n", "missing required key 'LineOffset' in a frame", 8),
    (FRAME + "{Column: 4294967296}\n", "invalid number '4294967296'", 8),
    (FRAME + "{IsInlineFrame: maybe}\n", "invalid boolean", 8),
    (FRAME + "[" * 100000, "expected a frame", 8),
], ids=range(13))
def test_bad_yaml(text, cause, line):
    write("out", "old")
    message = refusal("merge", write("in", text.encode(errors="surrogateescape")), "-o", "out")
    assert re.search(rf"in: .*{cause}.*\(line {line}\)", message) and read("out") == b"old"


def test_the_limit_on_depth():
    deep = FRAME + "          - ".join(
        ["{Function: f, LineOffset: 1, Column: 1, IsInlineFrame: no}\n"] * 16384)
    profkit("merge", write("deepest", deep), "-o", "out")
    assert profkit("show", "--memory", "out").out.count("LineOffset") == 16384
    assert "limit of 16384 frames" in refusal("merge", write("in", deep + deep.splitlines()[-1]))


def test_the_binary_must_be_the_one_that_ran():
    right, wrong = app(), app(release=19)
    assert f"BuildId: {right.build_id}" in refusal("merge", right.short)
    message = refusal("show", "--memory", wrong.option, right.short)
    assert "No matching executable segments" in message
    assert right.build_id in message and wrong.build_id in message
    run("llvm-strip-22", right.path, "-o", "stripped")
    assert "needs debug info" in refusal("merge", "--profiled-binary=stripped", right.short)
    assert "absent: No such file" in refusal("merge", "--profiled-binary=absent", right.short)


@pytest.mark.parametrize("damage, cause", [
    (lambda raw: raw[:-20], r"truncated.*\(offset 0\)"),
    (lambda raw: with_word(raw, 8, 6), r"raw MemProf version 6; this profkit reads 1 to 5"),
    (lambda raw: with_word(raw, 32, 1 << 40), r"outside its \d+ bytes \(offset 0\)"),
    (lambda raw: raw + b"a line of a log", "not another dump"),
    (lambda raw: raw + read(app().long), "different segment information"),
    (lambda raw: raw + with_word(raw, 8, 4), "two dumps differ in version"),
    (lambda raw: raw + with_word(raw, SECOND_BUILD_ID, 1), "different code at 0x")], ids=range(7))
def test_a_bad_raw_file_adds_nothing(damage, cause):
    program = app()
    result = profkit("merge", program.option, write("bad", damage(read(program.short))),
                     program.long, "--failure-mode=all")
    assert re.search(cause, result.err)
    assert result.data == profkit("merge", program.option, program.long).data


@pytest.mark.parametrize("version", [0, 5])
def test_sections_of_other_versions_are_named(version):
    data = profkit("merge", write("in", RECORD)).data
    other = with_word(data, int.from_bytes(data[40:48], "little"), version)
    assert f"version {version} not supported; requires version between 1 and 4" in refusal(
        "show", "--memory", write("other", other))


def test_show_needs_a_heap_profile():
    assert "has no MemProf data" in refusal("show", "--memory", corpus("clang-22/ir.profdata"))
    assert "bad magic" in refusal("show", "--memory", corpus("clang-22/ir"))


@pytest.mark.parametrize("form", ["raw", "yaml", "0", "1", "2", "3", "4"])
def test_damage_never_crashes(form):
    rng, program = random.Random(form), app()
    data = invent(random.Random(3), 9).encode()
    if form == "raw":
        data = read(program.long)
    elif form != "yaml":
        data = profkit("merge", write("in", data), f"--memprof-version={form}").data
    statuses = set()
    for _ in range(60):
        write("bad", corrupt(rng, data))
        result = profkit("merge", program.option, "bad", status=None)
        statuses.add(result.status)
        if result.status:
            assert re.search(r"\((offset|line) \d+.*\)|BuildId", result.err, re.DOTALL)
        else:
            profkit("show", "--memory", program.option, "bad", status=None)
    assert 1 in statuses


def test_damaged_debug_info_never_crashes():
    rng, program = random.Random(1), app()
    binary, sections = read(program.path), run("llvm-readelf-22", "-S", program.path).out
    spans = re.findall(r" \.debug_\w+ +\w+ +\w+ (\w+) (\w+)", sections)
    statuses = set()
    for _ in range(60):
        start, size = (int(word, 16) for word in rng.choice(spans))
        damaged = corrupt(rng, binary[start:start + size]).ljust(size, b"\0")[:size]
        write("app", binary[:start] + damaged + binary[start + size:])
        statuses.add(profkit("merge", "--profiled-binary=app", program.long, status=None).status)
    assert statuses == {0, 1}
