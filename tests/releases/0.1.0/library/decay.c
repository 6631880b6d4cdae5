/* decay OLD NEW OUTPUT: adds a new profile to half of an old one, and drops what never ran. */
#include <profkit.h>
#include <stdio.h>

static void print(void *stream, const char *message)
{
    fprintf(stream, "%s\n", message);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const struct pk_merge_input inputs[] = {
        {.size = sizeof *inputs, .weight = 0.5, .path = argv[1]},
        {.size = sizeof *inputs, .weight = 1, .path = argv[2]},
    };
    const struct pk_read_options reading = {
        .size = sizeof reading, .note = print, .note_context = stderr};
    const struct pk_transform_options sparse = {.size = sizeof sparse,
                                                .flags = PK_TRANSFORM_SPARSE};

    struct pk_profile *merged;
    struct pk_profile *result = NULL;
    struct pk_error *err = pk_profile_merge(inputs, 2, &reading, &merged);
    if (!err)
        err = pk_profile_transform(merged, &sparse, &result);
    if (!err)
        err = pk_profile_write(result, argv[3], NULL);
    pk_profile_free(merged);
    pk_profile_free(result);
    if (!err)
        return 0;
    print(stderr, pk_error_message(err));
    pk_error_free(err);
    return 1;
}
