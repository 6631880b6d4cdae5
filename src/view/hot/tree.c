#include "view/hot/tree.h"

#include <stdio.h>

#include "analysis/outline/calls.h"
#include "view/hot/heading.h"

struct sections {
    struct pk_call_tree focus, calls;
    struct pk_branch_view of_costs, of_calls; /* a view that has no tree is left out */
    struct pk_labels labels;
};

static bool find_costs(struct sections *sections, struct pk_outline *outline,
                       const struct pk_tree_options *options)
{
    struct pk_branch_view *view = &sections->of_costs;
    struct pk_table *table = &view->table;
    table->whole = pk_outline_total(outline).count;
    table->has_bytes = table->counts_inclusively = outline->kind == PK_KIND_HEAP;
    pk_table_add(table, PK_COLUMN_INCLUSIVE, "inclusive", 1);
    pk_table_add(table, PK_COLUMN_INCLUSIVE_SHARE, "share", 0);
    if (!options->shows_callers)
        pk_table_add(table, PK_COLUMN_SELF, "self", 4);
    if (table->has_bytes) {
        pk_table_add(table, PK_COLUMN_ALLOCATIONS, "allocs", 3);
        pk_table_add(table, PK_COLUMN_LIFETIME, "lifetime", 2);
    }
    view->tree = options->function ? &sections->focus : &outline->tree;
    struct pk_tree_limits limits = options->limits;
    bool ok =
        !options->function ? pk_call_tree_link(&outline->tree)
        : options->shows_callers
            ? pk_find_callers(&outline->tree, options->function,
                              PK_MIN(limits.max_depth, limits.max_nrows) + 1,
                              pk_least_count(table->whole, limits.min_share), &sections->focus)
            : pk_find_callees(&outline->tree, options->function, &sections->focus);
    return ok && pk_choose_branches(view, limits);
}

static bool find_calls(struct sections *sections, const struct pk_outline *outline,
                       const struct pk_tree_options *options)
{
    struct pk_branch_view *view = &sections->of_calls;
    if (!(options->shows_callers ? pk_find_calls_to : pk_find_calls_from)(
            outline, options->function, &sections->calls))
        return false;
    view->tree = &sections->calls;
    view->is_upside_down = options->shows_callers;
    view->table.whole = sections->calls.branches.items[0]->total.count;
    pk_table_add(&view->table, PK_COLUMN_INCLUSIVE, "calls", 1);
    pk_table_add(&view->table, PK_COLUMN_INCLUSIVE_SHARE, "share", 0);
    return pk_choose_branches(view, options->limits);
}

static void put_caption(const struct pk_terminal *terminal, const char *caption)
{
    pk_put_byte(terminal->sink, '\n');
    pk_put_wrapped(terminal, pk_text_of(caption));
}

static void put_costs(struct sections *sections, const struct pk_outline *outline,
                      const struct pk_tree_options *options)
{
    struct pk_branch_view *view = &sections->of_costs;
    char caption[160] = "";
    if (options->function && outline->has_tree)
        (void)snprintf(caption, sizeof caption, "%s, summed over its %s context%s:",
                       options->shows_callers ? "The function and its callers"
                                              : "The function and its callees",
                       pk_with_commas(options->function->nbranches).text,
                       options->function->nbranches == 1 ? "" : "s");
    put_caption(view->table.terminal, caption);
    pk_put_branches(view, &sections->labels);
}

static void put_calls(struct sections *sections, const struct pk_outline *outline,
                      const struct pk_tree_options *options)
{
    struct pk_branch_view *view = &sections->of_calls;
    const struct pk_terminal *terminal = view->table.terminal;
    if (outline->kind == PK_KIND_SAMPLE && view->table.whole)
        put_caption(terminal, options->shows_callers ? "Calls to it, counted or estimated:"
                                                     : "Its calls, counted or estimated:");
    else if (view->table.whole)
        put_caption(terminal,
                    options->shows_callers
                        ? "Indirect calls to it. Direct calls are not recorded."
                        : "The targets of indirect calls. Direct calls are not recorded.");
    else if (outline->kind == PK_KIND_INSTR)
        put_caption(terminal, "There is no tree to show: instrumentation records only the targets "
                              "of indirect calls, and here it has none.");
    if (view->table.whole)
        pk_put_branches(view, &sections->labels);
}

static void put_json(const struct sections *sections, const struct pk_outline *outline,
                     const struct pk_tree_options *options)
{
    struct pk_json json =
        pk_begin_document(sections->of_costs.table.terminal->sink, "tree", outline->kind);
    pk_json_heading(&json, "profile", outline, options->title);
    pk_json_word(&json, "direction", options->shows_callers ? "callers" : "callees");
    if (sections->of_costs.tree)
        pk_json_branches(&json, "tree", &sections->of_costs);
    if (sections->of_calls.tree)
        pk_json_branches(&json, "calls", &sections->of_calls);
    pk_end_document(&json);
}

bool pk_put_tree(const struct pk_terminal *terminal, struct pk_outline *outline,
                 const struct pk_tree_options *options)
{
    const struct pk_branch_view blank = {.table.terminal = terminal,
                                         .sites = pk_site_kind_of(outline),
                                         .is_focused = options->function};
    struct sections sections = {
        .of_costs = blank, .of_calls = blank, .labels.nthreads = outline->options.nthreads};
    bool is_instr = outline->kind == PK_KIND_INSTR;
    bool has_calls = is_instr || (options->function && outline->kind == PK_KIND_SAMPLE);
    bool ok = ((is_instr && !options->function) || find_costs(&sections, outline, options)) &&
              (!has_calls || find_calls(&sections, outline, options));
    if (ok && !options->as_json) {
        pk_label_branches(&sections.of_costs, &sections.labels);
        pk_label_branches(&sections.of_calls, &sections.labels);
        pk_labels_add_rivals(&sections.labels, outline);
        ok = pk_labels_settle(&sections.labels);
    }
    if (ok && options->as_json) {
        put_json(&sections, outline, options);
    } else if (ok && pk_put_heading(terminal, outline, options->title)) {
        if (sections.of_costs.tree)
            put_costs(&sections, outline, options);
        if (has_calls)
            put_calls(&sections, outline, options);
    }
    pk_labels_free(&sections.labels);
    free(sections.of_costs.levels);
    free(sections.of_calls.levels);
    pk_call_tree_free(&sections.focus);
    pk_call_tree_free(&sections.calls);
    return ok;
}
