/* usage: duktape SCRIPT ROUNDS. Runs the script on a new heap each round, and prints its value. */
#include <stdio.h>
#include <stdlib.h>

#include "duktape.h"

int main(int argc, char **argv)
{
    static char script[1 << 16];
    FILE *file = argc == 3 ? fopen(argv[1], "r") : NULL;
    if (!file)
        return 2;
    script[fread(script, 1, sizeof script - 1, file)] = '\0';
    fclose(file);
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        duk_context *heap = duk_create_heap_default();
        int failed = duk_peval_string(heap, script);
        puts(duk_safe_to_string(heap, -1));
        duk_destroy_heap(heap);
        if (failed)
            return 1;
    }
}
