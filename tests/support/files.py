"""Making input files, sound and damaged."""
from pathlib import Path

from support.tools import ROOT

CORPUS = ROOT / "tests/corpus"

# The ways in which editors and other systems save the same text.
RESAVINGS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "trailing-blanks": lambda text: text.replace("\n", " \t\n"),
    "blank-lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no-last-newline": lambda text: text.rstrip("\n"),
    "all": lambda text: "\ufeff" + text.replace("\n", "  \r\n\r\n"),
}


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(name)


def write_each(contents, prefix="in"):
    return [write(f"{prefix}{i}", content) for i, content in enumerate(contents)]


def read(name):
    return Path(name).read_bytes()


def with_word(data, offset, value):
    return data[:offset] + value.to_bytes(8, "little") + data[offset + 8:]


def corrupt(rng, data):
    """Flips bits, plants extreme sizes, and moves or removes bytes."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, kind = rng.randrange(len(data)), rng.randrange(6)
        if kind < 2:
            data[at] ^= 1 << rng.randrange(8)
        elif kind < 4:
            width = rng.choice([2, 4, 8])
            bits = 8 * width
            value = rng.choice([0, 1, 2**bits - 1, 2**bits - 8, 2**(bits - 1), 2**(bits - 3) + 1,
                                2**(bits // 2), len(data) % 2**bits])
            at -= at % width
            data[at:at + width] = value.to_bytes(width, "little")
        elif kind == 4:
            source = rng.randrange(len(data))
            data[at:at + 8] = data[source:source + 8]
        else:
            del data[at:at + rng.randrange(1, 9)]
    return bytes(data)
