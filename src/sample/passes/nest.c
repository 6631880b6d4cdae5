/* nest.c - turns contexts into inlinees from the leaves up, so that each takes its own along. */
#include "sample/contexts.h"
#include "sample/passes/passes.h"

struct nesting {
    struct pk_sample_profile *profile; /* its root gathers the base profiles */
    bool copies_to_base;
    struct pk_tally tally;
    const struct pk_listener *listener;
};

/*
 * A call site counts only the calls that were not inlined, so these calls leave it and the total.
 */
static struct pk_node *inline_into(struct pk_samples *caller, struct pk_node *callee,
                                   struct pk_tally *tally)
{
    struct pk_node *inlinee = pk_inlinee(caller, callee->location, callee->function, tally->arena);
    if (!inlinee)
        return NULL;
    pk_tally_add(tally, &caller->total, callee->samples.total);
    uint64_t ncalls = pk_counts_remove_target(&caller->body, callee->location, callee->function);
    ncalls = pk_counts_lower_line(&caller->body, callee->location, ncalls);
    caller->total -= PK_MIN(ncalls, caller->total);
    pk_samples_give(&inlinee->samples, &callee->samples, tally);
    return inlinee;
}

static bool place(struct nesting *nesting, struct pk_node *caller, struct pk_node *callee)
{
    struct pk_tally *tally = &nesting->tally;
    if (!caller->samples.exist || nesting->copies_to_base) {
        struct pk_node *base = pk_base_profile(nesting->profile, callee->function);
        if (!base)
            return false;
        if (caller->samples.exist)
            pk_samples_add(&base->samples, &callee->samples, tally);
        else
            pk_samples_give(&base->samples, &callee->samples, tally);
    }
    if (caller->samples.exist) {
        struct pk_node *inlinee = inline_into(&caller->samples, callee, tally);
        if (!inlinee)
            return false;
        inlinee->samples.attributes |= nesting->copies_to_base ? PK_DUPLICATED_INTO_BASE : 0;
    }
    return pk_sample_report(nesting->profile, callee, tally, "nesting", nesting->listener);
}

static bool nest_callees(struct nesting *nesting, struct pk_node *caller)
{
    pk_sort_for_visits(&caller->callees);
    for (size_t i = 0; i < caller->callees.count; i++) {
        struct pk_node *callee = pk_walk_to(&caller->callees, i);
        if (!nest_callees(nesting, callee))
            return false;
        if (callee->samples.exist && !place(nesting, caller, callee))
            return false;
    }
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
    struct nesting nesting = {profile, copies_to_base, pk_sample_tally(profile, 1), listener};
    return nest_callees(&nesting, &old_root);
}
