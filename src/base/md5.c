#include "base/md5.h"

#include <md5.h>

#include "base/bytes.h"

uint64_t pk_md5(struct pk_text text)
{
    MD5_CTX context;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&context);
    MD5Update(&context, (const uint8_t *)text.data, text.length);
    MD5Final(digest, &context);
    return pk_load_le64(digest);
}

enum { LANES = 8, BLOCK_NBYTES = 64, BLOCK_NWORDS = 16, FEWEST_WORTH_LANES = 3 };

/* One AVX2 register, or two of NEON, whose chains then overlap. */
typedef uint32_t words __attribute__((vector_size(LANES * 4)));

#if defined(__x86_64__)

#include <immintrin.h>

#define VECTORIZED __attribute__((target("avx2")))
#define HAS_VECTORS __builtin_cpu_supports("avx2")

/* Turns eight words from each of the eight blocks into a vector for each word. */
VECTORIZED static inline void transpose(words *out, const uint8_t *const *blocks, size_t offset)
{
    for (size_t quarter = 0; quarter < 2; quarter++, out += 4, offset += 16) {
        __m256i rows[4];
        for (size_t i = 0; i < 4; i++)
            rows[i] = _mm256_loadu2_m128i((const void *)(blocks[i + 4] + offset),
                                          (const void *)(blocks[i] + offset));
        __m256i low01 = _mm256_unpacklo_epi32(rows[0], rows[1]);
        __m256i low23 = _mm256_unpacklo_epi32(rows[2], rows[3]);
        __m256i high01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
        __m256i high23 = _mm256_unpackhi_epi32(rows[2], rows[3]);
        out[0] = (words)_mm256_unpacklo_epi64(low01, low23);
        out[1] = (words)_mm256_unpackhi_epi64(low01, low23);
        out[2] = (words)_mm256_unpacklo_epi64(high01, high23);
        out[3] = (words)_mm256_unpackhi_epi64(high01, high23);
    }
}

#elif defined(__AARCH64EL__)

#include <arm_neon.h>

#define VECTORIZED
#define HAS_VECTORS true

/* The same, in squares of four words from four blocks. */
static inline void transpose(words *out, const uint8_t *const *blocks, size_t offset)
{
    for (size_t quarter = 0; quarter < 2; quarter++, out += 4, offset += 16) {
        for (size_t lane = 0; lane < LANES; lane += 4) {
            uint32x4_t rows[4];
            for (size_t i = 0; i < 4; i++)
                rows[i] = vreinterpretq_u32_u8(vld1q_u8(blocks[lane + i] + offset));
            uint32x4x2_t even = vzipq_u32(rows[0], rows[2]);
            uint32x4x2_t odd = vzipq_u32(rows[1], rows[3]);
            for (size_t half = 0; half < 2; half++) {
                uint32x4x2_t columns = vzipq_u32(even.val[half], odd.val[half]);
                vst1q_u32((uint32_t *)&out[2 * half] + lane, columns.val[0]);
                vst1q_u32((uint32_t *)&out[2 * half + 1] + lane, columns.val[1]);
            }
        }
    }
}

#endif

#ifdef VECTORIZED

/* A text on its way through a lane. */
struct lane {
    struct pk_text text;
    size_t offset, padded_nbytes;
    uint64_t *md5; /* NULL in an idle lane */
};

/* The next block of the padded text: in place if it lies inside the text, else built in spare. */
static const uint8_t *next_block(struct lane *lane, uint8_t spare[BLOCK_NBYTES])
{
    size_t offset = lane->offset;
    size_t length = lane->text.length;
    lane->offset += BLOCK_NBYTES;
    if (lane->offset <= length)
        return (const uint8_t *)lane->text.data + offset;
    memset(spare, 0, BLOCK_NBYTES);
    if (offset <= length) {
        memcpy(spare, lane->text.data + offset, length - offset);
        spare[length - offset] = 0x80;
    }
    if (lane->offset == lane->padded_nbytes)
        pk_store_le64(spare + BLOCK_NBYTES - 8, (uint64_t)length * 8);
    return spare;
}

/* The 64 steps of RFC 1321. */
VECTORIZED static void absorb(words state[4], const uint8_t *const *blocks)
{
    static const uint32_t sines[64] = {
        0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613,
        0xfd469501, 0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193,
        0xa679438e, 0x49b40821, 0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d,
        0x02441453, 0xd8a1e681, 0xe7d3fbc8, 0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed,
        0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a, 0xfffa3942, 0x8771f681, 0x6d9d6122,
        0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70, 0x289b7ec6, 0xeaa127fa,
        0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665, 0xf4292244,
        0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
        0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb,
        0xeb86d391}; /* 2^32 * |sin(step + 1)| */
    static const uint8_t rotations[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const uint8_t word_start[4] = {0, 1, 5, 0};
    static const uint8_t word_stride[4] = {1, 5, 3, 7};
    words message[BLOCK_NWORDS];
    transpose(message, blocks, 0);
    transpose(message + BLOCK_NWORDS / 2, blocks, BLOCK_NBYTES / 2);
    words a = state[0];
    words b = state[1];
    words c = state[2];
    words d = state[3];
#pragma GCC unroll 64
    for (unsigned step = 0; step < 64; step++) {
        unsigned round = step / 16;
        words mixed = round == 0   ? d ^ (b & (c ^ d))
                      : round == 1 ? c ^ (d & (b ^ c))
                      : round == 2 ? b ^ c ^ d
                                   : c ^ (b | ~d);
        words sum = a + sines[step] +
                    message[(word_start[round] + word_stride[round] * step) % BLOCK_NWORDS] + mixed;
        unsigned rotation = rotations[round][step % 4];
        a = d;
        d = c;
        c = b;
        b += sum << rotation | sum >> (32 - rotation);
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
}

/* A lane takes the next text as soon as it is done with one, so lengths need not match. */
VECTORIZED static void md5_in_lanes(const struct pk_text *texts, size_t count, uint64_t *md5s)
{
    static const uint32_t initial[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    struct lane lanes[LANES] = {0};
    uint8_t spares[LANES][BLOCK_NBYTES] = {0};
    words state[4] = {0};
    for (size_t nstarted = 0, nfinished = 0; nfinished < count;) {
        const uint8_t *blocks[LANES];
        for (size_t i = 0; i < LANES; i++) {
            if (!lanes[i].md5 && nstarted < count) {
                struct pk_text text = texts[nstarted];
                lanes[i] = (struct lane){text, 0, ((text.length + 8) | (BLOCK_NBYTES - 1)) + 1,
                                         &md5s[nstarted++]};
                for (size_t j = 0; j < 4; j++)
                    state[j][i] = initial[j];
            }
            blocks[i] = lanes[i].md5 ? next_block(&lanes[i], spares[i]) : spares[i];
        }
        absorb(state, blocks);
        for (size_t i = 0; i < LANES; i++) {
            if (lanes[i].md5 && lanes[i].offset == lanes[i].padded_nbytes) {
                *lanes[i].md5 = state[0][i] | (uint64_t)state[1][i] << 32;
                lanes[i].md5 = NULL;
                nfinished++;
            }
        }
    }
}

#endif

void pk_md5_each(const struct pk_text *texts, size_t count, uint64_t *md5s)
{
#ifdef VECTORIZED
    if (count >= FEWEST_WORTH_LANES && HAS_VECTORS) {
        md5_in_lanes(texts, count, md5s);
        return;
    }
#endif
    for (size_t i = 0; i < count; i++)
        md5s[i] = pk_md5(texts[i]);
}
