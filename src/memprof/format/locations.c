/* The frames of all places are described in one array, so that they can be interned together. */
#include "memprof/format/locations.h"

#include "object/dwarf/address_lookup.h"

enum { RANGE_NPLACES = 512 };

struct locating {
    struct pk_heap_stacks *stacks;
    const struct pk_address_info *places;
    size_t *starts; /* of each place's frames in the next two, and then the end */
    struct pk_wanted_frame *wanted;
    const struct pk_heap_frame **frames;
    struct pk_heap_location *locations;
};

static bool is_in_runtime(const char *file)
{
    static const char *const names[] = {"memprof_malloc_linux.cpp", "memprof_interceptors.cpp",
                                        "memprof_new_delete.cpp"};
    const char *slash = file ? strrchr(file, '/') : NULL;
    for (size_t i = 0; file && i < PK_COUNT_OF(names); i++)
        if (strcmp(slash ? slash + 1 : file, names[i]) == 0)
            return true;
    return false;
}

static struct pk_error *count_frames(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct locating *l = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_inline_scope *scope = l->places[i].scope;
        if (!scope || !scope->name || is_in_runtime(l->places[i].file))
            continue;
        for (; scope; scope = scope->caller)
            l->starts[i + 1]++;
    }
    return NULL;
}

/* A frame for each scope, from the innermost. Each outer one has the line of the call that was
 * inlined into it. */
static struct pk_error *describe_frames(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct locating *l = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_inline_scope *scope = l->places[i].scope;
        uint32_t line = l->places[i].line;
        uint32_t column = l->places[i].column;
        for (size_t j = l->starts[i]; j < l->starts[i + 1]; j++, scope = scope->caller) {
            /* LLVM hashes its own word for a missing name. */
            struct pk_text name =
                pk_heap_function_name(pk_text_of(scope->name ? scope->name : "<invalid>"));
            l->wanted[j] =
                (struct pk_wanted_frame){.frame = {.function = pk_md5(name),
                                                   .line_offset = line - scope->first_line,
                                                   .column = column,
                                                   .is_inlined = scope->caller},
                                         .name = name};
            line = scope->call_line;
            column = scope->call_column;
        }
    }
    return NULL;
}

static struct pk_error *make_locations(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct locating *l = context;
    struct pk_stack_adder adder = pk_stack_adder_of(l->stacks);
    pk_frame_numbers numbers = {0};
    bool ok = true;
    for (size_t i = range.start; ok && i < range.end; i++) {
        numbers.count = 0;
        for (size_t j = l->starts[i]; ok && j < l->starts[i + 1]; j++) {
            l->frames[j] = l->wanted[j].kept;
            ok = PK_VEC_PUSH(&numbers, l->frames[j]->number);
        }
        l->locations[i] = (struct pk_heap_location){.frames = l->frames + l->starts[i]};
        if (ok && numbers.count) {
            l->locations[i].stack = pk_intern_stack(&adder, &numbers);
            ok = l->locations[i].stack != NULL;
        }
    }
    free(numbers.items);
    return ok ? NULL : pk_error_nomem();
}

const struct pk_heap_location *pk_locate(struct pk_heap_stacks *stacks, unsigned nthreads,
                                         const struct pk_address_info *places, size_t count,
                                         struct pk_arena *arena)
{
    struct locating l = {
        .stacks = stacks, .places = places, .starts = calloc(count + 1, sizeof *l.starts)};
    if (!l.starts)
        return NULL;
    pk_for_ranges(nthreads, count, RANGE_NPLACES, count_frames, &l);
    for (size_t i = 0; i < count; i++)
        l.starts[i + 1] += l.starts[i];
    size_t nframes = l.starts[count];

    l.wanted = reallocarray(NULL, nframes + 1, sizeof *l.wanted);
    l.frames = (const struct pk_heap_frame **)pk_arena_array(arena, nframes, sizeof(void *));
    l.locations = pk_arena_array(arena, count, sizeof *l.locations);
    bool ok = l.wanted && l.frames && l.locations;
    if (ok) {
        pk_for_ranges(nthreads, count, RANGE_NPLACES, describe_frames, &l);
        ok = pk_intern_frames(stacks, nthreads, l.wanted, nframes);
    }
    if (ok)
        ok = !pk_for_ranges(nthreads, count, RANGE_NPLACES, make_locations, &l);
    free(l.wanted);
    free(l.starts);
    return ok ? l.locations : NULL;
}
