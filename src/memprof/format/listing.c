#include "memprof/format/listing.h"

#include "io/ordered.h"
#include "memprof/entries.h"

/* A frame takes about 100 bytes of text. Pieces that wait for their turn take memory for each
 * thread. */
enum { PIECE_NFRAMES = 512, MAX_NTHREADS = 8 };

/* A function's items are its heading, and then its entries. */
struct item {
    size_t function, index;
};

struct lister {
    const struct pk_heap_listing *listing;
    const struct pk_heap_profile *profile;
    const struct pk_heap_stacks *stacks;
    PK_VEC(struct item) starts; /* of each piece, and then the end */
};

static void put_item(const struct lister *l, struct item item, struct pk_sink *sink)
{
    const struct pk_heap_function *function = l->profile->functions.items[item.function];
    if (!item.index) {
        l->listing->put_heading(sink, function);
        return;
    }
    size_t entry = item.index - 1;
    size_t nallocations = function->allocations.count;
    if (entry == nallocations)
        pk_put_string(sink, "    CallSites:\n");
    else if (!entry)
        pk_put_string(sink, "    AllocSites:\n");
    if (entry < nallocations)
        l->listing->put_allocation(sink, function->allocations.items[entry], l->stacks);
    else
        l->listing->put_call_site(sink, function->call_sites.items[entry - nallocations],
                                  l->stacks);
}

static struct item item_after(const struct pk_heap_profile *profile, struct item item)
{
    if (item.index < pk_count_entries_of(profile->functions.items[item.function]))
        return (struct item){.function = item.function, .index = item.index + 1};
    return (struct item){.function = item.function + 1};
}

static struct pk_error *make_piece(void *context, struct pk_piece *piece)
{
    const struct lister *l = context;
    struct item end = l->starts.items[piece->index + 1];
    for (struct item item = l->starts.items[piece->index];
         item.function != end.function || item.index != end.index;
         item = item_after(l->profile, item))
        put_item(l, item, &piece->sink);
    return NULL;
}

bool pk_list_heap_functions(struct pk_sink *sink, const struct pk_heap_listing *listing,
                            const struct pk_heap_profile *profile,
                            const struct pk_heap_stacks *stacks, unsigned nthreads)
{
    struct lister l = {.listing = listing, .profile = profile, .stacks = stacks};
    struct item item = {0};
    bool ok = PK_VEC_PUSH(&l.starts, item);
    for (size_t nframes = 0; ok && item.function < profile->functions.count;) {
        const struct pk_heap_function *function = profile->functions.items[item.function];
        nframes += 1 + (item.index ? pk_stack_of_entry(function, item.index - 1)->depth : 0);
        item = item_after(profile, item);
        if (nframes < PIECE_NFRAMES && item.function < profile->functions.count)
            continue;
        ok = PK_VEC_PUSH(&l.starts, item);
        nframes = 0;
    }
    nthreads = PK_MIN(pk_heap_threads(nthreads, pk_count_heap_entries(profile)), MAX_NTHREADS);
    if (ok)
        ok = !pk_write_in_order(sink, nthreads, l.starts.count - 1, make_piece, &l);
    free(l.starts.items);
    return ok;
}
