/*
 * shapes.h - adding up totals of one name and hash that may differ in shape.
 *
 * The hash should rule that out, but builds with other flags or compilers can share one. Counters,
 * the bitmap and each kind of value site are settled apart. For each, the shape whose records have
 * the largest sum of counts stays, so the order of the inputs does not matter.
 */
#ifndef PK_INSTR_MERGE_SHAPES_H
#define PK_INSTR_MERGE_SHAPES_H

#include "input/inputs.h"
#include "instr/merge/totals.h"

/* The parts of a record that have a shape: each kind of value, and these. */
enum { PK_BITMAP_PART = PK_NVALUE_KINDS, PK_COUNTERS_PART, PK_NRECORD_PARTS };

/* Its number of counters, bitmap bytes or value sites. */
uint32_t pk_part_size(const struct pk_record *record, unsigned part);

struct pk_part_words {
    const char *mismatch; /* LLVM's wording */
    const char *items;
};

struct pk_part_words pk_words_for_part(unsigned part);

/* The totals that agree in one part's shape. */
struct pk_shape_group {
    uint64_t shape; /* 0 if there are none */
    uint64_t sum;
    uint32_t first_input;
};

struct pk_shape_choice {
    struct pk_shape_group winner, runner_up;
};

/* What has been left out so far. A zeroed struct says nothing has. */
struct pk_shape_losses {
    size_t nfunctions;
    bool has_counts; /* or else only records that never ran gave way */
    /* The example that lost the most: */
    const struct pk_name *name;
    unsigned part;
    struct pk_shape_choice choice;
};

/* Adds the losses of functions that come later. */
void pk_add_shape_losses(struct pk_shape_losses *losses, const struct pk_shape_losses *later);

/* Adds two or more totals, and leaves the sum in the first place. False if memory runs out. */
PK_MUST_USE bool pk_add_totals(struct pk_subtotal *totals, size_t count, struct pk_arena *arena,
                               struct pk_shape_losses *losses);

void pk_report_shape_losses(const struct pk_shape_losses *losses, const struct pk_inputs *inputs,
                            const struct pk_listener *listener);

#endif
