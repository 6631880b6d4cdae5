// Backtracking recursion and indirect calls through std::function.
#include "workload.h"
#include <regex>

uint64_t regex_round(Random &r)
{
    static const char *const patterns[] = {
        R"(([a-z]+)@([a-z]+)\.(com|org))", R"(\b(\d{1,3})\.(\d{1,3})\b)",    R"((\w)\1+)",
        R"([[:alpha:]]{4,}(?= \d))",       R"((a|e|i|o|u)[^aeiou ]*?[xyz])",
    };
    std::string text;
    for (int i = 0; i < 40; i++) {
        text += r.word();
        switch (r.below(6)) {
        case 0:
            text += "@" + r.word() + ".org ";
            break;
        case 1:
            text += " " + std::to_string(r.below(9999) / 64.0).substr(0, 5) + " ";
            break;
        default:
            text += ' ';
        }
    }
    auto flags = std::regex::ECMAScript;
    if (r.below(4) == 0)
        flags |= std::regex::icase;
    std::regex re(patterns[r.below(std::size(patterns))], flags);
    uint64_t sum = std::regex_replace(text, re, "<$&>").size();
    for (std::sregex_iterator m(text.begin(), text.end(), re), end; m != end; ++m)
        sum += m->position() + m->length();
    return sum;
}
