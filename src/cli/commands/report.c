/* report.c - the report command. */
#include "cli/fitting.h"
#include "view/page/page.h"

struct report_args {
    struct pk_view_args view;
    const char *base;
    struct pk_fit_args fit;
};

static const struct report_args defaults = {PK_DEFAULT_VIEW_ARGS};

static const struct pk_option options[] = {
    {"base", "OLD", PK_OPT_MEMBER(struct report_args, base),
     .help = "Show what got hotter, colder or stale since the profile OLD."},
    {"binary", "BINARY", PK_OPT_MEMBER(struct report_args, fit.binaries),
     .help = "Show how much of the profile, or of OLD, fits the source of BINARY. Repeat it for "
             "libraries."},
    PK_VIEW_OPTIONS,
    {0},
};

/* A base with several sets of data is seen by the set that the profile has. */
static struct pk_error *see_alike(struct pk_viewed *base, const struct pk_outline *shown)
{
    if (base->outline.kind != PK_KIND_INSTR)
        return NULL;
    struct pk_outline_options alike = base->outline.options;
    alike.of_heap = shown->options.of_heap && base->outline.profile->heap;
    alike.context_sensitive |=
        shown->options.context_sensitive &&
        base->outline.profile->instr->origin.flags & PK_FLAG_CONTEXT_SENSITIVE;
    if (!alike.of_heap && alike.context_sensitive == base->outline.options.context_sensitive)
        return NULL;
    struct pk_profile *profile = base->outline.profile;
    pk_outline_free(&base->outline);
    return pk_outline_init(&base->outline, profile, alike);
}

static struct pk_error *put(const void *parsed, const struct pk_invocation *invocation,
                            struct pk_viewed *viewed, struct pk_output *output)
{
    const struct report_args *args = parsed;
    if (pk_output_is_terminal(output))
        return pk_errorf(PK_ERR_USAGE, "the report is a web page; give -o FILE.html");
    struct pk_page_side sides[] = {{viewed->title, &viewed->outline}, {0}};
    struct pk_viewed base = {0};
    struct pk_error *err = NULL;
    if (pk_if_given(args->base)) {
        struct pk_view_args reading = args->view;
        reading.outlining.with_lines = false;
        reading.input.lists.count = 0;
        struct pk_invocation of_base = *invocation;
        of_base.operands = &(const pk_word_list){(const char **)&args->base, 1};
        if (!(err = pk_view_operands(&base, &reading, &of_base)))
            err = see_alike(&base, &viewed->outline);
        sides[1] = (struct pk_page_side){base.title, &base.outline};
    }
    struct pk_page_side *oldest = &sides[sides[1].outline != NULL];
    struct pk_fit fit = {0};
    struct pk_fit_report shown = {.profile = oldest->title};
    if (!err && pk_count_given(&args->fit.binaries)) {
        err = pk_fit_by_args(&args->fit, args->view.input.nthreads, oldest->outline, &fit, &shown);
        oldest->fit = &shown;
    }
    if (!err)
        err = pk_put_page(&output->sink, sides[0], sides[1]);
    pk_fit_free(&fit);
    pk_viewed_free(&base);
    return err;
}

static struct pk_error *run(const void *args, const struct pk_invocation *invocation)
{
    return pk_run_view(args, invocation, PK_NEEDS_LINES | PK_NEEDS_SOURCES | PK_NEEDS_IDLE, put);
}

const struct pk_command pk_report_command = {
    .name = "report",
    .operands = "FILE|DIRECTORY...",
    .summary = "Write a web page with a table and a flame graph.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .max_noperands = SIZE_MAX,
    .run = run,
};
