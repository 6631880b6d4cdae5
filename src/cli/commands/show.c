/* show.c - the show command. */
#include "cli/command.h"
#include "cli/format_options.h"
#include "cli/heap_options.h"
#include "cli/sample_options.h"
#include "instr/format/read.h"
#include "instr/wording.h"
#include "io/output.h"
#include "memprof/format/read.h"
#include "memprof/format/yaml_writer.h"
#include "view/json/contents.h"
#include "view/llvm/debug_info_listing.h"
#include "view/llvm/instr_listing.h"
#include "view/llvm/sample_listing.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_YAML };

struct show_args {
    const char *output, *debug_info;
    uint32_t max_nwarnings;
    struct pk_instr_listing instr;
    struct pk_number_list cutoffs;
    pk_word_list profiled_binaries;
    struct pk_heap_options heap;
    int format, kind;
    struct pk_sample_args sample;
    bool json, hot_functions, symbols, sections, composite_types;
};

static const struct show_args defaults = {.output = "-",
                                          .max_nwarnings = PK_DEFAULT_MAX_CORRELATION_WARNINGS,
                                          .heap.thresholds = PK_DEFAULT_HEAP_THRESHOLDS,
                                          .sample = PK_DEFAULT_SAMPLE_ARGS};

static const struct pk_choice formats[] = {
    {"text", FORMAT_TEXT, "A listing (the default)."},
    {"json", FORMAT_JSON, "JSON. With --sample it is LLVM's, which has no contexts."},
    {"yaml", FORMAT_YAML, "YAML, for --debug-info. A heap profile is always YAML."},
    {0},
};

#define ARG(member) PK_OPT_MEMBER(struct show_args, member)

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
    {"memory", ARG(kind), .constant = PK_KIND_HEAP,
     .help = "Show MemProf data (default: if the file is raw MemProf or YAML)."},
    PK_HEAP_OPTIONS(ARG),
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
    {"debug-info", "BINARY", ARG(debug_info),
     .help = "Instead of a profile, show the counters that the DWARF of BINARY describes."},
    {"max-debug-info-correlation-warnings", "N", ARG(max_nwarnings),
     .help = "Warn of at most N of its functions, or of all for 0 (default: 5)."},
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

static struct pk_error *show_instr(const struct show_args *args, const struct pk_file *file,
                                   struct pk_sink *sink)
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
    struct pk_names *names = pk_names_new();
    struct pk_namer *namer = pk_names_namer(names);
    struct pk_instr_profile profile = {0};
    struct pk_error *err = namer ? pk_instr_read_one(file, namer, &profile) : pk_error_nomem();
    if (!err && !wants_json(args))
        err = pk_list_instr(sink, &profile, &listing);
    else if (!err && !pk_put_instr_as_json(sink, &profile, chosen_name(args)))
        err = pk_error_nomem();
    pk_instr_free(&profile);
    pk_names_free(names);
    return err;
}

/* With no listing, only reads the file. */
static struct pk_error *list_samples(const struct show_args *args, const struct pk_file *file,
                                     const struct pk_sample_listing *listing, struct pk_sink *sink)
{
    struct pk_functions functions;
    struct pk_sample_reader reader = {0};
    struct pk_sample_profile *profile = pk_sample_new(&functions);
    bool ok = pk_functions_init(&functions) && profile &&
              pk_sample_reader_init(&reader, &functions, pk_sample_read_options_of(&args->sample));
    struct pk_error *err = ok ? pk_sample_read(&reader, file, profile) : pk_error_nomem();
    pk_sample_reader_free(&reader);
    if (!err)
        err = pk_functions_check(&functions);
    if (!err && listing && listing->as_json == wants_json(args))
        err = pk_list_samples(sink, profile, listing);
    else if (!err && listing && !pk_put_samples_as_json(sink, profile, listing->function))
        err = pk_error_nomem();
    pk_sample_free(profile);
    pk_functions_free(&functions);
    return err;
}

/*
 * Every format that profkit reads is older than composite sections, so this only checks the file.
 */
static struct pk_error *show_composite_types(const struct show_args *args,
                                             const struct pk_file *file,
                                             const struct pk_listener *listener)
{
    if (args->sections)
        return pk_errorf(
            PK_ERR_USAGE,
            "-show-sec-info-only and -show-composite-info-only cannot be used together");
    struct pk_error *err = list_samples(args, file, NULL, NULL);
    if (!err)
        pk_notef(listener, PK_NOTE_WARNING, "no composite profile section; nothing to show");
    return err;
}

static struct pk_error *show_samples(const struct show_args *args, const struct pk_file *file,
                                     struct pk_sink *sink, const struct pk_listener *listener)
{
    const struct pk_sample_listing listing = {
        .function = chosen_name(args),
        .as_json = wants_json(args) && args->kind == PK_KIND_SAMPLE,
        .symbols = args->symbols,
        .detailed_summary = args->instr.detailed_summary,
        .hot_functions = args->hot_functions,
        .top_count = args->instr.top_count,
        .summary_merges_contexts = args->sample.summary.merges_contexts,
    };
    if (!wants_json(args) && args->format == FORMAT_YAML)
        return pk_errorf(PK_ERR_USAGE, "YAML output is not supported for sample profiles");
    if (wants_json(args) && !listing.as_json)
        return list_samples(args, file, &listing, sink);
    if (args->composite_types)
        return show_composite_types(args, file, listener);
    enum pk_sample_encoding encoding = pk_encoding_of_sample(file);
    if (args->sections && encoding == PK_SAMPLE_EXTENSIBLE)
        return pk_list_sections(sink, file);
    if (args->sections && encoding != PK_NOT_A_SAMPLE_PROFILE) {
        pk_notef(listener, PK_NOTE_WARNING,
                 "-show-sec-info-only is only supported for sample profile in "
                 "extbinary format and is ignored for other formats.");
        return NULL;
    }
    if (listing.as_json && listing.function)
        return pk_errorf(PK_ERR_USAGE,
                         "the JSON format is supported only when all functions are to be printed");
    return list_samples(args, file, &listing, sink);
}

static struct pk_error *read_heap(const struct pk_heap_reader *reader, const struct pk_file *file,
                                  struct pk_heap_profile *heap)
{
    if (pk_is_heap(file))
        return pk_read_heap_file(reader, file, heap);
    if (!pk_is_indexed(file))
        return pk_errorf(PK_ERR_MALFORMED,
                         "%s: " PK_SAY_BAD_MAGIC ": it does not begin as a raw MemProf, "
                         "YAML or indexed profile does (offset 0)",
                         file->path);
    struct pk_instr_profile counters = {0};
    struct pk_error *err = pk_instr_read_one(file, reader->namer, &counters);
    if (!err)
        err =
            counters.origin.flags & PK_FLAG_MEMPROF
                ? pk_read_heap_section(reader, file, counters.heap_offset, heap)
                : pk_errorf(PK_ERR_USAGE, "%s: the profile has no MemProf data; leave out --memory",
                            file->path);
    pk_instr_free(&counters);
    return err;
}

static struct pk_error *show_heap(const struct show_args *args, const struct pk_file *file,
                                  struct pk_sink *sink, const struct pk_listener *listener)
{
    struct pk_heap_stacks stacks = {0};
    struct pk_heap_profile heap = {0};
    struct pk_names *names = pk_names_new();
    const struct pk_heap_reader reader = {
        &stacks,
        pk_symbolizer_new(args->profiled_binaries.items, pk_count_given(&args->profiled_binaries),
                          &stacks, 0),
        pk_names_namer(names), PK_FULL_SCHEMA, .keeps_histograms = true};
    struct pk_error *err =
        reader.symbolizer && reader.namer ? read_heap(&reader, file, &heap) : pk_error_nomem();
    if (!err)
        pk_symbolizer_warn(reader.symbolizer, listener);
    struct pk_map named = {0};
    if (!err && !(wants_json(args) ? pk_name_frames(&stacks, reader.namer, &named)
                                   : pk_list_heap(sink, &heap, &stacks, &args->heap.thresholds)))
        err = pk_error_nomem();
    if (!err && wants_json(args))
        pk_put_heap_as_json(sink, &heap, &stacks, &named, chosen_name(args));
    pk_map_free(&named);
    pk_heap_free(&heap);
    pk_symbolizer_free(reader.symbolizer);
    pk_heap_stacks_free(&stacks);
    pk_names_free(names);
    return err;
}

static struct pk_error *show_debug_info(const struct show_args *args, const char *path,
                                        struct pk_sink *sink, const struct pk_listener *listener)
{
    const struct pk_debug_info_listing listing = {args->format == FORMAT_YAML, args->symbols,
                                                  args->instr.detailed_summary};
    const struct pk_binary_reading how = {PK_BY_DEBUG_INFO, args->max_nwarnings,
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

static struct pk_error *show_file(const struct show_args *args, const char *path,
                                  struct pk_sink *sink, const struct pk_listener *listener)
{
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err)
        return err;
    if (args->kind ? args->kind == PK_KIND_HEAP : pk_is_heap(&file))
        err = show_heap(args, &file, sink, listener);
    else if ((args->kind ? args->kind : (int)pk_kind_of(&file)) == PK_KIND_SAMPLE)
        err = show_samples(args, &file, sink, listener);
    else
        err = show_instr(args, &file, sink);
    pk_file_close(&file);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct show_args *args = parsed;
    const char *binary = pk_if_given(args->debug_info);
    if (!binary && !invocation->operands->count)
        return pk_errorf(PK_ERR_USAGE,
                         "the positional argument '<profdata-file>' is required unless "
                         "'--debug-info' is provided");
    const char *path = binary ? binary : invocation->operands->items[0];
    if (args->instr.all_functions && pk_if_given(args->instr.name_part))
        pk_notef(&invocation->console->listener, PK_NOTE_WARNING,
                 "-function argument ignored: showing all functions");

    struct pk_output output;
    struct pk_error *err = pk_output_open(&output, args->output);
    return err ? err
               : pk_output_close(&output,
                                 (binary ? show_debug_info : show_file)(
                                     args, path, &output.sink, &invocation->console->listener));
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
