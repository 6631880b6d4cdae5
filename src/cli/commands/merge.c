/* merge.c - the merge command. */
#include <stdio.h>

#include "cli/heap_options.h"
#include "cli/loading.h"
#include "cli/saving.h"
#include "os/clock.h"
#include "profile/select.h"
#include "profile/supplement.h"

struct merge_args {
    const char *output, *keep_pattern, *drop_pattern, *supplement_path;
    struct pk_input_args input;
    struct pk_load_options loading;
    struct pk_format_args format;
    struct pk_supplementing supplement;
    int failure_mode, heap_version;
    bool sparse, lists_inputs;
    /* For sample profiles: */
    struct pk_sample_args sample;
    struct pk_cold_policy cold;
    const char *symbol_list;
    int layout;
    bool drops_symbols, copies_to_base;
};

static const struct merge_args defaults = {
    .output = "-",
    .input = PK_DEFAULT_INPUT_ARGS,
    .loading = PK_DEFAULT_LOAD_OPTIONS,
    .format = PK_DEFAULT_FORMAT_ARGS,
    .supplement = PK_DEFAULT_SUPPLEMENTING,
    .failure_mode = PK_FAIL_IF_ANY_IS_BAD,
    .heap_version = -1, /* which has no format */
    .sample = PK_DEFAULT_SAMPLE_ARGS,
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
#define THRESHOLD(member) ARG(format.save.thresholds.member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write the merged profile to FILE (default: standard output)."},
    {"weighted-input", "WEIGHT,FILE", ARG(input.weighted),
     .help = "Also merge FILE, with its counts multiplied by WEIGHT, such as 10 or 0.25."},
    {"normalize", ARG(loading.normalizes),
     .help = "Give every input the same total, before its weight. Front-end counts get the nearest "
             "whole factor."},
    {"failure-mode", "MODE", ARG(failure_mode), .choices = failure_modes,
     .help = "What bad inputs do. One that is dropped adds nothing."},
    {"salvage", ARG(loading.salvages),
     .help = "Count what is provably whole in damaged raw files, and drop other bad inputs."},
    {"function", "REGEX", ARG(keep_pattern), .help = "Keep only functions that match REGEX."},
    {"no-function", "REGEX", ARG(drop_pattern), .help = "Leave out functions that match REGEX."},
    {"remapping-file", "FILE", .letter = 'r', ARG(loading.remapping_path),
     .help = "Rename functions by FILE, which has OLD NEW on each line."},
    PK_FORMAT_OPTIONS(ARG),
    PK_KIND_OPTIONS(ARG),
    {"sparse", ARG(sparse), .help = "Leave out functions that never ran."},
    {"temporal-profile-trace-reservoir-size", "N", ARG(loading.max_ntraces),
     .help = "Keep at most N temporal traces (default: 100)."},
    {"temporal-profile-max-trace-length", "N", ARG(loading.max_trace_length),
     .help = "Keep the first N functions of each trace (default: 10000)."},
    PK_INPUT_OPTIONS(ARG),
    PK_HEAP_OPTIONS(THRESHOLD),
    {"memprof-version", "N", ARG(heap_version), .choices = heap_versions,
     .help = "The version of the MemProf section."},
    {"memprof-full-schema", ARG(loading.heap.wants_full_schema), .is_hidden = true,
     .help = "Keep every MemProf field, not just the four that compilers use."},
    {"memprof-random-hotness", ARG(loading.heap.invents_hotness), .is_hidden = true,
     .help = "Make each allocation cold or not at random, to test a compiler."},
    {"memprof-random-hotness-seed", "N", ARG(loading.heap.seed), .is_hidden = true,
     .help = "The seed for that (default: 0, for the time of day)."},
    {"supplement-instr-with-sample", "FILE", ARG(supplement_path),
     .help = "Warm the cold functions that ran in the sample profile FILE."},
    {"zero-counter-threshold", "SHARE", ARG(supplement.max_zero_share), .is_hidden = true,
     .help = "Mark rather than scale a function with a larger share of zeros (default: 0.7)."},
    {"suppl-min-size-threshold", "N", ARG(supplement.min_ncounts), .is_hidden = true,
     .help = "Supplement no function with fewer than N counters (default: 10)."},
    {"instr-prof-cold-threshold", "N", ARG(supplement.cold_count), .is_hidden = true,
     .help = "Supplement only functions with no count above N (default: by the summary)."},
    {"write-prev-version", ARG(format.save.target.previous_version), .is_hidden = true,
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
    {"output-size-limit", "BYTES", ARG(format.save.writing.max_nbytes),
     .help = "Leave out the coldest functions until a sample profile fits."},
    {"use-md5", ARG(format.save.writing.uses_md5),
     .help = "In --extbinary samples, store the MD5s of names."},
    {"compress-all-sections", ARG(format.save.writing.compresses),
     .help = "Compress --extbinary samples."},
    {"gen-partial-profile", ARG(format.save.writing.is_partial), .is_hidden = true,
     .help = "Tell the compiler that functions without samples need not be cold."},
    {"split-layout", ARG(format.save.writing.splits_layout), .is_hidden = true,
     .help = "Store the functions that have no inlinees apart from the others."},
    {"prof-sym-list", "FILE", ARG(symbol_list), .is_hidden = true,
     .help = "Add the names in FILE to the list of functions that the profiled binary has."},
    {"drop-profile-symbol-list", ARG(drops_symbols), .is_hidden = true,
     .help = "Leave out the inputs' own such lists."},
    PK_SAMPLE_OPTIONS(ARG),
    {0},
};

static struct pk_error *supplement(const struct merge_args *args, struct pk_profile *profile,
                                   struct pk_target target, const struct pk_listener *listener)
{
    struct pk_supplementing how = args->supplement;
    how.merges_contexts = args->sample.summary.merges_contexts;
    how.pseudo_form = pk_pseudo_form_for(profile, target);
    how.listener = listener;
    const struct pk_load_options loading = {
        PK_KIND_SAMPLE, PK_FAIL_IF_ANY_IS_BAD, .refuses_empty = true,
        .reading = pk_sample_read_options_of(&args->sample), .listener = listener};
    struct pk_inputs inputs = {0};
    struct pk_profile *samples = pk_profile_new(NULL);
    struct pk_error *err = pk_inputs_add(&inputs, pk_text_of(args->supplement_path));
    if (!err && !inputs.list.count)
        err = pk_errorf(PK_ERR_USAGE, "%s: the directory holds no sample profile",
                        args->supplement_path);
    if (!err)
        err = pk_guard_inputs(&inputs, args->output);
    if (!err)
        err = pk_profile_load(samples, &inputs, &loading);
    if (!err && !pk_supplement(profile->instr, samples->samples, &how))
        err = pk_error_nomem();
    pk_profile_free(samples);
    pk_inputs_free(&inputs);
    return err;
}

static struct pk_load_options load_options_of(const struct merge_args *args, enum pk_kind kind,
                                              const struct pk_listener *listener)
{
    struct pk_load_options loading = args->loading;
    loading.kind = kind;
    loading.refuses_empty = true;
    loading.remapping_path = pk_if_given(loading.remapping_path);
    loading.reading = pk_sample_read_options_of(&args->sample);
    loading.failure_mode = (enum pk_failure_mode)args->failure_mode;
    if (loading.salvages && loading.failure_mode == PK_FAIL_IF_ANY_IS_BAD)
        loading.failure_mode = PK_FAIL_IF_ALL_ARE_BAD;
    if (pk_if_given(args->supplement_path))
        loading.failure_mode = PK_FAIL_WITH_THE_FAULT;
    if (loading.heap.invents_hotness && kind != PK_KIND_SAMPLE) {
        loading.heap.seed = loading.heap.seed ? loading.heap.seed : (unsigned)pk_wall_time().tv_sec;
        pk_notef(listener, PK_NOTE_REMARK, "random hotness seed = %u", loading.heap.seed);
    }
    return loading;
}

static struct pk_error *change_symbols(const struct merge_args *args,
                                       struct pk_sample_profile *samples)
{
    if (args->drops_symbols)
        pk_map_free(&samples->symbols);
    if (!pk_if_given(args->symbol_list))
        return NULL;
    struct pk_namer *namer = pk_names_namer(samples->functions->names);
    return namer ? pk_sample_read_symbols(args->symbol_list, namer, samples) : pk_error_nomem();
}

static struct pk_error *merge(const struct merge_args *args, const struct pk_invocation *invocation,
                              struct pk_inputs *inputs, const struct pk_filter *filter,
                              struct pk_destination *destination)
{
    const struct pk_listener *listener = &invocation->console->listener;
    bool supplements = pk_if_given(args->supplement_path);
    struct pk_error *err = pk_inputs_find_kind(inputs, (enum pk_kind)args->input.kind);
    if (err)
        return err;
    if (supplements && inputs->kind == PK_KIND_SAMPLE)
        return pk_errorf(PK_ERR_USAGE,
                         "-supplement-instr-with-sample can only work with -instr. The sample "
                         "profile is the option's value, and the other is the input");
    if (!inputs->kind) /* they are heap profiles, or empty, or bad */
        inputs->kind = PK_KIND_INSTR;
    struct pk_save_options saving;
    if ((err =
             pk_take_format_args(&args->format, &args->sample, invocation, inputs->kind, &saving)))
        return err;
    saving.target.heap_format = pk_heap_format((uint64_t)args->heap_version);
    saving.writing.nthreads = args->input.nthreads;
    struct pk_load_options loading = load_options_of(args, inputs->kind, listener);
    loading.target = &saving.target;
    const struct pk_reshaping reshaping = {args->cold, &args->sample.summary,
                                           (enum pk_sample_layout)args->layout,
                                           args->copies_to_base, filter};

    struct pk_profile *profile;
    err = pk_load_inputs(&args->input, invocation, inputs, loading, &profile);
    if (!err && supplements)
        err = supplement(args, profile, saving.target, listener);
    pk_console_clear_progress(invocation->console);
    if (!err)
        err = pk_profile_select(profile, &reshaping, args->sparse, listener);
    if (!err && profile->samples)
        err = change_symbols(args, profile->samples);
    if (!err)
        err = pk_save_result(profile, &saving, destination, listener);
    pk_profile_free(profile);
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
        err = pk_list_inputs(&args->input, invocation, &inputs);
    if (!err && !inputs.list.count)
        err = pk_inputs_report_spool(&inputs, NULL);
    if (!err)
        err = pk_destination_find(&destination, &inputs);
    for (size_t i = 0; !err && args->lists_inputs && i < inputs.list.count; i++)
        print_input(&inputs.list.items[i]);
    if (!err && !args->lists_inputs)
        err = merge(args, invocation, &inputs, &filter, &destination);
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
