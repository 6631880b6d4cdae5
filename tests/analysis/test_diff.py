"""diff names the functions behind a change."""
import json
import random
import re

import pytest

from analysis.pairs import counted, instr_pair, sample_pair
from instr.generators.model import IR, md5
from instr.generators.raw import raw
from sample.commands import FLAT, NEST
from sample.invent import Shape
from support.files import CORPUS, write
from support.tools import llvm, profkit, refusal, run

LISTS = ["stale", "appeared", "vanished", "hotter", "colder"]


def diff(*words):
    return json.loads(profkit("diff", "--json", *words).out)


def changes(*words):
    report = diff(*words)
    return {key: [row["demangled"] or str(int(row["md5"], 16)) for row in report[key]]
            for key in LISTS if report[key]}


@pytest.fixture
def paths():
    return (counted("old", _Z4editi=[40], gone=[10], up=[10], down=[30], same=[10], idle=[0]),
            counted("new", hashes={"_Z4editi": 2}, _Z4editi=[80], born=[10], up=[60], down=[30],
                    same=[20]))


def test_the_report(paths):
    head = "      old      new  function"
    assert profkit("diff", *paths).out == f"""\
Similarity: 35.000%
Total count: 100 in old, 200 in new

Stale (the hash or checksum changed): 1
{head}
   40.00%   40.00%  edit(int)

Appeared: 1
{head}
    0.00%    5.00%  born

Vanished: 1
{head}
   10.00%    0.00%  gone

Hotter: 1
{head}
   10.00%   30.00%  up

Colder: 1
{head}
   30.00%   15.00%  down
"""


def test_the_shape_of_the_json(paths):
    report = diff(*paths)
    assert list(report) == ["version", "command", "kind", "similarity", "unit", "old", "new",
                            *LISTS, "suffixes"]
    assert (report["kind"], report["similarity"]) == ("instrumentation", 0.35)
    assert report["new"] == {"path": "new", "total": "200"}
    assert report["stale"] == [{"name": "_Z4editi", "demangled": "edit(int)",
                                "md5": f"{md5('_Z4editi'):#018x}", "old_count": "40",
                                "new_count": "80", "old_share": 0.4, "new_share": 0.4}]


def test_the_gate_has_its_own_status(paths):
    profkit("diff", *paths, "--fail-under=35")
    failed = profkit("diff", *paths, "--fail-under=35.001", status=2)
    assert "edit(int)" in failed.out and "under 35.001%" in failed.err
    assert "missing" in refusal("diff", "old", "missing", "--fail-under=99")
    for bad in ("101", "-1", "nan"):
        assert "from 0 to 100" in refusal("diff", *paths, f"--fail-under={bad}")
    empty = profkit("diff", "old", write("empty", ""), "--fail-under=1", status=2)
    assert empty.out == "empty is empty: it has no counts to compare.\n"


def test_lists_are_ranked_and_cut():
    paths = counted("old", f=[1]), counted("new", f=[1], **{f"g{i}": [i] for i in range(1, 14)})
    assert changes(*paths)["appeared"] == [f"g{i}" for i in range(13, 0, -1)]
    assert changes(*paths, "--topn=2")["appeared"] == ["g13", "g12"]
    assert "g4\n  and 3 more" in profkit("diff", *paths).out
    assert "more" not in profkit("diff", *paths, "--topn=0").out


BOMB = "_Z1f1AIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRS")


@pytest.mark.parametrize("name, readable", [
    ("a/b.cc;_ZL4workRKi", "a/b.cc;work(int const&)"), ("b.cc:_ZL4workv", "b.cc:work()"),
    ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
    ("_RNvCs7qp2U7fqm6G_7mycrate4main", "mycrate::main"),
    ("_Zbroken", None), ('say "größe"\\', None), ("-[View draw:]", None),
    (BOMB, "f(...)"),
])
def test_names_are_demangled(name, readable):
    paths = counted("old", f=[1]), counted("new", f=[1], **{name: [1]})
    assert changes(*paths)["appeared"] == [readable or name]


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(10))
def test_the_similarity_is_that_of_llvms_overlap(seed):
    rng = random.Random(seed)
    for flags, contents in [([], map(raw, instr_pair(rng, IR))),
                            (["--sample"], sample_pair(rng, Shape(contexts=seed % 2)))]:
        paths = list(map(write, "ab", contents))
        percent = re.search(r"(\S+)%", llvm("overlap", *flags, *paths).out)[1]
        assert diff(*paths)["similarity"] * 100 == pytest.approx(float(percent), abs=0.001)


def test_a_profile_equals_its_other_forms():
    original = CORPUS / "clang-22/fe.profraw"
    write("runs/1", original.read_bytes())
    write("runs/2", original.read_bytes())
    profkit("merge", "--sparse", original, "-o", "sparse")
    profkit("merge", "--llvm=19", original, "-o", "aliased")
    for other in ("runs", "sparse", "aliased"):
        assert changes(original, other) == {}
        profkit("diff", original, other, "--fail-under=100")


def test_the_hashes_of_two_clangs_are_not_stale():
    assert "stale" not in changes(CORPUS / "clang-21/fe.profraw", CORPUS / "clang-22/fe.profraw")


def test_context_sensitive_records_are_found():
    plain, after = CORPUS / "clang-22/ir.profraw", CORPUS / "clang-22/cs.profraw"
    profkit("merge", plain, after, "-o", "both")
    for words in ([after, after], ["both", after], ["both", plain], ["--cs", "both", "both"]):
        assert diff(*words)["similarity"] == 1
    assert diff("both", after)["old"]["total"] == diff("--cs", after, after)["old"]["total"]
    assert f"{plain} has no context-sensitive records" in refusal("diff", "--cs", "both", plain)
    for command in ("diff", "subtract"):
        assert f"IR profile with plain IR profile: {after} is the first" in refusal(
            command, plain, after)
    assert "only context-sensitive records; give --cs" in profkit("overlap", after, after).err


def test_entry_coverage_equals_its_text():
    entries = CORPUS / "clang-22/function-entry.profraw"
    assert diff(entries, entries.with_suffix(".proftext"))["similarity"] == 1
    assert "entry-only profile with block profile" in refusal(
        "diff", entries, CORPUS / "clang-22/block-coverage.proftext")


CONTEXTS = """\
[main]:30:1
 1: 10
 2: 20 f:20
 !CFGChecksum: 1
[main:2 @ f]:70:20
 1: 20
 2: 50
 !CFGChecksum: 2
"""


@pytest.mark.parametrize("layout", [
    [FLAT], [NEST], [NEST, "--generate-merged-base-profiles", "--text"],
    [NEST, "--generate-merged-base-profiles"]])
def test_contexts_are_flattened_to_meet_a_flat_profile(layout):
    profkit("merge", write("contexts", CONTEXTS), *layout, "-o", "other")
    assert diff("contexts", "other")["similarity"] == 1 and changes("other", "contexts") == {}


def test_a_changed_checksum_is_stale_and_lowers_the_similarity():
    paths = write("old", CONTEXTS), write("new", CONTEXTS.replace("sum: 2", "sum: 3"))
    assert changes(*paths) == {"stale": ["f"]} and diff(*paths)["similarity"] == 0.3


def test_md5s_meet_their_names():
    profkit("merge", "--use-md5", write("text", "f:1:1\n 1: 1\ng:1:1\n 1: 1\n"), "-o", "old")
    assert changes("old", write("new", "f:1:1\n 1: 1\n")) == {
        "vanished": [str(md5("g"))], "hotter": ["f"]}


def test_unlike_profiles_are_refused():
    ir = counted("ir", f=[1])
    assert "IR profile with front-end profile" in refusal("diff", ir, counted("fe", 0, f=[1]))
    assert "with b, a sample profile" in refusal("diff", ir, write("b", CONTEXTS))
    assert "non-probe-based" in refusal("diff", "b", write("lines", "f:1:1\n 1: 1\n"))


@pytest.mark.unsanitized
def test_an_edited_function_is_found_in_raw_files():
    source = """volatile int sink;
        __attribute__((noinline)) static void work(int n) { for (int i = 0; i < n; i++) %s sink++; }
        int main() { work(100); }"""
    for name, edit in [("old", ""), ("new", "if (i % 3)")]:
        run("clang-22", "-fprofile-generate", write("a.cc", source % edit), "-o", "program")
        run("./program", env={"LLVM_PROFILE_FILE": name})
    assert changes("old", "new")["stale"] == ["a.cc;work(int)"]


@pytest.mark.parametrize("content", [
    "f:1:1\n" + "".join(f"{' ' * depth}1: f:1\n" for depth in range(1, 9999))
    + " " * 9999 + "1: 1\n",
    "[" + "f:1 @ " * 9998 + "f]:1:1\n 1: 1\n"], ids=["inlinees", "contexts"])
def test_the_deepest_profiles(content):
    path = write("deep", content)
    assert diff(path, path)["similarity"] == 1
    assert profkit("subtract", "--sparse", "--text", path, path).out == ""
    profkit("merge", f"--supplement-instr-with-sample={path}", counted("a", f=[1]), "-o", "out")


def test_width_rows_and_commas():
    counted("old", **{"f" * 99: [1000], "g": [1000], "h": [2000]})
    counted("new", **{"f" * 99: [3000], "g": [2000], "h": [1000]})
    shown = profkit("diff", "old", "new", "--width=50", "-n1").out
    assert "4,000 in old, 6,000 in new" in shown and "and 1 more" in shown
    assert max(map(len, shown.splitlines())) == 50
