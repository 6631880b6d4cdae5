/*
 * masks.h - leaving out of a file's counts what a question does not ask about.
 *
 * Lines that a patch does not add, or that a marker excludes, have no code. What other runs cover
 * has the count 0. Both are done to the model, so every format and total agrees.
 */
#ifndef PK_COVERAGE_COUNT_MASKS_H
#define PK_COVERAGE_COUNT_MASKS_H

#include "coverage/count/file.h"

static inline bool pk_cov_counts_line(const struct pk_coverage *coverage,
                                      const struct pk_cov_file *file, uint32_t line)
{
    return (!coverage->has_only_added_lines || pk_line_set_has(&file->added, line)) &&
           !pk_line_set_has(&file->excluded, line);
}

/* A patch has the functions that it adds a line to. A marker excludes one by its first line. */
static inline bool pk_cov_counts_function(const struct pk_coverage *coverage,
                                          const struct pk_cov_function *function)
{
    const struct pk_cov_file *file = pk_cov_home(function);
    uint32_t first = pk_line_at(function->start);
    return (!coverage->has_only_added_lines ||
            pk_line_set_meets(&file->added, first, function->last_line)) &&
           !pk_line_set_has(&file->excluded, first);
}

/* The result lasts as the counter's do. */
struct pk_cov_segments pk_cov_mask_segments(struct pk_cov_counter *counter,
                                            const struct pk_cov_file *file,
                                            struct pk_cov_segments segments);

/* Of the counter's branches, decisions and expansions. */
void pk_cov_mask_items(struct pk_cov_counter *counter, const struct pk_cov_file *file);

/* How a part of an instance is reached from its root. */
struct pk_cov_route {
    uint64_t key;  /* the same in all instances, whatever their profile */
    uint32_t line; /* of the outermost expansion; 0 for a root */
};

/* By part. NULL if memory runs out. */
struct pk_cov_route *pk_cov_find_routes(const struct pk_cov_member *member, struct pk_arena *arena);

static inline uint64_t pk_cov_region_key(const struct pk_cov_route *route,
                                         const struct pk_cov_region *region)
{
    return pk_scramble(pk_scramble(route->key + region->start) ^ region->end) + region->kind;
}

/* Gives decisions their keys, and clears what other runs reached. False if memory runs out. */
PK_MUST_USE bool pk_cov_mask_instance(const struct pk_coverage *coverage,
                                      struct pk_cov_member *member, struct pk_arena *arena);

/*
 * Makes a coverage count only what another does not cover. They must have one catalog, and the
 * union rule.
 */
struct pk_error *pk_cov_take_away(struct pk_coverage *coverage, const struct pk_coverage *others);

/* Adds a file's lines to two sets, either of which may be NULL. False if memory runs out. */
PK_MUST_USE bool pk_cov_sort_lines(const struct pk_counted_file *file, pk_line_set *covered,
                                   pk_line_set *missed);

#endif
