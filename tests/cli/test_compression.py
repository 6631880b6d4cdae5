"""Inputs that gzip or zstd has compressed."""
import gzip
import re
import resource
from random import Random

import pytest

from cli.sums import sum_of
from gen import walks
from gen.recordings import Event, as_file
from gen.running import build, gen, gen_refusal
from instr.merging import corpus
from support.files import read, write
from support.tools import profkit, refusal, run

PACKERS = {
    "gzip": gzip.compress,
    "zstd": lambda data: run("zstd", "-c", stdin=data).data,
    "pzstd": lambda data: run("pzstd", "-c", stdin=data).data,
    "gzip-members": lambda data: gzip.compress(data[:7]) + gzip.compress(data[7:]),
    "gzip-padded": lambda data: gzip.compress(data) + bytes(100_000),
    "zstd-frames": lambda data: PACKERS["zstd"](data[:7]) + PACKERS["zstd"](data[7:]),
}
SAMPLES = b"main:300:1\n 1: 100\n 2: 200 foo:150 bar:50\n"


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("line", ["merge --text X", "show --all-functions X", "overlap X X",
                                  "diff X X", "subtract --text X X -o -", "merge --normalize X X"])
def test_every_command_reads_them(packer, line):
    raw = read(corpus("clang-22/ir"))
    for data in raw, profkit("merge", "-", stdin=raw).data, SAMPLES:
        expected = profkit(*line.replace("X", write("in", data)).split())
        assert profkit(*line.replace("X", write("in", PACKERS[packer](data))).split()) == expected


@pytest.mark.parametrize("packer", PACKERS)
def test_pipes_lists_and_empty_files(packer):
    pack = PACKERS[packer]
    write("list", pack(b"a\n" + write("empty", pack(b"")).encode()))
    assert sum_of("-f", "list", "-", stdin=pack(read("b"))) == 11


@pytest.mark.parametrize("packer", PACKERS)
def test_recordings(packer):
    code = walks.Code(build("app", "dwarf"))
    samples = walks.walk(code, Random(1), 2000)
    for data in (walks.script(code, samples).encode(),
                 as_file([Event()], [Event().mapping(code, 0), *map(Event().sample, samples)])):
        packed = PACKERS[packer](data)
        assert gen("app", write("packed", packed)) == gen("app", write("plain", data))
        assert "data is damaged" in gen_refusal("app", write("bad", packed[:-2] + b"\xff\xff"))


@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_damage_gets_its_offset(packer):
    packed = PACKERS[packer](read("a"))
    for length in range(4, len(packed), 7):
        assert re.search(rf"cut: the {packer} data is truncated.*\(offset {length}\)",
                         refusal("merge", write("cut", packed[:length])))
    for damaged in packed[:-3] + b"\1\2\3", packed + b"more":
        assert f"the {packer} data is damaged" in refusal("show", write("bad", damaged))


@pytest.mark.unsanitized
def test_the_largest_window_of_zstd():
    write("long", run("zstd", "--long=31", stdin=read("b")).data)
    assert sum_of("long") == 10
    assert "memory" in refusal("merge", "--failure-mode=all", "a", "long",
                               limits={resource.RLIMIT_AS: 1 << 30})


@pytest.mark.unsanitized
@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_a_bomb_is_refused_within_a_cap(packer):
    bomb = write("bomb", PACKERS[packer](bytes(64 << 20)) * 1000)
    limits = {resource.RLIMIT_AS: 1 << 30, resource.RLIMIT_CPU: 10}
    assert "500 times its size" in refusal("show", bomb, limits=limits)
