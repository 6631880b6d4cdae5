"""top and tree as people see them."""
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata

import pytest

from instr.generators.model import IR, Profile
from instr.generators.raw import raw
from memprof.programs import app
from support.files import read, write
from support.tools import PROFKIT, environment, profkit, refusal, start
from view.profiles import contexts, costs, counters, document, hostile, table

UTF8 = {"LC_ALL": "C.UTF-8"}
VIEWS = [["top"], ["tree"], ["top", "--json"], ["tree", "--json"], ["export"],
         ["export", "--format=folded"], ["report"]]


def test_top():
    assert profkit("top", counters(), "-n2").out == """\
counters
Instrumentation profile (IR).
1,000 counts in 3 of 4 functions (75.0%) and 5 of 8 counters (62.5%).
A count is the sum of a function's counters: how often its blocks ran, not their time.

counts   share    cum.  function
   600  60.00%  60.00%  core::fmt::write
   300  30.00%  90.00%  leaf()
and 1 more (10.00%); --topn=0 lists all
"""
    assert table("top", contexts(), "--sort=inclusive") == """\
self   share     cum.  inclusive    incl.  function
 100  10.00%   10.00%      1,000  100.00%  main
 300  30.00%   40.00%        700   70.00%  parse(int)
 600  60.00%  100.00%        600   60.00%  leaf
"""


def test_tree():
    assert table("tree", contexts()) == """\
inclusive    share  self  function
    1,000  100.00%   100  main
      700   70.00%   300  |-parse(int)  line +2
      400   40.00%   400  | `-leaf  line +3
      200   20.00%   150  `-leaf  line +5.1
       50    5.00%    50    `-leaf  line +4
"""
    assert table("tree", "contexts", "--min-share=40").splitlines()[3:] == [
        "      400   40.00%   400  | `-leaf  line +3", "      200   20.00%   150  `-(1 more)"]
    assert "line +3" not in table("tree", "contexts", "--depth=2")
    assert table("tree", "contexts", "--callers=leaf") == """\
The function and its callers, summed over its 3 contexts:
inclusive   share  function
      600  60.00%  leaf
      400  40.00%  |-parse(int)
      400  40.00%  | `-main
      150  15.00%  |-main
       50   5.00%  `-leaf
       50   5.00%    `-main

Calls to it, counted or estimated:
calls    share  function
    7  100.00%  leaf
    7  100.00%  `-parse(int)  line +3
"""


def test_indirect_calls():
    assert table("tree", counters()).splitlines()[2:] == [
        "   45  100.00%  main", "   30   66.67%  |-leaf()  site 0",
        "   10   22.22%  |-(outside the profiled code)  site 0",
        "    5   11.11%  `-leaf()  site 1"]
    target, = document("tree", "counters", "--callers=leaf")["calls"]
    assert target["inclusive"] == "35" and {c["name"] for c in target["children"]} == {"main"}
    assert "no tree to show" in table("tree", "counters", "--callees=leaf")


@pytest.mark.parametrize("pattern", ["_Z5pa", "parse(int)", "^parse", "se\\(i|nothing", "e(in"])
def test_filters_take_either_form_as_text_or_expression(pattern):
    assert list(costs(contexts(), "--function", pattern)) == ["parse(int)"]
    assert list(costs("contexts", "--no-function", pattern)) == ["leaf", "main"]


def test_choosing_a_function():
    write("in", "f:1:1\n 1: 1\nff:9:1\n 1: 9\nfff:5:1\n 1: 5\n")
    assert table("tree", "in", "--callees=f").endswith("  f\n")
    result = profkit("tree", "in", "--callees=ff.*")
    assert result.out.endswith("  ff\n") and "2 functions match" in result.err
    assert "no function in the profile matches 'g'" in refusal("tree", "in", "--callers=g")
    for said in refusal("tree", "in", "--callers=g"), table("top", "in", "--function=g"):
        assert "does not list those without samples; --profiled-binary finds them" in said
    assert table("top", counters(), "--function=g$") == "No function matches.\n"
    assert "dir/a.c;helper" in table("top", counters(), "--function=helper")


@pytest.mark.parametrize("width, label", [
    (200, "void std::vector<int, std::allocator<int> >::emplace_back<int>(int&&)"),
    (84, "std::vector<int, std::allocator<int> >::emplace_back<int>"),
    (60, "std::vector::emplace_back"), (24, "emplace_back")])
def test_a_name_loses_detail_before_it_is_cut(width, label):
    write("in", "_ZNSt6vectorIiSaIiEE12emplace_backIJiEEEvDpOT_:1:1\n 1: 1\n")
    assert table("top", "in", f"--width={width}").endswith(f"%  {label}\n")


@pytest.mark.parametrize("name, label", [
    ("_ZN3fmt2v96detail8bit_castImdTnNSt9enable_ifIXeqstT_stT0_EiE4typeELi0EEES4_RKS5_",
     "fmt::v9::detail::bit_cast<...>"),
    ("a.c;_ZN3BoxIiE3putISt6vectorIcETn?EEvv", "a.c;Box<int>::put<...>"),
    ("_Z4InitISt6vectorIcETn?Evv", "Init<...>"), ("_ZZ1fITn?EvvEN1S1gEv", "f<...>::..."),
    ("_Z1fi?", "f(...)"), ("_ZI", "_ZI"), (f"_Z2000{'f' * 2000}i", f"{'f' * 2000}(int)"),
    ("_Z1fI" + "P" * 4000 + "iEvv", "f<...>"), ("_Z1f" + "I1a" * 100_000, "f<...>")],
    ids=range(9))
def test_as_much_of_a_name_is_demangled_as_can_be(name, label):
    assert list(costs(write("in", f"{name}:1:1\n 1: 1\n"))) == [label]


def test_a_class_that_is_named_like_an_operator():
    write("in", f"_ZN3BoxI11my_operatorI80{'x' * 80}EEltEv:1:1\n 1: 1\n")
    assert table("top", "in", "--width=60").endswith("%  Box::operator<\n")


def test_a_context_that_was_inlined_says_so():
    write("in", "[main:2 @ f]:5:1\n 1: 5\n !Attributes: 1\n")
    assert table("tree", "in").endswith("f  line +2, inlined\n")


def columns_of(line):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)


@pytest.mark.parametrize("width", [20, 33, 47, 80])
@pytest.mark.external
def test_every_line_fits(width):
    deep = write("deep", "[" + "a_long_function_name:12345.678 @ " * 200 + f"f]:{2**62}:1\n 1: 1\n")
    for words in [hostile()], [deep, "-n0"], [app().long, app().option]:
        for command in "top", "tree":
            shown = profkit(command, *words, env={**UTF8, "COLUMNS": str(width)}).data.decode()
            assert max(map(columns_of, shown.split("\n"))) <= width


@pytest.mark.parametrize("words", [["top"], ["tree"], ["export", "--format=folded"],
                                   ["diff", "zero"]])
def test_names_stay_text(words):
    write("zero", ":ir\nf\n1\n1\n1\n")
    shown = profkit(*words, hostile(), env=UTF8).data.decode()
    assert {letter for letter in shown if not letter.isprintable()} == {"\n"}
    for part in "esc\\x1b[31m\\x07\\x7f", "line\\x0abreak", "bad\\xff\\xc3", "rtl\\xe2\\x80\\xae":
        assert part in shown


def on_a_terminal(*words, columns=60, **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    variables = {key: value for key, value in environment().items()
                 if key not in ("COLUMNS", "NO_COLOR")}
    subprocess.run([PROFKIT, *words], stdout=theirs, stderr=theirs,
                   env={**variables, "TERM": "xterm", **env})
    shown = os.read(ours, 1 << 16).decode().replace("\r", "")
    os.close(ours), os.close(theirs)
    return shown


@pytest.mark.parametrize("command", ["top", "tree"])
def test_colour_and_width_on_a_terminal(command):
    coloured, plain = on_a_terminal(command, contexts()), profkit(command, "contexts", "--width=60")
    assert "\033[31m" in coloured and re.sub("\033\\[\\d+m", "", coloured) == plain.out
    assert on_a_terminal(command, "contexts", NO_COLOR="1") == plain.out
    assert on_a_terminal(command, "contexts", TERM="dumb") == plain.out


def test_what_is_not_text_stays_off_the_terminal():
    assert "give -o" in on_a_terminal("export", contexts()) + on_a_terminal("report", "contexts")


@pytest.mark.parametrize("words", VIEWS, ids=" ".join)
def test_closed_pipes_and_empty_and_bad_profiles(words):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*words, contexts(), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert process.communicate()[1] == b"" and process.returncode == 0
    write("none", raw(Profile([], IR)))
    for empty in [write("nothing", "")], ["nothing", "--sample"], ["none"]:
        result = profkit(*words, *empty)
        assert "is empty" in result.out + result.err
    write("cut", read(counters())[:-20])
    assert re.match(r"error: cut: .*truncated.*\(offset \d+", refusal(*words, "cut", "-o", "out"))
    assert not os.path.exists("out")
    assert "would replace" in refusal(*words, "contexts", "-o", "contexts")
    assert profkit(*words, "-", stdin=read("contexts")).data


@pytest.mark.parametrize("words", VIEWS, ids=" ".join)
def test_the_deepest_tree(words):
    write("deep", "[" + "f:1 @ g:2 @ " * 4999 + "f]:5:1\n 1: 5\n")
    assert len(profkit(*words, "deep", *["-n0"] * (words == ["tree"])).data) < 4e6
