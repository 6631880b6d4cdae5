#include "analysis/outline/repeats.h"

#include "base/map.h"

/* Fewer equal counts than this could come from a small program that does the same thing twice. */
enum { MIN_NEQUAL_LINES = 8 };

/* What is left of the lines of each base profile, and of its inlinees, as copies are taken out. */
struct remainders {
    struct pk_map by_node; /* an array with a count for each item of the body */
    struct pk_arena arena;
    bool out_of_memory;
};

static uint64_t *remainder_of(struct remainders *r, const struct pk_node *node)
{
    uint64_t *left = (uint64_t *)pk_map_get(&r->by_node, (uintptr_t)node);
    if (left)
        return left;
    const struct pk_counts *body = &node->samples.body;
    left = pk_arena_array(&r->arena, body->count, sizeof *left);
    r->out_of_memory |= !left || !pk_map_add(&r->by_node, (uintptr_t)node, left);
    if (r->out_of_memory)
        return NULL;
    for (size_t i = 0; i < body->count; i++)
        left[i] = body->items[i].function == PK_THE_LINE_ITSELF ? body->items[i].count : 0;
    return left;
}

/* False if the copy, which may be NULL, does not hold all of the inlinee. */
static bool take_out(struct remainders *r, const struct pk_node *copy,
                     const struct pk_node *inlinee)
{
    uint64_t *left = copy ? remainder_of(r, copy) : NULL;
    if (!left)
        return false;
    const struct pk_counts *body = &copy->samples.body;
    for (size_t i = 0; i < inlinee->samples.body.count; i++) {
        struct pk_count line = inlinee->samples.body.items[i];
        if (line.function != PK_THE_LINE_ITSELF || !line.count)
            continue;
        size_t at = pk_counts_seek(body, line.location, PK_THE_LINE_ITSELF);
        if (at == body->count || body->items[at].location != line.location || left[at] < line.count)
            return false;
        left[at] -= line.count;
    }
    for (size_t i = 0; i < inlinee->samples.inlinees.count; i++) {
        const struct pk_node *inner = inlinee->samples.inlinees.items[i];
        if (!take_out(r, pk_find_child(&copy->samples.inlinees, inner->location, inner->function),
                      inner))
            return false;
    }
    return true;
}

static bool bases_hold_every_inlinee(struct remainders *r, const struct pk_children *bases)
{
    for (size_t i = 0; i < bases->count; i++) {
        const struct pk_children *inlinees = &bases->items[i]->samples.inlinees;
        for (size_t j = 0; j < inlinees->count; j++) {
            const struct pk_node *inlinee = inlinees->items[j];
            if (!take_out(r, pk_find_child(bases, 0, inlinee->function), inlinee))
                return false;
        }
    }
    return true;
}

static bool is_confirmed(const struct remainders *r, const struct pk_sample_profile *profile)
{
    uint64_t sum_of_bases = 0;
    size_t nequal = 0;
    for (size_t i = 0; i < profile->root.callees.count; i++) {
        const struct pk_node *base = profile->root.callees.items[i];
        const uint64_t *left = pk_map_get(&r->by_node, (uintptr_t)base);
        bool is_used_up = left != NULL;
        size_t nlines = 0;
        for (size_t j = 0; j < base->samples.body.count; j++) {
            struct pk_count line = base->samples.body.items[j];
            if (line.function != PK_THE_LINE_ITSELF || !line.count)
                continue;
            sum_of_bases = pk_saturating_sum(sum_of_bases, line.count);
            is_used_up = is_used_up && !left[j];
            nlines++;
        }
        nequal += is_used_up ? nlines : 0;
    }
    const struct pk_sample_summary *summary = profile->stored_summary;
    return nequal >= MIN_NEQUAL_LINES || (summary && summary->totals.total == sum_of_bases &&
                                          sum_of_bases < pk_sum_of_blocks(&profile->root));
}

/* Among the direct inlinees of base profiles. */
static bool has_inlinee(const struct pk_children *bases, bool is_marked)
{
    for (size_t i = 0; i < bases->count; i++) {
        const struct pk_children *inlinees = &bases->items[i]->samples.inlinees;
        for (size_t j = 0; j < inlinees->count; j++)
            if (!!(inlinees->items[j]->samples.attributes & PK_DUPLICATED_INTO_BASE) == is_marked)
                return true;
    }
    return false;
}

static void mark(struct pk_node *node)
{
    for (size_t i = 0; i < node->samples.inlinees.count; i++) {
        node->samples.inlinees.items[i]->samples.attributes |= PK_DUPLICATED_INTO_BASE;
        mark(node->samples.inlinees.items[i]);
    }
}

bool pk_restore_repeat_marks(struct pk_sample_profile *profile)
{
    const struct pk_children *bases = &profile->root.callees;
    if (profile->kind.has_contexts || !has_inlinee(bases, false))
        return true;
    struct remainders r = {0};
    if (bases_hold_every_inlinee(&r, bases) &&
        (has_inlinee(bases, true) || is_confirmed(&r, profile)))
        for (size_t i = 0; i < bases->count; i++)
            mark(bases->items[i]);
    pk_map_free(&r.by_node);
    pk_arena_free(&r.arena);
    return !r.out_of_memory;
}
