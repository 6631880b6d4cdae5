"""The pre-inliner moves calls between contexts, and loses none."""
from collections import Counter

import pytest

from gen.recursion import HEADER, frames_of, with_recursive_calls
from gen.running import PLAIN_CONTEXTS, build, gen, heads_in
from support.files import write

NO_INLINING = "--sample-profile-hot-inline-threshold=0"


def entries_by_function(text):
    entries = Counter()
    for context, _, head in HEADER.findall(text):
        entries[frames_of(context)[-1]] += int(head)
    return entries


@pytest.mark.parametrize("name", ["cs-dwarf", "cs-probe"])
@pytest.mark.parametrize("line", ["", NO_INLINING, "--sample-profile-hot-inline-threshold=1",
                                  "--csspgo-replay-preinline"])
@pytest.mark.parametrize("length", [-1, 0, 1])
def test_entry_counts_add_up_to_those_of_the_contexts(workshop, name, line, length):
    binary, script = workshop.usual(name)
    words = [binary, script, f"--compress-recursion={length}"]
    before = entries_by_function(gen(*words, *PLAIN_CONTEXTS).out)
    after = entries_by_function(gen(*words, "--gen-cs-nested-profile=0", *line.split()).out)
    assert after == before and before["descend"] > 1000


def test_the_entry_count_is_the_number_of_calls(workshop):
    write("down.c", """volatile int sink;
__attribute__((noinline)) void down(int depth) {
  for (int i = 0; i < 5; i++) sink += i;
  if (depth)
    down(depth - 1);
  sink++;
}
int main(void) { for (int i = 0; i < 500; i++) { down(9); sink++; } }
""")
    build("app", "dwarf", sources=["down.c"])
    script = workshop.trace("app", "t", stacks=True, period=32)
    result = gen("app", script, NO_INLINING, "--gen-cs-nested-profile=0").out
    flat = gen("app", script, "--ignore-stack-samples").out
    assert heads_in(result)["[down]"] == heads_in(flat)["down"] > 0


def test_the_comparison_with_llvm_excuses_nothing_else():
    text = "f:9:{}\n 1: g:4\n  1: 4 f:4\nleaf:5:{}\n 1: 5\n".format
    assert with_recursive_calls(text(2, 2), text(3, 3)) == text(3, 2)
    assert with_recursive_calls(text(2, 2), text(1, 1)) == text(2, 2)
