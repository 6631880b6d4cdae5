#include "analysis/compare/diff.h"

#include <math.h>

#include "analysis/compare/instr_overlap.h"
#include "analysis/compare/partners.h"
#include "analysis/compare/sample_overlap.h"
#include "sample/passes/passes.h"

/* A share that moves by less would print as 0.00%. */
#define LEAST_CHANGE 0.00005

struct function {
    struct pk_changed_function change;
    uint64_t checksums[2];
    bool exists[2];
    bool has_unmatched_code[2]; /* a hash or checksum that the other profile lacks */
};

struct census {
    struct pk_map by_md5;
    struct pk_arena arena;
};

static struct function *enter(struct census *census, uint64_t md5, size_t side, uint64_t count)
{
    struct function *function = (struct function *)pk_map_get(&census->by_md5, md5);
    if (!function) {
        function = pk_arena_zeros(&census->arena, 1, sizeof *function);
        if (!function || !pk_map_add(&census->by_md5, md5, function))
            return NULL;
        function->change.md5 = md5;
    }
    function->exists[side] = true;
    function->change.counts[side] = pk_saturating_sum(function->change.counts[side], count);
    return function;
}

static bool count_records(struct census *census, const struct pk_pair *pair, size_t side,
                          bool context_sensitive)
{
    const struct pk_instr_profile *profile = pair->sides[side]->instr;
    struct pk_partners others;
    bool ok = pk_partners_init(&others, pair->sides[!side]->instr);
    for (size_t i = 0; ok && i < profile->records.count; i++) {
        const struct pk_record *record = &profile->records.items[i];
        if (!pk_is_compared(profile, record, context_sensitive))
            continue;
        struct function *function = enter(census, record->name->md5, side, pk_record_sum(record));
        ok = function != NULL;
        if (ok) {
            function->change.name = record->name;
            function->has_unmatched_code[side] |= !pk_partner_of(&others, record);
        }
    }
    pk_partners_free(&others);
    return ok;
}

static bool compare_instr(struct census *census, const struct pk_pair *pair, bool context_sensitive,
                          double *similarity)
{
    const struct pk_instr_overlap_options options = {.context_sensitive = context_sensitive};
    struct pk_instr_overlap overlap;
    bool ok = pk_instr_overlap(pair->sides[0]->instr, pair->sides[1]->instr, &options, &overlap);
    *similarity = overlap.common.of[PK_EDGES];
    return ok && count_records(census, pair, 0, context_sensitive) &&
           count_records(census, pair, 1, context_sensitive);
}

static bool count_samples(struct census *census, const struct pk_node *node, size_t side)
{
    const struct pk_samples *samples = &node->samples;
    uint64_t sum = 0;
    for (size_t i = 0; i < samples->body.count; i++)
        if (samples->body.items[i].function == PK_THE_LINE_ITSELF)
            sum = pk_saturating_sum(sum, samples->body.items[i].count);
    struct function *function = samples->exist ? enter(census, node->function, side, sum) : NULL;
    bool ok = function || !samples->exist;
    if (function) /* of several, one that does not depend on their order */
        function->checksums[side] = PK_MAX(function->checksums[side], samples->checksum);
    for (size_t i = 0; ok && i < samples->inlinees.count; i++)
        ok = samples->inlinees.items[i]->samples.attributes & PK_DUPLICATED_INTO_BASE ||
             count_samples(census, samples->inlinees.items[i], side);
    for (size_t i = 0; ok && i < node->callees.count; i++)
        ok = count_samples(census, node->callees.items[i], side);
    return ok;
}

/* An inlinee that its base profile has too becomes a call, or flattening would count it twice. */
static void drop_copies(struct pk_node *node, struct pk_tally *tally)
{
    struct pk_samples *samples = &node->samples;
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        struct pk_node *inlinee = samples->inlinees.items[i];
        if (!(inlinee->samples.attributes & PK_DUPLICATED_INTO_BASE)) {
            drop_copies(inlinee, tally);
            continue;
        }
        struct pk_count call = {inlinee->location, PK_THE_LINE_ITSELF,
                                pk_samples_entry_count(&inlinee->samples, false)};
        pk_counts_add_unsorted(&samples->body, &call, 1, tally);
        pk_samples_take(inlinee);
    }
    pk_remove_emptied(&samples->inlinees);
}

/* The first pass sums contexts; the second makes inlinees functions of their own. */
static bool flatten_wholly(struct pk_sample_profile *profile, const struct pk_listener *listener)
{
    if (profile->kind.has_contexts && !pk_flatten(profile, listener))
        return false;
    struct pk_tally tally = pk_sample_tally(profile, 1);
    for (size_t i = 0; i < profile->root.callees.count; i++)
        drop_copies(profile->root.callees.items[i], &tally);
    return !tally.out_of_memory && pk_flatten(profile, listener);
}

static bool compare_samples(struct census *census, const struct pk_pair *pair,
                            const struct pk_listener *listener, double *similarity)
{
    struct pk_sample_profile *const profiles[] = {pair->sides[0]->samples, pair->sides[1]->samples};
    bool flattens = profiles[0]->kind.has_contexts != profiles[1]->kind.has_contexts;
    for (size_t side = 0; side < 2; side++)
        if ((flattens && !flatten_wholly(profiles[side], listener)) ||
            !count_samples(census, &profiles[side]->root, side))
            return false;
    for (size_t i = 0; i < census->by_md5.nslots; i++) {
        struct function *function = (struct function *)census->by_md5.slots[i].value;
        if (!function)
            continue;
        const uint64_t *checksums = function->checksums;
        function->change.name = pk_functions_name(profiles[0]->functions, function->change.md5);
        function->has_unmatched_code[0] = function->has_unmatched_code[1] =
            checksums[0] && checksums[1] && checksums[0] != checksums[1];
    }
    const struct pk_sample_overlap_options options = {.minds_checksums = true};
    *similarity = pk_sample_overlap(profiles[0], profiles[1], &options).similarity;
    return true;
}

static bool classify(const struct function *function, struct pk_diff *diff)
{
    struct pk_changed_function change = function->change;
    for (size_t side = 0; side < 2; side++)
        change.shares[side] = pk_share(change.counts[side], diff->totals[side]);
    change.importance = fabs(change.shares[1] - change.shares[0]);
    enum pk_difference_kind kind = change.shares[1] > change.shares[0] ? PK_HOTTER : PK_COLDER;
    if (function->has_unmatched_code[0] && function->has_unmatched_code[1]) {
        kind = PK_STALE;
        change.importance = PK_MAX(change.shares[0], change.shares[1]);
    } else if (!function->exists[0] || !function->exists[1]) {
        kind = function->exists[1] ? PK_APPEARED : PK_VANISHED;
        if (!(change.counts[0] | change.counts[1]))
            return true; /* a sparse profile leaves such functions out */
    } else if (change.importance < LEAST_CHANGE) {
        return true;
    }
    return PK_VEC_PUSH(&diff->lists[kind], change);
}

static int compare_changes(const void *left, const void *right)
{
    const struct pk_changed_function *a = left;
    const struct pk_changed_function *b = right;
    if (a->importance != b->importance)
        return PK_COMPARE(b->importance, a->importance);
    if (a->name && b->name)
        return pk_name_compare(a->name, b->name);
    return a->name || b->name ? PK_COMPARE(!a->name, !b->name) : PK_COMPARE(a->md5, b->md5);
}

static bool rank(const struct pk_map *functions, struct pk_diff *diff)
{
    for (size_t i = 0; i < functions->nslots; i++) {
        const struct function *function = functions->slots[i].value;
        for (size_t side = 0; function && side < 2; side++)
            diff->totals[side] =
                pk_saturating_sum(diff->totals[side], function->change.counts[side]);
    }
    for (size_t i = 0; i < functions->nslots; i++)
        if (functions->slots[i].value && !classify(functions->slots[i].value, diff))
            return false;
    for (size_t kind = 0; kind < PK_NCHANGES; kind++)
        if (diff->lists[kind].count)
            qsort(diff->lists[kind].items, diff->lists[kind].count,
                  sizeof(struct pk_changed_function), compare_changes);
    return true;
}

/* The second run of a context-sensitive build has only such records, so nothing else is meant. */
static struct pk_error *choose_records(const struct pk_pair *pair, bool *context_sensitive)
{
    *context_sensitive |= pk_pair_lacks(pair, 0, false) || pk_pair_lacks(pair, 1, false);
    for (size_t side = 0; side < 2; side++)
        if (pk_pair_lacks(pair, side, *context_sensitive))
            return pk_error_of(PK_ERR_CONFLICT, PK_CODE_NO_CS_RECORDS,
                               "%s has no context-sensitive records", pair->paths[side]);
    return NULL;
}

struct pk_error *pk_diff(const struct pk_pair *pair, bool context_sensitive,
                         const struct pk_listener *listener, struct pk_diff *diff)
{
    *diff = (struct pk_diff){0};
    struct pk_error *err = pk_pair_check(pair, PK_SAME_COUNTERS);
    if (!err && pair->kind == PK_KIND_INSTR)
        err = choose_records(pair, &context_sensitive);
    if (err)
        return err;
    struct census census = {0};
    bool ok = pair->kind == PK_KIND_SAMPLE
                  ? compare_samples(&census, pair, listener, &diff->similarity)
                  : compare_instr(&census, pair, context_sensitive, &diff->similarity);
    ok = ok && rank(&census.by_md5, diff);
    pk_map_free(&census.by_md5);
    pk_arena_free(&census.arena);
    return ok ? NULL : pk_error_nomem();
}

void pk_diff_free(struct pk_diff *diff)
{
    for (size_t kind = 0; kind < PK_NCHANGES; kind++)
        free(diff->lists[kind].items);
}
