#include "analysis/compare/diff.h"

#include <math.h>

#include "analysis/compare/instr_overlap.h"
#include "analysis/compare/partners.h"
#include "analysis/compare/sample_overlap.h"
#include "analysis/stale/names.h"
#include "base/threads.h"
#include "sample/passes/passes.h"

/* A share that moves by less would print as 0.00%. */
#define LEAST_CHANGE 0.00005

struct job {
    const struct pk_pair *pair;
    const struct pk_outline *outlines[2];
    atomic_bool
        *has_unmatched[2]; /* by function: a record whose hash or shape the other side lacks */
    const struct pk_fit *fit;
    struct pk_map moved; /* the functions that it lists for their lines */
    struct pk_diff *diff;
};

struct search {
    const struct pk_outline *outline;
    struct pk_partners others;
    atomic_bool *has_unmatched;
};

static struct pk_error *search_records(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct search *search = context;
    const struct pk_instr_profile *profile = search->outline->profile->instr;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_record *record = &profile->records.items[i];
        if (!pk_is_compared(profile, record, search->outline->options.context_sensitive) ||
            pk_partner_of(&search->others, record))
            continue;
        const struct pk_outline_function *function =
            pk_outline_find(search->outline, record->name->md5);
        if (function)
            search->has_unmatched[function->number] = true;
    }
    return NULL;
}

static bool find_unmatched_records(struct job *job, size_t side)
{
    enum { RECORDS_PER_RANGE = 4096 };
    const struct pk_outline *outline = job->outlines[side];
    job->has_unmatched[side] = calloc(outline->functions.count + 1, sizeof(atomic_bool));
    struct search search = {.outline = outline, .has_unmatched = job->has_unmatched[side]};
    bool ok = pk_partners_init(&search.others, job->pair->sides[!side]->instr,
                               outline->options.nthreads) &&
              search.has_unmatched;
    if (ok)
        pk_for_ranges(outline->options.nthreads, outline->profile->instr->records.count,
                      RECORDS_PER_RANGE, search_records, &search);
    pk_partners_free(&search.others);
    return ok;
}

static bool compare_counters(struct job *job)
{
    struct pk_profile *const *sides = job->pair->sides;
    const struct pk_instr_overlap_options options = {
        .context_sensitive = job->outlines[1]->options.context_sensitive,
        .nthreads = job->outlines[1]->options.nthreads};
    struct pk_instr_overlap overlap;
    bool ok = pk_instr_overlap(sides[0]->instr, sides[1]->instr, &options, &overlap);
    job->diff->similarity = overlap.common.of[PK_EDGES];
    job->diff->can_be_stale = true;
    return ok && find_unmatched_records(job, 0) && find_unmatched_records(job, 1);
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

static bool compare_samples(struct job *job, const struct pk_listener *listener)
{
    struct pk_sample_profile *old = job->pair->sides[0]->samples;
    struct pk_sample_profile *new = job->pair->sides[1]->samples;
    if (old->kind.has_contexts != new->kind.has_contexts &&
        !(flatten_wholly(old, listener) && flatten_wholly(new, listener)))
        return false;
    const struct pk_sample_overlap_options options = {.minds_checksums = true};
    struct pk_sample_overlap overlap;
    if (!pk_sample_overlap(old, new, &options, &overlap, &(pk_overlap_rows){0}))
        return false;
    job->diff->similarity = overlap.similarity;
    job->diff->has_moved_lines = job->fit && !old->kind.is_probe_based;
    job->diff->can_be_stale = job->fit || (old->kind.is_probe_based && new->kind.is_probe_based);
    bool ok = true;
    for (size_t i = 0; ok && job->diff->has_moved_lines && i < job->fit->losses.count; i++) {
        const struct pk_lost_function *loss = &job->fit->losses.items[i];
        ok = loss->cause != PK_LINES_MOVED || pk_map_add(&job->moved, loss->function->md5, loss);
    }
    return ok;
}

static bool is_stale(const struct job *job, const struct pk_outline_function *old,
                     const struct pk_outline_function *new)
{
    if (job->has_unmatched[0])
        return job->has_unmatched[0][old->number] && job->has_unmatched[1][new->number];
    if (job->diff->has_moved_lines)
        return pk_map_get(&job->moved, old->md5) != NULL;
    return job->pair->kind == PK_KIND_SAMPLE && old->checksum && new->checksum &&
           old->checksum != new->checksum;
}

struct changes {
    pk_change_list lists[PK_NCHANGES];
};

/* A side is NULL if its profile has no counts for the function. */
static bool classify(const struct job *job, const struct pk_outline_function *old,
                     const struct pk_outline_function *new, struct changes *changes)
{
    const struct pk_outline_function *named = old && (!new || !new->name) ? old : new;
    if (!named)
        return true;
    struct pk_changed_function change = {
        .md5 = named->md5, .function = named, .counts = {old ? old->self : 0, new ? new->self : 0}};
    for (size_t side = 0; side < 2; side++)
        change.shares[side] = pk_share(change.counts[side], job->diff->totals[side]);
    change.importance = fabs(change.shares[1] - change.shares[0]);
    enum pk_difference_kind kind = change.shares[1] > change.shares[0] ? PK_HOTTER : PK_COLDER;
    if (!old || !new) {
        kind = new ? PK_APPEARED : PK_VANISHED;
        if (!(change.counts[0] | change.counts[1]))
            return true; /* a sparse profile leaves such functions out */
    } else if (is_stale(job, old, new)) {
        kind = PK_STALE;
        change.importance = PK_MAX(change.shares[0], change.shares[1]);
    } else if (change.importance < LEAST_CHANGE) {
        return true;
    }
    return PK_VEC_PUSH(&changes->lists[kind], change);
}

static int compare_changes(const void *left, const void *right)
{
    const struct pk_changed_function *a = left;
    const struct pk_changed_function *b = right;
    if (a->importance != b->importance)
        return PK_COMPARE(b->importance, a->importance);
    const struct pk_name *first = a->function->name;
    const struct pk_name *second = b->function->name;
    if (first && second)
        return pk_name_compare(first, second);
    return first || second ? PK_COMPARE(!first, !second) : PK_COMPARE(a->md5, b->md5);
}

static const struct pk_outline_function *if_profiled(const struct pk_outline_function *function)
{
    return function && function->is_profiled ? function : NULL;
}

struct ranking {
    const struct job *job;
    struct changes *changes; /* of each range */
};

/* The items are the old functions, and then the new. */
static struct pk_error *classify_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct ranking *ranking = context;
    const struct job *job = ranking->job;
    struct changes *changes = &ranking->changes[range.index];
    size_t nold = job->outlines[0]->functions.count;
    bool ok = true;
    for (size_t i = range.start; ok && i < range.end; i++) {
        bool is_new = i >= nold;
        const struct pk_outline_function *function =
            job->outlines[is_new]->functions.items[is_new ? i - nold : i];
        const struct pk_outline_function *other =
            pk_outline_find(job->outlines[!is_new], function->md5);
        if (!is_new)
            ok = classify(job, if_profiled(function), if_profiled(other), changes);
        else if (!other)
            ok = classify(job, NULL, if_profiled(function), changes);
    }
    return ok ? NULL : pk_error_nomem();
}

static bool rank(const struct job *job)
{
    enum { FUNCTIONS_PER_RANGE = 4096 };
    size_t count = job->outlines[0]->functions.count + job->outlines[1]->functions.count;
    size_t nranges = pk_nranges(count, FUNCTIONS_PER_RANGE);
    struct ranking ranking = {.job = job, .changes = calloc(nranges + 1, sizeof *ranking.changes)};
    bool ok = ranking.changes && !pk_for_ranges(job->outlines[1]->options.nthreads, count,
                                                FUNCTIONS_PER_RANGE, classify_range, &ranking);
    for (size_t i = 0; ranking.changes && i < nranges; i++) {
        for (size_t kind = 0; kind < PK_NCHANGES; kind++) {
            const pk_change_list *list = &ranking.changes[i].lists[kind];
            ok = ok && PK_VEC_APPEND(&job->diff->lists[kind], list->items, list->count);
            free(list->items);
        }
    }
    free(ranking.changes);
    for (size_t kind = 0; kind < PK_NCHANGES; kind++)
        if (job->diff->lists[kind].count)
            qsort(job->diff->lists[kind].items, job->diff->lists[kind].count,
                  sizeof(struct pk_changed_function), compare_changes);
    return ok;
}

/* Of the copies that a header's static function has, the hottest goes with the hottest. */
static bool pair_suffixes(struct pk_diff *diff)
{
    enum { MAX_NTRIES = 64 };
    size_t count = diff->lists[PK_VANISHED].count ? diff->lists[PK_APPEARED].count : 0;
    struct pk_keyed *appeared = calloc(count + 1, sizeof *appeared);
    size_t *ntaken = calloc(count + 1, sizeof *ntaken); /* at the start of each key's */
    bool ok = appeared && ntaken;
    for (size_t i = 0; ok && i < count; i++) {
        struct pk_changed_function *new = &diff->lists[PK_APPEARED].items[i];
        const struct pk_name *name = new->function->name;
        appeared[i] = (struct pk_keyed){name ? pk_hash_without_suffix(name) : 0, .pointer = new};
    }
    ok = ok && pk_sort_keyed(appeared, count);
    for (size_t i = 0; ok && count && i < diff->lists[PK_VANISHED].count; i++) {
        const struct pk_changed_function *old = &diff->lists[PK_VANISHED].items[i];
        const struct pk_name *name = old->function->name;
        size_t start = name ? pk_count_below(appeared, count, pk_hash_without_suffix(name)) : count;
        size_t next = start + ntaken[start];
        for (size_t at = next;
             at < PK_MIN(count, next + MAX_NTRIES) && appeared[at].key == appeared[start].key;
             at++) {
            struct pk_changed_function *new = appeared[at].pointer;
            if (!pk_differ_in_suffix(name, new->function->name))
                continue;
            appeared[at].pointer = appeared[next].pointer;
            ntaken[start]++;
            ok = PK_VEC_PUSH(&diff->suffixes, (struct pk_suffix_change){{old, new}});
            break;
        }
    }
    free(appeared);
    free(ntaken);
    return ok;
}

static struct pk_error *compare(struct job job, const struct pk_listener *listener)
{
    for (size_t side = 0; side < 2; side++)
        job.diff->totals[side] = pk_outline_total(job.outlines[side]).count;
    bool ok = true;
    if (job.pair->kind == PK_KIND_SAMPLE)
        ok = compare_samples(&job, listener);
    else if (job.pair->kind == PK_KIND_INSTR)
        ok = compare_counters(&job);
    ok = ok && rank(&job) && pair_suffixes(job.diff);
    pk_map_free(&job.moved);
    free((void *)job.has_unmatched[0]);
    free((void *)job.has_unmatched[1]);
    return ok ? NULL : pk_error_nomem();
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

struct pk_error *pk_diff(const struct pk_pair *pair, struct pk_outline_options options,
                         const struct pk_fit *fit, const struct pk_listener *listener,
                         struct pk_diff *diff)
{
    *diff = (struct pk_diff){0};
    struct pk_error *err = pk_pair_check(pair, PK_SAME_COUNTERS);
    if (!err && pair->kind == PK_KIND_INSTR)
        err = choose_records(pair, &options.context_sensitive);
    options.ignores_heap = true;
    for (size_t side = 0; !err && side < 2; side++)
        err = pk_outline_init(&diff->outlines[side], pair->sides[side], options);
    const struct job job = {.pair = pair,
                            .outlines = {&diff->outlines[0], &diff->outlines[1]},
                            .fit = fit,
                            .diff = diff};
    return err ? err : compare(job, listener);
}

struct pk_error *pk_diff_outlines(const struct pk_outline *const outlines[2],
                                  const char *const paths[2], const struct pk_fit *fit,
                                  struct pk_diff *diff)
{
    *diff = (struct pk_diff){0};
    const struct pk_outline *old = outlines[0];
    const struct pk_outline *new = outlines[1];
    if (old->kind != new->kind)
        return pk_errorf(PK_ERR_CONFLICT, "cannot compare %s, %s, with %s, %s", paths[0],
                         pk_kind_name(old->kind), paths[1], pk_kind_name(new->kind));
    const struct pk_pair pair = {
        .paths = {paths[0], paths[1]}, .kind = new->kind, .sides = {old->profile, new->profile}};
    struct pk_error *err =
        pair.kind == PK_KIND_HEAP ? NULL : pk_pair_check(&pair, PK_SAME_COUNTERS);
    if (err)
        return err;
    if (pair.kind == PK_KIND_INSTR &&
        old->options.context_sensitive != new->options.context_sensitive)
        return pk_error_of(PK_ERR_CONFLICT, PK_CODE_ONLY_CS_RECORDS,
                           "%s has only context-sensitive records",
                           paths[new->options.context_sensitive]);
    return compare((struct job){.pair = &pair, .outlines = {old, new}, .fit = fit, .diff = diff},
                   NULL);
}

void pk_diff_free(struct pk_diff *diff)
{
    for (size_t kind = 0; kind < PK_NCHANGES; kind++)
        free(diff->lists[kind].items);
    free(diff->suffixes.items);
    pk_outline_free(&diff->outlines[0]);
    pk_outline_free(&diff->outlines[1]);
}
