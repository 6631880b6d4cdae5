"""How time and memory grow: each job at one size and at ten times that, with few open files."""
import filecmp
import hashlib
import shutil
import struct
import sys
import time
from pathlib import Path

from gen_checks import run

FACTOR, MAX_OPEN_FILES = 10, 64
REPEATED = {"rust-cov": "*.profraw", "cxx-pgo": "*.profraw", "many-binaries": "*.profraw",
            "indexed": "*.profdata", "sample-fleet": "*.extbinary", "sample-cs": "*.extbinary"}
# The number of files, whether each is of its own binary, and the functions in each.
INVENTED = {"100,000 files": (100_000, False, 20), "5,000 binaries": (5000, True, 200),
            "1,000,000 functions": (1, False, 1_000_000)}


def raw_profile(names: list[bytes]) -> bytes:
    """Version 10, with four counters for each function."""
    records = b"".join(hashlib.md5(name).digest()[:8] + struct.pack("<Qq24xI12x", 1, -32 * index, 4)
                       for index, name in enumerate(names))
    text = b"\1".join(names)
    size = bytes(len(text) >> shift & 127 | 128 * (shift < 28) for shift in range(0, 35, 7))
    section = size + b"\0" + text
    header = struct.pack("<16Q", 0xff6c70726f667281, 10, 0, len(names), 0, 4 * len(names), 0, 0, 0,
                         len(section), 0, 0, 0, 0, 0, 2)
    return (header + records + struct.pack("<4Q", 9, 5, 0, 1) * len(names) + section
            + bytes(-len(section) % 8))


def invent(place: Path, nfiles: int, is_distinct: bool, nfunctions: int) -> list[Path]:
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir(parents=True)
    data = b""
    for index in range(nfiles):
        if is_distinct or not data:
            data = raw_profile([b"_ZN6binary%d8functionE%d" % (index, i)
                                for i in range(nfunctions)])
        (place / f"{index}.profraw").write_bytes(data)
    return [place]


def measure(profkit: str, directory: Path, inputs: list[Path]) -> tuple[float, float]:
    """The best of three times, and the peak MiB."""
    listing = directory / "scale.list"
    listing.write_text("".join(f"{path}\n" for path in inputs))
    results = []
    for _ in range(3):
        start = time.perf_counter()
        done = run("prlimit", f"--nofile={MAX_OPEN_FILES}", "/usr/bin/time", "-f", "%M", profkit,
                   "merge", "-f", listing, "-o", directory / "profkit.out")
        results.append((time.perf_counter() - start, int(done.stderr.splitlines()[-1]) / 1024))
    return min(results)


def report(name: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    print(f"{name:26} {small[0]:8.3f} {large[0]:8.3f} {large[0] / small[0]:6.1f}x "
          f"{small[1]:8.0f} {large[1]:8.0f} {large[1] / small[1]:6.1f}x", flush=True)


def check_scale(profkit: str, directory: Path) -> None:
    print(f"\n{'scale':26} {'s':>8} {'s at 10x':>8} {'':7} {'MiB':>8} {'at 10x':>8}")
    for name, pattern in REPEATED.items():
        inputs = sorted((directory / name).glob(pattern))
        report(name, measure(profkit, directory, inputs),
               measure(profkit, directory, inputs * FACTOR))
    place = directory / ".build/scale"
    for name, (nfiles, is_distinct, nfunctions) in INVENTED.items():
        tenth = (nfiles // FACTOR, nfunctions) if nfiles > 1 else (1, nfunctions // FACTOR)
        small = measure(profkit, directory, invent(place, tenth[0], is_distinct, tenth[1]))
        report(f"up to {name}", small,
               measure(profkit, directory, invent(place, nfiles, is_distinct, nfunctions)))
    shutil.rmtree(place)


def check_threads(profkit: str, directory: Path) -> None:
    """The peak of 64 threads against one, on 64 copies of a million functions."""
    place = directory / ".build/scale"
    raw = invent(place, 1, False, 1_000_000)[0] / "0.profraw"
    indexed, outputs = place / "indexed", [place / "one", place / "many"]
    run(profkit, "merge", raw, "-o", indexed)
    print(f"\n{'scale-threads':26} {'MiB at 1':>8} {'at 64':>8}")
    for name, source in ("raw", raw), ("indexed", indexed):
        one, many = (int(run("/usr/bin/time", "-f", "%M", profkit, "merge", f"-j{count}", "-o",
                             output, *[source] * 64).stderr.splitlines()[-1]) / 1024
                     for count, output in zip((1, 64), outputs))
        if not filecmp.cmp(outputs[0], outputs[1], shallow=False):
            sys.exit(f"scale-threads: the threads change the sum of {name} files")
        print(f"{name:26} {one:8.0f} {many:8.0f} {many / one:6.1f}x", flush=True)
    shutil.rmtree(place)
