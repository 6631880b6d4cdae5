/* heap_options.h - the options for heap profiles that merge and show share. */
#ifndef PK_CLI_HEAP_OPTIONS_H
#define PK_CLI_HEAP_OPTIONS_H

#include "memprof/merge/merge.h"

/* Rows for a command's table. ARG is its macro for a member, and its struct has profiled_binaries
 * and a struct pk_heap_options named heap. */
// clang-format off
#define PK_HEAP_OPTIONS(ARG)                                                                       \
    {"profiled-binary", "BINARY", ARG(profiled_binaries),                                          \
     .help = "The program that wrote raw MemProf files. Repeat it for several, or for libraries."},\
    {"memprof-lifetime-access-density-cold-threshold", "X", ARG(heap.thresholds.cold_density),     \
     .is_hidden = true,                                                                            \
     .help = "For the summary: cold is under X accesses a byte and second (default: 0.05)."},      \
    {"memprof-ave-lifetime-cold-threshold", "N", ARG(heap.thresholds.cold_seconds),                \
     .is_hidden = true,                                                                            \
     .help = "For the summary: cold lives N seconds or more (default: 200)."},                     \
    {"memprof-use-hot-hints", ARG(heap.thresholds.finds_hot), .is_hidden = true,                   \
     .help = "For the summary: count hot contexts too."},                                          \
    {"memprof-min-ave-lifetime-access-density-hot-threshold", "N",                                 \
     ARG(heap.thresholds.hot_density), .is_hidden = true,                                          \
     .help = "For the summary: hot is over N accesses a byte and second (default: 1000)."}
// clang-format on

#endif
