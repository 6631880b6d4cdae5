/*
 * piles.c - a counting sort by slices, and a sample sort.
 *
 * Each slice of the items counts what it has for each pile. Running sums of those counts tell it
 * where to put them. To sort, a sample of the items gives the bounds between piles of about equal
 * size, and then each pile is sorted alone.
 */
#include "base/piles.h"

#include "base/threads.h"

enum { MIN_SLICE_NITEMS = 1 << 11, MAX_NSLICES = 128 };
enum { MIN_PILE_NITEMS = 1 << 10, PILES_PER_THREAD = 8, SAMPLES_PER_PILE = 8 };

struct dealing {
    struct pk_piles *piles;
    size_t nitems, slice_nitems;
    size_t (*pile_of)(const void *context, size_t item);
    const void *context;
    uint16_t *choices; /* each item's pile */
    uint32_t *places;  /* by slice and pile: first a count, then where the next item goes */
};

static struct pk_error *count_slice(void *context, unsigned thread, size_t slice)
{
    (void)thread;
    const struct dealing *d = context;
    uint32_t counts[PK_MAX_NPILES] = {0};
    size_t end = PK_MIN((slice + 1) * d->slice_nitems, d->nitems);
    for (size_t i = slice * d->slice_nitems; i < end; i++) {
        d->choices[i] = (uint16_t)d->pile_of(d->context, i);
        counts[d->choices[i]]++;
    }
    memcpy(&d->places[slice * d->piles->count], counts, d->piles->count * sizeof *counts);
    return NULL;
}

static struct pk_error *place_slice(void *context, unsigned thread, size_t slice)
{
    (void)thread;
    const struct dealing *d = context;
    uint32_t places[PK_MAX_NPILES];
    memcpy(places, &d->places[slice * d->piles->count], d->piles->count * sizeof *places);
    size_t end = PK_MIN((slice + 1) * d->slice_nitems, d->nitems);
    for (size_t i = slice * d->slice_nitems; i < end; i++)
        d->piles->items[places[d->choices[i]]++] = (uint32_t)i;
    return NULL;
}

static void sum_counts(const struct dealing *d, size_t nslices)
{
    uint32_t start = 0;
    for (size_t pile = 0; pile < d->piles->count; pile++) {
        for (size_t slice = 0; slice < nslices; slice++) {
            uint32_t *place = &d->places[slice * d->piles->count + pile];
            uint32_t count = *place;
            *place = start;
            start += count;
        }
        d->piles->starts[pile + 1] = start;
    }
}

bool pk_deal(struct pk_piles *piles, unsigned nthreads, size_t nitems, size_t npiles,
             size_t (*pile_of)(const void *context, size_t item), const void *context)
{
    *piles = (struct pk_piles){.items = reallocarray(NULL, nitems + 1, sizeof *piles->items),
                               .starts = calloc(npiles + 1, sizeof *piles->starts),
                               .count = npiles};
    size_t nslices = PK_MIN(nitems / MIN_SLICE_NITEMS + 1, MAX_NSLICES);
    struct dealing d = {.piles = piles,
                        .nitems = nitems,
                        .slice_nitems = nitems / nslices + 1,
                        .pile_of = pile_of,
                        .context = context,
                        .choices = reallocarray(NULL, nitems + 1, sizeof *d.choices),
                        .places = calloc(nslices * npiles, sizeof *d.places)};
    bool ok = nitems <= UINT32_MAX && piles->items && piles->starts && d.choices && d.places;
    if (ok) {
        pk_for_each(nthreads, nslices, count_slice, &d);
        sum_counts(&d, nslices);
        pk_for_each(nthreads, nslices, place_slice, &d);
    }
    free(d.choices);
    free(d.places);
    return ok;
}

void pk_piles_free(struct pk_piles *piles)
{
    free(piles->items);
    free(piles->starts);
}

/* The items are either keyed or names. */
struct sorting {
    struct pk_keyed *keyed;
    struct pk_name **names;
    struct pk_keyed *samples; /* sorted; each a key and its item's index, or a name */
    struct pk_piles piles;
    void *sorted[PK_MAX_NPILES];
};

/* Equal keys go by their indices, so that a common one does not make a large pile. */
static bool precedes(const struct sorting *s, size_t item, const struct pk_keyed *bound)
{
    if (s->names)
        return pk_name_compare(s->names[item], bound->pointer) < 0;
    uint64_t key = s->keyed[item].key;
    return (key < bound->key) | ((key == bound->key) & (item < bound->number));
}

/* A binary search, among piles whose number is a power of two. */
static size_t pile_in_order(const void *context, size_t item)
{
    const struct sorting *s = context;
    size_t pile = 0;
    for (size_t step = s->piles.count / 2; step; step /= 2)
        pile += step * !precedes(s, item, &s->samples[(pile + step) * SAMPLES_PER_PILE]);
    return pile;
}

static struct pk_error *sort_pile(void *context, unsigned thread, size_t pile)
{
    (void)thread;
    struct sorting *s = context;
    const uint32_t *items = s->piles.items + s->piles.starts[pile];
    size_t count = s->piles.starts[pile + 1] - s->piles.starts[pile];
    s->sorted[pile] = reallocarray(NULL, count + 1, s->names ? sizeof(void *) : sizeof *s->keyed);
    if (!s->sorted[pile])
        return pk_error_nomem();
    struct pk_name **names = (struct pk_name **)s->sorted[pile];
    struct pk_keyed *keyed = s->sorted[pile];
    for (size_t i = 0; i < count; i++) {
        if (s->names)
            names[i] = s->names[items[i]];
        else
            keyed[i] = s->keyed[items[i]];
    }
    bool ok = s->names ? pk_sort_names(names, count) : pk_sort_keyed(keyed, count);
    return ok ? NULL : pk_error_nomem();
}

static struct pk_error *return_pile(void *context, unsigned thread, size_t pile)
{
    (void)thread;
    const struct sorting *s = context;
    size_t start = s->piles.starts[pile];
    size_t count = s->piles.starts[pile + 1] - start;
    if (s->names)
        memcpy((void *)(s->names + start), s->sorted[pile], count * sizeof(void *));
    else
        memcpy(s->keyed + start, s->sorted[pile], count * sizeof *s->keyed);
    return NULL;
}

static int compare_samples(const void *a, const void *b)
{
    return pk_name_compare(((const struct pk_keyed *)a)->pointer,
                           ((const struct pk_keyed *)b)->pointer);
}

static bool take_samples(struct sorting *s, size_t count, size_t nsamples)
{
    s->samples = calloc(nsamples, sizeof *s->samples);
    if (!s->samples)
        return false;
    for (size_t i = 0; i < nsamples; i++) {
        size_t item = i * (count / nsamples);
        s->samples[i] = s->names ? (struct pk_keyed){.pointer = s->names[item]}
                                 : (struct pk_keyed){.key = s->keyed[item].key, .number = item};
    }
    if (!s->names)
        return pk_sort_keyed(s->samples, nsamples);
    qsort(s->samples, nsamples, sizeof *s->samples, compare_samples);
    return true;
}

static bool sort_by_piles(struct sorting *s, unsigned nthreads, size_t count)
{
    size_t most = PK_MIN(count / MIN_PILE_NITEMS, (size_t)nthreads * PILES_PER_THREAD);
    size_t npiles = 1;
    while (2 * npiles <= PK_MIN(most, PK_MAX_NPILES))
        npiles *= 2;
    bool ok = take_samples(s, count, npiles * SAMPLES_PER_PILE) &&
              pk_deal(&s->piles, nthreads, count, npiles, pile_in_order, s) &&
              !pk_for_each(nthreads, npiles, sort_pile, s);
    if (ok)
        pk_for_each(nthreads, npiles, return_pile, s);
    for (size_t pile = 0; pile < npiles; pile++)
        free(s->sorted[pile]);
    pk_piles_free(&s->piles);
    free(s->samples);
    return ok;
}

static bool is_worth_threads(unsigned nthreads, size_t count)
{
    return nthreads > 1 && count / MIN_PILE_NITEMS >= PILES_PER_THREAD;
}

bool pk_sort_keyed_on(unsigned nthreads, struct pk_keyed *items, size_t count)
{
    return is_worth_threads(nthreads, count)
               ? sort_by_piles(&(struct sorting){.keyed = items}, nthreads, count)
               : pk_sort_keyed(items, count);
}

bool pk_sort_names_on(unsigned nthreads, struct pk_name **names, size_t count)
{
    return names && is_worth_threads(nthreads, count)
               ? sort_by_piles(&(struct sorting){.names = names}, nthreads, count)
               : pk_sort_names(names, count);
}
