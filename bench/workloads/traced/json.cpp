// Deep recursion, exceptions, and several serializers over one value type.
#include "workload.h"
#include <nlohmann/json.hpp>

using nlohmann::json;

static json make_value(Random &r, int depth)
{
    switch (depth >= 3 ? 5 + r.below(2) : r.below(depth > 0 ? 7 : 5)) {
    case 0:
        return r.below(2) ? json(nullptr) : json(r.below(2) == 0);
    case 1:
        return int64_t(r.below(1u << r.below(31))) - 1000;
    case 2:
        return r.below(1000000) / 997.0;
    case 3:
        return r.word();
    case 4:
        return r.word() + "\t\"\xc3\xa9\xe2\x82\xac";
    case 5: {
        json array = json::array();
        for (int n = 1 + r.below(4); n > 0; n--)
            array.push_back(make_value(r, depth - 1));
        return array;
    }
    default: {
        json object = json::object();
        for (int n = 1 + r.below(4); n > 0; n--) {
            std::string key = r.word();
            object[key] = make_value(r, depth - 1);
        }
        return object;
    }
    }
}

uint64_t json_round(Random &r)
{
    json doc = {{"root", make_value(r, 5)}};
    std::string text = doc.dump(r.below(2) ? 2 : -1, ' ', r.below(2));
    uint64_t sum = text.size() + (json::parse(text) == doc);
    sum += json::from_cbor(json::to_cbor(doc)) == doc;
    sum += json::from_msgpack(json::to_msgpack(doc)) == doc;
    sum += json::from_ubjson(json::to_ubjson(doc)) == doc;
    sum += json::from_bson(json::to_bson(doc)) == doc;

    json other = {{"root", make_value(r, 3)}};
    sum += doc.patch(json::diff(doc, other)) == other;
    sum += other.flatten().unflatten().size();
    other.merge_patch(doc);
    try {
        sum += json::parse(text.substr(0, text.size() / 8)).size();
    } catch (const json::parse_error &e) {
        sum += e.byte;
    }
    return sum + other.size();
}
