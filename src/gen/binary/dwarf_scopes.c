/*
 * dwarf_scopes.c - painting instructions with their lines and scopes.
 *
 * Each instruction belongs to one range and so to one unit, which lets threads paint side by side.
 */
#include "base/sort.h"
#include "base/threads.h"
#include "gen/binary/scopes.h"
#include "object/line_table.h"
#include "object/subprograms.h"

struct job {
    struct pk_scopes *scopes;
    PK_VEC(struct pk_keyed) ranges; /* by unit, and then by entry */
    PK_VEC(size_t) starts;          /* of each unit's, and one more */
};

struct painter {
    const struct pk_binary *binary;
    struct pk_source *sources;
    const struct pk_unit *unit;
    size_t entry_offset; /* of the function being painted */
    struct pk_arena *arena;
    struct pk_namer *namer;
    const struct pk_code_range *folded; /* for which these rows are another function's */
    struct pk_map functions;            /* names by their address in the DWARF */
    struct pk_scope *open[PK_MAX_INLINE_DEPTH + 1]; /* by depth; NULL below a nameless call */
};

static bool is_ours(const struct painter *p, const struct pk_code_range *range)
{
    return range && range->unit == p->unit && range->is_wanted && !range->is_described;
}

/*
 * Identical functions that a linker folded each keep their rows at the one address. Those that
 * start nearest below the declaration are the survivor's.
 */
static void paint_line(void *context, const struct pk_line_row *row)
{
    struct painter *p = context;
    const struct pk_code *code = &p->binary->code;
    for (uint32_t i = pk_instruction_from(code, row->start);
         i < code->count && pk_address_at(code, i) < row->end; i++) {
        const struct pk_code_range *range = pk_range_of(p->binary, i);
        if (!is_ours(p, range))
            continue;
        if (pk_address_at(code, i) == range->start) {
            uint32_t rival = p->sources[i].line;
            bool loses = rival && rival - range->first_line <= row->line - range->first_line;
            p->folded = loses ? range : NULL;
        }
        if (range != p->folded)
            p->sources[i] = (struct pk_source){NULL, row->line, row->discriminator};
    }
}

static struct pk_scope *new_scope(struct painter *p, const struct pk_subprogram *subprogram,
                                  struct pk_scope *caller)
{
    const struct pk_name *name = pk_map_get(&p->functions, (uintptr_t)subprogram->name);
    if (!name) {
        struct pk_name *interned = pk_intern(p->namer, pk_text_of(subprogram->name));
        if (!pk_functions_enter(p->binary->names, interned) ||
            !pk_map_add(&p->functions, (uintptr_t)subprogram->name, interned))
            return NULL;
        name = interned;
    }
    struct pk_source call = {caller, subprogram->call_line, subprogram->call_discriminator};
    struct pk_scope scope = {caller, name->md5, caller ? pk_raw_location(&call) : 0,
                             .first_line = subprogram->first_line, .is_inlined = caller};
    return pk_arena_copy(p->arena, &scope, 1, sizeof scope);
}

/* The code of a call to something nameless counts as the call itself. */
static bool paint_scope(void *context, const struct pk_subprogram *subprogram)
{
    struct painter *p = context;
    struct pk_scope *caller = subprogram->depth ? p->open[subprogram->depth - 1] : NULL;
    struct pk_scope *scope = p->open[subprogram->depth] = NULL;
    if (subprogram->depth && !caller)
        return true;
    if (subprogram->name && subprogram->name[0] &&
        !(scope = p->open[subprogram->depth] = new_scope(p, subprogram, caller)))
        return false;
    const struct pk_code *code = &p->binary->code;
    for (size_t r = 0; r < subprogram->nranges; r++) {
        for (uint32_t i = pk_instruction_from(code, subprogram->ranges[r].start);
             i < code->count && pk_address_at(code, i) < subprogram->ranges[r].end; i++) {
            const struct pk_code_range *range = pk_range_of(p->binary, i);
            if (!is_ours(p, range) || range->entry_offset != p->entry_offset)
                continue;
            if (scope)
                p->sources[i].scope = scope;
            else
                p->sources[i] = (struct pk_source){caller, subprogram->call_line,
                                                   subprogram->call_discriminator};
        }
    }
    return true;
}

static struct pk_error *paint_unit(void *context, unsigned thread, size_t index)
{
    const struct job *job = context;
    const struct pk_binary *binary = job->scopes->binary;
    size_t start = job->starts.items[index];
    const struct pk_code_range *first = job->ranges.items[start].pointer;
    struct painter p = {binary,   job->scopes->sources,         first->unit,
                        SIZE_MAX, &job->scopes->arenas[thread], binary->namers[thread]};
    struct pk_error *err = pk_visit_lines(p.unit, binary->text_address, paint_line, &p);
    for (size_t i = start; !err && i < job->starts.items[index + 1]; i++) {
        const struct pk_code_range *range = job->ranges.items[i].pointer;
        if (range->entry_offset == p.entry_offset)
            continue;
        p.entry_offset = range->entry_offset;
        err = pk_visit_inlined(p.unit, p.entry_offset, paint_scope, &p);
    }
    pk_map_free(&p.functions);
    return err;
}

static bool plan(struct job *job)
{
    const struct pk_binary *binary = job->scopes->binary;
    for (size_t i = 0; i < binary->ranges.count; i++) {
        struct pk_code_range *range = binary->ranges.items[i].pointer;
        if (range->unit && range->is_wanted && !range->is_described &&
            !PK_VEC_PUSH(&job->ranges, (struct pk_keyed){range->entry_offset, .pointer = range}))
            return false;
    }
    struct pk_keyed *ranges = job->ranges.items;
    bool ok = pk_sort_keyed(ranges, job->ranges.count);
    for (size_t i = 0; i < job->ranges.count; i++)
        ranges[i].key = (uintptr_t)((struct pk_code_range *)ranges[i].pointer)->unit;
    ok = ok && pk_sort_keyed(ranges, job->ranges.count);
    for (size_t i = 0; ok && i < job->ranges.count; i++)
        if (!i || ranges[i].key != ranges[i - 1].key)
            ok = PK_VEC_PUSH(&job->starts, i);
    return ok && PK_VEC_PUSH(&job->starts, job->ranges.count);
}

void pk_want_sources(const struct pk_binary *binary, uint32_t first, uint32_t last)
{
    if (binary->range_numbers[first] && binary->range_numbers[first] == binary->range_numbers[last])
        first = last;
    for (uint32_t i = first; i <= last; i++)
        if (pk_range_of(binary, i))
            pk_range_of(binary, i)->is_wanted = true;
}

struct pk_error *pk_read_sources(struct pk_scopes *scopes)
{
    const struct pk_binary *binary = scopes->binary;
    if (!scopes->sources) {
        scopes->sources = calloc(binary->code.count, sizeof *scopes->sources);
        scopes->arenas = calloc(binary->options.nthreads, sizeof *scopes->arenas);
    }
    struct job job = {scopes};
    struct pk_error *err =
        scopes->sources && scopes->arenas && plan(&job)
            ? pk_for_each(binary->options.nthreads, job.starts.count - 1, paint_unit, &job)
            : pk_error_nomem();
    for (size_t i = 0; i < job.ranges.count; i++)
        ((struct pk_code_range *)job.ranges.items[i].pointer)->is_described = true;
    free(job.ranges.items);
    free(job.starts.items);
    return err;
}
