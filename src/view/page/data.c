/*
 * data.c - the outline as the page takes it: tables with an array for each column.
 *
 * A function is a row number. Each table keeps its hottest rows up to a limit, so that any profile
 * gives a page that opens at once, and says how many it left out.
 */
#include "analysis/outline/callers.h"
#include "analysis/outline/sources.h"
#include "base/piles.h"
#include "view/hot/diff.h"
#include "view/hot/heading.h"
#include "view/hot/labels.h"
#include "view/page/page.h"
#include "view/text/json_lists.h"

enum { MAX_NFUNCTIONS = 50000, MAX_NBRANCHES = 300000, MAX_NLINES = 600000, NSIDES = 2 };

enum { BRANCHES_PER_RANGE = 4096 };

struct row {
    struct pk_outline_function *sides[NSIDES]; /* the base comes second; either may be NULL */
};

struct page {
    struct pk_json *json;
    struct pk_outline *outlines[NSIDES];
    unsigned nthreads;
    PK_VEC(struct row) rows;
    uint32_t *references[NSIDES]; /* by function: the number of its row plus 1, or 0 for none */
    size_t nleft_out, nidle_left_out;
    struct pk_arena arena;
    bool out_of_memory;
};

/* The function gains a row if it has none. It is 0 for no function, or if memory runs out. */
static uint32_t reference_to(struct page *page, uint64_t md5)
{
    struct row row = {0};
    for (size_t side = 0; md5 && side < NSIDES && page->outlines[side]; side++) {
        row.sides[side] = pk_outline_find(page->outlines[side], md5);
        if (row.sides[side] && page->references[side][row.sides[side]->number])
            return page->references[side][row.sides[side]->number];
    }
    if (!row.sides[0] && !row.sides[1])
        return 0;
    if (!PK_VEC_PUSH(&page->rows, row)) {
        page->out_of_memory = true;
        return 0;
    }
    for (size_t side = 0; side < NSIDES; side++)
        if (row.sides[side])
            page->references[side][row.sides[side]->number] = (uint32_t)page->rows.count;
    return (uint32_t)page->rows.count;
}

static void put_list(struct page *page, const char *key, struct pk_json_list list)
{
    page->out_of_memory =
        page->out_of_memory || !pk_put_json_list(page->json, key, list, page->nthreads);
}

static void add_hottest(struct page *page, size_t side)
{
    const struct pk_outline *outline = page->outlines[side];
    struct pk_keyed *ranked = pk_rank_functions(outline, PK_BY_INCLUSIVE);
    page->out_of_memory |= !ranked;
    for (size_t i = 0; ranked && i < outline->functions.count; i++) {
        const struct pk_outline_function *function = ranked[i].pointer;
        if (function->total && i < MAX_NFUNCTIONS)
            reference_to(page, function->md5);
        else if (function->total && !side)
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
        if (function->total || page->references[0][i])
            continue;
        if (nadded++ < MAX_NFUNCTIONS)
            reference_to(page, function->md5);
        else
            page->nidle_left_out++;
    }
}

/* A number where JavaScript can hold it, since that is shorter. */
static void put_count(struct pk_json *json, uint64_t count)
{
    (count >> 53 ? pk_json_count : pk_json_number)(json, NULL, count);
}

/* The function gains a row if it has none. */
static void put_reference(struct page *page, uint64_t md5)
{
    pk_json_number(page->json, NULL, reference_to(page, md5));
}

/* A SITE is three numbers: those of struct pk_source_place, with the discriminator between them. */
static void put_site(struct pk_json *json, const struct page *page,
                     const struct pk_outline_function *function, uint64_t location)
{
    struct pk_source_place place = {0};
    if (function)
        place = pk_source_place_of(pk_site_kind_of(page->outlines[0]), function, location);
    pk_json_integer(json, NULL, place.number);
    pk_json_number(json, NULL, function ? pk_discriminator_of(location) : 0);
    pk_json_integer(json, NULL, place.is_known ? (int64_t)place.line : -1);
}

static uint32_t reference_to_target(const struct page *page, uint64_t md5)
{
    return md5 ? page->references[0][pk_outline_find(page->outlines[0], md5)->number] : 0;
}

static bool has_row(const void *page, uint64_t md5)
{
    return reference_to_target(page, md5) != 0;
}

static bool add_row(void *page, uint64_t md5)
{
    return reference_to(page, md5) != 0;
}

/* Each function's are [SITE, TARGET, COUNT, ...]. */
static void put_lines_of_row(struct pk_json *json, const void *context, size_t row)
{
    const struct page *page = context;
    const struct pk_outline_function *function = page->rows.items[row].sides[0];
    pk_json_open(json, NULL, '[');
    for (size_t i = 0; function && i < function->lines.count; i++) {
        struct pk_count line = function->lines.items[i];
        put_site(json, page, function, line.location);
        pk_json_number(json, NULL, reference_to_target(page, line.function));
        put_count(json, line.count);
    }
    pk_json_close(json, ']');
}

static void put_lines(struct page *page)
{
    PK_VEC(struct pk_outline_function *) listed = {0};
    size_t nrows = 0;
    bool ok = true;
    for (size_t nlines = 0; ok && nrows < page->rows.count && nlines < MAX_NLINES; nrows++) {
        struct pk_outline_function *function = page->rows.items[nrows].sides[0];
        if (!function)
            continue;
        ok =
            pk_outline_list_counters(page->outlines[0], function) && PK_VEC_PUSH(&listed, function);
        nlines += function->lines.count;
    }
    const struct pk_target_visitor visitor = {.is_known = has_row, .add = add_row, .context = page};
    page->out_of_memory |=
        !ok || !pk_add_new_targets(listed.items, listed.count, page->nthreads, visitor);
    free((void *)listed.items);
    put_list(page, "lines",
             (struct pk_json_list){
                 .count = nrows, .items_per_piece = 64, .put = put_lines_of_row, .context = page});
}

struct callers_table {
    const uint32_t *references;
    const struct pk_callers *lists;
    struct pk_keyed *callees; /* the numbers of the functions that are listed */
};

/* Each list is [FUNCTION, COUNT, CALLER, COUNT, ...], where the first count has no caller. */
static void put_callers_of(struct pk_json *json, const void *context, size_t item)
{
    const struct callers_table *table = context;
    const struct pk_callers *list = &table->lists[table->callees[item].number];
    pk_json_open(json, NULL, '[');
    pk_json_number(json, NULL, table->references[table->callees[item].number]);
    put_count(json, list->uncalled);
    for (size_t i = 0; i < list->count; i++) {
        pk_json_number(json, NULL, table->references[list->items[i].function]);
        put_count(json, list->items[i].count);
    }
    pk_json_close(json, ']');
}

/* They come from the whole tree, of which the page may have only a part. */
static void put_callers(struct page *page)
{
    const struct pk_outline *outline = page->outlines[0];
    size_t count = outline->functions.count;
    struct pk_arena arena = {0};
    struct callers_table table = {.references = page->references[0],
                                  .lists = pk_find_direct_callers(outline, &arena),
                                  .callees = pk_arena_array(&arena, count, sizeof *table.callees)};
    for (size_t i = 0; table.callees && i < count; i++)
        table.callees[i] =
            (struct pk_keyed){.key = ~outline->functions.items[i]->total, .number = i};
    bool ok =
        table.lists && table.callees && pk_sort_keyed_on(page->nthreads, table.callees, count);
    size_t nlisted = 0;
    for (size_t i = 0, ncallers = 0;
         ok && i < count && ~table.callees[i].key && ncallers < MAX_NLINES; i++) {
        if (!table.references[table.callees[i].number])
            continue;
        const struct pk_callers *list = &table.lists[table.callees[i].number];
        for (size_t j = 0; j < list->count; j++, ncallers++)
            if (!table.references[list->items[j].function])
                reference_to(page, outline->functions.items[list->items[j].function]->md5);
        table.callees[nlisted++] = table.callees[i];
    }
    page->out_of_memory |= !ok;
    put_list(
        page, "callers",
        (struct pk_json_list){
            .count = nlisted, .items_per_piece = 128, .put = put_callers_of, .context = &table});
    pk_arena_free(&arena);
}

struct tree_table {
    const struct page *page;
    const struct pk_call_tree *tree;
    const uint32_t *references;
    struct pk_keyed *hottest; /* the numbers of the branches, and then of those that are written */
    struct link {
        uint32_t parent;
        uint32_t place; /* among those that are written, from 1; or 0 */
        bool has_row;
    } *links; /* by branch */
};

static struct pk_error *read_branches(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct tree_table *table = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_branch *branch = table->tree->branches.items[i];
        table->hottest[i] = (struct pk_keyed){.key = ~branch->total.count, .number = i};
        table->links[i] = (struct link){0};
        if (i)
            table->links[i] = (struct link){.parent = branch->parent->number,
                                            .has_row = table->references[branch->function->number]};
    }
    return NULL;
}

/* Each branch is PARENT, FUNCTION, INLINED, SITE, SELF, TOTAL. The root is 0. */
static void put_branch(struct pk_json *json, const void *context, size_t item)
{
    const struct tree_table *table = context;
    struct pk_branch *const *branches = table->tree->branches.items;
    const struct pk_branch *branch = branches[table->hottest[item].number];
    pk_prefetch(branches[table->hottest[PK_MIN(item + 4, table->tree->branches.count - 1)].number],
                sizeof *branch);
    pk_json_number(json, NULL, table->links[table->links[branch->number].parent].place);
    pk_json_number(json, NULL, table->references[branch->function->number] - 1);
    pk_json_number(json, NULL, branch->is_inlined);
    put_site(json, table->page, branch->parent->function, branch->site);
    pk_json_number(json, NULL, branch->self.count);
    pk_json_number(json, NULL, branch->total.count);
}

/* nfolded is how many branches the tree lacks already. */
static void put_branches(struct page *page, size_t side, const struct pk_call_tree *tree,
                         size_t nfolded)
{
    size_t count = tree->branches.count;
    struct tree_table table = {.page = page,
                               .tree = tree,
                               .references = page->references[side],
                               .hottest = calloc(count, sizeof *table.hottest),
                               .links = calloc(count, sizeof *table.links)};
    bool ok = table.hottest && table.links;
    if (ok)
        pk_for_ranges(page->nthreads, count, BRANCHES_PER_RANGE, read_branches, &table);
    ok = ok && pk_sort_keyed_on(page->nthreads, table.hottest, count);
    uint32_t nwritten = 0;
    for (size_t i = 1; ok && i < count && ~table.hottest[i].key; i++) {
        struct link *link = &table.links[table.hottest[i].number];
        if (!link->has_row || nwritten == MAX_NBRANCHES ||
            (link->parent && !table.links[link->parent].place)) {
            nfolded++;
            continue;
        }
        table.hottest[nwritten++] = table.hottest[i];
        link->place = nwritten;
    }
    page->out_of_memory |= !ok;
    put_list(page, "branches",
             (struct pk_json_list){
                 .count = nwritten, .items_per_piece = 1024, .put = put_branch, .context = &table});
    pk_json_number(page->json, "left_out", nfolded);
    free(table.hottest);
    free(table.links);
}

/* Counters need a branch only for each function that has a row. */
static void put_tree(struct page *page, const char *key, size_t side)
{
    const struct pk_outline *outline = page->outlines[side];
    const struct pk_call_tree *tree = &outline->tree;
    struct pk_call_tree flat = {0};
    size_t nfolded = 0;
    bool ok = true;
    if (outline->kind == PK_KIND_INSTR) {
        ok = pk_call_tree_start(&flat) != NULL;
        for (size_t i = 0; ok && i < outline->functions.count; i++) {
            if (page->references[side][i])
                ok = pk_add_lone_branch(&flat, outline->functions.items[i]);
            else
                nfolded += outline->functions.items[i]->total > 0;
        }
        if (ok)
            flat.branches.items[0]->total = pk_outline_total(outline);
        tree = &flat;
    }
    page->out_of_memory |= !ok;
    pk_json_open(page->json, key, '{');
    if (ok)
        put_branches(page, side, tree, nfolded);
    pk_json_close(page->json, '}');
    pk_call_tree_free(&flat);
}

static const struct pk_outline_function *any_side(const struct row *row)
{
    return row->sides[0] && (row->sides[0]->name || !row->sides[1]) ? row->sides[0] : row->sides[1];
}

static bool has_run(const struct row *row)
{
    return (row->sides[0] && row->sides[0]->total) || (row->sides[1] && row->sides[1]->total);
}

/* Functions that never ran must not change the hints of the others, which top gives too. */
struct names_table {
    const struct row *rows;
    struct pk_labels labels, of_idle;
};

/* Each is [MD5, WHOLE, SCOPE, OWN NAME, HINT, MANGLED]. An empty whole is the brief name. */
static void put_name(struct pk_json *json, const void *context, size_t row)
{
    const struct names_table *table = context;
    const struct pk_outline_function *function = any_side(&table->rows[row]);
    const struct pk_label *label =
        pk_label_for(has_run(&table->rows[row]) ? &table->labels : &table->of_idle, function);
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

static void put_names(struct page *page)
{
    struct names_table table = {.rows = page->rows.items,
                                .labels.nthreads = page->nthreads,
                                .of_idle.nthreads = page->nthreads};
    for (size_t i = 0; i < page->rows.count; i++)
        pk_labels_add(has_run(&table.rows[i]) ? &table.labels : &table.of_idle,
                      any_side(&table.rows[i]));
    if (table.of_idle.list.count)
        pk_labels_add_rivals(&table.of_idle, page->outlines[0]);
    page->out_of_memory |= !pk_labels_settle(&table.labels) || !pk_labels_settle(&table.of_idle);
    put_list(
        page, "names",
        (struct pk_json_list){
            .count = page->rows.count, .items_per_piece = 128, .put = put_name, .context = &table});
    pk_labels_free(&table.labels);
    pk_labels_free(&table.of_idle);
}

/* Each file is [PATH, FUNCTION, FIRST LINE, ...], with the functions that it has. */
static void put_files(struct page *page)
{
    struct pk_json *json = page->json;
    struct pk_keyed *placed = pk_arena_array(&page->arena, page->rows.count, sizeof *placed);
    size_t count = 0;
    for (size_t i = 0; placed && i < page->rows.count; i++) {
        const struct pk_outline_function *function = page->rows.items[i].sides[0];
        if (function && pk_file_of(function))
            placed[count++] = (struct pk_keyed){.key = pk_file_of(function)->md5, .number = i};
    }
    page->out_of_memory |= !placed || !pk_sort_keyed(placed, count);
    pk_json_open(json, "files", '[');
    for (size_t i = 0; i < count; i++) {
        const struct pk_outline_function *function = page->rows.items[placed[i].number].sides[0];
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
        const struct pk_outline_function *function = page->rows.items[i].sides[0];
        pk_json_number(page->json, NULL,
                       function ? 1U + function->is_profiled + function->is_marked : 0);
    }
    pk_json_close(page->json, ']');
}

enum column { SELF, INCLUSIVE, ENTRIES, ALLOCATIONS, LIFETIMES };

struct column_table {
    const struct row *rows;
    size_t side;
    enum column column;
};

static void put_figure(struct pk_json *json, const void *context, size_t row)
{
    const struct column_table *table = context;
    const struct pk_outline_function *function = table->rows[row].sides[table->side];
    if (!function) {
        put_count(json, 0);
        return;
    }
    struct pk_cost self = pk_self_cost(function);
    const uint64_t figures[] = {[SELF] = self.count,
                                [INCLUSIVE] = function->total,
                                [ENTRIES] = function->nentries,
                                [ALLOCATIONS] = self.nallocations,
                                [LIFETIMES] = self.lifetime};
    put_count(json, figures[table->column]);
}

static void put_column(struct page *page, const char *key, size_t side, enum column column)
{
    const struct column_table table = {.rows = page->rows.items, .side = side, .column = column};
    put_list(page, key,
             (struct pk_json_list){.count = page->rows.count,
                                   .items_per_piece = 4096,
                                   .put = put_figure,
                                   .context = &table});
}

static void put_figures(struct page *page)
{
    const struct pk_outline *outline = page->outlines[0];
    put_column(page, "self", 0, SELF);
    put_column(page, "inclusive", 0, INCLUSIVE);
    if (outline->has_entries)
        put_column(page, "entries", 0, ENTRIES);
    if (outline->kind == PK_KIND_HEAP) {
        put_column(page, "allocations", 0, ALLOCATIONS);
        put_column(page, "lifetimes", 0, LIFETIMES);
    }
    if (page->outlines[1])
        put_column(page, "base_self", 1, SELF);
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
    struct page page = {.json = json,
                        .outlines = {shown.outline, base.outline},
                        .nthreads = pk_outline_nthreads(shown.outline)};
    size_t count = shown.outline->functions.count;
    page.references[0] = pk_arena_zeros(
        &page.arena, count + (base.outline ? base.outline->functions.count : 0), sizeof(uint32_t));
    if (!page.references[0])
        return pk_error_nomem();
    page.references[1] = page.references[0] + count;
    pk_json_open(json, NULL, '{');
    pk_json_word(json, "kind", pk_kind_word(shown.outline->kind));
    pk_json_heading(json, "profile", shown.outline, shown.title);
    put_curve(&page, "curve", shown.outline);
    add_hottest(&page, 0);
    if (base.outline) {
        pk_json_heading(json, "base", base.outline, base.title);
        put_curve(&page, "base_curve", base.outline);
        add_hottest(&page, 1);
        put_tree(&page, "base_tree", 1);
    }
    put_tree(&page, "tree", 0);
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
    free(page.rows.items);
    pk_arena_free(&page.arena);
    return err;
}
