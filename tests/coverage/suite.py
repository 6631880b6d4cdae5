"""A small project whose programs run what their arguments say, and oracles for its coverage."""
import os

from coverage.programs import built
from coverage.running import oracle, traced
from support.files import write
from support.tools import llvm, run

LIBRARY = """\
#define BOTH(a, b) ((a) && (b))

int sign(int x)
{
    if (x < 0)
        return -1;
    else if (x == 0)
        return 0;
    return 1;
}

int between(int x, int low, int high)
{
    if (BOTH(x >= low, x <= high) || x == 99)
        return 1;
    return 0;
}

int sum(int n)
{
    int total = 0;
    while (n-- > 0)
        total += n;
    return total;
}
"""

# Every such main has the same hash.
MAIN = """\
int atoi(const char *), sign(int), between(int, int, int), sum(int);

int main(int argc, char **argv)
{
    if (argc > 1)
        %s;
    return 0;
}
"""
CALLS = {"signs": "sign(atoi(argv[1]))", "ranges": "between(atoi(argv[1]), 1, 5)",
         "sums": "sum(atoi(argv[1]))"}


def build(*flags, library=LIBRARY, programs=CALLS):
    """Into build/, with the objects."""
    os.makedirs("build", exist_ok=True)
    built(write("src/lib.c", library), "-fcoverage-mcdc", "-c", *flags, name="build/lib.o")
    for name in programs:
        built(write(f"src/{name}.c", MAIN % CALLS[name]), "build/lib.o", *flags,
              name=f"build/{name}")


def execute(*lines, into="runs"):
    """Each line is a program and its arguments, after which its raw file is named."""
    paths = [f"{into}/{line.replace(' ', '_')}.profraw" for line in lines]
    for line, path in zip(lines, paths):
        run(*f"build/{line}".split(), env={"LLVM_PROFILE_FILE": path})
    return paths


def llvm_counts(*raw_files):
    """The count of each line, from LLVM's report of each run with only its own program."""
    counts = {}
    for raw in raw_files:
        llvm("merge", raw, "-o", "one.merged")
        program = os.path.basename(raw).removesuffix(".profraw").split("_")[0]
        for key, count in lines_of(traced(oracle, f"build/{program}",
                                          "-instr-profile=one.merged")).items():
            counts[key] = counts.get(key, 0) + count
        os.remove("one.merged")
    return counts


def lines_of(files):
    return {(os.path.basename(path), line): count
            for path, file in files.items() for line, count in file.lines.items()}


def covered(counts):
    return {key for key, count in counts.items() if count}


def git(*words):
    return run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words).data


def commit():
    git("init", "-q")
    git("add", "src")
    git("commit", "-qm", "base")
