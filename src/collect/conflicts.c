#include "collect/conflicts.h"

#include "instr/merge/shapes.h"
#include "profile/reader.h"

/* The size that an input has given a part. It lapses if that input gets a fault. */
struct claim {
    uint32_t size, input;
};

struct function {
    const struct pk_record *winner;
    struct claim claims[PK_NRECORD_PARTS];
};

struct search {
    const struct pk_inputs *inputs;
    struct pk_error **faults;
    bool *is_decided; /* by input */
    struct pk_map functions;
    struct pk_arena arena;
    struct pk_file_reader reader; /* has the input in hand */
};

/* The merge has another table of names. */
static uint64_t key_of(const struct pk_record *record)
{
    return pk_scramble(record->name->md5) ^ record->hash;
}

static bool list_functions(struct search *search, const struct pk_instr_profile *merged)
{
    for (size_t i = 0; i < merged->records.count; i++) {
        struct function *function = pk_arena_zeros(&search->arena, 1, sizeof *function);
        if (!function)
            return false;
        function->winner = &merged->records.items[i];
        if (!pk_map_add(&search->functions, key_of(function->winner), function))
            return false;
    }
    return true;
}

/* NULL if the record has no counts. */
static struct function *function_of(const struct search *search, const struct pk_record *record)
{
    if (!pk_record_sum(record))
        return NULL;
    return (struct function *)pk_map_get(&search->functions, key_of(record));
}

static bool has_lost(const struct search *search)
{
    for (size_t i = 0; i < search->reader.counters.records.count; i++) {
        const struct pk_record *record = &search->reader.counters.records.items[i];
        const struct function *function = function_of(search, record);
        for (unsigned part = 0; function && part < PK_NRECORD_PARTS; part++) {
            uint32_t size = pk_part_size(record, part);
            if (size && size != pk_part_size(function->winner, part))
                return true;
        }
    }
    return false;
}

/* Returns the input's fault, if it has one. */
static struct pk_error *claim_shapes(struct search *search, uint32_t input)
{
    const struct pk_input *inputs = search->inputs->list.items;
    for (size_t i = 0; i < search->reader.counters.records.count; i++) {
        const struct pk_record *record = &search->reader.counters.records.items[i];
        struct function *function = function_of(search, record);
        for (unsigned part = PK_NRECORD_PARTS; function && part-- > 0;) {
            struct claim *claim = &function->claims[part];
            uint32_t size = pk_part_size(record, part);
            if (!claim->size || search->faults[claim->input])
                *claim = (struct claim){.size = size, .input = input};
            if (!size || size == claim->size)
                continue;
            struct pk_part_words words = pk_words_for_part(part);
            return pk_errorf(
                PK_ERR_CONFLICT, "%s: %s: %s: %" PRIu32 " %s here, but %" PRIu32 " in %s",
                inputs[input].path, record->name->text, words.mismatch, size, words.items,
                claim->size, claim->input == input ? "the same file" : inputs[claim->input].path);
        }
    }
    return NULL;
}

static struct pk_error *decide(struct search *search, uint32_t input, bool postpones_loser)
{
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, search->inputs->list.items[input].path);
    if (err)
        return err;
    pk_instr_reset(&search->reader.counters);
    if (file.size)
        err = pk_read_as(&search->reader, &file, PK_KIND_INSTR);
    search->is_decided[input] = !err && !(postpones_loser && has_lost(search));
    if (search->is_decided[input])
        search->faults[input] = claim_shapes(search, input);
    pk_file_close(&file);

    return err;
}

/* Losers get a turn too: they may agree with the output, and every file may have lost somewhere. */
static struct pk_error *decide_all(struct search *search, bool has_output)
{
    struct pk_error *err = has_output ? decide(search, 0, false) : NULL;
    for (int turn = 0; turn < 2; turn++)
        for (uint32_t i = 0; !err && i < search->inputs->list.count; i++)
            if (!search->is_decided[i])
                err = decide(search, i, turn == 0);
    return err;
}

struct pk_error *pk_find_conflicts(const struct pk_inputs *inputs, bool has_output,
                                   const struct pk_instr_profile *merged,
                                   const struct pk_load_options *options)
{
    struct search search = {.inputs = inputs, .faults = options->faults};
    struct pk_reading_job job;
    if (!pk_reading_job_init(&job, NULL, options)) {
        pk_reading_job_free(&job);
        return pk_error_nomem();
    }
    bool ok = pk_file_reader_init(&search.reader, &job);
    search.is_decided = pk_arena_zeros(&search.arena, inputs->list.count, sizeof(bool));
    ok = ok && search.is_decided && list_functions(&search, merged);
    struct pk_error *err = ok ? decide_all(&search, has_output) : pk_error_nomem();
    pk_file_reader_free(&search.reader);
    pk_reading_job_free(&job);
    pk_map_free(&search.functions);
    pk_arena_free(&search.arena);
    return err;
}
