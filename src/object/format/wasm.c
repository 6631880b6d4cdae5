/*
 * wasm.c - WebAssembly modules and objects.
 *
 * Mappings are custom sections. Names must be in memory when the program runs, so they are a data
 * segment, which a later section names: "linking" in an object, and "name" in a module.
 */
#include "object/format/readers.h"

// clang-format off
enum {
    CUSTOM_SECTION = 0, DATA_SECTION = 11,
    LINKING_SEGMENT_INFO = 5, NAME_DATA_SEGMENTS = 9,
    SEGMENT_IS_PASSIVE = 1, SEGMENT_HAS_MEMORY = 2,
    OP_END = 0x0b, OP_GLOBAL_GET = 0x23, OP_I32_CONST = 0x41, OP_I64_CONST = 0x42,
};
// clang-format on

static const char *const section_names[PK_NROLES] = {
    [PK_ROLE_NAMES] = "__llvm_prf_names",
    [PK_ROLE_CORRELATION_NAMES] = "__llvm_covnames",
    [PK_ROLE_COVERAGE_UNITS] = "__llvm_covmap",
    [PK_ROLE_COVERAGE_RECORDS] = "__llvm_covfun",
};

struct reader {
    struct pk_object *object;
    struct pk_cursor c;
    PK_VEC(struct pk_object_section) segments;
};

static bool recognizes(const uint8_t *start)
{
    return memcmp(start, "\0asm", PK_OBJECT_MAGIC_NBYTES) == 0;
}

static struct pk_text read_name(struct pk_cursor *c)
{
    return pk_cursor_text(c, pk_cursor_uleb(c, "a name"), "a name");
}

/* A constant expression. Its other instructions are arithmetic, and have no operand. */
static void skip_address(struct pk_cursor *c)
{
    const char *field = "a data segment's address";
    for (uint8_t op = 0; op != OP_END && !c->err;) {
        op = pk_cursor_u8(c, field);
        if (op == OP_GLOBAL_GET || op == OP_I32_CONST || op == OP_I64_CONST)
            pk_cursor_sleb(c, field);
    }
}

static void read_segments(struct reader *r)
{
    const char *field = "a data segment";
    struct pk_cursor *c = &r->c;
    for (uint64_t left = pk_cursor_uleb(c, field); left && !c->err; left--) {
        uint64_t flags = pk_cursor_uleb(c, field);
        if (flags & SEGMENT_HAS_MEMORY)
            pk_cursor_uleb(c, field);
        if (!(flags & SEGMENT_IS_PASSIVE))
            skip_address(c);
        struct pk_object_section segment = {.nbytes = pk_cursor_uleb(c, field)};
        segment.offset = c->pos;
        if (!pk_cursor_take(c, segment.nbytes, 1, field))
            return;
        pk_cursor_allocated(c, PK_VEC_PUSH(&r->segments, segment));
    }
}

static void read_segment_names(struct reader *r, bool is_linking)
{
    const char *field = "the names of the data segments";
    struct pk_cursor *c = &r->c;
    uint64_t count = pk_cursor_uleb(c, field);
    for (uint64_t i = 0; i < count && !c->err; i++) {
        uint64_t index = is_linking ? i : pk_cursor_uleb(c, field);
        enum pk_section_role role = pk_role_of_name(r->object, read_name(c));
        if (is_linking) {
            pk_cursor_uleb(c, field); /* alignment */
            pk_cursor_uleb(c, field); /* flags */
        }
        if (index < r->segments.count)
            r->segments.items[index].role = role;
    }
}

static void read_custom_section(struct reader *r)
{
    struct pk_cursor *c = &r->c;
    struct pk_text name = read_name(c);
    pk_add_section(r->object, c,
                   (struct pk_object_section){.role = pk_role_of_name(r->object, name),
                                              .offset = c->pos,
                                              .nbytes = c->end - c->pos});
    bool is_linking = pk_text_is(name, "linking");
    if (is_linking)
        pk_cursor_uleb(c, "the linking section's version");
    else if (pk_text_is(name, "build_id"))
        r->object->build_id = read_name(c);
    while ((is_linking || pk_text_is(name, "name")) && pk_cursor_has_more(c)) {
        uint8_t type = pk_cursor_u8(c, "a subsection");
        size_t outer_end = pk_cursor_enter(c, pk_cursor_uleb(c, "a subsection"), "a subsection");
        if (type == (is_linking ? LINKING_SEGMENT_INFO : NAME_DATA_SEGMENTS))
            read_segment_names(r, is_linking);
        pk_cursor_leave(c, outer_end);
    }
}

static struct pk_error *read_headers(struct pk_object *object)
{
    struct reader r = {.object = object, .c = pk_object_cursor(&object->file)};
    struct pk_cursor *c = &r.c;
    pk_cursor_take(c, 2, 4, "the module's header");
    while (pk_cursor_has_more(c)) {
        uint8_t type = pk_cursor_u8(c, "a section");
        size_t outer_end = pk_cursor_enter(c, pk_cursor_uleb(c, "a section"), "a section");
        if (type == CUSTOM_SECTION)
            read_custom_section(&r);
        else if (type == DATA_SECTION)
            read_segments(&r);
        pk_cursor_leave(c, outer_end);
    }
    for (size_t i = 0; i < r.segments.count; i++)
        pk_add_section(object, c, r.segments.items[i]);
    free(r.segments.items);
    return c->err;
}

const struct pk_object_format pk_wasm_format = {
    .name = "Wasm",
    .recognizes = recognizes,
    .section_names = section_names,
    .read_headers = read_headers,
};
