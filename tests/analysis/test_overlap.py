"""overlap prints what LLVM 22 prints, but for the listed differences."""
import random
import re

import pytest

from analysis.pairs import counted, instr_pair, sample_pair
from instr.generators.model import CS, HOT, IR, Function, Profile
from instr.generators.raw import raw
from instr.generators.text import text
from sample.commands import llvm_file
from sample.invent import Shape, any_shape
from support.files import CORPUS, read, write
from support.tools import llvm, llvm_merge, options_in, profkit, refusal

DETAILS = "Function-level details:\n"


def percentages(report):
    return [float(number) for number in re.findall(r"(\S+)%", report)]


def assert_same_figures(ours, theirs):
    """Sums in another order may round the last printed digit the other way."""
    def words(report):
        return re.sub(r"[\d.]+% *", "% ", report)

    assert words(ours) == words(theirs)
    for our, their in zip(*(re.findall(r"([\d.]+)%", report) for report in (ours, theirs))):
        assert abs(int(our.replace(".", "")) - int(their.replace(".", ""))) <= 1


@pytest.mark.parametrize("seed", range(40))
def test_instrumentation_pairs_match_llvm(seed):
    rng = random.Random(seed)
    for name, profile in zip("ab", instr_pair(rng, rng.choice([0, IR]))):
        form = rng.choice(["raw", "twice", "indexed"])
        write(name, raw(profile) * (1 + (form == "twice")))
        if form == "indexed":
            write(name, llvm_merge(name).data)
    flags = rng.choice([[], ["--value-cutoff=50"], ["--function=work"], ["--value-cutoff=0"]])
    assert profkit("overlap", "a", "b", *flags).out == llvm("overlap", "a", "b", *flags).out


@pytest.mark.parametrize("seed", range(60))
def test_sample_pairs_match_llvm(seed):
    rng = random.Random(seed)
    for name, content in zip("ab", sample_pair(rng, any_shape(rng))):
        write(name, content)
        if rng.random() < 0.5:
            write(name, read(llvm_file("binary", name)))
    flags = rng.choice([[], ["--value-cutoff=50"], ["--function=a"], ["--similarity-cutoff=800000"],
                        ["--profile-summary-cutoff-hot=800000"], ["--profile-summary-hot-count=9"]])
    ours, _, our_table = profkit("overlap", "a", "b", *flags).out.partition(DETAILS)
    theirs, _, their_table = llvm("overlap", "--sample", "a", "b", *flags).out.partition(DETAILS)
    assert_same_figures(ours, theirs.replace("-nan%", "0.000%"))

    def by_name(table):  # LLVM's rows of equal weight are in the order of a hash table
        return "\n".join(sorted(table.splitlines(), key=lambda row: row[111:]))

    assert_same_figures(by_name(our_table), by_name(their_table))
    weights = [int(row[81:96]) for row in our_table.splitlines()[1:]]
    assert weights == sorted(weights, reverse=True)


def test_real_profiles_match_llvm():
    words = ["overlap", CORPUS / "clang-22/ir.profraw", CORPUS / "clang-22/ir.profraw",
             "--value-cutoff=1"]
    report = profkit(*words).out
    assert report == llvm(*words).out and "IndirectCall profile overlap: 100.000%" in report


@pytest.mark.parametrize("seed", range(10))
def test_similarities_stay_in_range_when_sums_overflow(seed):
    rng = random.Random(seed)
    paths = map(write, "ab", sample_pair(rng, any_shape(rng, huge=True)))
    figures = percentages(profkit("overlap", *paths, "--value-cutoff=0").out)
    assert figures and all(0 <= figure <= 100 for figure in figures)


def test_cs_picks_one_set_of_records():
    def both(path, before, after):
        functions = [Function("f", 1, before), Function("f", 1 << 60, after)]
        return write(path, text(Profile(functions, IR | CS)))

    paths = both("a", [1, 1], [30, 10]), both("b", [1, 1], [10, 30])
    assert percentages(profkit("overlap", *paths).out) == [100]
    assert percentages(profkit("overlap", "--cs", *paths).out) == [50]
    assert max(percentages(llvm("overlap", *paths).out)) > 100


def test_a_pseudo_count_weighs_nothing():
    report = profkit("overlap", counted("a", f=[HOT, 0], g=[5]), counted("b", f=[0, 0], g=[7])).out
    assert percentages(report) == [100] and "base count sum: 5\n" in report


@pytest.mark.parametrize("full, zero, kind", [(":ir\nf\n1\n1\n5\n", ":ir\nf\n1\n1\n0\n", "edge"),
                                              ("f:5:0\n 1: 5\n", "f:0:0\n 1: 0\n", "sample")])
def test_empty_profiles_get_a_plain_statement(full, zero, kind):
    write("full", full)
    for content in (zero, ""):
        write("none", content)
        for paths in (["full", "none"], ["none", "full"]):
            report = profkit("overlap", *paths).out
            assert report == f"Sum of {kind} counts for profile none is 0.\n"


@pytest.mark.parametrize("command", ["overlap", "subtract"])
@pytest.mark.parametrize("other, message", [
    (":ir\nf\n1\n1\n5\n", "cannot compare a, a sample profile, with b, an instrumentation profile"),
    ("[f]:5:0\n 1: 5\n", "cannot compare CS profile with non-CS profile: b is the first kind"),
    ("f:5:0\n 1: 5\n !CFGChecksum: 3\n", "cannot compare probe-based profile with non-probe-based"),
])
def test_unlike_profiles_are_refused(command, other, message):
    paths = write("a", "f:5:0\n 1: 5\n"), write("b", other)
    assert refusal(command, *paths).startswith("error: " + message)


def test_front_end_against_ir_has_llvms_figures_and_a_warning():
    paths = counted("a", f=[1]), counted("b", flags=0, f=[1])
    result = profkit("overlap", *paths)
    assert result.out == llvm("overlap", *paths).out
    assert "IR profile with front-end profile" in result.err


def test_bad_operands():
    good, bad = counted("good", f=[1]), write("bad", ":ir\nf\n1\n2\n5\n")
    for paths in ([good, bad], [bad, good], [good, "missing"]):
        message = refusal("overlap", *paths)
        assert message.startswith("error: error in getting profile count sums: ")
        assert message.count("\n") == 1 and (set(paths) - {good}).pop() in message
    assert "Not enough positional command line arguments" in refusal("overlap", good)
    assert "would replace good" in refusal("overlap", good, good, "-o", good)
    assert "named twice" in refusal("overlap", "-", "-")


def test_pipes_files_and_options():
    content, _ = sample_pair(random.Random(1), Shape())
    profkit("overlap", "-", write("b", content), "-o", "out", stdin=content.encode())
    assert b"similarity: 100.000%" in read("out")
    theirs = options_in(llvm("overlap", "--help").out)
    assert "cs" in theirs and theirs <= options_in(profkit("overlap", "--help-hidden").out)
