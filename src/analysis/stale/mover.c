#include "analysis/stale/mover.h"

#define NO_LINE UINT32_MAX

void pk_mover_free(struct pk_mover *mover)
{
    free(mover->lines.items);
    free(mover->probes.items);
    free(mover->blocks.items);
    free(mover->spare.items);
    pk_aligner_free(&mover->by_code);
    pk_text_aligner_free(&mover->by_text);
}

uint64_t pk_new_name_of(const struct pk_build *old, uint64_t md5)
{
    const struct pk_definition *definition = pk_find_definition(old, md5);
    if (!definition)
        return md5;
    while (definition && !definition->partner)
        definition = definition->namesake;
    return definition ? definition->partner->md5 : 0;
}

static uint32_t shifted(const pk_shifts *shifts, uint32_t number)
{
    const struct pk_shift *shift = pk_find_shift(shifts, number);
    return shift ? number + (uint32_t)shift->distance : NO_LINE;
}

/* Adds the site's call to the anchor of that number, which is the last or a new one. */
static struct pk_anchor *anchor_for(struct pk_mover *mover, size_t side, uint32_t number,
                                    const struct pk_built_site *site)
{
    __typeof__(&mover->by_code.anchors[side]) anchors = &mover->by_code.anchors[side];
    if ((!anchors->count || anchors->items[anchors->count - 1].number != number) &&
        !PK_VEC_PUSH(anchors, (struct pk_anchor){.number = number})) {
        mover->out_of_memory = true;
        return NULL;
    }
    struct pk_anchor *anchor = &anchors->items[anchors->count - 1];
    uint64_t callee = site->callee;
    if (callee > PK_ANY_CALLEE && side == PK_OLD)
        callee = pk_new_name_of(&mover->builds[PK_OLD], callee);
    if (callee > PK_ANY_CALLEE)
        anchor->calls |= pk_bit_for(callee);
    else if (site->callee)
        anchor->has_unknown_call = true;
    return anchor;
}

static void align(struct pk_mover *mover, enum pk_sequence sequence, pk_shifts *shifts)
{
    mover->out_of_memory |= !pk_align(&mover->by_code, sequence, shifts);
    mover->by_code.anchors[PK_OLD].count = mover->by_code.anchors[PK_NEW].count = 0;
}

/* A profile does not say where its function starts, so its line 0 goes by the new build. */
static bool is_no_line(const struct pk_mover *mover, uint32_t offset)
{
    const struct pk_definition *known = mover->pair[mover->builds[PK_OLD].is_profile];
    return known->first_line && offset == pk_no_line_in(known) &&
           !pk_find_line(&known->lines, offset);
}

static void align_lines_by_code(struct pk_mover *mover, pk_shifts *shifts)
{
    for (size_t side = 0; side < PK_NSIDES; side++) {
        const struct pk_definition *definition = mover->pair[side];
        for (size_t i = 0; i < definition->lines.count; i++) {
            const struct pk_built_site *site = &definition->lines.items[i];
            uint32_t offset = pk_line_of(site->location);
            if (pk_is_outside(definition, offset) || (side == PK_OLD && is_no_line(mover, offset)))
                continue;
            struct pk_anchor *anchor = anchor_for(mover, side, offset, site);
            if (!anchor)
                break;
            anchor->places |= offset ? site->columns : 0;
            if (pk_discriminator_of(site->location))
                anchor->shape |= UINT64_C(1) << pk_discriminator_of(site->location) % 64;
        }
    }
    for (size_t i = 0; i < mover->by_code.anchors[PK_OLD].count; i++) {
        struct pk_anchor *old = &mover->by_code.anchors[PK_OLD].items[i];
        old->may_be_missing = old->calls & mover->pair[PK_NEW]->unplaced_calls;
    }
    align(mover, PK_OF_LINES, shifts);
}

static struct pk_shared_lines count_shared(const struct pk_mover *mover, const pk_shifts *shifts)
{
    struct pk_shared_lines shared = {0};
    for (size_t side = 0; side < PK_NSIDES; side++) {
        const pk_built_sites *sites = &mover->pair[side]->lines;
        for (size_t i = 0; i < sites->count;) {
            uint32_t offset = pk_line_of(sites->items[i].location);
            i = pk_end_of_line(sites, i, offset);
            if (pk_is_outside(mover->pair[side], offset))
                continue;
            shared.of[side]++;
            shared.count += side == PK_OLD &&
                            pk_find_line(&mover->pair[PK_NEW]->lines, shifted(shifts, offset));
        }
    }
    return shared;
}

struct pk_shared_lines pk_count_shared_lines(const struct pk_mover *mover)
{
    return count_shared(mover, &mover->lines);
}

/* The patch lacks its file, and the functions after it are where they were. */
static bool is_surely_unchanged(const struct pk_definition *old, const struct pk_definition *new)
{
    return old->file && new->file && old->file->key == new->file->key && !old->file->changes &&
           old->file->is_trusted && old->first_line == new->first_line &&
           old->first_line < old->file->last_agreeing_line;
}

static void align_lines(struct pk_mover *mover)
{
    const struct pk_built_file *old = mover->pair[PK_OLD]->file;
    const struct pk_built_file *new = mover->pair[PK_NEW]->file;
    bool is_complete = false;
    mover->is_by_text = old && new && old->changes && new->changes;
    if (is_surely_unchanged(mover->pair[PK_OLD], mover->pair[PK_NEW])) {
        mover->lines.count = 0;
        mover->out_of_memory |= !PK_VEC_PUSH(&mover->lines, (struct pk_shift){.last = INT32_MAX});
        return;
    }
    if (!mover->is_by_text) {
        align_lines_by_code(mover, &mover->lines);
        return;
    }
    mover->out_of_memory |=
        !pk_align_by_text(&mover->by_text, mover->pair, &mover->lines, &is_complete);
    if (is_complete)
        return;
    /* The patch took some of its lines for those of another function, or of a copied file. */
    align_lines_by_code(mover, &mover->spare);
    struct pk_shared_lines by_text = count_shared(mover, &mover->lines);
    if (2 * by_text.count < count_shared(mover, &mover->spare).count + 1) {
        pk_shifts lines = mover->spare;
        mover->spare = mover->lines;
        mover->lines = lines;
        mover->is_by_text = false;
    }
}

static void align_probes(struct pk_mover *mover)
{
    for (size_t side = 0; side < PK_NSIDES; side++) {
        const pk_built_sites *sites = &mover->pair[side]->probes;
        for (size_t i = 0; i < sites->count; i++) {
            const struct pk_built_site *site = &sites->items[i];
            struct pk_anchor *anchor = anchor_for(mover, side, pk_line_of(site->location), site);
            if (!anchor || !site->line)
                continue;
            uint32_t line =
                side == PK_OLD ? shifted(&mover->lines, site->line - 1) : site->line - 1;
            anchor->places |= pk_bit_for(line);
        }
    }
    align(mover, PK_OF_PROBES, &mover->probes);
}

void pk_mover_start(struct pk_mover *mover, const struct pk_definition *old,
                    const struct pk_definition *new)
{
    mover->pair[PK_OLD] = old;
    mover->pair[PK_NEW] = new;
    mover->line_of_blocks = 0;
    align_lines(mover);
    if (mover->builds[PK_OLD].has_probes && old->checksum != new->checksum)
        align_probes(mover);
}

static void align_blocks(struct pk_mover *mover, const uint32_t offsets[PK_NSIDES],
                         const struct pk_shift *shift)
{
    if (mover->line_of_blocks == offsets[PK_OLD] + 1)
        return;
    mover->line_of_blocks = offsets[PK_OLD] + 1;
    for (size_t side = 0; side < PK_NSIDES; side++) {
        const pk_built_sites *sites = &mover->pair[side]->lines;
        size_t start = pk_seek_site(sites, pk_location(offsets[side], 0), 0);
        for (size_t i = start, end = pk_end_of_line(sites, start, offsets[side]); i < end; i++) {
            const struct pk_built_site *site = &sites->items[i];
            uint32_t block = pk_discriminator_of(site->location);
            struct pk_anchor *anchor =
                block <= INT32_MAX ? anchor_for(mover, side, block, site) : NULL;
            if (!anchor)
                break;
            anchor->places |= shift->is_reindented ? 0 : site->columns;
            anchor->shape |= site->code;
        }
    }
    align(mover, shift->is_edited ? PK_OF_EDITED_BLOCKS : PK_OF_SAME_BLOCKS, &mover->blocks);
}

/* For a line before the function's first, or in a file that its body includes. */
static uint32_t move_far_line(const struct pk_mover *mover, uint32_t offset,
                              const struct pk_built_file *other)
{
    const struct pk_definition *old = mover->pair[PK_OLD];
    const struct pk_definition *new = mover->pair[PK_NEW];
    const struct pk_built_file *file = other ? other : old->file;
    if (!file || !file->is_trusted)
        return pk_find_line(&new->lines, offset) ? offset : NO_LINE;
    uint32_t line = old->first_line + offset;
    if (other)
        line &= PK_MAX_LINE;
    else if (pk_is_outside(old, offset))
        line -= PK_MAX_LINE + 1;
    line = pk_line_now(file, line);
    uint32_t moved = (line - new->first_line) & PK_MAX_LINE;
    return line && (other || pk_is_outside(new, moved)) ? moved : NO_LINE;
}

static uint64_t move_line(struct pk_mover *mover, uint64_t location)
{
    const struct pk_definition *new = mover->pair[PK_NEW];
    uint32_t offsets[PK_NSIDES] = {pk_line_of(location)};
    uint32_t block = pk_discriminator_of(location);
    if (is_no_line(mover, offsets[PK_OLD]))
        return pk_find_line(&new->lines, pk_no_line_in(new)) || !new->first_line
                   ? PK_NOWHERE
                   : pk_location(pk_no_line_in(new), block);
    const struct pk_built_site *site = pk_find_line(&mover->pair[PK_OLD]->lines, offsets[PK_OLD]);
    const struct pk_built_file *other =
        site && site->file && site->file->is_trusted ? site->file : NULL;
    if (other || pk_is_outside(mover->pair[PK_OLD], offsets[PK_OLD])) {
        uint32_t offset = move_far_line(mover, offsets[PK_OLD], other);
        return offset == NO_LINE ? PK_NOWHERE : pk_location(offset, block);
    }
    const struct pk_shift *shift = pk_find_shift(&mover->lines, offsets[PK_OLD]);
    if (!shift)
        return PK_NOWHERE;
    offsets[PK_NEW] = (offsets[PK_OLD] + (uint32_t)shift->distance) & PK_MAX_LINE;
    if (block) {
        align_blocks(mover, offsets, shift);
        block = shifted(&mover->blocks, block);
    }
    return block == NO_LINE ? PK_NOWHERE : pk_location(offsets[PK_NEW], block);
}

/* The location of the only call to a function among the sites of some lines, or PK_NOWHERE. */
static uint64_t find_only_call(const pk_built_sites *sites, uint32_t first, uint32_t last,
                               uint64_t callee)
{
    uint64_t found = PK_NOWHERE;
    for (size_t i = pk_seek_site(sites, pk_location(first, 0), 0);
         i < sites->count && pk_line_of(sites->items[i].location) <= last; i++) {
        if (sites->items[i].callee != callee || sites->items[i].location == found)
            continue;
        if (found != PK_NOWHERE)
            return PK_NOWHERE;
        found = sites->items[i].location;
    }
    return found;
}

/*
 * A call may outlast its statement, or take another block of its line. It is the same call if each
 * side has only one to that function, on that line or between the nearest lines that are known.
 */
static uint64_t follow_call(const struct pk_mover *mover, uint64_t location,
                            const uint64_t callees[PK_NSIDES])
{
    enum { MAX_GAP = 16 };
    bool has_probes = mover->builds[PK_OLD].has_probes;
    const pk_shifts *shifts = has_probes ? &mover->probes : &mover->lines;
    uint32_t number = pk_line_of(location);
    uint32_t firsts[PK_NSIDES] = {number};
    uint32_t lasts[PK_NSIDES] = {number};
    while (firsts[PK_OLD] && number - firsts[PK_OLD] < MAX_GAP &&
           !pk_find_shift(shifts, firsts[PK_OLD]))
        firsts[PK_OLD]--;
    while (lasts[PK_OLD] - number < MAX_GAP && !pk_find_shift(shifts, lasts[PK_OLD]))
        lasts[PK_OLD]++;
    firsts[PK_NEW] = shifted(shifts, firsts[PK_OLD]);
    lasts[PK_NEW] = shifted(shifts, lasts[PK_OLD]);
    if (firsts[PK_NEW] == NO_LINE || lasts[PK_NEW] - firsts[PK_NEW] > 2 * MAX_GAP)
        return PK_NOWHERE;
    uint64_t found[PK_NSIDES];
    for (size_t side = 0; side < PK_NSIDES; side++)
        found[side] = find_only_call(pk_counted_sites(&mover->builds[side], mover->pair[side]),
                                     firsts[side], lasts[side], callees[side]);
    return found[PK_OLD] == location ? found[PK_NEW] : PK_NOWHERE;
}

/* The probe of the only call to a function on a line, or PK_NOWHERE. */
static uint64_t find_probe_on(const pk_built_sites *probes, uint32_t line, uint64_t callee)
{
    uint64_t found = PK_NOWHERE;
    for (size_t i = 0; i < probes->count; i++) {
        if (probes->items[i].callee != callee || probes->items[i].line != line)
            continue;
        if (found != PK_NOWHERE)
            return PK_NOWHERE;
        found = probes->items[i].location;
    }
    return found;
}

/* The probe of a call has its exact line, so it can go where that goes. */
static uint64_t follow_call_probe(const struct pk_mover *mover, uint64_t location,
                                  const uint64_t callees[PK_NSIDES])
{
    const pk_built_sites *olds = &mover->pair[PK_OLD]->probes;
    uint32_t line = 0;
    for (size_t i = pk_seek_site(olds, location, callees[PK_OLD]);
         i < olds->count && olds->items[i].location == location &&
         olds->items[i].callee == callees[PK_OLD];
         i++)
        line = olds->items[i].line;
    uint32_t now = line ? shifted(&mover->lines, line - 1) : NO_LINE;
    if (now == NO_LINE || find_probe_on(olds, line, callees[PK_OLD]) != location)
        return PK_NOWHERE;
    return find_probe_on(&mover->pair[PK_NEW]->probes, now + 1, callees[PK_NEW]);
}

/* Whether the new site calls a function that the old one did not. */
static bool calls_another(const struct pk_mover *mover, const uint64_t locations[PK_NSIDES])
{
    const struct pk_build *builds = mover->builds;
    const pk_built_sites *olds = pk_counted_sites(&builds[PK_OLD], mover->pair[PK_OLD]);
    const pk_built_sites *news = pk_counted_sites(&builds[PK_NEW], mover->pair[PK_NEW]);
    uint64_t called = 0;
    for (size_t i = pk_seek_site(olds, locations[PK_OLD], PK_ANY_CALLEE);
         i < olds->count && olds->items[i].location == locations[PK_OLD]; i++)
        called |= pk_bit_for(pk_new_name_of(&builds[PK_OLD], olds->items[i].callee));
    if (pk_has_site(olds, locations[PK_OLD], PK_ANY_CALLEE))
        return false;
    for (size_t i = pk_seek_site(news, locations[PK_NEW], PK_ANY_CALLEE);
         i < news->count && news->items[i].location == locations[PK_NEW]; i++)
        if (!(called & pk_bit_for(news->items[i].callee)))
            return true;
    return false;
}

uint64_t pk_move_site(struct pk_mover *mover, uint64_t location, uint64_t callee)
{
    const struct pk_build *builds = mover->builds;
    bool has_same_probes =
        builds[PK_OLD].has_probes && mover->pair[PK_OLD]->checksum == mover->pair[PK_NEW]->checksum;
    uint64_t moved = location;
    if (!builds[PK_OLD].has_probes) {
        moved = move_line(mover, location);
    } else if (!has_same_probes) {
        uint32_t probe = shifted(&mover->probes, pk_line_of(location));
        moved = probe == NO_LINE ? PK_NOWHERE : pk_location(probe, 0);
    }
    const uint64_t callees[] = {callee, callee ? pk_new_name_of(&builds[PK_OLD], callee) : 0};
    const pk_built_sites *sites = pk_counted_sites(&builds[PK_NEW], mover->pair[PK_NEW]);
    if (!callees[PK_NEW] || pk_has_site(sites, moved, callees[PK_NEW]) ||
        pk_has_site(sites, moved, PK_ANY_CALLEE))
        return moved;
    uint64_t followed = has_same_probes ? PK_NOWHERE : follow_call(mover, location, callees);
    if (followed == PK_NOWHERE && builds[PK_OLD].has_probes && !has_same_probes)
        followed = follow_call_probe(mover, location, callees);
    if (followed != PK_NOWHERE)
        return followed;
    /* A call that the new build lacks may only have been optimized away. */
    return calls_another(mover, (const uint64_t[]){location, moved}) ? PK_NOWHERE : moved;
}
