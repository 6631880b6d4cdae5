/* script_avx2.c - the loops that see every byte of a script. They find its lines, and take runs of
 * the usual branch record, "0xFFFFFFFFFFFF/0xTTTTTTTTTTTT/FLAGS ". */
#include "gen/perf/script.h"

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

enum { FLAGS_AT = 29, DIGITS_MASK = 0xfff << 2 | 0xfff << 17 };

/*
 * Marks which of 16 bytes are spaces or control characters, and in the high half, which end the
 * line.
 */
AVX2 static uint32_t shape_of(const char *flags, char terminator)
{
    __m128i bytes = _mm_loadu_si128((const void *)flags);
    __m128i is_space = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ')), bytes);
    return (uint32_t)_mm_movemask_epi8(is_space) |
           (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(terminator))) << 16;
}

/* AVX2 has no unsigned comparison, but a byte is below the limit if a minimum leaves it alone. */
AVX2 static __m256i is_below(__m256i bytes, char limit)
{
    return _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8((char)(limit - 1))), bytes);
}

/*
 * Checks and converts both addresses of a record in one vector. False unless each place has a digit
 * or the pattern's own character, up to the flags.
 */
AVX2 static bool take_addresses(const char *text, uint64_t record[2])
{
    static const char pattern[32] = "0x............/0x............/.";
    __m256i bytes = _mm256_loadu_si256((const void *)text);
    __m256i digits = _mm256_sub_epi8(bytes, _mm256_set1_epi8('0'));
    __m256i letters = _mm256_sub_epi8(bytes, _mm256_set1_epi8('a'));
    __m256i is_letter = is_below(letters, 6);
    uint32_t is_hex =
        (uint32_t)_mm256_movemask_epi8(_mm256_or_si256(is_below(digits, 10), is_letter));
    uint32_t is_alike = (uint32_t)_mm256_movemask_epi8(
        _mm256_cmpeq_epi8(bytes, _mm256_loadu_si256((const void *)pattern)));
    if (~((is_hex & DIGITS_MASK) | (is_alike & ~(uint32_t)DIGITS_MASK)) << (31 - FLAGS_AT))
        return false;
    digits = _mm256_blendv_epi8(digits, _mm256_add_epi8(letters, _mm256_set1_epi8(10)), is_letter);
    /* Each half gets its address's digits, the lowest first, and then pairs them into bytes. */
    digits = _mm256_shuffle_epi8(digits, _mm256_setr_epi8(13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2,
                                                          -1, -1, -1, -1, 12, 11, 10, 9, 8, 7, 6, 5,
                                                          4, 3, 2, 1, -1, -1, -1, -1));
    __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(16 << 8 | 1));
    _mm_storeu_si128((void *)record, _mm_packus_epi16(_mm256_castsi256_si128(pairs),
                                                      _mm256_extracti128_si256(pairs, 1)));
    return true;
}

/*
 * Flags mostly have the shape that they had in the last record. Then their length is known at once,
 * and the processor need not wait for one record before it starts on the next.
 */
AVX2 static size_t take_records(const char **position, char terminator, uint64_t *records,
                                size_t room)
{
    const char *text = *position;
    size_t count = 0;
    for (uint32_t known_shape = UINT32_MAX, length = 0;
         count < room && take_addresses(text, records + 2 * count); count++) {
        uint32_t shape = shape_of(text + FLAGS_AT, terminator);
        if (__builtin_expect(shape != known_shape, false)) {
            uint32_t word_starts = ~shape & shape << 1 & 0xffff;
            if (!word_starts || shape >> 16)
                break;
            length = FLAGS_AT + (uint32_t)__builtin_ctz(word_starts);
            known_shape = shape;
        }
        text += length;
    }
    *position = text;
    return count;
}

pk_record_parser *pk_vector_record_parser(void)
{
    return __builtin_cpu_supports("avx2") ? take_records : NULL;
}

/* A comparison gives -1 for each match. Those add up in bytes, which then add up in words. */
AVX2 static struct pk_text scan(struct pk_text text, char terminator, struct pk_text_marks *marks)
{
    enum { RUN_NBYTES = 16 * sizeof(__m256i) };
    const __m256i zeros = _mm256_setzero_si256();
    __m256i colons = zeros;
    __m256i nlines = zeros;
    for (; text.length >= RUN_NBYTES; text = pk_text_from(text, RUN_NBYTES)) {
        __m256i ends = zeros;
#pragma GCC unroll 16
        for (size_t i = 0; i < RUN_NBYTES; i += sizeof(__m256i)) {
            __m256i bytes = _mm256_loadu_si256((const void *)(text.data + i));
            colons = _mm256_or_si256(colons, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(':')));
            ends = _mm256_sub_epi8(ends, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(terminator)));
        }
        nlines = _mm256_add_epi64(nlines, _mm256_sad_epu8(ends, zeros));
    }
    marks->nlines += (uint64_t)(nlines[0] + nlines[1] + nlines[2] + nlines[3]);
    marks->has_colon |= _mm256_movemask_epi8(colons) != 0;
    return text;
}

struct pk_text pk_scan_vectors(struct pk_text text, char terminator, struct pk_text_marks *marks)
{
    return __builtin_cpu_supports("avx2") ? scan(text, terminator, marks) : text;
}

#else

struct pk_text pk_scan_vectors(struct pk_text text, char terminator, struct pk_text_marks *marks)
{
    (void)terminator;
    (void)marks;
    return text;
}

pk_record_parser *pk_vector_record_parser(void)
{
    return NULL;
}

#endif
