/*
 * The first half of this file gathers evidence. A file's version does not name one compiler, since
 * several releases share it, but front-end hashes narrow that down: see version_for().
 *
 * The second half, from struct findings on, makes the plan. It sums up the evidence, chooses a
 * version from the release or from the inputs, and then changes it if a heap profile needs that.
 */
#include "instr/target.h"

#include "instr/aliases.h"

enum {
    TOKEN_AND = 14,
    TOKEN_OR = 15,
    LAST_COUNTED_TOKEN = 16, /* each of these has a counter; later ones came with hash V2 */
    RAW_OF_19_TO_22 = 10,
    RAW_OF_10_TO_12 = 5,
};

/*
 * A short hash lists the function's control flow, which tells how many counters it should have: one
 * for its entry, and one for each counted token. From clang 12 on, && and || each have another.
 */
static void add_short_hash(struct pk_origin_evidence *seen, const struct pk_record *record)
{
    size_t ncounted = 0;
    bool has_logical_operator = false;
    for (uint64_t hash = record->hash; hash; hash >>= PK_TOKEN_NBITS) {
        unsigned token = hash & PK_TOKEN_MASK;
        ncounted += token <= LAST_COUNTED_TOKEN;
        has_logical_operator |= token == TOKEN_AND || token == TOKEN_OR;
        seen->has_v2_token |= token > LAST_COUNTED_TOKEN;
    }
    seen->has_logical_counter |= has_logical_operator && record->ncounts > 1 + ncounted;
}

/* Only distinct hashes count, since one function may be in many inputs. */
static void count_long_hash(struct pk_origin_evidence *seen, uint64_t hash)
{
    for (size_t i = 0; i < seen->nlong_hashes; i++)
        if (seen->long_hashes[i] == hash)
            return;
    if (seen->nlong_hashes < PK_HASHES_THAT_PROVE_V4)
        seen->long_hashes[seen->nlong_hashes++] = hash;
}

static void add_long_hash(struct pk_origin_evidence *seen, const struct pk_record *record)
{
    seen->has_top_bits |= record->hash > PK_HASH_V4_BITS;
    seen->has_unaliased_long_hash |= !(record->marks & PK_MARK_HASH_V4);
    seen->has_twins |= record->marks & PK_MARK_TWIN;
    count_long_hash(seen, record->hash);
}

void pk_evidence_add_record(struct pk_evidence *evidence, struct pk_origin origin,
                            const struct pk_record *record)
{
    struct pk_origin_evidence *seen = &evidence->by_origin[origin.encoding][origin.version];
    seen->has_records = true;
    seen->has_bitmaps |= record->bitmap_nbytes > 0;
    seen->has_vtables |= record->nsites[PK_VTABLES] > 0;
    seen->flags |= origin.flags;
    if (origin.flags & PK_FLAG_IR)
        return;
    seen->has_front_end = true;
    if (pk_hash_is_token_list(record->hash))
        add_short_hash(seen, record);
    else if (pk_hash_is_long(record->hash))
        add_long_hash(seen, record);
}

static bool proves_v4(const struct pk_origin_evidence *seen)
{
    return !seen->has_top_bits && seen->nlong_hashes == PK_HASHES_THAT_PROVE_V4;
}

static unsigned version_for_text(const struct pk_origin_evidence *seen)
{
    if (proves_v4(seen))
        return PK_INDEXED_HASH_V4;
    if (seen->has_bitmaps || seen->has_vtables || seen->flags & PK_FLAG_LOOP_ENTRIES)
        return PK_INDEXED_NEW_BIT_ORDER;
    return seen->flags & PK_FLAG_TEMPORAL ? PK_INDEXED_TRACES : PK_INDEXED_LOGICAL_COUNTERS;
}

static unsigned version_for_raw(unsigned raw, const struct pk_origin_evidence *seen)
{
    if (raw == PK_OLDEST_RAW && seen->has_v2_token)
        return PK_INDEXED_HASH_V2;
    if (raw == RAW_OF_10_TO_12 && seen->has_logical_counter)
        return PK_INDEXED_LOGICAL_COUNTERS;
    if (raw == RAW_OF_19_TO_22 && proves_v4(seen))
        return PK_INDEXED_HASH_V4;
    unsigned version = pk_raw_format(raw)->indexed_version;
    return seen->flags & PK_FLAG_TEMPORAL ? PK_MAX(version, PK_INDEXED_TRACES) : version;
}

/* The version that suits such inputs alone. */
static unsigned version_for(unsigned encoding, unsigned version,
                            const struct pk_origin_evidence *seen)
{
    if (encoding == PK_ENCODING_TEXT && !version)
        return version_for_text(seen);
    if (encoding == PK_ENCODING_RAW)
        return version_for_raw(version, seen);
    return PK_MAX(version, PK_INDEXED_HASH_V1);
}

/* The lower of two versions, where 0 stands for none. */
static uint8_t lower_of(unsigned a, unsigned b)
{
    return (uint8_t)(a && b ? PK_MIN(a, b) : PK_MAX(a, b));
}

void pk_evidence_add_empty_input(struct pk_evidence *evidence, struct pk_origin origin)
{
    struct pk_origin_evidence seen = {.flags = origin.flags};
    evidence->oldest_without_records = lower_of(
        evidence->oldest_without_records, version_for(origin.encoding, origin.version, &seen));
}

static void add_origin(struct pk_origin_evidence *seen, const struct pk_origin_evidence *more)
{
    seen->has_records |= more->has_records;
    seen->has_bitmaps |= more->has_bitmaps;
    seen->has_vtables |= more->has_vtables;
    seen->flags |= more->flags;
    seen->has_front_end |= more->has_front_end;
    seen->has_top_bits |= more->has_top_bits;
    seen->has_v2_token |= more->has_v2_token;
    seen->has_logical_counter |= more->has_logical_counter;
    seen->has_unaliased_long_hash |= more->has_unaliased_long_hash;
    seen->has_twins |= more->has_twins;
    for (size_t i = 0; i < more->nlong_hashes; i++)
        count_long_hash(seen, more->long_hashes[i]);
}

void pk_evidence_add_sum(struct pk_evidence *evidence, const struct pk_evidence *more)
{
    for (unsigned encoding = 0; encoding < PK_NENCODINGS; encoding++)
        for (unsigned version = 0; version <= PK_NEWEST_INDEXED; version++)
            add_origin(&evidence->by_origin[encoding][version],
                       &more->by_origin[encoding][version]);
    evidence->oldest_without_records =
        lower_of(evidence->oldest_without_records, more->oldest_without_records);
    evidence->oldest_heap = lower_of(evidence->oldest_heap, more->oldest_heap);
    evidence->newest_heap = PK_MAX(evidence->newest_heap, more->newest_heap);
}

struct pk_origin pk_origin_of_heap_file(const struct pk_heap_profile *heap)
{
    const struct pk_raw_heap_format *raw =
        heap->encoding == PK_HEAP_RAW ? pk_raw_heap_format(heap->version) : NULL;
    return (struct pk_origin){
        .encoding = PK_ENCODING_INDEXED,
        .version = raw ? pk_release(raw->first_release)->indexed_version : PK_INDEXED_HEAP_OF_19,
        .flags = PK_FLAG_MEMPROF,
    };
}

void pk_evidence_add_heap(struct pk_evidence *evidence, struct pk_origin origin,
                          const struct pk_heap_profile *heap)
{
    unsigned version = origin.version;
    /* --write-prev-version puts a new section in an old file. */
    if (heap->encoding == PK_HEAP_INDEXED && pk_heap_format(heap->version)->states_version)
        version = PK_MAX(version, PK_INDEXED_HEAP_OF_19);
    evidence->oldest_heap = lower_of(evidence->oldest_heap, version);
    evidence->newest_heap = (uint8_t)PK_MAX(evidence->newest_heap, version);
}

/* The evidence of all inputs together. */
struct findings {
    unsigned lowest_binary, highest_binary, text; /* versions; 0 if there is no such input */
    bool has_v3_hashes, has_twins;
    bool has_logical_counters, lacks_logical_counters; /* each only if some input surely does */
    bool has_old_bit_order, has_new_bit_order, has_text_bitmaps;
    uint16_t flags;
};

static void add_to_findings(struct findings *found, struct pk_plan *plan, unsigned encoding,
                            unsigned version, const struct pk_origin_evidence *seen)
{
    unsigned own = version_for(encoding, version, seen);
    bool is_raw = encoding == PK_ENCODING_RAW;
    bool may_be_v4 =
        own >= PK_INDEXED_HASH_V4 || (is_raw && version == RAW_OF_19_TO_22 && !seen->has_top_bits);
    plan->may_be_v4[encoding][version] = may_be_v4;
    found->flags |= seen->flags;
    found->has_twins |= seen->has_twins;
    if (encoding == PK_ENCODING_TEXT && !version) {
        found->text = own;
        found->has_text_bitmaps = seen->has_bitmaps;
        found->has_v3_hashes |= seen->has_top_bits;
        return;
    }
    found->lowest_binary = lower_of(found->lowest_binary, own);
    found->highest_binary = PK_MAX(found->highest_binary, own);
    found->has_v3_hashes |= !may_be_v4 && seen->has_unaliased_long_hash;
    found->has_old_bit_order |= seen->has_bitmaps && own == PK_INDEXED_OLD_BIT_ORDER;
    found->has_new_bit_order |= seen->has_bitmaps && own > PK_INDEXED_OLD_BIT_ORDER;
    if (seen->has_front_end && own >= PK_INDEXED_LOGICAL_COUNTERS)
        found->has_logical_counters = true;
    else if (seen->has_front_end && !(is_raw && version == RAW_OF_10_TO_12))
        found->lacks_logical_counters = true;
}

static unsigned choose_from_inputs(const struct findings *found, unsigned fallback,
                                   const struct pk_listener *listener)
{
    unsigned version = found->lowest_binary ? found->lowest_binary : found->text;
    if (!version)
        return fallback ? fallback : PK_INDEXED_LOGICAL_COUNTERS;
    if (found->has_twins) /* in a later version, a reader would count both of them */
        version = PK_MIN(version, PK_INDEXED_LAST_HASH_V3);
    if (found->has_logical_counters && version < PK_INDEXED_LOGICAL_COUNTERS) {
        version = PK_INDEXED_LOGICAL_COUNTERS;
        pk_notef(
            listener, PK_NOTE_WARNING,
            "the inputs mix front-end profiles from clang 12 or later with profiles from clang "
            "11 or earlier, and no version suits both; writing version %u, which clang 11 "
            "refuses. Merge each compiler's profiles apart",
            version);
    }
    /* The version tells the order of MC/DC bits. Bitmaps from text may have either. */
    unsigned needed = version;
    if (found->has_old_bit_order)
        needed = PK_INDEXED_OLD_BIT_ORDER;
    else if (found->has_new_bit_order ||
             (found->has_text_bitmaps && version != PK_INDEXED_OLD_BIT_ORDER))
        needed = PK_MAX(version, PK_INDEXED_NEW_BIT_ORDER);
    if (needed > version)
        pk_note_about(
            listener, PK_NOTE_WARNING, PK_CODE_NEEDS_RELEASE, NULL,
            "MC/DC bitmaps need version %u, which the oldest compiler behind the inputs may not "
            "read",
            needed);
    return needed;
}

/*
 * LLVM 15, 16 to 18, and 20 or later each read a MemProf section that the others do not, so the
 * newest input decides among those. An older compiler then refuses the file by its version. Returns
 * the lowest indexed version that may hold the section.
 */
static unsigned floor_for_heap(const struct findings *found, const struct pk_evidence *evidence,
                               struct pk_target target)
{
    unsigned newest = PK_MAX(found->highest_binary, evidence->newest_heap);
    bool asks_for_new = target.heap_format && target.heap_format->states_version;
    if (asks_for_new || newest >= PK_INDEXED_HEAP_OF_19)
        return PK_INDEXED_HEAP_OF_19;
    return PK_MIN(newest, PK_INDEXED_HEAP_OF_16);
}

static unsigned fit_to_heap(unsigned version, const struct findings *found,
                            const struct pk_evidence *evidence, struct pk_target target,
                            const struct pk_listener *listener)
{
    unsigned floor = floor_for_heap(found, evidence, target);
    if (version >= PK_INDEXED_HEAP_OF_19) /* text may need this, though it sets no floor */
        floor = PK_INDEXED_HEAP_OF_19;
    /* Counters get version 7 from releases up to 17, so they may be the heap profile's own. */
    unsigned counters = found->lowest_binary;
    if (counters == PK_INDEXED_LOGICAL_COUNTERS)
        counters = PK_INDEXED_TRACES;
    if ((counters && counters < floor) || (evidence->oldest_heap < floor && !target.heap_format))
        pk_note_about(
            listener, PK_NOTE_WARNING, PK_CODE_NEEDS_RELEASE, NULL,
            "the MemProf data is written for LLVM %u or later, so the oldest compiler behind "
            "the inputs will not read the result; merge its profiles apart",
            pk_first_release_to_read(floor));

    if (found->has_old_bit_order)
        return version;
    if (floor < PK_INDEXED_HEAP_OF_19)
        version = version < floor ? evidence->oldest_heap : PK_MIN(version, evidence->oldest_heap);
    if (target.heap_format && target.heap_format->last_release)
        version = PK_MIN(version, pk_release(target.heap_format->last_release)->indexed_version);
    return PK_MAX(version, floor);
}

/* In a file that a release before 19 can open, section 0 must have the fields of that release. */
static struct pk_heap_target target_for_heap(unsigned version, const struct findings *found,
                                             const struct pk_evidence *evidence,
                                             struct pk_target target)
{
    struct pk_heap_target heap = {.release = target.release, .format = target.heap_format};
    bool is_section_0 = false;
    if (heap.format)
        is_section_0 = !heap.format->states_version;
    else if (!heap.release)
        is_section_0 = floor_for_heap(found, evidence, target) < PK_INDEXED_HEAP_OF_19;
    bool is_refused = heap.format && heap.release > heap.format->last_release;
    if (is_section_0 && !is_refused && version < PK_INDEXED_HEAP_OF_19)
        heap.release = pk_first_release_to_read(version);
    return heap;
}

static unsigned choose_for_release(const struct findings *found, unsigned release,
                                   const struct pk_listener *listener)
{
    unsigned version = pk_release(release)->indexed_version;
    if (found->has_v3_hashes)
        version = PK_MIN(version, PK_INDEXED_LAST_HASH_V3);
    if (found->has_old_bit_order && !found->has_new_bit_order)
        version = PK_MIN(version, PK_INDEXED_OLD_BIT_ORDER);

    if (version < PK_INDEXED_LOGICAL_COUNTERS ? found->has_logical_counters
                                              : found->lacks_logical_counters)
        pk_notef(
            listener, PK_NOTE_WARNING,
            "clang 12 renumbered front-end counters, and some inputs are from the other side of "
            "that change than LLVM %u: coverage is right, but branch weights may be wrong",
            release);
    unsigned misread = PK_FLAG_LOOP_ENTRIES | PK_FLAG_ENTRY_FIRST | PK_FLAG_CONTEXT_SENSITIVE |
                       PK_FLAG_SINGLE_BYTE | PK_FLAG_ENTRY_ONLY;
    if (found->flags & misread & ~(unsigned)pk_release(release)->known_flags)
        pk_notef(
            listener, PK_NOTE_WARNING,
            "the inputs were instrumented in a mode that LLVM %u does not know; it will refuse "
            "the profile or misread it",
            release);
    return version;
}

/* A file's version tells its bit order, so it can hold only the bitmaps that have that order. */
static void keep_one_bit_order(struct pk_plan *plan, const struct pk_evidence *evidence,
                               bool keeps_old, const struct pk_listener *listener)
{
    bool dropped_any = false;
    for (unsigned encoding = 0; encoding < PK_NENCODINGS; encoding++) {
        for (unsigned version = 1; version <= PK_NEWEST_INDEXED; version++) {
            const struct pk_origin_evidence *seen = &evidence->by_origin[encoding][version];
            if (seen->has_bitmaps &&
                (version_for(encoding, version, seen) == PK_INDEXED_OLD_BIT_ORDER) != keeps_old)
                dropped_any = plan->drops_bitmaps[encoding][version] = true;
        }
    }
    if (dropped_any)
        pk_notef(
            listener, PK_NOTE_WARNING,
            "dropped the MC/DC bitmaps from clang %s, whose bit order the chosen release would "
            "misread",
            keeps_old ? "19 and later" : "18");
}

struct pk_error *pk_make_plan(struct pk_plan *plan, const struct pk_evidence *evidence,
                              struct pk_target target, const struct pk_listener *listener)
{
    *plan = (struct pk_plan){0};
    struct findings found = {0};
    for (unsigned encoding = 0; encoding < PK_NENCODINGS; encoding++)
        for (unsigned version = 0; version <= PK_NEWEST_INDEXED; version++)
            if (evidence->by_origin[encoding][version].has_records)
                add_to_findings(&found, plan, encoding, version,
                                &evidence->by_origin[encoding][version]);
    plan->oldest_input = found.lowest_binary;
    bool has_both_orders = found.has_old_bit_order && found.has_new_bit_order;
    if (has_both_orders && !target.release && !target.previous_version)
        return pk_error_of(
            PK_ERR_CONFLICT, PK_CODE_TWO_BIT_ORDERS,
            "no profile can be merged: the inputs have MC/DC bitmaps from clang 18 and "
            "from clang 19 or later, which order their bits differently");

    const struct pk_listener *about_versions = target.is_text ? NULL : listener;
    unsigned version = PK_INDEXED_OLD_BIT_ORDER;
    if (target.release) {
        version = choose_for_release(&found, target.release, about_versions);
    } else if (!target.previous_version) {
        version = choose_from_inputs(&found, evidence->oldest_without_records, about_versions);
        if (evidence->newest_heap)
            version = fit_to_heap(version, &found, evidence, target, about_versions);
    }
    if (target.previous_version)
        version = PK_MIN(version, PK_INDEXED_OLD_BIT_ORDER);
    plan->format = target.is_text ? NULL : pk_indexed_format(version);
    plan->version = version;
    plan->has_both_bit_orders = has_both_orders;
    plan->has_old_bit_order =
        found.has_old_bit_order && !(has_both_orders && version > PK_INDEXED_OLD_BIT_ORDER);
    plan->heap = target_for_heap(version, &found, evidence, target);

    bool holds_bitmaps = plan->format && plan->format->bitmaps != PK_NO_BITMAPS;
    if (has_both_orders || (holds_bitmaps && !target.previous_version))
        keep_one_bit_order(plan, evidence, version <= PK_INDEXED_OLD_BIT_ORDER, listener);
    else if (holds_bitmaps && found.has_new_bit_order)
        pk_note_about(
            listener, PK_NOTE_WARNING, PK_CODE_PREVIOUS_VERSION, NULL,
            "version 11 implies clang 18's order of MC/DC bits, so llvm-cov will misread these "
            "bitmaps");
    return NULL;
}
