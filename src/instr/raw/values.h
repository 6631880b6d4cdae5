/* values.h - the value data of a raw part, with run-time addresses turned into name MD5s. */
#ifndef PK_INSTR_RAW_VALUES_H
#define PK_INSTR_RAW_VALUES_H

#include "instr/raw/layout.h"

/* A site that saw values. Most see none, and are left out. */
struct pk_raw_site {
    struct pk_raw_site *next;
    struct pk_site site;
    uint32_t index; /* among the layout's sites */
    enum pk_value_kind kind;
};

/* Reads the value data at the cursor. addresses is scratch space. NULL if no site has values. */
struct pk_raw_site *pk_raw_read_values(struct pk_cursor *c, const struct pk_raw_part *part,
                                       const struct pk_raw_layout *layout, struct pk_arena *arena,
                                       struct pk_map *addresses);

#endif
