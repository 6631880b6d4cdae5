#include "gen/binary/sizes.h"

#include "sample/contexts.h"
#include "sample/walk.h"

/* Unlike scope->caller, this is known even where the call has no probe. */
static const struct pk_scope *caller_of(const struct pk_scopes *scopes,
                                        const struct pk_scope *scope)
{
    return scope->owner ? &scopes->probe_scopes[scope->owner->caller] : scope->caller;
}

/* With probes, DWARF names the probe of each inlined call in its discriminator. */
static struct pk_node *node_for(struct pk_sizes *sizes, const struct pk_scopes *scopes,
                                const struct pk_scope *scope)
{
    bool needs_probe_ids = scopes->binary->probes_object && !scope->owner;
    struct pk_node *node = pk_callee(&sizes->root, 0, scope->function, &sizes->arena);
    for (; node && scope->is_inlined; scope = caller_of(scopes, scope)) {
        uint32_t probe_id = pk_probe_id_in(pk_discriminator_of(scope->call));
        node = pk_callee(node, needs_probe_ids ? pk_location(probe_id, 0) : scope->call,
                         caller_of(scopes, scope)->function, &sizes->arena);
    }
    if (node)
        node->samples.exist = true;
    return node;
}

static bool measure_range(struct pk_sizes *sizes, struct pk_scopes *scopes,
                          const struct pk_code_range *range)
{
    const struct pk_code *code = &scopes->binary->code;
    struct pk_span span = pk_span_of(code, range->start, range->end);
    for (uint32_t i = span.first; i < span.end; i++) {
        struct pk_scope *scope = scopes->sources[i].scope;
        if (!scope)
            continue;
        struct pk_node *node = pk_known_node(scopes, scope);
        if (!node)
            node = pk_keep_node(scopes, scope, node_for(sizes, scopes, scope));
        if (!node)
            return false;
        node->samples.total += code->instructions[i].nbytes;
    }
    return true;
}

/*
 * An inlinee that has probes and no code was optimized away, so it gets a node with a size of 0.
 * The owners of probes come tree by tree, and where a function has several trees only its last
 * counts.
 */
static bool note_vanished_inlinees(struct pk_sizes *sizes, const struct pk_scopes *scopes)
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
                ok = !owners[i].nprobes || node_for(sizes, scopes, &scopes->probe_scopes[i]);
        }
        end = top;
    }
    pk_map_free(&seen);
    return ok;
}

/* A lookup falls back on the first callee only if it has met no size on its way. */
static bool sort_callees(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    (void)context;
    if (visit.node->samples.exist)
        return true;
    pk_sort_for_visits(&visit.node->callees);
    return pk_visit_children(walk, &visit.node->callees);
}

bool pk_measure_sizes(struct pk_sizes *sizes, struct pk_scopes *scopes)
{
    const struct pk_binary *binary = scopes->binary;
    pk_forget_nodes(scopes);
    for (size_t i = 0; i < binary->functions.count; i++) {
        const struct pk_binary_function *function = binary->functions.items[i];
        for (const struct pk_code_range *range = function->ranges; range && function->is_profiled;
             range = range->next)
            if (!measure_range(sizes, scopes, range))
                return false;
    }
    return note_vanished_inlinees(sizes, scopes) &&
           pk_walk_tree(pk_threads_for_trees(&sizes->arena, binary->options.nthreads),
                        (struct pk_visit){.node = &sizes->root}, sort_callees, NULL, NULL);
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
