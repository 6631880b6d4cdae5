/*
 * merge.h - merging sample profiles of any formats, on several threads.
 *
 * Each input is read into a tree of its own, and added to the result in the order of the inputs. So
 * an input counts wholly or not at all, and the first gives the attributes. Memory follows the
 * result and the largest input, and not the number of threads.
 */
#ifndef PK_SAMPLE_MERGE_MERGE_H
#define PK_SAMPLE_MERGE_MERGE_H

#include "input/inputs.h"
#include "sample/format/read.h"

struct pk_sample_merge_options {
    struct pk_sample_read_options reading;
    enum pk_failure_mode failure_mode;
    unsigned nthreads; /* 0 to choose */
    const struct pk_listener *listener;
};

/* Sets *merged, which the caller frees, even on failure. */
struct pk_error *pk_sample_merge(const struct pk_inputs *inputs,
                                 const struct pk_sample_merge_options *options,
                                 struct pk_functions *functions, struct pk_sample_profile **merged);

#endif
