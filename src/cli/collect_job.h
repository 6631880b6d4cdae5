/* collect_job.h - one run of collect: when its rounds happen, and whether it has succeeded. */
#ifndef PK_CLI_COLLECT_JOB_H
#define PK_CLI_COLLECT_JOB_H

#include "collect/collect.h"

struct pk_collect_job {
    struct pk_collector collector;
    const struct pk_listener *listener;
    enum pk_failure_mode failure_mode;
    bool watches;
    const char *const *command; /* or NULL */
    size_t ncommand_words;
    const char *pattern;

    double locked_since; /* 0 if the last round took its locks */
    bool has_told_of_lock;

    /* As the command started: */
    uint64_t ncommits, ndamaged;
    struct stat directory, output;
};

/* Collects once, until a signal, or while the command runs. */
struct pk_error *pk_run_collect_job(struct pk_collect_job *job);

/* Says what was collected, and what was not. It takes over err, which is the result of the run. */
struct pk_error *pk_judge_collect_job(struct pk_collect_job *job, struct pk_error *err);

#endif
