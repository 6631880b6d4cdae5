/* generate BINARY RECORDING OUTPUT: its options end where the header that it is built with says. */
#include <profkit.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct {
        struct pk_generate_options options;
        char unrelated[256];
    } memory;
    const uint64_t weight = 3;
    memory.options =
        (struct pk_generate_options){.size = sizeof memory.options, .weights = &weight};
    memset(memory.unrelated, 0xff, sizeof memory.unrelated);
    const struct pk_write_options as_text = {.size = sizeof as_text, .format = PK_FORMAT_TEXT};

    const char *recording = argv[2];
    struct pk_profile *profile;
    struct pk_error *err = pk_profile_generate(argv[1], &recording, 1, &memory.options, &profile);
    if (!err)
        err = pk_profile_write(profile, argv[3], &as_text);
    pk_profile_free(profile);
    if (!err)
        return 0;
    fprintf(stderr, "%s\n", pk_error_message(err));
    pk_error_free(err);
    return 1;
}
