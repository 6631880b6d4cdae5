"""Small profiles whose figures can be worked out by eye, and reading the views' JSON."""
import json

from instr.generators.model import CALLS, IR, Function, Profile
from instr.generators.raw import raw
from support.files import write
from support.tools import profkit, run

CONTEXTS = """\
[main]:100:1
 1: 100
[main:2 @ _Z5parsei]:307:10
 1: 200
 3: 100 leaf:7
[main:2 @ _Z5parsei:3 @ leaf]:400:7
 1: 400
[main:5.1 @ leaf]:150:3
 1: 150
[main:5.1 @ leaf:4 @ leaf]:50:1
 1: 50
"""

HOSTILE = [b"</script><img src=x onerror=document.title='hit'>", b"<!--<script>", b"q\"'\\&amp;",
           b"esc\x1b[31m\x07\x7f", b"line\nbreak;semi 12", b"bad\xff\xc3", "rtl\u202egpj".encode(),
           "\u9b54\u6cd5\u2028".encode() * 30]


def contexts():
    return write("contexts", CONTEXTS)


def counters():
    calls = {CALLS: [[("_Z4leafv", 30), (None, 10)], [("_Z4leafv", 5)]]}
    return write("counters", raw(Profile([
        Function("main", 1, [1, 99], sites=calls), Function("dir/a.c;helper", 2, [0, 0]),
        Function("_Z4leafv", 3, [35, 265, 0]), Function("_ZN4core3fmt5write17h0123456789abcdefE", 4,
                                                        [600])], IR)))


def hostile():
    names = [name.decode(errors="surrogateescape") for name in HOSTILE]
    return write("hostile", raw(Profile([Function(name, 1, [5], sites={CALLS: [[(names[0], 2)]]})
                                         for name in names], IR)))


PROGRAM = """\
volatile int sink;
__attribute__((noinline)) void leaf(void) { sink++; }
static inline void inner(void) { sink += 2; }
__attribute__((noinline)) void work(void)
{
    inner();
    leaf();
    sink = 0;
}
void idle(void) { sink--; }
int main(void) { work(); }
"""


def program_and_profile(flags, compiler="clang-22"):
    """The profile is by lines: one on line 6, one on line 0, and a call of inner() on each."""
    run(compiler, "-O2", *flags, write("src/work.c", PROGRAM), "-o", "program")
    return "program", write("lines", "work:40:1\n 2: 20\n 65532: 10\n 2: inner:6\n  0: 6\n"
                                     " 65532: inner:4\n  0: 4\n")


def page_data(*words):
    page = profkit("report", *words).out
    return json.loads(page.split('type="application/json">')[1].split("</script>")[0])


def as_javascript(text):
    """Python's parser keeps numbers that JavaScript's would round."""
    def exactly(digits):
        assert abs(int(digits)) <= 2**53
        return int(digits)

    return json.loads(text, parse_int=exactly)


def document(command, *words):
    found = as_javascript(profkit(command, "--json", *words).data.decode())
    assert (found["version"], found["command"]) == (1, command)
    return found


def costs(*words, keys=("self", "inclusive")):
    return {row["demangled"]: tuple(int(row[key]) for key in keys)
            for row in document("top", *words)["functions"]}


def table(*words, **options):
    """What follows the heading."""
    return profkit(*words, **options).out.split("\n\n", 1)[1]
