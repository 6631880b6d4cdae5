/* instr_contents.c - instrumentation profiles as JSON. */
#include "view/json/contents.h"

static void put_sites(struct pk_json *json, const struct pk_record *record, unsigned kind,
                      const struct pk_map *names)
{
    static const char *const keys[] = {"indirect_calls", "memory_sizes", "vtables"};
    pk_json_open(json, keys[kind], '[');
    for (size_t i = 0; i < record->nsites[kind]; i++) {
        const struct pk_site *site = &pk_record_sites(record, kind)[i];
        pk_json_open(json, NULL, '[');
        for (size_t j = 0; j < site->count; j++) {
            struct pk_value value = site->values[j];
            pk_json_open(json, NULL, '{');
            if (kind == PK_MEMOP_SIZES)
                pk_json_count(json, "size", value.value);
            else
                pk_json_function(json, pk_map_get(names, value.value), value.value);
            pk_json_count(json, "count", value.count);
            pk_json_close(json, '}');
        }
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
}

static void put_record(struct pk_json *json, const struct pk_record *record, bool is_ir,
                       const struct pk_map *names)
{
    bool is_pseudo = pk_record_is_pseudo(record);
    pk_json_open(json, NULL, '{');
    pk_json_function(json, record->name, record->name->md5);
    pk_json_hash(json, "hash", record->hash);
    pk_json_flag(json, "context_sensitive", is_ir && record->hash & PK_HASH_CONTEXT_SENSITIVE);
    if (is_pseudo)
        pk_json_word(json, "marked", record->counts[0] == PK_PSEUDO_HOT ? "hot" : "warm");
    pk_json_open(json, "counts", '[');
    for (size_t i = 0; i < record->ncounts; i++)
        pk_json_count(json, NULL, is_pseudo ? 0 : record->counts[i]);
    pk_json_close(json, ']');
    if (record->bitmap_nbytes)
        pk_json_hex(json, "bitmap", record->bitmap, record->bitmap_nbytes);
    if (record->uniformity_nbytes)
        pk_json_hex(json, "uniformity", record->uniformity, record->uniformity_nbytes);
    for (unsigned kind = 0; kind < PK_NVALUE_KINDS; kind++)
        if (record->nsites[kind])
            put_sites(json, record, kind, names);
    pk_json_close(json, '}');
}

static void put_traces(struct pk_json *json, const struct pk_traces *traces,
                       const struct pk_map *names)
{
    pk_json_count(json, "traces_seen", traces->nseen);
    pk_json_open(json, "traces", '[');
    for (size_t i = 0; i < traces->list.count; i++) {
        const struct pk_trace *trace = &traces->list.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_count(json, "weight", trace->weight);
        pk_json_open(json, "functions", '[');
        for (size_t j = 0; j < trace->md5s.count; j++) {
            pk_json_open(json, NULL, '{');
            pk_json_function(json, pk_map_get(names, trace->md5s.items[j]), trace->md5s.items[j]);
            pk_json_close(json, '}');
        }
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

bool pk_put_instr_as_json(struct pk_sink *sink, const struct pk_instr_profile *profile,
                          const char *name_part)
{
    struct pk_map names = {0};
    bool ok = pk_instr_index_names(profile, &names);
    struct pk_json json = pk_begin_document(sink, "show", PK_KIND_INSTR);
    pk_json_traits(&json, pk_traits_of_instr(profile));
    pk_json_open(&json, "binary_ids", '[');
    for (size_t i = 0; i < profile->extras.binary_ids.count; i++) {
        const struct pk_name *id = profile->extras.binary_ids.items[i];
        pk_json_hex(&json, NULL, id->text, id->length);
    }
    pk_json_close(&json, ']');
    pk_json_open(&json, "functions", '[');
    for (size_t i = 0; i < profile->records.count; i++)
        if (pk_name_holds(profile->records.items[i].name, name_part))
            put_record(&json, &profile->records.items[i], profile->origin.flags & PK_FLAG_IR,
                       &names);
    pk_json_close(&json, ']');
    put_traces(&json, &profile->extras.traces, &names);
    pk_end_document(&json);
    pk_map_free(&names);
    return ok;
}

void pk_put_counter_variables_as_json(struct pk_sink *sink, const struct pk_profiled_binary *binary)
{
    struct pk_json json = pk_begin_document(sink, "show", PK_KIND_UNKNOWN);
    pk_json_word(&json, "kind", "debug-info");
    pk_json_open(&json, "functions", '[');
    for (size_t i = 0; i < binary->variables.count; i++) {
        const struct pk_counter_variable *variable = &binary->variables.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_word(&json, "name", variable->profile_name);
        pk_json_word(&json, "linkage_name", variable->linkage_name);
        pk_json_hash(&json, "hash", variable->hash.value);
        pk_json_count(&json, "counters_offset", variable->address.value - binary->counters.address);
        pk_json_count(&json, "counters", variable->ncounters.value);
        pk_json_word(&json, "directory", variable->file.directory);
        pk_json_word(&json, "file", variable->file.name);
        pk_json_number(&json, "line", variable->line);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_end_document(&json);
}
