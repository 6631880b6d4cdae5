"""Binaries that are looked up by build id: in directories, and on a real debuginfod server."""
import http.server
import os
import re
import socket
import subprocess
import threading
import time
import urllib.request

import pytest

from instr.lightweight import COVERAGE, IR, OPTIONS, demo
from support.files import read
from support.tools import HANG_SECONDS, PROFKIT, llvm_merge, profkit, refusal, run

OFFLINE = {"DEBUGINFOD_URLS": ""}


def expected(*programs):
    return profkit("merge", *(word for program in programs
                              for word in (program.option, *program.runs))).data


@pytest.mark.threaded
@pytest.mark.parametrize("kind", OPTIONS)
def test_directories(kind):
    programs = [demo(kind), demo(kind, (*IR, "-O2"))]
    programs[0].file_under("first")
    run("llvm-objcopy-22", "--only-keep-debug", programs[1].file_under("second"))
    words = [f"--correlate={kind}", "--debug-file-directory", "first",
             "--debug-file-directory=second", *programs[0].runs]
    assert profkit("merge", "--llvm=22", *words).data == llvm_merge(*words, env=OFFLINE).data
    assert profkit("merge", "-j4", *words, *programs[1].runs).data == expected(*programs)


def test_a_missing_binary_makes_only_its_own_files_bad():
    known, unknown = demo("binary"), demo("binary", COVERAGE)
    known.file_under("dir")
    words = ["merge", "--correlate=binary", "--debug-file-directory=dir", *known.runs,
             *unknown.runs]
    assert f"Missing build ID: {unknown.build_id}: it is not under dir/" in refusal(*words)
    assert profkit(*words, "--failure-mode=all").data == expected(known)


def test_a_misfiled_binary_is_refused_with_both_ids():
    right, wrong = demo("binary"), demo("binary", COVERAGE)
    wrong.file_under("dir", right.build_id)
    assert re.search(f"build id {right.build_id}, but dir/.* has {wrong.build_id}",
                     refusal("merge", "--correlate=binary", "--debug-file-directory=dir",
                             *right.runs))


def served():
    """The last has no DWARF, so a server files it only as an executable."""
    return [demo("debug-info"), demo("binary"), demo("binary", (*IR, "-g0"))]


def wait_until_indexed(url, process):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + HANG_SECONDS
    for program in served():
        while True:
            assert process.poll() is None and time.monotonic() < deadline
            try:
                opener.open(f"{url}/buildid/{program.build_id}/executable").read()
                break
            except OSError:
                time.sleep(0.05)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for program in served():
        program.file_under(folder)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(["debuginfod", "-F", "-p", str(port), "-d", ":memory:", folder],
                          env={**os.environ, **OFFLINE}, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_indexed(f"http://127.0.0.1:{port}", process)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def client_of(url):
    return {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache"),
            "no_proxy": "127.0.0.1"}


@pytest.mark.parametrize("kind, chosen", [("debug-info", slice(1)), ("binary", slice(1, 3))])
def test_a_server(server, kind, chosen):
    programs = served()[chosen]
    runs = [path for program in programs for path in program.runs]
    fetched = profkit("merge", "-j4", "--debuginfod", f"--correlate={kind}", *runs,
                      env=client_of(server))
    assert fetched.data == expected(*programs)


def test_a_server_that_lacks_the_binary(server):
    program = demo("binary", COVERAGE)
    words = ["merge", "--debuginfod", "--correlate=binary", *program.runs]
    assert "names no server" in refusal(*words, env=client_of(""))
    assert (f"Missing build ID: {program.build_id}: no server"
            in refusal(*words, env=client_of(server)))


@pytest.mark.parametrize("status, cause", [(503, "failed: .*503"), (403, "failed: .*403"),
                                           (404, "no server")])
def test_a_failure_is_told_as_it_is_and_not_remembered(status, cause):
    program, statuses = demo("binary"), [status]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses[-1])
            self.end_headers()
            self.wfile.write(read(program.path) * (statuses[-1] == 200))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as flaky:
        threading.Thread(target=flaky.serve_forever, args=[0.01], daemon=True).start()
        words = ["merge", "--debuginfod", "--correlate=binary", *program.runs]
        env = client_of(f"http://127.0.0.1:{flaky.server_port}")
        assert re.search(cause, refusal(*words, env=env))
        profkit(*words, "--failure-mode=warn", env=env, status=int(status != 404))
        statuses.append(200)
        assert profkit(*words, env=env).data == expected(program)
        flaky.shutdown()


def test_other_merges_do_not_load_the_client():
    program = demo("binary")
    loaded = run(PROFKIT, "merge", program.option, *program.runs, env={"LD_DEBUG": "files"}).err
    assert "libc.so" in loaded and "debuginfod" not in loaded
