#include "collect/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/output.h"
#include "collect/journal.h"

/* Each commit rewrites the output, so a large one needs larger batches. */
enum { BATCH_NBYTES = 48 << 20, BATCH_PER_OUTPUT = 4 };

static struct pk_error *check_output(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? NULL : pk_error_errno(path, errno);
    if (!S_ISREG(status.st_mode))
        return pk_errorf(PK_ERR_USAGE, "%s: the output must be a regular file", path);
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err)
        return err;
    if (file.size && (file.size < 8 || pk_load_le64(file.data) != PK_INDEXED_MAGIC))
        err = pk_errorf(PK_ERR_CONFLICT,
                        "%s: the output exists, and is not an indexed profile; name another", path);
    pk_file_close(&file);
    return err;
}

struct pk_error *pk_collector_init(struct pk_collector *collector,
                                   const struct pk_collect_options *options)
{
    *collector = (struct pk_collector){*options};
    collector->options.output = NULL;
    if (!(collector->options.directory = realpath(options->directory, NULL)))
        return pk_error_errno(options->directory, errno);
    if (!(collector->options.output = pk_absolute_target(options->output)))
        return pk_error_errno(options->output, errno);
    return check_output(collector->options.output);
}

void pk_collector_free(struct pk_collector *collector)
{
    pk_compactor_free(&collector->compactor);
    free((void *)collector->options.directory);
    free((void *)collector->options.output);
    pk_error_free(collector->refusal);
}

/* Directories can be locked, and outlast the files in them. A fixed order prevents deadlock. */
static struct pk_error *lock_both(const char *const paths[2], int fds[2])
{
    struct stat statuses[2];
    for (size_t i = 0; i < 2; i++) {
        fds[i] = open(paths[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fds[i] < 0 || fstat(fds[i], &statuses[i]) != 0)
            return pk_error_errno(paths[i], errno);
    }
    int order = statuses[0].st_dev != statuses[1].st_dev
                    ? PK_COMPARE(statuses[0].st_dev, statuses[1].st_dev)
                    : PK_COMPARE(statuses[0].st_ino, statuses[1].st_ino);
    for (size_t step = 0; step < (order ? 2 : 1); step++) {
        size_t i = step ^ (order > 0);
        if (TEMP_FAILURE_RETRY(flock(fds[i], LOCK_EX)) != 0)
            return pk_error_errno(paths[i], errno);
    }
    return NULL;
}

/* The first of the faults is the output's, whether or not there is one. */
static struct pk_error *merge_batch(const struct pk_collect_options *options,
                                    const struct pk_spool *spool, bool has_output,
                                    enum pk_error_kind *faults, struct pk_instr_merge **merge)
{
    struct pk_inputs inputs = {.kind = PK_KIND_INSTR};
    struct pk_error *err = has_output ? pk_inputs_add(&inputs, pk_text_of(options->output)) : NULL;
    for (size_t i = 0; !err && i < spool->finished.count; i++)
        err = pk_inputs_add(&inputs, pk_text_of(spool->finished.items[i].path));
    struct pk_instr_merge_options merging = options->merging;
    merging.failure_mode = PK_FAIL_IF_ANY_IS_BAD;
    merging.faults = faults + !has_output;
    if (!err)
        err = pk_instr_merge(&inputs, &merging, merge);
    pk_inputs_free(&inputs);
    return err;
}

/* Takes over the error of a merge, and returns NULL if it set aside the files that caused it. */
static struct pk_error *set_aside(struct pk_collector *collector, struct pk_spool *spool,
                                  const enum pk_error_kind *faults, struct pk_error *cause)
{
    size_t count = spool->finished.count;
    bool has_damage = false;
    for (size_t i = 0; i <= count; i++) {
        has_damage |= faults[i] != 0;
        if (faults[i] == PK_ERR_IO || faults[0]) {
            pk_error_free(cause);
            return pk_errorf(faults[i], "%s cannot be read, so nothing was added",
                             i ? spool->finished.items[i - 1].path : collector->options.output);
        }
    }
    if (!has_damage)
        return cause;
    pk_error_free(cause);
    spool->finished.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct pk_spooled file = spool->finished.items[i];
        struct pk_error *err = faults[i + 1] ? pk_spool_set_aside(spool, file.path) : NULL;
        if (err)
            return err;
        if (!faults[i + 1]) {
            spool->finished.items[spool->finished.count++] = file;
            continue;
        }
        collector->ndamaged++;
        spool->nbytes -= (uint64_t)file.status.st_size;
    }
    return NULL;
}

static struct pk_error *commit(struct pk_collector *collector, struct pk_spool *spool,
                               struct pk_instr_merge *merge)
{
    const struct pk_collect_options *options = &collector->options;
    struct pk_error *err =
        pk_instr_merge_finish(merge, NULL, options->is_sparse, options->merging.listener);
    struct pk_sink profile = PK_MEMORY_SINK;
    if (!err && !(err = pk_instr_merge_write(merge, &profile)) && profile.errnum)
        err = pk_error_nomem();
    if (!err && pk_spool_is_still(spool) &&
        !(err = pk_commit(spool, options->output,
                          (struct pk_text){(const char *)profile.buffer, profile.used}))) {
        collector->ncommits++;
        collector->ncounted += spool->finished.count;
        collector->ncounted_bytes += spool->nbytes;
        spool->finished.count = 0;
    }
    pk_sink_free(&profile);
    return err;
}

/* A bad file may have been added in part, so the merge is done again without it. */
static struct pk_error *count_batch(struct pk_collector *collector, struct pk_spool *spool,
                                    bool has_output)
{
    struct pk_error *err = NULL;
    for (bool is_over = false; !err && !is_over && spool->finished.count;) {
        struct pk_instr_merge *merge = NULL;
        enum pk_error_kind *faults = calloc(spool->finished.count + 1, sizeof *faults);
        if (!faults)
            return pk_error_nomem();
        err = merge_batch(&collector->options, spool, has_output, faults, &merge);
        is_over = !err || !pk_spool_is_still(spool);
        if (!err) {
            err = commit(collector, spool, merge);
        } else if (is_over) { /* what looked like damage may be a write in progress */
            pk_error_free(err);
            err = NULL;
        } else {
            err = set_aside(collector, spool, faults, err);
        }
        pk_instr_merge_free(merge);
        free(faults);
    }
    return err;
}

static struct pk_error *collect_locked(struct pk_collector *collector, struct pk_spool *spool,
                                       bool must_commit)
{
    const struct pk_collect_options *options = &collector->options;
    struct pk_error *err = pk_spool_open(spool);
    if (err || (err = pk_recover(spool)) || (err = pk_spool_fill(spool)))
        return err;
    struct stat output = {0};
    if (stat(options->output, &output) != 0 && errno != ENOENT)
        return pk_error_errno(options->output, errno);
    uint64_t batch_nbytes = options->batch_nbytes
                                ? options->batch_nbytes
                                : PK_MAX(BATCH_NBYTES, BATCH_PER_OUTPUT * (uint64_t)output.st_size);
    size_t nfewer = 0;
    uint64_t file_nbytes = 0;
    if (!must_commit && spool->nbytes >= batch_nbytes)
        err = pk_compact(&collector->compactor, spool, &nfewer, &file_nbytes);
    collector->ncounted += nfewer;
    collector->ncounted_bytes += nfewer * file_nbytes;
    if (!err && !nfewer && (must_commit || spool->nbytes >= batch_nbytes))
        err = count_batch(collector, spool, output.st_size > 0);
    collector->nwaiting = spool->finished.count;
    collector->nbusy = spool->nbusy;
    collector->nunknown = spool->nunknown;
    pk_error_free(collector->refusal);
    collector->refusal = spool->refusal;
    spool->refusal = NULL;
    return err;
}

struct pk_error *pk_collect(struct pk_collector *collector, bool must_commit)
{
    const struct pk_collect_options *options = &collector->options;
    struct pk_spool spool = {options->directory, options->idle_seconds, options->merging.listener};
    const char *const folders[] = {
        options->directory,
        pk_spool_printf(&spool, "%.*s/", (int)(strrchr(options->output, '/') - options->output),
                        options->output)};
    int locks[] = {-1, -1};
    struct pk_error *err = folders[1] ? lock_both(folders, locks) : pk_error_nomem();
    if (!err)
        err = collect_locked(collector, &spool, must_commit);
    pk_spool_close(&spool);
    for (size_t i = 0; i < 2; i++)
        if (locks[i] >= 0)
            close(locks[i]);
    return err;
}
