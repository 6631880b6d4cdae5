/* of_counters.c - the outline of an instrumentation profile, which has no tree. */
#include "analysis/outline/outline.h"
#include "analysis/outline/records.h"

typedef PK_VEC(struct pk_count) count_list;

/* Records of one name with different hashes are told apart by the discriminator. */
typedef bool record_lister(const struct pk_record *record, uint32_t variant, count_list *items);

static bool list_counters(const struct pk_record *record, uint32_t variant, count_list *items)
{
    bool ok = true;
    for (uint32_t i = 0; ok && i < record->ncounts; i++)
        ok = PK_VEC_PUSH(items, (struct pk_count){pk_location(i, variant), PK_THE_LINE_ITSELF,
                                                  record->counts[i]});
    return ok;
}

static bool list_targets(const struct pk_record *record, uint32_t variant, count_list *items)
{
    bool ok = true;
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

static bool is_shown(const struct pk_outline *outline, const struct pk_record *record)
{
    return pk_is_compared(outline->profile->instr, record, outline->options.context_sensitive) &&
           !(record->marks & PK_MARK_COPY);
}

/* The lines of all of a name's records are added at once, since they interleave. */
static bool add_lines(struct pk_outline *outline, struct pk_outline_function *function,
                      record_lister *list)
{
    const struct pk_instr_profile *profile = outline->profile->instr;
    count_list items = {0};
    struct pk_tally tally = {.arena = &outline->tree.arena, .weight = 1};
    for (size_t i = function->first, variant = 0;
         i < profile->records.count && profile->records.items[i].name->md5 == function->md5; i++) {
        const struct pk_record *record = &profile->records.items[i];
        if (!is_shown(outline, record))
            continue;
        if (!pk_record_is_pseudo(record) && pk_record_sum(record))
            tally.out_of_memory |= !list(record, (uint32_t)variant, &items);
        variant++;
    }
    pk_counts_add_unsorted(&function->lines, items.items, items.count, &tally);
    free(items.items);
    return !tally.out_of_memory;
}

bool pk_outline_list_counters(struct pk_outline *outline, struct pk_outline_function *function)
{
    return outline->kind != PK_KIND_INSTR || !function->total ||
           add_lines(outline, function, list_counters);
}

static void add_record(struct pk_reach *reach, struct pk_outline_function *function,
                       const struct pk_record *record)
{
    function->is_profiled = true;
    if (pk_record_is_pseudo(record)) {
        function->is_marked = true;
        reach->nmarked++;
        return;
    }
    uint64_t sum = pk_record_sum(record);
    function->total = function->self = pk_saturating_sum(function->self, sum);
    function->nentries = pk_saturating_sum(function->nentries, record->counts[0]);
    reach->nblocks += record->ncounts;
    for (size_t i = 0; sum && i < record->ncounts; i++)
        reach->nblocks_run += record->counts[i] > 0;
}

struct tally {
    struct pk_reach reach;
    size_t first_function;
    bool has_sites;
};

struct job {
    struct pk_outline *outline;
    struct pk_outline_function *functions;
    struct tally *tallies; /* of each range of records */
};

static uint64_t md5_of(const void *function)
{
    return ((const struct pk_outline_function *)function)->md5;
}

/* Before there is room for the functions, this only counts them. */
static struct pk_error *add_functions(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct job *job = context;
    struct pk_outline *outline = job->outline;
    const struct pk_record *records = outline->profile->instr->records.items;
    const struct pk_record *end = records + outline->profile->instr->records.count;
    struct tally tally = {.first_function = job->tallies[range.index].first_function};
    for (size_t i = pk_first_name_in(records, range); i < range.end;) {
        size_t number = tally.first_function + (size_t)tally.reach.nfunctions;
        struct pk_outline_function function = {.number = (uint32_t)number};
        for (size_t last = i + pk_namesakes(&records[i], end); i < last; i++) {
            if (!is_shown(outline, &records[i]))
                continue;
            if (!function.name)
                function.first = (uint32_t)i;
            function.name = records[i].name;
            tally.has_sites |= records[i].nsites[PK_CALL_TARGETS] > 0;
            if (job->functions)
                add_record(&tally.reach, &function, &records[i]);
        }
        tally.reach.nfunctions += function.name != NULL;
        if (!function.name || !job->functions)
            continue;
        function.md5 = function.name->md5;
        job->functions[number] = function;
        outline->functions.items[number] = &job->functions[number];
        pk_map_add_first(&outline->by_md5, &job->functions[number], md5_of);
    }
    job->tallies[range.index] = tally;
    return NULL;
}

static bool add_records(struct pk_outline *outline, bool *has_sites)
{
    const struct pk_instr_profile *profile = outline->profile->instr;
    size_t nranges = pk_nranges(profile->records.count, PK_RECORDS_PER_RANGE);
    struct job job = {.outline = outline, .tallies = calloc(nranges + 1, sizeof *job.tallies)};
    if (!job.tallies)
        return false;
    pk_for_records(profile, outline->options.nthreads, add_functions, &job);
    size_t count = 0;
    for (size_t i = 0; i < nranges; count += (size_t)job.tallies[i++].reach.nfunctions)
        job.tallies[i].first_function = count;
    job.functions = pk_arena_array(&outline->tree.arena, count, sizeof *job.functions);
    bool ok = job.functions && pk_map_reserve(&outline->by_md5, count) &&
              PK_VEC_RESERVE(&outline->functions, count);
    if (ok) {
        pk_for_records(profile, outline->options.nthreads, add_functions, &job);
        outline->reach.nfunctions = outline->functions.count = outline->by_md5.count = count;
    }
    for (const struct tally *tally = job.tallies; tally < job.tallies + nranges; tally++) {
        outline->reach.nblocks += tally->reach.nblocks;
        outline->reach.nblocks_run += tally->reach.nblocks_run;
        outline->reach.nmarked += tally->reach.nmarked;
        *has_sites |= tally->has_sites;
    }
    free(job.tallies);
    return ok;
}

static bool add_branches(struct pk_outline *outline)
{
    struct pk_branch *root = outline->tree.branches.items[0];
    for (size_t i = 0; i < outline->functions.count; i++) {
        struct pk_outline_function *function = outline->functions.items[i];
        function->nbranches = 1;
        pk_cost_add(&root->total, pk_total_cost(function));
        if (outline->options.with_branches && !pk_add_lone_branch(&outline->tree, function))
            return false;
    }
    return true;
}

/* Few targets lack a record that is shown, so the profile's names are indexed only for those. */
static bool add_targets(struct pk_outline *outline)
{
    size_t nprofiled = outline->functions.count;
    bool ok = true;
    const struct pk_instr_profile *profile = outline->profile->instr;
    for (size_t i = 0; ok && i < nprofiled; i++) {
        bool has_sites = false;
        size_t end =
            i + 1 < nprofiled ? outline->functions.items[i + 1]->first : profile->records.count;
        for (size_t j = outline->functions.items[i]->first; j < end; j++)
            has_sites |= profile->records.items[j].nsites[PK_CALL_TARGETS] > 0;
        ok = !has_sites || add_lines(outline, outline->functions.items[i], list_targets);
    }
    if (!ok || !pk_outline_enter_targets(outline))
        return false;
    struct pk_map names = {0};
    for (size_t i = nprofiled; ok && i < outline->functions.count; i++) {
        struct pk_outline_function *target = outline->functions.items[i];
        if (target->name || target->md5 == PK_UNKNOWN_TARGET)
            continue;
        if (!names.count)
            ok = pk_instr_index_names(profile, &names);
        target->name = pk_map_get(&names, target->md5);
    }
    pk_map_free(&names);
    return ok;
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

    bool has_sites = false;
    return add_records(outline, &has_sites) && add_branches(outline) &&
           (!outline->options.with_lines || !has_sites || add_targets(outline));
}
