// Parses random arithmetic with Spirit and evaluates it in three kinds of number.
#include "tools.h"
#include <boost/multiprecision/cpp_bin_float.hpp>
#include <boost/multiprecision/cpp_int.hpp>
#include <boost/spirit/include/phoenix_operator.hpp>
#include <boost/spirit/include/qi.hpp>

static std::string invent(Dice &dice, int depth)
{
    if (dice.below(depth + 1) == 0)
        return std::to_string(dice.size(100000));
    std::string text = invent(dice, depth - 1);
    text += {' ', "++-**/"[dice.below(6)], ' '};
    text += invent(dice, depth - 1);
    return dice.below(3) ? text : "-(" + text + ")";
}

template <class Number> static std::string evaluate(const std::string &text)
{
    using namespace boost::spirit::qi;
    rule<std::string::const_iterator, Number(), space_type> sum, product, atom;
    sum = product[_val = _1] >> *('+' >> product[_val += _1] | '-' >> product[_val -= _1]);
    product = atom[_val = _1] >> *('*' >> atom[_val *= _1] | '/' >> atom[_val /= _1]);
    atom = int_[_val = _1] | ('(' > sum[_val = _1] > ')') | '-' >> atom[_val -= _1];
    Number result;
    phrase_parse(text.begin(), text.end(), sum, space, result);
    return result.str();
}

std::string formulas(Dice &dice)
{
    using namespace boost::multiprecision;
    const std::string text = invent(dice, 4 + dice.below(8));
    switch (dice.below(3)) {
    case 0:
        return evaluate<cpp_int>(text);
    case 1:
        return evaluate<cpp_rational>(text);
    default:
        return evaluate<cpp_bin_float_100>(text);
    }
}
