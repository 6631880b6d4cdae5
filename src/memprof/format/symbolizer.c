/*
 * A raw file lists the segments of code that its process had. Each binary is matched with some of
 * them: by build id or, for older runtimes, by size and place. A match is a mapping, which turns
 * the addresses of the process into those of the binary. answer_segment() looks those up in DWARF,
 * and keeps the answers, since the next file has much the same ones.
 */
#include "memprof/format/symbolizer.h"

#include "base/piles.h"
#include "io/sink.h"
#include "memprof/versions.h"
#include "memprof/wording.h"
#include "object/dwarf/address_lookup.h"
#include "object/format/open.h"
#include "os/threads.h"

enum { PAGE_NBYTES = 4096 }; /* of x86-64, the only target of runtimes without build ids */

enum { RANGE_NADDRESSES = 1 << 12 };

struct binary {
    struct pk_object object;
    bool is_indexed; /* lookup is open, which waits until a profile has its code */
    bool has_given_frames;
    struct pk_error *fault;
    struct pk_address_lookup lookup;
    struct pk_map locations; /* by address in the file */
};

struct pk_symbolizer {
    const char *const *paths;
    size_t nbinaries;
    struct pk_heap_stacks *stacks;
    unsigned nthreads;

    struct pk_mutex lock; /* of all below */
    size_t nopened;
    struct pk_arena arena;

    struct binary binaries[];
};

struct pk_symbolizer *pk_symbolizer_new(const char *const *paths, size_t npaths,
                                        struct pk_heap_stacks *stacks, unsigned nthreads)
{
    struct pk_symbolizer *s = calloc(1, sizeof *s + npaths * sizeof *s->binaries);
    if (!s)
        return NULL;
    *s = (struct pk_symbolizer){.paths = paths,
                                .nbinaries = npaths,
                                .stacks = stacks,
                                .nthreads = PK_MIN(nthreads, PK_MAX_THREADS)};
    pk_mutex_init(&s->lock);
    return s;
}

void pk_symbolizer_free(struct pk_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    for (size_t i = 0; i < symbolizer->nopened; i++) {
        struct binary *binary = &symbolizer->binaries[i];
        pk_address_lookup_close(&binary->lookup);
        pk_object_close(&binary->object);
        pk_map_free(&binary->locations);
        pk_error_free(binary->fault);
    }

    pk_arena_free(&symbolizer->arena);
    pk_mutex_free(&symbolizer->lock);
    free(symbolizer);
}

/* One call of pk_symbolize(). */
struct request {
    const struct pk_heap_profile *profile;
    struct pk_heap_address *addresses;
    struct pk_keyed
        *sorted; /* each address and its index, so that a segment finds its own at once */
    size_t count;
    bool is_matched; /* with some binary */
};

/* A segment of the process, and the address of its start in the binary. */
struct mapping {
    const struct pk_heap_segment *segment;
    uint64_t file_address;
};

static uint64_t address_in_file(struct mapping mapping, uint64_t address)
{
    return address - mapping.segment->start + mapping.file_address;
}

/* Each address of a segment is looked up among those that the binary has answered before. */
struct recall {
    const struct binary *binary;
    struct mapping mapping;
    const struct pk_keyed *within; /* the segment's part of the sorted addresses */
    size_t count;
    struct pk_heap_address *addresses;
};

static const struct pk_heap_location unanswered;

static struct pk_error *recall_range(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct recall *r = context;
    for (size_t i = range.start; i < range.end; i++) {
        struct pk_heap_address *asked = &r->addresses[r->within[i].number];
        const struct pk_heap_location *location =
            pk_map_get(&r->binary->locations, address_in_file(r->mapping, asked->address));
        if (!location)
            asked->location = &unanswered;
        else
            asked->location = location->stack ? location : NULL;
    }
    return NULL;
}

static struct pk_error *learn_places(struct pk_symbolizer *s, struct binary *binary,
                                     struct pk_address_info *places, size_t count)
{
    struct pk_error *err = pk_look_up_addresses(&binary->lookup, places, count);
    if (err)
        return err;
    const struct pk_heap_location *locations =
        pk_locate(s->stacks, pk_heap_threads(s->nthreads, count), places, count, &s->arena);
    if (!locations || !pk_map_reserve(&binary->locations, binary->locations.count + count))
        return pk_error_nomem();
    for (size_t i = 0; i < count; i++) {
        if (!pk_map_add(&binary->locations, places[i].address, &locations[i]))
            return pk_error_nomem();
        binary->has_given_frames |= locations[i].stack != NULL;
    }
    return NULL;
}

/* In the order of the request, which numbers the frames. */
static struct pk_error *learn_unanswered(struct pk_symbolizer *s, struct binary *binary,
                                         struct recall *r, unsigned nthreads)
{
    PK_VEC(struct pk_keyed) order = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < r->count; i++)
        if (r->addresses[r->within[i].number].location == &unanswered)
            ok = PK_VEC_PUSH(
                &order, (struct pk_keyed){.key = r->within[i].number, .number = r->within[i].key});
    if (ok && !order.count)
        return NULL;
    struct pk_address_info *places = calloc(order.count + 1, sizeof *places);
    ok = ok && places && pk_sort_keyed_on(nthreads, order.items, order.count);
    for (size_t i = 0; ok && i < order.count; i++)
        places[i].address = address_in_file(r->mapping, order.items[i].number);
    struct pk_error *err = ok ? learn_places(s, binary, places, order.count) : pk_error_nomem();
    free(order.items);
    free(places);
    return err ? err : pk_for_ranges(nthreads, r->count, RANGE_NADDRESSES, recall_range, r);
}

static struct pk_error *answer_segment(struct pk_symbolizer *s, struct binary *binary,
                                       struct mapping mapping, struct request *request)
{
    request->is_matched = true;
    if (!binary->is_indexed)
        binary->fault =
            pk_address_lookup_open(&binary->lookup, &binary->object, pk_thread_count(s->nthreads));
    binary->is_indexed = true;
    if (binary->fault)
        return pk_error_from(binary->fault, "%s", binary->fault->message);

    size_t start = pk_count_below(request->sorted, request->count, mapping.segment->start);
    size_t count =
        pk_count_below(request->sorted + start, request->count - start, mapping.segment->end);
    unsigned nthreads = pk_heap_threads(s->nthreads, count);
    struct recall recall = {.binary = binary,
                            .mapping = mapping,
                            .within = request->sorted + start,
                            .count = count,
                            .addresses = request->addresses};
    pk_for_ranges(nthreads, count, RANGE_NADDRESSES, recall_range, &recall);
    return learn_unanswered(s, binary, &recall, nthreads);
}

/*
 * The runtime lists a binary's executable segments in the order of its program headers, and again
 * if the binary was loaded again. NULL if it has none.
 */
static const struct pk_segment *next_code(const struct pk_object *object, size_t *next)
{
    for (size_t i = 0; i < object->segments.count; i++) {
        const struct pk_segment *segment =
            &object->segments.items[(*next)++ % object->segments.count];
        if (segment->is_executable)
            return segment;
    }
    return NULL;
}

static struct pk_error *answer_by_build_id(struct pk_symbolizer *s, struct binary *binary,
                                           struct request *request)
{
    const struct pk_heap_profile *profile = request->profile;
    const struct pk_object *object = &binary->object;
    if (!object->build_id.length)
        return pk_errorf(PK_ERR_MALFORMED,
                         "No build id found in binary %s; link it with -Wl,--build-id",
                         object->file.path);
    size_t next = 0;
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < profile->segments.count; i++) {
        const struct pk_heap_segment *segment = &profile->segments.items[i];
        if (!pk_same_build(segment->build_id, object->build_id))
            continue;
        const struct pk_segment *code = next_code(object, &next);
        if (!code)
            return pk_errorf(PK_ERR_CONFLICT, "%s has no executable segment", object->file.path);
        struct mapping mapping = {.segment = segment, .file_address = code->address};
        err = answer_segment(s, binary, mapping, request);
    }
    return err;
}

/* Whether the kernel would map that code so. */
static bool has_shape_of(const struct pk_heap_segment *segment, const struct pk_object *object,
                         const struct pk_segment *code)
{
    uint64_t lead = code->address % PAGE_NBYTES;
    uint64_t nbytes = (lead + code->nbytes + PAGE_NBYTES - 1) / PAGE_NBYTES * PAGE_NBYTES;
    return code->is_executable && segment->bias == code->offset - lead &&
           segment->end - segment->start == nbytes &&
           (!object->has_fixed_address || segment->start == code->address - lead);
}

static size_t count_binaries_that_fit(const struct pk_symbolizer *s,
                                      const struct pk_heap_segment *segment)
{
    size_t count = 0;
    for (size_t i = 0; i < s->nbinaries; i++) {
        const struct pk_object *object = &s->binaries[i].object;
        for (size_t j = 0; j < object->segments.count; j++)
            count += has_shape_of(segment, object, &object->segments.items[j]);
    }
    return count;
}

/* Without build ids, code is known only by the pages that it takes, which need not be unique. */
static struct pk_error *answer_by_shape(struct pk_symbolizer *s, struct binary *binary,
                                        struct request *request)
{
    const struct pk_heap_profile *profile = request->profile;
    const struct pk_object *object = &binary->object;
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < object->segments.count; i++) {
        const struct pk_segment *code = &object->segments.items[i];
        struct mapping mapping = {.file_address = code->address - code->address % PAGE_NBYTES};
        for (size_t j = 0; j < profile->segments.count; j++) {
            const struct pk_heap_segment *segment = &profile->segments.items[j];
            if (!has_shape_of(segment, object, code))
                continue;
            if (mapping.segment || count_binaries_that_fit(s, segment) > 1)
                return pk_errorf(PK_ERR_CONFLICT,
                                 "clang 14 to 16 record no build ids, and the code of %s has the "
                                 "size of another binary's, so they cannot be told apart",
                                 object->file.path);
            mapping.segment = segment;
        }
        if (mapping.segment)
            err = answer_segment(s, binary, mapping, request);
    }
    return err;
}

static struct pk_error *open_binaries(struct pk_symbolizer *s)
{
    for (; s->nopened < s->nbinaries; s->nopened++) {
        struct binary *binary = &s->binaries[s->nopened];
        binary->fault = pk_object_open(&binary->object, s->paths[s->nopened]);
    }
    for (size_t i = 0; i < s->nbinaries; i++)
        if (s->binaries[i].fault && !s->binaries[i].is_indexed)
            return pk_error_from(s->binaries[i].fault, "%s", s->binaries[i].fault->message);
    return NULL;
}

static struct pk_error *explain_mismatch(const struct pk_symbolizer *s,
                                         const struct pk_heap_profile *profile)
{
    enum { MAX_LISTED = 100 };
    struct pk_sink text = PK_MEMORY_SINK;
    if (s->nbinaries)
        pk_putf(
            &text,
            "No matching executable segments found in binary %s, which has build id %s%s; expected",
            s->paths[0], pk_build_id_text(s->binaries[0].object.build_id).digits,
            s->nbinaries > 1 ? ", or in the others" : "");
    else
        pk_put_string(&text, "Path to profiled binary is empty, expected");
    pk_put_string(&text, " binary with one of the following build ids:");
    for (size_t i = 0; i < PK_MIN(profile->segments.count, MAX_LISTED); i++) {
        struct pk_text id = profile->segments.items[i].build_id;
        pk_putf(&text, " BuildId: %s", id.length ? pk_build_id_text(id).digits : "<None>");
    }
    struct pk_error *err = text.errnum ? pk_error_nomem()
                                       : pk_error_of(PK_ERR_CONFLICT, PK_CODE_NEEDS_PROFILED_BINARY,
                                                     "%.*s. The first is the program's",
                                                     (int)text.used, (const char *)text.buffer);
    pk_sink_free(&text);
    return err;
}

static struct pk_error *explain_other_shape(const struct pk_symbolizer *s)
{
    if (!s->nbinaries)
        return pk_error_of(PK_ERR_CONFLICT, PK_CODE_NEEDS_PROFILED_BINARY,
                           "Path to profiled binary is empty");
    return pk_errorf(
        PK_ERR_CONFLICT,
        "No matching executable segments found in binary %s%s: the process had no code "
        "of that place and size",
        s->paths[0], s->nbinaries > 1 ? ", or in the others" : "");
}

struct pk_error *pk_symbolize(struct pk_symbolizer *symbolizer,
                              const struct pk_heap_profile *profile,
                              struct pk_heap_address *addresses, size_t count)
{
    bool has_build_ids = pk_raw_heap_format(profile->version)->has_build_ids;
    struct request request = {.profile = profile, .addresses = addresses, .count = count};
    request.sorted = reallocarray(NULL, count + 1, sizeof *request.sorted);
    for (size_t i = 0; request.sorted && i < count; i++)
        request.sorted[i] = (struct pk_keyed){.key = addresses[i].address, .number = i};
    if (!request.sorted ||
        !pk_sort_keyed_on(pk_heap_threads(symbolizer->nthreads, count), request.sorted, count)) {
        free(request.sorted);
        return pk_error_nomem();
    }

    pk_mutex_lock(&symbolizer->lock);
    struct pk_error *err = open_binaries(symbolizer);
    for (size_t i = 0; !err && i < symbolizer->nbinaries; i++)
        err = (has_build_ids ? answer_by_build_id
                             : answer_by_shape)(symbolizer, &symbolizer->binaries[i], &request);
    if (!err && !request.is_matched)
        err =
            has_build_ids ? explain_mismatch(symbolizer, profile) : explain_other_shape(symbolizer);
    pk_mutex_unlock(&symbolizer->lock);
    free(request.sorted);
    return err;
}

/* Without a binary's frames, its allocations pass for those of its callers. */
static void warn_of_binary(const struct binary *binary, const char *path,
                           const struct pk_listener *listener)
{
    const char *split_file = NULL;
    for (size_t i = 0; !split_file && i < binary->lookup.dwarf.units.count; i++)
        split_file = binary->lookup.dwarf.units.items[i]->dwo_name;
    if (!binary->is_indexed && !binary->object.build_id.length)
        pk_note_about(listener, PK_NOTE_WARNING, PK_NO_CODE, path,
                      "no raw MemProf file has its code, so it gives no frames");
    else if (!binary->is_indexed)
        pk_note_about(listener, PK_NOTE_WARNING, PK_NO_CODE, path,
                      "no raw MemProf file names its build id, %s, so it gives no frames",
                      pk_build_id_text(binary->object.build_id).digits);
    else if (split_file)
        pk_note_about(listener, PK_NOTE_WARNING, PK_NO_CODE, path,
                      "split debug info is missing, such as %s, so stacks lack its frames",
                      split_file);
    else if (binary->locations.count && !binary->has_given_frames)
        pk_note_about(listener, PK_NOTE_WARNING, PK_NO_CODE, path,
                      "stacks lack its frames; " PK_SAY_HEAP_NEEDS_DEBUG_INFO);
}

void pk_symbolizer_warn(const struct pk_symbolizer *symbolizer, const struct pk_listener *listener)
{
    for (size_t i = 0; i < symbolizer->nopened; i++)
        if (!symbolizer->binaries[i].fault)
            warn_of_binary(&symbolizer->binaries[i], symbolizer->paths[i], listener);
}
