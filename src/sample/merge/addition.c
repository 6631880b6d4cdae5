#include "sample/merge/addition.h"

#include "sample/walk.h"

/* A term's node for one context. Those of a visit form a ring, which the visit holds by its last.
 */
struct source {
    const struct pk_node *node;
    size_t term;
    struct source *next;
};

struct fault {
    size_t term;
    const struct pk_node *to, *from;
    bool saturated, checksums_differ;
};

struct job {
    struct pk_sample_profile *sum;
    struct pk_term *terms;
    struct sources {
        char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
        struct pk_arena arena;
        struct source *spare;
    } *threads;
};

/* Returns the ring's new last, or NULL if memory runs out. last is NULL for a new ring. */
static struct source *extend_ring(struct sources *sources, struct source *last,
                                  const struct pk_node *node, size_t term)
{
    struct source *source = sources->spare;
    if (source)
        sources->spare = source->next;
    else if (!(source = pk_arena_alloc(&sources->arena, sizeof *source)))
        return NULL;
    *source = (struct source){.node = node, .term = term, .next = last ? last->next : source};
    if (last)
        last->next = source;
    return source;
}

/* While a context's callees are being matched, the index of each is that of its visit. */
static bool match_callees(const struct job *job, struct pk_walker *walk, struct pk_node *caller,
                          const struct source *source, size_t first_visit, struct pk_arena *arena)
{
    const struct pk_children *callees = &source->node->callees;
    if (!pk_reserve_children(&caller->callees, callees->count, arena))
        return false;
    for (size_t i = 0; i < callees->count; i++) {
        pk_prefetch_partners(&caller->callees, callees, i, false);
        const struct pk_node *from = callees->items[i];
        struct pk_node *to = pk_callee(caller, from->location, from->function, arena);
        if (!to)
            return false;
        pk_prefetch(from->samples.body.items, 4 * sizeof(struct pk_count));
        if (to->index < first_visit || to->index >= walk->stack.count ||
            walk->stack.items[to->index].node != to) {
            to->index = (uint32_t)walk->stack.count;
            if (!pk_visit_later(walk, to, NULL))
                return false;
        }
        struct pk_visit *visit = &walk->stack.items[to->index];
        visit->other = extend_ring(&job->threads[walk->thread], visit->other, from, source->term);
        if (!visit->other)
            return false;
    }
    return true;
}

static bool add_context(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    const struct job *job = context;
    struct pk_arena *arena = pk_thread_arena(job->sum, walk->thread);
    struct source *last = visit.other;
    struct source *first = last->next;
    size_t first_visit = walk->stack.count;
    last->next = NULL;
    for (const struct source *source = first; source; source = source->next) {
        struct pk_tally tally = {
            .arena = arena, .weight = job->terms[source->term].weight, .keeps_rivals = true};
        if (source->node->samples.exist)
            pk_samples_add(&visit.node->samples, &source->node->samples, &tally);
        if (tally.saturated || tally.checksums_differ) {
            struct fault fault = {.term = source->term,
                                  .to = visit.node,
                                  .from = source->node,
                                  .saturated = tally.saturated,
                                  .checksums_differ = tally.checksums_differ};
            pk_put(&walk->out, &fault, sizeof fault);
        }
        if (tally.out_of_memory ||
            !match_callees(job, walk, visit.node, source, first_visit, arena))
            return false;
    }
    last->next = job->threads[walk->thread].spare;
    job->threads[walk->thread].spare = first;
    return true;
}

static bool number_contexts(const struct pk_sample_profile *profile, unsigned nthreads)
{
    pk_node_list contexts = {0};
    bool ok = pk_list_contexts_on(nthreads, (struct pk_node *)&profile->root, &contexts);
    for (size_t i = 0; ok && i < contexts.count; i++)
        contexts.items[i]->index = (uint32_t)i;
    free((void *)contexts.items);
    return ok;
}

/* A term's faults go in its own order, so that the terms that were added with it do not show. */
static bool hand_out_faults(struct pk_term *terms, size_t nterms, const struct fault *faults,
                            size_t nfaults, unsigned nthreads)
{
    struct {
        bool is_numbered;
        uint32_t first_with_rival;
    } *seen = calloc(nterms, sizeof *seen);
    bool ok = seen != NULL;
    for (const struct fault *fault = faults; ok && fault < faults + nfaults; fault++) {
        struct pk_term *term = &terms[fault->term];
        ok = seen[fault->term].is_numbered || number_contexts(term->profile, nthreads);
        seen[fault->term].is_numbered = true;
        uint32_t ordinal = fault->from->index;
        if (fault->checksums_differ &&
            (!term->first_with_rival || ordinal < seen[fault->term].first_with_rival)) {
            term->first_with_rival = fault->to;
            seen[fault->term].first_with_rival = ordinal;
        }
        if (ok && fault->saturated)
            ok = pk_push_fault(
                &term->overflows,
                (struct pk_sum_fault){.ordinal = ordinal, .context = fault->to, .saturated = true});
    }
    free(seen);
    return ok;
}

bool pk_add_terms(struct pk_sample_profile *sum, struct pk_term *terms, size_t nterms,
                  unsigned nthreads)
{
    struct job job = {.sum = sum, .terms = terms, .threads = calloc(nthreads, sizeof *job.threads)};
    bool ok = job.threads && pk_sample_prepare_threads(sum, nthreads);
    struct source *roots = NULL;
    for (size_t i = 0; ok && i < nterms; i++) {
        if (terms[i].profile) {
            roots = extend_ring(job.threads, roots, &terms[i].profile->root, i);
            ok = roots != NULL;
        }
    }
    struct pk_sink faults = PK_MEMORY_SINK;
    if (ok && roots)
        ok = pk_walk_tree(nthreads, (struct pk_visit){.node = &sum->root, .other = roots},
                          add_context, &job, &faults);
    if (ok && faults.used)
        ok = hand_out_faults(terms, nterms, (const void *)faults.buffer,
                             faults.used / sizeof(struct fault), nthreads);
    pk_sink_free(&faults);
    for (size_t i = 0; job.threads && i < nthreads; i++)
        pk_arena_free(&job.threads[i].arena);
    free(job.threads);
    return ok;
}

bool pk_sample_copy(struct pk_sample_profile *profile, const struct pk_sample_profile *source,
                    struct pk_namer *namer)
{
    return pk_sample_add_traits(profile, source) &&
           pk_add_terms(profile, &(struct pk_term){.profile = source, .weight = 1}, 1,
                        pk_sample_threads(source)) &&
           (!namer || pk_sample_adopt_names(profile, &source->functions->by_md5, namer));
}
