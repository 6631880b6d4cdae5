/*
 * profile.h - a heap profile (MemProf) in memory, whatever file or merge it came from.
 *
 * An allocation is a call stack and what was measured of the memory that it asked for. It is listed
 * under the function that asked, and under each that this was inlined into. Every function on the
 * way there lists the call site, so that a compiler can clone the path to a cold allocation.
 */
#ifndef PK_MEMPROF_PROFILE_H
#define PK_MEMPROF_PROFILE_H

#include "memprof/data_accesses.h"
#include "memprof/fields.h"
#include "memprof/stacks.h"

struct pk_allocation {
    const struct pk_heap_stack *stack;
    uint32_t schema;
    uint32_t nbuckets; /* of its histogram: the accesses to each 8 bytes, after the values */
    uint64_t values[]; /* one for each field of the schema */
};

struct pk_heap_call_site {
    const struct pk_heap_stack *stack; /* one frame, with those that it is inlined into */
    PK_VEC(uint64_t) callees;
};

struct pk_heap_function {
    uint64_t id;
    PK_VEC(struct pk_allocation *) allocations; /* each may be in other lists too */
    PK_VEC(struct pk_heap_call_site *) call_sites;
    bool has_callees;
};

/* A function's entries are its allocations, and then its call sites. */
static inline size_t pk_count_entries_of(const struct pk_heap_function *function)
{
    return function->allocations.count + function->call_sites.count;
}

/* Executable code as a process had it mapped. */
struct pk_heap_segment {
    uint64_t start, end;
    uint64_t bias; /* or, in a version without build ids, the offset of its start in its file */
    struct pk_text build_id;
};

/* In the order that files have. A context is a distinct stack. */
struct pk_heap_summary {
    uint64_t ncontexts, ncold, nhot;
    uint64_t max_cold_nbytes, max_warm_nbytes, max_hot_nbytes;
};

enum pk_heap_encoding { PK_HEAP_YAML, PK_HEAP_RAW, PK_HEAP_INDEXED };

/* What the inputs of a sum had, which decides the version and fields that it is written with. */
struct pk_heap_evidence {
    uint32_t common_schema;  /* the fields that every input has, if none is YAML */
    uint32_t valued_schema;  /* those whose loss is worth a warning */
    uint32_t missing_fields; /* those that some allocation lacks; any profile knows these */
    uint32_t wanted_schema;  /* 0 unless the profile is a sum */
    bool has_callees, has_extras_input;
};

/*
 * A zeroed struct is empty. Its stacks and names belong to tables, and its allocations to the arena
 * that its reader was given. Those must outlive it.
 */
struct pk_heap_profile {
    PK_VEC(struct pk_heap_function *) functions;
    struct pk_map functions_by_id; /* of those that pk_heap_function() made */
    struct pk_data_accesses data;
    struct pk_heap_evidence evidence;
    struct pk_arena arena;
    struct pk_arena allocation_arena; /* for a file that is read alone */

    /* Of the file that it came from: */
    enum pk_heap_encoding encoding;
    unsigned version;
    uint32_t schema; /* every allocation was read with these fields at most */
    bool has_summary;
    struct pk_heap_summary summary;
    PK_VEC(struct pk_heap_segment) segments; /* these two, only of a raw file */
    size_t nraw_stacks;
};

void pk_heap_function_free(struct pk_heap_function *function);
void pk_heap_free(struct pk_heap_profile *profile);

/* Its allocations and call sites, each as often as it is listed. */
size_t pk_count_heap_entries(const struct pk_heap_profile *profile);

/* How many of the wanted threads are worth starting for so many stacks or allocations. */
static inline unsigned pk_heap_threads(unsigned wanted, size_t count)
{
    size_t worthwhile = count / 1024;
    return worthwhile > 1 ? (unsigned)PK_MIN(pk_thread_count(wanted), worthwhile) : 1;
}

/* Each of these is NULL only if memory runs out. The first finds a function or adds it. */
struct pk_heap_function *pk_heap_function(struct pk_heap_profile *profile, uint64_t id);
struct pk_heap_call_site *pk_add_heap_call_site(struct pk_arena *arena,
                                                struct pk_heap_function *function,
                                                const struct pk_heap_stack *stack);

/* Each is false if memory runs out. */
PK_MUST_USE bool pk_add_callee(struct pk_heap_function *function, struct pk_heap_call_site *site,
                               uint64_t id);
/* Moves what from lists to the end of the function's lists. from must be freed even so. */
PK_MUST_USE bool pk_move_allocations(struct pk_heap_function *function,
                                     struct pk_heap_function *from);
PK_MUST_USE bool pk_move_entries(struct pk_heap_function *function, struct pk_heap_function *from);

/* Its histogram is zero, and it belongs to no function yet. */
struct pk_allocation *pk_new_allocation(struct pk_arena *arena, const struct pk_heap_stack *stack,
                                        uint32_t schema, const struct pk_heap_values *values,
                                        uint32_t nbuckets);

/* For each schema that an allocation of the profile has. */
void pk_note_schema(struct pk_heap_profile *profile, uint32_t schema);

/* 0 for each field that it lacks. */
struct pk_heap_values pk_values_of(const struct pk_allocation *allocation);

/* A field's index among the values is the number of lower bits in the schema. */
static inline uint64_t pk_value_of(const struct pk_allocation *allocation, unsigned field)
{
    uint32_t bit = 1U << field;
    return allocation->schema & bit
               ? allocation->values[__builtin_popcount(allocation->schema & (bit - 1))]
               : 0;
}

static inline uint64_t *pk_histogram_of(struct pk_allocation *allocation)
{
    return allocation->values + __builtin_popcount(allocation->schema);
}

#endif
