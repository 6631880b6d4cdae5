/* loading.h - the options that say what to read, which every command takes, and reading by them. */
#ifndef PK_CLI_LOADING_H
#define PK_CLI_LOADING_H

#include "analysis/compare/pair.h"
#include "cli/command.h"
#include "profile/destination.h"

struct pk_correlation_args {
    pk_word_list debug_infos, binaries, directories;
    int fetched_kind;
    uint32_t max_nwarnings;
    bool asks_servers;
};

struct pk_input_args {
    pk_word_list weighted, lists, binaries;
    struct pk_correlation_args correlation;
    uint32_t nthreads;
    int kind;
};

#define PK_DEFAULT_INPUT_ARGS {.correlation.max_nwarnings = PK_DEFAULT_MAX_CORRELATION_WARNINGS}

extern const struct pk_choice pk_correlation_kinds[];

/* Rows for a command's table. ARG is its macro for a member, and its struct has one named input. */
// clang-format off
#define PK_CORRELATION_OPTIONS(ARG)                                                                \
    {"debug-info", "BINARY", ARG(input.correlation.debug_infos),                                   \
     .help = "Take the functions of raw files that hold only counters from the DWARF of BINARY. "  \
             "Repeat it for several binaries."},                                                   \
    {"binary-file", "BINARY", ARG(input.correlation.binaries),                                     \
     .help = "The same, for a BINARY built with -profile-correlate=binary."},                      \
    {"correlate", "KIND", ARG(input.correlation.fetched_kind), .choices = pk_correlation_kinds,    \
     .help = "Look up each raw file's binary by its build id instead."},                           \
    {"debug-file-directory", "DIR", ARG(input.correlation.directories),                            \
     .help = "For --correlate: look under DIR/.build-id. It may be repeated."},                    \
    {"debuginfod", ARG(input.correlation.asks_servers),                                            \
     .help = "For --correlate: ask the servers in DEBUGINFOD_URLS."},                              \
    {"max-debug-info-correlation-warnings", "N", ARG(input.correlation.max_nwarnings),             \
     .help = "Warn of at most N functions in a binary, or of all for 0 (default: 5)."}

#define PK_KIND_OPTIONS(ARG)                                                                       \
    {"instr", ARG(input.kind), .constant = PK_KIND_INSTR,                                          \
     .help = "Read instrumentation profiles (default: by content)."},                              \
    {"sample", ARG(input.kind), .constant = PK_KIND_SAMPLE,                                        \
     .help = "Read sample profiles (default: by content)."}

#define PK_READING_OPTIONS(ARG)                                                                    \
    {"num-threads", "N", .letter = 'j', ARG(input.nthreads),                                       \
     .help = "Use N threads (default: one for each core). The result is the same."},               \
    {"profiled-binary", "BINARY", ARG(input.binaries),                                             \
     .help = "The program behind raw MemProf files, or behind a profile that has MD5s for names. " \
             "Views take files and lines from it. Repeat it for several, or for libraries."},      \
    PK_CORRELATION_OPTIONS(ARG)

/* For a command that reads one profile. */
#define PK_INPUT_OPTIONS(ARG)                                                                      \
    {"input-files", "LIST", .letter = 'f', ARG(input.lists),                                       \
     .help = "Also read the files in LIST, which has FILE or WEIGHT,FILE on each line."},          \
    PK_READING_OPTIONS(ARG)

/* For one that reads two. */
#define PK_PAIR_OPTIONS(ARG)                                                                       \
    {"input-files", "LIST", .letter = 'f', ARG(input.lists), .is_operand = true,                   \
     .help = "In the place of an operand: the sum of the files in LIST, as merge reads it."},      \
    PK_KIND_OPTIONS(ARG),                                                                          \
    PK_READING_OPTIONS(ARG)
// clang-format on

/* Leaves *correlator NULL if the options ask for none. The caller frees it, even on failure. */
struct pk_error *pk_open_correlator(const struct pk_correlation_args *args, unsigned nthreads,
                                    struct pk_correlator **correlator);

/* A test suite that wrote no profiles must not pass for one that covered nothing. */
struct pk_error *pk_check_not_empty(const struct pk_inputs *inputs, const char *title);

/*
 * Lists the operands, the weighted inputs and then the lists, as LLVM does. They must hold a file.
 */
struct pk_error *pk_list_inputs(const struct pk_input_args *args,
                                const struct pk_invocation *invocation, struct pk_inputs *inputs);

/* The same, for a command whose output must not replace any of them. */
struct pk_error *pk_list_operands(const struct pk_input_args *args,
                                  const struct pk_invocation *invocation, struct pk_inputs *inputs);

/* The first operand or list, for messages. */
static inline const char *pk_title_of_inputs(const struct pk_input_args *args,
                                             const struct pk_invocation *invocation)
{
    const pk_word_list *words = invocation->operands->count ? invocation->operands : &args->lists;
    words = words->count ? words : &args->weighted;
    return words->count ? words->items[0] : "";
}

/* Adds what the arguments say to options. The caller frees its correlator, even on failure. */
struct pk_error *pk_take_input_args(const struct pk_input_args *args,
                                    const struct pk_invocation *invocation,
                                    struct pk_load_options *options);

/* Sets *profile, which the caller frees, even on failure. */
struct pk_error *pk_load_inputs(const struct pk_input_args *args,
                                const struct pk_invocation *invocation, struct pk_inputs *inputs,
                                struct pk_load_options options, struct pk_profile **profile);

/* The same, after pk_list_operands(). */
struct pk_error *pk_load_operands(const struct pk_input_args *args,
                                  const struct pk_invocation *invocation,
                                  struct pk_load_options options, struct pk_profile **profile);

/*
 * Fills a pair from two operands; free it even if this fails. The output may replace the
 * first only if there is a destination. The options' target is for the first, and as_stored for the
 * second.
 */
struct pk_error *pk_load_pair(const struct pk_input_args *args,
                              const struct pk_invocation *invocation,
                              struct pk_load_options options, struct pk_destination *destination,
                              struct pk_pair *pair);

#endif
