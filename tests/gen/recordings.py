"""An independent writer of perf.data, from the layouts in perf_event_open(2)."""
import re
import struct
from dataclasses import dataclass

from support.tools import run

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES = (
    1 << bit for bit in range(12))
REGISTERS, STACK, IDENTIFIER = 1 << 12, 1 << 13, 1 << 16
X86_REGISTERS, AARCH64_REGISTERS = 0xff0fff, 2**33 - 1
ANY_BRANCH, CALLS_ONLY, BRANCH_INDEX = 1 << 3, 1 << 4, 1 << 17
USUAL = IP | TID | TIME | PERIOD | BRANCHES
USER_FRAMES, COOKIE_FOLLOWS = 2**64 - 512, 2**64 - 640
EXCLUDES_USER, OMITS_USER_FRAMES, DEFERS_STACKS = 1 << 4, 1 << 22, 1 << 38


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def record(kind, body=b"", flags=0):
    return struct.pack("<IHH", kind, flags, 8 + len(body)) + body


def string(text):
    return text.encode().ljust(len(text) // 8 * 8 + 8, b"\0")


ROUND = record(68)


def build_id_of(path):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", run("llvm-readelf-22", "-n", path).out)[1])


def build_id(path, digits):
    return record(67, struct.pack("<i20sB3x", -1, digits, len(digits)) + string(path), 1 << 15 | 2)


def id_index(events_and_cpus):
    entries = [words(event.id, 0, cpu, 100) for event, cpu in events_and_cpus]
    return record(69, words(len(entries)) + b"".join(entries))


@dataclass
class Event:
    fields: int = USUAL
    id: int = 1
    config: int = 0
    branch_filter: int = ANY_BRANCH
    kind: int = 0
    flags: int = 0
    registers: int = 0

    def attributes(self):
        group_with_ids, stamps_all = 1 << 3 | 1 << 2, 1 << 18
        return (struct.pack("<II", self.kind, 128)
                + words(self.config, 1000, self.fields, group_with_ids, stamps_all | self.flags,
                        0, 0, 0, self.branch_filter, self.registers)
                ).ljust(128, b"\0")

    def chosen(self, *parts):
        return b"".join(data for field, data in parts if self.fields & field)

    def stamp(self, pid, time):
        return self.chosen((TID, words(pid << 32 | pid)), (TIME, words(time)), (ID, words(self.id)),
                           (STREAM_ID, words(7)), (CPU, words(1)), (IDENTIFIER, words(self.id)))

    def user_state(self, address, return_address, nstack_words):
        """The registers and the stack, as they are at a function's edge."""
        known = {8: address} if self.registers == X86_REGISTERS else {30: return_address,
                                                                      32: address}
        values = [known.get(i, 99) for i in range(64) if self.registers >> i & 1]
        stack = [99 if 30 in known else return_address] + [99] * (nstack_words - 1)
        return self.chosen((REGISTERS, words(2, *values)),
                           (STACK, words(8 * len(stack), *stack, 8 * len(stack))))

    def sample(self, sample, time=1000, cookie=None, user_state=b""):
        frames = [COOKIE_FOLLOWS, cookie] if cookie else [USER_FRAMES, *sample.frames]
        index = words(5) if self.branch_filter & BRANCH_INDEX else b""
        return record(9, self.chosen(
            (IDENTIFIER, words(self.id)), (IP, words(sample.frames[0])),
            (TID, words((sample.pid + 1) << 32 | sample.pid)), (TIME, words(time)),
            (ADDR, words(0)), (ID, words(self.id)), (STREAM_ID, words(7)), (CPU, words(1)),
            (PERIOD, words(1000)), (READ, words(2, 11, 1, 12, 2)),
            (CALLCHAIN, words(len(frames), *frames)),
            (RAW, struct.pack("<I12s", 12, b"")),
            (BRANCHES, words(len(sample.branches)) + index
             + b"".join(words(a, b, 2) for a, b in sample.branches))) + user_state, 2)

    def deferred_stack(self, cookie, frames):
        return record(22, words(cookie, len(frames), *frames) + self.stamp(100, 1001), 2)

    def mapping(self, code, bias, pid=100, time=0, path="/opt/app", digits=b"", protection=5):
        return record(10, words(pid << 32 | pid, code.start + bias, code.size, code.offset)
                      + struct.pack("<B3x20sII", len(digits), digits, protection, 2)
                      + string(path) + self.stamp(pid, time), 2 | (1 << 14 if digits else 0))

    def fork(self, pid, parent, time):
        return record(7, words(*[parent << 32 | pid] * 2, time) + self.stamp(pid, time))

    def exit(self, pid, thread, time):
        return record(4, words(pid, thread, time) + self.stamp(pid, time))

    def execution(self, pid, time):
        return record(3, words(pid << 32 | pid) + string("other") + self.stamp(pid, time), 1 << 13)


def as_pipe(events, records):
    return (b"PERFILE2" + words(16)
            + b"".join(record(64, event.attributes() + words(event.id)) for event in events)
            + b"".join(records))


def as_file(events, records, build_ids=b"", is_directory=False):
    body = b"".join(records)
    attributes_at = 104 + 8 * len(events)
    body_at = attributes_at + 144 * len(events)
    features = words(body_at + len(body) + 16, len(build_ids)) + build_ids if build_ids else b""
    if is_directory:
        features = words(body_at + len(body) + 16, 8, 1)
    bits = 1 << 24 if is_directory else 4 if build_ids else 0
    return (b"PERFILE2" + words(104, 144, attributes_at, 144 * len(events), body_at, len(body), 0,
                                0, bits, 0, 0, 0)
            + words(*(event.id for event in events))
            + b"".join(event.attributes() + words(104 + 8 * i, 8) for i, event in enumerate(events))
            + body + features)


def compressed(records, padded):
    """One zstd stream, in pieces that split the records within."""
    stream = run("zstd", "-c", stdin=b"".join(records)).data
    pieces = [stream[at:at + 1001] for at in range(0, len(stream), 1001)]
    return [record(83, words(len(piece)) + piece + bytes(-len(piece) % 8)) if padded
            else record(81, piece) for piece in pieces]
