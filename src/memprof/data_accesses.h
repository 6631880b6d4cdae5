/*
 * data_accesses.h - how often static data was used, which a heap profile may carry beside its own.
 */
#ifndef PK_MEMPROF_DATA_ACCESSES_H
#define PK_MEMPROF_DATA_ACCESSES_H

#include "base/arena.h"
#include "base/map.h"
#include "base/names.h"

/* A variable, or else a string literal, which is known by a hash of its text. */
struct pk_datum {
    const struct pk_name *symbol; /* NULL for a literal */
    uint64_t hash;
};

struct pk_data_location {
    const struct pk_name *file;
    uint32_t line;
};

struct pk_accessed_datum {
    struct pk_datum datum;
    uint64_t count;
    PK_VEC(struct pk_data_location) locations;
};

/* A zeroed struct is empty. Lists are in the order of first mention, and repeat nothing. */
struct pk_data_accesses {
    PK_VEC(struct pk_accessed_datum *) sampled;
    PK_VEC(const struct pk_name *) cold_symbols; /* in the binary, but never sampled */
    PK_VEC(uint64_t) cold_hashes;
    struct pk_map sampled_index[2], cold_index[2]; /* of literals, and of symbols */
    struct pk_map location_index;
    struct pk_arena arena;
};

void pk_data_accesses_free(struct pk_data_accesses *data);

static inline bool pk_has_data_accesses(const struct pk_data_accesses *data)
{
    return data->sampled.count || data->cold_symbols.count || data->cold_hashes.count;
}

/* The part of a symbol that compilers look up. */
struct pk_text pk_data_symbol_name(struct pk_text symbol);

/*
 * Each of these fails only if memory runs out. namer is that of data, or NULL if more has the same
 * table of names.
 */
PK_MUST_USE bool pk_add_accesses(struct pk_data_accesses *data,
                                 const struct pk_accessed_datum *more, struct pk_namer *namer);
PK_MUST_USE bool pk_add_cold_datum(struct pk_data_accesses *data, struct pk_datum datum);
PK_MUST_USE bool pk_data_accesses_add(struct pk_data_accesses *data,
                                      const struct pk_data_accesses *more, struct pk_namer *namer);

#endif
