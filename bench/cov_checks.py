"""Coverage reports against llvm-cov: speed and memory, growth with the files, and start-up."""
import filecmp
import hashlib
import os
import re
import shutil
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gen_checks import run
from view_checks import time_page

ORACLE = "llvm-cov-22"
MAX_ROUNDS, SECONDS_PER_JOB = 15, 15  # of LLVM's time
MIN_DIRECT_SPEEDUP = 35
NRUNS, MAX_TESTS_SECONDS, MAX_INDEX_SECONDS = 10_000, 1, 1
NSTARTS, MAX_START_MILLISECONDS = 100, 3
NFILES, FUNCTIONS_PER_FILE, MAX_SCALE_MIB = 10_000, 80, 1000


@dataclass
class Job:
    workload: str
    words: list[str]
    min_speedup: float
    max_memory_share: float


LCOV = ["export", "-format=lcov"]
JOBS = {
    "cov-many": Job("cov-many", LCOV, 40, 0.75),
    "cov-one": Job("cov-one", LCOV, 8, 0.4),
    "cov-cxx": Job("cov-cxx", ["export"], 20, 0.1),
    "cov-html": Job("cov-one", ["show", "-format=html"], 5, 0.5),
}


def as_llvm_cov(profkit: str, directory: Path) -> str:
    link = directory / ".build/llvm-cov"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(profkit)
    return str(link)


def inputs_of(workload: Path) -> list[str]:
    binaries = sorted(path for path in workload.iterdir() if path.is_file() and not path.suffix)
    return [f"-instr-profile={workload}/merged.profdata", *(f"-object={path}" for path in binaries)]


def measure(words: list[str], output: Path) -> tuple[float, float]:
    """Seconds and peak MiB. GNU time reads the peak, since a child of Python starts with ours."""
    shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
    is_folder = "-format=html" in words
    words = [*words, *[f"-o={output}"] * is_folder]
    with open(os.devnull if is_folder else output, "w") as file:
        start = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f", "\n%M", *words], stdout=file,
                              stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, int(done.stderr.split()[-1]) / 1024


def counts_in_pages(folder: Path, row: str) -> dict[Path, dict[str, str]]:
    """The markup differs, so this gives the count that each page first has for each line."""
    return {page.relative_to(folder): dict(re.findall(row, page.read_text(errors="replace"))[::-1])
            for page in folder.rglob("*.html")}


def results_agree(ours: Path, theirs: Path) -> bool:
    if ours.is_file():
        return filecmp.cmp(ours, theirs, shallow=False)
    return (counts_in_pages(ours, r'<a href="#L(\d+)">\d+</a><td>([^<]*)') == counts_in_pages(
        theirs, r"<a name='L(\d+)'[^>]*><pre>\d+</pre></a></td><td[^>]*>(?:<pre>)?([^<]*)"))


def count_corrections(ours: Path, theirs: Path, profile: Path) -> int:
    """LLVM gives 0 for a function that ran, if another binary's placeholder came first. A file may
    differ only if it has such a function, and then only by counts that are higher."""
    ran = set(re.findall(r"(?m)^  (\S+):$", run("llvm-profdata-22", "show", "--all-functions",
                                                profile).stdout))
    total = 0
    for pair in zip(*(path.read_text().split("end_of_record") for path in (ours, theirs)),
                    strict=True):
        lost = [ran.intersection(re.findall(r"(?m)^FNDA:0,(.*)", text)) for text in pair]
        higher, lower = (dict(re.findall(r"(?m)^DA:(\d+),(\d+)", text)) for text in pair)
        is_higher = all(int(higher.get(line, 0)) >= int(count) for line, count in lower.items())
        if pair[0] != pair[1] and not (lost[0] < lost[1] and is_higher):
            sys.exit(f"the results differ for {pair[0].split()[0]}")
        total += len(lost[1] - lost[0])
    return total


def verdict_of(name: str, ours: Path, theirs: Path, profile: Path) -> str:
    if results_agree(ours, theirs):
        return "equal"
    if name not in ("cov-many", "cov-whole"):
        sys.exit(f"{name}: the results differ")
    return f"equal but for {count_corrections(ours, theirs, profile)} functions that LLVM loses"


def check_job(name: str, profkit: str, directory: Path) -> None:
    """The tools take turns, so that a busy spell of the machine slows both."""
    job = JOBS[name]
    words = [*job.words, *inputs_of(directory / job.workload)]
    program = as_llvm_cov(profkit, directory)
    outputs = directory / "profkit.cov", directory / "llvm.cov"
    measure([program, *words], outputs[0])  # into the page cache
    ours, theirs, unions = [], list[tuple[float, float]](), []
    for _ in range(MAX_ROUNDS):
        unions.append(measure([profkit, "cov", *words], outputs[0]))
        ours.append(measure([program, *words], outputs[0]))
        if sum(seconds for seconds, _ in theirs) < SECONDS_PER_JOB:
            theirs.append(measure([ORACLE, *words], outputs[1]))
    verdict = verdict_of(name, *outputs, directory / job.workload / "merged.profdata")
    our_time, their_time, union_time = (statistics.median(seconds for seconds, _ in runs)
                                        for runs in (ours, theirs, unions))
    our_peak, their_peak = (max(peak for _, peak in runs) for runs in (ours, theirs))
    speedup, share = their_time / our_time, our_peak / their_peak
    is_met = speedup >= job.min_speedup and share <= job.max_memory_share
    print(f"{name:18} {their_time:7.2f} {our_time:8.3f} {'':7} {speedup:7.1f}x "
          f"{job.min_speedup:4.0f}x {'':7} {their_peak:8.0f} {our_peak:8.0f} {share:6.2f} "
          f"{job.max_memory_share:5.2f}  {verdict}{'' if is_met else ', TARGET MISSED'}; "
          f"as profkit cov {union_time:.3f} s", flush=True)


def check_whole_job(profkit: str, directory: Path) -> None:
    """From the raw files of many binaries to lcov: the merge, and then the export."""
    workload, merged = directory / "cov-many", directory / "whole.profdata"
    tools = [([profkit], as_llvm_cov(profkit, directory), directory / "profkit.cov", 9),
             (["llvm-profdata-22"], ORACLE, directory / "llvm.cov", 2)]
    seconds = []
    for merger, exporter, output, nrounds in tools:
        merge = [*merger, "merge", "-sparse", str(workload / "runs"), "-o", str(merged)]
        export = [exporter, *LCOV, f"-instr-profile={merged}", *inputs_of(workload)[1:]]
        seconds.append(statistics.median(measure(merge, output)[0] + measure(export, output)[0]
                                         for _ in range(nrounds)))
    verdict = verdict_of("cov-whole", tools[0][2], tools[1][2], merged)
    print(f"{'cov-whole':18} {seconds[1]:7.2f} {seconds[0]:8.3f} {'':7} "
          f"{seconds[1] / seconds[0]:7.1f}x {'':44}  {verdict}", flush=True)
    binaries = [word.removeprefix("-object=") for word in inputs_of(workload)[1:]]
    direct = [profkit, "cov", *LCOV, *binaries, str(workload / "runs")]
    alone = statistics.median(measure(direct, tools[0][2])[0] for _ in range(9))
    ours, theirs = (covered_lines(output) for _, _, output, _ in tools)
    if not ours >= theirs:
        sys.exit("cov-direct: it lacks lines that LLVM covers")
    speedup = seconds[1] / alone
    print(f"{'cov-direct':18} {seconds[1]:7.2f} {alone:8.3f} {'':7} {speedup:7.1f}x "
          f"{MIN_DIRECT_SPEEDUP:4.0f}x {'':38}  LLVM's {len(theirs):,} covered lines, and "
          f"{len(ours - theirs)} more{'' if speedup >= MIN_DIRECT_SPEEDUP else ', TARGET MISSED'}")


def covered_lines(tracefile: Path) -> set[tuple[str, str]]:
    return {(record.partition("\n")[0], line) for record in tracefile.read_text().split("SF:")
            for line in re.findall(r"(?m)^DA:(\d+),[1-9]", record)}


def check_tests(profkit: str, directory: Path) -> None:
    """Copies of the smallest binary's runs. Asked for a line that they reach, it must list all."""
    workload, copies = directory / "cov-many", directory / ".build/copies"
    first = min((workload / "runs").iterdir(), key=lambda path: path.stat().st_size)
    binary, output = workload / first.name.partition("-")[0], directory / "profkit.cov"
    run(profkit, "cov", *LCOV, binary, first, "-o", output)
    lines = sorted(covered_lines(output))
    options = [f"--line={path}:{line}" for path, line in lines[::len(lines) // 20]]
    copies.mkdir(exist_ok=True)
    for index in range(NRUNS):
        shutil.copyfile(first, copies / f"{index}.profraw")
    words = [profkit, "cov", "tests", str(binary), str(copies), *options]
    seconds = statistics.median(measure(words, output)[0] for _ in range(5))
    shutil.rmtree(copies)
    if len(output.read_text().splitlines()) != NRUNS:
        sys.exit("cov-tests: it does not list every run")
    print(f"\ncov-tests: {len(options)} lines in {NRUNS:,} runs of {first.stat().st_size >> 10} "
          f"KiB take {seconds:.2f} s{'' if seconds < MAX_TESTS_SECONDS else ', TARGET MISSED'}")


def uleb(*numbers: int) -> bytes:
    return b"".join(bytes([n]) if n < 128 else bytes([n & 127 | 128]) + uleb(n >> 7)
                    for n in numbers)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def invent(path: Path, nfiles: int) -> None:
    """An llvmcovm file. Each function has 20 lines and 11 regions, one a header's macro."""
    names, units, records = [], [], []
    bodies = [uleb(2, 1, 2, 0, 10, 1, 1 + 21 * index, 1, 20, 2, 12, 1, 3, 0, 9)
              + uleb(5, 2, 5, 1, 6) * 8 + uleb(1, 1, 1, 14, 0, 30)
              for index in range(FUNCTIONS_PER_FILE)]
    for file in range(nfiles):
        paths = b"".join(uleb(len(text)) + text
                         for text in (b"/src", b"part%d/file%d.c" % (file // 100, file), b"all.h"))
        paths = uleb(3, len(paths), 0) + paths
        units.append(padded(struct.pack("<4I", 0, len(paths), 0, 6) + paths))
        own = [b"_ZN4file%d8functionE%d" % (file, index) for index in range(FUNCTIONS_PER_FILE)]
        names.append(uleb(len(b"\1".join(own)), 0) + b"\1".join(own))
        records += [padded(hashlib.md5(name).digest()[:8] + struct.pack("<IQ", len(body), 1)
                           + hashlib.md5(paths).digest()[:8] + body)
                    for name, body in zip(own, bodies)]
    text, covmap = b"".join(names), b"".join(units)
    head = b"llvmcovm" + struct.pack("<Q", 1) + uleb(len(text), 0) + text + uleb(len(covmap))
    path.write_bytes(padded(head) + covmap + b"".join(records))


def check_scale(profkit: str, directory: Path) -> None:
    binary, output = directory / ".build/invented.covmapping", directory / "profkit.cov"
    binary.parent.mkdir(parents=True, exist_ok=True)
    results: dict[str, list[tuple[float, float]]] = {"text": [], "lcov": []}
    for nfiles in NFILES // 10, NFILES:
        invent(binary, nfiles)
        for form, sizes in results.items():
            words = [profkit, "cov", "export", f"-format={form}", "-empty-profile", str(binary)]
            sizes.append(min(measure(words, output) for _ in range(3)))
    print()
    for form, (small, large) in results.items():
        print(f"cov-scale, {form}: {NFILES // 10:,} files in {small[0]:.3f} s and "
              f"{small[1]:.0f} MiB; {NFILES:,} in {large[0]:.3f} s ({large[0] / small[0]:.1f}x) "
              f"and {large[1]:.0f} MiB{'' if large[1] < MAX_SCALE_MIB else ', TARGET MISSED'}")
    binary.unlink()
    output.unlink()


def check_index(profkit: str, directory: Path) -> None:
    binary, pages = directory / ".build/invented.covmapping", directory / ".build/pages"
    binary.parent.mkdir(parents=True, exist_ok=True)
    invent(binary, NFILES)
    run(profkit, "cov", "show", "-format=html", "-empty-profile", binary, "-o", pages)
    opening, responses = time_page(pages / "index.html", {
        "filter": "byId('filter').value = 'file'; byId('filter').oninput()",
        "sort": "document.querySelectorAll('th button')[1].click()"})
    print(f"\ncov-index: {NFILES:,} files open in {opening:.2f} s; "
          + "; ".join(f"{name} {seconds:.2f} s" for name, seconds in responses.items())
          + ("" if opening < MAX_INDEX_SECONDS else ", TARGET MISSED"))
    binary.unlink()
    shutil.rmtree(pages)


def milliseconds_for(words: list[str], output: Path) -> float:
    opening = (os.POSIX_SPAWN_OPEN, 1, str(output), os.O_WRONLY | os.O_CREAT, 0o666)
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    if os.waitpid(os.posix_spawnp(words[0], words, os.environ, file_actions=[opening]), 0)[1]:
        sys.exit(f"{words[0]} failed")
    return (time.perf_counter() - start) * 1000


def check_start(profkit: str, directory: Path) -> None:
    """One small program, as grcov and Bazel give them."""
    program = as_llvm_cov(profkit, directory)
    app, raw, merged = (directory / f".build/start{end}" for end in ("", ".profraw", ".profdata"))
    run("clang++-22", "-w", "-fprofile-instr-generate", "-fcoverage-mapping", "-o", app,
        Path(__file__).parents[1] / "tests/corpus/demo.cpp")
    run("env", f"LLVM_PROFILE_FILE={raw}", app)
    run(profkit, "merge", raw, "-o", merged)
    outputs = {program: directory / "start.profkit", ORACLE: directory / "start.llvm"}
    ours, theirs = (statistics.median(
        milliseconds_for([tool, *LCOV, str(app), f"-instr-profile={merged}"], output)
        for _ in range(NSTARTS)) for tool, output in outputs.items())
    if not results_agree(*outputs.values()):
        sys.exit("cov-start: the results differ")
    print(f"\ncov-start: {ours:.2f} ms against LLVM's {theirs:.1f} ms; equal"
          f"{'' if ours < MAX_START_MILLISECONDS else ', TARGET MISSED'}")


CHECKS: dict[str, tuple[Callable[[str, Path], None], list[str]]] = {
    **{name: (partial(check_job, name), [job.workload]) for name, job in JOBS.items()},
    "cov-whole": (check_whole_job, ["cov-many"]),
    "cov-tests": (check_tests, ["cov-many"]),
    "cov-index": (check_index, []),
    "cov-scale": (check_scale, []),
    "cov-start": (check_start, []),
}
