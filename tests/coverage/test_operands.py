"""Binaries, profiles and directories in any mix, and the tests as a command."""
import gzip
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from coverage.programs import built
from coverage.running import cov, llvm_cov, read_lcov, traced
from coverage.suite import (CALLS, LIBRARY, MAIN, build, covered, execute, lines_of, llvm_counts)
from support.files import read, write
from support.tools import profkit, refusal, run, start

RUNS = ["signs -1", "signs 4", "signs", "ranges 3"]


def counts(*words):
    return lines_of(traced(cov, *words))


@pytest.mark.threaded
@pytest.mark.parametrize("flags", [[], ["-mllvm", "-profile-correlate=binary"]], ids=str)
def test_a_raw_file_counts_only_for_its_own_program(flags):
    build()
    expected = llvm_counts(*execute(*RUNS, into="plain"))
    build(*flags)
    raw = execute(*RUNS)
    ours = counts("runs", "build", "-j3")
    assert {key: count for key, count in ours.items() if key[0] != "sums.c"} == expected
    assert (ours["signs.c", 4], ours["ranges.c", 4], ours["sums.c", 4]) == (3, 1, 0)
    assert counts(*raw, *(f"build/{name}" for name in CALLS), "-j1") == ours
    assert counts("build", "runs", "runs", raw[0], "build/signs") == ours


def test_programs_of_one_layout_are_told_apart_by_build_id_or_refused():
    for name in "one", "two":
        built(write(f"{name}.c", "int main(void)\n{\n    return 0;\n}\n"), name=name)
    run("./one", env={"LLVM_PROFILE_FILE": "a.profraw"})
    for index in range(2):
        run("./two", env={"LLVM_PROFILE_FILE": f"b{index}.profraw"})
    assert (counts(".")["one.c", 3], counts(".")["two.c", 3]) == (1, 2)
    for name in "one", "two":
        built(f"{name}.c", "-Wl,--build-id=none", name=name)
    run("./one", env={"LLVM_PROFILE_FILE": "c"})
    assert "no build id tells which" in refusal("cov", "report", "one", "two", "c")
    assert counts("one", "c")["one.c", 3] == 1


def test_without_build_ids_the_functions_tell():
    build("-Wl,--build-id=none", programs=["signs"])
    built(write("src/other.c", "int main(void)\n{\n    return 0;\n}\n"), "-Wl,--build-id=none",
          name="build/other")
    raw = execute("signs 1", "other")
    assert counts("build", "runs") == llvm_counts(*raw)
    assert cov("tests", "build", "runs", "--line=lib.c:9").out.split() == raw[:1]


def test_a_shared_library_gets_the_counts_of_each_program():
    build(programs=[])
    built("src/lib.c", "-shared", "-fPIC", name="build/lib.so")
    for name in "signs", "sums":
        built(write(f"src/{name}.c", MAIN % CALLS[name]), os.path.abspath("build/lib.so"),
              name=f"build/{name}")
    raw = execute("signs 1", "signs 2", "signs -3", "sums 3")
    ours = counts("build", "runs")
    assert (ours["lib.c", 9], ours["lib.c", 23], ours["signs.c", 6]) == (2, 3, 3)
    assert cov("tests", "-j1", "build", "runs", "--line=lib.c:9").out.split() == raw[:2]


def test_records_that_a_merge_cannot_add_lose_nothing():
    """Both have the same name and hash, but other numbers of counters."""
    write("one.c", "int main(int n)\n{\n    return 0;\n}\n")
    write("two.c", "int main(int n)\n{\n    return 0;\n}\n")
    for name in "one", "two":
        built(f"{name}.c", name=name)
        run(f"./{name}", env={"LLVM_PROFILE_FILE": f"{name}.profraw"})
    data = read("two.profraw")
    words = [int.from_bytes(data[at:at + 8], "little") for at in range(0, 128, 8)]
    record, end = 128 + words[2], 128 + words[2] + 64 + 8
    longer = bytearray(data[:end] + (5).to_bytes(8, "little") + data[end:])
    longer[40], longer[record + 48] = 2, 2
    write("two.profraw", bytes(longer))
    assert "counter mismatch" in profkit("merge", "one.profraw", "two.profraw").err
    assert (counts(".")["one.c", 3], counts(".")["two.c", 3]) == (1, 1)


def test_a_directory_gives_only_what_ran_the_project():
    build()
    raw = execute(*RUNS)
    expected = counts("build", "runs")
    for name in "CMakeFiles/probe", "build-script-build", "probe.o":
        os.makedirs("build/CMakeFiles", exist_ok=True)
        built(write("src/probe.c", "int main(void) { return 0; }\n"), *["-c"] * name.endswith(".o"),
              name=f"build/{name}")
    run("ar", "rc", "build/libprobe.a", "build/probe.o")
    shutil.copy("build/signs", "build/copy")
    write("build/A.class", b"\xca\xfe\xba\xbe\0\0\0\x34" + bytes(40))
    write("build/notes.tar.gz", gzip.compress(b"text" * 9)[:-12])
    write("runs/killed.profraw", b"")
    write(raw[0] + ".gz", gzip.compress(read(raw[0])))
    os.remove(raw[0])
    profkit("merge", "runs", "-o", "build/all.profdata")
    result = cov("export", "-format=lcov", "build", "runs")
    assert (lines_of(read_lcov(result.out)), result.err) == (expected, "")
    assert covered(counts("build")) >= covered(expected)
    assert ("probe.c", 1) in counts("build", "runs", "build/probe.o")
    assert {name for name, _ in counts("build", "runs", "src/lib.c")} == {"lib.c"}


def test_a_merged_profile_with_other_runs_must_be_named():
    build()
    execute(*RUNS)
    profkit("merge", *execute("sums 3", into="elsewhere"), "-o", "runs/old.profdata")
    assert "runs/old.profdata: this merged profile" in refusal("cov", "report", "build", "runs")
    ours = counts("build", "runs", "runs/old.profdata")
    assert (ours["lib.c", 23], ours["lib.c", 6]) == (3, 1)


def test_mistakes_are_errors():
    build()
    raw = execute(*RUNS)
    os.mkdir("empty")
    for words, message in [
            (["build"], "no profile was found"), (["runs"], "there is no program"),
            (["build", "runs", "empty"], "empty: it holds no binary, profile or source"),
            (["build", "runs", "missing"], "missing': No such file"),
            (["build/sums", "runs"], "from none of these binaries"),
            (["build/signs", "runs", "-check-binary-ids"], "from none of these binaries"),
            (["build", "runs", "-o", raw[0]], "would replace"),
            (["build", "runs", write("cut.profraw", read(raw[0])[:200])], "cut.profraw"),
            (["build", write("killed.profraw", "")], "all empty"),
            (["build", "--", "true"], "true: it wrote no profile"),
            (["build", "--"], "no command")]:
        assert message in refusal("cov", "report", *words), words
    assert "1 of 4 runs of programs and libraries are from other binaries" in cov(
        "report", "build/signs", "runs").err
    assert "exactly one of" in llvm_cov("report", "build", "runs", status=1).err


def set_age(seconds, *paths):
    for path in paths:
        os.utime(path, (time.time() - seconds,) * 2)


@pytest.mark.parametrize("old_one_ran", [False, True])
@pytest.mark.parametrize("shift, has_times", [(2, True), (2, False), (40, True)])
def test_binaries_from_an_older_build_change_nothing(shift, has_times, old_one_ran):
    build()
    execute(*["sums 5"] * old_one_ran, into="runs/old")
    shutil.copy("build/sums", "old")
    build(library="\n" * shift + LIBRARY)
    execute(*RUNS)
    expected = cov("export", "-format=lcov", "build", "runs").out
    os.rename("old", "build/old")
    set_age(50, *Path("src").iterdir())
    set_age(*[90, "build/old"] if has_times else [0, "src/lib.c"])
    set_age(10 - 10 * has_times, *Path("build").glob("[!o]*"))
    if not has_times:
        set_age(20, "build/old")
    result = cov("export", "-format=lcov", "build", "runs")
    assert result.out == expected and "build/old: it is left out" in result.err
    assert cov("export", "-format=lcov", "build", "runs", "build/old").out != expected


@pytest.mark.parametrize("old_one_ran", [False, True])
def test_an_edit_within_a_line_makes_a_binary_stale_too(old_one_ran):
    build()
    execute(*["signs -1"] * old_one_ran, into="runs/old")
    set_age(90, shutil.copy("build/signs", "old"))
    build(library=LIBRARY.replace("if (x < 0)", "if (x == 7 || x < 0)"))
    execute("signs 1")
    expected = cov("export", "build", "runs").out
    os.rename("old", "build/old")
    assert cov("export", "build", "runs").out == expected


def test_a_program_that_never_ran_stays_unless_its_source_is_gone():
    build()
    execute(*RUNS)
    set_age(90, "build/sums")  # as when a tree is copied
    set_age(50, *Path("src").iterdir())
    assert counts("build", "runs")["sums.c", 4] == 0
    assert cov("report", "-dump", "build", "runs").err == "build/sums: it never ran\n"
    os.remove("src/sums.c")
    assert ("sums.c", 4) not in counts("build", "runs")


SCRIPT = """
echo noise
for n in -1 4; do build/signs $n; done
while ls ${LLVM_PROFILE_FILE%%/*} | grep -q . && %s; do sleep 0.05; done
build/signs; build/ranges 3
exit $1
"""


@pytest.mark.threaded
@pytest.mark.parametrize("rule", ["union", "llvm"])
def test_a_commands_runs_are_collected_as_it_goes_and_its_status_is_passed_on(rule):
    build()
    execute(*RUNS)
    set_age(9, *execute("sums 3", into="build"))
    expected = cov("export", "-format=lcov", f"-totals={rule}", "runs",
                   *map("build/{}".format, CALLS))
    os.mkdir("temporary")
    script = SCRIPT % str(rule == "union").lower()
    for status in 0, 7:
        result = cov("export", "-format=lcov", f"-totals={rule}",
                     *["-fail-under=100"] * bool(status),
                     "build", "--", "sh", "-c", script, "@sh", status, status=status,
                     env={"TMPDIR": "temporary"})
        assert lines_of(read_lcov(result.out)) == lines_of(read_lcov(expected.out))
        assert "noise" in result.err and not os.listdir("temporary")
    assert "nothing-of-this-name" in cov("report", "build", "--", "nothing-of-this-name",
                                         status=127).err


def test_a_signal_goes_to_the_command():
    build(programs=["signs"])
    os.mkdir("temporary")
    job = start("cov", "report", "-o", "out", "--", "sh", "-c",
                "build/signs 1; >ready; exec sleep 99",
                env={"TMPDIR": "temporary"})
    while not os.path.exists("ready") and job.poll() is None:
        time.sleep(0.01)
    job.send_signal(signal.SIGTERM)
    assert job.wait() == 128 + signal.SIGTERM and not os.listdir("temporary")
    assert b"lib.c" in read("out")
