#include "analysis/outline/calls.h"

static bool add_call(struct pk_call_tree *calls, struct pk_outline_function *upper,
                     struct pk_outline_function *lower, struct pk_count call)
{
    struct pk_branch *parent = pk_find_or_add_branch(
        calls, (struct pk_branch){upper, calls->branches.items[0], .site = PK_NO_SITE});
    return parent && pk_add_branch(calls, (struct pk_branch){lower, parent, .site = call.location,
                                                             .self.count = call.count});
}

static bool find_calls(const struct pk_outline *outline, const struct pk_outline_function *caller,
                       const struct pk_outline_function *target, struct pk_call_tree *calls)
{
    bool ok = pk_call_tree_start(calls) != NULL;
    for (size_t i = 0; i < outline->functions.count; i++) {
        struct pk_outline_function *from = outline->functions.items[i];
        for (size_t j = 0; ok && (!caller || from == caller) && j < from->lines.count; j++) {
            struct pk_count call = from->lines.items[j];
            if (call.function == PK_THE_LINE_ITSELF || (target && call.function != target->md5))
                continue;
            struct pk_outline_function *to = pk_outline_find(outline, call.function);
            ok = add_call(calls, target ? to : from, target ? from : to, call);
        }
    }
    pk_call_tree_sum(calls);
    return ok && pk_call_tree_link(calls);
}

bool pk_find_calls_from(const struct pk_outline *outline, const struct pk_outline_function *caller,
                        struct pk_call_tree *calls)
{
    return find_calls(outline, caller, NULL, calls);
}

bool pk_find_calls_to(const struct pk_outline *outline, const struct pk_outline_function *target,
                      struct pk_call_tree *calls)
{
    return find_calls(outline, NULL, target, calls);
}
