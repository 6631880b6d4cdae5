#include "sample/merge/addition.h"

static const size_t lookahead = 4;

static bool pair_callees(struct pk_addition *addition, struct pk_node *caller,
                         const struct pk_node *source, struct pk_arena *arena)
{
    for (size_t i = 0; i < source->callees.count; i++) {
        pk_prefetch_partners(&caller->callees, &source->callees, i, false);
        const struct pk_node *from = source->callees.items[i];
        struct pk_node *to = pk_callee(caller, from->location, from->function, arena);
        if (!to)
            return false;
        /* Scaling the low half of the MD5 spreads the parts evenly, with no division. */
        size_t part = (size_t)((uint32_t)from->function * (uint64_t)addition->nparts >> 32);
        if (from->samples.exist &&
            !PK_VEC_PUSH(&addition->parts[part],
                         (struct pk_node_pair){to, from, addition->npairs++}))
            return false;
        if (!pair_callees(addition, to, from, arena))
            return false;
    }
    return true;
}

void pk_addition_pair(struct pk_addition *addition, struct pk_sample_profile *profile,
                      const struct pk_sample_profile *source)
{
    addition->out_of_memory |=
        !pk_sample_add_traits(profile, source) ||
        !pair_callees(addition, &profile->root, &source->root, &profile->arena);
}

static void prefetch_samples(const struct pk_node *far, const struct pk_node *near)
{
    pk_prefetch(&far->samples, sizeof far->samples);
    pk_prefetch(near->samples.body.items, 8 * sizeof(struct pk_count));
    __builtin_prefetch((const void *)near->samples.inlinees.items);
}

void pk_addition_add(struct pk_addition *addition, size_t part, uint64_t weight,
                     struct pk_arena *arena)
{
    struct pk_node_pair *pairs = addition->parts[part].items;
    size_t count = addition->parts[part].count;
    for (size_t i = 0; i < count && !addition->out_of_memory; i++) {
        if (i + 2 * lookahead < count) {
            prefetch_samples(pairs[i + 2 * lookahead].to, pairs[i + lookahead].to);
            prefetch_samples(pairs[i + 2 * lookahead].from, pairs[i + lookahead].from);
        }
        struct pk_tally tally = {.arena = arena, .weight = weight, .keeps_rivals = true};
        pk_samples_add(&pairs[i].to->samples, &pairs[i].from->samples, &tally);
        if (tally.saturated || tally.checksums_differ)
            tally.out_of_memory |=
                !PK_VEC_PUSH(&addition->faults, (struct pk_faulty_pair){pairs[i], tally});
        addition->out_of_memory |= tally.out_of_memory;
    }
    addition->parts[part].count = 0;
}

static int compare_faults(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_faulty_pair *)a)->pair.ordinal,
                      ((const struct pk_faulty_pair *)b)->pair.ordinal);
}

/* Faults are told in the order of the source, so that the number of parts does not show. */
bool pk_addition_finish(struct pk_addition *addition, const struct pk_sample_profile *profile,
                        const char *path, const struct pk_listener *listener)
{
    struct pk_faulty_pair *faults = addition->faults.items;
    if (faults)
        qsort(faults, addition->faults.count, sizeof *faults, compare_faults);
    addition->first_with_rival = NULL;
    for (size_t i = 0; faults && i < addition->faults.count; i++) {
        if (faults[i].tally.checksums_differ && !addition->first_with_rival)
            addition->first_with_rival = faults[i].pair.to;
        faults[i].tally.checksums_differ = false;
        addition->out_of_memory |=
            !pk_sample_report(profile, faults[i].pair.to, &faults[i].tally, path, listener);
    }
    addition->faults.count = 0;
    return !addition->out_of_memory;
}

void pk_addition_free(struct pk_addition *addition)
{
    for (size_t part = 0; part < addition->nparts; part++)
        free(addition->parts[part].items);
    free(addition->faults.items);
}

bool pk_sample_copy(struct pk_sample_profile *profile, const struct pk_sample_profile *source,
                    struct pk_namer *namer)
{
    struct pk_addition addition = {.nparts = 1};
    pk_addition_pair(&addition, profile, source);
    pk_addition_add(&addition, 0, 1, &profile->arena);
    bool ok = pk_addition_finish(&addition, profile, "", NULL);
    pk_addition_free(&addition);
    return ok && (!namer || pk_sample_adopt_names(profile, &source->functions->by_md5, namer));
}
