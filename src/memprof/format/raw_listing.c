/* raw_listing.c - a raw heap profile, with its segments, names and histograms. */
#include "io/yaml.h"
#include "memprof/format/listing.h"
#include "memprof/format/yaml_writer.h"
#include "object/object.h"

static void put_number(struct pk_sink *sink, const char *key, uint64_t number)
{
    pk_put_string(sink, "        ");
    pk_put_string(sink, key);
    pk_put_string(sink, ": ");
    pk_put_decimal(sink, number);
    pk_put_byte(sink, '\n');
}

static void put_frame(struct pk_sink *sink, const struct pk_heap_frame *frame)
{
    pk_put_string(sink, "      -\n");
    put_number(sink, "Function", frame->function);
    pk_put_string(sink, "        SymbolName: ");
    pk_yaml_symbol(sink, pk_text_of(frame->name ? frame->name : ""));
    put_number(sink, "LineOffset", frame->line_offset);
    put_number(sink, "Column", frame->column);
    put_number(sink, "Inline", frame->is_inlined);
}

static void put_allocation(struct pk_sink *sink, struct pk_allocation *allocation,
                           const struct pk_heap_stacks *stacks)
{
    pk_put_string(sink, "    -\n      Callstack:\n");
    for (size_t i = 0; i < allocation->stack->depth; i++)
        put_frame(sink, stacks->frames.items[allocation->stack->frames[i]]);
    pk_put_string(sink, "      MemInfoBlock:\n");
    for (unsigned field = PK_HEAP_FIRST_FIELD; field < PK_HEAP_END_OF_FIELDS; field++)
        put_number(sink, pk_heap_fields[field].name, pk_value_of(allocation, field));
    if (!allocation->nbuckets)
        return;
    pk_put_string(sink, "        AccessHistogramValues:");
    for (size_t i = 0; i < allocation->nbuckets; i++) {
        pk_put_byte(sink, ' ');
        pk_put_decimal(sink, pk_histogram_of(allocation)[i]);
    }
    pk_put_byte(sink, '\n');
}

static void put_guid(struct pk_sink *sink, const struct pk_heap_function *function)
{
    pk_putf(sink, "  -\n    FunctionGUID: %" PRIu64 "\n", function->id);
}

static void put_call_site(struct pk_sink *sink, const struct pk_heap_call_site *site,
                          const struct pk_heap_stacks *stacks)
{
    for (size_t i = 0; i < site->stack->depth; i++) {
        pk_put_string(sink, "    -\n");
        put_frame(sink, stacks->frames.items[site->stack->frames[i]]);
    }
}

bool pk_list_raw_heap(struct pk_sink *sink, const struct pk_heap_profile *profile,
                      const struct pk_heap_stacks *stacks, unsigned nthreads)
{
    size_t nallocations = 0;
    size_t nallocating = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        nallocations += profile->functions.items[i]->allocations.count;
        nallocating += profile->functions.items[i]->allocations.count > 0;
    }
    pk_putf(
        sink,
        "MemprofProfile:\n  Summary:\n    Version: %u\n    NumSegments: %zu\n"
        "    NumMibInfo: %zu\n    NumAllocFunctions: %zu\n    NumStackOffsets: %zu\n  Segments:\n",
        profile->version, profile->segments.count, nallocations, nallocating, profile->nraw_stacks);
    for (size_t i = 0; i < profile->segments.count; i++) {
        const struct pk_heap_segment *segment = &profile->segments.items[i];
        pk_putf(sink,
                "  -\n    BuildId: %s\n    Start: 0x%" PRIX64 "\n    End: 0x%" PRIX64
                "\n    Offset: 0x%" PRIX64 "\n",
                segment->build_id.length ? pk_build_id_text(segment->build_id).digits : "<None>",
                segment->start, segment->end, segment->bias);
    }
    pk_put_string(sink, "  Records:\n");
    const struct pk_heap_listing listing = {
        .put_heading = put_guid, .put_allocation = put_allocation, .put_call_site = put_call_site};
    return pk_list_heap_functions(sink, &listing, profile, stacks, nthreads);
}
