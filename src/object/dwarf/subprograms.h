/* subprograms.h - the functions that DWARF describes, and the calls that were inlined into them. */
#ifndef PK_OBJECT_DWARF_SUBPROGRAMS_H
#define PK_OBJECT_DWARF_SUBPROGRAMS_H

#include "base/sort.h"
#include "object/dwarf/entries.h"

struct pk_subprogram {
    size_t offset;    /* of its entry */
    const char *name; /* its linkage name if it has one, else its name, else NULL */
    uint32_t first_line;
    uint32_t call_line, call_discriminator; /* of an inlined call */
    size_t depth;                           /* 0 for a function, 1 for a call inlined in it... */
    const struct pk_address_range *ranges;
    size_t nranges;
    uint32_t call_column;

    /* The last entry that was asked for its name and line. All copies of a function lead to it. */
    const struct pk_unit *origin_unit;
    size_t origin_offset;
    /* These are complete only without a linkage name: */
    const struct pk_unit *file_unit; /* whose line table numbers the file; or NULL */
    uint32_t file;
    bool has_linkage_name, is_external;

    /*
     * With a cache, a number that the visitor may keep for later calls of this function; or NULL.
     */
    uint64_t *memo;
};

/* Tells an entry from all others, in whichever file they are. */
static inline uint64_t pk_entry_key(const struct pk_unit *unit, size_t offset)
{
    return (uintptr_t)unit->sections->info.data + offset;
}

/* False if memory runs out. */
typedef bool pk_subprogram_visitor(void *context, const struct pk_subprogram *subprogram);

typedef PK_VEC(struct pk_keyed)
    pk_parent_list; /* by the offsets of entries, those of their parents */

/*
 * Visits each function of a unit that has code. On the way it lists those that have a name and no
 * line, unless lineless is NULL.
 */
struct pk_error *pk_search_functions(const struct pk_unit *unit, pk_subprogram_visitor *visit,
                                     void *context, pk_parent_list *lineless);

static inline struct pk_error *pk_visit_functions(const struct pk_unit *unit,
                                                  pk_subprogram_visitor *visit, void *context)
{
    return pk_search_functions(unit, visit, context, NULL);
}

enum { PK_NCACHED_CALLEES = 1 << 10 };

/* The functions that were last found inlined, since most are inlined many times. Zeroed, it is
 * empty. */
struct pk_callee_cache {
    struct pk_cached_callee {
        uint64_t key; /* of the entry that the calls refer to */
        uint64_t memo;
        const char *name;
        const struct pk_unit *origin_unit, *file_unit;
        size_t origin_offset;
        uint32_t first_line, file;
        bool has_linkage_name, is_external;
    } slots[PK_NCACHED_CALLEES];
};

/* Visits the function at offset and each call inlined into it, callers before their callees. cache
 * may be NULL. */
struct pk_error *pk_visit_inlined(const struct pk_unit *unit, size_t offset,
                                  pk_subprogram_visitor *visit, void *context,
                                  struct pk_callee_cache *cache);

/* The rest is for the readers in this folder. Both overwrite entry. */

/*
 * Moves from a concrete entry to the abstract one, or from a definition to its declaration. Returns
 * that one's unit and sets its offset; NULL if there is none.
 */
const struct pk_unit *pk_go_to_origin(struct pk_cursor *c, const struct pk_unit *unit,
                                      struct pk_entry *entry, size_t *offset);

enum { PK_MAX_HOPS = 16 }; /* compilers need two; a damaged file may go round in circles */

/* Fills in the name, the first line and the origin. The entry is at subprogram->offset. */
void pk_identify(struct pk_cursor *c, const struct pk_unit *unit, struct pk_entry *entry,
                 struct pk_subprogram *subprogram);

#endif
