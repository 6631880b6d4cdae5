/* frame_id.c - BLAKE3 of one short block. Debian 12 has no C library for it. */
#include "memprof/format/frame_uses.h"

enum { NROUNDS = 7, NWORDS = 16, IS_WHOLE_MESSAGE = 1 | 2 | 8 /* chunk start, chunk end, root */ };

static uint32_t rotate_right(uint32_t word, unsigned nbits)
{
    return word >> nbits | word << (32 - nbits);
}

static void mix(uint32_t *state, const uint8_t at[4], const uint32_t message[2])
{
    static const unsigned rotations[2][2] = {{16, 12}, {8, 7}};
    for (size_t half = 0; half < 2; half++) {
        state[at[0]] += state[at[1]] + message[half];
        state[at[3]] = rotate_right(state[at[3]] ^ state[at[0]], rotations[half][0]);
        state[at[2]] += state[at[3]];
        state[at[1]] = rotate_right(state[at[1]] ^ state[at[2]], rotations[half][1]);
    }
}

uint64_t pk_frame_id(const struct pk_heap_frame *frame)
{
    static const uint8_t columns_and_diagonals[8][4] = {
        {0, 4, 8, 12},  {1, 5, 9, 13},  {2, 6, 10, 14}, {3, 7, 11, 15},
        {0, 5, 10, 15}, {1, 6, 11, 12}, {2, 7, 8, 13},  {3, 4, 9, 14}};
    static const uint8_t permutation[NWORDS] = {2, 6,  3,  10, 7, 0,  4,  13,
                                                1, 11, 12, 5,  9, 14, 15, 8};
    uint32_t state[NWORDS] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372,      0xa54ff53a,
                              0x510e527f, 0x9b05688c, 0x1f83d9ab,      0x5be0cd19,
                              0x6a09e667, 0xbb67ae85, 0x3c6ef372,      0xa54ff53a,
                              0,          0,          PK_FRAME_NBYTES, IS_WHOLE_MESSAGE};
    uint32_t message[NWORDS] = {(uint32_t)frame->function, (uint32_t)(frame->function >> 32),
                                frame->line_offset, frame->column, frame->is_inlined};
    for (size_t round = 0; round < NROUNDS; round++) {
        for (size_t i = 0; i < PK_COUNT_OF(columns_and_diagonals); i++)
            mix(state, columns_and_diagonals[i], &message[2 * i]);
        uint32_t last[NWORDS];
        memcpy(last, message, sizeof last);
        for (size_t i = 0; i < NWORDS; i++)
            message[i] = last[permutation[i]];
    }
    return (uint64_t)(state[1] ^ state[9]) << 32 | (state[0] ^ state[8]);
}
