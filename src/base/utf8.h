/* utf8.h - telling characters from stray bytes, for formats that hold only Unicode. */
#ifndef PK_BASE_UTF8_H
#define PK_BASE_UTF8_H

#include "os/compiler.h"

#define PK_REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* Sets *length to that of the character at the start, or of as much as could begin one. */
static inline bool pk_starts_with_utf8(const uint8_t *bytes, size_t nbytes, size_t *length)
{
    uint8_t lead = bytes[0];
    size_t wanted = 2U + (lead >= 0xe0) + (lead >= 0xf0);
    /* The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF. */
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    *length = 1;
    if (lead < 0xc2 || lead > 0xf4)
        return false;
    for (; *length < PK_MIN(wanted, nbytes) && bytes[*length] >= low && bytes[*length] <= high;
         ++*length) {
        low = 0x80;
        high = 0xbf;
    }
    return *length == wanted;
}

#endif
