/* of_counters.c - the outline of an instrumentation profile, which has no tree. */
#include "analysis/outline/outline.h"
#include "analysis/outline/records.h"

typedef PK_VEC(struct pk_count) count_list;

/* Records of one name with different hashes are told apart by the discriminator. */
static bool list_lines(const struct pk_record *record, uint32_t variant, count_list *items)
{
    bool ok = true;
    for (uint32_t i = 0; ok && i < record->ncounts; i++)
        ok = PK_VEC_PUSH(items, (struct pk_count){pk_location(i, variant), PK_THE_LINE_ITSELF,
                                                  record->counts[i]});
    for (uint32_t i = 0; i < record->nsites[PK_CALL_TARGETS]; i++) {
        const struct pk_site *site = &pk_record_sites(record, PK_CALL_TARGETS)[i];
        for (size_t j = 0; ok && j < site->count; j++)
            ok = PK_VEC_PUSH(items,
                             (struct pk_count){pk_location(i, variant),
                                               PK_MAX(site->values[j].value, PK_UNKNOWN_TARGET),
                                               site->values[j].count});
    }
    return ok;
}

/* The lines of all of a name's records are added at once, since they interleave. */
static bool add_lines(struct pk_outline *outline, const struct pk_branch *branch, count_list *items)
{
    struct pk_tally tally = {&outline->tree.arena, 1};
    if (branch)
        pk_counts_add_unsorted(&branch->function->lines, items->items, items->count, &tally);
    items->count = 0;
    return !tally.out_of_memory;
}

static bool add_record(struct pk_outline *outline, struct pk_branch *branch,
                       const struct pk_record *record, uint32_t variant, count_list *items)
{
    struct pk_reach *reach = &outline->reach;
    struct pk_outline_function *function = branch->function;
    function->name = record->name;
    function->is_profiled = true;
    if (pk_record_is_pseudo(record)) {
        function->is_marked = true;
        reach->nmarked++;
        return true;
    }
    uint64_t sum = pk_record_sum(record);
    pk_cost_add(&branch->self, (struct pk_cost){sum});
    function->nentries = pk_saturating_sum(function->nentries, record->counts[0]);
    reach->nblocks += record->ncounts;
    for (size_t i = 0; sum && i < record->ncounts; i++)
        reach->nblocks_run += record->counts[i] > 0;
    return !outline->options.with_lines || !sum || list_lines(record, variant, items);
}

static bool has_only_context_sensitive(const struct pk_instr_profile *profile)
{
    for (size_t i = 0; i < profile->records.count; i++)
        if (pk_is_compared(profile, &profile->records.items[i], false))
            return false;
    return profile->records.count > 0;
}

bool pk_outline_counters(struct pk_outline *outline)
{
    const struct pk_instr_profile *profile = outline->profile->instr;
    unsigned flags = profile->origin.flags;
    outline->options.context_sensitive |= has_only_context_sensitive(profile);
    outline->has_entries = (!(flags & PK_FLAG_IR) || flags & PK_FLAG_ENTRY_FIRST) &&
                           !(flags & (PK_FLAG_SINGLE_BYTE | PK_FLAG_ENTRY_ONLY));
    struct pk_branch *root = outline->tree.branches.items[0];
    struct pk_branch *branch = NULL;
    count_list items = {0};
    bool ok = pk_map_reserve(&outline->by_md5, profile->records.count);
    for (size_t i = 0, variant = 0; ok && i < profile->records.count; i++) {
        const struct pk_record *record = &profile->records.items[i];
        if (!pk_is_compared(profile, record, outline->options.context_sensitive) ||
            record->marks & PK_MARK_COPY)
            continue;
        if (!branch || branch->function->md5 != record->name->md5) {
            struct pk_outline_function *function =
                add_lines(outline, branch, &items) ? pk_outline_enter(outline, record->name->md5)
                                                   : NULL;
            branch = function
                         ? pk_add_branch(&outline->tree,
                                         (struct pk_branch){function, root, .site = PK_NO_SITE})
                         : NULL;
            outline->reach.nfunctions++;
            variant = 0;
        }
        ok = branch && add_record(outline, branch, record, (uint32_t)variant++, &items);
    }
    ok = ok && add_lines(outline, branch, &items);
    free(items.items);
    return ok;
}
