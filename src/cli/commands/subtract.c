/* subtract.c - the subtract command. */
#include "analysis/compare/subtract.h"

#include "cli/loading.h"
#include "cli/saving.h"

struct subtract_args {
    const char *output;
    struct pk_input_args input;
    struct pk_format_args format;
    struct pk_sample_args sample;
    bool only_new, sparse;
};

static const struct subtract_args defaults = {"-", PK_DEFAULT_INPUT_ARGS, PK_DEFAULT_FORMAT_ARGS,
                                              PK_DEFAULT_SAMPLE_ARGS};

#define ARG(member) PK_OPT_MEMBER(struct subtract_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write the result to FILE (default: standard output)."},
    {"only-new", ARG(only_new), .help = "Keep only what A ran and B never did. Implies --sparse."},
    {"sparse", ARG(sparse), .help = "Leave out functions with no count left."},
    PK_FORMAT_OPTIONS(ARG),
    PK_PAIR_OPTIONS(ARG),
    PK_SAMPLE_OPTIONS(ARG),
    {0},
};

static struct pk_error *subtract(const struct subtract_args *args,
                                 const struct pk_invocation *invocation,
                                 struct pk_destination *destination)
{
    const struct pk_subtraction how = {.only_new = args->only_new,
                                       .is_sparse = args->only_new || args->sparse,
                                       .listener = &invocation->console->listener,
                                       .binaries = args->input.binaries.items,
                                       .nbinaries = pk_count_given(&args->input.binaries)};
    struct pk_save_options saving;
    struct pk_error *err =
        pk_take_format_args(&args->format, &args->sample, invocation, PK_KIND_UNKNOWN, &saving);
    struct pk_load_options loading = PK_DEFAULT_LOAD_OPTIONS;
    loading.reading = pk_sample_read_options_of(&args->sample);
    loading.target = &saving.target;
    struct pk_pair pair = {0};
    if (!err)
        err = pk_load_pair(&args->input, invocation, loading, destination, &pair);
    if (!err)
        err = pk_subtract(&pair, &how);
    if (!err)
        err = pk_save_result(pair.sides[0], &saving, destination, how.listener);
    pk_pair_free(&pair);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct subtract_args *args = parsed;
    struct pk_destination destination;
    struct pk_error *err =
        pk_destination_take(&destination, args->output, &invocation->console->listener);
    if (!err)
        err = subtract(args, invocation, &destination);
    pk_destination_release(&destination);
    return err;
}

const struct pk_command pk_subtract_command = {
    .name = "subtract",
    .operands = "A B",
    .summary = "Take the counts of B from those of A.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .min_noperands = 2,
    .max_noperands = 2,
    .nreplaceable_operands = 1,
    .run = run,
};
