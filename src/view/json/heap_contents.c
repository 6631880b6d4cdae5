/* heap_contents.c - heap profiles as JSON. Stacks refer to one table of frames, as in the files. */
#include "view/json/contents.h"

static void put_stack(struct pk_json *json, const struct pk_heap_stack *stack)
{
    pk_json_open(json, "stack", '[');
    for (size_t i = stack->depth; i-- > 0;)
        pk_json_number(json, NULL, stack->frames[i]);
    pk_json_close(json, ']');
}

static void put_allocation(struct pk_json *json, struct pk_allocation *allocation)
{
    pk_json_open(json, NULL, '{');
    put_stack(json, allocation->stack);
    pk_json_open(json, "fields", '{');
    const uint64_t *value = allocation->values;
    for (uint32_t schema = allocation->schema; schema;)
        pk_json_count(json, pk_heap_fields[pk_take_field(&schema)].name, *value++);
    pk_json_close(json, '}');
    pk_json_open(json, "histogram", '[');
    for (size_t i = 0; i < allocation->nbuckets; i++)
        pk_json_count(json, NULL, pk_histogram_of(allocation)[i]);
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

static void put_function(struct pk_json *json, const struct pk_heap_function *function,
                         const struct pk_name *name)
{
    pk_json_open(json, NULL, '{');
    pk_json_function(json, name, function->id);
    pk_json_open(json, "allocations", '[');
    for (size_t i = 0; i < function->allocations.count; i++)
        put_allocation(json, function->allocations.items[i]);
    pk_json_close(json, ']');
    pk_json_open(json, "call_sites", '[');
    for (size_t i = 0; i < function->call_sites.count; i++) {
        const struct pk_heap_call_site *site = function->call_sites.items[i];
        pk_json_open(json, NULL, '{');
        put_stack(json, site->stack);
        pk_json_open(json, "callees", '[');
        for (size_t j = 0; j < site->callees.count; j++)
            pk_json_hash(json, NULL, site->callees.items[j]);
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

static void open_datum(struct pk_json *json, struct pk_datum datum, uint64_t count)
{
    pk_json_open(json, NULL, '{');
    if (datum.symbol)
        pk_json_string(json, "symbol", pk_name_text(datum.symbol));
    else
        pk_json_hash(json, "hash", datum.hash);
    pk_json_count(json, "count", count);
    pk_json_open(json, "locations", '[');
}

static void close_datum(struct pk_json *json)
{
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

static void put_data_accesses(struct pk_json *json, const struct pk_data_accesses *data)
{
    pk_json_open(json, "data_accesses", '[');
    for (size_t i = 0; i < data->sampled.count; i++) {
        const struct pk_accessed_datum *record = data->sampled.items[i];
        open_datum(json, record->datum, record->count);
        for (size_t j = 0; j < record->locations.count; j++) {
            pk_json_open(json, NULL, '{');
            pk_json_string(json, "file", pk_name_text(record->locations.items[j].file));
            pk_json_number(json, "line", record->locations.items[j].line);
            pk_json_close(json, '}');
        }
        close_datum(json);
    }
    for (size_t i = 0, nsymbols = data->cold_symbols.count; i < nsymbols + data->cold_hashes.count;
         i++) {
        open_datum(json,
                   i < nsymbols ? (struct pk_datum){data->cold_symbols.items[i]}
                                : (struct pk_datum){.hash = data->cold_hashes.items[i - nsymbols]},
                   0);
        close_datum(json);
    }
    pk_json_close(json, ']');
}

void pk_put_heap_as_json(struct pk_sink *sink, const struct pk_heap_profile *profile,
                         const struct pk_heap_stacks *stacks, const struct pk_map *names,
                         const char *name_part)
{
    struct pk_json json = pk_begin_document(sink, "show", PK_KIND_HEAP);
    pk_json_traits(&json, (struct pk_traits){0});
    pk_json_open(&json, "frames", '[');
    for (size_t i = 0; i < stacks->frames.count; i++) {
        const struct pk_heap_frame *frame = stacks->frames.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_function(&json, pk_map_get(names, frame->function), frame->function);
        pk_json_location(&json, (uint64_t)frame->line_offset << 32 | frame->column, "column");
        pk_json_flag(&json, "inlined", frame->is_inlined);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_json_open(&json, "functions", '[');
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct pk_name *name = pk_map_get(names, profile->functions.items[i]->id);
        if (pk_name_holds(name, name_part))
            put_function(&json, profile->functions.items[i], name);
    }
    pk_json_close(&json, ']');
    put_data_accesses(&json, &profile->data);
    pk_end_document(&json);
}
