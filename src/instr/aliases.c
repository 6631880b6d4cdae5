#include "instr/aliases.h"

#include "instr/wording.h"

enum { MAX_TOKEN = 32, NALIASES = 16, V4_NBITS = 60 };

bool pk_hash_is_token_list(uint64_t hash)
{
    if (hash > PK_HASH_V4_BITS)
        return false;
    for (; hash; hash >>= PK_TOKEN_NBITS)
        if (!(hash & PK_TOKEN_MASK) || (hash & PK_TOKEN_MASK) > MAX_TOKEN)
            return false;
    return true;
}

/* An MD5 is hardly ever below 2^40, so such a hash came from somewhere else. */
bool pk_hash_is_long(uint64_t hash)
{
    return hash >> 40 && !pk_hash_is_token_list(hash);
}

/* Records of one name whose long hashes agree but for the top bits, by rising hash. */
struct family {
    const struct pk_keyed *members; /* each points at a record */
    size_t count;
};

static struct pk_record *member(struct family family, size_t index)
{
    return family.members[index].pointer;
}

static bool starts_with_v4(struct family family)
{
    return member(family, 0)->hash <= PK_HASH_V4_BITS;
}

typedef void family_visitor(struct family family, void *context);

/*
 * Visits families of two or more. A visitor removes a record by setting its ncounts to 0.
 *
 * The records of a name are sorted by their hashes with the top four bits rotated to the bottom.
 * That makes each family adjacent, with its V4 hash first if it has one.
 */
static bool visit_families(struct pk_instr_profile *profile, family_visitor *visit, void *context)
{
    struct pk_record *records = profile->records.items;
    PK_VEC(struct pk_keyed) namesakes = {0};
    bool ok = true;
    bool has_families = false;
    for (size_t first = 0, count; ok && first < profile->records.count; first += count) {
        count = pk_namesakes(&records[first], records + profile->records.count);
        if (count == 1)
            continue;
        namesakes.count = 0;
        for (size_t i = first; ok && i < first + count; i++) {
            uint64_t rotated = records[i].hash << (64 - V4_NBITS) | records[i].hash >> V4_NBITS;
            if (pk_hash_is_long(records[i].hash & PK_HASH_V4_BITS))
                ok = PK_VEC_PUSH(&namesakes,
                                 (struct pk_keyed){.key = rotated, .pointer = &records[i]});
        }
        if (ok && namesakes.count > 1)
            ok = pk_sort_keyed(namesakes.items, namesakes.count);
        for (size_t start = 0, end = 0; ok && start < namesakes.count; start = end) {
            while (end < namesakes.count &&
                   (namesakes.items[end].key ^ namesakes.items[start].key) < NALIASES)
                end++;
            if (end - start > 1) {
                visit((struct family){&namesakes.items[start], end - start}, context);
                has_families = true;
            }
        }
    }
    if (has_families)
        pk_instr_remove_emptied(profile);
    free(namesakes.items);
    return ok;
}

/* Equal data under all 16 hashes are aliases, and under two are twins. One record then stays. */
static void fold_family(struct family family, void *context)
{
    bool may_be_twins = family.count == 2 && *(const bool *)context;
    if (!starts_with_v4(family) || (family.count != NALIASES && !may_be_twins))
        return;
    for (size_t i = 1; i < family.count; i++)
        if (member(family, i)->hash == member(family, i - 1)->hash ||
            !pk_record_data_equal(member(family, 0), member(family, i)))
            return;
    size_t kept = may_be_twins ? 1 : 0; /* of twins the V3 hash, from which the other follows */
    member(family, kept)->marks |= may_be_twins ? PK_MARK_TWIN : PK_MARK_HASH_V4;
    for (size_t i = 0; i < family.count; i++)
        if (i != kept)
            member(family, i)->ncounts = 0;
}

bool pk_fold_aliases(struct pk_instr_profile *profile, bool may_have_twins)
{
    if (profile->origin.flags & PK_FLAG_IR)
        return true;
    return visit_families(profile, fold_family, &may_have_twins);
}

struct joining {
    struct pk_adder adder;
    const struct pk_listener *listener;
};

static bool same_shape(const struct pk_record *a, const struct pk_record *b)
{
    return a->ncounts == b->ncounts && memcmp(a->nsites, b->nsites, sizeof a->nsites) == 0 &&
           (a->bitmap_nbytes == b->bitmap_nbytes || !a->bitmap_nbytes || !b->bitmap_nbytes);
}

static void join_family(struct family family, void *context)
{
    struct joining *joining = context;
    struct pk_record *v4 = member(family, 0);
    struct pk_record *v3 = member(family, 1);
    if (!starts_with_v4(family))
        return;
    if (family.count != 2 || !same_shape(v3, v4) || pk_record_is_pseudo(v3) ||
        pk_record_is_pseudo(v4)) {
        /* Other functions have these hashes, so no copy may take them. */
        for (size_t i = 0; i < family.count; i++)
            member(family, i)->marks = 0;
        return;
    }

    /* Of one function built with MC/DC and without, the bitmap serves both. */
    if (!v3->bitmap_nbytes) {
        v3->bitmap = v4->bitmap;
        v3->bitmap_nbytes = v4->bitmap_nbytes;
    }
    joining->adder.saturated = false;
    pk_record_add(v3, v4, PK_MAX_COUNT, &joining->adder);
    if (joining->adder.saturated)
        pk_notef(joining->listener, PK_NOTE_WARNING, "%s: " PK_SAY_OVERFLOW, v3->name->text);
    v3->marks = PK_MARK_TWIN;
    v4->ncounts = 0;
}

bool pk_join_twins(struct pk_instr_profile *profile, const struct pk_listener *listener)
{
    struct joining joining = {.adder = {.arena = &profile->arena, .weight = 1},
                              .listener = listener};
    return visit_families(profile, join_family, &joining) && !joining.adder.out_of_memory;
}

static size_t count_copies(const struct pk_record *record, bool all_sixteen)
{
    if (record->marks & PK_MARK_TWIN)
        return 1;
    return all_sixteen && record->marks & PK_MARK_HASH_V4 ? NALIASES - 1 : 0;
}

static int compare_hashes(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_record *)a)->hash, ((const struct pk_record *)b)->hash);
}

bool pk_add_aliases(struct pk_instr_profile *profile, bool all_sixteen)
{
    size_t count = profile->records.count;
    size_t ncopies = 0;
    for (size_t i = 0; i < count; i++)
        ncopies += count_copies(&profile->records.items[i], all_sixteen);
    if (!ncopies)
        return true;
    if (!PK_VEC_RESERVE(&profile->records, ncopies))
        return false;

    /* The array spreads out in place from its end, so no record is overwritten before it moves. */
    struct pk_record *records = profile->records.items;
    size_t total = profile->records.count += ncopies;
    for (size_t to = total; count--;) {
        struct pk_record record = records[count];
        size_t own_ncopies = count_copies(&record, all_sixteen);
        for (uint64_t top = 1; top <= own_ncopies; top++) {
            records[--to] = record;
            if (!(record.marks & PK_MARK_TWIN))
                records[to].hash |= top << V4_NBITS;
            records[to].marks |= PK_MARK_COPY;
        }
        if (own_ncopies)
            record.hash &= PK_HASH_V4_BITS;
        records[--to] = record;
    }
    for (size_t first = 0, nnamesakes; first < total; first += nnamesakes) {
        nnamesakes = pk_namesakes(&records[first], records + total);
        qsort(&records[first], nnamesakes, sizeof *records, compare_hashes);
    }
    return true;
}
