"""Invented samples: random walks through a binary's disassembly, with the faults of hardware."""
import re
from dataclasses import dataclass, field

from support.tools import run

LIBRARY, KERNEL = 0x7f12_3400_0000, 0xffff_ffff_8100_0000
NRECORDS, MAX_DEPTH = 16, 12
FLOWS = {"return": r"retq?|reta[ab]", "call": r"callq?|bl|blr\w*", "jump": r"jmpq?|b|br|braa?b?z?",
         "branch": r"j\w+|b\.\w+|[ct]bn?z"}


@dataclass
class Sample:
    frames: list
    branches: list  # newest first
    pid: int = 100

    def moved(self, bias):
        def move(address):
            return address if address >= LIBRARY else address + bias
        return Sample([move(frame) for frame in self.frames],
                      [(move(a), move(b)) for a, b in self.branches], self.pid)

    def text(self, stacks):
        records = "".join(f" {a:#x}/{b:#x}/P/-/-/{a % 37} " for a, b in self.branches)
        if stacks:
            return "".join(f"\t{frame:16x}\n" for frame in self.frames) + records + "\n"
        return f" {self.frames[0]:16x}{records}\n"


@dataclass
class Code:
    path: str
    flows: dict = field(default_factory=dict)  # by address: the flow, its target, what follows
    entries: dict = field(default_factory=dict)

    def __post_init__(self):
        listing = run("llvm-objdump-22", "-d", "-j", ".text", "--no-show-raw-insn", self.path).out
        for address, name in re.findall(r"^([\da-f]+) <(\w[\w.]*)>:$", listing, re.MULTILINE):
            self.entries[name] = int(address, 16)
        rows = re.findall(r"^ *([\da-f]+):\s+(\S+)(.*)$", listing, re.MULTILINE)
        for (address, mnemonic, operands), following in zip(rows, [*rows[1:], ("0",)]):
            flow = next((name for name, form in FLOWS.items() if re.fullmatch(form, mnemonic)), "")
            target = "*" not in operands and re.search(r"0x([\da-f]+) <", operands)
            self.flows[int(address, 16)] = (flow, target and int(target[1], 16),
                                            int(following[0], 16))
        segment = re.search(r"LOAD +(\S+) (\S+) \S+ \S+ (\S+) R E",
                            run("llvm-readelf-22", "-lW", self.path).out)
        offset, start, size = (int(number, 16) for number in segment.groups())
        self.offset, self.start = offset & ~0xfff, start & ~0xfff
        self.size = (start + size - self.start + 0xfff) & ~0xfff

    def mapping(self, bias=0, pid=100, path=None):
        return (f"PERF_RECORD_MMAP2 {pid}/{pid}: [{self.start + bias:#x}({self.size:#x}) @ "
                f"{self.offset:#x} 00:1d 123 0]: r-xp {path or '/opt/' + self.path}\n")


def branches_of(code, rng):
    """Yields each taken branch with the stack after it, or None where the walk starts again."""
    functions = [address for name, address in code.entries.items()
                 if not re.match(r"_|frame_dummy|\w*register_tm", name) or name.startswith("_Z")]
    while True:
        at, returns = code.entries["main"], [LIBRARY + 8]
        while returns and len(returns) < MAX_DEPTH and rng.random() > 0.0005:
            if at not in code.flows:  # a library, which may call back
                source = LIBRARY + rng.randrange(1, 99) * 16
                if rng.random() < 0.4:
                    returns.append(source + 8)
                    at = rng.choice(functions)
                else:
                    at = returns.pop()
                yield source, at, returns
                continue
            flow, target, following = code.flows[at]
            if not flow or flow == "branch" and rng.random() < 0.5:
                at = following
                continue
            if flow == "call":
                returns.append(following)
            source, at = at, returns.pop() if flow == "return" else target or rng.choice(functions)
            yield source, at, returns
        yield None


def walk(code, rng, count):
    samples, ring = [], []
    for taken in branches_of(code, rng):
        ring = [taken[:2], *ring[:NRECORDS - 1]] if taken else []
        if len(ring) > 1 and rng.random() < 0.15:
            leaf = taken[1]
            for _ in range(rng.randrange(4)):  # the interrupt comes a little late
                if leaf in code.flows and not code.flows[leaf][0]:
                    leaf = code.flows[leaf][2]
            samples.append(Sample([leaf, *reversed(taken[2])], ring))
            if len(samples) == count:
                return samples


def disturb(code, rng, sample):
    """Adds one of the things that real hardware and kernels do."""
    frames, branches = list(sample.frames), list(sample.branches)
    at, kind = rng.randrange(len(branches)), rng.randrange(7)
    inside = rng.choice(list(code.flows))
    if kind == 0:  # an interrupt, of which only the return is recorded
        branches.insert(at, (KERNEL + 64, branches[at][1]))
    elif kind == 1:  # or both ends
        branches[at:at] = [(KERNEL + 64, branches[at][1]), (branches[at][1], KERNEL)]
    elif kind == 2:
        branches.insert(at, branches[at])
    elif kind == 3:
        del branches[at]
    elif kind == 4:  # code without a frame pointer misleads the kernel
        frames.insert(rng.randrange(1, len(frames) + 1), inside)
    elif kind == 5:
        frames.insert(rng.randrange(len(frames) + 1), LIBRARY + 24)
    else:
        del frames[rng.randrange(len(frames)) + 1:]
    return Sample(frames, branches)


def script(code, samples, stacks=False, bias=0):
    return code.mapping(bias) + "".join(sample.moved(bias).text(stacks) for sample in samples)
