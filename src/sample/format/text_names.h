/*
 * text_names.h - which names the text format can hold, and where.
 *
 * It has no quoting, so a name reads back only if it cannot be taken for the syntax around it.
 */
#ifndef PK_SAMPLE_FORMAT_TEXT_NAMES_H
#define PK_SAMPLE_FORMAT_TEXT_NAMES_H

#include "sample/order.h"

/*
 * A function that has no name is written as its MD5, in decimal. No compiler gives a function such
 * a name, and all but one MD5 in four billion are above 2^32.
 */
static inline bool pk_text_is_md5(struct pk_text name, uint64_t *md5)
{
    return name.length && name.data[0] >= '1' && name.data[0] <= '9' &&
           pk_parse_decimal(name, md5) && *md5 > UINT32_MAX;
}

/* An error if any name of the profile would read back as something else. */
struct pk_error *pk_check_text_names(const struct pk_sample_order *order, const char *path);

#endif
