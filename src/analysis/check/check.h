/* check.h - what each of some files is, whether it is sound, and whether they can merge. */
#ifndef PK_ANALYSIS_CHECK_CHECK_H
#define PK_ANALYSIS_CHECK_CHECK_H

#include "analysis/check/identity.h"
#include "gen/perf/inventory.h"
#include "input/inputs.h"
#include "profile/load.h"
#include "profile/traits.h"
#include "sample/format/read.h"

enum pk_concern {
    PK_IS_EMPTY,
    PK_IS_SATURATED,
    PK_CANNOT_MERGE,
    PK_MERGES_WITH_A_WARNING,
    PK_IS_INCOMPLETE
};

struct pk_remark {
    enum pk_concern concern;
    const char *text;
    struct pk_remark *next;
};

struct pk_finding {
    const char *path;
    struct pk_identity identity;
    struct pk_traits traits;
    uint64_t nfunctions;
    bool is_recording; /* perf.data, which is no profile and has an inventory */
    struct pk_inventory inventory;

    struct pk_error *fault; /* unless it is sound */
    const char *cause;      /* the fault, without the path and with advice */
    struct pk_remark *remarks;
};

struct pk_check_options {
    struct pk_load_options loading;
    pk_advice *advice; /* to add to remarks and causes; or NULL */
};

struct pk_check {
    struct pk_finding *findings; /* one for each input, which they borrow from */
    size_t count;
    struct pk_arena *arenas;
    unsigned narenas;
};

/* Bad files are findings, not failures. It must be freed even if this fails. */
struct pk_error *pk_check(struct pk_check *check, struct pk_inputs *inputs,
                          const struct pk_check_options *options);
void pk_check_free(struct pk_check *check);

#endif
