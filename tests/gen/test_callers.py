"""The targets of indirect calls, from timer samples that have the top of the stack."""
import re

import pytest

from gen import recordings as perf
from gen import walks
from gen.running import build, gen
from gen.test_binaries import AARCH64
from support.files import write
from support.tools import run

SOURCE = """
#define OUTLINED __attribute__((noinline))
volatile int sink;
int often(int x) { return sink = x + 1; }
int seldom(int x) { return sink = x * 3; }
OUTLINED int helper(int x) { sink = x; return x - 7; }
int forward(int x) { return helper(x ^ 5); }
int (*volatile handlers[])(int) = {often, often, often, seldom, forward};
OUTLINED int call(int x) { return handlers[x & 3](x) + 1; }
OUTLINED int jump(int x) { return handlers[x & 3](x); }
int main(int count, char **words) {
  for (int i = 0; i < 30000000; i++)
    sink = count > 1 ? jump(i) : call(i);
}
"""
BIAS = 0x5555_0000_0000


class Program:
    def __init__(self, *flags, kind="dwarf", source=SOURCE):
        self.code = walks.Code(build("app", kind, *flags, sources=[write("a.c", source)]))
        self.entries = self.code.entries
        self.event = perf.Event(
            perf.IP | perf.TID | perf.ADDR | perf.CALLCHAIN | perf.REGISTERS | perf.STACK,
            registers=perf.AARCH64_REGISTERS if flags else perf.X86_REGISTERS)

    def first(self, function, flow, target=None):
        return min(at for at, (found, to, _) in self.code.flows.items()
                   if at >= self.entries[function] and found == flow and (to or None) == target)

    def sample(self, address, call, registers_at=None, nstack_words=1):
        state = self.event.user_state((registers_at or address) + BIAS,
                                      self.code.flows[call][2] + BIAS, nstack_words)
        return self.event.sample(walks.Sample([address + BIAS], []), user_state=state)

    def body(self, function, call, count, **options):
        """Samples on each instruction up to the first that leaves."""
        samples, at = [], self.entries[function]
        while True:
            samples += [self.sample(at, call, **options)] * count
            flow, _, at = self.code.flows[at]
            if flow in ("return", "jump"):
                return samples

    def recording(self, samples):
        return write("t", perf.as_pipe([self.event],
                                       [self.event.mapping(self.code, BIAS), *samples]))


def targets_in(text, function):
    body = re.search(rf"^{function}:.*\n((?: .*\n)*)", text, re.MULTILINE)[1]
    return {name: int(count) for name, count in re.findall(r" ([a-z]+):(\d+)", body)}


@pytest.mark.parametrize("flags, nstack_words", [([], 1), ([], 1024), (AARCH64, 1)])
def test_an_indirect_call_gets_its_targets(flags, nstack_words):
    app = Program(*flags)
    call = app.first("call", "call")
    app.recording(app.body("call", app.first("main", "call", app.entries["call"]), 40)
                  + app.body("often", call, 30, nstack_words=nstack_words)
                  + app.body("seldom", call, 10, nstack_words=nstack_words))
    text = gen("app", "t").out
    targets = targets_in(text, "call")
    assert set(targets) == {"often", "seldom"} and 2 < targets["often"] / targets["seldom"] < 4
    assert gen("app", write("partial", gen("app", "t", "--partial").data)).out == text


@pytest.mark.parametrize("flags", [[], AARCH64])
def test_an_indirect_tail_call_gets_its_targets(flags):
    app = Program(*flags)
    call = app.first("main", "call", app.entries["jump"])
    app.recording(app.body("jump", call, 40) + app.body("often", call, 40))
    assert list(targets_in(gen("app", "t").out, "jump")) == ["often"]


def test_what_a_target_jumps_to_is_no_target():
    app = Program()
    call = app.first("call", "call")
    app.recording(app.body("call", app.first("main", "call", app.entries["call"]), 40)
                  + app.body("forward", call, 40) + app.body("helper", call, 40))
    text = gen("app", "t").out
    assert list(targets_in(text, "call")) == ["forward"]
    assert list(targets_in(text, "forward")) == ["helper"]


def test_the_stack_counts_only_at_a_functions_edge_and_by_the_registers():
    app = Program()
    call, entry = app.first("call", "call"), app.entries["often"]
    inside = app.code.flows[entry][2]
    own = app.body("call", app.first("main", "call", app.entries["call"]), 40)
    for address, registers_at, expected in [(inside, inside, []), (entry, inside, []),
                                            (inside, entry, ["often"])]:
        app.recording(own + [app.sample(address, call, registers_at)] * 40)
        assert list(targets_in(gen("app", "t").out, "call")) == expected


@pytest.mark.parametrize("function, words, mode", [("call", [], "dwarf,8"), ("call", [], "dwarf"),
                                                   ("jump", ["tail"], "dwarf,8")])
def test_real_perf_shows_the_targets_without_frame_pointers(function, words, mode):
    build("app", "dwarf", "-fomit-frame-pointer", sources=[write("a.c", SOURCE)])
    run("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "20000", "--call-graph", mode,
        "-o", "t", "./app", *words)
    assert set(targets_in(gen("app", "t").out, function)) == {"often", "seldom"}


MERGED = """
volatile int sink;
int target(int x) { sink = x; return x + 1; }
int (*handler)(int) = target;
__attribute__((noinline)) int choose(int (*function)(int), volatile int *items, int x) {
  int result;
  if (x & 1)
    result = function(items[0] + items[1]);
  else
    result = function(items[2] * items[3] ^ items[4]);
  return result * 3;
}
int items[5];
int main(void) {
  for (int i = 0; i < 30000000; i++)
    sink = choose(handler, items, i);
}
"""


def test_calls_that_clang_merged_get_their_targets_and_are_promoted():
    app = Program(kind="probe", source=MERGED)
    choose = [at for at in app.code.flows if app.entries["choose"] <= at < app.entries["main"]]
    (call,) = (at for at in choose if app.code.flows[at][0] == "call")
    outer = app.first("main", "call", app.entries["choose"])
    app.recording([app.sample(at, outer) for at in [*choose, outer]] * 40
                  + app.body("target", call, 40))
    text = gen("app", "t").out
    assert re.findall(r"^ (\d+): \d+ target:", text, re.MULTILINE) == ["3", "5"]
    write("app.prof", text)
    remarks = run("clang-22", "-O2", "-g", "-fpseudo-probe-for-profiling", "-c", "a.c",
                  "-fprofile-sample-use=app.prof", "-Rpass=pgo-icall-prom").err
    assert "Promote indirect call to target" in remarks
