"""Real programs, and building and running them for coverage."""
from support.files import write
from support.tools import profkit, run

COVERAGE = ["-w", "-fprofile-instr-generate", "-fcoverage-mapping"]

# It needs no library, so it builds for every platform.
PORTABLE = """\
#include "range.h"
#define IS_DIGIT(c) IN_RANGE(c, '0', '9')
#define CHECK(x) do { if (!(x)) return -1; } while (0)

static int classify(int c, int strict)
{
    CHECK(c >= 0 && c < 256);
#if 0
    c++;
#endif
    if ((IS_DIGIT(c) && !strict) || (c == '-' && (strict || c > 40)) || IN_RANGE(c, 'a', 'f'))
        return 1;
    switch (c) {
    case ' ':
    case '\t':
        return 2;
    default:
        break;
    }
    return 1 && c ? 3 : 4;
}

int unused(int x) { return x ? twice(x) : 0; }

int start(void)
{
    int sum = 0;
    for (int c = -1; c < 100; c++)
        sum += classify(c, c % 2);
    return sum < 0;
}

int main(void) { return start(); }
"""
RANGE_H = """\
#define IN_RANGE(c, low, high) ((c) >= (low) && (c) <= (high))
static inline int twice(int x) { return 2 * x; }
"""

TEMPLATES = """\
template <typename T> T magnitude(T value)
{
    if (value < 0 || value > 1000)
        return -value;
    return value;
}

template <typename T> struct Box {
    T value;
    bool empty() const { return !value; }
};

inline int spare(int x) { return x + 1; }

int main()
{
    auto never = [](int x) {
        return x * 2;
    };
    return magnitude(-1) + magnitude(2L) + Box<char>{1}.empty() != 3 ? never(magnitude(1.0)) : 0;
}
"""


def write_portable():
    write("range.h", RANGE_H)
    return write("app.c", PORTABLE)


def measured(*programs, profile="p"):
    """Runs each once, and returns the options that name them and their profile."""
    for program in programs:
        run(f"./{program}", env={"LLVM_PROFILE_FILE": f"runs/{program}.profraw"})
    profkit("merge", *(f"runs/{program}.profraw" for program in programs), "-o", profile)
    return [f"-instr-profile={profile}", *(f"-object={program}" for program in programs)]


def built(source, *flags, compiler="clang-22", name="app"):
    run(compiler, *COVERAGE, *flags, source, "-o", name)
    return name
