#include "analysis/compare/selection.h"

#include "sample/contexts.h"

struct picker {
    const struct pk_overlap_selection *selection;
    struct pk_functions *functions;
};

static bool has_name_part(const struct picker *picker, const struct pk_node *context,
                          struct pk_sink *name)
{
    const char *part = picker->selection->name_part;
    if (!part)
        return false;
    name->used = 0;
    pk_put_context(name, picker->functions, context);
    return name->used && memmem(name->buffer, name->used, part, strlen(part));
}

static bool selects(const void *context, const struct pk_function_overlap *function,
                    struct pk_sink *scratch)
{
    const struct picker *picker = context;
    const struct pk_overlap_selection *selection = picker->selection;
    if (!function->contexts[1])
        return false;
    return function->max_counts[1] >= selection->min_count ||
           (function->contexts[0] &&
            (function->similarity < pk_share(selection->similarity_cutoff, PK_CUTOFF_SCALE) ||
             has_name_part(picker, function->contexts[0], scratch)));
}

static int compare_rows(const void *left, const void *right)
{
    const struct pk_function_overlap *a = left;
    const struct pk_function_overlap *b = right;
    if (a->sums[0] != b->sums[0])
        return PK_COMPARE(b->sums[0], a->sums[0]);
    if (a->sums[1] != b->sums[1])
        return PK_COMPARE(b->sums[1], a->sums[1]);
    const struct pk_node *x = a->contexts[1];
    const struct pk_node *y = b->contexts[1];
    for (; x && y && x->function == y->function && x->location == y->location; y = y->caller)
        x = x->caller;
    if (!x || !y)
        return PK_COMPARE(!y, !x);
    return x->function != y->function ? PK_COMPARE(x->function, y->function)
                                      : PK_COMPARE(x->location, y->location);
}

struct pk_error *pk_select_sample_overlap(const struct pk_pair *pair,
                                          const struct pk_overlap_selection *selection,
                                          const struct pk_summary_settings *settings,
                                          struct pk_selected_overlap *overlap)
{
    *overlap = (struct pk_selected_overlap){0};
    struct picker picker = {.selection = selection,
                            .functions = pair->sides[0]->samples->functions};
    struct pk_sample_overlap_options options = {.selects = selects, .context = &picker};
    for (size_t side = 0; side < 2; side++) {
        struct pk_error *err =
            pk_hot_threshold(pair->sides[side]->samples, settings, &options.hot_counts[side]);
        if (err)
            return err;
    }
    if (!pk_sample_overlap(pair->sides[0]->samples, pair->sides[1]->samples, &options,
                           &overlap->whole, &overlap->rows))
        return pk_error_nomem();
    if (overlap->rows.count)
        qsort(overlap->rows.items, overlap->rows.count, sizeof *overlap->rows.items, compare_rows);
    return NULL;
}
