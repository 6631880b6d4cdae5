#include "gen/count/sums.h"

/* Together, the threads may hold so many copies of the result. Each may have some edges anyway:
 * just too few to double a table again. */
enum { MAX_NCOPIES = 2, MIN_SHARE = 8000, STACKS_PER_TASK = 2048 };

static bool goes_by_stack(size_t table)
{
    return table == PK_RANGES || table == PK_BRANCHES;
}

/* Returns an array with the shared number of each stack, or NULL if memory runs out. */
static uint32_t *share_stacks(const struct pk_stacks *stacks, struct pk_shared_stacks *shared)
{
    if (stacks->numbers.out_of_memory)
        return NULL;
    uint32_t *numbers = calloc(stacks->stacks.count + 1, sizeof *numbers);
    for (uint32_t i = 1; numbers && i <= stacks->stacks.count; i++) {
        struct pk_stack stack = pk_stack_at(stacks, i);
        numbers[i] = pk_push_shared_call(shared, numbers[stack.caller], stack.call);
    }
    return numbers;
}

static void spill(struct pk_sample_counts *counts, struct pk_spilled_counts *spilled)
{
    uint32_t *numbers = share_stacks(&counts->stacks, &spilled->stacks);
    counts->stacks.numbers.out_of_memory |= !numbers;
    if (!numbers)
        return;
    for (size_t i = 0; i < PK_NCOUNT_TABLES; i++)
        spilled->nedges += pk_share_edges(&spilled->tables[i], &counts->tables[i],
                                          goes_by_stack(i) ? numbers : NULL);
    free(numbers);
    pk_edge_table_clear(&counts->stacks.numbers);
    counts->stacks.stacks.count = counts->path_length = 0;
}

void pk_spill_if_full(struct pk_sample_counts *counts, struct pk_spilled_counts *spilled)
{
    if (spilled->nthreads <= MAX_NCOPIES)
        return;
    size_t nheld = counts->stacks.stacks.count;
    for (size_t i = 0; i < PK_NCOUNT_TABLES; i++)
        nheld += counts->tables[i].count;
    if (nheld > MIN_SHARE && nheld > spilled->nedges * MAX_NCOPIES / spilled->nthreads)
        spill(counts, spilled);
}

void pk_spilled_counts_free(struct pk_spilled_counts *spilled)
{
    for (size_t i = 0; i < PK_NCOUNT_TABLES; i++)
        pk_shared_edges_free(&spilled->tables[i]);
    pk_shared_edges_free(&spilled->stacks.numbers);
}

struct summing {
    struct pk_sample_counts *counts;
    struct pk_spilled_counts *spilled;
    unsigned nthreads;
    uint32_t *numbers[PK_MAX_THREADS]; /* of the stacks of each counts: shared, and then final */
    uint32_t *final_numbers;           /* of the shared stacks */
};

static struct pk_error *share_stacks_of(void *context, unsigned thread, size_t index)
{
    (void)thread;
    struct summing *s = context;
    s->numbers[index] = share_stacks(&s->counts[index].stacks, &s->spilled->stacks);
    return NULL;
}

static bool sum_stacks(struct summing *s, struct pk_stacks *stacks)
{
    size_t nstacks = 0;
    for (size_t i = 0; i < s->nthreads; i++)
        nstacks += s->counts[i].stacks.stacks.count;
    pk_for_each((unsigned)PK_MIN(s->nthreads, nstacks / STACKS_PER_TASK + 1), s->nthreads,
                share_stacks_of, s);
    s->final_numbers = pk_order_stacks(&s->spilled->stacks, s->nthreads, stacks);
    pk_shared_edges_free(&s->spilled->stacks.numbers);
    for (size_t i = 0; i < s->nthreads; i++) {
        if (!s->final_numbers || !s->numbers[i])
            return false;
        for (size_t stack = 1; stack <= s->counts[i].stacks.stacks.count; stack++)
            s->numbers[i][stack] = s->final_numbers[s->numbers[i][stack]];
        pk_stacks_free(&s->counts[i].stacks);
    }
    return true;
}

static bool sum_tables(struct summing *s, size_t table, pk_edge_list *list)
{
    pk_edge_arrays arrays = {0};
    bool by_stack = goes_by_stack(table);
    bool ok =
        pk_list_shards(&arrays, &s->spilled->tables[table], by_stack ? s->final_numbers : NULL);
    for (size_t i = 0; ok && i < s->nthreads; i++)
        ok = pk_list_table(&arrays, &s->counts[i].tables[table], by_stack ? s->numbers[i] : NULL);
    ok = ok && pk_gather_edges(arrays.items, arrays.count, s->nthreads, list);
    free(arrays.items);
    pk_shared_edges_free(&s->spilled->tables[table]);
    for (size_t i = 0; i < s->nthreads; i++)
        pk_edge_table_free(&s->counts[i].tables[table]);
    return ok;
}

bool pk_sum_counts(struct pk_sample_sums *sums, struct pk_sample_counts *counts, unsigned nthreads,
                   struct pk_spilled_counts *spilled)
{
    for (const struct pk_sample_counts *added = counts; added < counts + nthreads; added++) {
        for (size_t i = 0; i < PK_NSTATUSES; i++)
            sums->by_status[i] = pk_saturating_sum(sums->by_status[i], added->by_status[i]);
        for (size_t i = 0; i < PK_NUNWIND_STATS; i++)
            sums->unwind_stats[i] += added->unwind_stats[i];
    }
    struct summing s = {.counts = counts, .spilled = spilled, .nthreads = nthreads};
    bool ok = sum_stacks(&s, &sums->stacks);
    for (size_t table = 0; ok && table < PK_NCOUNT_TABLES; table++)
        ok = sum_tables(&s, table, &sums->lists[table]);
    for (size_t i = 0; i < nthreads; i++)
        free(s.numbers[i]);
    free(s.final_numbers);
    return ok;
}

void pk_sample_sums_free(struct pk_sample_sums *sums)
{
    for (size_t i = 0; i < PK_NCOUNT_TABLES; i++)
        free(sums->lists[i].items);
    pk_stacks_free(&sums->stacks);
    *sums = (struct pk_sample_sums){0};
}
