#include "object/format/elf.h"

#include <libdeflate.h>
#include <zstd.h>

#include "object/format/open.h"

/* The ELF specification's names and numbers. Not every system has an <elf.h>. */
// clang-format off
enum {
    EI_CLASS = 4, EI_DATA = 5, EI_NIDENT = 16, ELFCLASS64 = 2, ELFDATA2MSB = 2,
    ET_EXEC = 2, EM_X86_64 = 62, EM_AARCH64 = 183,
    PT_LOAD = 1, PF_X = 1,
    SHT_NULL = 0, SHT_SYMTAB = 2, SHT_NOTE = 7, SHT_NOBITS = 8,
    SHF_ALLOC = 0x2, SHF_EXECINSTR = 0x4, SHF_COMPRESSED = 0x800,
    SHN_UNDEF = 0, SHN_LORESERVE = 0xff00, SHN_XINDEX = 0xffff,
    STT_OBJECT = 1, STT_FUNC = 2, STB_LOCAL = 0, STB_WEAK = 2,
    NT_GNU_BUILD_ID = 3, ELFCOMPRESS_ZLIB = 1, ELFCOMPRESS_ZSTD = 2,
};
// clang-format on

enum {
    MIN_SECTION_HEADER_NBYTES = 40,
    ZDEBUG_MAGIC = 0x5a4c4942, /* "ZLIB" */
    MAX_SECTION_GIB = 64,
    MAX_EXPANSION = 1 << 15, /* neither zlib nor zstd can do better */
};

static const char *const section_names[PK_NROLES] = {
    [PK_ROLE_STUBS] = ".plt",
    [PK_ROLE_COUNTERS] = "__llvm_prf_cnts",
    [PK_ROLE_BITMAP] = "__llvm_prf_bits",
    [PK_ROLE_RECORDS] = "__llvm_prf_data",
    [PK_ROLE_CORRELATION_RECORDS] = "__llvm_covdata",
    [PK_ROLE_CORRELATION_NAMES] = "__llvm_covnames",
    [PK_ROLE_NAMES] = "__llvm_prf_names",
    [PK_ROLE_COVERAGE_UNITS] = "__llvm_covmap",
    [PK_ROLE_COVERAGE_RECORDS] = "__llvm_covfun",
    [PK_ROLE_PROBES] = ".pseudo_probe",
    [PK_ROLE_PROBE_DESCRIPTORS] = ".pseudo_probe_desc",
    [PK_ROLE_DEBUG_INFO] = ".debug_info",
    [PK_ROLE_DEBUG_ABBREV] = ".debug_abbrev",
    [PK_ROLE_DEBUG_STR] = ".debug_str",
    [PK_ROLE_DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [PK_ROLE_DEBUG_RNGLISTS] = ".debug_rnglists",
    [PK_ROLE_DEBUG_LINE_STR] = ".debug_line_str",
    [PK_ROLE_DEBUG_ADDR] = ".debug_addr",
    [PK_ROLE_DEBUG_RANGES] = ".debug_ranges",
    [PK_ROLE_DEBUG_LINE] = ".debug_line",
    [PK_ROLE_DWO_INFO] = ".debug_info.dwo",
    [PK_ROLE_DWO_ABBREV] = ".debug_abbrev.dwo",
    [PK_ROLE_DWO_STR] = ".debug_str.dwo",
    [PK_ROLE_DWO_STR_OFFSETS] = ".debug_str_offsets.dwo",
    [PK_ROLE_DWO_RNGLISTS] = ".debug_rnglists.dwo",
    [PK_ROLE_DWP_INDEX] = ".debug_cu_index",
    [PK_ROLE_DEBUG_LINK] = ".gnu_debuglink",
    [PK_ROLE_SUPPLEMENT_LINK] = ".debug_sup",
    [PK_ROLE_GNU_SUPPLEMENT_LINK] = ".gnu_debugaltlink",
};

struct table {
    uint64_t offset, count;
    size_t entry_nbytes;
};

struct section_header {
    uint32_t name_offset, type, link;
    uint64_t flags, address, offset, nbytes;
};

static struct pk_cursor cursor_on(const struct pk_object *elf, const struct pk_file *file)
{
    struct pk_cursor c = pk_cursor_of(file, PK_SAY_NOT_AN_OBJECT, PK_SAY_NOT_AN_OBJECT);
    c.big_endian = elf->big_endian;
    return c;
}

static uint64_t read_word(const struct pk_object *elf, struct pk_cursor *c, const char *field)
{
    return elf->is_64 ? pk_cursor_u64(c, field) : pk_cursor_u32(c, field);
}

/* Stands at the start of a range of the file, once it is sure that all of it is there. */
static bool seek_range(struct pk_cursor *c, uint64_t offset, uint64_t count, size_t size,
                       const char *field)
{
    pk_cursor_seek(c, offset, field);
    if (!pk_cursor_take(c, count, size, field))
        return false;
    c->pos = (size_t)offset;
    return true;
}

/* Leaves the cursor where it was. */
static const char *string_in(struct pk_cursor *c, uint64_t table_offset, uint64_t table_nbytes,
                             uint32_t offset)
{
    size_t pos = c->pos;
    const char *string = "";
    if (offset >= table_nbytes) {
        pk_cursor_malformed(c, pos, "a name lies outside its table, at %" PRIu32, offset);
    } else if (seek_range(c, table_offset, table_nbytes, 1, "a table of names")) {
        c->pos += offset;
        string = pk_cursor_string(c, "a name");
    }
    c->pos = pos;
    return string;
}

static void read_segments(struct pk_object *elf, struct pk_cursor *c, struct table table)
{
    seek_range(c, table.offset, table.count, table.entry_nbytes, "the program headers");
    for (uint64_t i = 0; i < table.count && !c->err; i++) {
        pk_cursor_seek(c, table.offset + i * table.entry_nbytes, "a program header");
        uint32_t type = pk_cursor_u32(c, "a segment's type");
        uint32_t flags = 0;
        if (elf->is_64)
            flags = pk_cursor_u32(c, "a segment's flags");
        struct pk_segment segment = {.offset = read_word(elf, c, "a segment's offset")};
        segment.address = read_word(elf, c, "a segment's address");
        read_word(elf, c, "a segment's physical address");
        segment.nbytes = read_word(elf, c, "a segment's size");
        read_word(elf, c, "a segment's size in memory");
        if (!elf->is_64)
            flags = pk_cursor_u32(c, "a segment's flags");
        segment.is_executable = flags & PF_X;
        if (type == PT_LOAD)
            pk_cursor_allocated(c, PK_VEC_PUSH(&elf->segments, segment));
    }
}

static struct section_header read_section_header(const struct pk_object *elf, struct pk_cursor *c)
{
    struct section_header header = {.name_offset = pk_cursor_u32(c, "a section's name")};
    header.type = pk_cursor_u32(c, "a section's type");
    header.flags = read_word(elf, c, "a section's flags");
    header.address = read_word(elf, c, "a section's address");
    header.offset = read_word(elf, c, "a section's offset");
    header.nbytes = read_word(elf, c, "a section's size");
    header.link = pk_cursor_u32(c, "a section's link");
    return header;
}

/* GNU tools once marked a compressed .debug_X by calling it .zdebug_X. */
static bool is_zdebug(const char *name)
{
    return strncmp(name, ".zdebug_", strlen(".zdebug_")) == 0;
}

static enum pk_section_role role_of(const char *name)
{
    bool is_renamed = is_zdebug(name);
    for (enum pk_section_role role = 0; role < PK_NROLES; role++) {
        const char *known = section_names[role];
        if (known && (is_renamed ? strcmp(name + 2, known + 1) : strcmp(name, known)) == 0)
            return role;
    }
    return PK_ROLE_NONE;
}

/* Notes belong to their owners, so one that makes no sense only ends the search. */
static void find_build_id(struct pk_object *elf, const struct pk_object_section *notes)
{
    struct pk_cursor c = cursor_on(elf, &elf->file);
    c.pos = (size_t)notes->offset;
    pk_cursor_enter(&c, notes->nbytes, "the notes");
    while (pk_cursor_has_more(&c)) {
        uint32_t owner_nbytes = pk_cursor_u32(&c, "a note");
        uint32_t nbytes = pk_cursor_u32(&c, "a note");
        uint32_t type = pk_cursor_u32(&c, "a note");
        const uint8_t *owner = pk_cursor_take(&c, (owner_nbytes + 3ULL) / 4, 4, "a note");
        const uint8_t *bytes = pk_cursor_take(&c, (nbytes + 3ULL) / 4, 4, "a note");
        if (!c.err && type == NT_GNU_BUILD_ID && owner_nbytes == sizeof "GNU" &&
            memcmp(owner, "GNU", owner_nbytes) == 0)
            elf->build_id = (struct pk_text){(const char *)bytes, nbytes};
    }
    pk_error_free(c.err);
}

static void add_section(struct pk_object *elf, struct pk_cursor *c,
                        const struct section_header *header, const char *name)
{
    struct pk_object_section section = {
        .name = name,
        .address = header->address,
        .offset = header->offset,
        .nbytes = header->nbytes,
        .role = header->type == SHT_SYMTAB ? PK_ROLE_SYMBOLS : role_of(name),
        .is_loaded = header->flags & SHF_ALLOC,
        .is_code = header->flags & SHF_EXECINSTR,
        .is_compressed = header->flags & SHF_COMPRESSED || is_zdebug(name),
        .has_contents = header->type != SHT_NOBITS && header->type != SHT_NULL,
    };
    if (section.has_contents && !seek_range(c, section.offset, section.nbytes, 1, name))
        return;
    if (header->type == SHT_NOTE)
        find_build_id(elf, &section);
    pk_cursor_allocated(c, PK_VEC_PUSH(&elf->sections, section));
}

static void read_sections(struct pk_object *elf, struct pk_cursor *c, struct table table,
                          uint64_t names_index)
{
    pk_cursor_seek(c, table.offset, "the section headers");
    /* Numbers too large for the file's header are in the first section's. */
    struct section_header first = read_section_header(elf, c);
    if (!table.count)
        table.count = first.nbytes;
    if (names_index == SHN_XINDEX)
        names_index = first.link;
    if (!seek_range(c, table.offset, table.count, table.entry_nbytes, "the section headers"))
        return;
    if (names_index >= table.count || table.entry_nbytes < MIN_SECTION_HEADER_NBYTES) {
        pk_cursor_malformed(c, c->pos, "the file's header misdescribes the section headers");
        return;
    }
    c->pos += (size_t)names_index * table.entry_nbytes;
    struct section_header names = read_section_header(elf, c);
    uint32_t symbol_names_index = SHN_UNDEF;
    for (uint64_t i = 0; i < table.count && !c->err; i++) {
        c->pos = (size_t)(table.offset + i * table.entry_nbytes);
        struct section_header header = read_section_header(elf, c);
        const char *name = "";
        if (i && names_index)
            name = string_in(c, names.offset, names.nbytes, header.name_offset);
        add_section(elf, c, &header, name);
        if (header.type == SHT_SYMTAB && !symbol_names_index)
            symbol_names_index = header.link;
    }
    if (symbol_names_index && symbol_names_index < elf->sections.count)
        elf->sections.items[symbol_names_index].role = PK_ROLE_SYMBOL_NAMES;
}

static struct pk_error *read_headers(struct pk_object *elf)
{
    const char *field = "the ELF header";
    struct pk_cursor c = cursor_on(elf, &elf->file);
    const uint8_t *identity = pk_cursor_take(&c, EI_NIDENT, 1, field);
    if (!identity)
        return c.err;
    elf->is_64 = identity[EI_CLASS] == ELFCLASS64;
    elf->big_endian = c.big_endian = identity[EI_DATA] == ELFDATA2MSB;
    elf->has_fixed_address = pk_cursor_u16(&c, field) == ET_EXEC;
    elf->machine = pk_cursor_u16(&c, field);
    if (elf->machine == EM_X86_64)
        elf->architecture = PK_ARCH_X86_64;
    else if (elf->machine == EM_AARCH64)
        elf->architecture = PK_ARCH_AARCH64;
    pk_cursor_u32(&c, field);  /* the version */
    read_word(elf, &c, field); /* the entry point */
    struct table segments = {.offset = read_word(elf, &c, field)};
    struct table sections = {.offset = read_word(elf, &c, field)};
    pk_cursor_take(&c, 1, 6, field); /* flags, and the header's size */
    segments.entry_nbytes = pk_cursor_u16(&c, field);
    segments.count = pk_cursor_u16(&c, field);
    sections.entry_nbytes = pk_cursor_u16(&c, field);
    sections.count = pk_cursor_u16(&c, field);
    uint16_t names_index = pk_cursor_u16(&c, field);

    read_segments(elf, &c, segments);
    if (sections.offset)
        read_sections(elf, &c, sections, names_index);
    return c.err;
}

/* NULL for a symbol that is undefined or absolute. */
static const struct pk_object_section *section_of(const struct pk_object *elf, uint16_t index,
                                                  uint64_t address)
{
    if (index != SHN_UNDEF && index < SHN_LORESERVE && index < elf->sections.count)
        return &elf->sections.items[index];
    /* With very many sections, the index is too small to say which, so the address does. */
    for (size_t i = 0; index == SHN_XINDEX && i < elf->sections.count; i++) {
        const struct pk_object_section *section = &elf->sections.items[i];
        if (section->is_loaded && address - section->address < section->nbytes)
            return section;
    }
    return NULL;
}

static enum pk_symbol_kind kind_of(const struct pk_object *elf, uint8_t info, const char *name)
{
    if ((info & 0xf) == STT_FUNC)
        return PK_SYMBOL_FUNCTION;
    if (elf->architecture == PK_ARCH_AARCH64 && strncmp(name, "$d", 2) == 0)
        return PK_SYMBOL_DATA_IN_CODE;
    return (info & 0xf) == STT_OBJECT ? PK_SYMBOL_VARIABLE : PK_SYMBOL_OTHER;
}

static enum pk_symbol_binding binding_of(uint8_t info)
{
    if (info >> 4 == STB_LOCAL)
        return PK_BINDING_LOCAL;
    return info >> 4 == STB_WEAK ? PK_BINDING_WEAK : PK_BINDING_GLOBAL;
}

static struct pk_error *read_symbols(struct pk_object *elf)
{
    const struct pk_object_section *table = pk_find_section(elf, PK_ROLE_SYMBOLS);
    const struct pk_object_section *names = pk_find_section(elf, PK_ROLE_SYMBOL_NAMES);
    if (!table)
        return NULL;
    struct pk_cursor c = cursor_on(elf, &elf->file);
    c.pos = (size_t)table->offset;
    if (!names) {
        pk_cursor_malformed(&c, c.pos, "the symbols have no table of names");
        return c.err;
    }
    uint64_t count = table->nbytes / (elf->is_64 ? 24 : 16);
    for (uint64_t i = 0; i < count && !c.err; i++) {
        uint32_t name_offset = pk_cursor_u32(&c, "a symbol's name");
        struct pk_symbol symbol = {.name =
                                       string_in(&c, names->offset, names->nbytes, name_offset)};
        if (!elf->is_64) {
            symbol.address = pk_cursor_u32(&c, "a symbol's address");
            symbol.nbytes = pk_cursor_u32(&c, "a symbol's size");
        }
        uint8_t info = pk_cursor_u8(&c, "a symbol's type");
        pk_cursor_u8(&c, "a symbol's visibility");
        uint16_t index = pk_cursor_u16(&c, "a symbol's section");
        if (elf->is_64) {
            symbol.address = pk_cursor_u64(&c, "a symbol's address");
            symbol.nbytes = pk_cursor_u64(&c, "a symbol's size");
        }
        symbol.kind = kind_of(elf, info, symbol.name);
        symbol.binding = binding_of(info);
        symbol.section = section_of(elf, index, symbol.address);
        if (symbol.section)
            pk_cursor_allocated(&c, PK_VEC_PUSH(&elf->symbols, symbol));
    }
    return c.err;
}

static bool expand(uint32_t method, const uint8_t *packed, size_t packed_nbytes, uint8_t *plain,
                   size_t nbytes)
{
    if (method == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(plain, nbytes, packed, packed_nbytes) == nbytes;
    if (method != ELFCOMPRESS_ZLIB)
        return false;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return false;
    enum libdeflate_result result =
        libdeflate_zlib_decompress(decompressor, packed, packed_nbytes, plain, nbytes, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS;
}

/* Returns the size that the section expands to. */
static uint64_t read_compression_header(const struct pk_object *elf, struct pk_cursor *c,
                                        const struct pk_object_section *section, uint32_t *method)
{
    const char *field = "the compression header";
    if (is_zdebug(section->name)) {
        c->big_endian = true; /* on every machine */
        if (pk_cursor_u32(c, field) != ZDEBUG_MAGIC)
            pk_cursor_malformed(c, 0, "a .zdebug section does not start with ZLIB");
        *method = ELFCOMPRESS_ZLIB;
        return pk_cursor_u64(c, field);
    }
    *method = pk_cursor_u32(c, field);
    if (elf->is_64)
        pk_cursor_u32(c, field); /* padding */
    uint64_t nbytes = read_word(elf, c, field);
    read_word(elf, c, field); /* the alignment */
    return nbytes;
}

static struct pk_error *decompress(const struct pk_object *elf,
                                   const struct pk_object_section *section,
                                   struct pk_file *contents, struct pk_arena *arena)
{
    struct pk_cursor c = cursor_on(elf, contents);
    uint32_t method;
    uint64_t nbytes = read_compression_header(elf, &c, section, &method);
    if (nbytes >> 30 >= MAX_SECTION_GIB || nbytes / MAX_EXPANSION > contents->size)
        pk_cursor_malformed(&c, 0, "the section cannot expand to %" PRIu64 " bytes", nbytes);
    if (c.err)
        return c.err;
    uint8_t *plain = pk_arena_alloc(arena, (size_t)nbytes);
    if (!plain)
        return pk_error_nomem();
    if (!expand(method, contents->data + c.pos, c.end - c.pos, plain, (size_t)nbytes))
        pk_cursor_malformed(&c, c.pos, "the section is not sound zlib or zstd data");
    pk_file_release(&elf->file, &(size_t){(size_t)section->offset},
                    (size_t)(section->offset + section->nbytes));
    contents->data = plain;
    contents->size = (size_t)nbytes;
    return c.err;
}

static bool recognizes(const uint8_t *start)
{
    return memcmp(start, "\177ELF", PK_OBJECT_MAGIC_NBYTES) == 0;
}

const struct pk_object_format pk_elf_format = {
    .name = "ELF",
    .recognizes = recognizes,
    .section_names = section_names,
    .read_headers = read_headers,
    .read_symbols = read_symbols,
    .decompress = decompress,
};
