/*
 * dwarf_scopes.c - giving instructions their lines and scopes.
 *
 * There are two passes. Each unit's line table gives its wanted instructions their lines. Then the
 * entries of each wanted function give them their scopes: callers come before the calls inlined
 * into them, so the innermost scope is the last to be written.
 *
 * Each instruction belongs to one range, and so to one function of one unit. Threads therefore need
 * no lock.
 */
#include "base/threads.h"
#include "gen/binary/gcc_names.h"
#include "gen/binary/scopes.h"
#include "object/dwarf/declarations.h"
#include "object/dwarf/line_table.h"
#include "object/dwarf/subprograms.h"

/* The code that one task of the second pass reads, so that a large unit is shared out too. */
enum { TASK_NBYTES = 16 << 10 };

/* A unit with wanted ranges. */
struct unit_lines {
    const struct pk_unit *unit;
    struct pk_map openings; /* by origin: the first line of a function whose entry has none */
};

struct task {
    const struct unit_lines *lines;
    size_t first, end; /* of the job's ranges */
};

struct job {
    struct pk_scopes *scopes;
    PK_VEC(struct pk_keyed) ranges; /* by unit, and then by entry */
    PK_VEC(struct unit_lines) units;
    PK_VEC(struct task) tasks;
    struct memory {
        struct pk_map functions;        /* names by their address in the DWARF */
        struct pk_callee_cache callees; /* whose memo is the function */
    } *memories;                        /* for each thread */
};

struct unit_reader {
    const struct pk_binary *binary;
    struct pk_source_line *sources;
    const struct pk_unit *unit;
    struct pk_scopes *scopes;
    struct pk_arena *arena;
    struct pk_map *openings;
    struct pk_error *err;

    const struct pk_code_range *folded; /* for which these rows are another function's */

    const struct pk_code_range *range; /* of the function being read */
    struct pk_namer *namer;
    struct pk_map *functions;
    struct open_scope {
        struct pk_scope *scope; /* NULL below a nameless call */
        const struct pk_unit *origin_unit;
        uint64_t origin;
    } *open; /* by depth */
    bool is_gcc;
};

static bool note_opening(struct unit_reader *r, uint64_t origin, uint32_t line)
{
    const uint32_t *kept = pk_arena_copy(r->arena, &line, 1, sizeof line);
    return kept && pk_map_add(r->openings, origin, kept);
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
            range->unit == r->unit && !r->err && !note_opening(r, range->origin, row->opening_line))
            r->err = pk_error_nomem();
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

/* Of an inlined call like a recent one; otherwise 0. */
static uint64_t known_function(const struct pk_subprogram *subprogram)
{
    return subprogram->depth && subprogram->memo ? *subprogram->memo : 0;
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
    name = pk_map_get(r->functions, (uintptr_t)subprogram->name);
    if (name)
        return name->md5;
    struct pk_name *interned = pk_intern(r->namer, pk_source_name(r->binary, subprogram->name));
    if (!interned || !pk_map_add(r->functions, (uintptr_t)subprogram->name, interned))
        return 0;
    return pk_functions_enter(functions, interned);
}

/*
 * GCC gives no line to the functions that it makes up: those of lambdas and coroutines, implicit
 * members, and OpenMP regions. Yet it counts from one. An outlined copy's rows open with it, and
 * otherwise it is where the class starts.
 */
static bool find_first_line(struct unit_reader *r, const struct pk_subprogram *subprogram,
                            struct pk_scope *scope)
{
    const struct pk_unit *unit = subprogram->origin_unit;
    const uint32_t *opening =
        pk_map_get(r->openings, pk_entry_key(unit, subprogram->origin_offset));
    if (opening) {
        scope->first_line = *opening;
        return true;
    }
    const pk_parent_list *parents = pk_map_get(&r->binary->made_up, (uintptr_t)unit);
    size_t i =
        parents ? pk_count_below(parents->items, parents->count, subprogram->origin_offset) : 0;
    if (parents && i < parents->count && parents->items[i].key == subprogram->origin_offset)
        r->err = pk_find_class_line(unit, (size_t)parents->items[i].number, &scope->first_line);
    if (!scope->first_line)
        r->scopes->lacks_first_lines = scope->lacks_first_line = true;
    return !r->err;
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
    bool is_from_elsewhere = callee->origin_unit != r->open[callee->depth - 1].origin_unit;
    return is_from_elsewhere && pk_is_gcc_lto(r->unit) ? PK_OUTLINE_ALWAYS : PK_OUTLINE_NEVER;
}

static struct pk_scope *new_scope(struct unit_reader *r, const struct pk_subprogram *subprogram,
                                  struct pk_scope *caller)
{
    uint64_t origin = pk_entry_key(subprogram->origin_unit, subprogram->origin_offset);
    uint64_t function = known_function(subprogram);
    if (!function)
        function = function_of(r, subprogram, origin);
    if (caller && subprogram->memo)
        *subprogram->memo = function;
    struct pk_source_line call = {caller, subprogram->call_line, subprogram->call_discriminator};
    struct pk_scope made = {.caller = caller,
                            .function = function,
                            .call = caller ? pk_raw_location(&call) : 0,
                            .first_line = subprogram->first_line,
                            .is_inlined = caller};
    if (!made.function)
        return NULL;
    if (r->is_gcc) {
        r->open[subprogram->depth].origin_unit = subprogram->origin_unit;
        r->open[subprogram->depth].origin = origin;
        if (!made.first_line && !find_first_line(r, subprogram, &made))
            return NULL;
        /* A part that was split off and then inlined again looks like a call at the very start. */
        if (caller && r->binary->options.is_for_gcc && !pk_line_of(made.call) &&
            origin == r->open[subprogram->depth - 1].origin)
            return caller;
        made.outlining = (uint8_t)(caller ? outlining_of(r, subprogram, origin) : PK_OUTLINE_NEVER);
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

/* Gives the function's own instructions in the span the scope or, without one, the call's place. */
static void cover(const struct unit_reader *r, struct pk_span span, struct pk_scope *scope,
                  struct pk_source_line call)
{
    const uint32_t *numbers = r->binary->range_numbers;
    for (uint32_t i = span.first; i < span.end;) {
        const struct pk_code_range *range = pk_range_of(r->binary, i);
        bool is_own = is_ours(r, range) && range->entry_offset == r->range->entry_offset;
        for (uint32_t number = numbers[i]; i < span.end && numbers[i] == number; i++) {
            if (is_own && scope)
                r->sources[i].scope = scope;
            else if (is_own)
                r->sources[i] = call;
        }
    }
}

/* The code of a call to something nameless counts as the call itself. */
static bool assign_scope(void *context, const struct pk_subprogram *subprogram)
{
    struct unit_reader *r = context;
    struct pk_scope *caller = subprogram->depth ? r->open[subprogram->depth - 1].scope : NULL;
    struct pk_scope *scope = r->open[subprogram->depth].scope = NULL;
    if (subprogram->depth && !caller)
        return true;
    if (known_function(subprogram) || (subprogram->name && subprogram->name[0])) {
        scope = r->open[subprogram->depth].scope = new_scope(r, subprogram, caller);
        if (!scope)
            return false;
    }
    for (size_t i = 0; i < subprogram->nranges; i++)
        cover(
            r, pk_span_of(&r->binary->code, subprogram->ranges[i].start, subprogram->ranges[i].end),
            scope,
            (struct pk_source_line){caller, subprogram->call_line, subprogram->call_discriminator});
    return true;
}

static struct unit_reader reader_for(const struct job *job, const struct unit_lines *lines,
                                     unsigned thread)
{
    const struct pk_binary *binary = job->scopes->binary;
    return (struct unit_reader){.binary = binary,
                                .sources = job->scopes->sources,
                                .unit = lines->unit,
                                .scopes = job->scopes,
                                .arena = &job->scopes->arenas[thread],
                                .openings = (struct pk_map *)&lines->openings,
                                .namer = binary->namers[thread],
                                .functions = &job->memories[thread].functions,
                                .is_gcc = pk_gcc_release_of(lines->unit)};
}

/* A visitor that fails leaves its own error, which says more than that of the walk. */
static struct pk_error *first_failure(const struct unit_reader *r, struct pk_error *err)
{
    if (!r->err)
        return err;
    pk_error_free(err);
    return r->err;
}

static struct pk_error *read_lines(void *context, unsigned thread, size_t index)
{
    const struct job *job = context;
    struct unit_reader r = reader_for(job, &job->units.items[index], thread);
    struct pk_error *err = pk_visit_lines(r.unit, r.binary->text_address, assign_line, &r);
    return first_failure(&r, err);
}

static struct pk_error *read_scopes(void *context, unsigned thread, size_t index)
{
    const struct job *job = context;
    struct task task = job->tasks.items[index];
    struct unit_reader r = reader_for(job, task.lines, thread);
    struct open_scope open[PK_MAX_INLINE_DEPTH + 1];
    r.open = open;
    struct pk_error *err = NULL;
    for (size_t i = task.first; !err && i < task.end; i++) {
        const struct pk_code_range *range = job->ranges.items[i].pointer;
        if (r.range && range->entry_offset == r.range->entry_offset)
            continue;
        r.range = range;
        err = pk_visit_inlined(r.unit, range->entry_offset, assign_scope, &r,
                               &job->memories[thread].callees);
    }
    return first_failure(&r, err);
}

/* A task has whole functions of one unit. */
static bool deal_tasks(struct job *job)
{
    const struct unit_lines *lines = job->units.items;
    const struct pk_code_range *last = NULL;
    uint64_t nbytes = 0;
    for (size_t i = 0; i < job->ranges.count; i++) {
        const struct pk_code_range *range = job->ranges.items[i].pointer;
        lines += range->unit != lines->unit;
        if (!last || range->unit != last->unit ||
            (nbytes >= TASK_NBYTES && range->entry_offset != last->entry_offset)) {
            if (!PK_VEC_PUSH(&job->tasks, (struct task){.lines = lines, .first = i}))
                return false;
            nbytes = 0;
        }
        job->tasks.items[job->tasks.count - 1].end = i + 1;
        nbytes += range->end - range->start;
        last = range;
    }
    return true;
}

/* Lists the wanted ranges by unit. The second sort is stable, so they stay by entry. */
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
            ok = PK_VEC_PUSH(
                &job->units,
                (struct unit_lines){.unit = ((struct pk_code_range *)ranges[i].pointer)->unit});
    return ok && deal_tasks(job);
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
    unsigned nthreads = binary->options.nthreads;
    struct job job = {.scopes = scopes, .memories = calloc(nthreads, sizeof *job.memories)};
    struct pk_error *err =
        scopes->sources && scopes->arenas && job.memories && plan(&job) ? NULL : pk_error_nomem();
    if (!err)
        err = pk_for_each(nthreads, job.units.count, read_lines, &job);
    if (!err)
        err = pk_for_each(nthreads, job.tasks.count, read_scopes, &job);
    for (size_t i = 0; i < job.ranges.count; i++)
        ((struct pk_code_range *)job.ranges.items[i].pointer)->is_described = true;
    free(job.ranges.items);
    for (size_t i = 0; i < job.units.count; i++)
        pk_map_free(&job.units.items[i].openings);
    free(job.units.items);
    free(job.tasks.items);
    for (unsigned i = 0; job.memories && i < nthreads; i++)
        pk_map_free(&job.memories[i].functions);
    free(job.memories);
    return err;
}
