#include "memprof/entries.h"

enum { RANGE_NENTRIES = 1 << 11 };

struct start {
    size_t function, nbefore;
};

struct visit {
    const struct pk_heap_profile *profile;
    void (*visit)(void *context, struct pk_heap_span span);
    void *context;
    PK_VEC(struct start) starts; /* of each range of entries */
};

static struct pk_error *visit_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct visit *v = context;
    for (struct start at = v->starts.items[range.index]; at.nbefore < range.end; at.function++) {
        const struct pk_heap_function *function = v->profile->functions.items[at.function];
        size_t count = pk_count_entries_of(function);
        v->visit(v->context,
                 (struct pk_heap_span){.function = function,
                                       .start = PK_MAX(range.start, at.nbefore) - at.nbefore,
                                       .end = PK_MIN(range.end - at.nbefore, count),
                                       .nbefore = at.nbefore});
        at.nbefore += count;
    }
    return NULL;
}

bool pk_visit_heap_spans(const struct pk_heap_profile *profile, unsigned nthreads,
                         void (*visit)(void *context, struct pk_heap_span span), void *context)
{
    struct visit v = {.profile = profile, .visit = visit, .context = context};
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; i < profile->functions.count; i++) {
        struct start start = {.function = i, .nbefore = count};
        count += pk_count_entries_of(profile->functions.items[i]);
        while (ok && v.starts.count * RANGE_NENTRIES < count)
            ok = PK_VEC_PUSH(&v.starts, start);
    }
    if (ok)
        pk_for_ranges(nthreads, count, RANGE_NENTRIES, visit_range, &v);
    free(v.starts.items);
    return ok;
}
