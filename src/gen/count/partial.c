#include "gen/count/partial.h"

#include "io/cursor.h"

#define SAY_BAD_PARTIAL "Invalid partial counts"

enum { VERSION = 1 };

/*
 * The file has addresses, since another release may number the instructions differently. It has 0
 * for PK_OUTSIDE, 1 for no instruction at all, and otherwise the offset plus 2.
 */
static void put_instruction(struct pk_sink *sink, const struct pk_code *code, uint32_t instruction)
{
    bool is_real = instruction != PK_OUTSIDE && instruction != UINT32_MAX;
    pk_put_uleb(sink, is_real ? code->instructions[instruction].offset + UINT64_C(2)
                              : instruction == UINT32_MAX);
}

static uint32_t take_instruction(struct pk_cursor *c, const struct pk_code *code, uint64_t origin,
                                 bool may_be_none)
{
    size_t start = c->pos;
    uint64_t number = pk_cursor_uleb(c, "an address");
    if (number < 1U + may_be_none)
        return number ? UINT32_MAX : PK_OUTSIDE;
    uint32_t instruction = number < 2 ? PK_OUTSIDE : pk_instruction_at(code, origin + number - 2);
    if (!instruction)
        pk_cursor_malformed(c, start, "%s has no such instruction; is it another build?",
                            code->object->file.path);
    return instruction;
}

void pk_write_partial(const struct pk_sample_sums *sums, const struct pk_code *code,
                      enum pk_sample_content content, struct pk_sink *sink)
{
    pk_put_string(sink, PK_PARTIAL_MAGIC);
    pk_put_uleb(sink, VERSION);
    pk_put_uleb(sink, code->object->build_id.length);
    pk_put(sink, code->object->build_id.data, code->object->build_id.length);
    pk_put_uleb(sink, code->lowest_address);
    pk_put_uleb(sink, content);
    pk_put_uleb(sink, PK_NSTATUSES);
    for (size_t i = 0; i < PK_NSTATUSES; i++)
        pk_put_uleb(sink, sums->by_status[i]);
    pk_put_uleb(sink, PK_NUNWIND_STATS);
    for (size_t i = 0; i < PK_NUNWIND_STATS; i++)
        pk_put_uleb(sink, sums->unwind_stats[i]);
    pk_put_uleb(sink, sums->stacks.stacks.count);
    for (size_t i = 0; i < sums->stacks.stacks.count; i++) {
        pk_put_uleb(sink, sums->stacks.stacks.items[i].caller);
        put_instruction(sink, code, sums->stacks.stacks.items[i].call);
    }
    for (size_t table = 0; table < PK_NCOUNT_TABLES; table++) {
        const pk_edge_list edges = sums->lists[table];
        pk_put_uleb(sink, edges.count);
        for (size_t i = 0; i < edges.count; i++) {
            if (table != PK_STEPS)
                pk_put_uleb(sink, edges.items[i].group);
            else
                put_instruction(sink, code, edges.items[i].group);
            put_instruction(sink, code, edges.items[i].from);
            put_instruction(sink, code, edges.items[i].to);
            pk_put_uleb(sink, edges.items[i].count);
        }
    }
}

struct reader {
    struct pk_cursor c;
    struct pk_sample_counts *counts;
    uint64_t origin;
    PK_VEC(uint32_t) stacks; /* for each of the file's numbers, that in the counts */
};

static void read_identity(struct reader *r)
{
    struct pk_cursor *c = &r->c;
    const struct pk_object *object = r->counts->code->object;
    pk_cursor_take(c, 1, strlen(PK_PARTIAL_MAGIC), "the magic");
    uint64_t version = pk_cursor_uleb(c, "the version");
    if (version != VERSION)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, SAY_BAD_PARTIAL, strlen(PK_PARTIAL_MAGIC),
                       "it has version %" PRIu64 ", and this profkit reads %d", version, VERSION);
    uint64_t length = pk_cursor_uleb(c, "a build id");
    struct pk_text id = {(const char *)pk_cursor_take(c, length, 1, "a build id"), (size_t)length};
    if (id.data && id.length && object->build_id.length && !pk_same_build(id, object->build_id))
        pk_cursor_fail(c, PK_ERR_CONFLICT, SAY_BAD_PARTIAL, c->pos - id.length,
                       "they are of the build %s, and %s is %s", pk_build_id_text(id).digits,
                       object->file.path, pk_build_id_text(object->build_id).digits);
    r->origin = pk_cursor_uleb(c, "an address");
}

bool pk_partial_is_of(const struct pk_file *file, const struct pk_object *object)
{
    struct pk_cursor c = pk_cursor_of(file, SAY_BAD_PARTIAL, SAY_BAD_PARTIAL);
    pk_cursor_take(&c, 1, strlen(PK_PARTIAL_MAGIC), "the magic");
    pk_cursor_uleb(&c, "the version");
    uint64_t length = pk_cursor_uleb(&c, "a build id");
    struct pk_text id = {(const char *)pk_cursor_take(&c, length, 1, "a build id"), (size_t)length};
    pk_error_free(c.err);
    return id.data && id.length && pk_same_build(id, object->build_id);
}

static void read_statistics(struct reader *r, uint64_t *statistics, size_t nstatistics)
{
    uint64_t count = pk_cursor_uleb(&r->c, "a number of tallies");
    if (count > nstatistics)
        pk_cursor_malformed(&r->c, r->c.pos, "it has %" PRIu64 " tallies", count);
    for (size_t i = 0; i < count && !r->c.err; i++)
        statistics[i] = pk_saturating_sum(statistics[i],
                                          pk_weighted(r->counts, pk_cursor_uleb(&r->c, "a tally")));
}

static uint32_t take_stack(struct reader *r)
{
    size_t start = r->c.pos;
    uint64_t number = pk_cursor_uleb(&r->c, "a call stack");
    if (number > r->stacks.count)
        pk_cursor_malformed(&r->c, start, "call stack %" PRIu64 " is not defined", number);
    return number && !r->c.err ? r->stacks.items[number - 1] : 0;
}

static void read_stacks(struct reader *r)
{
    for (uint64_t count = pk_cursor_uleb(&r->c, "a number of stacks"); count && !r->c.err;
         count--) {
        uint32_t caller = take_stack(r);
        uint32_t call = take_instruction(&r->c, r->counts->code, r->origin, true);
        pk_cursor_allocated(
            &r->c, PK_VEC_PUSH(&r->stacks, pk_push_call(&r->counts->stacks, caller, call)));
    }
}

static void read_table(struct reader *r, size_t index)
{
    const struct pk_code *code = r->counts->code;
    struct pk_edge_table *table = &r->counts->tables[index];
    for (uint64_t count = pk_cursor_uleb(&r->c, "a number of edges"); count && !r->c.err; count--) {
        size_t start = r->c.pos;
        uint32_t group = index ? take_stack(r) : take_instruction(&r->c, code, r->origin, false);
        uint32_t from = take_instruction(&r->c, code, r->origin, false);
        uint32_t to = take_instruction(&r->c, code, r->origin, !index);
        if (index == PK_RANGES && !pk_can_fall_through(code, from, to))
            pk_cursor_malformed(&r->c, start, "a range cannot have run in %s; is it another build?",
                                code->object->file.path);
        pk_edge_add(table, group, from, to,
                    pk_weighted(r->counts, pk_cursor_uleb(&r->c, "a count")));
    }
    pk_cursor_allocated(&r->c, !table->out_of_memory);
}

struct pk_error *pk_read_partial(struct pk_sample_counts *counts, const struct pk_file *file,
                                 enum pk_sample_content *content)
{
    struct reader r = {.c = pk_cursor_of(file, SAY_BAD_PARTIAL, SAY_BAD_PARTIAL), .counts = counts};
    read_identity(&r);
    uint64_t kind = pk_cursor_uleb(&r.c, "the kind of samples");
    if (kind > PK_CONTENT_STACKS)
        pk_cursor_malformed(&r.c, r.c.pos, "samples of kind %" PRIu64 " are unknown", kind);
    else
        *content = (enum pk_sample_content)kind;
    read_statistics(&r, counts->by_status, PK_NSTATUSES);
    read_statistics(&r, counts->unwind_stats, PK_NUNWIND_STATS);
    read_stacks(&r);
    for (size_t table = 0; table < PK_NCOUNT_TABLES; table++)
        read_table(&r, table);
    if (pk_cursor_has_more(&r.c))
        pk_cursor_malformed(&r.c, r.c.pos, "more follows the end; give each file apart");
    free(r.stacks.items);
    return r.c.err;
}
