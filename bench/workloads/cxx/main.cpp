// Runs a seeded mix of the tools. Usage: toolbox SEED
#define FMT_HEADER_ONLY
#include "tools.h"
#include <fmt/chrono.h>
#include <fmt/ranges.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    Dice dice{std::mt19937_64(std::stoull(argv[1]))};
    const auto tools = {documents, formulas, graphs, matrices, patterns, requests};
    for (auto tool : tools) {
        std::vector<double> lengths;
        for (int rounds = dice.below(6); rounds > 0; rounds--) {
            try {
                lengths.push_back(tool(dice).size() / 1024.0);
            } catch (const std::exception &error) {
                fmt::print("refused: {:.60}\n", error.what());
            }
        }
        fmt::print("{:%F %T} {}\n", fmt::gmtime(std::time_t{dice.below(1 << 30)}), lengths);
    }
}
