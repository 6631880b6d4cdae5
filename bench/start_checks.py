"""How long one small merge takes from start to finish, for callers that start many."""
import os
import statistics
import sys
import time
from pathlib import Path

ORACLE = "llvm-profdata-22"
PROFILE = Path(__file__).parents[1] / "tests/corpus/clang-22/ir.profraw"
NROUNDS = 100
MAX_MILLISECONDS = 3


def milliseconds_for(program: str, output: Path) -> float:
    words = [program, "merge", str(PROFILE), "-o", str(output)]
    environment = {**os.environ, "PROFKIT_LLVM": "22"}
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    if os.waitpid(os.posix_spawnp(program, words, environment), 0)[1]:
        sys.exit(f"{program} failed")
    return (time.perf_counter() - start) * 1000


def check_start(profkit: str, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    outputs = {profkit: directory / "profkit.out", ORACLE: directory / "llvm.out"}
    ours, theirs = (statistics.median(milliseconds_for(program, output) for _ in range(NROUNDS))
                    for program, output in outputs.items())
    if outputs[profkit].read_bytes() != outputs[ORACLE].read_bytes():
        sys.exit("start: the results differ")
    print(f"\nstart: {ours:.2f} ms against LLVM's {theirs:.1f} ms; equal"
          f"{'' if ours < MAX_MILLISECONDS else ', TARGET MISSED'}")
