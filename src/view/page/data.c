/*
 * data.c - the outline as the page takes it: tables with an array for each column.
 *
 * A function is a row number. Each table keeps its hottest rows up to a limit, so that any profile
 * gives a page that opens at once, and says how many it left out.
 */
#include "analysis/compare/diff.h"
#include "view/hot/heading.h"
#include "view/hot/names.h"
#include "view/page/page.h"

enum { MAX_NFUNCTIONS = 50000, MAX_NBRANCHES = 300000, MAX_NLINES = 600000, NSIDES = 2 };

struct row {
    const struct pk_outline_function *sides[NSIDES]; /* the base comes second; either may be NULL */
    uint32_t number;
    bool is_stale;
};

struct page {
    struct pk_json *json;
    struct pk_outline *outlines[NSIDES];
    PK_VEC(struct row *) rows;
    struct pk_map rows_by_md5;
    size_t nleft_out;
    struct pk_arena arena;
    bool out_of_memory;
};

static struct row *find_row(const struct page *page, uint64_t md5)
{
    return (struct row *)pk_map_get(&page->rows_by_md5, md5);
}

static struct row *row_for(struct page *page, uint64_t md5)
{
    struct row *row = find_row(page, md5);
    if (row)
        return row;
    struct row fresh = {.number = (uint32_t)page->rows.count};
    for (size_t side = 0; side < NSIDES && page->outlines[side]; side++)
        fresh.sides[side] = pk_outline_find(page->outlines[side], md5);
    row = pk_arena_copy(&page->arena, &fresh, 1, sizeof fresh);
    if (row && PK_VEC_PUSH(&page->rows, row) && pk_map_add(&page->rows_by_md5, md5, row))
        return row;
    page->out_of_memory = true;
    return NULL;
}

static void add_hottest(struct page *page, size_t side)
{
    const struct pk_outline *outline = page->outlines[side];
    struct pk_keyed *ranked = pk_rank_functions(outline, PK_BY_INCLUSIVE);
    page->out_of_memory |= !ranked;
    for (size_t i = 0; ranked && i < outline->functions.count; i++) {
        const struct pk_outline_function *function = ranked[i].pointer;
        if (function->total.count && i < MAX_NFUNCTIONS)
            row_for(page, function->md5);
        else if (function->total.count && !side)
            page->nleft_out++;
    }
    free(ranked);
}

/* Each function's are [LINE, DISCRIMINATOR, TARGET + 1 or 0, COUNT, ...]. Targets gain rows. */
static void put_lines(struct page *page)
{
    struct pk_json *json = page->json;
    size_t nlines = 0;
    pk_json_open(json, "lines", '[');
    for (size_t i = 0, nrows = page->rows.count; i < nrows && nlines < MAX_NLINES; i++) {
        const struct pk_outline_function *function = page->rows.items[i]->sides[0];
        pk_json_open(json, NULL, '[');
        for (size_t j = 0; function && j < function->lines.count; j++, nlines++) {
            struct pk_count line = function->lines.items[j];
            const struct row *target = line.function ? row_for(page, line.function) : NULL;
            pk_json_number(json, NULL, pk_line_of(line.location));
            pk_json_number(json, NULL, pk_discriminator_of(line.location));
            pk_json_number(json, NULL, target ? target->number + 1 : 0);
            (line.count >> 53 ? pk_json_count : pk_json_number)(json, NULL, line.count);
        }
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
}

/* Each branch is PARENT, FUNCTION, LINE, DISCRIMINATOR, INLINED, SELF, TOTAL. The root is 0. */
static void put_tree(struct page *page, const char *key, struct pk_call_tree *tree)
{
    struct pk_json *json = page->json;
    uint32_t *numbers = pk_arena_zeros(&page->arena, tree->branches.count, sizeof *numbers);
    page->out_of_memory |= !numbers || !pk_call_tree_link(tree);
    uint32_t nwritten = 0;
    size_t nfolded = 0;
    pk_json_open(json, key, '{');
    pk_json_open(json, "branches", '[');
    for (size_t i = 1; !page->out_of_memory && i < tree->branches.count; i++) {
        const struct pk_branch *branch = tree->hottest[i].pointer;
        const struct row *row = find_row(page, branch->function->md5);
        uint32_t parent = numbers[branch->parent->number];
        if (!branch->total.count)
            break;
        if (!row || nwritten == MAX_NBRANCHES || (!parent && branch->parent->function)) {
            nfolded++;
            continue;
        }
        numbers[branch->number] = ++nwritten;
        uint64_t site = branch->site == PK_NO_SITE ? 0 : branch->site;
        const uint64_t fields[] = {parent,
                                   row->number,
                                   pk_line_of(site),
                                   pk_discriminator_of(site),
                                   branch->is_inlined,
                                   branch->self.count,
                                   branch->total.count};
        for (size_t j = 0; j < PK_COUNT_OF(fields); j++)
            pk_json_number(json, NULL, fields[j]);
    }
    pk_json_close(json, ']');
    pk_json_number(json, "left_out", nfolded);
    pk_json_close(json, '}');
}

static const struct pk_outline_function *any_side(const struct row *row)
{
    return row->sides[0] && (row->sides[0]->name || !row->sides[1]) ? row->sides[0] : row->sides[1];
}

/* It keeps short template arguments of the function's own, which tell instances apart. */
static struct pk_text brief_of(struct pk_demangler demanglers[2],
                               const struct pk_outline_function *function)
{
    enum { MAX_ARGUMENTS_NBYTES = 24 };
    struct pk_text brief = pk_brief_label_of(&demanglers[0], function);
    if (!function->name)
        return brief;
    struct pk_text longer =
        pk_demangle_briefly(&demanglers[1], function->name, function->md5, true);
    struct pk_text rest = longer;
    return pk_take_prefix(&rest, brief.data) && rest.length <= MAX_ARGUMENTS_NBYTES ? longer
                                                                                    : brief;
}

/* Each is [LABEL, BRIEF, MANGLED], where "" repeats the label. */
static void put_names(const struct page *page)
{
    struct pk_json *json = page->json;
    struct pk_demangler demanglers[3];
    pk_json_open(json, "names", '[');
    for (size_t i = 0; i < page->rows.count; i++) {
        const struct pk_outline_function *function = any_side(page->rows.items[i]);
        struct pk_text label = pk_label_of(&demanglers[0], function);
        const struct pk_text others[] = {brief_of(&demanglers[1], function),
                                         function->name ? pk_name_text(function->name) : label};
        pk_json_open(json, NULL, '[');
        pk_json_string(json, NULL, label);
        for (size_t j = 0; j < PK_COUNT_OF(others); j++)
            pk_json_string(json, NULL,
                           pk_text_is(others[j], label.data) ? pk_text_of("") : others[j]);
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
}

static void put_column(const struct page *page, const char *key, size_t side, size_t offset)
{
    pk_json_open(page->json, key, '[');
    for (size_t i = 0; i < page->rows.count; i++) {
        const char *function = (const char *)page->rows.items[i]->sides[side];
        uint64_t count = 0;
        if (function)
            memcpy(&count, function + offset, sizeof count);
        (count >> 53 ? pk_json_count : pk_json_number)(page->json, NULL, count);
    }
    pk_json_close(page->json, ']');
}

static void put_figures(const struct page *page)
{
    const struct pk_outline *outline = page->outlines[0];
    put_column(page, "self", 0, offsetof(struct pk_outline_function, self.count));
    put_column(page, "inclusive", 0, offsetof(struct pk_outline_function, total.count));
    if (outline->has_entries)
        put_column(page, "entries", 0, offsetof(struct pk_outline_function, nentries));
    if (outline->kind == PK_KIND_HEAP) {
        put_column(page, "allocations", 0, offsetof(struct pk_outline_function, self.nallocations));
        put_column(page, "lifetimes", 0, offsetof(struct pk_outline_function, self.lifetime));
    }
    if (page->outlines[1]) {
        put_column(page, "base_self", 1, offsetof(struct pk_outline_function, self.count));
        put_column(page, "base_inclusive", 1, offsetof(struct pk_outline_function, total.count));
    }
}

/* The share that the hottest N functions make, at about every 2% more of them. */
static void put_curve(struct page *page, const char *key, const struct pk_outline *outline)
{
    struct pk_keyed *ranked = pk_rank_functions(outline, PK_BY_SELF);
    page->out_of_memory |= !ranked;
    size_t count = ranked ? outline->reach.nfunctions_run : 0;
    double whole = 0;
    for (size_t i = 0; i < count; i++)
        whole += (double)~ranked[i].key;
    const double marks[] = {0.5, 0.9, 0.99, 2}; /* the summary needs these points exactly */
    double sum = 0;
    pk_json_open(page->json, key, '[');
    for (size_t i = 1, next = 1, mark = 0; i <= count; i++) {
        sum += (double)~ranked[i - 1].key;
        if (i < next && i < count && sum / whole < marks[mark])
            continue;
        while (sum / whole >= marks[mark])
            mark++;
        next = i + i / 50 + 1;
        pk_json_open(page->json, NULL, '[');
        pk_json_number(page->json, NULL, i);
        pk_json_real(page->json, NULL, sum / whole);
        pk_json_close(page->json, ']');
    }
    pk_json_close(page->json, ']');
    free(ranked);
}

/* Which functions are stale, and the similarity, are as diff has them. The stale gain rows. */
static struct pk_error *put_comparison(struct page *page, struct pk_page_side shown,
                                       struct pk_page_side base)
{
    struct pk_profile *old = base.outline->profile;
    struct pk_profile *new = shown.outline->profile;
    if (!pk_outline_total(base.outline).count || !pk_outline_total(shown.outline).count)
        return NULL;
    if (base.outline->kind != shown.outline->kind)
        return pk_errorf(PK_ERR_CONFLICT, "cannot compare %s, of kind %s, with %s, of kind %s",
                         base.title, pk_kind_word(base.outline->kind), shown.title,
                         pk_kind_word(shown.outline->kind));
    if (shown.outline->kind == PK_KIND_HEAP)
        return NULL;
    const struct pk_pair pair = {
        {base.title, shown.title}, new->samples ? PK_KIND_SAMPLE : PK_KIND_INSTR, {old, new}};
    struct pk_diff diff;
    struct pk_error *err = pk_diff(&pair, shown.outline->options.context_sensitive, NULL, &diff);
    pk_json_real(page->json, "similarity", diff.similarity);
    pk_json_open(page->json, "stale", '[');
    for (size_t i = 0; i < PK_MIN(diff.lists[PK_STALE].count, MAX_NFUNCTIONS); i++) {
        uint64_t md5 = diff.lists[PK_STALE].items[i].md5;
        const struct row *row = pk_outline_find(shown.outline, md5) ? row_for(page, md5) : NULL;
        if (row)
            pk_json_number(page->json, NULL, row->number);
    }
    pk_json_close(page->json, ']');
    pk_diff_free(&diff);
    if (!err && !new->samples &&
        base.outline->options.context_sensitive != shown.outline->options.context_sensitive)
        return pk_error_of(PK_ERR_CONFLICT, PK_CODE_ONLY_CS_RECORDS,
                           "%s has only context-sensitive records", base.title);
    return err;
}

struct pk_error *pk_put_page_data(struct pk_json *json, struct pk_page_side shown,
                                  struct pk_page_side base)
{
    struct page page = {json, {shown.outline, base.outline}};
    pk_json_open(json, NULL, '{');
    pk_json_word(json, "kind", pk_kind_word(shown.outline->kind));
    pk_json_heading(json, "profile", shown.outline, shown.title);
    put_curve(&page, "curve", shown.outline);
    add_hottest(&page, 0);
    if (base.outline) {
        pk_json_heading(json, "base", base.outline, base.title);
        put_curve(&page, "base_curve", base.outline);
        add_hottest(&page, 1);
        put_tree(&page, "base_tree", &base.outline->tree);
    }
    put_tree(&page, "tree", &shown.outline->tree);
    put_lines(&page);
    struct pk_error *err = base.outline ? put_comparison(&page, shown, base) : NULL;
    put_names(&page);
    put_figures(&page);
    pk_json_number(json, "left_out", page.nleft_out);
    if (!err && page.out_of_memory)
        err = pk_error_nomem();
    pk_json_close(json, '}');
    free((void *)page.rows.items);
    pk_map_free(&page.rows_by_md5);
    pk_arena_free(&page.arena);
    return err;
}
