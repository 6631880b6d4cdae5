/* The list only grows, by a compare-and-swap at its end, so a search takes no lock. */
#include "instr/raw/shared.h"

static uint64_t nbytes_of(const struct pk_raw_part *part)
{
    return part->records.count * part->shape.nbytes + part->names.count +
           part->counters.count * sizeof(uint64_t);
}

bool pk_is_worth_sharing(const struct pk_shared_layouts *layouts, const struct pk_raw_part *part)
{
    return layouts && nbytes_of(part) >= layouts->smallest_nbytes;
}

static struct pk_shared_layout *new_layout(const struct pk_raw_part *part)
{
    struct pk_shared_layout *shared = calloc(1, sizeof *shared);
    if (!shared)
        return NULL;
    shared->known.shared = shared;
    shared->nrecords = part->records.count;
    shared->ncounters = part->counters.count;
    pk_mutex_init(&shared->whole.lock);
    for (size_t i = 0; i < PK_NSTRIPES; i++)
        pk_mutex_init(&shared->stripes[i].lock);
    return shared;
}

/* A damaged file's layout matches nothing: each thread that waited for it tries its own file. */
static struct pk_known_layout *decode(struct pk_shared_layout *shared,
                                      const struct pk_raw_part *part, struct pk_cursor *c,
                                      struct pk_name_decoder *decoder)
{
    shared->is_sound = pk_raw_layout_decode(&shared->known.layout, part, c, decoder);
    pk_raise_flag(&shared->is_ready);
    return shared->is_sound ? &shared->known : NULL;
}

struct pk_known_layout *pk_shared_layout_of(struct pk_shared_layouts *layouts,
                                            const struct pk_raw_part *part, struct pk_cursor *c,
                                            struct pk_name_decoder *decoder,
                                            const struct pk_kernels *kernels)
{
    for (struct pk_shared_layout *_Atomic *link = &layouts->first;; link = &(*link)->next) {
        bool has_room = layouts->room_nbytes > 0; /* before the link, which may take the last */
        struct pk_shared_layout *shared = *link;
        if (!shared) {
            struct pk_shared_layout *fresh = has_room ? new_layout(part) : NULL;
            if (!fresh)
                return NULL;
            if (atomic_compare_exchange_strong(link, &shared, fresh)) {
                layouts->room_nbytes -= (int64_t)nbytes_of(part);
                return decode(fresh, part, c, decoder);
            }
            pk_shared_layout_free(fresh);
        }
        if (shared->nrecords != part->records.count || shared->ncounters != part->counters.count)
            continue;
        pk_help_until(&shared->is_ready);
        if (shared->is_sound && pk_raw_layout_matches(&shared->known.layout, part, kernels))
            return &shared->known;
    }
}

void pk_shared_layout_free(struct pk_shared_layout *shared)
{
    for (size_t i = 0; i <= PK_NSTRIPES; i++) {
        struct pk_stripe *stripe = i < PK_NSTRIPES ? &shared->stripes[i] : &shared->whole;
        pk_mutex_free(&stripe->lock);
        pk_arena_free(&stripe->arena);
    }
    pk_raw_layout_free(&shared->known.layout);
    free(shared);
}
