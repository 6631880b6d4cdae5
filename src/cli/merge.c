/* merge.c - the merge command. */
#include <stdio.h>

#include "base/output.h"
#include "cli/command.h"
#include "instr/merge/merge.h"

enum format { FORMAT_BINARY, FORMAT_EXTBINARY, FORMAT_TEXT, FORMAT_GCC };

struct merge_args {
    const char *output, *input_list, *remapping, *keep_pattern, *drop_pattern, *release;
    pk_word_list weighted_inputs;
    int format, failure_mode, kind;
    uint32_t nthreads;
    uint64_t max_ntraces, max_trace_length;
    bool sparse, lists_inputs, keeps_vtable_names, previous_version;
};

static const struct merge_args defaults = {
    .output = "-",
    .format = FORMAT_EXTBINARY,
    .failure_mode = PK_FAIL_IF_ANY_IS_BAD,
    .max_ntraces = 100,
    .max_trace_length = 10000,
};

static const struct pk_choice failure_modes[] = {
    {"any", PK_FAIL_IF_ANY_IS_BAD, "Fail if any input is bad (the default)."},
    {"all", PK_FAIL_IF_ALL_ARE_BAD, "Fail only if every input is bad."},
    {"warn", PK_FAIL_NEVER, "Never fail for a bad input."},
    {0},
};

#define ARG(member) PK_OPT_MEMBER(struct merge_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write the merged profile to FILE (default: standard output)."},
    {"input-files", "LIST", .letter = 'f', ARG(input_list),
     .help = "Also merge the files in LIST, which has FILE or WEIGHT,FILE on each line."},
    {"weighted-input", "WEIGHT,FILE", ARG(weighted_inputs),
     .help = "Also merge FILE, with its counts multiplied by WEIGHT."},
    {"failure-mode", "MODE", ARG(failure_mode), .choices = failure_modes,
     .help = "What bad inputs do. One that is dropped adds nothing."},
    {"num-threads", "N", .letter = 'j', ARG(nthreads),
     .help = "Use N threads (default: one for each core). The result is the same."},
    {"function", "REGEX", ARG(keep_pattern), .help = "Keep only functions that match REGEX."},
    {"no-function", "REGEX", ARG(drop_pattern), .help = "Leave out functions that match REGEX."},
    {"remapping-file", "FILE", .letter = 'r', ARG(remapping),
     .help = "Rename functions by FILE, which has OLD NEW on each line."},
    {"text", ARG(format), .constant = FORMAT_TEXT, .help = "Write text."},
    {"binary", ARG(format), .constant = FORMAT_BINARY, .help = "Write an indexed profile."},
    {"extbinary", ARG(format), .constant = FORMAT_EXTBINARY,
     .help = "Write an indexed profile (the default)."},
    {"gcc", ARG(format), .constant = FORMAT_GCC, .is_hidden = true,
     .help = "GCC's format, which instrumentation profiles do not have."},
    {"instr", ARG(kind), .help = "The inputs are instrumentation profiles (the default)."},
    {"llvm", "N", ARG(release),
     .help = "Write for LLVM release N, as PROFKIT_LLVM=N also does (default: for the oldest "
             "compiler that could have written the inputs)."},
    {"sparse", ARG(sparse), .help = "Leave out functions that never ran."},
    {"keep-vtable-symbols", ARG(keeps_vtable_names), .help = "Keep the names of vtables."},
    {"temporal-profile-trace-reservoir-size", "N", ARG(max_ntraces),
     .help = "Keep at most N temporal traces (default: 100)."},
    {"temporal-profile-max-trace-length", "N", ARG(max_trace_length),
     .help = "Keep the first N functions of each trace (default: 10000)."},
    {"write-prev-version", ARG(previous_version), .is_hidden = true,
     .help = "Write indexed version 11."},
    {"dump-input-file-list", ARG(lists_inputs), .is_hidden = true,
     .help = "List the inputs with their weights, and stop."},
    {0},
};

static struct pk_error *collect_inputs(const struct merge_args *args,
                                       const struct pk_invocation *invocation,
                                       struct pk_inputs *inputs)
{
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < invocation->operands->count; i++)
        err = pk_inputs_add(inputs, pk_text_of(invocation->operands->items[i]), 1);
    for (size_t i = 0; !err && i < args->weighted_inputs.count; i++)
        err = pk_inputs_add_weighted(inputs, pk_text_of(args->weighted_inputs.items[i]));
    if (!err && pk_if_given(args->input_list))
        err = pk_inputs_add_listed(inputs, args->input_list);
    if (!err && !inputs->list.count)
        err = pk_errorf(PK_ERR_USAGE, "no input files specified. See %s merge -help",
                        invocation->program);
    return err;
}

static struct pk_error *open_output(const struct merge_args *args, struct pk_output *output)
{
    struct pk_error *err = pk_output_open(output, args->output);
    if (!err && args->format != FORMAT_TEXT && pk_output_is_terminal(output))
        return pk_output_close(output, pk_errorf(PK_ERR_USAGE,
                                                 "cannot write a non-text format profile to the "
                                                 "terminal; give -o FILE or --text"));
    return err;
}

static struct pk_error *merge_instr(const struct merge_args *args,
                                    const struct pk_invocation *invocation,
                                    const struct pk_inputs *inputs, const struct pk_filter *filter)
{
    if (args->format == FORMAT_GCC)
        return pk_errorf(PK_ERR_USAGE, "unknown format is specified: --gcc is for sample profiles");
    struct pk_instr_merge_options settings = {
        .target = {.is_text = args->format == FORMAT_TEXT,
                   .previous_version = args->previous_version},
        .failure_mode = (enum pk_failure_mode)args->failure_mode,
        .nthreads = args->nthreads,
        .remapping_path = pk_if_given(args->remapping),
        .filter = filter,
        .is_sparse = args->sparse,
        .keeps_vtable_names = args->keeps_vtable_names,
        .max_ntraces = args->max_ntraces,
        .max_trace_length = args->max_trace_length,
        .listener = &invocation->console->listener,
    };
    struct pk_instr_merge *merge = NULL;
    struct pk_output output;
    struct pk_error *err =
        pk_chosen_release(args->release, invocation->program, &settings.target.release);
    if (!err)
        err = pk_instr_merge(inputs, &settings, &merge);
    pk_console_clear_progress(invocation->console);
    if (!err)
        err = open_output(args, &output);
    if (!err)
        err = pk_output_close(&output, pk_instr_merge_write(merge, &output.sink));
    pk_instr_merge_free(merge);
    return err;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct merge_args *args = parsed;
    struct pk_filter filter;
    struct pk_error *err = pk_filter_init(&filter, args->keep_pattern, args->drop_pattern);
    if (err)
        return err;
    struct pk_inputs inputs = {0};
    err = collect_inputs(args, invocation, &inputs);
    for (size_t i = 0; !err && args->lists_inputs && i < inputs.list.count; i++)
        printf("%" PRIu64 ",%s\n", inputs.list.items[i].weight, inputs.list.items[i].path);
    if (!err && !args->lists_inputs)
        err = merge_instr(args, invocation, &inputs, &filter);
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
    .run = run,
};
