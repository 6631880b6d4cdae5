// Each tool makes up an input from the dice, works on it and returns a report.
#pragma once
#include <random>
#include <string>

struct Dice {
    std::mt19937_64 engine;

    int below(int limit)
    {
        return engine() % limit;
    }
    // Mostly small, now and then near the limit, as real sizes are.
    int size(int limit)
    {
        return 1 + below(1 + below(1 + below(limit)));
    }
    std::string word()
    {
        std::string text(size(24), ' ');
        for (char &letter : text)
            letter = 'a' + size(25) - 1;
        return text;
    }
};

std::string documents(Dice &), formulas(Dice &), graphs(Dice &), matrices(Dice &), patterns(Dice &),
    requests(Dice &);
