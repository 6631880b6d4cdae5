#include "gen/unsymbolized/unsymbolized.h"

#include "gen/estimate/estimate.h"

/* Splits each step into its branch and its range; see sample_counts.h. */
static bool add_steps(struct pk_unsymbolized *unsymbolized, const pk_edge_list *steps)
{
    const struct pk_code *code = &unsymbolized->scopes->binary->code;
    struct pk_edge_table ranges = {0};
    struct pk_edge_table branches = {0};
    for (const struct pk_edge *step = steps->items; step < steps->items + steps->count; step++) {
        if (step->from != PK_OUTSIDE)
            pk_edge_add(&branches, 0, step->group, step->from, step->count);
        if (pk_can_fall_through(code, step->from, step->to))
            pk_edge_add(&ranges, 0, step->from, step->to, step->count);
    }
    bool ok = pk_edges_finish(&ranges, &unsymbolized->ranges);
    return pk_edges_finish(&branches, &unsymbolized->branches) && ok;
}

static bool add_addresses(struct pk_unsymbolized *unsymbolized, struct pk_sample_counts *counts,
                          const pk_edge_list *hits)
{
    const struct pk_binary *binary = unsymbolized->scopes->binary;
    if (counts->unwind_stats[PK_LEAF_OUTSIDE] && !counts->by_status[PK_USED])
        pk_warn_of_offsets(binary->listener);
    /* A range in no function gets LLVM's warning. An address there is counted as dropped. */
    for (const struct pk_edge *hit = hits->items; hit < hits->items + hits->count; hit++) {
        if (pk_function_of(binary, hit->group))
            continue;
        counts->by_status[PK_USED] -= PK_MIN(hit->count, counts->by_status[PK_USED]);
        pk_count_status(counts, PK_NO_FUNCTION, hit->count);
    }
    pk_edge_list callers = {0};
    bool ok = pk_edges_finish(&counts->branches, &callers) &&
              pk_estimate(binary, hits, &callers, &unsymbolized->ranges, &unsymbolized->branches);
    free(callers.items);
    return ok;
}

struct pk_error *pk_unsymbolized_from_counts(struct pk_unsymbolized *unsymbolized,
                                             struct pk_sample_counts *counts,
                                             enum pk_sample_content content)
{
    unsymbolized->has_contexts = content == PK_CONTENT_STACKS;
    unsymbolized->is_estimated = content == PK_CONTENT_ADDRESSES;
    pk_edge_list steps = {0};
    if (!pk_edges_finish(&counts->steps, &steps))
        return pk_error_nomem();
    struct pk_error *err = NULL;
    if (content == PK_CONTENT_ADDRESSES) {
        err = add_addresses(unsymbolized, counts, &steps) ? NULL : pk_error_nomem();
    } else {
        err = pk_check_samples(unsymbolized->scopes->binary, counts, &steps);
        if (!err && !unsymbolized->has_contexts && !add_steps(unsymbolized, &steps))
            err = pk_error_nomem();
    }
    free(steps.items);
    if (err || !unsymbolized->has_contexts)
        return err;
    err = pk_group_edges(unsymbolized, counts);
    if (!err)
        pk_warn_of_unwinding(unsymbolized, counts);
    return err;
}

uint32_t pk_group_of_context(struct pk_unsymbolized *unsymbolized, struct pk_node *context)
{
    if (context && !context->index && PK_VEC_PUSH(&unsymbolized->contexts, context)) {
        context->index = (uint32_t)unsymbolized->contexts.count;
        context->samples.exist = true;
    }
    return context ? context->index : 0;
}

void pk_unsymbolized_free(struct pk_unsymbolized *unsymbolized)
{
    free(unsymbolized->ranges.items);
    free(unsymbolized->branches.items);
    free((void *)unsymbolized->contexts.items);
    pk_stacks_free(&unsymbolized->stacks);
    *unsymbolized = (struct pk_unsymbolized){0};
}
