/*
 * extensible_reader.c - reads the sections in the order of their table, which puts the summary and
 * the names before what needs them. Checksums and attributes come last, in the metadata.
 */
#include "io/deflate.h"
#include "sample/format/binary.h"
#include "sample/format/search_trees.h"
#include "sample/format/sections.h"

const char *pk_section_name(uint64_t type)
{
    static const char *const names[] = {
        [PK_SECTION_INVALID] = "InvalidSection",
        [PK_SECTION_SUMMARY] = "ProfileSummarySection",
        [PK_SECTION_NAMES] = "NameTableSection",
        [PK_SECTION_SYMBOLS] = "ProfileSymbolListSection",
        [PK_SECTION_OFFSETS] = "FuncOffsetTableSection",
        [PK_SECTION_METADATA] = "FunctionMetadata",
        [PK_SECTION_CONTEXTS] = "CSNameTableSection",
        [PK_SECTION_PROFILES] = "LBRProfileSection",
    };
    return type < PK_COUNT_OF(names) && names[type] ? names[type] : "UnknownSection";
}

struct pk_error *pk_read_sections(const struct pk_file *file, pk_section_list *sections)
{
    struct pk_cursor c = pk_binary_start(file);
    uint64_t count = pk_cursor_u64(&c, "the table of sections");
    const uint8_t *entry =
        pk_cursor_take(&c, count, PK_SECTION_ENTRY_NBYTES, "the table of sections");
    uint64_t total_nbytes = 0;
    for (size_t i = 0; entry && i < count && !c.err; i++, entry += PK_SECTION_ENTRY_NBYTES) {
        struct pk_section section = {.type = pk_load_le64(entry),
                                     .common_flags = pk_load32(entry + 8, false),
                                     .own_flags = pk_load32(entry + 12, false),
                                     .offset = pk_load_le64(entry + 16),
                                     .nbytes = pk_load_le64(entry + 24)};
        pk_cursor_seek(&c, section.offset, pk_section_name(section.type));
        pk_cursor_take(&c, section.nbytes, 1, pk_section_name(section.type));
        total_nbytes += section.nbytes;
        if (total_nbytes > file->size)
            pk_cursor_malformed(&c, (size_t)(entry - file->data), "the sections overlap");
        pk_cursor_allocated(&c, PK_VEC_PUSH(sections, section));
    }
    return c.err;
}

static void read_summary(struct pk_binary_reader *r, uint32_t flags)
{
    struct pk_sample_profile *profile = r->reading->profile;
    if (profile->stored_summary) /* its flags would change the meaning of what was read */
        pk_cursor_malformed(&r->c, r->c.pos, "the file has a second summary");
    profile->kind.has_contexts = flags & PK_SUMMARY_HAS_CONTEXTS;
    profile->kind.is_preinlined = flags & PK_SUMMARY_IS_PREINLINED;
    profile->kind.is_flow_sensitive = flags & PK_SUMMARY_IS_FLOW_SENSITIVE;
    profile->storage.is_partial = flags & PK_SUMMARY_IS_PARTIAL;
    profile->storage.has_vtables = r->has_vtables = flags & PK_SUMMARY_HAS_VTABLES;
    pk_binary_read_summary(r);
}

static void read_md5s(struct pk_binary_reader *r, uint32_t flags)
{
    struct pk_cursor *c = &r->c;
    r->reading->profile->storage.uses_md5 = true;
    bool have_fixed_size = flags & PK_NAMES_HAVE_FIXED_SIZE;
    size_t left = 0;
    for (int ntables = flags & PK_NAMES_ARE_TREES ? PK_NNAME_TREES : 1; ntables; ntables--)
        left += pk_binary_read_size(c, "the names");
    r->functions.count = 0;
    for (; left && !c->err; left--) {
        size_t start = c->pos;
        uint64_t md5 = have_fixed_size ? pk_cursor_u64(c, "an MD5") : pk_cursor_uleb(c, "an MD5");
        if (md5 == PK_THE_LINE_ITSELF)
            pk_cursor_malformed(c, start, "the MD5 of a name is 0");
        pk_cursor_allocated(c, PK_VEC_PUSH(&r->functions, md5));
    }
}

/*
 * The table is sorted, so a context mostly starts with the frames of the one before. path holds
 * that one's nodes, which spares looking them up again.
 */
static void read_context(struct pk_binary_reader *r, pk_node_list *path)
{
    struct pk_cursor *c = &r->c;
    struct pk_sample_profile *profile = r->reading->profile;
    size_t depth = pk_binary_read_size(c, "a context");
    if (!depth)
        pk_cursor_malformed(c, c->pos, "a context has no frames");
    if (!pk_binary_within_depth(c, depth) || !pk_cursor_allocated(c, PK_VEC_RESERVE(path, depth)))
        return;
    struct pk_node *node = &profile->root;
    uint64_t call = 0;
    for (size_t i = 0; i < depth && node && !c->err; i++) {
        uint64_t function = pk_binary_read_function(r);
        if (i < path->count && path->items[i]->function == function &&
            path->items[i]->location == call) {
            node = path->items[i];
        } else {
            node = path->items[i] = pk_callee(node, call, function, &profile->arena);
            path->count = i + 1;
        }
        call = pk_binary_read_location(c);
    }
    pk_cursor_allocated(
        c, node && PK_VEC_PUSH(&r->contexts, (struct pk_keyed){.key = depth, .pointer = node}));
}

static void read_contexts(struct pk_binary_reader *r)
{
    pk_node_list path = {0};
    r->contexts.count = 0;
    size_t count = pk_binary_read_size(&r->c, "the contexts");
    if (count && !r->reading->profile->kind.has_contexts)
        pk_cursor_malformed(&r->c, r->c.pos, "the file has contexts, though its summary denies it");
    for (; count && !r->c.err; count--)
        read_context(r, &path);
    free(path.items);
}

struct metadata {
    uint64_t checksum, attributes;
};

static struct metadata read_own_metadata(struct pk_cursor *c, uint32_t flags)
{
    struct metadata metadata = {0};
    if (flags & PK_METADATA_HAS_CHECKSUMS)
        metadata.checksum = pk_cursor_uleb(c, "a checksum");
    if (flags & PK_METADATA_HAS_ATTRIBUTES)
        metadata.attributes = pk_cursor_uleb(c, "the attributes");
    return metadata;
}

/* node is NULL for a function that has metadata but no samples. */
static void set_metadata(struct pk_node *node, struct metadata metadata)
{
    if (node && node->samples.exist) {
        node->samples.checksum = metadata.checksum;
        node->samples.attributes = (uint32_t)metadata.attributes;
    }
}

static void read_metadata_of(struct pk_binary_reader *r, struct pk_node *node, uint32_t flags,
                             size_t depth)
{
    struct pk_cursor *c = &r->c;
    set_metadata(node, read_own_metadata(c, flags));
    for (uint64_t left = pk_cursor_uleb(c, "the inlinees");
         left && pk_binary_within_depth(c, depth + 1); left--) {
        uint64_t location = pk_mask_location(r->reading, pk_binary_read_location(c));
        uint64_t function = pk_binary_read_function(r);
        read_metadata_of(r,
                         node ? pk_find_child(&node->samples.inlinees, location, function) : NULL,
                         flags, depth + 1);
    }
}

/*
 * In batches, so that the cache misses on the table of contexts, and then on their nodes, overlap.
 */
static void read_metadata_of_contexts(struct pk_binary_reader *r, uint32_t flags)
{
    const struct pk_keyed *contexts[PK_CONTEXT_BATCH];
    struct metadata metadata[PK_CONTEXT_BATCH];
    size_t count = 0;
    for (; count < PK_CONTEXT_BATCH && pk_cursor_has_more(&r->c); count++) {
        contexts[count] = pk_binary_read_context(r);
        metadata[count] = read_own_metadata(&r->c, flags);
    }
    for (size_t i = 0; i < count && !r->c.err; i++)
        pk_prefetch(&((struct pk_node *)contexts[i]->pointer)->samples, sizeof(struct pk_samples));
    for (size_t i = 0; i < count && !r->c.err; i++)
        set_metadata(contexts[i]->pointer, metadata[i]);
}

static void read_metadata(struct pk_binary_reader *r, uint32_t flags)
{
    const struct pk_sample_profile *profile = r->reading->profile;
    while (pk_cursor_has_more(&r->c)) {
        if (profile->kind.has_contexts)
            read_metadata_of_contexts(r, flags);
        else
            read_metadata_of(
                r, pk_find_child(&profile->root.callees, 0, pk_binary_read_function(r)), flags, 1);
    }
}

static void read_symbols(struct pk_binary_reader *r)
{
    while (pk_cursor_has_more(&r->c)) {
        struct pk_text name = pk_text_of(pk_cursor_string(&r->c, "a symbol"));
        pk_cursor_allocated(
            &r->c, pk_sample_add_symbol(r->reading->profile, pk_intern(r->reading->namer, name)));
    }
}

static void read_symbol_md5s(struct pk_binary_reader *r)
{
    while (pk_cursor_has_more(&r->c)) {
        uint64_t md5 = pk_cursor_u64(&r->c, "the MD5 of a symbol");
        pk_cursor_allocated(&r->c, pk_sample_add_symbol_md5(r->reading->profile, md5));
    }
}

static void read_content(struct pk_binary_reader *r, const struct pk_section *section)
{
    uint32_t flags = section->own_flags;
    if (section->type == PK_SECTION_SUMMARY)
        read_summary(r, flags);
    else if (section->type == PK_SECTION_NAMES &&
             flags & (PK_NAMES_ARE_MD5S | PK_NAMES_HAVE_FIXED_SIZE))
        read_md5s(r, flags);
    else if (section->type == PK_SECTION_NAMES)
        pk_binary_read_names(r);
    else if (section->type == PK_SECTION_CONTEXTS)
        read_contexts(r);
    else if (section->type == PK_SECTION_PROFILES)
        pk_binary_read_profiles(r);
    else if (section->type == PK_SECTION_METADATA)
        read_metadata(r, flags);
    else if (section->type == PK_SECTION_SYMBOLS && flags & PK_SYMBOLS_ARE_MD5S)
        read_symbol_md5s(r);
    else if (section->type == PK_SECTION_SYMBOLS)
        read_symbols(r);
    else /* offsets, which reading everything does not need, or a type of the future */
        r->c.pos = r->c.end;
    if (pk_cursor_has_more(&r->c))
        pk_cursor_malformed(&r->c, r->c.pos, "%zu bytes are left over in %s", r->c.end - r->c.pos,
                            pk_section_name(section->type));
}

/* Offsets in its errors count within the inflated bytes, so their messages say so. */
static void read_compressed(struct pk_binary_reader *r, const struct pk_section *section,
                            struct pk_inflater *inflater)
{
    struct pk_deflated packed = pk_take_deflated(&r->c, "a compressed section");
    struct pk_text plain = pk_inflate(inflater, &r->c, packed, PK_SAY_CANNOT_INFLATE);
    if (r->c.err)
        return;
    r->reading->profile->storage.is_compressed = true;
    struct pk_cursor outer = r->c;
    const struct pk_file inflated = {
        .path = outer.file->path, .data = (const uint8_t *)plain.data, .size = plain.length};
    r->c = pk_cursor_of(&inflated, PK_SAY_SAMPLE_MALFORMED, PK_SAY_SAMPLE_TRUNCATED);
    read_content(r, section);
    if (r->c.err)
        outer.err = pk_errorf(r->c.err->kind, "%s, counting from the start of the inflated %s",
                              r->c.err->message, pk_section_name(section->type));
    pk_error_free(r->c.err);
    r->c = outer;
}

struct pk_error *pk_sample_read_extensible(struct pk_sample_reading *reading)
{
    struct pk_binary_reader r = {
        .reading = reading,
        .c = pk_cursor_of(reading->file, PK_SAY_SAMPLE_MALFORMED, PK_SAY_SAMPLE_TRUNCATED)};
    struct pk_inflater inflater = {0};
    pk_section_list sections = {0};
    r.c.err = pk_read_sections(reading->file, &sections);
    for (size_t i = 0; i < sections.count && !r.c.err; i++) {
        const struct pk_section *section = &sections.items[i];
        if (section->type == PK_SECTION_METADATA)
            reading->profile->kind.is_probe_based = section->own_flags & PK_METADATA_HAS_CHECKSUMS;
        if (!section->nbytes)
            continue;
        size_t released = r.c.pos = (size_t)section->offset;
        r.c.end = r.c.pos + (size_t)section->nbytes;
        if (section->common_flags & PK_SECTION_IS_COMPRESSED)
            read_compressed(&r, section, &inflater);
        else
            read_content(&r, section);
        pk_file_release(reading->file, &released, r.c.end);
    }
    free(sections.items);
    pk_inflater_free(&inflater);
    return pk_binary_finish(&r);
}
