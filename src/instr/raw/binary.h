/*
 * binary.h - the function records that a binary holds in place of its raw files.
 *
 * They are either variables in its DWARF, or the raw format's own records and names in sections
 * that are never loaded. Reading copies them out and closes the file, which may be far larger.
 */
#ifndef PK_INSTR_RAW_BINARY_H
#define PK_INSTR_RAW_BINARY_H

#include "base/map.h"
#include "object/dwarf/counter_variables.h"

enum pk_correlation_kind { PK_NO_CORRELATION, PK_BY_DEBUG_INFO, PK_BY_BINARY };

enum { PK_DEFAULT_MAX_CORRELATION_WARNINGS = 5 };

struct pk_binary_reading {
    enum pk_correlation_kind kind;
    unsigned max_nwarnings; /* 0 for no limit */
    unsigned nthreads;      /* 0 to choose */
    bool wants_sources;
    const struct pk_fetch_places *places; /* of the files that a binary links to, or NULL */
};

struct pk_extent {
    uint64_t address, nbytes;
};

struct pk_profiled_binary {
    const char *path;
    struct pk_text build_id; /* empty if it has none */
    enum pk_correlation_kind kind;
    bool is_64, big_endian;
    bool has_loaded_records;   /* from objects that were built without correlation */
    bool has_unloaded_records; /* from those built for correlation by binary */
    bool has_markers; /* as on Windows, where the bitmap has no section of its own either */
    struct pk_extent counters, bitmap;
    pk_counter_variables variables; /* by debug info: those that are whole and in the section */
    struct pk_file records;         /* by binary, as are the names */
    struct pk_map names_by_md5;
    struct pk_names *names;

    PK_VEC(const char *) warnings; /* not yet told */
    size_t nwarnings, nsuppressed, max_nwarnings;
    bool out_of_memory; /* in keeping a warning or a text */
    struct pk_arena arena;
};

/* The padding between the marker and the first counter, which a raw file has too. */
static inline uint64_t pk_counters_skew(const struct pk_profiled_binary *binary,
                                        unsigned counter_nbytes)
{
    return binary->has_markers ? -binary->counters.address % counter_nbytes : 0;
}

/* It must be freed even if this fails. path may be a dSYM bundle. */
struct pk_error *pk_read_profiled_binary(struct pk_profiled_binary *binary, const char *path,
                                         struct pk_binary_reading how);
void pk_profiled_binary_free(struct pk_profiled_binary *binary);

/*
 * Keeps a warning for later, since any thread may come to read a binary. Those about one function
 * count against the limit.
 */
void pk_keep_warning(struct pk_profiled_binary *binary, bool is_limited, const char *format, ...)
    PK_PRINTF(3, 4);
void pk_tell_warnings(struct pk_profiled_binary *binary, const struct pk_listener *listener);

/* Whether a function's counters are in the section. Keeps a warning if not. */
bool pk_check_counters_address(struct pk_profiled_binary *binary, const char *function,
                               uint64_t address);

#endif
