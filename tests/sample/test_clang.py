"""clang optimizes with our sample profiles exactly as with LLVM's."""
import re

import pytest

from sample.commands import NEST, llvm_file
from support.files import write
from support.tools import profkit, run

SOURCE = """\
void often(void), seldom(void);
int choose(int x)
{
    if (x > 3)
        often();
    else
        seldom();
    return x;
}
int work(int x)
{
    return choose(x) + 1;
}
"""
NESTED = "work:30000:10000\n 2: choose:30000\n  2: 10000\n  3: 9000\n  5: 1000\n  6: 10000\n"
CONTEXTS = ("[work]:10000:10000\n 2: 10000 choose:10000\n"
            "[work:2 @ choose]:30000:10000\n 2: 10000\n 3: 9000\n 5: 1000\n 6: 10000\n")


def weights(profile, *flags):
    code = run("clang-22", "-O2", "-g", "-S", "-emit-llvm", "-o", "-", "-Werror", *flags,
               f"-fprofile-sample-use={profile}", write("work.c", SOURCE)).out
    return re.findall(r'"(?:branch_weights|function_entry_count|TotalCount)".*', code)


@pytest.mark.unsanitized
@pytest.mark.parametrize("text, flags", [
    (NESTED, []), (NESTED, ["--text"]), (NESTED, ["--binary"]), (NESTED, ["--split-layout"]),
    (NESTED, ["--use-md5", "--compress-all-sections"]), (CONTEXTS, []), (CONTEXTS, [NEST]),
    (CONTEXTS, ["--use-md5"])])
def test_branch_weights(text, flags):
    words = [write("text", text), "--weighted-input=2,text", *flags]
    profkit("merge", "-o", "ours", *words)
    ours = weights("ours")
    assert ours == weights(llvm_file("theirs", *words))
    found = re.search(r'"branch_weights", i32 (\d+), i32 (\d+)', "\n".join(ours))
    taken, skipped = map(int, found.groups())
    assert round(taken / skipped) == 9


@pytest.mark.unsanitized
def test_probes_match_by_checksum():
    probes = "-fpseudo-probe-for-profiling"
    code = run("clang-22", "-O2", "-S", "-emit-llvm", "-o", "-", probes,
               write("work.c", SOURCE)).out
    sums = {name: value for value, name in re.findall(r'i64 -?\d+, i64 (\d+), !"(\w+)"', code)}
    path = write("text", f"[work]:200:100\n 1: 100\n 2: 100 choose:100\n"
                         f" !CFGChecksum: {sums['work']}\n"
                 "[work:2 @ choose]:300:100\n 1: 100\n 2: 90\n 3: 10\n"
                 f" !CFGChecksum: {sums['choose']}\n !Attributes: 2\n")
    for flags in ([], [NEST]):
        profkit("merge", "-o", "ours", path, *flags)
        ours = weights("ours", probes)
        assert ours == weights(llvm_file("theirs", path, *flags), probes)
        assert any("branch_weights" in line for line in ours)
