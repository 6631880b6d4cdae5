#include "collect/compact.h"

#include "collect/journal.h"
#include "instr/format/read.h"
#include "instr/merge/layout_sums.h"

/* The layout has the sums, until they are drained into the copy. */
struct sum {
    uint8_t *bytes; /* a copy of the first run */
    size_t nbytes, counters_at, bitmap_at;
    struct pk_known_layout *known; /* NULL until a run has been added */
    const struct pk_name *binary_id;
};

/* Such runs of one binary have one size. This finds the size that most files have, if any does. */
static uint64_t usual_size(const struct pk_spool *spool, size_t *count)
{
    const struct pk_spooled *files = spool->finished.items;
    uint64_t size = 0;
    for (size_t i = 0, lead = 0; i < spool->finished.count; i++) {
        size = lead ? size : files[i].status.nbytes;
        lead = files[i].status.nbytes == size ? lead + 1 : lead - 1;
    }
    *count = 0;
    for (size_t i = 0; i < spool->finished.count; i++)
        *count += files[i].status.nbytes == size;
    return size;
}

static bool can_be_summed(const struct pk_raw_run *run)
{
    const struct pk_raw_part *part = &run->part;
    return part->counters.count && part->counter_nbytes == sizeof(uint64_t) &&
           !run->known->layout.nsites && !(part->origin.flags & PK_FLAG_TEMPORAL);
}

/* Returns whether the file is now in the sum. A bad one is left for the merge to report. */
static bool add_file(struct pk_compactor *compactor, struct sum *sum, const struct pk_file *file)
{
    struct pk_raw_reader *reader = &compactor->reader;
    const pk_name_list *ids = &compactor->scratch.extras.binary_ids;
    if (!pk_is_raw(file))
        return false;
    pk_instr_reset(&compactor->scratch);
    struct pk_error *fault = pk_raw_scan(reader, file, &compactor->scratch);
    pk_error_free(fault);
    const struct pk_raw_run *run = reader->runs.items;
    if (fault || reader->runs.count != 1 || ids->count > 1 || !can_be_summed(run))
        return false;
    const struct pk_raw_part *part = &run->part;
    const struct pk_name *id = ids->count ? ids->items[0] : NULL;
    if (sum->known && (run->known != sum->known || id != sum->binary_id))
        return false;
    if (pk_layout_sums_add(run, (struct pk_source){0}, 1, PK_LARGEST_PLAUSIBLE_COUNT,
                           reader->kernels) != PK_SUM_ADDED)
        return false;
    if (!sum->known) {
        memcpy(sum->bytes, file->data, sum->nbytes);
        sum->counters_at = (size_t)(part->counters.data - file->data);
        sum->bitmap_at = (size_t)(part->bitmap.data - file->data);
        sum->known = run->known;
        sum->binary_id = id;
    }
    return true;
}

/* Moves the files that were added to the front of the list, and returns how many. */
static size_t add_files(struct pk_compactor *compactor, struct pk_spool *spool, struct sum *sum)
{
    struct pk_spooled *files = spool->finished.items;
    size_t nadded = 0;
    for (size_t i = 0; i < spool->finished.count; i++) {
        struct pk_spooled spooled = files[i];
        struct pk_file file = {0};
        pk_error_free(spooled.status.nbytes == sum->nbytes ? pk_file_open(&file, spooled.path)
                                                           : NULL);
        if (file.size == sum->nbytes && add_file(compactor, sum, &file)) {
            memmove(&files[nadded + 1], &files[nadded], (i - nadded) * sizeof *files);
            files[nadded++] = spooled;
        }
        pk_file_close(&file);
    }
    return nadded;
}

static bool halves(const struct pk_spool *spool, size_t count, uint64_t size)
{
    return count > 1 && (count - 1) * size >= spool->nbytes / 2;
}

/* Replaces the listed files. */
static struct pk_error *commit_sum(struct pk_spool *spool, struct sum *sum, bool *is_done)
{

    struct pk_replacement replacement = {.content = {(const char *)sum->bytes, sum->nbytes}};
    int errnum = pk_spool_new_path(spool, "sum.profraw", &replacement.path);
    if (errnum)
        return pk_spool_failure(spool, spool->path, errnum);
    struct pk_error *err = pk_commit(spool, &replacement);
    spool->is_full |= replacement.lacks_room;
    *is_done = replacement.is_done;
    /*
     * Where only its age shows that a file is finished, a sum that looked new would be passed over.
     */
    if (*is_done)
        pk_set_modified(replacement.path, spool->finished.items[0].status.modified);
    return err;
}

struct pk_error *pk_compact(struct pk_compactor *compactor, const struct pk_intake *intake,
                            size_t *nfewer, uint64_t *file_nbytes)
{
    struct pk_spool *spool = intake->spool;
    *nfewer = 0;
    size_t count;
    uint64_t size = usual_size(spool, &count);
    if (spool->is_cramped || !halves(spool, count, size))
        return NULL;
    if (!compactor->names) {
        compactor->names = pk_names_new();
        pk_raw_reader_init(&compactor->reader, pk_names_namer(compactor->names), NULL);
    }
    if (!compactor->reader.decoder.namer)
        return pk_error_nomem();
    struct sum sum = {.bytes = malloc(size), .nbytes = size};
    if (!sum.bytes)
        return pk_error_nomem();
    count = add_files(compactor, spool, &sum);
    if (sum.known)
        pk_layout_sums_drain(sum.known, sum.bytes + sum.counters_at, sum.bytes + sum.bitmap_at);
    pk_raw_forget_stale(&compactor->reader);
    struct pk_error *err = NULL;
    bool is_done = false;
    if (halves(spool, count, size) && pk_intake_is_still(intake)) {
        spool->finished.count = count;
        err = commit_sum(spool, &sum, &is_done);
    }
    *nfewer = is_done ? count - 1 : 0;
    *file_nbytes = sum.nbytes;

    free(sum.bytes);
    return err;
}

void pk_compactor_free(struct pk_compactor *compactor)
{
    pk_instr_free(&compactor->scratch);
    pk_raw_reader_free(&compactor->reader);
    pk_names_free(compactor->names);
}
