/*
 * extensible_reader.c - reads the sections in the order of their table, which puts the summary and
 * the names before what needs them. Checksums and attributes come last, in the metadata.
 */
#include "io/deflate.h"
#include "sample/format/binary.h"
#include "sample/format/search_trees.h"
#include "sample/format/section_pieces.h"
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

static size_t skip_names(struct pk_cursor *c, void *context)
{
    (void)context;
    c->pos += PK_MIN(c->end - c->pos - 1, PK_SECTION_PIECE_NBYTES);
    pk_cursor_string(c, "a name");
    return 1;
}

static void read_some_names(struct pk_section_piece *piece, void *context)
{
    (void)context;
    pk_binary_append_names(&piece->reader, piece->functions, SIZE_MAX);
}

static void read_names(struct pk_binary_reader *r)
{
    size_t count = pk_binary_start_names(r);
    if (r->reading->nthreads == 1)
        pk_binary_read_names(r, count);
    else
        pk_read_in_pieces(r, &(struct pk_cutting){.skip = skip_names,
                                                  .read = read_some_names,
                                                  .nrecords = SIZE_MAX});
    if (r->functions.count != count)
        pk_cursor_malformed(&r->c, r->c.pos, "the names are not as many as their count");
}

static void read_md5s(struct pk_binary_reader *r, uint32_t flags)
{
    struct pk_cursor *c = &r->c;
    r->reading->profile->storage.uses_md5 = true;
    bool have_fixed_size = flags & PK_NAMES_HAVE_FIXED_SIZE;
    size_t left = 0;
    for (int ntables = flags & PK_NAMES_ARE_TREES ? PK_NNAME_TREES : 1; ntables; ntables--)
        left += pk_binary_read_size(c, "the names");
    r->own_functions.count = 0;
    for (; left && !c->err; left--) {
        size_t start = c->pos;
        uint64_t md5 = have_fixed_size ? pk_cursor_u64(c, "an MD5") : pk_cursor_uleb(c, "an MD5");
        if (md5 == PK_THE_LINE_ITSELF)
            pk_cursor_malformed(c, start, "the MD5 of a name is 0");
        pk_cursor_allocated(c, PK_VEC_PUSH(&r->own_functions, md5));
    }
    r->functions = r->own_functions;
}

/*
 * The table is sorted, so a context mostly starts with the frames of the one before. path holds
 * that one's nodes, which spares looking them up again.
 */
static void read_context(struct pk_binary_reader *r, struct pk_node *node, pk_node_list *path,
                         struct pk_keyed *entry)
{
    struct pk_cursor *c = &r->c;
    size_t depth = pk_binary_read_size(c, "a context");
    if (!depth)
        pk_cursor_malformed(c, c->pos, "a context has no frames");
    if (!pk_binary_within_depth(c, depth) || !pk_cursor_allocated(c, PK_VEC_RESERVE(path, depth)))
        return;

    uint64_t call = 0;
    for (size_t i = 0; i < depth && node && !c->err; i++) {
        uint64_t function = pk_binary_read_function(r);
        if (i < path->count && path->items[i]->function == function &&
            path->items[i]->location == call) {
            node = path->items[i];
        } else {
            node = path->items[i] = pk_callee(node, call, function, r->reading->tally.arena);
            path->count = i + 1;
        }
        call = pk_binary_read_location(c);
    }
    if (pk_cursor_allocated(c, node != NULL) && node)
        node->index = r->stamp;
    *entry = (struct pk_keyed){.key = depth, .pointer = node};
}

static size_t skip_context(struct pk_cursor *c, void *context)
{
    (void)context;
    pk_skip_ulebs(c, 3 * (uint64_t)pk_binary_read_size(c, "a context"));
    return 1;
}

static void read_some_contexts(struct pk_section_piece *piece, void *context)
{
    (void)context;
    struct pk_binary_reader *r = &piece->reader;
    pk_node_list path = {0};
    for (size_t i = 0; i < piece->count && !r->c.err; i++)
        read_context(r, piece->root, &path, &r->contexts[piece->first + i]);
    free((void *)path.items);
}

static void read_contexts(struct pk_binary_reader *r)
{
    r->ncontexts = 0;
    size_t count = pk_binary_read_size(&r->c, "the contexts");
    if (count && !r->reading->profile->kind.has_contexts)
        pk_cursor_malformed(&r->c, r->c.pos, "the file has contexts, though its summary denies it");
    r->contexts = pk_arena_array(&r->arena, count, sizeof *r->contexts);
    if (!pk_cursor_allocated(&r->c, r->contexts != NULL))
        return;
    r->ncontexts = count;
    pk_read_in_pieces(r, &(struct pk_cutting){
                             .skip = skip_context, .read = read_some_contexts, .nrecords = count});
}

/*
 * The table of offsets only tells where profiles can be cut apart, so it may be wrong or missing.
 */
static void sample_offsets(struct pk_binary_reader *r, uint32_t flags)
{
    enum { STRIDE = 16 };
    struct pk_cursor c = r->c;
    bool have_fixed_size = flags & PK_OFFSETS_FOLLOW_A_TREE;
    r->c.pos = r->c.end;
    r->cuts.count = 0;
    pk_skip_ulebs(&c, have_fixed_size ? 0 : 2);
    while (r->reading->nthreads > 1 && pk_cursor_has_more(&c)) {
        uint64_t offset =
            have_fixed_size ? pk_cursor_u32(&c, "an offset") : pk_cursor_uleb(&c, "an offset");
        pk_cursor_allocated(&c, PK_VEC_PUSH(&r->cuts, (struct pk_keyed){.key = offset}));
        pk_skip_ulebs(&c, have_fixed_size ? 0 : 2 * STRIDE - 1);
    }
    pk_error_free(c.err);
    pk_cursor_allocated(&r->c, pk_sort_keyed(r->cuts.items, r->cuts.count));
}

struct cuts {
    size_t origin;
    const struct pk_keyed *offsets;
    size_t next, count;
};

static size_t skip_to_cut(struct pk_cursor *c, void *context)
{
    struct cuts *cuts = context;
    uint64_t offset = cuts->next < cuts->count ? cuts->offsets[cuts->next++].key : UINT64_MAX;
    c->pos = cuts->origin + (size_t)PK_MIN(offset, c->end - cuts->origin);
    return 1;
}

static void read_some_profiles(struct pk_section_piece *piece, void *context)
{
    (void)context;
    pk_binary_read_profiles(&piece->reader);
}

static void read_profiles(struct pk_binary_reader *r)
{
    struct cuts cuts = {.origin = r->c.pos, .offsets = r->cuts.items, .count = r->cuts.count};
    pk_read_in_pieces(r, &(struct pk_cutting){.skip = skip_to_cut,
                                              .read = read_some_profiles,
                                              .context = &cuts,
                                              .nrecords = SIZE_MAX});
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
        pk_prefetch(contexts[i]->pointer, sizeof(struct pk_node));
    for (size_t i = 0; i < count && !r->c.err; i++)
        pk_binary_claim(r, contexts[i]->pointer);
    for (size_t i = 0; i < count && !r->c.err; i++)
        set_metadata(contexts[i]->pointer, metadata[i]);
}

struct metadata_layout {
    uint32_t flags;
    bool has_inlinees;
};

static size_t skip_metadata(struct pk_cursor *c, void *context)
{
    const struct metadata_layout *layout = context;
    uint64_t nfields = 1U + !!(layout->flags & PK_METADATA_HAS_CHECKSUMS) +
                       !!(layout->flags & PK_METADATA_HAS_ATTRIBUTES);
    if (!layout->has_inlinees) {
        pk_skip_ulebs(c, PK_CONTEXT_BATCH * nfields);
        return PK_CONTEXT_BATCH;
    }
    pk_skip_ulebs(c, nfields);
    for (uint64_t left = pk_binary_read_size(c, "the inlinees"); left && !c->err; left--) {
        pk_skip_ulebs(c, 2 + nfields);
        left += pk_binary_read_size(c, "the inlinees");
    }
    return 1;
}

static void read_some_metadata(struct pk_section_piece *piece, void *context)
{
    const struct metadata_layout *layout = context;
    struct pk_binary_reader *r = &piece->reader;
    const struct pk_children *bases = &r->reading->profile->root.callees;
    while (!layout->has_inlinees && pk_cursor_has_more(&r->c))
        read_metadata_of_contexts(r, layout->flags);
    while (pk_cursor_has_more(&r->c)) {
        struct pk_node *base = pk_find_child(bases, 0, pk_binary_read_function(r));
        if (!base || pk_binary_claim(r, base))
            read_metadata_of(r, base, layout->flags, 1);
    }
}

static void read_metadata(struct pk_binary_reader *r, uint32_t flags)
{
    struct metadata_layout layout = {.flags = flags,
                                     .has_inlinees = !r->reading->profile->kind.has_contexts};
    pk_read_in_pieces(r, &(struct pk_cutting){.skip = skip_metadata,
                                              .read = read_some_metadata,
                                              .context = &layout,
                                              .nrecords = SIZE_MAX});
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
        read_names(r);
    else if (section->type == PK_SECTION_CONTEXTS)
        read_contexts(r);
    else if (section->type == PK_SECTION_PROFILES)
        read_profiles(r);
    else if (section->type == PK_SECTION_OFFSETS)
        sample_offsets(r, flags);
    else if (section->type == PK_SECTION_METADATA)
        read_metadata(r, flags);
    else if (section->type == PK_SECTION_SYMBOLS && flags & PK_SYMBOLS_ARE_MD5S)
        read_symbol_md5s(r);
    else if (section->type == PK_SECTION_SYMBOLS)
        read_symbols(r);
    else /* a type of the future */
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

static struct pk_error *read_file(struct pk_sample_reading *reading)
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

struct pk_error *pk_sample_read_extensible(struct pk_sample_reading *reading)
{
    if (!pk_sample_prepare_threads(reading->profile, reading->nthreads))
        return pk_error_nomem();
    struct pk_error *err = read_file(reading);
    if (!err || reading->nthreads == 1)
        return err;
    pk_error_free(err);
    pk_sample_reset(reading->profile);
    reading->profile->storage.encoding = PK_SAMPLE_EXTENSIBLE;
    reading->nthreads = 1;
    return read_file(reading);
}
