#include "view/llvm/debug_info_listing.h"

#include "io/yaml.h"

#define INDENT "    "

static bool put_file(struct pk_sink *sink, struct pk_source_file file)
{
    struct pk_sink path = PK_MEMORY_SINK;
    if (file.directory && file.directory[0])
        pk_putf(&path, "%s%s", file.directory,
                file.directory[strlen(file.directory) - 1] == '/' ? "" : "/");
    pk_put_string(&path, file.name);
    pk_yaml_key(sink, INDENT, "File");
    pk_yaml_text(sink, (struct pk_text){(const char *)path.buffer, path.used});
    bool ok = !path.errnum;
    pk_sink_free(&path);
    return ok;
}

static bool put_yaml(struct pk_sink *sink, const struct pk_profiled_binary *binary)
{
    pk_put_string(sink, "---\nProbes:\n");
    for (size_t i = 0; i < binary->variables.count; i++) {
        const struct pk_counter_variable *variable = &binary->variables.items[i];
        pk_yaml_key(sink, "  - ", "Function Name");
        pk_yaml_text(sink, pk_text_of(variable->profile_name));
        if (variable->linkage_name) {
            pk_yaml_key(sink, INDENT, "Linkage Name");
            pk_yaml_text(sink, pk_text_of(variable->linkage_name));
        }
        pk_yaml_key(sink, INDENT, "CFG Hash");
        pk_putf(sink, "0x%" PRIX64 "\n", variable->hash.value);
        pk_yaml_key(sink, INDENT, "Counter Offset");
        pk_putf(sink, "0x%" PRIX64 "\n", variable->address.value - binary->counters.address);
        pk_yaml_number(sink, INDENT, "Num Counters", variable->ncounters.value);
        if (variable->file.name && variable->file.name[0] && !put_file(sink, variable->file))
            return false;
        if (variable->line)
            pk_yaml_number(sink, INDENT, "Line", variable->line);
    }
    pk_put_string(sink, "...\n");
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool put_summary(struct pk_sink *sink, const struct pk_profiled_binary *binary,
                        struct pk_debug_info_listing listing)
{
    struct pk_map by_address = {0};
    PK_VEC(const char *) names = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < binary->variables.count; i++) {
        const struct pk_counter_variable *variable = &binary->variables.items[i];
        if (!pk_map_get(&by_address, variable->address.value))
            ok = pk_map_add(&by_address, variable->address.value, variable) &&
                 PK_VEC_PUSH(&names, variable->profile_name);
    }
    if (listing.names && names.count) {
        qsort((void *)names.items, names.count, sizeof *names.items, compare_names);
        for (size_t i = 0; i < names.count; i++)
            if (!i || strcmp(names.items[i], names.items[i - 1]) != 0)
                pk_putf(sink, "%s\n", names.items[i]);
    }
    if (listing.section_size)
        pk_putf(sink, "Counters section size: 0x%" PRIx64 " bytes\n", binary->counters.nbytes);
    pk_putf(sink, "Found %zu functions\n", names.count);
    pk_map_free(&by_address);
    free((void *)names.items);
    return ok;
}

bool pk_list_debug_info(struct pk_sink *sink, const struct pk_profiled_binary *binary,
                        struct pk_debug_info_listing listing)
{
    return listing.as_yaml ? put_yaml(sink, binary) : put_summary(sink, binary, listing);
}
