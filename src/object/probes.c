#include "object/probes.h"

#include "base/names.h"
#include "base/threads.h"

#define SAY_BAD_PROBES "Pseudo Probe decoder fail in .pseudo_probe section"
#define SAY_BAD_FUNCTIONS "Pseudo Probe decoder fail in .pseudo_probe_desc section"

enum {
    KIND_MASK = 0xf, /* 0 for a block */
    IS_SENTINEL = 0x20,
    HAS_DISCRIMINATOR = 0x40,
    IS_RELATIVE = 0x80,
};

/* Static functions may share a name. Their trees come in the order of their symbols. */
struct namesake {
    uint64_t address;
    struct namesake *next, *last;
    struct namesake *unused; /* in the first: the one that the next tree belongs to */
};

enum { TREES_PER_TASK = 16 };

/* It goes through a tree twice: to index it, and then, if it is wanted, to fill in the probes. */
struct reader {
    struct pk_cursor c;
    struct pk_probe_index *index;
    struct pk_probes *probes; /* NULL the first time */
    struct pk_map namesakes;  /* by the MD5 of the name */
    size_t next_move;
    uint32_t nowners, nprobes; /* so far */
    struct pk_probe_place place;
    uint64_t pending_guid; /* of a function whose start is yet to be looked up; or 0 */
};

bool pk_has_probes(const struct pk_object *object)
{
    return pk_find_section(object, PK_ROLE_PROBES) &&
           pk_find_section(object, PK_ROLE_PROBE_DESCRIPTORS);
}

static struct pk_error *read_functions(struct pk_probe_index *index, const struct pk_file *section)
{
    struct pk_cursor c = pk_cursor_of(section, SAY_BAD_FUNCTIONS, SAY_BAD_FUNCTIONS);
    while (pk_cursor_has_more(&c)) {
        struct pk_probed_function function = {pk_cursor_u64(&c, "a function's GUID")};
        function.checksum = pk_cursor_u64(&c, "a function's checksum");
        uint64_t length = pk_cursor_uleb(&c, "a name's length");
        function.name.data = (const char *)pk_cursor_take(&c, length, 1, "a name");
        function.name.length = (size_t)length;
        const void *kept = pk_arena_copy(&index->arena, &function, 1, sizeof function);
        pk_cursor_allocated(&c, kept && pk_map_add(&index->functions, function.guid, kept));
    }
    return c.err;
}

static bool index_symbol(struct reader *r, uint64_t md5, uint64_t address)
{
    struct namesake *first = (struct namesake *)pk_map_get(&r->namesakes, md5);
    struct namesake *added = pk_arena_alloc(&r->index->arena, sizeof *added);
    if (!added || !pk_map_add(&r->namesakes, md5, added))
        return false;
    *added = (struct namesake){address, .last = added, .unused = added};
    if (first) {
        first->last->next = added;
        first->last = added;
    }
    return true;
}

static bool index_symbols(struct reader *r, const struct pk_object *object)
{
    for (size_t next = 0; next < object->symbols.count;) {
        struct pk_text names[PK_NAME_BATCH];
        uint64_t addresses[PK_NAME_BATCH];
        uint64_t md5s[PK_NAME_BATCH];
        size_t count = 0;
        for (; next < object->symbols.count && count < PK_NAME_BATCH; next++) {
            const struct pk_symbol *symbol = &object->symbols.items[next];
            names[count] = pk_text_of(symbol->name);
            addresses[count] = symbol->address;
            count += !!(symbol->section->is_code);
        }
        pk_md5_each(names, count, md5s);
        for (size_t i = 0; i < count; i++)
            if (!index_symbol(r, md5s[i], addresses[i]))
                return false;
    }
    return true;
}

static struct pk_probe_place next_namesake(struct reader *r, uint64_t md5)
{
    struct namesake *first = (struct namesake *)pk_map_get(&r->namesakes, md5);
    struct pk_probe_place place = r->place;
    place.is_known = first != NULL;
    if (first) {
        place.address = first->unused->address;
        first->unused = first->unused->next ? first->unused->next : first->unused;
    }
    return place;
}

static void move_to_symbol(struct reader *r, uint64_t md5)
{
    if (r->probes ||
        pk_cursor_allocated(&r->c, PK_VEC_PUSH(&r->index->moves, next_namesake(r, md5))))
        r->place = r->index->moves.items[r->next_move++];
}

/* Addresses run on from the function's start. A sentinel names another, for a part split off. */
static void read_probe(struct reader *r, uint32_t owner)
{
    struct pk_cursor *c = &r->c;
    struct pk_probe probe = {.id = (uint32_t)pk_cursor_uleb(c, "a probe's id"), .owner = owner};
    uint8_t flags = pk_cursor_u8(c, "a probe's flags");
    if (flags & IS_RELATIVE) {
        if (r->pending_guid && !r->place.is_absolute)
            move_to_symbol(r, r->pending_guid);
        r->place.address += pk_cursor_sleb(c, "a probe's address");
    } else if (flags & IS_SENTINEL) {
        move_to_symbol(r, pk_cursor_u64(c, "a sentinel's GUID"));
    } else { /* before LLVM 16 */
        r->place = (struct pk_probe_place){.address = pk_cursor_u64(c, "a probe's address"),
                                           .is_known = true,
                                           .is_absolute = true};
    }
    r->pending_guid = 0;
    if (flags & HAS_DISCRIMINATOR)
        probe.discriminator = (uint32_t)pk_cursor_uleb(c, "a probe's discriminator");
    if (flags & IS_SENTINEL)
        return;
    if (r->probes) {
        probe.address = r->place.is_known ? r->place.address : 0;
        probe.is_call = flags & KIND_MASK;
        r->probes->probes.items[r->nprobes] = probe;
        r->probes->owners.items[owner].nprobes++;
    }
    r->nprobes++;
}

static void read_owner(struct reader *r, uint64_t guid, struct pk_probe_owner owner, size_t depth)
{
    struct pk_cursor *c = &r->c;
    uint32_t number = r->nowners++;
    if (depth > PK_MAX_INLINE_DEPTH)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, SAY_BAD_PROBES, c->pos,
                       "inlined calls nest deeper than the limit of %d", PK_MAX_INLINE_DEPTH);
    if (r->probes) {
        owner.function = pk_map_get(&r->index->functions, guid);
        owner.first_probe = r->nprobes;
        if (!owner.function)
            pk_cursor_malformed(c, c->pos, "function %" PRIu64 " is not in .pseudo_probe_desc",
                                guid);
        r->probes->owners.items[number] = owner;
    }
    uint64_t nprobes = pk_cursor_uleb(c, "a number of probes");
    uint64_t ninlinees = pk_cursor_uleb(c, "a number of inlined calls");
    for (uint64_t i = 0; i < nprobes && !c->err; i++)
        read_probe(r, number);
    for (uint64_t i = 0; i < ninlinees && !c->err; i++) {
        struct pk_probe_owner inlinee = {.caller = number,
                                         .call_id = (uint32_t)pk_cursor_uleb(c, "a call's id")};
        read_owner(r, pk_cursor_u64(c, "a function's GUID"), inlinee, depth + 1);
    }
}

static void read_tree(struct reader *r, uint64_t guid)
{
    r->pending_guid = guid;
    read_owner(r, guid, (struct pk_probe_owner){.caller = r->nowners}, 0);
}

static struct pk_error *find_trees(struct pk_probe_index *index, const struct pk_object *symbols)
{
    struct reader r = {.c = pk_cursor_of(&index->section, SAY_BAD_PROBES, SAY_BAD_PROBES),
                       .index = index};
    pk_cursor_allocated(&r.c, index_symbols(&r, symbols));
    while (pk_cursor_has_more(&r.c)) {
        struct pk_probe_tree tree = {.guid = pk_cursor_u64(&r.c, "a function's GUID"),
                                     .first_move = r.next_move,
                                     .before = r.place};
        tree.offset = r.c.pos;
        r.nowners = r.nprobes = 0;
        read_tree(&r, tree.guid);
        tree.nowners = r.nowners;
        tree.nprobes = r.nprobes;
        if (!r.c.err)
            pk_cursor_allocated(&r.c, PK_VEC_PUSH(&index->trees, tree));
    }
    pk_map_free(&r.namesakes);
    return r.c.err;
}

void pk_index_probes(struct pk_probe_index *index, const struct pk_object *object,
                     const struct pk_object *symbols)
{
    struct pk_file descriptors;
    index->err = pk_section_contents_in(object, pk_find_section(object, PK_ROLE_PROBE_DESCRIPTORS),
                                        &descriptors, &index->arena);
    if (!index->err)
        index->err = read_functions(index, &descriptors);
    if (!index->err)
        index->err = pk_section_contents_in(object, pk_find_section(object, PK_ROLE_PROBES),
                                            &index->section, &index->arena);
    if (!index->err)
        index->err = find_trees(index, symbols);
}

void pk_probe_index_free(struct pk_probe_index *index)
{
    pk_map_free(&index->functions);
    free(index->trees.items);
    free(index->moves.items);
    pk_error_free(index->err);
    pk_arena_free(&index->arena);
    *index = (struct pk_probe_index){0};
}

struct wanted_tree {
    const struct pk_probe_tree *tree;
    uint32_t first_owner, first_probe;
};

struct reading {
    struct pk_probes *probes;
    struct pk_probe_index *index;
    PK_VEC(struct wanted_tree) wanted;
};

static struct pk_error *read_trees(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct reading *job = context;
    for (size_t i = range.start; i < range.end; i++) {
        struct wanted_tree wanted = job->wanted.items[i];
        struct reader r = {.c = pk_cursor_of(&job->index->section, SAY_BAD_PROBES, SAY_BAD_PROBES),
                           .index = job->index,
                           .probes = job->probes,
                           .next_move = wanted.tree->first_move,
                           .nowners = wanted.first_owner,
                           .nprobes = wanted.first_probe,
                           .place = wanted.tree->before};
        r.c.pos = wanted.tree->offset;
        read_tree(&r, wanted.tree->guid);
        if (r.c.err)
            return r.c.err;
    }
    return NULL;
}

static bool make_room(struct reading *job, const struct pk_map *wanted)
{
    size_t nowners = 0;
    size_t nprobes = 0;
    for (size_t i = 0; i < job->index->trees.count; i++) {
        const struct pk_probe_tree *tree = &job->index->trees.items[i];
        if (!pk_map_get(wanted, tree->guid))
            continue;
        if (!PK_VEC_PUSH(&job->wanted, (struct wanted_tree){.tree = tree,
                                                            .first_owner = (uint32_t)nowners,
                                                            .first_probe = (uint32_t)nprobes}))
            return false;
        nowners += tree->nowners;
        nprobes += tree->nprobes;
    }
    if (!PK_VEC_RESERVE(&job->probes->owners, nowners) ||
        !PK_VEC_RESERVE(&job->probes->probes, nprobes))
        return false;
    job->probes->owners.count = nowners;
    job->probes->probes.count = nprobes;
    return true;
}

struct pk_error *pk_probes_read(struct pk_probes *probes, struct pk_probe_index *index,
                                const struct pk_map *wanted, unsigned nthreads)
{
    *probes = (struct pk_probes){0};
    struct reading job = {.probes = probes, .index = index};
    struct pk_error *err = make_room(&job, wanted) ? pk_for_ranges(nthreads, job.wanted.count,
                                                                   TREES_PER_TASK, read_trees, &job)
                                                   : pk_error_nomem();
    free(job.wanted.items);
    if (!err) {
        err = index->err;
        index->err = NULL;
    }
    return err;
}

void pk_probes_free(struct pk_probes *probes)
{
    free(probes->owners.items);
    free(probes->probes.items);
    *probes = (struct pk_probes){0};
}
