#include "analysis/compare/pair.h"

#include "analysis/compare/partners.h"
#include "base/threads.h"
#include "instr/meaning.h"

static struct pk_error *find_kind(struct pk_pair *pair, struct pk_inputs inputs[2])
{
    for (size_t side = 0; side < 2; side++) {
        struct pk_error *err = pk_inputs_hold_pipes(&inputs[side]);
        if (err || (err = pk_inputs_find_kind(&inputs[side], PK_KIND_UNKNOWN)))
            return err;
    }
    enum pk_kind first = inputs[0].kind;
    enum pk_kind second = inputs[1].kind;
    if (first && second && first != second)
        return pk_errorf(PK_ERR_CONFLICT, "cannot compare %s, %s, with %s, %s", pair->paths[0],
                         pk_kind_name(first), pair->paths[1], pk_kind_name(second));
    if (!pair->kind)
        pair->kind =
            first == PK_KIND_SAMPLE || second == PK_KIND_SAMPLE ? PK_KIND_SAMPLE : PK_KIND_INSTR;
    return NULL;
}

enum { NBYTES_WORTH_A_THREAD = 64 << 10 };

struct loading {
    struct pk_pair *pair;
    struct pk_inputs *inputs;
    struct pk_load_options options[2];
};

static struct pk_error *load_side(void *context, unsigned thread, size_t side)
{
    (void)thread;
    struct loading *l = context;
    return pk_profile_load(l->pair->sides[side], &l->inputs[side], &l->options[side]);
}

struct pk_error *pk_pair_load(struct pk_pair *pair, struct pk_inputs inputs[2],
                              const struct pk_load_options options[2])
{
    pair->kind = options[0].kind;
    struct pk_error *err = find_kind(pair, inputs);
    if (err)
        return err;
    enum pk_kind kind = pair->kind;
    struct loading l = {pair, inputs, {options[0], options[1]}};
    l.options[0].kind = l.options[1].kind = kind;
    l.options[1].as_stored &= kind != PK_KIND_SAMPLE;
    /* With one table, a function that one side knows only by its MD5 gets the other's name. */
    pair->sides[0] = pk_profile_new(NULL);
    pair->sides[1] = pk_profile_new(kind == PK_KIND_SAMPLE ? pair->sides[0] : NULL);
    /* Each side spreads over all threads. Those with nothing to tell can also fill each other's
     * gaps. */
    unsigned nthreads = 1;
    if (kind == PK_KIND_SAMPLE && inputs[0].list.count == 1 && inputs[1].list.count == 1) {
        l.options[0].listener = l.options[1].listener = NULL;
        nthreads = pk_threads_for_parts(options[0].nthreads,
                                        inputs[1].list.items->nbytes / NBYTES_WORTH_A_THREAD);
    }
    return pk_for_each(nthreads, 2, load_side, &l);
}

struct pk_error *pk_pair_copy(struct pk_pair *pair, const struct pk_profile *const sources[2])
{
    bool has_samples = sources[0]->samples || sources[1]->samples;
    pair->kind = has_samples ? PK_KIND_SAMPLE : PK_KIND_INSTR;
    for (size_t side = 0; side < 2; side++) {
        bool changes_kind = has_samples && !sources[side]->samples;
        if (changes_kind && !sources[side]->is_blank)
            return pk_errorf(PK_ERR_CONFLICT, "%s has counters, but %s has samples",
                             pair->paths[side], pair->paths[!side]);
        pair->sides[side] = changes_kind ? pk_profile_new(NULL) : pk_profile_copy(sources[side]);
        if (!pair->sides[side] || (changes_kind && !pk_profile_add_samples(pair->sides[side])))
            return pk_error_nomem();
        if (sources[side]->samples) /* it tells which inlinees are repeats; see repeats.h */
            pair->sides[side]->samples->stored_summary = sources[side]->samples->stored_summary;
    }
    return NULL;
}

void pk_pair_free(struct pk_pair *pair)
{
    pk_profile_free(pair->sides[0]);
    pk_profile_free(pair->sides[1]);
}

static struct pk_error *unlike(const struct pk_pair *pair, bool first_has, const char *with,
                               const char *without)
{
    return pk_errorf(PK_ERR_CONFLICT,
                     "cannot compare %s profile with %s profile: %s is the first kind, and %s the "
                     "second",
                     with, without, pair->paths[!first_has], pair->paths[first_has]);
}

bool pk_pair_lacks(const struct pk_pair *pair, size_t side, bool context_sensitive)
{
    const struct pk_instr_profile *profile = pair->sides[side]->instr;
    for (size_t i = 0; i < profile->records.count; i++)
        if (pk_is_compared(profile, &profile->records.items[i], context_sensitive))
            return false;
    return profile->records.count > 0;
}

/* LLVM's text does not say that only entries were recorded, so there the records must tell. */
static bool may_be_entry_only(const struct pk_instr_profile *profile)
{
    for (size_t i = 0; i < profile->records.count; i++)
        if (profile->records.items[i].ncounts != 1)
            return false;
    return true;
}

static struct pk_error *check_instr(const struct pk_pair *pair)
{
    if (!pair->sides[0]->instr->records.count || !pair->sides[1]->instr->records.count)
        return NULL;
    unsigned ignored =
        may_be_entry_only(pair->sides[0]->instr) && may_be_entry_only(pair->sides[1]->instr)
            ? PK_FLAG_ENTRY_ONLY
            : 0;
    struct pk_unlikeness kinds =
        pk_compare_meanings(pair->sides[0]->instr->origin.flags & ~ignored,
                            pair->sides[1]->instr->origin.flags & ~ignored);
    if (kinds.ours)
        return kinds.ours_has_flag ? unlike(pair, true, kinds.ours, kinds.theirs)
                                   : unlike(pair, false, kinds.theirs, kinds.ours);
    for (size_t side = 0; side < 2; side++)
        if (pk_pair_lacks(pair, side, false) && pk_pair_lacks(pair, !side, true))
            return unlike(pair, !side, "context-sensitive IR", "plain IR");
    return NULL;
}

struct pk_error *pk_pair_check(const struct pk_pair *pair, unsigned needed)
{
    if (pair->kind == PK_KIND_INSTR)
        return needed & PK_SAME_COUNTERS ? check_instr(pair) : NULL;
    if (!pair->sides[0]->samples->root.callees.count ||
        !pair->sides[1]->samples->root.callees.count)
        return NULL;
    struct pk_sample_kind first = pair->sides[0]->samples->kind;
    struct pk_sample_kind second = pair->sides[1]->samples->kind;
    if (needed & PK_SAME_COUNTERS && first.is_probe_based != second.is_probe_based)
        return unlike(pair, first.is_probe_based, "probe-based", "non-probe-based");
    if (needed & PK_SAME_LAYOUT && first.has_contexts != second.has_contexts)
        return unlike(pair, first.has_contexts, "CS", "non-CS");
    return NULL;
}
