/* viewing.h - what top, tree, export and report share: their inputs, and the terminal. */
#ifndef PK_CLI_VIEWING_H
#define PK_CLI_VIEWING_H

#include "analysis/outline/outline.h"
#include "cli/command.h"
#include "cli/loading.h"
#include "view/text/terminal.h"

/* A command's struct starts with this, so that the offsets in the rows below hold for it too. */
struct pk_view_args {
    const char *output;
    struct pk_input_args input;
    struct pk_outline_options outlining;
    bool with_sources;  /* from the binaries, if any are given */
    bool will_be_named; /* so MD5s in the place of names need no warning */
};

/* What a view needs beside the functions' figures. */
enum pk_view_need {
    PK_NEEDS_LINES = 1 << 0,
    PK_NEEDS_SOURCES = 1 << 1,
    PK_NEEDS_IDLE = 1 << 2,
    PK_NEEDS_BRANCHES = 1 << 3,
};

#define PK_DEFAULT_VIEW_ARGS {.output = "-", .input = PK_DEFAULT_INPUT_ARGS}

#define PK_VIEW_ARG(member) PK_OPT_MEMBER(struct pk_view_args, member)

// clang-format off
#define PK_VIEW_OPTIONS                                                                            \
    {"output", "FILE", .letter = 'o', PK_VIEW_ARG(output),                                         \
     .help = "Write to FILE (default: standard output)."},                                         \
    {"memory", PK_VIEW_ARG(outlining.of_heap),                                                     \
     .help = "Show the MemProf data of a profile that has counters too."},                         \
    {"cs", PK_VIEW_ARG(outlining.context_sensitive),                                               \
     .help = "Show the context-sensitive records of an IR profile instead."},                      \
    PK_KIND_OPTIONS(PK_VIEW_ARG),                                                                  \
    PK_INPUT_OPTIONS(PK_VIEW_ARG)
// clang-format on

/* A zeroed one can be freed. */
struct pk_viewed {
    struct pk_outline outline; /* and its profile, which this owns */
    char *title;
};

/* Free it even if this fails. */
struct pk_error *pk_view_operands(struct pk_viewed *viewed, const struct pk_view_args *args,
                                  const struct pk_invocation *invocation);
void pk_viewed_free(struct pk_viewed *viewed);

/* Loads the operands, opens the output, and has put write to it. A closed pipe is no error. */
typedef struct pk_error *pk_view_writer(const void *args, const struct pk_invocation *invocation,
                                        struct pk_viewed *viewed, struct pk_output *output);
struct pk_error *pk_run_view(const struct pk_view_args *args,
                             const struct pk_invocation *invocation, unsigned needs,
                             pk_view_writer *put);

/* width is the user's, or 0. */
struct pk_terminal pk_terminal_of(struct pk_output *output, uint32_t width);

#define PK_NROWS_NOT_GIVEN UINT64_MAX

/* For --topn, where 0 means all. */
static inline size_t pk_max_nrows(uint64_t given, size_t usual)
{
    given = given == PK_NROWS_NOT_GIVEN ? usual : given;
    return given ? (size_t)PK_MIN(given, SIZE_MAX / 2) : SIZE_MAX / 2;
}

#endif
