/* profile.h - an instrumentation profile in memory, whatever file or merge it came from. */
#ifndef PK_INSTR_PROFILE_H
#define PK_INSTR_PROFILE_H

#include "base/filter.h"
#include "base/map.h"
#include "base/summary.h"
#include "base/threads.h"
#include "base/vec.h"
#include "instr/record.h"
#include "instr/versions.h"

enum pk_encoding {
    PK_ENCODING_TEXT,
    PK_ENCODING_RAW,
    PK_ENCODING_INDEXED,
    PK_NENCODINGS,
    /* No file, but the result of a merge, which has its own evidence. */
    PK_ENCODING_SUM = PK_NENCODINGS,
};

/* The kind of file that some counts came from, which tells what compilers can use them. */
struct pk_origin {
    uint8_t encoding;
    uint8_t version; /* for text 0, or the indexed one that its order of MC/DC bits needs */
    uint16_t flags;  /* enum pk_flag */
};

static inline bool pk_origins_equal(struct pk_origin a, struct pk_origin b)
{
    return a.encoding == b.encoding && a.version == b.version && a.flags == b.flags;
}

/* The functions of one run, in the order of their first calls. */
struct pk_trace {
    uint64_t weight;
    PK_VEC(uint64_t) md5s;
};

struct pk_traces {
    PK_VEC(struct pk_trace) list;
    uint64_t nseen; /* the list is a sample of this many */
};

/* What a profile holds beside its records. It owns its arrays, so it can outlive them. */
struct pk_extras {
    struct pk_traces traces;
    pk_name_list binary_ids; /* interned like names, though they are not text */
    pk_name_list vtable_names;
};

/* A zeroed struct is an empty profile. Its names belong to a name table, which must outlive it. */
struct pk_instr_profile {
    struct pk_origin origin;
    uint64_t shown_version; /* the number that LLVM's "show" prints */
    uint64_t heap_offset;   /* of an indexed file's MemProf section, if its flags say it has one */
    PK_VEC(struct pk_record) records;
    struct pk_extras extras;
    pk_name_list target_names; /* of a text file, which may name targets that have no record */
    const struct pk_evidence *evidence; /* of the inputs (see target.h); NULL unless it is a sum */
    struct pk_arena arena;
};

void pk_traces_free(struct pk_traces *traces);
void pk_extras_free(struct pk_extras *extras);

/* Empties the profile, and keeps its memory for the next file. */
void pk_instr_reset(struct pk_instr_profile *profile);
void pk_instr_free(struct pk_instr_profile *profile);

/*
 * Fills an empty profile. It shares the source's names or, if namer is not NULL, has that table's.
 * False if memory runs out.
 */
PK_MUST_USE bool pk_instr_copy(struct pk_instr_profile *profile,
                               const struct pk_instr_profile *source, struct pk_namer *namer);

/* Maps the MD5 of every name that the profile knows to its struct pk_name. */
PK_MUST_USE bool pk_instr_index_names(const struct pk_instr_profile *profile,
                                      struct pk_map *by_md5);

enum { PK_RECORDS_PER_RANGE = 2048 };

/* Calls work for ranges of the records, on as many of nthreads (0 to choose) as they are worth. */
static inline struct pk_error *
pk_for_records(const struct pk_instr_profile *profile, unsigned nthreads,
               struct pk_error *(*work)(void *context, unsigned thread, struct pk_range range),
               void *context)
{
    size_t count = profile->records.count;
    return pk_for_ranges(pk_threads_for_parts(nthreads, count / PK_RECORDS_PER_RANGE), count,
                         PK_RECORDS_PER_RANGE, work, context);
}

/* For work by names, a range has those that start in it. This is the first record of the first. */
static inline size_t pk_first_name_in(const struct pk_record *records, struct pk_range range)
{
    size_t first = range.start;
    while (first && first < range.end && records[first].name == records[first - 1].name)
        first++;
    return first;
}

/* A pass removes records by setting their ncounts to 0, and then calling this. */
void pk_instr_remove_emptied(struct pk_instr_profile *profile);

bool pk_instr_has_twins(const struct pk_instr_profile *profile);

/* Pseudo counts and aliases add nothing. */
void pk_instr_summarize(struct pk_summary *summary, const struct pk_record *record);

/* These need the records of each name to be adjacent, and keep or drop them together. */
PK_MUST_USE bool pk_instr_filter(struct pk_instr_profile *profile, const struct pk_filter *filter,
                                 const struct pk_listener *listener);
void pk_instr_drop_unexecuted(struct pk_instr_profile *profile, unsigned nthreads);

#endif
