/* nest.c - turns contexts into inlinees from the leaves up, so that each takes its own along. */
#include "sample/contexts.h"
#include "sample/passes/passes.h"

struct nesting {
    struct pk_sample_profile *profile; /* its root gathers the base profiles */
    bool copies_to_base;
    struct pk_backlog backlog; /* of the base profiles */
    PK_VEC(struct pk_count)
    spent; /* what leaves the bodies of the callers that are being visited */
    const struct pk_listener *listener;
};

/* Takes a callee's calls off their line, and returns how many that was. */
static uint64_t take_calls(struct nesting *nesting, struct pk_counts *body,
                           const struct pk_node *callee, struct pk_tally *tally)
{
    const struct pk_count *target = pk_counts_find(body, callee->location, callee->function);
    struct pk_count *line = pk_counts_find(body, callee->location, PK_THE_LINE_ITSELF);
    uint64_t ncalls = target && line ? PK_MIN(target->count, line->count) : 0;
    if (line)
        line->count -= ncalls;
    const struct pk_count *spent = line && !line->count ? line : target;
    tally->out_of_memory |= spent && !PK_VEC_PUSH(&nesting->spent, *spent);
    return ncalls;
}

/*
 * A call site counts only the calls that were not inlined, so these calls leave it and the total.
 */
static bool inline_into(struct nesting *nesting, struct pk_samples *caller, struct pk_node *callee,
                        struct pk_tally *tally)
{
    struct pk_node *inlinee = pk_inlinee(caller, callee->location, callee->function, tally->arena);
    if (!inlinee)
        return false;
    pk_tally_add(tally, &caller->total, callee->samples.total);
    uint64_t ncalls = take_calls(nesting, &caller->body, callee, tally);
    caller->total -= PK_MIN(ncalls, caller->total);
    pk_samples_give(&inlinee->samples, &callee->samples, tally);
    inlinee->samples.attributes |= nesting->copies_to_base ? PK_DUPLICATED_INTO_BASE : 0;
    return true;
}

static bool place(struct nesting *nesting, struct pk_node *caller, struct pk_node *callee)
{
    struct pk_tally tally = pk_deferring_tally(&nesting->backlog, callee);
    if (!caller->samples.exist || nesting->copies_to_base) {
        struct pk_node *base = pk_base_profile(nesting->profile, callee->function);
        if (!base)
            return false;
        if (caller->samples.exist)
            pk_samples_add(&base->samples, &callee->samples, &tally);
        else
            pk_samples_give(&base->samples, &callee->samples, &tally);
    }
    tally.backlog = NULL; /* the caller's samples are read in their turn */
    return (!caller->samples.exist || inline_into(nesting, &caller->samples, callee, &tally)) &&
           pk_sample_report(nesting->profile, callee, &tally, "nesting", nesting->listener);
}

static bool nest_callees(struct nesting *nesting, struct pk_node *caller)
{
    pk_sort_for_visits(&caller->callees);
    size_t first = nesting->spent.count;
    for (size_t i = 0; i < caller->callees.count; i++) {
        struct pk_node *callee = pk_walk_to(&caller->callees, i);
        if (!nest_callees(nesting, callee))
            return false;
        if (callee->samples.exist && !place(nesting, caller, callee))
            return false;
    }
    if (nesting->spent.count > first)
        pk_counts_remove(&caller->samples.body, nesting->spent.items + first,
                         nesting->spent.count - first);
    nesting->spent.count = first;
    return true;
}

bool pk_nest(struct pk_sample_profile *profile, bool copies_to_base,
             const struct pk_listener *listener)
{
    if (!profile->kind.has_contexts)
        return true;
    struct pk_node old_root = profile->root;
    profile->root = (struct pk_node){0};
    profile->kind.has_contexts = false;
    struct nesting nesting = {.profile = profile,
                              .copies_to_base = copies_to_base,
                              .backlog.arena = &profile->arena,
                              .listener = listener};
    bool ok = nest_callees(&nesting, &old_root);
    free(nesting.spent.items);
    return pk_sample_settle(profile, &nesting.backlog, "nesting", listener) && ok;
}
