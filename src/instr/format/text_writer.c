#include "instr/format/text.h"

void pk_put_name_of(struct pk_sink *sink, const struct pk_map *by_md5, uint64_t md5,
                    const char *fallback)
{
    const struct pk_name *name = pk_map_get(by_md5, md5);
    struct pk_text text = name ? pk_name_text(name) : pk_text_of(fallback);
    pk_put(sink, text.data, text.length);
}

static void put_line(struct pk_sink *sink, const char *before, uint64_t number)
{
    pk_put_string(sink, before);
    pk_put_decimal(sink, number);
    pk_put_byte(sink, '\n');
}

static void write_sites(struct pk_sink *sink, const struct pk_record *record, unsigned kind,
                        const struct pk_map *by_md5)
{
    static const char *const headings[PK_NVALUE_KINDS] = {
        "# ValueKind = IPVK_IndirectCallTarget:\n",
        "# ValueKind = IPVK_MemOPSize:\n",
        "# ValueKind = IPVK_VTableTarget:\n",
    };
    put_line(sink, headings[kind], kind);
    put_line(sink, "# NumValueSites:\n", record->nsites[kind]);
    for (size_t i = 0; i < record->nsites[kind]; i++) {
        const struct pk_site *site = &pk_record_sites(record, kind)[i];
        put_line(sink, "", site->count);
        for (size_t j = 0; j < site->count; j++) {
            if (kind == PK_MEMOP_SIZES)
                pk_put_decimal(sink, site->values[j].value);
            else
                pk_put_name_of(sink, by_md5, site->values[j].value, PK_EXTERNAL_SYMBOL);
            put_line(sink, ":", site->values[j].count);
        }
    }
}

void pk_text_write_record(struct pk_sink *sink, const struct pk_record *record,
                          const struct pk_map *by_md5)
{
    pk_put(sink, record->name->text, record->name->length);
    put_line(sink, "\n# Func Hash:\n", record->hash);
    put_line(sink, "# Num Counters:\n", record->ncounts);
    pk_put_string(sink, "# Counter Values:\n");
    for (size_t i = 0; i < record->ncounts; i++)
        put_line(sink, "", record->counts[i]);

    if (record->bitmap_nbytes) {
        put_line(sink, "# Num Bitmap Bytes:\n$", record->bitmap_nbytes);
        pk_put_string(sink, "# Bitmap Byte Values:\n");
        for (size_t i = 0; i < record->bitmap_nbytes; i++)
            pk_putf(sink, "0x%x\n", record->bitmap[i]);
        pk_put_byte(sink, '\n');
    }

    unsigned nkinds = pk_record_nvalue_kinds(record);
    if (nkinds)
        put_line(sink, "# Num Value Kinds:\n", nkinds);
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        if (record->nsites[kind])
            write_sites(sink, record, kind, by_md5);
    pk_put_byte(sink, '\n');
}

static void write_flags(struct pk_sink *sink, unsigned flags)
{
    if (flags & PK_FLAG_CONTEXT_SENSITIVE)
        pk_put_string(sink, "# CSIR level Instrumentation Flag\n:csir\n");
    else if (flags & PK_FLAG_IR)
        pk_put_string(sink, "# IR level Instrumentation Flag\n:ir\n");
    if (flags & PK_FLAG_ENTRY_FIRST)
        pk_put_string(sink, "# Always instrument the function entry block\n:entry_first\n");
    if (flags & PK_FLAG_LOOP_ENTRIES)
        pk_put_string(sink,
                      "# Always instrument the loop entry blocks\n:instrument_loop_entries\n");
    if (flags & PK_FLAG_SINGLE_BYTE)
        pk_put_string(sink, "# Instrument block coverage\n:single_byte_coverage\n");
}

static void write_traces(struct pk_sink *sink, const struct pk_traces *traces,
                         const struct pk_map *by_md5)
{
    put_line(sink, ":temporal_prof_traces\n# Num Temporal Profile Traces:\n", traces->list.count);
    put_line(sink, "# Temporal Profile Trace Stream Size:\n", traces->nseen);
    for (size_t i = 0; i < traces->list.count; i++) {
        const struct pk_trace *trace = &traces->list.items[i];
        put_line(sink, "# Weight:\n", trace->weight);
        for (size_t j = 0; j < trace->md5s.count; j++) {
            pk_put_name_of(sink, by_md5, trace->md5s.items[j], "");
            pk_put_byte(sink, ',');
        }
        pk_put_byte(sink, '\n');
    }
    pk_put_byte(sink, '\n');
}

struct pk_error *pk_text_write(const struct pk_instr_profile *profile, struct pk_sink *sink)
{
    struct pk_map by_md5 = {0};
    bool ok = pk_instr_index_names(profile, &by_md5);
    if (ok) {
        if (pk_instr_has_twins(profile))
            pk_put_string(sink, PK_TWINS_NOTICE "\n");
        write_flags(sink, profile->origin.flags);
        if (profile->origin.flags & PK_FLAG_TEMPORAL)
            write_traces(sink, &profile->extras.traces, &by_md5);
        for (size_t i = 0; i < profile->records.count; i++)
            pk_text_write_record(sink, &profile->records.items[i], &by_md5);
    }
    pk_map_free(&by_md5);
    return ok ? NULL : pk_error_nomem();
}
