/* show.c - the show command. */
#include "base/output.h"
#include "cli/command.h"
#include "instr/read.h"
#include "view/instr_listing.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_YAML };

struct show_args {
    const char *output;
    struct pk_instr_listing instr;
    struct pk_number_list cutoffs;
    int format, kind;
    bool json;
};

static const struct show_args defaults = {.output = "-"};

static const struct pk_choice formats[] = {
    {"text", FORMAT_TEXT, "A listing (the default)."},
    {"json", FORMAT_JSON, "JSON; not for instrumentation profiles."},
    {"yaml", FORMAT_YAML, "YAML; not for instrumentation profiles."},
    {0},
};

#define ARG(member) PK_OPT_MEMBER(struct show_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write to FILE (default: standard output)."},
    {"all-functions", ARG(instr.all_functions), .help = "List every function."},
    {"function", "TEXT", ARG(instr.name_part), .help = "List the functions whose names hold TEXT."},
    {"topn", "N", ARG(instr.top_count), .help = "List the N functions with the largest counts."},
    {"detailed-summary", ARG(instr.detailed_summary),
     .help = "Say how few blocks make how much of the total count."},
    {"detailed-summary-cutoffs", "N,...", ARG(cutoffs),
     .help = "The shares for --detailed-summary, in millionths."},
    {"show-format", "FORMAT", ARG(format), .choices = formats, .help = "The form of the output."},
    {"json", ARG(json), .help = "The same as --show-format=json."},
    {"instr", ARG(kind), .help = "The input is an instrumentation profile (the default)."},
    {"counts", ARG(instr.counts), .help = "Give the counters of listed functions."},
    {"ic-targets", ARG(instr.values[PK_CALL_TARGETS]), .help = "Give their indirect-call targets."},
    {"memop-sizes", ARG(instr.values[PK_MEMOP_SIZES]),
     .help = "Give their memory-operation sizes."},
    {"show-vtables", ARG(instr.values[PK_VTABLES]), .help = "Give their vtables."},
    {"text", ARG(instr.as_text), .help = "Give them in the text profile format."},
    {"showcs", ARG(instr.context_sensitive), .help = "Show the context-sensitive records instead."},
    {"value-cutoff", "N", ARG(instr.value_cutoff),
     .help = "Leave out functions with no count of N or more."},
    {"list-below-cutoff", ARG(instr.names_below_cutoff), .help = "Name those functions instead."},
    {"covered", ARG(instr.covered_names), .help = "Only name the functions that ran."},
    {"binary-ids", ARG(instr.binary_ids), .help = "List the build ids of the profiled binaries."},
    {"profile-version", ARG(instr.version), .help = "Give the version of the file's format."},
    {"temporal-profile-traces", ARG(instr.traces), .help = "List the temporal traces."},
    {0},
};

static struct pk_error *show_instr(const struct show_args *args, const char *path,
                                   struct pk_namer *namer, struct pk_sink *sink)
{
    if (args->json || args->format != FORMAT_TEXT)
        return pk_errorf(PK_ERR_USAGE, "%s output is not supported for instr profiles",
                         args->json || args->format == FORMAT_JSON ? "JSON" : "YAML");
    struct pk_instr_listing listing = args->instr;
    listing.name_part = pk_if_given(listing.name_part);
    listing.cutoffs = args->cutoffs.numbers.items;
    listing.ncutoffs = args->cutoffs.numbers.count;
    struct pk_instr_profile profile = {0};
    struct pk_error *err = pk_instr_load(path, namer, &profile);
    if (!err)
        err = pk_list_instr(sink, &profile, &listing);
    pk_instr_free(&profile);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct show_args *args = parsed;
    if (!invocation->operands->count)
        return pk_errorf(PK_ERR_USAGE,
                         "the positional argument '<profdata-file>' is required unless "
                         "'--debug-info' is provided");
    const char *path = invocation->operands->items[0];
    if (pk_same_file(path, args->output))
        return pk_errorf(PK_ERR_USAGE,
                         "%s show: Input file name cannot be the same as the output "
                         "file name! The listing would replace %s",
                         invocation->program, path);
    if (args->instr.all_functions && pk_if_given(args->instr.name_part))
        pk_notef(&invocation->console->listener, PK_NOTE_WARNING,
                 "-function argument ignored: showing all functions");

    struct pk_output output;
    struct pk_error *err = pk_output_open(&output, args->output);
    if (err)
        return err;
    struct pk_names *names = pk_names_new();
    struct pk_namer *namer = pk_names_namer(names);
    err = pk_output_close(&output,
                          namer ? show_instr(args, path, namer, &output.sink) : pk_error_nomem());
    pk_names_free(names);
    return err;
}

const struct pk_command pk_show_command = {
    .name = "show",
    .operands = "FILE",
    .summary = "List what a profile holds.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = 1,
    .run = run,
};
