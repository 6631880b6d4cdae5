#include "instr/profile.h"
#include "instr/target.h"

void pk_traces_free(struct pk_traces *traces)
{
    for (size_t i = 0; i < traces->list.count; i++)
        free(traces->list.items[i].md5s.items);
    free(traces->list.items);
    *traces = (struct pk_traces){0};
}

void pk_extras_free(struct pk_extras *extras)
{
    pk_traces_free(&extras->traces);
    free(extras->binary_ids.items);
    free(extras->vtable_names.items);
    *extras = (struct pk_extras){0};
}

void pk_instr_reset(struct pk_instr_profile *profile)
{
    profile->origin = (struct pk_origin){0};
    profile->shown_version = profile->heap_offset = 0;
    profile->evidence = NULL;
    profile->records.count = 0;
    profile->target_names.count = 0;
    pk_extras_free(&profile->extras);
    pk_arena_reset(&profile->arena);
}

void pk_instr_free(struct pk_instr_profile *profile)
{
    free(profile->records.items);
    free(profile->target_names.items);
    pk_extras_free(&profile->extras);
    pk_arena_free(&profile->arena);
    *profile = (struct pk_instr_profile){0};
}

static bool copy_list(pk_name_list *to, const pk_name_list *from, struct pk_namer *namer)
{
    for (size_t i = 0; i < from->count; i++) {
        struct pk_name *name =
            namer ? pk_intern(namer, pk_name_text(from->items[i])) : from->items[i];
        if (!name || !PK_VEC_PUSH(to, name))
            return false;
    }
    return true;
}

static bool copy_traces(struct pk_traces *traces, const struct pk_traces *source)
{
    traces->nseen = source->nseen;
    for (size_t i = 0; i < source->list.count; i++) {
        const struct pk_trace *from = &source->list.items[i];
        if (!PK_VEC_PUSH(&traces->list, (struct pk_trace){.weight = from->weight}) ||
            !PK_VEC_APPEND(&traces->list.items[i].md5s, from->md5s.items, from->md5s.count))
            return false;
    }
    return true;
}

bool pk_instr_copy(struct pk_instr_profile *profile, const struct pk_instr_profile *source,
                   struct pk_namer *namer)
{
    profile->origin = source->origin;
    if (source->evidence) {
        profile->evidence =
            pk_arena_copy(&profile->arena, source->evidence, 1, sizeof *source->evidence);
        if (!profile->evidence)
            return false;
    }
    bool ok = PK_VEC_APPEND(&profile->records, source->records.items, source->records.count);
    for (size_t i = 0; ok && i < profile->records.count; i++) {
        struct pk_record *record = &profile->records.items[i];
        if (namer)
            record->name = pk_intern(namer, pk_name_text(record->name));
        ok = record->name && pk_record_detach(record, &profile->arena);
    }
    return ok && copy_traces(&profile->extras.traces, &source->extras.traces) &&
           copy_list(&profile->extras.binary_ids, &source->extras.binary_ids, namer) &&
           copy_list(&profile->extras.vtable_names, &source->extras.vtable_names, namer) &&
           copy_list(&profile->target_names, &source->target_names, namer);
}

static bool index_list(const pk_name_list *names, struct pk_map *by_md5)
{
    for (size_t i = 0; i < names->count; i++)
        if (!pk_map_add(by_md5, names->items[i]->md5, names->items[i]))
            return false;
    return true;
}

bool pk_instr_index_names(const struct pk_instr_profile *profile, struct pk_map *by_md5)
{
    if (!pk_map_reserve(by_md5, profile->records.count))
        return false;
    for (size_t i = 0; i < profile->records.count; i++) {
        const struct pk_name *name = profile->records.items[i].name;
        if (!pk_map_add(by_md5, name->md5, name))
            return false;
    }
    return index_list(&profile->target_names, by_md5) &&
           index_list(&profile->extras.vtable_names, by_md5);
}

bool pk_instr_has_twins(const struct pk_instr_profile *profile)
{
    for (size_t i = 0; i < profile->records.count; i++)
        if (profile->records.items[i].marks & PK_MARK_TWIN)
            return true;
    return false;
}

void pk_instr_summarize(struct pk_summary *summary, const struct pk_record *record)
{
    if (pk_record_is_pseudo(record) || record->marks & PK_MARK_COPY)
        return;
    summary->totals.nfunctions++;
    for (size_t i = 0; i < record->ncounts; i++) {
        uint64_t *max =
            i ? &summary->totals.max_internal_count : &summary->totals.max_function_count;
        *max = PK_MAX(*max, record->counts[i]);
        pk_summary_add(summary, record->counts[i]);
    }
}

void pk_instr_remove_emptied(struct pk_instr_profile *profile)
{
    struct pk_record *records = profile->records.items;
    size_t nkept = 0;
    while (nkept < profile->records.count && records[nkept].ncounts)
        nkept++;
    for (size_t i = nkept; i < profile->records.count; i++)
        if (records[i].ncounts)
            records[nkept++] = records[i];
    profile->records.count = nkept;
}

bool pk_instr_filter(struct pk_instr_profile *profile, const struct pk_filter *filter,
                     const struct pk_listener *listener)
{
    if (!pk_filter_is_active(filter))
        return true;
    struct pk_record *records = profile->records.items;
    size_t nnames = 0;
    size_t ndropped = 0;
    bool is_kept = true;
    bool out_of_memory = false;
    for (size_t i = 0; i < profile->records.count; i++) {
        if (!i || records[i].name != records[i - 1].name) {
            is_kept = pk_filter_keeps(filter, records[i].name->text, &out_of_memory);
            nnames++;
            ndropped += !is_kept;
        }
        if (!is_kept)
            records[i].ncounts = 0;
    }
    pk_instr_remove_emptied(profile);
    pk_filter_report(listener, ndropped, nnames);
    return !out_of_memory;
}

static bool any_ran(const struct pk_record *records, size_t count)
{
    for (const struct pk_record *record = records; record < records + count; record++) {
        for (size_t i = 0; i < record->ncounts; i++)
            if (record->counts[i])
                return true;
        for (size_t i = 0; i < record->bitmap_nbytes; i++)
            if (record->bitmap[i])
                return true;
    }
    return false;
}

static struct pk_error *empty_unexecuted(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct pk_instr_profile *profile = context;
    struct pk_record *records = profile->records.items;
    for (size_t first = pk_first_name_in(records, range), count; first < range.end;
         first += count) {
        count = pk_namesakes(&records[first], records + profile->records.count);
        if (!any_ran(&records[first], count))
            for (size_t i = first; i < first + count; i++)
                records[i].ncounts = 0;
    }
    return NULL;
}

void pk_instr_drop_unexecuted(struct pk_instr_profile *profile, unsigned nthreads)
{
    pk_for_records(profile, nthreads, empty_unexecuted, profile);
    pk_instr_remove_emptied(profile);
}
