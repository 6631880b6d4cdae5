/*
 * covmapping.c - the container that people attach to bug reports, in the place of a binary.
 *
 * After a magic number and a version come the names' size and address, the names, the units and the
 * records. The last two each start at a multiple of 8.
 */
#include "object/format/readers.h"

enum { UNIT_HEADER_NBYTES = 16, FIRST_STORED_VERSION_WITH_RECORDS = 3, SIZED_VERSION = 1 };

static const char *const section_names[PK_NROLES] = {
    [PK_ROLE_NAMES] = "the names",
    [PK_ROLE_COVERAGE_UNITS] = "the mappings",
    [PK_ROLE_COVERAGE_RECORDS] = "the function records",
};

static bool recognizes(const uint8_t *start)
{
    return memcmp(start, "llvm", PK_OBJECT_MAGIC_NBYTES) == 0;
}

static void take_section(struct pk_object *object, struct pk_cursor *c,
                         struct pk_object_section section)
{
    section.offset = c->pos;
    pk_cursor_take(c, section.nbytes, 1, section_names[section.role]);
    pk_add_section(object, c, section);
}

/* The first container does not store it, but holds either one unit or no section of records. */
static uint64_t infer_units_nbytes(struct pk_cursor *c)
{
    size_t start = c->pos;
    const uint8_t *header = pk_cursor_take(c, 1, UNIT_HEADER_NBYTES, "the mappings");
    c->pos = start;
    if (!header || pk_load32(header + 12, false) < FIRST_STORED_VERSION_WITH_RECORDS)
        return c->end - start;
    return UNIT_HEADER_NBYTES + (uint64_t)pk_load32(header + 4, false);
}

static void align(struct pk_cursor *c)
{
    c->pos = PK_MIN(c->pos + pk_padding8(c->pos), c->end);
}

static struct pk_error *read_headers(struct pk_object *object)
{
    const char *field = "the container's header";
    struct pk_cursor c = pk_object_cursor(&object->file);
    object->is_64 = true;
    const uint8_t *header = pk_cursor_take(&c, 2, 8, field);
    if (!header)
        return c.err;
    bool is_sized = pk_load_le64(header + 8) == SIZED_VERSION;
    if (memcmp(header, "llvmcovm", 8) != 0)
        pk_cursor_malformed(&c, 0, "it does not start as a binary does");
    if (!is_sized && memcmp(header + 8, "testdata", 8) != 0)
        pk_cursor_fail(&c, PK_ERR_UNSUPPORTED, "unsupported coverage format version", 8,
                       "the container's version is unknown");

    struct pk_object_section names = {.role = PK_ROLE_NAMES, .nbytes = pk_cursor_uleb(&c, field)};
    names.address = pk_cursor_uleb(&c, field);
    take_section(object, &c, names);
    uint64_t nbytes = is_sized ? pk_cursor_uleb(&c, field) : 0;
    align(&c);
    if (!is_sized)
        nbytes = infer_units_nbytes(&c);
    take_section(object, &c,
                 (struct pk_object_section){.role = PK_ROLE_COVERAGE_UNITS, .nbytes = nbytes});
    align(&c);
    take_section(
        object, &c,
        (struct pk_object_section){.role = PK_ROLE_COVERAGE_RECORDS, .nbytes = c.end - c.pos});
    return c.err;
}

const struct pk_object_format pk_covmapping_format = {
    .name = "llvmcovm",
    .recognizes = recognizes,
    .section_names = section_names,
    .read_headers = read_headers,
};
