#include "memprof/format/yaml_writer.h"

#include "base/sort.h"
#include "io/yaml.h"
#include "memprof/format/listing.h"

static void put_summary(struct pk_sink *sink, const struct pk_heap_summary *summary)
{
    pk_putf(sink,
            "---\n# MemProfSummary:\n"
            "#   Total contexts: %" PRIu64 "\n"
            "#   Total cold contexts: %" PRIu64 "\n"
            "#   Total hot contexts: %" PRIu64 "\n"
            "#   Maximum cold context total size: %" PRIu64 "\n"
            "#   Maximum warm context total size: %" PRIu64 "\n"
            "#   Maximum hot context total size: %" PRIu64 "\n",
            summary->ncontexts, summary->ncold, summary->nhot, summary->max_cold_nbytes,
            summary->max_warm_nbytes, summary->max_hot_nbytes);
}

/* By hand, since every frame has one and printf() is slow. */
static void put_id(struct pk_sink *sink, uint64_t id)
{
    char digits[sizeof id * 2];
    size_t start = sizeof digits;
    do
        digits[--start] = "0123456789abcdef"[id % 16];
    while (id /= 16);
    pk_put_string(sink, "0x");
    pk_put(sink, digits + start, sizeof digits - start);
}

static void put_frame(struct pk_sink *sink, const struct pk_heap_frame *frame)
{
    uint64_t line_start = pk_sink_offset(sink);
    pk_put_string(sink, "          - ");
    struct pk_yaml_flow flow = pk_yaml_open(sink, line_start, '{');
    pk_yaml_next(&flow);
    pk_put_string(sink, "Function: ");
    put_id(sink, frame->function);
    pk_yaml_next(&flow);
    pk_put_string(sink, "LineOffset: ");
    pk_put_decimal(sink, frame->line_offset);
    pk_yaml_next(&flow);
    pk_put_string(sink, "Column: ");
    pk_put_decimal(sink, frame->column);
    pk_yaml_next(&flow);
    pk_put_string(sink, frame->is_inlined ? "IsInlineFrame: true }\n" : "IsInlineFrame: false }\n");
}

/* Starts a block of items under a key. With none, the value is the brackets. */
static void put_heading(struct pk_sink *sink, const char *lead, const char *key, bool has_items,
                        const char *brackets)
{
    if (has_items) {
        pk_put_string(sink, lead);
        pk_put_string(sink, key);
    } else {
        pk_yaml_key(sink, lead, key);
    }
    pk_put_string(sink, has_items ? ":" : brackets);
    pk_put_byte(sink, '\n');
}

static void put_stack(struct pk_sink *sink, const char *key, const struct pk_heap_stack *stack,
                      const struct pk_heap_stacks *stacks)
{
    put_heading(sink, "      - ", key, stack->depth, "[]");
    for (size_t i = 0; i < stack->depth; i++)
        put_frame(sink, stacks->frames.items[stack->frames[i]]);
}

static void put_numbers(struct pk_sink *sink, const char *lead, const char *key,
                        const uint64_t *numbers, size_t count,
                        void (*put)(struct pk_sink *, uint64_t))
{
    if (!count)
        return;
    uint64_t line_start = pk_sink_offset(sink);
    pk_yaml_key(sink, lead, key);
    struct pk_yaml_flow flow = pk_yaml_open(sink, line_start, '[');
    for (size_t i = 0; i < count; i++) {
        pk_yaml_next(&flow);
        put(sink, numbers[i]);
    }
    pk_put_string(sink, " ]\n");
}

static void put_guid(struct pk_sink *sink, const struct pk_heap_function *function)
{
    pk_yaml_key(sink, "  - ", "GUID");
    put_id(sink, function->id);
    pk_put_byte(sink, '\n');
}

static void put_allocation(struct pk_sink *sink, struct pk_allocation *allocation,
                           const struct pk_heap_stacks *stacks)
{
    put_stack(sink, "Callstack", allocation->stack, stacks);
    put_heading(sink, "        ", "MemInfoBlock", allocation->schema, "{}");
    const uint64_t *value = allocation->values;
    for (uint32_t schema = allocation->schema; schema;)
        pk_yaml_number(sink, "          ", pk_heap_fields[pk_take_field(&schema)].name, *value++);
}

static void put_call_site(struct pk_sink *sink, const struct pk_heap_call_site *site,
                          const struct pk_heap_stacks *stacks)
{
    put_stack(sink, "Frames", site->stack, stacks);
    put_numbers(sink, "        ", "CalleeGuids", site->callees.items, site->callees.count, put_id);
}

static void put_accessed_datum(struct pk_sink *sink, const struct pk_accessed_datum *record)
{
    if (record->datum.symbol) {
        pk_yaml_key(sink, "    - ", "Symbol");
        pk_yaml_text(sink, pk_name_text(record->datum.symbol));
    } else {
        pk_yaml_number(sink, "    - ", "Hash", record->datum.hash);
    }
    pk_yaml_number(sink, "      ", "AccessCount", record->count);
    if (record->locations.count)
        pk_put_string(sink, "      Locations:\n");
    for (size_t i = 0; i < record->locations.count; i++) {
        pk_yaml_key(sink, "        - ", "FileName");
        pk_yaml_text(sink, pk_name_text(record->locations.items[i].file));
        pk_yaml_number(sink, "          ", "Line", record->locations.items[i].line);
    }
}

static bool put_sampled(struct pk_sink *sink, const struct pk_data_accesses *data,
                        struct pk_arena *arena)
{
    struct pk_keyed *by_count = pk_arena_array(arena, data->sampled.count, sizeof *by_count);
    for (size_t i = 0; by_count && i < data->sampled.count; i++)
        by_count[i] = (struct pk_keyed){.key = ~data->sampled.items[i]->count,
                                        .pointer = data->sampled.items[i]};
    if (!by_count || !pk_sort_keyed(by_count, data->sampled.count))
        return false;
    if (data->sampled.count)
        pk_put_string(sink, "  SampledRecords:\n");
    for (size_t i = 0; i < data->sampled.count; i++)
        put_accessed_datum(sink, by_count[i].pointer);
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    return PK_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool put_cold(struct pk_sink *sink, const struct pk_data_accesses *data,
                     struct pk_arena *arena)
{
    size_t nsymbols = data->cold_symbols.count;
    size_t nhashes = data->cold_hashes.count;
    struct pk_name **symbols =
        pk_arena_copy(arena, data->cold_symbols.items, nsymbols, sizeof(void *));
    uint64_t *hashes = pk_arena_copy(arena, data->cold_hashes.items, nhashes, sizeof *hashes);
    if (!symbols || !hashes || !pk_sort_names(symbols, nsymbols))
        return false;
    qsort(hashes, nhashes, sizeof *hashes, compare_numbers);
    if (nsymbols)
        pk_put_string(sink, "  KnownColdSymbols:\n");
    for (size_t i = 0; i < nsymbols; i++) {
        pk_put_string(sink, "    - ");
        pk_yaml_text(sink, pk_name_text(symbols[i]));
    }
    put_numbers(sink, "  ", "KnownColdStrHashes", hashes, nhashes, pk_put_decimal);
    return true;
}

bool pk_list_heap(struct pk_sink *sink, const struct pk_heap_profile *profile,
                  const struct pk_heap_stacks *stacks, const struct pk_heap_thresholds *thresholds,
                  unsigned nthreads)
{
    bool is_raw = profile->encoding == PK_HEAP_RAW;
    struct pk_heap_summary summary = profile->summary;
    if (!profile->has_summary &&
        !pk_heap_summarize(profile, thresholds, is_raw ? NULL : stacks, nthreads, &summary))
        return false;
    put_summary(sink, &summary);
    if (is_raw)
        return pk_list_raw_heap(sink, profile, stacks, nthreads);
    bool has_data = pk_has_data_accesses(&profile->data);
    if (has_data)
        pk_putf(sink,
                "#   Num hot symbols and string literals: %zu\n"
                "#   Num known cold symbols: %zu\n"
                "#   Num known cold string literals: %zu\n",
                profile->data.sampled.count, profile->data.cold_symbols.count,
                profile->data.cold_hashes.count);
    pk_put_string(sink, "---\n");
    if (profile->functions.count)
        pk_put_string(sink, "HeapProfileRecords:\n");
    else if (!has_data)
        pk_put_string(sink, "{}\n");
    const struct pk_heap_listing listing = {
        .put_heading = put_guid, .put_allocation = put_allocation, .put_call_site = put_call_site};
    if (!pk_list_heap_functions(sink, &listing, profile, stacks, nthreads))
        return false;
    if (has_data)
        pk_put_string(sink, "DataAccessProfiles:\n");
    struct pk_arena arena = {0};
    bool ok = put_sampled(sink, &profile->data, &arena) && put_cold(sink, &profile->data, &arena);
    pk_arena_free(&arena);
    pk_put_string(sink, "...\n");
    return ok;
}
