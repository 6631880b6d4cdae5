#include "instr/passes/adapt.h"

#include "base/threads.h"
#include "instr/aliases.h"
#include "instr/pseudo.h"
#include "instr/wording.h"

/* What few records have. A pass is skipped unless some record has what it looks for. */
enum trait {
    HAS_PSEUDO_COUNT = 1 << 0,
    HAS_BITMAP = 1 << 1,
    HAS_UNIFORMITY = 1 << 2,
    HAS_VTABLES = 1 << 3,
    HAS_SITES = 1 << 4,
    HAS_MARKS = 1 << 5,
    HAS_NAMESAKE = 1 << 6,
};

struct scan {
    const struct pk_record *records;
    atomic_uint traits;
    atomic_bool repeats_sizes;
};

static struct pk_error *find_traits(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    struct scan *scan = context;
    unsigned traits = 0;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_record *record = &scan->records[i];
        traits |= (pk_record_is_pseudo(record) ? HAS_PSEUDO_COUNT : 0U) |
                  (record->bitmap_nbytes ? HAS_BITMAP : 0U) |
                  (record->uniformity_nbytes ? HAS_UNIFORMITY : 0U) |
                  (record->nsites[PK_VTABLES] ? HAS_VTABLES : 0U) |
                  (pk_record_nsites(record) ? HAS_SITES : 0U) | (record->marks ? HAS_MARKS : 0U) |
                  (i && record[-1].name == record->name ? HAS_NAMESAKE : 0U);
    }
    scan->traits |= traits;
    return NULL;
}

static void warn_dropped(bool dropped, const char *what, unsigned first_release,
                         const struct pk_indexed_format *format, const struct pk_listener *listener)
{
    if (dropped)
        pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_NEEDS_RELEASE, NULL,
                      "dropped the %s, which indexed version %u cannot hold; that needs inputs and "
                      "consumers of LLVM %u or later",
                      what, format->version, first_release);
}

static void drop_what_is_too_new(struct pk_instr_profile *profile, unsigned traits,
                                 const struct pk_indexed_format *format,
                                 const struct pk_listener *listener)
{
    bool had_bitmaps = traits & HAS_BITMAP && format->bitmaps == PK_NO_BITMAPS;
    bool had_uniformity = traits & HAS_UNIFORMITY && !format->has_uniformity;
    bool had_vtables = traits & HAS_VTABLES && format->nvalue_kinds <= PK_VTABLES;
    for (size_t i = 0; (had_bitmaps || had_uniformity || had_vtables) && i < profile->records.count;
         i++) {
        struct pk_record *record = &profile->records.items[i];
        if (had_bitmaps)
            record->bitmap_nbytes = 0;
        if (had_uniformity)
            record->uniformity_nbytes = 0;
        if (had_vtables)
            record->nsites[PK_VTABLES] = 0;
    }
    bool had_traces = !format->has_traces && profile->origin.flags & PK_FLAG_TEMPORAL;
    if (had_traces)
        profile->origin.flags &= (uint16_t)~PK_FLAG_TEMPORAL;
    warn_dropped(had_traces, "temporal traces", 17, format, listener);
    warn_dropped(had_bitmaps, "MC/DC bitmaps", 18, format, listener);
    warn_dropped(had_vtables, "vtable values", 19, format, listener);
    warn_dropped(had_uniformity, "uniformity bits", 23, format, listener);
}

/* Several targets may be unknown, and so equal; two equal sizes mean a fault in the runtime. */
static bool repeats_a_size(const struct pk_record *record)
{
    for (size_t i = 0; i < record->nsites[PK_MEMOP_SIZES]; i++) {
        const struct pk_site *site = &pk_record_sites(record, PK_MEMOP_SIZES)[i];
        for (size_t j = 0; j < site->count; j++)
            for (size_t k = 0; k < j; k++)
                if (site->values[j].value == site->values[k].value)
                    return true;
    }
    return false;
}

static struct pk_error *order_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    struct scan *scan = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_record *record = &scan->records[i];
        for (size_t j = 0; j < pk_record_nsites(record); j++)
            if (!pk_site_order_by_count(&record->sites[j]))
                return pk_error_nomem();
        if (repeats_a_size(record))
            scan->repeats_sizes = true;
    }
    return NULL;
}

static bool order_values(struct pk_instr_profile *profile, unsigned nthreads,
                         const struct pk_listener *listener)
{
    struct scan scan = {.records = profile->records.items};
    if (pk_for_records(profile, nthreads, order_range, &scan))
        return false;
    if (!scan.repeats_sizes)
        return true;
    const struct pk_record *record = scan.records;
    while (!repeats_a_size(record))
        record++;
    pk_notef(listener, PK_NOTE_WARNING,
             PK_SAY_INVALID_CREATED " An input lists one size twice at a value site of %s.",
             record->name->text);
    return true;
}

bool pk_instr_adapt(struct pk_instr_profile *profile, const struct pk_indexed_format *format,
                    bool may_rise, unsigned nthreads, const struct pk_listener *listener)
{
    struct scan scan = {.records = profile->records.items};
    pk_for_records(profile, nthreads, find_traits, &scan);
    unsigned traits = scan.traits;
    if (format && may_rise && traits & HAS_PSEUDO_COUNT) {
        unsigned needed = pk_version_for_pseudo_counts(profile);
        format = pk_indexed_format(PK_MAX(format->version, needed));
    }
    profile->origin.encoding = format ? PK_ENCODING_INDEXED : PK_ENCODING_TEXT;
    profile->origin.version = format ? format->version : 0;
    if (format)
        drop_what_is_too_new(profile, traits, format, listener);
    if (format && traits & HAS_PSEUDO_COUNT)
        pk_convert_pseudo_counts(profile, pk_pseudo_form_of(profile->origin.flags, format->version),
                                 listener);
    bool may_have_aliases =
        !(profile->origin.flags & PK_FLAG_IR) && traits & (HAS_MARKS | HAS_NAMESAKE);
    bool predates_v4 = format && format->version < PK_INDEXED_HASH_V4;
    bool joins_twins = predates_v4 || (!format && pk_instr_has_twins(profile));
    if (may_have_aliases && joins_twins && !pk_join_twins(profile, listener))
        return false;
    /* Before the aliases, which share their values. */
    if (traits & HAS_SITES && !order_values(profile, nthreads, listener))
        return false;
    return !may_have_aliases || pk_add_aliases(profile, predates_v4);
}
