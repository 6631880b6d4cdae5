#include "cli/loading.h"

const struct pk_choice pk_correlation_kinds[] = {
    {"debug-info", PK_BY_DEBUG_INFO, "Read its DWARF."},
    {"binary", PK_BY_BINARY, "Read its sections of records and names."},
    {"", PK_NO_CORRELATION, "Do not (the default)."},
    {0},
};

static struct pk_error *check(const struct pk_correlation_args *args, bool has_debug_info,
                              bool has_binary)
{
    bool has_places = args->asks_servers || args->directories.count;
    if (has_debug_info && (has_binary || has_places))
        return pk_errorf(PK_ERR_USAGE, "Expected only one of -debug-info, -binary-file, "
                                       "-debuginfod or -debug-file-directory");
    if (has_binary && has_places)
        return pk_errorf(PK_ERR_USAGE,
                         "Expected only one of -binary-file, -debuginfod or -debug-file-directory");
    if (has_places && !args->fetched_kind)
        return pk_errorf(PK_ERR_USAGE,
                         "Expected --correlate when --%s is provided; give --correlate=debug-info "
                         "or --correlate=binary, as the program was built",
                         args->asks_servers ? "debuginfod" : "debug-file-directory");
    if (!has_places && args->fetched_kind)
        return pk_errorf(PK_ERR_USAGE, "Expected --debuginfod or --debug-file-directory when "
                                       "--correlate is provided");
    return NULL;
}

struct pk_error *pk_open_correlator(const struct pk_correlation_args *args, unsigned nthreads,
                                    struct pk_correlator **correlator)
{
    size_t ndebug_infos = pk_count_given(&args->debug_infos);
    size_t nbinaries = pk_count_given(&args->binaries);
    struct pk_error *err = check(args, ndebug_infos, nbinaries);
    if (err || !(ndebug_infos || nbinaries || args->fetched_kind))
        return err;
    struct pk_correlator_options options = {
        {(enum pk_correlation_kind)args->fetched_kind, args->max_nwarnings, nthreads},
        ndebug_infos ? args->debug_infos.items : args->binaries.items,
        ndebug_infos + nbinaries,
        {args->directories.items, args->directories.count, args->asks_servers},
    };
    if (options.npaths)
        options.reading.kind = ndebug_infos ? PK_BY_DEBUG_INFO : PK_BY_BINARY;
    return pk_correlator_new(&options, correlator);
}

struct pk_error *pk_check_not_empty(const struct pk_inputs *inputs, const char *title)
{
    if (inputs->list.count || inputs->spool)
        return NULL;
    return pk_errorf(PK_ERR_USAGE, "no input files specified: %s holds none", title);
}

struct pk_error *pk_list_inputs(const struct pk_input_args *args,
                                const struct pk_invocation *invocation, struct pk_inputs *inputs)
{
    struct pk_error *err = NULL;
    inputs->has_standard_input = invocation->console->has_standard_input;
    for (size_t i = 0; !err && i < invocation->operands->count; i++)
        err = pk_inputs_add(inputs, pk_text_of(invocation->operands->items[i]));
    for (size_t i = 0; !err && i < args->weighted.count; i++)
        err = pk_inputs_add_weighted(inputs, pk_text_of(args->weighted.items[i]));
    size_t nlists = pk_count_given(&args->lists);
    for (size_t i = 0; !err && i < nlists; i++)
        err = pk_inputs_add_listed(inputs, args->lists.items[i]);
    invocation->console->has_standard_input = inputs->has_standard_input;
    if (!invocation->operands->count && !args->weighted.count && !nlists)
        return pk_errorf(PK_ERR_USAGE, "no input files specified. See %s %s -help",
                         invocation->program, invocation->command);
    return err ? err : pk_check_not_empty(inputs, pk_title_of_inputs(args, invocation));
}

struct pk_error *pk_take_input_args(const struct pk_input_args *args,
                                    const struct pk_invocation *invocation,
                                    struct pk_load_options *options)
{
    options->kind = options->kind ? options->kind : (enum pk_kind)args->kind;
    options->nthreads = args->nthreads;
    options->heap.binaries = args->binaries.items;
    options->heap.nbinaries = pk_count_given(&args->binaries);
    options->listener = &invocation->console->listener;
    return options->kind == PK_KIND_SAMPLE
               ? NULL
               : pk_open_correlator(&args->correlation, args->nthreads, &options->correlator);
}

struct pk_error *pk_load_inputs(const struct pk_input_args *args,
                                const struct pk_invocation *invocation, struct pk_inputs *inputs,
                                struct pk_load_options options, struct pk_profile **profile)
{
    *profile = pk_profile_new(NULL);
    struct pk_error *err = pk_take_input_args(args, invocation, &options);
    if (!err)
        err = pk_profile_load(*profile, inputs, &options);
    pk_console_clear_progress(invocation->console);
    pk_correlator_free(options.correlator);
    return err;
}

struct pk_error *pk_list_operands(const struct pk_input_args *args,
                                  const struct pk_invocation *invocation, struct pk_inputs *inputs)
{
    invocation->console->activity = "reading";
    struct pk_error *err = pk_list_inputs(args, invocation, inputs);

    return err ? err : pk_guard_inputs(inputs, invocation->output);
}

struct pk_error *pk_load_operands(const struct pk_input_args *args,
                                  const struct pk_invocation *invocation,
                                  struct pk_load_options options, struct pk_profile **profile)
{
    struct pk_inputs inputs = {0};
    *profile = NULL;
    struct pk_error *err = pk_list_operands(args, invocation, &inputs);
    if (!err)
        err = pk_load_inputs(args, invocation, &inputs, options, profile);
    pk_inputs_free(&inputs);
    return err;
}

static struct pk_error *list_operand(const struct pk_input_args *args, const char *operand,
                                     struct pk_inputs *inputs)
{
    bool is_list = false;
    for (size_t i = 0; i < args->lists.count; i++)
        is_list |= args->lists.items[i] == operand; /* the very word, not one like it */
    struct pk_error *err = is_list ? pk_inputs_add_listed(inputs, operand)
                                   : pk_inputs_add(inputs, pk_text_of(operand));
    return err ? err : pk_check_not_empty(inputs, operand);
}

static struct pk_error *list_pair(const struct pk_input_args *args,
                                  const struct pk_invocation *invocation,
                                  struct pk_destination *destination, struct pk_inputs inputs[2])
{
    struct pk_error *err = list_operand(args, invocation->operands->items[0], &inputs[0]);
    inputs[1].has_standard_input = inputs[0].has_standard_input;
    if (err || (err = list_operand(args, invocation->operands->items[1], &inputs[1])))
        return err;
    bool may_replace =
        destination && inputs[0].list.count == 1 && !inputs[0].list.items->is_in_directory;
    err = may_replace ? pk_destination_find(destination, &inputs[0])
                      : pk_guard_inputs(&inputs[0], invocation->output);
    return err ? err : pk_guard_inputs(&inputs[1], invocation->output);
}

static void warn_of_heap(const struct pk_pair *pair, size_t side, bool is_saved,
                         const struct pk_listener *listener)
{
    const struct pk_instr_profile *counters = pair->sides[side]->instr;
    if (counters && counters->origin.flags & PK_FLAG_MEMPROF)
        pk_note_about(listener, PK_NOTE_WARNING, PK_NO_CODE, pair->paths[side],
                      "only counters are %s; its MemProf data %s",
                      is_saved ? "subtracted" : "compared",
                      !side && is_saved ? "stays as it is" : "plays no part");
}

struct pk_error *pk_load_pair(const struct pk_input_args *args,
                              const struct pk_invocation *invocation,
                              struct pk_load_options options, struct pk_destination *destination,
                              struct pk_pair *pair)
{
    struct pk_inputs inputs[2] = {0};
    *pair = (struct pk_pair){{invocation->operands->items[0], invocation->operands->items[1]},
                             (enum pk_kind)args->kind};
    struct pk_error *err = list_pair(args, invocation, destination, inputs);
    if (!err)
        err = pk_take_input_args(args, invocation, &options);
    struct pk_load_options sides[] = {options, options};
    sides[0].as_stored = false;
    sides[0].ignores_heap = !destination;
    sides[1].target = NULL;
    sides[1].ignores_heap = true;
    if (!err)
        err = pk_pair_load(pair, inputs, sides);
    pk_console_clear_progress(invocation->console);
    for (size_t side = 0; side < 2; side++) {
        if (!err)
            warn_of_heap(pair, side, destination, options.listener);
        pk_inputs_free(&inputs[side]);
    }
    pk_correlator_free(options.correlator);
    return err;
}
