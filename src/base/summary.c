#include "base/summary.h"

#include "base/bytes.h"
#include "base/threads.h"

const uint32_t pk_default_cutoffs[PK_DEFAULT_NCUTOFFS] = {
    10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
    800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999,
};

/* Neighbouring blocks often have one count, which then takes no more room. */
void pk_summary_add_large(struct pk_summary *summary, uint64_t count)
{
    uint32_t *place = &summary->recent[count % PK_COUNT_OF(summary->recent)];
    if (*place < summary->large.count && summary->large.items[*place].key == ~count) {
        summary->large.items[*place].number++;
        return;
    }
    *place = (uint32_t)summary->large.count;
    if (!PK_VEC_PUSH(&summary->large, (struct pk_keyed){.key = ~count, .number = 1}))
        summary->out_of_memory = true;
}

/* Leaves each large count once, so that little remains for one thread to sort. */
static struct pk_error *compact(void *summaries, unsigned thread, size_t index)
{
    (void)thread;
    struct pk_summary *summary = (struct pk_summary *)summaries + index;
    struct pk_keyed *large = summary->large.items;
    summary->out_of_memory |= !pk_sort_keyed(large, summary->large.count);
    size_t nkept = 0;
    for (size_t i = 0; i < summary->large.count; i++) {
        if (nkept && large[nkept - 1].key == large[i].key)
            large[nkept - 1].number += large[i].number;
        else
            large[nkept++] = large[i];
    }
    summary->large.count = nkept;
    return NULL;
}

static void absorb(struct pk_summary *whole, struct pk_summary *part)
{
    struct pk_summary_totals *sum = &whole->totals;
    const struct pk_summary_totals *more = &part->totals;
    sum->nfunctions += more->nfunctions;
    sum->ncounts += more->ncounts;
    sum->total = pk_saturating_sum(sum->total, more->total);
    sum->max_count = PK_MAX(sum->max_count, more->max_count);
    sum->max_function_count = PK_MAX(sum->max_function_count, more->max_function_count);
    sum->max_internal_count = PK_MAX(sum->max_internal_count, more->max_internal_count);
    for (size_t i = 0; i < PK_COUNT_OF(whole->small); i++)
        whole->small[i] += part->small[i];
    if (part->out_of_memory || !PK_VEC_APPEND(&whole->large, part->large.items, part->large.count))
        whole->out_of_memory = true;
    pk_summary_free(part);
    *part = (struct pk_summary){0};
}

void pk_summary_join(struct pk_summary *summaries, unsigned nthreads)
{
    if (nthreads > 1)
        pk_for_each(nthreads, nthreads, compact, summaries);
    for (unsigned i = 1; i < nthreads; i++)
        absorb(summaries, &summaries[i]);
}

static int compare_shares(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_cutoff *)a)->share, ((const struct pk_cutoff *)b)->share);
}

/* total * share / PK_CUTOFF_SCALE, in parts that do not wrap. */
static uint64_t share_of(uint64_t total, uint32_t share)
{
    return total / PK_CUTOFF_SCALE * share + total % PK_CUTOFF_SCALE * share / PK_CUTOFF_SCALE;
}

bool pk_summary_cutoffs(struct pk_summary *summary, const uint32_t *shares, size_t nshares,
                        struct pk_cutoff *cutoffs)
{
    if (summary->out_of_memory || !pk_sort_keyed(summary->large.items, summary->large.count))
        return false;
    for (uint64_t count = PK_COUNT_OF(summary->small); count-- > 0;) {
        struct pk_keyed run = {.key = ~count, .number = summary->small[count]};
        if (run.number && !PK_VEC_PUSH(&summary->large, run))
            return false;
    }
    for (size_t i = 0; i < nshares; i++)
        cutoffs[i].share = shares[i];
    qsort(cutoffs, nshares, sizeof *cutoffs, compare_shares);

    const struct pk_keyed *falling = summary->large.items;
    size_t next = 0;
    struct pk_cutoff reached = {0};
    uint64_t covered = 0;
    bool saturated;
    for (size_t i = 0; i < nshares; i++) {
        reached.share = cutoffs[i].share;
        uint64_t wanted = share_of(summary->totals.total, reached.share);
        /* Equal counts are taken all together or not at all. */
        for (; next < summary->large.count; next++) {
            uint64_t count = ~falling[next].key;
            if (covered >= wanted && !(next && count == reached.min_count))
                break;
            reached.min_count = count;
            reached.ncounts += falling[next].number;
            covered = pk_add_weighted(covered, count, falling[next].number, UINT64_MAX, &saturated);
        }
        cutoffs[i] = reached;
    }
    return true;
}

struct pk_error *pk_find_cutoff(const uint32_t *shares, size_t nshares, uint32_t wanted,
                                bool is_hot, size_t *index)
{
    uint32_t largest = 0;
    *index = 0;
    for (size_t i = 0; i < nshares; i++) {
        *index += shares[i] < wanted;
        largest = PK_MAX(largest, shares[i]);
    }
    if (*index < nshares)
        return NULL;
    return pk_error_of(PK_ERR_USAGE, is_hot ? PK_CODE_BAD_HOT_CUTOFF : PK_CODE_BAD_COLD_CUTOFF,
                       "Desired percentile exceeds the maximum cutoff: the %s cutoff is %" PRIu32
                       " at most, not %" PRIu32,
                       is_hot ? "hot" : "cold", largest, wanted);
}

void pk_summary_free(struct pk_summary *summary)
{
    free(summary->large.items);
}
