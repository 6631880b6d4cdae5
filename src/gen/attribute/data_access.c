/*
 * data_access.c - the types seen at virtual calls, from perf report -D of sampled loads:
 *
 *     ... PERF_RECORD_SAMPLE(IP, 0x4002): 3446532/3446532: 0x2608a2 period: 233 addr: 0x3b3fb0
 */
#include "gen/attribute/attribute.h"
#include "gen/attribute/body.h"
#include "gen/perf/mappings.h"
#include "io/lines.h"

struct reader {
    struct pk_binary *binary;
    struct pk_scopes *scopes;
    struct pk_sample_profile *profile;
    struct pk_lines lines;
    struct pk_binary_mappings mappings;
    struct pk_placements placements;
    pk_symbol_list vtables;
    struct pk_edge_table accesses; /* from an instruction to an index of vtables */
};

static int compare_with_vtable(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct pk_symbol *symbol = ((const struct pk_keyed *)item)->pointer;
    return address < symbol->address ? -1 : address - symbol->address >= symbol->nbytes;
}

/* Data moves with the code, so the mapping of the code places both. */
static void read_sample(struct reader *r, struct pk_text text)
{
    uint64_t pid;
    uint64_t code;
    uint64_t data;
    text = pk_text_after(text, "): ");
    if (!pk_take_digits(&text, &pid))
        return;
    text = pk_text_after(text, ": 0x");
    bool has_code = pk_take_hex(&text, &code);
    text = pk_text_after(text, " addr: 0x");
    uint64_t only_pid = r->mappings.only_pid;
    if (!has_code || !pk_take_hex(&text, &data) || !r->vtables.count ||
        (only_pid != PK_EVERY_PROCESS && only_pid != pid))
        return;
    const struct pk_change *placement = pk_placement_in(&r->placements, (uint32_t)pid, UINT64_MAX);
    uint64_t bias = placement ? placement->bias : 0;
    uint32_t instruction = pk_instruction_at(&r->binary->code, code - bias);
    data -= bias;
    const struct pk_keyed *vtable =
        bsearch(&data, r->vtables.items, r->vtables.count, sizeof *vtable, compare_with_vtable);
    struct pk_code_range *range = pk_range_of(r->binary, instruction);
    if (vtable && range) {
        range->is_wanted = true;
        pk_edge_add(&r->accesses, 0, instruction, (uint32_t)(vtable - r->vtables.items), 1);
    }
}

static void read_line(struct reader *r, struct pk_text line)
{
    struct pk_mapping mapping;
    struct pk_build_id id;
    if (pk_parse_mapping(line, &mapping, &id))
        r->lines.err = pk_note_mapping(&r->mappings, &mapping,
                                       (struct pk_place){r->lines.path, "line", r->lines.number});
    else
        read_sample(r, pk_text_after(line, "PERF_RECORD_SAMPLE("));
    pk_lines_allocated(&r->lines, pk_placements_catch_up(&r->placements, &r->mappings.changes));
}

static bool add_access(struct reader *r, const struct pk_edge *access)
{
    const struct pk_source_line *source = &r->scopes->sources[access->from];
    if (!source->scope)
        return true;
    const struct pk_symbol *symbol = r->vtables.items[access->to].pointer;
    struct pk_name *name = pk_intern(r->binary->namers[0], pk_text_of(symbol->name));
    uint64_t vtable = pk_functions_enter(r->binary->names, name);
    struct pk_node *node =
        pk_nested_node(r->scopes, source->scope, &r->profile->root, &r->profile->arena);
    if (!node || !vtable)
        return false;
    uint64_t location = pk_location_of(r->scopes, source);
    uint64_t *count = pk_count_of(&node->samples.vtables, location, vtable, &r->profile->arena);
    if (!count)
        return false;
    *count += access->count;
    return true;
}

struct pk_error *pk_attribute_data_accesses(const struct pk_unsymbolized *unsymbolized,
                                            const char *path, uint64_t only_pid)
{
    struct pk_binary *binary = unsymbolized->scopes->binary;
    if (unsymbolized->has_contexts || binary->probes_object)
        return pk_error_of(PK_ERR_UNSUPPORTED, PK_CODE_NEEDS_LINES_AND_NO_STACKS,
                           "Symbolizing vtables from data access profiles is not yet supported for "
                           "context-sensitive perf traces or when pseudo-probe based mapping is "
                           "enabled.");
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err)
        return err;
    struct reader r = {.binary = binary,
                       .scopes = unsymbolized->scopes,
                       .profile = unsymbolized->profile,
                       .lines = pk_lines_of(&file),
                       .mappings = {.binary = binary, .only_pid = only_pid},
                       .placements.code = &binary->code};
    pk_lines_allocated(&r.lines, pk_list_symbols(binary, PK_SYMBOL_VARIABLE, "_ZTV", &r.vtables));
    for (; r.lines.line.length; pk_lines_advance(&r.lines))
        read_line(&r, r.lines.line);
    pk_edge_list accesses = {0};
    if (pk_lines_allocated(&r.lines, pk_edges_finish(&r.accesses, &accesses)))
        r.lines.err = pk_read_sources(r.scopes);
    for (size_t i = 0; i < accesses.count && !r.lines.err; i++)
        pk_lines_allocated(&r.lines, add_access(&r, &accesses.items[i]));
    if (!accesses.count && !r.lines.err)
        pk_note_about(binary->listener, PK_NOTE_WARNING, PK_NO_CODE, path,
                      "no sample loads from a vtable of %s", binary->options.path);
    free(accesses.items);
    free(r.vtables.items);
    pk_placements_free(&r.placements);
    pk_binary_mappings_free(&r.mappings);
    pk_file_close(&file);
    return r.lines.err;
}
