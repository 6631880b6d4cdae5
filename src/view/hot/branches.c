#include "view/hot/branches.h"

#include <stdio.h>

#include "view/hot/names.h"
#include "view/json/document.h"

enum { GUIDE_WIDTH = 2, MAX_NGUIDES = 60, DEPTH_MARK_WIDTH = 8, MIN_LABEL_WIDTH = 20 };

uint64_t pk_least_count(uint64_t whole, double share)
{
    double least = (double)whole * share * (1 - 1e-12); /* so that just that share is enough */
    return least < (double)UINT64_MAX ? (uint64_t)least + 1 : UINT64_MAX;
}

bool pk_choose_branches(struct pk_branch_view *view, struct pk_tree_limits limits)
{
    const struct pk_call_tree *tree = view->tree;
    uint64_t least = pk_least_count(view->table.whole, limits.min_share);
    if (!(view->levels = calloc(tree->branches.count, sizeof *view->levels)))
        return false;
    for (size_t i = 1; i < tree->branches.count && view->nrows < limits.max_nrows; i++) {
        const struct pk_branch *branch = tree->hottest[i].pointer;
        uint32_t depth = view->levels[branch->parent->number];
        if (branch->total.count < least && (view->nrows || !view->is_focused))
            break;
        if ((depth || !branch->parent->function) && depth <= limits.max_depth) {
            view->levels[branch->number] = depth + 1;
            view->nrows++;
        }
    }
    return true;
}

/* Siblings go by falling total, so those that are left out come last. One row stands for them. */
static bool is_shown(const struct pk_branch_view *view, const struct pk_branch *branch)
{
    return view->levels[branch->number] > 0;
}

static const struct pk_branch *if_it_counts(const struct pk_branch *branch)
{
    return branch && branch->total.count ? branch : NULL;
}

static const struct pk_branch *next_row(const struct pk_branch_view *view,
                                        const struct pk_branch *branch)
{
    if (branch->first_child && is_shown(view, branch->first_child))
        return branch->first_child;
    if (!is_shown(view, branch))
        branch = branch->parent;
    while (branch && !if_it_counts(branch->next_sibling))
        branch = branch->parent;
    return branch ? branch->next_sibling : NULL;
}

static struct pk_row row_of(const struct pk_branch_view *view, const struct pk_branch *branch,
                            size_t *nfolded)
{
    struct pk_row row = {0};
    *nfolded = 0;
    if (is_shown(view, branch))
        return (struct pk_row){branch->self, branch->total};
    for (; if_it_counts(branch); branch = branch->next_sibling, ++*nfolded) {
        pk_cost_add(&row.self, branch->self);
        pk_cost_add(&row.total, branch->total);
    }
    return row;
}

/* A deep row gives its depth in brackets, and only the last of its guides. Returns the width. */
static size_t put_guides(const struct pk_branch_view *view, const struct pk_branch *branch)
{
    static const char *const guides[2][2][2] = {{{"  ", "| "}, {"`-", "|-"}},
                                                {{"  ", "\u2502 "}, {"\u2514 ", "\u251c "}}};
    const struct pk_terminal *terminal = view->table.terminal;
    size_t room = view->table.name_width - PK_MIN(view->table.name_width, MIN_LABEL_WIDTH);
    size_t depth = view->levels[branch->parent->number];
    size_t count = PK_MIN(PK_MIN(room / GUIDE_WIDTH, MAX_NGUIDES), depth);
    size_t width = count * GUIDE_WIDTH;
    if (count < depth && width >= DEPTH_MARK_WIDTH) {
        count -= DEPTH_MARK_WIDTH / GUIDE_WIDTH;
        uint64_t start = pk_sink_offset(terminal->sink);
        pk_putf(terminal->sink, "[%zu]", depth);
        pk_pad_to(terminal->sink, start, DEPTH_MARK_WIDTH);
    }
    bool goes_on[MAX_NGUIDES];
    for (size_t i = 0; i < count; i++, branch = branch->parent)
        goes_on[i] = is_shown(view, branch) && if_it_counts(branch->next_sibling);
    while (count--)
        pk_put_string(terminal->sink, guides[terminal->has_unicode][!count][goes_on[count]]);
    return width;
}

static const struct pk_outline_function *caller_in(const struct pk_branch_view *view,
                                                   const struct pk_branch *branch)
{
    return view->is_upside_down ? branch->function : branch->parent->function;
}

struct note {
    char text[160];
};

static struct note note_on(const struct pk_branch_view *view, const struct pk_branch *branch)
{
    struct note note = {0};
    if (branch->site != PK_NO_SITE)
        (void)snprintf(note.text, sizeof note.text, "  %s%s",
                       pk_site_text(view->sites, caller_in(view, branch), branch->site).text,
                       branch->is_inlined ? ", inlined" : "");
    return note;
}

static void put_name(const struct pk_branch_view *view, const struct pk_branch *branch,
                     size_t nfolded, const struct pk_labels *labels)
{
    const struct pk_terminal *terminal = view->table.terminal;
    pk_set_style(terminal, PK_FAINT);
    size_t room = view->table.name_width - put_guides(view, branch);
    struct note note = note_on(view, branch);
    if (nfolded) {
        (void)snprintf(note.text, sizeof note.text, "(%s more)", pk_with_commas(nfolded).text);
        pk_put_fitted(terminal, pk_text_of(note.text), room);
    } else {
        const struct pk_label *label = pk_label_for(labels, branch->function);
        size_t needed = pk_visible_width(pk_text_from(label->brief, label->telling_start)) +
                        pk_visible_width(label->hint);
        if (room < PK_MAX(needed, MIN_LABEL_WIDTH) + pk_visible_width(pk_text_of(note.text)))
            note.text[0] = '\0';
        pk_set_style(terminal, PK_PLAIN);
        pk_put_label(terminal, label, room - pk_visible_width(pk_text_of(note.text)));
        pk_set_style(terminal, PK_FAINT);
        pk_put_visibly(terminal->sink, pk_text_of(note.text));
    }
    pk_set_style(terminal, PK_PLAIN);
    pk_put_byte(terminal->sink, '\n');
}

void pk_label_branches(const struct pk_branch_view *view, struct pk_labels *labels)
{
    for (size_t i = 1; view->tree && i < view->tree->branches.count; i++)
        if (view->levels[i])
            pk_labels_add(labels, view->tree->branches.items[i]->function);
}

void pk_put_branches(struct pk_branch_view *view, const struct pk_labels *labels)
{
    const struct pk_branch *first = view->tree->branches.items[0]->first_child;
    size_t nfolded;
    for (const struct pk_branch *branch = first; branch; branch = next_row(view, branch)) {
        struct pk_row row = row_of(view, branch, &nfolded);
        pk_table_measure(&view->table, &row);
    }
    pk_table_begin(&view->table);
    for (const struct pk_branch *branch = first; branch; branch = next_row(view, branch)) {
        struct pk_row row = row_of(view, branch, &nfolded);
        pk_table_put(&view->table, &row);
        put_name(view, branch, nfolded, labels);
    }
}

static void open_branch(struct pk_json *json, const struct pk_branch_view *view,
                        const struct pk_branch *branch)
{
    pk_json_open(json, NULL, '{');
    pk_json_function(json, branch->function->name, branch->function->md5);
    if (branch->site != PK_NO_SITE && view->sites == PK_SITE_IS_NUMBER) {
        pk_json_number(json, "site", pk_line_of(branch->site));
    } else if (branch->site != PK_NO_SITE) {
        pk_json_location(json, branch->site,
                         view->sites == PK_SITE_IS_COLUMN ? "column" : "discriminator");
        pk_json_flag(json, "inlined", branch->is_inlined);
        struct pk_source_place place =
            pk_source_place_of(view->sites, caller_in(view, branch), branch->site);
        if (place.is_known) {
            pk_json_string(json, "file", pk_name_text(pk_file_of(caller_in(view, branch))));
            pk_json_number(json, "source_line", place.line);
        }
    }
    pk_json_row(json, &view->table, &(struct pk_row){branch->self, branch->total});
    pk_json_open(json, "children", '[');
}

void pk_json_branches(struct pk_json *json, const char *key, const struct pk_branch_view *view)
{
    uint32_t nopen = 0;
    pk_json_open(json, key, '[');
    for (const struct pk_branch *branch = view->tree->branches.items[0]->first_child;;
         branch = next_row(view, branch)) {
        for (; nopen > (branch ? view->levels[branch->parent->number] : 0); nopen--) {
            pk_json_close(json, ']');
            pk_json_close(json, '}');
        }
        if (!branch)
            break;
        if (is_shown(view, branch)) {
            open_branch(json, view, branch);
            nopen++;
        }
    }
    pk_json_close(json, ']');
}
