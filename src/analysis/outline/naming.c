#include "analysis/outline/naming.h"

#include "base/threads.h"

enum { ITEMS_PER_RANGE = 4096 };

struct job {
    const struct pk_profile *profile;
    struct pk_nameable (*item_at)(const void *context, size_t item);
    const void *context;
};

static struct pk_error *name_some(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct job *job = context;
    const struct pk_shared *shared = job->profile->shared;
    for (size_t i = range.start; i < range.end; i++) {
        struct pk_nameable item = job->item_at(job->context, i);
        if (!*item.name && job->profile->samples)
            *item.name = pk_map_get(&shared->functions.by_md5, item.md5);
        if (!*item.name)
            *item.name = pk_map_get(&shared->other_names, item.md5);
    }
    return NULL;
}

void pk_name_each(const struct pk_profile *profile, unsigned nthreads, size_t count,
                  struct pk_nameable (*item_at)(const void *context, size_t item),
                  const void *context)
{
    struct job job = {.profile = profile, .item_at = item_at, .context = context};
    pk_mutex_lock(&profile->shared->functions.lock);
    pk_for_ranges(nthreads, count, ITEMS_PER_RANGE, name_some, &job);
    pk_mutex_unlock(&profile->shared->functions.lock);
}
