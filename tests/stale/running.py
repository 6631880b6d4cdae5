"""Builds of two versions of a program, and what check and carry say of them."""
import json
import re
from pathlib import Path

from gen.running import KINDS, UNIQUE
from support.files import write
from support.tools import profkit, run

PROGRAM = """\
volatile int sink;

static inline int twice(int x)
{
    sink += x;
    return 2 * x;
}

__attribute__((noinline)) static int leaf(int x)
{
    if (x % 3 == 0)
        sink += 7;
    sink ^= x;
    if (x % 5 == 0)
        sink -= x;
    return sink & 1;
}

__attribute__((noinline)) void rare(int x)
{
    sink = x;
}

__attribute__((noinline)) int work(int n)
{
    int sum = 0;
    for (int i = 0; i < n; i++) {
        sum += leaf(i);

        if (i % 16 == 0)
            rare(sum);

        sum += twice(i);
    }
    return sum;
}

int main(void)
{
    for (int i = 0; i < 40; i++)
        sink = work(100);
    return 0;
}
"""
COMMENTED = PROGRAM.replace("    int sum = 0;\n",
                            "    /*\n     * Why.\n     */\n    int sum = 0;\n")
BRANCHED = PROGRAM.replace("    int sum = 0;\n",
                           "    int sum = 0;\n    if (sink == -9)\n        rare(1);\n")


def build(folder, files, kind="dwarf", *flags, compiler="clang-22", prefix=""):
    """files is one text, or several by name. They are compiled where they lie, by PREFIX/NAME."""
    files = {"app.c": files} if isinstance(files, str) else files
    for name, text in files.items():
        write(f"{folder}/{name}", text)
    usual = [*KINDS[kind], UNIQUE] if kind else []
    run(compiler, "-O2", *usual, *flags,
        *(prefix + name for name in files if not name.endswith(".h")), "-o", "app", cwd=folder)
    return f"{folder}/app"


def record(workshop, binary, *words, stacks=False):
    workshop.trace(binary, binary, stacks, period=31)
    profkit("gen", f"--binary={binary}", f"{binary}.data", "-o", f"{binary}.prof", *words)
    return f"{binary}.prof"


def patch(old, new, *words):
    """Between the folders of two binaries."""
    return write("patch", run("diff", "-ruN", "-x", "app", "-x", "app.prof", "-x", "app.data", "-x",
                              "app.script", *words, Path(old).parent, Path(new).parent,
                              status=None).data)


def fit(profile, binary, *words):
    return json.loads(profkit("check", profile, f"--binary={binary}", "--json", *words).out)["fit"]


def causes(report):
    return {re.sub(r"\(.*", "", row["demangled"]): row["cause"] for row in report["functions"]}


def carry(profile, old, new, *words, output="carried", warns=False):
    result = profkit("carry", profile, f"--from={old}", f"--to={new}", "--json", "-o", output,
                     *words)
    assert bool(result.err) == warns, result.err
    return json.loads(result.out)["fit"]


def similarity(first, second):
    return json.loads(profkit("diff", "--json", first, second).out)["similarity"]


def as_text(profile):
    return profkit("merge", "--text", profile).out
