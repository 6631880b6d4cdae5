#include "memprof/format/stack_reader.h"

#include "base/piles.h"
#include "memprof/wording.h"
#include "os/pages.h"

/* Stacks share frames, but not so many that a small file may fill the memory. */
enum { MAX_FRAMES_PER_BYTE = 256 };

enum { RANGE_NSTACKS = 512, BATCH_NFRAMES = 1 << 16 };

struct pk_expanded_stack {
    _Atomic uint64_t key; /* its id and 1; 0 in a free slot */
    _Atomic(const struct pk_heap_stack *) stack;
};

struct frame_table {
    struct pk_stored_stacks *stored;
    struct pk_cursor *c;
    struct pk_stack_adder adder;
};

static void read_keyed_frame(void *context, uint64_t id)
{
    struct frame_table *t = context;
    const uint8_t *bytes = pk_cursor_take(t->c, 1, PK_FRAME_NBYTES, "a frame");
    if (!bytes)
        return;
    const struct pk_heap_frame *frame =
        pk_intern_frame(&t->adder, pk_decode_frame(bytes), pk_text_of(""));
    pk_cursor_allocated(t->c, frame && pk_map_add(&t->stored->frames_by_id, id, frame));
    pk_check_end_of_entry(t->c);
}

void pk_read_frame_table(struct pk_stored_stacks *stored, struct pk_cursor *c,
                         struct pk_stored_table table)
{
    struct frame_table t = {.stored = stored, .c = c, .adder = pk_stack_adder_of(stored->table)};
    pk_walk_stored_table(c, table, read_keyed_frame, &t);
}

static void read_frame_array(struct pk_stored_stacks *stored, struct pk_cursor *c)
{
    size_t count = c->err ? 0 : (c->end - c->pos) / PK_FRAME_NBYTES;
    struct pk_wanted_frame *wanted = reallocarray(NULL, count + 1, sizeof *wanted);
    const uint8_t *bytes = pk_cursor_take(c, count, PK_FRAME_NBYTES, "a frame");
    if (pk_cursor_has_more(c))
        pk_cursor_fail_short(c, 1, PK_FRAME_NBYTES, "a frame");
    if (pk_cursor_allocated(c, wanted && PK_VEC_RESERVE(&stored->frame_array, count))) {
        for (size_t i = 0; i < count; i++)
            wanted[i] =
                (struct pk_wanted_frame){.frame = pk_decode_frame(bytes + i * PK_FRAME_NBYTES)};
        pk_cursor_allocated(c, pk_intern_frames(stored->table, stored->nthreads, wanted, count));
        for (size_t i = 0; !c->err && i < count; i++)
            stored->frame_array.items[stored->frame_array.count++] = wanted[i].kept->number;
    }
    free(wanted);
}

void pk_read_stack_arrays(struct pk_stored_stacks *stored, struct pk_cursor *c, uint64_t stacks_at,
                          uint64_t end)
{
    size_t outer_end = pk_enter_stored_span(c, c->pos, stacks_at, "the frames");
    read_frame_array(stored, c);
    pk_cursor_leave(c, outer_end);
    outer_end = pk_enter_stored_span(c, stacks_at, end, "the stacks");
    stored->words = c->file->data + c->pos;
    stored->nwords = (c->end - c->pos) / 4;
    pk_cursor_leave(c, outer_end);
}

static bool start_stack(struct pk_stack_reader *r, struct pk_cursor *c, uint64_t depth)
{
    r->frames.count = 0;
    if (depth > PK_MAX_STACK_DEPTH)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE, c->pos,
                       "a stack passes the limit of %d frames", PK_MAX_STACK_DEPTH);
    return !c->err && pk_cursor_allocated(c, PK_VEC_RESERVE(&r->frames, depth));
}

static const struct pk_heap_stack *end_stack(struct pk_stack_reader *r, struct pk_cursor *c)
{
    const struct pk_heap_stack *stack = pk_intern_stack(&r->adder, &r->frames);
    pk_cursor_allocated(c, stack != NULL);
    return stack;
}

/* NULL if reading fails. */
static const struct pk_heap_stack *read_frame_ids(struct pk_stack_reader *r, struct pk_cursor *c,
                                                  uint64_t depth)
{
    size_t start = c->pos;
    const uint8_t *ids = pk_cursor_take(c, depth, 8, "a stack");
    if (!ids || !start_stack(r, c, depth))
        return NULL;
    for (size_t i = 0; i < depth; i++) {
        uint64_t id = pk_load_le64(ids + i * 8);
        const struct pk_heap_frame *frame = pk_map_get(&r->stored->frames_by_id, id);
        if (!frame) {
            pk_cursor_malformed(c, start + i * 8, "memprof frame not found for frame id %" PRIu64,
                                id);
            return NULL;
        }
        r->frames.items[r->frames.count++] = frame->number;
    }
    return end_stack(r, c);
}

struct keyed_stack {
    uint64_t id;
    size_t start, end;
    const struct pk_heap_stack *stack;
};

struct stack_table {
    struct pk_stored_stacks *stored;
    struct pk_cursor *c;
    PK_VEC(struct keyed_stack) entries;
};

static void note_keyed_stack(void *context, uint64_t id)
{
    struct stack_table *t = context;
    pk_cursor_allocated(
        t->c, PK_VEC_PUSH(&t->entries,
                          (struct keyed_stack){.id = id, .start = t->c->pos, .end = t->c->end}));
}

static struct pk_error *read_keyed_stacks(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct stack_table *t = context;
    struct pk_stack_reader r = {.stored = t->stored, .adder = pk_stack_adder_of(t->stored->table)};
    struct pk_cursor c = *t->c;
    c.err = NULL;
    for (size_t i = range.start; i < range.end && !c.err; i++) {
        struct keyed_stack *entry = &t->entries.items[i];
        c.pos = entry->start;
        c.end = entry->end;
        entry->stack = read_frame_ids(&r, &c, (c.end - c.pos) / 8);
        pk_check_end_of_entry(&c);
    }
    pk_stack_reader_free(&r);
    return c.err;
}

void pk_read_stack_table(struct pk_stored_stacks *stored, struct pk_cursor *c,
                         struct pk_stored_table table)
{
    struct stack_table t = {.stored = stored, .c = c};
    pk_walk_stored_table(c, table, note_keyed_stack, &t);
    pk_blame_entry(
        c, pk_for_ranges(stored->nthreads, t.entries.count, RANGE_NSTACKS, read_keyed_stacks, &t));
    for (size_t i = 0; i < t.entries.count && !c->err; i++)
        pk_cursor_allocated(
            c, pk_map_add(&stored->stacks_by_id, t.entries.items[i].id, t.entries.items[i].stack));
    free(t.entries.items);
}

static void forget_expanded(struct pk_stored_stacks *stored)
{
    pk_pages_free(stored->expanded, stored->nexpanded_slots * sizeof *stored->expanded);
    stored->nframes_expanded = 0;
}

bool pk_expect_references(struct pk_stored_stacks *stored, size_t count)
{
    if (stored->storage != PK_STACKS_IN_ARRAY)
        return true;
    forget_expanded(stored);
    count = PK_MIN(count, stored->nwords);
    stored->nexpanded_slots = count + count / 4 + 1;
    stored->expanded = pk_pages_alloc(stored->nexpanded_slots * sizeof *stored->expanded);
    return stored->expanded != NULL;
}

bool pk_stacks_are_too_many(const struct pk_stored_stacks *stored, const struct pk_file *file)
{
    return stored->nframes_expanded / MAX_FRAMES_PER_BYTE > file->size;
}

/* Past the end, a word that is neither a depth, a jump nor a frame. */
static uint32_t word_at(const struct pk_stored_stacks *stored, uint64_t index)
{
    return index < stored->nwords ? pk_load32(stored->words + index * 4, false) : INT32_MAX;
}

static struct pk_expanded_stack *slot_of(const struct pk_stored_stacks *stored, uint64_t id,
                                         bool *is_new)
{
    size_t index = pk_pile_of_hash(pk_scramble(id), stored->nexpanded_slots);
    for (;; index = index + 1 < stored->nexpanded_slots ? index + 1 : 0) {
        struct pk_expanded_stack *slot = &stored->expanded[index];
        uint64_t key = slot->key;
        *is_new = !key && atomic_compare_exchange_strong(&slot->key, &key, id + 1);
        if (*is_new || key == id + 1)
            return slot;
    }
}

/* Each thread adds its count in batches, so that they do not fight over the total. */
static void count_frames(struct pk_stack_reader *r, struct pk_cursor *c, uint32_t depth)
{
    r->nframes_uncounted += depth;
    if (r->nframes_uncounted < BATCH_NFRAMES && r->stored->nthreads > 1)
        return;
    r->stored->nframes_expanded += r->nframes_uncounted;
    r->nframes_uncounted = 0;
    if (pk_stacks_are_too_many(r->stored, c->file))
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_TOO_LARGE, c->pos,
                       "the stacks pass the limit of %d frames for each byte of the file",
                       MAX_FRAMES_PER_BYTE);
}

/*
 * NULL if the array holds no stack there; see stack_array.h. A stack is expanded when it is first
 * referred to. Two threads may both do that, and get the same from the table.
 */
static const struct pk_heap_stack *stack_in_array(struct pk_stack_reader *r, struct pk_cursor *c,
                                                  uint64_t id)
{
    struct pk_stored_stacks *stored = r->stored;
    if (id >= stored->nwords || c->err)
        return NULL;
    __builtin_prefetch(stored->words + id * 4);
    bool is_new;
    struct pk_expanded_stack *slot = slot_of(stored, id, &is_new);
    const struct pk_heap_stack *stack = slot->stack;
    if (stack)
        return stack;

    uint32_t depth = word_at(stored, id);
    if (depth > stored->nwords || !start_stack(r, c, depth))
        return NULL;
    if (is_new)
        count_frames(r, c, depth);
    for (uint64_t i = 0, at = id + 1; i < depth; i++, at++) {
        if (word_at(stored, at) > INT32_MAX) /* negative, so a jump */
            at += 0U - word_at(stored, at);
        if (word_at(stored, at) >= stored->frame_array.count)
            return NULL;
        r->frames.items[i] = stored->frame_array.items[word_at(stored, at)];
    }
    r->frames.count = depth;
    stack = end_stack(r, c);
    atomic_store_explicit(&slot->stack, stack, memory_order_release);
    return stack;
}

const struct pk_heap_stack *pk_read_stack_reference(struct pk_stack_reader *reader,
                                                    struct pk_cursor *c)
{
    if (reader->stored->storage == PK_STACKS_IN_RECORDS)
        return read_frame_ids(reader, c, pk_cursor_u64(c, "a stack's depth"));
    bool has_array = reader->stored->storage == PK_STACKS_IN_ARRAY;
    size_t start = c->pos;
    uint64_t id = has_array ? pk_cursor_u32(c, "a stack's id") : pk_cursor_u64(c, "a stack's id");
    const struct pk_heap_stack *stack =
        has_array ? stack_in_array(reader, c, id) : pk_map_get(&reader->stored->stacks_by_id, id);
    if (!stack)
        pk_cursor_malformed(c, start, "memprof call stack not found for call stack id %" PRIu64,
                            id);
    return stack;
}

void pk_stack_reader_free(struct pk_stack_reader *reader)
{
    reader->stored->nframes_expanded += reader->nframes_uncounted;
    free(reader->frames.items);
}

void pk_stored_stacks_free(struct pk_stored_stacks *stored)
{
    pk_map_free(&stored->frames_by_id);
    pk_map_free(&stored->stacks_by_id);
    free(stored->frame_array.items);
    forget_expanded(stored);
}
