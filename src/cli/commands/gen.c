/* gen.c - the gen command, which is also llvm-profgen. */

#include "cli/command.h"
#include "cli/sample_options.h"
#include "gen/job/job.h"
#include "gen/perf/directory.h"
#include "profile/save.h"
#include "sample/format/write.h"

struct gen_args {
    struct pk_gen_options gen;
    pk_word_list binaries, debug_binaries, packages;
    pk_word_list scripts, data, weighted, unsymbolized, profiles;
    const char *output;
    int format;
    struct pk_sample_write_options writing;
    struct pk_sample_args sample;
    struct pk_override merges_cold;
    bool stops_at_counts, skips_symbolization, lists_mappings, shows_density;
    bool disassembles, shows_sources, ignored;
    const char *ignored_text;
};

static const struct gen_args defaults = {
    .gen = PK_DEFAULT_GEN_OPTIONS,
    .format = PK_SAMPLE_EXTENSIBLE,
    .sample = PK_DEFAULT_SAMPLE_ARGS,
};

static const struct pk_choice formats[] = {
    {"extbinary", PK_SAMPLE_EXTENSIBLE, "Extensible binary (the default)."},
    {"binary", PK_SAMPLE_BINARY, "Plain binary."},
    {"text", PK_SAMPLE_TEXT, "Text."},
    {"gcc", PK_SAMPLE_GCC, "For gcc -fauto-profile."},
    {0},
};

#define ARG(member) PK_OPT_MEMBER(struct gen_args, member)
#define HIDDEN(member) ARG(member), .is_hidden = true

static const struct pk_option options[] = {
    {"binary", "FILE", ARG(binaries),
     .help = "The program or library that was profiled. It may be repeated."},
    {"debug-binary", "FILE", ARG(debug_binaries),
     .help = "Take debug information from FILE. Give none, or one for each binary."},
    {"dwp", "FILE", ARG(packages),
     .help = "The package of split DWARF (default: the binary's path and .dwp). Likewise."},
    {"kernel", ARG(gen.binary.is_kernel), .help = "The binary is the Linux kernel."},
    {"perfdata", "FILE", ARG(data), .help = "A recording from perf record. It may be repeated."},
    {"perfscript", "FILE", ARG(scripts), .help = "The same as text, from perf script."},
    {"weighted-input", "WEIGHT,FILE", ARG(weighted),
     .help = "A recording whose samples each count WEIGHT times."},
    {"unsymbolized-profile", "FILE", ARG(unsymbolized),
     .help = "Start from what --skip-symbolization wrote."},
    {"llvm-sample-profile", "FILE", ARG(profiles),
     .help = "Start from a profile, to pre-inline or trim it."},
    {"pd", "FILE", HIDDEN(data), .help = "The same as --perfdata."},
    {"ps", "FILE", HIDDEN(scripts), .help = "The same as --perfscript."},
    {"up", "FILE", HIDDEN(unsymbolized), .help = "The same as --unsymbolized-profile."},
    {"data-access-perftrace", "FILE", ARG(gen.data_accesses),
     .help = "Count vtables from sampled loads, as perf report -D lists them."},
    {"pid", "N", ARG(gen.recording.only_pid), .help = "Count only this process."},
    {"ignore-stack-samples", ARG(gen.recording.ignores_stacks),
     .help = "Make a profile without contexts, even from call stacks."},
    {"num-threads", "N", .letter = 'j', ARG(gen.binary.nthreads),
     .help = "Use N threads (default: one for each core)."},

    {"output", "FILE", .letter = 'o', ARG(output), .help = "Write the profile to FILE."},
    {"format", "FORMAT", ARG(format), .choices = formats, .help = "How to encode it."},
    {"gcov-version", "N", ARG(gen.binary.gcc_version),
     .help = "For --format=gcc: 1 for GCC 5 to 11, 2 for 12 to 15, 3 for 16 (default: for the GCC "
             "that built the binary)."},
    {"use-md5", HIDDEN(writing.uses_md5), .help = "Write the MD5s of names in their place."},
    {"populate-profile-symbol-list", HIDDEN(gen.finish.lists_symbols),
     .help = "List all of the binary's functions, so that those without samples count as cold."},
    {"extbinary-write-vtable-type-prof", HIDDEN(writing.writes_vtables),
     .help = "Keep vtable counts in --format=extbinary."},
    {"partial", ARG(stops_at_counts),
     .help = "Only count the samples, into a file that gen reads as a recording."},
    {"skip-symbolization", ARG(skips_symbolization),
     .help = "Only write the counts of ranges and branches."},
    {"use-offset", ARG(gen.unsymbolized.uses_offsets),
     .help = "Their addresses count from the first executable segment (default: true)."},
    {"use-first-loadable-segment-as-base", ARG(gen.unsymbolized.counts_from_first_segment),
     .help = "They count from the first segment of any kind."},

    {"use-dwarf-correlation", ARG(gen.binary.ignores_probes),
     .help = "Go by lines even if the binary has pseudo probes."},
    {"load-function-from-symbol", ARG(gen.binary.adds_symbols),
     .help = "With probes, take functions from symbols too (default: true)."},
    {"update-total-samples", ARG(gen.attribute.totals_are_sums),
     .help = "Make each total the sum of its lines."},
    {"fill-zero-for-all-funcs", HIDDEN(gen.attribute.zeros_every_function),
     .help = "Give zeros to the functions without samples too."},
    {"trim-cold-profile", ARG(gen.finish.trims_cold),
     .help = "Leave out cold functions and contexts."},

    {"compress-recursion", "N", HIDDEN(gen.unsymbolized.limits.longest_cycle),
     .help = "Collapse repeats of up to N frames (default: -1, any)."},
    {"csprof-max-context-depth", "N", ARG(gen.unsymbolized.limits.nframes),
     .help = "Keep the last N callers of each context (default: -1, all)."},
    {"csprof-max-unsymbolized-context-depth", "N", ARG(gen.unsymbolized.max_ncalls),
     .help = "With probes, keep the last N calls that were not inlined (default: -1, all)."},
    {"infer-missing-frames", ARG(gen.attribute.infers_tail_calls),
     .help = "With probes, restore the frames that tail calls hide (default: true)."},
    {"max-search-depth", "N", ARG(gen.attribute.max_tail_calls),
     .help = "Restore N in a row at most."},
    {"csprof-merge-cold-context", ARG(merges_cold),
     .help = "Merge cold contexts (default: only without the pre-inliner)."},
    {"csprof-max-cold-context-depth", "N", ARG(gen.finish.cold_nframes),
     .help = "They keep their last N frames (default: 1)."},
    {"gen-cs-nested-profile", HIDDEN(gen.finish.nests),
     .help = "Write contexts as inlinees (default: true)."},
    {"generate-merged-base-profiles", HIDDEN(gen.finish.copies_to_base),
     .help = "Also add each of those inlinees to its base profile (default: true)."},

    {"csspgo-preinliner", HIDDEN(gen.finish.preinlines),
     .help = "Decide which contexts to inline, and merge the rest (default: true)."},
    {"use-context-cost-for-preinliner", HIDDEN(gen.finish.costs_by_context),
     .help = "Cost a call by its bytes of code, and not by its lines (default: true)."},
    {"csspgo-replay-preinline", HIDDEN(gen.finish.inlining.replays),
     .help = "Inline just what the profiled binary did."},
    {"mark-all-context-preinlined", HIDDEN(gen.finish.marks_all_inlined),
     .help = "Tell the compiler to inline all that the profile has."},
    {"sample-profile-hot-inline-threshold", "N", HIDDEN(gen.finish.inlining.hot_threshold),
     .help = "The hottest calls may cost 100 times N (default: 1500)."},
    {"sample-profile-cold-inline-threshold", "N", HIDDEN(gen.finish.inlining.cold_threshold),
     .help = "Cold calls must cost less than N (default: 0)."},
    {"csspgo-preinliner-multiplier-for-previous-inlining", "N",
     HIDDEN(gen.finish.inlining.was_inlined_factor),
     .help = "Calls that the binary inlined may cost N times more (default: 100)."},
    {"sample-profile-inline-growth-limit", "N", HIDDEN(gen.finish.inlining.growth_limit),
     .help = "A function may grow to N times its size (default: 12)."},
    {"sample-profile-inline-limit-min", "N", HIDDEN(gen.finish.inlining.min_size_limit),
     .help = "It may always grow to size N (default: 100)."},
    {"sample-profile-inline-limit-max", "N", HIDDEN(gen.finish.inlining.max_size_limit),
     .help = "It stops growing at size N (default: 50000)."},
    PK_SAMPLE_OPTIONS(ARG),

    {"show-density", ARG(shows_density), .help = "Print how many samples hot lines have."},
    {"profile-density-threshold", "N", ARG(gen.finish.density_threshold),
     .help = "Warn if that is below N (default: 50)."},
    {"profile-density-cutoff-hot", "N", ARG(gen.finish.density_cutoff),
     .help = "Judge by the functions that make N millionths of the samples (default: 990000)."},
    {"show-mmap-events", ARG(lists_mappings), .help = "Print each mapping in the recording."},
    {"show-detailed-warning", ARG(gen.binary.warns_in_detail),
     .help = "Give the address of each thing that a warning counts."},
    {"show-disassembly-only", HIDDEN(disassembles), .help = "Refused: use llvm-objdump."},
    {"show-source-locations", HIDDEN(shows_sources), .help = "Refused, as it needs the above."},
    {"show-pseudo-probe", HIDDEN(disassembles), .help = "Refused: it is a part of that listing."},
    {"show-canonical-fname", HIDDEN(ignored), .help = "No effect without a disassembly."},
    {"disassemble-functions", "NAMES", HIDDEN(ignored_text),
     .help = "No effect without a disassembly."},
    {0},
};

static struct pk_error *usage(const char *message)
{
    return pk_errorf(PK_ERR_USAGE, "%s", message);
}

static struct pk_error *check_binaries(const struct gen_args *args)
{
    size_t count = args->binaries.count;
    bool needs_one = args->gen.binary.is_kernel || args->stops_at_counts ||
                     args->skips_symbolization || args->unsymbolized.count ||
                     args->profiles.count || pk_if_given(args->gen.data_accesses);
    if (count > 1 && needs_one)
        return usage("--kernel, --partial, --skip-symbolization, --unsymbolized-profile, "
                     "--llvm-sample-profile and --data-access-perftrace take one --binary; run gen "
                     "for each");
    size_t ndebug = pk_count_given(&args->debug_binaries);
    size_t npackages = pk_count_given(&args->packages);
    if ((ndebug && ndebug != count) || (npackages && npackages != count))
        return usage("--debug-binary and --dwp go with each --binary in order, so give none or as "
                     "many; an empty one stands for the default");
    for (size_t i = 0; i < count; i++)
        if (pk_check_access(args->binaries.items[i], PK_EXISTS) != 0)
            return pk_errorf(PK_ERR_IO, "Input binary(%s) doesn't exist.", args->binaries.items[i]);
    return NULL;
}

static struct pk_error *check_args(const struct gen_args *args)
{
    if (args->disassembles)
        return usage("disassembly listings are not supported; use llvm-objdump -d -l, or "
                     "llvm-profgen itself");
    if (args->shows_sources)
        return usage("--show-source-locations should work together with --show-disassembly-only! "
                     "Disassembly listings are not supported");
    if (!args->binaries.count || !args->output)
        return pk_errorf(PK_ERR_USAGE, "for the --%s option: must be specified at least once!",
                         args->output ? "binary" : "output");
    if (args->gen.unsymbolized.limits.longest_cycle < -1)
        return usage("Value of --compress-recursion should >= -1");
    if (args->profiles.count && (args->profiles.count > 1 || args->skips_symbolization))
        return usage("--llvm-sample-profile takes one profile, which has no ranges to write; "
                     "profkit merge joins several");
    if (args->stops_at_counts && args->unsymbolized.count + args->profiles.count)
        return usage("--partial counts recordings, and takes no other input");
    return check_binaries(args);
}

typedef PK_VEC(uint64_t) weight_list;

/* The paths so far have the weight 1. */
static struct pk_error *add_weighted(const pk_word_list *entries, pk_word_list *paths,
                                     weight_list *weights)
{
    while (weights->count < paths->count)
        if (!PK_VEC_PUSH(weights, 1))
            return pk_error_nomem();
    for (size_t i = 0; i < entries->count; i++) {
        struct pk_text path = pk_text_of(entries->items[i]);
        uint64_t weight;
        if (!pk_parse_decimal(pk_text_cut(&path, ','), &weight) || !weight || !path.length)
            return pk_errorf(PK_ERR_USAGE,
                             "input weight must be a positive integer: '%s' is not WEIGHT,FILE",
                             entries->items[i]);
        if (!PK_VEC_PUSH(paths, path.data) || !PK_VEC_PUSH(weights, weight))
            return pk_error_nomem();
    }
    return NULL;
}

static struct pk_error *list_inputs(const struct gen_args *args, const pk_word_list *operands,
                                    enum pk_gen_input *input, pk_word_list *paths,
                                    weight_list *weights)
{
    const pk_word_list *const lists[] = {&args->data, &args->scripts, operands, &args->unsymbolized,
                                         &args->profiles};
    for (size_t i = 0; i < PK_COUNT_OF(lists); i++)
        if (!PK_VEC_APPEND(paths, lists[i]->items, lists[i]->count))
            return pk_error_nomem();
    struct pk_error *err = add_weighted(&args->weighted, paths, weights);
    if (err)
        return err;
    if (!paths->count)
        return usage("Perf input file is missing, please use one of `--perfscript`, `--perfdata` "
                     "and `--unsymbolized-profile` for the input.");
    if (args->unsymbolized.count % paths->count || args->profiles.count % paths->count)
        return usage("`--perfscript`, `--perfdata` and `--unsymbolized-profile` cannot be used "
                     "together. Only recordings mix, in either form");
    *input = args->unsymbolized.count ? PK_GEN_UNSYMBOLIZED : PK_GEN_RECORDINGS;
    *input = args->profiles.count ? PK_GEN_PROFILE : *input;
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i], "-") != 0 && pk_check_access(paths->items[i], PK_EXISTS) != 0)
            return pk_errorf(PK_ERR_IO, "Input perf file(%s) doesn't exist.", paths->items[i]);
    }
    for (size_t i = 0; i < paths->count; i++)
        if (pk_directory_holds(paths->items[i], args->output))
            return pk_errorf(PK_ERR_USAGE, "%s: the output would replace a file of %s",
                             args->output, paths->items[i]);
    return pk_guard_paths(paths->items, paths->count, args->output);
}

static struct pk_gen_options options_of(const struct gen_args *args, struct pk_sink *report)
{
    struct pk_gen_options gen = args->gen;
    gen.data_accesses = pk_if_given(gen.data_accesses);
    gen.binary.is_for_gcc = args->format == PK_SAMPLE_GCC;
    gen.recording.has_more_elsewhere = args->stops_at_counts;
    gen.recording.mapping_listing = args->lists_mappings ? report : NULL;
    gen.reading = pk_sample_read_options_of(&args->sample);
    gen.finish.summary = args->sample.summary;
    gen.finish.merges_cold =
        args->merges_cold.is_given ? args->merges_cold.value : !gen.finish.preinlines;
    gen.finish.lists_symbols &= args->format == PK_SAMPLE_EXTENSIBLE;
    gen.finish.density_report = args->shows_density ? report : NULL;
    pk_gen_settle(&gen);
    return gen;
}

static struct pk_error *write_profile(const struct gen_args *args, const struct pk_gen_job *job,
                                      struct pk_sink *sink)
{
    struct pk_sample_write_options writing = args->writing;
    writing.encoding = (enum pk_sample_encoding)args->format;
    writing.gcc_version = job->gcc_version;
    writing.summary_merges_contexts = args->sample.summary.merges_contexts;
    writing.nthreads = job->members->options.binary.nthreads;
    if (writing.uses_md5 && args->format != PK_SAMPLE_EXTENSIBLE) {
        writing.uses_md5 = false;
        pk_notef(job->listener, PK_NOTE_WARNING,
                 "-use-md5 is ignored. Specify --format=extbinary to enable it");
    }
    return pk_profile_encode(&(struct pk_profile){.samples = job->profile},
                             &(struct pk_save_options){writing}, args->output, sink, job->listener);
}

static const char *path_at(const pk_word_list *paths, size_t index)
{
    return index < paths->count ? pk_if_given(paths->items[index]) : NULL;
}

static struct pk_error *generate(const struct gen_args *args, const struct pk_gen_options *how,
                                 struct pk_console *console, struct pk_sink *report,
                                 struct pk_sink *sink)
{
    size_t nbinaries = args->binaries.count;
    struct pk_binary_paths *binaries = calloc(nbinaries, sizeof *binaries);
    if (!binaries)
        return pk_error_nomem();
    for (size_t i = 0; i < nbinaries; i++)
        binaries[i] = (struct pk_binary_paths){.binary = args->binaries.items[i],
                                               .debug = path_at(&args->debug_binaries, i),
                                               .dwp = path_at(&args->packages, i)};
    struct pk_gen_job job;
    console->activity = "reading";
    console->unit = "MiB";
    struct pk_error *err = pk_gen_job_read(&job, how, binaries, nbinaries, &console->listener);
    free(binaries);
    bool has_counted = !err && how->input == PK_GEN_RECORDINGS;
    if (!err && !args->skips_symbolization && !how->partial)
        err = pk_gen_job_build(&job);
    pk_console_clear_progress(console);
    pk_sink_flush(report);
    if (!err && !how->partial)
        err = args->skips_symbolization
                  ? pk_unsymbolized_write(&job.members->gen.unsymbolized, sink)
                  : write_profile(args, &job, sink);
    pk_sink_flush(sink);
    if (has_counted)
        pk_gen_job_summarize(&job);
    pk_gen_job_free(&job);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct gen_args *args = parsed;
    struct pk_output report;
    struct pk_destination destination = pk_destination_at(args->output);
    struct pk_gen_options how = options_of(args, &report.sink);
    pk_word_list paths = {0};
    weight_list weights = {0};
    if (strstr(invocation->program, "llvm-profgen"))
        invocation->console->error_prefix = "llvm-profgen: ";
    struct pk_error *err = check_args(args);
    if (!err && !(err = list_inputs(args, invocation->operands, &how.input, &paths, &weights)) &&
        !(err = pk_output_open(&report, "-"))) {
        how.paths = paths.items;
        how.npaths = paths.count;
        how.recording.weights = weights.items;
        how.partial = args->stops_at_counts ? &destination.output.sink : NULL;
        bool is_text =
            !how.partial && (args->skips_symbolization || args->format == PK_SAMPLE_TEXT);

        if (!(err = pk_destination_open(&destination, is_text)))
            err = pk_destination_close(
                &destination,
                generate(args, &how, invocation->console, &report.sink, &destination.output.sink));
        err = pk_output_close(&report, err);
    }
    free((void *)paths.items);
    free(weights.items);
    return err;
}

const struct pk_command pk_gen_command = {
    .name = "gen",
    .operands = "--binary=FILE... -o FILE [RECORDING...]",
    .summary = "Make a sample profile from perf's recordings.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
