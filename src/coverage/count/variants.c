#include "coverage/count/variants.h"

/* The instances of a template mostly have the same regions, and then add up with no sorting. */
static bool add_to_last_spans(pk_cov_spans *spans, const struct pk_cov_part *part)
{
    if (spans->count < part->nregions || !part->nregions)
        return false;
    struct pk_cov_span *last = spans->items + spans->count - part->nregions;
    for (uint32_t i = 0; i < part->nregions; i++) {
        const struct pk_cov_region *region = &part->regions[i];
        if (last[i].start != region->start || last[i].end != region->end ||
            last[i].kind != region->kind)
            return false;
    }
    for (uint32_t i = 0; i < part->nregions; i++)
        last[i].count = pk_saturating_sum(last[i].count, part->regions[i].counts[0]);
    return true;
}

void pk_cov_add_spans(struct pk_cov_counter *counter, const struct pk_cov_part *part)
{
    pk_cov_spans *spans = &counter->spans;
    if (add_to_last_spans(spans, part))
        return;
    if (!PK_VEC_RESERVE(spans, part->nregions)) {
        counter->out_of_memory = true;
        return;
    }
    for (uint32_t i = 0; i < part->nregions; i++)
        spans->items[spans->count++] = pk_span_of(&part->regions[i]);
}

static const struct pk_cov_part *body_of(const struct pk_cov_member *member)
{
    return &member->instance.parts[member->instance.body];
}

/* The innermost region of a body that holds a span, or NULL. */
static const struct pk_cov_region *region_around(const struct pk_cov_part *body,
                                                 const struct pk_cov_span *span)
{
    const struct pk_cov_region *best = NULL;
    for (uint32_t i = 0; i < body->nregions; i++) {
        const struct pk_cov_region *region = &body->regions[i];
        if (region->start > span->start || region->end < span->end)
            continue;
        if (region->kind == PK_COV_SKIPPED)
            return region;
        if (!best || region->start > best->start ||
            (region->start == best->start && region->end < best->end))
            best = region;
    }
    return best;
}

/*
 * Text that this variant skips and others compile becomes a gap with their count. The count around
 * it would not do, since that includes this variant's runs.
 */
static void fill_skipped(const struct pk_cov_member *const *variants, size_t count, size_t own,
                         struct pk_cov_span *span)
{
    bool is_counted_already = false;
    for (size_t i = 0; i < count; i++) {
        const struct pk_cov_region *region = region_around(body_of(variants[i]), span);
        if (region && region->kind != PK_COV_SKIPPED) {
            span->kind = PK_COV_GAP;
            span->count = pk_saturating_sum(span->count, region->counts[0]);
        } else if (region && i < own) {
            is_counted_already |= region->start == span->start && region->end == span->end;
        }
    }
    span->count = is_counted_already ? 0 : span->count;
}

static void add_variants(struct pk_cov_counter *counter,
                         const struct pk_cov_member *const *variants, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct pk_cov_part *body = body_of(variants[i]);
        for (uint32_t j = 0; j < body->nregions; j++) {
            struct pk_cov_span span = pk_span_of(&body->regions[j]);
            if (span.kind == PK_COV_SKIPPED)
                fill_skipped(variants, count, i, &span);
            counter->out_of_memory |= !PK_VEC_PUSH(&counter->spans, span);
        }
    }
}

/* Lists the regions of a body that neither hold another nor lie in one. Nearly all of Rust's do. */
static void list_flat_regions(struct pk_cov_counter *counter, const struct pk_cov_part *body)
{
    pk_position last_end = 0;
    for (uint32_t i = 0; i < body->nregions; i++) {
        const struct pk_cov_region *region = &body->regions[i];
        bool is_flat = region->start >= last_end &&
                       (i + 1 == body->nregions || region[1].start >= region->end);
        if (is_flat && region->kind == PK_COV_CODE)
            counter->out_of_memory |= !PK_VEC_PUSH(&counter->flat_spans, pk_span_of(region));
        last_end = PK_MAX(last_end, region->end);
    }
}

/*
 * Where a flat region that never ran starts in one that did, their overlap takes that one's count.
 */
static void mend_flat_regions(struct pk_cov_counter *counter, const struct pk_cov_group *group)
{
    pk_cov_spans *flat = &counter->flat_spans;
    flat->count = 0;
    for (size_t i = 0; i < group->nmembers; i++)
        list_flat_regions(counter, body_of(group->members[i]));
    counter->out_of_memory |= !pk_cov_fold_spans(flat);
    const struct pk_cov_span *ran = NULL; /* of those so far, the one that reaches furthest */
    for (size_t i = 0; i < flat->count; i++) {
        struct pk_cov_span span = flat->items[i];
        if (span.count && (!ran || span.end > ran->end))
            ran = &flat->items[i];
        if (span.count || !ran || ran->end <= span.start)
            continue;
        span.end = PK_MIN(span.end, ran->end);
        span.count = ran->count;
        counter->out_of_memory |= !PK_VEC_PUSH(&counter->spans, span);
    }
}

/* The union rule sorts a group by name, so variants are next to each other. */
void pk_cov_add_bodies(struct pk_cov_counter *counter, const struct pk_cov_group *group)
{
    const struct pk_cov_member *const *members = group->members;
    size_t nspans_if_alike = counter->spans.count + body_of(members[0])->nregions;
    for (size_t first = 0, end = 0; first < group->nmembers; first = end) {
        uint64_t md5 = members[first]->function->entry->record.md5;
        while (end < group->nmembers && members[end]->function->entry->record.md5 == md5)
            end++;
        if (end - first > 1)
            add_variants(counter, members + first, end - first);
        else
            pk_cov_add_spans(counter, body_of(members[first]));
    }
    if (group->count && counter->spans.count > nspans_if_alike)
        mend_flat_regions(counter, group);
}
