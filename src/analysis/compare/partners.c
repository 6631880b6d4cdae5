#include "analysis/compare/partners.h"

#include "instr/aliases.h"

static uint64_t key_of(const struct pk_record *record, uint64_t hash)
{
    return record->name->md5 ^ pk_scramble(hash);
}

static uint64_t as_v4(const struct pk_partners *partners, uint64_t hash)
{
    uint64_t v4 = hash & PK_HASH_V4_BITS;
    return partners->is_front_end && pk_hash_is_long(v4) ? v4 : hash;
}

struct indexing {
    struct pk_map *by_name;
    const struct pk_record *records;
    bool *is_other; /* by record: whether an earlier one has its name */
};

static uint64_t md5_of(const void *record)
{
    return ((const struct pk_record *)record)->name->md5;
}

static struct pk_error *index_names(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    const struct indexing *job = context;
    for (size_t i = range.start; i < range.end; i++) {
        const struct pk_record *other = pk_map_add_first(job->by_name, &job->records[i], md5_of);
        if (other)
            job->is_other[other - job->records] = true;
    }
    return NULL;
}

bool pk_partners_init(struct pk_partners *partners, const struct pk_instr_profile *profile,
                      unsigned nthreads)
{
    *partners = (struct pk_partners){.is_front_end = !(profile->origin.flags & PK_FLAG_IR)};
    const struct pk_record *records = profile->records.items;
    size_t count = profile->records.count;
    struct indexing job = {.by_name = &partners->by_name,
                           .records = records,
                           .is_other = calloc(count + 1, sizeof *job.is_other)};
    bool ok = job.is_other && pk_map_reserve(&partners->by_name, count);
    if (ok)
        pk_for_records(profile, nthreads, index_names, &job);
    for (size_t i = 0; ok && i < count; i++) {
        if (job.is_other[i])
            ok = pk_map_add(&partners->others, key_of(&records[i], records[i].hash), &records[i]);
        else
            partners->by_name.count++;
    }
    /* These come second, so that no record loses its own hash. */
    for (size_t i = 0; ok && partners->is_front_end && partners->others.count && i < count; i++)
        if (job.is_other[i])
            ok = pk_map_add(&partners->others,
                            key_of(&records[i], as_v4(partners, records[i].hash)), &records[i]);
    free(job.is_other);
    return ok;
}

void pk_partners_free(struct pk_partners *partners)
{
    pk_map_free(&partners->by_name);
    pk_map_free(&partners->others);
}

/* The first of the record's namesakes that has the hash, or else that has it as its V4 form. */
static const struct pk_record *find(const struct pk_partners *partners,
                                    const struct pk_record *record, uint64_t hash)
{
    const struct pk_record *first = pk_map_get(&partners->by_name, record->name->md5);
    if (!first || first->hash == hash)
        return first;
    const struct pk_record *other = pk_map_get(&partners->others, key_of(record, hash));
    if (other && other->hash == hash)
        return other;
    return as_v4(partners, first->hash) == hash ? first : other;
}

const struct pk_record *pk_partner_of(const struct pk_partners *partners,
                                      const struct pk_record *record)
{

    const struct pk_record *partner = find(partners, record, record->hash);
    if (!partner) {
        uint64_t v4 = as_v4(partners, record->hash);
        partner = find(partners, record, v4);
        if (partner && partner->hash != v4)
            return NULL; /* two V3 hashes, and they differ */
    }
    return partner && partner->name->md5 == record->name->md5 &&
                   partner->ncounts == record->ncounts &&
                   memcmp(partner->nsites, record->nsites, sizeof record->nsites) == 0
               ? partner
               : NULL;
}
