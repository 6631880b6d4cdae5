#include "instr/format/text.h"
#include "io/lines.h"
#include "io/ordered.h"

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

static void write_target(struct pk_sink *sink, uint64_t md5, const struct pk_map *by_md5,
                         bool with_notes)
{
    const struct pk_name *name = pk_map_get(by_md5, md5);
    bool is_spelled = name && pk_can_start_line(pk_name_text(name)) &&
                      !pk_text_is(pk_name_text(name), PK_EXTERNAL_SYMBOL);
    if (is_spelled || !md5 || !with_notes) {
        pk_put_name_of(sink, by_md5, md5, PK_EXTERNAL_SYMBOL);
    } else {
        put_line(sink, PK_MD5_NOTE " ", md5);
        pk_put_string(sink, PK_EXTERNAL_SYMBOL);
    }
}

static void write_sites(struct pk_sink *sink, const struct pk_record *record, unsigned kind,
                        const struct pk_map *by_md5, bool with_notes)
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
                write_target(sink, site->values[j].value, by_md5, with_notes);
            put_line(sink, ":", site->values[j].count);
        }
    }
}

static void write_record(struct pk_sink *sink, const struct pk_record *record,
                         const struct pk_map *by_md5, bool with_notes)
{
    pk_put(sink, record->name->text, record->name->length);
    for (size_t i = 0; with_notes && i < record->uniformity_nbytes; i++)
        pk_putf(sink, "%s %u", i ? "" : "\n" PK_UNIFORMITY_NOTE, record->uniformity[i]);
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
            write_sites(sink, record, kind, by_md5, with_notes);
    pk_put_byte(sink, '\n');
}

void pk_text_list_record(struct pk_sink *sink, const struct pk_record *record,
                         const struct pk_map *by_md5)
{
    write_record(sink, record, by_md5, false);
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

/* Empty if the function has no name that can stand between commas. */
static struct pk_text name_in_trace(const struct pk_map *by_md5, uint64_t md5)
{
    const struct pk_name *name = pk_map_get(by_md5, md5);
    struct pk_text text = name ? pk_name_text(name) : pk_text_of("");
    bool is_spelled = pk_can_start_line(text) && pk_text_trim(text).length == text.length &&
                      !memchr(text.data, ',', text.length);
    return is_spelled ? text : pk_text_of("");
}

static void write_trace(struct pk_sink *sink, const struct pk_trace *trace,
                        const struct pk_map *by_md5)
{
    put_line(sink, "# Weight:\n", trace->weight);
    size_t nunnamed = 0;
    for (size_t i = 0; i < trace->md5s.count; i++)
        if (!name_in_trace(by_md5, trace->md5s.items[i]).length)
            pk_putf(sink, "%s %" PRIu64, nunnamed++ ? "" : PK_MD5_NOTE, trace->md5s.items[i]);
    pk_put_string(sink, nunnamed ? "\n" : "");
    for (size_t i = 0; i < trace->md5s.count; i++) {
        struct pk_text name = name_in_trace(by_md5, trace->md5s.items[i]);
        pk_put(sink, name.data, name.length);
        pk_put_byte(sink, ',');
    }
    pk_put_byte(sink, '\n');
}

static void write_traces(struct pk_sink *sink, const struct pk_traces *traces,
                         const struct pk_map *by_md5)
{
    put_line(sink, ":temporal_prof_traces\n# Num Temporal Profile Traces:\n", traces->list.count);
    put_line(sink, "# Temporal Profile Trace Stream Size:\n", traces->nseen);
    for (size_t i = 0; i < traces->list.count; i++)
        write_trace(sink, &traces->list.items[i], by_md5);
    pk_put_byte(sink, '\n');
}

/* A name is a line of its own, and must not pass for a part of the function before it. */
static bool reads_back(const struct pk_record *record, const struct pk_record *previous)
{
    struct pk_text name = pk_name_text(record->name);
    uint64_t nkinds;
    if (!pk_can_start_line(name) || pk_is_blank(name.data[name.length - 1]))
        return false;
    if (!previous)
        return pk_can_start_file(name) && !pk_text_starts(name, ':');
    if (pk_record_nsites(previous))
        return true;
    return !pk_text_starts_values(name, &nkinds) &&
           (previous->bitmap_nbytes || !pk_text_starts_bitmap(name));
}

enum { RECORDS_PER_PIECE = 256 };

struct writing {
    const struct pk_instr_profile *profile;
    const struct pk_map *by_md5;
};

static struct pk_error *write_records(void *context, struct pk_piece *piece)
{
    const struct writing *w = context;
    size_t start = piece->index * RECORDS_PER_PIECE;
    for (size_t i = start; i < PK_MIN(start + RECORDS_PER_PIECE, w->profile->records.count); i++)
        write_record(&piece->sink, &w->profile->records.items[i], w->by_md5, true);
    return NULL;
}

struct pk_error *pk_text_write(const struct pk_instr_profile *profile, bool has_old_bit_order,
                               unsigned nthreads, struct pk_sink *sink)
{
    const struct pk_record *records = profile->records.items;
    for (size_t i = 0; i < profile->records.count; i++)
        if (!reads_back(&records[i], i ? &records[i - 1] : NULL))
            return pk_errorf(PK_ERR_UNSUPPORTED,
                             "the text format cannot hold the name '%.*s', which would read back "
                             "as something else; write an indexed profile",
                             PK_TEXT_EXCERPT(pk_name_text(records[i].name)));
    struct pk_map by_md5 = {0};
    if (!pk_instr_index_names(profile, &by_md5)) {
        pk_map_free(&by_md5);
        return pk_error_nomem();
    }
    if (pk_instr_has_twins(profile))
        pk_put_string(sink, PK_TWINS_NOTICE "\n");
    write_flags(sink, profile->origin.flags);
    if (profile->origin.flags & PK_FLAG_TEMPORAL)
        write_traces(sink, &profile->extras.traces, &by_md5);
    if (profile->origin.flags & PK_FLAG_ENTRY_ONLY)
        pk_put_string(sink, PK_ENTRY_ONLY_NOTE "\n");
    if (has_old_bit_order)
        pk_put_string(sink, PK_OLD_BIT_ORDER_NOTE "\n");
    size_t count = profile->records.count;
    struct pk_error *err =
        pk_write_in_order(sink, pk_threads_for_parts(nthreads, count / PK_RECORDS_PER_RANGE),
                          pk_nranges(count, RECORDS_PER_PIECE), write_records,
                          &(struct writing){.profile = profile, .by_md5 = &by_md5});
    pk_map_free(&by_md5);
    return err;
}
