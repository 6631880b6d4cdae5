/* sample_options.h - the options of LLVM's library that every command takes for sample profiles. */
#ifndef PK_CLI_SAMPLE_OPTIONS_H
#define PK_CLI_SAMPLE_OPTIONS_H

#include "cli/options.h"
#include "sample/format/read.h"
#include "sample/summarize.h"

enum { PK_LAST_DISCRIMINATOR_PASS = 4 };

struct pk_sample_args {
    struct pk_summary_settings summary;
    int last_discriminator_pass;
    bool is_flow_sensitive;
};

#define PK_DEFAULT_SAMPLE_ARGS {PK_DEFAULT_SUMMARY_SETTINGS, PK_LAST_DISCRIMINATOR_PASS, false}

static const struct pk_choice pk_discriminator_passes[] = {
    {"Base", 0, "Base discriminators only."},
    {"Pass1", 1, "Those of the first pass too."},
    {"Pass2", 2, "Up to the second."},
    {"Pass3", 3, "Up to the third."},
    {"PassLast", PK_LAST_DISCRIMINATOR_PASS, "Every bit (the default)."},
    {0},
};

/*
 * Rows for a command's table. ARG is its macro for a member, and its struct has one named sample.
 */
// clang-format off
#define PK_SAMPLE_OPTIONS(ARG)                                                                     \
    {"profile-isfs", ARG(sample.is_flow_sensitive), .is_hidden = true,                             \
     .help = "Text and plain binary sample profiles have flow-sensitive discriminators."},         \
    {"fs-discriminator-pass", "PASS", ARG(sample.last_discriminator_pass), .is_hidden = true,      \
     .choices = pk_discriminator_passes,                                                           \
     .help = "Which bits of flow-sensitive discriminators to keep."},                              \
    {"profile-summary-contextless", ARG(sample.summary.merges_contexts), .is_hidden = true,        \
     .help = "Sum each function's contexts before making a summary (default: true)."},             \
    {"profile-summary-cutoff-cold", "N", ARG(sample.summary.cold_cutoff), .is_hidden = true,       \
     .help = "Counts outside the top N millionths of the total are cold (default: 999999)."},      \
    {"profile-summary-cold-count", "N", ARG(sample.summary.cold_count), .is_hidden = true,         \
     .help = "Counts below N are cold, whatever the cutoff."},                                     \
    {"profile-summary-cutoff-hot", "N", ARG(sample.summary.hot_cutoff), .is_hidden = true,         \
     .help = "For overlap: counts in the top N millionths are hot (default: 990000)."},            \
    {"profile-summary-hot-count", "N", ARG(sample.summary.hot_count), .is_hidden = true,           \
     .help = "For overlap: counts of N or more are hot, whatever the cutoff."}
// clang-format on

static inline struct pk_sample_read_options
pk_sample_read_options_of(const struct pk_sample_args *args)
{
    return (struct pk_sample_read_options){
        args->is_flow_sensitive, pk_discriminator_mask((unsigned)args->last_discriminator_pass)};
}

#endif
