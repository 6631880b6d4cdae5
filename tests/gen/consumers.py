"""Programs with marks in them, and the weights that a compiler gives those marks.

A mark is a call to a function that counts its calls, in a file that no compiler sees with the rest.
"""
import re
from collections import Counter
from pathlib import Path

from gen.running import PROGRAMS
from support.files import write
from support.tools import run

CONSTRUCTS = PROGRAMS / "constructs"


def make_marks(*sources):
    """Writes marks.h, marks.rs and marks.o, which prints the counts when the program ends."""
    marks = sorted({mark for source in sources
                    for mark in re.findall(r"\bmark_\w+", Path(source).read_text())})
    write("marks.h", 'extern "C" {\nextern volatile int never;\nextern int nrounds, nturns;\n'
          + "".join(f"void {mark}() noexcept;\n" for mark in marks) + "}\n")
    write("marks.rs", 'unsafe extern "C" {\n'
          + "".join(f"safe static {name}: i32;\n" for name in ("never", "nrounds", "nturns"))
          + "".join(f"safe fn {mark}();\n" for mark in marks) + "}\n")
    write("marks.c", "#include <stdio.h>\nint never, nrounds = 60, nturns = 48;\n"
          + "".join(f"static long n{mark};\nvoid {mark}(void) {{ n{mark}++; }}\n" for mark in marks)
          + "__attribute__((destructor)) static void report(void) {\n"
          + "".join(f'printf("{mark[5:]} %ld\\n", n{mark});\n' for mark in marks) + "}\n")
    run("gcc", "-c", "-fPIC", "marks.c")


def true_counts(program):
    return {name: int(count) for name, count in map(str.split, run(program).out.splitlines())}


def weights_in_ir(text):
    """LLVM notes on each call how often it is made."""
    weights = Counter()
    for module in text.split("*** IR Dump"):
        nodes = dict(re.findall(r'^(!\d+) = !\{!"branch_weights", i32 (\d+)\}', module, re.M))
        for mark, node in re.findall(r"call void @mark_(\w+)\(.*!prof (!\d+)", module):
            weights[mark] += int(nodes[node])
    return weights


def weights_in_gimple(text):
    """A block that GCC only guesses at has a "local count"."""
    weights = Counter()
    for count, block in re.findall(r"<bb \d+> \[count: (\d+).*\n((?:.+\n)*)", text):
        for mark in re.findall(r"^ +mark_(\w+) \(", block, re.MULTILINE):
            weights[mark] += int(count)
    return weights
