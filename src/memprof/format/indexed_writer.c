/*
 * The size of every part is worked out first, since the headers hold offsets. The large parts are
 * then made in pieces that go straight to the output, so the section is never whole in memory.
 */
#include "base/piles.h"
#include "io/ordered.h"
#include "memprof/entries.h"
#include "memprof/format/indexed.h"
#include "memprof/format/stack_array.h"
#include "memprof/format/table_writer.h"

enum { PIECE_NFRAMES = 16 << 10, RANGE_NSTACKS = 1 << 12 };

/* One thread writes at a time, and more than these would only pile up pieces that wait for it. */
enum { MAX_WRITING_NTHREADS = 8 };

enum table { FUNCTIONS, FRAMES, STACKS, MAX_NTABLES };

struct pk_heap_section {
    const struct pk_heap_profile *profile;
    const struct pk_heap_format *format;
    unsigned nthreads;
    uint64_t start, end;  /* in the file */
    size_t values_nbytes; /* of an allocation */

    struct pk_frame_uses uses;
    uint32_t *references; /* by stack number: its start in the array, or its index in the table */
    struct pk_stack_array array;
    uint64_t array_at;
    struct pk_heap_table tables[MAX_NTABLES]; /* in the order of the file */
    size_t ntables;
    struct pk_sink data_accesses;
    struct pk_arena arena;
};

/* Readers only look these up, so any distinct numbers will do; scrambling keeps them distinct. */
static uint64_t stack_key(const void *context, size_t index)
{
    (void)context;
    return pk_scramble(index + 1);
}

static void put_frame_ids(const struct pk_heap_section *s, const struct pk_heap_stack *stack,
                          struct pk_sink *sink)
{
    for (size_t i = 0; i < stack->depth; i++)
        pk_put_le64(sink, s->uses.uses[stack->frames[i]].id);
}

static struct pk_heap_entry_size stack_size(const void *context, size_t index)
{
    const struct pk_heap_section *s = context;
    const struct pk_heap_stack *stack = s->uses.stacks[index].pointer;
    return (struct pk_heap_entry_size){.nbytes = (uint64_t)stack->depth * 8, .nitems = 1};
}

static void put_stack(const void *context, struct pk_range items, struct pk_sink *sink)
{
    const struct pk_heap_section *s = context;
    put_frame_ids(s, s->uses.stacks[items.index].pointer, sink);
}

static uint64_t frame_key(const void *context, size_t index)
{
    const struct pk_heap_section *s = context;
    return ((const struct pk_frame_use *)s->uses.frames[index].pointer)->id;
}

static struct pk_heap_entry_size frame_size(const void *context, size_t index)
{
    (void)context;
    (void)index;
    return (struct pk_heap_entry_size){.nbytes = PK_FRAME_NBYTES, .nitems = 1};
}

static void put_frame(const void *context, struct pk_range items, struct pk_sink *sink)
{
    const struct pk_heap_section *s = context;
    uint8_t bytes[PK_FRAME_NBYTES];
    pk_encode_frame(((const struct pk_frame_use *)s->uses.frames[items.index].pointer)->frame,
                    bytes);
    pk_put(sink, bytes, sizeof bytes);
}

static uint64_t function_key(const void *context, size_t index)
{
    const struct pk_heap_section *s = context;
    return s->profile->functions.items[index]->id;
}

/* The items are its entries. Its two counts go with the items that follow them, so there is one
 * more. */
static struct pk_heap_entry_size function_size(const void *context, size_t index)
{
    const struct pk_heap_section *s = context;
    const struct pk_heap_function *function = s->profile->functions.items[index];
    size_t count = pk_count_entries_of(function);
    uint64_t nbytes = 16 + (uint64_t)count * (s->format->stacks == PK_STACKS_IN_ARRAY ? 4 : 8) +
                      (uint64_t)function->allocations.count * s->values_nbytes;
    for (size_t i = 0; s->format->stacks == PK_STACKS_IN_RECORDS && i < count; i++)
        nbytes += (uint64_t)pk_stack_of_entry(function, i)->depth * 8;
    for (size_t i = 0; s->format->has_extras && i < function->call_sites.count; i++)
        nbytes += 8 + (uint64_t)function->call_sites.items[i]->callees.count * 8;
    return (struct pk_heap_entry_size){.nbytes = nbytes, .nitems = count + 1};
}

static void put_stack_reference(const struct pk_heap_section *s, const struct pk_heap_stack *stack,
                                struct pk_sink *sink)
{
    switch (s->format->stacks) {
    case PK_STACKS_IN_RECORDS:
        pk_put_le64(sink, stack->depth);
        put_frame_ids(s, stack, sink);
        break;
    case PK_STACKS_IN_TABLE:
        pk_put_le64(sink, stack_key(s, s->references[stack->number]));
        break;
    case PK_STACKS_IN_ARRAY:
        pk_put_le(sink, s->references[stack->number], 4);
        break;
    }
}

/* The section's schema may lack fields that the allocation has, or have others, which are 0. */
static void put_values(const struct pk_heap_section *s, const struct pk_allocation *allocation,
                       struct pk_sink *sink)
{
    const uint64_t *next = allocation->values;
    uint32_t wanted = s->profile->schema;
    uint32_t held = allocation->schema;
    uint8_t bytes[PK_HEAP_END_OF_FIELDS * sizeof(uint64_t)];
    uint8_t *end = bytes;
    for (uint32_t fields = wanted | held; fields;) {
        unsigned field = pk_take_field(&fields);
        pk_store_le64(end, held >> field & 1 ? *next++ : 0);
        if (wanted >> field & 1)
            end += pk_heap_fields[field].nbytes;
    }
    pk_put(sink, bytes, s->values_nbytes);
}

static void put_callees(const struct pk_heap_call_site *site, struct pk_sink *sink)
{
    pk_put_le64(sink, site->callees.count);
    for (size_t i = 0; i < site->callees.count; i++)
        pk_put_le64(sink, site->callees.items[i]);
}

static void put_function(const void *context, struct pk_range items, struct pk_sink *sink)
{
    const struct pk_heap_section *s = context;
    const struct pk_heap_function *function = s->profile->functions.items[items.index];
    size_t nallocations = function->allocations.count;
    for (size_t i = items.start; i < items.end; i++) {
        if (i == 0)
            pk_put_le64(sink, nallocations);
        if (i == nallocations)
            pk_put_le64(sink, function->call_sites.count);
        if (i == pk_count_entries_of(function))
            break;
        put_stack_reference(s, pk_stack_of_entry(function, i), sink);
        if (i < nallocations)
            put_values(s, function->allocations.items[i], sink);
        else if (s->format->has_extras)
            put_callees(function->call_sites.items[i - nallocations], sink);
    }
}

static const struct pk_heap_table_kind table_kinds[MAX_NTABLES] = {
    [FUNCTIONS] = {.key_of = function_key, .size_of = function_size, .put_items = put_function},
    [FRAMES] = {.key_of = frame_key, .size_of = frame_size, .put_items = put_frame},
    [STACKS] = {.key_of = stack_key,
                .size_of = stack_size,
                .put_items = put_stack,
                .omits_key_size = true},
};

/* The table of stacks has them in the order of their first entries. */
struct stack_order {
    const struct pk_heap_section *section;
    _Atomic uint64_t *firsts; /* by stack number */
};

static void find_first_entries(void *context, struct pk_heap_span span)
{
    const struct stack_order *order = context;
    for (size_t i = span.start; i < span.end; i++)
        pk_offer_position(&order->firsts[pk_stack_of_entry(span.function, i)->number],
                          span.nbefore + i + 1);
}

static struct pk_error *key_stacks(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct stack_order *order = context;
    struct pk_keyed *stacks = order->section->uses.stacks;
    for (size_t i = range.start; i < range.end; i++)
        stacks[i].key = order->firsts[((const struct pk_heap_stack *)stacks[i].pointer)->number];
    return NULL;
}

static struct pk_error *number_stacks(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct pk_heap_section *s = context;
    for (size_t i = range.start; i < range.end; i++)
        s->references[((const struct pk_heap_stack *)s->uses.stacks[i].pointer)->number] =
            (uint32_t)i;
    return NULL;
}

static bool order_table_of_stacks(struct pk_heap_section *s, size_t nnumbers)
{
    struct stack_order order = {.section = s, .firsts = calloc(nnumbers + 1, sizeof *order.firsts)};
    bool ok =
        order.firsts && pk_visit_heap_spans(s->profile, s->nthreads, find_first_entries, &order);
    if (ok)
        pk_for_ranges(s->nthreads, s->uses.nstacks, RANGE_NSTACKS, key_stacks, &order);
    free((void *)order.firsts);
    if (!ok || !pk_sort_keyed_on(s->nthreads, s->uses.stacks, s->uses.nstacks))
        return false;
    pk_for_ranges(s->nthreads, s->uses.nstacks, RANGE_NSTACKS, number_stacks, s);
    return true;
}

static struct pk_error *plan_stacks(struct pk_heap_section *s, const struct pk_heap_stacks *stacks)
{
    size_t nnumbers = pk_stack_number_limit(stacks);
    s->references = pk_arena_array(&s->arena, nnumbers, sizeof *s->references);
    if (!s->references || !pk_find_frame_uses(&s->uses, s->nthreads, s->profile, stacks, &s->arena))
        return pk_error_nomem();
    if (s->format->stacks == PK_STACKS_IN_ARRAY)
        return pk_plan_stack_array(&s->array, s->nthreads, &s->uses, s->references, &s->arena);
    if (s->format->stacks == PK_STACKS_IN_TABLE && !order_table_of_stacks(s, nnumbers))
        return pk_error_nomem();
    return NULL;
}

/* Its size does not depend on the offsets, so it can be measured before they are known. */
static void put_header(const struct pk_heap_section *s, struct pk_sink *sink)
{
    if (s->format->states_version)
        pk_put_le64(sink, s->format->version);
    if (s->format->stacks == PK_STACKS_IN_ARRAY)
        pk_put_le64(sink, s->array_at);
    for (size_t i = 0; i < s->ntables; i++) {
        if (i != FUNCTIONS || s->format->stacks == PK_STACKS_IN_ARRAY)
            pk_put_le64(sink, s->tables[i].chains_at);
        pk_put_le64(sink, s->tables[i].buckets_at);
    }
    if (s->format->has_extras) {
        pk_put_le64(sink, s->data_accesses.used ? s->tables[FUNCTIONS].end : 0);
        uint64_t words[PK_HEAP_SUMMARY_NFIELDS];
        memcpy(words, &s->profile->summary, sizeof words);
        pk_put_le(sink, PK_HEAP_SUMMARY_NFIELDS, 4);
        for (size_t i = 0; i < PK_HEAP_SUMMARY_NFIELDS; i++)
            pk_put_le64(sink, words[i]);
    }
    pk_put_le64(sink, (uint64_t)__builtin_popcount(s->profile->schema));
    for (uint32_t schema = s->profile->schema; schema;)
        pk_put_le64(sink, pk_take_field(&schema));
}

static struct pk_error *lay_out(struct pk_heap_section *s)
{
    struct pk_sink header = PK_MEMORY_SINK;
    put_header(s, &header);
    s->end = s->start + header.used;
    struct pk_error *err = header.errnum ? pk_error_nomem() : NULL;
    pk_sink_free(&header);
    if (s->format->stacks == PK_STACKS_IN_ARRAY) {
        s->array_at = s->end + (uint64_t)s->uses.nframes * PK_FRAME_NBYTES;
        s->end = s->array_at + (uint64_t)s->array.nwords * 4;
    }
    const size_t counts[MAX_NTABLES] = {[FUNCTIONS] = s->profile->functions.count,
                                        [FRAMES] = s->uses.nframes,
                                        [STACKS] = s->uses.nstacks};
    for (size_t i = 0; !err && i < s->ntables; i++) {
        s->tables[i] =
            (struct pk_heap_table){.kind = &table_kinds[i], .context = s, .count = counts[i]};
        err = pk_plan_heap_table(&s->tables[i], s->nthreads, s->end);
        s->end = s->tables[i].end;
    }
    if (err || !s->format->has_extras || !pk_has_data_accesses(&s->profile->data))
        return err;
    if (!pk_write_data_accesses(&s->data_accesses, &s->profile->data) || s->data_accesses.errnum)
        return pk_error_nomem();
    s->end += s->data_accesses.used;
    return NULL;
}

struct pk_error *pk_plan_heap_section(struct pk_heap_section **section,
                                      const struct pk_heap_profile *profile,
                                      const struct pk_heap_stacks *stacks, uint64_t offset,
                                      unsigned nthreads)
{
    static const size_t ntables[] = {
        [PK_STACKS_IN_ARRAY] = 1, [PK_STACKS_IN_RECORDS] = 2, [PK_STACKS_IN_TABLE] = 3};
    struct pk_heap_section *s = *section = malloc(sizeof *s);
    if (!s)
        return pk_error_nomem();
    const struct pk_heap_format *format = pk_heap_format(profile->version);
    *s = (struct pk_heap_section){.profile = profile,
                                  .format = format,
                                  .nthreads =
                                      pk_heap_threads(nthreads, pk_count_heap_entries(profile)),
                                  .start = offset,
                                  .ntables = ntables[format->stacks],
                                  .data_accesses = PK_MEMORY_SINK};
    for (uint32_t schema = profile->schema; schema;)
        s->values_nbytes += pk_heap_fields[pk_take_field(&schema)].nbytes;
    struct pk_error *err = plan_stacks(s, stacks);
    return err ? err : lay_out(s);
}

uint64_t pk_heap_section_nbytes(const struct pk_heap_section *section)
{
    return section ? section->end - section->start : 0;
}

static struct pk_error *make_frames(void *context, struct pk_piece *piece)
{
    const struct pk_heap_section *s = context;
    size_t start = piece->index * PIECE_NFRAMES;
    for (size_t i = start; i < PK_MIN(start + PIECE_NFRAMES, s->uses.nframes); i++)
        put_frame(s, (struct pk_range){.index = i}, &piece->sink);
    return NULL;
}

struct pk_error *pk_write_heap_section(const struct pk_heap_section *section, struct pk_sink *sink)
{
    if (!section)
        return NULL;
    unsigned nthreads = PK_MIN(section->nthreads, MAX_WRITING_NTHREADS);
    struct pk_error *err = NULL;
    put_header(section, sink);
    if (section->format->stacks == PK_STACKS_IN_ARRAY) {
        err = pk_write_in_order(sink, nthreads, pk_nranges(section->uses.nframes, PIECE_NFRAMES),
                                make_frames, (void *)section);
        if (!err)
            err = pk_write_stack_array(&section->array, nthreads, sink);
    }
    for (size_t i = 0; !err && i < section->ntables; i++)
        err = pk_write_heap_table(&section->tables[i], nthreads, sink);
    pk_put(sink, section->data_accesses.buffer, section->data_accesses.used);
    return err;
}

void pk_heap_section_free(struct pk_heap_section *section)
{
    if (!section)
        return;
    pk_arena_free(&section->arena);
    for (size_t i = 0; i < MAX_NTABLES; i++)
        pk_heap_table_free(&section->tables[i]);
    pk_sink_free(&section->data_accesses);
    free(section);
}
