#include "analysis/compare/instr_overlap.h"

#include "analysis/compare/partners.h"
#include "analysis/compare/step.h"

enum { BATCH_NRECORDS = 64 * PK_RECORDS_PER_RANGE };

static struct pk_measures sums_of(const struct pk_record *record)
{
    struct pk_measures sums = {0};
    if (pk_record_is_pseudo(record))
        return sums;
    for (size_t i = 0; i < record->ncounts; i++)
        sums.of[PK_EDGES] += (double)record->counts[i];
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++) {
        for (size_t i = 0; i < record->nsites[kind]; i++) {
            const struct pk_site *site = &pk_record_sites(record, kind)[i];
            for (size_t j = 0; j < site->count; j++)
                sums.of[kind] += (double)site->values[j].count;
        }
    }
    return sums;
}

static void add(struct pk_measures *sum, struct pk_measures added)
{
    for (size_t i = 0; i < PK_NMEASURES; i++)
        sum->of[i] += added.of[i];
    sum->nentries++;
}

static double share(double count, double sum)
{
    return sum > 0 ? count / sum : 0;
}

static struct pk_measures shares(struct pk_measures part, const struct pk_measures *whole)
{
    for (size_t i = 0; i < PK_NMEASURES; i++)
        part.of[i] = share(part.of[i], whole->of[i]);
    return part;
}

static double smaller_share(const struct pk_instr_overlap *sums, unsigned measure, uint64_t base,
                            uint64_t test)
{
    double of_base = share((double)base, sums->base.of[measure]);
    double of_test = share((double)test, sums->test.of[measure]);
    return PK_MIN(of_base, of_test);
}

/* What two records have in common, as shares of the given sums. */
static struct pk_measures common_of(const struct pk_record *base, const struct pk_record *test,
                                    const struct pk_instr_overlap *sums)
{
    struct pk_measures common = {.nentries = test->ncounts};
    if (pk_record_is_pseudo(base))
        return common;
    for (size_t i = 0; i < test->ncounts; i++)
        common.of[PK_EDGES] += smaller_share(sums, PK_EDGES, base->counts[i], test->counts[i]);
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++) {
        for (size_t i = 0; i < test->nsites[kind]; i++) {
            struct pk_step step =
                pk_step_values(&pk_record_sites(base, kind)[i], &pk_record_sites(test, kind)[i]);
            while (pk_step_on(&step)) {
                const struct pk_value *a = step.at[0];
                const struct pk_value *b = step.at[1];
                common.of[kind] += smaller_share(sums, kind, a ? a->count : 0, b ? b->count : 0);
            }
        }
    }
    return common;
}

/* What one record adds to the result. */
struct term {
    struct pk_measures measures;
    struct pk_measures *sum;      /* NULL if it adds nothing */
    const struct pk_record *base; /* its partner, if they are compared */
};

struct job {
    const struct pk_instr_overlap_options *options;
    struct pk_instr_overlap *overlap;
    struct pk_partners partners;
    struct term *terms;

    const struct pk_instr_profile *profile;
    struct pk_measures *sum; /* of that profile; NULL to compare it with the base */
    const struct pk_record *batch;
};

static struct term compare_record(const struct job *job, const struct pk_record *test)
{
    struct pk_instr_overlap *overlap = job->overlap;
    struct pk_measures sums = sums_of(test);
    if (!pk_has_namesake(&job->partners, test))
        return (struct term){.measures = shares(sums, &overlap->test), .sum = &overlap->unique};
    if (sums.of[PK_EDGES] == 0)
        return (struct term){.sum = &overlap->common};
    const struct pk_record *base = pk_partner_of(&job->partners, test);
    if (!base)
        return (struct term){.measures = shares(sums, &overlap->test), .sum = &overlap->mismatched};
    struct term term = {.sum = &overlap->common, .base = base};
    if (!pk_record_nsites(test))
        term.measures = common_of(base, test, overlap);
    return term;
}

static struct pk_error *find_terms(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct job *job = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_record *record = &job->batch[i];
        if (!pk_is_compared(job->profile, record, job->options->context_sensitive))
            job->terms[i] = (struct term){0};
        else if (job->sum)
            job->terms[i] = (struct term){.measures = sums_of(record), .sum = job->sum};
        else
            job->terms[i] = compare_record(job, record);
    }
    return NULL;
}

/* Comparing values reorders them, and two records may have one partner, so that is done here. */
static void add_term(const struct job *job, struct term term, const struct pk_record *test)
{
    if (term.base && pk_record_nsites(test))
        term.measures = common_of(term.base, test, job->overlap);
    if (term.sum)
        add(term.sum, term.measures);
    if (!term.base || !job->options->on_function)
        return;
    struct pk_instr_overlap own = {.base = sums_of(term.base), .test = sums_of(test)};
    own.common = common_of(term.base, test, &own);
    job->options->on_function(job->options->context, test, &own);
}

/* Threads find the terms of a batch, and one adds them in order, so that they round as in LLVM. */
static void add_terms(struct job *job, const struct pk_instr_profile *profile,
                      struct pk_measures *sum)
{
    job->profile = profile;
    job->sum = sum;
    for (size_t start = 0; start < profile->records.count; start += BATCH_NRECORDS) {
        size_t count = PK_MIN(profile->records.count - start, BATCH_NRECORDS);
        job->batch = &profile->records.items[start];
        pk_for_ranges(pk_threads_for_parts(job->options->nthreads, count / PK_RECORDS_PER_RANGE),
                      count, PK_RECORDS_PER_RANGE, find_terms, job);
        for (size_t i = 0; i < count; i++)
            add_term(job, job->terms[i], &job->batch[i]);
    }
}

bool pk_instr_overlap(const struct pk_instr_profile *base, const struct pk_instr_profile *test,
                      const struct pk_instr_overlap_options *options,
                      struct pk_instr_overlap *overlap)
{
    *overlap = (struct pk_instr_overlap){0};
    size_t nterms = PK_MIN(PK_MAX(base->records.count, test->records.count), BATCH_NRECORDS);
    struct job job = {
        .options = options, .overlap = overlap, .terms = calloc(nterms + 1, sizeof *job.terms)};
    if (!job.terms)
        return false;
    add_terms(&job, base, &overlap->base);
    add_terms(&job, test, &overlap->test);
    bool ok = true;
    if (overlap->base.of[PK_EDGES] != 0 && overlap->test.of[PK_EDGES] != 0) {
        ok = pk_partners_init(&job.partners, base, options->nthreads);
        if (ok)
            add_terms(&job, test, NULL);
    }
    pk_partners_free(&job.partners);
    free(job.terms);
    for (size_t i = 0; i < PK_NMEASURES; i++)
        overlap->common.of[i] = PK_MIN(overlap->common.of[i], 1.0);
    return ok;
}
