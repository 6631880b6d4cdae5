/*
 * Start from read_with_tables() and read_with_arrays(), one for each family of versions. Both read
 * the frames first, so that a function's stacks can be interned as soon as they are met. All hash
 * tables have one form, which read_table() walks with a callback for the data of an entry.
 */
#include "memprof/format/indexed.h"
#include "memprof/wording.h"

#define HEADER "the MemProf header"

/* Stacks share frames, but not so many that a small file may fill the memory. */
enum { MAX_FRAMES_PER_BYTE = 256 };

struct reader {
    struct pk_cursor c;
    const struct pk_heap_reader *tables;
    struct pk_stack_adder adder;
    struct pk_arena allocations;
    struct pk_heap_profile *profile;
    const struct pk_heap_format *format;
    uint8_t fields[PK_HEAP_END_OF_FIELDS]; /* in the file's order; 0 ends them */
    struct pk_map frames_by_id, stacks_by_id;
    pk_frame_numbers frame_array; /* our number for each of the file's frames */
    pk_frame_numbers frames;      /* of the stack being read */
    const uint8_t *words;         /* the array of stacks */
    size_t nwords;
    uint64_t nframes_expanded;
};

static void read_schema(struct reader *r)
{
    struct pk_cursor *c = &r->c;
    uint64_t count = pk_cursor_u64(c, "the schema");
    for (uint64_t i = 0; i < count && !c->err; i++) {
        size_t start = c->pos;
        uint64_t field = pk_cursor_u64(c, "the schema");
        if (field < PK_HEAP_FIRST_FIELD || field >= PK_HEAP_END_OF_FIELDS ||
            r->profile->schema >> field & 1) {
            pk_cursor_malformed(c, start,
                                "memprof schema invalid: field %" PRIu64 " is unknown or repeated",
                                field);
            return;
        }
        r->fields[i] = (uint8_t)field;
        r->profile->schema |= 1U << field;
    }
}

static void read_summary(struct reader *r)
{
    uint64_t words[PK_HEAP_SUMMARY_NFIELDS] = {0};
    uint32_t count = pk_cursor_u32(&r->c, "the MemProf summary");
    const uint8_t *bytes = pk_cursor_take(&r->c, count, 8, "the MemProf summary");
    for (size_t i = 0; bytes && i < PK_MIN(count, PK_COUNT_OF(words)); i++)
        words[i] = pk_load_le64(bytes + i * 8);
    memcpy(&r->profile->summary, words, sizeof words);
    r->profile->has_summary = true;
}

struct table {
    uint64_t chains_at, buckets_at;
    bool omits_key_size;
    void (*read_data)(struct reader *r, uint64_t key);
};

static void read_entry(struct reader *r, const struct table *table)
{
    struct pk_cursor *c = &r->c;
    const char *field = "an entry of a MemProf table";
    size_t start = c->pos;
    uint64_t hash = pk_cursor_u64(c, field);
    uint64_t key_nbytes = table->omits_key_size ? sizeof hash : pk_cursor_u64(c, field);
    uint64_t nbytes = pk_cursor_u64(c, field);
    if (pk_cursor_u64(c, field) != hash || key_nbytes != sizeof hash)
        pk_cursor_malformed(c, start, "an entry's key does not match its hash");
    size_t outer_end = pk_cursor_enter(c, nbytes, field);
    if (!c->err)
        table->read_data(r, hash);
    if (c->pos != c->end)
        pk_cursor_malformed(c, c->pos, "an entry is larger than its data");
    pk_cursor_leave(c, outer_end);
}

/* Enters the span between two offsets that the header gave. */
static size_t enter_span(struct pk_cursor *c, uint64_t start, uint64_t end, const char *field)
{
    pk_cursor_seek(c, start, field);
    if (end < start)
        pk_cursor_malformed(c, c->pos, "%s are said to end before they start", field);
    return pk_cursor_enter(c, end - start, field);
}

/* The chains lie one after another before the buckets, so reading them needs only their count. */
static void read_table(struct reader *r, struct table table)
{
    struct pk_cursor *c = &r->c;
    const char *field = "a MemProf table";
    pk_cursor_seek(c, table.buckets_at, field);
    uint64_t nbuckets = pk_cursor_u64(c, field);
    uint64_t count = pk_cursor_u64(c, field);
    pk_cursor_take(c, nbuckets, 8, field);
    size_t outer_end = enter_span(c, table.chains_at, table.buckets_at, "a MemProf table's chains");
    uint64_t nread = 0;
    while (nread < count && !c->err)
        for (unsigned n = pk_cursor_u16(c, "a hash chain"); n && !c->err; n--, nread++)
            read_entry(r, &table);
    if (nread != count || c->end - c->pos >= 8)
        pk_cursor_malformed(c, c->pos,
                            "a MemProf table has more entries than the %" PRIu64 " that it counts",
                            count);
    pk_cursor_leave(c, outer_end);
}

static const struct pk_heap_frame *read_frame(struct reader *r)
{
    const uint8_t *bytes = pk_cursor_take(&r->c, 1, PK_FRAME_NBYTES, "a frame");
    if (!bytes)
        return NULL;
    const struct pk_heap_frame *frame =
        pk_intern_frame(&r->adder, pk_decode_frame(bytes), pk_text_of(""));
    pk_cursor_allocated(&r->c, frame != NULL);
    return frame;
}

static void read_keyed_frame(struct reader *r, uint64_t id)
{
    const struct pk_heap_frame *frame = read_frame(r);
    if (frame)
        pk_cursor_allocated(&r->c, pk_map_add(&r->frames_by_id, id, frame));
}

static bool start_stack(struct reader *r, uint64_t depth)
{
    struct pk_cursor *c = &r->c;
    r->frames.count = 0;
    r->nframes_expanded += depth;
    if (depth > PK_MAX_STACK_DEPTH)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE, c->pos,
                       "a stack passes the limit of %d frames", PK_MAX_STACK_DEPTH);
    if (r->nframes_expanded / MAX_FRAMES_PER_BYTE > c->file->size)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE, c->pos,
                       "the stacks pass the limit of %d frames for each byte of the file",
                       MAX_FRAMES_PER_BYTE);
    return !c->err && pk_cursor_allocated(c, PK_VEC_RESERVE(&r->frames, depth));
}

static const struct pk_heap_stack *end_stack(struct reader *r)
{
    const struct pk_heap_stack *stack = pk_intern_stack(&r->adder, &r->frames);
    pk_cursor_allocated(&r->c, stack != NULL);
    return stack;
}

/* NULL if reading fails. */
static const struct pk_heap_stack *read_frame_ids(struct reader *r, uint64_t depth)
{
    struct pk_cursor *c = &r->c;
    size_t start = c->pos;
    const uint8_t *ids = pk_cursor_take(c, depth, 8, "a stack");
    if (!ids || !start_stack(r, depth))
        return NULL;
    for (size_t i = 0; i < depth; i++) {
        uint64_t id = pk_load_le64(ids + i * 8);
        const struct pk_heap_frame *frame = pk_map_get(&r->frames_by_id, id);
        if (!frame) {
            pk_cursor_malformed(c, start + i * 8, "memprof frame not found for frame id %" PRIu64,
                                id);
            return NULL;
        }
        r->frames.items[r->frames.count++] = frame->number;
    }
    return end_stack(r);
}

static void read_keyed_stack(struct reader *r, uint64_t id)
{
    const struct pk_heap_stack *stack = read_frame_ids(r, (r->c.end - r->c.pos) / 8);
    if (stack)
        pk_cursor_allocated(&r->c, pk_map_add(&r->stacks_by_id, id, stack));
}

/* Past the end, a word that is neither a depth, a jump nor a frame. */
static uint32_t word_at(const struct reader *r, uint64_t index)
{
    return index < r->nwords ? pk_load32(r->words + index * 4, false) : INT32_MAX;
}

/* NULL if the array holds no stack there. See stack_array.h. */
static const struct pk_heap_stack *expand_stack(struct reader *r, uint64_t id)
{
    uint32_t depth = word_at(r, id);
    if (depth > r->nwords || !start_stack(r, depth))
        return NULL;
    for (uint64_t at = id + 1; r->frames.count < depth; at++) {
        if (word_at(r, at) > INT32_MAX) /* negative, so a jump */
            at += 0U - word_at(r, at);
        if (word_at(r, at) >= r->frame_array.count)
            return NULL;
        r->frames.items[r->frames.count++] = r->frame_array.items[word_at(r, at)];
    }
    return end_stack(r);
}

/* A stack in the array is expanded when it is first referred to, and then kept by its id. */
static const struct pk_heap_stack *read_stack_reference(struct reader *r)
{
    if (r->format->stacks == PK_STACKS_IN_RECORDS)
        return read_frame_ids(r, pk_cursor_u64(&r->c, "a stack's depth"));
    bool has_array = r->format->stacks == PK_STACKS_IN_ARRAY;
    size_t start = r->c.pos;
    uint64_t id =
        has_array ? pk_cursor_u32(&r->c, "a stack's id") : pk_cursor_u64(&r->c, "a stack's id");
    const struct pk_heap_stack *stack = pk_map_get(&r->stacks_by_id, id);
    if (!stack && has_array) {
        stack = expand_stack(r, id);
        if (stack)
            pk_cursor_allocated(&r->c, pk_map_add(&r->stacks_by_id, id, stack));
    }
    if (!stack)
        pk_cursor_malformed(&r->c, start, "memprof call stack not found for call stack id %" PRIu64,
                            id);
    return stack;
}

static void read_allocation(struct reader *r, struct pk_heap_function *function)
{
    struct pk_cursor *c = &r->c;
    const struct pk_heap_stack *stack = read_stack_reference(r);
    struct pk_heap_values values = {{0}};
    for (const uint8_t *field = r->fields; *field; field++)
        values.of[*field] = pk_heap_fields[*field].nbytes == 8 ? pk_cursor_u64(c, "an allocation")
                                                               : pk_cursor_u32(c, "an allocation");
    struct pk_allocation *made =
        pk_new_allocation(&r->allocations, stack, r->profile->schema, &values, 0);
    pk_cursor_allocated(c, made && PK_VEC_PUSH(&function->allocations, made));
    pk_note_schema(r->profile, r->profile->schema);
}

static void read_call_site(struct reader *r, struct pk_heap_function *function)
{
    struct pk_cursor *c = &r->c;
    struct pk_heap_call_site *site =
        pk_add_heap_call_site(&r->profile->arena, function, read_stack_reference(r));
    pk_cursor_allocated(c, site != NULL);
    if (!site || !r->format->has_extras)
        return;
    for (uint64_t left = pk_cursor_u64(c, "the callees"); left && !c->err; left--) {
        uint64_t callee = pk_cursor_u64(c, "the callees");
        pk_cursor_allocated(c, PK_VEC_PUSH(&site->callees, callee));
    }
}

static void read_function(struct reader *r, uint64_t id)
{
    struct pk_cursor *c = &r->c;
    struct pk_heap_function *function = pk_heap_function(r->profile, id);
    if (!pk_cursor_allocated(c, function != NULL))
        return;
    for (uint64_t left = pk_cursor_u64(c, "the allocations"); left && !c->err; left--)
        read_allocation(r, function);
    for (uint64_t left = pk_cursor_u64(c, "the call sites"); left && !c->err; left--)
        read_call_site(r, function);
}

static void read_with_tables(struct reader *r)
{
    struct pk_cursor *c = &r->c;
    struct table functions = {.read_data = read_function};
    struct table frames = {.read_data = read_keyed_frame};
    functions.buckets_at = pk_cursor_u64(c, HEADER);
    frames.chains_at = pk_cursor_u64(c, HEADER);
    frames.buckets_at = pk_cursor_u64(c, HEADER);
    bool has_stacks = r->format->stacks == PK_STACKS_IN_TABLE;
    struct table stacks = {.read_data = read_keyed_stack, .omits_key_size = true};
    if (has_stacks) {
        stacks.chains_at = pk_cursor_u64(c, HEADER);
        stacks.buckets_at = pk_cursor_u64(c, HEADER);
    }
    read_schema(r);
    functions.chains_at = c->pos;
    read_table(r, frames);
    if (has_stacks)
        read_table(r, stacks);
    read_table(r, functions);
}

static void read_with_arrays(struct reader *r)
{
    struct pk_cursor *c = &r->c;
    uint64_t stacks_at = pk_cursor_u64(c, HEADER);
    struct table functions = {.read_data = read_function};
    functions.chains_at = pk_cursor_u64(c, HEADER);
    functions.buckets_at = pk_cursor_u64(c, HEADER);
    uint64_t data_accesses_at = r->format->has_extras ? pk_cursor_u64(c, HEADER) : 0;
    if (r->format->has_extras)
        read_summary(r);
    read_schema(r);

    size_t outer_end = enter_span(c, c->pos, stacks_at, "the frames");
    while (pk_cursor_has_more(c)) {
        const struct pk_heap_frame *frame = read_frame(r);
        if (frame)
            pk_cursor_allocated(c, PK_VEC_PUSH(&r->frame_array, frame->number));
    }
    pk_cursor_leave(c, outer_end);
    outer_end = enter_span(c, stacks_at, functions.chains_at, "the stacks");
    r->words = c->file->data + c->pos;
    r->nwords = (c->end - c->pos) / 4;
    pk_cursor_leave(c, outer_end);

    read_table(r, functions);
    if (!data_accesses_at)
        return;
    pk_cursor_seek(c, data_accesses_at, "the data accesses");
    pk_read_data_accesses(c, r->tables->namer, &r->profile->data);
}

struct pk_error *pk_read_heap_section(const struct pk_heap_reader *reader,
                                      const struct pk_file *file, uint64_t offset,
                                      struct pk_heap_profile *profile)
{
    struct reader r = {.c = pk_cursor_of(file, PK_SAY_MALFORMED, PK_SAY_TRUNCATED),
                       .tables = reader,
                       .adder = pk_stack_adder_of(reader->stacks),
                       .allocations = {.lender = reader->lender},
                       .profile = profile};
    size_t held = file->size / 4; /* it adds more to the sum than a raw file of its size */
    pk_admit(reader->admission, held);
    if (!offset)
        pk_cursor_malformed(&r.c, 8,
                            "the flags promise a MemProf section, but the header has none");
    pk_cursor_seek(&r.c, offset, "the MemProf section");
    uint64_t version = pk_cursor_u64(&r.c, HEADER);
    /* Version 0 has no number, and starts with an offset past itself. */
    bool is_stated = version <= offset;
    if (!is_stated)
        pk_cursor_seek(&r.c, offset, "the MemProf section");
    r.format = pk_heap_format(is_stated ? version : 0);
    if (r.format && r.format->states_version == is_stated) {
        profile->encoding = PK_HEAP_INDEXED;
        profile->version = r.format->version;
        (r.format->stacks == PK_STACKS_IN_ARRAY ? read_with_arrays : read_with_tables)(&r);
    } else {
        pk_cursor_fail(&r.c, PK_ERR_UNSUPPORTED, PK_SAY_INDEXED_VERSION, (size_t)offset,
                       "MemProf version %" PRIu64 " not supported; requires version between 1 and "
                       "%d, inclusive, or a section that states none",
                       version, PK_NEWEST_INDEXED_HEAP);
    }
    pk_map_free(&r.frames_by_id);
    pk_map_free(&r.stacks_by_id);
    free(r.frame_array.items);
    free(r.frames.items);
    pk_leave(reader->admission, held, file);
    return r.c.err;
}
