"""Real compilers get from our default output what they get from their own tool's."""
import re

import pytest

from support.files import CORPUS, read
from support.tools import profkit, run

pytestmark = pytest.mark.unsanitized

RELEASES = [14, 16, 19, 22]
SOURCE = ["-x", "c++", "-O1", "-fno-rtti", "-fno-exceptions", CORPUS / "demo.cpp"]
FRONT_END = ["-fprofile-instr-generate", "-fcoverage-mapping"]
MODES = {"fe": (FRONT_END, "-fprofile-instr-use="),
         "ir": (["-fprofile-generate"], "-fprofile-use=")}


def record(release, flags):
    """Builds the demo and runs it twice."""
    run(f"clang-{release}", *SOURCE, *flags, "-Wl,--build-id", "-o", f"demo{release}")
    paths = [f"{release}-{i}.profraw" for i in range(2)]
    for path, arguments in zip(paths, ([], [*"abcde"])):
        run(f"./demo{release}", *arguments, env={"LLVM_PROFILE_FILE": path})
    return paths


def merge_with_both(release, paths):
    assert profkit("merge", *paths, "-o", "ours").err == ""
    run(f"llvm-profdata-{release}", "merge", *paths, "-o", "theirs")


def optimized(release, use):
    result = run(f"clang-{release}", *SOURCE, use, "-Wprofile-instr-unprofiled", "-S", "-emit-llvm",
                 "-o", "-")
    assert result.err == "" and result.out.count('"branch_weights"') > 5
    return result.out


def weights(code):
    """Without the summary, which counts a record or not by a bit that is random in V3 hashes."""
    return re.findall(r'!\{!"(?:branch_weights|function_entry_count|VP)".*', code)


def coverage(release, profile, *flags):
    words = [f"demo{release}", f"-instr-profile={profile}", *flags]
    results = [run(f"llvm-cov-{release}", "report", *words),
               run(f"llvm-cov-{release}", "show", "--show-branches=count", *words)]
    assert [result.err for result in results] == ["", ""] and "2.00k" in results[1].out
    return [result.out for result in results]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("release", RELEASES)
def test_clang_and_llvm_cov_see_no_difference(release, mode):
    generate, use = MODES[mode]
    paths = record(release, generate)
    merge_with_both(release, paths)
    assert optimized(release, use + "ours") == optimized(release, use + "theirs")
    if mode == "fe":
        assert coverage(release, "ours") == coverage(release, "theirs")
    if release == 22:
        assert profkit("merge", "--llvm=22", *paths).data == read("theirs")


@pytest.mark.parametrize("release", [19, 22])
def test_llvm_cov_sees_the_same_mcdc(release):
    merge_with_both(release, record(release, FRONT_END + ["-fcoverage-mcdc"]))
    report = coverage(release, "ours", "--show-mcdc-summary")
    assert "MC/DC" in report[0] and report == coverage(release, "theirs", "--show-mcdc-summary")


def test_one_profile_serves_compilers_on_both_sides_of_the_new_hash():
    paths = {release: record(release, FRONT_END) for release in (14, 22)}
    profkit("merge", *paths[14], *paths[22], "-o", "both")
    for release, own in paths.items():
        run(f"llvm-profdata-{release}", "merge", *own, *own, "-o", "twice")
        assert (weights(optimized(release, "-fprofile-instr-use=both"))
                == weights(optimized(release, "-fprofile-instr-use=twice")))
