/* places.c - from a location in a profile to a line in the source. */
#include "analysis/outline/sources.h"
#include "object/probes.h"

enum pk_site_kind pk_site_kind_of(const struct pk_outline *outline)
{
    if (outline->kind != PK_KIND_SAMPLE)
        return outline->kind == PK_KIND_HEAP ? PK_SITE_IS_COLUMN : PK_SITE_IS_NUMBER;
    return outline->profile->samples->kind.is_probe_based ? PK_SITE_IS_PROBE : PK_SITE_IS_LINE;
}

bool pk_vote_for_line(struct pk_outline *outline, struct pk_outline_function *function,
                      uint32_t probe, uint32_t line)
{
    if (!function->source || !line)
        return true;
    uint64_t *nvotes = pk_count_of(&function->source->votes, probe, line, &outline->tree.arena);
    if (nvotes)
        ++*nvotes;
    return nvotes != NULL;
}

/* The line, within the named function, of an instruction that may be of a call inlined there. */
static uint32_t line_within(struct pk_text name, const struct pk_address_info *place)
{
    uint32_t line = place->line;
    for (const struct pk_inline_scope *scope = place->scope; scope; scope = scope->caller) {
        if (scope->name && pk_text_is(name, scope->name))
            return line;
        line = scope->call_line;
    }
    return 0;
}

/* NULL unless the profile has that function, with the same control flow. */
static struct pk_outline_function *function_of(const struct pk_outline *outline,
                                               const struct pk_probed_function *probed)
{
    struct pk_outline_function *function = pk_outline_find(outline, probed->guid);
    bool is_same = function && (!function->checksum || function->checksum == probed->checksum);
    return is_same ? function : NULL;
}

/*
 * A probe lies at the instruction that follows it, which the optimizer may have moved there from
 * another block. So each copy of the probe has a vote, and the commonest line wins.
 */
static struct pk_error *vote(struct pk_outline *outline, const struct pk_probes *probes,
                             struct pk_address_lookup *lookup)
{
    struct pk_address_info *places = calloc(probes->probes.count + 1, sizeof *places);
    if (!places)
        return pk_error_nomem();
    for (size_t i = 0; i < probes->probes.count; i++)
        places[i].address = probes->probes.items[i].address;
    struct pk_error *err = pk_look_up_addresses(lookup, places, probes->probes.count);
    for (size_t i = 0; !err && i < probes->probes.count; i++) {
        const struct pk_probe *probe = &probes->probes.items[i];
        const struct pk_probed_function *probed = probes->owners.items[probe->owner].function;
        struct pk_outline_function *function = function_of(outline, probed);
        if (function &&
            !pk_vote_for_line(outline, function, probe->id, line_within(probed->name, &places[i])))
            err = pk_error_nomem();
    }
    free(places);
    return err;
}

struct pk_error *pk_find_probe_lines(struct pk_outline *outline, struct pk_object *object,
                                     struct pk_address_lookup *lookup)
{
    struct pk_probes probes;
    struct pk_probe_index index = {0};
    pk_index_probes(&index, object, object);
    struct pk_error *err = pk_probes_read(&probes, &index, &outline->by_md5, 1);
    if (!err)
        err = vote(outline, &probes, lookup);
    /* Where the function has changed, the binary's inlined calls have other numbers too. */
    for (size_t i = 0; !err && i < outline->functions.count; i++) {
        struct pk_outline_function *function = outline->functions.items[i];
        const struct pk_probed_function *probed = pk_map_get(&index.functions, function->md5);
        if (function->source && probed && !function_of(outline, probed))
            function->source->votes.count = 0;
    }
    pk_probes_free(&probes);
    pk_probe_index_free(&index);
    return err;
}

/* 0 if it is not known. */
static uint32_t line_of_probe(const struct pk_function_source *source, uint32_t probe)
{
    if (probe == PK_ENTRY_PROBE)
        return source->first_line;
    const struct pk_counts *votes = &source->votes;
    struct pk_count best = {0};
    for (size_t i = pk_counts_seek(votes, probe, 0);
         i < votes->count && votes->items[i].location == probe; i++)
        if (votes->items[i].count > best.count)
            best = votes->items[i];
    return (uint32_t)best.function;
}

struct pk_source_place pk_source_place_of(enum pk_site_kind kind,
                                          const struct pk_outline_function *function,
                                          uint64_t location)
{
    const struct pk_function_source *source = pk_file_of(function) ? function->source : NULL;
    uint32_t stored = pk_line_of(location);
    struct pk_source_place place = {.number = stored};
    if (kind == PK_SITE_IS_PROBE && source) {
        place.line = line_of_probe(source, stored);
        place.is_known = place.line != 0;
    }
    if (kind == PK_SITE_IS_PROBE || kind == PK_SITE_IS_NUMBER)
        return place;

    /*
     * A line before the function's first wraps around, in 16 bits for samples and in 32 for a heap.
     * That is nearly always line 0, which compilers give to code of no one line.
     */
    int64_t period = kind == PK_SITE_IS_LINE ? PK_MAX_LINE + 1 : (int64_t)UINT32_MAX + 1;
    bool may_wrap = place.number >= period / 2 && place.number < period;
    if (may_wrap && (!source || source->first_line + place.number >= period))
        place.number -= period;
    place.is_known = source != NULL;
    place.line = source ? (uint32_t)(source->first_line + place.number) : 0;
    return place;
}
