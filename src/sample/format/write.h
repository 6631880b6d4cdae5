/* write.h - writing a sample profile in any format, within a size if need be. */
#ifndef PK_SAMPLE_FORMAT_WRITE_H
#define PK_SAMPLE_FORMAT_WRITE_H

#include "input/identify.h"
#include "sample/profile.h"

enum { PK_DEFAULT_GCC_VERSION = 2, PK_NEWEST_GCC_VERSION = 3 };

/* Of LLVM's binary formats. They differ only in that number, which LLVM 23 is the first to take. */
enum { PK_DEFAULT_SAMPLE_VERSION = 103, PK_NEWEST_SAMPLE_VERSION = 104 };

struct pk_sample_write_options {
    enum pk_sample_encoding encoding;
    const char *path;    /* named in errors */
    uint64_t max_nbytes; /* 0 for no limit */
    bool summary_merges_contexts;
    bool splits_layout; /* functions without inlinees go apart, or in text are marked */
    uint32_t gcc_version;
    unsigned nthreads; /* 0 for the profile's own */
    /* For the extensible format: */
    uint64_t version; /* 0 for the default */
    bool compresses, uses_md5, is_partial, writes_vtables;
    bool has_symbol_tree, has_name_trees; /* see format/search_trees.h */
};

/*
 * Sorts the profile, and removes its coldest contexts to meet max_nbytes. Warns of anything else
 * that the format cannot hold.
 */
struct pk_error *pk_sample_write(struct pk_sample_profile *profile,
                                 const struct pk_sample_write_options *options,
                                 struct pk_sink *sink, const struct pk_listener *listener);

#endif
