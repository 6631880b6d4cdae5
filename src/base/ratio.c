#include "base/ratio.h"

#include <ctype.h>

static struct pk_ratio reduced(pk_uint128 numerator, pk_uint128 denominator)
{
    pk_uint128 divisor = numerator;
    for (pk_uint128 rest = denominator; rest;) {
        pk_uint128 next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    numerator /= divisor;
    denominator /= divisor;
    for (; (numerator | denominator) > UINT64_MAX; denominator >>= 1)
        numerator >>= 1;
    return (struct pk_ratio){PK_MAX((uint64_t)numerator, 1), PK_MAX((uint64_t)denominator, 1)};
}

bool pk_parse_ratio(struct pk_text text, struct pk_ratio *ratio)
{
    struct pk_text decimals = text;
    struct pk_text digits = pk_text_cut(&decimals, '.');
    while (decimals.length > PK_MAX_NDECIMALS &&
           isdigit((unsigned char)decimals.data[decimals.length - 1]))
        decimals.length--;
    uint64_t whole = 0;
    uint64_t fraction = 0;
    if ((digits.length && !pk_parse_decimal(digits, &whole)) ||
        decimals.length > PK_MAX_NDECIMALS ||
        (decimals.length && !pk_parse_decimal(decimals, &fraction)) || !(whole | fraction))
        return false;
    uint64_t denominator = 1;
    for (size_t i = 0; i < decimals.length; i++)
        denominator *= 10;
    *ratio = reduced((pk_uint128)whole * denominator + fraction, denominator);
    return true;
}

struct pk_ratio pk_ratio_times(struct pk_ratio a, struct pk_ratio b)
{
    return reduced((pk_uint128)a.numerator * b.numerator,
                   (pk_uint128)a.denominator * b.denominator);
}
