/*
 * journal.h - replacing the output and deleting its inputs as one step.
 *
 *   1. The new output is staged beside the old one.
 *   2. A journal in the spool names the staged file and the inputs.
 *   3. The staged file is renamed over the output. This is the commit.
 *   4. The inputs are deleted, and then the journal.
 *
 * Each step is durable before the next. After a crash, the staged file tells which side of the
 * commit it was on, even if other collectors have since changed the output.
 */
#ifndef PK_COLLECT_JOURNAL_H
#define PK_COLLECT_JOURNAL_H

#include "collect/spool.h"

/* Finishes or undoes what a journal describes, if there is one. */
struct pk_error *pk_recover(struct pk_spool *spool);

/*
 * Makes profile the content of output, an absolute path, and deletes the spool's finished files.
 * After a failure, pk_recover() puts things in order.
 */
struct pk_error *pk_commit(struct pk_spool *spool, const char *output, struct pk_text profile);

#endif
