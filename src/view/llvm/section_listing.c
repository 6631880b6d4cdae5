#include "sample/format/sections.h"
#include "view/llvm/sample_listing.h"

static void list_flags(struct pk_sink *sink, const struct pk_section *section)
{
    static const struct {
        enum pk_section_type type; /* PK_SECTION_INVALID for a flag of every type */
        uint32_t flag, unless;
        const char *name;
    } flags[] = {
        {PK_SECTION_INVALID, PK_SECTION_IS_COMPRESSED, 0, "compressed"},
        {PK_SECTION_INVALID, PK_SECTION_IS_FLAT, 0, "flat"},
        {PK_SECTION_NAMES, PK_NAMES_ARE_TREES, 0, "eytzinger"},
        {PK_SECTION_NAMES, PK_NAMES_HAVE_FIXED_SIZE, 0, "fixlenmd5"},
        {PK_SECTION_NAMES, PK_NAMES_ARE_MD5S, PK_NAMES_HAVE_FIXED_SIZE, "md5"},
        {PK_SECTION_NAMES, PK_NAMES_HAVE_UNIQUE_SUFFIXES, 0, "uniq"},
        {PK_SECTION_SUMMARY, PK_SUMMARY_IS_PARTIAL, 0, "partial"},
        {PK_SECTION_SUMMARY, PK_SUMMARY_HAS_CONTEXTS, 0, "context"},
        {PK_SECTION_SUMMARY, PK_SUMMARY_IS_PREINLINED, 0, "preInlined"},
        {PK_SECTION_SUMMARY, PK_SUMMARY_IS_FLOW_SENSITIVE, 0, "fs-discriminator"},
        {PK_SECTION_OFFSETS, PK_OFFSETS_ARE_ORDERED, 0, "ordered"},
        {PK_SECTION_OFFSETS, PK_OFFSETS_FOLLOW_A_TREE, 0, "eytzinger"},
        {PK_SECTION_SYMBOLS, PK_SYMBOLS_ARE_MD5S, 0, "md5"},
        {PK_SECTION_METADATA, PK_METADATA_HAS_CHECKSUMS, 0, "probe"},
        {PK_SECTION_METADATA, PK_METADATA_HAS_ATTRIBUTES, 0, "attr"},
    };
    const char *separator = "";
    for (size_t i = 0; i < PK_COUNT_OF(flags); i++) {
        uint32_t own = flags[i].type == section->type ? section->own_flags : 0;
        uint32_t set = flags[i].type == PK_SECTION_INVALID ? section->common_flags : own;
        if (set & flags[i].flag && !(set & flags[i].unless)) {
            pk_putf(sink, "%s%s", separator, flags[i].name);
            separator = ",";
        }
    }
}

struct pk_error *pk_list_sections(struct pk_sink *sink, const struct pk_file *file)
{
    pk_section_list sections = {0};
    struct pk_error *err = pk_read_sections(file, &sections);
    uint64_t total_nbytes = 0;
    uint64_t end = 0;
    for (size_t i = 0; !err && i < sections.count; i++) {
        const struct pk_section *section = &sections.items[i];
        pk_putf(sink, "%s - Offset: %" PRIu64 ", Size: %" PRIu64 ", Flags: {",
                pk_section_name(section->type), section->offset, section->nbytes);
        list_flags(sink, section);
        pk_put_string(sink, "}\n");
        total_nbytes += section->nbytes;
        end = PK_MAX(end, section->offset + section->nbytes);
    }
    if (!err)
        pk_putf(sink,
                "Header Size: %" PRIu64 "\nTotal Sections Size: %" PRIu64 "\nFile Size: %" PRIu64
                "\n",
                sections.count ? sections.items[0].offset : 0, total_nbytes, end);
    free(sections.items);
    return err;
}
