#include "coverage/count/masks.h"

#include "base/threads.h"

#define END_OF_LINE UINT32_MAX

enum treatment { AS_IT_IS, AS_ZERO, AS_NO_CODE };

static enum treatment treatment_of(const struct pk_coverage *coverage,
                                   const struct pk_cov_file *file, uint32_t line)
{
    if (!pk_cov_counts_line(coverage, file, line))
        return AS_NO_CODE;
    return pk_line_set_has(&file->covered_by_others, line) ? AS_ZERO : AS_IT_IS;
}

/* The last line, from this one on, before one of the sets starts or ends. */
static uint32_t end_of_stretch(const struct pk_cov_file *file, uint32_t line)
{
    const pk_line_set *sets[] = {&file->added, &file->excluded, &file->covered_by_others};
    uint32_t last = UINT32_MAX;
    for (size_t i = 0; i < PK_COUNT_OF(sets); i++) {
        const struct pk_line_range *range = pk_line_set_from(sets[i], line);
        if (range)
            last = PK_MIN(last, range->first > line ? range->first - 1 : range->last);
    }
    return last;
}

static struct pk_cov_segment treated(struct pk_cov_segment segment, enum treatment treatment)
{
    if (treatment == AS_NO_CODE)
        return (struct pk_cov_segment){.start = segment.start};
    segment.count = treatment == AS_ZERO ? 0 : segment.count;
    return segment;
}

/* Where the treatment changes, a segment at the very end of a line carries the count over. */
struct pk_cov_segments pk_cov_mask_segments(struct pk_cov_counter *counter,
                                            const struct pk_cov_file *file,
                                            struct pk_cov_segments segments)
{
    const struct pk_coverage *coverage = counter->coverage;
    size_t nranges = file->added.count + file->excluded.count + file->covered_by_others.count;
    if (!coverage->has_only_added_lines && nranges == file->added.count)
        return segments;
    size_t room = segments.count + 2 * nranges;
    struct pk_cov_segment *masked = pk_cov_allocate(counter, &room, sizeof *masked);
    size_t count = 0;
    enum treatment before = AS_NO_CODE;
    for (size_t next = 0, line = 0; room && next < segments.count;) {
        enum treatment treatment = treatment_of(coverage, file, (uint32_t)line);
        uint32_t last = end_of_stretch(file, (uint32_t)line);
        if (next && treatment != before && segments.items[next - 1].has_count) {
            struct pk_cov_segment carried = segments.items[next - 1];
            carried.start = pk_position_of((uint32_t)line - 1, END_OF_LINE);
            carried.is_entry = false;
            masked[count++] = treated(carried, treatment);
        }
        for (; next < segments.count && pk_line_at(segments.items[next].start) <= last; next++)
            if (treatment != AS_NO_CODE)
                masked[count++] = treated(segments.items[next], treatment);
        before = treatment;
        line = (size_t)last + 1;
    }
    return (struct pk_cov_segments){masked, count};
}

static bool counts_branches_at(const struct pk_coverage *coverage, const struct pk_cov_file *file,
                               pk_position start)
{
    return pk_cov_counts_line(coverage, file, pk_line_at(start)) &&
           !pk_line_set_has(&file->excluded_branches, pk_line_at(start));
}

static uint64_t condition_key(const struct pk_cov_decision *decision, uint32_t column)
{
    return pk_scramble(decision->key) + column;
}

static void mask_conditions(const struct pk_coverage *coverage, struct pk_cov_decision *decision)
{
    for (uint32_t i = 0; i < decision->nconditions; i++)
        if (pk_map_get(&coverage->reached_by_others, condition_key(decision, i)))
            decision->conditions[i].pair[0] = decision->conditions[i].pair[1] = 0;
}

void pk_cov_mask_items(struct pk_cov_counter *counter, const struct pk_cov_file *file)
{
    const struct pk_coverage *coverage = counter->coverage;
    if (!coverage->has_only_added_lines && !coverage->keys_decisions && !file->excluded.count &&
        !file->excluded_branches.count)
        return;
    size_t nkept = 0;
    for (size_t i = 0; i < counter->branches.count; i++)
        if (counts_branches_at(coverage, file, counter->branches.items[i].start))
            counter->branches.items[nkept++] = counter->branches.items[i];
    counter->branches.count = nkept;
    nkept = 0;
    for (size_t i = 0; i < counter->decisions.count; i++) {
        mask_conditions(coverage, &counter->decisions.items[i]);
        if (counts_branches_at(coverage, file, counter->decisions.items[i].start))
            counter->decisions.items[nkept++] = counter->decisions.items[i];
    }
    counter->decisions.count = nkept;
    nkept = 0;
    for (size_t i = 0; i < counter->expansions.count; i++)
        if (pk_cov_counts_line(coverage, file,
                               pk_line_at(counter->expansions.items[i].site->start)))
            counter->expansions.items[nkept++] = counter->expansions.items[i];
    counter->expansions.count = nkept;
}

struct pk_cov_route *pk_cov_find_routes(const struct pk_cov_member *member, struct pk_arena *arena)
{
    const struct pk_cov_instance *instance = &member->instance;
    struct pk_cov_route *routes = pk_arena_array(arena, instance->nparts, sizeof *routes);
    for (uint32_t rank = 0; routes && rank < instance->nparts; rank++) {
        uint32_t index = instance->preorder[rank];
        const struct pk_cov_region *site = instance->parts[index].site;
        const struct pk_cov_route *outer = site ? &routes[site->part] : NULL;
        if (outer)
            routes[index] =
                (struct pk_cov_route){.key = pk_scramble(outer->key ^ site->start),
                                      .line = outer->line ? outer->line : pk_line_at(site->start)};
        else
            routes[index] = (struct pk_cov_route){
                .key = pk_scramble((uint64_t)member->function->files[index]->rank + 1)};
    }
    return routes;
}

/* A branch is a condition only in builds with MC/DC, so its kind is no part of its key. */
static uint64_t side_key(const struct pk_cov_route *route, struct pk_cov_region branch, size_t side)
{
    branch.kind = PK_COV_BRANCH;
    return pk_scramble(pk_cov_region_key(route, &branch)) + side;
}

static uint64_t function_key(const struct pk_cov_function *function)
{
    return pk_scramble(pk_scramble(function->start) + pk_cov_home(function)->rank);
}

typedef bool count_visitor(void *context, uint64_t key, uint64_t *count);

/* Visits each count of an instance that is above 0. False if a visit is. */
static bool visit_counts(struct pk_cov_member *member, const struct pk_cov_route *routes,
                         count_visitor *visit, void *context)
{
    struct pk_cov_instance *instance = &member->instance;
    bool ok = !instance->count || visit(context, function_key(member->function), &instance->count);
    for (uint32_t index = 0; index < instance->nparts; index++) {
        const struct pk_cov_part *part = &instance->parts[index];
        for (uint32_t i = 0; ok && i < part->nregions; i++)
            if (part->regions[i].counts[0])
                ok = visit(context, pk_cov_region_key(&routes[index], &part->regions[i]),
                           part->regions[i].counts);
        for (size_t i = 0; ok && i < PK_NSIDES * (size_t)part->nbranches; i++) {
            struct pk_cov_region *branch = &part->branches[i / PK_NSIDES];
            if (branch->counts[i % PK_NSIDES])
                ok = visit(context, side_key(&routes[index], *branch, i % PK_NSIDES),
                           &branch->counts[i % PK_NSIDES]);
        }
    }
    return ok;
}

static bool clear_if_reached(void *context, uint64_t key, uint64_t *count)
{
    *count = pk_map_get(context, key) ? 0 : *count;
    return true;
}

bool pk_cov_mask_instance(const struct pk_coverage *coverage, struct pk_cov_member *member,
                          struct pk_arena *arena)
{
    const struct pk_cov_route *routes = pk_cov_find_routes(member, arena);
    for (uint32_t i = 0; routes && i < member->instance.ndecisions; i++) {
        struct pk_cov_decision *decision = &member->instance.decisions[i];
        decision->key =
            pk_scramble(pk_scramble(routes[decision->part].key + decision->start) ^ decision->end) ^
            decision->shape;
        mask_conditions(coverage, decision);
    }
    return routes &&
           visit_counts(member, routes, clear_if_reached, (void *)&coverage->reached_by_others);
}

bool pk_cov_sort_lines(const struct pk_counted_file *file, pk_line_set *covered,
                       pk_line_set *missed)
{
    for (const struct pk_cov_run *run = file->runs; run < file->runs + file->nruns; run++) {
        pk_line_set *set = run->count ? covered : missed;
        if (set && !pk_line_set_add(set, run->first, run->first + (run->nlines - 1)))
            return false;
    }
    return true;
}

struct taking {
    struct pk_cov_counter *counters; /* of the others */
    struct pk_cov_file **ours;       /* by rank */
    struct pk_map *reached;
    struct pk_mutex lock; /* of that */
};

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a count_visitor */
static bool note_reached(void *context, uint64_t key, uint64_t *count)
{
    (void)count;
    return pk_map_add(context, key, context);
}

static bool note_file(struct pk_map *reached, struct pk_cov_counter *counter,
                      const struct pk_counted_file *file)
{
    for (size_t i = 0; i < file->nmembers; i++) {
        struct pk_cov_member member = file->members[i];
        if (!member.function->counts)
            continue;
        const struct pk_cov_route *routes = pk_cov_find_routes(&member, &counter->arena);
        if (!routes || !visit_counts(&member, routes, note_reached, reached))
            return false;
    }
    for (size_t i = 0; i < file->listing.ndecisions; i++) {
        const struct pk_cov_decision *decision = &file->listing.decisions[i];
        for (uint32_t j = 0; j < decision->nconditions; j++)
            if (decision->conditions[j].pair[0] &&
                !pk_map_add(reached, condition_key(decision, j), reached))
                return false;
    }
    return true;
}

static struct pk_error *take_file_away(void *context, unsigned thread, size_t item)
{
    struct taking *taking = context;
    struct pk_cov_counter *counter = &taking->counters[thread];
    const struct pk_cov_file *theirs = counter->coverage->files.items[item];
    struct pk_cov_file *ours = taking->ours[theirs->rank];
    const struct pk_counted_file file = pk_cov_count_file(counter, theirs, PK_NEED_LISTING);
    counter->out_of_memory |= ours && !pk_cov_sort_lines(&file, &ours->covered_by_others, NULL);
    pk_mutex_lock(&taking->lock);
    counter->out_of_memory |= !note_file(taking->reached, counter, &file);
    pk_mutex_unlock(&taking->lock);
    return pk_cov_counter_error(counter);
}

struct pk_error *pk_cov_take_away(struct pk_coverage *coverage, const struct pk_coverage *others)
{
    struct pk_coverage keyed = *others;
    coverage->keys_decisions = keyed.keys_decisions = true;
    struct taking taking = {
        .counters = pk_cov_counters_new(&keyed),
        .ours = pk_arena_zeros(&coverage->arena, coverage->nranks, sizeof *taking.ours),
        .reached = &coverage->reached_by_others};
    for (size_t i = 0; taking.ours && i < coverage->files.count; i++)
        taking.ours[coverage->files.items[i]->rank] = coverage->files.items[i];
    pk_mutex_init(&taking.lock);
    struct pk_error *err =
        taking.counters && taking.ours
            ? pk_for_each(keyed.options.nthreads, keyed.files.count, take_file_away, &taking)
            : pk_error_nomem();
    pk_mutex_free(&taking.lock);
    pk_cov_counters_free(taking.counters);
    return err;
}
