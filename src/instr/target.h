/*
 * target.h - choosing the indexed version to write.
 *
 * A compiler refuses a version newer than its own, and some versions change what the same counts
 * mean. Unless the user names a release, the aim is the newest version that the oldest compiler
 * able to have written the inputs can read. docs/versions.md gives the rules and their reasons.
 */
#ifndef PK_INSTR_TARGET_H
#define PK_INSTR_TARGET_H

#include "instr/profile.h"
#include "memprof/profile.h"
#include "memprof/versions.h"

/* What the user asked for. */
struct pk_target {
    bool is_text;
    unsigned release;                         /* of LLVM; 0 to go by the inputs */
    bool previous_version;                    /* LLVM 22's --write-prev-version */
    const struct pk_heap_format *heap_format; /* NULL to choose */
    bool keeps_vtable_names;
};

/* Five long hashes with no top bit set come from V3 once in a million times. */
enum { PK_HASHES_THAT_PROVE_V4 = 5 };

/* What the records of all inputs of one encoding and version give away. */
struct pk_origin_evidence {
    bool has_records, has_bitmaps, has_vtables;
    uint16_t flags;
    /* From front-end records only: */
    bool has_front_end, has_twins;
    bool has_top_bits;            /* in a long hash, so it is not V4 */
    bool has_v2_token;            /* in a short hash, so clang 6 or later wrote it */
    bool has_logical_counter;     /* for && or ||, so clang 12 or later wrote it */
    bool has_unaliased_long_hash; /* one that was not read as 16 aliases */
    uint8_t nlong_hashes;
    uint64_t long_hashes[PK_HASHES_THAT_PROVE_V4];
};

struct pk_evidence {
    struct pk_origin_evidence by_origin[PK_NENCODINGS][PK_NEWEST_INDEXED + 1];
    uint8_t oldest_heap, newest_heap; /* the indexed versions that suit such inputs, or 0 */
    uint8_t oldest_without_records;   /* an indexed version, or 0 */
};

void pk_evidence_add_record(struct pk_evidence *evidence, struct pk_origin origin,
                            const struct pk_record *record);
void pk_evidence_add_empty_input(struct pk_evidence *evidence, struct pk_origin origin);

/* For an input that is itself a sum. */
void pk_evidence_add_sum(struct pk_evidence *evidence, const struct pk_evidence *more);

/* A raw or YAML heap profile stands for the indexed version of the oldest LLVM that merges it. */
struct pk_origin pk_origin_of_heap_file(const struct pk_heap_profile *heap);
void pk_evidence_add_heap(struct pk_evidence *evidence, struct pk_origin origin,
                          const struct pk_heap_profile *heap);

/* The arrays are indexed by the encoding and version of an input. */
struct pk_plan {
    const struct pk_indexed_format *format; /* NULL for text */
    struct pk_heap_target heap;
    unsigned version;       /* that of format, or the one that it would have if it were not text */
    bool has_old_bit_order; /* in the MC/DC bitmaps that stay */
    bool has_both_bit_orders; /* in the inputs, so the merge has dropped one */
    unsigned oldest_input;    /* the version that suits the oldest binary input, or 0 */
    bool may_be_v4[PK_NENCODINGS][PK_NEWEST_INDEXED + 1];
    bool drops_bitmaps[PK_NENCODINGS][PK_NEWEST_INDEXED + 1]; /* their bit order is another's */
};

struct pk_error *pk_make_plan(struct pk_plan *plan, const struct pk_evidence *evidence,
                              struct pk_target target, const struct pk_listener *listener);

#endif
