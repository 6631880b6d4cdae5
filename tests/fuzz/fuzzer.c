/*
 * fuzzer.c - libFuzzer's entry to the whole program. targets.py says what each target runs.
 *
 * An input is written to the file $FUZZ_FILE. Then each command line in $FUZZ_LINES is run, where
 * lines end with ';' and words with ' '.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NWORDS = 32 };

int profkit_main(int argc, char **argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(*-internal-linkage)

static void run(char *line)
{
    char *words[MAX_NWORDS + 1] = {"profkit"};
    int count = 1;
    while (line && count < MAX_NWORDS)
        words[count++] = strsep(&line, " ");
    profkit_main(count, words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = getenv("FUZZ_FILE");
    const char *lines = getenv("FUZZ_LINES");
    const char *banned = getenv("FUZZ_BANNED_BYTES");
    if (!path || !lines || !banned)
        abort();
    for (; *banned; banned++)
        if (memchr(data, *banned, size))
            return -1;
    FILE *file = fopen(path, "wb");
    char *copy = strdup(lines);
    if (!file || !copy || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    for (char *rest = copy; rest;)
        run(strsep(&rest, ";"));
    free(copy);
    return 0;
}
