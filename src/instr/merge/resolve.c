/*
 * There are two passes, because what becomes of a record depends on the plan, and the plan depends
 * on the evidence of all records. The first lists the totals in order and takes their evidence. The
 * second adds up each stretch of that list that has one name and hash.
 */
#include "instr/merge/resolve.h"

#include "instr/aliases.h"
#include "instr/merge/shapes.h"
#include "instr/wording.h"

typedef PK_VEC(struct pk_total *) total_list;

struct resolver {
    const struct pk_ledger *ledger;
    const struct pk_plan *plan;
    struct pk_arena *arena;
    struct pk_shape_losses losses;
};

static int compare_totals(const void *left, const void *right)
{
    const struct pk_total *a = *(const struct pk_total *const *)left;
    const struct pk_total *b = *(const struct pk_total *const *)right;
    if (a->record.hash != b->record.hash)
        return PK_COMPARE(a->record.hash, b->record.hash);
    return PK_COMPARE(a->source.first_position, b->source.first_position);
}

/* Appends the admitted totals of a name, by hash and then by first input. */
static bool gather(total_list *list, const struct pk_name *name, struct pk_ledger *ledger)
{
    size_t start = list->count;
    if (!PK_VEC_PUSH(list, name->totals))
        return false;
    /* The list is also the queue of a walk down the tree. */
    for (size_t i = start; i < list->count; i++) {
        for (size_t side = 0; side < 2; side++) {
            struct pk_total *child = list->items[i]->children[side];
            if (child && !PK_VEC_PUSH(list, child))
                return false;
        }
    }
    size_t end = start;
    for (size_t i = start; i < list->count; i++) {
        struct pk_total *total = list->items[i];
        if (!ledger->admits[total->origin.flags])
            continue;
        if (total->origin.encoding != PK_ENCODING_SUM)
            pk_evidence_add_record(&ledger->evidence, total->origin, &total->record);
        list->items[end++] = total;
    }
    list->count = end;
    if (end - start > 1)
        qsort(&list->items[start], end - start, sizeof(void *), compare_totals);
    return true;
}

static bool needs_aliases(const struct resolver *r, const struct pk_total *total)
{
    uint64_t hash = total->record.hash;
    return r->plan->may_be_v4[total->origin.encoding][total->origin.version] &&
           !(total->origin.flags & PK_FLAG_IR) && hash <= PK_HASH_V4_BITS && pk_hash_is_long(hash);
}

/* The totals have one name and hash, and are in the order of their first inputs. */
static struct pk_total *resolve_function(struct resolver *r, struct pk_total **totals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pk_total *total = totals[i];
        if (total->origin.encoding == PK_ENCODING_SUM) /* an earlier merge has done this */
            continue;
        if (r->plan->has_both_bit_orders &&
            r->plan->drops_bitmaps[total->origin.encoding][total->origin.version])
            total->record.bitmap_nbytes = 0;
        if (needs_aliases(r, total))
            total->record.marks |= PK_MARK_HASH_V4;
    }
    struct pk_total *sum = count > 1 ? pk_add_totals(totals, count, r->arena, &r->losses) : *totals;
    if (!sum)
        return NULL;
    /* Where a record has been merged, LLVM breaks ties between equal counts by value. */
    if (sum->source.count > 1 && !sum->is_pseudo)
        for (size_t i = 0; i < pk_record_nsites(&sum->record); i++)
            pk_site_order_by_value(&sum->record.sites[i]);
    if (sum->saturated)
        pk_note_about(r->ledger->options->listener, PK_NOTE_REMARK, PK_CODE_OVERFLOW,
                      r->ledger->inputs->list.items[sum->saturating_input].path,
                      "%s: " PK_SAY_OVERFLOW
                      ": a sum is held at the largest count; lower the weights",
                      sum->record.name->text);
    sum->record.ordinal = sum->source.first_ordinal;
    return sum;
}

static bool resolve_all(const total_list *list, const struct pk_ledger *ledger,
                        const struct pk_plan *plan, struct pk_instr_profile *profile)
{
    struct resolver r = {.ledger = ledger, .plan = plan, .arena = &profile->arena};
    if (!PK_VEC_RESERVE(&profile->records, list->count))
        return false;
    for (size_t start = 0, end = 0; start < list->count; start = end) {
        if (start + PK_TOTALS_LOOKAHEAD < list->count)
            pk_prefetch(list->items[start + PK_TOTALS_LOOKAHEAD], sizeof(struct pk_total));
        const struct pk_record *first = &list->items[start]->record;
        while (end < list->count && list->items[end]->record.name == first->name &&
               list->items[end]->record.hash == first->hash)
            end++;
        const struct pk_total *sum = resolve_function(&r, &list->items[start], end - start);
        if (!sum)
            return false;
        profile->records.items[profile->records.count++] = sum->record;
    }
    if (ledger->options->has_lost_counts && r.losses.has_counts)
        *ledger->options->has_lost_counts = true;
    else
        pk_report_shape_losses(&r.losses, ledger->inputs, ledger->options->listener);
    return true;
}

struct pk_error *pk_resolve(pk_name_list *names, struct pk_ledger *ledger,
                            struct pk_instr_profile *profile)
{
    struct pk_plan plan = {0};
    total_list list = {0};
    bool ok = pk_sort_names(names->items, names->count);
    for (size_t i = 0; ok && i < names->count; i++) {
        if (i + 2 * PK_TOTALS_LOOKAHEAD < names->count)
            pk_totals_prefetch(names->items[i + PK_TOTALS_LOOKAHEAD],
                               names->items[i + 2 * PK_TOTALS_LOOKAHEAD]);
        ok = gather(&list, names->items[i], ledger);
    }
    struct pk_error *err =
        ok ? pk_make_plan(&plan, &ledger->evidence, ledger->options->target, NULL)
           : pk_error_nomem();
    if (!err && !resolve_all(&list, ledger, &plan, profile))
        err = pk_error_nomem();
    profile->shown_version = plan.version;
    free(list.items);
    return err;
}
