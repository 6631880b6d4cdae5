/* merge.c - the merge command. */
#include <stdio.h>
#include <time.h>

#include "cli/command.h"
#include "cli/correlation_options.h"
#include "cli/destination.h"
#include "cli/format_options.h"
#include "cli/heap_options.h"
#include "cli/sample_options.h"
#include "instr/merge/merge.h"
#include "instr/merge/salvage.h"
#include "profile/normalize.h"
#include "profile/supplement.h"
#include "sample/merge/merge.h"
#include "sample/passes/reshape.h"

struct merge_args {
    const char *output, *input_list, *remapping, *keep_pattern, *drop_pattern, *release;
    pk_word_list weighted_inputs;
    int format, failure_mode, kind;
    uint32_t nthreads;
    uint64_t max_ntraces, max_trace_length;
    bool sparse, lists_inputs, keeps_vtable_names, previous_version, normalizes, salvages;
    const char *supplement_path;
    struct pk_supplement_options supplement;
    struct pk_correlation_args correlation;
    pk_word_list profiled_binaries;
    struct pk_heap_options heap;
    int heap_version;
    /* For sample profiles: */
    struct pk_sample_args sample;
    struct pk_sample_write_options writing;
    struct pk_cold_policy cold;
    const char *symbol_list;
    int layout;
    bool drops_symbols, copies_to_base;
};

static const struct merge_args defaults = {
    .output = "-",
    .format = PK_SAMPLE_EXTENSIBLE,
    .failure_mode = PK_FAIL_IF_ANY_IS_BAD,
    .max_ntraces = PK_DEFAULT_MAX_NTRACES,
    .max_trace_length = PK_DEFAULT_MAX_TRACE_LENGTH,
    .supplement = {.max_zero_share = 0.7, .min_ncounts = 10},
    .correlation.max_nwarnings = PK_DEFAULT_MAX_CORRELATION_WARNINGS,
    .heap.thresholds = PK_DEFAULT_HEAP_THRESHOLDS,
    .heap_version = -1, /* which has no format */
    .sample = PK_DEFAULT_SAMPLE_ARGS,
    .writing.gcc_version = PK_DEFAULT_GCC_VERSION,
    .cold.nframes = 1,
};

static const struct pk_choice failure_modes[] = {
    {"any", PK_FAIL_IF_ANY_IS_BAD, "Fail if any input is bad (the default)."},
    {"all", PK_FAIL_IF_ALL_ARE_BAD, "Fail only if every input is bad."},
    {"warn", PK_FAIL_NEVER, "Never fail for a bad input."},
    {0},
};

static const struct pk_choice layouts[] = {
    {"nest", PK_LAYOUT_NEST, "Make each context an inlinee of its caller."},
    {"flat", PK_LAYOUT_FLAT, "Leave one profile for each function."},
    {0},
};

static const struct pk_choice heap_versions[] = {
    {"0", 0, "For LLVM 15 to 19 (the default if the inputs are from LLVM 18 or earlier)."},
    {"1", 1, "For LLVM 19 only."},
    {"2", 2, "For LLVM 19 and later; much larger."},
    {"3", 3, "For LLVM 19 and later (the default, unless the inputs need 0 or 4)."},
    {"4", 4, "For LLVM 21 and later: adds a summary, callees and data accesses."},
    {0},
};

#define ARG(member) PK_OPT_MEMBER(struct merge_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write the merged profile to FILE (default: standard output)."},
    {"input-files", "LIST", .letter = 'f', ARG(input_list),
     .help = "Also merge the files in LIST, which has FILE or WEIGHT,FILE on each line."},
    {"weighted-input", "WEIGHT,FILE", ARG(weighted_inputs),
     .help = "Also merge FILE, with its counts multiplied by WEIGHT, such as 10 or 0.25."},
    {"normalize", ARG(normalizes),
     .help = "Give every input the same total, before its weight. Front-end counts get the nearest "
             "whole factor."},
    {"failure-mode", "MODE", ARG(failure_mode), .choices = failure_modes,
     .help = "What bad inputs do. One that is dropped adds nothing."},
    {"salvage", ARG(salvages),
     .help = "Count what is provably whole in damaged raw files, and drop other bad inputs."},
    {"num-threads", "N", .letter = 'j', ARG(nthreads),
     .help = "Use N threads (default: one for each core). The result is the same."},
    {"function", "REGEX", ARG(keep_pattern), .help = "Keep only functions that match REGEX."},
    {"no-function", "REGEX", ARG(drop_pattern), .help = "Leave out functions that match REGEX."},
    {"remapping-file", "FILE", .letter = 'r', ARG(remapping),
     .help = "Rename functions by FILE, which has OLD NEW on each line."},
    PK_FORMAT_OPTIONS(ARG),
    PK_KIND_OPTIONS(ARG),
    {"llvm", "N", ARG(release),
     .help = "Write for LLVM release N, as PROFKIT_LLVM=N also does (default: for the oldest "
             "compiler that could have written the inputs)."},
    {"sparse", ARG(sparse), .help = "Leave out functions that never ran."},
    {"keep-vtable-symbols", ARG(keeps_vtable_names), .help = "Keep the names of vtables."},
    {"temporal-profile-trace-reservoir-size", "N", ARG(max_ntraces),
     .help = "Keep at most N temporal traces (default: 100)."},
    {"temporal-profile-max-trace-length", "N", ARG(max_trace_length),
     .help = "Keep the first N functions of each trace (default: 10000)."},
    PK_CORRELATION_OPTIONS(ARG),
    PK_HEAP_OPTIONS(ARG),
    {"memprof-version", "N", ARG(heap_version), .choices = heap_versions,
     .help = "The version of the MemProf section."},
    {"memprof-full-schema", ARG(heap.wants_full_schema), .is_hidden = true,
     .help = "Keep every MemProf field, not just the four that compilers use."},
    {"memprof-random-hotness", ARG(heap.invents_hotness), .is_hidden = true,
     .help = "Make each allocation cold or not at random, to test a compiler."},
    {"memprof-random-hotness-seed", "N", ARG(heap.seed), .is_hidden = true,
     .help = "The seed for that (default: 0, for the time of day)."},
    {"supplement-instr-with-sample", "FILE", ARG(supplement_path),
     .help = "Warm the cold functions that ran in the sample profile FILE."},
    {"zero-counter-threshold", "SHARE", ARG(supplement.max_zero_share), .is_hidden = true,
     .help = "Mark rather than scale a function with a larger share of zeros (default: 0.7)."},
    {"suppl-min-size-threshold", "N", ARG(supplement.min_ncounts), .is_hidden = true,
     .help = "Supplement no function with fewer than N counters (default: 10)."},
    {"instr-prof-cold-threshold", "N", ARG(supplement.cold_count), .is_hidden = true,
     .help = "Supplement only functions with no count above N (default: by the summary)."},
    {"write-prev-version", ARG(previous_version), .is_hidden = true,
     .help = "Write indexed version 11."},
    {"dump-input-file-list", ARG(lists_inputs), .is_hidden = true,
     .help = "List the inputs with their weights, and stop."},
    {"convert-sample-profile-layout", "LAYOUT", ARG(layout), .choices = layouts,
     .help = "Reshape a sample profile."},
    {"generate-merged-base-profiles", ARG(copies_to_base), .is_hidden = true,
     .help = "When nesting, also add each inlinee to its function's own profile."},
    {"sample-merge-cold-context", ARG(cold.merges),
     .help = "Merge cold contexts that end in the same frames."},
    {"sample-frame-depth-for-cold-context", "N", ARG(cold.nframes),
     .help = "The frames that a merged cold context keeps (default: 1)."},
    {"sample-trim-cold-context", ARG(cold.trims), .help = "Leave out cold contexts."},
    {"output-size-limit", "BYTES", ARG(writing.max_nbytes),
     .help = "Leave out the coldest functions until a sample profile fits."},
    {"use-md5", ARG(writing.uses_md5), .help = "In --extbinary samples, store the MD5s of names."},
    {"compress-all-sections", ARG(writing.compresses), .help = "Compress --extbinary samples."},
    {"gen-partial-profile", ARG(writing.is_partial), .is_hidden = true,
     .help = "Tell the compiler that functions without samples need not be cold."},
    {"split-layout", ARG(writing.splits_layout), .is_hidden = true,
     .help = "Store the functions that have no inlinees apart from the others."},
    {"prof-sym-list", "FILE", ARG(symbol_list), .is_hidden = true,
     .help = "Add the names in FILE to the list of functions that the profiled binary has."},
    {"drop-profile-symbol-list", ARG(drops_symbols), .is_hidden = true,
     .help = "Leave out the inputs' own such lists."},
    PK_SAMPLE_OPTIONS(ARG),
    {0},
};

static enum pk_failure_mode failure_mode_of(const struct merge_args *args)
{
    bool is_relaxed = args->salvages && args->failure_mode == PK_FAIL_IF_ANY_IS_BAD;
    return is_relaxed ? PK_FAIL_IF_ALL_ARE_BAD : (enum pk_failure_mode)args->failure_mode;
}

static struct pk_error *collect_inputs(const struct merge_args *args,
                                       const struct pk_invocation *invocation,
                                       struct pk_inputs *inputs)
{
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < invocation->operands->count; i++)
        err = pk_inputs_add(inputs, pk_text_of(invocation->operands->items[i]));
    for (size_t i = 0; !err && i < args->weighted_inputs.count; i++)
        err = pk_inputs_add_weighted(inputs, pk_text_of(args->weighted_inputs.items[i]));
    if (!err && pk_if_given(args->input_list))
        err = pk_inputs_add_listed(inputs, args->input_list);
    if (!err && !inputs->list.count)
        err = pk_errorf(PK_ERR_USAGE, "no input files specified. See %s merge -help",
                        invocation->program);
    return err;
}

static struct pk_error *check_supplemented(const struct merge_args *args,
                                           const struct pk_inputs *inputs)
{
    if (args->kind == PK_KIND_SAMPLE || inputs->kind == PK_KIND_SAMPLE)
        return pk_errorf(PK_ERR_USAGE,
                         "-supplement-instr-with-sample can only work with -instr. The sample "
                         "profile is the option's value, and the other is the input");
    if (inputs->list.count != 1)
        return pk_errorf(PK_ERR_USAGE,
                         "expect one input to be an instr profile: there are %zu; merge them first",
                         inputs->list.count);
    if (inputs->list.items[0].weight.numerator != inputs->list.items[0].weight.denominator)
        return pk_errorf(PK_ERR_USAGE,
                         "expect instr profile doesn't have weight: merge %s with its weight first",
                         inputs->list.items[0].path);
    return NULL;
}

static struct pk_error *supplement(const struct merge_args *args, struct pk_instr_merge *merge,
                                   const struct pk_listener *listener)
{
    struct pk_supplement_options settings = args->supplement;
    settings.merges_contexts = args->sample.summary.merges_contexts;
    settings.pseudo_form = pk_instr_merge_pseudo_form(merge);
    settings.listener = listener;
    const struct pk_sample_merge_options reading = {
        .reading = pk_sample_read_options_of(&args->sample), .listener = listener};
    struct pk_inputs inputs = {0};
    struct pk_functions functions;
    struct pk_sample_profile *samples = NULL;
    struct pk_error *err = pk_functions_init(&functions)
                               ? pk_inputs_add(&inputs, pk_text_of(args->supplement_path))
                               : pk_error_nomem();
    if (!err && !inputs.list.count)
        err = pk_errorf(PK_ERR_USAGE, "%s: the directory holds no sample profile",
                        args->supplement_path);
    if (!err)
        err = pk_guard_inputs(&inputs, args->output);
    if (!err)
        err = pk_sample_merge(&inputs, &reading, &functions, &samples);
    if (!err && !pk_supplement(pk_instr_merge_profile(merge), samples, &settings))
        err = pk_error_nomem();
    pk_sample_free(samples);
    pk_functions_free(&functions);
    pk_inputs_free(&inputs);
    return err;
}

static struct pk_heap_options heap_options_of(const struct merge_args *args,
                                              const struct pk_listener *listener)
{
    struct pk_heap_options heap = args->heap;
    heap.binaries = args->profiled_binaries.items;
    heap.nbinaries = pk_count_given(&args->profiled_binaries);
    if (heap.invents_hotness) {
        heap.seed = heap.seed ? heap.seed : (unsigned)time(NULL);
        pk_notef(listener, PK_NOTE_REMARK, "random hotness seed = %u", heap.seed);
    }
    return heap;
}

static struct pk_error *merge_instr(const struct merge_args *args,
                                    const struct pk_invocation *invocation,
                                    const struct pk_inputs *inputs, const struct pk_filter *filter,
                                    struct pk_correlator *correlator,
                                    struct pk_destination *destination)
{
    const struct pk_heap_options heap = heap_options_of(args, &invocation->console->listener);
    struct pk_instr_merge_options settings = {
        .target = {.is_text = args->format == PK_SAMPLE_TEXT,
                   .previous_version = args->previous_version,
                   .heap_format = pk_heap_format((uint64_t)args->heap_version)},
        .failure_mode = failure_mode_of(args),
        .nthreads = args->nthreads,
        .remapping_path = pk_if_given(args->remapping),
        .correlator = correlator,
        .heap = &heap,
        .keeps_vtable_names = args->keeps_vtable_names,
        .max_ntraces = args->max_ntraces,
        .max_trace_length = args->max_trace_length,
        .listener = &invocation->console->listener,
    };
    if (pk_if_given(args->supplement_path))
        settings.failure_mode = PK_FAIL_WITH_THE_FAULT;
    struct pk_instr_merge *merge = NULL;
    struct pk_error *err = pk_check_instr_format(args->format);
    if (!err)
        err = pk_chosen_release(args->release, invocation->program, &settings.target.release);
    if (!err)
        err = pk_instr_merge(inputs, &settings, &merge);
    if (!err && pk_if_given(args->supplement_path))
        err = supplement(args, merge, settings.listener);
    pk_console_clear_progress(invocation->console);
    if (!err)
        err = pk_instr_merge_finish(merge, filter, args->sparse, settings.listener);
    if (!err)
        err = pk_destination_open(destination, args->format == PK_SAMPLE_TEXT);
    if (!err)
        err = pk_destination_close(destination,
                                   pk_instr_merge_write(merge, &destination->output.sink));
    pk_instr_merge_free(merge);
    return err;
}

static struct pk_error *write_samples(const struct merge_args *args,
                                      struct pk_sample_profile *profile, struct pk_namer *namer,
                                      struct pk_destination *destination,
                                      const struct pk_listener *listener)
{
    struct pk_sample_write_options writing = args->writing;
    writing.encoding = (enum pk_sample_encoding)args->format;
    writing.path = args->output;
    writing.nthreads = args->nthreads;
    writing.summary_merges_contexts = args->sample.summary.merges_contexts;
    if (args->drops_symbols)
        pk_map_free(&profile->symbols);
    struct pk_error *err = pk_if_given(args->symbol_list)
                               ? pk_sample_read_symbols(args->symbol_list, namer, profile)
                               : NULL;
    if (!err)
        err = pk_destination_open(destination, args->format == PK_SAMPLE_TEXT);
    if (err)
        return err;
    pk_warn_of_ignored_options(&writing, listener);
    return pk_destination_close(
        destination, pk_sample_write(profile, &writing, &destination->output.sink, listener));
}

static struct pk_error *merge_samples(const struct merge_args *args,
                                      const struct pk_invocation *invocation,
                                      const struct pk_inputs *inputs,
                                      const struct pk_filter *filter,
                                      struct pk_destination *destination)
{
    const struct pk_sample_merge_options settings = {
        .reading = pk_sample_read_options_of(&args->sample),
        .failure_mode = failure_mode_of(args),
        .nthreads = args->nthreads,
        .listener = &invocation->console->listener,
    };
    struct pk_functions functions;
    struct pk_sample_profile *profile = NULL;
    struct pk_namer *namer = pk_functions_init(&functions) ? pk_names_namer(functions.names) : NULL;
    struct pk_error *err = namer ? NULL : pk_error_nomem();
    if (!err && pk_if_given(args->remapping))
        err = pk_renames_read(&functions.renames, args->remapping, namer);
    if (!err)
        err = pk_sample_merge(inputs, &settings, &functions, &profile);
    pk_console_clear_progress(invocation->console);
    const struct pk_reshaping reshaping = {args->cold, &args->sample.summary,
                                           (enum pk_sample_layout)args->layout,
                                           args->copies_to_base, filter};
    if (!err)
        err = pk_reshape(profile, &reshaping, settings.listener);
    if (!err)
        err = write_samples(args, profile, namer, destination, settings.listener);
    pk_sample_free(profile);
    pk_functions_free(&functions);
    return err;
}

static struct pk_error *merge_by_kind(const struct merge_args *args,
                                      const struct pk_invocation *invocation,
                                      struct pk_inputs *inputs, const struct pk_filter *filter,
                                      struct pk_destination *destination)
{
    struct pk_error *err = pk_inputs_find_kind(inputs, (enum pk_kind)args->kind);
    if (!err && pk_if_given(args->supplement_path))
        err = check_supplemented(args, inputs);
    struct pk_correlator *correlator = NULL;
    if (!err && inputs->kind != PK_KIND_SAMPLE)
        err = pk_open_correlator(&args->correlation, args->nthreads, &correlator);
    if (!err && args->salvages && inputs->kind != PK_KIND_SAMPLE)
        err = pk_salvage(inputs, correlator, &invocation->console->listener);
    if (!err && args->normalizes)
        err = pk_normalize(inputs, pk_sample_read_options_of(&args->sample), correlator,
                           args->nthreads);
    if (!err)
        err = inputs->kind == PK_KIND_SAMPLE
                  ? merge_samples(args, invocation, inputs, filter, destination)
                  : merge_instr(args, invocation, inputs, filter, correlator, destination);
    pk_correlator_free(correlator);
    return err;
}

static void print_input(const struct pk_input *input)
{
    struct pk_ratio weight = input->weight;
    printf("%" PRIu64 "%s", weight.numerator / weight.denominator,
           pk_ratio_is_whole(weight) ? "" : ".");
    pk_uint128 rest = weight.numerator % weight.denominator;
    for (size_t i = 0; rest && i < PK_MAX_NDECIMALS; i++, rest = rest * 10 % weight.denominator)
        putchar('0' + (int)(rest * 10 / weight.denominator));
    printf(",%s\n", input->path);
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct merge_args *args = parsed;
    struct pk_filter filter;
    struct pk_error *err = pk_filter_init(&filter, args->keep_pattern, args->drop_pattern);
    if (err)
        return err;
    struct pk_inputs inputs = {0};
    struct pk_destination destination;
    err = pk_destination_take(&destination, args->output, &invocation->console->listener);
    if (!err)
        err = collect_inputs(args, invocation, &inputs);
    if (!err)
        err = pk_destination_find(&destination, &inputs);
    for (size_t i = 0; !err && args->lists_inputs && i < inputs.list.count; i++)
        print_input(&inputs.list.items[i]);
    if (!err && !args->lists_inputs)
        err = merge_by_kind(args, invocation, &inputs, &filter, &destination);
    pk_destination_release(&destination);
    pk_inputs_free(&inputs);
    pk_filter_free(&filter);
    return err;
}

const struct pk_command pk_merge_command = {
    .name = "merge",
    .operands = "FILE|DIRECTORY...",
    .summary = "Merge profiles into one.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .nreplaceable_operands = SIZE_MAX,
    .run = run,
};
