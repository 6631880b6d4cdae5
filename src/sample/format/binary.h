/*
 * binary.h - the encodings of LLVM's two binary formats.
 *
 * Both hold a summary, a table of names, and functions that refer to names by index, all in
 * ULEB128. The plain format has them in a row. The extensible one has them in sections, beside
 * others.
 */
#ifndef PK_SAMPLE_FORMAT_BINARY_H
#define PK_SAMPLE_FORMAT_BINARY_H

#include "sample/format/formats.h"

typedef PK_VEC(uint64_t) pk_function_list;

struct pk_binary_reader {
    struct pk_sample_reading *reading;
    struct pk_cursor c;
    struct pk_function_cache *cache;
    pk_function_list functions;     /* the table of names; borrowed */
    pk_function_list own_functions; /* if no pieces have made that table */
    struct pk_keyed *contexts;      /* each one's depth, and its node */
    size_t ncontexts;
    struct pk_arena arena; /* of those; malloc() would keep the memory for this thread alone */
    PK_VEC(struct pk_keyed) cuts; /* some offsets at which profiles begin, rising */
    bool has_vtables;
    size_t nprofiles; /* read so far */
    size_t max_depth;
    /* Only for a piece of a section; see section_pieces.h. */
    uint32_t stamp;      /* not 0 */
    pk_node_list *bases; /* that it has read, which are in no tree yet */
};

/*
 * Whether the reader may change this context. Two pieces must not, so each marks the contexts that
 * it meets, and fails at one that has the section's mark already.
 */
static inline bool pk_binary_claim(struct pk_binary_reader *r, struct pk_node *context)
{
    if (!r->stamp || __atomic_exchange_n(&context->index, r->stamp, __ATOMIC_RELAXED) != r->stamp)
        return true;
    pk_cursor_malformed(&r->c, r->c.pos, "a context is repeated");
    return false;
}

/* Reads the magic number and the version. */
struct pk_cursor pk_binary_start(const struct pk_file *file);

/* Frees the reader, and returns its error. */
struct pk_error *pk_binary_finish(struct pk_binary_reader *r);

/* A number of items of at least one byte each, which must fit in what is left. */
size_t pk_binary_read_size(struct pk_cursor *c, const char *field);

PK_ALWAYS_INLINE static inline uint64_t pk_binary_read_location(struct pk_cursor *c)
{
    size_t start = c->pos;
    uint64_t line = pk_cursor_uleb(c, "a line offset");
    uint64_t discriminator = pk_cursor_uleb(c, "a discriminator");
    if ((line | discriminator) > UINT32_MAX)
        pk_cursor_malformed(c, start,
                            "the location %" PRIu64 ".%" PRIu64 " does not fit in 32 bits each",
                            line, discriminator);
    return pk_location((uint32_t)line, (uint32_t)discriminator);
}

uint64_t pk_binary_read_function(struct pk_binary_reader *r);

enum { PK_CONTEXT_BATCH = 32 };

/* Reads an index into the contexts, and prefetches that item. NULL on failure. */
const struct pk_keyed *pk_binary_read_context(struct pk_binary_reader *r);

bool pk_binary_within_depth(struct pk_cursor *c, size_t depth);

void pk_binary_read_summary(struct pk_binary_reader *r);

/* Reads the size of the table of names, and prepares for it. */
size_t pk_binary_start_names(struct pk_binary_reader *r);

/* Appends so many names to a list or, with SIZE_MAX, all up to the cursor's end. */
void pk_binary_append_names(struct pk_binary_reader *r, pk_function_list *list, size_t count);

/* Reads the whole table on this thread. */
static inline void pk_binary_read_names(struct pk_binary_reader *r, size_t count)
{
    r->own_functions.count = 0;
    pk_binary_append_names(r, &r->own_functions, count);
    r->functions = r->own_functions;
}

/* Up to the cursor's end. */
void pk_binary_read_profiles(struct pk_binary_reader *r);

void pk_binary_put_start(struct pk_sink *sink, uint64_t magic, uint64_t version);
void pk_binary_put_location(struct pk_sink *sink, uint64_t location);
void pk_binary_put_summary(struct pk_sink *sink, const struct pk_sample_summary *summary);

/* Returns whether any has the suffix that makes a static function's name unique. */
bool pk_binary_put_names(struct pk_sink *sink, struct pk_sample_order *order);

/*
 * Encodes a node but not its inlinees, which must follow. With vtables, which come after those, it
 * encodes them too. index stands for a context: its function's rank, or its place in their table.
 */
void pk_binary_put_node(struct pk_sink *sink, struct pk_sample_order *order,
                        const struct pk_node *node, size_t index, bool with_vtables);

#endif
