"""Running one shell line twice: with profkit under LLVM's names, and with LLVM's own tools."""
import os
import shutil
from pathlib import Path

from support.files import CORPUS
from support.tools import PROFKIT, llvm, run

LLVM_TOOLS = Path("/usr/lib/llvm-22/bin")
DEMO = ["-O1", "-fno-rtti", "-fno-exceptions", "-Wl,--build-id", "-x", "c++", CORPUS / "demo.cpp"]
COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping"]


def stand_ins():
    """A directory of links, as make install leaves it."""
    directory = Path("stand-ins").absolute()
    if not directory.exists():
        directory.mkdir()
        for name in "llvm-profdata", "llvm-profgen", "llvm-cov":
            (directory / name).symlink_to(PROFKIT)
    return directory


def both(line, inputs=None, **options):
    """Runs it in ours/ and in theirs/, which start as copies of inputs. Returns both results."""
    results = []
    for place, tools in ("ours", stand_ins()), ("theirs", LLVM_TOOLS):
        if not os.path.exists(place):
            shutil.copytree(inputs, place) if inputs else os.mkdir(place)
        results.append(shell(line, tools, cwd=place, **options))
    return results


def shell(line, tools, env=None, **options):
    return run("sh", "-ec", line, **options,
               env={"PATH": f"{tools}:{os.environ['PATH']}", "TOOLS": str(tools), **(env or {})})


def same_profile(name, *flags):
    """The text of a profile that both wrote, as LLVM reads it."""
    ours, theirs = (llvm("merge", "--text", *flags, f"{place}/{name}").out
                    for place in ("ours", "theirs"))
    assert ours == theirs
    return ours


def record(program, *paths, env=None):
    """Runs it once for each path, with ever more arguments."""
    for i, path in enumerate(paths):
        run(program, *"x" * 3 * i, env={"LLVM_PROFILE_FILE": str(path), **(env or {})})
