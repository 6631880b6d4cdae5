/* sample_contents.c - sample profiles as JSON, with their contexts. */
#include "sample/order.h"
#include "view/json/contents.h"

bool pk_json_context(struct pk_json *json, struct pk_functions *functions,
                     const struct pk_node *context)
{
    PK_VEC(const struct pk_node *) path = {0};
    bool ok = true;
    for (; ok && context->caller; context = context->caller)
        ok = PK_VEC_PUSH(&path, context);
    pk_json_open(json, "context", '[');
    for (size_t i = path.count; i-- > 0;) {
        uint64_t md5 = path.items[i]->function;
        pk_json_open(json, NULL, '{');
        pk_json_function(json, pk_functions_name(functions, md5), md5);
        if (i)
            pk_json_location(json, path.items[i - 1]->location, "discriminator");
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
    free((void *)path.items);
    return ok;
}

PK_NEVER_INLINE static void put_sites(struct pk_json *json, struct pk_sample_order *order,
                                      const struct pk_counts *counts, bool are_vtables)
{
    pk_json_open(json, are_vtables ? "vtables" : "lines", '[');
    for (size_t next = 0; next < counts->count;) {
        struct pk_ranked_site site = pk_next_site(order, counts, &next);
        pk_json_open(json, NULL, '{');
        pk_json_location(json, site.location, "discriminator");
        if (!are_vtables)
            pk_json_count(json, "count", site.count);
        pk_json_open(json, "targets", '[');
        for (size_t i = 0; i < site.ntargets; i++) {
            pk_json_open(json, NULL, '{');
            pk_json_function(json, site.targets[i].function->name, site.targets[i].function->md5);
            pk_json_count(json, "count", site.targets[i].count);
            pk_json_close(json, '}');
        }
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void put_samples(struct pk_json *json, struct pk_sample_order *order,
                        const struct pk_node *node)
{
    const struct pk_samples *samples = &node->samples;
    pk_json_function(json, order->functions.items[node->rank]->name, node->function);
    pk_json_count(json, "total", samples->total);
    pk_json_count(json, "head", samples->head);
    if (samples->checksum)
        pk_json_hash(json, "checksum", samples->checksum);
    pk_json_number(json, "attributes", samples->attributes);
    put_sites(json, order, &samples->body, false);
    if (samples->vtables.count)
        put_sites(json, order, &samples->vtables, true);
    pk_json_open(json, "inlinees", '[');
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        pk_json_open(json, NULL, '{');
        pk_json_location(json, samples->inlinees.items[i]->location, "discriminator");
        put_samples(json, order, samples->inlinees.items[i]);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

bool pk_put_samples_as_json(struct pk_sink *sink, struct pk_sample_profile *profile,
                            const char *name_part)
{
    struct pk_sample_order order;
    pk_name_list symbols = {0};
    bool ok =
        pk_sample_order_init(&order, profile, true) && pk_sample_sorted_symbols(profile, &symbols);
    struct pk_json json = pk_begin_document(sink, "show", PK_KIND_SAMPLE);
    pk_json_traits(&json, pk_traits_of_samples(profile));
    pk_json_open(&json, "functions", '[');
    for (size_t i = 0; ok && i < order.contexts.count; i++) {
        const struct pk_node *context = pk_nth_hottest(&order, i);
        if (!pk_name_holds(order.functions.items[context->rank]->name, name_part))
            continue;
        pk_json_open(&json, NULL, '{');
        ok = pk_json_context(&json, profile->functions, context);
        put_samples(&json, &order, context);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_json_open(&json, "symbols", '[');
    for (size_t i = 0; i < symbols.count; i++)
        pk_json_string(&json, NULL, pk_name_text(symbols.items[i]));
    pk_json_close(&json, ']');
    pk_end_document(&json);
    ok &= !order.out_of_memory;
    free((void *)symbols.items);
    pk_sample_order_free(&order);
    return ok;
}
