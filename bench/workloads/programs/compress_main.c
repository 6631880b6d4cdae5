/* usage: PROGRAM FILE ROUNDS. Compresses and restores the file, and prints the sum of the sizes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NBYTES = 1 << 22 };

static char plain[MAX_NBYTES], packed[2 * MAX_NBYTES], restored[MAX_NBYTES];

#ifdef WITH_ZSTD
#include "zstd.h"

static size_t round_trip(size_t nbytes)
{
    static const int levels[] = {1, 3, 7};
    size_t sum = 0;
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        size_t npacked = ZSTD_compress(packed, sizeof packed, plain, nbytes, levels[i]);
        if (ZSTD_decompress(restored, sizeof restored, packed, npacked) != nbytes)
            return 0;
        sum += npacked;
    }
    return sum;
}
#else
#include "bzlib.h"

static size_t round_trip(size_t nbytes)
{
    unsigned npacked = sizeof packed;
    unsigned nrestored = sizeof restored;
    if (BZ2_bzBuffToBuffCompress(packed, &npacked, plain, (unsigned)nbytes, 9, 0, 0) != BZ_OK ||
        BZ2_bzBuffToBuffDecompress(restored, &nrestored, packed, npacked, 0, 0) != BZ_OK)
        return 0;
    return npacked;
}
#endif

int main(int argc, char **argv)
{
    FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    size_t nbytes = fread(plain, 1, sizeof plain, file);
    fclose(file);
    size_t sum = 0;
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        size_t npacked = round_trip(nbytes);
        if (!npacked || memcmp(plain, restored, nbytes) != 0)
            return 1;
        sum += npacked;
    }
    printf("%zu\n", sum);
}
