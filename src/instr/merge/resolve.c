#include "instr/merge/resolve.h"

#include "instr/aliases.h"
#include "instr/wording.h"

typedef PK_VEC(struct pk_total *) total_list;

struct resolver {
    const struct pk_ledger *ledger;
    const struct pk_plan *plan;
    struct pk_adder adder;
    bool has_hinted[PK_SITES_DIFFER + 1];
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
    if (!PK_VEC_PUSH(list, name->attachment))
        return false;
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
        pk_evidence_add_record(&ledger->evidence, total->origin, &total->record);
        list->items[end++] = total;
    }
    list->count = end;
    if (end - start > 1)
        qsort((void *)&list->items[start], end - start, sizeof(void *), compare_totals);
    return true;
}

static const char *path_of(const struct resolver *r, uint32_t input)
{
    return r->ledger->inputs->list.items[input].path;
}

static void report_mismatch(struct resolver *r, enum pk_mismatch mismatch,
                            const struct pk_total *kept, const struct pk_total *lost)
{
    static const char *const texts[][3] = {
        [PK_COUNTERS_DIFFER] = {PK_SAY_COUNTERS_DIFFER, "counters", "this record is"},
        [PK_BITMAPS_DIFFER] = {PK_SAY_BITMAPS_DIFFER, "bitmap bytes", "its bitmap and values are"},
        [PK_SITES_DIFFER] = {PK_SAY_SITES_DIFFER, "value sites",
                             "values of the kinds that differ are"},
    };
    size_t sizes[2];
    const struct pk_total *both[] = {lost, kept};
    for (size_t i = 0; i < 2; i++) {
        const struct pk_record *record = &both[i]->record;
        sizes[i] = mismatch == PK_COUNTERS_DIFFER  ? record->ncounts
                   : mismatch == PK_BITMAPS_DIFFER ? record->bitmap_nbytes
                                                   : pk_record_nsites(record);
    }
    /* A total remembers its first and last inputs only, so that its size stays fixed. */
    uint32_t inputs[] = {pk_source_first_input(lost->source), lost->source.last_input};
    for (size_t i = 0; i < 1U + (inputs[0] != inputs[1]); i++) {
        pk_notef(r->ledger->listener, PK_NOTE_REMARK,
                 "%s: %s: %s: %zu %s%s here, but %zu%s in %s, which comes first; %s left out%s",
                 path_of(r, inputs[i]), lost->record.name->text, texts[mismatch][0], sizes[0],
                 texts[mismatch][1], lost->is_pseudo ? " (pseudo)" : "", sizes[1],
                 kept->is_pseudo ? " (pseudo)" : "",
                 path_of(r, pk_source_first_input(kept->source)), texts[mismatch][2],
                 i && lost->source.count > 2 ? ", as in earlier inputs" : "");
        if (mismatch != PK_BITMAPS_DIFFER && !r->has_hinted[mismatch])
            pk_notef(r->ledger->listener, PK_NOTE_REMARK, PK_SAY_SAME_BINARY);
        r->has_hinted[mismatch] = true;
    }
}

/* Where a record has been merged, LLVM breaks ties between equal counts by value. */
static void mark_merged(const struct pk_record *record, const struct pk_record *other)
{
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        for (size_t i = 0; record->nsites[kind] == other->nsites[kind] && i < record->nsites[kind];
             i++)
            pk_site_order_by_value(&pk_record_sites(record, kind)[i]);
}

static void absorb(struct resolver *r, struct pk_total *kept, struct pk_total *later)
{
    struct pk_record *record = &kept->record;
    if (record->ncounts != later->record.ncounts || kept->is_pseudo != later->is_pseudo) {
        report_mismatch(r, PK_COUNTERS_DIFFER, kept, later);
        return;
    }
    if (kept->is_pseudo) {
        record->counts[0] = PK_MAX(record->counts[0], later->record.counts[0]);
    } else {
        r->adder.saturated = false;
        enum pk_mismatch mismatch = pk_record_add(record, &later->record, PK_MAX_COUNT, &r->adder);
        if (mismatch != PK_BITMAPS_DIFFER)
            mark_merged(record, &later->record);
        if (mismatch != PK_NO_MISMATCH)
            report_mismatch(r, mismatch, kept, later);
    }
    pk_source_add(&kept->source, later->source);
    if (!kept->saturated && !kept->is_pseudo && (later->saturated || r->adder.saturated)) {
        kept->saturated = true;
        kept->saturating_input =
            later->saturated ? later->saturating_input : kept->source.last_input;
    }
}

/* An earlier merge for the same old release has dropped its bitmaps already. */
static bool drops_bitmap(const struct resolver *r, const struct pk_total *total)
{
    const struct pk_indexed_format *format = r->plan->format;
    return r->plan->drops_bitmaps[total->origin.encoding][total->origin.version] ||
           (format && !format->bitmaps && !total->record.bitmap_nbytes);
}

/* A total whose bitmap is dropped shares one that is kept, so that the two do not conflict. */
static void drop_bitmaps(const struct resolver *r, struct pk_total **totals, size_t count)
{
    const struct pk_record none = {0};
    const struct pk_record *model = &none;
    for (size_t i = count; i-- > 0;)
        if (!drops_bitmap(r, totals[i]) && totals[i]->record.ncounts == totals[0]->record.ncounts)
            model = &totals[i]->record;
    for (size_t i = 0; i < count; i++) {
        if (drops_bitmap(r, totals[i])) {
            totals[i]->record.bitmap = model->bitmap;
            totals[i]->record.bitmap_nbytes = model->bitmap_nbytes;
        }
    }
}

static bool needs_aliases(const struct resolver *r, const struct pk_total *total)
{
    uint64_t hash = total->record.hash;
    return r->plan->may_be_v4[total->origin.encoding][total->origin.version] &&
           !(total->origin.flags & PK_FLAG_IR) && hash <= PK_HASH_V4_BITS && pk_hash_is_long(hash);
}

/* The totals have one name and hash, and are in the order of their first inputs. */
static struct pk_record resolve_function(struct resolver *r, struct pk_total **totals, size_t count)
{
    struct pk_total *kept = totals[0];
    drop_bitmaps(r, totals, count);
    if (kept->source.count > 1 && !kept->is_pseudo)
        mark_merged(&kept->record, &kept->record);
    for (size_t i = 0; i < count; i++) {
        totals[i]->record.marks |= needs_aliases(r, totals[i]) ? PK_MARK_HASH_V4 : 0;
        if (i)
            absorb(r, kept, totals[i]);
    }
    if (kept->saturated)
        pk_notef(r->ledger->listener, PK_NOTE_REMARK,
                 "%s: %s: " PK_SAY_OVERFLOW
                 ": a sum is held at the largest count; lower the weights",
                 path_of(r, kept->saturating_input), kept->record.name->text);
    kept->record.ordinal = kept->source.first_ordinal;
    return kept->record;
}

static bool resolve_all(const total_list *list, const struct pk_ledger *ledger,
                        const struct pk_plan *plan, struct pk_instr_profile *profile)
{
    struct resolver r = {ledger, plan, {.arena = &profile->arena, .weight = 1}, {0}};
    if (!PK_VEC_RESERVE(&profile->records, list->count))
        return false;
    for (size_t start = 0, end = 0; start < list->count; start = end) {
        if (start + PK_TOTALS_LOOKAHEAD < list->count)
            pk_prefetch(list->items[start + PK_TOTALS_LOOKAHEAD], sizeof(struct pk_total));
        const struct pk_record *first = &list->items[start]->record;
        while (end < list->count && list->items[end]->record.name == first->name &&
               list->items[end]->record.hash == first->hash)
            end++;
        profile->records.items[profile->records.count++] =
            resolve_function(&r, &list->items[start], end - start);
    }
    return !r.adder.out_of_memory;
}

struct pk_error *pk_resolve(pk_name_list *names, struct pk_ledger *ledger, struct pk_target target,
                            struct pk_plan *plan, struct pk_instr_profile *profile)
{
    total_list list = {0};
    bool ok = pk_sort_names(names->items, names->count);
    for (size_t i = 0; ok && i < names->count; i++) {
        if (i + 2 * PK_TOTALS_LOOKAHEAD < names->count)
            pk_totals_prefetch(names->items[i + PK_TOTALS_LOOKAHEAD],
                               names->items[i + 2 * PK_TOTALS_LOOKAHEAD]);
        ok = gather(&list, names->items[i], ledger);
    }
    struct pk_error *err =
        ok ? pk_make_plan(plan, &ledger->evidence, target, ledger->listener) : pk_error_nomem();
    if (!err && !resolve_all(&list, ledger, plan, profile))
        err = pk_error_nomem();
    free((void *)list.items);
    return err;
}
