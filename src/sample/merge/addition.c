#include "sample/merge/addition.h"

#include "base/threads.h"
#include "sample/walk.h"

enum { RANGE_LENGTH = 1 << 10 };

/*
 * A term's node for one context. Those of a visit form a ring, which the visit holds by its last.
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
    struct pk_backlog *backlogs;
    unsigned nthreads;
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

/* The callees of one source, on their way to the visits of their likes in the sum. */
struct matching {
    const struct job *job;
    struct pk_walker *walk;
    struct pk_node *caller;
    const struct source *source;
    size_t first_visit;
    struct pk_node **made; /* by the source's callees: a node that the sum lacked, or NULL */
};

/*
 * While a context's callees are being matched, the index of each is that of its visit. Each of the
 * source's has a place past the end of the stack, which stays empty if an earlier source made the
 * visit.
 */
static inline bool join_visit(const struct matching *m, unsigned thread, size_t callee,
                              struct pk_node *to)
{
    struct pk_visit *visits = m->walk->stack.items;
    size_t count = m->walk->stack.count;
    bool has_visit =
        to->index >= m->first_visit && to->index < count && visits[to->index].node == to;
    visits[count + callee] = (struct pk_visit){.node = has_visit ? NULL : to};
    if (!has_visit)
        to->index = (uint32_t)(count + callee);
    struct pk_visit *visit = &visits[to->index];
    visit->other = extend_ring(&m->job->threads[thread], visit->other,
                               m->source->node->callees.items[callee], m->source->term);
    return visit->other != NULL;
}

static struct pk_error *match_some_bases(void *context, unsigned thread, struct pk_range range)
{
    const struct matching *m = context;
    const struct pk_children *bases = &m->source->node->callees;
    for (size_t i = range.start; i < range.end; i++) {
        pk_prefetch_partners(&m->caller->callees, bases, i);
        const struct pk_node *from = bases->items[i];
        struct pk_node *to = pk_find_child(&m->caller->callees, from->location, from->function);
        if (!to)
            to = m->made[i] =
                pk_new_node(from->location, from->function, pk_thread_arena(m->job->sum, thread));
        if (!to || !join_visit(m, thread, i, to))
            return pk_error_nomem();
    }
    return NULL;
}

/* The root is visited alone, and can have a callee for each function, so all threads help. */
static bool match_bases(struct matching *m)
{
    size_t count = m->source->node->callees.count;
    m->made = (struct pk_node **)calloc(count, sizeof(void *));
    bool ok = m->made && !pk_for_ranges(m->job->nthreads, count, RANGE_LENGTH, match_some_bases, m);
    size_t nmade = 0;
    for (size_t i = 0; ok && i < count; i++) {
        m->made[nmade] = m->made[i];
        nmade += m->made[i] != NULL;
    }
    ok = ok && pk_adopt_callees(m->caller, m->made, nmade, m->job->nthreads,
                                pk_thread_arena(m->job->sum, 0));
    free((void *)m->made);
    return ok;
}

static bool match_callees(struct matching *m, struct pk_arena *arena)
{
    const struct pk_children *callees = &m->source->node->callees;
    if (!m->caller->caller && callees->count > RANGE_LENGTH)
        return match_bases(m);
    for (size_t i = 0; i < callees->count; i++) {
        pk_prefetch_partners(&m->caller->callees, callees, i);
        const struct pk_node *from = callees->items[i];
        struct pk_node *to = pk_callee(m->caller, from->location, from->function, arena);
        if (!to || !join_visit(m, m->walk->thread, i, to))
            return false;
        pk_prefetch(from->samples.body.items,
                    PK_MIN(from->samples.body.count, 4) * sizeof(struct pk_count));
        if (from->callees.count)
            __builtin_prefetch((const void *)from->callees.items);
    }
    return true;
}

static bool visit_callees(const struct job *job, struct pk_walker *walk, struct pk_node *caller,
                          const struct source *first, struct pk_arena *arena)
{
    struct matching m = {
        .job = job, .walk = walk, .caller = caller, .first_visit = walk->stack.count};
    for (m.source = first; m.source; m.source = m.source->next) {
        size_t count = m.source->node->callees.count;
        if (!PK_VEC_RESERVE(&walk->stack, count) || !match_callees(&m, arena))
            return false;
        walk->stack.count += count;
    }
    size_t end = m.first_visit;
    for (size_t i = m.first_visit; i < walk->stack.count; i++) {
        walk->stack.items[end] = walk->stack.items[i];
        end += walk->stack.items[i].node != NULL;
    }
    walk->stack.count = end;
    return true;
}

/* A reader allocates a function's inlinees in a row, beside the array that lists them. */
static void prefetch_below(const struct pk_node *node)
{
    const struct pk_samples *samples = &node->samples;
    enum { USUAL_NBYTES = 256 };
    pk_prefetch(samples->body.items,
                PK_MIN(samples->body.count * sizeof(struct pk_count), USUAL_NBYTES));
    pk_prefetch((const void *)samples->inlinees.items,
                PK_MIN(samples->inlinees.count, 4) * 2 * (size_t)USUAL_NBYTES);
    for (size_t i = 0; i < PK_MIN(node->callees.count, 8); i++)
        pk_prefetch(node->callees.items[i], sizeof *node);
}

static bool add_context(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    const struct job *job = context;
    struct pk_arena *arena = pk_thread_arena(job->sum, walk->thread);
    struct source *last = visit.other;
    struct source *first = last->next;
    last->next = NULL;
    prefetch_below(visit.node);
    for (const struct source *source = first; source; source = source->next)
        prefetch_below(source->node);

    for (const struct source *source = first; source; source = source->next) {
        struct pk_tally tally = {
            .arena = arena, .weight = job->terms[source->term].weight, .keeps_rivals = true};
        if (job->backlogs && visit.node->samples.exist) {
            tally.backlog = &job->backlogs[walk->thread];
            tally.backlog->context = visit.node;
            tally.backlog->ordinal = job->terms[source->term].ordinal;
        }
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
        if (tally.out_of_memory)
            return false;
    }
    if (!visit_callees(job, walk, visit.node, first, arena))
        return false;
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
                  struct pk_backlog *backlogs, unsigned nthreads)
{
    struct job job = {.sum = sum,
                      .terms = terms,
                      .backlogs = backlogs,
                      .nthreads = nthreads,
                      .threads = calloc(nthreads, sizeof *job.threads)};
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
        ok = pk_walk_in_any_order(nthreads, (struct pk_visit){.node = &sum->root, .other = roots},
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
           pk_add_terms(profile, &(struct pk_term){.profile = source, .weight = 1}, 1, NULL,
                        pk_sample_threads(source)) &&
           (!namer || pk_sample_adopt_names(profile, &source->functions->by_md5, namer));
}
