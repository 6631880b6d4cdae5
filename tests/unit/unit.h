/* unit.h - cmocka, with the headers that it needs first, and repeatable random numbers. */
#ifndef PK_TESTS_UNIT_H
#define PK_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline uint64_t random_word(void)
{
    static uint64_t word = 0x9e3779b97f4a7c15U; /* xorshift */
    word ^= word << 13;
    word ^= word >> 7;
    word ^= word << 17;
    return word;
}

static inline size_t random_below(size_t bound)
{
    return bound ? (size_t)(random_word() >> 8) % bound : 0;
}

/* Exactly nbytes, so that a sanitizer sees any read past them. */
static inline uint8_t *random_bytes(size_t nbytes)
{
    uint8_t *bytes = malloc(nbytes ? nbytes : 1);
    if (!bytes)
        abort();
    for (size_t i = 0; i < nbytes; i++)
        bytes[i] = (uint8_t)random_word();
    return bytes;
}

#endif
