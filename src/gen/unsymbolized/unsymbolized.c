#include "gen/unsymbolized/unsymbolized.h"

#include "gen/estimate/estimate.h"

/* These two split a step into its branch and its range; see sample_counts.h. */
static bool branch_of_step(const void *context, struct pk_edge *step)
{
    (void)context;
    *step = pk_edge(0, step->group, step->from, step->count);
    return step->to != PK_OUTSIDE;
}

static bool range_of_step(const void *code, struct pk_edge *step)
{
    step->group = 0;
    return pk_can_fall_through(code, step->from, step->to);
}

static bool add_steps(struct pk_unsymbolized *unsymbolized, const pk_edge_list *steps)
{
    const struct pk_binary *binary = unsymbolized->scopes->binary;
    unsigned nthreads = binary->options.nthreads;
    return pk_convert_edges(steps, range_of_step, &binary->code, nthreads, &unsymbolized->ranges) &&
           pk_convert_edges(steps, branch_of_step, NULL, nthreads, &unsymbolized->branches);
}

static bool add_addresses(struct pk_unsymbolized *unsymbolized, struct pk_sample_sums *sums)
{
    const pk_edge_list *hits = &sums->lists[PK_STEPS];
    const struct pk_binary *binary = unsymbolized->scopes->binary;
    if (sums->unwind_stats[PK_LEAF_OUTSIDE] && !sums->by_status[PK_USED])
        pk_warn_of_offsets(binary->listener);
    /* A range in no function gets LLVM's warning. An address there is counted as dropped. */
    for (const struct pk_edge *hit = hits->items; hit < hits->items + hits->count; hit++) {
        if (pk_function_of(binary, hit->group))
            continue;
        sums->by_status[PK_USED] -= PK_MIN(hit->count, sums->by_status[PK_USED]);
        sums->by_status[PK_NO_FUNCTION] =
            pk_saturating_sum(sums->by_status[PK_NO_FUNCTION], hit->count);
    }
    return pk_estimate(binary, hits, &sums->lists[PK_BRANCHES], &unsymbolized->ranges,
                       &unsymbolized->branches);
}

struct pk_error *pk_unsymbolized_from_sums(struct pk_unsymbolized *unsymbolized,
                                           struct pk_sample_sums *sums,
                                           enum pk_sample_content content)
{
    unsymbolized->has_contexts = content == PK_CONTENT_STACKS;
    unsymbolized->is_estimated = content == PK_CONTENT_ADDRESSES;
    if (unsymbolized->is_estimated)
        return add_addresses(unsymbolized, sums) ? NULL : pk_error_nomem();
    struct pk_error *err = pk_check_samples(unsymbolized->scopes->binary, sums);
    if (err)
        return err;
    if (!unsymbolized->has_contexts)
        return add_steps(unsymbolized, &sums->lists[PK_STEPS]) ? NULL : pk_error_nomem();
    err = unsymbolized->scopes->binary->probes_object ? pk_group_by_calls(unsymbolized, sums)
                                                      : pk_group_by_lines(unsymbolized, sums);
    if (!err)
        pk_warn_of_unwinding(unsymbolized, sums);
    return err;
}

void pk_unsymbolized_free(struct pk_unsymbolized *unsymbolized)
{
    free(unsymbolized->ranges.items);
    free(unsymbolized->branches.items);
    free((void *)unsymbolized->contexts.items);
    pk_stacks_free(&unsymbolized->stacks);
    *unsymbolized = (struct pk_unsymbolized){0};
}
