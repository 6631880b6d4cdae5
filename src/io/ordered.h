/*
 * ordered.h - output that threads make in pieces, and that is written in the pieces' order.
 *
 * A thread that finishes early leaves its piece for another to write, and takes the next. Only a
 * few pieces wait at a time, so memory does not follow the length of the output.
 */
#ifndef PK_IO_ORDERED_H
#define PK_IO_ORDERED_H

#include "base/error.h"
#include "io/sink.h"

struct pk_piece {
    struct pk_sink sink;
    size_t index;
    unsigned thread;
    struct pk_ordering *ordering;
};

typedef struct pk_error *pk_piece_maker(void *context, struct pk_piece *piece);

/* It stops early if a piece or the sink fails. The sink keeps its own failure. */
struct pk_error *pk_write_in_order(struct pk_sink *sink, unsigned nthreads, size_t count,
                                   pk_piece_maker *make, void *context);

/*
 * For a piece that can grow without bound. A large one is written so far if it has the turn, and a
 * very large one waits for that.
 */
void pk_piece_spill(struct pk_piece *piece);

#endif
