"""From -fmemory-profile to -fmemory-profile-use, clang attaches what it does with LLVM's file."""
import pytest

from memprof.programs import app, optimized
from support.tools import profkit, run

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize("release, versions", [(22, [2, 3, 4]), (19, [0, 1, 2, 3])])
def test_the_attributes(release, versions):
    program = app(release=release)
    words = ["merge", program.option, program.long, program.short]
    run(f"llvm-profdata-{release}", *words, "-j", "2", "-o", "theirs")
    expected = optimized(release, "theirs")
    assert '"memprof"="cold"' in expected and '"memprof"="notcold"' in expected
    assert "!memprof" in expected and "!callsite" in expected
    for version in versions:
        profkit(*words, f"--memprof-version={version}", "-o", "ours")
        assert optimized(release, "ours") == expected
