/*
 * collect.h - adding a directory's finished raw profiles to an indexed one, exactly once each.
 *
 * A round locks the directory and the output's directory, finishes what a crash left, moves
 * finished files into the spool, and commits them if that is due. Rounds share nothing but the
 * disk, so any number of collectors may take turns.
 */
#ifndef PK_COLLECT_COLLECT_H
#define PK_COLLECT_COLLECT_H

#include "collect/compact.h"
#include "instr/merge/merge.h"

struct pk_collect_options {
    const char *directory, *output;
    struct pk_instr_merge_options merging;
    bool is_sparse;
    double idle_seconds;   /* see struct pk_spool */
    uint64_t batch_nbytes; /* that make a commit due; 0 to choose */
};

struct pk_collector {
    struct pk_collect_options options; /* with absolute paths, which it owns */
    struct pk_compactor compactor;
    uint64_t ncommits, ncounted, ncounted_bytes, ndamaged;
    size_t nwaiting, nbusy, nunknown; /* after the last round */
    struct pk_error *refusal;         /* likewise; see struct pk_spool */
};

/* Checks the directory and the output. It must be freed even if this fails. */
struct pk_error *pk_collector_init(struct pk_collector *collector,
                                   const struct pk_collect_options *options);
void pk_collector_free(struct pk_collector *collector);

/* With must_commit, even a small batch is committed. Without, a large one may only be compacted. */
struct pk_error *pk_collect(struct pk_collector *collector, bool must_commit);

#endif
