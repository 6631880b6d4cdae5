/*
 * partial_units.c - the units into which dwz moves entries that several others had.
 *
 * A partial unit does not say which compiler wrote it, and those of a supplementary file may belong
 * to other binaries. Both follow from the units that import it.
 */
#include <dwarf.h>

#include "base/map.h"
#include "object/dwarf/entries.h"

struct importing {
    struct pk_dwarf *dwarf;
    PK_VEC(const struct pk_unit *) reached; /* each after a unit that imports it */
    struct pk_map is_reached;
};

static bool reach(struct importing *job, const struct pk_unit *unit)
{
    return pk_map_add(&job->is_reached, (uintptr_t)unit, unit) && PK_VEC_PUSH(&job->reached, unit);
}

/* dwz puts the imports before a unit's other children. */
static struct pk_error *follow_imports(struct importing *job, const struct pk_unit *unit)
{
    struct pk_cursor c = pk_unit_cursor(unit, unit->first_entry);
    struct pk_entry entry;
    if (!pk_cursor_has_more(&c) || !pk_read_entry(&c, unit, &entry))
        return c.err;
    while (pk_cursor_has_more(&c) && pk_read_entry(&c, unit, &entry) &&
           entry.abbreviation->tag == DW_TAG_imported_unit && pk_has(&entry, PK_AT_IMPORT)) {
        size_t offset;
        struct pk_unit *part =
            (struct pk_unit *)pk_follow(unit, entry.values[PK_AT_IMPORT], &offset);
        if (!part || part->producer || pk_map_get(&job->is_reached, (uintptr_t)part))
            continue;
        part->producer = unit->producer;
        bool is_listed = part->dwarf == job->dwarf;
        pk_cursor_allocated(&c, reach(job, part) &&
                                    (is_listed || PK_VEC_PUSH(&job->dwarf->units, part)));
    }
    return c.err;
}

/* A breadth-first search along imports, from the units that name their compiler. */
struct pk_error *pk_import_partial_units(struct pk_dwarf *dwarf)
{
    struct importing job = {.dwarf = dwarf};
    struct pk_error *err = NULL;
    for (size_t i = 0; i < dwarf->own_units.count && !err; i++)
        if (dwarf->own_units.items[i].producer && !reach(&job, &dwarf->own_units.items[i]))
            err = pk_error_nomem();
    for (size_t i = 0; i < job.reached.count && !err; i++)
        err = follow_imports(&job, job.reached.items[i]);
    free((void *)job.reached.items);
    pk_map_free(&job.is_reached);
    return err;
}
