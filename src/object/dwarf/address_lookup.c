#include "object/dwarf/address_lookup.h"

#include "base/threads.h"
#include "object/dwarf/line_table.h"
#include "object/dwarf/source_files.h"
#include "object/dwarf/subprograms.h"

struct function_range {
    struct pk_address_range range;
    size_t unit_index, entry_offset;
    struct function_range *next; /* in its unit */
};

struct indexing {
    struct pk_address_lookup *finder;
    struct function_range **by_unit;
};

struct unit_indexing {
    struct pk_arena *arena;
    size_t unit_index;
    struct function_range **tail;
};

static bool note_function(void *context, const struct pk_subprogram *function)
{
    struct unit_indexing *u = context;
    for (size_t i = 0; i < function->nranges; i++) {
        struct function_range range = {function->ranges[i], u->unit_index, function->offset};
        *u->tail = pk_arena_copy(u->arena, &range, 1, sizeof range);
        if (!*u->tail)
            return false;
        u->tail = &(*u->tail)->next;
    }
    return true;
}

static struct pk_error *index_unit(void *context, unsigned thread, size_t index)
{
    const struct indexing *job = context;
    struct unit_indexing u = {&job->finder->range_arenas[thread], index, &job->by_unit[index]};
    return pk_visit_functions(job->finder->dwarf.units.items[index], note_function, &u);
}

static struct pk_error *index_functions(struct pk_address_lookup *finder)
{
    size_t nunits = finder->dwarf.units.count;
    struct indexing job = {finder, pk_arena_zeros(finder->range_arenas, nunits, sizeof(void *))};
    if (!job.by_unit)
        return pk_error_nomem();
    struct pk_error *err = pk_for_each(finder->dwarf.nthreads, nunits, index_unit, &job);
    for (size_t i = 0; i < nunits && !err; i++)
        for (struct function_range *f = job.by_unit[i]; f && !err; f = f->next)
            if (f->range.start >= finder->lowest_address &&
                !PK_VEC_PUSH(&finder->ranges, (struct pk_keyed){f->range.start, .pointer = f}))
                err = pk_error_nomem();
    if (err || !pk_sort_keyed(finder->ranges.items, finder->ranges.count))
        return err ? err : pk_error_nomem();
    /* Every unit with a copy of an inline function may claim its address. The first one's is it. */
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
                                         .range_arenas = calloc(nthreads, sizeof(struct pk_arena)),
                                         .scope_arenas = calloc(nthreads, sizeof(struct pk_arena))};
    if (!finder->range_arenas || !finder->scope_arenas)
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
    for (unsigned i = 0; i < finder->dwarf.nthreads; i++) {
        pk_arena_free(&finder->range_arenas[i]);
        pk_arena_free(&finder->scope_arenas[i]);
    }
    free(finder->range_arenas);
    free(finder->scope_arenas);
    free(finder->ranges.items);
    pk_dwarf_close(&finder->dwarf);
}

/* The number of items, which are sorted, whose key is below the given one. */
static size_t count_below(const struct pk_keyed *items, size_t count, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (items[middle].key < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static const struct function_range *function_at(const struct pk_address_lookup *finder,
                                                uint64_t address)
{
    size_t count = count_below(finder->ranges.items, finder->ranges.count, address + 1);
    const struct function_range *function = count ? finder->ranges.items[count - 1].pointer : NULL;
    return function && address < function->range.end ? function : NULL;
}

struct wanted {
    struct pk_address_info *place;
    const struct function_range *function;
};

struct search {
    struct pk_address_lookup *finder;
    PK_VEC(struct pk_keyed) wanted; /* by unit, and then by address, which is the key */
    PK_VEC(size_t) starts;          /* of each unit's, and one more */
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
    for (size_t i = count_below(u->wanted, u->count, row->start);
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
    struct pk_inline_scope scope = {subprogram->depth ? u->open[subprogram->depth - 1] : NULL,
                                    subprogram->name, subprogram->first_line, subprogram->call_line,
                                    subprogram->call_column};
    const struct pk_inline_scope *kept = u->open[subprogram->depth] =
        pk_arena_copy(u->arena, &scope, 1, sizeof scope);
    for (size_t r = 0; r < subprogram->nranges; r++) {
        for (size_t i = count_below(u->wanted, u->count, subprogram->ranges[r].start);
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
    const struct search *job = context;
    size_t start = job->starts.items[index];
    struct unit_search u = {job->wanted.items + start, job->starts.items[index + 1] - start,
                            &job->finder->scope_arenas[thread]};
    const struct wanted *first = u.wanted->pointer;
    const struct pk_unit *unit = job->finder->dwarf.units.items[first->function->unit_index];
    struct pk_error *err = pk_read_source_files(unit, &u.files);
    if (!err)
        err = pk_visit_lines(unit, job->finder->lowest_address, take_line, &u);
    for (size_t i = 0; !err && i < u.count; i++) {
        const struct wanted *wanted = u.wanted[i].pointer;
        u.entry_offset = wanted->function->entry_offset;
        if (!wanted->place->scope)
            err = pk_visit_inlined(unit, u.entry_offset, take_scope, &u);
    }
    free(u.files.items);
    return err;
}

static bool plan(struct search *job, struct pk_address_info *places, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct wanted wanted = {&places[i], function_at(job->finder, places[i].address)};
        if (!wanted.function)
            continue;
        void *kept = pk_arena_copy(job->finder->scope_arenas, &wanted, 1, sizeof wanted);
        if (!kept ||
            !PK_VEC_PUSH(&job->wanted, (struct pk_keyed){places[i].address, .pointer = kept}))
            return false;
    }
    struct pk_keyed *items = job->wanted.items;
    bool ok = pk_sort_keyed(items, job->wanted.count);
    for (size_t i = 0; i < job->wanted.count; i++)
        items[i].key = ((struct wanted *)items[i].pointer)->function->unit_index;
    ok = ok && pk_sort_keyed(items, job->wanted.count);
    for (size_t i = 0, last_unit = SIZE_MAX; ok && i < job->wanted.count; i++) {
        ok = items[i].key == last_unit || PK_VEC_PUSH(&job->starts, i);
        last_unit = (size_t)items[i].key;
        items[i].key = ((struct wanted *)items[i].pointer)->place->address;
    }
    return ok && PK_VEC_PUSH(&job->starts, job->wanted.count);
}

struct pk_error *pk_look_up_addresses(struct pk_address_lookup *finder,
                                      struct pk_address_info *places, size_t count)
{
    for (unsigned i = 0; i < finder->dwarf.nthreads; i++)
        pk_arena_reset(&finder->scope_arenas[i]);
    struct search job = {finder};
    struct pk_error *err =
        plan(&job, places, count)
            ? pk_for_each(finder->dwarf.nthreads, job.starts.count - 1, search_unit, &job)
            : pk_error_nomem();
    free(job.wanted.items);
    free(job.starts.items);
    return err;
}
