/* subtract.c - the subtract command. */
#include "analysis/compare/subtract.h"

#include "cli/command.h"
#include "cli/destination.h"
#include "cli/format_options.h"
#include "cli/sample_options.h"

struct subtract_args {
    const char *output, *release;
    struct pk_sample_args sample;
    struct pk_sample_write_options writing;
    int format, kind;
    bool only_new, sparse;
};

static const struct subtract_args defaults = {
    .output = "-",
    .format = PK_SAMPLE_EXTENSIBLE,
    .sample = PK_DEFAULT_SAMPLE_ARGS,
    .writing.gcc_version = PK_DEFAULT_GCC_VERSION,
};

#define ARG(member) PK_OPT_MEMBER(struct subtract_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write the result to FILE (default: standard output)."},
    {"only-new", ARG(only_new), .help = "Keep only what A ran and B never did. Implies --sparse."},
    {"sparse", ARG(sparse), .help = "Leave out functions with no count left."},
    PK_FORMAT_OPTIONS(ARG),
    {"llvm", "N", ARG(release),
     .help = "Write for LLVM release N (default: as merge would for A)."},
    PK_KIND_OPTIONS(ARG),
    PK_SAMPLE_OPTIONS(ARG),
    {0},
};

static struct pk_error *write_first(const struct subtract_args *args, const struct pk_pair *pair,
                                    const struct pk_subtraction *how, struct pk_sink *sink)
{
    if (pair->kind == PK_KIND_INSTR) {
        struct pk_error *err = pk_check_instr_format(args->format);
        if (!err)
            err = pk_instr_merge_finish(pair->merges[0], NULL, how->is_sparse, how->listener);
        return err ? err : pk_instr_merge_write(pair->merges[0], sink);
    }
    struct pk_sample_write_options writing = args->writing;
    writing.encoding = (enum pk_sample_encoding)args->format;
    writing.path = args->output;
    writing.summary_merges_contexts = args->sample.summary.merges_contexts;
    pk_warn_of_ignored_options(&writing, how->listener);
    return pk_sample_write(pair->samples[0], &writing, sink, how->listener);
}

static struct pk_error *subtract(const struct subtract_args *args,
                                 const struct pk_invocation *invocation,
                                 struct pk_destination *destination)
{
    const struct pk_subtraction how = {args->only_new, args->only_new || args->sparse,
                                       &invocation->console->listener};
    struct pk_target target = {.is_text = args->format == PK_SAMPLE_TEXT};
    struct pk_error *err = pk_chosen_release(args->release, invocation->program, &target.release);
    if (err)
        return err;
    const struct pk_pair_options reading = {.kind = (enum pk_kind)args->kind,
                                            .reading = pk_sample_read_options_of(&args->sample),
                                            .first_target = &target,
                                            .listener = how.listener};
    struct pk_pair pair;
    err = pk_read_operands(invocation, &reading, &pair);
    if (!err)
        err = pk_guard_inputs(&pair.inputs[1], args->output);
    if (!err && pair.inputs[0].list.count && pair.inputs[0].list.items[0].is_in_directory)
        err = pk_guard_inputs(&pair.inputs[0], args->output);
    if (!err)
        err = pk_destination_find(destination, &pair.inputs[0]);
    if (!err)
        err = pk_subtract(&pair, &how);
    if (!err)
        err = pk_destination_open(destination, target.is_text);
    if (!err)
        err = pk_destination_close(destination,
                                   write_first(args, &pair, &how, &destination->output.sink));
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
