/*
 * pprof.c - pprof's protocol buffer.
 *
 * A location is a function and a line in it: its line in the file if the binary was given, and
 * otherwise counted from the function's first. A stack's innermost location has line 0, since a
 * function's weight is not divided among its lines.
 */
#include "analysis/outline/sources.h"
#include "io/deflate.h"
#include "view/hot/export.h"
#include "view/hot/heading.h"
#include "view/hot/labels.h"

/* Field numbers, from profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    ANY_ID = 1,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
    FUNCTION_FIRST_LINE = 5,
};

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, WIRE_NBITS = 3, THE_MAPPING = 1 };

struct writer {
    struct pk_sink profile, message, inner;
    struct pk_labels labels;
    uint64_t nstrings;
    struct pk_map locations; /* by function and line: the id */
    struct pk_arena arena;
    bool *is_written; /* by function */
    bool out_of_memory;
};

static void put_number(struct pk_sink *sink, unsigned field, uint64_t number)
{
    pk_put_uleb(sink, field << WIRE_NBITS | WIRE_NUMBER);
    pk_put_uleb(sink, number);
}

/* Empties part for its next use. */
static void put_part(struct pk_sink *sink, unsigned field, struct pk_sink *part)
{
    pk_put_uleb(sink, field << WIRE_NBITS | WIRE_BYTES);
    pk_put_uleb(sink, part->used);
    pk_put(sink, part->buffer, part->used);
    part->used = 0;
}

/* A protocol buffer's strings must be UTF-8, and pprof prints them as they are. */
static uint64_t add_string(struct writer *w, struct pk_text text)
{
    pk_put_visibly(&w->inner, text);
    put_part(&w->profile, PROFILE_STRING, &w->inner);
    return w->nstrings++;
}

static void add_type(struct writer *w, const char *name, const char *unit)
{
    put_number(&w->message, TYPE_NAME, add_string(w, pk_text_of(name)));
    put_number(&w->message, TYPE_UNIT, add_string(w, pk_text_of(unit)));
    put_part(&w->profile, PROFILE_SAMPLE_TYPE, &w->message);
}

static void add_function(struct writer *w, const struct pk_outline_function *function)
{
    put_number(&w->message, ANY_ID, function->number + 1);
    put_number(&w->message, FUNCTION_NAME,
               add_string(w, pk_label_for(&w->labels, function)->whole));
    if (function->name)
        put_number(&w->message, FUNCTION_SYSTEM_NAME, add_string(w, pk_name_text(function->name)));
    if (pk_file_of(function)) {
        put_number(&w->message, FUNCTION_FILE, add_string(w, pk_name_text(pk_file_of(function))));
        put_number(&w->message, FUNCTION_FIRST_LINE, function->source->first_line);
    }
    put_part(&w->profile, PROFILE_FUNCTION, &w->message);
    w->is_written[function->number] = true;
}

static uint64_t location_of(struct writer *w, const struct pk_outline_function *function,
                            uint32_t line)
{
    uint64_t key = (uint64_t)function->number << 32 | line;
    const uint64_t *known = pk_map_get(&w->locations, key);
    if (known)
        return *known;
    if (!w->is_written[function->number])
        add_function(w, function);
    uint64_t id = w->locations.count + 1;
    known = pk_arena_copy(&w->arena, &id, 1, sizeof id);
    w->out_of_memory |= !known || !pk_map_add(&w->locations, key, known);
    put_number(&w->message, ANY_ID, id);
    put_number(&w->message, LOCATION_MAPPING, THE_MAPPING);
    put_number(&w->inner, LINE_FUNCTION, function->number + 1);
    put_number(&w->inner, LINE_NUMBER, line);
    put_part(&w->message, LOCATION_LINE, &w->inner);
    put_part(&w->profile, PROFILE_LOCATION, &w->message);
    return id;
}

/* To pprof, 0 is no line. */
static uint32_t line_of_call(const struct pk_outline *outline, const struct pk_branch *branch)
{
    const struct pk_outline_function *caller = branch->parent->function;
    struct pk_source_place place =
        pk_source_place_of(pk_site_kind_of(outline), caller, branch->site);
    return pk_file_of(caller) ? place.line : (uint32_t)PK_MAX(place.number, 0);
}

/* callers has, for each branch, the location of its call. */
static void add_sample(struct writer *w, const struct pk_branch *leaf, const uint64_t *callers,
                       bool is_heap)
{
    uint64_t own = location_of(w, leaf->function, 0);
    pk_put_uleb(&w->inner, own);
    for (const struct pk_branch *at = leaf; at->parent->function; at = at->parent)
        pk_put_uleb(&w->inner, callers[at->number]);
    put_part(&w->message, SAMPLE_LOCATIONS, &w->inner);
    if (is_heap) {
        pk_put_uleb(&w->inner, PK_MIN(leaf->self.nallocations, INT64_MAX));
        pk_put_uleb(&w->inner, PK_MIN(leaf->self.lifetime, INT64_MAX));
    }
    pk_put_uleb(&w->inner, leaf->self.count);
    put_part(&w->message, SAMPLE_VALUES, &w->inner);
    put_part(&w->profile, PROFILE_SAMPLE, &w->message);
}

/* pprof shows the last type of value by default. */
static void add_preamble(struct writer *w, const struct pk_outline *outline)
{
    add_string(w, pk_text_of(""));
    if (outline->kind == PK_KIND_HEAP) {
        add_type(w, "alloc_objects", "count");
        add_type(w, "lifetime", "milliseconds");
        add_type(w, "alloc_space", "bytes");
    } else {
        add_type(w, pk_unit_of(outline), "count");
    }
    put_number(&w->message, ANY_ID, THE_MAPPING);
    put_number(&w->message, MAPPING_HAS_FUNCTIONS, true);
    put_part(&w->profile, PROFILE_MAPPING, &w->message);
}

bool pk_put_pprof(struct pk_sink *sink, const struct pk_outline *outline)
{
    const struct pk_call_tree *tree = &outline->tree;
    struct writer w = {PK_MEMORY_SINK, PK_MEMORY_SINK, PK_MEMORY_SINK};
    uint64_t *callers = pk_arena_array(&w.arena, tree->branches.count, sizeof *callers);
    w.is_written = pk_arena_zeros(&w.arena, outline->functions.count, sizeof *w.is_written);
    bool ok = callers && w.is_written && pk_label_outline(&w.labels, outline);
    add_preamble(&w, outline);
    for (size_t i = 1; ok && i < tree->branches.count; i++) {
        const struct pk_branch *branch = tree->branches.items[i];
        if (!branch->total.count && !branch->total.nallocations)
            continue;
        if (branch->parent->function)
            callers[i] = location_of(&w, branch->parent->function, line_of_call(outline, branch));
        if (branch->self.count || branch->self.nallocations)
            add_sample(&w, branch, callers, outline->kind == PK_KIND_HEAP);
    }
    ok = ok && !w.out_of_memory && !w.profile.errnum && !w.message.errnum && !w.inner.errnum &&
         pk_put_gzipped(sink, w.profile.buffer, w.profile.used);
    pk_sink_free(&w.profile);
    pk_sink_free(&w.message);
    pk_sink_free(&w.inner);
    pk_labels_free(&w.labels);
    pk_map_free(&w.locations);
    pk_arena_free(&w.arena);
    return ok;
}
