// A hand-written parser, virtual calls, and header-only formatting.
#include "workload.h"
#define FMT_HEADER_ONLY
#include <fmt/format.h>
#include <sstream>
#include <toml++/toml.h>

uint64_t toml_round(Random &r)
{
    std::string text;
    for (int table = 0; table < 8; table++) {
        text += fmt::format("[t{}.{}] # section\n", table, r.word());
        for (int key = 0; key < 6; key++) {
            std::string word = r.word();
            uint32_t n = r.below(100000);
            text += fmt::format("{}_{} = ", word, key);
            switch (r.below(6)) {
            case 0:
                text += fmt::format("{:#x}\n", n);
                break;
            case 1:
                text += fmt::format("{:.4e}\n", n / 7.0);
                break;
            case 2:
                text += fmt::format("\"{:>12}\\u00e9\"\n", word);
                break;
            case 3:
                text += fmt::format("2020-{:02}-{:02}T10:00:00Z\n", 1 + n % 12, 1 + n % 28);
                break;
            case 4:
                text += fmt::format("[{}, {}, {}]\n", n, n / 3.0, n % 2 == 0);
                break;
            default:
                text += fmt::format("{{ name = '{}', id = {:+} }}\n", word, int(n));
            }
        }
    }
    toml::table doc = toml::parse(text), copy = doc;
    std::ostringstream out;
    out << doc << toml::json_formatter(doc) << toml::yaml_formatter(doc);
    return out.str().size() + (copy == doc);
}
