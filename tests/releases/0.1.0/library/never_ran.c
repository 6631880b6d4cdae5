/* never_ran PROFILE: lists the instrumented functions that never ran. */
#include <profkit.h>
#include <stdio.h>

static bool print_if_unused(void *context, const struct pk_counted_function *function)
{
    (void)context;
    for (size_t i = 0; i < function->ncounters; i++)
        if (function->counters[i])
            return true;
    return puts(function->name) != EOF;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct pk_profile *profile;
    struct pk_error *err = pk_profile_open(argv[1], NULL, &profile);
    if (!err)
        err = pk_profile_each_function(profile, print_if_unused, NULL);
    pk_profile_free(profile);
    if (!err)
        return 0;
    fprintf(stderr, "%s\n", pk_error_message(err));
    pk_error_free(err);
    return 1;
}
