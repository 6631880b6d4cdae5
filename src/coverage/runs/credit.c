#include "coverage/runs/credit.h"

static bool find_twins(struct pk_cov_credit *credit)
{
    const struct pk_cov_catalog *catalog = credit->catalog;
    uint32_t *twins = pk_arena_array(&credit->arena, catalog->entries.count, sizeof *twins);
    struct pk_map firsts = {0};
    bool ok = twins != NULL;
    for (uint32_t i = 0; ok && i < catalog->entries.count; i++) {
        twins[i] = i;
        if (!catalog->uses.items[i].has_namesakes)
            continue;
        uint64_t key = pk_cov_mapping_keys(&catalog->entries.items[i]->record).whole;
        ok = pk_map_add(&firsts, key, catalog->entries.items[i]);
        if (ok)
            twins[i] = ((const struct pk_cov_entry *)pk_map_get(&firsts, key))->index;
    }
    pk_map_free(&firsts);
    credit->counts.twins = twins;
    return ok;
}

enum { UNLINKED_KEY = 0 };

static uint64_t key_of_id(struct pk_text build_id)
{
    return pk_hash_bytes(build_id.data, build_id.length);
}

static bool index_programs(struct pk_cov_credit *credit)
{
    size_t count = credit->catalog->programs.count;
    struct pk_keyed *keys = credit->keys = pk_arena_array(&credit->arena, 2 * count, sizeof *keys);
    for (size_t i = 0; keys && i < count; i++) {
        const struct pk_cov_program *program = &credit->catalog->programs.items[i];
        keys[credit->nkeys++] = (struct pk_keyed){
            .key = program->binary.is_unlinked ? UNLINKED_KEY : program->names_key, .number = i};
        if (program->build_id.length)
            keys[credit->nkeys++] =
                (struct pk_keyed){.key = key_of_id(program->build_id), .number = i};
    }
    return keys && pk_sort_keyed(keys, credit->nkeys);
}

/* The numbers of the programs that have a key, in order. */
struct suspects {
    const struct pk_keyed *first, *end;
};

static struct suspects suspects_by(const struct pk_cov_credit *credit, uint64_t key)
{
    const struct pk_keyed *first = credit->keys + pk_count_below(credit->keys, credit->nkeys, key);
    const struct pk_keyed *end = first;
    while (end < credit->keys + credit->nkeys && end->key == key)
        end++;
    return (struct suspects){.first = first, .end = end};
}

bool pk_cov_credit_init(struct pk_cov_credit *credit, const struct pk_cov_catalog *catalog,
                        const struct pk_map *helpers)
{
    *credit = (struct pk_cov_credit){.catalog = catalog, .helpers = helpers};
    size_t count = catalog->entries.count;
    credit->counts.records = pk_arena_zeros(&credit->arena, count, sizeof *credit->counts.records);
    credit->turns = pk_arena_zeros(&credit->arena, count, sizeof *credit->turns);
    credit->has_run = pk_arena_zeros(&credit->arena, catalog->programs.count, sizeof(bool));
    return credit->counts.records && credit->turns && credit->has_run && find_twins(credit) &&
           index_programs(credit);
}

void pk_cov_credit_free(struct pk_cov_credit *credit)
{
    pk_error_free(credit->ambiguity);
    pk_map_free(&credit->homes);
    pk_map_free(&credit->owners);
    pk_arena_free(&credit->arena);
    *credit = (struct pk_cov_credit){0};
}

struct match {
    struct pk_cov_credit *credit;
    const struct pk_cov_module *module;
    pk_credit_taker *take;
    void *context;
};

static void note_ambiguity(const struct match *m, const struct pk_cov_program *first,
                           const struct pk_cov_program *second)
{
    if (!m->credit->ambiguity && !first->binary.is_unlinked)
        m->credit->ambiguity =
            pk_errorf(PK_ERR_CONFLICT,
                      "%s: it may be from %s or from %s, and no build id tells which; link with "
                      "-Wl,--build-id",
                      m->module->first_path, first->binary.path, second->binary.path);
}

/* One record must not count twice in a file, though a binary may map its function twice. */
static bool match_namesake(const struct match *m, const struct pk_cov_program *program,
                           const struct pk_cov_entry *entry, const struct pk_record *record)
{
    struct pk_cov_credit *credit = m->credit;
    if (pk_cov_is_dummy(&entry->record))
        return true;
    const struct pk_cov_program *owner = pk_map_get(&credit->owners, (uintptr_t)record);
    if (owner && owner != program)
        note_ambiguity(m, owner, program);
    uint64_t home = pk_scramble((uintptr_t)record) ^ pk_cov_mapping_keys(&entry->record).first_path;
    if (pk_map_get(&credit->homes, home))
        return true;
    return pk_map_add(&credit->homes, home, record) &&
           pk_map_add(&credit->owners, (uintptr_t)record, program) &&
           m->take(m->context, credit->counts.twins[entry->index], record);
}

static bool match_program(const struct match *m, const struct pk_cov_program *program)
{
    struct pk_cov_credit *credit = m->credit;
    const struct pk_cov_catalog *catalog = credit->catalog;
    for (size_t r = 0; r < program->nranges; r++) {
        for (uint32_t i = program->ranges[r].first; i < program->ranges[r].end; i++) {
            const struct pk_cov_entry *entry = catalog->entries.items[i];
            const struct pk_record *record =
                pk_find_module_record(m->module, entry->record.md5, entry->record.hash);
            if (!record || credit->turns[credit->counts.twins[i]] == credit->turn)
                continue;
            credit->turns[credit->counts.twins[i]] = credit->turn;
            if (!(catalog->uses.items[i].has_namesakes ? match_namesake(m, program, entry, record)
                                                       : m->take(m->context, i, record)))
                return false;
        }
    }
    return true;
}

static void start_turn(struct pk_cov_credit *credit)
{
    credit->turn++;
    pk_map_clear(&credit->homes);
    pk_map_clear(&credit->owners);
}

/* Whether the program has a function of the module only under another hash. */
static bool has_other_code(const struct match *m, const struct pk_cov_program *program)
{
    struct pk_cov_entry *const *entries = m->credit->catalog->entries.items;
    for (size_t r = 0; r < program->nranges; r++) {
        for (uint32_t i = program->ranges[r].first; i < program->ranges[r].end; i++) {
            const struct pk_cov_record *record = &entries[i]->record;
            if (record->hash && pk_map_get(&m->module->by_md5, record->md5) &&
                !pk_find_module_record(m->module, record->md5, record->hash))
                return true;
        }
    }
    return false;
}

/* How sure it is that a program wrote a module's profiles. The best that any has decides. */
enum fit { NO_FIT, BY_FUNCTION_NAMES, BY_ONE_KEY, BY_BOTH_KEYS };

static enum fit fit_of(const struct match *m, const struct pk_cov_program *program)
{
    bool has_names = program->names_key == m->module->names_key;
    if (program->binary.is_unlinked)
        return BY_FUNCTION_NAMES;
    if (!m->module->build_id.length)
        return has_names && !has_other_code(m, program) ? BY_ONE_KEY : NO_FIT;
    if (!pk_same_build(program->build_id, m->module->build_id))
        return NO_FIT;
    return has_names ? BY_BOTH_KEYS : BY_ONE_KEY;
}

static enum fit best_fit_of(const struct match *m, struct suspects suspects)
{
    enum fit best = NO_FIT;
    for (const struct pk_keyed *suspect = suspects.first; suspect < suspects.end; suspect++) {
        enum fit fit = fit_of(m, &m->credit->catalog->programs.items[suspect->number]);
        best = PK_MAX(best, fit);
    }
    return best;
}

bool pk_cov_match_module(struct pk_cov_credit *credit, const struct pk_cov_module *module,
                         pk_credit_taker *take, void *context, bool *is_matched)
{
    const struct match m = {credit, module, take, context};
    struct suspects suspects = suspects_by(
        credit, module->build_id.length ? key_of_id(module->build_id) : module->names_key);
    enum fit best = best_fit_of(&m, suspects);
    if (best <= BY_FUNCTION_NAMES) {
        suspects = suspects_by(credit, UNLINKED_KEY);
        best = best_fit_of(&m, suspects);
    }
    *is_matched = best != NO_FIT || pk_map_get(credit->helpers, key_of_id(module->build_id));
    start_turn(credit);
    for (const struct pk_keyed *suspect = suspects.first; best != NO_FIT && suspect < suspects.end;
         suspect++) {
        const struct pk_cov_program *program = &credit->catalog->programs.items[suspect->number];
        if (fit_of(&m, program) != best)
            continue;
        credit->has_run[suspect->number] = true;
        if (!match_program(&m, program))
            return false;
    }
    return true;
}

void pk_cov_tally_runs(struct pk_cov_credit *credit, bool is_matched, size_t nruns,
                       const char *path)
{
    *(is_matched ? &credit->nmatched : &credit->nunmatched) += nruns;
    if (!is_matched && !credit->first_unmatched)
        credit->first_unmatched = path;
}

static bool add_to_entry(void *context, uint32_t entry, const struct pk_record *record)
{
    struct pk_cov_credit *credit = context;
    struct pk_record **sum = &credit->counts.records[entry];
    if (!*sum && (*sum = pk_arena_alloc(&credit->arena, sizeof **sum)))
        **sum = (struct pk_record){.name = record->name, .hash = record->hash};
    return *sum && pk_cov_add_record(*sum, record, &credit->arena);
}

bool pk_cov_credit_runs(struct pk_cov_credit *credit, const struct pk_cov_runs *runs)
{
    credit->counts.is_single_byte |= runs->is_single_byte;
    credit->counts.is_old_profile |= runs->is_old_profile;
    for (size_t i = 0; i < runs->modules.count; i++) {
        const struct pk_cov_module *module = runs->modules.items[i];
        bool is_matched;
        if (!pk_cov_match_module(credit, module, add_to_entry, credit, &is_matched))
            return false;
        pk_cov_tally_runs(credit, is_matched, module->nruns, module->first_path);
    }
    return true;
}

bool pk_cov_credit_merged(struct pk_cov_credit *credit, const struct pk_instr_profile *profile)
{
    struct pk_cov_module module = {0};
    const struct pk_entry_range all = {0, (uint32_t)credit->catalog->entries.count};
    start_turn(credit);
    credit->counts.is_old_profile |= pk_may_have_old_bit_order(profile);
    bool ok = pk_module_add_profile(&module, profile) &&
              match_program(&(struct match){credit, &module, add_to_entry, credit},
                            &(struct pk_cov_program){.ranges = &all, .nranges = 1});
    pk_module_free(&module);
    return ok;
}

void pk_cov_note_build_ids(struct pk_cov_credit *credit, const struct pk_instr_profile *profile)
{
    const pk_name_list *ids = &profile->extras.binary_ids;
    for (size_t i = 0; i < ids->count; i++) {
        struct pk_text id = pk_name_text(ids->items[i]);
        struct suspects suspects = suspects_by(credit, key_of_id(id));
        for (const struct pk_keyed *suspect = suspects.first; suspect < suspects.end; suspect++)
            credit->has_run[suspect->number] |=
                pk_same_build(credit->catalog->programs.items[suspect->number].build_id, id);
    }
}

/* A merge has added up the functions of one name, so only the others can be compared. */
bool pk_cov_has_other_runs(const struct pk_cov_credit *credit,
                           const struct pk_instr_profile *profile)
{
    for (size_t i = 0; i < profile->records.count; i++) {
        const struct pk_record *record = &profile->records.items[i];
        const struct pk_cov_entry *entry = pk_map_get(&credit->catalog->by_md5, record->name->md5);
        if (!entry || credit->catalog->uses.items[entry->index].has_namesakes ||
            entry->record.hash != record->hash)
            continue;
        const struct pk_record *ours = credit->counts.records[entry->index];
        for (uint32_t j = 0; j < record->ncounts; j++)
            if (record->counts[j] && !(ours && j < ours->ncounts && ours->counts[j]))
                return true;
    }
    return false;
}
