/*
 * mixed_lines.c - lines that hold a branch and its arms, for a GCC that has no discriminators.
 *
 * Such a GCC gives a line's count to every block that has a statement on it. In `if (x) return;`
 * or a macro, the rare arm then seems to run every time. A block without a count does better, since
 * GCC works it out from its neighbours. So a line is left out if it branches and some of its code
 * ran less than half as often as the rest.
 */
#include "gen/attribute/attribute.h"

struct findings {
    struct pk_map branching, uneven; /* by the address of a line's count */
};

static bool look_at(struct findings *found, const struct pk_scopes *scopes, uint32_t instruction,
                    uint64_t count)
{
    const struct pk_code *code = &scopes->binary->code;
    const struct pk_source_line *source = &scopes->sources[instruction];
    const struct pk_node *node = source->scope ? pk_known_node(scopes, source->scope) : NULL;
    if (!node)
        return true;
    const struct pk_count *line =
        pk_counts_find(&node->samples.body, pk_location_of(scopes, source), PK_THE_LINE_ITSELF);
    if (!line || !line->count)
        return true;
    if (code->instructions[instruction].flow == PK_FLOW_CONDITIONAL &&
        !pk_map_add(&found->branching, (uintptr_t)line, line))
        return false;
    if (count >= line->count / 2 || pk_operation_of(code, instruction) == PK_OP_PADDING)
        return true;
    return pk_map_add(&found->uneven, (uintptr_t)line, line);
}

/* The first line stays, since it stands for the entry count, and so do those with calls. */
static void leave_out(const struct findings *found, struct pk_samples *samples)
{
    struct pk_counts *body = &samples->body;
    uint32_t nkept = 0;
    for (size_t i = 0; i < body->count; i++) {
        const struct pk_count *line = &body->items[i];
        bool has_calls = i + 1 < body->count && line[1].location == line->location;
        if (i == 0 || has_calls || !pk_map_get(&found->branching, (uintptr_t)line) ||
            !pk_map_get(&found->uneven, (uintptr_t)line))
            body->items[nkept++] = *line;
    }
    body->count = nkept;
    for (size_t i = 0; i < samples->inlinees.count; i++)
        leave_out(found, &samples->inlinees.items[i]->samples);
}

bool pk_leave_out_mixed_lines(const struct pk_scopes *scopes, const pk_edge_list *pieces,
                              struct pk_sample_profile *profile)
{
    struct findings found = {0};
    bool ok = true;
    size_t next = 0;
    for (uint32_t i = 1; ok && i < scopes->binary->code.count; i++) {
        while (next < pieces->count && pieces->items[next].to < i)
            next++;
        bool has_run = next < pieces->count && pieces->items[next].from <= i;
        ok = look_at(&found, scopes, i, has_run ? pieces->items[next].count : 0);
    }
    for (size_t i = 0; ok && i < profile->root.callees.count; i++)
        leave_out(&found, &profile->root.callees.items[i]->samples);
    pk_map_free(&found.branching);
    pk_map_free(&found.uneven);
    return ok;
}
