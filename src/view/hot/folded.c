/* folded.c - folded stacks. */
#include "view/hot/export.h"
#include "view/hot/labels.h"

/* The format has no escapes. Its readers' own converters turn a semicolon into a colon too. */
static const char *frame_text(struct pk_sink *scratch, const struct pk_label *label,
                              struct pk_arena *arena)
{
    scratch->used = 0;
    pk_put_visibly(scratch, label->whole);
    char *text = pk_arena_string(arena, (const char *)scratch->buffer, scratch->used);
    for (char *at = text; at && (at = strchr(at, ';'));)
        *at = ':';
    /* They would take a number at the end of a name for the count of an older profile. */
    char *space = text ? strrchr(text, ' ') : NULL;
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    return scratch->errnum ? NULL : text;
}

static bool put_stacks(struct pk_sink *sink, const struct pk_call_tree *tree, size_t nfunctions,
                       const struct pk_labels *labels)
{
    struct pk_arena arena = {0};
    struct pk_sink scratch = PK_MEMORY_SINK;
    PK_VEC(const char *) path = {0};
    const char **texts = (const char **)pk_arena_zeros(&arena, nfunctions, sizeof *texts);
    bool ok = texts != NULL;
    for (size_t i = 1; ok && i < tree->branches.count; i++) {
        const struct pk_branch *leaf = tree->branches.items[i];
        if (!leaf->self.count)
            continue;
        for (const struct pk_branch *at = leaf; ok && at->function; at = at->parent) {
            const char **text = &texts[at->function->number];
            ok = (*text ||
                  (*text = frame_text(&scratch, pk_label_for(labels, at->function), &arena))) &&
                 PK_VEC_PUSH(&path, *text);
        }
        while (path.count) {
            pk_put_string(sink, path.items[--path.count]);
            pk_put_byte(sink, path.count ? ';' : ' ');
        }
        pk_put_decimal(sink, leaf->self.count);
        pk_put_byte(sink, '\n');
    }
    free((void *)path.items);
    pk_sink_free(&scratch);
    pk_arena_free(&arena);
    return ok;
}

bool pk_put_folded(struct pk_sink *sink, const struct pk_outline *outline)
{
    struct pk_call_tree merged = {0};
    struct pk_labels labels = {0};
    bool ok = pk_label_outline(&labels, outline) &&
              pk_find_callees(&outline->tree, NULL, &merged) &&
              put_stacks(sink, &merged, outline->functions.count, &labels);
    pk_labels_free(&labels);
    pk_call_tree_free(&merged);
    return ok;
}
