#include "sample/format/section_pieces.h"

#include "base/threads.h"

/* What a piece has read that is not in the profile's tree yet. */
struct yield {
    struct pk_node root;
    pk_node_list bases;
    pk_function_list functions;
};

struct job {
    struct pk_binary_reader *whole;
    const struct pk_cutting *how;
    struct yield *yields;
    char keep_the_lock_apart[PK_CACHE_LINE_NBYTES];
    struct pk_spinlock lock;
    struct pk_cursor uncut;
    size_t npieces, nrecords; /* cut off so far */
};

void pk_skip_ulebs(struct pk_cursor *c, uint64_t count)
{
    const uint64_t low_bits = 0x0101010101010101U;
    const uint8_t *data = c->file->data;
    size_t pos = c->pos;
    for (; count && c->end - pos >= sizeof(uint64_t); pos += sizeof(uint64_t)) {
        /* Each byte of sums is the count of numbers that end in it or before it. */
        uint64_t sums = (~pk_load_le64(data + pos) >> 7 & low_bits) * low_bits;
        if (count <= sums >> 56) {
            uint64_t reached = (sums + (0x80 - count) * low_bits) >> 7 & low_bits;
            c->pos = pos + (size_t)__builtin_ctzll(reached) / 8 + 1;
            return;
        }
        count -= sums >> 56;
    }
    for (; count && pos < c->end; pos++)
        count -= data[pos] < 0x80;
    c->pos = pos;
}

/* NULL if nothing is left. Only the last piece can be short, which bounds their number. */
static struct yield *cut_piece(struct job *job, struct pk_section_piece *piece)
{
    const struct pk_cutting *how = job->how;
    struct pk_cursor *c = &job->uncut;
    pk_spin_lock(&job->lock);
    size_t start = c->pos;
    piece->first = job->nrecords;
    while (pk_cursor_has_more(c) && job->nrecords < how->nrecords &&
           c->pos - start < PK_SECTION_PIECE_NBYTES)
        job->nrecords += how->skip(c, how->context);
    piece->count = job->nrecords - piece->first;
    piece->reader.c.pos = start;
    piece->reader.c.end = c->pos;
    struct yield *yield = piece->count ? &job->yields[job->npieces++] : NULL;
    pk_spin_unlock(&job->lock);
    return yield;
}

static struct pk_error *read_next_piece(void *context, unsigned thread, size_t turn)
{
    (void)turn;
    struct job *job = context;
    struct pk_section_piece piece = {.reader = *job->whole};
    struct yield *yield = cut_piece(job, &piece);
    if (!yield)
        return NULL;
    struct pk_sample_reading reading;
    pk_node_list bases = {0};
    struct pk_cursor *c = &piece.reader.c;
    piece.root = &yield->root;
    piece.functions = &yield->functions;
    piece.reader.reading = &reading;
    piece.reader.bases = &bases;
    if (pk_cursor_allocated(c, pk_begin_piece(&reading, job->whole->reading, thread)))
        job->how->read(&piece, job->how->context);
    yield->bases = bases;
    if (pk_cursor_has_more(c))
        pk_cursor_malformed(c, c->pos, "a piece is longer than its records");
    pk_cursor_allocated(c, pk_end_piece(&reading));
    return c->err;
}

/*
 * In a sorted table, a piece shares with those before it only the callers of its first context.
 * Such a node is left behind, so it must not be one that the table lists, which would have an
 * index.
 */
static bool join_trie(struct pk_node *to, const struct pk_node *from, struct pk_arena *arena)
{
    bool ok = !from->index;
    for (size_t i = 0; ok && i < from->callees.count; i++) {
        struct pk_node *callee = from->callees.items[i];
        struct pk_node *existing = pk_find_child(&to->callees, callee->location, callee->function);
        ok = existing ? join_trie(existing, callee, arena) : pk_adopt_callee(to, callee, arena);
    }
    return ok;
}

/*
 * The joined lists go in the profile's arena. Any thread may come to read a file, and malloc()
 * would keep room for them for each.
 */
static bool join_yields(const struct job *job)
{
    struct pk_sample_profile *profile = job->whole->reading->profile;
    const struct yield *end = job->yields + job->npieces;
    size_t nbases = 0;
    size_t nfunctions = 0;
    for (const struct yield *yield = job->yields; yield < end; yield++) {
        nbases += yield->bases.count;
        nfunctions += yield->functions.count;
    }
    pk_node_list bases = {
        .items = (struct pk_node **)pk_arena_array(&profile->arena, nbases, sizeof(void *)),
        .capacity = nbases};
    pk_function_list functions = {.items =
                                      pk_arena_array(&profile->arena, nfunctions, sizeof(uint64_t)),
                                  .capacity = nfunctions};
    bool ok = bases.items && functions.items;
    for (const struct yield *yield = job->yields; ok && yield < end; yield++)
        ok = join_trie(&profile->root, &yield->root, &profile->arena) &&
             PK_VEC_APPEND(&bases, yield->bases.items, yield->bases.count) &&
             PK_VEC_APPEND(&functions, yield->functions.items, yield->functions.count);
    if (nfunctions)
        job->whole->functions = functions;
    return ok && pk_adopt_callees(&profile->root, bases.items, bases.count,
                                  job->whole->reading->nthreads, &profile->arena);
}

void pk_read_in_pieces(struct pk_binary_reader *r, const struct pk_cutting *how)
{
    if (r->reading->nthreads == 1) {
        struct pk_section_piece whole = {
            .reader = *r, .count = how->nrecords, .root = &r->reading->profile->root};
        how->read(&whole, how->context);
        *r = whole.reader;
        return;
    }
    size_t max_npieces = (r->c.end - r->c.pos) / PK_SECTION_PIECE_NBYTES + 1;
    struct job job = {
        .whole = r, .how = how, .yields = calloc(max_npieces, sizeof *job.yields), .uncut = r->c};
    if (pk_cursor_allocated(&r->c, job.yields != NULL)) {
        r->stamp++;
        r->c.err = pk_for_each(r->reading->nthreads, max_npieces, read_next_piece, &job);
        r->c.pos = job.uncut.pos;
        bool is_whole = !r->c.err && !job.uncut.err &&
                        (how->nrecords == SIZE_MAX || job.nrecords == how->nrecords);
        if (!is_whole || !join_yields(&job))
            pk_cursor_malformed(&r->c, r->c.pos, "the pieces do not fit together");
        pk_error_free(job.uncut.err);
    }
    for (size_t i = 0; i < job.npieces; i++) {
        free((void *)job.yields[i].bases.items);
        free(job.yields[i].functions.items);
    }
    free(job.yields);
}
