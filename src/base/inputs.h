/* inputs.h - the weighted files of a merge, and what to do when some of them are bad. */
#ifndef PK_BASE_INPUTS_H
#define PK_BASE_INPUTS_H

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

struct pk_input {
    const char *path;
    uint64_t weight;
    uint64_t nbytes; /* a hint for scheduling; 0 for a pipe */
};

/* A zeroed struct is an empty list. */
struct pk_inputs {
    PK_VEC(struct pk_input) list;
    struct pk_arena paths;
    bool has_standard_input;
};

enum pk_failure_mode {
    PK_FAIL_IF_ANY_IS_BAD,
    PK_FAIL_IF_ALL_ARE_BAD,
    PK_FAIL_NEVER,
};

/* Adds a file, a pipe, "-", or the files below a directory. */
struct pk_error *pk_inputs_add(struct pk_inputs *inputs, struct pk_text path, uint64_t weight);

/* Adds "WEIGHT,PATH". */
struct pk_error *pk_inputs_add_weighted(struct pk_inputs *inputs, struct pk_text entry);

/* Adds each line of a list: "PATH" or "WEIGHT,PATH". */
struct pk_error *pk_inputs_add_listed(struct pk_inputs *inputs, const char *list_path);

void pk_inputs_free(struct pk_inputs *inputs);

/*
 * Decides whether a merge goes on, and says how many inputs it used if not all. nfaulty counts the
 * inputs that drew a warning; ndropped, those among them that were left out.
 */
struct pk_error *pk_inputs_verdict(size_t ninputs, size_t nfaulty, size_t ndropped,
                                   enum pk_failure_mode mode, const struct pk_listener *listener);

#endif
