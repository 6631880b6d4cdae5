#include "coverage/count/places.h"

#include "coverage/mapping/decisions.h"
#include "coverage/mapping/sorting.h"

/* How a part is reached from its root. */
struct route {
    const pk_position *starts; /* of the expansions, outermost first */
    uint32_t length, root;
    const struct pk_cov_region *use; /* the outermost; NULL for the root itself */
};

struct pk_placed_item {
    const uint64_t *key; /* its first word is a position in the file */
    uint32_t key_length;
    uint32_t ordinal; /* breaks ties */
    const struct pk_cov_region *use;
    const struct pk_cov_region *branch;
    const struct pk_cov_decision *decision; /* if it is no branch */
};

/* NULL if memory runs out. */
static uint64_t *extend(struct pk_cov_counter *counter, const struct route *route,
                        const uint64_t *words, size_t nwords)
{
    size_t length = route->length + nwords;
    uint64_t *key = pk_cov_allocate(counter, &length, sizeof *key);
    if (key && route->length)
        memcpy(key, route->starts, route->length * sizeof *key);
    if (key)
        memcpy(key + route->length, words, nwords * sizeof *key);
    return key;
}

static struct route route_through(struct pk_cov_counter *counter, const struct route *outer,
                                  const struct pk_cov_region *site)
{
    const pk_position *starts = extend(counter, outer, &site->start, 1);
    return (struct route){.starts = starts,
                          .length = starts ? outer->length + 1 : 0,
                          .root = outer->root,
                          .use = outer->use ? outer->use : site};
}

static void place(struct pk_cov_counter *counter, const struct route *route, const uint64_t *words,
                  uint32_t nwords, struct pk_placed_item item)
{
    item.key = extend(counter, route, words, nwords);
    item.key_length = route->length + nwords;
    item.use = route->use;
    counter->out_of_memory |= !item.key || !PK_VEC_PUSH(&counter->placed, item);
}

static bool has_items_in(const struct pk_cov_member *member, const struct pk_cov_file *file)
{
    bool has_root = false;
    bool has_branches = false;
    for (uint32_t i = 0; i < member->instance.nparts; i++) {
        has_root |= !member->instance.parts[i].site && member->function->files[i] == file;
        has_branches |= member->instance.parts[i].nbranches > 0;
    }
    return has_root && has_branches;
}

void pk_cov_place_items(struct pk_cov_counter *counter, const struct pk_cov_member *member,
                        const struct pk_cov_file *file)
{
    const struct pk_cov_instance *instance = &member->instance;
    if (!has_items_in(member, file))
        return;
    size_t nparts = instance->nparts;
    struct route *routes = pk_cov_allocate(counter, &nparts, sizeof *routes);
    for (size_t rank = 0; rank < nparts; rank++) {
        uint32_t index = instance->preorder[rank];
        const struct pk_cov_part *part = &instance->parts[index];
        routes[index] = part->site ? route_through(counter, &routes[part->site->part], part->site)
                                   : (struct route){.root = index};
        if (member->function->files[routes[index].root] != file)
            continue;
        for (const struct pk_cov_region *branch = part->branches;
             branch < part->branches + part->nbranches; branch++)
            place(counter, &routes[index], (const uint64_t[]){branch->start, branch->end}, 2,
                  (struct pk_placed_item){.branch = branch});
    }
    for (uint32_t i = 0; nparts && i < instance->ndecisions; i++) {
        const struct pk_cov_decision *decision = &instance->decisions[i];
        const struct route *route = &routes[decision->part];
        const uint64_t words[] = {decision->start, decision->end, decision->nconditions,
                                  decision->shape};
        if (member->function->files[route->root] == file)
            place(counter, route, words, PK_COUNT_OF(words),
                  (struct pk_placed_item){.decision = decision});
    }
}

static int compare_keys(const struct pk_placed_item *a, const struct pk_placed_item *b)
{
    if (!a->branch != !b->branch)
        return a->branch ? -1 : 1;
    for (uint32_t i = 0; i < PK_MIN(a->key_length, b->key_length); i++)
        if (a->key[i] != b->key[i])
            return PK_COMPARE(a->key[i], b->key[i]);
    return PK_COMPARE(a->key_length, b->key_length);
}

static bool item_is_before(const void *first, const void *second)
{
    const struct pk_placed_item *a = first;
    const struct pk_placed_item *b = second;
    int order = compare_keys(a, b);
    return order ? order < 0 : a->ordinal < b->ordinal;
}

static void sort_items(struct pk_cov_counter *counter)
{
    counter->out_of_memory |= !pk_sort_stably(counter->placed.items, counter->placed.count,
                                              sizeof *counter->placed.items, item_is_before);
}

/* The number of sorted items, from the first, that share its place. */
static size_t count_alike(const struct pk_cov_counter *counter, size_t first)
{
    const struct pk_placed_item *items = counter->placed.items;
    size_t end = first + 1;
    while (end < counter->placed.count && compare_keys(&items[first], &items[end]) == 0)
        end++;
    return end - first;
}

static struct pk_cov_region sum_branches(const struct pk_placed_item *items, size_t count)
{
    struct pk_cov_region sum = *items->branch;
    if (items->use) {
        sum.start = items->use->start;
        sum.end = items->use->end;
        sum.part = items->use->part;
    }
    for (size_t i = 1; i < count; i++) {
        for (size_t side = 0; side < PK_NSIDES; side++) {
            sum.counts[side] = pk_saturating_sum(sum.counts[side], items[i].branch->counts[side]);
            sum.is_folded[side] &= items[i].branch->is_folded[side];
        }
    }
    return sum;
}

static bool unite_decisions(struct pk_cov_counter *counter, const struct pk_placed_item *items,
                            size_t count)
{
    struct pk_cov_decision *copies = pk_cov_allocate(counter, &count, sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = *items[i].decision;
    struct pk_cov_decision united;
    if (!count || !pk_cov_unite_decisions(copies, count, &counter->arena, &united))
        return false;
    if (items->use) {
        united.start = items->use->start;
        united.end = items->use->end;
        united.part = items->use->part;
    }
    return PK_VEC_PUSH(&counter->decisions, united);
}

void pk_cov_unite_items(struct pk_cov_counter *counter)
{
    sort_items(counter);
    for (size_t first = 0, count; first < counter->placed.count; first += count) {
        const struct pk_placed_item *items = &counter->placed.items[first];
        count = count_alike(counter, first);
        if (!items->branch) {
            counter->out_of_memory |= !unite_decisions(counter, items, count);
            continue;
        }
        struct pk_cov_region sum = sum_branches(items, count);
        if (!pk_branch_is_folded(&sum))
            counter->out_of_memory |= !PK_VEC_PUSH(&counter->branches, sum);
    }
}

/* The innermost expansions come first. PK_MAX_EXPANSION_DEPTH bounds the recursion. */
static void place_expanded(struct pk_cov_counter *counter, const struct pk_cov_instance *instance,
                           const struct route *outer, const struct pk_cov_region *site,
                           uint32_t *ordinal)
{
    const struct pk_cov_part *part = &instance->parts[site->expanded_part];
    if (!part->nbelow && !part->nbranches)
        return;
    const struct route route = route_through(counter, outer, site);
    for (uint32_t i = 0; part->nbelow && i < part->nregions; i++)
        if (part->regions[i].kind == PK_COV_EXPANSION)
            place_expanded(counter, instance, &route, &part->regions[i], ordinal);
    for (uint32_t i = 0; i < part->nbranches; i++) {
        const struct pk_placed_item item = {.key = route.starts,
                                            .key_length = route.length,
                                            .ordinal = (*ordinal)++,
                                            .use = route.use,
                                            .branch = &part->branches[i]};
        if (!pk_branch_is_folded(item.branch))
            counter->out_of_memory |= !PK_VEC_PUSH(&counter->placed, item);
    }
}

const struct pk_cov_region *pk_cov_llvm_branches(struct pk_cov_counter *counter,
                                                 const struct pk_cov_listing *listing, bool unifies,
                                                 size_t *count)
{
    counter->placed.count = counter->branches.count = 0;
    for (size_t i = 0; i < listing->nbranches; i++) {
        const struct pk_placed_item item = {.key = &listing->branches[i].start,
                                            .key_length = 1,
                                            .ordinal = (uint32_t)counter->placed.count,
                                            .branch = &listing->branches[i]};
        if (!pk_branch_is_folded(item.branch))
            counter->out_of_memory |= !PK_VEC_PUSH(&counter->placed, item);
    }
    uint32_t ordinal = 0;
    for (size_t i = 0; i < listing->nexpansions; i++)
        place_expanded(counter, &listing->expansions[i].member->instance, &(struct route){0},
                       listing->expansions[i].site, &ordinal);
    sort_items(counter);
    for (size_t first = 0, nalike; first < counter->placed.count; first += nalike) {
        nalike = unifies ? count_alike(counter, first) : 1;
        counter->out_of_memory |=
            !PK_VEC_PUSH(&counter->branches, sum_branches(&counter->placed.items[first], nalike));
    }
    *count = counter->branches.count;
    return counter->branches.items;
}
