#include "sample/rivals.h"

/* A rival has this for the location of its call, and its checksum for a function. */
#define NO_LOCATION UINT64_MAX

struct pk_samples *pk_rival(struct pk_samples *samples, uint64_t checksum, struct pk_arena *arena)
{
    struct pk_node *rival = pk_inlinee(samples, NO_LOCATION, checksum, arena);
    return rival ? &rival->samples : NULL;
}

static bool is_rival(const struct pk_node *node)
{
    return node->location == NO_LOCATION && node->function == node->samples.checksum;
}

/*
 * More samples win, and a tie goes to the greater checksum. But samples without a checksum always
 * lose, since no compiler could use them.
 */
static bool beats(const struct pk_samples *a, const struct pk_samples *b)
{
    if (a->total == b->total || !a->checksum || !b->checksum)
        return a->checksum > b->checksum;
    return a->total > b->total;
}

/* The best rival either replaces the samples, with all their inlinees, or is dropped. */
static size_t settle(struct pk_samples *samples)
{
    struct pk_samples best = {0};
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        if (!is_rival(samples->inlinees.items[i]))
            continue;
        struct pk_samples rival = pk_samples_take(samples->inlinees.items[i]);
        if (!best.exist || beats(&rival, &best))
            best = rival;
    }
    if (best.exist && beats(&best, samples))
        *samples = best;
    else if (best.exist)
        pk_remove_emptied(&samples->inlinees);
    size_t nlost = best.exist;
    for (size_t i = 0; i < samples->inlinees.count; i++)
        nlost += settle(&samples->inlinees.items[i]->samples);
    return nlost;
}

size_t pk_settle_rivals(struct pk_node *root)
{
    size_t nlost = settle(&root->samples);
    for (size_t i = 0; i < root->callees.count; i++)
        nlost += pk_settle_rivals(root->callees.items[i]);
    return nlost;
}
