#include "coverage/questions/markers.h"

#include "base/threads.h"
#include "coverage/count/edits.h"
#include "coverage/count/file.h"

#define PREFIX "LCOV_EXCL_"

/* For lines, or for branches. */
struct section {
    pk_line_set *set;
    uint32_t start; /* 0 if none is open */
};

struct outcome {
    uint64_t nlines, nsides;
    uint32_t unpaired; /* the line of a marker that lacks its partner, or 0 */
};

struct job {
    struct pk_coverage *coverage;
    struct pk_cov_counter *counters;
    struct outcome *outcomes;
};

/* The line of a START is in its section, and that of a STOP is not. */
static bool take_marker(struct section *section, struct pk_text word, uint32_t line,
                        struct outcome *outcome)
{
    if (pk_take_prefix(&word, "LINE"))
        return section->start == line || pk_line_set_add(section->set, line, line);
    if (pk_take_prefix(&word, "START")) {
        outcome->unpaired = section->start ? section->start : outcome->unpaired;
        section->start = line;
    } else if (pk_take_prefix(&word, "STOP")) {
        uint32_t start = section->start;
        section->start = 0;
        outcome->unpaired = start ? outcome->unpaired : line;
        return !start || pk_line_set_add(section->set, start, PK_MAX(start, line - 1));
    }
    return true;
}

static bool find_markers(struct pk_text rest, struct pk_cov_file *file, struct outcome *outcome)
{
    struct section lines = {.set = &file->excluded};
    struct section branches = {.set = &file->excluded_branches};
    for (uint32_t number = 1; rest.length; number++) {
        struct pk_text line = pk_text_cut(&rest, '\n');
        while ((line = pk_text_after(line, PREFIX)).length)
            if (!take_marker(pk_take_prefix(&line, "BR_") ? &branches : &lines, line, number,
                             outcome))
                return false;
    }
    if (lines.start || branches.start)
        outcome->unpaired = lines.start ? lines.start : branches.start;
    return true;
}

static struct pk_error *read_markers(void *context, unsigned thread, size_t item)
{
    const struct job *job = context;
    struct pk_cov_counter *counter = &job->counters[thread];
    struct pk_cov_file *file = job->coverage->reported.items[item];
    struct pk_file source;
    if (pk_type_of(file->local_path) != PK_REGULAR_FILE ||
        pk_check_access(file->local_path, PK_READABLE))
        return NULL;
    struct pk_error *err = pk_cov_open_source(&source, file->local_path);
    if (err)
        return err;
    const struct pk_text text = {(const char *)source.data, source.size};
    if (pk_text_after(text, PREFIX).length) {
        struct outcome *outcome = &job->outcomes[item];
        const struct pk_counted_file whole = pk_cov_count_file(counter, file, PK_NEED_SUMMARY);
        const struct pk_cov_summary all = whole.summary;
        uint32_t edited = pk_cov_find_edit(job->coverage, &whole.listing, text);
        if (edited)
            err = pk_errorf(PK_ERR_CONFLICT,
                            "%s:%" PRIu32 ": " PK_SAY_EDITED
                            ", so its markers are on other lines; build again",
                            file->local_path, edited);
        counter->out_of_memory |= !find_markers(text, file, outcome);
        const struct pk_cov_summary left =
            pk_cov_count_file(counter, file, PK_NEED_SUMMARY).summary;
        outcome->nlines = all.of[PK_LINES].total - left.of[PK_LINES].total;
        outcome->nsides = all.of[PK_BRANCHES].total - left.of[PK_BRANCHES].total;
    }
    pk_file_close(&source);
    return err ? err : pk_cov_counter_error(counter);
}

static void tell(const struct job *job, const struct pk_listener *listener)
{
    struct outcome sum = {0};
    size_t nfiles = 0;
    for (size_t i = 0; i < job->coverage->reported.count; i++) {
        const struct outcome *outcome = &job->outcomes[i];
        sum.nlines += outcome->nlines;
        sum.nsides += outcome->nsides;
        nfiles += outcome->nlines || outcome->nsides;
        if (outcome->unpaired)
            pk_notef(listener, PK_NOTE_WARNING,
                     "%s:%" PRIu32 ": this "
                     "LCOV_EXCL marker has no START or STOP to pair with, so "
                     "it removes nothing",
                     job->coverage->reported.items[i]->local_path, outcome->unpaired);
    }
    if (nfiles)
        pk_notef(listener, PK_NOTE_REMARK,
                 "LCOV_EXCL markers removed %" PRIu64 " line%s and %" PRIu64
                 " branch%s from %zu file%s",
                 sum.nlines, sum.nlines == 1 ? "" : "s", sum.nsides, sum.nsides == 1 ? "" : "es",
                 nfiles, nfiles == 1 ? "" : "s");
}

struct pk_error *pk_cov_honour_markers(struct pk_coverage *coverage,
                                       const struct pk_listener *listener)
{
    size_t count = coverage->reported.count;
    struct job job = {.coverage = coverage,
                      .counters = pk_cov_counters_new(coverage),
                      .outcomes = calloc(count + 1, sizeof *job.outcomes)};
    struct pk_error *err = job.counters && job.outcomes
                               ? pk_for_each(coverage->options.nthreads, count, read_markers, &job)
                               : pk_error_nomem();
    if (!err && job.outcomes)
        tell(&job, listener);
    pk_cov_counters_free(job.counters);
    free(job.outcomes);
    return err;
}
