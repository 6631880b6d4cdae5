#include "analysis/compare/subtract.h"

#include "analysis/compare/partners.h"
#include "analysis/compare/step.h"
#include "coverage/questions/subtraction.h"

struct job {
    const struct pk_subtraction *how;
    size_t nstale;
    uint64_t first_stale; /* an MD5 */
    const struct pk_name *first_stale_name;
};

static void lower(const struct job *job, uint64_t *count, uint64_t amount)
{
    *count -= job->how->only_new && amount ? *count : PK_MIN(*count, amount);
}

static void note_stale(struct job *job, uint64_t md5, const struct pk_name *name)
{
    if (job->nstale++)
        return;
    job->first_stale = md5;
    job->first_stale_name = name;
}

static void subtract_site(const struct job *job, struct pk_site *site, struct pk_site *taken)
{
    uint32_t nkept = 0;
    for (struct pk_step step = pk_step_values(site, taken); pk_step_on(&step);) {
        if (!step.at[0])
            continue;
        struct pk_value value = *(const struct pk_value *)step.at[0];
        if (step.at[1])
            lower(job, &value.count, ((const struct pk_value *)step.at[1])->count);
        if (value.count)
            site->values[nkept++] = value;
    }
    site->count = nkept;
}

static void subtract_record(const struct job *job, struct pk_record *record,
                            const struct pk_record *taken)
{
    for (size_t i = 0; i < record->ncounts; i++)
        lower(job, &record->counts[i], taken->counts[i]);
    for (size_t i = 0; record->bitmap_nbytes == taken->bitmap_nbytes && i < taken->bitmap_nbytes;
         i++)
        record->bitmap[i] &= (uint8_t)~taken->bitmap[i];
    for (size_t i = 0; i < pk_record_nsites(record); i++)
        subtract_site(job, &record->sites[i], &taken->sites[i]);
}

static bool subtract_instr(struct job *job, const struct pk_pair *pair)
{
    struct pk_partners partners;
    bool ok = pk_partners_init(&partners, pair->sides[1]->instr, pair->sides[1]->nthreads);
    for (size_t i = 0; ok && i < pair->sides[0]->instr->records.count; i++) {
        struct pk_record *record = &pair->sides[0]->instr->records.items[i];
        const struct pk_record *taken = pk_partner_of(&partners, record);
        if (taken && !pk_record_is_pseudo(record) && !pk_record_is_pseudo(taken))
            subtract_record(job, record, taken);
        else if (pk_has_namesake(&partners, record) && pk_record_max_count(record))
            note_stale(job, record->name->md5, record->name);
    }
    pk_partners_free(&partners);
    return ok;
}

static struct pk_error *subtract_counters(struct job *job, const struct pk_pair *pair)
{
    const struct pk_subtraction *how = job->how;
    struct pk_instr_profile *result = pair->sides[0]->instr;
    const struct pk_instr_profile *taken = pair->sides[1]->instr;
    bool is_front_end = taken->records.count && !(taken->origin.flags & PK_FLAG_IR);
    if (is_front_end && !how->nbinaries)
        return pk_error_of(PK_ERR_USAGE, PK_CODE_NEEDS_MAPPINGS,
                           "%s: front-end counters can be subtracted only with their binaries, "
                           "which tell whether a region would go negative",
                           pair->paths[1]);
    struct pk_instr_profile first = {0};
    bool ok = (!is_front_end || pk_instr_copy(&first, result, NULL)) && subtract_instr(job, pair);
    struct pk_error *err = ok ? NULL : pk_error_nomem();
    if (ok && is_front_end)
        err = pk_cov_check_subtraction(&(struct pk_cov_subtraction){.first = &first,
                                                                    .taken = taken,
                                                                    .result = result,
                                                                    .taken_path = pair->paths[1],
                                                                    .only_new = how->only_new,
                                                                    .binaries = how->binaries,
                                                                    .nbinaries = how->nbinaries});
    pk_instr_free(&first);
    if (!err && how->is_sparse)
        pk_instr_drop_unexecuted(result, pair->sides[0]->nthreads);
    return err;
}

/* Returns the sum of the lines that are left. */
PK_NEVER_INLINE static uint64_t subtract_counts(const struct job *job, struct pk_counts *counts,
                                                const struct pk_counts *taken)
{
    uint64_t sum = 0;
    uint32_t nkept = 0;
    struct pk_count empty_line = {0};
    bool holds_line = false; /* a line at zero, which comes back if one of its targets stays */
    for (struct pk_step step = pk_step_counts(counts, taken); pk_step_on(&step);) {
        if (!step.at[0])
            continue;
        struct pk_count item = *(const struct pk_count *)step.at[0];
        if (step.at[1])
            lower(job, &item.count, ((const struct pk_count *)step.at[1])->count);
        if (item.function == PK_THE_LINE_ITSELF) {
            sum = pk_saturating_sum(sum, item.count);
            empty_line = item;
            holds_line = !item.count && job->how->is_sparse;
            if (!holds_line)
                counts->items[nkept++] = item;
        } else if (item.count) {
            if (holds_line)
                counts->items[nkept++] = empty_line;
            holds_line = false;
            counts->items[nkept++] = item;
        }
    }
    counts->count = nkept;
    return sum;
}

/* taken is NULL if the second profile has no such node. */
static void subtract_samples(struct job *job, struct pk_node *node, const struct pk_node *taken)
{
    static const struct pk_samples none;
    struct pk_samples *samples = &node->samples;
    const struct pk_samples *theirs = taken ? &taken->samples : &none;
    if (pk_checksums_differ(samples, theirs)) {
        note_stale(job, node->function, NULL);
        return;
    }
    uint64_t left = subtract_counts(job, &samples->body, &theirs->body);
    subtract_counts(job, &samples->vtables, &theirs->vtables);
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        struct pk_node *inlinee = samples->inlinees.items[i];
        subtract_samples(job, inlinee,
                         pk_find_child(&theirs->inlinees, inlinee->location, inlinee->function));
        left = pk_saturating_sum(left, inlinee->samples.total);
    }
    pk_remove_emptied(&samples->inlinees);
    /* Lines stop at zero one by one, so more can be left of them than of the total. */
    uint64_t least_total = PK_MIN(samples->total, left);
    lower(job, &samples->total, theirs->total);
    samples->total = PK_MAX(samples->total, least_total);
    lower(job, &samples->head, theirs->head);
    if (job->how->is_sparse && !(samples->total | samples->head | samples->body.count |
                                 samples->vtables.count | samples->inlinees.count))
        pk_samples_take(node);
}

static void subtract_contexts(struct job *job, struct pk_node *node, const struct pk_node *taken)
{
    if (node->samples.exist)
        subtract_samples(job, node, taken);
    for (size_t i = 0; i < node->callees.count; i++) {
        struct pk_node *callee = node->callees.items[i];
        subtract_contexts(job, callee,
                          taken ? pk_find_child(&taken->callees, callee->location, callee->function)
                                : NULL);
    }
}

static bool warn_of_stale(const struct job *job, const struct pk_pair *pair)
{
    struct pk_sink name = PK_MEMORY_SINK;
    pk_put_function(&name, job->first_stale_name, job->first_stale);
    pk_put_byte(&name, '\0');
    bool ok = !name.errnum;
    if (ok)
        pk_note_about(job->how->listener, PK_NOTE_WARNING, PK_NO_CODE, pair->paths[0],
                      "nothing was taken from %zu of its functions, such as %s: %s has other code "
                      "for them, or one side has a pseudo count",
                      job->nstale, name.buffer, pair->paths[1]);
    pk_sink_free(&name);
    return ok;
}

struct pk_error *pk_subtract(const struct pk_pair *pair, const struct pk_subtraction *how)
{
    struct pk_error *err = pk_pair_check(pair, PK_SAME_COUNTERS | PK_SAME_LAYOUT);
    if (err)
        return err;
    struct job job = {.how = how};
    if (pair->kind == PK_KIND_SAMPLE) {
        subtract_contexts(&job, &pair->sides[0]->samples->root, &pair->sides[1]->samples->root);
        pair->sides[0]->samples->stored_summary = NULL;
        job.first_stale_name =
            pk_functions_name(pair->sides[0]->samples->functions, job.first_stale);
    } else if ((err = subtract_counters(&job, pair))) {
        return err;
    }
    return !job.nstale || warn_of_stale(&job, pair) ? NULL : pk_error_nomem();
}
