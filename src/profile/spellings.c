/*
 * Samples may hold only MD5s, so each static function is first entered under every spelling that
 * its own name gives away. Names in the samples then add the rest: the mangled form of a C
 * function, whose parameters we cannot guess, and numbers from a build with other paths.
 */
#include "profile/spellings.h"

#include "instr/static_names.h"

const struct pk_record pk_ambiguous_function = {0};

struct matching {
    const struct pk_functions *sampled;
    struct pk_map *matches;
    struct pk_map sampled_numbers, own_numbers; /* sets, by the MD5 of the digits */
    struct pk_map unsampled; /* by symbol, the static functions whose number no sample has */

    struct pk_sink spelling;
};

/* Of "SYMBOL.__uniq.NUMBER". */
static uint64_t md5_of(struct matching *m, struct pk_text symbol, struct pk_text number)
{
    m->spelling.used = 0;
    pk_put(&m->spelling, symbol.data, symbol.length);
    pk_put_string(&m->spelling, PK_UNIQUE_MARK);
    pk_put(&m->spelling, number.data, number.length);
    if (m->spelling.errnum)
        return 0;
    return pk_md5((struct pk_text){(const char *)m->spelling.buffer, m->spelling.used});
}

/* A spelling that two functions claim is ambiguous. */
static bool claim(struct pk_map *map, uint64_t md5, const struct pk_record *record)
{
    const struct pk_record *other = pk_map_get(map, md5);
    if (other && other != record)
        pk_map_slot(map, md5)->value = &pk_ambiguous_function;
    return pk_map_add(map, md5, record);
}

static bool add_symbol(struct matching *m, const struct pk_record *record, struct pk_text symbol,
                       struct pk_text number)
{
    bool is_sampled = pk_map_get(&m->sampled_numbers, pk_md5(number));
    return claim(m->matches, pk_md5(symbol), record) &&
           claim(m->matches, md5_of(m, symbol, number), record) &&
           (is_sampled || claim(&m->unsampled, pk_md5(symbol), record));
}

static bool add_static(struct matching *m, const struct pk_record *record, size_t prefix_length)
{
    struct pk_text whole = pk_name_text(record->name);
    struct pk_text file = {whole.data, prefix_length - 1};
    struct pk_unique_name name = pk_split_unique_name(pk_text_from(whole, prefix_length));
    struct pk_text identifier = pk_is_c_file(file) ? pk_c_identifier(name) : name.symbol;
    char digits[PK_MAX_UNIQUE_NDIGITS];
    struct pk_text number = name.number.length ? name.number : pk_unique_number(file, digits);
    if (!pk_map_add(&m->own_numbers, pk_md5(number), record) ||
        !add_symbol(m, record, name.symbol, number))
        return false;
    return identifier.length == name.symbol.length || add_symbol(m, record, identifier, number);
}

/* Where static functions have numbers, a name without one is that of the global function. */
static bool add_global(struct matching *m, const struct pk_record *record)
{
    uint64_t md5 = record->name->md5;
    const struct pk_record *other = pk_map_get(m->matches, md5);
    if (!other)
        return pk_map_add(m->matches, md5, record);
    bool has_numbers = m->sampled_numbers.count;
    /* MD5s do not show whether the sampled build has numbers, so assume it is like the other. */
    if (!m->sampled->by_md5.count && other != &pk_ambiguous_function)
        has_numbers = pk_split_unique_name(pk_name_text(other->name)).number.length;
    pk_map_slot(m->matches, md5)->value = has_numbers ? record : &pk_ambiguous_function;
    return true;
}

static bool add_records(struct matching *m, const struct pk_instr_profile *profile)
{
    const struct pk_record *records = profile->records.items;
    const struct pk_record *end = records + profile->records.count;
    bool ok = true;
    for (const struct pk_record *r = records; ok && r < end; r += pk_namesakes(r, end)) {
        size_t prefix_length = pk_file_prefix_length(pk_name_text(r->name));
        if (prefix_length && prefix_length < r->name->length)
            ok = add_static(m, r, prefix_length);
    }
    for (const struct pk_record *r = records; ok && r < end; r += pk_namesakes(r, end))
        ok = add_global(m, r);
    return ok;
}

static const struct pk_record *meaning_of(struct matching *m, struct pk_unique_name name)
{
    struct pk_text identifier = pk_c_identifier(name);
    const struct pk_record *found = pk_map_get(m->matches, md5_of(m, identifier, name.number));
    /* If its file is known and lacks it, it was inlined before instrumentation. */
    if (found || pk_map_get(&m->own_numbers, pk_md5(name.number)))
        return found;
    found = pk_map_get(&m->unsampled, pk_md5(name.symbol));
    return found ? found : pk_map_get(&m->unsampled, pk_md5(identifier));
}

static bool note_number(struct matching *m, const struct pk_name *name)
{
    struct pk_text number = pk_split_unique_name(pk_name_text(name)).number;
    return !number.length || pk_map_add(&m->sampled_numbers, pk_md5(number), name);
}

static bool add_sampled_name(struct matching *m, const struct pk_name *name)
{
    struct pk_unique_name parts = pk_split_unique_name(pk_name_text(name));
    if (!parts.number.length || pk_map_get(m->matches, name->md5))
        return true;
    const struct pk_record *record = meaning_of(m, parts);
    return !record || pk_map_add(m->matches, name->md5, record);
}

static bool for_each_name(struct matching *m,
                          bool (*take)(struct matching *m, const struct pk_name *name))
{
    for (size_t i = 0; i < m->sampled->by_md5.nslots; i++) {
        const struct pk_name *name = m->sampled->by_md5.slots[i].value;
        if (name && !take(m, name))
            return false;
    }
    return true;
}

bool pk_match_spellings(const struct pk_instr_profile *profile, const struct pk_functions *sampled,
                        struct pk_map *matches)
{
    if (!profile->records.count)
        return true;
    struct matching m = {.sampled = sampled, .matches = matches, .spelling = PK_MEMORY_SINK};
    bool ok = for_each_name(&m, note_number) && add_records(&m, profile) &&
              for_each_name(&m, add_sampled_name) && !m.spelling.errnum;
    pk_map_free(&m.sampled_numbers);
    pk_map_free(&m.own_numbers);
    pk_map_free(&m.unsampled);
    pk_sink_free(&m.spelling);
    return ok;
}
