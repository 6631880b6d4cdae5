/* visit.c - looking inside a profile. This runs on the caller's stack, so nothing here recurses. */
#include "api/call.h"

uint64_t pk_profile_traits(const struct pk_profile *profile)
{
    static const struct {
        unsigned flag;
        enum pk_trait trait;
    } by_flag[] = {
        {PK_FLAG_MEMPROF, PK_TRAIT_HEAP},
        {PK_FLAG_IR, PK_TRAIT_IR},
        {PK_FLAG_CONTEXT_SENSITIVE, PK_TRAIT_IR_CS},
        {PK_FLAG_ENTRY_FIRST, PK_TRAIT_ENTRY_FIRST},
        {PK_FLAG_ENTRY_ONLY, PK_TRAIT_ENTRY_ONLY},
        {PK_FLAG_SINGLE_BYTE, PK_TRAIT_SINGLE_BYTE},
    };
    if (profile->is_blank)
        return 0;
    if (profile->samples)
        return PK_TRAIT_SAMPLES | (profile->samples->kind.has_contexts ? PK_TRAIT_CONTEXTS : 0U) |
               (profile->samples->kind.is_probe_based ? PK_TRAIT_PROBES : 0U);
    uint64_t traits = profile->instr->records.count || !profile->heap ? PK_TRAIT_COUNTERS : 0;
    for (size_t i = 0; i < PK_COUNT_OF(by_flag); i++)
        if (profile->instr->origin.flags & by_flag[i].flag)
            traits |= by_flag[i].trait;
    return traits;
}

static int compare_observed(const void *left, const void *right)
{
    const struct pk_observed *a = left;
    const struct pk_observed *b = right;
    return a->count != b->count ? PK_COMPARE(b->count, a->count) : PK_COMPARE(a->value, b->value);
}

/* Sites and lines are shown through arrays in an arena, which is reset for each visit. */
static bool show_site(const struct pk_profile *profile, const struct pk_site *site, unsigned kind,
                      struct pk_value_site *shown, struct pk_arena *arena)
{
    struct pk_observed *values = pk_arena_array(arena, site->count, sizeof *values);
    if (!values)
        return false;
    for (size_t i = 0; i < site->count; i++) {
        struct pk_value value = site->values[i];
        const char *name = kind == PK_MEMOP_SIZES ? NULL : pk_name_for_caller(profile, value.value);
        values[i] = (struct pk_observed){value.value, name, value.count};
    }
    qsort(values, site->count, sizeof *values, compare_observed);
    *shown = (struct pk_value_site){(enum pk_value_kind)kind, values, site->count};
    return true;
}

static struct pk_value_site *show_sites(const struct pk_profile *profile,
                                        const struct pk_record *record, struct pk_arena *arena)
{
    struct pk_value_site *sites = pk_arena_array(arena, pk_record_nsites(record), sizeof *sites);
    size_t next = 0;
    for (unsigned kind = 0; sites && kind < PK_NVALUE_KINDS; kind++)
        for (size_t i = 0; i < record->nsites[kind]; i++, next++)
            if (!show_site(profile, &record->sites[next], kind, &sites[next], arena))
                return NULL;
    return sites;
}

struct pk_error *pk_profile_each_function(const struct pk_profile *profile,
                                          bool (*visit)(void *context,
                                                        const struct pk_counted_function *function),
                                          void *context)
{
    struct pk_arena arena = {0};
    bool ok = true;
    for (size_t i = 0; profile->instr && i < profile->instr->records.count; i++) {
        const struct pk_record *record = &profile->instr->records.items[i];
        pk_arena_reset(&arena);
        const struct pk_counted_function function = {
            .name = record->name->text,
            .md5 = record->name->md5,
            .hash = record->hash,
            .counters = record->counts,
            .ncounters = record->ncounts,
            .bitmap = record->bitmap,
            .bitmap_nbytes = record->bitmap_nbytes,
            .sites = show_sites(profile, record, &arena),
            .nsites = pk_record_nsites(record),
        };
        ok = function.sites != NULL;
        if (!ok || !visit(context, &function))
            break;
    }
    pk_arena_free(&arena);
    return ok ? NULL : pk_error_nomem();
}

/* Lists the functions at a location, and moves *next past it. */
static size_t show_targets(const struct pk_profile *profile, const struct pk_counts *counts,
                           size_t *next, uint64_t location, struct pk_observed *targets)
{
    size_t count = 0;
    for (size_t end = pk_counts_end_of(counts, *next, location); *next < end; ++*next) {
        struct pk_count item = counts->items[*next];
        if (item.function != PK_THE_LINE_ITSELF)
            targets[count++] = (struct pk_observed){
                item.function, pk_name_for_caller(profile, item.function), item.count};
    }
    qsort(targets, count, sizeof *targets, compare_observed);
    return count;
}

/* A line may have vtables and no count, so the two lists are walked in step. */
static bool show_lines(const struct pk_profile *profile, const struct pk_samples *samples,
                       struct pk_sampled_context *shown, struct pk_arena *arena)
{
    const struct pk_counts *body = &samples->body;
    const struct pk_counts *vtables = &samples->vtables;
    size_t nitems = (size_t)body->count + vtables->count;
    struct pk_sampled_line *lines = pk_arena_array(arena, nitems, sizeof *lines);
    struct pk_observed *spare = pk_arena_array(arena, nitems, sizeof *spare);
    if (!lines || !spare)
        return false;
    shown->lines = lines;
    for (size_t i = 0, j = 0; i + j < nitems;) {
        bool has_count = i < body->count && (j == vtables->count ||
                                             body->items[i].location <= vtables->items[j].location);
        struct pk_count first = has_count ? body->items[i] : vtables->items[j];
        struct pk_sampled_line line = {pk_line_of(first.location),
                                       pk_discriminator_of(first.location),
                                       first.function == PK_THE_LINE_ITSELF ? first.count : 0};
        line.targets = spare;
        spare += line.ntargets = show_targets(profile, body, &i, first.location, spare);
        line.vtables = spare;
        spare += line.nvtables = show_targets(profile, vtables, &j, first.location, spare);
        lines[shown->nlines++] = line;
    }
    return true;
}

struct step {
    const struct pk_node *node;
    size_t nvisited; /* of its inlinees, and then its callees */
};

/* The way from the root to the current node, and a frame for each step but the root. */
struct walk {
    PK_VEC(struct step) steps;
    PK_VEC(struct pk_frame) frames;
    bool out_of_memory;
};

static const struct pk_node *walk_on(const struct pk_profile *profile, struct walk *walk)
{
    for (; walk->steps.count; walk->steps.count--) {
        struct step *step = &walk->steps.items[walk->steps.count - 1];
        const struct pk_children *inlinees = &step->node->samples.inlinees;
        const struct pk_children *callees = &step->node->callees;
        size_t index = step->nvisited++;
        if (index == (size_t)inlinees->count + callees->count)
            continue;
        bool is_inlined = index < inlinees->count;
        const struct pk_node *node =
            is_inlined ? inlinees->items[index] : callees->items[index - inlinees->count];
        walk->frames.count = walk->steps.count - 1;
        if (walk->frames.count) {
            struct pk_frame *caller = &walk->frames.items[walk->frames.count - 1];
            caller->line = pk_line_of(node->location);
            caller->discriminator = pk_discriminator_of(node->location);
        }
        const struct pk_frame frame = {pk_name_for_caller(profile, node->function), node->function,
                                       .is_inlined = is_inlined};
        walk->out_of_memory =
            !PK_VEC_PUSH(&walk->frames, frame) || !PK_VEC_PUSH(&walk->steps, (struct step){node});
        return walk->out_of_memory ? NULL : node;
    }
    return NULL;
}

struct pk_error *pk_profile_each_context(const struct pk_profile *profile,
                                         bool (*visit)(void *context,
                                                       const struct pk_sampled_context *sampled),
                                         void *context)
{
    struct walk walk = {0};
    struct pk_arena arena = {0};
    if (profile->samples && !PK_VEC_PUSH(&walk.steps, (struct step){&profile->samples->root}))
        return pk_error_nomem();
    for (const struct pk_node *node; (node = walk_on(profile, &walk));) {
        const struct pk_samples *samples = &node->samples;
        if (!samples->exist)
            continue;
        struct pk_sampled_context sampled = {
            .frames = walk.frames.items,
            .nframes = walk.frames.count,
            .total = samples->total,
            .head = samples->head,
            .checksum = samples->checksum,
            .was_inlined = samples->attributes & PK_WAS_INLINED,
            .should_be_inlined = samples->attributes & PK_SHOULD_BE_INLINED,
            .is_duplicate = samples->attributes & PK_DUPLICATED_INTO_BASE,
        };
        pk_arena_reset(&arena);
        walk.out_of_memory = !show_lines(profile, samples, &sampled, &arena);
        if (walk.out_of_memory || !visit(context, &sampled))
            break;
    }
    free(walk.steps.items);
    free(walk.frames.items);
    pk_arena_free(&arena);
    return walk.out_of_memory ? pk_error_nomem() : NULL;
}

static bool show_allocation(const struct pk_profile *profile,
                            const struct pk_allocation *allocation, struct pk_heap_context *shown,
                            struct pk_arena *arena)
{
    const struct pk_heap_stack *stack = allocation->stack;
    struct pk_frame *frames = pk_arena_array(arena, stack->depth, sizeof *frames);
    struct pk_heap_measure *measures =
        pk_arena_array(arena, PK_HEAP_END_OF_FIELDS, sizeof *measures);
    if (!frames || !measures)
        return false;
    for (size_t i = 0; i < stack->depth; i++) {
        const struct pk_heap_frame *frame = profile->stacks->frames.items[stack->frames[i]];
        frames[stack->depth - 1 - i] = (struct pk_frame){
            pk_name_for_caller(profile, frame->function), frame->function, frame->line_offset,
            .column = frame->column, .is_inlined = frame->is_inlined};
    }
    *shown =
        (struct pk_heap_context){frames, stack->depth, pk_value_of(allocation, PK_HEAP_ALLOC_COUNT),
                                 pk_value_of(allocation, PK_HEAP_TOTAL_SIZE), measures};
    for (uint32_t schema = allocation->schema; schema;) {
        unsigned field = pk_take_field(&schema);
        measures[shown->nmeasures++] =
            (struct pk_heap_measure){pk_heap_fields[field].name, pk_value_of(allocation, field)};
    }
    return true;
}

struct pk_error *pk_profile_each_allocation(const struct pk_profile *profile,
                                            bool (*visit)(void *context,
                                                          const struct pk_heap_context *allocated),
                                            void *context)
{
    if (!profile->heap)
        return NULL;
    /* Each function that an allocation was inlined into lists it too. Only the first counts. */
    const void **listers = calloc(pk_stack_number_limit(profile->stacks) + 1, sizeof *listers);
    struct pk_arena arena = {0};
    bool ok = listers != NULL;
    bool goes_on = ok;
    for (size_t i = 0; goes_on && i < profile->heap->functions.count; i++) {
        const struct pk_heap_function *function = profile->heap->functions.items[i];
        for (size_t j = 0; goes_on && j < function->allocations.count; j++) {
            const struct pk_allocation *allocation = function->allocations.items[j];
            const void **lister = &listers[allocation->stack->number];
            if (*lister && *lister != function)
                continue;
            *lister = function;
            struct pk_heap_context allocated;
            pk_arena_reset(&arena);
            ok = show_allocation(profile, allocation, &allocated, &arena);
            goes_on = ok && visit(context, &allocated);
        }
    }
    free((void *)listers);
    pk_arena_free(&arena);
    return ok ? NULL : pk_error_nomem();
}
