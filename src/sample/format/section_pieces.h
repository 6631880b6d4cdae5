/*
 * section_pieces.h - reading a section of an extensible profile on several cores.
 *
 * Threads take turns to cut off a piece, by skimming its records, and then read it alone. Pieces
 * cope only with files as tools write them: no context twice, and true offsets. At anything else
 * they fail, and the file must be read again on one thread, which copes or names the fault.
 */
#ifndef PK_SAMPLE_FORMAT_SECTION_PIECES_H
#define PK_SAMPLE_FORMAT_SECTION_PIECES_H

#include "sample/format/binary.h"

enum { PK_SECTION_PIECE_NBYTES = 32 << 10 };

struct pk_section_piece {
    struct pk_binary_reader reader; /* its cursor spans the piece, and its tables are shared */
    size_t first, count;            /* of its records, as skip() counts them */
    struct pk_node *root;           /* of a trie of its own, which joins the profile's afterwards */
    pk_function_list *functions;    /* which make up the table of names afterwards */
};

struct pk_cutting {
    /* Moves past one record or more, and returns how many. It need not find every fault. */
    size_t (*skip)(struct pk_cursor *c, void *context);
    void (*read)(struct pk_section_piece *piece, void *context);
    void *context;
    size_t nrecords; /* or SIZE_MAX, for all up to the cursor's end */
};

/* With one thread, there is one piece, and it has the profile's own root. */
void pk_read_in_pieces(struct pk_binary_reader *r, const struct pk_cutting *how);

/* Moves past so many numbers in ULEB128, or to the end. */
void pk_skip_ulebs(struct pk_cursor *c, uint64_t count);

#endif
