#include "object/dwarf/address_lookup.h"

#include "base/piles.h"
#include "base/threads.h"
#include "object/dwarf/line_table.h"
#include "object/dwarf/source_files.h"
#include "object/dwarf/subprograms.h"

enum { RANGE_NADDRESSES = 1 << 12 };

struct function_range {
    struct pk_address_range range;
    size_t entry_offset;
    struct pk_unit_lookup *unit;
};

struct pk_unit_lookup {
    PK_VEC(struct function_range) functions;
    PK_VEC(struct pk_keyed) wanted; /* in the current search: each address, and its struct wanted */
};

static bool note_function(void *context, const struct pk_subprogram *function)
{
    struct pk_unit_lookup *unit = context;
    for (size_t i = 0; i < function->nranges; i++)
        if (!PK_VEC_PUSH(&unit->functions,
                         (struct function_range){function->ranges[i], function->offset, unit}))
            return false;
    return true;
}

static struct pk_error *index_unit(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct pk_address_lookup *finder = context;
    return pk_visit_functions(finder->dwarf.units.items[index], note_function,
                              &finder->units[index]);
}

static struct pk_error *index_functions(struct pk_address_lookup *finder)
{
    size_t nunits = finder->dwarf.units.count;
    finder->units = calloc(nunits + 1, sizeof *finder->units);
    if (!finder->units)
        return pk_error_nomem();
    struct pk_error *err = pk_for_each(finder->dwarf.nthreads, nunits, index_unit, finder);
    if (err)
        return err;
    for (size_t i = 0; i < nunits; i++) {
        for (size_t j = 0; j < finder->units[i].functions.count; j++) {
            struct function_range *f = &finder->units[i].functions.items[j];
            if (f->range.start >= finder->lowest_address &&
                !PK_VEC_PUSH(&finder->ranges, (struct pk_keyed){f->range.start, .pointer = f}))
                return pk_error_nomem();
        }
    }
    if (!pk_sort_keyed_on(finder->dwarf.nthreads, finder->ranges.items, finder->ranges.count))
        return pk_error_nomem();
    /* Every unit with a copy of an inline function may claim its address. The first one wins. */
    size_t nkept = 0;
    for (size_t i = 0; i < finder->ranges.count; i++)
        if (!nkept || finder->ranges.items[i].key != finder->ranges.items[nkept - 1].key)
            finder->ranges.items[nkept++] = finder->ranges.items[i];
    finder->ranges.count = nkept;
    return NULL;
}

struct pk_error *pk_address_lookup_open(struct pk_address_lookup *finder, struct pk_object *object,
                                        unsigned nthreads)
{
    *finder = (struct pk_address_lookup){.lowest_address = UINT64_MAX,
                                         .arenas = calloc(nthreads, sizeof *finder->arenas)};
    if (!finder->arenas)
        return pk_error_nomem();
    for (size_t i = 0; i < object->sections.count; i++)
        if (object->sections.items[i].is_code)
            finder->lowest_address =
                PK_MIN(finder->lowest_address, object->sections.items[i].address);
    struct pk_error *err =
        pk_dwarf_open(&finder->dwarf, object, (struct pk_dwarf_options){.nthreads = nthreads});
    return err ? err : index_functions(finder);
}

void pk_address_lookup_close(struct pk_address_lookup *finder)
{
    for (unsigned i = 0; i < finder->dwarf.nthreads; i++)
        pk_arena_free(&finder->arenas[i]);
    for (size_t i = 0; finder->units && i < finder->dwarf.units.count; i++) {
        free(finder->units[i].functions.items);
        free(finder->units[i].wanted.items);
    }
    free(finder->arenas);
    free(finder->units);
    free(finder->ranges.items);
    pk_dwarf_close(&finder->dwarf);
}

static const struct function_range *function_at(const struct pk_address_lookup *finder,
                                                uint64_t address)
{
    size_t count = pk_count_below(finder->ranges.items, finder->ranges.count, address + 1);
    const struct function_range *function = count ? finder->ranges.items[count - 1].pointer : NULL;
    return function && address < function->range.end ? function : NULL;
}

struct wanted {
    struct pk_address_info *place;
    const struct function_range *function;
    struct pk_unit_lookup *unit; /* that has it */
};

struct unit_search {
    const struct pk_keyed *wanted;
    size_t count;
    struct pk_arena *arena;
    pk_source_files files;
    size_t entry_offset; /* of the function being read */
    const struct pk_inline_scope *open[PK_MAX_INLINE_DEPTH + 1];
};

static void take_line(void *context, const struct pk_line_row *row)
{
    const struct unit_search *u = context;
    for (size_t i = pk_count_below(u->wanted, u->count, row->start);
         i < u->count && u->wanted[i].key < row->end; i++) {
        struct pk_address_info *place = ((struct wanted *)u->wanted[i].pointer)->place;
        place->line = row->line;
        place->column = row->column;
        place->file = row->file < u->files.count ? u->files.items[row->file].name : NULL;
    }
}

/* Callers come before their callees, so the last scope to cover an address is its innermost. */
static bool take_scope(void *context, const struct pk_subprogram *subprogram)
{
    struct unit_search *u = context;
    struct pk_inline_scope scope = {.caller =
                                        subprogram->depth ? u->open[subprogram->depth - 1] : NULL,
                                    .name = subprogram->name,
                                    .first_line = subprogram->first_line,
                                    .call_line = subprogram->call_line,
                                    .call_column = subprogram->call_column};
    const struct pk_inline_scope *kept = u->open[subprogram->depth] =
        pk_arena_copy(u->arena, &scope, 1, sizeof scope);
    for (size_t r = 0; r < subprogram->nranges; r++) {
        for (size_t i = pk_count_below(u->wanted, u->count, subprogram->ranges[r].start);
             i < u->count && u->wanted[i].key < subprogram->ranges[r].end; i++) {
            const struct wanted *wanted = u->wanted[i].pointer;
            if (wanted->function->entry_offset == u->entry_offset)
                wanted->place->scope = kept;
        }
    }
    return kept != NULL;
}

static struct pk_error *search_unit(void *context, unsigned thread, size_t index)
{
    const struct pk_address_lookup *finder = context;
    struct pk_unit_lookup *lookup = &finder->units[index];
    if (!lookup->wanted.count)
        return NULL;
    if (!pk_sort_keyed(lookup->wanted.items, lookup->wanted.count))
        return pk_error_nomem();
    struct unit_search u = {.wanted = lookup->wanted.items,
                            .count = lookup->wanted.count,
                            .arena = &finder->arenas[thread]};
    const struct pk_unit *unit = finder->dwarf.units.items[index];
    struct pk_error *err = pk_read_source_files(unit, &u.files);
    if (!err)
        err = pk_visit_lines(unit, finder->lowest_address, take_line, &u);
    for (size_t i = 0; !err && i < u.count; i++) {
        const struct wanted *wanted = u.wanted[i].pointer;
        u.entry_offset = wanted->function->entry_offset;
        if (!wanted->place->scope) /* or an earlier address had the same function */
            err = pk_visit_inlined(unit, u.entry_offset, take_scope, &u, NULL);
    }
    free(u.files.items);
    return err;
}

struct search {
    const struct pk_address_lookup *finder;
    struct pk_address_info *places;
    struct wanted *wanted; /* one for each place */
};

static struct pk_error *find_functions(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct search *s = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct function_range *function = function_at(s->finder, s->places[i].address);
        s->wanted[i] = (struct wanted){
            .place = &s->places[i], .function = function, .unit = function ? function->unit : NULL};
    }
    return NULL;
}

/* Deals the addresses to their units, so that each unit is read once, and by one thread. */
struct pk_error *pk_look_up_addresses(struct pk_address_lookup *finder,
                                      struct pk_address_info *places, size_t count)
{
    for (unsigned i = 0; i < finder->dwarf.nthreads; i++)
        pk_arena_reset(&finder->arenas[i]);
    for (size_t i = 0; i < finder->dwarf.units.count; i++)
        finder->units[i].wanted.count = 0;
    struct search s = {.finder = finder,
                       .places = places,
                       .wanted = pk_arena_array(finder->arenas, count, sizeof *s.wanted)};
    if (!s.wanted)
        return pk_error_nomem();
    pk_for_ranges(finder->dwarf.nthreads, count, RANGE_NADDRESSES, find_functions, &s);
    for (size_t i = 0; i < count; i++) {
        struct pk_keyed item = {.key = places[i].address, .pointer = &s.wanted[i]};
        if (s.wanted[i].unit && !PK_VEC_PUSH(&s.wanted[i].unit->wanted, item))
            return pk_error_nomem();
    }
    return pk_for_each(finder->dwarf.nthreads, finder->dwarf.units.count, search_unit, finder);
}
