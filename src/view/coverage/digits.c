#include "view/coverage/digits.h"

#define NDIGITS(n) (1U + ((n) >= 10) + ((n) >= 100))
#define PADDED(n) (0x303030U | (n) / 100 | (n) / 10 % 10 << 8 | (n) % 10 << 16)
#define ONE(n) (PADDED(n) >> 8 * (3 - NDIGITS(n)) | NDIGITS(n) << 24)
#define FIVE(of, n, step) \
    of(n), of((n) + (step)), of((n) + 2 * (step)), of((n) + 3 * (step)), of((n) + 4 * (step))
#define TEN(n)                                                                                  \
    ONE(n), ONE((n) + 1), ONE((n) + 2), ONE((n) + 3), ONE((n) + 4), ONE((n) + 5), ONE((n) + 6), \
        ONE((n) + 7), ONE((n) + 8), ONE((n) + 9)
#define HUNDRED(n) FIVE(TEN, n, 10), FIVE(TEN, (n) + 50, 10)

const uint32_t pk_small_decimals[PK_NSMALL_DECIMALS] = {
    HUNDRED(0U),   HUNDRED(100U), HUNDRED(200U), HUNDRED(300U), HUNDRED(400U),
    HUNDRED(500U), HUNDRED(600U), HUNDRED(700U), HUNDRED(800U), HUNDRED(900U),
};

char *pk_write_long_decimal(char *out, uint64_t value)
{
    uint32_t low = (uint32_t)(value % PK_NSMALL_DECIMALS);
    out = pk_write_decimal(out, value / PK_NSMALL_DECIMALS);
    pk_store_le64(out, PADDED(low));
    return out + 3;
}
