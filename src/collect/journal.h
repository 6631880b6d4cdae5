/*
 * journal.h - replacing the output and deleting its inputs as one step.
 *
 *   1. The new output is staged beside the old one.
 *   2. A journal in the spool, or in its annex, names the staged file and the inputs.
 *   3. The staged file is renamed over the output. This is the commit.
 *   4. The inputs are deleted, and then the journal.
 *
 * Each step is durable before the next. After a crash, the staged file tells which side of the
 * commit it was on, even if other collectors have since changed the output.
 */
#ifndef PK_COLLECT_JOURNAL_H
#define PK_COLLECT_JOURNAL_H

#include "collect/spool.h"

struct pk_replacement {
    const char *path; /* absolute */
    struct pk_text content;
    struct pk_status old; /* of the file that the content includes; zeroed if there was none */

    bool is_done; /* perhaps even on failure; without one, false if another file took old's place */
    bool lacks_room;
    struct pk_status made;
};

/* Finishes or undoes what journals describe, if there are any. */
struct pk_error *pk_recover(struct pk_spool *spool);

/* Whether the annex may have a journal, so that files with the tag may have been counted. */
bool pk_annex_has_journal(struct pk_spool *spool);

/*
 * Replaces the file, and deletes the spool's finished files. Signals wait until it has finished or
 * been undone. If even that fails, pk_recover() puts things in order.
 */
struct pk_error *pk_commit(struct pk_spool *spool, struct pk_replacement *replacement);

#endif
