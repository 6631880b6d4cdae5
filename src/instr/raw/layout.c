/*
 * The first part of this file decodes and checks a layout, which happens once for a binary. The
 * part from same_extent() on recognizes a layout again, which happens for every file of a merge.
 */
#include "instr/raw/layout.h"

#include "base/threads.h"
#include "instr/raw/claims.h"
#include "instr/raw/correlation.h"
#include "os/pages.h"

/* A range may have to search all the names, so there are never many. */
enum { MIN_RANGE_LENGTH = 8192, MAX_NRANGES = 256 };

static size_t offset_in_file(const struct pk_cursor *c, const uint8_t *bytes)
{
    return (size_t)(bytes - c->file->data);
}

/* What the threads that decode a layout's records share. */
struct decoding {
    struct pk_raw_layout *layout;
    const struct pk_raw_part *part;
    struct pk_cursor c;
    const struct pk_chunk *chunks;
    size_t nchunks;
    struct pk_mutex lock; /* for filling by_md5 */
    struct pk_map by_md5;
    atomic_bool has_by_md5;
};

/*
 * A linker lays out records and names in the same order, though some names have no record. So a
 * search walks on from its last hit, and only turns to a hash table if that fails.
 */
struct name_search {
    struct decoding *decoding;
    size_t chunk, index;
};

static void index_names(struct decoding *d, struct pk_cursor *c)
{
    pk_mutex_lock(&d->lock);
    for (size_t i = 0; !d->has_by_md5 && i < d->nchunks; i++)
        for (size_t j = 0; j < d->chunks[i].count && !c->err; j++)
            pk_cursor_allocated(c, pk_map_add(&d->by_md5, d->chunks[i].names[j].key,
                                              d->chunks[i].names[j].pointer));
    if (!c->err)
        d->has_by_md5 = true;
    pk_mutex_unlock(&d->lock);
}

static struct pk_name *find_name(struct name_search *search, uint64_t md5, struct pk_cursor *c)
{
    struct decoding *d = search->decoding;
    for (; search->chunk < d->nchunks; search->index -= d->chunks[search->chunk++].count)
        for (const struct pk_chunk *chunk = &d->chunks[search->chunk]; search->index < chunk->count;
             search->index++)
            if (chunk->names[search->index].key == md5)
                return chunk->names[search->index].pointer;
    if (!d->has_by_md5)
        index_names(d, c);
    return c->err ? NULL : (struct pk_name *)pk_map_get(&d->by_md5, md5);
}

/* Where a record says that its items in a section start. */
struct claim {
    const struct pk_raw_section *section;
    const char *what;
    unsigned pointer_at, item_nbytes;
};

/* Returns the index of the first item. An item has 1 or 8 bytes, so masks and shifts divide. */
static uint32_t check_claim(struct pk_cursor *c, const struct pk_raw_part *part, size_t index,
                            struct claim claim)
{
    int64_t offset = pk_raw_offset(part, index, claim.pointer_at, claim.section);
    size_t at = offset_in_file(c, pk_raw_record(part, index));
    int64_t nbytes = (int64_t)claim.section->count * claim.item_nbytes;
    if (offset < 0)
        pk_cursor_malformed(c, at, "%s offset %" PRId64 " is negative" PK_PERHAPS_MIXED, claim.what,
                            offset);
    else if (offset >= nbytes)
        pk_cursor_malformed(c, at,
                            "%s offset %" PRId64
                            " is greater than the maximum %s offset %" PRId64 PK_PERHAPS_MIXED,
                            claim.what, offset, claim.what, nbytes - 1);
    else if (offset & (claim.item_nbytes - 1))
        pk_cursor_malformed(
            c, at,
            "%s offset %" PRId64
            " is not a multiple of %u from that of the first function" PK_PERHAPS_MIXED,
            claim.what, offset, claim.item_nbytes);
    return (uint32_t)((uint64_t)offset >> __builtin_ctz(claim.item_nbytes));
}

static void decode_function(struct pk_raw_function *function, const struct pk_raw_part *part,
                            size_t index, struct pk_cursor *c, struct name_search *search)
{
    const uint8_t *record = pk_raw_record(part, index);
    const struct pk_raw_record_offsets *shape = &part->shape;
    size_t at = offset_in_file(c, record);
    uint64_t md5 = pk_load64(record + PK_RAW_NAME_MD5_AT, part->big_endian);
    *function = (struct pk_raw_function){
        .name = find_name(search, md5, c),
        .hash = pk_load64(record + PK_RAW_HASH_AT, part->big_endian),
    };
    c->function = function->name;
    if (!function->name)
        pk_cursor_malformed(
            c, at,
            "function name is empty: no name in the file has the MD5 %016" PRIx64 PK_PERHAPS_MIXED,
            md5);

    uint32_t ncounters = pk_load32(record + shape->ncounters_at, part->big_endian);
    uint32_t timestamp = pk_raw_timestamp_ncounters(part);
    if (ncounters <= timestamp)
        pk_cursor_malformed(c, at, "number of counters is zero" PK_PERHAPS_MIXED);
    struct claim counters = {&part->counters, "counter", shape->counters_at, part->counter_nbytes};
    function->first_counter = check_claim(c, part, index, counters) + timestamp;
    function->ncounts = ncounters - timestamp;
    if (function->first_counter >= part->counters.count)
        pk_cursor_malformed(c, at, "the timestamp leaves no room for counters");

    struct claim uniform = {&part->uniform, "uniform counter", shape->uniform_at, 8};
    if (part->uniform.count &&
        ncounters > part->uniform.count - check_claim(c, part, index, uniform))
        pk_cursor_malformed(c, at, "the uniform counters pass the end of their section");
    if (shape->bitmap_nbytes_at)
        function->bitmap_nbytes = pk_load32(record + shape->bitmap_nbytes_at, part->big_endian);
    if (function->bitmap_nbytes)
        function->first_bitmap_byte = check_claim(
            c, part, index, (struct claim){&part->bitmap, "bitmap", shape->bitmap_at, 1});
    for (size_t kind = 0; kind < part->nvalue_kinds; kind++)
        function->nsites[kind] = pk_load16(record + shape->nsites_at + 2 * kind, part->big_endian);
}

static struct pk_error *decode_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    struct decoding *d = context;
    const struct pk_raw_part *part = d->part;
    struct pk_cursor c = d->c;
    struct name_search search = {.decoding = d, .index = range.start};
    for (size_t i = range.start; i < range.end && !c.err; i++)
        decode_function(&d->layout->functions[i], part, i, &c, &search);
    size_t count = range.end - range.start;
    memcpy((void *)pk_raw_record(&d->layout->model, range.start), pk_raw_record(part, range.start),
           count * part->shape.nbytes);
    pk_raw_shed(part, &part->records, part->shape.nbytes, range.start, count);
    return c.err;
}

static void number_sites(struct pk_raw_layout *layout, const struct pk_raw_part *part,
                         struct pk_cursor *c)
{
    uint64_t claimed = 0;
    uint64_t allowed = pk_raw_most_claimed(part);
    for (size_t i = 0; i < part->records.count && !c->err; i++) {
        struct pk_raw_function *function = &layout->functions[i];
        c->function = function->name;
        size_t nsites = pk_sites_before(function->nsites, PK_NVALUE_KINDS);
        function->first_site = (uint32_t)layout->nsites;
        layout->nsites += nsites;
        claimed += (uint64_t)function->ncounts + function->bitmap_nbytes;
        if (claimed > allowed || layout->nsites > UINT32_MAX)
            pk_cursor_fail(
                c, PK_ERR_MALFORMED, PK_SAY_TOO_LARGE, offset_in_file(c, pk_raw_record(part, i)),
                "the records claim many times the data that the file holds" PK_PERHAPS_MIXED);
        if (nsites)
            pk_cursor_allocated(c, PK_VEC_PUSH(&layout->with_sites, (uint32_t)i));
    }
    c->function = NULL;
}

/* Also copies their records into the model. */
static void decode_functions(struct pk_raw_layout *layout, const struct pk_raw_part *part,
                             struct pk_cursor *c, const struct pk_name_decoder *decoder)
{
    struct decoding d = {.layout = layout,
                         .part = part,
                         .c = *c,
                         .chunks = decoder->chunks.items,
                         .nchunks = decoder->chunks.count};
    size_t count = part->records.count;
    size_t length = PK_MAX(count / MAX_NRANGES, MIN_RANGE_LENGTH);
    pk_mutex_init(&d.lock);
    c->err = pk_for_ranges(PK_MAX(decoder->nthreads, 1), count, length, decode_range, &d);
    pk_mutex_free(&d.lock);
    pk_map_free(&d.by_md5);
    number_sites(layout, part, c);
}

static bool take_correlated(struct pk_raw_layout *layout, const struct pk_correlation *correlation,
                            struct pk_namer *namer)
{
    struct pk_raw_function *functions = layout->functions + layout->model.records.count;
    for (size_t start = 0; start < correlation->functions.count; start += PK_NAME_BATCH) {
        size_t count = PK_MIN(correlation->functions.count - start, PK_NAME_BATCH);
        struct pk_name *names[PK_NAME_BATCH];
        if (!pk_intern_batch(namer, correlation->names.items + start, NULL, count, names))
            return false;
        for (size_t i = 0; i < count; i++) {
            functions[start + i] = correlation->functions.items[start + i];
            functions[start + i].name = names[i];
        }
    }
    return true;
}

/*
 * Clears the bits of each field that changes from run to run, so that one vector loop can compare
 * all the records. A record is whole words, so four of them are whole vectors too.
 */
static void make_record_mask(struct pk_raw_layout *layout)
{
    const struct pk_raw_part *part = &layout->model;
    memset(layout->record_mask, 0xff, sizeof layout->record_mask);
    for (size_t i = 0; i < PK_MASK_UNIT_NWORDS; i++) {
        uint8_t *record = (uint8_t *)layout->record_mask + i * part->shape.nbytes;
        memset(record + part->shape.function_at, 0, part->pointer_nbytes);
        memset(record + part->shape.values_at, 0, part->pointer_nbytes);
        if (!part->format->has_relative_pointers)
            memset(record + part->shape.counters_at, 0, part->pointer_nbytes);
    }
}

/* A thread may keep hundreds of small layouts, so each gets one block that just fits. */
static void renew(struct pk_arena *arena, size_t nbytes)
{
    enum { SLACK_NBYTES = 256 };
    pk_arena_reset(arena);
    if (nbytes < PK_HUGE_PAGE_NBYTES / 2 && nbytes >= arena->left) {
        pk_arena_free(arena);
        pk_arena_grow(arena, nbytes + SLACK_NBYTES); /* if it fails, so will what follows */
    }
}

static bool keep_copy(struct pk_raw_layout *layout, struct pk_raw_section *section)
{
    section->data = pk_arena_copy(&layout->copies, section->data, section->count, 1);

    return section->data != NULL;
}

bool pk_raw_layout_decode(struct pk_raw_layout *layout, const struct pk_raw_part *part,
                          struct pk_cursor *c, struct pk_name_decoder *decoder)
{
    struct pk_raw_part *model = &layout->model;
    *model = *part;
    model->counters.data = model->bitmap.data = model->uniform.data = model->vtables.data = NULL;
    make_record_mask(layout);

    layout->with_sites.count = layout->vtable_names.count = layout->nsites = 0;
    layout->nfunctions =
        part->records.count + (part->correlation ? part->correlation->functions.count : 0);
    size_t copies_nbytes =
        part->records.count * part->shape.nbytes + part->names.count + part->vtable_names.count;
    size_t own_nbytes = layout->nfunctions * sizeof *layout->functions +
                        part->counters.count * sizeof(uint64_t) + part->bitmap.count;
    renew(&layout->copies, copies_nbytes);
    renew(&layout->arena, own_nbytes);
    layout->footprint_nbytes = sizeof *layout + copies_nbytes + own_nbytes;
    layout->functions =
        pk_arena_array(&layout->arena, layout->nfunctions, sizeof *layout->functions);
    model->records.data = pk_arena_array(&layout->copies, part->records.count, part->shape.nbytes);
    bool ok = layout->functions && model->records.data && keep_copy(layout, &model->names) &&
              keep_copy(layout, &model->vtable_names);
    if (!pk_cursor_allocated(c, ok))
        return false;

    size_t resume = c->pos;
    c->pos = offset_in_file(c, part->names.data);
    pk_names_expect(decoder->namer, layout->nfunctions);
    pk_read_chunks(c, part->names.count, decoder);
    pk_raw_shed(part, &part->names, 1, 0, part->names.count);
    if (!c->err)
        decode_functions(layout, part, c, decoder);
    c->pos = offset_in_file(c, part->vtable_names.data);
    pk_read_names(c, part->vtable_names.count, decoder, &layout->vtable_names);
    c->pos = resume;
    if (part->correlation && !c->err)
        pk_cursor_allocated(c, take_correlated(layout, part->correlation, decoder->namer));
    if (!c->err)
        pk_raw_settle_claims(layout, c, offset_in_file(c, part->records.data));
    return !c->err;
}

void pk_raw_layout_free(struct pk_raw_layout *layout)
{
    free(layout->with_sites.items);
    free(layout->unclaimed_counters.items);
    free(layout->unclaimed_bitmap.items);
    free(layout->vtable_names.items);
    pk_arena_free(&layout->arena);
    pk_arena_free(&layout->copies);
}

static bool same_extent(const struct pk_raw_section *a, const struct pk_raw_section *b,
                        bool compares_bases)
{
    return a->count == b->count && (!compares_bases || a->base == b->base);
}

static bool same_header(const struct pk_raw_part *a, const struct pk_raw_part *b)
{
    bool relative = a->format->has_relative_pointers;
    return a->names.count == b->names.count && a->records.count == b->records.count &&
           a->vtable_names.count == b->vtable_names.count && a->version_word == b->version_word &&
           a->big_endian == b->big_endian && a->pointer_nbytes == b->pointer_nbytes &&
           a->nvalue_kinds == b->nvalue_kinds &&
           same_extent(&a->counters, &b->counters, relative) &&
           same_extent(&a->bitmap, &b->bitmap, relative) &&
           same_extent(&a->uniform, &b->uniform, relative);
}

/* Absolute pointers move with the load address, so the mask leaves them out. */
static bool same_counter_offsets(const struct pk_raw_part *a, const struct pk_raw_part *b)
{
    for (size_t i = 0; i < a->records.count; i++)
        if (pk_raw_offset(a, i, a->shape.counters_at, &a->counters) !=
            pk_raw_offset(b, i, b->shape.counters_at, &b->counters))
            return false;
    return true;
}

static bool same_records(const struct pk_raw_part *part, const struct pk_raw_layout *layout,
                         const struct pk_kernels *kernels)
{
    size_t nbytes = part->shape.nbytes;
    size_t step = (size_t)PK_SHED_NBYTES / PK_RAW_MAX_RECORD_NBYTES / PK_MASK_UNIT_NWORDS *
                  PK_MASK_UNIT_NWORDS;
    for (size_t start = 0; start < part->records.count; start += step) {
        size_t count = PK_MIN(part->records.count - start, step);
        if (!kernels->equal_masked(pk_raw_record(part, start), pk_raw_record(&layout->model, start),
                                   count * nbytes / 8, layout->record_mask,
                                   PK_MASK_UNIT_NWORDS * nbytes / 8))
            return false;
        pk_raw_shed(part, &part->records, nbytes, start, count);
    }
    return true;
}

/* The vector loop prefetches across pages, which memcmp() does not. Names stay compressed. */
static bool same_bytes(const struct pk_raw_part *part, const struct pk_raw_section *a,
                       const struct pk_raw_section *b, const struct pk_kernels *kernels)
{
    uint64_t every_bit[PK_MASK_UNIT_NWORDS * 8];
    memset(every_bit, 0xff, sizeof every_bit);
    for (size_t start = 0; start < a->count; start += PK_SHED_NBYTES) {
        size_t count = PK_MIN(a->count - start, PK_SHED_NBYTES);
        size_t tail = start + count / 8 * 8;
        if (!kernels->equal_masked(a->data + start, b->data + start, count / 8, every_bit,
                                   PK_COUNT_OF(every_bit)) ||
            memcmp(a->data + tail, b->data + tail, count % 8) != 0)
            return false;
        pk_raw_shed(part, a, 1, start, count);
    }
    return true;
}

bool pk_raw_layout_matches(const struct pk_raw_layout *layout, const struct pk_raw_part *part,
                           const struct pk_kernels *kernels)
{
    const struct pk_raw_part *model = &layout->model;
    if (part->correlation != model->correlation)
        return false;
    /* One correlation serves one shape of file, so without records there is nothing else to see. */
    if (part->correlation && !part->records.count && !model->records.count)
        return true;
    return same_header(part, model) && same_records(part, layout, kernels) &&
           (part->format->has_relative_pointers || same_counter_offsets(part, model)) &&
           same_bytes(part, &part->names, &model->names, kernels) &&
           same_bytes(part, &part->vtable_names, &model->vtable_names, kernels);
}

bool pk_raw_counts_init(struct pk_raw_counts *counts, const struct pk_raw_layout *layout,
                        struct pk_arena *arena)
{
    counts->counters = pk_arena_zeros(arena, layout->model.counters.count + layout->nzero_counters,
                                      sizeof(uint64_t));
    counts->bitmap =
        pk_arena_zeros(arena, layout->model.bitmap.count + layout->nzero_bitmap_bytes, 1);
    counts->sites = pk_arena_zeros(arena, layout->nsites, sizeof(struct pk_site));
    return counts->counters && counts->bitmap && counts->sites;
}
