/* macho.c - Apple's binaries, in either word size and byte order. */
#include "object/format/readers.h"

#define MH_MAGIC 0xfeedfaceU
#define MH_MAGIC_64 0xfeedfacfU

enum { LC_SEGMENT = 0x1, LC_SEGMENT_64 = 0x19, LC_UUID = 0x1b, S_ZEROFILL = 0x1 };
enum { NAME_NBYTES = 16, UUID_NBYTES = 16, COMMAND_HEADER_NBYTES = 8 };

static const char *const section_names[PK_NROLES] = {
    [PK_ROLE_COUNTERS] = "__llvm_prf_cnts",        [PK_ROLE_BITMAP] = "__llvm_prf_bits",
    [PK_ROLE_RECORDS] = "__llvm_prf_data",         [PK_ROLE_CORRELATION_RECORDS] = "__llvm_covdata",
    [PK_ROLE_NAMES] = "__llvm_prf_names",          [PK_ROLE_CORRELATION_NAMES] = "__llvm_covnames",
    [PK_ROLE_COVERAGE_UNITS] = "__llvm_covmap",    [PK_ROLE_COVERAGE_RECORDS] = "__llvm_covfun",
    [PK_ROLE_DEBUG_INFO] = "__debug_info",         [PK_ROLE_DEBUG_ABBREV] = "__debug_abbrev",
    [PK_ROLE_DEBUG_STR] = "__debug_str",           [PK_ROLE_DEBUG_STR_OFFSETS] = "__debug_str_offs",
    [PK_ROLE_DEBUG_RNGLISTS] = "__debug_rnglists", [PK_ROLE_DEBUG_LINE_STR] = "__debug_line_str",
    [PK_ROLE_DEBUG_ADDR] = "__debug_addr",         [PK_ROLE_DEBUG_RANGES] = "__debug_ranges",
    [PK_ROLE_DEBUG_LINE] = "__debug_line",
};

static bool has_magic(const uint8_t *start, bool big_endian)
{
    uint32_t magic = pk_load32(start, big_endian);
    return magic == MH_MAGIC || magic == MH_MAGIC_64;
}

static bool recognizes(const uint8_t *start)
{
    return has_magic(start, false) || has_magic(start, true);
}

static void read_section(struct pk_object *object, struct pk_cursor *c, size_t word_nbytes)
{
    const char *field = "a section's header";
    const uint8_t *names = pk_cursor_take(c, 2, NAME_NBYTES, field); /* its own, its segment's */
    struct pk_object_section section = {.address = pk_cursor_sized(c, word_nbytes, field)};
    section.nbytes = pk_cursor_sized(c, word_nbytes, field);
    section.offset = pk_cursor_u32(c, field);
    pk_cursor_take(c, 3, 4, field); /* alignment and relocations */
    uint8_t type = (uint8_t)pk_cursor_u32(c, field);
    pk_cursor_take(c, 1, word_nbytes + 4, field); /* reserved */
    if (c->err)
        return;
    /* A dSYM keeps the headers of the program's sections, with no offset. */
    if (type == S_ZEROFILL)
        section.offset = 0;
    section.role = pk_role_of_name(object, pk_padded_name(names, NAME_NBYTES));
    pk_add_section(object, c, section);
}

static void read_segment(struct pk_object *object, struct pk_cursor *c, size_t word_nbytes)
{
    const char *field = "a segment's header";
    pk_cursor_take(c, 1, NAME_NBYTES + 4 * word_nbytes + 8, field); /* name, place, protection */
    uint32_t nsections = pk_cursor_u32(c, field);
    pk_cursor_u32(c, field); /* flags */
    for (uint32_t i = 0; i < nsections && !c->err; i++)
        read_section(object, c, word_nbytes);
}

static void read_command(struct pk_object *object, struct pk_cursor *c)
{
    size_t start = c->pos;
    uint32_t type = pk_cursor_u32(c, "a load command");
    uint32_t nbytes = pk_cursor_u32(c, "a load command");
    if (nbytes < COMMAND_HEADER_NBYTES) {
        pk_cursor_malformed(c, start, "a load command has %" PRIu32 " bytes", nbytes);
        return;
    }
    size_t outer_end = pk_cursor_enter(c, nbytes - COMMAND_HEADER_NBYTES, "a load command");
    if (type == LC_SEGMENT || type == LC_SEGMENT_64)
        read_segment(object, c, type == LC_SEGMENT ? 4 : 8);
    const uint8_t *uuid = type == LC_UUID ? pk_cursor_take(c, 1, UUID_NBYTES, "the UUID") : NULL;
    if (uuid)
        object->build_id = (struct pk_text){(const char *)uuid, UUID_NBYTES};
    pk_cursor_leave(c, outer_end);
}

static struct pk_error *read_headers(struct pk_object *object)
{
    const char *field = "the Mach-O header";
    struct pk_cursor c = pk_object_cursor(&object->file);
    object->big_endian = c.big_endian = has_magic(object->file.data, true);
    object->is_64 = pk_cursor_u32(&c, field) == MH_MAGIC_64;
    object->machine = pk_cursor_u32(&c, field);
    pk_cursor_take(&c, 2, 4, field); /* the processor's variant, and the type of file */
    uint32_t ncommands = pk_cursor_u32(&c, field);
    pk_cursor_take(&c, object->is_64 ? 3 : 2, 4, field); /* their size, flags, and padding */
    for (uint32_t i = 0; i < ncommands && !c.err; i++)
        read_command(object, &c);
    return c.err;
}

const struct pk_object_format pk_macho_format = {
    .name = "Mach-O",
    .recognizes = recognizes,
    .section_names = section_names,
    .read_headers = read_headers,
};
