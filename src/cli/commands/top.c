/* top.c - the top command. */
#include "view/hot/top.h"
#include "cli/viewing.h"

enum { USUAL_NROWS = 20 };

struct top_args {
    struct pk_view_args view;
    const char *keep, *drop;
    uint64_t max_nrows;
    uint32_t width;
    int ranking;
    bool json;
};

static const struct top_args defaults = {PK_DEFAULT_VIEW_ARGS, .max_nrows = PK_NROWS_NOT_GIVEN};

static const struct pk_choice rankings[] = {
    {"self", PK_BY_SELF, "A function's own count, weight or bytes (the default)."},
    {"inclusive", PK_BY_INCLUSIVE, "Those, with all that it called."},
    {"allocations", PK_BY_ALLOCATIONS, "For MemProf: how often it allocated."},
    {"lifetime", PK_BY_LIFETIME, "For MemProf: how long its allocations lived, on average."},
    {0},
};

#define ARG(member) PK_OPT_MEMBER(struct top_args, member)

static const struct pk_option options[] = {
    {"topn", "N", .letter = 'n', ARG(max_nrows),
     .help = "List N functions, or all for 0 (default: 20; with --json, 0)."},
    {"sort", "KEY", ARG(ranking), .choices = rankings, .help = "What puts a function first."},
    {"function", "PATTERN", ARG(keep),
     .help = "List only functions whose mangled or demangled names hold PATTERN, which is text or "
             "a regular expression. For samples, list their hottest lines too."},
    {"no-function", "PATTERN", ARG(drop), .help = "Leave out such functions."},
    {"json", ARG(json), .help = "Write JSON."},
    {"width", "N", ARG(width), .help = "Fit N columns (default: COLUMNS, or the terminal's)."},
    PK_VIEW_OPTIONS,
    {0},
};

static struct pk_error *put(const void *parsed, const struct pk_invocation *invocation,
                            struct pk_viewed *viewed, struct pk_output *output)
{
    (void)invocation;
    const struct top_args *args = parsed;
    if (args->ranking >= PK_BY_ALLOCATIONS && viewed->outline.kind != PK_KIND_HEAP)
        return pk_errorf(PK_ERR_USAGE, "%s: --sort=%s is for MemProf data", viewed->title,
                         rankings[args->ranking].name);
    const struct pk_terminal terminal = pk_terminal_of(output, args->width);
    const struct pk_top_options shown = {
        viewed->title,
        pk_if_given(args->keep),
        pk_if_given(args->drop),
        (enum pk_ranking)args->ranking,
        pk_max_nrows(args->max_nrows, args->json ? 0 : USUAL_NROWS),
        args->json};
    return pk_put_top(&terminal, &viewed->outline, &shown) ? NULL : pk_error_nomem();
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct top_args *args = parsed;
    return pk_run_view(&args->view, invocation,
                       pk_if_given(args->keep) ? PK_NEEDS_IDLE | PK_NEEDS_LINES : 0, put);
}

const struct pk_command pk_top_command = {
    .name = "top",
    .operands = "FILE|DIRECTORY...",
    .summary = "List the hottest functions.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
