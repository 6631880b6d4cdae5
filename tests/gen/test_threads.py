"""Inputs that are large enough for every stage to run by parts."""
import re
from random import Random

import pytest

from gen import walks
from gen.running import KINDS, PLAIN_CONTEXTS, build, gen
from support.files import read, write

NFUNCTIONS = 400
pytestmark = pytest.mark.threaded


def tangled_program(kind):
    """Functions that call each other at random, so that few samples share a stack."""
    rng = Random(1)

    def call():
        return f"if (v & {rng.randrange(1, 99)}) v += f{rng.randrange(NFUNCTIONS)}(); "

    lines = ["volatile int v;", *(f"int f{i}(void);" for i in range(NFUNCTIONS))]
    for i in range(NFUNCTIONS):
        lines.append(f"static inline __attribute__((always_inline)) void g{i}(void) {{ {call()}}}")
        lines.append(f"__attribute__((noinline)) int f{i}(void) {{\n{call()}\ng{i}();\n"
                     f"return v & 128 ? f{rng.randrange(NFUNCTIONS)}() : 0; }}")
    lines += ["int main(void) {", *(call() for _ in range(20)), "}"]
    return walks.Code(build("app", kind, sources=[write("app.c", "\n".join(lines))]))


@pytest.mark.parametrize("kind", KINDS)
def test_threads_that_spill_their_counts_and_share_a_trie(kind):
    code = tangled_program(kind)
    write("script", walks.script(code, walks.walk(code, Random(2), 5000), stacks=True))
    for words in [[], ["--partial"], ["--ignore-stack-samples"], PLAIN_CONTEXTS]:
        alone = gen("app", "script", *words, "-j1")
        assert gen("app", "script", *words, "-j4") == alone
    assert alone.out.count("[") > 5000


def test_the_preinliner_warns_in_the_order_of_its_visits():
    rng, contexts = Random(3), {"main": 1}
    callers = ["main"]
    while len(contexts) < 6000:
        caller = rng.choice(callers)
        family = re.findall(r"f(\d)\d\d", caller) or [rng.randrange(10)]
        callers.append(f"{caller}:{rng.randrange(1, 4)} @ f{family[0]}{rng.randrange(40):02}")
        contexts[callers[-1]] = rng.choice([1, 50, 9000] * 5 + [2**63])
    write("profile", "".join(f"[{context}]:{count}:{count}\n 1: {count}\n"
                             for context, count in contexts.items()))
    words = [build("app", "dwarf"), "--llvm-sample-profile=profile"]
    alone = gen(*words, "-j1")
    assert gen(*words, "-j7") == alone and alone.err.count("promoting") > 20


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_lines_keep_their_numbers_from_block_to_block(ending):
    code = walks.Code(build("app", "dwarf"))
    samples = walks.walk(code, Random(4), 100)
    samples[50].branches *= 250  # more than fits before a chunk
    part = "".join(sample.text(False) for sample in samples)
    write("script", (code.mapping() + (part + "PERF_RECORD_MMAP2 x: y\nnonsense\n") * 30)
          .replace("\n", ending).encode())
    result = gen("app", "script", "-j5")
    assert re.findall(r"script, line (\d+)", result.err) == [str(102 * i) for i in range(1, 31)]
    assert re.findall(r"at line (\d+)", result.err) == [str(102 * i + 1) for i in range(1, 31)]
    assert gen("app", "-", "-j5", stdin=read("script")).out == result.out
