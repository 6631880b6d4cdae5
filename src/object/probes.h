/*
 * probes.h - the pseudo probes that -fpseudo-probe-for-profiling leaves in a binary.
 *
 * A probe marks a block or a call as the compiler first saw it, and follows it through
 * optimization. .pseudo_probe has a tree for each function, whose branches are its inlined calls.
 * .pseudo_probe_desc gives each function's name and the checksum of its control flow.
 */
#ifndef PK_OBJECT_PROBES_H
#define PK_OBJECT_PROBES_H

#include "base/map.h"
#include "object/object.h"

enum { PK_ENTRY_PROBE = 1 };

struct pk_probed_function {
    uint64_t guid, checksum;
    struct pk_text name;
    _Atomic uint64_t entered; /* for the caller: what its profile calls the function, or 0 */
};

struct pk_probe {
    uint64_t address; /* 0 if its code is not in the binary */
    uint32_t id, discriminator;
    uint32_t owner; /* an index into the owners */
    bool is_call;
};

/* One copy of a function: outlined, or inlined at a call probe of another copy. */
struct pk_probe_owner {
    const struct pk_probed_function *function;
    uint32_t caller, call_id; /* callers come first; an outlined copy is its own */
    uint32_t first_probe, nprobes;
};

/* Where probes are, which each tells by its distance from the one before. */
struct pk_probe_place {
    uint64_t address;
    bool is_known, is_absolute;
};

struct pk_probe_tree {
    uint64_t guid;
    size_t offset, first_move;
    struct pk_probe_place before;
    uint32_t nowners, nprobes;
};

/* The trees have no table, so one pass finds them. Any can then be read alone. */
struct pk_probe_index {
    struct pk_map functions; /* by GUID */
    struct pk_file section;
    PK_VEC(struct pk_probe_tree) trees;
    PK_VEC(struct pk_probe_place) moves; /* the symbols that the trees go to, in turn */
    struct pk_error *err;                /* what ended the pass early */
    struct pk_arena arena;
};

struct pk_probes {
    PK_VEC(struct pk_probe_owner) owners;
    PK_VEC(struct pk_probe) probes;
};

bool pk_has_probes(const struct pk_object *object);

/* Fills a zeroed index. Addresses are relative to symbols, which may be another file's. */
void pk_index_probes(struct pk_probe_index *index, const struct pk_object *object,
                     const struct pk_object *symbols);
void pk_probe_index_free(struct pk_probe_index *index);

/*
 * Reads the trees of the functions whose GUIDs are keys of wanted, and hands on the index's error.
 * The probes must be freed even if this fails.
 */
struct pk_error *pk_probes_read(struct pk_probes *probes, struct pk_probe_index *index,
                                const struct pk_map *wanted, unsigned nthreads);
void pk_probes_free(struct pk_probes *probes);

/* The probe that a call's discriminator names. */
static inline uint32_t pk_probe_id_in(uint32_t discriminator)
{
    bool shares_its_bits = discriminator >> 28 & 1;
    return discriminator >> 3 & (shares_its_bits ? 0x1fff : 0xffff);
}

#endif
