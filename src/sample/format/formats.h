/* formats.h - what the readers and writers of sample profiles share. */
#ifndef PK_SAMPLE_FORMAT_FORMATS_H
#define PK_SAMPLE_FORMAT_FORMATS_H

#include "io/cursor.h"
#include "sample/format/read.h"
#include "sample/format/write.h"
#include "sample/order.h"
#include "sample/wording.h"

/* One file on its way into an empty profile. */
struct pk_sample_reading {
    const struct pk_file *file;
    const struct pk_sample_read_options *options;
    struct pk_namer *namer;
    unsigned nthreads;
    struct pk_sample_profile *profile;
    struct pk_tally tally;
    pk_count_list counts; /* scratch space, until they are sorted into a node */
};

/*
 * For a thread that reads a piece of the file. Each is false if memory ran out; call both anyway.
 */
PK_MUST_USE bool pk_begin_piece(struct pk_sample_reading *piece,
                                const struct pk_sample_reading *whole, unsigned thread);
PK_MUST_USE bool pk_end_piece(struct pk_sample_reading *piece);

#define PK_SAY_TOO_DEEP "contexts and inlinees nest more than %d deep, which is the limit"

/* Clears the discriminator bits of passes after the chosen one. */
static inline uint64_t pk_mask_location(const struct pk_sample_reading *reading, uint64_t location)
{
    return reading->profile->kind.is_flow_sensitive
               ? location & ~(uint64_t)(uint32_t)~reading->options->discriminator_mask
               : location;
}

struct pk_error *pk_sample_read_text(struct pk_sample_reading *reading);
struct pk_error *pk_sample_read_binary(struct pk_sample_reading *reading);
struct pk_error *pk_sample_read_extensible(struct pk_sample_reading *reading);
struct pk_error *pk_sample_read_gcc(struct pk_sample_reading *reading);

/* Only for this case is it known how LLVM pairs its offsets with trees of names. */
static inline bool pk_writes_name_trees(struct pk_sample_kind kind,
                                        const struct pk_sample_write_options *options)
{
    return options->has_name_trees && options->uses_md5 && options->splits_layout &&
           !kind.has_contexts;
}

typedef struct pk_error *pk_sample_writer(struct pk_sample_order *order,
                                          const struct pk_sample_write_options *options,
                                          struct pk_sink *sink);

pk_sample_writer pk_sample_write_text, pk_sample_write_binary, pk_sample_write_extensible,
    pk_sample_write_gcc;

#endif
