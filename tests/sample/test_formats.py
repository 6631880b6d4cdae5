"""What each format holds, and the places where profkit keeps what LLVM loses."""
from random import Random

import pytest

from sample.commands import KEEP_VTABLES, as_text, converted, llvm_file, llvm_text
from sample.builders import NAMES, PROFILES, SUMMARY, extensible, md5, uleb
from sample.invent import Shape, profile
from support.files import RESAVINGS, write
from support.tools import llvm, profkit, refusal

TEXT = "f:10:1\n 1: 4 g:4\n 2: g:6\n  1: 6\n"
IN_MD5S = TEXT.replace("f", str(md5("f"))).replace("g", str(md5("g")))


def sections(path):
    return llvm("show", "--sample", "--show-sec-info-only", path).out


def test_content_tells_the_kind():
    path = write("profile.profraw", TEXT)
    profkit("merge", "-o", "merged", path, path)
    assert llvm_text("merged") == llvm_text(path, path)
    assert profkit("show", "merged").out == llvm("show", "--sample", "merged").out
    assert as_text("-", stdin=TEXT.encode()) == as_text("--sample", path) == TEXT


def test_a_function_named_like_a_sample_head_is_still_instrumented():
    assert "# Func Hash:\n7\n" in converted("a.c:1:2\n7\n1\n5\n")


def test_md5s_of_varying_length():
    body = uleb(1, 0, 10, 1, 1, 0, 4, 1, 1, 4, 1, 2, 0, 1, 6, 1, 1, 0, 6, 0, 0)
    path = write("md5", extensible((SUMMARY, 0, uleb(10, 6, 1, 2, 1, 0)), (77, 0, b"of the future"),
                                   (NAMES, 1 << 32, uleb(2, md5("f"), md5("g"))),
                                   (PROFILES, 0, body)))
    assert as_text(path) == llvm_text(path) == IN_MD5S
    assert profkit("show", "--show-sec-info-only", path).out == sections(path)


def test_md5s_stay_md5s_and_their_text_reads_back():
    path = llvm_file("md5", write("text", TEXT), "--use-md5")
    assert "fixlenmd5" in sections(write("again", profkit("merge", path).data))
    assert converted(IN_MD5S) == IN_MD5S
    assert as_text(path, "--function=f") == IN_MD5S
    assert as_text(path, "--no-function=f") == ""
    assert "no compiler will match" in profkit("merge", "--binary", path).err


def test_md5s_meet_their_names():
    text = write("text", TEXT)
    path = llvm_file("md5", text, "--use-md5")
    assert as_text(path, text) == as_text(text, path) == as_text(text, text)


def test_every_vtable_count_survives_once():
    text = ("f:9:1\n 1: 4\n 1: vtables A:3 B:1 \n 5: vtables C:2 \n 1: g:5\n 2: g:1\n"
            " 2: vtables A:1 \n")
    assert converted(text) == text
    assert as_text(write("binary", profkit("merge", KEEP_VTABLES, "input").data)) == text
    assert "warning: dropped the vtable counts" in profkit("merge", "input").err


def test_contexts_in_the_split_layout_can_be_read():
    path = write("text", profile(Random(1), Shape(contexts=True, probes=True)))
    split = write("split", profkit("merge", "--split-layout", path).data)
    assert llvm_text(split) == llvm_text(path)


def test_a_flat_mark_keeps_the_attributes():
    assert converted("f:1:1\n !Attributes: 1\n !Flat\n") == "f:1:1\n !Attributes: 1\n"


def test_repeats_in_text_add_up():
    assert converted("f:1:1\n 2: 1 a:1 a:2\n 1: 1\nf:2:2\n 2: 2\n") == "f:3:3\n 1: 1\n 2: 3 a:3\n"


def test_frames_with_colons_and_negative_lines():
    assert converted("[n::f:-1.2 @ n::g]:1:1\n") == "[n::f:4294967295.2 @ n::g]:1:1\n"


def test_symbol_lists():
    first = llvm_file("first", write("text", TEXT), "--prof-sym-list=" + write("a", "x\nshared\n"))
    more = "--prof-sym-list=" + write("b", "\ufeffshared\r\n\r\n  y \r\n")

    def listed(*words):
        path = write("out", profkit("merge", *words).data)
        listing = profkit("show", "--show-prof-sym-list", path).out
        symbols = listing.split("symbol list ========\n")[1].split()
        if symbols:  # LLVM crashes if there are none
            assert listing == llvm("show", "--sample", "--show-prof-sym-list", path).out
        return symbols

    assert listed("text", first, more) == ["shared", "x", "y"]
    assert listed(first, more, "--drop-profile-symbol-list") == ["shared", "y"]
    assert listed("text") == []


def test_options_that_need_the_extensible_format_warn_as_in_llvm():
    words = ["merge", "--sample", "--text", write("in", TEXT), "--use-md5",
             "--compress-all-sections", "--gen-partial-profile",
             "--prof-sym-list=" + write("symbols", "x\n")]
    assert profkit(*words).err == llvm(*words).err != ""
    words = ["show", "--sample", "--show-sec-info-only", "in"]
    assert profkit(*words).err == llvm(*words).err != ""


@pytest.mark.parametrize("flag", ["--binary", "--gcc"])
@pytest.mark.parametrize("text", ["[f]:1:1\n", "f:1:1\n !CFGChecksum: 1\n"])
def test_formats_without_contexts_and_probes(flag, text):
    write("out", "old")
    assert refusal("merge", flag, "-o", "out", write("in", text)).startswith(
        "error: out: Profile encoding format unsupported for writing operations")
    assert open("out").read() == "old"


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
@pytest.mark.parametrize("contexts", [False, True])
def test_text_as_people_save_it(resave, contexts):
    text = "# a comment\n" + profile(Random(2), Shape(contexts, True, True, True))
    assert converted(resave(text)) == converted(text) == llvm_text("input")


def test_functions_without_a_name_survive_text():
    text = "f:9:1\n 1: :3\n  1: 3\n:2:1\n 1: 2\n"
    path = write("in", text)
    assert as_text(path) == llvm_text(path) == text
    assert as_text(write("binary", profkit("merge", path).data)) == text


def test_a_tab_may_follow_a_location():
    path = write("in", "f:5:1\n 1:\t5 g:3\n")
    assert as_text(path) == llvm_text(path) == "f:5:1\n 1: 5 g:3\n"


def test_a_plain_name_among_contexts_is_its_base_context():
    assert as_text(write("in", "g:2:2\n 1: 2\n[g]:1:1\n 1: 1\n")) == "[g]:3:3\n 1: 3\n"
