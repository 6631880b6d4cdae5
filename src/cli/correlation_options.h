/* correlation_options.h - the options of merge that say where the binaries of raw files are. */
#ifndef PK_CLI_CORRELATION_OPTIONS_H
#define PK_CLI_CORRELATION_OPTIONS_H

#include "cli/options.h"
#include "instr/raw/correlator.h"

struct pk_correlation_args {
    pk_word_list debug_infos, binaries, directories;
    int fetched_kind;
    uint32_t max_nwarnings;
    bool asks_servers;
};

extern const struct pk_choice pk_correlation_kinds[];

/* Rows for the table. ARG is its macro for a member, and its struct has one named correlation. */
// clang-format off
#define PK_CORRELATION_OPTIONS(ARG)                                                                \
    {"debug-info", "BINARY", ARG(correlation.debug_infos),                                         \
     .help = "Take the functions of raw files that hold only counters from the DWARF of BINARY. "  \
             "Repeat it for several binaries."},                                                   \
    {"binary-file", "BINARY", ARG(correlation.binaries),                                           \
     .help = "The same, for a BINARY built with -profile-correlate=binary."},                      \
    {"correlate", "KIND", ARG(correlation.fetched_kind), .choices = pk_correlation_kinds,          \
     .help = "Look up each raw file's binary by its build id instead."},                           \
    {"debug-file-directory", "DIR", ARG(correlation.directories),                                  \
     .help = "For --correlate: look under DIR/.build-id. It may be repeated."},                    \
    {"debuginfod", ARG(correlation.asks_servers),                                                  \
     .help = "For --correlate: ask the servers in DEBUGINFOD_URLS."},                              \
    {"max-debug-info-correlation-warnings", "N", ARG(correlation.max_nwarnings),                   \
     .help = "Warn of at most N functions in a binary, or of all for 0 (default: 5)."}
// clang-format on

/* Leaves *correlator NULL if the options ask for none. The caller frees it, even on failure. */
struct pk_error *pk_open_correlator(const struct pk_correlation_args *args, unsigned nthreads,
                                    struct pk_correlator **correlator);

#endif
