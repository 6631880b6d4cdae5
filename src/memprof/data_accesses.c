#include "memprof/data_accesses.h"

#include "base/ratio.h"

void pk_data_accesses_free(struct pk_data_accesses *data)
{
    for (size_t i = 0; i < data->sampled.count; i++)
        free(data->sampled.items[i]->locations.items);
    free(data->sampled.items);
    free(data->cold_symbols.items);
    free(data->cold_hashes.items);
    for (size_t i = 0; i < 2; i++) {
        pk_map_free(&data->sampled_index[i]);
        pk_map_free(&data->cold_index[i]);
    }
    pk_map_free(&data->location_index);
    pk_arena_free(&data->arena);
}

/* It ends at the first dot, or the first after ".__uniq.", unless that dot starts the symbol. */
struct pk_text pk_data_symbol_name(struct pk_text symbol)
{
    static const char unique_mark[] = ".__uniq.";
    const char *mark = memmem(symbol.data, symbol.length, unique_mark, strlen(unique_mark));
    size_t start = mark ? (size_t)(mark - symbol.data) + strlen(unique_mark) : 0;
    const char *dot = memchr(symbol.data + start, '.', symbol.length - start);
    return dot && dot != symbol.data ? (struct pk_text){symbol.data, (size_t)(dot - symbol.data)}
                                     : symbol;
}

static uint64_t key_of(struct pk_datum datum)
{
    return datum.symbol ? (uintptr_t)datum.symbol : datum.hash;
}

static struct pk_accessed_datum *record_for(struct pk_data_accesses *data, struct pk_datum datum)
{
    struct pk_map *index = &data->sampled_index[datum.symbol != NULL];
    struct pk_accessed_datum *found = (struct pk_accessed_datum *)pk_map_get(index, key_of(datum));
    if (!found) {
        found = pk_arena_copy(&data->arena, &(struct pk_accessed_datum){datum}, 1, sizeof *found);
        if (!found || !PK_VEC_PUSH(&data->sampled, found) ||
            !pk_map_add(index, key_of(datum), found))
            return NULL;
    }
    return found;
}

static bool add_location(struct pk_data_accesses *data, struct pk_accessed_datum *to,
                         struct pk_data_location location)
{
    const uint64_t identity[] = {(uintptr_t)to, (uintptr_t)location.file, location.line};
    uint64_t key = pk_hash_bytes(identity, sizeof identity);
    if (pk_map_get(&data->location_index, key))
        return true;
    return pk_map_add(&data->location_index, key, to) && PK_VEC_PUSH(&to->locations, location);
}

/* With a namer, *name becomes that table's. False if memory runs out. */
static bool adopt(const struct pk_name **name, struct pk_namer *namer)
{
    if (!namer || !*name)
        return true;
    *name = pk_intern(namer, pk_name_text(*name));
    return *name != NULL;
}

bool pk_add_accesses(struct pk_data_accesses *data, const struct pk_accessed_datum *more,
                     struct pk_namer *namer)
{
    struct pk_datum datum = more->datum;
    struct pk_accessed_datum *record = adopt(&datum.symbol, namer) ? record_for(data, datum) : NULL;
    if (!record)
        return false;
    record->count = pk_saturating_sum(record->count, more->count);
    for (size_t i = 0; i < more->locations.count; i++) {
        struct pk_data_location location = more->locations.items[i];
        if (!adopt(&location.file, namer) || !add_location(data, record, location))
            return false;
    }
    return true;
}

bool pk_add_cold_datum(struct pk_data_accesses *data, struct pk_datum datum)
{
    struct pk_map *index = &data->cold_index[datum.symbol != NULL];
    if (pk_map_get(index, key_of(datum)))
        return true;
    if (!pk_map_add(index, key_of(datum), data))
        return false;
    if (datum.symbol)
        return PK_VEC_PUSH(&data->cold_symbols, datum.symbol);
    return PK_VEC_PUSH(&data->cold_hashes, datum.hash);
}

bool pk_data_accesses_add(struct pk_data_accesses *data, const struct pk_data_accesses *more,
                          struct pk_namer *namer)
{
    bool ok = true;
    for (size_t i = 0; ok && i < more->sampled.count; i++)
        ok = pk_add_accesses(data, more->sampled.items[i], namer);
    for (size_t i = 0; ok && i < more->cold_symbols.count; i++) {
        struct pk_datum datum = {.symbol = more->cold_symbols.items[i]};
        ok = adopt(&datum.symbol, namer) && pk_add_cold_datum(data, datum);
    }
    for (size_t i = 0; ok && i < more->cold_hashes.count; i++)
        ok = pk_add_cold_datum(data, (struct pk_datum){.hash = more->cold_hashes.items[i]});
    return ok;
}
