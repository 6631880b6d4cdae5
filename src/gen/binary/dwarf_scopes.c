/*
 * dwarf_scopes.c - painting instructions with their lines and scopes.
 *
 * Each instruction belongs to one range and so to one unit, which lets threads paint side by side.
 */
#include "base/sort.h"
#include "base/threads.h"
#include "gen/binary/gcc_names.h"
#include "gen/binary/scopes.h"
#include "object/dwarf/declarations.h"
#include "object/dwarf/line_table.h"
#include "object/dwarf/subprograms.h"

struct job {
    struct pk_scopes *scopes;
    PK_VEC(struct pk_keyed) ranges; /* by unit, and then by entry */
    PK_VEC(size_t) starts;          /* of each unit's, and one more */
};

struct painter {
    const struct pk_binary *binary;
    struct pk_source *sources;
    const struct pk_unit *unit;
    struct pk_scopes *scopes;
    const struct pk_code_range *range; /* of the function being painted */
    struct pk_arena *arena;
    struct pk_namer *namer;
    const struct pk_code_range *folded; /* for which these rows are another function's */
    struct pk_map functions;            /* names by their address in the DWARF */
    struct pk_scope *open[PK_MAX_INLINE_DEPTH + 1]; /* by depth; NULL below a nameless call */

    /* For a unit from GCC: */
    bool is_gcc, out_of_memory;
    struct pk_error *err;
    struct pk_map first_lines; /* by origin, where DWARF has none */
    struct pk_map searched;    /* the units whose classes have given theirs */
    uint64_t origins[PK_MAX_INLINE_DEPTH + 1];
    const struct pk_unit *homes[PK_MAX_INLINE_DEPTH + 1]; /* their units */
};

static bool note_first_line(struct painter *p, uint64_t origin, uint32_t line)
{
    const uint32_t *kept = pk_arena_copy(p->arena, &line, 1, sizeof line);
    return kept && pk_map_add(&p->first_lines, origin, kept);
}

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
        if (range && !range->first_line && range->opens_body && range->start == row->start &&
            range->unit == p->unit)
            p->out_of_memory |= !note_first_line(p, range->origin, row->opening_line);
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

/* 0 if memory runs out. */
static uint64_t function_of(struct painter *p, const struct pk_subprogram *subprogram,
                            uint64_t origin)
{
    struct pk_functions *functions = p->binary->names;
    if (!subprogram->depth)
        return pk_functions_enter(functions, p->range->function->name);
    const struct pk_name *name = pk_map_get(&p->binary->symbol_names, origin);
    if (name)
        return pk_functions_enter(functions, (struct pk_name *)name);
    name = pk_map_get(&p->functions, (uintptr_t)subprogram->name);
    if (name)
        return name->md5;
    struct pk_name *interned = pk_intern(p->namer, pk_source_name(p->binary, subprogram->name));
    if (!interned || !pk_map_add(&p->functions, (uintptr_t)subprogram->name, interned))
        return 0;
    return pk_functions_enter(functions, interned);
}

static bool note_class_line(void *context, const struct pk_declaration *declaration)
{
    return declaration->has_line || !declaration->class_line ||
           note_first_line(context, declaration->key, declaration->class_line);
}

/*
 * GCC gives no line to the functions that it makes up: those of lambdas and coroutines, implicit
 * members, and OpenMP regions. Yet it counts from one. An outlined copy's rows open with it, and
 * otherwise it is where the class starts.
 */
static bool find_first_line(struct painter *p, const struct pk_unit *unit, uint64_t origin,
                            struct pk_scope *scope)
{
    if (!pk_map_get(&p->first_lines, origin) && !pk_map_get(&p->searched, (uintptr_t)unit)) {
        p->err = pk_visit_declarations(unit, note_class_line, p);
        if (p->err || !pk_map_add(&p->searched, (uintptr_t)unit, unit))
            return false;
    }
    const uint32_t *line = pk_map_get(&p->first_lines, origin);
    if (line)
        scope->first_line = *line;
    else
        p->scopes->lacks_first_lines = scope->lacks_first_line = true;
    return true;
}

/* GCC before 16 inlines a hot call again only if the profile has the callee's symbol, and its unit
 * the body. */
static enum pk_outlining outlining_of(const struct painter *p, const struct pk_subprogram *callee,
                                      uint64_t origin)
{
    if (!p->binary->options.is_for_gcc || p->binary->options.gcc_version >= 3)
        return PK_OUTLINE_NEVER;
    if (!callee->has_linkage_name && !callee->is_external && pk_is_gcc_cxx(callee->origin_unit) &&
        !pk_map_get(&p->binary->symbol_names, origin))
        return PK_OUTLINE_IF_UNIQUE;
    bool is_from_elsewhere = callee->origin_unit != p->homes[callee->depth - 1];
    return is_from_elsewhere && pk_is_gcc_lto(p->unit) ? PK_OUTLINE_ALWAYS : PK_OUTLINE_NEVER;
}

static struct pk_scope *new_scope(struct painter *p, const struct pk_subprogram *subprogram,
                                  struct pk_scope *caller)
{
    uint64_t origin = pk_entry_key(subprogram->origin_unit, subprogram->origin_offset);
    struct pk_source call = {caller, subprogram->call_line, subprogram->call_discriminator};
    struct pk_scope made = {caller, function_of(p, subprogram, origin),
                            caller ? pk_raw_location(&call) : 0,
                            .first_line = subprogram->first_line, .is_inlined = caller};
    if (!made.function)
        return NULL;
    if (p->is_gcc) {
        p->homes[subprogram->depth] = subprogram->origin_unit;
        p->origins[subprogram->depth] = origin;
        if (!made.first_line && !find_first_line(p, subprogram->origin_unit, origin, &made))
            return NULL;
        /* A part that was split off and then inlined again looks like a call at the very start. */
        if (caller && p->binary->options.is_for_gcc && !pk_line_of(made.call) &&
            origin == p->origins[subprogram->depth - 1])
            return caller;
        made.outlining = caller ? outlining_of(p, subprogram, origin) : PK_OUTLINE_NEVER;
        made.split = caller ? pk_map_get(&p->binary->split_functions, origin) : NULL;
    } else if (!caller) {
        made.is_resumed =
            pk_source_name(p->binary, subprogram->name).length != strlen(subprogram->name);
    }
    struct pk_scope *scope = pk_arena_copy(p->arena, &made, 1, sizeof made);
    if (!scope)
        return NULL;
    if (caller)
        scope->copy = pk_copy_id(p->scopes, call.discriminator) ? scope : caller->copy;
    else if (p->range->function->has_copies || p->scopes->form == PK_DISCRIMINATOR_GCC_16)
        scope->copy = scope;
    return scope;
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
            if (!is_ours(p, range) || range->entry_offset != p->range->entry_offset)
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
    struct painter p = {.binary = binary,
                        .sources = job->scopes->sources,
                        .unit = first->unit,
                        .scopes = job->scopes,
                        .arena = &job->scopes->arenas[thread],
                        .namer = binary->namers[thread],
                        .is_gcc = pk_gcc_release_of(first->unit)};
    struct pk_error *err = pk_visit_lines(p.unit, binary->text_address, paint_line, &p);
    for (size_t i = start; !err && i < job->starts.items[index + 1]; i++) {
        const struct pk_code_range *range = job->ranges.items[i].pointer;
        if (p.range && range->entry_offset == p.range->entry_offset)
            continue;
        p.range = range;
        err = pk_visit_inlined(p.unit, range->entry_offset, paint_scope, &p);
    }
    pk_map_free(&p.functions);
    pk_map_free(&p.first_lines);
    pk_map_free(&p.searched);
    if (p.err) {
        pk_error_free(err);
        return p.err;
    }
    return err || !p.out_of_memory ? err : pk_error_nomem();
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
