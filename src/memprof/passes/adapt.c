#include "memprof/passes/adapt.h"

static struct pk_error *choose_version(struct pk_heap_profile *heap, struct pk_heap_target target,
                                       const struct pk_listener *listener)
{
    const struct pk_heap_format *newest = pk_heap_format(PK_NEWEST_INDEXED_HEAP);
    bool has_callees = heap->evidence.has_callees;
    bool has_data = pk_has_data_accesses(&heap->data);
    unsigned release = target.release;
    bool may_be_newest = !release || release >= newest->first_release;
    const struct pk_heap_format *format = pk_heap_format(pk_heap_release(release)->version);
    if (target.format)
        format = target.format;
    else if (may_be_newest && (has_callees || has_data || heap->evidence.has_extras_input))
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
    heap->version = version;
    return NULL;
}

static struct pk_error *choose_schema(struct pk_heap_profile *heap, unsigned major,
                                      const struct pk_listener *listener)
{
    const struct pk_heap_release *release = pk_heap_release(major);
    uint32_t missing = release->needed_fields & heap->evidence.missing_fields;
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
        schema = heap->evidence.wanted_schema |
                 (heap->evidence.common_schema & heap->evidence.valued_schema);
    heap->schema = schema;
    if (!(heap->evidence.valued_schema & ~schema))
        return NULL;
    if (release->fixed_schema)
        pk_notef(listener, PK_NOTE_WARNING, "dropped the MemProf fields that LLVM %u does not know",
                 major);
    else
        pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_HEAP_FIELDS, NULL,
                      "dropped the MemProf fields that only some inputs have");
    return NULL;
}

struct pk_error *pk_heap_adapt(struct pk_heap_profile *heap, struct pk_heap_target target,
                               const struct pk_heap_thresholds *thresholds, unsigned nthreads,
                               const struct pk_listener *listener)
{
    struct pk_error *err = choose_version(heap, target, listener);
    if (!err)
        err = choose_schema(heap, target.release, listener);
    if (!err && pk_heap_format(heap->version)->has_extras &&
        !pk_heap_summarize(heap, thresholds, NULL, nthreads, &heap->summary))
        err = pk_error_nomem();
    return err;
}
