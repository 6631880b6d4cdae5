/*
 * text_pieces.h - what threads read from pieces of a text profile, and how it joins the tree.
 *
 * While they read, the tree does not change. So each can follow a context as far as the tree has
 * it, and keep only the rest of its frames. Afterwards the contexts are dealt into piles by the
 * node that they reached, and no two piles then touch the same node.
 */
#ifndef PK_SAMPLE_FORMAT_TEXT_PIECES_H
#define PK_SAMPLE_FORMAT_TEXT_PIECES_H

#include "io/lines.h"
#include "sample/format/formats.h"

struct pk_text_frame {
    uint64_t location, function;
};

struct pk_text_context {
    struct pk_node *reached;
    size_t first_frame, nframes; /* below that, among the piece's */
    struct pk_samples samples;
};

struct pk_text_piece {
    struct pk_lines
        lines; /* its rest starts as the piece's text, and its number as the lines before */
    struct pk_sample_kind kind;
    PK_VEC(struct pk_text_context) contexts;
    PK_VEC(struct pk_text_frame) frames;
};

/* Appends to the piece's lists, or fails in its lines. */
void pk_read_text_piece(struct pk_text_piece *piece, struct pk_sample_reading *reading,
                        struct pk_function_cache *cache);

/*
 * Moves samples to their place, or adds them if the file has had that function already. Unlike in a
 * merge, what a repeat says of its checksum and attributes overrides the first.
 */
void pk_add_text_samples(struct pk_samples *samples, const struct pk_samples *repeat,
                         struct pk_tally *tally);

#endif
