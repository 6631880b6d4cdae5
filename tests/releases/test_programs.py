"""Programs that were written for a release, or built against it, keep working."""
import re
import shutil

import pytest

from gen.running import gen
from instr.generators.indexed import parse
from library.driving import setting
from releases.recorded import FOLDER, each_release
from support.files import read, write
from support.tools import BUILD, PROFKIT, ROOT, run


def build_with_released_header(release, source):
    """Built as the library was."""
    sanitizers = setting("PROFKIT_SANITIZE")
    run(setting("CMAKE_C_COMPILER"), f"-I{release}", source, "-o", source.stem,
        *[f"-fsanitize={sanitizers}"] * bool(sanitizers), f"-L{BUILD}", f"-Wl,-rpath,{BUILD}",
        "-l:libprofkit.so.1", *["-lstdc++"] * (source.suffix == ".cpp"))


def check_examples(release, folder):
    old, new = release / "inputs/old", release / "inputs/new"
    assert run(f"{folder}/never_ran", old).out == "idle\n"
    run(f"{folder}/decay", old, new, "out")
    assert parse(read("out")).counts() == {
        ("f", 1): [95, 6], ("g", 2): [35], ("_Z4editi", 1): [3], ("_Z4editi", 2): [6],
        ("old", 3): [3], ("new", 3): [6]}
    assert re.fullmatch(r"19\.7% alike, says profkit \S+\nf: 16\.3% to 84\.7%\n",
                        run(f"{folder}/drift", old, new).out)


@each_release
@pytest.mark.unsanitized
def test_the_examples_build_with_todays_package(release, tmp_path):
    run("cmake", "--install", BUILD, "--component", "library", "--prefix", "prefix")
    run("cmake", "-S", release / "library", "-B", "built", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        "-DCMAKE_C_FLAGS=-Wall -Werror", "-DCMAKE_CXX_FLAGS=-Wall -Werror")
    run("cmake", "--build", "built", env={"MAKEFLAGS": ""})
    check_examples(release, "built")


@each_release
def test_the_examples_run_with_todays_library_and_the_released_header(release):
    for source in release.glob("library/*.c*"):
        build_with_released_header(release, source)
    check_examples(release, ".")


@each_release
def test_options_that_have_grown_are_read_only_as_far_as_they_went(release):
    build_with_released_header(release, FOLDER / "generate.c")
    binary, recording = release / "gen/dwarf", release / "gen/dwarf-branches.data.gz"
    run("./generate", binary, recording, "out")
    assert read("out") == gen(binary, f"--weighted-input=3,{recording}").data


@each_release
def test_declarations_only_grow_as_the_header_allows(release):
    """library/test_installed.py ties today's api.txt to the header."""
    released = (release / "api.txt").read_text()
    today = (ROOT / "tests/library/api.txt").read_text()
    in_arrays = re.findall(r"(struct \w+) \*\w+; size_t n", released)
    for line in released.splitlines():
        pattern = re.escape(line)
        if line.endswith(" };") and line.split(" {")[0] not in in_arrays:
            pattern = re.escape(line[:-3]) + ("(,.*)? };" if line.startswith("enum") else ".* };")
        assert re.search(f"^{pattern}$", today, re.MULTILINE), line


@each_release
@pytest.mark.unsanitized
def test_the_demo(release):
    shutil.copytree(release / "demo", "examples/demo")
    write("README.md", "The demo counts these 6 words.\n")
    assert '"branch_weights"' in run("bash", "examples/demo/run", PROFKIT, "work").out
