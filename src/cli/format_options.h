/*
 * format_options.h - rows that several commands' tables share. ARG is a table's macro for a member.
 */
#ifndef PK_CLI_FORMAT_OPTIONS_H
#define PK_CLI_FORMAT_OPTIONS_H

#include "sample/format/write.h"

// clang-format off

/* The struct has an int named kind. */
#define PK_KIND_OPTIONS(ARG)                                                                       \
    {"instr", ARG(kind), .constant = PK_KIND_INSTR,                                                \
     .help = "Read instrumentation profiles (default: by content)."},                              \
    {"sample", ARG(kind), .constant = PK_KIND_SAMPLE,                                              \
     .help = "Read sample profiles (default: by content)."}

/* The struct has an int named format, and sample options named writing. */
#define PK_FORMAT_OPTIONS(ARG)                                                                     \
    {"text", ARG(format), .constant = PK_SAMPLE_TEXT, .help = "Write text."},                      \
    {"extbinary", ARG(format), .constant = PK_SAMPLE_EXTENSIBLE,                                   \
     .help = "Write an indexed profile, or samples in the extensible format (the default)."},      \
    {"binary", ARG(format), .constant = PK_SAMPLE_BINARY,                                          \
     .help = "Write an indexed profile, or samples in the plain binary format."},                  \
    {"gcc", ARG(format), .constant = PK_SAMPLE_GCC,                                                \
     .help = "Write samples for gcc -fauto-profile."},                                             \
    {"gcov-version", "N", ARG(writing.gcc_version),                                                \
     .help = "For --gcc: 1 for GCC 5 to 11, 2 for 12 to 15 (the default), 3 for 16."},             \
    {"sample-profile-format-version", "N", ARG(writing.version), .is_hidden = true,                \
     .help = "For --extbinary samples: 103 (the default), or 104, which needs LLVM 23."},          \
    {"md5-prof-sym-list", ARG(writing.has_symbol_tree), .is_hidden = true,                         \
     .help = "Store the list of symbols as searchable MD5s, for LLVM after 23."},                  \
    {"md5-indexed-tables", ARG(writing.has_name_trees), .is_hidden = true,                         \
     .help = "With --use-md5 and --split-layout, make names searchable, for LLVM after 23."},      \
    {"extbinary-write-vtable-type-prof", ARG(writing.writes_vtables), .is_hidden = true,           \
     .help = "Keep vtable counts in --extbinary samples."}

// clang-format on

struct pk_error *pk_check_instr_format(int format);

/* Of each option that only the extensible format has a use for, if another is chosen. */
void pk_warn_of_ignored_options(const struct pk_sample_write_options *writing,
                                const struct pk_listener *listener);

#endif
