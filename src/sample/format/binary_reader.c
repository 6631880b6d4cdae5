/*
 * binary_reader.c - the parts that both binary formats have. A profile is, all in ULEB128:
 *
 *     HEAD INDEX SAMPLES
 *     SAMPLES = TOTAL, N x (LOCATION COUNT, N x (INDEX COUNT)), N x (LOCATION INDEX SAMPLES)
 *
 * That is, its lines with their call targets, and then its inlinees. An INDEX is into the table of
 * names, or for the first, of contexts if the profile has those. Vtables may follow the inlinees.
 */
#include "sample/format/binary.h"

/* Room for more is made only as they are read, so that a false count cannot waste memory. */
enum { MAX_TRUSTED_NINLINEES = 64 };

struct pk_cursor pk_binary_start(const struct pk_file *file)
{
    struct pk_cursor c = pk_cursor_of(file, PK_SAY_SAMPLE_MALFORMED, PK_SAY_SAMPLE_TRUNCATED);
    pk_cursor_uleb(&c, "the magic number");
    size_t start = c.pos;
    uint64_t version = pk_cursor_uleb(&c, "the version");
    if (version < PK_DEFAULT_SAMPLE_VERSION || version > PK_NEWEST_SAMPLE_VERSION)
        pk_cursor_fail(&c, PK_ERR_UNSUPPORTED, PK_SAY_SAMPLE_VERSION, start,
                       "the file has version %" PRIu64 "; this profkit reads %d to %d", version,
                       PK_DEFAULT_SAMPLE_VERSION, PK_NEWEST_SAMPLE_VERSION);
    return c;
}

struct pk_error *pk_binary_finish(struct pk_binary_reader *r)
{
    free(r->own_functions.items);
    pk_arena_free(&r->arena);
    free(r->cuts.items);
    return r->c.err;
}

size_t pk_binary_read_size(struct pk_cursor *c, const char *field)
{
    uint64_t count = pk_cursor_uleb(c, field);
    if (count > c->end - c->pos)
        pk_cursor_fail_short(c, count, 1, field);
    return c->err ? 0 : (size_t)count;
}

/*
 * Decodes a number of up to three bytes, of which four can be read. It has no branch, since an
 * index is as likely to have one length as another. Returns the length, or 0 if it is longer.
 */
static inline size_t decode_index(const uint8_t *bytes, uint64_t *number)
{
    uint32_t word = pk_load32(bytes, false);
    uint32_t ends = ~word & 0x808080;
    word &= ends ^ (ends - 1);
    *number = (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000);
    return ends ? (size_t)__builtin_ctz(ends) / 8 + 1 : 0;
}

static inline bool read_index(struct pk_cursor *c, size_t count, const char *table, size_t *index)
{
    size_t start = c->pos;
    uint64_t number;
    size_t length = !c->err && c->end - start >= sizeof(uint32_t)
                        ? decode_index(c->file->data + start, &number)
                        : 0;
    c->pos += length;
    if (!length)
        number = pk_cursor_long_uleb(c, "an index");
    if (number >= count)
        pk_cursor_fail(c, PK_ERR_MALFORMED, PK_SAY_BAD_NAME_INDEX, start,
                       "index %" PRIu64 " is outside the table of %zu %s", number, count, table);
    *index = (size_t)number;
    return number < count && !c->err;
}

uint64_t pk_binary_read_function(struct pk_binary_reader *r)
{
    size_t index;
    return read_index(&r->c, r->functions.count, "names", &index) ? r->functions.items[index] : 0;
}

const struct pk_keyed *pk_binary_read_context(struct pk_binary_reader *r)
{
    size_t index;
    if (!read_index(&r->c, r->ncontexts, "contexts", &index))
        return NULL;
    __builtin_prefetch(&r->contexts[index]);
    return &r->contexts[index];
}

bool pk_binary_within_depth(struct pk_cursor *c, size_t depth)
{
    if (depth > PK_MAX_DEPTH)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_SAMPLE_TOO_LARGE, c->pos, PK_SAY_TOO_DEEP,
                       PK_MAX_DEPTH);
    return !c->err;
}

void pk_binary_read_summary(struct pk_binary_reader *r)
{
    struct pk_cursor *c = &r->c;
    struct pk_sample_profile *profile = r->reading->profile;
    struct pk_sample_summary summary = {0};
    summary.totals.total = pk_cursor_uleb(c, "the summary");
    summary.totals.max_count = pk_cursor_uleb(c, "the summary");
    summary.totals.max_function_count = pk_cursor_uleb(c, "the summary");
    summary.totals.ncounts = pk_cursor_uleb(c, "the summary");
    summary.totals.nfunctions = pk_cursor_uleb(c, "the summary");
    summary.ncutoffs = pk_binary_read_size(c, "the summary");
    summary.cutoffs = pk_arena_array(&profile->arena, summary.ncutoffs, sizeof *summary.cutoffs);
    for (size_t i = 0; summary.cutoffs && i < summary.ncutoffs && !c->err; i++) {
        summary.cutoffs[i].share = (uint32_t)pk_cursor_uleb(c, "the summary");
        summary.cutoffs[i].min_count = pk_cursor_uleb(c, "the summary");
        summary.cutoffs[i].ncounts = pk_cursor_uleb(c, "the summary");
    }
    profile->stored_summary = pk_arena_copy(&profile->arena, &summary, 1, sizeof summary);
    pk_cursor_allocated(c, summary.cutoffs && profile->stored_summary);
}

size_t pk_binary_start_names(struct pk_binary_reader *r)
{
    enum { MIN_USUAL_NAME_NBYTES = 32 }; /* so that a false count cannot waste much memory */
    size_t count = pk_binary_read_size(&r->c, "the names");
    size_t expected = PK_MIN(count, (r->c.end - r->c.pos) / MIN_USUAL_NAME_NBYTES);
    r->functions.count = 0;
    struct pk_functions *functions = r->reading->profile->functions;
    pk_names_expect(r->reading->namer, expected);
    r->cache = pk_function_cache_for(functions, expected);
    pk_cursor_allocated(&r->c, r->cache && pk_functions_reserve(functions, expected));
    return count;
}

void pk_binary_append_names(struct pk_binary_reader *r, pk_function_list *list, size_t count)
{
    size_t end = count == SIZE_MAX ? r->c.end : SIZE_MAX;
    while (count && r->c.pos < end && !r->c.err) {
        struct pk_text names[PK_NAME_BATCH];
        size_t size = 0;
        for (; size < PK_MIN(count, PK_NAME_BATCH) && r->c.pos < end; size++) {
            size_t start = r->c.pos;
            const char *name = pk_cursor_string(&r->c, "a name");
            names[size] = (struct pk_text){name, r->c.err ? 0 : r->c.pos - start - 1};
            pk_cursor_read_ahead(&r->c, r->c.pos - start);
        }
        count -= size;
        if (pk_cursor_allocated(&r->c,
                                PK_VEC_RESERVE(list, size) &&
                                    pk_functions_enter_batch(r->reading->profile->functions,
                                                             r->cache, r->reading->namer, names,
                                                             size, list->items + list->count)))
            list->count += size;
    }
}

/* Appends a location's call targets or vtables to the scratch space. */
static inline void read_targets(struct pk_binary_reader *r, uint64_t location)
{
    for (uint64_t left = pk_cursor_uleb(&r->c, "the call targets"); left && !r->c.err; left--) {
        struct pk_count target = {location, pk_binary_read_function(r), 0};
        target.count = pk_cursor_uleb(&r->c, "a target's count");
        pk_cursor_allocated(&r->c, PK_VEC_PUSH(&r->reading->counts, target));
    }
}

/* The caller has checked that 9 bytes can be read. Sets *is_too_long for a number that has more. */
static inline uint64_t take_uleb(const uint8_t **bytes, bool *is_too_long)
{
    uint64_t value = *(*bytes)++;
    if (value < 0x80)
        return value;
    value &= 0x7f;
    for (unsigned shift = 7; shift < 63; shift += 7) {
        uint64_t byte = *(*bytes)++;
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    *is_too_long = true;
    return 0;
}

/* One step of an insertion sort, among the targets of one line. False if it is a repeat. */
static inline bool insert_target(struct pk_count *place, struct pk_count target)
{
    for (; place[-1].function > target.function; place--) /* the line itself stops it */
        place[0] = place[-1];
    *place = target;
    return place[-1].function != target.function;
}

/*
 * Most of a file is lines as LLVM writes them: in order, and with few targets each. This reads
 * those with one check of bounds for each line. At anything else it gives up, having changed
 * nothing, and leaves the careful reader to cope or to complain.
 */
PK_NEVER_INLINE static bool read_usual_lines(struct pk_binary_reader *r, struct pk_counts *body)
{
    enum { MAX_NTARGETS = 16, MAX_LINE_NBYTES = 9 * (4 + 2 * MAX_NTARGETS) };
    struct pk_cursor *c = &r->c;
    struct pk_sample_reading *reading = r->reading;
    if (c->err || c->end - c->pos < MAX_LINE_NBYTES || reading->counts.capacity <= MAX_NTARGETS)
        return false;
    const uint8_t *bytes = c->file->data + c->pos;
    const uint8_t *last_safe = c->file->data + c->end - MAX_LINE_NBYTES;
    struct pk_count *next = reading->counts.items;
    const struct pk_count *last_free = next + reading->counts.capacity - MAX_NTARGETS - 1;
    uint64_t mask = pk_mask_location(reading, UINT64_MAX);
    uint64_t lowest_location = 0;
    bool is_too_long = false;
    for (uint64_t left = take_uleb(&bytes, &is_too_long); left; left--) {
        if (bytes > last_safe || next > last_free)
            return false;
        uint64_t line = take_uleb(&bytes, &is_too_long);
        uint64_t discriminator = take_uleb(&bytes, &is_too_long);
        uint64_t location = (line << 32 | discriminator) & mask;
        *next++ = (struct pk_count){location, PK_THE_LINE_ITSELF, take_uleb(&bytes, &is_too_long)};
        uint64_t ntargets = *bytes++;
        if (line > PK_MAX_LINE || discriminator > UINT32_MAX || location < lowest_location ||
            ntargets > MAX_NTARGETS)
            return false;
        lowest_location = location + 1;
        for (; ntargets; ntargets--) {
            uint64_t index;
            size_t length = decode_index(bytes, &index);
            bytes += length;
            if (!length)
                index = take_uleb(&bytes, &is_too_long);
            if (index >= r->functions.count ||
                !insert_target(next++, (struct pk_count){location, r->functions.items[index],
                                                         take_uleb(&bytes, &is_too_long)}))
                return false;
        }
    }
    size_t count = (size_t)(next - reading->counts.items);
    if (is_too_long || count > UINT32_MAX)
        return false;
    pk_counts_add(body, &(struct pk_counts){reading->counts.items, (uint32_t)count, 0},
                  &reading->tally);
    c->pos = (size_t)(bytes - c->file->data);
    return true;
}

/* The careful reader, for lines or for vtables. It takes them in any order, and with repeats. */
PK_NEVER_INLINE static void read_counts(struct pk_binary_reader *r, struct pk_counts *counts,
                                        bool are_lines)
{
    struct pk_cursor *c = &r->c;
    struct pk_sample_reading *reading = r->reading;
    reading->counts.count = 0;
    for (uint64_t left = pk_cursor_uleb(c, "the lines"); left && !c->err; left--) {
        size_t start = c->pos;
        uint64_t location = pk_mask_location(reading, pk_binary_read_location(c));
        if (are_lines && pk_line_of(location) > PK_MAX_LINE)
            pk_cursor_fail(c, PK_ERR_MALFORMED, PK_SAY_BAD_LINE_OFFSET, start,
                           "%" PRIu32 " is above %d", pk_line_of(location), PK_MAX_LINE);
        if (are_lines) {
            struct pk_count line = {location, PK_THE_LINE_ITSELF,
                                    pk_cursor_uleb(c, "a line's count")};
            pk_cursor_allocated(c, PK_VEC_PUSH(&reading->counts, line));
        }
        read_targets(r, location);
    }
    pk_counts_add_unsorted(counts, reading->counts.items, reading->counts.count, &reading->tally);
}

static void read_samples(struct pk_binary_reader *r, struct pk_samples *samples, size_t depth)
{
    struct pk_cursor *c = &r->c;
    struct pk_tally *tally = &r->reading->tally;
    samples->exist = true;
    r->max_depth = PK_MAX(r->max_depth, depth);
    pk_tally_add(tally, &samples->total, pk_cursor_uleb(c, "a function's total"));
    if (!read_usual_lines(r, &samples->body))
        read_counts(r, &samples->body, true);
    size_t left = pk_binary_read_size(c, "the inlinees");
    pk_cursor_allocated(c, pk_reserve_children(&samples->inlinees,
                                               PK_MIN(left, MAX_TRUSTED_NINLINEES), tally->arena));
    for (; left && pk_binary_within_depth(c, depth + 1); left--) {
        uint64_t location = pk_mask_location(r->reading, pk_binary_read_location(c));
        struct pk_node *inlinee =
            pk_inlinee(samples, location, pk_binary_read_function(r), tally->arena);
        if (pk_cursor_allocated(c, inlinee != NULL))
            read_samples(r, &inlinee->samples, depth + 1);
    }
    if (r->has_vtables)
        read_counts(r, &samples->vtables, false);
}

/*
 * Profiles are stored by falling total, so each one's node is a cache miss. A batch of them is
 * therefore parsed first, while their nodes are prefetched, and only then moved into the nodes.
 */
static void read_some_contexts(struct pk_binary_reader *r)
{
    struct {
        const struct pk_keyed *context;
        struct pk_samples samples;
        size_t depth;
    } batch[PK_CONTEXT_BATCH];
    size_t count = 0;
    for (; count < PK_CONTEXT_BATCH && pk_cursor_has_more(&r->c); count++) {
        batch[count].samples =
            (struct pk_samples){.head = pk_cursor_uleb(&r->c, "a function's head count")};
        batch[count].context = pk_binary_read_context(r);
        r->max_depth = 0;
        read_samples(r, &batch[count].samples, 0);
        batch[count].depth = r->max_depth;
        if (!r->c.err)
            pk_prefetch(batch[count].context->pointer, sizeof(struct pk_node));
    }
    for (size_t i = 0; i < count && !r->c.err; i++)
        pk_binary_claim(r, batch[i].context->pointer);
    for (size_t i = 0; i < count && !r->c.err; i++, r->nprofiles++) {
        struct pk_node *node = batch[i].context->pointer;

        /* A context may come again after its metadata, and must not then seem another build's. */
        batch[i].samples.checksum = node->samples.checksum;
        if (pk_binary_within_depth(&r->c, (size_t)batch[i].context->key + batch[i].depth))
            pk_samples_give(&node->samples, &batch[i].samples, &r->reading->tally);
    }
}

static void read_base(struct pk_binary_reader *r)
{
    struct pk_sample_profile *profile = r->reading->profile;
    uint64_t head = pk_cursor_uleb(&r->c, "a function's head count");
    uint64_t function = pk_binary_read_function(r);
    struct pk_node *base = r->bases ? pk_new_node(0, function, r->reading->tally.arena)
                                    : pk_base_profile(profile, function);
    if (!pk_cursor_allocated(&r->c, base && (!r->bases || PK_VEC_PUSH(r->bases, base))))
        return;
    pk_tally_add(&r->reading->tally, &base->samples.head, head);
    read_samples(r, &base->samples, 1);
    r->nprofiles++;
}

void pk_binary_read_profiles(struct pk_binary_reader *r)
{
    while (pk_cursor_has_more(&r->c)) {
        if (r->reading->profile->kind.has_contexts)
            read_some_contexts(r);
        else
            read_base(r);
    }
}

struct pk_error *pk_sample_read_binary(struct pk_sample_reading *reading)
{
    struct pk_binary_reader r = {.reading = reading, .c = pk_binary_start(reading->file)};
    struct pk_sample_profile *profile = reading->profile;
    profile->kind.is_flow_sensitive = reading->options->assumes_flow_sensitive;
    pk_binary_read_summary(&r);
    pk_binary_read_names(&r, pk_binary_start_names(&r));
    pk_binary_read_profiles(&r);
    /* Nothing marks the end, so only the summary shows a cut between two functions. */
    if (!r.c.err && r.nprofiles < profile->stored_summary->totals.nfunctions)
        pk_cursor_fail(&r.c, PK_ERR_TRUNCATED, PK_SAY_SAMPLE_TRUNCATED, r.c.pos,
                       "the file is truncated after %zu of the %" PRIu64
                       " functions that its summary counts",
                       r.nprofiles, profile->stored_summary->totals.nfunctions);
    return pk_binary_finish(&r);
}
