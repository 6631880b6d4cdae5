/*
 * data_access_section.c - names, then the cold literals, then records that refer to names by index.
 */
#include "io/deflate.h"
#include "memprof/format/indexed.h"
#include "memprof/wording.h"

#define FIELD "the data accesses"

enum { NAME_SEPARATOR = 1 };

typedef PK_VEC(const struct pk_name *) name_list;

static void read_names(struct pk_cursor *c, struct pk_namer *namer, name_list *names)
{
    uint64_t nbytes = pk_cursor_u64(c, FIELD);
    size_t outer_end = pk_cursor_enter(c, nbytes, FIELD);
    struct pk_inflater inflater = {0};
    for (; pk_cursor_has_more(c); pk_cursor_skip_zeros(c)) {
        struct pk_text rest =
            pk_inflate(&inflater, c, pk_take_deflated(c, FIELD), PK_SAY_MALFORMED);
        for (bool has_more = true; has_more && !c->err;) {
            size_t nleft = rest.length;
            struct pk_text text = pk_text_cut(&rest, NAME_SEPARATOR);
            has_more = text.length < nleft; /* a file's name may be empty, even the last */
            const struct pk_name *name = pk_intern(namer, text);
            pk_cursor_allocated(c, name && PK_VEC_PUSH(names, name));
        }
    }
    pk_inflater_free(&inflater);
    pk_cursor_leave(c, outer_end);
    pk_cursor_take(c, pk_padding8(nbytes), 1, FIELD);
}

static const struct pk_name *name_at(struct pk_cursor *c, const name_list *names, uint64_t index)
{
    if (index < names->count)
        return names->items[index];
    pk_cursor_malformed(c, c->pos, "a data access refers to name %" PRIu64 " of %zu", index,
                        names->count);
    return NULL;
}

static void read_record(struct pk_cursor *c, const name_list *names, struct pk_data_accesses *data)
{
    struct pk_accessed_datum read = {.datum.hash = pk_cursor_u64(c, FIELD)};
    if (!pk_cursor_u8(c, FIELD)) /* it is no literal, so that number was a symbol's index */
        read.datum = (struct pk_datum){.symbol = name_at(c, names, read.datum.hash)};
    read.count = pk_cursor_u64(c, FIELD);
    for (uint64_t left = pk_cursor_u64(c, FIELD); left && !c->err; left--) {
        struct pk_data_location location = {name_at(c, names, pk_cursor_u64(c, FIELD))};
        location.line = pk_cursor_u32(c, FIELD);
        pk_cursor_allocated(c, PK_VEC_PUSH(&read.locations, location));
    }
    if (!c->err)
        pk_cursor_allocated(c, pk_add_accesses(data, &read, NULL));
    free(read.locations.items);
}

void pk_read_data_accesses(struct pk_cursor *c, struct pk_namer *namer,
                           struct pk_data_accesses *data)
{
    uint64_t nindexed = pk_cursor_u64(c, FIELD);
    pk_cursor_u64(c, FIELD); /* the number of cold symbols, which are the rest */
    name_list names = {0};
    read_names(c, namer, &names);
    for (uint64_t i = nindexed; i < names.count && !c->err; i++)
        pk_cursor_allocated(c,
                            pk_add_cold_datum(data, (struct pk_datum){.symbol = names.items[i]}));
    for (uint64_t left = pk_cursor_u64(c, FIELD); left && !c->err; left--)
        pk_cursor_allocated(
            c, pk_add_cold_datum(data, (struct pk_datum){.hash = pk_cursor_u64(c, FIELD)}));
    for (uint64_t left = pk_cursor_u64(c, FIELD); left && !c->err; left--)
        read_record(c, &names, data);
    free(names.items);
}

struct name_table {
    struct pk_map indices; /* from a name to a number in the arena */
    struct pk_arena arena;
    struct pk_sink text;
    size_t count;
    bool out_of_memory;
};

static void append(struct name_table *table, const struct pk_name *name)
{
    if (table->count++)
        pk_put_byte(&table->text, NAME_SEPARATOR);
    pk_put(&table->text, name->text, name->length);
}

static uint64_t index_of(struct name_table *table, const struct pk_name *name)
{
    const size_t *known = pk_map_get(&table->indices, (uintptr_t)name);
    if (known)
        return *known;
    known = pk_arena_copy(&table->arena, &table->count, 1, sizeof *known);
    table->out_of_memory |= !known || !pk_map_add(&table->indices, (uintptr_t)name, known);
    append(table, name);
    return table->count - 1;
}

static void put_records(struct pk_sink *sink, const struct pk_data_accesses *data,
                        struct name_table *table)
{
    pk_put_le64(sink, data->cold_hashes.count);
    for (size_t i = 0; i < data->cold_hashes.count; i++)
        pk_put_le64(sink, data->cold_hashes.items[i]);
    pk_put_le64(sink, data->sampled.count);
    for (size_t i = 0; i < data->sampled.count; i++) {
        const struct pk_accessed_datum *record = data->sampled.items[i];
        pk_put_le64(sink, record->datum.symbol ? index_of(table, record->datum.symbol)
                                               : record->datum.hash);
        pk_put_byte(sink, !record->datum.symbol);
        pk_put_le64(sink, record->count);
        pk_put_le64(sink, record->locations.count);
        for (size_t j = 0; j < record->locations.count; j++) {
            pk_put_le64(sink, index_of(table, record->locations.items[j].file));
            pk_put_le(sink, record->locations.items[j].line, 4);
        }
    }
}

bool pk_write_data_accesses(struct pk_sink *sink, const struct pk_data_accesses *data)
{
    struct name_table table = {.text = PK_MEMORY_SINK};
    struct pk_sink records = PK_MEMORY_SINK;
    struct pk_sink packed = PK_MEMORY_SINK;
    put_records(&records, data, &table);
    /* LLVM lists the cold symbols twice: among the indexed names, and after them. */
    for (size_t i = 0; i < data->cold_symbols.count; i++)
        index_of(&table, data->cold_symbols.items[i]);
    pk_put_le64(sink, table.count);
    pk_put_le64(sink, data->cold_symbols.count);
    for (size_t i = 0; i < data->cold_symbols.count; i++)
        append(&table, data->cold_symbols.items[i]);
    bool ok = !table.out_of_memory && !table.text.errnum && !records.errnum &&
              (!table.count || pk_put_deflated(&packed, table.text.buffer, table.text.used));
    pk_put_le64(sink, packed.used);
    pk_put(sink, packed.buffer, packed.used);
    pk_put_padding8(sink, packed.used);
    pk_put(sink, records.buffer, records.used);
    pk_sink_free(&packed);
    pk_sink_free(&records);
    pk_sink_free(&table.text);
    pk_map_free(&table.indices);
    pk_arena_free(&table.arena);
    return ok;
}
