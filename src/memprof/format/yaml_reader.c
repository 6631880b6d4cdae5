/*
 * yaml_reader.c - the form in which people write heap profiles, and "show" lists them.
 *
 * A function reads each kind of map, from read_document() down. It lists the map's keys, with an
 * enum in the same order, and loops over them as they come.
 */
#include "memprof/format/read.h"
#include "memprof/format/yaml_events.h"
#include "memprof/wording.h"

enum { MAX_HELD_NBYTES = 8 << 20 }; /* since pages are let go once they are parsed */

struct reader {
    struct pk_yaml_reader y;
    const struct pk_heap_reader *tables;
    struct pk_stack_adder adder;
    struct pk_arena allocations;
    struct pk_heap_profile *profile;
    const char *field_names[PK_HEAP_END_OF_FIELDS];
    pk_frame_numbers frames;
};

/* A function is given by its name, or by its id in hexadecimal. name may be NULL. */
static uint64_t read_function_id(struct reader *r, struct pk_text *name)
{
    struct pk_text text = pk_yaml_take_text(&r->y);
    struct pk_text digits = text;
    uint64_t id = 0;
    if (pk_take_prefix(&digits, "0x") || pk_take_prefix(&digits, "0X")) {
        if (!pk_take_hex(&digits, &id) || digits.length)
            pk_yaml_fail(&r->y, "invalid hex64 number '%.*s'", PK_TEXT_EXCERPT(text));
        return id;
    }
    /* A decimal id would pass for a name, and be hashed. */
    while (pk_take_digits(&digits, &id))
        continue;
    if (!digits.length)
        pk_yaml_fail(&r->y, "use a hexadecimal GUID or a function instead of '%.*s'",
                     PK_TEXT_EXCERPT(text));
    text = pk_heap_function_name(text);
    const struct pk_name *kept = name ? pk_intern(r->tables->namer, text) : NULL;
    if (name && pk_yaml_allocated(&r->y, kept))
        *name = pk_name_text(kept);
    return pk_md5(text);
}

static void read_frame(struct reader *r)
{
    enum { FUNCTION, LINE_OFFSET, COLUMN, IS_INLINED, ALL_KEYS = 0xf };
    static const char *const keys[] = {"Function", "LineOffset", "Column", "IsInlineFrame", NULL};
    struct pk_heap_frame frame = {0};
    struct pk_text name = {""};
    for (struct pk_yaml_map map = {keys, ALL_KEYS, "a frame"}; pk_yaml_next_key(&r->y, &map);) {
        if (map.key == FUNCTION)
            frame.function = read_function_id(r, &name);
        else if (map.key == IS_INLINED)
            frame.is_inlined = pk_yaml_take_truth(&r->y);
        else if (map.key == COLUMN)
            frame.column = (uint32_t)pk_yaml_take_number(&r->y, UINT32_MAX);
        else
            frame.line_offset = (uint32_t)pk_yaml_take_number(&r->y, UINT32_MAX);
    }
    if (r->frames.count == PK_MAX_STACK_DEPTH)
        pk_yaml_fail(&r->y, "a stack passes the limit of %d frames", PK_MAX_STACK_DEPTH);
    const struct pk_heap_frame *kept = pk_intern_frame(&r->adder, frame, name);
    pk_yaml_allocated(&r->y, kept && PK_VEC_PUSH(&r->frames, kept->number));
}

static const struct pk_heap_stack *read_stack(struct reader *r)
{
    r->frames.count = 0;
    for (bool in_list = false; pk_yaml_next_item(&r->y, &in_list);)
        read_frame(r);
    const struct pk_heap_stack *stack = pk_intern_stack(&r->adder, &r->frames);
    pk_yaml_allocated(&r->y, stack != NULL);
    return stack;
}

/* Returns the schema. */
static uint32_t read_values(struct reader *r, struct pk_heap_values *values)
{
    struct pk_yaml_map map = {r->field_names, 0, "a MemInfoBlock"};
    while (pk_yaml_next_key(&r->y, &map)) {
        unsigned field = PK_HEAP_FIRST_FIELD + map.key;
        values->of[field] = pk_yaml_take_number(&r->y, pk_field_limit(field));
    }
    return map.seen << PK_HEAP_FIRST_FIELD & PK_FULL_SCHEMA;
}

static void read_allocation(struct reader *r, struct pk_heap_function *function)
{
    enum { STACK, VALUES };
    static const char *const keys[] = {"Callstack", "MemInfoBlock", NULL};
    const struct pk_heap_stack *stack = NULL;
    struct pk_heap_values values = {{0}};
    uint32_t schema = 0;
    for (struct pk_yaml_map map = {keys, 1 << STACK | 1 << VALUES, "an allocation site"};
         pk_yaml_next_key(&r->y, &map);) {
        if (map.key == STACK)
            stack = read_stack(r);
        else
            schema = read_values(r, &values);
    }
    struct pk_allocation *made = pk_new_allocation(&r->allocations, stack, schema, &values, 0);
    pk_yaml_allocated(&r->y, made && PK_VEC_PUSH(&function->allocations, made));
    r->profile->schema |= schema;
    pk_note_schema(r->profile, schema);
}

static void read_call_site(struct reader *r, struct pk_heap_function *function)
{
    enum { STACK, CALLEES };
    static const char *const keys[] = {"Frames", "CalleeGuids", NULL};
    struct pk_heap_call_site *site = pk_add_heap_call_site(&r->profile->arena, function, NULL);
    pk_yaml_allocated(&r->y, site != NULL);
    if (!site)
        return;
    for (struct pk_yaml_map map = {keys, 1 << STACK, "a call site"};
         pk_yaml_next_key(&r->y, &map);) {
        if (map.key == STACK)
            site->stack = read_stack(r);
        for (bool in_list = false; map.key == CALLEES && pk_yaml_next_item(&r->y, &in_list);) {
            uint64_t callee = read_function_id(r, NULL);
            pk_yaml_allocated(&r->y, pk_add_callee(function, site, callee));
        }
    }
}

/* Its id may come last, so it is read apart from the profile's list. */
static void read_function(struct reader *r)
{
    enum { ID, ALLOCATIONS, CALL_SITES };
    static const char *const keys[] = {"GUID", "AllocSites", "CallSites", NULL};
    struct pk_heap_function read = {0};
    for (struct pk_yaml_map map = {keys, 1 << ID, "a record"}; pk_yaml_next_key(&r->y, &map);) {
        if (map.key == ID)
            read.id = read_function_id(r, NULL);
        for (bool in_list = false; map.key != ID && pk_yaml_next_item(&r->y, &in_list);)
            (map.key == ALLOCATIONS ? read_allocation : read_call_site)(r, &read);
    }
    struct pk_heap_function *function = pk_heap_function(r->profile, read.id);
    pk_yaml_allocated(&r->y, function && pk_move_entries(function, &read));
    pk_heap_function_free(&read);
}

static const struct pk_name *read_name(struct reader *r, bool is_symbol)
{
    struct pk_text text = pk_yaml_take_text(&r->y);
    if (memchr(text.data, 1, text.length))
        pk_yaml_fail(&r->y, "a name holds the byte 1, which separates names in an indexed file");
    const struct pk_name *name =
        pk_intern(r->tables->namer, is_symbol ? pk_data_symbol_name(text) : text);
    pk_yaml_allocated(&r->y, name != NULL);
    return name;
}

static struct pk_data_location read_location(struct reader *r)
{
    enum { FILE_NAME, LINE };
    static const char *const keys[] = {"FileName", "Line", NULL};
    struct pk_data_location location = {pk_intern(r->tables->namer, pk_text_of(""))};
    pk_yaml_allocated(&r->y, location.file != NULL);
    for (struct pk_yaml_map map = {keys, 0, "a location"}; pk_yaml_next_key(&r->y, &map);) {
        if (map.key == FILE_NAME)
            location.file = read_name(r, false);
        else
            location.line = (uint32_t)pk_yaml_take_number(&r->y, UINT32_MAX);
    }
    return location;
}

static void read_sampled_datum(struct reader *r)
{
    enum { SYMBOL, HASH, COUNT, LOCATIONS };
    static const char *const keys[] = {"Symbol", "Hash", "AccessCount", "Locations", NULL};
    struct pk_accessed_datum read = {0};
    for (struct pk_yaml_map map = {keys, 1 << COUNT, "a sampled record"};
         pk_yaml_next_key(&r->y, &map);) {
        if (map.key == SYMBOL)
            read.datum.symbol = read_name(r, true);
        else if (map.key == HASH)
            read.datum.hash = pk_yaml_take_number(&r->y, UINT64_MAX);
        else if (map.key == COUNT)
            read.count = pk_yaml_take_number(&r->y, UINT64_MAX);
        for (bool in_list = false; map.key == LOCATIONS && pk_yaml_next_item(&r->y, &in_list);) {
            struct pk_data_location location = read_location(r);
            pk_yaml_allocated(&r->y, PK_VEC_PUSH(&read.locations, location));
        }
    }
    if (read.datum.symbol && !read.datum.symbol->length)
        read.datum.symbol = NULL;
    if (!r->y.err)
        pk_yaml_allocated(&r->y, pk_add_accesses(&r->profile->data, &read, NULL));
    free(read.locations.items);
}

static void read_cold_datum(struct reader *r, bool is_symbol)
{
    struct pk_datum datum = {0};
    if (is_symbol)
        datum.symbol = read_name(r, true);
    else
        datum.hash = pk_yaml_take_number(&r->y, UINT64_MAX);
    if (datum.symbol && !datum.symbol->length)
        pk_yaml_fail(&r->y, "Empty symbol name");
    pk_yaml_allocated(&r->y, pk_add_cold_datum(&r->profile->data, datum));
}

static void read_data_accesses(struct reader *r)
{
    enum { SAMPLED, COLD_SYMBOLS, COLD_HASHES };
    static const char *const keys[] = {"SampledRecords", "KnownColdSymbols", "KnownColdStrHashes",
                                       NULL};
    for (struct pk_yaml_map map = {keys, 0, "DataAccessProfiles"}; pk_yaml_next_key(&r->y, &map);) {
        for (bool in_list = false; pk_yaml_next_item(&r->y, &in_list);) {
            if (map.key == SAMPLED)
                read_sampled_datum(r);
            else
                read_cold_datum(r, map.key == COLD_SYMBOLS);
        }
    }
}

static void read_document(struct reader *r)
{
    enum { FUNCTIONS, DATA_ACCESSES };
    static const char *const keys[] = {"HeapProfileRecords", "DataAccessProfiles", NULL};
    for (struct pk_yaml_map map = {keys, 0, "a MemProf profile"}; pk_yaml_next_key(&r->y, &map);) {
        if (map.key == DATA_ACCESSES)
            read_data_accesses(r);
        for (bool in_list = false; map.key == FUNCTIONS && pk_yaml_next_item(&r->y, &in_list);)
            read_function(r);
    }
}

struct pk_error *pk_read_yaml_heap(const struct pk_heap_reader *reader, const struct pk_file *file,
                                   struct pk_heap_profile *profile)
{
    struct reader r = {.tables = reader,
                       .adder = pk_stack_adder_of(reader->stacks),
                       .allocations = {.lender = reader->lender},
                       .profile = profile};
    for (unsigned field = PK_HEAP_FIRST_FIELD; field < PK_HEAP_END_OF_FIELDS; field++)
        r.field_names[field - PK_HEAP_FIRST_FIELD] = pk_heap_fields[field].name;
    profile->encoding = PK_HEAP_YAML;
    size_t held = PK_MIN(file->size, MAX_HELD_NBYTES);
    pk_admit(reader->admission, held);
    pk_yaml_start(&r.y, file);
    while (pk_yaml_next_document(&r.y))
        read_document(&r);
    free(r.frames.items);
    struct pk_error *err = pk_yaml_close(&r.y);
    pk_leave(reader->admission, held, file);
    if (err || profile->functions.count || pk_has_data_accesses(&profile->data))
        return err;
    return pk_errorf(PK_ERR_MALFORMED,
                     "%s: " PK_SAY_HEAP_EMPTY " It has neither HeapProfileRecords nor "
                     "DataAccessProfiles (line 1)",
                     file->path);
}
