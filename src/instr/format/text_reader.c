#include <strings.h>

#include "instr/format/text.h"
#include "instr/wording.h"
#include "io/lines.h"

struct reader {
    struct pk_lines lines;
    struct pk_namer *namer;
    struct pk_instr_profile *profile;
    PK_VEC(struct pk_site) sites[PK_NVALUE_KINDS]; /* of the record being read */
};

#define malformed(r, ...) \
    pk_lines_fail(&(r)->lines, PK_ERR_MALFORMED, PK_SAY_MALFORMED, __VA_ARGS__)

/* A kind of line that holds a number. */
struct field {
    const char *name;
    const char *complaint; /* LLVM's, if it has one */
    uint64_t max;
    bool (*parse)(struct pk_text text, uint64_t *value);
};

/* The rest of the comment with that start, if one stands just before the current line. */
static struct pk_text note_before(const struct reader *r, const char *start)
{
    struct pk_text rest = pk_text_after(r->lines.skipped, start);
    return pk_text_trim(pk_text_cut(&rest, r->lines.terminator));
}

static bool has_note(const struct reader *r, const char *text)
{
    return memmem(r->lines.skipped.data, r->lines.skipped.length, text, strlen(text)) != NULL;
}

/* 0 once the note has no more. */
static uint64_t take_from_note(struct reader *r, struct pk_text *note, uint64_t max)
{
    struct pk_text word = pk_text_cut(note, ' ');
    uint64_t number = 0;
    if (word.length && (!pk_parse_decimal(word, &number) || number > max))
        malformed(r,
                  "the comment before this line should have whole numbers up to %" PRIu64
                  ", but has '%.*s'",
                  max, PK_TEXT_EXCERPT(word));
    return number;
}

static bool expect_line(struct reader *r, const char *name)
{
    if (!r->lines.line.length)
        pk_lines_fail(&r->lines, PK_ERR_TRUNCATED, PK_SAY_TRUNCATED,
                      "the file is truncated before %s", name);
    return !r->lines.err;
}

static uint64_t parse_number(struct reader *r, struct pk_text text, const struct field *field)
{
    uint64_t value;
    if (field->parse(pk_text_trim(text), &value) && value <= field->max)
        return value;
    malformed(r, "%s%sexpected %s, a whole number from 0 to %" PRIu64 ", but found '%.*s'",
              field->complaint, field->complaint[0] ? ": " : "", field->name, field->max,
              PK_TEXT_EXCERPT(text));
    return 0;
}

static uint64_t read_number(struct reader *r, const struct field *field)
{
    uint64_t value = expect_line(r, field->name) ? parse_number(r, r->lines.line, field) : 0;
    pk_lines_advance(&r->lines);
    return value;
}

/*
 * Room for count items that take a line each. A damaged count must not take much memory, so there
 * is room only for as many lines as the file has left, and reading fails before it needs more.
 */
static void *allocate_lines(struct reader *r, uint64_t count, size_t size)
{
    size_t most = r->lines.rest.length / 2 + 3;
    void *items = pk_arena_array(&r->profile->arena, (size_t)PK_MIN(count, most), size);
    return pk_lines_allocated(&r->lines, items != NULL) ? items : NULL;
}

static void read_trace(struct reader *r, struct pk_traces *traces)
{
    static const struct field weight = {"a trace's weight", "", UINT64_MAX, pk_parse_integer};
    struct pk_trace header = {.weight = read_number(r, &weight)};
    if (!expect_line(r, "a trace") ||
        !pk_lines_allocated(&r->lines, PK_VEC_PUSH(&traces->list, header)))
        return;
    struct pk_trace *trace = &traces->list.items[traces->list.count - 1];
    struct pk_text unnamed = note_before(r, PK_MD5_NOTE);
    for (struct pk_text rest = r->lines.line; rest.length && !r->lines.err;) {
        struct pk_text name = pk_text_cut(&rest, ',');
        if (!name.length && !unnamed.length)
            continue;
        uint64_t md5 =
            name.length ? pk_md5(pk_text_trim(name)) : take_from_note(r, &unnamed, UINT64_MAX);
        pk_lines_allocated(&r->lines, PK_VEC_PUSH(&trace->md5s, md5));
    }
    pk_lines_advance(&r->lines);
}

static void read_traces(struct reader *r)
{
    static const struct field count = {"the number of traces", "", UINT32_MAX, pk_parse_integer};
    static const struct field seen = {"the number of traces seen", "", UINT64_MAX,
                                      pk_parse_integer};
    struct pk_traces *traces = &r->profile->extras.traces;
    uint64_t ntraces = read_number(r, &count);
    traces->nseen = read_number(r, &seen);
    for (uint64_t i = 0; i < ntraces && !r->lines.err; i++)
        read_trace(r, traces);
}

static const struct header_line {
    const char *text;
    uint16_t sets, clears;
} header_lines[] = {
    {":fe", 0, 0},
    {":ir", PK_FLAG_IR, 0},
    {":csir", PK_FLAG_IR | PK_FLAG_CONTEXT_SENSITIVE, 0},
    {":entry_first", PK_FLAG_ENTRY_FIRST, 0},
    {":not_entry_first", 0, PK_FLAG_ENTRY_FIRST},
    {":instrument_loop_entries", PK_FLAG_LOOP_ENTRIES, 0},
    {":single_byte_coverage", PK_FLAG_SINGLE_BYTE, 0},
    {":temporal_prof_traces", PK_FLAG_TEMPORAL, 0},
};

static void read_header_line(struct reader *r)
{
    struct pk_text line = r->lines.line;
    for (size_t i = 0; i < PK_COUNT_OF(header_lines); i++) {
        const struct header_line *known = &header_lines[i];
        if (strlen(known->text) != line.length ||
            strncasecmp(known->text, line.data, line.length) != 0)
            continue;
        uint16_t *flags = &r->profile->origin.flags;
        *flags = (uint16_t)((*flags | known->sets) & ~known->clears);
        pk_lines_advance(&r->lines);
        if (known->sets == PK_FLAG_TEMPORAL)
            read_traces(r);
        return;
    }
    pk_lines_fail(&r->lines, PK_ERR_MALFORMED, PK_SAY_BAD_HEADER,
                  "'%.*s' is not a known header line", PK_TEXT_EXCERPT(line));
}

static void read_counts(struct reader *r, struct pk_record *record)
{
    static const struct field size = {"the number of counters",
                                      "number of counters is not a valid integer", UINT32_MAX,
                                      pk_parse_decimal};
    static const struct field count = {"a counter", "count is invalid", UINT64_MAX,
                                       pk_parse_decimal};
    if (expect_line(r, size.name))
        record->ncounts = (uint32_t)parse_number(r, r->lines.line, &size);
    if (!record->ncounts)
        malformed(r, "number of counters is zero");
    pk_lines_advance(&r->lines);
    record->counts = allocate_lines(r, record->ncounts, sizeof *record->counts);
    for (size_t i = 0; record->counts && i < record->ncounts && !r->lines.err; i++)
        record->counts[i] = read_number(r, &count);
}

static void read_bitmap(struct reader *r, struct pk_record *record)
{
    static const struct field size = {"the bitmap's size",
                                      "number of bitmap bytes is not a valid integer", UINT32_MAX,
                                      pk_parse_integer};
    static const struct field byte = {"a bitmap byte", "bitmap byte is not a valid integer",
                                      UINT8_MAX, pk_parse_integer};
    record->bitmap_nbytes = (uint32_t)parse_number(r, pk_text_from(r->lines.line, 1), &size);
    pk_lines_advance(&r->lines);
    record->bitmap = allocate_lines(r, record->bitmap_nbytes, 1);
    for (size_t i = 0; record->bitmap && i < record->bitmap_nbytes && !r->lines.err; i++)
        record->bitmap[i] = (uint8_t)read_number(r, &byte);
}

static uint64_t read_target(struct reader *r, struct pk_text text, unsigned kind)
{
    if (pk_text_is(text, PK_EXTERNAL_SYMBOL)) {
        struct pk_text unnamed = note_before(r, PK_MD5_NOTE);
        return take_from_note(r, &unnamed, UINT64_MAX);
    }
    pk_name_list *names =
        kind == PK_VTABLES ? &r->profile->extras.vtable_names : &r->profile->target_names;
    struct pk_name *name = pk_intern(r->namer, text);
    return pk_lines_allocated(&r->lines, name && PK_VEC_PUSH(names, name)) ? name->md5 : 0;
}

static struct pk_value read_value(struct reader *r, unsigned kind)
{
    static const struct field size = {"a size", "", UINT64_MAX, pk_parse_decimal};
    static const struct field count = {"a value's count", "", UINT64_MAX, pk_parse_decimal};
    struct pk_value value = {0};
    struct pk_text before;
    struct pk_text after;
    if (!expect_line(r, "a value"))
        return value;
    if (!pk_text_split_last(r->lines.line, ':', &before, &after) || !before.length) {
        malformed(r, "expected VALUE:COUNT, but found '%.*s'", PK_TEXT_EXCERPT(r->lines.line));
        return value;
    }
    value.value =
        kind == PK_MEMOP_SIZES ? parse_number(r, before, &size) : read_target(r, before, kind);
    value.count = parse_number(r, after, &count);
    pk_lines_advance(&r->lines);
    return value;
}

static void read_value_kind(struct reader *r)
{
    static const struct field kinds = {"a value kind", "value kind is invalid", PK_NVALUE_KINDS - 1,
                                       pk_parse_decimal};
    static const struct field sites = {"the number of value sites", "", UINT32_MAX,
                                       pk_parse_decimal};
    static const struct field values = {"the number of values", "", UINT32_MAX, pk_parse_decimal};
    unsigned kind = (unsigned)read_number(r, &kinds);
    if (r->sites[kind].count)
        malformed(r, "value kind is invalid: %u is listed twice", kind);
    for (uint64_t left = read_number(r, &sites); left && !r->lines.err; left--) {
        struct pk_site site = {.count = (uint32_t)read_number(r, &values)};
        site.values = allocate_lines(r, site.count, sizeof *site.values);
        for (size_t i = 0; site.values && i < site.count && !r->lines.err; i++)
            site.values[i] = read_value(r, kind);
        pk_lines_allocated(&r->lines, PK_VEC_PUSH(&r->sites[kind], site));
    }
}

/* A name may start with '$' too, as Swift's do, but not with a digit after it. */
bool pk_text_starts_bitmap(struct pk_text line)
{
    return pk_text_starts(line, '$') &&
           (line.length == 1 || pk_is_blank(line.data[1]) || (unsigned)(line.data[1] - '0') <= 9);
}

/* Only a number can begin value data; anything else is the next function's name. */
bool pk_text_starts_values(struct pk_text line, uint64_t *nkinds)
{
    return pk_parse_decimal(pk_text_trim(line), nkinds) && *nkinds <= UINT32_MAX;
}

static void read_values(struct reader *r, struct pk_record *record)
{
    uint64_t nkinds;
    if (!pk_text_starts_values(r->lines.line, &nkinds))
        return;
    if (!nkinds || nkinds > PK_NVALUE_KINDS)
        malformed(r,
                  "number of value kinds is invalid: %" PRIu64
                  "; does the function have more counters than it declares?",
                  nkinds);
    pk_lines_advance(&r->lines);
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        r->sites[kind].count = 0;
    for (; nkinds && !r->lines.err; nkinds--)
        read_value_kind(r);

    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        record->nsites[kind] = (uint32_t)r->sites[kind].count;
    record->sites =
        pk_arena_array(&r->profile->arena, pk_record_nsites(record), sizeof *record->sites);
    if (!pk_lines_allocated(&r->lines, record->sites != NULL))
        return;
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        for (size_t i = 0; i < r->sites[kind].count; i++)
            pk_record_sites(record, kind)[i] = r->sites[kind].items[i];
}

static void read_uniformity(struct reader *r, struct pk_record *record)
{
    struct pk_text note = note_before(r, PK_UNIFORMITY_NOTE);
    if (!note.length)
        return;
    record->uniformity = pk_arena_alloc(&r->profile->arena, note.length);
    pk_lines_allocated(&r->lines, record->uniformity != NULL);
    while (record->uniformity && note.length && !r->lines.err)
        record->uniformity[record->uniformity_nbytes++] =
            (uint8_t)take_from_note(r, &note, UINT8_MAX);
}

/* Any text has a first line, so only a header or a hash shows that it is a profile. */
static void expect_profile(struct reader *r)
{
    struct pk_lines next = r->lines;
    pk_lines_advance(&next);
    uint64_t hash;
    if (!r->lines.line.length || pk_text_starts(r->lines.line, ':') ||
        pk_parse_integer(pk_text_trim(next.line), &hash))
        return;
    r->lines.function = r->lines.line;
    r->lines.number = next.number;
    if (next.line.length)
        malformed(r,
                  "function hash is not a valid integer: it is not a profile, or its first "
                  "function has the hash '%.*s'",
                  PK_TEXT_EXCERPT(next.line));
    else
        pk_lines_fail(&r->lines, PK_ERR_TRUNCATED, PK_SAY_TRUNCATED,
                      "it is not a profile, or it is truncated after its first line");
}

static void read_record(struct reader *r)
{
    static const struct field hash = {"the function's hash", "function hash is not a valid integer",
                                      UINT64_MAX, pk_parse_integer};
    struct pk_record record = {.name = pk_intern(r->namer, r->lines.line),
                               .ordinal = (uint32_t)r->profile->records.count};
    if (!pk_lines_allocated(&r->lines, record.name != NULL))
        return;
    r->lines.function = pk_name_text(record.name);
    pk_lines_advance(&r->lines);
    read_uniformity(r, &record);
    record.hash = read_number(r, &hash);
    read_counts(r, &record);
    if (pk_text_starts_bitmap(r->lines.line))
        read_bitmap(r, &record);
    read_values(r, &record);
    pk_lines_allocated(&r->lines, PK_VEC_PUSH(&r->profile->records, record));
}

bool pk_text_has_twins(const struct pk_file *file)
{
    return memmem(file->data, PK_MIN(file->size, 2 * sizeof PK_TWINS_NOTICE), PK_TWINS_NOTICE,
                  strlen(PK_TWINS_NOTICE)) != NULL;
}

struct pk_error *pk_text_read(const struct pk_file *file, struct pk_namer *namer,
                              struct pk_instr_profile *profile)
{
    struct reader r = {.lines = pk_lines_of(file), .namer = namer, .profile = profile};
    profile->origin = (struct pk_origin){.encoding = PK_ENCODING_TEXT};
    expect_profile(&r);
    while (pk_text_starts(r.lines.line, ':'))
        read_header_line(&r);
    if (has_note(&r, PK_ENTRY_ONLY_NOTE))
        profile->origin.flags |= PK_FLAG_ENTRY_ONLY;
    if (has_note(&r, PK_OLD_BIT_ORDER_NOTE))
        profile->origin.version = PK_INDEXED_OLD_BIT_ORDER;
    while (r.lines.line.length)
        read_record(&r);
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        free(r.sites[kind].items);
    return r.lines.err;
}
