#include "gen/count/runs.h"

#include "gen/warnings.h"

static bool add_steps(struct pk_runs *runs, const pk_edge_list *steps)
{
    const struct pk_code *code = &runs->scopes->binary->code;
    struct pk_edge_table ranges = {0};
    struct pk_edge_table branches = {0};
    for (const struct pk_edge *step = steps->items; step < steps->items + steps->count; step++) {
        if (step->from != PK_OUTSIDE)
            pk_edge_add(&branches, 0, step->group, step->from, step->count);
        if (pk_can_fall_through(code, step->from, step->to))
            pk_edge_add(&ranges, 0, step->from, step->to, step->count);
    }
    bool ok = pk_edges_finish(&ranges, &runs->ranges);
    return pk_edges_finish(&branches, &runs->branches) && ok;
}

/* Ranges in such code get LLVM's warning. Plain addresses would vanish without a word. */
static void drop_homeless(const struct pk_binary *binary, struct pk_counter *counter,
                          const pk_edge_list *hits)
{
    for (const struct pk_edge *hit = hits->items; hit < hits->items + hits->count; hit++) {
        if (pk_function_of(binary, hit->group))
            continue;
        counter->fates[PK_USED] -= PK_MIN(hit->count, counter->fates[PK_USED]);
        pk_count_fate(counter, PK_NO_FUNCTION, hit->count);
    }
}

struct pk_error *pk_runs_from_counter(struct pk_runs *runs, struct pk_counter *counter,
                                      enum pk_sample_content content)
{
    runs->has_contexts = content == PK_CONTENT_STACKS;
    pk_edge_list steps = {0};
    bool ok = pk_edges_finish(&counter->steps, &steps);
    if (content == PK_CONTENT_ADDRESSES && counter->oddities[PK_LEAF_OUTSIDE] &&
        !counter->fates[PK_USED])
        pk_warn_of_offsets(runs->scopes->binary->listener);
    struct pk_error *err = NULL;
    if (content == PK_CONTENT_ADDRESSES) {
        drop_homeless(runs->scopes->binary, counter, &steps);
        ok = ok && pk_estimate_runs(runs, &steps);
    } else if (ok) {
        err = pk_check_samples(runs->scopes->binary, counter, &steps);
        ok = err || runs->has_contexts || add_steps(runs, &steps);
    }
    free(steps.items);
    if (!ok)
        return pk_error_nomem();
    if (err || !runs->has_contexts)
        return err;
    err = pk_group_edges(runs, counter);
    if (!err)
        pk_warn_of_unwinding(runs, counter);
    return err;
}

uint32_t pk_group_of_context(struct pk_runs *runs, struct pk_node *context)
{
    if (context && !context->rank && PK_VEC_PUSH(&runs->contexts, context)) {
        context->rank = (uint32_t)runs->contexts.count;
        context->samples.exist = true;
    }
    return context ? context->rank : 0;
}

void pk_runs_free(struct pk_runs *runs)
{
    free(runs->ranges.items);
    free(runs->branches.items);
    free((void *)runs->contexts.items);
    pk_stacks_free(&runs->stacks);
    *runs = (struct pk_runs){0};
}
