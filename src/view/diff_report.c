#include "view/diff_report.h"

#include "view/json/document.h"
#include "view/text/terminal.h"

static const struct {
    const char *key, *heading;
} lists[PK_NCHANGES] = {
    [PK_STALE] = {"stale", "Stale (the hash or checksum changed)"},
    [PK_APPEARED] = {"appeared", "Appeared"},
    [PK_VANISHED] = {"vanished", "Vanished"},
    [PK_HOTTER] = {"hotter", "Hotter"},
    [PK_COLDER] = {"colder", "Colder"},
};

static void put_list(struct pk_sink *sink, const struct pk_diff *diff, size_t kind,
                     size_t max_nrows, pk_advice *advice)
{
    size_t count = diff->lists[kind].count;
    pk_putf(sink, "\n%s: %zu\n      old      new  function\n", lists[kind].heading, count);
    struct pk_demangler demangler;
    for (size_t i = 0; i < PK_MIN(count, max_nrows); i++) {
        const struct pk_changed_function *function = &diff->lists[kind].items[i];
        struct pk_text name = pk_demangle(&demangler, function->name, function->md5);
        pk_putf(sink, "  %6.2f%%  %6.2f%%  ", function->shares[0] * 100, function->shares[1] * 100);
        pk_put_visibly(sink, name);
        pk_put_byte(sink, '\n');
    }
    if (count > max_nrows)
        pk_putf(sink, "  and %zu more%s\n", count - max_nrows,
                pk_advice_for(advice, PK_CODE_LIST_IS_CUT));
}

void pk_put_diff(struct pk_sink *sink, const struct pk_pair *pair, const struct pk_diff *diff,
                 size_t max_nrows, pk_advice *advice)
{
    for (size_t side = 0; side < 2; side++)
        if (!diff->totals[side])
            pk_put_path(sink, "", pair->paths[side], " is empty: it has no counts to compare.\n");
    if (!diff->totals[0] || !diff->totals[1])
        return;
    pk_putf(sink, "Similarity: %.3f%%\nTotal count: ", pk_similarity_percent(diff));
    for (size_t side = 0; side < 2; side++) {
        pk_put_decimal(sink, diff->totals[side]);
        pk_put_path(sink, " in ", pair->paths[side], side ? "\n" : ", ");
    }
    for (size_t kind = 0; kind < PK_NCHANGES; kind++)
        if (diff->lists[kind].count)
            put_list(sink, diff, kind, max_nrows, advice);
}

static void put_json_function(struct pk_json *json, const struct pk_changed_function *function)
{
    pk_json_open(json, NULL, '{');
    pk_json_function(json, function->name, function->md5);
    pk_json_count(json, "old_count", function->counts[0]);
    pk_json_count(json, "new_count", function->counts[1]);
    pk_json_real(json, "old_share", function->shares[0]);
    pk_json_real(json, "new_share", function->shares[1]);
    pk_json_close(json, '}');
}

void pk_put_diff_as_json(struct pk_sink *sink, const struct pk_pair *pair,
                         const struct pk_diff *diff, size_t max_nrows)
{
    struct pk_json json = pk_begin_document(sink, "diff", pair->kind);
    pk_json_real(&json, "similarity", diff->similarity);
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
    pk_end_document(&json);
}
