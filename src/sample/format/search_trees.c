#include "sample/format/search_trees.h"

/*
 * A walk of the tree in order meets its items sorted, so it hands them out as it goes. Returns the
 * first that it did not place.
 */
static const struct pk_keyed *fill_subtree(struct pk_keyed *tree, size_t count, size_t root,
                                           const struct pk_keyed *sorted)
{
    if (root >= count)
        return sorted;
    sorted = fill_subtree(tree, count, 2 * root + 1, sorted);
    tree[root] = *sorted;
    return fill_subtree(tree, count, 2 * root + 2, sorted + 1);
}

bool pk_make_search_tree(struct pk_keyed *items, size_t count)
{
    struct pk_arena arena = {0};
    struct pk_keyed *sorted = pk_arena_copy(&arena, items, count, sizeof *items);
    bool ok = sorted && pk_sort_keyed(sorted, count);
    if (ok)
        fill_subtree(items, count, 0, sorted);
    pk_arena_free(&arena);
    return ok;
}

bool pk_rank_by_search_trees(struct pk_sample_order *order, size_t sizes[PK_NNAME_TREES])
{
    size_t count = order->functions.count;
    struct pk_keyed *items = pk_arena_array(&order->arena, count, sizeof *items);
    uint8_t *trees_by_rank = pk_arena_alloc(&order->arena, count);
    if (!items || !trees_by_rank)
        return false;
    memset(trees_by_rank, PK_TREE_OF_THE_REST, count);
    for (size_t i = 0; i < order->contexts.count; i++) {
        const struct pk_node *node = order->contexts.items[i];
        trees_by_rank[node->rank] =
            node->samples.inlinees.count ? PK_TREE_WITH_INLINEES : PK_TREE_FLAT;
    }
    struct pk_keyed *next = items;
    for (size_t tree = 0; tree < PK_NNAME_TREES; tree++) {
        struct pk_keyed *first = next;
        for (size_t i = 0; i < count; i++)
            if (trees_by_rank[i] == tree)
                *next++ = (struct pk_keyed){.key = order->functions.items[i]->md5,
                                            .pointer = order->functions.items[i]};
        sizes[tree] = (size_t)(next - first);
        if (!pk_make_search_tree(first, sizes[tree]))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        order->functions.items[i] = items[i].pointer;
    return pk_sample_order_renumber(order);
}
