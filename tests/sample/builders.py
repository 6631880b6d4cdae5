"""Binary sample profiles, written and taken apart independently of profkit."""
import hashlib
import struct

SUMMARY, NAMES, SYMBOLS, OFFSETS, PROFILES = 1, 2, 3, 4, 32
OLDEST_GCC = 0x3430372A


def uleb(*numbers):
    data = bytearray()
    for number in numbers:
        while number >= 0x80:
            data.append(number & 0x7F | 0x80)
            number >>= 7
        data.append(number)
    return bytes(data)


def md5(name):
    return int.from_bytes(hashlib.md5(name.encode()).digest()[:8], "little")


def extensible(*sections, version=103):
    """Each section is its type, its flags and its bytes."""
    head = uleb(0x5350524F46343204, version) + struct.pack("<Q", len(sections))
    offset = len(head) + 32 * len(sections)
    for kind, flags, data in sections:
        head += struct.pack("<4Q", kind, flags, offset, len(data))
        offset += len(data)
    return head + b"".join(data for _, _, data in sections)


def sections_in(data):
    """The inverse of extensible()."""
    start = len(uleb(0x5350524F46343204, 103))
    count, = struct.unpack_from("<Q", data, start)
    entries = struct.iter_unpack("<4Q", data[start + 8:start + 8 + 32 * count])
    return [(kind, flags, data[offset:offset + size]) for kind, flags, offset, size in entries]


def gcc(version, names, functions, order="<", files=()):
    """A function is (head, timestamp, name, lines, inlinees).

    A line is (location, count, targets).
    """
    def words(*values):
        return struct.pack(f"{order}{len(values)}I", *values)

    def counters(*values):
        return b"".join(words(value % 2**32, value >> 32) for value in values)

    def string(text):
        data = text.encode() + b"\0"
        if version in (2, 3):
            return words(len(data)) + data
        data += bytes(-len(data) % 4)
        return words(len(data) // 4) + data

    def instance(name, lines, inlinees):
        data = words(names.index(name), len(lines), len(inlinees))
        for location, count, targets in lines:
            data += words(location, len(targets)) + counters(count)
            data += b"".join(words(7) + counters(names.index(t), n) for t, n in targets)
        return data + b"".join(words(location) + instance(*rest) for location, *rest in inlinees)

    data = words(0x67636461, version, 0)
    if version == 3:
        data += words(0xA8000000) + counters(0, 0, 0, 0, 0, 1) + words(1) + counters(2, 3)
    data += words(0xAA000000, 0)
    if version == 3:
        data += words(len(files)) + b"".join(map(string, files))
    data += words(len(names))
    for i, name in enumerate(names):
        data += string(name) + (words(i - 1 if 0 < i <= len(files) else 2**32 - 1) * (version == 3))
    data += words(0xAC000000, 0, len(functions))
    for head, timestamp, *rest in functions:
        data += counters(head, timestamp) if version == 3 else counters(head)
        data += instance(*rest)
    return data
