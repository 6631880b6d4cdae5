/*
 * There is an entry for each build id. Binaries that the user names are read at the start. Any
 * other is fetched by the first thread that needs it, while others that do wait at its entry's
 * lock. A failure is kept in the entry, so a missing binary is looked for once in a merge.
 */
#include "instr/raw/correlator.h"

#include "instr/raw/correlation.h"
#include "os/threads.h"

struct entry {
    struct pk_text build_id;
    struct pk_mutex lock; /* of all below, so that one download holds up no other */
    bool is_read;
    struct pk_error *fault;
    struct pk_profiled_binary binary;
    PK_VEC(struct pk_correlation *) correlations;
};

struct pk_correlator {
    struct pk_correlator_options options;
    struct pk_mutex lock; /* of all below, which change only if binaries are fetched */
    PK_VEC(struct entry *) entries;
    struct pk_map by_hash;
    struct pk_arena arena;
};

static struct entry *new_entry(struct pk_correlator *correlator)
{
    struct entry *entry = pk_arena_zeros(&correlator->arena, 1, sizeof *entry);
    if (!entry || !PK_VEC_PUSH(&correlator->entries, entry))
        return NULL;
    pk_mutex_init(&entry->lock);
    return entry;
}

/* The key under which the id is, or would be: its hash, or the next that no other id has taken. */
static uint64_t key_for(const struct pk_correlator *correlator, struct pk_text id)
{
    for (uint64_t key = pk_hash_bytes(id.data, id.length);; key++) {
        const struct entry *entry = pk_map_get(&correlator->by_hash, key);
        if (!entry || pk_same_build(entry->build_id, id))
            return key;
    }
}

static struct entry *find_entry(const struct pk_correlator *correlator, struct pk_text id)
{
    return (struct entry *)pk_map_get(&correlator->by_hash, key_for(correlator, id));
}

static bool index_entry(struct pk_correlator *correlator, struct entry *entry, struct pk_text id)
{
    entry->build_id =
        (struct pk_text){pk_arena_copy(&correlator->arena, id.data, id.length, 1), id.length};
    return entry->build_id.data && pk_map_add(&correlator->by_hash, key_for(correlator, id), entry);
}

struct pk_error *pk_correlator_new(const struct pk_correlator_options *options,
                                   struct pk_correlator **correlator)
{
    struct pk_correlator *made = *correlator = calloc(1, sizeof *made);
    if (!made)
        return pk_error_nomem();
    made->options = *options;
    made->options.reading.places = &made->options.places;
    pk_mutex_init(&made->lock);
    for (size_t i = 0; i < options->npaths; i++) {
        struct entry *entry = new_entry(made);
        if (!entry)
            return pk_error_nomem();
        entry->is_read = true;
        struct pk_error *err =
            pk_read_profiled_binary(&entry->binary, options->paths[i], made->options.reading);
        if (err)
            return err;
        if (!index_entry(made, entry, entry->binary.build_id))
            return pk_error_nomem();
    }
    return NULL;
}

void pk_correlator_free(struct pk_correlator *correlator)
{
    if (!correlator)
        return;
    for (size_t i = 0; i < correlator->entries.count; i++) {
        struct entry *entry = correlator->entries.items[i];
        for (size_t j = 0; j < entry->correlations.count; j++)
            pk_correlation_free(entry->correlations.items[j]);
        free(entry->correlations.items);
        pk_profiled_binary_free(&entry->binary);
        pk_error_free(entry->fault);
        pk_mutex_free(&entry->lock);
    }
    free(correlator->entries.items);
    pk_map_free(&correlator->by_hash);
    pk_arena_free(&correlator->arena);
    pk_mutex_free(&correlator->lock);
    free(correlator);
}

/* A lone binary is taken on trust if it or the profile has no build id. */
static struct pk_error *choose_named(const struct pk_correlator *correlator, struct pk_text id,
                                     struct entry **entry)
{
    struct entry *first = correlator->entries.items[0];
    size_t count = correlator->entries.count;
    *entry = id.length ? find_entry(correlator, id) : NULL;
    if (!*entry && count == 1 && !(id.length && first->build_id.length))
        *entry = first;
    if (*entry)
        return NULL;
    if (!id.length)
        return pk_errorf(PK_ERR_CONFLICT,
                         "the profile has no build id to choose among %zu binaries; link with "
                         "-Wl,--build-id, or merge each binary's profiles apart",
                         count);
    return pk_errorf(PK_ERR_CONFLICT,
                     "the profile comes from build id %s, but %s has %s%s; give the binary that "
                     "wrote it",
                     pk_build_id_text(id).digits, first->binary.path,
                     first->build_id.length ? pk_build_id_text(first->build_id).digits : "none",
                     count > 1 ? ", and no other binary matches" : "");
}

static struct pk_error *choose_fetched(struct pk_correlator *correlator, struct pk_text id,
                                       struct entry **entry)
{
    if (!id.length)
        return pk_error_of(PK_ERR_CONFLICT, PK_CODE_NEEDS_CORRELATION,
                           "the profile has no build id to look up, which -Wl,--build-id gives it");
    pk_mutex_lock(&correlator->lock);
    *entry = find_entry(correlator, id);
    bool ok = true;
    if (!*entry) {
        *entry = new_entry(correlator);
        ok = *entry && index_entry(correlator, *entry, id);
    }
    pk_mutex_unlock(&correlator->lock);
    return ok ? NULL : pk_error_nomem();
}

static struct pk_error *fetch(const struct pk_correlator_options *options, struct entry *entry)
{
    char *path;
    struct pk_error *cause = pk_fetch_binary(&options->places, entry->build_id,
                                             options->reading.kind == PK_BY_DEBUG_INFO, &path);
    if (cause) {
        struct pk_error *err =
            pk_error_from(cause, "Missing build ID: %s: %s",
                          pk_build_id_text(entry->build_id).digits, cause->message);
        pk_error_free(cause);
        return err;
    }
    struct pk_error *err = pk_read_profiled_binary(&entry->binary, path, options->reading);
    struct pk_text found = entry->binary.build_id;
    if (found.length && !pk_same_build(found, entry->build_id)) {
        pk_error_free(err);
        err = pk_errorf(PK_ERR_CONFLICT, "the profile comes from build id %s, but %s has %s",
                        pk_build_id_text(entry->build_id).digits, path,
                        pk_build_id_text(found).digits);
    }
    free(path);
    return err;
}

/* Without build ids, this is all that stands between a wrong binary and misplaced counts. */
static struct pk_error *check_fit(const struct pk_profiled_binary *binary,
                                  const struct pk_raw_part *part)
{
    uint64_t nbytes = (uint64_t)part->counters.count * part->counter_nbytes;
    if (binary->is_64 != (part->pointer_nbytes == 8) || binary->big_endian != part->big_endian)
        return pk_errorf(PK_ERR_CONFLICT, "%s is for another architecture than the profile",
                         binary->path);
    uint64_t expected = binary->counters.nbytes - pk_counters_skew(binary, part->counter_nbytes);
    if (nbytes != expected)
        return pk_errorf(PK_ERR_CONFLICT,
                         "the profile has %" PRIu64 " bytes of counters, but %s has %" PRIu64
                         "; give the binary that wrote it",
                         nbytes, binary->path, expected);
    if (binary->has_loaded_records && !part->records.count)
        return pk_errorf(PK_ERR_CONFLICT,
                         "only some objects of %s were built for correlation, and its runtime left "
                         "out the records of the others; build them all alike",
                         binary->path);
    if (binary->kind == PK_BY_DEBUG_INFO && binary->has_unloaded_records)
        return pk_errorf(PK_ERR_CONFLICT,
                         "some objects of %s were built with -profile-correlate=binary, and others "
                         "with debug-info; build them all alike",
                         binary->path);
    return NULL;
}

static struct pk_error *find_correlation(struct entry *entry, struct pk_raw_part *part)
{
    if (!part->records.count)
        pk_raw_skip_skew(part, pk_counters_skew(&entry->binary, part->counter_nbytes));
    struct pk_error *err = check_fit(&entry->binary, part);
    if (err)
        return err;
    for (size_t i = 0; i < entry->correlations.count; i++) {
        if (pk_correlation_serves(entry->correlations.items[i], part)) {
            part->correlation = entry->correlations.items[i];
            return NULL;
        }
    }
    struct pk_correlation *made = pk_arena_alloc(&entry->binary.arena, sizeof *made);
    if (!made)
        return pk_error_nomem();
    err = pk_correlation_make(made, &entry->binary, part);
    if (!err && PK_VEC_PUSH(&entry->correlations, made)) {
        part->correlation = made;
        return NULL;
    }
    pk_correlation_free(made);
    return err ? err : pk_error_nomem();
}

static struct pk_error *correlate(struct pk_correlator *correlator, struct pk_raw_part *part,
                                  struct pk_text id)
{
    if (part->uniform.count)
        return pk_errorf(PK_ERR_UNSUPPORTED, "profkit cannot correlate a GPU's uniform counters");
    struct entry *entry = NULL;
    struct pk_error *err = correlator->options.npaths ? choose_named(correlator, id, &entry)
                                                      : choose_fetched(correlator, id, &entry);
    if (err || !entry)
        return err;
    pk_mutex_lock(&entry->lock);
    if (!entry->is_read)
        entry->fault = fetch(&correlator->options, entry);
    entry->is_read = true;
    const struct pk_error *fault = entry->fault;
    err = fault ? pk_error_from(fault, "%s", fault->message) : find_correlation(entry, part);
    pk_mutex_unlock(&entry->lock);
    return err;
}

bool pk_correlate(struct pk_correlator *correlator, struct pk_raw_part *part,
                  const struct pk_name *build_id, struct pk_cursor *c, size_t start)
{
    struct pk_text id = build_id ? pk_name_text(build_id) : pk_text_of("");
    if (!correlator) {
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, PK_SAY_NEEDS_CORRELATION, start,
                       "%s; it needs its binary%s%s",
                       part->records.count
                           ? "some counters belong to no function in the file, as when only some "
                             "objects are built with -profile-correlate"
                           : "the file has counters only",
                       id.length ? ", with build id " : "", pk_build_id_text(id).digits);
        pk_error_coded(c->err, PK_CODE_NEEDS_CORRELATION);
        return false;
    }
    struct pk_error *cause = correlate(correlator, part, id);
    if (cause) {
        pk_cursor_fail(c, cause->kind, PK_SAY_CANNOT_CORRELATE, start, "%s", cause->message);
        pk_error_passing(pk_error_coded(c->err, cause->code), cause->may_pass);
    }
    pk_error_free(cause);
    if (!part->correlation)
        return false;
    part->origin.flags &= (uint16_t)~PK_FLAG_DEBUG_INFO;
    return true;
}

static int compare_ids(const void *left, const void *right)
{
    struct pk_text a = (*(struct entry *const *)left)->build_id;
    struct pk_text b = (*(struct entry *const *)right)->build_id;
    return a.length != b.length ? PK_COMPARE(a.length, b.length) : memcmp(a.data, b.data, a.length);
}

static void forget_failure(struct entry *entry)
{
    pk_error_free(entry->fault);
    pk_profiled_binary_free(&entry->binary);
    entry->fault = NULL;
    entry->binary = (struct pk_profiled_binary){0};
    entry->is_read = false;
}

void pk_correlator_end_merge(struct pk_correlator *correlator, const struct pk_listener *listener)
{
    if (!correlator || !correlator->entries.count)
        return;
    if (!correlator->options.npaths) /* they are in the order in which threads came upon them */
        qsort(correlator->entries.items, correlator->entries.count, sizeof(void *), compare_ids);
    for (size_t i = 0; i < correlator->entries.count; i++) {
        struct entry *entry = correlator->entries.items[i];
        pk_tell_warnings(&entry->binary, listener);
        if (entry->fault)
            forget_failure(entry);
    }
}
