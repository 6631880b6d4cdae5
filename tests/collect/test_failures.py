"""What fails collect, and what it finds out before it starts the command."""
import http.server
import os
import re
import subprocess
import threading
from itertools import takewhile

import pytest

from collect.runs import collect, run_of, total, wait_until, write_runs
from instr.generators.model import IR
from instr.generators.raw import raw
from instr.merging import single
from support.files import read, write
from support.tools import PROFKIT, environment, profkit, run

WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]


@pytest.mark.parametrize("words, statuses", [
    ([], [1, 1, 1]), (["--failure-mode=all"], [0, 1, 1]), (["--failure-mode=warn"], [0, 0, 0])])
def test_failure_modes(words, statuses):
    write("good", run_of(1))
    write("cut.profraw", run_of(2)[:-9])
    scripts = ["cp good cut.profraw runs", "cp cut.profraw runs", "true"]
    causes = ["set aside", "1 raw profiles were set aside", "wrote no raw profile here"]
    for script, status, cause in zip(scripts, statuses, causes):
        assert cause in collect(*words, "--", "sh", "-c", script, status=status).err
    assert total() == 1


def test_earlier_files_are_not_taken_for_the_commands():
    write_runs([0])
    assert "wrote no raw profile" in collect("--", "true", status=1).err and total() == 1
    assert "0 collected" in collect().err


@pytest.mark.parametrize("set_up, cause", [
    ("touch real; mount --bind real far/out", "mount its folder instead"),
    ("mount --bind far far; mount -o remount,bind,ro far", "Read-only file system"),
    ("chmod 555 far", "far: Permission denied"),
    ("chmod 444 far/out", "out: Permission denied"),
    ("chmod 555 runs", "runs: Permission denied"),
    ("truncate -s -20 far/out", "far/out: "),
    ("mount -t tmpfs -o size=4k none far; echo >far/log", "No space left"),
    ("mount -t tmpfs -o nr_inodes=1 none far", "No space left"),
])
def test_the_command_is_not_started_in_vain(inside, set_up, cause):
    os.mkdir("runs")
    write("far/out", profkit("merge", "-", stdin=run_of(1)).data)
    run(*inside, "sh", "-ec", set_up)
    err = run(*inside, *WITHOUT_PRIVILEGE, PROFKIT, "collect", "runs", "-o", "far/out", "--",
              "touch", "ran", status=1).err
    assert cause in err and not os.path.exists("ran")


@pytest.mark.parametrize("change, is_lost", [
    ("rm out", True), (": >out", True), ("$0 merge other -o out", True),
    ("$0 merge less other -o out", True), ("$0 merge out other -o out", False),
    ("cp out copy; mv copy out", False)])
@pytest.mark.parametrize("afterwards", ["true", "cp run runs"])
def test_an_output_that_another_program_replaces(change, is_lost, afterwards):
    write("runs/first", run_of(5))
    write("run", run_of(8))
    write("less", run_of(4))
    write("other", raw(single([99], IR, name="g")))
    result = collect("--failure-mode=warn", "--", "sh", "-ec", f"{change}; {afterwards}", PROFKIT,
                     status=is_lost)
    assert ("deleted or replaced the output" in result.err) == is_lost


@pytest.mark.unsanitized
def test_an_output_that_is_replaced_during_a_batch_is_not_overwritten():
    write_runs([0])
    words = ["strace", "-o", "/dev/null", "-e", "inject=fsync:signal=STOP:when=1",
             "sh", "-c", "echo $$ >pid; exec $0 collect runs -o out", PROFKIT]
    with subprocess.Popen(words) as tracer:
        wait_until(lambda: any("staged" in name for name in os.listdir()))
        profkit("merge", write("other", run_of(2)), "-o", "out")
        wait_until(lambda: run("sh", "-c", "kill -CONT $(cat pid)", status=None)
                   and tracer.poll() is not None)
    assert tracer.returncode == 0 and total() == 3


@pytest.mark.parametrize("script", ["$0 merge run -o runs/own.profdata",
                                    "touch runs/a-profraw-list"])
def test_a_command_that_merges_by_itself(script):
    write("run", run_of(1))
    write("runs/earlier.profdata", profkit("merge", "run").data)
    collect("--", "cp", "run", "runs")
    err = collect("--", "sh", "-ec", f"cp run runs; sleep 0.05; {script}", PROFKIT, status=1).err
    assert "merged raw profiles itself" in err and total() == 2


def run_correlated():
    """Leaves a run that needs its binary, and one that does not. Returns the build id."""
    run("clang-22", "-fprofile-instr-generate", "-mllvm", "-profile-correlate=binary",
        "-Wl,--build-id", write("a.c", "int main(void) { return 0; }"), "-o", "app")
    run("./app", env={"LLVM_PROFILE_FILE": "runs/app.profraw"})
    write("runs/other", raw(single([2], 0)))
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").out)[1]


def watch_until_found(words, repair, env=None):
    """Returns what it said before the repair."""
    with subprocess.Popen([PROFKIT, "collect", "runs", "-o", "out", "--watch", *words],
                          stderr=subprocess.PIPE, env=environment(env)) as watcher:
        try:
            said = b"".join(takewhile(lambda line: b"trying again" not in line, watcher.stderr))
            assert total() == 2
            repair()
            wait_until(lambda: not os.listdir("runs"))
        finally:
            watcher.terminate()
            watcher.communicate()
    assert watcher.returncode == 0 and "Total functions: 2" in profkit("show", "out").out
    return said


def test_a_missing_binary_holds_up_only_its_own_files_until_it_is_found():
    build_id = run_correlated()
    words = ["--correlate=binary", "--debug-file-directory=symbols"]
    err = collect(*words, "--failure-mode=warn", status=1).err
    assert "app.profraw was left for later" in err and "0 set aside" in err and total() == 2
    place = f"symbols/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    assert b"Missing build ID" in watch_until_found(words, lambda: os.renames("app", place))


def test_a_file_waits_for_a_binary_that_was_not_given():
    run_correlated()
    err = collect(status=1).err
    assert "0 set aside" in err and "name the binary with --debug-info" in err and total() == 2
    assert "1 collected" in collect("--binary-file=app").err


def test_a_server_that_fails_is_asked_again():
    run_correlated()
    is_up = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = read("app") * is_up.is_set()
            self.send_response(200 if body else 503)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
               "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache")}
        said = watch_until_found(["--correlate=binary", "--debuginfod"], is_up.set, env)
        server.shutdown()
    assert b"503" in said
