/* job.h - one run of collect: when its rounds happen, and whether it has succeeded. */
#ifndef PK_COLLECT_JOB_H
#define PK_COLLECT_JOB_H

#include "collect/collect.h"

/* Signals and child processes are the program's affair, so the job asks through these. */
struct pk_supervision {
    /* Starts the command, with LLVM_PROFILE_FILE set to this. Returns 0 or an errno. */
    int (*start_command)(const char *const *words, size_t nwords, const char *profile_file);
    void (*pause)(double seconds); /* it may end early */
    bool (*goes_on)(void);         /* the command, or the watch */
    bool (*is_overdue)(void);      /* there is no more time to wait for a lock */
    bool (*must_stop)(void);
};

struct pk_collect_job {
    struct pk_supervision supervision;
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
    struct pk_status directory, output;
};

/* Collects once, until a signal, or while the command runs. */
struct pk_error *pk_run_collect_job(struct pk_collect_job *job);

/* Says what was collected, and what was not. It takes over err, which is the result of the run. */
struct pk_error *pk_judge_collect_job(struct pk_collect_job *job, struct pk_error *err);

#endif
