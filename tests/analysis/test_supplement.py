"""merge --supplement-instr-with-sample."""
import hashlib
import os
import random
import re

import pytest

from analysis.pairs import counted
from gen.running import Workshop, build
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


def warnings_in(messages):
    return messages.partition("supplement: changed")[0]


def unique(file):
    return ".__uniq." + str(int(hashlib.md5(file.encode()).hexdigest(), 16))


@pytest.mark.parametrize("name, sampled", [
    ("decode", "decode"), ("net.cc;decode", "decode"), ("net.cc:decode", "decode"),
    ("C:\\v1.2\\net.cxx:decode", "decode"), ("net.cc;decode.__uniq.12", "decode"),
    ("net.cc;decode.__uniq.12", "decode.__uniq.12"), ("net.cc;decode", "decode" + unique("net.cc")),
    ("net.c;_ZL6decodei.__uniq.12", "decode"),
    ("net.c;_ZL6decodei.__uniq.12", "_ZL6decodei.__uniq.12"),
])
@pytest.mark.parametrize("uses_md5", [False, True])
def test_a_function_that_is_only_inlined_becomes_hot(name, sampled, uses_md5):
    samples = SAMPLES.replace("decode", sampled)
    if uses_md5:
        samples = profkit("merge", "--use-md5", write("named", samples)).data
    assert supplemented({name: ZEROS}, samples=samples) == (
        {"serve": SERVE, name: [HOT] + ZEROS[1:]},
        "supplement: changed 1 of 2 hot or warm functions\n"
        f"  1 marked hot: {name}\n  1 not cold in training: serve\n")


def marked(names, *sampled):
    """Which of the functions that never ran are marked hot, and the warnings."""
    counts, messages = supplemented(dict.fromkeys(names, ZEROS),
                                    samples="".join(f"{name}:9:9\n 1: 9\n" for name in sampled))
    return {name for name in names if counts[name][0] == HOT}, warnings_in(messages)


@pytest.mark.parametrize("names, sampled, expected", [
    ("a.c;f b.c;f", "_ZL1fi" + unique("a.c"), "a.c;f"),
    ("a.c;f b.c;g", "f _ZL1gv" + unique("b.c"), "a.c;f b.c;g"),
    ("a.c;f", "_ZL1fi" + unique("a.c") + ".llvm.5", "a.c;f"),
    ("f a.c;f", "f g.__uniq.1", "f"), ("f a.c;f", "_ZL1fi" + unique("a.c"), "a.c;f"),
    # The sampled build had other paths.
    ("a.c;f", "_ZL1fi.__uniq.1", "a.c;f"), ("a.cc;_ZL1fi a.cc;_ZL1fd", "_ZL1fd.__uniq.1",
                                            "a.cc;_ZL1fd"),
    ("a.c;_ZL1fi.__uniq.2", "_ZL1fi.__uniq.1", "a.c;_ZL1fi.__uniq.2"),
    ("a.c;f b.c;f", "_ZL1fi.__uniq.1 _ZL1gi" + unique("b.c"), "a.c;f"),
    # These are other functions.
    ("a.c;f b.c;g", "_ZL1fi" + unique("b.c"), ""), ("f", "_ZL1fi.__uniq.1", ""),
    ("a.cc;_ZL1fi.__uniq.1", "f _ZL1fd.__uniq.1", ""), ("a.c;f", "_ZL1fi _ZL9f.__uniq.1", "")])
def test_spellings(names, sampled, expected):
    assert marked(names.split(), *sampled.split()) == (set(expected.split()), "")


@pytest.mark.parametrize("names, sampled", [("f a.c;f", "f"), ("a.c;f b.c;f", "_ZL1fi.__uniq.1")])
def test_a_spelling_that_cannot_decide(names, sampled):
    changed, warnings = marked(names.split(), sampled)
    assert not changed and warnings.startswith(f"warning: Static function {sampled} has multiple")


def test_the_spellings_of_one_function_add_up():
    def mark(*names):
        samples = "main:1:1\n 1: 3000000\n 2: 20000\n 3: 20000\n" + "".join(
            f"{name}:7000:7000\n 1: 7000\n" for name in names)
        return supplemented({"a.c;f": ZEROS}, samples=samples)[0]["a.c;f"][0]

    spellings = ["f", "f" + unique("a.c"), "_ZL1fi" + unique("a.c")]
    assert (mark(*spellings), mark(*spellings[1:])) == (HOT, WARM)


def test_md5s_hide_the_mangled_form():
    named = write("named", f"_ZL1fi{unique('a.c')}:9:9\n 1: 9\n")
    counts, messages = supplemented({"a.c;f": ZEROS},
                                    samples=profkit("merge", "--use-md5", named).data)
    assert counts["a.c;f"] == ZEROS and messages.startswith("warning: no static function matches")


def test_the_report():
    functions = {f"f{i}": ZEROS for i in range(7)}
    functions.update(small=[0, 0], thin=[1] * 12, rare=ZEROS)
    samples = "".join(f"{name}:1:1\n 1: {9000 - rank}\n" for rank, name in
                      enumerate([*functions, "serve", "gone"]) if name != "rare")
    assert supplemented(functions, samples=samples + "rare:5:5\n 1: 5\n")[1] == """\
supplement: changed 9 of 12 hot or warm functions
  7 marked hot: f0, f1, f2, f3, f4, and 2 more
  1 marked warm: rare
  1 scaled: thin
  1 not cold in training: serve
  1 with too few counters: small
  1 not in the instrumentation profile: gone
"""


def test_a_name_with_several_hashes_is_left_alone_with_a_warning():
    write("samples", SAMPLES)
    functions = [Function("serve", 1, SERVE), *(Function("decode", i, ZEROS) for i in (1, 2))]
    profile, messages = merge(OPTION, write("counts", text(Profile(functions, IR))))
    assert profile.counts()["decode", 1] == profile.counts()["decode", 2] == ZEROS
    assert messages.startswith("warning: 1 of") and "1 with several hashes: decode\n" in messages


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
    """LLVM gets the plain names of static functions, and profkit any spelling of each."""
    rng = random.Random(seed)

    def function(name):
        largest = rng.choice([0, 3, 3, 1000, 10**7])
        counts = [rng.choice([0, rng.randint(0, largest), largest])
                  for _ in range(rng.choice([2, 10, 10, 13]))]
        return Function(name, rng.randrange(2), counts, sites={SIZES: [[(8, largest + 1)]]})

    plain = [name.removesuffix(".__uniq.77") for name in invent.NAMES]
    places = {name: rng.choice([[], [""], [""], ["x.c;"], ["x.c;"], ["x.c;", "y.cpp;"]])
              for name in plain}
    functions = [function(file + name) for name in plain for file in places[name]]
    write("counts", text(Profile([*functions, Function("busy", 1, [10**9, 10**6])], IR)))
    samples = invent.profile(rng, invent.any_shape(rng)).replace(".__uniq.77", "")
    write("samples", samples)
    flags = [flag for flag in ["--zero-counter-threshold=0.3", "--suppl-min-size-threshold=2",
                               "--instr-prof-cold-threshold=1000", "--sparse"]
             if rng.random() < 0.4]
    words = [OPTION, "counts", "--text", *flags]
    expected = llvm_merge(*words).out
    suffix = unique(rng.choice(["x.c", "../x.c"]))
    for name in plain:
        if places[name] == ["x.c;"] and name.isalpha():
            spelling = rng.choice([name, name + suffix, f"_ZL{len(name)}{name}Pv{suffix}"])
            samples = re.sub(rf"\b{name}\b", spelling, samples)
    write("samples", samples)
    assert profkit("merge", *words).out == expected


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
    warnings = warnings_in(result.err)
    assert warnings.startswith(f"warning: {nleft} of the functions") if nleft else not warnings


def test_front_end_counts_are_warmed_by_a_whole_factor():
    write("samples", SAMPLES)
    cold = [7, 6, 0, 0, 0, 0, 0, 0, 0, 0]
    profile, _ = merge(OPTION, counted("counts", 0, serve=SERVE, decode=cold),
                       "--instr-prof-cold-threshold=10")
    warmed = profile.counts()["decode", 1]
    assert warmed[0] > 1000 and warmed == [count * (warmed[0] // 7) for count in cold]


def test_several_inputs_and_weights_are_summed_first():
    supplemented({})
    profkit("merge", "counts", "counts", "-o", "twice")
    expected = profkit("merge", OPTION, "twice").data
    assert profkit("merge", OPTION, "counts", "counts").data == expected
    assert profkit("merge", OPTION, "--weighted-input=2,counts").data == expected


def test_refusals():
    supplemented({})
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


def section_in(source, *flags, release=22):
    """Where clang puts the function decode."""
    code = run(f"clang-{release}", "-O2", *flags, "-S", "-o", "-", source).out
    before = re.split(r"\n(?:_ZL6)?decode\S*:", code)[0]
    return re.findall(r"\.section\s+\.text\.(\w+)", before)[-1]


@pytest.mark.unsanitized
@pytest.mark.parametrize("release", [14, 16, 22])
def test_clang_treats_the_function_as_hot_in_each_generation(release):
    def section_of_decode(profile):
        return section_in("net.c", f"-fprofile-use={profile}", release=release)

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


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("workshop"))


@pytest.mark.unsanitized
@pytest.mark.parametrize("extension", ["c", "cpp"])
def test_a_static_function_under_the_flags_of_either_build(workshop, extension):
    """Another file has a decode that never runs, and only numbers tell the two apart."""
    source, idle = f"net.{extension}", f"idle.{extension}"
    write(source, PROGRAM.replace("100000", "5000") % "noinline")
    write(idle, (PROGRAM % "noinline").replace("main", "idle").replace("sink", "other"))
    recordings = {"same": ([source, idle], []), "moved": ([os.path.abspath(source)], []),
                  "plain": ([source], ["-fno-unique-internal-linkage-names"])}
    for name, (sources, flags) in recordings.items():
        script = workshop.trace(build("app", "dwarf", *flags, sources=sources), "t", words=["x"])
        profkit("gen", "--binary=app", script, "-o", name)

    for flags in [], ["-funique-internal-linkage-names"]:
        for name, sources in ("same", [source, idle]), ("moved", [source]), ("plain", [source]):
            run("clang-22", "-O2", "-fprofile-generate", *flags, *sources, "-o", "net")
            run("./net", env={"LLVM_PROFILE_FILE": "counts"})
            said = profkit("merge", OPTION.replace("samples", name), "counts", "-o=out").err
            assert re.search(f"1 marked hot: {source};\\S*decode", said)
            assert [section_in(path, "-fprofile-use=out", *flags) for path in sources] == [
                "hot", "unlikely"][:len(sources)]


@pytest.mark.unsanitized
def test_a_context_sensitive_profile():
    write("net.c", PROGRAM % "noinline")
    for name, flags in (("first", ["-fprofile-generate"]),
                        ("second", ["-fprofile-use=trained", "-fcs-profile-generate"])):
        run("clang-22", "-O2", *flags, "net.c", "-o", "net")
        run("./net", env={"LLVM_PROFILE_FILE": name})
        profkit("merge", *{"first", name}, "-o", "trained")
    assert section_in("net.c", "-fprofile-use=trained") == "unlikely"
    write("samples", "main:900:1\n 1: 900\ndecode:50000:4000\n 1: 4000\n 2: 46000\n")
    profkit("merge", OPTION, "trained", "-o", "out")
    assert section_in("net.c", "-fprofile-use=out") == "hot"
    assert [function.counts[0] for function in merge("out")[0].functions
            if "decode" in function.name] == [HOT, HOT]
