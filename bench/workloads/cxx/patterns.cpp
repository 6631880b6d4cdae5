// Rewrites random text, narrow or wide, with random regular expressions.
#include "tools.h"
#include <regex>

template <class Char>
static std::string mark(const std::string &text, const std::string &pattern,
                        std::regex::flag_type flags)
{
    const std::basic_regex<Char> regex(pattern.begin(), pattern.end(), flags);
    const Char format[] = {'<', '$', '&', '>', 0};
    const auto marked =
        regex_replace(std::basic_string<Char>(text.begin(), text.end()), regex, format);
    return {marked.begin(), marked.end()};
}

std::string patterns(Dice &dice)
{
    const char *atoms[] = {"a",     "bc",    "\\w", "\\d",    "\\s",
                           "[a-e]", "[^ab]", ".",   "(a|bd)", "(?:ca)"};
    const char *repeats[] = {"", "", "+", "?", "{1,3}", "+?", "\\b", "(?=a)"};
    std::string text, pattern;
    for (int n = dice.size(500); n--;) {
        text += dice.below(8) ? dice.word() : std::to_string(dice.size(9999));
        text += dice.below(6) ? ' ' : '\n';
    }
    for (int n = 1 + dice.size(4); n--;) {
        pattern += atoms[dice.below(std::size(atoms))];
        pattern += repeats[dice.below(std::size(repeats))];
    }
    const auto flags = dice.below(4) ? std::regex::ECMAScript : std::regex::icase;
    return dice.below(3) ? mark<char>(text, pattern, flags) : mark<wchar_t>(text, pattern, flags);
}
