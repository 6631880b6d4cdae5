/*
 * gcc.h - the AutoFDO files that gcc -fauto-profile reads.
 *
 * 32-bit words: a header, then tagged sections. Totals are not stored, but are the sums of the
 * lines.
 */
#ifndef PK_SAMPLE_FORMAT_GCC_H
#define PK_SAMPLE_FORMAT_GCC_H

#include "sample/format/formats.h"

#define PK_GCC_TAG_SUMMARY UINT32_C(0xa8000000)
#define PK_GCC_TAG_NAMES UINT32_C(0xaa000000)
#define PK_GCC_TAG_FUNCTIONS UINT32_C(0xac000000)
#define PK_GCC_TAG_MODULES UINT32_C(0xae000000)
#define PK_GCC_TAG_WORKING_SET UINT32_C(0xaf000000)
#define PK_GCC_NO_SOURCE_FILE UINT32_MAX

enum {
    PK_GCC_CALL_TARGET = 7, /* the kind of histogram */
    PK_GCC_DISCRIMINATOR_NBITS = 16,
};

struct pk_gcc_format {
    uint32_t version;
    bool counts_string_words; /* else bytes, with no padding */
    bool has_provenance;      /* a summary, source files and timestamps */
    bool repeats_aliases;     /* a function comes again for each alias, with the same samples */
    /*
     * GCC 11 and older promote no call by its targets. They store the hottest in a histogram of the
     * wrong shape, where GCC 11 takes its count for a length, and crashes.
     */
    bool omits_call_targets;
};

/* NULL for a version that profkit does not know. */
const struct pk_gcc_format *pk_gcc_format(uint32_t version);

#endif
