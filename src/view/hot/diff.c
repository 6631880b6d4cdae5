#include "view/hot/diff.h"

#include "view/hot/heading.h"
#include "view/hot/labels.h"

static const struct {
    const char *key, *heading;
} lists[PK_NCHANGES] = {
    [PK_STALE] = {"stale", "Stale (the hash or checksum changed)"},
    [PK_APPEARED] = {"appeared", "Appeared"},
    [PK_VANISHED] = {"vanished", "Vanished"},
    [PK_HOTTER] = {"hotter", "Hotter"},
    [PK_COLDER] = {"colder", "Colder"},
};

const char *pk_change_word(enum pk_difference_kind kind)
{
    return lists[kind].key;
}

static void put_heading(struct pk_sink *sink, const char *heading, size_t count)
{
    pk_putf(sink, "\n%s: %s\n      old      new  function\n", heading, pk_with_commas(count).text);
}

static void put_row(const struct pk_terminal *terminal, const struct pk_diff *diff,
                    const struct pk_changed_function *change, uint64_t new_count,
                    const struct pk_labels *labels)
{
    enum { FIGURES_WIDTH = 20, MIN_NAME_WIDTH = 20 };
    size_t width = PK_MAX(terminal->width, FIGURES_WIDTH + MIN_NAME_WIDTH) - FIGURES_WIDTH;
    pk_putf(terminal->sink, "  %7s  %7s  ", pk_as_percent(change->counts[0], diff->totals[0]).text,
            pk_as_percent(new_count, diff->totals[1]).text);
    pk_put_label(terminal, pk_label_for(labels, change->function), width);
    pk_put_byte(terminal->sink, '\n');
}

static void put_rest(const struct pk_terminal *terminal, size_t count, size_t max_nrows)
{
    if (count > max_nrows)
        pk_putf(terminal->sink, "  and %s more%s\n", pk_with_commas(count - max_nrows).text,
                pk_advice_for(terminal->advice, PK_CODE_LIST_IS_CUT));
}

static void put_list(const struct pk_terminal *terminal, const struct pk_diff *diff, size_t kind,
                     size_t max_nrows, const struct pk_labels *labels)
{
    size_t count = diff->lists[kind].count;
    bool is_of_lines = kind == PK_STALE && diff->has_moved_lines;
    put_heading(terminal->sink, is_of_lines ? "Stale (the lines moved)" : lists[kind].heading,
                count);
    for (size_t i = 0; i < PK_MIN(count, max_nrows); i++) {
        const struct pk_changed_function *change = &diff->lists[kind].items[i];
        put_row(terminal, diff, change, change->counts[1], labels);
    }
    put_rest(terminal, count, max_nrows);
}

static void put_suffixes(const struct pk_terminal *terminal, const struct pk_diff *diff,
                         size_t max_nrows, const struct pk_labels *labels)
{
    put_heading(terminal->sink, "Vanished and appeared with another suffix", diff->suffixes.count);
    for (size_t i = 0; i < PK_MIN(diff->suffixes.count, max_nrows); i++) {
        const struct pk_suffix_change *change = &diff->suffixes.items[i];
        put_row(terminal, diff, change->sides[0], change->sides[1]->counts[1], labels);
    }
    put_rest(terminal, diff->suffixes.count, max_nrows);
    pk_put_wrapped(terminal, pk_text_of(PK_SAY_WHY_SUFFIXES_DIFFER));
}

bool pk_put_diff(const struct pk_terminal *terminal, const struct pk_pair *pair,
                 const struct pk_diff *diff, const struct pk_fit_report *fit, size_t max_nrows)
{
    struct pk_sink *sink = terminal->sink;
    for (size_t side = 0; side < 2; side++)
        if (!diff->totals[side])
            pk_put_path(sink, "", pair->paths[side], " is empty: it has no counts to compare.\n");
    if (!diff->totals[0] || !diff->totals[1])
        return true;
    pk_putf(sink, "Similarity: %.3f%%\nTotal %s: ", pk_similarity_percent(diff),
            pair->kind == PK_KIND_SAMPLE ? "weight" : "count");
    for (size_t side = 0; side < 2; side++) {
        pk_put_string(sink, pk_with_commas(diff->totals[side]).text);
        pk_put_path(sink, " in ", pair->paths[side], side ? "\n" : ", ");
    }
    struct pk_labels labels = {.nthreads = diff->outlines[0].options.nthreads};
    for (size_t kind = 0; kind < PK_NCHANGES; kind++)
        for (size_t i = 0; i < PK_MIN(diff->lists[kind].count, max_nrows); i++)
            pk_labels_add(&labels, diff->lists[kind].items[i].function);
    for (size_t i = 0; i < PK_MIN(diff->suffixes.count, max_nrows); i++)
        pk_labels_add(&labels, diff->suffixes.items[i].sides[0]->function);
    for (size_t side = 0; side < 2; side++)
        pk_labels_add_rivals(&labels, &diff->outlines[side]);
    bool ok = pk_labels_settle(&labels);
    for (size_t kind = 0; ok && kind < PK_NCHANGES; kind++)
        if (diff->lists[kind].count)
            put_list(terminal, diff, kind, max_nrows, &labels);
    if (ok && diff->suffixes.count)
        put_suffixes(terminal, diff, max_nrows, &labels);
    pk_labels_free(&labels);
    if (ok && fit)
        pk_put_byte(sink, '\n');
    return ok && (!fit || pk_put_fit(terminal, fit));
}

static void put_json_function(struct pk_json *json, const struct pk_changed_function *function)
{
    pk_json_open(json, NULL, '{');
    pk_json_function(json, function->function->name, function->md5);
    pk_json_count(json, "old_count", function->counts[0]);
    pk_json_count(json, "new_count", function->counts[1]);
    pk_json_real(json, "old_share", function->shares[0]);
    pk_json_real(json, "new_share", function->shares[1]);
    pk_json_close(json, '}');
}

void pk_put_diff_as_json(struct pk_sink *sink, const struct pk_pair *pair,
                         const struct pk_diff *diff, const struct pk_fit_report *fit,
                         size_t max_nrows)
{
    struct pk_json json = pk_begin_document(sink, "diff", pair->kind);
    pk_json_real(&json, "similarity", diff->similarity);
    pk_json_word(&json, "unit", pk_unit_of(&diff->outlines[1]));
    for (size_t side = 0; side < 2; side++) {
        pk_json_open(&json, side ? "new" : "old", '{');
        pk_json_string(&json, "path", pk_text_of(pair->paths[side]));
        pk_json_count(&json, "total", diff->totals[side]);
        pk_json_close(&json, '}');
    }
    for (size_t kind = 0; kind < PK_NCHANGES; kind++) {
        pk_json_open(&json, lists[kind].key, '[');
        for (size_t i = 0; i < PK_MIN(diff->lists[kind].count, max_nrows); i++)
            put_json_function(&json, &diff->lists[kind].items[i]);
        pk_json_close(&json, ']');
    }
    pk_json_open(&json, "suffixes", '[');
    for (size_t i = 0; i < PK_MIN(diff->suffixes.count, max_nrows); i++) {
        const struct pk_suffix_change *change = &diff->suffixes.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_string(&json, "old_name", pk_name_text(change->sides[0]->function->name));
        pk_json_string(&json, "new_name", pk_name_text(change->sides[1]->function->name));
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    if (fit)
        pk_json_fit(&json, "fit", fit);
    pk_end_document(&json);
}
