/* subprograms.h - the functions that DWARF describes, and the calls that were inlined into them. */
#ifndef PK_OBJECT_SUBPROGRAMS_H
#define PK_OBJECT_SUBPROGRAMS_H

#include "object/entries.h"

/* Far above what compilers make. It bounds recursion over inlined calls. */
enum { PK_MAX_INLINE_DEPTH = 2000 };

struct pk_subprogram {
    size_t offset;    /* of its entry */
    const char *name; /* its linkage name if it has one, else its name, else NULL */
    uint32_t first_line;
    uint32_t call_line, call_discriminator; /* of an inlined call */
    size_t depth;                           /* 0 for a function, 1 for a call inlined in it... */
    const struct pk_address_range *ranges;
    size_t nranges;
    uint32_t call_column;
};

/* False if memory runs out. */
typedef bool pk_subprogram_visitor(void *context, const struct pk_subprogram *subprogram);

/* Visits each function of a unit that has code. */
struct pk_error *pk_visit_functions(const struct pk_unit *unit, pk_subprogram_visitor *visit,
                                    void *context);

/* Visits the function at offset and each call inlined into it, callers before their callees. */
struct pk_error *pk_visit_inlined(const struct pk_unit *unit, size_t offset,
                                  pk_subprogram_visitor *visit, void *context);

/* The rest is for the readers in this folder. Both overwrite entry. */

/* Moves from a concrete entry to the abstract one, or from a definition to its declaration. */
const struct pk_unit *pk_go_to_origin(struct pk_cursor *c, const struct pk_unit *unit,
                                      struct pk_entry *entry);

/* Fills in the name and the first line. */
void pk_identify(struct pk_cursor *c, const struct pk_unit *unit, struct pk_entry *entry,
                 struct pk_subprogram *subprogram);

#endif
