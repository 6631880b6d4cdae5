/*
 * gen.h - from perf's samples of a binary to a sample profile.
 *
 *     recordings -> sample counts -> unsymbolized profile -> by lines, or by probes -> finish
 *
 * The unsymbolized profile, as llvm-profgen calls it, has the counts of ranges and branches by
 * context. It has a text form, so a job can stop or start there.
 */
#ifndef PK_GEN_JOB_GEN_H
#define PK_GEN_JOB_GEN_H

#include "gen/attribute/attribute.h"
#include "gen/perf/counting.h"
#include "sample/format/read.h"
#include "sample/passes/preinline.h"
#include "sample/summarize.h"

enum pk_gen_input { PK_GEN_RECORDINGS, PK_GEN_UNSYMBOLIZED, PK_GEN_PROFILE };

struct pk_finish_options {
    struct pk_summary_settings summary;
    bool preinlines, costs_by_context;
    struct pk_inline_policy inlining;
    bool merges_cold, trims_cold;
    uint32_t cold_nframes;
    bool nests, copies_to_base;
    bool marks_all_inlined, lists_symbols;
    double density_threshold;
    int64_t density_cutoff;
    struct pk_sink *density_report; /* or NULL */
};

struct pk_gen_options {
    struct pk_binary_options binary;
    enum pk_gen_input input;
    const char *const *paths;
    size_t npaths;
    const char *data_accesses; /* a trace of them, or NULL */
    struct pk_recording_options recording;
    struct pk_sink *partial; /* or NULL; takes the recordings' counts, and the job ends there */
    struct pk_sample_read_options reading;
    struct pk_unsymbolized_options unsymbolized;
    struct pk_attribute_options attribute;
    struct pk_finish_options finish;
};

// clang-format off
#define PK_DEFAULT_GEN_OPTIONS                                                                     \
    {.binary.adds_symbols = true, .recording.only_pid = PK_EVERY_PROCESS,                          \
     .unsymbolized = {.limits = {.longest_cycle = -1, .nframes = -1}, .max_ncalls = -1,            \
                      .uses_offsets = true},                                                       \
     .attribute = {.infers_tail_calls = true, .max_tail_calls = UINT32_MAX},                       \
     .finish = {.preinlines = true, .costs_by_context = true,                                      \
                .inlining = PK_DEFAULT_INLINE_POLICY, .cold_nframes = 1, .nests = true,            \
                .copies_to_base = true, .density_threshold = 50, .density_cutoff = PK_HOT_SHARE}}
// clang-format on

/* Chooses the number of threads if it is 0, and turns off what GCC has no use for. */
void pk_gen_settle(struct pk_gen_options *options);

struct pk_gen {
    const struct pk_gen_options *options;
    const struct pk_listener *listener;
    struct pk_functions functions;
    struct pk_binary binary;
    struct pk_scopes scopes;
    struct pk_unsymbolized unsymbolized;
    struct pk_sample_profile *profile;
    enum pk_sample_content content;
    uint64_t by_status[PK_NSTATUSES];
    bool is_empty; /* which is why building it failed */
};

/* Reads the binary. It must be freed even if this fails. */
struct pk_error *pk_gen_open(struct pk_gen *gen, const struct pk_gen_options *options,
                             const struct pk_listener *listener);

/* One of these follows. The second reads an unsymbolized profile, or a sample profile. */
struct pk_error *pk_gen_take_counts(struct pk_gen *gen, struct pk_binary_counts *result);
struct pk_error *pk_gen_read_other_input(struct pk_gen *gen);

/* Makes the profile. Fails if it would be empty. */
struct pk_error *pk_gen_build(struct pk_gen *gen);

/* Tells the listener how many samples were read, used and dropped. */
void pk_gen_summarize(const struct pk_gen *gen);

void pk_gen_free(struct pk_gen *gen);

/* The last stage of pk_gen_build(). */
struct pk_error *pk_finish_profile(struct pk_gen *gen);

#endif
