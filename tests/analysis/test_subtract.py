"""subtract takes counts away, and never below zero."""
import random
import re

import pytest

from analysis.pairs import counted
from instr.generators import invent
from instr.generators.indexed import parse
from instr.generators.model import HOT, IR
from instr.generators.raw import raw
from sample.commands import as_text
from sample.invent import any_shape, profile
from support.files import CORPUS, write
from support.tools import llvm, profkit, refusal, run


@pytest.mark.parametrize("only_new", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_instrumentation_against_a_model(seed, only_new):
    def less(a, b):
        return 0 if only_new and b else max(a - b, 0)

    def site(ours, theirs):
        left = [(value, less(count, dict(theirs).get(value, 0))) for value, count in ours]
        return [(value, count) for value, count in left if count]

    rng = random.Random(seed)
    program = invent.program(rng)
    a, b = invent.execute(rng, program), invent.execute(rng, program)
    expected = {}
    for key, (counts, bitmap, sites) in a.contents().items():
        their_counts, their_bitmap, their_sites = b.contents()[key]
        counts = list(map(less, counts, their_counts))
        bitmap = bytes(ours & ~theirs for ours, theirs in zip(bitmap, their_bitmap))
        if not only_new or any(counts) or any(bitmap):
            expected[key] = (counts, bitmap, {kind: list(map(site, sites[kind], their_sites[kind]))
                                              for kind in sites})
    result = profkit("subtract", write("a", raw(a)), write("b", raw(b)), *["--only-new"] * only_new)
    assert (parse(result.data).contents(), result.err) == (expected, "")


def test_stale_and_pseudo_functions_stay_whole():
    a = counted("a", f=[5], g=[5], h=[HOT, 0], own=[5])
    b = counted("b", hashes={"f": 2}, f=[1], g=[1], h=[1, 1], other=[1])
    result = profkit("subtract", a, b)
    assert parse(result.data).counts() == {("f", 1): [5], ("g", 1): [4], ("h", 1): [HOT, 0],
                                           ("own", 1): [5]}
    assert "nothing was taken from 2 of its functions, such as f" in result.err
    assert "IR profile with front-end" in refusal("subtract", a, counted("fe", 0, f=[1]))


@pytest.mark.parametrize("release", [14, 22])
def test_taking_nothing_is_a_merge(release):
    path = CORPUS / f"clang-{release}/fe.profraw"
    assert profkit("subtract", path, write("empty", "")).data == profkit("merge", path).data


@pytest.mark.external
def test_the_output_may_be_an_input():
    profkit("subtract", counted("a", IR, f=[5]), counted("b", IR, f=[2]), "-o", "a")
    assert "Total count: 3" in llvm("show", "a").out


@pytest.mark.parametrize("seed", range(20))
def test_subtracting_samples_undoes_a_merge(seed):
    rng = random.Random(seed)
    shape = any_shape(rng)
    a = write("a", profile(rng, shape))
    write("triple", as_text(f"--weighted-input=3,{a}"))
    profkit("subtract", "triple", a, "-o", "left")

    def lines(content):
        return sorted(re.findall(r"^ +[\d.]+: \d+", content, re.MULTILINE))

    assert lines(as_text("left")) == lines(as_text(f"--weighted-input=2,{a}"))
    assert profkit("subtract", "--text", "--only-new", a, "triple").out == ""


A = "f:100:9\n 1: 10 g:6 h:4\n 2: 30\n 3: g:60\n  1: 60\nown:1:1\n 1: 1\n"
B = "f:200:4\n 1: 3 g:6\n 2: 0\n 3: g:197\n  1: 197\nother:1:1\n 1: 1\n"


@pytest.mark.parametrize("flags, expected", [
    ([], "f:37:5\n 1: 7 h:4\n 2: 30\n 3: g:0\n  1: 0\n"),
    (["--sparse"], "f:37:5\n 1: 7 h:4\n 2: 30\n"),
    (["--only-new"], "f:30:0\n 1: 0 h:4\n 2: 30\n"),
])
def test_samples_by_hand(flags, expected):
    result = profkit("subtract", "--text", write("a", A), write("b", B), *flags)
    assert (result.out, result.err) == (expected + "own:1:1\n 1: 1\n", "")


@pytest.mark.parametrize("form", ["--extbinary", "--binary", "--gcc"])
def test_each_format_is_written_even_with_nothing_left(form):
    a = write("a", "f:7:2\n 1: 7\n")
    profkit("subtract", form, a, write("b", "f:3:1\n 1: 3\n"), "-o", "some")
    profkit("subtract", form, "--sparse", a, a, "-o", "none")
    assert (as_text("some"), as_text("none")) == ("f:4:1\n 1: 4\n", "")


def test_a_refusal_names_the_command_that_nests():
    a = write("a", "[f]:7:2\n 1: 7\n")
    assert "merge with --convert" in refusal("subtract", "--binary", a, a)


def test_samples_with_another_checksum_stay_whole():
    a = "f:5:5\n 1: 5\n !CFGChecksum: 1\n"
    result = profkit("subtract", "--text", write("a", a), write("b", a.replace("m: 1", "m: 2")))
    assert result.out == a and "such as f" in result.err


SOURCE = """\
volatile int sink;
void shared(void) { sink++; }
void only_a(void) { sink++; }
void only_b(void) { sink++; }
int main(int argc, char **argv) {
  shared();
  if (argc == 2)
    only_a();
  if (argc == 1)
    only_b();
  if (argc > 9)
    sink++;
}
"""


@pytest.mark.external
def test_front_end_counts_are_subtracted_only_if_every_region_comes_out_right():
    run("clang-22", "-fprofile-instr-generate", "-fcoverage-mapping", write("a.c", SOURCE))
    run("./a.out", "a", env={"LLVM_PROFILE_FILE": "a"})
    run("./a.out", env={"LLVM_PROFILE_FILE": "b"})
    profkit("merge", "a", "b", "-o", "both")
    binary = "--profiled-binary=."
    assert profkit("subtract", binary, "both", "b").data == profkit("merge", "a").data
    for words, message in [(["both", "b"], "only with their binaries"),
                           ([binary, "a", "b"], "would go negative"),
                           ([binary, "--only-new", "a", "b"], "cannot be subtracted"),
                           ([binary, "--only-new", "both", "b"], "cannot be subtracted")]:
        error = refusal("subtract", *words)
        assert message in error and "--without" in error
    run("clang-22", "-fprofile-instr-generate", "-fcoverage-mapping", "-O1", "a.c")
    assert "a binary that was not given" in refusal("subtract", binary, "both", "b")
