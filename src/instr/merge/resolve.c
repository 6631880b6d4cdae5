/*
 * There are two passes, because what becomes of a record depends on the plan, and the plan depends
 * on the evidence of all records. The first takes that evidence and counts the records. The second
 * adds up the totals that have one name and hash. Both take the sorted names in ranges, and what a
 * range has to say waits until the end, so that it is said in order.
 */
#include "instr/merge/resolve.h"

#include "base/piles.h"
#include "instr/aliases.h"
#include "instr/merge/shapes.h"
#include "instr/wording.h"
#include "os/pages.h"

enum { NAMES_PER_RANGE = 2048 };

struct overflow {
    const struct pk_name *name;
    uint32_t input;
};

struct findings {
    size_t nrecords, first_record;
    struct pk_shape_losses losses;
    PK_VEC(struct overflow) overflows;
};

struct scratch {
    pk_subtotal_list totals;
    struct pk_evidence evidence;
    struct pk_arena arena;
};

struct resolver {
    const pk_name_list *names;
    const struct pk_ledger *ledger;
    struct pk_plan plan;
    struct findings *findings; /* of each range */
    struct scratch *scratch;   /* of each thread */
    struct pk_record *records;
};

static int compare_totals(const void *left, const void *right)
{
    const struct pk_subtotal *a = left;
    const struct pk_subtotal *b = right;
    if (a->record.hash != b->record.hash)
        return PK_COMPARE(a->record.hash, b->record.hash);
    return PK_COMPARE(pk_source_position(a->source), pk_source_position(b->source));
}

/* Lists the admitted totals of a name, by hash and then by first input. */
static bool gather(const struct resolver *r, size_t index, pk_subtotal_list *list)
{
    struct pk_name *const *names = r->names->items;
    if (index + 2 * PK_TOTALS_LOOKAHEAD < r->names->count)
        pk_totals_prefetch(names[index + PK_TOTALS_LOOKAHEAD],
                           names[index + 2 * PK_TOTALS_LOOKAHEAD]);
    list->count = 0;
    if (!pk_gather_totals(names[index], list))
        return false;
    for (size_t i = list->count; i-- > 0;)
        if (!r->ledger->admits[list->items[i].origin.flags])
            list->items[i] = list->items[--list->count];
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_totals);
    return true;
}

static struct pk_error *take_evidence(void *context, unsigned thread, struct pk_range range)
{
    const struct resolver *r = context;
    struct scratch *own = &r->scratch[thread];
    size_t nrecords = 0;
    for (size_t index = range.start; index < range.end; index++) {
        if (!gather(r, index, &own->totals))
            return pk_error_nomem();
        for (size_t i = 0; i < own->totals.count; i++) {
            const struct pk_subtotal *total = &own->totals.items[i];
            if (total->origin.encoding != PK_ENCODING_SUM)
                pk_evidence_add_record(&own->evidence, total->origin, &total->record);
            nrecords += !i || total[-1].record.hash != total->record.hash;
        }
    }
    r->findings[range.index].nrecords = nrecords;
    return NULL;
}

static void follow_plan(const struct pk_plan *plan, struct pk_subtotal *total)
{
    struct pk_origin origin = total->origin;
    uint64_t hash = total->record.hash;
    if (origin.encoding == PK_ENCODING_SUM) /* an earlier merge has done this */
        return;
    if (plan->has_both_bit_orders && plan->drops_bitmaps[origin.encoding][origin.version])
        total->record.bitmap_nbytes = 0;
    if (plan->may_be_v4[origin.encoding][origin.version] && !(origin.flags & PK_FLAG_IR) &&
        hash <= PK_HASH_V4_BITS && pk_hash_is_long(hash))
        total->record.marks |= PK_MARK_HASH_V4;
}

/*
 * Adds totals of one name and hash, which are in the order of their first inputs, into the first.
 */
static bool resolve_function(struct pk_subtotal *totals, size_t count, struct findings *findings,
                             struct pk_arena *arena)
{
    if (count > 1 && !pk_add_totals(totals, count, arena, &findings->losses))
        return false;
    struct pk_subtotal *sum = totals;
    /* Where a record has been merged, LLVM breaks ties between equal counts by value. */
    if (sum->source.count > 1 && !sum->is_pseudo)
        for (size_t i = 0; i < pk_record_nsites(&sum->record); i++)
            pk_site_order_by_value(&sum->record.sites[i]);
    sum->record.ordinal = sum->source.lowest_ordinal;
    return !sum->saturated ||
           PK_VEC_PUSH(&findings->overflows, (struct overflow){.name = sum->record.name,
                                                               .input = sum->source.last_input});
}

static struct pk_error *make_records(void *context, unsigned thread, struct pk_range range)
{
    const struct resolver *r = context;
    struct scratch *own = &r->scratch[thread];
    struct findings *findings = &r->findings[range.index];
    struct pk_record *next = r->records + findings->first_record;
    for (size_t index = range.start; index < range.end; index++) {
        if (!gather(r, index, &own->totals))
            return pk_error_nomem();
        struct pk_subtotal *totals = own->totals.items;
        for (size_t start = 0, end = 0; start < own->totals.count; start = end) {
            while (end < own->totals.count && totals[end].record.hash == totals[start].record.hash)
                follow_plan(&r->plan, &totals[end++]);
            if (!resolve_function(&totals[start], end - start, findings, &own->arena))
                return pk_error_nomem();
            *next++ = totals[start].record;
        }
    }
    return NULL;
}

static void report(const struct resolver *r, size_t nranges)
{
    const struct pk_instr_merge_options *options = r->ledger->options;
    struct pk_shape_losses losses = {0};
    for (const struct findings *found = r->findings; found < r->findings + nranges; found++) {
        for (size_t i = 0; i < found->overflows.count; i++)
            pk_note_about(options->listener, PK_NOTE_REMARK, PK_CODE_OVERFLOW,
                          r->ledger->inputs->list.items[found->overflows.items[i].input].path,
                          "%s: " PK_SAY_OVERFLOW
                          ": a sum is held at the largest count; lower the weights",
                          found->overflows.items[i].name->text);
        pk_add_shape_losses(&losses, &found->losses);
    }
    if (options->has_lost_counts && losses.has_counts)
        *options->has_lost_counts = true;
    else
        pk_report_shape_losses(&losses, r->ledger->inputs, options->listener);
}

static struct pk_error *run_passes(struct resolver *r, struct pk_evidence *evidence,
                                   unsigned nthreads, struct pk_instr_profile *profile)
{
    size_t count = r->names->count;
    struct pk_error *err = pk_for_ranges(nthreads, count, NAMES_PER_RANGE, take_evidence, r);
    for (unsigned i = 0; i < nthreads; i++)
        pk_evidence_add_sum(evidence, &r->scratch[i].evidence);
    if (!err)
        err = pk_make_plan(&r->plan, evidence, r->ledger->options->target, NULL);
    if (err)
        return err;
    profile->shown_version = r->plan.version;

    size_t nranges = pk_nranges(count, NAMES_PER_RANGE);
    size_t nrecords = 0;
    for (size_t i = 0; i < nranges; nrecords += r->findings[i++].nrecords)
        r->findings[i].first_record = nrecords;
    if (!PK_VEC_RESERVE(&profile->records, nrecords))
        return pk_error_nomem();
    r->records = profile->records.items;
    pk_prefer_huge_pages(r->records, nrecords * sizeof *r->records);
    err = pk_for_ranges(nthreads, count, NAMES_PER_RANGE, make_records, r);
    if (err)
        return err;
    profile->records.count = nrecords;
    report(r, nranges);
    return NULL;
}

struct pk_error *pk_resolve(pk_name_list *names, struct pk_ledger *ledger,
                            struct pk_instr_profile *profile)
{
    size_t nranges = pk_nranges(names->count, NAMES_PER_RANGE);
    unsigned nthreads = pk_threads_for_parts(ledger->options->nthreads, nranges);
    struct resolver r = {.names = names,
                         .ledger = ledger,
                         .findings = calloc(nranges + 1, sizeof *r.findings),
                         .scratch = calloc(nthreads, sizeof *r.scratch)};
    bool ok = r.findings && r.scratch && pk_sort_names_on(nthreads, names->items, names->count);
    struct pk_error *err =
        ok ? run_passes(&r, &ledger->evidence, nthreads, profile) : pk_error_nomem();
    for (size_t i = 0; r.findings && i < nranges; i++)
        free(r.findings[i].overflows.items);
    for (unsigned i = 0; r.scratch && i < nthreads; i++) {
        free(r.scratch[i].totals.items);
        pk_arena_adopt(&profile->arena, &r.scratch[i].arena);
    }
    free(r.findings);
    free(r.scratch);
    return err;
}
