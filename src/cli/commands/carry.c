/* carry.c - the carry command. */
#include "analysis/stale/carry.h"

#include "cli/fitting.h"
#include "cli/saving.h"

struct carry_args {
    const char *output, *patch;
    pk_word_list from, to;
    struct pk_fit_args fit;
    struct pk_input_args input;
    int encoding;
    bool json, is_quiet;
};

static const struct carry_args defaults = {
    .output = "-", .fit = PK_DEFAULT_FIT_ARGS, .input = PK_DEFAULT_INPUT_ARGS};

#define ARG(member) PK_OPT_MEMBER(struct carry_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write the carried profile to FILE (default: standard output)."},
    {"from", "BINARY", ARG(from),
     .help = "The build that was profiled, or last carried to. Repeat it for libraries."},
    {"to", "BINARY", ARG(to), .help = "A build of the new source. Repeat it for libraries."},
    {"patch", "FILE", ARG(patch),
     .help = "The unified diff from the old source to the new, or - for standard input."},
    {"text", ARG(encoding), .constant = PK_SAMPLE_TEXT,
     .help = "Write text (default: the format of the input)."},
    {"json", ARG(json), .help = "Report in JSON. It needs -o."},
    {"quiet", .letter = 'q', ARG(is_quiet), .help = "Report nothing."},
    {"fail-under", "PERCENT", ARG(fit.min_percent),
     .help = "Exit with status 2 if less than PERCENT of the counts is carried."},
    PK_FIT_LIST_OPTIONS(ARG),
    {"num-threads", "N", .letter = 'j', ARG(input.nthreads),
     .help = "Use N threads (default: one for each core). The result is the same."},
    {0},
};

static struct pk_error *check_args(const struct carry_args *args)
{
    if (!pk_count_given(&args->from) || !pk_count_given(&args->to))
        return pk_errorf(PK_ERR_USAGE, "give the old build as --from, and the new as --to");
    if (args->json && strcmp(args->output, "-") == 0)
        return pk_errorf(PK_ERR_USAGE, "--json writes to standard output, so the profile needs -o");
    return pk_check_percent(args->fit.min_percent);
}

static struct pk_save_options save_options_of(const struct carry_args *args,
                                              struct pk_sample_storage storage)
{
    struct pk_save_options saving = PK_DEFAULT_SAVE_OPTIONS;
    struct pk_sample_write_options *writing = &saving.writing;
    if (args->encoding)
        storage = (struct pk_sample_storage){.encoding = (enum pk_sample_encoding)args->encoding};
    writing->encoding = storage.encoding ? storage.encoding : writing->encoding;
    writing->gcc_version = storage.gcc_version ? storage.gcc_version : writing->gcc_version;
    writing->uses_md5 = storage.uses_md5;
    writing->is_partial = storage.is_partial;
    writing->compresses = storage.is_compressed;
    writing->writes_vtables = storage.has_vtables;
    writing->nthreads = args->input.nthreads;
    return saving;
}

/* It goes to standard output, unless the profile does. */
static struct pk_error *report(const struct carry_args *args, const struct pk_fit_report *shown,
                               const struct pk_listener *listener)
{
    if (strcmp(args->output, "-") == 0) {
        pk_notef(listener, PK_NOTE_REMARK, "carried %.1f%% of the counts",
                 pk_fit_percent(shown->fit));
        return NULL;
    }
    return pk_write_fit("-", "carry", shown, args->json, args->fit.width);
}

static struct pk_error *carry(const struct carry_args *args, const struct pk_invocation *invocation,
                              struct pk_profile *profile, struct pk_destination *destination)
{
    const struct pk_listener *listener = &invocation->console->listener;
    const struct pk_carrying how = {.binaries = {args->from.items, args->to.items},
                                    .nbinaries = {args->from.count, args->to.count},
                                    .patch_path = pk_if_given(args->patch),
                                    .nthreads = args->input.nthreads,
                                    .listener = listener};
    struct pk_outline outline;
    struct pk_profile *carried = NULL;
    struct pk_fit fit = {0};
    struct pk_error *err =
        pk_outline_init(&outline, profile, (struct pk_outline_options){.nthreads = how.nthreads});
    if (!err)
        err = pk_carry(&outline, &how, &carried, &fit);
    if (!err) {
        const struct pk_save_options saving = save_options_of(args, carried->samples->storage);
        err = pk_save_result(carried, &saving, destination, listener);
    }
    const struct pk_fit_report shown = {.fit = &fit,
                                        .outline = &outline,
                                        .profile = invocation->operands->items[0],
                                        .binaries = args->to.items,
                                        .nbinaries = args->to.count,
                                        .max_nrows = pk_fit_nrows(&args->fit, args->json),
                                        .is_carried = true};
    if (!err && !args->is_quiet)
        err = report(args, &shown, listener);
    if (!err)
        pk_gate_fit(&fit, args->fit.min_percent, invocation);
    pk_fit_free(&fit);
    pk_profile_free(carried);
    pk_outline_free(&outline);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct carry_args *args = parsed;
    struct pk_error *err = check_args(args);
    if (err)
        return err;
    struct pk_inputs inputs = {0};
    struct pk_profile *profile = NULL;
    struct pk_destination destination;
    invocation->console->has_standard_input = args->patch && strcmp(args->patch, "-") == 0;
    err = pk_destination_take(&destination, args->output, &invocation->console->listener);
    if (!err)
        err = pk_list_inputs(&args->input, invocation, &inputs);
    if (!err)
        err = pk_destination_find(&destination, &inputs);
    struct pk_load_options loading = PK_DEFAULT_LOAD_OPTIONS;
    loading.refuses_empty = true;
    if (!err)
        err = pk_load_inputs(&args->input, invocation, &inputs, loading, &profile);
    if (!err)
        err = carry(args, invocation, profile, &destination);
    pk_profile_free(profile);
    pk_destination_release(&destination);
    pk_inputs_free(&inputs);
    return err;
}

const struct pk_command pk_carry_command = {
    .name = "carry",
    .operands = "PROFILE",
    .summary = "Move a sample profile from old source to new.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .min_noperands = 1,
    .max_noperands = 1,
    .nreplaceable_operands = 1,
    .run = run,
};
