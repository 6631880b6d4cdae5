/* correlation.h - a binary's functions, placed in the counters of one shape of raw file. */
#ifndef PK_INSTR_RAW_CORRELATION_H
#define PK_INSTR_RAW_CORRELATION_H

#include "instr/raw/binary.h"
#include "instr/raw/layout.h"

struct pk_correlation {
    /* The parts that it serves have these: */
    uint64_t version_word;
    size_t ncounters, bitmap_nbytes;

    enum pk_correlation_kind kind;
    PK_VEC(struct pk_raw_function) functions; /* nameless, since each reader has its own table */
    PK_VEC(struct pk_text) names;             /* one for each; the binary owns the text */
};

/* It must be freed even if this fails. The binary takes any warnings. */
struct pk_error *pk_correlation_make(struct pk_correlation *correlation,
                                     struct pk_profiled_binary *binary,
                                     const struct pk_raw_part *part);
void pk_correlation_free(struct pk_correlation *correlation);

static inline bool pk_correlation_serves(const struct pk_correlation *correlation,
                                         const struct pk_raw_part *part)
{
    return correlation->version_word == part->version_word &&
           correlation->ncounters == part->counters.count &&
           correlation->bitmap_nbytes == part->bitmap.count;
}

#endif
