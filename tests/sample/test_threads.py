"""Profiles that are large enough for threads to share each file and each pass."""
from random import Random

import pytest

from sample.builders import OFFSETS, PROFILES, extensible, sections_in, uleb
from sample.commands import FLAT, NEST, as_text, llvm_text
from sample.invent import Shape, large_profile
from support.files import write, write_each
from support.tools import peak_kib, profkit, refusal

pytestmark = pytest.mark.threaded

COLD = "--profile-summary-cold-count=1000"
MERGE_COLD = ["--sample-merge-cold-context", "--sample-frame-depth-for-cold-context=2", COLD]


def large(seed, **shape):
    return large_profile(Random(seed), Shape(**shape), 3000 if shape.get("contexts") else 1200)


def binary_of(text):
    return profkit("merge", "-j1", write("text", text)).data


@pytest.mark.parametrize("contexts, passes", [
    (True, [[], [NEST], [NEST, "--generate-merged-base-profiles"], [FLAT], MERGE_COLD]),
    (False, [["--split-layout", "--use-md5"], [FLAT]])])
def test_threads_change_neither_the_bytes_nor_the_warnings(contexts, passes):
    texts = [large(seed, contexts=contexts, probes=True, attributes=True, stale=True, huge=True)
             for seed in (1, 2)]
    paths = write_each([binary_of(texts[0]), texts[1]])
    for flags in passes:
        one, many = (profkit("merge", jobs, *flags, *paths) for jobs in ("-j1", "-j7"))
        assert one == many
        assert "Counter overflow" in one.err and "Function hash mismatch" in one.err


def test_a_lopsided_trie_is_added_and_written_as_llvm_does():
    paths = write_each([binary_of(large(1, contexts=True)), large(2, contexts=True)])
    profkit("merge", "-j7", "-o", "out", *paths)
    assert llvm_text("out") == llvm_text(*paths)


def test_overlap_is_the_same_on_any_threads():
    paths = write_each(large(seed, contexts=True) for seed in (1, 2))
    one, many = (profkit("overlap", jobs, "--value-cutoff=100000", *paths)
                 for jobs in ("-j1", "-j7"))
    assert one == many


@pytest.mark.parametrize("contexts", [False, True])
def test_false_offsets_and_repeats_are_read_all_the_same(contexts):
    text = large(3, contexts=contexts)
    sections = sections_in(binary_of(text))
    offsets = uleb(9000, *[n for i in range(9000) for n in (0, i * 7)])
    misleading = [(kind, flags, offsets if kind == OFFSETS else data)
                  for kind, flags, data in sections]
    repeating = [(kind, flags, data * (1 + (kind == PROFILES))) for kind, flags, data in sections]
    twice = as_text("-j1", "--weighted-input=2,text")
    assert as_text("-j7", write("in", extensible(*misleading))) == as_text("-j1", "text")
    assert as_text("-j7", write("in", extensible(*repeating))) == twice
    assert as_text("-j7", write("in", text * 2)) == twice


def test_the_first_bad_line_is_named_whichever_piece_has_it():
    lines = large(4).splitlines(keepends=True)
    lines[9000] = lines[-9] = "bad\n"
    assert "in:9001: Expected" in refusal("merge", "-j7", write("in", "".join(lines)))


def test_lines_that_wait_for_a_large_function_all_arrive():
    first = "f:1:1\n" + "".join(f" {line}: 1\n" for line in range(0, 4000, 2))
    later = [f"f:1:1\n {1 + i % 50 * 2}: 1\n" for i in range(100)]
    assert as_text("-j7", *write_each([first, *later])) == as_text(
        write("whole", first + "".join(later)))


@pytest.mark.unsanitized
def test_memory_does_not_follow_the_threads():
    path = write("in", "".join(f"function{i}:9:1\n 1: 4 g{i}:4\n 2: h:5\n  1: 5\n"
                               for i in range(60000)))
    one, many = (peak_kib("merge", jobs, "-o", "out", *[path] * 8) for jobs in ("-j1", "-j64"))
    assert many < 2 * one
