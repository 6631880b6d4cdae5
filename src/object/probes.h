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

struct pk_probes {
    struct pk_map functions; /* by GUID */
    PK_VEC(struct pk_probe_owner) owners;
    PK_VEC(struct pk_probe) probes;
    struct pk_arena arena;
};

bool pk_has_probes(const struct pk_object *object);

/*
 * Reads the trees of the functions whose GUIDs are keys of wanted. Their addresses are relative to
 * symbols, which may be another file's. It must be freed even if this fails.
 */
struct pk_error *pk_probes_read(struct pk_probes *probes, struct pk_object *object,
                                const struct pk_object *symbols, const struct pk_map *wanted);
void pk_probes_free(struct pk_probes *probes);

/* The probe that a call's discriminator names. */
static inline uint32_t pk_probe_id_in(uint32_t discriminator)
{
    bool shares_its_bits = discriminator >> 28 & 1;
    return discriminator >> 3 & (shares_its_bits ? 0x1fff : 0xffff);
}

#endif
