/* order.c - the order command. */
#include "cli/loading.h"
#include "instr/wording.h"
#include "view/llvm/order_listing.h"

struct order_args {
    const char *output;
    struct pk_input_args input;
    uint32_t ntest_traces;
};

static const struct order_args defaults = {"-", PK_DEFAULT_INPUT_ARGS};

#define ARG(member) PK_OPT_MEMBER(struct order_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(output),
     .help = "Write to FILE (default: standard output)."},
    {"num-test-traces", "N", ARG(ntest_traces),
     .help = "Leave out the last N traces, and measure the order's page faults on them."},
    PK_INPUT_OPTIONS(ARG),
    {0},
};

static struct pk_error *write_order(const struct order_args *args,
                                    const struct pk_instr_profile *profile, struct pk_sink *sink,
                                    const struct pk_listener *listener)
{
    const struct pk_trace *traces = profile->extras.traces.list.items;
    size_t ntraining = profile->extras.traces.list.count - args->ntest_traces;
    struct pk_function_order order = {0};
    uint64_t area = 0;
    struct pk_error *err = pk_order_functions(&order, traces, ntraining, args->input.nthreads);
    if (!err && args->ntest_traces &&
        !pk_page_fault_area(&order, traces + ntraining, args->ntest_traces, &area))
        err = pk_error_nomem();
    if (!err)
        err = pk_list_order(sink, &order, profile, args->ntest_traces ? &area : NULL, listener);
    pk_function_order_free(&order);
    return err;
}

static struct pk_error *check_traces(const struct order_args *args, const char *path,
                                     size_t ntraces, const struct pk_listener *listener)
{
    if (args->ntest_traces && args->ntest_traces >= ntraces)
        return pk_errorf(PK_ERR_USAGE,
                         "--num-test-traces must be smaller than the total number of traces: "
                         "expected: < %zu, actual: %" PRIu32 "; %s would have none left to order",
                         ntraces, args->ntest_traces, path);
    if (!ntraces)
        pk_notef(listener, PK_NOTE_WARNING,
                 "%s has no temporal traces; build with -fprofile-generate -ftemporal-profile",
                 path);
    return NULL;
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct order_args *args = parsed;
    const struct pk_listener *listener = &invocation->console->listener;
    const char *title = pk_title_of_inputs(&args->input, invocation);
    struct pk_load_options loading = PK_DEFAULT_LOAD_OPTIONS;
    loading.as_stored = loading.refuses_empty = loading.ignores_heap = true;
    struct pk_profile *profile;
    struct pk_output output;
    struct pk_error *err = pk_load_operands(&args->input, invocation, loading, &profile);
    if (!err && profile->samples)
        err = pk_errorf(PK_ERR_USAGE,
                        "%s: " PK_SAY_UNRECOGNIZED
                        ": it is a sample profile, and only instrumentation records traces",
                        title);
    if (!err)
        err = check_traces(args, title, profile->instr->extras.traces.list.count, listener);
    if (!err)
        err = pk_output_open(&output, args->output);
    if (!err)
        err = pk_output_close(&output, write_order(args, profile->instr, &output.sink, listener));
    pk_profile_free(profile);
    return err;
}

const struct pk_command pk_order_command = {
    .name = "order",
    .operands = "FILE|DIRECTORY...",
    .summary = "Order functions for the linker, so that starting up touches few pages.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
