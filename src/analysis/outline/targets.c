/* targets.c - finding the few call targets that are new, among the many lines of an outline. */
#include "analysis/outline/outline.h"
#include "base/threads.h"

enum { FUNCTIONS_PER_RANGE = 256 };

typedef PK_VEC(uint64_t) md5_list;

struct search {
    struct pk_outline_function *const *functions;
    struct pk_target_visitor visitor;
    md5_list *found; /* by range */
};

static struct pk_error *search_lines(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct search *search = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_counts *lines = &search->functions[i]->lines;
        for (size_t j = 0; j < lines->count; j++) {
            uint64_t target = lines->items[j].function;
            if (target == PK_THE_LINE_ITSELF ||
                search->visitor.is_known(search->visitor.context, target))
                continue;
            if (!PK_VEC_PUSH(&search->found[range.index], target))
                return pk_error_nomem();
        }
    }
    return NULL;
}

bool pk_add_new_targets(struct pk_outline_function *const *functions, size_t count,
                        unsigned nthreads, struct pk_target_visitor visitor)
{
    size_t nranges = pk_nranges(count, FUNCTIONS_PER_RANGE);
    struct search search = {.functions = functions,
                            .visitor = visitor,
                            .found = calloc(nranges + 1, sizeof *search.found)};
    if (!search.found)
        return false;
    bool ok = !pk_for_ranges(nthreads, count, FUNCTIONS_PER_RANGE, search_lines, &search);
    for (size_t i = 0; i < nranges; i++) {
        for (size_t j = 0; ok && j < search.found[i].count; j++)
            ok = visitor.add(visitor.context, search.found[i].items[j]);
        free(search.found[i].items);
    }
    free(search.found);
    return ok;
}

static bool is_entered(const void *outline, uint64_t md5)
{
    return pk_outline_find(outline, md5) != NULL;
}

static bool enter(void *outline, uint64_t md5)
{
    return pk_outline_enter(outline, md5) != NULL;
}

bool pk_outline_enter_targets(struct pk_outline *outline)
{
    const struct pk_target_visitor visitor = {
        .is_known = is_entered, .add = enter, .context = outline};
    return !outline->options.with_lines ||
           pk_add_new_targets(outline->functions.items, outline->functions.count,
                              pk_outline_nthreads(outline), visitor);
}
