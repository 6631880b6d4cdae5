"""What came after LLVM 22: version 104, and tables of MD5s that are search trees."""
import struct
from random import Random

import pytest

from sample.builders import (NAMES, OFFSETS, PROFILES, SUMMARY, SYMBOLS, extensible, gcc, md5,
                             sections_in, uleb)
from sample.commands import as_text, llvm_file, llvm_text
from sample.invent import Shape, profile
from support.files import CORPUS, corrupt, read, with_word, write
from support.tools import llvm, profkit, refusal

VERSION_AT = 9
TEXT = "f:10:1\n 1: 4 g:4\n 2: g:6\n  1: 6\nh:3:2\n 1: 3\n"
TREES = ["--use-md5", "--split-layout", "--md5-indexed-tables"]
FIXED_MD5S, TREES_OF_MD5S, IS_FLAT = 3 << 32, 11 << 32, 2


def with_version(data, version):
    return data[:VERSION_AT] + uleb(version) + data[VERSION_AT + 1:]


def words(data, form="Q"):
    return [word for word, in struct.iter_unpack(f"<{form}", data)]


def packed(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def search(tree, key):
    """As a compiler looks for it."""
    i = 0
    while i < len(tree) and tree[i] != key:
        i = 2 * i + 1 + (tree[i] < key)
    return i if i < len(tree) else None


def take_ulebs(data, count):
    numbers = []
    for _ in range(count):
        size = next(i for i, byte in enumerate(data) if byte < 0x80) + 1
        numbers.append(sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[:size])))
        data = data[size:]
    return numbers, data


@pytest.mark.parametrize("flags", [[], ["--binary"], ["--use-md5", "--compress-all-sections"]])
def test_104_reads_as_103_does_and_103_stays_the_default(flags):
    old = llvm_file("old", write("text", profile(Random(1), Shape())), *flags)
    new = write("new", with_version(read(old), 104))
    assert as_text(new, old) == llvm_text(old, old)
    assert profkit("show", new).out == llvm("show", "--sample", old).out
    assert profkit("merge", new).data[VERSION_AT] == 103


def test_the_version_to_write():
    path, option = write("text", TEXT), "--sample-profile-format-version"
    default = profkit("merge", path).data
    assert profkit("merge", path, option, 103).data == default
    assert profkit("merge", path, option, 104).data == with_version(default, 104)
    assert profkit("merge", path, option, 104, "--binary").data[VERSION_AT] == 103
    for version in 102, 105:
        assert refusal("merge", path, option, version, "-o", write("out", "old")) == (
            f"error: out: Unsupported sample profile format version: it is {version}; "
            f"this profkit writes 103 to 104; choose one with {option}\n")
        assert read("out") == b"old"


def next_version_of(name):
    data = read(CORPUS / "clang-23" / name)
    return with_word(data, 8, words(data[8:16])[0] + 1)


@pytest.mark.parametrize("content, found, known", [
    (next_version_of("ir.profraw"), "version = 12; expected version = 10", "4 to 11"),
    (next_version_of("ir.profdata"), "version 15", "1 to 14"),
    (extensible(version=105), "version 105", "103 to 104"),
    (uleb(0x5350524F463432FF, 105), "version 105", "103 to 104"),
    (gcc(4, [], []), "version 0x4", "AutoFDO's 1 to 3"),
], ids=["raw", "indexed", "extensible", "binary", "gcc"])
def test_every_format_names_a_newer_version_and_the_newest_known(content, found, known):
    path = write("new", content)
    for command in ["merge", path], ["show", path], ["overlap", path, path]:
        assert f"{found}; this profkit reads {known}" in refusal(*command)


def test_trees_of_names_are_read():
    path = write("trees", extensible(
        (SUMMARY, 0, uleb(13, 6, 2, 3, 2, 0)),
        (NAMES, TREES_OF_MD5S, uleb(1, 1, 1) + packed(md5("f"), md5("h"), md5("g"))),
        (OFFSETS, 2 << 32, bytes(4)),
        (PROFILES, 0, uleb(1, 0, 10, 1, 1, 0, 4, 1, 2, 4, 1, 2, 0, 2, 6, 1, 1, 0, 6, 0, 0)),
        (OFFSETS, 2 << 32 | IS_FLAT, bytes(4)),
        (PROFILES, IS_FLAT, uleb(2, 1, 3, 1, 1, 0, 3, 0, 0))))
    assert as_text(path) == llvm_text(llvm_file("md5", write("text", TEXT), "--use-md5"))
    listing = profkit("show", "--show-sec-info-only", path).out
    assert all(flags in listing
               for flags in ("{eytzinger,fixlenmd5}", "{eytzinger}", "{flat,eytzinger}"))


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(4))
def test_trees_of_names_lead_to_each_function(seed):
    text = write("text", profile(Random(seed), Shape(probes=seed % 2)) if seed else TEXT)
    sections = sections_in(profkit("merge", text, "-j2", *TREES).data)
    (_, flags, table), tables = sections[1], sections[2:6]
    sizes, table = take_ulebs(table, 3)
    md5s = words(table)
    assert flags == TREES_OF_MD5S and len(set(md5s)) == len(md5s) == sum(sizes)
    for tree in range(3):
        start = sum(sizes[:tree])
        keys = md5s[start:start + sizes[tree]]
        assert [search(keys, key) for key in keys] == list(range(len(keys)))
        if tree < 2:
            offsets, profiles = tables[2 * tree][2], tables[2 * tree + 1][2]
            indices = [take_ulebs(profiles[at:], 2)[0][1] for at in words(offsets, "I")]
            assert indices == list(range(start, start + len(keys)))

    # With one count in place of three, and no offsets, LLVM 22 can check the rest.
    sections[1] = (NAMES, FIXED_MD5S, uleb(len(md5s)) + table)
    plain = write("plain", extensible(*(section for section in sections if section[0] != OFFSETS)))
    assert llvm_text(plain) == llvm_text(llvm_file("md5", text, "--use-md5"))


@pytest.mark.parametrize("text, flags", [(TEXT, TREES[1:]), (TEXT, TREES[::2]),
                                         ("[f:1 @ g]:1:1\n 1: 1\n", TREES)])
def test_other_layouts_keep_the_usual_tables(text, flags):
    result = profkit("merge", write("text", text), *flags)
    assert result.data == profkit("merge", "text", *flags[:-1]).data
    assert result.err.startswith("warning: -md5-indexed-tables is ignored")


@pytest.mark.parametrize("option", ["-md5-prof-sym-list", "-md5-indexed-tables"])
def test_trees_need_the_extensible_format(option):
    assert profkit("merge", "--text", write("text", TEXT), option).err == (
        f"warning: {option} is ignored. Specify -extbinary to enable it\n")


def symbols_after(*arguments):
    sections = sections_in(profkit("merge", *arguments).data)
    return next((flags >> 32, data) for kind, flags, data in sections if kind == SYMBOLS)


def test_symbols_as_md5s_survive_merges_and_meet_their_names():
    names = [f"s{i}" for i in range(100)]
    listed = "--prof-sym-list=" + write("symbols", "\n".join(names))
    hashed = write("hashed",
                   profkit("merge", write("text", TEXT), listed, "--md5-prof-sym-list").data)
    flags, data = symbols_after(hashed, "--prof-sym-list=" + write("more", "s7\nextra\n"))
    found = [search(words(data), md5(name)) for name in [*names, "extra"]]
    assert flags == 1 and sorted(found) == list(range(len(data) // 8))
    assert symbols_after(hashed, listed) == symbols_after("text", listed)
    assert symbols_after(hashed, "--drop-profile-symbol-list") == (0, b"")


def test_damaged_trees():
    assert "the MD5 of a symbol" in refusal(
        "merge", write("cut", extensible((SYMBOLS, 1 << 32, bytes(11)))))
    data = profkit("merge", write("text", TEXT), *TREES, "--md5-prof-sym-list",
                   "--prof-sym-list=" + write("symbols", "a\nb\n")).data
    rng = Random(1)
    results = [profkit("merge", "--sample", *TREES, write("bad", corrupt(rng, data)), status=None)
               for _ in range(60)]
    assert {result.status for result in results} == {0, 1}
    assert all("error: bad" in result.err for result in results if result.status)
