/* profile.h - a sample profile in memory, whatever file or merge it came from. */
#ifndef PK_SAMPLE_PROFILE_H
#define PK_SAMPLE_PROFILE_H

#include "base/summary.h"
#include "input/identify.h"
#include "sample/functions.h"
#include "sample/tree.h"

struct pk_sample_kind {
    bool has_contexts;
    bool is_probe_based;
    bool is_preinlined;     /* its attributes carry a pre-inliner's decisions */
    bool is_flow_sensitive; /* its discriminators have bits from later passes */
};

/* How its file was written; for a sum, its first. A zeroed struct is for one that had no file. */
struct pk_sample_storage {
    enum pk_sample_encoding encoding;
    uint32_t gcc_version;
    bool uses_md5, is_partial, is_compressed, has_vtables;
};

struct pk_sample_summary {
    struct pk_summary_totals totals;
    struct pk_cutoff *cutoffs;
    size_t ncutoffs;
};

/* What GCC's version 3 knows of a function. */
struct pk_provenance {
    uint64_t function;
    const struct pk_name *source_file; /* or NULL */
    uint64_t timestamp;                /* of its first sample, or 0 */
};

typedef PK_VEC(struct pk_node *) pk_node_list;

/*
 * Call it at each step of a loop over a list. An address is known only once the memory that holds
 * it has arrived, so this prefetches in stages: the farthest node itself, then the array of
 * children or lines of a nearer one, and then the children of the nearest.
 */
static inline void pk_prefetch_listed(const pk_node_list *nodes, size_t index, bool wants_children)
{
    const size_t lookahead = 6;
    if (index + 3 * lookahead >= nodes->count)
        return;
    pk_prefetch(nodes->items[index + 3 * lookahead], sizeof(struct pk_node));
    const struct pk_node *far = nodes->items[index + 2 * lookahead];
    if (!wants_children) {
        __builtin_prefetch(far->samples.body.items);
        return;
    }
    __builtin_prefetch(
        (const void *)(far->callees.count ? far->callees.items : far->samples.inlinees.items));
    const struct pk_node *near = nodes->items[index + lookahead];
    const struct pk_children *children =
        near->callees.count ? &near->callees : &near->samples.inlinees;
    for (size_t i = 0; children->count > 1 && i < PK_MIN(children->count, lookahead); i++)
        __builtin_prefetch(children->items[i]);
}

/* Made by pk_sample_new(), since its nodes point at its root. */
struct pk_sample_profile {
    struct pk_node root;
    struct pk_sample_kind kind;
    struct pk_sample_storage storage;
    struct pk_functions *functions; /* borrowed */
    struct pk_map symbols;    /* the binary's functions: their names by MD5, or else empty ones */
    struct pk_map provenance; /* by function */
    struct pk_sample_summary *stored_summary; /* if its file had one */
    bool saturated;                           /* as its file's repeats were added up */
    unsigned nthreads; /* the most that a pass may use; 0 for one on each core */
    struct pk_arena arena;
    struct pk_thread_arenas *thread_arenas; /* or NULL */
};

struct pk_sample_profile *pk_sample_new(struct pk_functions *functions);
void pk_sample_free(struct pk_sample_profile *profile);

/* Empties the profile, and keeps its memory for the next file. */
void pk_sample_reset(struct pk_sample_profile *profile);

/* How many threads a pass is worth, over the trees that fill an arena. */
unsigned pk_threads_for_trees(const struct pk_arena *arena, unsigned wanted);

static inline unsigned pk_sample_threads(const struct pk_sample_profile *profile)
{
    return pk_threads_for_trees(&profile->arena, profile->nthreads);
}

/*
 * Call it before threads add to the profile. Each must then allocate from pk_thread_arena() alone.
 * False if memory runs out.
 */
PK_MUST_USE bool pk_sample_prepare_threads(struct pk_sample_profile *profile, unsigned nthreads);
struct pk_arena *pk_thread_arena(struct pk_sample_profile *profile, unsigned thread);

static inline struct pk_tally pk_sample_tally(struct pk_sample_profile *profile, uint64_t weight)
{
    return (struct pk_tally){.arena = &profile->arena, .weight = weight};
}

/* Finds or makes the node of a function with no callers. NULL if memory runs out. */
static inline struct pk_node *pk_base_profile(struct pk_sample_profile *profile, uint64_t function)
{
    return pk_callee(&profile->root, 0, function, &profile->arena);
}

/* These are false if memory runs out. */
PK_MUST_USE bool pk_sample_add_symbol(struct pk_sample_profile *profile,
                                      const struct pk_name *name);
PK_MUST_USE bool pk_sample_add_symbol_md5(struct pk_sample_profile *profile, uint64_t md5);
PK_MUST_USE bool pk_sample_add_provenance(struct pk_sample_profile *profile,
                                          struct pk_provenance added);
PK_MUST_USE bool pk_sample_sorted_symbols(const struct pk_sample_profile *profile,
                                          pk_name_list *symbols); /* those with names */

/* Adds all that source has beside its tree: its kind, symbols and provenance. */
PK_MUST_USE bool pk_sample_add_traits(struct pk_sample_profile *profile,
                                      const struct pk_sample_profile *source);

/* Replaces each name from another table of functions with the profile's own, made by namer. */
PK_MUST_USE bool pk_sample_adopt_names(struct pk_sample_profile *profile,
                                       const struct pk_map *functions, struct pk_namer *namer);

/* Some blocks of one profile, taken as one. */
struct pk_blocks {
    uint64_t sum, max_count, nhot;
};

/* Adds the lines of the samples, and of their inlinees. */
void pk_gather_blocks(struct pk_blocks *blocks, const struct pk_samples *samples,
                      uint64_t hot_count);

/* The largest count of a line, in the inlinees too. */
uint64_t pk_samples_max_count(const struct pk_samples *samples);

/* The sum of every block in the tree under top. */
uint64_t pk_sum_of_blocks(const struct pk_node *top);

/*
 * Warns if the tally saturated or met another checksum while it added to this context, and clears
 * those two flags. during starts the warning. False if memory ran out.
 */
PK_MUST_USE bool pk_sample_report(const struct pk_sample_profile *profile,
                                  const struct pk_node *context, struct pk_tally *tally,
                                  const char *during, const struct pk_listener *listener);

#endif
