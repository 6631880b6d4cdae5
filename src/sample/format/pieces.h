/* pieces.h - encoding a long list on several cores, while what is ready is written in order. */
#ifndef PK_SAMPLE_FORMAT_PIECES_H
#define PK_SAMPLE_FORMAT_PIECES_H

#include "base/threads.h"
#include "sample/order.h"

/* The order is the thread's own copy, and the sink starts empty. */
typedef void pk_piece_encoder(void *context, struct pk_sample_order *order, struct pk_sink *sink,
                              struct pk_range range);

/* Encodes count items, so many to a piece. If memory runs out, it says so in the order. */
void pk_put_in_pieces(struct pk_sink *sink, struct pk_sample_order *order, size_t count,
                      size_t length, pk_piece_encoder *encode, void *context);

enum { PK_PIECE_NITEMS = 512 };

#define PK_NOT_A_CONTEXT SIZE_MAX

/*
 * A piece of all the nodes, in the order of the file: by falling total, each before its inlinees.
 */
struct pk_piece_nodes {
    size_t count;
    struct pk_node *nodes[PK_PIECE_NITEMS];
    size_t contexts[PK_PIECE_NITEMS]; /* each one's index among those */
};

/* A function can be most of a profile, so with_inlinees lets a piece begin and end within one. */
void pk_gather_piece(struct pk_piece_nodes *piece, const struct pk_sample_order *order,
                     struct pk_range range, bool with_inlinees);

/* Returns piece->nodes[index], in a loop over all of them, and prefetches for the next. */
static inline const struct pk_node *pk_piece_node(const struct pk_piece_nodes *piece, size_t index)
{
    const size_t lookahead = 6;
    if (index + 2 * lookahead < piece->count)
        pk_prefetch(piece->nodes[index + 2 * lookahead], sizeof(struct pk_node));
    if (index + lookahead < piece->count) {
        const struct pk_counts *body = &piece->nodes[index + lookahead]->samples.body;
        pk_prefetch(body->items, PK_MIN(body->count, 8) * sizeof *body->items);
    }
    return piece->nodes[index];
}

#endif
