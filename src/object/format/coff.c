/* coff.c - Windows' binaries: programs and libraries (PE), objects, and "big" objects. */
#include "object/format/readers.h"

// clang-format off
enum {
    MACHINE_I386 = 0x14c, MACHINE_ARM = 0x1c4, MACHINE_AMD64 = 0x8664, MACHINE_ARM64 = 0xaa64,
    MACHINE_ARM64EC = 0xa641,
    PE_POINTER_OFFSET = 0x3c, PE32_PLUS_MAGIC = 0x20b,
    NAME_NBYTES = 8, SYMBOL_NBYTES = 18, BIG_SYMBOL_NBYTES = 20, GUID_NBYTES = 16,
    DEBUG_DIRECTORY = 6, DEBUG_ENTRY_NBYTES = 28, DEBUG_TYPE_CODEVIEW = 2,
};
// clang-format on

/* An object's names go on with "$M", by which the linker sorts them. */
static const char *const section_names[PK_NROLES] = {
    [PK_ROLE_COUNTERS] = ".lprfc",
    [PK_ROLE_CORRELATION_RECORDS] = ".lcovd",
    [PK_ROLE_NAMES] = ".lprfn",
    [PK_ROLE_CORRELATION_NAMES] = ".lcovn",
    [PK_ROLE_COVERAGE_UNITS] = ".lcovmap",
    [PK_ROLE_COVERAGE_RECORDS] = ".lcovfun",
    [PK_ROLE_DEBUG_INFO] = ".debug_info",
    [PK_ROLE_DEBUG_ABBREV] = ".debug_abbrev",
    [PK_ROLE_DEBUG_STR] = ".debug_str",
    [PK_ROLE_DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [PK_ROLE_DEBUG_RNGLISTS] = ".debug_rnglists",
    [PK_ROLE_DEBUG_LINE_STR] = ".debug_line_str",
    [PK_ROLE_DEBUG_ADDR] = ".debug_addr",
    [PK_ROLE_DEBUG_RANGES] = ".debug_ranges",
    [PK_ROLE_DEBUG_LINE] = ".debug_line",
};

struct header {
    bool is_image;
    uint32_t nsections;
    uint64_t strings_offset, image_base;
    uint32_t debug_address, debug_nbytes;
};

static bool is_big_or_import(const uint8_t *start)
{
    return memcmp(start, "\0\0\xff\xff", PK_OBJECT_MAGIC_NBYTES) == 0;
}

/* A plain object has no magic number, but starts with its processor's. */
static bool recognizes(const uint8_t *start)
{
    uint16_t machine = pk_load16(start, false);
    return memcmp(start, "MZ", 2) == 0 || is_big_or_import(start) || machine == MACHINE_I386 ||
           machine == MACHINE_ARM || machine == MACHINE_AMD64 || machine == MACHINE_ARM64 ||
           machine == MACHINE_ARM64EC;
}

static struct header read_big_header(struct pk_object *object, struct pk_cursor *c)
{
    const char *field = "the COFF header";
    pk_cursor_u32(c, field);
    uint16_t version = pk_cursor_u16(c, field);
    object->machine = pk_cursor_u16(c, field);
    if (version < 2) /* a member of an import library, which has no sections */
        return (struct header){0};
    pk_cursor_take(c, 1, 4 + GUID_NBYTES + 16, field); /* the time, the class, unused words */
    struct header header = {.nsections = pk_cursor_u32(c, field)};
    header.strings_offset = pk_cursor_u32(c, field);
    header.strings_offset += (uint64_t)pk_cursor_u32(c, field) * BIG_SYMBOL_NBYTES;
    return header;
}

static void read_optional_header(struct pk_cursor *c, struct header *header)
{
    const char *field = "the optional header";
    bool is_plus = pk_cursor_u16(c, field) == PE32_PLUS_MAGIC;
    pk_cursor_take(c, 1, is_plus ? 22 : 26, field);
    header->image_base = pk_cursor_sized(c, is_plus ? 8 : 4, field);
    pk_cursor_take(c, 1, is_plus ? 76 : 60, field); /* up to the number of directories */
    if (pk_cursor_u32(c, field) <= DEBUG_DIRECTORY)
        return;
    pk_cursor_take(c, DEBUG_DIRECTORY, 8, field);
    header->debug_address = pk_cursor_u32(c, field);
    header->debug_nbytes = pk_cursor_u32(c, field);
}

static struct header read_header(struct pk_object *object, struct pk_cursor *c)
{
    const char *field = "the COFF header";
    struct header header = {.is_image = object->file.data[0] == 'M'};
    if (header.is_image) {
        pk_cursor_seek(c, PE_POINTER_OFFSET, "the DOS header");
        pk_cursor_seek(c, pk_cursor_u32(c, "the DOS header"), field);
        const uint8_t *signature = pk_cursor_take(c, 1, 4, field);
        if (!signature)
            return header;
        if (memcmp(signature, "PE\0\0", 4) != 0)
            pk_cursor_malformed(c, c->pos - 4, "the PE signature is missing");
    }
    object->machine = pk_cursor_u16(c, field);
    header.nsections = pk_cursor_u16(c, field);
    pk_cursor_u32(c, field); /* the time */
    header.strings_offset = pk_cursor_u32(c, field);
    header.strings_offset += (uint64_t)pk_cursor_u32(c, field) * SYMBOL_NBYTES;
    uint16_t optional_nbytes = pk_cursor_u16(c, field);
    pk_cursor_u16(c, field); /* flags */
    size_t outer_end = pk_cursor_enter(c, optional_nbytes, "the optional header");
    if (header.is_image)
        read_optional_header(c, &header);
    pk_cursor_leave(c, outer_end);
    return header;
}

/* Where a long name is among the strings: in decimal after "/", or in base 64 after "//". */
static bool parse_name_offset(struct pk_text name, uint64_t *offset)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    if (!pk_take_char(&name, '/'))
        return false;
    if (!pk_take_char(&name, '/'))
        return pk_parse_decimal(name, offset);
    *offset = 0;
    for (size_t i = 0; i < name.length; i++) {
        const char *digit = strchr(digits, name.data[i]);
        if (!digit)
            return false;
        *offset = *offset * 64 + (uint64_t)(digit - digits);
    }
    return true;
}

static struct pk_text full_name(struct pk_cursor *c, const struct header *header,
                                struct pk_text name)
{
    uint64_t offset;
    if (!header->strings_offset || !parse_name_offset(name, &offset))
        return name;
    size_t pos = c->pos;
    pk_cursor_seek(c, header->strings_offset + offset, "a section's name");
    name = pk_text_of(pk_cursor_string(c, "a section's name"));
    c->pos = pos;
    return name;
}

/* The runtime takes the GUID of the PDB for a build id. An entry that makes no sense gives none. */
static void find_build_id(struct pk_object *object, uint64_t offset, uint32_t nbytes)
{
    const char *field = "the debug directory";
    struct pk_cursor c = pk_object_cursor(&object->file);
    pk_cursor_seek(&c, offset, field);
    for (size_t i = 0; i < nbytes / DEBUG_ENTRY_NBYTES && !c.err; i++) {
        const uint8_t *entry = pk_cursor_take(&c, 1, DEBUG_ENTRY_NBYTES, field);
        if (!entry)
            break;
        if (pk_load32(entry + 12, false) != DEBUG_TYPE_CODEVIEW)
            continue;
        pk_cursor_seek(&c, pk_load32(entry + 24, false), field);
        const uint8_t *record = pk_cursor_take(&c, 1, 4 + GUID_NBYTES, field);
        if (record && memcmp(record, "RSDS", 4) == 0)
            object->build_id = (struct pk_text){(const char *)record + 4, GUID_NBYTES};
        break;
    }
    pk_error_free(c.err);
}

static void read_section(struct pk_object *object, struct pk_cursor *c, struct header *header)
{
    const char *field = "a section's header";
    const uint8_t *short_name = pk_cursor_take(c, 1, NAME_NBYTES, field);
    uint32_t loaded_nbytes = pk_cursor_u32(c, field);
    struct pk_object_section section = {.address = pk_cursor_u32(c, field)};
    section.nbytes = pk_cursor_u32(c, field);
    section.offset = pk_cursor_u32(c, field);
    pk_cursor_take(c, 4, 4, field); /* relocations, lines and flags */
    if (c->err || !section.offset)
        return;
    if (header->is_image) /* which pads its sections in the file */
        section.nbytes = PK_MIN(section.nbytes, loaded_nbytes);
    if (header->debug_nbytes && header->debug_address - section.address < section.nbytes) {
        find_build_id(object, section.offset + (header->debug_address - section.address),
                      header->debug_nbytes);
        header->debug_nbytes = 0;
    }
    section.address += header->image_base;
    struct pk_text name = full_name(c, header, pk_padded_name(short_name, NAME_NBYTES));
    section.role = pk_role_of_name(object, pk_text_cut(&name, '$'));
    pk_add_section(object, c, section);
}

static struct pk_error *read_headers(struct pk_object *object)
{
    struct pk_cursor c = pk_object_cursor(&object->file);
    struct header header =
        is_big_or_import(object->file.data) ? read_big_header(object, &c) : read_header(object, &c);
    object->is_64 = object->machine != MACHINE_I386 && object->machine != MACHINE_ARM;
    for (uint32_t i = 0; i < header.nsections && !c.err; i++)
        read_section(object, &c, &header);
    return c.err;
}

const struct pk_object_format pk_coff_format = {
    .name = "COFF",
    .recognizes = recognizes,
    .section_names = section_names,
    .has_markers = true,
    .read_headers = read_headers,
};
