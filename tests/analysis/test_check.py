"""What check says of sound, damaged and unlike files."""
import gzip
import json
import re
from random import Random

import pytest

from instr.generators.model import ENTRY_FIRST, ENTRY_ONLY, IR
from instr.generators.raw import raw
from instr.merging import single
from support.files import CORPUS, corrupt, read, with_word, write
from support.tools import profkit

SAMPLES = "main:300:1\n 1: 100\n 2: 200 foo:150\n"


def findings(*words, status=0, **options):
    report = json.loads(profkit("check", "--json", *words, status=status, **options).out)
    assert report["version"] == 1
    return {file["path"]: file for file in report["files"]}


def concerns(*words):
    return {path: [remark["concern"] for remark in file["remarks"]]
            for path, file in findings(*words).items()}


@pytest.mark.threaded
def test_the_producer_is_the_real_one():
    paths = [path for path in CORPUS.glob("clang-*/*") if path.suffix in (".profraw", ".profdata")]
    found = findings("-j3", *paths)
    assert len(found) == len(paths) > 50
    for path in paths:
        file = found[str(path)]
        releases = [float(number) for number in re.findall(r"[\d.]+", file["producer"])]
        assert releases[0] <= int(path.parent.name.split("-")[1]) <= releases[-1], path
        assert file["status"] == "sound" and file["functions"] > 0
        assert file["format"] == {".profraw": "raw", ".profdata": "indexed"}[path.suffix]


@pytest.mark.parametrize("line, format, version", [
    ("--text", "text", None), ("--binary", "binary", 103), ("--extbinary", "extbinary", 103),
    ("--gcc --gcov-version=3", "gcc", 3)])
def test_sample_profiles(line, format, version):
    data = profkit("merge", write("in", SAMPLES), *line.split()).data
    file = findings("-", stdin=gzip.compress(data))["-"]
    assert (file["kind"], file["format"], file.get("version")) == ("sample", format, version)


def test_the_report_for_people():
    write("runs/good", raw(single([1], IR)))
    write("cut\n", raw(single([1] * 500, IR))[:1000])
    assert profkit("check", "runs", "cut\n", status=1).out == (
        "runs/good: sound: instrumentation profile, raw version 10, IR, 1 function; likely from "
        "LLVM 19 to 22\n"
        "cut\\x0a: truncated: instrumentation profile, raw version 10; likely from LLVM 19 to 22\n"
        "  invalid instrumentation profile data (file header is corrupt): the file is truncated, "
        "with 808 of the 4000 bytes of the counters; was the writer killed, or the disk full? "
        "(offset 192)\n"
        "2 files: 1 sound (0 with remarks), 1 not\n")
    assert "good" not in profkit("check", "-q", "runs", "cut\n", status=1).out


def test_each_kind_of_fault_has_its_place():
    good = raw(single([1]))
    found = findings(write("cut", good[:150]), write("new", with_word(good, 8, 99)),
                     write("text", SAMPLES + " what\n"), write("junk", bytes(50)), status=1)
    assert [(file["status"], file.get("offset"), file.get("line")) for file in found.values()] == [
        ("truncated", 128, None), ("unsupported", 8, None), ("damaged", None, 4),
        ("unrecognized", None, None)]


@pytest.mark.parametrize("name", ["ir.profraw", "ir.profdata", "ir.proftext"])
def test_it_fails_just_where_merge_does(name):
    rng, data = Random(name), read(CORPUS / "clang-22" / name)
    paths = [write(str(i), corrupt(rng, data)) for i in range(60)]
    found = findings(*paths, status=1)
    for path in paths:
        is_bad = found[path]["status"] != "sound" or "excessively large" in str(found[path])
        assert is_bad == profkit("merge", path, status=None).status, found[path]


def test_empty_and_saturated_profiles_are_pointed_out():
    write("none", "")
    write("idle", raw(single([0, 0])))
    write("bare", profkit("merge", "none").data)
    write("full", f"g\n1\n1\n{2**64 - 3}\n")
    write("half", f"h\n1\n1\n{2**63}\n")
    write("rest", read("half"))
    assert concerns("none", "idle", "bare", "full", "half", "rest") == {
        "none": ["empty"], "idle": ["empty"], "bare": ["empty"], "full": ["saturated"], "half": [],
        "rest": ["saturated"]}
    profkit("check", "--strict", "idle", status=1)
    profkit("check", "--strict", "half")


def test_inputs_that_cannot_merge_are_pointed_out():
    write("a: b", raw(single([1], IR | ENTRY_FIRST)))
    write("entries", raw(single([1], IR | ENTRY_ONLY)))
    write("longer: 1", raw(single([1, 2], IR | ENTRY_FIRST)))
    write("lines", SAMPLES)
    write("probes", SAMPLES + " !CFGChecksum: 5\n")
    assert concerns("a: b", "entries", "longer: 1", "lines") == {
        "a: b": ["merge warning"], "entries": ["cannot merge"], "longer: 1": [],
        "lines": ["cannot merge"]}
    assert concerns("lines", "probes") == {"lines": [], "probes": ["cannot merge"]}
