#include "sample/format/binary.h"
#include "sample/format/gcc.h"
#include "sample/statics.h"

const struct pk_gcc_format *pk_gcc_format(uint32_t version)
{
    static const struct pk_gcc_format formats[] = {
        /* "407*", of GCC 4.7 */
        {.version = 0x3430372a, .counts_string_words = true, .repeats_aliases = true},
        {.version = 1, .counts_string_words = true, .omits_call_targets = true},
        {.version = 2},
        {.version = 3, .has_provenance = true},
    };
    for (size_t i = 0; i < PK_COUNT_OF(formats); i++)
        if (formats[i].version == version)
            return &formats[i];
    return NULL;
}

/* An entry in the table of names. */
struct symbol {
    uint64_t function;
    uint64_t base; /* for its base profile, which may have a file's suffix; see statics.h */
};

struct reader {
    struct pk_sample_reading *reading;
    struct pk_cursor c;
    const struct pk_gcc_format *format;
    PK_VEC(struct symbol) symbols;
    pk_name_list source_files;
};

/* Two words, the low one first in either byte order. */
static uint64_t read_counter(struct pk_cursor *c, const char *field)
{
    uint64_t low = pk_cursor_u32(c, field);
    return (uint64_t)pk_cursor_u32(c, field) << 32 | low;
}

static void expect_tag(struct pk_cursor *c, uint32_t tag, const char *section)
{
    uint32_t found = pk_cursor_u32(c, section);
    if (found != tag)
        pk_cursor_malformed(c, c->pos - 4,
                            "expected the tag %08" PRIx32 " of %s, but found %08" PRIx32, tag,
                            section, found);
}

static struct pk_text read_string(struct reader *r)
{
    size_t unit = r->format->counts_string_words ? 4 : 1;
    uint32_t length = pk_cursor_u32(&r->c, "a name");
    const char *text = (const char *)pk_cursor_take(&r->c, length, unit, "a name");
    return text ? (struct pk_text){text, strnlen(text, length * unit)} : (struct pk_text){"", 0};
}

static void skip_summary(struct pk_cursor *c)
{
    enum { NTOTALS = 5, CUTOFF_NBYTES = 20 };
    expect_tag(c, PK_GCC_TAG_SUMMARY, "the summary");
    pk_cursor_take(c, NTOTALS, 8, "the summary");
    pk_cursor_take(c, read_counter(c, "the summary"), CUTOFF_NBYTES, "the summary");
}

static void read_names(struct reader *r)
{
    struct pk_cursor *c = &r->c;
    expect_tag(c, PK_GCC_TAG_NAMES, "the names");
    pk_cursor_u32(c, "the names"); /* a length, which writers do not agree on */
    for (uint32_t left = r->format->has_provenance ? pk_cursor_u32(c, "the source files") : 0;
         left && !c->err; left--) {
        struct pk_name *file = pk_intern(r->reading->namer, read_string(r));
        pk_cursor_allocated(c, file && PK_VEC_PUSH(&r->source_files, file));
    }
    for (uint32_t left = pk_cursor_u32(c, "the names"); left && !c->err; left--) {
        uint64_t function = pk_functions_enter(r->reading->profile->functions,
                                               pk_intern(r->reading->namer, read_string(r)));
        uint32_t file = r->format->has_provenance ? pk_cursor_u32(c, "a name's source file")
                                                  : PK_GCC_NO_SOURCE_FILE;
        struct symbol symbol = {function, function};
        if (function && file < r->source_files.count)
            symbol.base = pk_enter_static(r->reading->profile, function,
                                          r->source_files.items[file], r->reading->namer);
        pk_cursor_allocated(c, symbol.base && PK_VEC_PUSH(&r->symbols, symbol));
    }
}

static struct symbol symbol_at(struct reader *r, uint64_t index)
{
    if (index < r->symbols.count)
        return r->symbols.items[index];
    pk_cursor_fail(&r->c, PK_ERR_MALFORMED, PK_SAY_BAD_NAME_INDEX, r->c.pos,
                   "index %" PRIu64 " is outside the table of %zu names", index, r->symbols.count);
    return (struct symbol){0};
}

static uint64_t read_location(struct pk_cursor *c)
{
    uint32_t word = pk_cursor_u32(c, "a location");
    return pk_location(word >> PK_GCC_DISCRIMINATOR_NBITS, (uint16_t)word);
}

/* Returns the sum of the lines. */
PK_NEVER_INLINE static uint64_t read_lines(struct reader *r, struct pk_samples *samples,
                                           uint32_t nlines)
{
    struct pk_cursor *c = &r->c;
    struct pk_sample_reading *reading = r->reading;
    uint64_t sum = 0;
    reading->counts.count = 0;
    for (; nlines && !c->err; nlines--) {
        struct pk_count item = {.location = read_location(c)};
        uint32_t ntargets = pk_cursor_u32(c, "a line");
        item.count = read_counter(c, "a line");
        pk_tally_add(&reading->tally, &sum, item.count);
        /* The line itself is pushed first, and then each of its targets. */
        while (pk_cursor_allocated(c, PK_VEC_PUSH(&reading->counts, item)) && ntargets--) {
            pk_cursor_u32(c, "a call target"); /* its kind, which GCC has renumbered and ignores */
            item.function = symbol_at(r, read_counter(c, "a call target")).function;
            item.count = read_counter(c, "a call target");
        }
    }
    pk_counts_add_unsorted(&samples->body, reading->counts.items, reading->counts.count,
                           &reading->tally);
    return sum;
}

/* Returns what it added to the total. */
static uint64_t read_samples(struct reader *r, struct pk_samples *samples, size_t depth)
{
    struct pk_cursor *c = &r->c;
    struct pk_tally *tally = &r->reading->tally;
    uint32_t nlines = pk_cursor_u32(c, "a function");
    uint32_t ninlinees = pk_cursor_u32(c, "a function");
    uint64_t sum = read_lines(r, samples, nlines);
    for (; ninlinees && pk_binary_within_depth(c, depth + 1); ninlinees--) {
        uint64_t location = read_location(c);
        struct pk_node *inlinee = pk_inlinee(
            samples, location, symbol_at(r, pk_cursor_u32(c, "an inlinee")).function, tally->arena);
        if (pk_cursor_allocated(c, inlinee != NULL))
            pk_tally_add(tally, &sum, read_samples(r, &inlinee->samples, depth + 1));
    }
    samples->exist = true;
    pk_tally_add(tally, &samples->total, sum);
    return sum;
}

static void read_function(struct reader *r)
{
    struct pk_cursor *c = &r->c;
    struct pk_sample_profile *profile = r->reading->profile;
    uint64_t head = read_counter(c, "a function");
    uint64_t timestamp = r->format->has_provenance ? read_counter(c, "a function") : 0;
    uint64_t function = symbol_at(r, pk_cursor_u32(c, "a function")).base;
    struct pk_node *node = pk_base_profile(profile, function);
    if (!pk_cursor_allocated(c, node != NULL))
        return;
    struct pk_provenance provenance = {.function = function, .timestamp = timestamp};
    if (timestamp)
        pk_cursor_allocated(c, pk_sample_add_provenance(profile, provenance));
    pk_tally_add(&r->reading->tally, &node->samples.head, head);
    struct pk_samples repeated = {0}; /* an alias's copy is read into this, and dropped */
    read_samples(r, r->format->repeats_aliases && node->samples.total ? &repeated : &node->samples,
                 1);
}

/* The modules and the working set follow the functions, but hold no samples. */
struct pk_error *pk_sample_read_gcc(struct pk_sample_reading *reading)
{
    struct reader r = {
        .reading = reading,
        .c = pk_cursor_of(reading->file, PK_SAY_SAMPLE_MALFORMED, PK_SAY_SAMPLE_TRUNCATED)};
    struct pk_cursor *c = &r.c;
    c->big_endian = pk_cursor_u32(c, "the header") != PK_GCC_MAGIC;
    uint32_t version = pk_cursor_u32(c, "the header");
    r.format = pk_gcc_format(version);
    reading->profile->storage.gcc_version = version <= PK_NEWEST_GCC_VERSION ? version : 1;
    if (!r.format) {
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_SAMPLE_VERSION, 4,
                       "the file has GCC's version 0x%" PRIx32
                       "; this profkit reads AutoFDO's 1 to %d and "
                       "0x3430372a, but not .gcda files",
                       version, PK_NEWEST_GCC_VERSION);
        return c->err;
    }
    pk_cursor_u32(c, "the header");
    if (r.format->has_provenance)
        skip_summary(c);
    read_names(&r);
    expect_tag(c, PK_GCC_TAG_FUNCTIONS, "the functions");
    pk_cursor_u32(c, "the functions");
    for (uint32_t left = pk_cursor_u32(c, "the functions"); left && !c->err; left--)
        read_function(&r);
    if (!c->err)
        pk_cursor_allocated(c, pk_settle_statics(reading->profile, reading->namer));
    free(r.symbols.items);
    free(r.source_files.items);
    return c->err;
}
