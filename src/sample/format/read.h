/* read.h - reading a sample profile of any format, which its content tells. */
#ifndef PK_SAMPLE_FORMAT_READ_H
#define PK_SAMPLE_FORMAT_READ_H

#include "io/file.h"
#include "sample/profile.h"

struct pk_sample_read_options {
    bool assumes_flow_sensitive; /* of text and plain binary files, which cannot say so */
    uint32_t discriminator_mask; /* for flow-sensitive profiles */
};

/* A base discriminator has 8 bits, and each of the four later passes adds 6. */
static inline uint32_t pk_discriminator_mask(unsigned last_pass)
{
    return (uint32_t)((UINT64_C(1) << (8 + 6 * last_pass)) - 1);
}

/* One per thread, for profiles that share one table of functions. */
struct pk_sample_reader {
    struct pk_sample_read_options options;
    struct pk_namer *namer;
};

/* It must be freed even if this fails. */
PK_MUST_USE bool pk_sample_reader_init(struct pk_sample_reader *reader,
                                       struct pk_functions *functions,
                                       struct pk_sample_read_options options);
void pk_sample_reader_free(struct pk_sample_reader *reader);

/* Fills an empty profile, on as many of its threads as the file is worth. */
struct pk_error *pk_sample_read(struct pk_sample_reader *reader, const struct pk_file *file,
                                struct pk_sample_profile *profile);

/* Adds the names in a text file, one a line, to the profile's list of symbols. */
struct pk_error *pk_sample_read_symbols(const char *path, struct pk_namer *namer,
                                        struct pk_sample_profile *profile);

#endif
