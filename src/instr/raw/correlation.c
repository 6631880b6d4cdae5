/*
 * A binary gives the address of each function's counters. A raw file is a dump of that section, so
 * the address less that of the section is their place in the file.
 */
#include "instr/raw/correlation.h"

/* A function as its binary describes it. */
struct description {
    struct pk_text name;
    uint64_t hash;
    uint64_t counters_address, ncounters;
    uint64_t bitmap_address;
    uint32_t bitmap_nbytes;
};

struct maker {
    struct pk_correlation *correlation;
    struct pk_profiled_binary *binary;
    const struct pk_raw_part *part;
    uint32_t *function_at; /* for each counter, the last function to start there, plus one; or 0 */
    uint64_t bitmap_address;
    uint64_t nclaimed, nbitmap_bytes_claimed;
};

static struct pk_error *add_function(struct maker *m, struct description function)
{
    const struct pk_raw_part *part = m->part;
    uint64_t offset = function.counters_address - m->binary->counters.address -
                      pk_counters_skew(m->binary, part->counter_nbytes);
    uint64_t first = offset / part->counter_nbytes;
    uint64_t first_bitmap_byte =
        function.bitmap_nbytes ? function.bitmap_address - m->bitmap_address : 0;
    uint32_t timestamp = pk_raw_timestamp_ncounters(part);
    if (offset % part->counter_nbytes || function.ncounters <= timestamp ||
        function.ncounters > UINT32_MAX || first + timestamp >= part->counters.count ||
        (function.bitmap_nbytes && first_bitmap_byte >= part->bitmap.count))
        return pk_errorf(PK_ERR_MALFORMED,
                         "%s gives %.*s %" PRIu64 " counters at byte %" PRIu64 " and %" PRIu32
                         " bytes of bitmap, which do not fit the profile",
                         m->binary->path, PK_TEXT_EXCERPT(function.name), function.ncounters,
                         offset, function.bitmap_nbytes);
    /* Each unit describes its copy of an inline function. claims.h settles the other cases. */
    uint32_t previous = m->function_at[first];
    const struct pk_raw_function *functions = m->correlation->functions.items;
    if (previous && functions && functions[previous - 1].hash == function.hash)
        return NULL;
    m->function_at[first] = (uint32_t)m->correlation->functions.count + 1;
    m->nclaimed += function.ncounters;
    m->nbitmap_bytes_claimed += function.bitmap_nbytes;
    if (m->nclaimed + m->nbitmap_bytes_claimed > pk_raw_most_claimed(part))
        return pk_errorf(PK_ERR_MALFORMED,
                         "the functions of %s claim many times the data that the profile holds",
                         m->binary->path);
    struct pk_raw_function placed = {.hash = function.hash,
                                     .first_counter = (uint32_t)first + timestamp,
                                     .ncounts = (uint32_t)function.ncounters - timestamp,
                                     .first_bitmap_byte = (uint32_t)first_bitmap_byte,
                                     .bitmap_nbytes = function.bitmap_nbytes};
    bool ok = PK_VEC_PUSH(&m->correlation->functions, placed) &&
              PK_VEC_PUSH(&m->correlation->names, function.name);
    return ok ? NULL : pk_error_nomem();
}

static struct pk_error *add_variables(struct maker *m)
{
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < m->binary->variables.count; i++) {
        const struct pk_counter_variable *variable = &m->binary->variables.items[i];
        err = add_function(m, (struct description){.name = pk_text_of(variable->profile_name),
                                                   .hash = variable->hash.value,
                                                   .counters_address = variable->address.value,
                                                   .ncounters = variable->ncounters.value});
    }
    return err;
}

/* Unlike a raw file's, its pointers are the addresses that the linker chose. */
static void add_record(struct maker *m, struct pk_cursor *c)
{
    const struct pk_raw_part *part = m->part;
    const struct pk_raw_record_offsets *shape = &part->shape;
    size_t start = c->pos;
    const uint8_t *record = pk_cursor_take(c, 1, shape->nbytes, "a function's record");
    if (!record)
        return;
    uint64_t md5 = pk_load64(record + PK_RAW_NAME_MD5_AT, part->big_endian);
    const struct pk_name *name = pk_map_get(&m->binary->names_by_md5, md5);
    if (!name) {
        pk_cursor_malformed(c, start, "no name in the binary has the MD5 %016" PRIx64, md5);
        return;
    }
    struct description function = {
        .name = pk_name_text(name),
        .hash = pk_load64(record + PK_RAW_HASH_AT, part->big_endian),
        .counters_address = pk_raw_pointer(part, record + shape->counters_at),
        .ncounters = pk_load32(record + shape->ncounters_at, part->big_endian)};
    if (shape->bitmap_at) {
        function.bitmap_address = pk_raw_pointer(part, record + shape->bitmap_at);
        function.bitmap_nbytes = pk_load32(record + shape->bitmap_nbytes_at, part->big_endian);
    }
    if (pk_check_counters_address(m->binary, name->text, function.counters_address))
        c->err = add_function(m, function);
}

/*
 * On Windows the bitmap is linked into another section. It starts with the lowest function's, if
 * the records account for all of it.
 */
static struct pk_error *find_bitmap(struct maker *m)
{
    const struct pk_raw_part *part = m->part;
    const struct pk_raw_record_offsets *shape = &part->shape;
    const struct pk_file *records = &m->binary->records;
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (size_t at = 0; shape->bitmap_at && records->size - at >= shape->nbytes;
         at += shape->nbytes) {
        uint64_t address = pk_raw_pointer(part, records->data + at + shape->bitmap_at);
        uint32_t nbytes = pk_load32(records->data + at + shape->bitmap_nbytes_at, part->big_endian);
        if (nbytes) {
            start = PK_MIN(start, address);
            end = PK_MAX(end, address + nbytes);
        }
    }
    m->bitmap_address = start;
    if (!end || end - start == part->bitmap.count)
        return NULL;
    return pk_errorf(PK_ERR_CONFLICT,
                     "%s describes %" PRIu64 " bytes of MC/DC bitmaps, but the profile has %zu; "
                     "build all objects with the same -profile-correlate",
                     m->binary->path, end - start, part->bitmap.count);
}

static struct pk_error *add_records(struct maker *m)
{
    struct pk_cursor c = pk_cursor_of(&m->binary->records, PK_SAY_MALFORMED, PK_SAY_MALFORMED);
    m->bitmap_address = m->binary->bitmap.address;
    if (m->binary->has_markers)
        c.err = find_bitmap(m);
    while (pk_cursor_has_more(&c))
        add_record(m, &c);
    return c.err;
}

static void warn_of_unclaimed(const struct maker *m)
{
    const struct pk_raw_part *part = m->part;
    uint64_t nclaimed = m->nclaimed;
    for (size_t i = 0; i < part->records.count; i++)
        nclaimed += pk_load32(pk_raw_record(part, i) + part->shape.ncounters_at, part->big_endian);
    /* Single bytes are padded to align timestamps, so gaps among them prove nothing. */
    bool may_have_gaps = part->counter_nbytes == 1 && pk_raw_timestamp_ncounters(part);
    if (m->binary->kind == PK_BY_BINARY || may_have_gaps || nclaimed >= part->counters.count)
        return;
    pk_keep_warning(
        m->binary, false,
        "%s describes only %" PRIu64 " of its %zu counters; the others are left "
        "out: their functions have no debug info, or are weak ones that the linker replaced",
        m->binary->path, nclaimed, part->counters.count);
}

struct pk_error *pk_correlation_make(struct pk_correlation *correlation,
                                     struct pk_profiled_binary *binary,
                                     const struct pk_raw_part *part)
{
    *correlation = (struct pk_correlation){.version_word = part->version_word,
                                           .ncounters = part->counters.count,
                                           .bitmap_nbytes = part->bitmap.count,
                                           .kind = binary->kind};
    struct maker m = {.correlation = correlation, .binary = binary, .part = part};
    m.function_at = calloc(part->counters.count + 1, sizeof *m.function_at);
    if (!m.function_at)
        return pk_error_nomem();
    struct pk_error *err = binary->kind == PK_BY_BINARY ? add_records(&m) : add_variables(&m);
    free(m.function_at);
    if (err)
        return err;
    warn_of_unclaimed(&m);
    return binary->out_of_memory ? pk_error_nomem() : NULL;
}

void pk_correlation_free(struct pk_correlation *correlation)
{
    free(correlation->functions.items);
    free(correlation->names.items);
}
