/* heap_options.h - the options for heap profiles that merge and show share. */
#ifndef PK_CLI_HEAP_OPTIONS_H
#define PK_CLI_HEAP_OPTIONS_H

#include "memprof/summary.h"

/* Rows for a command's table. ARG is its macro for a member of its struct pk_heap_thresholds. */
// clang-format off
#define PK_HEAP_OPTIONS(ARG)                                                                       \
    {"memprof-lifetime-access-density-cold-threshold", "X", ARG(cold_density),                     \
     .is_hidden = true,                                                                            \
     .help = "For the summary: cold is under X accesses a byte and second (default: 0.05)."},      \
    {"memprof-ave-lifetime-cold-threshold", "N", ARG(cold_seconds),                                \
     .is_hidden = true,                                                                            \
     .help = "For the summary: cold lives N seconds or more (default: 200)."},                     \
    {"memprof-use-hot-hints", ARG(finds_hot), .is_hidden = true,                                   \
     .help = "For the summary: count hot contexts too."},                                          \
    {"memprof-min-ave-lifetime-access-density-hot-threshold", "N",                                 \
     ARG(hot_density), .is_hidden = true,                                                          \
     .help = "For the summary: hot is over N accesses a byte and second (default: 1000)."}
// clang-format on

#endif
