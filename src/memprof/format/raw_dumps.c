#include "memprof/format/raw_dumps.h"

#include "memprof/wording.h"

enum { HEADER_NBYTES = 48, MAX_BUILD_ID_NBYTES = 32, SMALLEST_BLOCK_NBYTES = 140 };

static const struct raw_format {
    unsigned end_of_fields;
    unsigned bucket_nbytes;
} formats[] = {{PK_HEAP_HISTOGRAM_SIZE, 0}, {PK_HEAP_END_OF_FIELDS, 8}, {PK_HEAP_END_OF_FIELDS, 2}};

_Static_assert(PK_COUNT_OF(formats) == PK_NEWEST_RAW_HEAP - PK_OLDEST_RAW_HEAP + 1,
               "a row a version");

struct parser {
    struct pk_cursor *c;
    const struct pk_heap_reader *reader;
    struct pk_heap_profile *profile;
    struct pk_raw_dumps *dumps;
    const struct raw_format *format;
    size_t field_offsets[PK_HEAP_END_OF_FIELDS + 1];
    struct pk_text first_segments; /* their bytes */
};

static void read_segments(struct parser *p)
{
    struct pk_cursor *c = p->c;
    const char *field = "the segments";
    size_t start = c->pos;
    bool is_first = !p->first_segments.length;
    for (uint64_t left = pk_cursor_u64(c, field); left && !c->err; left--) {
        struct pk_heap_segment segment = {pk_cursor_u64(c, field)};
        segment.end = pk_cursor_u64(c, field);
        segment.bias = pk_cursor_u64(c, field);
        uint64_t length = pk_cursor_u64(c, field);
        if (length > MAX_BUILD_ID_NBYTES)
            pk_cursor_malformed(c, c->pos - 8, "a build id claims %" PRIu64 " bytes", length);
        const uint8_t *id = pk_cursor_take(c, 1, MAX_BUILD_ID_NBYTES, field);
        if (c->err || !is_first)
            continue;
        segment.build_id =
            (struct pk_text){pk_arena_copy(&p->profile->arena, id, length, 1), length};
        pk_cursor_allocated(c,
                            segment.build_id.data && PK_VEC_PUSH(&p->profile->segments, segment));
    }
    struct pk_text bytes = {.length = c->pos - start};
    c->pos = start;
    bytes.data = (const char *)pk_cursor_take(c, bytes.length, 1, field);
    if (!bytes.data)
        return;
    if (is_first)
        p->first_segments = bytes;
    else if (bytes.length != p->first_segments.length ||
             memcmp(bytes.data, p->first_segments.data, bytes.length) != 0)
        pk_cursor_malformed(c, start,
                            "memprof raw profile has different segment information in "
                            "two dumps; give each process a file of its own");
}

static struct pk_raw_context *read_context_id(struct parser *p)
{
    struct pk_raw_context fresh = {.offset = p->c->pos};
    fresh.id = pk_cursor_u64(p->c, "a stack's id");
    struct pk_raw_dumps *dumps = p->dumps;
    bool is_small = fresh.id < dumps->nsmall_ids;
    struct pk_raw_context *context =
        is_small ? dumps->by_small_id[fresh.id]
                 : (struct pk_raw_context *)pk_map_get(&dumps->by_id, fresh.id);
    if (context)
        return context;
    context = pk_arena_copy(&dumps->arena, &fresh, 1, sizeof fresh);
    if (is_small)
        dumps->by_small_id[fresh.id] = context;
    return pk_cursor_allocated(p->c, context && PK_VEC_PUSH(&dumps->contexts, context) &&
                                         (is_small || pk_map_add(&dumps->by_id, fresh.id, context)))
               ? context
               : NULL;
}

static uint64_t load_field(const struct parser *p, const uint8_t *block, unsigned field)
{
    if (field >= p->format->end_of_fields || field == PK_HEAP_HISTOGRAM_ADDRESS)
        return 0; /* an address in a process that is gone */
    const uint8_t *bytes = block + p->field_offsets[field];
    return pk_heap_fields[field].nbytes == 8 ? pk_load_le64(bytes) : pk_load32(bytes, false);
}

/* The short form is floating point: 4 bits of exponent above 12 of mantissa. */
static uint64_t load_bucket(const struct parser *p, const uint8_t *buckets, size_t index)
{
    if (p->format->bucket_nbytes == 8)
        return pk_load_le64(buckets + index * 8);
    uint16_t packed = pk_load16(buckets + index * 2, false);
    return (uint64_t)(packed & 0xfff) << (packed >> 12);
}

static void read_block(struct parser *p)
{
    struct pk_cursor *c = p->c;
    struct pk_raw_context *context = read_context_id(p);
    const uint8_t *block =
        pk_cursor_take(c, 1, p->field_offsets[p->format->end_of_fields], "an allocation");
    if (!context || !block)
        return;
    uint32_t nbuckets = (uint32_t)load_field(p, block, PK_HEAP_HISTOGRAM_SIZE);
    const uint8_t *buckets = pk_cursor_take(c, nbuckets, p->format->bucket_nbytes, "a histogram");
    if (!buckets)
        return;
    pk_cursor_read_ahead(c, (size_t)(c->file->data + c->pos - block));
    nbuckets = p->reader->keeps_histograms ? nbuckets : 0;

    struct pk_heap_values values = {{0}};
    for (unsigned field = PK_HEAP_FIRST_FIELD; field < PK_HEAP_END_OF_FIELDS; field++)
        if (p->reader->raw_schema >> field & 1)
            values.of[field] = load_field(p, block, field);
    struct pk_allocation *earlier = context->allocation;
    if (earlier) {
        struct pk_heap_values later = values;
        values = pk_values_of(earlier);
        pk_heap_values_add(&values, &later);
    }
    if (earlier && earlier->nbuckets >= nbuckets) {
        pk_set_values(earlier, &values);
    } else {
        context->allocation =
            pk_new_allocation(p->profile, p->reader->raw_schema, &values, nbuckets);
        if (!pk_cursor_allocated(c, context->allocation != NULL))
            return;
        if (earlier)
            memcpy(pk_histogram_of(context->allocation), pk_histogram_of(earlier),
                   earlier->nbuckets * sizeof(uint64_t));
    }
    for (size_t i = 0; i < nbuckets; i++)
        pk_histogram_of(context->allocation)[i] += load_bucket(p, buckets, i);
}

static void read_stack(struct parser *p)
{
    struct pk_cursor *c = p->c;
    size_t start = c->pos;
    struct pk_raw_context *context = read_context_id(p);
    uint64_t count = pk_cursor_u64(c, "a stack");
    const uint8_t *addresses = pk_cursor_take(c, count, 8, "a stack");
    pk_cursor_read_ahead(c, c->pos - start);
    if (!context || !addresses)
        return;
    if (context->addresses && (context->naddresses != count ||
                               memcmp(context->addresses, addresses, (size_t)count * 8) != 0))
        pk_cursor_malformed(c, start, "memprof raw profile got different call stack for same id");
    context->addresses = addresses;
    context->naddresses = (size_t)count;
}

static bool read_identity(struct parser *p)
{
    struct pk_cursor *c = p->c;
    size_t start = c->pos;
    if (pk_cursor_u64(c, "the header") != PK_RAW_HEAP_MAGIC)
        pk_cursor_malformed(c, start, "what follows the end of a dump is not another dump");
    uint64_t version = pk_cursor_u64(c, "the header");
    if (version < PK_OLDEST_RAW_HEAP || version > PK_NEWEST_RAW_HEAP) {
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_HEAP_VERSION, start + 8,
                       "the file has raw MemProf version %" PRIu64 "; this profkit reads %d to %d",
                       version, PK_OLDEST_RAW_HEAP, PK_NEWEST_RAW_HEAP);
        return false;
    }
    p->profile->version = (unsigned)version;
    p->format = &formats[version - PK_OLDEST_RAW_HEAP];
    return !c->err;
}

static void read_dump(struct parser *p)
{
    struct pk_cursor *c = p->c;
    size_t start = c->pos;
    if (!read_identity(p))
        return;
    uint64_t nbytes = pk_cursor_u64(c, "the header");
    uint64_t segments_at = pk_cursor_u64(c, "the header");
    uint64_t blocks_at = pk_cursor_u64(c, "the header");
    uint64_t stacks_at = pk_cursor_u64(c, "the header");
    if (PK_MIN(PK_MIN(segments_at, blocks_at), stacks_at) < HEADER_NBYTES ||
        PK_MAX(PK_MAX(segments_at, blocks_at), stacks_at) > nbytes)
        pk_cursor_malformed(c, start, "the header puts a section outside its %" PRIu64 " bytes",
                            nbytes);
    c->pos = start;
    size_t outer_end = pk_cursor_enter(c, nbytes, "the dump");
    if (c->err)
        return;
    c->pos = start + (size_t)segments_at;
    read_segments(p);
    c->pos = start + (size_t)blocks_at;
    for (uint64_t left = pk_cursor_u64(c, "the allocations"); left && !c->err; left--)
        read_block(p);
    c->pos = start + (size_t)stacks_at;
    for (uint64_t left = pk_cursor_u64(c, "the stacks"); left && !c->err; left--)
        read_stack(p);
    pk_cursor_leave(c, outer_end);
}

void pk_read_raw_dumps(struct pk_cursor *c, const struct pk_heap_reader *reader,
                       struct pk_heap_profile *profile, struct pk_raw_dumps *dumps)
{
    struct parser p = {c, reader, profile, dumps};
    for (unsigned field = PK_HEAP_FIRST_FIELD; field < PK_HEAP_END_OF_FIELDS; field++)
        p.field_offsets[field + 1] = p.field_offsets[field] + pk_heap_fields[field].nbytes;
    dumps->nsmall_ids = c->file->size / SMALLEST_BLOCK_NBYTES;
    dumps->by_small_id = (struct pk_raw_context **)calloc(dumps->nsmall_ids + 1, sizeof(void *));
    pk_cursor_allocated(c, dumps->by_small_id != NULL);
    while (pk_cursor_has_more(c))
        read_dump(&p);
}

void pk_raw_dumps_free(struct pk_raw_dumps *dumps)
{
    free((void *)dumps->contexts.items);
    free((void *)dumps->by_small_id);
    pk_map_free(&dumps->by_id);
    pk_arena_free(&dumps->arena);
}
