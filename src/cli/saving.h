/* saving.h - the options that say how to write a profile, and writing by them. */
#ifndef PK_CLI_SAVING_H
#define PK_CLI_SAVING_H

#include "cli/command.h"
#include "cli/sample_options.h"
#include "profile/save.h"

struct pk_format_args {
    struct pk_save_options save; /* but for the two below */
    int encoding;
    const char *release;
};

#define PK_DEFAULT_FORMAT_ARGS {PK_DEFAULT_SAVE_OPTIONS, PK_SAMPLE_EXTENSIBLE}

/*
 * Rows for a command's table. ARG is its macro for a member, and its struct has one named format.
 */
// clang-format off
#define PK_FORMAT_OPTIONS(ARG)                                                                     \
    {"text", ARG(format.encoding), .constant = PK_SAMPLE_TEXT, .help = "Write text."},             \
    {"extbinary", ARG(format.encoding), .constant = PK_SAMPLE_EXTENSIBLE,                          \
     .help = "Write an indexed profile, or samples in the extensible format (the default)."},      \
    {"binary", ARG(format.encoding), .constant = PK_SAMPLE_BINARY,                                 \
     .help = "Write an indexed profile, or samples in the plain binary format."},                  \
    {"gcc", ARG(format.encoding), .constant = PK_SAMPLE_GCC,                                       \
     .help = "Write samples for gcc -fauto-profile."},                                             \
    {"gcov-version", "N", ARG(format.save.writing.gcc_version),                                    \
     .help = "For --gcc: 1 for GCC 5 to 11, 2 for 12 to 15 (the default), 3 for 16."},             \
    {"sample-profile-format-version", "N", ARG(format.save.writing.version), .is_hidden = true,    \
     .help = "For --extbinary samples: 103 (the default), or 104, which needs LLVM 23."},          \
    {"md5-prof-sym-list", ARG(format.save.writing.has_symbol_tree), .is_hidden = true,             \
     .help = "Store the list of symbols as searchable MD5s, for LLVM after 23."},                  \
    {"md5-indexed-tables", ARG(format.save.writing.has_name_trees), .is_hidden = true,             \
     .help = "With --use-md5 and --split-layout, make names searchable, for LLVM after 23."},      \
    {"extbinary-write-vtable-type-prof", ARG(format.save.writing.writes_vtables),                  \
     .is_hidden = true,                                                                            \
     .help = "Keep vtable counts in --extbinary samples."},                                        \
    {"llvm", "N", ARG(format.release),                                                             \
     .help = "Write for LLVM release N, as PROFKIT_LLVM=N also does (default: for the oldest "     \
             "compiler that could have written the inputs)."},                                     \
    {"keep-vtable-symbols", ARG(format.save.target.keeps_vtable_names),                            \
     .help = "Keep the names of vtables."}

// clang-format on

/* kind may be unknown. */
struct pk_error *pk_take_format_args(const struct pk_format_args *args,
                                     const struct pk_sample_args *sample,
                                     const struct pk_invocation *invocation, enum pk_kind kind,
                                     struct pk_save_options *options);

/* As pk_profile_save(), but it names the options that do not suit the profile. */
struct pk_error *pk_save_result(struct pk_profile *profile, const struct pk_save_options *options,
                                struct pk_destination *destination,
                                const struct pk_listener *listener);

#endif
