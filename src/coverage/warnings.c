/* warnings.c - telling what a report leaves out, and whether that matters. */
#include "coverage/coverage.h"

static void name_mismatches(const struct pk_coverage *coverage, bool are_placeholders, size_t max,
                            const struct pk_listener *listener)
{
    for (size_t i = 0; i < coverage->mismatches.count && max; i++) {
        const struct pk_cov_mismatch *mismatch = &coverage->mismatches.items[i];
        if (mismatch->is_placeholder != are_placeholders)
            continue;
        max--;
        pk_notef(listener, PK_NOTE_REMARK,
                 "hash-mismatch: No profile record found for '%s' with hash = 0x%" PRIx64
                 " (%s in %s)",
                 mismatch->name->text, mismatch->entry->record.hash,
                 are_placeholders ? "a placeholder" : "a conflict", mismatch->entry->record.binary);
    }
}

static void warn_of_mismatches(const struct pk_coverage *coverage, size_t max_nnamed,
                               const struct pk_listener *listener)
{
    size_t total = 0;
    size_t nconflicts = 0;
    for (size_t i = 0; i < coverage->mismatches.count; i++) {
        const struct pk_cov_mismatch *mismatch = &coverage->mismatches.items[i];
        total += mismatch->nobjects;
        nconflicts += mismatch->is_placeholder ? 0 : mismatch->nobjects;
    }
    if (nconflicts)
        pk_notef(
            listener, PK_NOTE_WARNING,
            "%zu functions have mismatched data: conflicts: %zu, harmless placeholders: %zu. "
            "A function in conflict is left out, since the profile is from another build of it",
            total, nconflicts, total - nconflicts);
    else if (total)
        pk_notef(listener, PK_NOTE_WARNING,
                 "%zu functions have mismatched data, but all are harmless placeholders for code "
                 "that their binary does not use",
                 total);
    name_mismatches(coverage, false, max_nnamed, listener);
    name_mismatches(coverage, true, max_nnamed == SIZE_MAX ? SIZE_MAX : !nconflicts, listener);
}

static void warn_of_flaw(const struct pk_cov_flaw *flaw, const char *what,
                         const struct pk_listener *listener)
{
    if (flaw->count)
        pk_notef(listener, PK_NOTE_WARNING, "%zu functions have %s; the first is at %s:%" PRIu32,
                 flaw->count, what, pk_cov_home(flaw->first)->path.data,
                 pk_line_at(flaw->first->start));
}

void pk_coverage_warn(const struct pk_coverage *coverage, size_t max_nnamed,
                      const struct pk_listener *listener)
{
    warn_of_mismatches(coverage, max_nnamed, listener);
    warn_of_flaw(&coverage->negative_counts,
                 "a count that comes out negative, as after a race between threads or a call that "
                 "did not return, and is given as 0",
                 listener);
    warn_of_flaw(&coverage->broken_decisions,
                 "an MC/DC decision that the compiler did not describe whole, and that is left out",
                 listener);
}
