"""The installed library: its examples build wherever it is moved, and its interface is recorded."""
import os
import re
from pathlib import Path

import pytest

from library.driving import HEADER
from support.files import read
from support.tools import BUILD, ROOT, profkit, run

pytestmark = pytest.mark.unsanitized

EXAMPLES = ROOT / "examples/library"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture
def prefix(tmp_path):
    run("cmake", "--install", BUILD, "--component", "library", "--prefix", "first")
    os.rename("first", "moved")
    return tmp_path / "moved"


def check_examples(folder, env=None):
    assert run(f"{folder}/never_ran", "few", env=env).out == "g\n"
    assert "absent: No such file" in run(f"{folder}/never_ran", "absent", env=env, status=1).err
    run(f"{folder}/decay", "few", "few", "out")
    assert read("out") == profkit("merge", "--sparse", "--weighted-input=1.5,few").data
    version = re.search(r"profkit (\S+)", profkit("--version").out)[1]
    assert run(f"{folder}/drift", "few", "more", env=env).out == (
        f"39.4% alike, says profkit {version}\nf: 53.8% to 87.5%\ng: 0.0% to 1.0%\n")
    assert "[libprofkit.so.1]" in run("readelf", "-d", f"{folder}/never_ran").out
    assert "libprofkit" not in run("readelf", "-d", f"{folder}/decay").out


def test_with_pkg_config_and_another_compiler(prefix):
    def flags(*words):
        return run("pkg-config", "--cflags", "--libs", *words, "profkit",
                   env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}).out.split()

    static = ["-l:libprofkit.a" if flag == "-lprofkit" else flag for flag in flags("--static")]
    run("gcc", "-std=c11", *STRICT, EXAMPLES / "never_ran.c", *flags(), "-o", "never_ran")
    run("clang-22", "-std=c11", *STRICT, "-fuse-ld=lld", EXAMPLES / "decay.c", *static,
        "-o", "decay")
    run("clang++-22", "-std=c++11", *STRICT, EXAMPLES / "drift.cpp", *flags(), "-o", "drift")
    check_examples(".", {"LD_LIBRARY_PATH": f"{prefix}/lib"})


def test_with_cmake(prefix):
    run("cmake", "-S", EXAMPLES, "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "built", env={"MAKEFLAGS": ""})
    check_examples("built")


def declarations():
    """Those of the header, one a line, without comments."""
    code = re.sub(r"/\*.*?\*/|#ifdef __cplusplus.*?#endif|#[^\n]*", "", HEADER, flags=re.S)
    return [" ".join(found.split()) for found in re.findall(r"(?:[^;{]|\{.*?\})+;", code, re.S)]


def test_the_header_is_as_recorded():
    """Programs that were built against a release rely on each line. They may only be added to."""
    assert declarations() == Path(__file__).with_name("api.txt").read_text().splitlines()


def test_the_libraries_export_the_headers_functions_and_nothing_else(prefix):
    def exported(*words):
        lines = run("nm", "--defined-only", "--extern-only", "--format=posix", *words).out
        return set(re.findall(r"^(\S+) [^A] ", lines, re.M))

    functions = {name for line in declarations() if not line.startswith("typedef")
                 for name in re.findall(r"(pk_\w+)\(", line)}
    assert exported(prefix / "lib/libprofkit.a") == functions
    later_nodes = {"pk_profile_supplement": 2, "pk_profile_each_source_file": 3,
                   "pk_profile_check": 4, "pk_profile_carry": 4, "pk_staleness_fit": 4,
                   "pk_staleness_function": 4, "pk_staleness_free": 4}
    assert exported("-D", prefix / "lib/libprofkit.so") == {
        f"{name}@@PROFKIT_{later_nodes.get(name, 1)}" for name in functions}


def test_the_library_has_no_way_to_print_or_exit(prefix):
    used = set(re.findall(r"U (\w+)", run("nm", "-Du", prefix / "lib/libprofkit.so").out))
    assert "malloc" in used and not used & {"stdout", "stderr", "printf", "puts", "perror", "exit",
                                            "_exit", "abort", "signal", "sigaction", "setlocale"}


def test_the_library_has_no_variables(prefix):
    sections = run("size", "-A", prefix / "lib/libprofkit.a").out
    assert set(re.findall(r"^\.t?(?:data|bss)(?!\.rel\.ro)\S* +(\d+)", sections, re.M)) == {"0"}
