"""Real profiles say what the release that made them said."""
import pytest

from instr.generators.indexed import parse
from instr.generators.model import SINGLE_BYTE
from instr.merging import corpus, merged, without_notes
from support.files import CORPUS, read
from support.tools import llvm, profkit

MODES = sorted(f"{path.parent.name}/{path.stem}" for path in CORPUS.glob("*/*.profdata"))
RUST_RELEASES = {"rustc-1.54": 12, "rustc-1.95": 22}
SINGLE_BYTE_HEADER = "# Instrument block coverage\n:single_byte_coverage\n"
EVERYTHING = ["--all-functions", "--counts", "--ic-targets", "--memop-sizes", "--show-vtables",
              "--detailed-summary", "--binary-ids", "--profile-version", "--topn=3"]


def release_of(mode):
    folder = mode.split("/")[0]
    return RUST_RELEASES.get(folder) or int(folder.split("-")[1])


def flags_for(mode):
    return ["--keep-vtable-symbols"] * ("vtable" in mode)


def test_the_corpus_is_all_there():
    assert len(MODES) >= 140 and {release_of(mode) for mode in MODES} == set(range(9, 24))


@pytest.mark.parametrize("mode", MODES)
def test_every_encoding_gives_its_own_releases_text(mode):
    expected = corpus(mode + ".proftext").read_text()
    for suffix in ("", ".profdata", ".proftext"):
        result = profkit("merge", "--text", *flags_for(mode), corpus(mode + suffix))
        text = without_notes(result.out)
        older_text = text.replace(SINGLE_BYTE_HEADER, "")
        assert (text if SINGLE_BYTE_HEADER in expected else older_text) == expected
        assert result.err == ""


@pytest.mark.parametrize("mode", MODES)
def test_indexed_output_is_its_own_releases(mode):
    ours = profkit("merge", f"--llvm={release_of(mode)}", *flags_for(mode), corpus(mode)).data
    theirs = read(corpus(mode + ".profdata"))
    if mode == "rustc-1.95/fe":  # hashes with top bits are not what version 13 promises
        assert ours == theirs[:8] + bytes([12]) + theirs[9:]
    elif release_of(mode) >= 17:
        assert ours == theirs
    else:  # these releases order their hash chains differently
        ours, theirs = parse(ours), parse(theirs)
        assert ours.contents() == theirs.contents()
        assert (ours.version, ours.binary_ids) == (theirs.version, theirs.binary_ids)
        assert ours.flags | SINGLE_BYTE == theirs.flags | SINGLE_BYTE


@pytest.mark.parametrize("mode", [mode for mode in MODES if release_of(mode) == 22])
@pytest.mark.parametrize("suffix", ["", ".profdata", ".proftext"])
def test_show_lists_what_llvm_lists(mode, suffix):
    words = ["show", *EVERYTHING, "--temporal-profile-traces", corpus(mode + suffix)]
    words += ["--showcs"] * mode.endswith("/cs")
    assert profkit(*words).out == llvm(*words).out


def test_vtables_of_clang_23_are_those_of_22():
    words = ["merge", "--text", "--keep-vtable-symbols", corpus("clang-23/vtable")]
    assert profkit(*words).out == corpus("clang-22/vtable.proftext").read_text()


def test_a_block_stays_uniform_only_if_it_is_in_every_input():
    edited = corpus("clang-23/uniform-edited")
    alone = {f.name: f.uniformity for f in merged(edited).functions}
    assert any(bits != b"\xff" * len(bits) for bits in alone.values())
    mixed = merged(edited, corpus("clang-23/fe"), corpus("clang-23/uniform-edited.profdata"))
    assert {f.name: f.uniformity for f in mixed.functions} == alone
