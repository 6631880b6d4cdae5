#include "coverage/count/overview.h"

#include "base/threads.h"
#include "coverage/count/masks.h"

struct job {
    struct pk_cov_counter *counters;
    struct pk_cov_summary *summaries;
    pk_line_set *missed;
};

static struct pk_error *look_at_file(void *context, unsigned thread, size_t item)
{
    const struct job *job = context;
    struct pk_cov_counter *counter = &job->counters[thread];
    const struct pk_counted_file file = pk_cov_count_file(
        counter, counter->coverage->reported.items[item],
        PK_NEED_SUMMARY | PK_NEED_REGION_TALLY | (job->missed ? PK_NEED_LISTING : 0));
    job->summaries[item] = file.summary;
    counter->out_of_memory |= job->missed && !pk_cov_sort_lines(&file, NULL, &job->missed[item]);
    return pk_cov_counter_error(counter);
}

struct pk_error *pk_cov_overview_init(struct pk_cov_overview *overview,
                                      const struct pk_coverage *coverage, bool with_lines)
{
    size_t count = coverage->reported.count;
    struct job job = {.counters = pk_cov_counters_new(coverage),
                      .summaries = calloc(count + 1, sizeof *job.summaries),
                      .missed = with_lines ? calloc(count + 1, sizeof *job.missed) : NULL};
    *overview = (struct pk_cov_overview){.missed = job.missed, .table.nrows = count};
    struct pk_error *err = job.counters && job.summaries && (job.missed || !with_lines)
                               ? pk_for_each(coverage->options.nthreads, count, look_at_file, &job)
                               : pk_error_nomem();
    if (!err && !pk_cov_table_of_files(coverage, job.summaries, &overview->table))
        err = pk_error_nomem();
    pk_cov_counters_free(job.counters);
    free(job.summaries);
    return err;
}

void pk_cov_overview_free(struct pk_cov_overview *overview)
{
    for (size_t i = 0; overview->missed && i < overview->table.nrows; i++)
        free(overview->missed[i].items);
    free(overview->missed);
    free(overview->table.rows);
    *overview = (struct pk_cov_overview){0};
}
