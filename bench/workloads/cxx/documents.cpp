// Sends random JSON through text, four binary encodings, patches and XML.
#include "tools.h"
#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>
#include <nlohmann/json.hpp>

template <class Json> static Json invent(Dice &dice, int depth)
{
    Json value;
    switch (depth > 2 ? 4 + dice.below(2) : dice.below(depth ? 6 : 4)) {
    case 0:
        return dice.word();
    case 1:
        return dice.size(1 << 20) - 1000;
    case 2:
        return dice.size(1 << 20) / 7.0;
    case 3:
        return dice.below(2) == 0;
    case 4:
        for (int n = dice.size(20); n--;)
            value.push_back(invent<Json>(dice, depth - 1));
        break;
    case 5:
        for (int n = dice.size(20); n--;)
            value[dice.word()] = invent<Json>(dice, depth - 1);
    }
    return value;
}

template <class Json> static std::string convert(Dice &dice)
{
    Json value = Json::parse(invent<Json>(dice, 4).dump(dice.below(4) - 1));
    switch (dice.below(4)) {
    case 0:
        value = Json::from_cbor(Json::to_cbor(value));
        break;
    case 1:
        value = Json::from_msgpack(Json::to_msgpack(value));
        break;
    case 2:
        value = Json::from_ubjson(Json::to_ubjson(value));
        break;
    case 3:
        value = Json::from_bson(Json::to_bson(value));
    }
    const Json flat = value.patch(Json::diff(value, invent<Json>(dice, 3))).flatten();

    namespace pt = boost::property_tree;
    pt::ptree tree;
    for (const auto &item : flat.items())
        tree.add("root." + dice.word(), item.value().dump());
    std::stringstream xml;
    pt::write_xml(xml, tree);
    pt::read_xml(xml, tree);
    return xml.str() + flat.unflatten().dump();
}

std::string documents(Dice &dice)
{
    return dice.below(3) ? convert<nlohmann::json>(dice) : convert<nlohmann::ordered_json>(dice);
}
