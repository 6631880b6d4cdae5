/* ratio.h - scaling counts by a fraction, in integers, so that every machine gets one result. */
#ifndef PK_BASE_RATIO_H
#define PK_BASE_RATIO_H

#include "base/text.h"

__extension__ typedef unsigned __int128 pk_uint128;

struct pk_ratio {
    uint64_t numerator, denominator; /* neither is 0 */
};

static inline bool pk_ratio_is_whole(struct pk_ratio ratio)
{
    return ratio.denominator == 1;
}

enum { PK_MAX_NDECIMALS = 19 };

/* Takes "3", "0.25" or ".5", but not zero. Decimals past those are ignored. */
bool pk_parse_ratio(struct pk_text text, struct pk_ratio *ratio);

/* In lowest terms. If those do not fit, the nearest that do. */
struct pk_ratio pk_ratio_times(struct pk_ratio a, struct pk_ratio b);

enum pk_rounding { PK_ROUND_DOWN, PK_ROUND_TO_NEAREST };

struct pk_scaler {
    struct pk_ratio ratio;
    enum pk_rounding rounding;
    bool saturated;
};

/* A count above zero stays above zero, and none ends above limit. */
static inline void pk_scale(struct pk_scaler *scaler, uint64_t *count, uint64_t limit)
{
    if (!*count)
        return;
    uint64_t denominator = scaler->ratio.denominator;
    uint64_t half = scaler->rounding == PK_ROUND_TO_NEAREST ? denominator / 2 : 0;
    pk_uint128 scaled = ((pk_uint128)*count * scaler->ratio.numerator + half) / denominator;
    scaler->saturated |= scaled > limit;
    *count = scaled > limit ? limit : PK_MAX((uint64_t)scaled, 1);
}

/* The nearest whole number, and 1 at least. */
static inline struct pk_ratio pk_ratio_rounded(struct pk_ratio ratio)
{
    uint64_t whole = 1;
    pk_scale(&(struct pk_scaler){ratio, PK_ROUND_TO_NEAREST}, &whole, UINT64_MAX);
    return (struct pk_ratio){whole, 1};
}

static inline uint64_t pk_saturating_sum(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

#endif
