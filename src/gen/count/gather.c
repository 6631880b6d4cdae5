/*
 * gather.c - a sample sort of edges.
 *
 * A sample of the edges gives the bounds between parts of about equal size. Threads take stretches
 * of the arrays, to count each part's edges and then to copy them to their places in the list. Each
 * part is then sorted alone, within a core's own cache.
 */
#include "gen/count/gather.h"

#include "base/threads.h"

/* All of these count slots, of which at most half are used in a table. */
enum { MIN_PART_LENGTH = 4096, MIN_STRETCH_LENGTH = 16384, NSAMPLES_PER_PART = 32 };
enum { MAX_NPARTS = 256, MAX_NSTRETCHES = 512, BATCH_LENGTH = 256 };

struct gathering {
    const struct pk_edge_array *arrays;
    size_t narrays, nslots;
    size_t nparts;               /* a power of two */
    uint64_t bounds[MAX_NPARTS]; /* the lowest key of each part */
    uint32_t *places;            /* by stretch and part: first a count, and then the next place */
    size_t starts[MAX_NPARTS + 1], lengths[MAX_NPARTS];
    struct pk_edge *items; /* NULL while they are counted */
};

bool pk_renumber_group(const void *numbers, struct pk_edge *edge)
{
    edge->group = ((const uint32_t *)numbers)[edge->group];
    return true;
}

static uint64_t key_of(const struct pk_edge *edge)
{
    return (uint64_t)edge->group << 32 | edge->from;
}

/* Returns how many edges the slots have. Which ones are used cannot be predicted, so no branch. */
static size_t copy_edges(const struct pk_edge_array *array, size_t start, size_t end,
                         struct pk_edge *edges)
{
    size_t count = 0;
    for (size_t i = start; i < end; i++) {
        edges[count] = array->items[i];
        count += array->items[i].is_used;
    }
    if (!array->convert)
        return count;
    size_t nkept = 0;
    for (size_t i = 0; i < count; i++) {
        edges[nkept] = edges[i];
        nkept += array->convert(array->context, &edges[nkept]);
    }
    return nkept;
}

static bool choose_bounds(struct gathering *g)
{
    size_t nwanted = g->nparts * NSAMPLES_PER_PART;
    struct pk_keyed *sample = calloc(nwanted, sizeof *sample);
    if (!sample)
        return false;
    size_t count = 0;
    size_t place = 0;
    for (const struct pk_edge_array *array = g->arrays; array < g->arrays + g->narrays; array++) {
        for (struct pk_edge edge; place < array->count; place += g->nslots / nwanted + 1)
            if (copy_edges(array, place, place + 1, &edge))
                sample[count++].key = key_of(&edge);
        place -= array->count;
    }
    bool ok = pk_sort_keyed(sample, count);
    for (size_t part = 1; part < g->nparts; part++)
        g->bounds[part] = sample[part * count / g->nparts].key;
    free(sample);
    return ok;
}

static size_t part_of(const struct gathering *g, uint64_t key)
{
    size_t part = 0;
    for (size_t step = g->nparts / 2; step; step /= 2)
        part += g->bounds[part + step] <= key ? step : 0;
    return part;
}

/* A stretch counts its slots through all the arrays. */
static struct pk_error *distribute(void *context, unsigned thread, struct pk_range stretch)
{
    (void)thread;
    const struct gathering *g = context;
    uint32_t *places = &g->places[stretch.index * g->nparts];
    const struct pk_edge_array *array = g->arrays;
    for (size_t next = stretch.start, array_start = 0; next < stretch.end;) {
        while (next - array_start >= array->count)
            array_start += array++->count;
        size_t end = PK_MIN(PK_MIN(next + BATCH_LENGTH, stretch.end), array_start + array->count);
        struct pk_edge batch[BATCH_LENGTH];
        size_t count = copy_edges(array, next - array_start, end - array_start, batch);
        for (size_t i = 0; i < count; i++) {
            uint32_t place = places[part_of(g, key_of(&batch[i]))]++;
            if (g->items)
                g->items[place] = batch[i];
        }
        next = end;
    }
    return NULL;
}

/* Returns the number of edges. */
static size_t assign_places(struct gathering *g, size_t nstretches)
{
    size_t total = 0;
    for (size_t part = 0; part < g->nparts; part++) {
        for (size_t stretch = 0; stretch < nstretches; stretch++) {
            uint32_t *place = &g->places[stretch * g->nparts + part];
            uint32_t count = *place;
            *place = (uint32_t)total;
            total += count;
        }
        g->starts[part + 1] = total;
    }
    return total;
}

/* Sorts by group and from, and then each run of equals by to. */
static bool find_order(const struct pk_edge *edges, size_t count, struct pk_keyed *order)
{
    for (size_t i = 0; i < count; i++)
        order[i] = (struct pk_keyed){.key = key_of(&edges[i]), .number = i};
    bool ok = pk_sort_keyed(order, count);
    for (size_t start = 0, end = 0; ok && start < count; start = end) {
        for (uint64_t key = order[start].key; end < count && order[end].key == key; end++)
            order[end].key = edges[order[end].number].to;
        ok = end - start == 1 || pk_sort_keyed(order + start, end - start);
    }
    return ok;
}

static struct pk_error *sort_part(void *context, unsigned thread, size_t part)
{
    (void)thread;
    struct gathering *g = context;
    struct pk_edge *items = g->items + g->starts[part];
    size_t count = g->starts[part + 1] - g->starts[part];
    struct pk_keyed *order = reallocarray(NULL, count + 1, sizeof *order);
    pk_edge_list copy = {0};
    bool ok = order && PK_VEC_APPEND(&copy, items, count) && find_order(copy.items, count, order);
    size_t length = 0;
    for (size_t i = 0; ok && i < count; i++) {
        const struct pk_edge *edge = &copy.items[order[i].number];
        if (length && key_of(&items[length - 1]) == key_of(edge) &&
            items[length - 1].to == edge->to)
            items[length - 1].count = pk_saturating_sum(items[length - 1].count, edge->count);
        else
            items[length++] = *edge;
    }
    g->lengths[part] = length;
    free(order);
    free(copy.items);
    return ok ? NULL : pk_error_nomem();
}

static bool gather(struct gathering *g, unsigned nthreads, pk_edge_list *list)
{
    size_t length = PK_MAX(g->nslots / MAX_NSTRETCHES, MIN_STRETCH_LENGTH);
    size_t nstretches = pk_nranges(g->nslots, length);
    g->places = calloc(nstretches * g->nparts + 1, sizeof *g->places);
    if (!g->places || (g->nparts > 1 && !choose_bounds(g)))
        return false;
    pk_for_ranges(nthreads, g->nslots, length, distribute, g);
    size_t total = assign_places(g, nstretches);
    if (total > UINT32_MAX || !PK_VEC_RESERVE(list, total + 1))
        return false;
    g->items = list->items;
    pk_for_ranges(nthreads, g->nslots, length, distribute, g);
    struct pk_error *err = pk_for_each(nthreads, g->nparts, sort_part, g);
    for (size_t part = 0; !err && part < g->nparts; list->count += g->lengths[part++])
        memmove(g->items + list->count, g->items + g->starts[part],
                g->lengths[part] * sizeof *g->items);
    pk_error_free(err);
    return !err;
}

bool pk_gather_edges(const struct pk_edge_array *arrays, size_t narrays, unsigned nthreads,
                     pk_edge_list *list)
{
    struct gathering g = {.arrays = arrays, .narrays = narrays, .nparts = 1};
    for (size_t i = 0; i < narrays; i++)
        g.nslots += arrays[i].count;
    while (g.nparts < PK_MIN(g.nslots / MIN_PART_LENGTH, MAX_NPARTS))
        g.nparts *= 2;
    bool ok = gather(&g, nthreads, list);
    free(g.places);
    return ok;
}
