#include "object/dwarf/counter_variables.h"

#include <dwarf.h>

#include "base/threads.h"
#include "object/dwarf/subprograms.h"

#define NAME_PREFIX "__profc_"

enum { TAG_LLVM_ANNOTATION = 0x6000 };

struct open_entry {
    size_t offset;
    const struct pk_abbreviation *abbreviation;
    bool is_counters;
};

struct walk {
    struct pk_cursor c;
    const struct pk_unit *unit;
    bool wants_sources;
    pk_counter_variables *found;
    PK_VEC(struct open_entry) open; /* the ancestors of the next entry */
    pk_source_files files;
    const struct pk_unit *files_unit;
};

static struct pk_source_file file_of(struct walk *w, struct pk_entry entry)
{
    const struct pk_unit *unit = w->unit;
    for (int hop = 0; unit && hop < PK_MAX_HOPS && !pk_has(&entry, PK_AT_DECL_FILE); hop++)
        unit = pk_go_to_origin(&w->c, unit, &entry, &(size_t){0});
    if (!unit || w->c.err || !pk_has(&entry, PK_AT_DECL_FILE))
        return (struct pk_source_file){0};
    if (unit != w->files_unit)
        w->c.err = pk_read_source_files(unit, &w->files);
    w->files_unit = unit;
    uint64_t number = entry.values[PK_AT_DECL_FILE].number;
    return number < w->files.count ? w->files.items[number] : (struct pk_source_file){0};
}

static void describe_source(struct walk *w, size_t function_offset,
                            struct pk_counter_variable *variable)
{
    struct pk_cursor there = pk_unit_cursor(w->unit, function_offset);
    struct pk_entry entry;
    if (pk_read_entry(&there, w->unit, &entry)) {
        struct pk_subprogram function = {0};
        variable->file = file_of(w, entry);
        pk_identify(&there, w->unit, &entry, &function);
        variable->linkage_name = function.name;
        variable->line = function.first_line;
    }
    pk_inherit_failure(&w->c, &there);
}

/* Returns whether the variable is a function's counters. */
static bool read_variable(struct walk *w, const struct pk_abbreviation *abbreviation,
                          const struct open_entry *function)
{
    struct pk_entry entry = {0};
    pk_read_attributes(&w->c, w->unit, abbreviation, &entry);
    const char *name = pk_string_of(&w->c, w->unit, &entry, PK_AT_NAME);
    if (!name || strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0)
        return false;
    struct pk_counter_variable variable = {.has_code =
                                               function->abbreviation->slots >> PK_AT_LOW_PC & 1};
    if (pk_has(&entry, PK_AT_LOCATION))
        variable.address.is_known = pk_evaluate_address(
            &w->c, w->unit, entry.values[PK_AT_LOCATION], &variable.address.value);
    if (w->wants_sources)
        describe_source(w, function->offset, &variable);
    return pk_cursor_allocated(&w->c, PK_VEC_PUSH(w->found, variable));
}

static void read_annotation(struct walk *w, const struct pk_abbreviation *abbreviation)
{
    struct pk_counter_variable *variable = &w->found->items[w->found->count - 1];
    struct pk_entry entry;
    pk_read_attributes(&w->c, w->unit, abbreviation, &entry);
    const char *key = pk_string_of(&w->c, w->unit, &entry, PK_AT_NAME);
    if (!key || !pk_has(&entry, PK_AT_CONSTANT))
        return;
    struct pk_optional number = {entry.values[PK_AT_CONSTANT].number, true};
    if (strcmp(key, "Function Name") == 0)
        variable->profile_name = pk_string_of(&w->c, w->unit, &entry, PK_AT_CONSTANT);
    else if (strcmp(key, "CFG Hash") == 0)
        variable->hash = number;
    else if (strcmp(key, "Num Counters") == 0)
        variable->ncounters = number;
}

static void walk_entry(struct walk *w)
{
    struct open_entry entry = {.offset = w->c.pos};
    const struct pk_abbreviation *abbreviation = entry.abbreviation =
        pk_start_entry(&w->c, w->unit);
    if (!abbreviation) {
        w->open.count -= w->open.count > 0;
        return;
    }
    const struct open_entry *parent = w->open.count ? &w->open.items[w->open.count - 1] : NULL;
    if (parent && parent->abbreviation->tag == DW_TAG_subprogram &&
        abbreviation->tag == DW_TAG_variable && abbreviation->has_children)
        entry.is_counters = read_variable(w, abbreviation, parent);
    else if (parent && parent->is_counters && abbreviation->tag == TAG_LLVM_ANNOTATION)
        read_annotation(w, abbreviation);
    else
        pk_read_attributes(&w->c, w->unit, abbreviation, NULL);
    if (abbreviation->has_children)
        pk_cursor_allocated(&w->c, PK_VEC_PUSH(&w->open, entry));
}

struct job {
    const struct pk_dwarf *dwarf;
    bool wants_sources;
    pk_counter_variables *by_unit;
};

static struct pk_error *walk_unit(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct job *job = context;
    const struct pk_unit *unit = job->dwarf->units.items[index];
    struct walk w = {.c = pk_unit_cursor(unit, unit->first_entry),
                     .unit = unit,
                     .wants_sources = job->wants_sources,
                     .found = &job->by_unit[index]};
    while (pk_cursor_has_more(&w.c))
        walk_entry(&w);
    free(w.open.items);
    free(w.files.items);
    return w.c.err;
}

struct pk_error *pk_read_counter_variables(const struct pk_dwarf *dwarf, bool wants_sources,
                                           pk_counter_variables *variables)
{
    size_t nunits = dwarf->units.count;
    struct job job = {dwarf, wants_sources, calloc(nunits + 1, sizeof *job.by_unit)};
    if (!job.by_unit)
        return pk_error_nomem();
    struct pk_error *err = pk_for_each(dwarf->nthreads, nunits, walk_unit, &job);
    for (size_t i = 0; i < nunits; i++) {
        if (!err && !PK_VEC_APPEND(variables, job.by_unit[i].items, job.by_unit[i].count))
            err = pk_error_nomem();
        free(job.by_unit[i].items);
    }
    free(job.by_unit);
    return err;
}
