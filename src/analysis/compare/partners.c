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

bool pk_partners_init(struct pk_partners *partners, const struct pk_instr_profile *profile)
{
    *partners = (struct pk_partners){.is_front_end = !(profile->origin.flags & PK_FLAG_IR)};
    const struct pk_record *records = profile->records.items;
    size_t count = profile->records.count;
    bool ok = pk_map_reserve(&partners->by_name, count) &&
              pk_map_reserve(&partners->by_name_and_hash, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = pk_map_add(&partners->by_name, records[i].name->md5, &records[i]) &&
             pk_map_add(&partners->by_name_and_hash, key_of(&records[i], records[i].hash),
                        &records[i]);
    /* These come second, so that no record loses its own hash. */
    for (size_t i = 0; ok && partners->is_front_end && i < count; i++)
        ok = pk_map_add(&partners->by_name_and_hash,
                        key_of(&records[i], as_v4(partners, records[i].hash)), &records[i]);
    return ok;
}

void pk_partners_free(struct pk_partners *partners)
{
    pk_map_free(&partners->by_name);
    pk_map_free(&partners->by_name_and_hash);
}

const struct pk_record *pk_partner_of(const struct pk_partners *partners,
                                      const struct pk_record *record)
{
    const struct pk_map *map = &partners->by_name_and_hash;
    const struct pk_record *partner = pk_map_get(map, key_of(record, record->hash));
    if (!partner) {
        uint64_t v4 = as_v4(partners, record->hash);
        partner = pk_map_get(map, key_of(record, v4));
        if (partner && partner->hash != v4)
            return NULL; /* two V3 hashes, and they differ */
    }
    return partner && partner->name->md5 == record->name->md5 &&
                   partner->ncounts == record->ncounts &&
                   memcmp(partner->nsites, record->nsites, sizeof record->nsites) == 0
               ? partner
               : NULL;
}
