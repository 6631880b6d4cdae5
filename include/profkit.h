/*
 * profkit.h - read, merge, transform, compare, generate and write compiler profiles, and report
 * coverage.
 *
 * Errors. A function that can fail returns NULL, or an error that the caller frees; its results are
 * then NULL. Running out of memory is such an error. The library never prints or exits.
 *
 * Ownership. A result is the caller's, and refers to none of the arguments that made it, so things
 * may be freed in any order. A pointer argument may be NULL only where that is said, or if it is a
 * callback's context or an array of no items.
 *
 * Threads. A profile never changes, so any number of threads may use it until one frees it. Work
 * is done on threads that end before the call returns; callbacks run on the caller's thread, and
 * may use the library but must not throw or longjmp().
 *
 * Growth. Zero an options struct and set its size to its sizeof; zero is the default of every other
 * member, and NULL options are all defaults. Later versions may add values to enums, and members to
 * the end of structs that have a size or that the library hands out singly rather than in arrays.
 *
 * Names that start with pk_ or PK_ are the library's.
 */
#ifndef PROFKIT_H
#define PROFKIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* "MAJOR.MINOR.PATCH", of the library that is running. */
const char *pk_version(void);

/* ---- Errors and notes ---- */

struct pk_error;

enum pk_error_kind {
    PK_ERR_IO = 1,
    PK_ERR_NOMEM, /* or the system refused a thread */
    PK_ERR_MALFORMED,
    PK_ERR_TRUNCATED,
    PK_ERR_UNSUPPORTED,
    PK_ERR_CONFLICT, /* inputs that are sound alone, but not together */
    PK_ERR_USAGE
};

enum pk_error_kind pk_error_kind_of(const struct pk_error *err);

/* For people; its wording may change, and paths in it are raw. It lives as long as the error. */
const char *pk_error_message(const struct pk_error *err);

/* Takes NULL too, as every pk_*_free() does. */
void pk_error_free(struct pk_error *err);

/* Given each warning or remark of a call, such as what a format had to drop, before it returns. */
typedef void pk_note_callback(void *context, const char *message);

/* ---- Reading and merging ---- */

/* Counters from instrumentation, perhaps with a heap profile (MemProf); or else samples. */
struct pk_profile;

enum pk_read_flag {
    PK_READ_SKIP_BAD = 1 << 0,        /* drop a bad input with a note; fail only if all are bad */
    PK_READ_SALVAGE = 1 << 1,         /* the same, but count what is whole in cut raw files */
    PK_READ_NORMALIZE = 1 << 2,       /* give every input the same total, before its weight */
    PK_READ_ALL_HEAP_FIELDS = 1 << 3, /* and not just the four that compilers use */
    /* Raw files hold only counters, and the binaries describe them: */
    PK_READ_CORRELATE_DEBUG_INFO = 1 << 4,
    PK_READ_CORRELATE_BINARY = 1 << 5
};

struct pk_read_options {
    size_t size;
    uint64_t flags; /* of enum pk_read_flag */
    pk_note_callback *note;
    void *note_context;
    size_t nthreads; /* 0 to choose; no result depends on it */
    /* What was profiled. Raw heap profiles and correlation need them, and MD5s get their names. */
    const char *const *binaries;
    size_t nbinaries;
};

/*
 * The content tells the format, and whether gzip or zstd has compressed it. An empty input is an
 * empty profile, but one that is not yet open is a bad input beside samples. A missing file fails
 * whatever the flags. A directory is the sum of the files below it. "-" is an ordinary name.
 */
struct pk_error *pk_profile_open(const char *path, const struct pk_read_options *options,
                                 struct pk_profile **profile);
struct pk_error *pk_profile_open_memory(const void *data, size_t nbytes,
                                        const struct pk_read_options *options,
                                        struct pk_profile **profile);

/*
 * The input is the first of profile, data and path that is not NULL. size is as in options.
 * Front-end counts take only whole weights.
 */
struct pk_merge_input {
    size_t size;
    double weight; /* from 1e-15 to 1e19, to 15 digits; a count above 0 stays above 0 */
    const struct pk_profile *profile;
    const void *data;
    size_t nbytes;
    const char *path; /* with either of the others, only a name for messages */
};

/* Paths are the fastest inputs, and memory then follows the result and not their number. */
struct pk_error *pk_profile_merge(const struct pk_merge_input *inputs, size_t ninputs,
                                  const struct pk_read_options *options,
                                  struct pk_profile **merged);

void pk_profile_free(struct pk_profile *profile);

/* ---- Looking inside ---- */

enum pk_trait {
    PK_TRAIT_COUNTERS = 1 << 0,
    PK_TRAIT_SAMPLES = 1 << 1,
    PK_TRAIT_HEAP = 1 << 2,
    /* Of counters: */
    PK_TRAIT_IR = 1 << 3,          /* and not from the front end */
    PK_TRAIT_IR_CS = 1 << 4,       /* hashes with bit 60 set were counted after inlining */
    PK_TRAIT_ENTRY_FIRST = 1 << 5, /* the first counts the calls, as front-end ones always do */
    PK_TRAIT_ENTRY_ONLY = 1 << 6,
    PK_TRAIT_SINGLE_BYTE = 1 << 7, /* they tell only whether code ran */
    /* Of samples: */
    PK_TRAIT_CONTEXTS = 1 << 8, /* they have calling contexts, beside inlinees */
    PK_TRAIT_PROBES = 1 << 9    /* a "line" is the number of a pseudo probe */
};

/* A set of enum pk_trait; 0 for a profile from empty inputs. */
uint64_t pk_profile_traits(const struct pk_profile *profile);

/*
 * Profiles know a function by the low 64 bits of the MD5 of its mangled name, and some keep no more
 * than that. So each name below is NULL if it is unknown.
 */

struct pk_observed {
    uint64_t value; /* a size, or else the MD5 of a function or a vtable; 0 for a foreign one */
    const char *name;
    uint64_t count;
};

enum pk_value_kind { PK_CALL_TARGETS, PK_MEMOP_SIZES, PK_VTABLES };

struct pk_value_site {
    enum pk_value_kind kind;
    const struct pk_observed *values; /* by falling count, as all such lists are */
    size_t nvalues;
};

struct pk_counted_function {
    const char *name; /* never NULL */
    uint64_t md5;
    uint64_t hash; /* of its control flow */
    /* At least one. A first of UINT64_MAX is no count but says "hot"; one less says "warm". */
    const uint64_t *counters;
    size_t ncounters;
    const uint8_t *bitmap; /* for MC/DC */
    size_t bitmap_nbytes;
    const struct pk_value_site *sites; /* those of each kind in turn */
    size_t nsites;
};

/* In a list of frames, the outermost comes first. */
struct pk_frame {
    const char *name;
    uint64_t md5;
    /* The call that it makes; 0 in a sampled context's last. Lines count from its first line. */
    uint32_t line, discriminator, column;
    bool is_inlined; /* into the frame before it */
};

struct pk_sampled_line {
    uint32_t line, discriminator;
    uint64_t count;
    const struct pk_observed *targets;
    size_t ntargets;
    const struct pk_observed *vtables;
    size_t nvtables;
};

/* A function's samples in one place: on its own, called along some path, or inlined. */
struct pk_sampled_context {
    const struct pk_frame *frames; /* the last is the function itself */
    size_t nframes;
    uint64_t total; /* includes its inlinees' totals */
    uint64_t head;
    uint64_t checksum;                   /* of its control flow, with probes; else 0 */
    const struct pk_sampled_line *lines; /* by line and discriminator; its own only */
    size_t nlines;
    bool was_inlined, should_be_inlined; /* in the profiled binary; by the pre-inliner */
    bool is_duplicate;                   /* the function's own context has these samples too */
};

struct pk_heap_measure {
    const char *name; /* as LLVM's YAML has it, such as "TotalLifetime" */
    uint64_t value;
};

/* What one call stack allocated. A merge lists a stack once for each input that has it. */
struct pk_heap_context {
    const struct pk_frame *frames; /* the last called the allocator */
    size_t nframes;
    uint64_t nallocations, nbytes;
    const struct pk_heap_measure *measures; /* all that it has, those two as well */
    size_t nmeasures;
};

/*
 * Each calls visit for all such items, if the profile has any, until it returns false. An item and
 * its arrays live until visit returns; names live as long as the profile.
 *
 * Functions come by name and then hash. A context comes before its inlinees and callees.
 */
struct pk_error *pk_profile_each_function(const struct pk_profile *profile,
                                          bool (*visit)(void *context,
                                                        const struct pk_counted_function *function),
                                          void *context);
struct pk_error *pk_profile_each_context(const struct pk_profile *profile,
                                         bool (*visit)(void *context,
                                                       const struct pk_sampled_context *sampled),
                                         void *context);
struct pk_error *pk_profile_each_allocation(const struct pk_profile *profile,
                                            bool (*visit)(void *context,
                                                          const struct pk_heap_context *allocated),
                                            void *context);

/* ---- Transforming ---- */

enum pk_transform_flag {
    PK_TRANSFORM_MERGE_COLD = 1 << 0, /* calling contexts, into their last cold_nframes frames */
    PK_TRANSFORM_TRIM_COLD = 1 << 1,  /* drop the calling contexts that are, or still are, cold */
    PK_TRANSFORM_NEST = 1 << 2,       /* make each calling context an inlinee of its caller */
    PK_TRANSFORM_FLATTEN = 1 << 3,    /* sum each function's calling contexts, or else inlinees */
    PK_TRANSFORM_SPARSE = 1 << 4      /* drop the functions whose counters are all 0 */
};

struct pk_transform_options {
    size_t size;
    uint64_t flags; /* of enum pk_transform_flag */
    pk_note_callback *note;
    void *note_context;
    double scale;            /* as a weight, but "hot" and "warm" stay; 0 for 1 */
    uint64_t cold_count;     /* a total below it is cold; 0 to go by the profile's summary */
    size_t cold_nframes;     /* 0 for 1 */
    const char *keep, *drop; /* POSIX extended regular expressions, for names or whole contexts */
};

/*
 * Scales, treats cold contexts, nests or flattens, filters, and makes sparse, in that order. A step
 * for another kind of profile does nothing, and none changes a heap profile or a temporal trace.
 * A function that was stored as an MD5 matches a pattern that is just its name.
 */
struct pk_error *pk_profile_transform(const struct pk_profile *profile,
                                      const struct pk_transform_options *options,
                                      struct pk_profile **result);

enum pk_subtract_flag {
    PK_SUBTRACT_SPARSE = 1 << 0,  /* drop what is left at 0 */
    PK_SUBTRACT_ONLY_NEW = 1 << 1 /* keep only what never ran in taken; this is sparse too */
};

struct pk_subtract_options {
    size_t size;
    uint64_t flags; /* of enum pk_subtract_flag */
    pk_note_callback *note;
    void *note_context;
    const char *const *binaries; /* the paths of those that wrote a front-end profile */
    size_t nbinaries;
};

/*
 * Counts stop at 0. A function whose code differs stays whole, with a note. Front-end profiles need
 * their binaries, and fail if the count of a region would go negative.
 */
struct pk_error *pk_profile_subtract(const struct pk_profile *profile,
                                     const struct pk_profile *taken,
                                     const struct pk_subtract_options *options,
                                     struct pk_profile **result);

struct pk_supplement_options {
    size_t size;
    uint64_t flags; /* none yet */
    pk_note_callback *note;
    void *note_context;
    uint32_t llvm_release; /* that the result will be written for; 0 goes by the inputs */
};

/* Warms the functions whose counters are cold but which have samples. A note says what changed. */
struct pk_error *pk_profile_supplement(const struct pk_profile *profile,
                                       const struct pk_profile *samples,
                                       const struct pk_supplement_options *options,
                                       struct pk_profile **result);

/* ---- Comparing ---- */

struct pk_comparison;

enum pk_compare_flag {
    PK_COMPARE_IR_CS = 1 << 0 /* the counters made after inlining, instead of the others */
};

struct pk_compare_options {
    size_t size;
    uint64_t flags; /* of enum pk_compare_flag */
    pk_note_callback *note;
    void *note_context;
};

/* A stale function has other code in the two. Hotter and colder go by its share of all counts. */
enum pk_difference_kind { PK_STALE, PK_APPEARED, PK_VANISHED, PK_HOTTER, PK_COLDER };

struct pk_difference {
    enum pk_difference_kind kind;
    const char *name;
    uint64_t md5;
    uint64_t count_before, count_after; /* its own counters or weight, as "top" has them */
    double share_before, share_after;
};

/* Both have counters, or both samples. Heap profiles play no part. */
struct pk_error *pk_profile_compare(const struct pk_profile *before, const struct pk_profile *after,
                                    const struct pk_compare_options *options,
                                    struct pk_comparison **comparison);

/* From 0 to 1: the overlap of the counts, each as a share of its profile. 0 if either has none. */
double pk_comparison_similarity(const struct pk_comparison *comparison);

/* By kind, and then the largest first; NULL past the last. It lives as long as the comparison. */
const struct pk_difference *pk_comparison_difference(const struct pk_comparison *comparison,
                                                     size_t index);

void pk_comparison_free(struct pk_comparison *comparison);

/* ---- Checking and carrying ---- */

/* What a profile loses in a build of newer source. */
struct pk_staleness;

enum pk_stale_cause {
    PK_GONE,
    PK_RENAMED,
    PK_OTHER_SUFFIX,   /* a static function's name stands for another path of its file */
    PK_LINES_MOVED,    /* or changed */
    PK_OTHER_CHECKSUM, /* of its probes */
    PK_OTHER_HASH      /* of its counters */
};

struct pk_stale_function {
    enum pk_stale_cause cause;
    const char *name;
    uint64_t md5;
    const char *new_name; /* if it has another, and that is known; else NULL */
    uint64_t count;       /* what it loses, with its inlinees, in the unit that "top" has */
    double share;         /* of the whole profile */
};

enum pk_check_flag {
    PK_CHECK_IR_CS = 1 << 0 /* the counters made after inlining, instead of the others */
};

struct pk_staleness_options {
    size_t size;
    uint64_t flags; /* of enum pk_check_flag */
    pk_note_callback *note;
    void *note_context;
    size_t nthreads;
};

/*
 * Finds how much of the profile a compiler will apply to the source of the binaries, which never
 * run. For samples they need debug information; for counters they must be instrumented.
 */
struct pk_error *pk_profile_check(const struct pk_profile *profile, const char *const *binaries,
                                  size_t nbinaries, const struct pk_staleness_options *options,
                                  struct pk_staleness **staleness);

struct pk_carry_options {
    size_t size;
    uint64_t flags; /* none yet */
    pk_note_callback *note;
    void *note_context;
    size_t nthreads;
    const char *patch; /* the path of a unified diff from the old source to the new */
};

/*
 * Moves samples from the source of the binaries that they fit to that of others. dropped may be
 * NULL; otherwise it gets what could not be moved.
 */
struct pk_error *pk_profile_carry(const struct pk_profile *profile, const char *const *from,
                                  size_t nfrom, const char *const *to, size_t nto,
                                  const struct pk_carry_options *options,
                                  struct pk_profile **carried, struct pk_staleness **dropped);

/* From 0 to 1: the share of the counts that apply, or were carried. 1 if there are none. */
double pk_staleness_fit(const struct pk_staleness *staleness);

/* The largest loss first; NULL past the last. It lives as long as staleness. */
const struct pk_stale_function *pk_staleness_function(const struct pk_staleness *staleness,
                                                      size_t index);

void pk_staleness_free(struct pk_staleness *staleness);

/* ---- Coverage ---- */

struct pk_coverage_options {
    size_t size;
    uint64_t flags; /* none yet */
    pk_note_callback *note;
    void *note_context;
    size_t nthreads;
    const char *architecture;    /* the slice of universal binaries, such as "arm64" */
    const char *compilation_dir; /* where relative paths start from, if not where they were built */
    const char *path_from, *path_to; /* both or neither: sources have moved from one to the other */
    const char *keep, *drop;         /* POSIX extended regular expressions, for paths */
};

struct pk_coverage_line {
    uint32_t line; /* from 1, as columns are */
    uint64_t count;
};

/* One that is in a macro stands where the macro is used. */
struct pk_coverage_branch {
    uint32_t line, column;
    uint64_t true_count, false_count;
    bool can_be_true, can_be_false; /* a side that the compiler ruled out is in no tally */
};

struct pk_coverage_function {
    const char *name; /* mangled; of one of its instantiations */
    uint32_t line, column;
    uint64_t count; /* of calls */
};

struct pk_coverage_tally {
    uint64_t total, covered;
};

/* Each line, branch and function is here once, in order, with the counts of all instantiations. */
struct pk_coverage_file {
    const char *path;
    const struct pk_coverage_line *lines; /* those that have code */
    size_t nlines;
    const struct pk_coverage_branch *branches;
    size_t nbranches;
    const struct pk_coverage_function *functions;
    size_t nfunctions;
    struct pk_coverage_tally line_tally, branch_tally, function_tally, region_tally, mcdc_tally;
};

/*
 * Calls visit for each source file of the binaries, by path, until it returns false. A file and all
 * that it points to live until visit returns. The binaries need coverage mappings, and the profile
 * front-end counters; it may be NULL, as if nothing had run. No source file is read.
 */
struct pk_error *
pk_profile_each_source_file(const struct pk_profile *profile, const char *const *binaries,
                            size_t nbinaries, const struct pk_coverage_options *options,
                            bool (*visit)(void *context, const struct pk_coverage_file *file),
                            void *context);

/* ---- Generating ---- */

enum pk_generate_flag {
    PK_GENERATE_KERNEL = 1 << 0,        /* the binary is the Linux kernel */
    PK_GENERATE_BY_LINES = 1 << 1,      /* even if the binary has pseudo probes */
    PK_GENERATE_IGNORE_STACKS = 1 << 2, /* make no contexts, even from call stacks */
    PK_GENERATE_KEEP_CONTEXTS = 1 << 3, /* as sampled: neither pre-inlined, merged nor nested */
    PK_GENERATE_TRIM_COLD = 1 << 4,
    PK_GENERATE_LIST_SYMBOLS = 1 << 5 /* so that functions without samples count as cold */
};

struct pk_generate_options {
    size_t size;
    uint64_t flags; /* of enum pk_generate_flag */
    pk_note_callback *note;
    void *note_context;
    size_t nthreads;
    const char *debug_binary; /* if the debug information is not in the binary */
    const char *dwp;          /* split DWARF; by default the binary's path and ".dwp" */
    const uint64_t *weights;  /* one for each recording, above 0; NULL for all 1 */
    uint32_t pid;             /* count only this process */
    uint32_t gcc_version;     /* make it for GCC, to be written with this version */
    /* More programs or libraries for the same profile. Their debug information is looked for. */
    const char *const *other_binaries;
    size_t nother_binaries;
};

/* Makes a sample profile from the files of perf record, or the text of perf script. */
struct pk_error *pk_profile_generate(const char *binary, const char *const *recordings,
                                     size_t nrecordings, const struct pk_generate_options *options,
                                     struct pk_profile **profile);

/* ---- Writing ---- */

enum pk_format {
    PK_FORMAT_BINARY, /* what clang reads: indexed, or extensible binary for samples */
    PK_FORMAT_TEXT,
    PK_FORMAT_PLAIN_BINARY, /* samples, in the older binary format */
    PK_FORMAT_GCC,          /* samples, for gcc -fauto-profile */
    PK_FORMAT_HEAP_YAML     /* the heap profile alone */
};

enum pk_write_flag {
    PK_WRITE_VTABLES = 1 << 0, /* keep their names beside counters, and counts in binary samples */
    /* For samples in PK_FORMAT_BINARY: */
    PK_WRITE_COMPRESS = 1 << 1,
    PK_WRITE_MD5 = 1 << 2,     /* in place of names */
    PK_WRITE_PARTIAL = 1 << 3, /* functions without samples need not be cold */
    PK_WRITE_SPLIT = 1 << 4    /* store the functions without inlinees apart */
};

struct pk_write_options {
    size_t size;
    uint64_t flags; /* of enum pk_write_flag */
    pk_note_callback *note;
    void *note_context;
    size_t nthreads;
    uint64_t max_nbytes; /* drop the coldest samples until the rest fit */
    enum pk_format format;
    uint32_t llvm_release; /* that will read counters; 0 for the oldest that can have made them */
    uint32_t gcc_version;  /* 1 for GCC 5 to 11, 2 (the default) for 12 to 15, 3 for 16 */
    uint32_t heap_version; /* of the MemProf section, from 1 to 4; 0 goes by llvm_release */
};

/* A regular file changes all at once or not at all. */
struct pk_error *pk_profile_write(const struct pk_profile *profile, const char *path,
                                  const struct pk_write_options *options);

/* The caller gives *data to free(). A NUL follows its *nbytes. */
struct pk_error *pk_profile_write_memory(const struct pk_profile *profile,
                                         const struct pk_write_options *options, void **data,
                                         size_t *nbytes);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
