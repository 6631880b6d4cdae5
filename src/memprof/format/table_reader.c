#include "memprof/format/table_reader.h"

size_t pk_enter_stored_span(struct pk_cursor *c, uint64_t start, uint64_t end, const char *field)
{
    pk_cursor_seek(c, start, field);
    if (end < start)
        pk_cursor_malformed(c, c->pos, "%s are said to end before they start", field);
    return pk_cursor_enter(c, end - start, field);
}

static size_t enter_entry(struct pk_cursor *c, bool omits_key_size, uint64_t *key)
{
    const char *field = "an entry of a MemProf table";
    size_t start = c->pos;
    *key = pk_cursor_u64(c, field);
    uint64_t key_nbytes = omits_key_size ? sizeof *key : pk_cursor_u64(c, field);
    uint64_t nbytes = pk_cursor_u64(c, field);
    if (pk_cursor_u64(c, field) != *key || key_nbytes != sizeof *key)
        pk_cursor_malformed(c, start, "an entry's key does not match its hash");
    return pk_cursor_enter(c, nbytes, field);
}

/* The chains lie one after another before the buckets, so reading them needs only their count. */
void pk_walk_stored_table(struct pk_cursor *c, struct pk_stored_table table,
                          void (*visit)(void *context, uint64_t key), void *context)
{
    const char *field = "a MemProf table";
    pk_cursor_seek(c, table.buckets_at, field);
    uint64_t nbuckets = pk_cursor_u64(c, field);
    uint64_t count = pk_cursor_u64(c, field);
    pk_cursor_take(c, nbuckets, 8, field);
    size_t outer_end =
        pk_enter_stored_span(c, table.chains_at, table.buckets_at, "a MemProf table's chains");
    uint64_t nread = 0;
    while (nread < count && !c->err) {
        for (unsigned n = pk_cursor_u16(c, "a hash chain"); n && !c->err; n--, nread++) {
            uint64_t key;
            size_t chains_end = enter_entry(c, table.omits_key_size, &key);
            if (!c->err)
                visit(context, key);
            pk_cursor_leave(c, chains_end);
        }
    }
    if (nread != count || c->end - c->pos >= 8)
        pk_cursor_malformed(c, c->pos,
                            "a MemProf table has more entries than the %" PRIu64 " that it counts",
                            count);
    pk_cursor_leave(c, outer_end);
}

void pk_check_end_of_entry(struct pk_cursor *c)
{
    if (c->pos != c->end)
        pk_cursor_malformed(c, c->pos, "an entry is larger than its data");
}

void pk_blame_entry(struct pk_cursor *c, struct pk_error *fault)
{
    if (!fault)
        return;
    pk_error_free(c->err);
    c->err = fault;
}
