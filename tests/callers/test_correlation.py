"""Fuchsia's merges, whose raw profiles hold only counters."""
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from callers.calling import COVERAGE, DEMO, both, record, same_profile
from support.files import read, write
from support.tools import run

MERGE = ("ls *.profraw >list; llvm-profdata merge --sparse --output out --failure-mode=all "
         "--num-threads 1 --correlate=binary {} @list")
CORRELATED = [*COVERAGE, "-mllvm", "-profile-correlate=binary"]


@pytest.fixture
def binaries():
    """Runs two programs, and returns each one's bytes by its build id."""
    other = write("other.c", "int main(void) { return 0; }\nint unused(void) { return 1; }\n")
    by_id = {}
    for name, words in ("demo", DEMO), ("other", [other, "-Wl,--build-id"]):
        run("clang-22", *CORRELATED, *words, "-o", name)
        record(f"./{name}", *(f"inputs/{name}{i}.profraw" for i in range(2)))
        by_id[re.search(r"Build ID: (\w+)", run("llvm-readelf-22", "-n", name).out)[1]] = read(name)
    return by_id


def check_merge(flags, env=None):
    """The release is given, since LLVM's text would list the aliases of the default version."""
    results = both(MERGE.format(flags), "inputs", env={"PROFKIT_LLVM": "22", **(env or {})})
    assert [result.err for result in results] == ["", ""]
    text = same_profile("out")
    assert len(re.findall("^main$", text, re.MULTILINE)) == 2
    assert re.search(r"^_Z7collatzi\n(.*\n){5}2000\n", text, re.MULTILINE)


def test_binaries_in_several_directories(binaries):
    for i, (digits, data) in enumerate(binaries.items()):
        write(f"debug{i}/.build-id/{digits[:2]}/{digits[2:]}.debug", data)
    check_merge("--debug-file-directory ../debug0 --debug-file-directory ../debug1")


def test_binaries_from_a_debuginfod_server(binaries):
    for digits, data in binaries.items():
        write(f"served/buildid/{digits}/debuginfo", data)
    handler = partial(SimpleHTTPRequestHandler, directory=Path("served").absolute())
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            check_merge("--debuginfod",
                        env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                             "DEBUGINFOD_CACHE_PATH": "cache", "no_proxy": "127.0.0.1"})
        finally:
            server.shutdown()
