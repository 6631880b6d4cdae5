/*
 * placements.h - where each process had the binary, at each time.
 *
 * Changes may arrive out of order, as perf writes each core's buffer in turn. In a recording
 * without times, a position in the file serves as one.
 */
#ifndef PK_GEN_PERF_PLACEMENTS_H
#define PK_GEN_PERF_PLACEMENTS_H

#include "base/map.h"
#include "gen/count/sample_counts.h"

/* The kernel is in every process. */
#define PK_KERNEL_PID UINT32_MAX

enum pk_change_kind {
    PK_MAPPED,
    PK_MAPPED_ANOTHER, /* file, which replaces the binary if they overlap */
    PK_FORKED,
    PK_EXECUTED,
    PK_EXITED, /* moves nothing, as other threads may run on */
};

struct pk_change {
    enum pk_change_kind kind;
    uint32_t pid, parent;
    uint64_t time;
    uint64_t start, end; /* of a mapping */
    uint64_t bias;       /* what the process adds to the binary's addresses */
    bool is_inherited;   /* from the previous recording */
};

typedef PK_VEC(struct pk_change) pk_change_list;

/* Each thread keeps its own, from the same changes. Zeroed at first, but for code. */
struct pk_placements {
    const struct pk_code *code;
    size_t nchanges; /* applied so far */
    struct pk_map processes;
    PK_VEC(struct pk_process *) all;
    struct pk_map regions;         /* from the high bits of an address to what was mapped there */
    const struct pk_change *first; /* mapping, in order of arrival; or NULL */
    bool has_several_processes;    /* that mapped it */
    bool has_copies;               /* some process mapped it in two places */
    struct pk_arena arena;
};

/* Applies the changes that have joined the list since the last call. */
PK_MUST_USE bool pk_placements_catch_up(struct pk_placements *placements,
                                        const pk_change_list *changes);
void pk_placements_free(struct pk_placements *placements);

/* Appends the mappings of the processes that still run, for a recording that continues this one. */
PK_MUST_USE bool pk_list_live_mappings(const struct pk_placements *placements,
                                       pk_change_list *list);

/* These return the mapping, or NULL. */
const struct pk_change *pk_placement_in(const struct pk_placements *placements, uint32_t pid,
                                        uint64_t time);

/* A process may load a library twice. Then the sample's addresses choose the copy. */
const struct pk_change *pk_placement_of(const struct pk_placements *placements, uint32_t pid,
                                        uint64_t time, const struct pk_perf_sample *sample);

/* For samples that name no process: the newest mapping that makes the address an instruction. */
const struct pk_change *pk_placement_at(const struct pk_placements *placements, uint64_t address,
                                        uint64_t time);

#endif
