/* overlap.c - the overlap command. */
#include "view/json/overlap.h"
#include "cli/command.h"
#include "cli/loading.h"
#include "cli/sample_options.h"
#include "view/llvm/overlap_report.h"

struct overlap_args {
    const char *output;
    struct pk_overlap_selection selection;
    struct pk_sample_args sample;
    struct pk_input_args input;
    bool context_sensitive, json;
};

static const struct overlap_args defaults = {.output = "-",
                                             .selection.min_count = UINT64_MAX,
                                             .sample = PK_DEFAULT_SAMPLE_ARGS,
                                             .input = PK_DEFAULT_INPUT_ARGS};

#define ARG(member) PK_OPT_MEMBER(struct overlap_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write to FILE (default: standard output)."},
    {"function", "TEXT", ARG(selection.name_part),
     .help = "Also report each function whose name or context holds TEXT."},
    {"value-cutoff", "N", ARG(selection.min_count),
     .help = "Also report each function with a count of N or more in TEST."},
    {"similarity-cutoff", "N", ARG(selection.similarity_cutoff),
     .help = "For sample profiles, also report each function less similar than N millionths."},
    {"cs", ARG(context_sensitive),
     .help = "Compare the context-sensitive records of IR profiles instead."},
    {"json", ARG(json), .help = "Write JSON."},
    PK_PAIR_OPTIONS(ARG),
    PK_SAMPLE_OPTIONS(ARG),
    {0},
};

/* The report will say only that a sum is 0, as LLVM's does. */
static void warn_of_other_set(const struct pk_pair *pair, bool context_sensitive,
                              const struct pk_listener *listener)
{
    for (size_t side = 0; side < 2; side++)
        if (pk_pair_lacks(pair, side, context_sensitive))
            pk_notef(listener, PK_NOTE_WARNING, "%s has %s context-sensitive records; %s --cs",
                     pair->paths[side], context_sensitive ? "no" : "only",
                     context_sensitive ? "leave out" : "give");
}

static struct pk_error *read_pair(const struct overlap_args *args,
                                  const struct pk_invocation *invocation, struct pk_pair *pair)
{
    const struct pk_listener *listener = &invocation->console->listener;
    struct pk_load_options loading = PK_DEFAULT_LOAD_OPTIONS;
    loading.reading = pk_sample_read_options_of(&args->sample);
    loading.as_stored = true; /* LLVM reports in the order of the second file, repeats and all */
    struct pk_error *fault = pk_load_pair(&args->input, invocation, loading, NULL, pair);
    if (fault && fault->kind != PK_ERR_CONFLICT && pair->kind != PK_KIND_SAMPLE) {
        struct pk_error *err =
            pk_error_from(fault, "error in getting profile count sums: %s", fault->message);
        pk_error_free(fault);
        return err;
    }
    if (fault)
        return fault;
    fault = pk_pair_check(pair, PK_SAME_COUNTERS | PK_SAME_LAYOUT);
    if (!fault && pair->kind == PK_KIND_INSTR)
        warn_of_other_set(pair, args->context_sensitive, listener);
    if (!fault || !pair->sides[1]->instr)
        return fault;
    /* LLVM gives figures for any two kinds of instrumentation. */
    pk_notef(listener, PK_NOTE_WARNING, "%s; these figures mean little", fault->message);
    pk_error_free(fault);
    return NULL;
}

static struct pk_error *report(const struct overlap_args *args, const struct pk_pair *pair,
                               struct pk_sink *sink)
{
    struct pk_overlap_selection selection = args->selection;
    selection.name_part = pk_if_given(selection.name_part);
    if (pair->kind != PK_KIND_SAMPLE)
        return (args->json ? pk_put_instr_overlap_as_json : pk_report_instr_overlap)(
            sink, pair, &selection, args->context_sensitive);
    struct pk_selected_overlap overlap;
    struct pk_error *err =
        pk_select_sample_overlap(pair, &selection, &args->sample.summary, &overlap);
    if (!err && args->json)
        err = pk_put_sample_overlap_as_json(sink, pair, &overlap);
    else if (!err)
        pk_report_sample_overlap(sink, pair, &overlap);
    free(overlap.rows.items);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct overlap_args *args = parsed;
    struct pk_pair pair;
    struct pk_output output;
    struct pk_error *err = read_pair(args, invocation, &pair);
    if (!err)
        err = pk_output_open(&output, args->output);
    if (!err)
        err = pk_output_close(&output, report(args, &pair, &output.sink));
    pk_pair_free(&pair);
    return err;
}

const struct pk_command pk_overlap_command = {
    .name = "overlap",
    .operands = "BASE TEST",
    .summary = "Measure how much two profiles have in common.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .min_noperands = 2,
    .max_noperands = 2,
    .run = run,
};
