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

#endif
