#include "analysis/stale/fit.h"

#include "analysis/outline/records.h"
#include "analysis/stale/match.h"
#include "analysis/stale/names.h"
#include "instr/static_names.h"
#include "os/threads.h"

struct job {
    struct pk_fit *fit;
    const struct pk_outline *outline;
    const struct pk_moves *moves;
    bool is_carried;                 /* so what can be moved is not lost */
    bool ignores_suffixes;           /* as the compiler will */
    struct pk_map strangers;         /* new functions without a partner, by their plain name */
    struct pk_lost_function *losses; /* by the function's number in the outline */
    size_t nlosses;
};

static void lose(const struct job *job, uint64_t md5, enum pk_stale_cause cause,
                 const struct pk_name *new_name, uint64_t count)
{
    const struct pk_outline_function *function = pk_outline_find(job->outline, md5);
    if (!count || !function)
        return;
    struct pk_lost_function *loss = &job->losses[function->number];
    if (count > loss->count)
        *loss = (struct pk_lost_function){function, cause, new_name, loss->count};
    loss->count = pk_saturating_sum(loss->count, count);
    job->fit->lost = pk_saturating_sum(job->fit->lost, count);
    job->fit->lost_by[cause] = pk_saturating_sum(job->fit->lost_by[cause], count);
}

/* For a function that the new build lacks under this name. new may be NULL. */
static void lose_name(const struct job *job, const struct pk_definition *old,
                      const struct pk_definition *new, uint64_t count)
{
    if (!new && old->name)
        new = pk_map_get(&job->strangers, pk_hash_without_suffix(old->name));
    enum pk_stale_cause cause = PK_GONE;
    if (new)
        cause = pk_differ_in_suffix(old->name, new->name) ? PK_OTHER_SUFFIX : PK_RENAMED;
    lose(job, old->md5, cause, new ? new->name : NULL, count);
}

static uint64_t own_weight(const struct job *job, const struct pk_node *node)
{
    return job->outline->tree.branches.items[node->index]->self.count;
}

static uint64_t weight_with_inlinees(const struct job *job, const struct pk_node *node)
{
    uint64_t weight = own_weight(job, node);
    for (size_t i = 0; i < node->samples.inlinees.count; i++)
        weight =
            pk_saturating_sum(weight, weight_with_inlinees(job, node->samples.inlinees.items[i]));
    return weight;
}

static bool keeps_name(const struct job *job, const struct pk_function_moves *function)
{
    const struct pk_definition *new = function->new;
    if (!new)
        return !function->old;
    if (job->is_carried || new->md5 == function->profiled->md5)
        return true;
    return job->ignores_suffixes && new->name &&
           pk_md5(pk_split_unique_name(pk_name_text(new->name)).symbol) == function->profiled->md5;
}

static bool is_lost(const struct job *job, uint64_t location, uint64_t moved)
{
    return job->is_carried ? moved == PK_NOWHERE : moved != location;
}

static enum pk_stale_cause cause_of_lost_sites(const struct job *job)
{
    return job->moves->profile->has_probes && job->is_carried ? PK_OTHER_CHECKSUM : PK_LINES_MOVED;
}

static uint64_t part_of(uint64_t weight, double part, double whole)
{
    return part >= whole ? weight : (uint64_t)((double)weight * (part / whole));
}

/* A function's weight is shared among its lines by their counts. */
static void weigh_lines(const struct job *job, const struct pk_node *node,
                        const struct pk_function_moves *function, bool has_moved)
{
    double all = 0;
    double lost = 0;
    double moved = 0;
    const struct pk_counts *body = &node->samples.body;
    for (size_t i = 0; function->locations && i < body->count; i++) {
        struct pk_count item = body->items[i];
        /* Line 0 moves with every edit above its function, but no block depends on it alone. */
        if (item.function || pk_is_outside(function->profiled, pk_line_of(item.location)))
            continue;
        uint64_t location = pk_moved_site(job->moves, function, item.location, item.function);
        all += (double)item.count;
        if (is_lost(job, item.location, location))
            lost += (double)item.count;
        else if (location != item.location)
            moved += (double)item.count;
    }
    uint64_t weight = own_weight(job, node);
    uint64_t nlost = lost > 0 ? part_of(weight, lost, all) : 0;
    lose(job, node->function, cause_of_lost_sites(job), NULL, nlost);
    uint64_t nmoved = has_moved ? weight : 0;
    if (!has_moved && moved > 0)
        nmoved = part_of(weight, moved, all);
    uint64_t *sum = function->old ? &job->fit->moved : &job->fit->foreign;
    *sum = pk_saturating_sum(*sum, function->old ? PK_MIN(nmoved, weight - nlost) : weight);
}

/*
 * An inlined function may leave no trace in a build. It is taken to be there still if the line of
 * its call is, and calls nothing new.
 */
static bool left_no_trace(const struct job *job, const struct pk_function_moves *caller,
                          const struct pk_node *inlinee, uint64_t location)
{
    const struct pk_function_moves *function = pk_moves_of(job->moves, inlinee->function);
    if (job->is_carried || function->new || !function->profiled->is_only_inlined || !caller->new ||
        location != inlinee->location || job->moves->profile->has_probes ||
        (function->profiled->name &&
         pk_map_get(&job->strangers, pk_hash_without_suffix(function->profiled->name))))
        return false;
    const pk_built_sites *sites = &caller->new->lines;
    size_t start = pk_seek_site(sites, pk_location(pk_line_of(location), 0), 0);
    size_t end = pk_end_of_line(sites, start, pk_line_of(location));
    for (size_t i = start; i < end; i++)
        if (sites->items[i].callee > PK_ANY_CALLEE &&
            !pk_find_definition(job->moves->profile, sites->items[i].callee))
            return false;
    return start < end;
}

static void weigh_samples(const struct job *job, const struct pk_node *node, bool has_moved)
{
    const struct pk_function_moves *function = pk_moves_of(job->moves, node->function);
    const struct pk_definition *expected = job->is_carried ? function->old : function->new;
    if (!keeps_name(job, function)) {
        lose_name(job, function->profiled, function->new, weight_with_inlinees(job, node));
        return;
    }
    if (expected && pk_has_other_checksum(&node->samples, expected)) {
        lose(job, node->function, PK_OTHER_CHECKSUM, NULL, weight_with_inlinees(job, node));
        return;
    }
    has_moved |= job->is_carried && function->new && function->new->md5 != node->function;
    weigh_lines(job, node, function, has_moved);
    for (size_t i = 0; i < node->samples.inlinees.count; i++) {
        const struct pk_node *inlinee = pk_walk_to(&node->samples.inlinees, i);
        uint64_t location =
            pk_moved_site(job->moves, function, inlinee->location, inlinee->function);
        if (left_no_trace(job, function, inlinee, location))
            continue;
        if (is_lost(job, inlinee->location, location) &&
            keeps_name(job, pk_moves_of(job->moves, inlinee->function)))
            lose(job, node->function, cause_of_lost_sites(job), NULL,
                 weight_with_inlinees(job, inlinee));
        else
            weigh_samples(job, inlinee, has_moved || location != inlinee->location);
    }
}

/* A compiler adds the contexts that it cannot follow to their functions' own, so each stands alone.
 */
static void weigh_contexts(const struct job *job, const struct pk_node *caller)
{
    for (size_t i = 0; i < caller->callees.count; i++) {
        const struct pk_node *context = pk_walk_to(&caller->callees, i);
        weigh_samples(job, context, false);
        weigh_contexts(job, context);
    }
}

/* An IR hash covers the number of counters, beside which a binary may count a timestamp. */
static bool counts_alike(const struct pk_profile *profile, const struct pk_record *record,
                         const struct pk_definition *new)
{
    return new->checksum == pk_comparable_hash(profile, record->hash) &&
           (profile->instr->origin.flags & PK_FLAG_IR || new->ncounters == record->ncounts);
}

static void weigh_records(const struct job *job, const struct pk_build builds[PK_NSIDES])
{
    const struct pk_profile *profile = job->outline->profile;
    for (size_t i = 0; i < profile->instr->records.count; i++) {
        const struct pk_record *record = &profile->instr->records.items[i];
        if (!pk_is_compared(profile->instr, record, job->outline->options.context_sensitive) ||
            record->marks & PK_MARK_COPY)
            continue;
        const struct pk_definition *old = pk_find_definition(&builds[PK_OLD], record->name->md5);
        const struct pk_definition *new = pk_find_definition(&builds[PK_NEW], record->name->md5);
        if (!new) {
            lose_name(job, old, old->partner, pk_record_sum(record));
            continue;
        }
        while (new && !counts_alike(profile, record, new))
            new = new->namesake;
        if (!new)
            lose(job, record->name->md5, PK_OTHER_HASH, NULL, pk_record_sum(record));
    }
}

static int compare_losses(const void *left, const void *right)
{
    const struct pk_lost_function *a = left;
    const struct pk_lost_function *b = right;
    if (a->count != b->count)
        return PK_COMPARE(b->count, a->count);
    return PK_COMPARE(a->function->md5, b->function->md5);
}

/* The binaries may have given names to what the profile has only as MD5s. */
static bool start(struct job *job)
{
    for (size_t i = 0; i < job->outline->functions.count; i++) {
        struct pk_outline_function *function = job->outline->functions.items[i];
        if (!function->name)
            function->name = pk_profile_name(job->outline->profile, function->md5);
    }
    *job->fit = (struct pk_fit){.total = pk_outline_total(job->outline).count};
    job->nlosses = job->outline->functions.count;
    job->losses = calloc(job->nlosses + 1, sizeof *job->losses);
    return job->losses != NULL;
}

static bool finish(struct job *job, bool ok)
{
    struct pk_fit *fit = job->fit;
    for (size_t i = 0; ok && i < job->nlosses; i++)
        ok = !job->losses[i].count || PK_VEC_PUSH(&fit->losses, job->losses[i]);
    if (fit->losses.count)
        qsort(fit->losses.items, fit->losses.count, sizeof *fit->losses.items, compare_losses);
    fit->lost = PK_MIN(fit->lost, fit->total);
    free(job->losses);
    pk_map_free(&job->strangers);
    return ok;
}

bool pk_fit_after_moves(struct pk_fit *fit, const struct pk_outline *outline,
                        const struct pk_moves *moves)
{
    struct job job = {.fit = fit, .outline = outline, .moves = moves, .is_carried = true};
    bool ok = start(&job);
    if (ok)
        weigh_contexts(&job, &outline->profile->samples->root);
    for (size_t i = 0; i < moves->profile->definitions.count; i++) {
        const struct pk_function_moves *function = &moves->functions[i];
        fit->nrenamed += function->new && function->new->md5 != function->profiled->md5;
    }
    return finish(&job, ok);
}

/* A header's static function has a copy in each unit, and none of those need have a partner. */
static bool list_strangers(struct job *job, const struct pk_build builds[PK_NSIDES])
{
    bool is_needed = false;
    for (size_t i = 0; !is_needed && i < builds[PK_OLD].definitions.count; i++)
        is_needed = !builds[PK_OLD].definitions.items[i]->partner;
    for (size_t i = 0; is_needed && i < builds[PK_NEW].definitions.count; i++) {
        const struct pk_definition *new = builds[PK_NEW].definitions.items[i];
        if (!new->partner && new->name && !pk_find_definition(&builds[PK_OLD], new->md5) &&
            !pk_map_add(&job->strangers, pk_hash_without_suffix(new->name), new))
            return false;
    }
    return true;
}

/* The extensible format says whether any name has a suffix. If none has, clang takes its own off.
 */
static bool ignores_suffixes(const struct pk_sample_profile *samples,
                             const struct pk_build *profile)
{
    for (size_t i = 0; i < profile->definitions.count; i++) {
        const struct pk_name *name = profile->definitions.items[i]->name;
        if (name && strstr(name->text, PK_UNIQUE_MARK))
            return false;
    }
    return samples->storage.encoding == PK_SAMPLE_EXTENSIBLE;
}

bool pk_fit_builds(struct pk_fit *fit, const struct pk_outline *outline,
                   struct pk_build builds[PK_NSIDES], unsigned nthreads)
{
    const struct pk_sample_profile *samples = outline->profile->samples;
    struct pk_moves moves = {0};
    struct job job = {.fit = fit,
                      .outline = outline,
                      .moves = &moves,
                      .ignores_suffixes = samples && ignores_suffixes(samples, &builds[PK_OLD])};
    bool ok = start(&job) && pk_match_builds(builds) && list_strangers(&job, builds);
    if (ok && !samples)
        weigh_records(&job, builds);
    else if (ok && (ok = pk_find_moves(&moves, &builds[PK_OLD], builds, nthreads)))
        weigh_contexts(&job, &samples->root);
    pk_moves_free(&moves);
    return finish(&job, ok);
}

struct pk_error *pk_fit_binaries(struct pk_fit *fit, const struct pk_outline *outline,
                                 const char *const *binaries, size_t nbinaries, unsigned nthreads)
{
    *fit = (struct pk_fit){0};
    if (outline->kind == PK_KIND_HEAP)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "only counters and samples can be checked against a binary, and this is "
                         "a heap profile");
    const struct pk_build_options options = {.binaries = binaries,
                                             .nbinaries = nbinaries,
                                             .nthreads = pk_thread_count(nthreads),
                                             .joins_namesakes = true};
    struct pk_build builds[PK_NSIDES] = {0};
    struct pk_error *err = pk_build_read(&builds[PK_NEW], outline->profile, &options);
    if (!err && !(pk_build_of_profile(&builds[PK_OLD], outline->profile,
                                      outline->options.context_sensitive, options.nthreads) &&
                  pk_fit_builds(fit, outline, builds, options.nthreads)))
        err = pk_error_nomem();
    pk_build_free(&builds[PK_OLD]);
    pk_build_free(&builds[PK_NEW]);
    return err;
}

void pk_fit_free(struct pk_fit *fit)
{
    free(fit->losses.items);
}
