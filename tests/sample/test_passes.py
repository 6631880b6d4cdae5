"""What merging and the passes do, by example and by property."""
import re
from random import Random

import pytest

from sample.commands import FLAT, NEST, as_text, converted
from sample.invent import Shape, any_shape, profile
from support.files import write, write_each
from support.tools import peak_kib, profkit, refusal

CONTEXTS = "[main]:300:1\n 1: 100\n 2: 200 foo:150 bar:50\n[main:2 @ foo]:700:150\n 1: 700\n"
NESTED = "main:850:1\n 1: 100\n 2: 50 bar:50\n 2: foo:700\n  1: 700\n"


def totals(text):
    return sum(map(int, re.findall(r"^\S.*:(\d+):\d+$", text, re.M)))


def test_inlined_calls_leave_their_site():
    assert converted(CONTEXTS, NEST) == NESTED
    assert converted(CONTEXTS, NEST, "--generate-merged-base-profiles=0") == NESTED


def test_merged_base_profiles_are_marked_as_copies():
    assert converted(CONTEXTS, NEST, "--generate-merged-base-profiles") == (
        NESTED + "  !Attributes: 4\nfoo:700:150\n 1: 700\n")


def test_a_context_joins_an_inlinee_that_is_there_already():
    text = "[f]:5:1\n 2: g:5\n  1: 5\n[f:2 @ g]:7:1\n 1: 7\n"
    assert converted(text, NEST) == "f:12:1\n 2: g:12\n  1: 12\n"


def test_flattening_turns_inlinees_back_into_calls():
    assert converted(NESTED, FLAT) == (
        "main:850:100\n 1: 100\n 2: 750 foo:700 bar:50\nfoo:700:700\n 1: 700\n")


def test_flattening_adds_the_vtables_of_every_copy():
    copy = "  1: 1\n  1: vtables V:2\n"
    assert "g:2:2\n 1: 2\n 1: vtables V:4 \n" in converted(
        f"f:2:0\n 1: g:1\n{copy} 2: g:1\n{copy}", FLAT)


def test_samples_lost_to_a_checksum_are_reported():
    path = write("in", "[f]:1:1\n !CFGChecksum: 1\n[f:1 @ f]:2:1\n !CFGChecksum: 2\n")
    result = profkit("merge", "--text", FLAT, path)
    assert result.out == "f:1:1\n !CFGChecksum: 1\n"
    assert "flattening: f:1 @ f: Function hash mismatch" in result.err


def test_remapping_keeps_contexts_and_metadata():
    text = "[f:1 @ g]:2:1\n 1: 2 f:2\n 1: vtables V:1 \n !CFGChecksum: 9\n !Attributes: 1\n"
    assert converted(text, "-r", write("map", "f z\n")) == text.replace("f:", "z:")


def test_a_cold_context_needs_a_frame():
    assert "must be 1 or more" in refusal(
        "merge", write("in", CONTEXTS), "--sample-merge-cold-context",
        "--sample-frame-depth-for-cold-context=0")


def test_show_finds_a_context():
    path = write("in", CONTEXTS)
    assert profkit("show", "--function=[main:2 @ foo]", path).out.startswith(
        "Function: main:2 @ foo: 700, 150, 1 sampled lines\n")
    assert profkit("show", "--function=[main:3 @ foo]", path).out.startswith("Function: : 0, 0")


@pytest.mark.parametrize("seed", range(12))
def test_merging_cold_contexts_conserves_samples(seed):
    rng = Random(seed)
    text = profile(rng, Shape(contexts=True))
    merged = converted(text, "--sample-merge-cold-context", "--profile-summary-cold-count=1000",
                       f"--sample-frame-depth-for-cold-context={1 + seed % 3}")
    assert totals(merged) == totals(text)
    assert converted(merged, FLAT) == converted(text, FLAT)


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(12))
def test_merging_is_commutative_and_associative(seed):
    rng = Random(seed)
    shape = any_shape(rng, attributes=False, huge=seed % 2)
    paths = write_each(profile(rng, shape) for _ in range(6))
    whole = profkit("merge", "-j1", *paths).data
    rng.shuffle(paths)
    assert profkit("merge", "-j4", *paths).data == whole
    halves = write_each([profkit("merge", "-j2", *paths[:2]).data, as_text(*paths[2:])], "half")
    assert profkit("merge", *halves).data == whole


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(4))
def test_the_checksum_with_more_samples_wins_in_any_order(seed):
    """The first checksum has the largest single input, but the smaller sum."""
    shares = [(1, 10), (2, 4), (2, 4), (2, 4), (3, 1)]
    paths = write_each(f"f:{count}:0\n !CFGChecksum: {checksum}\n"
                       f"g:{count}:0\n 1: f:{count}\n  !CFGChecksum: {checksum}\n !CFGChecksum: 7\n"
                       for checksum, count in shares)
    Random(seed).shuffle(paths)
    merged = profkit("merge", "--text", "-j4", *paths)
    assert merged.out == ("g:23:0\n 1: f:12\n  !CFGChecksum: 2\n !CFGChecksum: 7\n"
                          "f:12:0\n !CFGChecksum: 2\n")
    assert merged.err.count("Function hash mismatch") == 1


@pytest.mark.threaded
@pytest.mark.parametrize("mode, status", [("warn", 0), ("any", 1)])
@pytest.mark.parametrize("form", ["f{0}", "[main:{0} @ f{0}]"])
def test_many_threads_give_one_result_and_one_order_of_messages(form, mode, status):
    def text(number):
        return "".join(f"{form.format(i)}:{number}:0\n {number}: 1\n"
                       f" !CFGChecksum: {1 + (i == number)}\n" for i in range(1, 300))

    paths = write_each(text(number) + "bad\n" * (number in (30, 33)) for number in range(40))
    one, many = (profkit("merge", "--text", f"--failure-mode={mode}", jobs, *paths, status=status)
                 for jobs in ("-j1", "-j16"))
    assert one == many
    assert one.err.count("another checksum") == (0 if status else 1)


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_inputs():
    path = write("in", "".join(f"function{i}:9:1\n 1: 4 g{i}:4\n 2: h:5\n  1: 5\n"
                               for i in range(30000)))
    few, many = (peak_kib("merge", "-j2", "-o", "out", *[path] * n) for n in (6, 60))
    assert many < few * 1.2


def test_many_callees_and_targets_stay_exact():
    rng = Random(1)
    order = rng.sample(range(3000), 3000)
    text = "".join(f"[c{i}:1 @ hub]:1:1\n 1: 1 t{i}:1\n[hub:{i} @ leaf]:2:1\n {i}: 2\n"
                   for i in order)
    hub = "hub:3000:3000\n 1: 3000 " + ":1 ".join(sorted(f"t{i}" for i in order))
    leaf = "leaf:6000:3000\n" + "".join(f" {i}: 2\n" for i in range(3000))
    assert converted(text, FLAT) == f"{leaf}{hub}:1\n"
