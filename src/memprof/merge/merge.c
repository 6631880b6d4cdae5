#include "memprof/merge/merge.h"

enum { RANDOM_STATE_NBYTES = 128 }; /* as rand() has, so that a seed gives LLVM's choices */

struct pk_heap_merge {
    struct pk_heap_options options;
    struct pk_heap_stacks stacks;
    struct pk_symbolizer *symbolizer;
    struct pk_heap_profile total;
    struct pk_map call_sites; /* by the numbers of function and stack */
    struct pk_map callees;    /* by a hash of call site and callee */

    uint32_t raw_schema;
    uint32_t common_schema;   /* the fields that every input has, if none is YAML */
    uint32_t valued_schema;   /* those whose loss is worth a warning */
    uint32_t measured_fields; /* those that every allocation has */
    bool is_borrowed;
    bool has_extras_input, has_warned_of_weights;
    struct random_data random;
    uint32_t random_state[RANDOM_STATE_NBYTES / sizeof(uint32_t)];
};

static uint32_t wanted_schema(const struct pk_heap_merge *merge)
{
    return merge->options.wants_full_schema ? PK_FULL_SCHEMA : PK_HOT_COLD_SCHEMA;
}

struct pk_heap_merge *pk_heap_merge_new(const struct pk_heap_options *options, unsigned release,
                                        unsigned nthreads)
{
    struct pk_heap_merge *merge = calloc(1, sizeof *merge);
    if (!merge)
        return NULL;
    merge->options = *options;
    merge->raw_schema = wanted_schema(merge) | pk_heap_release(release)->fixed_schema;
    merge->common_schema = merge->measured_fields = PK_FULL_SCHEMA;
    initstate_r(options->seed, (char *)merge->random_state, RANDOM_STATE_NBYTES, &merge->random);
    merge->symbolizer =
        pk_symbolizer_new(options->binaries, options->nbinaries, &merge->stacks, nthreads);
    if (merge->symbolizer)
        return merge;
    free(merge);
    return NULL;
}

struct pk_heap_merge *pk_heap_merge_borrow(const struct pk_heap_merge *merge)
{
    struct pk_heap_merge *borrower = malloc(sizeof *borrower);
    if (borrower) {
        *borrower = *merge;
        borrower->symbolizer = NULL;
        borrower->is_borrowed = true;
    }
    return borrower;
}

void pk_heap_merge_free(struct pk_heap_merge *merge)
{
    if (merge && !merge->is_borrowed) {
        pk_symbolizer_free(merge->symbolizer);
        pk_heap_free(&merge->total);
        pk_heap_stacks_free(&merge->stacks);
        pk_map_free(&merge->call_sites);
        pk_map_free(&merge->callees);
    }
    free(merge);
}

struct pk_heap_reader pk_heap_merge_reader(struct pk_heap_merge *merge, struct pk_namer *namer)
{
    return (struct pk_heap_reader){&merge->stacks, merge->symbolizer, namer, merge->raw_schema};
}

static struct pk_allocation *with_random_hotness(struct pk_heap_merge *merge,
                                                 const struct pk_allocation *from)
{
    int32_t number;
    random_r(&merge->random, &number);
    bool is_cold = number % 2;
    struct pk_heap_values values = pk_values_of(from);
    values.of[PK_HEAP_LIFETIME_DENSITY] = is_cold ? 0 : UINT64_MAX;
    values.of[PK_HEAP_TOTAL_LIFETIME] = is_cold ? UINT64_MAX : 0;
    struct pk_allocation *made =
        pk_new_allocation(&merge->total, from->schema | PK_HOT_COLD_SCHEMA, &values, 0);
    if (made)
        made->stack = from->stack;
    return made;
}

/* To LLVM, YAML that leaves out a count or a density says that it is 0. */
static uint32_t measured_fields_of(const struct pk_allocation *allocation)
{
    uint32_t schema = allocation->schema;
    return schema == PK_SCHEMA_OF_15 ? schema : schema | PK_HOT_COLD_SCHEMA;
}

static bool add_allocations(struct pk_heap_merge *merge, struct pk_heap_function *to,
                            const struct pk_heap_function *from)
{
    for (size_t i = 0; i < from->allocations.count; i++) {
        const struct pk_allocation *allocation = from->allocations.items[i];
        size_t nbytes =
            sizeof *allocation + (size_t)__builtin_popcount(allocation->schema) * sizeof(uint64_t);
        struct pk_allocation *made =
            merge->options.invents_hotness
                ? with_random_hotness(merge, allocation)
                : pk_arena_copy(&merge->total.arena, allocation, 1, nbytes);
        if (!made || !PK_VEC_PUSH(&to->allocations, made))
            return false;
        merge->measured_fields &= measured_fields_of(made);
    }
    return true;
}

static bool add_callees(struct pk_heap_merge *merge, struct pk_heap_call_site *to,
                        const struct pk_heap_call_site *from)
{
    for (size_t i = 0; i < from->callees.count; i++) {
        const uint64_t identity[] = {(uintptr_t)to, from->callees.items[i]};
        uint64_t key = pk_hash_bytes(identity, sizeof identity);
        if (!pk_map_get(&merge->callees, key) &&
            !(pk_map_add(&merge->callees, key, to) &&
              PK_VEC_PUSH(&to->callees, from->callees.items[i])))
            return false;
    }
    return true;
}

/* The first input to have a function keeps its repeats, as in LLVM. Later ones add what is new. */
static bool add_call_sites(struct pk_heap_merge *merge, struct pk_heap_function *to,
                           const struct pk_heap_function *from)
{
    bool is_first = !to->call_sites.count;
    for (size_t i = 0; i < from->call_sites.count; i++) {
        const struct pk_heap_stack *stack = from->call_sites.items[i]->stack;
        uint64_t key = (uint64_t)to->number << 32 | stack->number;
        struct pk_heap_call_site *site =
            is_first ? NULL : (struct pk_heap_call_site *)pk_map_get(&merge->call_sites, key);
        if (!site)
            site = pk_add_heap_call_site(&merge->total, to, stack);
        if (!site || !pk_map_add(&merge->call_sites, key, site) ||
            !add_callees(merge, site, from->call_sites.items[i]))
            return false;
    }
    return true;
}

static void note_input(struct pk_heap_merge *merge, const struct pk_heap_profile *profile,
                       const struct pk_input *input, const struct pk_listener *listener)
{
    bool is_indexed = profile->encoding == PK_HEAP_INDEXED;
    if (profile->functions.count) {
        merge->common_schema &= profile->encoding == PK_HEAP_YAML ? 0 : profile->schema;
        /* Most of a raw file's fields are dropped as a matter of course. */
        if (profile->encoding != PK_HEAP_YAML)
            merge->valued_schema |=
                profile->schema & (is_indexed ? PK_FULL_SCHEMA : PK_HOT_COLD_SCHEMA);
    }
    merge->has_extras_input |= is_indexed && pk_heap_format(profile->version)->has_extras;
    if (merge->has_warned_of_weights ||
        input->given_weight.numerator == input->given_weight.denominator)
        return;
    merge->has_warned_of_weights = true;
    pk_note_about(listener, PK_NOTE_WARNING, PK_NO_CODE, input->path,
                  "weights do not apply to MemProf data, which compilers judge by its averages");
}

bool pk_heap_merge_add(struct pk_heap_merge *merge, const struct pk_heap_profile *profile,
                       const struct pk_input *input, const struct pk_listener *listener)
{
    note_input(merge, profile, input, listener);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct pk_heap_function *from = profile->functions.items[i];
        struct pk_heap_function *to = pk_heap_function(&merge->total, from->id);
        if (!to || !add_allocations(merge, to, from) || !add_call_sites(merge, to, from))
            return false;
    }
    return pk_data_accesses_add(&merge->total.data, &profile->data);
}

static struct pk_error *choose_version(struct pk_heap_merge *merge, struct pk_heap_target target,
                                       const struct pk_listener *listener)
{
    const struct pk_heap_format *newest = pk_heap_format(PK_NEWEST_INDEXED_HEAP);
    bool has_callees = merge->callees.count > 0;
    bool has_data = pk_has_data_accesses(&merge->total.data);
    unsigned release = target.release;
    bool may_be_newest = !release || release >= newest->first_release;
    const struct pk_heap_format *format = pk_heap_format(pk_heap_release(release)->version);
    if (target.format)
        format = target.format;
    else if (may_be_newest && (has_callees || has_data || merge->has_extras_input))
        format = newest;
    unsigned version = format->version;
    if (release && release < format->first_release)
        return pk_error_of(PK_ERR_USAGE, PK_CODE_HEAP_VERSION,
                           "LLVM %u cannot read MemProf version %u, which needs LLVM %u or later",
                           release, version, format->first_release);
    if (format->last_release && release > format->last_release)
        return pk_error_of(PK_ERR_USAGE, PK_CODE_HEAP_VERSION,
                           "LLVM %u cannot read MemProf version %u, which needs LLVM %u or earlier",
                           release, version, format->last_release);
    if (!format->has_extras && (has_callees || has_data))
        pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_HEAP_VERSION, NULL,
                      "dropped the %s%s%s, which MemProf version %u cannot hold; that needs "
                      "version %u and LLVM %u or later",
                      has_callees ? "callees of call sites" : "",
                      has_callees && has_data ? " and the " : "", has_data ? "data accesses" : "",
                      version, newest->version, newest->first_release);
    merge->total.version = version;
    return NULL;
}

static struct pk_error *choose_schema(struct pk_heap_merge *merge, unsigned major,
                                      const struct pk_listener *listener)
{
    const struct pk_heap_release *release = pk_heap_release(major);
    uint32_t missing = release->needed_fields & ~merge->measured_fields;
    if (missing >> PK_HEAP_LIFETIME_DENSITY & 1)
        return pk_errorf(PK_ERR_CONFLICT,
                         "heap profiles from LLVM 14 and 15 have no access densities, so a later "
                         "compiler would take all that lives long for cold; merge them apart for "
                         "LLVM 15, or profile again with a later clang");
    if (missing)
        return pk_error_of(PK_ERR_CONFLICT, PK_CODE_HEAP_FIELDS,
                           "clang %u needs the MemProf field %s to tell what is cold, and an input "
                           "lacks it; merge its raw files again",
                           major, pk_heap_fields[pk_take_field(&missing)].name);

    uint32_t schema = release->fixed_schema;
    if (!schema)
        schema = wanted_schema(merge) | (merge->common_schema & merge->valued_schema);
    merge->total.schema = schema;
    if (!(merge->valued_schema & ~schema))
        return NULL;
    if (release->fixed_schema)
        pk_notef(listener, PK_NOTE_WARNING, "dropped the MemProf fields that LLVM %u does not know",
                 major);
    else
        pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_HEAP_FIELDS, NULL,
                      "dropped the MemProf fields that only some inputs have");
    return NULL;
}

static void end_symbolizing(struct pk_heap_merge *merge, const struct pk_listener *listener)
{
    if (merge->symbolizer)
        pk_symbolizer_warn(merge->symbolizer, listener);
    pk_symbolizer_free(merge->symbolizer);
    merge->symbolizer = NULL;
}

const struct pk_heap_profile *pk_heap_merge_peek(struct pk_heap_merge *merge,
                                                 const struct pk_heap_stacks **stacks,
                                                 const struct pk_listener *listener)
{
    end_symbolizing(merge, listener);
    *stacks = &merge->stacks;
    return &merge->total;
}

struct pk_error *pk_heap_merge_finish(struct pk_heap_merge *merge, struct pk_heap_target target,
                                      const struct pk_listener *listener)
{
    struct pk_heap_profile *total = &merge->total;
    end_symbolizing(merge, listener);
    struct pk_error *err = choose_version(merge, target, listener);
    if (!err)
        err = choose_schema(merge, target.release, listener);
    if (!err && pk_heap_format(total->version)->has_extras &&
        !pk_heap_summarize(total, &merge->options.thresholds, NULL, &total->summary))
        err = pk_error_nomem();
    return err;
}

struct pk_error *pk_heap_merge_write(const struct pk_heap_merge *merge, uint64_t offset,
                                     struct pk_sink *sink)
{
    return pk_write_heap_section(&merge->total, &merge->stacks, offset, sink);
}
