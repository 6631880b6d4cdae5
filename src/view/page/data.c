/*
 * data.c - the outline as the page takes it: tables with an array for each column.
 *
 * A function is a row number. Each table keeps its hottest rows up to a limit, so that any profile
 * gives a page that opens at once, and says how many it left out.
 */
#include "analysis/outline/sources.h"
#include "view/hot/diff.h"
#include "view/hot/heading.h"
#include "view/hot/labels.h"
#include "view/page/page.h"

enum { MAX_NFUNCTIONS = 50000, MAX_NBRANCHES = 300000, MAX_NLINES = 600000, NSIDES = 2 };

struct row {
    const struct pk_outline_function *sides[NSIDES]; /* the base comes second; either may be NULL */
    uint32_t number;
};

struct page {
    struct pk_json *json;
    struct pk_outline *outlines[NSIDES];
    PK_VEC(struct row *) rows;
    struct pk_map rows_by_md5;
    size_t nleft_out, nidle_left_out;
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

/* They get rows last, so that the tables of lines and callers need no room for them. */
static void add_idle(struct page *page)
{
    const struct pk_outline *outline = page->outlines[0];
    for (size_t i = 0, nadded = 0; i < outline->functions.count; i++) {
        const struct pk_outline_function *function = outline->functions.items[i];
        if (function->total.count || find_row(page, function->md5))
            continue;
        if (nadded++ < MAX_NFUNCTIONS)
            row_for(page, function->md5);
        else
            page->nidle_left_out++;
    }
}

/* A number where JavaScript can hold it, since that is shorter. */
static void put_count(struct pk_json *json, uint64_t count)
{
    (count >> 53 ? pk_json_count : pk_json_number)(json, NULL, count);
}

/* The row's number plus 1, or 0 for none. The function gains a row if it has none. */
static void put_reference(struct page *page, uint64_t md5)
{
    const struct row *row = md5 ? row_for(page, md5) : NULL;
    pk_json_number(page->json, NULL, row ? row->number + 1 : 0);
}

/* A SITE is three numbers: those of struct pk_source_place, with the discriminator between them. */
static void put_site(const struct page *page, const struct pk_outline_function *function,
                     uint64_t location)
{
    struct pk_source_place place = {0};
    if (function)
        place = pk_source_place_of(pk_site_kind_of(page->outlines[0]), function, location);
    pk_json_integer(page->json, NULL, place.number);
    pk_json_number(page->json, NULL, function ? pk_discriminator_of(location) : 0);
    pk_json_integer(page->json, NULL, place.is_known ? (int64_t)place.line : -1);
}

/* Each function's are [SITE, TARGET, COUNT, ...]. */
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
            put_site(page, function, line.location);
            put_reference(page, line.function);
            put_count(json, line.count);
        }
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
}

/*
 * Each list is [FUNCTION, COUNT, CALLER, COUNT, ...], where the first count has no caller. They
 * come from the whole tree, of which the page may have only a part.
 */
static void put_callers(struct page *page)
{
    const struct pk_outline *outline = page->outlines[0];
    struct pk_json *json = page->json;
    struct pk_call_tree callers = {0};
    page->out_of_memory =
        page->out_of_memory ||
        !pk_find_direct_callers(&outline->tree, outline->functions.count, &callers);
    const struct pk_branch *callee =
        page->out_of_memory ? NULL : callers.branches.items[0]->first_child;
    size_t ncallers = 0;
    pk_json_open(json, "callers", '[');
    for (; callee && callee->total.count && ncallers < MAX_NLINES; callee = callee->next_sibling) {
        if (!find_row(page, callee->function->md5))
            continue;
        pk_json_open(json, NULL, '[');
        put_reference(page, callee->function->md5);
        put_count(json, callee->self.count);
        for (const struct pk_branch *caller = callee->first_child; caller && caller->total.count;
             caller = caller->next_sibling, ncallers++) {
            put_reference(page, caller->function->md5);
            put_count(json, caller->total.count);
        }
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
    pk_call_tree_free(&callers);
}

/* Each branch is PARENT, FUNCTION, INLINED, SITE, SELF, TOTAL. The root is 0. */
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
        pk_json_number(json, NULL, parent);
        pk_json_number(json, NULL, row->number);
        pk_json_number(json, NULL, branch->is_inlined);
        put_site(page, branch->parent->function, branch->site);
        pk_json_number(json, NULL, branch->self.count);
        pk_json_number(json, NULL, branch->total.count);
    }
    pk_json_close(json, ']');
    pk_json_number(json, "left_out", nfolded);
    pk_json_close(json, '}');
}

static const struct pk_outline_function *any_side(const struct row *row)
{
    return row->sides[0] && (row->sides[0]->name || !row->sides[1]) ? row->sides[0] : row->sides[1];
}

static bool has_run(const struct row *row)
{
    return (row->sides[0] && row->sides[0]->total.count) ||
           (row->sides[1] && row->sides[1]->total.count);
}

/* Each is [MD5, WHOLE, SCOPE, OWN NAME, HINT, MANGLED]. An empty whole is the brief name. */
static void put_names(struct page *page)
{
    struct pk_json *json = page->json;
    /* Functions that never ran must not change the hints of the others, which top gives too. */
    struct pk_labels labels = {0};
    struct pk_labels of_idle = {0};
    for (size_t i = 0; i < page->rows.count; i++) {
        pk_labels_add(has_run(page->rows.items[i]) ? &labels : &of_idle,
                      any_side(page->rows.items[i]));
    }
    if (of_idle.list.count)
        pk_labels_add_rivals(&of_idle, page->outlines[0]);
    page->out_of_memory |= !pk_labels_settle(&labels) || !pk_labels_settle(&of_idle);
    pk_json_open(json, "names", '[');
    for (size_t i = 0; !page->out_of_memory && i < page->rows.count; i++) {
        const struct pk_outline_function *function = any_side(page->rows.items[i]);
        const struct pk_label *label =
            pk_label_for(has_run(page->rows.items[i]) ? &labels : &of_idle, function);
        bool is_mangled = function->name && !pk_text_is(label->whole, function->name->text);
        pk_json_open(json, NULL, '[');
        pk_json_hash(json, NULL, function->md5);
        pk_json_string(json, NULL,
                       pk_text_is(label->whole, label->brief.data) ? pk_text_of("") : label->whole);
        pk_json_string(json, NULL, (struct pk_text){label->brief.data, label->scope_length});
        pk_json_string(json, NULL, pk_text_from(label->brief, label->scope_length));
        pk_json_string(json, NULL, label->hint);
        pk_json_string(json, NULL, is_mangled ? pk_name_text(function->name) : pk_text_of(""));
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
    pk_labels_free(&labels);
    pk_labels_free(&of_idle);
}

/* Each file is [PATH, FUNCTION, FIRST LINE, ...], with the functions that it has. */
static void put_files(struct page *page)
{
    struct pk_json *json = page->json;
    struct pk_keyed *placed = pk_arena_array(&page->arena, page->rows.count, sizeof *placed);
    size_t count = 0;
    for (size_t i = 0; placed && i < page->rows.count; i++) {
        const struct pk_outline_function *function = page->rows.items[i]->sides[0];
        if (function && pk_file_of(function))
            placed[count++] = (struct pk_keyed){.key = pk_file_of(function)->md5, .number = i};
    }
    page->out_of_memory |= !placed || !pk_sort_keyed(placed, count);
    pk_json_open(json, "files", '[');
    for (size_t i = 0; i < count; i++) {
        const struct pk_outline_function *function = page->rows.items[placed[i].number]->sides[0];
        if (!i || placed[i].key != placed[i - 1].key) {
            pk_json_open(json, NULL, '[');
            pk_json_string(json, NULL, pk_name_text(pk_file_of(function)));
        }
        put_reference(page, function->md5);
        pk_json_number(json, NULL, function->source->first_line);
        if (i + 1 == count || placed[i].key != placed[i + 1].key)
            pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
}

/* Why each function would have no count: 0 absent, 1 only named, 2 never ran, 3 marked hot. */
static void put_presence(const struct page *page)
{
    pk_json_open(page->json, "presence", '[');
    for (size_t i = 0; i < page->rows.count; i++) {
        const struct pk_outline_function *function = page->rows.items[i]->sides[0];
        pk_json_number(page->json, NULL,
                       function ? 1U + function->is_profiled + function->is_marked : 0);
    }
    pk_json_close(page->json, ']');
}

static void put_column(const struct page *page, const char *key, size_t side, size_t offset)
{
    pk_json_open(page->json, key, '[');
    for (size_t i = 0; i < page->rows.count; i++) {
        const char *function = (const char *)page->rows.items[i]->sides[side];
        uint64_t count = 0;
        if (function)
            memcpy(&count, function + offset, sizeof count);
        put_count(page->json, count);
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
    if (page->outlines[1])
        put_column(page, "base_self", 1, offsetof(struct pk_outline_function, self.count));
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

/* The lists are the diff's own. Each has its length, and its first functions, which gain rows. */
static struct pk_error *put_comparison(struct page *page, struct pk_page_side shown,
                                       struct pk_page_side base)
{
    if (!pk_outline_total(base.outline).count || !pk_outline_total(shown.outline).count)
        return NULL;
    struct pk_json *json = page->json;
    struct pk_diff diff;
    struct pk_error *err = pk_diff_outlines(
        (const struct pk_outline *[]){base.outline, shown.outline},
        (const char *[]){base.title, shown.title}, base.fit ? base.fit->fit : NULL, &diff);
    pk_json_real(json, "similarity", diff.similarity);
    pk_json_open(json, "changes", '{');
    for (enum pk_difference_kind kind = PK_STALE; kind <= PK_COLDER; kind++) {
        if (kind == PK_STALE && !diff.can_be_stale)
            continue;
        pk_json_open(json, pk_change_word(kind), '{');
        pk_json_number(json, "length", diff.lists[kind].count);
        pk_json_open(json, "functions", '[');
        for (size_t i = 0; i < PK_MIN(diff.lists[kind].count, MAX_NFUNCTIONS); i++)
            put_reference(page, diff.lists[kind].items[i].md5);
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
    pk_json_close(json, '}');
    pk_json_open(json, "suffixes", '[');
    for (size_t i = 0; i < PK_MIN(diff.suffixes.count, MAX_NFUNCTIONS); i++) {
        pk_json_open(json, NULL, '[');
        for (size_t side = 0; side < NSIDES; side++)
            put_reference(page, diff.suffixes.items[i].sides[side]->md5);
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
    pk_diff_free(&diff);
    return err;
}

/* Each cause is a list of [FUNCTION, COUNT]. */
static void put_fit(struct page *page, const struct pk_fit_report *report)
{
    struct pk_json *json = page->json;
    const struct pk_fit *fit = report->fit;
    pk_json_open(json, "fit", '{');
    pk_json_word(json, "profile", report->profile);
    pk_json_word(json, "binary", report->binaries[0]);
    pk_json_number(json, "other_binaries", report->nbinaries - 1);
    pk_json_real(json, "percent", pk_fit_percent(fit));
    pk_json_count(json, "total", fit->total);
    pk_json_open(json, "causes", '{');
    for (enum pk_stale_cause cause = PK_GONE; cause <= PK_OTHER_HASH; cause++) {
        pk_json_open(json, pk_cause_word(cause), '{');
        pk_json_count(json, "lost", fit->lost_by[cause]);
        pk_json_open(json, "functions", '[');
        for (size_t i = 0; i < PK_MIN(fit->losses.count, MAX_NFUNCTIONS); i++) {
            if (fit->losses.items[i].cause != cause)
                continue;
            pk_json_open(json, NULL, '[');
            put_reference(page, fit->losses.items[i].function->md5);
            put_count(json, fit->losses.items[i].count);
            pk_json_close(json, ']');
        }
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
    pk_json_close(json, '}');
    pk_json_close(json, '}');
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
    struct pk_error *err = base.outline ? put_comparison(&page, shown, base) : NULL;
    if (shown.fit || base.fit)
        put_fit(&page, shown.fit ? shown.fit : base.fit);
    put_lines(&page);
    if (shown.outline->has_tree)
        put_callers(&page);
    add_idle(&page);
    put_names(&page);
    put_files(&page);
    put_presence(&page);
    put_figures(&page);
    pk_json_number(json, "left_out", page.nleft_out);
    pk_json_number(json, "idle_left_out", page.nidle_left_out);
    if (!err && page.out_of_memory)
        err = pk_error_nomem();
    pk_json_close(json, '}');
    free((void *)page.rows.items);
    pk_map_free(&page.rows_by_md5);
    pk_arena_free(&page.arena);
    return err;
}
