/* tree.c - the tree command. */
#include "view/hot/tree.h"
#include "cli/viewing.h"
#include "view/hot/names.h"

enum { USUAL_NROWS = 40 };

struct tree_args {
    struct pk_view_args view;
    const char *callers, *callees;
    uint64_t max_nrows;
    double min_percent;
    uint32_t max_depth, width;
    bool json;
};

static const struct tree_args defaults = {PK_DEFAULT_VIEW_ARGS, .max_nrows = PK_NROWS_NOT_GIVEN};

#define ARG(member) PK_OPT_MEMBER(struct tree_args, member)

static const struct pk_option options[] = {
    {"callers", "FUNCTION", ARG(callers),
     .help = "Show who calls FUNCTION, over all of its contexts. Give its name in either form, or "
             "a part of that."},
    {"callees", "FUNCTION", ARG(callees), .help = "Show what FUNCTION calls."},
    {"depth", "N", ARG(max_depth), .help = "Show N levels, or all for 0 (the default)."},
    {"min-share", "PERCENT", ARG(min_percent), .help = "Fold what has less of the whole."},
    {"topn", "N", .letter = 'n', ARG(max_nrows),
     .help = "Show the N hottest branches, or all for 0 (default: 40; with --min-share or --json, "
             "0)."},
    {"json", ARG(json), .help = "Write JSON."},
    {"width", "N", ARG(width), .help = "Fit N columns (default: COLUMNS, or the terminal's)."},
    PK_VIEW_OPTIONS,
    {0},
};

static const char *focus_of(const struct tree_args *args)
{
    return pk_if_given(args->callers) ? args->callers : pk_if_given(args->callees);
}

static struct pk_error *put(const void *parsed, const struct pk_invocation *invocation,
                            struct pk_viewed *viewed, struct pk_output *output)
{
    const struct tree_args *args = parsed;
    const struct pk_terminal terminal = pk_terminal_of(output, args->width);
    struct pk_tree_options shown = {
        .title = viewed->title,
        .shows_callers = pk_if_given(args->callers),
        .limits = {pk_max_nrows(args->max_nrows,
                                args->json || args->min_percent > 0 ? 0 : USUAL_NROWS),
                   pk_max_nrows(args->max_depth, 0) - 1, args->min_percent / 100},
        .as_json = args->json};
    struct pk_error *err = focus_of(args)
                               ? pk_choose_function(&viewed->outline, focus_of(args),
                                                    &invocation->console->listener, &shown.function)
                               : NULL;
    return err || pk_put_tree(&terminal, &viewed->outline, &shown) ? err : pk_error_nomem();
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct tree_args *args = parsed;
    if (pk_if_given(args->callers) && pk_if_given(args->callees))
        return pk_errorf(PK_ERR_USAGE, "give --callers or --callees, not both");
    if (!(args->min_percent >= 0 && args->min_percent <= 100))
        return pk_errorf(PK_ERR_USAGE, "--min-share takes a percentage from 0 to 100, not %g",
                         args->min_percent);
    unsigned needs = PK_NEEDS_LINES | PK_NEEDS_BRANCHES | PK_NEEDS_SOURCES |
                     (focus_of(args) ? PK_NEEDS_IDLE : 0);
    return pk_run_view(&args->view, invocation, needs, put);
}

const struct pk_command pk_tree_command = {
    .name = "tree",
    .operands = "FILE|DIRECTORY...",
    .summary = "Show who calls whom, and at what cost.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
