"""Seeded random profiles and flags give LLVM 22's results; each tool reads the other's files."""
import re
from random import Random

import pytest

from sample.commands import FLAT, KEEP_VTABLES, NEST, as_text, llvm_file, llvm_text
from sample.invent import NAMES, Shape, any_shape, profile
from support.files import read, write
from support.tools import llvm, llvm_merge, profkit

COMPLAINTS = re.compile(r"^(\S+): (.+?): (?:Counter overflow|Function hash mismatch)", re.M)


def some(rng, flags, chance=0.3):
    return [flag for flag in flags if rng.random() < chance]


def inputs(rng, shape):
    """In each encoding that LLVM can write them in."""
    encodings = [None, [KEEP_VTABLES], [KEEP_VTABLES, "--compress-all-sections"]]
    if not shape.contexts:
        encodings += [[KEEP_VTABLES, "--split-layout"]]
    if not (shape.contexts or shape.probes or shape.attributes):
        encodings += [["--binary"]]
    paths = []
    for i in range(rng.randint(1, 4)):
        path, flags = write(f"text{i}", profile(rng, shape)), rng.choice(encodings)
        paths.append(llvm_file(f"binary{i}", path, *flags) if flags else path)
    return paths


def assert_same_files(*words):
    """LLVM writes metadata in the order of a hash table, so only files without it are identical."""
    ours, theirs = write("ours", profkit("merge", *words).data), write(
        "theirs", llvm_merge("--sample", *words).data)
    assert llvm_text(ours) == llvm_text(theirs) == as_text(theirs)
    listing = ["show", "--sample", "--detailed-summary"]
    assert llvm(*listing, ours).out == llvm(*listing, theirs).out
    sections = [llvm("show", "--sample", "--show-sec-info-only", path).out
                for path in (ours, theirs)]
    if "--binary" in words or re.search(r"FunctionMetadata.*Size: 0,", sections[1]):
        assert read(ours) == read(theirs)
    elif "--compress-all-sections" not in words:
        assert sections[0] == sections[1]
    assert profkit("show", "--show-sec-info-only", theirs).out == sections[1]


@pytest.mark.parametrize("seed", range(40))
def test_weighted_merges(seed):
    rng = Random(seed)
    shape = any_shape(rng, stale=seed % 3 == 0, huge=seed % 4 == 0)
    words = [f"--weighted-input={rng.choice([1, 1, 3, 2**40])},{path}"
             for path in inputs(rng, shape)]
    words += some(rng, ["--function=a|write", "--no-function=^main", "--split-layout"], 0.15)
    ours = profkit("merge", "--text", "-j", rng.randint(1, 3), *words)
    theirs = llvm("merge", "--sample", "--text", *words)
    assert ours.out == theirs.out
    assert set(COMPLAINTS.findall(ours.err)) == set(COMPLAINTS.findall(theirs.err))
    assert re.findall(".*are filtered", ours.err) == re.findall(".*are filtered", theirs.err)


@pytest.mark.parametrize("seed", range(30))
def test_binary_outputs(seed):
    rng = Random(seed)
    shape = Shape() if seed % 3 == 0 else any_shape(rng)
    flags = some(rng, ["--use-md5", "--compress-all-sections", "--gen-partial-profile",
                       KEEP_VTABLES, "--prof-sym-list=" + write("symbols", "z\nmain\ncold\n")])
    flags += some(rng, ["--profile-summary-contextless=false" if shape.contexts
                        else "--split-layout"])
    assert_same_files(*inputs(rng, shape), *flags, *["--binary"] * (seed % 6 == 0))


@pytest.mark.parametrize("seed", range(30))
def test_nesting(seed):
    rng = Random(seed)
    is_stale = seed % 5 == 0
    paths = inputs(rng, any_shape(rng, contexts=True, vtables=False, stale=is_stale))
    # Between inputs, LLVM keeps the first checksum and profkit the one with more samples.
    words = [*paths[:1 if is_stale else None], NEST, f"--generate-merged-base-profiles={seed % 2}"]
    assert as_text(*words) == llvm_text(*words)
    if seed % 3 == 0 and not is_stale:
        assert_same_files(*words)


@pytest.mark.parametrize("seed", range(30))
def test_flattening(seed):
    """LLVM takes an outlined function's attributes and vtables from the first copy it meets."""
    rng = Random(seed)
    shape = any_shape(rng) if seed % 2 else any_shape(rng, attributes=False, vtables=False)
    shape.contexts = bool(seed % 2)
    words = [*inputs(rng, shape), FLAT]
    assert as_text(*words) == llvm_text(*words)


@pytest.mark.parametrize("seed", range(40))
def test_cold_contexts(seed):
    rng = Random(seed)
    merge, trim = "--sample-merge-cold-context", "--sample-trim-cold-context"
    words = [*inputs(rng, any_shape(rng, contexts=True)),
             *rng.choice([[merge], [trim], [merge, trim]]),
             f"--sample-frame-depth-for-cold-context={rng.randint(1, 3)}",
             *rng.choice([[], [f"--profile-summary-cold-count={rng.choice([0, 6, 100, 10**5])}"],
                          [f"--profile-summary-cutoff-cold={rng.choice([1, 850000, 990000])}"]]),
             *some(rng, ["--profile-summary-contextless=0", "--profile-summary-hot-count=3", FLAT])]
    assert as_text(*words) == llvm_text(*words)


@pytest.mark.parametrize("seed", range(15))
def test_size_limits(seed):
    rng = Random(seed)
    words = [*inputs(rng, any_shape(rng)), rng.choice(["--text", "--extbinary"])]
    limit = int(len(profkit("merge", *words).data) * rng.choice([0.05, 0.7, 0.9, 0.99, 1]))
    words.append(f"--output-size-limit={limit + 1}")
    theirs = llvm_merge("--sample", *words, status=None)
    ours = profkit("merge", *words, status=theirs.status)
    assert len(ours.data) == len(theirs.data) <= limit + 1
    if theirs.status:
        assert "error: Too much profile data" in ours.err
    else:
        assert as_text(write("ours", ours.data)) == as_text(write("theirs", theirs.data))


@pytest.mark.parametrize("seed", range(10))
def test_remapping(seed):
    """LLVM's remapping loses contexts, checksums, attributes and vtables, so these have none."""
    rng = Random(seed)
    pairs = [f"{old} {rng.choice(NAMES + ['new'])}\n" for old in rng.sample(NAMES, 4)]
    words = [*inputs(rng, Shape()), "-r", write("map", "".join(pairs))]
    assert as_text(*words) == llvm_text(*words)


@pytest.mark.parametrize("last", ["Base", "Pass1", "Pass2", "PassLast"])
@pytest.mark.parametrize("is_marked", [False, True])
def test_flow_sensitive_discriminators(last, is_marked):
    path = write("text", profile(Random(3), Shape()))
    flags = [f"--fs-discriminator-pass={last}"]
    assert as_text(path, *flags) == llvm_text(path, *flags)
    words = [llvm_file("fs", path, "--profile-isfs")] if is_marked else [path, "--profile-isfs"]
    assert_same_files(*words, *flags)


def without_tie_order(listing):
    """LLVM lists hot functions with equal totals in the order of a hash table."""
    head, _, rows = listing.partition("Function name\n")
    totals = [row.split()[0] for row in rows.splitlines()]
    return head, totals, sorted(row for row in rows.splitlines() if row.split()[0] != totals[-1])


@pytest.mark.parametrize("seed", range(40))
def test_show(seed):
    rng = Random(seed)
    path = inputs(rng, any_shape(rng, huge=seed % 8 == 0))[0]
    if seed % 5 == 0:
        path = llvm_file("md5", path, "--use-md5", KEEP_VTABLES)
    flags = [rng.choice(["--json", "--show-format=json", "--all-functions", "--counts",
                         f"--function={rng.choice(NAMES)}"]),
             *some(rng, ["--detailed-summary", "--hot-func-list", "--topn=3",
                         "--profile-summary-contextless=false", "--profile-summary-hot-count=2",
                         "--profile-summary-cutoff-hot=500000"], 0.4)]
    flags += ["--sample"] * ("json" in flags[0])
    ours, theirs = profkit("show", path, *flags), llvm("show", *{"--sample", *flags}, path)
    assert without_tie_order(ours.out) == without_tie_order(theirs.out)


def test_names_that_json_must_escape():
    path = write("odd", b"#" * 64 + b"\n"
                 + b'q"\\\t\x7f\xc3\xa9\xff\xe2\x82x\xf0\x9f\x98\x80:5:1\n'
                 + b" 1: 5 a b<c, d>::e:3\n")
    words = "show", "--sample", "--json", path
    # For a character that is cut short, LLVM gives one U+FFFD, and we give one for each byte.
    assert profkit(*words).out == llvm(*words).out.replace("\ufffdx", "\ufffd\ufffdx")
