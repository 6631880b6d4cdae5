#include "object/elf.h"

#include <elf.h>
#include <libdeflate.h>
#include <stdio.h>
#include <zstd.h>

enum {
    COMPRESSED_WITH_ZSTD = 2,  /* newer than some systems' elf.h */
    ZDEBUG_MAGIC = 0x5a4c4942, /* "ZLIB" */
    MAX_SECTION_GIB = 64,
    MAX_EXPANSION = 1 << 15, /* neither zlib nor zstd can do better */
};

struct table {
    uint64_t offset, count;
    size_t entry_nbytes;
};

static struct pk_cursor cursor_on(const struct pk_elf *elf, const struct pk_file *file)
{
    struct pk_cursor c = pk_cursor_of(file, PK_SAY_NOT_AN_OBJECT, PK_SAY_NOT_AN_OBJECT);
    c.big_endian = elf->big_endian;
    return c;
}

static uint64_t read_word(const struct pk_elf *elf, struct pk_cursor *c, const char *field)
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

static void read_segments(struct pk_elf *elf, struct pk_cursor *c, struct table table)
{
    seek_range(c, table.offset, table.count, table.entry_nbytes, "the program headers");
    for (uint64_t i = 0; i < table.count && !c->err; i++) {
        pk_cursor_seek(c, table.offset + i * table.entry_nbytes, "a program header");
        uint32_t type = pk_cursor_u32(c, "a segment's type");
        uint32_t flags = elf->is_64 ? pk_cursor_u32(c, "a segment's flags") : 0;
        struct pk_segment segment = {.offset = read_word(elf, c, "a segment's offset")};
        segment.address = read_word(elf, c, "a segment's address");
        read_word(elf, c, "a segment's physical address");
        segment.nbytes = read_word(elf, c, "a segment's size");
        read_word(elf, c, "a segment's size in memory");
        flags |= elf->is_64 ? 0 : pk_cursor_u32(c, "a segment's flags");
        segment.is_executable = flags & PF_X;
        if (type == PT_LOAD)
            pk_cursor_allocated(c, PK_VEC_PUSH(&elf->segments, segment));
    }
}

static struct pk_section read_section(const struct pk_elf *elf, struct pk_cursor *c,
                                      uint32_t *name_offset)
{
    *name_offset = pk_cursor_u32(c, "a section's name");
    struct pk_section section = {.name = "", .type = pk_cursor_u32(c, "a section's type")};
    section.flags = read_word(elf, c, "a section's flags");
    section.address = read_word(elf, c, "a section's address");
    section.offset = read_word(elf, c, "a section's offset");
    section.nbytes = read_word(elf, c, "a section's size");
    section.link = pk_cursor_u32(c, "a section's link");
    return section;
}

/* Leaves the cursor where it was. */
static const char *string_in(struct pk_cursor *c, const struct pk_section *strings, uint32_t offset)
{
    size_t pos = c->pos;
    const char *string = "";
    if (offset >= strings->nbytes) {
        pk_cursor_malformed(c, pos, "a name lies outside its table, at %" PRIu32, offset);
    } else if (seek_range(c, strings->offset, strings->nbytes, 1, "a table of names")) {
        c->pos += offset;
        string = pk_cursor_string(c, "a name");
    }
    c->pos = pos;
    return string;
}

/* Gives a .zdebug section the name that readers look for. */
static void rename_zdebug(struct pk_elf *elf, struct pk_cursor *c, struct pk_section *section)
{
    char *name = pk_arena_copy(&elf->arena, section->name + 1, strlen(section->name), 1);
    if (!pk_cursor_allocated(c, name))
        return;
    name[0] = '.';
    section->name = name;
    section->is_zdebug = true;
}

static void read_sections(struct pk_elf *elf, struct pk_cursor *c, struct table table,
                          uint64_t names_index)
{
    uint32_t name_offset;
    pk_cursor_seek(c, table.offset, "the section headers");
    /* Numbers too large for the file's header are in the first section's. */
    struct pk_section first = read_section(elf, c, &name_offset);
    table.count = table.count ? table.count : first.nbytes;
    names_index = names_index == SHN_XINDEX ? first.link : names_index;
    if (!seek_range(c, table.offset, table.count, table.entry_nbytes, "the section headers"))
        return;
    if (names_index >= table.count || table.entry_nbytes < sizeof(Elf32_Shdr)) {
        pk_cursor_malformed(c, c->pos, "the file's header misdescribes the section headers");
        return;
    }
    c->pos += (size_t)names_index * table.entry_nbytes;
    struct pk_section names = read_section(elf, c, &name_offset);
    for (uint64_t i = 0; i < table.count && !c->err; i++) {
        c->pos = (size_t)(table.offset + i * table.entry_nbytes);
        struct pk_section section = read_section(elf, c, &name_offset);
        if (i && names_index)
            section.name = string_in(c, &names, name_offset);
        if (strncmp(section.name, ".zdebug_", strlen(".zdebug_")) == 0)
            rename_zdebug(elf, c, &section);
        if (section.type != SHT_NOBITS && section.type != SHT_NULL)
            seek_range(c, section.offset, section.nbytes, 1, section.name);
        pk_cursor_allocated(c, PK_VEC_PUSH(&elf->sections, section));
    }
}

/* With very many sections, a symbol's own field is too small to say which. */
static const struct pk_section *section_holding(const struct pk_elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct pk_section *section = &elf->sections.items[i];
        if (section->flags & SHF_ALLOC && address - section->address < section->nbytes)
            return section;
    }
    return NULL;
}

static void read_symbols(struct pk_elf *elf, struct pk_cursor *c, const struct pk_section *table)
{
    if (table->link >= elf->sections.count) {
        pk_cursor_malformed(c, (size_t)table->offset, "the symbols have no table of names");
        return;
    }
    c->pos = (size_t)table->offset;
    uint64_t count = table->nbytes / (elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
    for (uint64_t i = 0; i < count && !c->err; i++) {
        struct pk_symbol symbol = {
            string_in(c, &elf->sections.items[table->link], pk_cursor_u32(c, "a symbol's name"))};
        if (!elf->is_64) {
            symbol.address = pk_cursor_u32(c, "a symbol's address");
            symbol.nbytes = pk_cursor_u32(c, "a symbol's size");
        }
        symbol.type = ELF64_ST_TYPE(pk_cursor_u8(c, "a symbol's type"));
        pk_cursor_u8(c, "a symbol's visibility");
        uint16_t index = pk_cursor_u16(c, "a symbol's section");
        if (elf->is_64) {
            symbol.address = pk_cursor_u64(c, "a symbol's address");
            symbol.nbytes = pk_cursor_u64(c, "a symbol's size");
        }
        if (index == SHN_XINDEX)
            symbol.section = section_holding(elf, symbol.address);
        else if (index != SHN_UNDEF && index < SHN_LORESERVE && index < elf->sections.count)
            symbol.section = &elf->sections.items[index];
        if (symbol.section)
            pk_cursor_allocated(c, PK_VEC_PUSH(&elf->symbols, symbol));
    }
}

/* Notes belong to their owners, so one that makes no sense only ends the search. */
static void find_build_id(struct pk_elf *elf, const struct pk_section *notes)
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
        if (!c.err && type == NT_GNU_BUILD_ID && owner_nbytes == sizeof ELF_NOTE_GNU &&
            memcmp(owner, ELF_NOTE_GNU, owner_nbytes) == 0)
            elf->build_id = (struct pk_text){(const char *)bytes, nbytes};
    }
    pk_error_free(c.err);
}

static struct pk_error *check_magic(const struct pk_file *file)
{
    if (file->size >= EI_NIDENT && memcmp(file->data, ELFMAG, SELFMAG) == 0)
        return NULL;
    if (file->size >= 2 && memcmp(file->data, "MZ", 2) == 0)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: unsupported object format: this is a Windows binary, and profkit "
                         "reads only ELF; use LLVM's own tool for it",
                         file->path);
    return pk_errorf(PK_ERR_MALFORMED,
                     "%s: " PK_SAY_NOT_AN_OBJECT
                     ": it does not start as an ELF file does (offset 0)",
                     file->path);
}

struct pk_error *pk_elf_open(struct pk_elf *elf, const char *path)
{
    *elf = (struct pk_elf){0};
    struct pk_error *err = pk_file_open(&elf->file, path);
    if (err || (err = check_magic(&elf->file)))
        return err;
    elf->is_64 = elf->file.data[EI_CLASS] == ELFCLASS64;
    elf->big_endian = elf->file.data[EI_DATA] == ELFDATA2MSB;

    struct pk_cursor c = cursor_on(elf, &elf->file);
    const char *field = "the ELF header";
    c.pos = EI_NIDENT;
    elf->type = pk_cursor_u16(&c, field);
    elf->machine = pk_cursor_u16(&c, field);
    pk_cursor_u32(&c, field);  /* the version */
    read_word(elf, &c, field); /* the entry point */
    struct table segments = {read_word(elf, &c, field)};
    struct table sections = {read_word(elf, &c, field)};
    pk_cursor_take(&c, 1, 6, field); /* flags, and the header's size */
    segments.entry_nbytes = pk_cursor_u16(&c, field);
    segments.count = pk_cursor_u16(&c, field);
    sections.entry_nbytes = pk_cursor_u16(&c, field);
    sections.count = pk_cursor_u16(&c, field);
    uint16_t names_index = pk_cursor_u16(&c, field);

    read_segments(elf, &c, segments);
    if (sections.offset)
        read_sections(elf, &c, sections, names_index);
    for (size_t i = 0; i < elf->sections.count && !c.err; i++) {
        const struct pk_section *section = &elf->sections.items[i];
        if (section->type == SHT_SYMTAB && !elf->symbols.count)
            read_symbols(elf, &c, section);
        else if (section->type == SHT_NOTE)
            find_build_id(elf, section);
    }
    return c.err;
}

void pk_elf_close(struct pk_elf *elf)
{
    pk_file_close(&elf->file);
    free(elf->segments.items);
    free(elf->sections.items);
    free(elf->symbols.items);
    pk_arena_free(&elf->arena);
    *elf = (struct pk_elf){0};
}

const struct pk_section *pk_elf_section(const struct pk_elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct pk_section *section = &elf->sections.items[i];
        if (section->type != SHT_NOBITS && section->type != SHT_NULL &&
            strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

static bool expand(uint32_t method, const uint8_t *packed, size_t packed_nbytes, uint8_t *plain,
                   size_t nbytes)
{
    if (method == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(plain, nbytes, packed, packed_nbytes) == nbytes;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool ok = decompressor && method == ELFCOMPRESS_ZLIB &&
              libdeflate_zlib_decompress(decompressor, packed, packed_nbytes, plain, nbytes,
                                         NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return ok;
}

/* Returns the size that the section expands to. */
static uint64_t read_compression_header(const struct pk_elf *elf, struct pk_cursor *c,
                                        const struct pk_section *section, uint32_t *method)
{
    const char *field = "the compression header";
    if (section->is_zdebug) {
        c->big_endian = true; /* on every machine */
        if (pk_cursor_u32(c, field) != ZDEBUG_MAGIC)
            pk_cursor_malformed(c, 0, "a .zdebug section does not start with ZLIB");
        *method = ELFCOMPRESS_ZLIB;
        return pk_cursor_u64(c, field);
    }
    *method = pk_cursor_u32(c, field);
    pk_cursor_take(c, elf->is_64, 4, field);
    uint64_t nbytes = read_word(elf, c, field);
    read_word(elf, c, field); /* the alignment */
    return nbytes;
}

static struct pk_error *decompress(struct pk_elf *elf, const struct pk_section *section,
                                   struct pk_file *contents)
{
    struct pk_cursor c = cursor_on(elf, contents);
    uint32_t method;
    uint64_t nbytes = read_compression_header(elf, &c, section, &method);
    if (nbytes >> 30 >= MAX_SECTION_GIB || nbytes / MAX_EXPANSION > contents->size)
        pk_cursor_malformed(&c, 0, "the section cannot expand to %" PRIu64 " bytes", nbytes);
    uint8_t *plain = c.err ? NULL : pk_arena_alloc(&elf->arena, (size_t)nbytes);
    if (!pk_cursor_allocated(&c, plain))
        return c.err;
    if (!expand(method, contents->data + c.pos, c.end - c.pos, plain, (size_t)nbytes))
        pk_cursor_malformed(&c, c.pos, "the section is not sound zlib or zstd data");
    contents->data = plain;
    contents->size = (size_t)nbytes;
    return c.err;
}

struct pk_error *pk_elf_contents(struct pk_elf *elf, const struct pk_section *section,
                                 struct pk_file *contents)
{
    *contents = (struct pk_file){elf->file.path, elf->file.data, 0};
    if (!section || section->type == SHT_NOBITS || section->type == SHT_NULL)
        return NULL;
    size_t label_nbytes = strlen(elf->file.path) + strlen(section->name) + sizeof "()";
    char *label = pk_arena_alloc(&elf->arena, label_nbytes);
    if (!label)
        return pk_error_nomem();
    snprintf(label, label_nbytes, "%s(%s)", elf->file.path, section->name);
    *contents = (struct pk_file){label, elf->file.data + section->offset, (size_t)section->nbytes};
    return section->flags & SHF_COMPRESSED || section->is_zdebug
               ? decompress(elf, section, contents)
               : NULL;
}

const struct pk_symbol *pk_elf_symbol(const struct pk_elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->symbols.count; i++)
        if (strcmp(elf->symbols.items[i].name, name) == 0)
            return &elf->symbols.items[i];
    return NULL;
}

struct pk_build_id_text pk_build_id_text(struct pk_text id)
{
    struct pk_build_id_text text = {""};
    for (size_t i = 0; i < PK_MIN(id.length, sizeof text.digits / 2); i++)
        snprintf(text.digits + 2 * i, 3, "%02x", (uint8_t)id.data[i]);
    return text;
}
