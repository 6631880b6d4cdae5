#include "coverage/questions/subtraction.h"

#include "coverage/binaries.h"
#include "coverage/mapping/instance.h"
#include "coverage/runs/operands.h"

enum { FIRST, TAKEN, RESULT, NPROFILES };

struct job {
    const struct pk_cov_subtraction *how;
    struct pk_cov_operands operands;
    struct pk_cov_catalog catalog;
    struct pk_map records[NPROFILES]; /* by name and hash */
    struct pk_cov_decoder decoder;
    struct pk_arena scratch;
    bool has_any_function;
};

static bool index_records(struct pk_map *map, const struct pk_instr_profile *profile)
{
    for (size_t i = 0; i < profile->records.count; i++) {
        const struct pk_record *record = &profile->records.items[i];
        if (!pk_map_add(map, pk_scramble(record->name->md5) ^ record->hash, record))
            return false;
    }
    return true;
}

static struct pk_error *read_binaries(struct job *job)
{
    struct pk_cov_operands *operands = &job->operands;
    struct pk_error *err = NULL;
    for (size_t i = 0; i < job->how->nbinaries && !err; i++) {
        unsigned found = 0;
        err = pk_cov_add_operand(operands, job->how->binaries[i], PK_HAS_BINARIES, &found);
        if (!err && !(found & PK_HAS_BINARIES))
            err = pk_errorf(PK_ERR_USAGE, "%s: it is no binary, and holds none",
                            job->how->binaries[i]);
    }
    if (!err)
        err = pk_cov_catalog_add(&job->catalog, operands->binaries.items, operands->binaries.count);
    if (!err)
        err = pk_cov_require_mappings(&job->catalog, operands->binaries.items,
                                      operands->binaries.count);
    const pk_name_list *ids = &job->how->taken->extras.binary_ids;
    for (size_t i = 0; !err && i < ids->count; i++) {
        struct pk_text id = pk_name_text(ids->items[i]);
        if (!pk_map_get(&job->catalog.build_ids, pk_hash_bytes(id.data, id.length)))
            err =
                pk_error_of(PK_ERR_USAGE, PK_CODE_NEEDS_MAPPINGS,
                            "%s: it has runs of a binary that was not given, whose build id is %s",
                            job->how->taken_path, pk_build_id_text(id).digits);
    }
    return err;
}

/* The same region or branch of the three instances. */
static struct pk_error *check_region(const struct job *job, const struct pk_name *path,
                                     const struct pk_cov_region *const regions[NPROFILES])
{
    for (size_t side = 0; side < PK_NSIDES; side++) {
        uint64_t first = regions[FIRST]->counts[side];
        uint64_t taken = regions[TAKEN]->counts[side];
        uint64_t meant = job->how->only_new && taken ? 0 : first - taken;
        bool is_negative = !job->how->only_new && taken > first;
        if (is_negative || regions[RESULT]->counts[side] != meant)
            return pk_error_of(
                PK_ERR_CONFLICT, PK_CODE_NO_DIFFERENCE,
                "%s: it cannot be subtracted: the code at %s:%" PRIu32 " has the count %" PRIu64
                " there and %" PRIu64 " in the first profile, and %s",
                job->how->taken_path, path->text, pk_line_at(regions[FIRST]->start), taken, first,
                is_negative ? "would go negative" : "no counters give the difference");
    }
    return NULL;
}

static struct pk_error *check_entry(struct job *job, const struct pk_cov_record *mapping)
{
    uint64_t key = pk_scramble(mapping->md5) ^ mapping->hash;
    if (!pk_map_get(&job->records[TAKEN], key))
        return NULL;
    job->has_any_function = true;
    struct pk_cov_instance of[NPROFILES] = {0};
    struct pk_error *err = NULL;
    pk_arena_reset(&job->scratch);
    for (size_t i = 0; i < NPROFILES && !err; i++)
        err = pk_cov_decode(&job->decoder, mapping, pk_map_get(&job->records[i], key),
                            &job->scratch, &of[i]);
    for (uint32_t index = 0; !err && index < of->nparts; index++) {
        const struct pk_cov_part *part = &of->parts[index];
        for (uint32_t i = 0; !err && i < part->nregions + part->nbranches; i++) {
            const struct pk_cov_region *regions[NPROFILES];
            for (size_t j = 0; j < NPROFILES; j++)
                regions[j] = i < part->nregions ? &of[j].parts[index].regions[i]
                                                : &of[j].parts[index].branches[i - part->nregions];
            err = check_region(job, part->path, regions);
        }
    }
    if (!err && of[RESULT].has_negative_count && !of[FIRST].has_negative_count)
        err = pk_error_of(PK_ERR_CONFLICT, PK_CODE_NO_DIFFERENCE,
                          "%s: it cannot be subtracted: a count in the function at %s:%" PRIu32
                          " would go negative",
                          job->how->taken_path, of->parts[of->first->part].path->text,
                          pk_line_at(of->first->start));
    return err;
}

struct pk_error *pk_cov_check_subtraction(const struct pk_cov_subtraction *subtraction)
{
    struct job job = {.how = subtraction, .catalog.nthreads = 1};
    bool ok = index_records(&job.records[FIRST], subtraction->first) &&
              index_records(&job.records[TAKEN], subtraction->taken) &&
              index_records(&job.records[RESULT], subtraction->result);
    struct pk_error *err = ok ? read_binaries(&job) : pk_error_nomem();
    for (size_t i = 0; !err && i < job.catalog.entries.count; i++)
        err = check_entry(&job, &job.catalog.entries.items[i]->record);
    if (!err && !job.has_any_function)
        err = pk_error_of(PK_ERR_USAGE, PK_CODE_NEEDS_MAPPINGS,
                          "%s: it has none of the binaries' functions", subtraction->taken_path);
    for (size_t i = 0; i < NPROFILES; i++)
        pk_map_free(&job.records[i]);
    pk_cov_decoder_free(&job.decoder);
    pk_arena_free(&job.scratch);
    pk_cov_catalog_free(&job.catalog);
    pk_cov_operands_free(&job.operands);
    return err;
}
