#include "memprof/format/raw_dumps.h"

#include "memprof/wording.h"
#include "object/object.h"

#define SEGMENTS_DIFFER "memprof raw profile has different segment information in two dumps; "

enum { HEADER_NBYTES = 48, MAX_BUILD_ID_NBYTES = 32, SMALLEST_BLOCK_NBYTES = 108 };

struct parser {
    struct pk_cursor *c;
    const struct pk_heap_reader *reader;
    struct pk_heap_profile *profile;
    struct pk_raw_dumps *dumps;
    const struct pk_raw_heap_format *format;
    size_t field_offsets[PK_HEAP_END_OF_FIELDS + 1];
    struct pk_map segments_by_start;
    size_t late_segment_at; /* of the last that only a later dump has, or 0 */
};

static struct pk_heap_segment read_segment(struct parser *p)
{
    struct pk_cursor *c = p->c;
    const char *field = "the segments";
    struct pk_heap_segment segment = {.start = pk_cursor_u64(c, field)};
    segment.end = pk_cursor_u64(c, field);
    segment.bias = pk_cursor_u64(c, field);
    uint64_t length = p->format->has_build_ids ? pk_cursor_u64(c, field) : 0;
    if (length > MAX_BUILD_ID_NBYTES)
        pk_cursor_malformed(c, c->pos - 8, "a build id claims %" PRIu64 " bytes", length);
    segment.build_id.data = (const char *)pk_cursor_take(c, 1, MAX_BUILD_ID_NBYTES, field);
    segment.build_id.length = (size_t)length;
    return segment;
}

static bool is_known_segment(const struct parser *p, struct pk_heap_segment segment)
{
    const struct pk_heap_segment *known = pk_map_get(&p->segments_by_start, segment.start);
    return known && known->end == segment.end && known->bias == segment.bias &&
           pk_same_build(known->build_id, segment.build_id);
}

static bool add_segment(struct parser *p, struct pk_heap_segment segment)
{
    segment.build_id.data =
        pk_arena_copy(&p->profile->arena, segment.build_id.data, segment.build_id.length, 1);
    const struct pk_heap_segment *kept =
        pk_arena_copy(&p->dumps->arena, &segment, 1, sizeof segment);
    if (!kept || !segment.build_id.data || !pk_map_add(&p->segments_by_start, segment.start, kept))
        return false;
    return PK_VEC_PUSH(&p->profile->segments, segment);
}

static void read_segments(struct parser *p)
{
    struct pk_cursor *c = p->c;
    bool is_later_dump = p->profile->segments.count > 0;
    uint64_t count = pk_cursor_u64(c, "the segments");
    for (uint64_t i = 0; i < count; i++) {
        size_t start = c->pos;
        struct pk_heap_segment segment = read_segment(p);
        if (c->err)
            return;
        if (is_later_dump && is_known_segment(p, segment))
            continue;
        if (is_later_dump && i == 0) /* the program's own, which cannot move */
            pk_cursor_malformed(c, start, SEGMENTS_DIFFER "give each process a file of its own");
        if (is_later_dump)
            p->late_segment_at = start;
        pk_cursor_allocated(c, add_segment(p, segment));
    }
}

static int compare_starts(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_heap_segment *)a)->start,
                      ((const struct pk_heap_segment *)b)->start);
}

/* A stack keeps its id and addresses through all dumps, so an address must have one meaning. */
static void check_late_segments(struct parser *p)
{
    size_t count = p->profile->segments.count;
    struct pk_heap_segment *sorted =
        pk_arena_copy(&p->dumps->arena, p->profile->segments.items, count, sizeof *sorted);
    if (!pk_cursor_allocated(p->c, sorted != NULL))
        return;
    qsort(sorted, count, sizeof *sorted, compare_starts);
    for (size_t i = 1; i < count; i++)
        if (sorted[i].start < sorted[i - 1].end)
            pk_cursor_malformed(p->c, p->late_segment_at,
                                SEGMENTS_DIFFER "they have different code at 0x%" PRIx64
                                                ", so its frames are unknown",
                                sorted[i].start);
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
    bool ok = context && PK_VEC_PUSH(&dumps->contexts, context);
    if (is_small)
        dumps->by_small_id[fresh.id] = context;
    else if (ok)
        ok = pk_map_add(&dumps->by_id, fresh.id, context);
    return pk_cursor_allocated(p->c, ok) ? context : NULL;
}

/* 0 for a field that the version lacks, and for an address in a process that is gone. */
static uint64_t load_field(const struct parser *p, const uint8_t *block, unsigned field)
{
    if (field >= p->format->end_of_fields || field == PK_HEAP_HISTOGRAM_ADDRESS)
        return 0;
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

/*
 * Reads one MemInfoBlock, and adds it to that of an earlier dump with the same id. The histogram
 * lies inside the allocation, so a longer one needs a new allocation.
 */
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
        if (p->profile->schema >> field & 1)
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
            pk_new_allocation(p->profile, NULL, p->profile->schema, &values, nbuckets);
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
    p->format = pk_raw_heap_format(version);
    if (!p->format) {
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_INDEXED_VERSION, start + 8,
                       "the file has raw MemProf version %" PRIu64 "; this profkit reads %d to %d",
                       version, PK_OLDEST_RAW_HEAP, PK_NEWEST_RAW_HEAP);
        return false;
    }
    if (p->profile->version && p->profile->version != version)
        pk_cursor_malformed(c, start + 8,
                            "two dumps differ in version; give each process a file of its own");
    p->profile->version = (unsigned)version;
    uint32_t wanted =
        p->reader->raw_schema | pk_heap_release(p->format->first_release)->fixed_schema;
    p->profile->schema = wanted & PK_FIELDS_BEFORE(p->format->end_of_fields);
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
    struct parser p = {.c = c, .reader = reader, .profile = profile, .dumps = dumps};
    for (unsigned field = PK_HEAP_FIRST_FIELD; field < PK_HEAP_END_OF_FIELDS; field++)
        p.field_offsets[field + 1] = p.field_offsets[field] + pk_heap_fields[field].nbytes;
    dumps->nsmall_ids = c->file->size / SMALLEST_BLOCK_NBYTES;
    dumps->by_small_id = calloc(dumps->nsmall_ids + 1, sizeof(void *));
    pk_cursor_allocated(c, dumps->by_small_id != NULL);
    while (pk_cursor_has_more(c))
        read_dump(&p);
    if (p.late_segment_at)
        check_late_segments(&p);
    pk_map_free(&p.segments_by_start);
}

void pk_raw_dumps_free(struct pk_raw_dumps *dumps)
{
    free(dumps->contexts.items);
    free(dumps->by_small_id);
    pk_map_free(&dumps->by_id);
    pk_arena_free(&dumps->arena);
}
