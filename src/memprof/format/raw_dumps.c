/*
 * Only a record's own length tells where the next one starts. To find them on several threads, a
 * large section is cut into stretches, and each is walked from a guess at its first record. A guess
 * counts only if the walk before it ended there; otherwise that stretch is walked again.
 *
 * Threads then push the records onto the chains of a hash table by id, in any order. Each chain is
 * sorted, and relinked into its contexts.
 */
#include "memprof/format/raw_dumps.h"

#include "base/sort.h"
#include "memprof/wording.h"
#include "object/object.h"

#define SEGMENTS_DIFFER "memprof raw profile has different segment information in two dumps; "

enum { HEADER_NBYTES = 48, MAX_BUILD_ID_NBYTES = 32, ID_NBYTES = 8 };
enum { STRETCH_NBYTES = 256 << 10, LOWEST_ADDRESS = 4096, LOOKAHEAD = 16 };

/* Records of one kind that follow each other. */
struct stretch {
    bool has_stacks;
    size_t start, end;              /* of the walk, if it was sound */
    const struct pk_keyed *records; /* the id and offset of each */
    size_t count;
    size_t first; /* the index of the first among all records */
};

struct parser {
    struct pk_cursor *c;
    const struct pk_heap_reader *reader;
    struct pk_heap_profile *profile;
    struct pk_raw_dumps *dumps;
    struct pk_lender lender; /* of the scratch, while threads walk */
    struct pk_map segments_by_start;
    size_t late_segment_at; /* of the last that only a later dump has, or 0 */
    PK_VEC(struct stretch) stretches;
    _Atomic uint32_t *buckets; /* they link as records do */
    unsigned bucket_nbits;
    _Atomic uint64_t first_conflict; /* the position of a stack that differs from an earlier one */
};

static struct pk_heap_segment read_segment(struct parser *p)
{
    struct pk_cursor *c = p->c;
    const char *field = "the segments";
    struct pk_heap_segment segment = {.start = pk_cursor_u64(c, field)};
    segment.end = pk_cursor_u64(c, field);
    segment.bias = pk_cursor_u64(c, field);
    uint64_t length = p->dumps->format->has_build_ids ? pk_cursor_u64(c, field) : 0;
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
        pk_arena_copy(p->dumps->scratch, &segment, 1, sizeof segment);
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
        pk_arena_copy(p->dumps->scratch, p->profile->segments.items, count, sizeof *sorted);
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

static size_t block_nbytes(const struct pk_raw_dumps *dumps)
{
    return dumps->field_offsets[dumps->format->end_of_fields];
}

/* 0 for a field that the version lacks, and for an address in a process that is gone. */
static uint64_t load_field(const struct pk_raw_dumps *dumps, const uint8_t *block, unsigned field)
{
    if (field >= dumps->format->end_of_fields || field == PK_HEAP_HISTOGRAM_ADDRESS)
        return 0;
    const uint8_t *bytes = block + dumps->field_offsets[field];
    return pk_heap_fields[field].nbytes == 8 ? pk_load_le64(bytes) : pk_load32(bytes, false);
}

/* Finds records until it has most, or comes to the offset stop. */
static void walk(const struct pk_raw_dumps *dumps, struct pk_arena *arena, struct pk_cursor *c,
                 struct stretch *stretch, uint64_t most, size_t stop)
{
    PK_VEC(struct pk_keyed) found = {0};
    while (found.count < most && c->pos < stop && !c->err) {
        size_t start = c->pos;
        uint64_t id = pk_cursor_u64(c, "a stack's id");
        if (stretch->has_stacks) {
            uint64_t count = pk_cursor_u64(c, "a stack");
            pk_cursor_take(c, count, 8, "a stack");
        } else {
            const uint8_t *block = pk_cursor_take(c, 1, block_nbytes(dumps), "an allocation");
            if (!block)
                break;
            uint64_t nbuckets = load_field(dumps, block, PK_HEAP_HISTOGRAM_SIZE);
            pk_cursor_take(c, nbuckets, dumps->format->bucket_nbytes, "a histogram");
        }
        pk_cursor_read_ahead(c, c->pos - start);
        if (!c->err)
            pk_cursor_allocated(c,
                                PK_VEC_PUSH(&found, (struct pk_keyed){.key = id, .number = start}));
    }

    stretch->records =
        found.count ? pk_arena_copy(arena, found.items, found.count, sizeof *found.items) : NULL;
    stretch->count = stretch->records ? found.count : 0;
    pk_cursor_allocated(c, stretch->count == found.count);
    free(found.items);
}

struct section {
    struct parser *parser;
    struct pk_cursor c; /* at its first record */
    bool has_stacks;
    struct stretch *stretches;
};

/*
 * Few blocks have histograms, so they have one size. A stack's count is small, and no address is.
 */
static size_t guess_start(const struct section *s, size_t offset, size_t stop)
{
    size_t size = ID_NBYTES + block_nbytes(s->parser->dumps);
    if (!s->has_stacks)
        return s->c.pos + pk_nranges(offset - s->c.pos, size) * size;
    const uint8_t *data = s->c.file->data;
    while (offset + 24 <= stop && (pk_load_le64(data + offset + 8) >= LOWEST_ADDRESS ||
                                   pk_load_le64(data + offset + 16) < LOWEST_ADDRESS))
        offset += 8;
    return offset;
}

static struct pk_error *walk_from_guess(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct section *s = context;
    struct pk_cursor c = s->c;
    size_t stop = c.pos + (index + 1) * STRETCH_NBYTES;
    c.pos = guess_start(s, stop - STRETCH_NBYTES, stop);
    struct stretch stretch = {.has_stacks = s->has_stacks, .start = c.pos};
    walk(s->parser->dumps, &(struct pk_arena){.lender = &s->parser->lender}, &c, &stretch,
         UINT64_MAX, stop);
    stretch.end = c.err ? 0 : c.pos;
    s->stretches[index] = stretch;
    pk_error_free(c.err);
    return NULL;
}

static void read_section(struct parser *p, bool has_stacks)
{
    struct pk_cursor *c = p->c;
    uint64_t left = pk_cursor_u64(c, has_stacks ? "the stacks" : "the allocations");
    size_t nbytes = c->end - c->pos;
    size_t size = ID_NBYTES + block_nbytes(p->dumps);
    if (!has_stacks && left < nbytes / size)
        nbytes = (size_t)left * size;
    size_t nguessed = nbytes / STRETCH_NBYTES;
    if (!pk_cursor_allocated(c, PK_VEC_RESERVE(&p->stretches, nguessed + 1)))
        return;
    struct section s = {.parser = p,
                        .c = *c,
                        .has_stacks = has_stacks,
                        .stretches = p->stretches.items + p->stretches.count};
    p->stretches.count += nguessed + 1;
    pk_for_each(p->dumps->nthreads, nguessed, walk_from_guess, &s);
    s.stretches[nguessed] = (struct stretch){.has_stacks = has_stacks};

    for (size_t i = 0; i <= nguessed; i++) {
        struct stretch *stretch = &s.stretches[i];
        if (!c->err && stretch->start == c->pos && stretch->end && stretch->count <= left) {
            c->pos = stretch->end;
        } else {

            walk(p->dumps, p->dumps->scratch, c, stretch, left,
                 i < nguessed ? s.c.pos + (i + 1) * STRETCH_NBYTES : SIZE_MAX);
        }
        stretch->first = p->dumps->nrecords;
        p->dumps->nrecords += stretch->count;
        left -= stretch->count;
    }
}

static bool read_identity(struct parser *p)
{
    struct pk_cursor *c = p->c;
    size_t start = c->pos;
    if (pk_cursor_u64(c, "the header") != PK_RAW_HEAP_MAGIC)
        pk_cursor_malformed(c, start, "what follows the end of a dump is not another dump");
    uint64_t version = pk_cursor_u64(c, "the header");
    const struct pk_raw_heap_format *format = pk_raw_heap_format(version);
    if (!format) {
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_INDEXED_VERSION, start + 8,
                       "the file has raw MemProf version %" PRIu64 "; this profkit reads %d to %d",
                       version, PK_OLDEST_RAW_HEAP, PK_NEWEST_RAW_HEAP);
        return false;
    }
    if (p->profile->version && p->profile->version != version)
        pk_cursor_malformed(c, start + 8,
                            "two dumps differ in version; give each process a file of its own");
    p->profile->version = (unsigned)version;
    p->dumps->format = format;
    uint32_t wanted = p->reader->raw_schema | pk_heap_release(format->first_release)->fixed_schema;
    p->profile->schema = wanted & PK_FIELDS_BEFORE(format->end_of_fields);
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
    read_section(p, false);
    c->pos = start + (size_t)stacks_at;
    size_t nbefore = p->dumps->nrecords;
    read_section(p, true);
    p->dumps->max_nstacks = PK_MAX(p->dumps->max_nstacks, p->dumps->nrecords - nbefore);
    pk_cursor_leave(c, outer_end);
}

/* The runtime numbers stacks from 1, and so gives each its own bucket. */
static _Atomic uint32_t *bucket_of(const struct parser *p, uint64_t id)
{
    return &p->buckets[(id + pk_scramble(id >> p->bucket_nbits)) &
                       ((UINT64_C(1) << p->bucket_nbits) - 1)];
}

static struct pk_error *list_records(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct parser *p = context;
    const struct stretch *stretch = &p->stretches.items[index];
    for (size_t i = 0; i < stretch->count; i++) {
        if (i + LOOKAHEAD < stretch->count)
            __builtin_prefetch((const void *)bucket_of(p, stretch->records[i + LOOKAHEAD].key), 1);
        struct pk_keyed found = stretch->records[i];
        size_t at = stretch->first + i;
        uint32_t next = atomic_exchange_explicit(bucket_of(p, found.key), (uint32_t)at + 1,
                                                 memory_order_relaxed);
        p->dumps->records[at] = (struct pk_raw_record){.id = found.key,
                                                       .offset = (size_t)found.number,
                                                       .next = next,
                                                       .is_stack = stretch->has_stacks,
                                                       .ends_bucket = !next};
    }
    return NULL;
}

static bool stacks_differ(const struct pk_raw_dumps *dumps, size_t offset, size_t other_offset)
{
    struct pk_raw_stack a = pk_raw_stack_at(dumps, offset);
    struct pk_raw_stack b = pk_raw_stack_at(dumps, other_offset);
    return a.count != b.count || memcmp(a.addresses, b.addresses, a.count * 8) != 0;
}

/* chain has the id and index of some records, sorted by both. */
static void link_chain(struct parser *p, const struct pk_keyed *chain, size_t count)
{
    size_t stack_at = 0;
    for (size_t i = 0; i < count; i++) {
        struct pk_raw_record *record = &p->dumps->records[chain[i].number];
        bool is_last = i + 1 == count || chain[i + 1].key != chain[i].key;
        record->next = is_last ? 0 : (uint32_t)chain[i + 1].number + 1;
        record->starts_context = !i || chain[i - 1].key != chain[i].key;
        if (record->starts_context)
            stack_at = 0;
        if (!record->is_stack)
            continue;
        if (stack_at && stacks_differ(p->dumps, stack_at, record->offset))
            pk_offer_position(&p->first_conflict, chain[i].number);
        stack_at = record->offset;
    }
}

static struct pk_error *link_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    struct parser *p = context;
    const struct pk_raw_record *records = p->dumps->records;
    PK_VEC(struct pk_keyed) chain = {0};
    bool ok = true;
    for (size_t i = range.start; ok && i < range.end; i++) {
        if (!records[i].ends_bucket)
            continue;
        chain.count = 0;
        for (uint32_t at = *bucket_of(p, records[i].id); ok && at; at = records[at - 1].next)
            ok = PK_VEC_PUSH(&chain, (struct pk_keyed){.key = at - 1, .number = at - 1});
        ok = ok && pk_sort_keyed(chain.items, chain.count);
        for (size_t j = 0; j < chain.count; j++)
            chain.items[j].key = records[chain.items[j].number].id;
        ok = ok && pk_sort_keyed(chain.items, chain.count);
        if (ok)
            link_chain(p, chain.items, chain.count);
    }
    free(chain.items);
    return ok ? NULL : pk_error_nomem();
}

/* Whatever is wrong here lies before a fault that stopped the walk, so it is told in its place. */
static struct pk_error *link_contexts(struct parser *p)
{
    struct pk_raw_dumps *dumps = p->dumps;
    dumps->records = pk_arena_array(dumps->scratch, dumps->nrecords, sizeof *dumps->records);
    p->bucket_nbits = 64U - (unsigned)__builtin_clzll(dumps->nrecords / 2 | 1);
    p->buckets = pk_arena_zeros(dumps->scratch, (size_t)1 << p->bucket_nbits, sizeof *p->buckets);
    if (!dumps->records || !p->buckets || dumps->nrecords >= UINT32_MAX)
        return pk_error_nomem();
    pk_for_each(dumps->nthreads, p->stretches.count, list_records, p);

    struct pk_cursor c = pk_cursor_of(dumps->file, PK_SAY_MALFORMED, PK_SAY_TRUNCATED);
    c.err = pk_for_ranges(dumps->nthreads, dumps->nrecords, PK_RAW_RANGE_NRECORDS, link_range, p);
    if (p->first_conflict)
        pk_cursor_malformed(&c, dumps->records[p->first_conflict].offset,
                            "memprof raw profile got different call stack for same id");
    return c.err;
}

struct pk_error *pk_read_raw_dumps(struct pk_raw_dumps *dumps, const struct pk_heap_reader *reader,
                                   struct pk_heap_profile *profile)
{
    struct pk_cursor c = pk_cursor_of(dumps->file, PK_SAY_MALFORMED, PK_SAY_TRUNCATED);
    struct parser p = {.c = &c,
                       .reader = reader,
                       .profile = profile,
                       .dumps = dumps,
                       .lender = {.arena = dumps->scratch}};
    for (unsigned field = PK_HEAP_FIRST_FIELD; field < PK_HEAP_END_OF_FIELDS; field++)
        dumps->field_offsets[field + 1] =
            dumps->field_offsets[field] + pk_heap_fields[field].nbytes;
    while (pk_cursor_has_more(&c))
        read_dump(&p);
    if (p.late_segment_at)
        check_late_segments(&p);
    struct pk_error *err = link_contexts(&p);
    if (err)
        pk_error_free(c.err);

    free(p.stretches.items);

    pk_map_free(&p.segments_by_start);

    return err ? err : c.err;
}

static const struct pk_raw_record *next_record(const struct pk_raw_dumps *dumps,
                                               const struct pk_raw_record *record)
{
    return record->next ? &dumps->records[record->next - 1] : NULL;
}

struct pk_raw_context pk_raw_context_at(const struct pk_raw_dumps *dumps, size_t index)
{
    struct pk_raw_context context = {0};
    for (const struct pk_raw_record *record = &dumps->records[index];
         record && !(context.has_block && context.stack.addresses);
         record = next_record(dumps, record)) {
        if (record->is_stack)
            context.stack = pk_raw_stack_at(dumps, record->offset);
        else
            context.has_block = true;
    }
    return context;
}

/* The short form is floating point: 4 bits of exponent above 12 of mantissa. */
static uint64_t load_bucket(const struct pk_raw_dumps *dumps, const uint8_t *buckets, size_t index)
{
    if (dumps->format->bucket_nbytes == 8)
        return pk_load_le64(buckets + index * 8);
    uint16_t packed = pk_load16(buckets + index * 2, false);
    return (uint64_t)(packed & 0xfff) << (packed >> 12);
}

static void add_up_histograms(const struct pk_raw_dumps *dumps, size_t index, uint64_t *sums)
{
    for (const struct pk_raw_record *record = &dumps->records[index]; record;
         record = next_record(dumps, record)) {
        const uint8_t *block = dumps->file->data + record->offset + ID_NBYTES;
        uint64_t nbuckets = record->is_stack ? 0 : load_field(dumps, block, PK_HEAP_HISTOGRAM_SIZE);
        for (size_t i = 0; i < nbuckets; i++)
            sums[i] += load_bucket(dumps, block + block_nbytes(dumps), i);
    }
}

struct pk_allocation *pk_add_up_blocks(const struct pk_raw_dumps *dumps, size_t index,
                                       uint32_t schema, bool keeps_histogram,
                                       struct pk_arena *arena)
{
    struct pk_heap_values values[2] = {0}; /* the sum, and what is added to it */
    bool is_later = false;
    uint64_t nbuckets = 0;
    for (const struct pk_raw_record *record = &dumps->records[index]; record;
         record = next_record(dumps, record)) {
        if (record->is_stack)
            continue;
        const uint8_t *block = dumps->file->data + record->offset + ID_NBYTES;
        for (uint32_t fields = schema; fields;) {
            unsigned field = pk_take_field(&fields);
            values[is_later].of[field] = load_field(dumps, block, field);
        }
        if (is_later)
            pk_heap_values_add(&values[0], &values[1]);
        is_later = true;
        if (keeps_histogram)
            nbuckets = PK_MAX(nbuckets, load_field(dumps, block, PK_HEAP_HISTOGRAM_SIZE));
    }
    struct pk_allocation *allocation =
        pk_new_allocation(arena, NULL, schema, &values[0], (uint32_t)nbuckets);
    if (allocation && nbuckets)
        add_up_histograms(dumps, index, pk_histogram_of(allocation));
    return allocation;
}
