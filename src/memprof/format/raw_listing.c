/* raw_listing.c - a raw heap profile, with its segments, names and histograms. */
#include "io/yaml.h"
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

static void put_function(struct pk_sink *sink, const struct pk_heap_function *function,
                         const struct pk_heap_stacks *stacks)
{
    pk_putf(sink, "  -\n    FunctionGUID: %" PRIu64 "\n", function->id);
    if (function->allocations.count)
        pk_put_string(sink, "    AllocSites:\n");
    for (size_t i = 0; i < function->allocations.count; i++)
        put_allocation(sink, function->allocations.items[i], stacks);
    if (function->call_sites.count)
        pk_put_string(sink, "    CallSites:\n");
    for (size_t i = 0; i < function->call_sites.count; i++) {
        const struct pk_heap_stack *stack = function->call_sites.items[i]->stack;
        for (size_t j = 0; j < stack->depth; j++) {
            pk_put_string(sink, "    -\n");
            put_frame(sink, stacks->frames.items[stack->frames[j]]);
        }
    }
}

void pk_list_raw_heap(struct pk_sink *sink, const struct pk_heap_profile *profile,
                      const struct pk_heap_stacks *stacks)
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
    for (size_t i = 0; i < profile->functions.count; i++)
        put_function(sink, profile->functions.items[i], stacks);
}
