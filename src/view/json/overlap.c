#include "view/json/overlap.h"

#include <stdio.h>

#include "analysis/compare/instr_overlap.h"
#include "view/json/contents.h"

static struct pk_json begin(struct pk_sink *sink, const struct pk_pair *pair)
{
    struct pk_json json = pk_begin_document(sink, "overlap", pair->kind);
    pk_json_word(&json, "base", pair->paths[0]);
    pk_json_word(&json, "test", pair->paths[1]);
    return json;
}

static void put_sum(struct pk_json *json, const char *key, double sum)
{
    char digits[48];
    (void)snprintf(digits, sizeof digits, "%.0f", sum);
    pk_json_word(json, key, digits);
}

static void put_measures(struct pk_json *json, const struct pk_instr_overlap *overlap)
{
    static const char *const keys[PK_NMEASURES] = {"indirect_calls", "memory_sizes", "vtables",
                                                   "edges"};
    pk_json_number(json, "common", overlap->common.nentries);
    pk_json_number(json, "mismatched", overlap->mismatched.nentries);
    pk_json_number(json, "only_in_test", overlap->unique.nentries);
    for (size_t i = 0; i < PK_NMEASURES; i++) {
        pk_json_open(json, keys[i], '{');
        pk_json_real(json, "overlap", overlap->common.of[i]);
        pk_json_real(json, "mismatched", overlap->mismatched.of[i]);
        pk_json_real(json, "only_in_test", overlap->unique.of[i]);
        put_sum(json, "base_sum", overlap->base.of[i]);
        put_sum(json, "test_sum", overlap->test.of[i]);
        pk_json_close(json, '}');
    }
}

struct listing {
    struct pk_json json;
    const struct pk_overlap_selection *selection;
};

static void put_function(void *context, const struct pk_record *test,
                         const struct pk_instr_overlap *overlap)
{
    struct listing *listing = context;
    if (!pk_picks_record(listing->selection, test))
        return;
    pk_json_open(&listing->json, NULL, '{');
    pk_json_function(&listing->json, test->name, test->name->md5);
    pk_json_hash(&listing->json, "hash", test->hash);
    put_measures(&listing->json, overlap);
    pk_json_close(&listing->json, '}');
}

struct pk_error *pk_put_instr_overlap_as_json(struct pk_sink *sink, const struct pk_pair *pair,
                                              const struct pk_overlap_selection *selection,
                                              bool context_sensitive)
{
    struct listing listing = {begin(sink, pair), selection};
    const struct pk_instr_overlap_options options = {.nthreads = pair->sides[0]->nthreads,
                                                     .context_sensitive = context_sensitive,
                                                     .on_function = put_function,
                                                     .context = &listing};
    struct pk_instr_overlap overlap;
    pk_json_open(&listing.json, "functions", '[');
    if (!pk_instr_overlap(pair->sides[0]->instr, pair->sides[1]->instr, &options, &overlap))
        return pk_error_nomem();
    pk_json_close(&listing.json, ']');
    pk_json_open(&listing.json, "program", '{');
    put_measures(&listing.json, &overlap);
    pk_json_close(&listing.json, '}');
    pk_end_document(&listing.json);
    return NULL;
}

static void put_sharing(struct pk_json *json, const char *key, const struct pk_sharing *sharing)
{
    pk_json_open(json, key, '{');
    pk_json_real(json, "overlap", pk_share(sharing->common, sharing->either));
    pk_json_count(json, "common", sharing->common);
    pk_json_count(json, "only_in_base", sharing->unique[0]);
    pk_json_count(json, "only_in_test", sharing->unique[1]);
    pk_json_close(json, '}');
}

static void put_likeness(struct pk_json *json, double similarity, const uint64_t sums[2],
                         const struct pk_sharing *samples)
{
    pk_json_real(json, "similarity", similarity);
    pk_json_count(json, "base_sum", sums[0]);
    pk_json_count(json, "test_sum", sums[1]);
    put_sharing(json, "samples", samples);
}

struct pk_error *pk_put_sample_overlap_as_json(struct pk_sink *sink, const struct pk_pair *pair,
                                               const struct pk_selected_overlap *overlap)
{
    struct pk_json json = begin(sink, pair);
    struct pk_functions *functions = pair->sides[1]->samples->functions;
    pk_json_open(&json, "functions", '[');
    for (size_t i = 0; i < overlap->rows.count; i++) {
        const struct pk_function_overlap *row = &overlap->rows.items[i];
        uint64_t md5 = row->contexts[1]->function;
        pk_json_open(&json, NULL, '{');
        if (!pk_json_context(&json, functions, row->contexts[1]))
            return pk_error_nomem();
        pk_json_function(&json, pk_functions_name(functions, md5), md5);
        put_likeness(&json, row->similarity, row->sums, &row->samples);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    const struct pk_sample_overlap *whole = &overlap->whole;
    pk_json_open(&json, "program", '{');
    put_likeness(&json, whole->similarity, whole->sums, &whole->samples);
    put_sharing(&json, "functions", &whole->functions);
    put_sharing(&json, "hot_functions", &whole->hot_functions);
    put_sharing(&json, "hot_blocks", &whole->hot_blocks);
    pk_json_close(&json, '}');
    pk_end_document(&json);
    return NULL;
}
