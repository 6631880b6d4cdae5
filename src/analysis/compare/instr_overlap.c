#include "analysis/compare/instr_overlap.h"

#include "analysis/compare/partners.h"
#include "analysis/compare/step.h"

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

static struct pk_measures sums_of_all(const struct pk_instr_profile *profile,
                                      bool context_sensitive)
{
    struct pk_measures sums = {0};
    for (size_t i = 0; i < profile->records.count; i++)
        if (pk_is_compared(profile, &profile->records.items[i], context_sensitive))
            add(&sums, sums_of(&profile->records.items[i]));
    return sums;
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

static void compare_record(const struct pk_partners *partners, const struct pk_record *test,
                           const struct pk_instr_overlap_options *options,
                           struct pk_instr_overlap *overlap)
{
    struct pk_instr_overlap own = {.test = sums_of(test)};
    const struct pk_record *base = pk_partner_of(partners, test);
    if (!pk_has_namesake(partners, test)) {
        add(&overlap->unique, shares(own.test, &overlap->test));
    } else if (own.test.of[PK_EDGES] == 0) {
        overlap->common.nentries++;
    } else if (!base) {
        add(&overlap->mismatched, shares(own.test, &overlap->test));
    } else {
        add(&overlap->common, common_of(base, test, overlap));
        if (!options->on_function)
            return;
        own.base = sums_of(base);
        own.common = common_of(base, test, &own);
        options->on_function(options->context, test, &own);
    }
}

bool pk_instr_overlap(const struct pk_instr_profile *base, const struct pk_instr_profile *test,
                      const struct pk_instr_overlap_options *options,
                      struct pk_instr_overlap *overlap)
{
    *overlap = (struct pk_instr_overlap){.base = sums_of_all(base, options->context_sensitive),
                                         .test = sums_of_all(test, options->context_sensitive)};
    if (overlap->base.of[PK_EDGES] == 0 || overlap->test.of[PK_EDGES] == 0)
        return true;
    struct pk_partners partners;
    bool ok = pk_partners_init(&partners, base);
    for (size_t i = 0; ok && i < test->records.count; i++)
        if (pk_is_compared(test, &test->records.items[i], options->context_sensitive))
            compare_record(&partners, &test->records.items[i], options, overlap);
    pk_partners_free(&partners);
    for (size_t i = 0; i < PK_NMEASURES; i++)
        overlap->common.of[i] = PK_MIN(overlap->common.of[i], 1.0);
    return ok;
}
