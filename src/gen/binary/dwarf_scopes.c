/*
 * dwarf_scopes.c - giving instructions their lines and scopes.
 *
 * read_unit() takes two passes. The unit's line table gives each wanted instruction a line. Then
 * the entries of each wanted function give it a scope: callers come before the calls inlined into
 * them, so the innermost scope is the last to be written.
 *
 * Each instruction belongs to one range, and so to one unit. Threads therefore need no lock.
 */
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

struct unit_reader {
    const struct pk_binary *binary;
    struct pk_source_line *sources;
    const struct pk_unit *unit;
    struct pk_scopes *scopes;
    const struct pk_code_range *range; /* of the function being read */
    struct pk_arena *arena;
    struct pk_namer *namer;
    const struct pk_code_range *folded; /* for which these rows are another function's */
    struct pk_map functions;            /* names by their address in the DWARF */
    struct pk_scope *open[PK_MAX_INLINE_DEPTH + 1]; /* by depth; NULL below a nameless call */

    /* For a unit from GCC: */
    bool is_gcc, out_of_memory;
    struct pk_error *err;
    struct pk_map first_lines;                 /* by origin, where DWARF has none */
    struct pk_map searched;                    /* the units whose classes have given theirs */
    uint64_t origins[PK_MAX_INLINE_DEPTH + 1]; /* of the open scopes */
    const struct pk_unit *origin_units[PK_MAX_INLINE_DEPTH + 1];
};

static bool note_first_line(struct unit_reader *r, uint64_t origin, uint32_t line)
{
    const uint32_t *kept = pk_arena_copy(r->arena, &line, 1, sizeof line);
    return kept && pk_map_add(&r->first_lines, origin, kept);
}

static bool is_ours(const struct unit_reader *r, const struct pk_code_range *range)
{
    return range && range->unit == r->unit && range->is_wanted && !range->is_described;
}

/*
 * When a linker folds identical functions into one, each keeps its rows, all at the same addresses.
 * The survivor's are those whose first line comes soonest after its declaration.
 */
static void assign_line(void *context, const struct pk_line_row *row)
{
    struct unit_reader *r = context;
    const struct pk_code *code = &r->binary->code;
    for (uint32_t i = pk_instruction_from(code, row->start);
         i < code->count && pk_address_at(code, i) < row->end; i++) {
        const struct pk_code_range *range = pk_range_of(r->binary, i);
        if (range && !range->first_line && range->opens_body && range->start == row->start &&
            range->unit == r->unit)
            r->out_of_memory |= !note_first_line(r, range->origin, row->opening_line);
        if (!is_ours(r, range))
            continue;
        if (pk_address_at(code, i) == range->start) {
            uint32_t other = r->sources[i].line;
            bool loses = other && other - range->first_line <= row->line - range->first_line;
            r->folded = loses ? range : NULL;
        }
        if (range == r->folded)
            continue;
        r->sources[i] = (struct pk_source_line){NULL, row->line, row->discriminator};
        if (r->scopes->columns && (row->column | row->file) <= UINT16_MAX)
            r->scopes->columns[i] =
                (struct pk_source_column){(uint16_t)row->column, (uint16_t)row->file};
    }
}

/* 0 if memory runs out. */
static uint64_t function_of(struct unit_reader *r, const struct pk_subprogram *subprogram,
                            uint64_t origin)
{
    struct pk_functions *functions = r->binary->names;
    if (!subprogram->depth)
        return pk_functions_enter(functions, r->range->function->name);
    const struct pk_name *name = pk_map_get(&r->binary->symbol_names, origin);
    if (name)
        return pk_functions_enter(functions, (struct pk_name *)name);
    name = pk_map_get(&r->functions, (uintptr_t)subprogram->name);
    if (name)
        return name->md5;
    struct pk_name *interned = pk_intern(r->namer, pk_source_name(r->binary, subprogram->name));
    if (!interned || !pk_map_add(&r->functions, (uintptr_t)subprogram->name, interned))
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
static bool find_first_line(struct unit_reader *r, const struct pk_unit *unit, uint64_t origin,
                            struct pk_scope *scope)
{
    if (!pk_map_get(&r->first_lines, origin) && !pk_map_get(&r->searched, (uintptr_t)unit)) {
        r->err = pk_visit_declarations(unit, note_class_line, r);
        if (r->err || !pk_map_add(&r->searched, (uintptr_t)unit, unit))
            return false;
    }
    const uint32_t *line = pk_map_get(&r->first_lines, origin);
    if (line)
        scope->first_line = *line;
    else
        r->scopes->lacks_first_lines = scope->lacks_first_line = true;
    return true;
}

/*
 * GCC before 16 inlines a hot call again only if the profile has the callee's symbol, and the
 * caller's unit has its body. Otherwise the callee needs a profile of its own.
 */
static enum pk_outlining outlining_of(const struct unit_reader *r,
                                      const struct pk_subprogram *callee, uint64_t origin)
{
    if (!r->binary->options.is_for_gcc || r->binary->options.gcc_version >= 3)
        return PK_OUTLINE_NEVER;
    if (!callee->has_linkage_name && !callee->is_external && pk_is_gcc_cxx(callee->origin_unit) &&
        !pk_map_get(&r->binary->symbol_names, origin))
        return PK_OUTLINE_IF_UNIQUE;
    bool is_from_elsewhere = callee->origin_unit != r->origin_units[callee->depth - 1];
    return is_from_elsewhere && pk_is_gcc_lto(r->unit) ? PK_OUTLINE_ALWAYS : PK_OUTLINE_NEVER;
}

static struct pk_scope *new_scope(struct unit_reader *r, const struct pk_subprogram *subprogram,
                                  struct pk_scope *caller)
{
    uint64_t origin = pk_entry_key(subprogram->origin_unit, subprogram->origin_offset);
    struct pk_source_line call = {caller, subprogram->call_line, subprogram->call_discriminator};
    struct pk_scope made = {.caller = caller,
                            .function = function_of(r, subprogram, origin),
                            .call = caller ? pk_raw_location(&call) : 0,
                            .first_line = subprogram->first_line,
                            .is_inlined = caller};
    if (!made.function)
        return NULL;
    if (r->is_gcc) {
        r->origin_units[subprogram->depth] = subprogram->origin_unit;
        r->origins[subprogram->depth] = origin;
        if (!made.first_line && !find_first_line(r, subprogram->origin_unit, origin, &made))
            return NULL;
        /* A part that was split off and then inlined again looks like a call at the very start. */
        if (caller && r->binary->options.is_for_gcc && !pk_line_of(made.call) &&
            origin == r->origins[subprogram->depth - 1])
            return caller;
        made.outlining = caller ? outlining_of(r, subprogram, origin) : PK_OUTLINE_NEVER;
        made.split = caller ? pk_map_get(&r->binary->split_functions, origin) : NULL;
    } else if (!caller) {
        made.is_resumed =
            pk_source_name(r->binary, subprogram->name).length != strlen(subprogram->name);
    }
    if (r->scopes->is_detailed &&
        !(made.entry = pk_arena_copy(r->arena, subprogram, 1, sizeof *subprogram)))
        return NULL;
    struct pk_scope *scope = pk_arena_copy(r->arena, &made, 1, sizeof made);
    if (!scope)
        return NULL;
    if (caller)
        scope->copy = pk_copy_id(r->scopes, call.discriminator) ? scope : caller->copy;
    else if (r->range->function->has_copies || r->scopes->form == PK_DISCRIMINATOR_GCC_16)
        scope->copy = scope;
    return scope;
}

/* The code of a call to something nameless counts as the call itself. */
static bool assign_scope(void *context, const struct pk_subprogram *subprogram)
{
    struct unit_reader *r = context;
    struct pk_scope *caller = subprogram->depth ? r->open[subprogram->depth - 1] : NULL;
    struct pk_scope *scope = r->open[subprogram->depth] = NULL;
    if (subprogram->depth && !caller)
        return true;
    if (subprogram->name && subprogram->name[0]) {
        scope = r->open[subprogram->depth] = new_scope(r, subprogram, caller);
        if (!scope)
            return false;
    }
    const struct pk_code *code = &r->binary->code;
    for (size_t n = 0; n < subprogram->nranges; n++) {
        for (uint32_t i = pk_instruction_from(code, subprogram->ranges[n].start);
             i < code->count && pk_address_at(code, i) < subprogram->ranges[n].end; i++) {
            const struct pk_code_range *range = pk_range_of(r->binary, i);
            if (!is_ours(r, range) || range->entry_offset != r->range->entry_offset)
                continue;
            if (scope)
                r->sources[i].scope = scope;
            else
                r->sources[i] = (struct pk_source_line){caller, subprogram->call_line,
                                                        subprogram->call_discriminator};
        }
    }
    return true;
}

static struct pk_error *read_unit(void *context, unsigned thread, size_t index)
{
    const struct job *job = context;
    const struct pk_binary *binary = job->scopes->binary;
    size_t start = job->starts.items[index];
    const struct pk_code_range *first = job->ranges.items[start].pointer;
    struct unit_reader r = {.binary = binary,
                            .sources = job->scopes->sources,
                            .unit = first->unit,
                            .scopes = job->scopes,
                            .arena = &job->scopes->arenas[thread],
                            .namer = binary->namers[thread],
                            .is_gcc = pk_gcc_release_of(first->unit)};
    struct pk_error *err = pk_visit_lines(r.unit, binary->text_address, assign_line, &r);
    for (size_t i = start; !err && i < job->starts.items[index + 1]; i++) {
        const struct pk_code_range *range = job->ranges.items[i].pointer;
        if (r.range && range->entry_offset == r.range->entry_offset)
            continue;
        r.range = range;
        err = pk_visit_inlined(r.unit, range->entry_offset, assign_scope, &r);
    }
    pk_map_free(&r.functions);
    pk_map_free(&r.first_lines);
    pk_map_free(&r.searched);
    if (r.err) {
        pk_error_free(err);
        return r.err;
    }
    return err || !r.out_of_memory ? err : pk_error_nomem();
}

/* Makes one task of each unit's wanted ranges. The second sort is stable, so they stay by entry. */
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
    /* Mostly they all lie in one range. */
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
        if (scopes->is_detailed &&
            !(scopes->columns = calloc(binary->code.count, sizeof *scopes->columns)))
            return pk_error_nomem();
    }
    struct job job = {scopes};
    struct pk_error *err =
        scopes->sources && scopes->arenas && plan(&job)
            ? pk_for_each(binary->options.nthreads, job.starts.count - 1, read_unit, &job)
            : pk_error_nomem();
    for (size_t i = 0; i < job.ranges.count; i++)
        ((struct pk_code_range *)job.ranges.items[i].pointer)->is_described = true;
    free(job.ranges.items);
    free(job.starts.items);
    return err;
}
