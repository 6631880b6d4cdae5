#include "collect/untag.h"

#include <errno.h>
#include <stdio.h>

#include "collect/intake.h"
#include "collect/journal.h"

/* Tagging may have changed the name, and without the ending a compressed file would be ignored. */
static void untag(struct pk_spool *spool, const char *path, const char *name)
{
    const char *ending = pk_is_named_raw(name) ? "" : ".profraw";
    const char *wanted = pk_spool_printf(spool, "%s/%s%s", spool->directory, name, ending);
    for (unsigned copy = 2; wanted && pk_move_if_unused(path, wanted) == EEXIST; copy++)
        wanted = pk_spool_printf(spool, "%s/%u-%s%s", spool->directory, copy, name, ending);
}

void pk_untag(struct pk_spool *spool)
{
    if (!spool->has_annex || pk_annex_has_journal(spool))
        return;
    pk_folder_entry_list entries = {0};
    (void)pk_spool_list(spool, spool->directory, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = pk_name_before_tagging(spool, entries.items[i].name);
        if (name)
            untag(spool, entries.items[i].path, name);
    }
    free(entries.items);
}
