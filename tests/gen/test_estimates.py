"""Counts from samples that have no branch records."""
import re
from random import Random

import pytest

from gen import walks
from gen.running import build, gen, gen_refusal, heads_in, summary_in
from support.files import read, write
from support.tools import profkit, run


def executed(code, rng, count):
    """So many branches of a random walk, and every instruction that ran between them."""
    branches, instructions, at = [], [], None
    for taken in walks.branches_of(code, rng):
        while taken and at in code.flows and at <= taken[0]:
            instructions.append(at)
            at = code.flows[at][2]
        at = taken and taken[1]
        branches.append(taken and taken[:2])
        if len(branches) == count:
            return branches, instructions


def ranges_of(code, *addresses):
    write("t", code.mapping() + "".join(f" {address:16x}\n" for address in addresses))
    rows = re.findall(r"(\w+)-(\w+):(\d+)", gen("app", "t", "--skip-symbolization",
                                                "--use-offset=0").out)
    return [(int(first, 16), int(last, 16), int(count)) for first, last, count in rows]


def chances_on(processor, code, rng):
    """Of a sample on each instruction. What an instruction costs shows on the one after it."""
    listing = run("llvm-objdump-22", "-d", "--no-show-raw-insn", code.path).out
    chances = dict.fromkeys(code.flows, 1)
    for address, text in re.findall(r"^ *([\da-f]+):\s+(.*)$", listing, re.MULTILINE):
        following = code.flows.get(int(address, 16), (0, 0, 0))[2]
        if processor == "slow multiplier" and text.startswith("imul"):
            chances[following] = 25
        elif processor == "slow stack" and text.startswith(("push", "pop")):
            chances[following] = 12
    if processor == "slow calls":
        chances |= dict.fromkeys(code.entries.values(), 30)
    if processor == "cache misses":
        chances |= dict.fromkeys(rng.sample(sorted(code.flows), len(code.flows) // 50), 200)
    return chances


@pytest.mark.parametrize("kind, processor", [
    ("dwarf", "fair"), ("probe", "fair"), ("dwarf", "slow multiplier"), ("probe", "slow stack"),
    ("dwarf", "slow calls"), ("probe", "cache misses")])
def test_samples_give_nearly_the_true_profile_on_any_processor(kind, processor):
    code, rng = walks.Code(build("app", kind)), Random(4)
    branches, instructions = executed(code, rng, 30000)
    pairs = [walks.Sample([0], [new, old]) for old, new in zip(branches, branches[1:])
             if old and new]
    write("true", gen("app", write("t", walks.script(code, pairs))).data)
    chances = chances_on(processor, code, rng)
    samples = rng.choices(instructions, [chances[at] for at in instructions], k=20000)
    write("t", code.mapping() + "".join(f" {at:16x}\n" for at in samples))
    write("estimate", gen("app", "t", "-j", "1").data)
    assert gen("app", "t", "-j", "3").data == read("estimate")
    report = profkit("overlap", "true", "estimate").out
    similarity = float(re.search(r"profile similarity: ([\d.]+)%", report)[1])
    assert similarity > (90 if processor == "fair" else 85)


def test_a_callee_tells_how_often_a_block_without_samples_ran():
    write("a.c", "volatile int sink;\n"
                 "__attribute__((noinline)) void often(void) { sink = 1; sink = 2; sink = 3; }\n"
                 "__attribute__((noinline)) void never(void) { sink = 0; }\n"
                 "int main(int x, char **v) {\n  sink = 4; sink = 5;\n"
                 "  if (x) often(); else never();\n  sink = 6; sink = 7;\n}\n")
    code = walks.Code(build("app", "dwarf", sources=["a.c"]))
    often, never, main = (code.entries[name] for name in ("often", "never", "main"))
    calls = [at for at, (_, target, _) in code.flows.items() if target in (often, never)]
    ranges_of(code, *[at for at in code.flows if often <= at < often + 35
                      or at >= main and all(not 0 <= at - call < 7 for call in calls)] * 100)
    text = gen("app", "t").out
    heads = heads_in(text)
    assert 0.8 < heads["often"] / heads["main"] < 1.25 and "never" not in heads


def test_a_few_samples_do_not_make_a_branch_cold():
    write("a.c", "volatile int sink;\nint main(int x, char **v) {\n"
                 "  if (x)\n    sink = 1;\n  else\n    sink = sink + 2;\n}\n")
    code = walks.Code(build("app", "dwarf", "-O0", sources=["a.c"]))
    ranges_of(code, code.entries["main"])
    assert not re.search(r": 0$", gen("app", "t").out, re.MULTILINE)


@pytest.mark.parametrize("steps", [1, 64])
def test_a_sample_weighs_the_same_with_and_without_branch_records(workshop, steps):
    """However long the blocks are, so that neither kind drowns the other in a merge."""
    write("a.c", "int main(int c, char **v) { unsigned long a = c, b = 2;\n"
                 "  for (long i = 0; i < (c > 1 ? 50000000 / STEPS : 20000); i++) {\n"
                 + "    a += b ^ a >> 3; b = b * 5 + a;\n" * steps + "  }\n  return a == b; }\n")
    build("app", "dwarf", f"-DSTEPS={steps}", "-fno-unroll-loops", sources=["a.c"])
    run("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-o", "timer", "./app", "long")
    weights = []
    for recording in "timer", workshop.trace("app", "t"):
        result = gen("app", recording)
        weights.append(int(re.match(r"main:(\d+)", result.out)[1]) / summary_in(result.err)[1])
    assert 0.8 < weights[0] / weights[1] < 1.25


def test_what_leads_to_a_sample_has_run():
    code = walks.Code(build("app", "dwarf"))
    start = code.entries["descend"]
    last_call = max(at for at, (flow, target, _) in code.flows.items()
                    if flow == "call" and target == start and at < code.entries["even"])
    ranges = ranges_of(code, last_call)
    assert ranges[0][0] == start and all(count > 0 for *_, count in ranges)
    assert any(code.flows[last][0] == "return" for _, last, _ in ranges)
    heads = heads_in(gen("app", "t").out)
    assert max(heads, key=heads.get) == "descend"


def test_a_short_cut_through_code_without_samples_has_not_run():
    steps = "".join(f"  if (x > {i}) sink = {i};\n" for i in range(9))
    write("a.c", "volatile int sink;\n"
                 "__attribute__((noinline)) void fail(void) { sink = 0; }\n"
                 "int main(int x, char **v) {\n  if (!x) { fail(); return 1; }\n" + steps + "}\n")
    code = walks.Code(build("app", "dwarf", "-O0", sources=["a.c"]))
    last = min(at for at, (flow, *_) in code.flows.items()
               if flow == "return" and at > code.entries["main"])
    call = next(at for at, (_, target, _) in code.flows.items() if target == code.entries["fail"])
    main = [at for at in code.flows if code.entries["main"] <= at <= last]
    ranges = ranges_of(code, *[at for at in main if not call <= at <= call + 12] * 20)
    assert ranges and not any(first <= call <= end for first, end, _ in ranges)


def test_a_function_called_through_a_pointer_has_an_entry_count():
    code = walks.Code(build("app", "dwarf"))
    start = next(at for name, at in code.entries.items() if "halve" in name)
    ranges_of(code, *[start] * 50)
    assert max(heads_in(gen("app", "t").out).values()) > 50


def test_samples_in_code_without_debug_information_are_not_called_used():
    code = walks.Code(build("app", "dwarf"))
    bare, described = (f" {code.entries[name]:16x}\n" for name in ("_start", "main"))
    err = gen("app", write("t", code.mapping() + bare * 7 + described * 2)).err
    assert summary_in(err) == (9, 2, 7) and "7 in code without debug information" in err
    assert "warning: app: most of its samples are in code without debug" in err
    assert "compile all of app with -g" in gen_refusal("app", write("t", code.mapping() + bare))
