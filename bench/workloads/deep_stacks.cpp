// Usage: deep_stacks SEED RUN
// Allocates at the end of random walks through a call graph, for a heap profile with many deep
// stacks.
#include <array>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace
{

constexpr int kFunctions = 512, kWalks = 200000, kMinDepth = 20, kMaxDepth = 50;

struct Walk {
    uint64_t state;
    int steps_left;

    uint64_t next()
    {
        state = state * 6364136223846793005U + 1442695040888963407U;
        return state >> 33;
    }
};

using Step = void (*)(Walk &);
extern const std::array<Step, kFunctions> steps;
char *volatile last_block;

[[gnu::always_inline]] inline void allocate(Walk &walk)
{
    size_t size = 16 + walk.next() % 256;
    last_block = new char[size];
    for (size_t i = 0; i < size; i += 32)
        last_block[i] = 1;
    delete[] last_block;
}

[[gnu::always_inline]] inline void call_through_helper(int callee, Walk &walk)
{
    steps[callee % kFunctions](walk);
}

// As in real programs, one callee of each function is the usual one, so stacks share outer frames.
template <int N> void step(Walk &walk)
{
    if (--walk.steps_left <= 0)
        return allocate(walk);
    uint64_t choice = walk.next() % 16;
    if (choice == 0)
        call_through_helper(N * 7 + 3, walk);
    else if (choice < 4)
        call_through_helper(N * 11 + int(choice), walk);
    else
        steps[(N * 5 + 1) % kFunctions](walk);
}

template <int... N>
constexpr std::array<Step, kFunctions> list_steps(std::integer_sequence<int, N...>)
{
    return {step<N>...};
}

const std::array<Step, kFunctions> steps =
    list_steps(std::make_integer_sequence<int, kFunctions>());

} // namespace

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    uint64_t seed = strtoull(argv[1], nullptr, 10), run = strtoull(argv[2], nullptr, 10);
    Walk common{seed}, own{seed * 1000 + run};
    for (int i = 0; i < kWalks; i++) {
        Walk &walk = i < kWalks / 2 ? common : own;
        walk.steps_left = kMinDepth + int(walk.next() % (kMaxDepth - kMinDepth));
        steps[walk.next() % 8](walk);
    }
}
