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

static bool add_other(struct pk_partners *partners, const struct pk_record *record, uint64_t hash)
{
    return pk_map_get(&partners->by_name, record->name->md5) == record ||
           pk_map_add(&partners->others, key_of(record, hash), record);
}

bool pk_partners_init(struct pk_partners *partners, const struct pk_instr_profile *profile)
{
    *partners = (struct pk_partners){.is_front_end = !(profile->origin.flags & PK_FLAG_IR)};
    const struct pk_record *records = profile->records.items;
    size_t count = profile->records.count;
    bool ok = pk_map_reserve(&partners->by_name, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = pk_map_add(&partners->by_name, records[i].name->md5, &records[i]) &&
             add_other(partners, &records[i], records[i].hash);
    /* These come second, so that no record loses its own hash. */
    for (size_t i = 0; ok && partners->is_front_end && partners->others.count && i < count; i++)
        ok = add_other(partners, &records[i], as_v4(partners, records[i].hash));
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
