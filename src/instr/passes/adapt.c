#include "instr/passes/adapt.h"

#include "instr/aliases.h"
#include "instr/pseudo.h"
#include "instr/wording.h"

static void warn_dropped(bool dropped, const char *what, unsigned first_release,
                         const struct pk_indexed_format *format, const struct pk_listener *listener)
{
    if (dropped)
        pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_NEEDS_RELEASE, NULL,
                      "dropped the %s, which indexed version %u cannot hold; that needs inputs and "
                      "consumers of LLVM %u or later",
                      what, format->version, first_release);
}

static void drop_what_is_too_new(struct pk_instr_profile *profile,
                                 const struct pk_indexed_format *format,
                                 const struct pk_listener *listener)
{
    bool had_bitmaps = false;
    bool had_uniformity = false;
    bool had_vtables = false;
    for (size_t i = 0; i < profile->records.count; i++) {
        struct pk_record *record = &profile->records.items[i];
        if (format->bitmaps == PK_NO_BITMAPS && record->bitmap_nbytes) {
            had_bitmaps = true;
            record->bitmap_nbytes = 0;
        }
        if (!format->has_uniformity && record->uniformity_nbytes) {
            had_uniformity = true;
            record->uniformity_nbytes = 0;
        }
        if (format->nvalue_kinds <= PK_VTABLES && record->nsites[PK_VTABLES]) {
            had_vtables = true;
            record->nsites[PK_VTABLES] = 0;
        }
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

static bool order_values(struct pk_instr_profile *profile, const struct pk_listener *listener)
{
    bool has_warned = false;
    for (size_t i = 0; i < profile->records.count; i++) {
        const struct pk_record *record = &profile->records.items[i];
        for (size_t j = 0; j < pk_record_nsites(record); j++)
            if (!pk_site_order_by_count(&record->sites[j]))
                return false;
        if (!has_warned && repeats_a_size(record)) {
            has_warned = true;
            pk_notef(listener, PK_NOTE_WARNING,
                     PK_SAY_INVALID_CREATED " An input lists one size twice at a value site of %s.",
                     record->name->text);
        }
    }
    return true;
}

bool pk_instr_adapt(struct pk_instr_profile *profile, const struct pk_indexed_format *format,
                    const struct pk_listener *listener)
{
    profile->origin.encoding = format ? PK_ENCODING_INDEXED : PK_ENCODING_TEXT;
    profile->origin.version = format ? format->version : 0;
    if (format) {
        drop_what_is_too_new(profile, format, listener);
        pk_convert_pseudo_counts(profile, pk_pseudo_form_of(profile->origin.flags, format->version),
                                 listener);
    }
    bool is_front_end = !(profile->origin.flags & PK_FLAG_IR);
    bool predates_v4 = format && format->version < PK_INDEXED_HASH_V4;
    bool joins_twins = predates_v4 || (!format && pk_instr_has_twins(profile));
    if (is_front_end && joins_twins && !pk_join_twins(profile, listener))
        return false;
    if (!order_values(profile, listener)) /* before the aliases, which share their values */
        return false;
    return !is_front_end || pk_add_aliases(profile, predates_v4);
}
