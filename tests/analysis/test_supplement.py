"""merge --supplement-instr-with-sample."""
import hashlib
import os
import random
import re

import pytest

from analysis.pairs import counted
from instr.generators.model import ENTRY_FIRST, HOT, IR, SIZES, WARM, Function, Profile
from instr.generators.text import text
from instr.merging import merge
from sample import invent
from support.files import write
from support.tools import llvm_merge, profkit, refusal, run

OPTION = "--supplement-instr-with-sample=samples"
SERVE, ZEROS = [9000, 40, 3000, 7000], [0] * 12
SAMPLES = """\
serve:72000:900
 1: 900
 7: 4000
 3: decode:2100
  1: 700
  4: peek:1400
   1: 1400
 9: decode:65000
  1: 15000
  4: peek:50000
   1: 50000
"""


def supplemented(functions, *flags, samples=SAMPLES):
    write("samples", samples)
    counted("counts", IR | ENTRY_FIRST, serve=SERVE, **functions)
    profile, messages = merge(OPTION, "counts", *flags)
    return {function.name: function.counts for function in profile.functions}, messages


def unique(file):
    return ".__uniq." + str(int(hashlib.md5(file.encode()).hexdigest(), 16))


@pytest.mark.parametrize("name, sampled", [
    ("decode", "decode"), ("net.cc;decode", "decode"), ("net.cc:decode", "decode"),
    ("C:\\v1.2\\net.cxx:decode", "decode"), ("net.cc;decode.__uniq.12", "decode"),
    ("net.cc;decode.__uniq.12", "decode.__uniq.12"), ("net.cc;decode", "decode" + unique("net.cc")),
])
@pytest.mark.parametrize("uses_md5", [False, True])
def test_a_function_that_is_only_inlined_becomes_hot(name, sampled, uses_md5):
    samples = SAMPLES.replace("decode", sampled)
    if uses_md5:
        samples = profkit("merge", "--use-md5", write("named", samples)).data
    assert supplemented({name: ZEROS}, samples=samples) == (
        {"serve": SERVE, name: [HOT] + ZEROS[1:]}, "")


@pytest.mark.parametrize("count, is_hot", [(15700, True), (15701, False)])
def test_entry_counts_add_up(count, is_hot):
    samples = SAMPLES.replace("1: 50000", "1: 5") + f"other:1:1\n 1: {10**7}\n" + "".join(
        f" {line}: {count}\n" for line in range(2, 102))
    counts, _ = supplemented({"decode": ZEROS}, samples=samples)
    assert counts["decode"][0] == (HOT if is_hot else WARM)


@pytest.mark.parametrize("samples", [SAMPLES, "decode:9:9\n 1: 9\n"])
def test_an_ambiguous_function_is_left_alone(samples):
    twins = {"a.c;decode": ZEROS, "b.c;decode": ZEROS, "c.c;decode": ZEROS}
    counts, messages = supplemented(twins, samples=samples)
    assert counts == {"serve": SERVE, **twins}
    assert messages.startswith("warning: Static function decode has multiple promoted names, ")


def test_empty_samples_change_nothing():
    assert supplemented({"decode": ZEROS}, samples="decode:0:0\n 1: 0\n")[0]["decode"] == ZEROS


@pytest.mark.parametrize("seed", range(80))
def test_random_pairs_match_llvm(seed):
    rng = random.Random(seed)

    def function(name):
        largest = rng.choice([0, 3, 3, 1000, 10**7])
        counts = [rng.choice([0, rng.randint(0, largest), largest])
                  for _ in range(rng.choice([2, 10, 10, 13]))]
        return Function(name, rng.randrange(2), counts, sites={SIZES: [[(8, largest + 1)]]})

    files = ["", "", "x.c;", "y.cpp;"]
    names = {rng.choice(files) + rng.choice(invent.NAMES) for _ in range(12)}
    functions = [function(name) for name in sorted(names)] + [Function("busy", 1, [10**9, 10**6])]
    write("counts", text(Profile(functions, IR)))
    samples = invent.profile(rng, invent.any_shape(rng))
    helper = "[helper.__uniq.77]" if "[" in samples else "helper.__uniq.77"
    if "uniq" in samples and rng.random() < 0.5:  # LLVM looks for the mark in outermost names only
        samples += f"{helper}:1:1\n 1: 1\n" + " !CFGChecksum: 1\n" * ("CFG" in samples)
    else:
        samples = samples.replace(".__uniq.77", "")
    write("samples", samples)
    flags = [flag for flag in ["--zero-counter-threshold=0.3", "--suppl-min-size-threshold=2",
                               "--instr-prof-cold-threshold=1000", "--sparse"]
             if rng.random() < 0.4]
    words = [OPTION, "counts", "--text", *flags]
    assert profkit("merge", *words).out == llvm_merge(*words).out


@pytest.mark.parametrize("flags, written_for, words, hot, warm", [
    (IR, 16, [], [HOT] + ZEROS[1:], [WARM] + ZEROS[1:]),
    (IR, 14, ["--llvm=17"], [HOT] + ZEROS[1:], [WARM] + ZEROS[1:]),
    (IR, 15, [], [HOT] * 12, ZEROS), (IR, 16, ["--llvm=12"], [HOT] * 12, ZEROS),
    (IR, 11, [], ZEROS, ZEROS), (0, 22, [], ZEROS, ZEROS), (0, 22, ["--text"], ZEROS, ZEROS)])
def test_no_mark_is_written_that_the_compiler_may_misread(flags, written_for, words, hot, warm):
    write("samples", SAMPLES + "rare:5:5\n 1: 5\n")
    counts = counted("counts", flags, serve=SERVE, decode=ZEROS, rare=ZEROS)
    profkit("merge", counts, f"--llvm={written_for}", "-o", "trained")
    result = profkit("merge", OPTION, "trained", *words)
    found = merge(write("result", result.data))[0].counts()
    assert (found["decode", 1], found["rare", 1]) == (hot, warm)
    nleft = [hot, warm].count(ZEROS)
    assert result.err.startswith(f"warning: {nleft} of the functions") if nleft else not result.err


def test_front_end_counts_are_warmed_by_a_whole_factor():
    write("samples", SAMPLES)
    cold = [7, 6, 0, 0, 0, 0, 0, 0, 0, 0]
    profile, _ = merge(OPTION, counted("counts", 0, serve=SERVE, decode=cold),
                       "--instr-prof-cold-threshold=10")
    warmed = profile.counts()["decode", 1]
    assert warmed[0] > 1000 and warmed == [count * (warmed[0] // 7) for count in cold]


def test_refusals():
    supplemented({})
    assert "expect one input" in refusal("merge", OPTION, "counts", "counts")
    assert "doesn't have weight" in refusal("merge", OPTION, "--weighted-input=2,counts")
    assert "can only work with -instr" in refusal("merge", OPTION, "samples")
    write("samples", "serve:1:1\n 1 2\n")
    assert refusal("merge", OPTION, "counts").startswith("error: samples:2")
    os.mkdir("samples.d")
    assert "holds no sample profile" in refusal("merge", OPTION + ".d", "counts")


PROGRAM = "volatile int sink;\n__attribute__((%s)) static void decode(int n) {\n" + "".join(
    f"  if (n & {1 << bit}) sink += {bit + 1};\n" for bit in range(12)) + """}
int main(int argc, char **argv) {
  for (int i = 0; i < 100000; i++) { sink++; if (argc > 1) decode(i); }
}
"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("release", [14, 16, 22])
def test_clang_treats_the_function_as_hot_in_each_generation(release):
    def section_of_decode(profile):
        code = run(f"clang-{release}", "-O2", f"-fprofile-use={profile}", "-S", "-o", "-", "net.c")
        return re.findall(r"\.section\s+\.text\.(\w+)", code.out.partition("\ndecode:")[0])[-1]

    write("net.c", PROGRAM % "noinline")
    run(f"clang-{release}", "-O2", "-fprofile-generate", "net.c", "-o", "net")
    run("./net", env={"LLVM_PROFILE_FILE": "counts"})
    profkit("merge", "counts", "-o", "trained")
    assert section_of_decode("trained") == "unlikely"

    write("samples", "main:900:1\n 1: 900\ndecode:50000:4000\n 1: 4000\n 2: 46000\n")
    assert section_of_decode(write("default", profkit("merge", OPTION, "trained").data)) == "hot"
    words = ["merge", OPTION, f"--llvm={release}"]
    first = profkit(*words, "trained").data
    assert section_of_decode(write("first", first)) == "hot"

    # Now hot, it is inlined, and the next samples have no profile of its own.
    write("samples", "main:50900:1\n 1: 900\n 2: decode:50000\n  1: 4000\n  2: 46000\n")
    assert profkit(*words, "trained").data == first
    assert profkit(*words, "first").data == first
