#include "coverage/mapping/decisions.h"

#include "coverage/mapping/sorting.h"

enum { MAX_OLD_NCONDITIONS = 30 };

#define MAX_NPATHS ((uint64_t)INT32_MAX)

struct node {
    const struct pk_cov_mcdc_region *region;
    uint32_t column;     /* its place among the conditions as they are shown */
    uint32_t nwaiting;   /* edges into it that have no offset yet */
    uint64_t npaths;     /* from the first condition to it */
    uint64_t offsets[2]; /* by value; a path's bit is the sum of these along it */
};

struct graph {
    const struct pk_cov_mcdc_region *region;
    struct graph *outer; /* the decision that it lies in, or NULL */
    struct node *nodes;  /* by id; NULL if there cannot be that many */
    uint32_t nfound;
    uint64_t npaths; /* 0 if it is broken */
};

struct finder {
    const struct pk_cov_decoder *decoder;
    struct pk_arena *arena;
    struct pk_cov_instance *instance;
    struct graph *graphs; /* by part, and then outer ones first */
    size_t ngraphs;
    struct graph **owners;    /* by part: the decision in which it is expanded, or NULL */
    struct graph **completed; /* in the order of their last conditions, which is LLVM's */
    size_t ncompleted;
};

static bool graph_is_before(const void *first, const void *second)
{
    const struct pk_cov_mcdc_region *a = ((const struct graph *)first)->region;
    const struct pk_cov_mcdc_region *b = ((const struct graph *)second)->region;
    if (a->part != b->part)
        return a->part < b->part;
    return a->start != b->start ? a->start < b->start : a->end > b->end;
}

/* Among the first count graphs, the innermost that holds a range of a part; or NULL. */
static struct graph *innermost(const struct finder *f, size_t count, uint32_t part,
                               pk_position start, pk_position end)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        const struct pk_cov_mcdc_region *region = f->graphs[middle].region;
        if (region->part < part || (region->part == part && region->start <= start))
            low = middle + 1;
        else
            count = middle;
    }
    struct graph *graph = low ? &f->graphs[low - 1] : NULL;
    while (graph && graph->region->part == part && graph->region->end < end)
        graph = graph->outer;
    return graph && graph->region->part == part ? graph : NULL;
}

static bool list_graphs(struct finder *f)
{
    size_t nregions = f->decoder->mcdc.count;
    f->graphs = pk_arena_array(f->arena, nregions, sizeof *f->graphs);
    f->completed = pk_arena_array(f->arena, nregions, sizeof *f->completed);
    if (!f->graphs || !f->completed)
        return false;
    size_t nunclaimed = nregions; /* so that damage cannot ask for more memory than this */
    for (size_t i = 0; i < nregions; i++) {
        const struct pk_cov_mcdc_region *region = &f->decoder->mcdc.items[i];
        if (!region->is_decision)
            continue;
        struct graph *graph = &f->graphs[f->ngraphs++];
        *graph = (struct graph){.region = region};
        if (region->nconditions > nunclaimed)
            continue;
        nunclaimed -= region->nconditions;
        if (!(graph->nodes = pk_arena_zeros(f->arena, region->nconditions, sizeof *graph->nodes)))
            return false;
    }
    if (!pk_sort_stably(f->graphs, f->ngraphs, sizeof *f->graphs, graph_is_before))
        return false;
    for (size_t i = 0; i < f->ngraphs; i++) {
        const struct pk_cov_mcdc_region *region = f->graphs[i].region;
        f->graphs[i].outer = innermost(f, i, region->part, region->start, region->end);
    }
    return true;
}

/* A condition in a macro belongs to the decision around the macro's use. */
static bool find_owners(struct finder *f)
{
    const struct pk_cov_instance *instance = f->instance;
    if (!(f->owners = pk_arena_zeros(f->arena, instance->nparts, sizeof *f->owners)))
        return false;
    for (uint32_t rank = 0; rank < instance->nparts; rank++) {
        uint32_t part = instance->preorder[rank];
        const struct pk_cov_region *site = instance->parts[part].site;
        if (!site)
            continue;
        struct graph *around = innermost(f, f->ngraphs, site->part, site->start, site->end);
        f->owners[part] = around ? around : f->owners[site->part];
    }
    return true;
}

static bool lacks(const struct graph *graph, int32_t id)
{
    return graph->nodes && (uint32_t)id < graph->region->nconditions && !graph->nodes[id].region;
}

static void place_condition(struct finder *f, const struct pk_cov_mcdc_region *condition)
{
    struct graph *graph =
        innermost(f, f->ngraphs, condition->part, condition->start, condition->end);
    while (graph && !lacks(graph, condition->id))
        graph = graph->outer;
    if (!graph)
        graph = f->owners[condition->part];
    if (!graph || !lacks(graph, condition->id))
        return;
    /* The first to be evaluated is shown first, and the others as they are stored. */
    uint32_t column = condition->id ? graph->nfound + !graph->nodes[0].region : 0;
    graph->nodes[condition->id] = (struct node){.region = condition, .column = column};
    if (++graph->nfound == graph->region->nconditions)
        f->completed[f->ncompleted++] = graph;
}

/* An edge to the result. */
struct exit {
    uint64_t npaths;
    uint64_t *offset;
};

static bool exit_is_wider(const void *a, const void *b)
{
    return ((const struct exit *)a)->npaths > ((const struct exit *)b)->npaths;
}

static bool count_edges(struct graph *graph)
{
    for (uint32_t id = 0; id < graph->nfound; id++) {
        for (size_t value = 0; value < 2; value++) {
            int32_t next = graph->nodes[id].region->next[value];
            if (!next || next >= (int32_t)graph->nfound)
                return false;
            if (next > 0)
                graph->nodes[next].nwaiting++;
        }
    }
    return true;
}

/*
 * Numbers the paths as clang does when it instruments them. The edges into a condition share out
 * the numbers of the paths to it, in breadth-first order. The exits then take ranges of the bitmap,
 * the widest first. A graph with a cycle is left without paths. False if memory runs out.
 */
static bool number_paths(struct graph *graph, struct pk_arena *arena)
{
    if (!count_edges(graph))
        return true;
    struct node **queue = pk_arena_array(arena, graph->nfound, sizeof *queue);
    struct exit *exits = pk_arena_array(arena, graph->nfound, 2 * sizeof *exits);
    if (!queue || !exits)
        return false;
    size_t nqueued = 0;
    size_t nexits = 0;
    queue[nqueued++] = graph->nodes;
    graph->nodes->npaths = 1;
    for (size_t i = 0; i < nqueued; i++) {
        struct node *node = queue[i];
        for (size_t value = 0; value < 2; value++) {
            if (node->region->next[value] < 0) {
                exits[nexits++] = (struct exit){node->npaths, &node->offsets[value]};
                continue;
            }
            struct node *next = &graph->nodes[node->region->next[value]];
            node->offsets[value] = next->npaths;
            next->npaths = PK_MIN(next->npaths + node->npaths, MAX_NPATHS);
            if (!--next->nwaiting)
                queue[nqueued++] = next;
        }
    }
    if (!pk_sort_stably(exits, nexits, sizeof *exits, exit_is_wider))
        return false;
    uint64_t npaths = 0;
    for (size_t i = 0; i < nexits; npaths += exits[i++].npaths)
        *exits[i].offset = npaths;
    graph->npaths = nqueued == graph->nfound && npaths < MAX_NPATHS ? npaths : 0;
    return true;
}

/*
 * Clang 18 stores the byte at which a decision's bits start, so a function's lowest is 0. Later
 * ones store the bit at which they end, so it is that decision's number of paths. Only if the first
 * decision is not in the mapping must the profile's version tell.
 */
static bool has_old_bit_order(const struct finder *f)
{
    const struct graph *lowest = f->graphs;
    for (size_t i = 1; i < f->ngraphs; i++)
        if (f->graphs[i].region->bitmap_index < lowest->region->bitmap_index)
            lowest = &f->graphs[i];
    uint32_t index = lowest->region->bitmap_index;
    return !index || (f->decoder->is_old_profile && index != lowest->npaths);
}

struct walk {
    const struct graph *graph;
    const uint8_t *bitmap;
    uint64_t first_bit;
    bool is_old; /* then a path's bit is the set of its true conditions */
    uint8_t *values;
    struct pk_arena *arena;
    PK_VEC(struct pk_cov_vector) vectors;
};

/* A condition on the current path. */
struct step {
    const struct node *node;
    uint64_t bit; /* of the path before it */
};

static bool keep_if_taken(struct walk *walk, uint64_t bit)
{
    uint64_t stored = walk->first_bit + bit;
    if (!(walk->bitmap[stored / 8] >> stored % 8 & 1))
        return true;
    uint32_t nconditions = walk->graph->nfound;
    const struct pk_cov_vector vector = {
        .values = pk_arena_copy(walk->arena, walk->values, nconditions + 1, 1),
        .nconditions = nconditions,
        .bit = (uint32_t)bit};
    return vector.values && PK_VEC_PUSH(&walk->vectors, vector);
}

/* Each condition on the path goes from unevaluated to false, to true, and back. */
static bool walk_paths(struct walk *walk)
{
    const struct graph *graph = walk->graph;
    struct step *path = pk_arena_array(walk->arena, graph->nfound, sizeof *path);
    if (!path)
        return false;
    size_t depth = 0;
    path[depth++] = (struct step){.node = graph->nodes};
    while (depth) {
        const struct node *node = path[depth - 1].node;
        uint8_t value = (uint8_t)((walk->values[node->column] + 1) % (PK_COV_UNEVALUATED + 1));
        walk->values[node->column] = walk->values[graph->nfound] = value;
        if (value == PK_COV_UNEVALUATED) {
            depth--;
            continue;
        }
        uint64_t bit = path[depth - 1].bit;
        bit += walk->is_old ? (uint64_t)value << node->region->id : node->offsets[value];
        if (node->region->next[value] >= 0)
            path[depth++] = (struct step){&graph->nodes[node->region->next[value]], bit};
        else if (!keep_if_taken(walk, bit))
            return false;
    }
    return true;
}

static bool result_of(const struct pk_cov_vector *vector)
{
    return vector->values[vector->nconditions];
}

static bool vector_is_before(const void *first, const void *second)
{
    const struct pk_cov_vector *a = first;
    const struct pk_cov_vector *b = second;
    return result_of(a) != result_of(b) ? result_of(b) : a->bit < b->bit;
}

/* The one condition in which two vectors differ, or their length if there is not just one. */
static uint32_t only_difference(const struct pk_cov_vector *a, const struct pk_cov_vector *b)
{
    uint32_t found = a->nconditions;
    for (uint32_t i = 0; i < a->nconditions; i++) {
        if ((a->values[i] ^ b->values[i]) != (PK_COV_TRUE ^ PK_COV_FALSE))
            continue;
        if (found < i)
            return a->nconditions;
        found = i;
    }
    return found;
}

static void find_pairs(struct pk_cov_decision *decision)
{
    const struct pk_cov_vector *vectors = decision->vectors;
    while (decision->nfalse < decision->nvectors && !result_of(&vectors[decision->nfalse]))
        decision->nfalse++;
    uint32_t nwanted = decision->nconditions;
    for (uint32_t yes = decision->nfalse; yes < decision->nvectors && nwanted; yes++) {
        for (uint32_t no = 0; no < decision->nfalse; no++) {
            uint32_t column = only_difference(&vectors[yes], &vectors[no]);
            if (column == decision->nconditions || decision->conditions[column].pair[0])
                continue;
            decision->conditions[column].pair[0] = no + 1;
            decision->conditions[column].pair[1] = yes + 1;
            nwanted--;
        }
    }
}

/* A profile may have lost its bitmaps, and then no vector ran. */
static bool find_vectors(struct walk walk, const struct pk_record *counts,
                         struct pk_cov_decision *decision)
{
    uint64_t index = walk.graph->region->bitmap_index;
    uint64_t nbits = walk.graph->npaths;
    if (walk.is_old ? decision->nconditions > MAX_OLD_NCONDITIONS : index < nbits)
        return true;
    walk.first_bit = walk.is_old ? index * 8 : index - nbits;
    nbits = walk.is_old ? (uint64_t)1 << decision->nconditions : nbits;
    if (walk.first_bit + nbits > (uint64_t)counts->bitmap_nbytes * 8)
        return true;
    if (!(walk.values = pk_arena_alloc(walk.arena, decision->nconditions + 1)))
        return false;
    memset(walk.values, PK_COV_UNEVALUATED, decision->nconditions);
    if (walk_paths(&walk) && pk_sort_stably(walk.vectors.items, walk.vectors.count,
                                            sizeof *walk.vectors.items, vector_is_before))
        decision->vectors = pk_arena_copy(walk.arena, walk.vectors.items, walk.vectors.count,
                                          sizeof *walk.vectors.items);
    free(walk.vectors.items);
    if (!decision->vectors)
        return false;
    decision->nvectors = (uint32_t)walk.vectors.count;
    find_pairs(decision);
    return true;
}

static bool describe(const struct graph *graph, struct pk_arena *arena,
                     struct pk_cov_decision *decision)
{
    *decision = (struct pk_cov_decision){
        .start = graph->region->start,
        .end = graph->region->end,
        .part = graph->region->part,
        .nconditions = graph->nfound,
        .conditions = pk_arena_array(arena, graph->nfound, sizeof *decision->conditions)};
    for (uint32_t id = 0; decision->conditions && id < graph->nfound; id++) {
        const struct node *node = &graph->nodes[id];
        decision->conditions[node->column] =
            (struct pk_cov_condition){.start = node->region->start,
                                      .end = node->region->end,
                                      .part = node->region->part,
                                      .is_folded = node->region->is_folded};
        uint64_t edges = (uint64_t)(uint16_t)node->region->next[0] << 48 |
                         (uint64_t)(uint16_t)node->region->next[1] << 32;
        decision->shape = pk_scramble(decision->shape ^ edges ^ node->column);
    }
    return decision->conditions != NULL;
}

bool pk_cov_find_decisions(const struct pk_cov_decoder *decoder, const struct pk_record *counts,
                           struct pk_arena *arena, struct pk_cov_instance *instance)
{
    struct finder f = {.decoder = decoder, .arena = arena, .instance = instance};
    if (!list_graphs(&f) || !find_owners(&f))
        return false;
    for (size_t i = 0; i < decoder->mcdc.count; i++)
        if (!decoder->mcdc.items[i].is_decision)
            place_condition(&f, &decoder->mcdc.items[i]);
    for (size_t i = 0; i < f.ncompleted; i++)
        if (!number_paths(f.completed[i], arena))
            return false;
    if (!(instance->decisions = pk_arena_array(arena, f.ncompleted, sizeof *instance->decisions)))
        return false;
    struct walk walk = {.is_old = f.ngraphs && has_old_bit_order(&f), .arena = arena};
    walk.bitmap = counts ? counts->bitmap : NULL;
    for (size_t i = 0; i < f.ncompleted; i++) {
        walk.graph = f.completed[i];
        if (!walk.graph->npaths)
            continue;
        struct pk_cov_decision *decision = &instance->decisions[instance->ndecisions++];
        if (!describe(walk.graph, arena, decision))
            return false;
        if (counts && walk.bitmap && !find_vectors(walk, counts, decision))
            return false;
    }
    instance->has_broken_decision = instance->ndecisions < f.ngraphs;
    return true;
}

static bool values_are_before(const void *first, const void *second)
{
    const struct pk_cov_vector *a = first;
    const struct pk_cov_vector *b = second;
    if (result_of(a) != result_of(b))
        return result_of(b);
    return memcmp(a->values, b->values, a->nconditions) < 0;
}

bool pk_cov_unite_decisions(const struct pk_cov_decision *decisions, size_t count,
                            struct pk_arena *arena, struct pk_cov_decision *united)
{
    struct pk_cov_decision sum = decisions[0];
    size_t nvectors = 0;
    for (size_t i = 0; i < count; i++)
        nvectors += decisions[i].nvectors;
    sum.vectors = pk_arena_array(arena, nvectors, sizeof *sum.vectors);
    sum.conditions = pk_arena_array(arena, sum.nconditions, sizeof *sum.conditions);
    if (!sum.vectors || !sum.conditions)
        return false;
    for (uint32_t column = 0; column < sum.nconditions; column++) {
        struct pk_cov_condition *condition = &sum.conditions[column];
        *condition = decisions->conditions[column];
        condition->pair[0] = condition->pair[1] = 0;
        for (size_t i = 0; i < count; i++)
            condition->is_folded &= decisions[i].conditions[column].is_folded;
    }
    for (size_t i = 0, used = 0; i < count; i++)
        for (uint32_t j = 0; j < decisions[i].nvectors; j++)
            sum.vectors[used++] = decisions[i].vectors[j];
    if (!pk_sort_stably(sum.vectors, nvectors, sizeof *sum.vectors, values_are_before))
        return false;
    sum.nvectors = sum.nfalse = 0;
    for (size_t i = 0; i < nvectors; i++)
        if (!i || values_are_before(&sum.vectors[sum.nvectors - 1], &sum.vectors[i]))
            sum.vectors[sum.nvectors++] = sum.vectors[i];
    find_pairs(&sum);
    *united = sum;
    return true;
}
