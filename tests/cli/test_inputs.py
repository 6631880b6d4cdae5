"""The ways to name inputs."""
import os
import re
import resource
import subprocess

import pytest

from cli.sums import sum_in, sum_of
from support.files import RESAVINGS, read, write
from support.tools import HANG_SECONDS, PROFKIT, llvm, profkit, refusal, run, start


def test_a_directory_means_every_file_below_it():
    write("runs/one.profraw", read("a"))
    write("runs/deep/er/.hidden", read("b"))
    os.symlink("../c", "runs/link")
    os.symlink("gone", "runs/broken")
    os.symlink("..", "runs/deep/loop")
    os.mkfifo("runs/fifo")
    assert sum_of("runs") == sum_of("runs/") == 111
    assert sum_of("--weighted-input=2,runs") == 222
    write("runs/log", "ran 3 tests\nall passed\n")
    assert "warning: runs/log: " in refusal("merge", "runs")


def test_a_file_counts_once_in_a_walk_and_as_often_as_it_is_named():
    write("runs/1/run", read("a"))
    write("runs/2/run", read("b"))
    os.link("runs/1/run", "runs/hard")
    for target, link in ("1", "latest"), ("../2", "1/next"), ("../1", "2/last"), ("2/run", "soft"):
        os.symlink(target, f"runs/{link}")
    assert sum_of("runs") == 11
    assert sum_of("runs", "runs", "runs/soft") == 32


def test_a_directory_is_read_in_the_order_of_its_names():
    names = [write(f"runs/{name}", "") for name in "z B a/2 a/10 é _ a.b".split()]
    listed = profkit("merge", "--dump-input-file-list", "runs").out.split()
    assert listed == [f"1,{name}" for name in sorted(names, key=lambda name: name.split("/"))]


def test_profkits_own_files_are_no_inputs():
    for name in "run", ".profkit-7-0.tmp", "deep/.profkit-staged-00ff":
        write(f"runs/{name}", read("a"))
    assert sum_of("runs") == 1
    write("runs/.profkit-collect-1/0000000000000000-run", read("b"))
    result = profkit("merge", "runs")
    assert sum_in(result.data) == 1 and "runs/.profkit-collect-1: " in result.err
    write("runs/run", b"")
    assert all("must be run again" in refusal(command, "runs") for command in ("merge", "check"))


@pytest.mark.unsanitized
def test_few_descriptors_drop_no_input():
    deep = write("runs/" + "d/" * 40 + "run", read("a") * 500)
    words = ["-j32", "--failure-mode=all", "runs", "-f", write("list", f"{deep}\n" * 299)]
    assert sum_of(*words, limits={resource.RLIMIT_NOFILE: 8}) == 300 * 500


@pytest.mark.unsanitized
@pytest.mark.parametrize("errno", ["EMFILE", "ENFILE", "ENOENT", "ESTALE", "EIO"])
@pytest.mark.parametrize("line", ["a b", "a b --salvage", "a b --normalize", "samples b --sample"])
def test_an_input_that_the_system_will_not_open_fails_any_merge(errno, line):
    write("samples", "f:1:1\n 1: 1\n")
    result = run("strace", "-fo", "/dev/null", "-P", "b", f"--inject=openat:error={errno}", PROFKIT,
                 "merge", "--failure-mode=warn", *line.split(), status=1)
    assert "error: b: " in result.err and result.data == b""


@pytest.mark.parametrize("line", ["merge P", "show P", "check P", "diff P a", "diff a W",
                                  "overlap W W", "overlap W E", "diff E W", "top W", "merge @L",
                                  "show W -o W", "merge a -o P/out", "merge a --P"])
def test_paths_are_escaped(line):
    hostile = "\033[31m\udce9\u202e" + "\n" * ("--P" not in line)
    contents = {"P": read("a")[:150], "W": read("a"), "E": "", "L": f"'@L{hostile}'"}
    for letter, content in contents.items():
        write(letter + hostile, content.encode(errors="surrogateescape")
              if isinstance(content, str) else content)
    words = [re.sub("[PWEL]", lambda found: found[0] + hostile, word) for word in line.split()]
    result = profkit(*words, status=None)
    said = result.out + result.err
    assert "\\x1b[31m\\xe9\\xe2\\x80\\xae" + "\\x0a" * ("--P" not in line) in said
    assert said.isascii() and "\033" not in said


@pytest.mark.unsanitized
@pytest.mark.parametrize("line", ["merge X", "merge --text X X", "show X", "top X", "report X",
                                  "overlap X X", "diff X X", "subtract X X", "check X"])
def test_the_deepest_input_fits_a_small_stack(line):
    write("deep", "[" + "f:1 @ " * 9998 + "f]:1:1\n 1: 1\n")
    profkit(*line.replace("X", "deep").split(), "-o", "/dev/null",
            limits={resource.RLIMIT_STACK: 1 << 20})


def test_a_list_has_weights_comments_and_directories():
    write("d/with, comma", read("c"))
    write("list", "# inputs\na\n\n  3,b\n1,d/with, comma\n2,d\n")
    assert sum_of("-f", "list", "a") == 332
    words = ["merge", "--dump-input-file-list", "c", "--weighted-input=5,a", "-f", "list"]
    assert profkit(*words).out == llvm(*words).out


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
def test_lists_remappings_and_response_files_may_be_saved_in_other_ways(resave):
    assert sum_of("-f", write("list", resave("a\n2,b\n# c\nc\n"))) == 121
    assert sum_of("@" + write("words", resave("a\n--weighted-input=2,b\nc\n"))) == 121
    renamed = profkit("merge", "--text", "a", "-r", write("map", resave("f g\nidle busy\n")))
    assert renamed.out.split("\n")[2::8][:2] == ["busy", "g"]


@pytest.mark.parametrize("entry", ["0,a", "-1,a", "1.5.0,a", "x,a", ",a", f"{2**64},a"])
def test_a_weight_is_a_positive_number(entry):
    assert "weight must be a positive integer" in refusal("merge", f"--weighted-input={entry}")
    assert "(line 2 of list)" in refusal("merge", "-f", write("list", f"a\n{entry}\n"))


def test_a_bad_remapping_line_is_placed():
    assert "map:2: unexpected line" in refusal("merge", "a", "-r", write("map", "f g\nlonely\n"))
    assert "gone: No such file" in refusal("merge", "a", "--remapping-file=gone")


def test_no_input_is_an_error():
    os.mkdir("nothing")
    for words in ([], ["nothing"], ["-f", write("list", "")]):
        assert "no input files specified" in refusal("merge", *words)


@pytest.mark.parametrize("line", ["merge", "show", "order", "top", "tree", "export", "report",
                                  "check", "overlap a", "diff a", "subtract a"])
def test_every_command_names_an_empty_directory_and_a_recording(line):
    write("a", "f\n1\n1\n5\n")
    os.mkdir("nothing")
    assert "nothing holds none" in refusal(*line.split(), "nothing", "-o", "out")
    if line != "check":
        recording = write("perf.data", b"PERFILE2" + bytes(96))
        assert "profkit gen makes" in refusal(*line.split(), recording, "-o", "out")


def test_show_sums_several_files():
    write("a", "f\n1\n1\n5\n")
    assert "Function count: 10" in profkit("show", "--all-functions", "a", "a").out


def test_a_profile_given_as_a_list_is_refused():
    assert "must be text" in refusal("merge", "-f", "a")


def test_response_files_quote_and_nest():
    write("two words", read("b"))
    write("inner", "'two words' \"two words\" two\\ words")
    assert sum_in(profkit("@" + write("outer", "merge a\t@inner")).data) == 31
    assert "recursive expansion" in refusal("merge", "@" + write("loop", "@loop"))
    assert "@gone: No such file" in refusal("merge", "@gone")


def test_standard_input_is_a_profile_or_a_list_but_is_read_once():
    assert sum_of("a", "-", stdin=read("b")) == 11
    assert sum_of("-f", "-", stdin=b"a\nc\n") == 101
    assert profkit("show", "-", stdin=read("a")).out == profkit("show", "a").out
    assert "named twice" in refusal("merge", "-", "-f", "-")


@pytest.mark.threaded
def test_named_pipes_are_read_to_their_end():
    os.mkfifo("fifo")
    with start("merge", "-j2", "a", "fifo", stdout=subprocess.PIPE) as process:
        write("fifo", read("b") * 1000)
        data, _ = process.communicate(timeout=HANG_SECONDS)
    assert (process.returncode, sum_in(data)) == (0, 10001)


def test_an_endless_device_is_refused():
    assert "/dev/zero: is a device" in refusal("merge", "/dev/zero")
    assert sum_of("a", "/dev/null") == 1
