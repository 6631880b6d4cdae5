#include "gen/binary/sizes.h"

#include "base/piles.h"
#include "sample/contexts.h"

enum { FUNCTIONS_PER_TASK = 16, NPILES = 128 };

/* Some code of a scope, which may be none. */
struct piece {
    struct pk_scope *scope;
    uint64_t nbytes;
};

typedef PK_VEC(struct piece) piece_list;

/*
 * Pieces are dealt into piles by their function, so that each pile makes its own part of the trie.
 */
struct measuring {
    struct pk_scopes *scopes;
    piece_list *found; /* by each task */
    piece_list pieces;
    struct pk_piles piles;
    struct pk_lender lender;
    struct pk_node roots[NPILES];
};

/* Unlike scope->caller, this is known even where the call has no probe. */
static const struct pk_scope *caller_of(const struct pk_scopes *scopes,
                                        const struct pk_scope *scope)
{
    return scope->owner ? &scopes->probe_scopes[scope->owner->caller] : scope->caller;
}

/* With probes, DWARF names the probe of each inlined call in its discriminator. */
static struct pk_node *node_for(struct pk_node *root, const struct pk_scopes *scopes,
                                const struct pk_scope *scope, struct pk_arena *arena)
{
    bool needs_probe_ids = scopes->binary->probes_object && !scope->owner;
    struct pk_node *node = pk_callee(root, 0, scope->function, arena);
    for (; node && scope->is_inlined; scope = caller_of(scopes, scope)) {
        uint32_t probe_id = pk_probe_id_in(pk_discriminator_of(scope->call));
        node = pk_callee(node, needs_probe_ids ? pk_location(probe_id, 0) : scope->call,
                         caller_of(scopes, scope)->function, arena);
    }
    if (node)
        node->samples.exist = true;
    return node;
}

static bool list_pieces(const struct pk_scopes *scopes, const struct pk_code_range *range,
                        piece_list *pieces)
{
    const struct pk_code *code = &scopes->binary->code;
    struct pk_span span = pk_span_of(code, range->start, range->end);
    for (uint32_t i = span.first; i < span.end;) {
        struct piece piece = {.scope = scopes->sources[i].scope};
        for (; i < span.end && scopes->sources[i].scope == piece.scope; i++)
            piece.nbytes += code->instructions[i].nbytes;
        if (piece.scope && !PK_VEC_PUSH(pieces, piece))
            return false;
    }
    return true;
}

static struct pk_error *measure_functions(void *context, unsigned thread, struct pk_range task)
{
    (void)thread;
    const struct measuring *job = context;
    piece_list pieces = {0};
    bool ok = true;
    for (size_t i = task.start; i < task.end; i++) {
        const struct pk_binary_function *function = job->scopes->binary->functions.items[i];
        for (const struct pk_code_range *range = function->ranges;
             ok && range && function->is_profiled; range = range->next)
            ok = list_pieces(job->scopes, range, &pieces);
    }
    job->found[task.index] = pieces;
    return ok ? NULL : pk_error_nomem();
}

static bool find_pieces(struct measuring *job)
{
    const struct pk_binary *binary = job->scopes->binary;
    size_t ntasks = pk_nranges(binary->functions.count, FUNCTIONS_PER_TASK);
    job->found = calloc(ntasks + 1, sizeof *job->found);
    if (!job->found)
        return false;
    struct pk_error *err = pk_for_ranges(binary->options.nthreads, binary->functions.count,
                                         FUNCTIONS_PER_TASK, measure_functions, job);
    bool ok = !err;
    pk_error_free(err);
    for (size_t i = 0; i < ntasks; i++) {
        ok = ok && PK_VEC_APPEND(&job->pieces, job->found[i].items, job->found[i].count);
        free(job->found[i].items);
    }
    free(job->found);
    return ok;
}

/*
 * An inlinee that has probes and no code was optimized away, so it gets a node with a size of 0.
 * The owners of probes come tree by tree, and where a function has several trees only its last
 * counts.
 */
static bool add_vanished_inlinees(piece_list *pieces, const struct pk_scopes *scopes)
{
    const struct pk_probe_owner *owners = scopes->probes.owners.items;
    struct pk_map seen = {0};
    bool ok = true;
    for (size_t end = scopes->probes.owners.count, top = end; ok && top-- > 0;) {
        if (owners[top].caller != top)
            continue;
        uint64_t md5 = scopes->probe_scopes[top].function;
        const struct pk_binary_function *function =
            pk_map_get(&scopes->binary->functions_by_md5, md5);
        if (function && function->is_profiled && !pk_map_get(&seen, md5)) {
            ok = pk_map_add(&seen, md5, function);
            for (size_t i = top; ok && i < end; i++)
                ok = !owners[i].nprobes ||
                     PK_VEC_PUSH(pieces, (struct piece){.scope = &scopes->probe_scopes[i]});
        }
        end = top;
    }
    pk_map_free(&seen);
    return ok;
}

/* A lookup falls back on the first callee only if it has met no size on its way. */
static void sort_tree(struct pk_node *node)
{
    if (node->samples.exist)
        return;
    pk_sort_for_visits(&node->callees);
    for (size_t i = 0; i < node->callees.count; i++)
        sort_tree(pk_walk_to(&node->callees, i));
}

static size_t pile_of_piece(const void *context, size_t index)
{
    const struct measuring *job = context;
    return pk_pile_of_hash(job->pieces.items[index].scope->function, NPILES);
}

static struct pk_error *add_pile(void *context, unsigned thread, size_t pile)
{
    (void)thread;
    struct measuring *job = context;
    struct pk_arena arena = {.lender = &job->lender};
    for (size_t i = job->piles.starts[pile]; i < job->piles.starts[pile + 1]; i++) {
        struct piece piece = job->pieces.items[job->piles.items[i]];
        struct pk_node *node = pk_known_node(job->scopes, piece.scope);
        if (!node)
            node = pk_keep_node(job->scopes, piece.scope,
                                node_for(&job->roots[pile], job->scopes, piece.scope, &arena));
        if (!node)
            return pk_error_nomem();
        node->samples.total += piece.nbytes;
    }
    for (size_t i = 0; i < job->roots[pile].callees.count; i++)
        sort_tree(job->roots[pile].callees.items[i]);
    return NULL;
}

static bool make_trie(struct measuring *job, struct pk_sizes *sizes)
{
    unsigned nthreads = job->scopes->binary->options.nthreads;
    if (!pk_deal(&job->piles, nthreads, job->pieces.count, NPILES, pile_of_piece, job))
        return false;
    pk_forget_nodes(job->scopes);
    struct pk_error *err = pk_for_each(nthreads, NPILES, add_pile, job);
    bool ok = !err;
    pk_error_free(err);
    for (size_t pile = 0; pile < NPILES; pile++)
        for (size_t i = 0; ok && i < job->roots[pile].callees.count; i++)
            ok = pk_adopt_callee(&sizes->root, job->roots[pile].callees.items[i], &sizes->arena);
    pk_sort_for_visits(&sizes->root.callees);
    return ok;
}

bool pk_measure_sizes(struct pk_sizes *sizes, struct pk_scopes *scopes)
{
    struct measuring job = {.scopes = scopes, .lender.arena = &sizes->arena};
    bool ok =
        find_pieces(&job) && add_vanished_inlinees(&job.pieces, scopes) && make_trie(&job, sizes);
    free(job.pieces.items);
    pk_piles_free(&job.piles);
    return ok;
}

uint64_t pk_size_in_context(const void *sizes, const struct pk_node *context)
{
    const struct pk_node *node = &((const struct pk_sizes *)sizes)->root;
    const struct pk_node *known = NULL;
    for (uint64_t location = 0; context->caller; context = context->caller) {
        const struct pk_node *next = pk_find_child(&node->callees, location, context->function);
        if (!next)
            break;
        node = next;
        known = node->samples.exist ? node : known;
        location = context->location;
    }
    /* Failing that, its size in any place will do. */
    while (!known && node->callees.count) {
        node = node->callees.items[0];
        known = node->samples.exist ? node : NULL;
    }
    return known ? known->samples.total : 0;
}
