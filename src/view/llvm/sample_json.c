/* sample_json.c - LLVM's JSON for a sample profile. It names only the last frame of a context. */
#include <stdio.h>

#include "view/llvm/sample_listing.h"
#include "view/text/json.h"

PK_NEVER_INLINE static void put_function(struct pk_json *json, const char *key,
                                         const struct pk_ranked_function *function)
{
    char md5[24];
    if (!function->name)
        (void)snprintf(md5, sizeof md5, "%" PRIu64, function->md5);
    pk_json_string(json, key, function->name ? pk_name_text(function->name) : pk_text_of(md5));
}

static void open_location(struct pk_json *json, uint64_t location)
{
    pk_json_open(json, NULL, '{');
    pk_json_number(json, "line", pk_line_of(location));
    if (pk_discriminator_of(location))
        pk_json_number(json, "discriminator", pk_discriminator_of(location));
}

static void put_site(struct pk_json *json, struct pk_ranked_site site)
{
    open_location(json, site.location);
    pk_json_number(json, "samples", site.count);
    if (site.ntargets) {
        pk_json_open(json, "calls", '[');
        for (size_t i = 0; i < site.ntargets; i++) {
            pk_json_open(json, NULL, '{');
            put_function(json, "function", site.targets[i].function);
            pk_json_number(json, "samples", site.targets[i].count);
            pk_json_close(json, '}');
        }
        pk_json_close(json, ']');
    }
    pk_json_close(json, '}');
}

PK_NEVER_INLINE static void put_body(struct pk_json *json, struct pk_sample_order *order,
                                     const struct pk_counts *body)
{
    pk_json_open(json, "body", '[');
    for (size_t next = 0; next < body->count;)
        put_site(json, pk_next_site(order, body, &next));
    pk_json_close(json, ']');
}

static void put_node(struct pk_json *json, struct pk_sample_order *order,
                     const struct pk_node *node)
{
    const struct pk_samples *samples = &node->samples;
    pk_json_open(json, NULL, '{');
    put_function(json, "name", order->functions.items[node->rank]);
    pk_json_number(json, "total", samples->total);
    if (node->caller)
        pk_json_number(json, "head", samples->head);
    if (samples->body.count)
        put_body(json, order, &samples->body);
    if (samples->inlinees.count) {
        pk_json_open(json, "callsites", '[');
        for (size_t i = 0; i < samples->inlinees.count; i++) {
            open_location(json, samples->inlinees.items[i]->location);
            pk_json_open(json, "samples", '[');
            put_node(json, order, samples->inlinees.items[i]);
            pk_json_close(json, ']');
            pk_json_close(json, '}');
        }
        pk_json_close(json, ']');
    }
    pk_json_close(json, '}');
}

void pk_list_samples_as_json(struct pk_sink *sink, struct pk_sample_order *order)
{
    struct pk_json json = {.sink = sink};
    pk_json_open(&json, NULL, '[');
    for (size_t i = 0; i < order->contexts.count; i++)
        put_node(&json, order, pk_nth_hottest(order, i));
    pk_json_close(&json, ']');
    pk_put_byte(sink, '\n');
}
