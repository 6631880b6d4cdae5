/*
 * text.c - the text of an unsymbolized profile. Without contexts it has one group, and no title:
 *
 *     [main:3 @ parse]     or, for a binary with probes, the calls: [0x7f4 @ 0x8a2]
 *       1                  the number of ranges
 *       790-7c5:12
 *       1                  the number of branches
 *       7c5->790:11
 */
#include "gen/unsymbolized/unsymbolized.h"
#include "gen/warnings.h"
#include "io/lines.h"
#include "sample/contexts.h"

#define SAY_BAD_PROFILE "Invalid raw profile"

static uint64_t origin_of(const struct pk_unsymbolized *unsymbolized)
{
    const struct pk_binary *binary = unsymbolized->scopes->binary;
    if (!unsymbolized->options->uses_offsets)
        return 0;
    return unsymbolized->options->counts_from_first_segment ? binary->first_address
                                                            : binary->text_address;
}

static uint64_t shown(const struct pk_unsymbolized *unsymbolized, uint64_t instruction)
{
    return pk_shown_address(&unsymbolized->scopes->binary->code, (uint32_t)instruction) -
           origin_of(unsymbolized);
}

static void put_edges(const struct pk_unsymbolized *unsymbolized, struct pk_sink *sink,
                      struct pk_edge_slice edges, const char *arrow)
{
    const char *indent = unsymbolized->has_contexts ? "  " : "";
    pk_putf(sink, "%s%zu\n", indent, edges.count);
    for (const struct pk_edge *edge = edges.items; edge < edges.items + edges.count; edge++)
        pk_putf(sink, "%s%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", indent,
                shown(unsymbolized, edge->from), arrow, shown(unsymbolized, edge->to), edge->count);
}

struct titled_group {
    const char *title;
    struct pk_group_walk edges;
};

static const char *title_of(const struct pk_unsymbolized *unsymbolized, uint32_t group,
                            struct pk_sink *text, struct pk_arena *arena)
{
    text->used = 0;
    pk_frame_list calls = {0};
    bool ok = unsymbolized->contexts.count || pk_list_calls(&unsymbolized->stacks, group, &calls);
    for (size_t i = 0; i < calls.count; i++)
        pk_putf(text, "%s0x%" PRIx64, i ? " @ " : "", shown(unsymbolized, calls.items[i]));
    free(calls.items);
    if (group && unsymbolized->contexts.count)
        pk_put_context(text, unsymbolized->profile->functions,
                       unsymbolized->contexts.items[group - 1]);
    pk_put_byte(text, '\0');
    return ok && !text->errnum ? pk_arena_copy(arena, text->buffer, text->used, 1) : NULL;
}

static int compare_titles(const void *a, const void *b)
{
    return strcmp(((const struct titled_group *)a)->title, ((const struct titled_group *)b)->title);
}

struct pk_error *pk_unsymbolized_write(const struct pk_unsymbolized *unsymbolized,
                                       struct pk_sink *sink)
{
    PK_VEC(struct titled_group) groups = {0};
    struct pk_sink text = PK_MEMORY_SINK;
    struct pk_arena arena = {0};
    bool ok = true;
    struct titled_group group = {.edges = pk_groups_of(unsymbolized, 0, SIZE_MAX)};
    while (ok && pk_next_group(&group.edges)) {
        group.title = title_of(unsymbolized, group.edges.number, &text, &arena);
        ok = group.title && PK_VEC_PUSH(&groups, group);
    }
    if (!groups.count && !unsymbolized->has_contexts)
        pk_put_string(sink, "0\n0\n"); /* its one group is there even if it is empty */
    if (ok && groups.count)
        qsort(groups.items, groups.count, sizeof *groups.items, compare_titles);
    for (size_t i = 0; ok && i < groups.count; i++) {
        if (unsymbolized->has_contexts)
            pk_putf(sink, "[%s]\n", groups.items[i].title);
        put_edges(unsymbolized, sink, groups.items[i].edges.ranges, "-");
        put_edges(unsymbolized, sink, groups.items[i].edges.branches, "->");
    }
    free(groups.items);
    pk_sink_free(&text);
    pk_arena_free(&arena);
    return ok ? NULL : pk_error_nomem();
}

struct reader {
    struct pk_unsymbolized *unsymbolized;
    struct pk_lines lines;
    struct pk_edge_table ranges, branches;
};

static void fail(struct reader *r, const char *cause)
{
    struct pk_lines *lines = &r->lines;
    if (!lines->err && lines->line.length)
        lines->err = pk_errorf(PK_ERR_MALFORMED, SAY_BAD_PROFILE " at line %zu: %.*s (%s: %s)",
                               lines->number, PK_TEXT_EXCERPT(lines->line), lines->path, cause);
    else if (!lines->err)
        lines->err = pk_errorf(PK_ERR_TRUNCATED, SAY_BAD_PROFILE "! %s ends after line %zu, but %s",
                               lines->path, lines->number, cause);
    lines->line.length = 0;
}

static uint32_t read_frames(struct reader *r, struct pk_text text)
{
    struct pk_sample_profile *profile = r->unsymbolized->profile;
    struct pk_node *node = &profile->root;
    size_t depth = 0;
    for (uint64_t call = 0, next_call; node && text.length; call = next_call) {
        if (++depth + 1 == PK_MAX_DEPTH) {
            fail(r, "a context has 9998 frames at most");
            return 0;
        }
        struct pk_name *name =
            pk_intern(r->unsymbolized->scopes->binary->namers[0], pk_take_frame(&text, &next_call));
        uint64_t function = pk_functions_enter(profile->functions, name);
        node = function ? pk_callee(node, call, function, &profile->arena) : NULL;
    }
    if (node && !node->index && PK_VEC_PUSH(&r->unsymbolized->contexts, node)) {
        node->index = (uint32_t)r->unsymbolized->contexts.count;
        node->samples.exist = true;
    }
    uint32_t group = node ? node->index : 0;
    pk_lines_allocated(&r->lines, group);
    return group;
}

static uint32_t read_calls(struct reader *r, struct pk_text text)
{
    uint32_t stack = 0;
    do {
        uint64_t address;
        if (!pk_take_prefix(&text, "0x") || !pk_take_hex(&text, &address))
            break;
        uint32_t call = pk_instruction_at(&r->unsymbolized->scopes->binary->code,
                                          address + origin_of(r->unsymbolized));
        stack = call ? pk_push_call(&r->unsymbolized->stacks, stack, call) : 0;
        pk_lines_allocated(&r->lines, !r->unsymbolized->stacks.numbers.out_of_memory);
        if (!text.length)
            return stack;
    } while (pk_take_prefix(&text, " @ "));
    fail(r, "a binary with probes needs contexts like [0x7f4 @ 0x8a2]");
    pk_error_coded(r->lines.err, PK_CODE_NEEDS_LINES);
    return 0;
}

static uint32_t read_context(struct reader *r, struct pk_text text)
{
    if (text.data[text.length - 1] != ']') {
        fail(r, "a context ends with ]");
        return 0;
    }
    text = (struct pk_text){text.data + 1, text.length - 2};
    if (!text.length)
        return 0;
    bool has_probes = r->unsymbolized->scopes->binary->probes_object;
    if (!has_probes && pk_take_prefix(&(struct pk_text){text.data, text.length}, "0x"))
        fail(r, "contexts of addresses need a binary with probes");
    return has_probes ? read_calls(r, text) : read_frames(r, text);
}

/* A range may start or end between instructions. */
static void add_edge(struct reader *r, uint32_t group, bool is_branch, uint64_t from, uint64_t to,
                     uint64_t count)
{
    const struct pk_code *code = &r->unsymbolized->scopes->binary->code;
    struct pk_span span = pk_span_of(code, from, pk_saturating_sum(to, 1));
    if (is_branch && pk_instruction_at(code, to))
        pk_edge_add(&r->branches, group, pk_instruction_at(code, from), span.end - 1, count);
    else if (!is_branch && from > to)
        fail(r, "a range cannot end before it starts");
    else if (!is_branch && span.first < span.end)
        pk_edge_add(&r->ranges, group, span.first, span.end - 1, count);
}

static void read_edges(struct reader *r, uint32_t group, bool is_branch)
{
    uint64_t nedges = 0;
    if (!pk_parse_decimal(pk_text_trim(r->lines.line), &nedges))
        fail(r, is_branch ? "the number of branches is due" : "the number of ranges is due");
    for (pk_lines_advance(&r->lines); nedges-- && !r->lines.err; pk_lines_advance(&r->lines)) {
        struct pk_text text = pk_text_trim(r->lines.line);
        uint64_t from;
        uint64_t to;
        uint64_t count;
        if (pk_take_hex(&text, &from) && pk_take_prefix(&text, is_branch ? "->" : "-") &&
            pk_take_hex(&text, &to) && pk_take_char(&text, ':') && pk_parse_decimal(text, &count))
            add_edge(r, group, is_branch, from + origin_of(r->unsymbolized),
                     to + origin_of(r->unsymbolized), count);
        else
            fail(r,
                 is_branch ? "a branch like 7c5->790:11 is due" : "a range like 790-7c5:12 is due");
    }
}

struct pk_error *pk_unsymbolized_read(struct pk_unsymbolized *unsymbolized,
                                      const char *const *paths, size_t npaths)
{
    struct reader r = {unsymbolized};
    bool is_first = true;
    for (size_t i = 0; i < npaths && !r.lines.err; i++) {
        struct pk_file file;
        if ((r.lines.err = pk_file_open(&file, paths[i])))
            break;
        for (r.lines = pk_lines_of(&file); r.lines.line.length; is_first = false) {
            struct pk_text text = pk_text_trim(r.lines.line);
            if (!is_first && unsymbolized->has_contexts != pk_text_starts(text, '['))
                fail(&r, "counts with and without contexts do not mix");
            unsymbolized->has_contexts = pk_text_starts(text, '[');
            uint32_t group = unsymbolized->has_contexts ? read_context(&r, text) : 0;
            if (unsymbolized->has_contexts)
                pk_lines_advance(&r.lines);
            read_edges(&r, group, false);
            read_edges(&r, group, true);
        }
        pk_file_close(&file);
    }
    pk_lines_allocated(&r.lines, pk_edges_finish(&r.ranges, &unsymbolized->ranges));
    pk_lines_allocated(&r.lines, pk_edges_finish(&r.branches, &unsymbolized->branches));
    return r.lines.err;
}
