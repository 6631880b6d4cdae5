/* command.h - what a command gives main(), and what it gets. */
#ifndef PK_CLI_COMMAND_H
#define PK_CLI_COMMAND_H

#include "cli/console.h"
#include "cli/guard.h"
#include "io/output.h"

struct pk_invocation {
    const char *program; /* the last part of the name that it was run by */
    const pk_word_list *operands;
    struct pk_console *console;
    int *status;                    /* to exit with; 0 at first, which an error makes 1 */
    size_t noperands_before_dashes; /* "--"; 0 without it */
    const char *output;             /* the value of -o */
    const char *command;            /* its name */
    bool has_dashes;
};

/* The release of the oracle, as its own tools give it. */
#define PK_ORACLE_VERSION "22.1.8"

/* A command of the tool that profkit replaces, which profkit lacks. */
struct pk_refusal {
    const char *name; /* NULL ends the list */
    const char *reason;
};

struct pk_command {
    const char *name;
    const char *operands; /* for the usage line */
    const char *summary;
    const struct pk_option *options;
    const void *defaults; /* the struct that the options fill */
    size_t args_nbytes;
    size_t min_noperands, max_noperands;
    size_t nreplaceable_operands; /* the first so many may be the output too */
    struct pk_error *(*run)(const void *args, const struct pk_invocation *invocation);
    /* In the place of run, for one that has commands of its own: */
    const struct pk_command *const *commands;
    size_t ncommands;
    const struct pk_refusal *refusals; /* or NULL */
};

extern const struct pk_command pk_merge_command, pk_show_command, pk_overlap_command,
    pk_order_command, pk_diff_command, pk_subtract_command, pk_gen_command, pk_collect_command,
    pk_check_command, pk_top_command, pk_tree_command, pk_export_command, pk_report_command,
    pk_carry_command, pk_cov_command;

/*
 * The LLVM release named by the first of: flag, $PROFKIT_LLVM, and a program name such as
 * llvm-profdata-19. 0 if none names one.
 */
struct pk_error *pk_chosen_release(const char *flag, const char *program, unsigned *release);

/* LLVM treats an option with an empty value as absent. */
static inline const char *pk_if_given(const char *value)
{
    return value && value[0] ? value : NULL;
}

/* The same for an option that may be repeated. */
static inline size_t pk_count_given(const pk_word_list *values)
{
    return values->count == 1 && !pk_if_given(values->items[0]) ? 0 : values->count;
}

#endif
