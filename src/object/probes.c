#include "object/probes.h"

#include "base/names.h"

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

struct reader {
    struct pk_cursor c;
    struct pk_probes *probes;
    struct pk_map namesakes; /* by the MD5 of the name */
    uint64_t address;        /* of the last probe */
    uint64_t pending_guid;   /* of a function whose start is yet to be looked up; or 0 */
    bool is_placed, is_wanted, has_absolute_addresses;
};

bool pk_has_probes(const struct pk_object *object)
{
    return pk_find_section(object, PK_ROLE_PROBES) &&
           pk_find_section(object, PK_ROLE_PROBE_DESCRIPTORS);
}

static struct pk_error *read_functions(struct pk_probes *probes, const struct pk_file *section)
{
    struct pk_cursor c = pk_cursor_of(section, SAY_BAD_FUNCTIONS, SAY_BAD_FUNCTIONS);
    while (pk_cursor_has_more(&c)) {
        struct pk_probed_function function = {pk_cursor_u64(&c, "a function's GUID")};
        function.checksum = pk_cursor_u64(&c, "a function's checksum");
        uint64_t length = pk_cursor_uleb(&c, "a name's length");
        function.name.data = (const char *)pk_cursor_take(&c, length, 1, "a name");
        function.name.length = (size_t)length;
        const void *kept = pk_arena_copy(&probes->arena, &function, 1, sizeof function);
        pk_cursor_allocated(&c, kept && pk_map_add(&probes->functions, function.guid, kept));
    }
    return c.err;
}

static bool index_symbol(struct reader *r, uint64_t md5, uint64_t address)
{
    struct namesake *first = (struct namesake *)pk_map_get(&r->namesakes, md5);
    struct namesake *added = pk_arena_alloc(&r->probes->arena, sizeof *added);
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

static void move_to_symbol(struct reader *r, uint64_t md5)
{
    struct namesake *first = (struct namesake *)pk_map_get(&r->namesakes, md5);
    r->is_placed = first != NULL;
    if (!first)
        return;
    r->address = first->unused->address;
    first->unused = first->unused->next ? first->unused->next : first->unused;
}

/* Addresses run on from the function's start. A sentinel names another, for a part split off. */
static void read_probe(struct reader *r, uint32_t owner)
{
    struct pk_cursor *c = &r->c;
    struct pk_probe probe = {.id = (uint32_t)pk_cursor_uleb(c, "a probe's id"), .owner = owner};
    uint8_t flags = pk_cursor_u8(c, "a probe's flags");
    if (flags & IS_RELATIVE) {
        if (r->pending_guid && !r->has_absolute_addresses)
            move_to_symbol(r, r->pending_guid);
        r->address += pk_cursor_sleb(c, "a probe's address");
    } else if (flags & IS_SENTINEL) {
        move_to_symbol(r, pk_cursor_u64(c, "a sentinel's GUID"));
    } else { /* before LLVM 16 */
        r->address = pk_cursor_u64(c, "a probe's address");
        r->is_placed = r->has_absolute_addresses = true;
    }
    r->pending_guid = 0;
    if (flags & HAS_DISCRIMINATOR)
        probe.discriminator = (uint32_t)pk_cursor_uleb(c, "a probe's discriminator");
    probe.address = r->is_placed ? r->address : 0;
    probe.is_call = flags & KIND_MASK;
    if (r->is_wanted && !(flags & IS_SENTINEL) &&
        pk_cursor_allocated(c, PK_VEC_PUSH(&r->probes->probes, probe)))
        r->probes->owners.items[owner].nprobes++;
}

static void read_tree(struct reader *r, uint64_t guid, struct pk_probe_owner owner, size_t depth)
{
    struct pk_cursor *c = &r->c;
    uint32_t index = (uint32_t)r->probes->owners.count;
    if (depth > PK_MAX_INLINE_DEPTH)
        pk_cursor_fail(c, PK_ERR_UNSUPPORTED, SAY_BAD_PROBES, c->pos,
                       "inlined calls nest deeper than the limit of %d", PK_MAX_INLINE_DEPTH);
    if (r->is_wanted) {
        owner.function = pk_map_get(&r->probes->functions, guid);
        owner.first_probe = (uint32_t)r->probes->probes.count;
        if (!owner.function)
            pk_cursor_malformed(c, c->pos, "function %" PRIu64 " is not in .pseudo_probe_desc",
                                guid);
        pk_cursor_allocated(c, PK_VEC_PUSH(&r->probes->owners, owner));
    }
    uint64_t nprobes = pk_cursor_uleb(c, "a number of probes");
    uint64_t ninlinees = pk_cursor_uleb(c, "a number of inlined calls");
    for (uint64_t i = 0; i < nprobes && !c->err; i++)
        read_probe(r, index);
    for (uint64_t i = 0; i < ninlinees && !c->err; i++) {
        struct pk_probe_owner inlinee = {.caller = index,
                                         .call_id = (uint32_t)pk_cursor_uleb(c, "a call's id")};
        read_tree(r, pk_cursor_u64(c, "a function's GUID"), inlinee, depth + 1);
    }
}

struct pk_error *pk_probes_read(struct pk_probes *probes, struct pk_object *object,
                                const struct pk_object *symbols, const struct pk_map *wanted)
{
    *probes = (struct pk_probes){0};
    struct pk_file section;
    struct pk_error *err = pk_role_contents(object, PK_ROLE_PROBE_DESCRIPTORS, &section);
    if (err || (err = read_functions(probes, &section)) ||
        (err = pk_role_contents(object, PK_ROLE_PROBES, &section)))
        return err;
    struct reader r = {pk_cursor_of(&section, SAY_BAD_PROBES, SAY_BAD_PROBES), probes};
    pk_cursor_allocated(&r.c, index_symbols(&r, symbols));
    while (pk_cursor_has_more(&r.c)) {
        r.pending_guid = pk_cursor_u64(&r.c, "a function's GUID");
        r.is_wanted = pk_map_get(wanted, r.pending_guid);
        read_tree(&r, r.pending_guid,
                  (struct pk_probe_owner){.caller = (uint32_t)probes->owners.count}, 0);
    }
    pk_map_free(&r.namesakes);
    return r.c.err;
}

void pk_probes_free(struct pk_probes *probes)
{
    pk_map_free(&probes->functions);
    free(probes->owners.items);
    free(probes->probes.items);
    pk_arena_free(&probes->arena);
    *probes = (struct pk_probes){0};
}
