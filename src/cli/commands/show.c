/* show.c - the show command. */
#include "cli/heap_options.h"
#include "cli/loading.h"
#include "cli/sample_options.h"
#include "memprof/format/yaml_writer.h"
#include "view/json/contents.h"
#include "view/llvm/debug_info_listing.h"
#include "view/llvm/instr_listing.h"
#include "view/llvm/sample_listing.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_YAML };

struct show_args {
    const char *output;
    struct pk_input_args input;
    struct pk_instr_listing instr;
    struct pk_number_list cutoffs;
    struct pk_heap_thresholds thresholds;
    int format;
    struct pk_sample_args sample;
    bool json, hot_functions, symbols, sections, composite_types;
};

static const struct show_args defaults = {.output = "-",
                                          .input = PK_DEFAULT_INPUT_ARGS,
                                          .thresholds = PK_DEFAULT_HEAP_THRESHOLDS,
                                          .sample = PK_DEFAULT_SAMPLE_ARGS};

static const struct pk_choice formats[] = {
    {"text", FORMAT_TEXT, "A listing (the default)."},
    {"json", FORMAT_JSON, "JSON. With --sample it is LLVM's, which has no contexts."},
    {"yaml", FORMAT_YAML, "YAML, for --debug-info. A heap profile is always YAML."},
    {0},
};

#define ARG(member) PK_OPT_MEMBER(struct show_args, member)
#define THRESHOLD(member) ARG(thresholds.member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write to FILE (default: standard output)."},
    {"all-functions", ARG(instr.all_functions), .help = "List every function."},
    {"function", "TEXT", ARG(instr.name_part),
     .help = "List the functions whose names hold TEXT. In a sample profile, TEXT is a whole name "
             "or a [context]."},
    {"topn", "N", ARG(instr.top_count), .help = "List the N functions with the largest counts."},
    {"detailed-summary", ARG(instr.detailed_summary),
     .help = "Say how few blocks make how much of the total count."},
    {"detailed-summary-cutoffs", "N,...", ARG(cutoffs),
     .help = "The shares for --detailed-summary, in millionths."},
    {"show-format", "FORMAT", ARG(format), .choices = formats, .help = "The form of the output."},
    {"json", ARG(json), .help = "The same as --show-format=json."},
    PK_KIND_OPTIONS(ARG),
    {"memory", ARG(input.kind), .constant = PK_KIND_HEAP,
     .help = "Show MemProf data (default: if the file is raw MemProf or YAML)."},
    PK_INPUT_OPTIONS(ARG),
    PK_HEAP_OPTIONS(THRESHOLD),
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
    {"hot-func-list", ARG(hot_functions), .help = "List the hot functions."},
    {"show-prof-sym-list", ARG(symbols), .help = "List the functions that its binary has."},
    {"show-sec-info-only", ARG(sections),
     .help = "Only list the sections of an extensible binary file."},
    {"show-composite-info-only", ARG(composite_types), .is_hidden = true,
     .help = "Only list the types in a composite profile, which no format before 105 can be."},
    PK_SAMPLE_OPTIONS(ARG),
    {0},
};

static bool wants_json(const struct show_args *args)
{
    return args->json || args->format == FORMAT_JSON;
}

static const char *chosen_name(const struct show_args *args)
{
    return args->instr.all_functions ? NULL : pk_if_given(args->instr.name_part);
}

static struct pk_error *show_instr(const struct show_args *args,
                                   const struct pk_instr_profile *profile, struct pk_sink *sink)
{
    if (!wants_json(args) && args->format == FORMAT_YAML)
        return pk_errorf(PK_ERR_USAGE, "YAML output is not supported for instr profiles");
    struct pk_instr_listing listing = args->instr;
    listing.name_part = pk_if_given(listing.name_part);
    listing.cutoffs = args->cutoffs.numbers.items;
    listing.ncutoffs = args->cutoffs.numbers.count;
    const struct pk_summary_settings *summary = &args->sample.summary;
    listing.hot_functions = args->hot_functions;
    listing.hot_share = summary->hot_cutoff;
    listing.hot_count = summary->hot_count == PK_COUNT_NOT_GIVEN ? NULL : &summary->hot_count;
    if (!wants_json(args))
        return pk_list_instr(sink, profile, &listing);
    return pk_put_instr_as_json(sink, profile, chosen_name(args)) ? NULL : pk_error_nomem();
}

static bool wants_llvms_json(const struct show_args *args)
{
    return wants_json(args) && args->input.kind == PK_KIND_SAMPLE;
}

static struct pk_error *show_samples(const struct show_args *args,
                                     struct pk_sample_profile *profile, struct pk_sink *sink,
                                     const struct pk_listener *listener)
{
    const struct pk_sample_listing listing = {
        .function = chosen_name(args),
        .as_json = wants_llvms_json(args),
        .symbols = args->symbols,
        .detailed_summary = args->instr.detailed_summary,
        .hot_functions = args->hot_functions,
        .top_count = args->instr.top_count,
        .summary_merges_contexts = args->sample.summary.merges_contexts,
    };
    if (!wants_json(args) && args->format == FORMAT_YAML)
        return pk_errorf(PK_ERR_USAGE, "YAML output is not supported for sample profiles");
    if (wants_json(args) && !listing.as_json)
        return pk_put_samples_as_json(sink, profile, listing.function) ? NULL : pk_error_nomem();
    if (args->composite_types && args->sections)
        return pk_errorf(
            PK_ERR_USAGE,
            "-show-sec-info-only and -show-composite-info-only cannot be used together");
    if (args->composite_types) { /* every format that profkit reads is older than those */
        pk_notef(listener, PK_NOTE_WARNING, "no composite profile section; nothing to show");
        return NULL;
    }
    if (args->sections) {
        pk_notef(listener, PK_NOTE_WARNING,
                 "-show-sec-info-only is only supported for sample profile in "
                 "extbinary format and is ignored for other formats.");
        return NULL;
    }
    if (listing.as_json && listing.function)
        return pk_errorf(PK_ERR_USAGE,
                         "the JSON format is supported only when all functions are to be printed");
    return pk_list_samples(sink, profile, &listing);
}

static struct pk_error *show_heap(const struct show_args *args, struct pk_profile *profile,
                                  struct pk_sink *sink)
{
    if (!wants_json(args))
        return pk_list_heap(sink, profile->heap, profile->stacks, &args->thresholds,
                            args->input.nthreads)
                   ? NULL
                   : pk_error_nomem();
    struct pk_map names = {0};
    bool ok =
        pk_name_frames(profile->stacks, pk_names_namer(profile->shared->functions.names), &names);
    if (ok)
        pk_put_heap_as_json(sink, profile->heap, profile->stacks, &names, chosen_name(args));
    pk_map_free(&names);
    return ok ? NULL : pk_error_nomem();
}

static struct pk_error *show_debug_info(const struct show_args *args, const char *path,
                                        struct pk_sink *sink, const struct pk_listener *listener)
{
    const struct pk_debug_info_listing listing = {args->format == FORMAT_YAML, args->symbols,
                                                  args->instr.detailed_summary};
    const struct pk_binary_reading how = {PK_BY_DEBUG_INFO, args->input.correlation.max_nwarnings,
                                          .wants_sources = listing.as_yaml || wants_json(args)};
    struct pk_profiled_binary binary;
    struct pk_error *err = pk_read_profiled_binary(&binary, path, how);
    pk_tell_warnings(&binary, listener);
    if (!err && wants_json(args))
        pk_put_counter_variables_as_json(sink, &binary);
    else if (!err && !pk_list_debug_info(sink, &binary, listing))
        err = pk_error_nomem();
    pk_profiled_binary_free(&binary);
    return err;
}

/*
 * They are a matter of the file, and are listed even if they cannot be read. False if it has none.
 */
static bool show_sections(const struct show_args *args, struct pk_inputs *inputs,
                          struct pk_sink *sink, struct pk_error **err)
{
    if (!args->sections || args->composite_types || inputs->list.count != 1 ||
        args->format == FORMAT_YAML || wants_json(args) != wants_llvms_json(args) ||
        (args->input.kind && args->input.kind != PK_KIND_SAMPLE))
        return false;
    struct pk_file file = {0};
    *err = pk_inputs_hold_pipes(inputs);
    if (!*err)
        *err = pk_input_borrow(inputs->list.items, &file);
    bool has_sections = !*err && pk_encoding_of_sample(&file) == PK_SAMPLE_EXTENSIBLE;
    if (has_sections)
        *err = pk_list_sections(sink, &file);
    pk_file_close(&file);
    return has_sections || *err;
}

static struct pk_error *show_profile(const struct show_args *args,
                                     const struct pk_invocation *invocation,
                                     struct pk_inputs *inputs, struct pk_sink *sink)
{
    struct pk_load_options loading = PK_DEFAULT_LOAD_OPTIONS;
    loading.as_stored = loading.refuses_empty = loading.heap.wants_full_schema = true;
    loading.reading = pk_sample_read_options_of(&args->sample);
    struct pk_profile *profile;
    struct pk_error *err = pk_load_inputs(&args->input, invocation, inputs, loading, &profile);
    if (!err && profile->samples)
        err = show_samples(args, profile->samples, sink, &invocation->console->listener);
    else if (!err && profile->heap &&
             (args->input.kind ? args->input.kind == PK_KIND_HEAP : !profile->instr->records.count))
        err = show_heap(args, profile, sink);
    else if (!err)
        err = show_instr(args, profile->instr, sink);
    pk_profile_free(profile);
    return err;
}

static struct pk_error *show_inputs(const struct show_args *args,
                                    const struct pk_invocation *invocation, struct pk_sink *sink)
{
    struct pk_inputs inputs = {0};
    struct pk_error *err = pk_list_operands(&args->input, invocation, &inputs);
    if (!err && !show_sections(args, &inputs, sink, &err))
        err = show_profile(args, invocation, &inputs, sink);
    pk_inputs_free(&inputs);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct show_args *args = parsed;
    const pk_word_list *binaries = &args->input.correlation.debug_infos;
    bool has_inputs = invocation->operands->count || pk_count_given(&args->input.lists);
    if (!has_inputs && !pk_count_given(binaries))
        return pk_errorf(PK_ERR_USAGE,
                         "the positional argument '<profdata-file>' is required unless "
                         "'--debug-info' is provided");
    if (!has_inputs && binaries->count > 1)
        return pk_errorf(PK_ERR_USAGE, "without a profile, --debug-info shows one binary, not %zu",
                         binaries->count);
    if (args->instr.all_functions && pk_if_given(args->instr.name_part))
        pk_notef(&invocation->console->listener, PK_NOTE_WARNING,
                 "-function argument ignored: showing all functions");

    struct pk_output output;
    struct pk_error *err = pk_output_open(&output, args->output);
    if (err)
        return err;
    return pk_output_close(&output, has_inputs
                                        ? show_inputs(args, invocation, &output.sink)
                                        : show_debug_info(args, binaries->items[0], &output.sink,
                                                          &invocation->console->listener));
}

const struct pk_command pk_show_command = {
    .name = "show",
    .operands = "FILE|DIRECTORY...",
    .summary = "List what a profile holds, or with --debug-info alone a binary's counters.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
