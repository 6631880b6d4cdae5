/* collect.c - the collect command: once, until a signal, or while another command runs. */
#include "collect/collect.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/correlation_options.h"

struct collect_args {
    struct pk_collect_options collect;
    const char *release, *pattern;
    struct pk_correlation_args correlation;
    uint32_t batch_mib;
    bool watches;
};

static const struct collect_args defaults = {
    .collect = {.merging = {.max_ntraces = PK_DEFAULT_MAX_NTRACES,
                            .max_trace_length = PK_DEFAULT_MAX_TRACE_LENGTH},
                .idle_seconds = -1},
    .pattern = "%p-%m.profraw",
    .correlation.max_nwarnings = PK_DEFAULT_MAX_CORRELATION_WARNINGS,
};

#define ARG(member) PK_OPT_MEMBER(struct collect_args, member)

static const struct pk_option options[] = {
    {"output", "FILE", .letter = 'o', ARG(collect.output),
     .help = "The indexed profile to add to. It is made if it is missing."},
    {"watch", ARG(watches), .help = "Go on as files arrive, until SIGINT, SIGTERM or SIGHUP."},
    {"pattern", "NAME", ARG(pattern),
     .help = "What COMMAND names its files in DIRECTORY (default: %p-%m.profraw)."},
    {"batch-size", "MIB", ARG(batch_mib),
     .help = "Add files once they make this much (default: 48, or 4 times the output)."},
    {"idle", "SECONDS", ARG(collect.idle_seconds),
     .help = "Where writers cannot be seen, take a file once it is this old."},
    {"sparse", ARG(collect.is_sparse), .help = "Leave out functions that never ran."},
    {"llvm", "N", ARG(release), .help = "Write for LLVM release N, as in merge."},
    {"keep-vtable-symbols", ARG(collect.merging.keeps_vtable_names),
     .help = "Keep the names of vtables."},
    {"temporal-profile-trace-reservoir-size", "N", ARG(collect.merging.max_ntraces),
     .help = "Keep at most N temporal traces (default: 100)."},
    {"temporal-profile-max-trace-length", "N", ARG(collect.merging.max_trace_length),
     .help = "Keep the first N functions of each trace (default: 10000)."},
    PK_CORRELATION_OPTIONS(ARG),
    {"num-threads", "N", .letter = 'j', ARG(collect.merging.nthreads),
     .help = "Use N threads (default: one for each core, or just one beside COMMAND)."},
    {0},
};

/* Looking, and adding small batches, each aim to take at most this share of the time. */
#define DUTY 0.05
#define MIN_PAUSE_SECONDS 0.02
#define MAX_RETRY_SECONDS 16.0
#define MAX_PAUSE_SECONDS 4.0 /* the disk fills meanwhile */
#define MIN_COMMIT_GAP_SECONDS 0.5

enum { NOT_FOUND_STATUS = 127, NOT_RUNNABLE_STATUS = 126, SIGNAL_STATUS = 128 };

struct watch {
    struct pk_collector *collector;
    sigset_t signals;
    pid_t child; /* or 0 */
    int status;
};

static struct pk_error *spawn(struct watch *w, const struct collect_args *args,
                              const pk_word_list *operands, const sigset_t *old_mask)
{
    const char *directory = w->collector->options.directory;
    if (strchr(directory, '%'))
        return pk_errorf(PK_ERR_USAGE, "%s: programs would take its %% for a pattern", directory);
    char *value = NULL;
    char **words = (char **)calloc(operands->count, sizeof *words);
    posix_spawnattr_t attributes;
    int errnum = ENOMEM;
    if (words && asprintf(&value, "%s/%s", directory, args->pattern) >= 0 &&
        setenv("LLVM_PROFILE_FILE", value, true) == 0 && posix_spawnattr_init(&attributes) == 0) {
        memcpy((void *)words, (const void *)(operands->items + 1),
               (operands->count - 1) * sizeof *words);
        posix_spawnattr_setsigmask(&attributes, old_mask);
        sigset_t ignored; /* by main() */
        sigemptyset(&ignored);
        sigaddset(&ignored, SIGXFSZ);
        posix_spawnattr_setsigdefault(&attributes, &ignored);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
        errnum = posix_spawnp(&w->child, words[0], NULL, &attributes, words, environ);
        posix_spawnattr_destroy(&attributes);
    }
    free(value);
    free((void *)words);
    if (errnum)
        w->status = errnum == ENOENT ? NOT_FOUND_STATUS : NOT_RUNNABLE_STATUS;
    return errnum ? pk_error_errno(operands->items[1], errnum) : NULL;
}

/* Returns whether to go on. A terminal's signals reach the command by themselves. */
static bool pause_for(struct watch *w, double seconds)
{
    struct timespec span = {(time_t)seconds};
    span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
    siginfo_t info;
    int number = sigtimedwait(&w->signals, &info, &span);
    if (!w->child)
        return number < 0 || number == SIGCHLD;
    if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL)
        kill(w->child, number);
    int how;
    if (waitpid(w->child, &how, WNOHANG) != w->child)
        return true;
    w->status = WIFSIGNALED(how) ? SIGNAL_STATUS + WTERMSIG(how) : WEXITSTATUS(how);
    return false;
}

/* A command outlasts a failure, such as a full disk, which may well have passed by the next try. */
static struct pk_error *watch(struct watch *w)
{
    const struct pk_collector *collector = w->collector;
    double commit_gap = MIN_COMMIT_GAP_SECONDS;
    double last_commit = pk_seconds_now();
    for (double pause = 0, retry = 1; pause_for(w, pause);) {
        double start = pk_seconds_now();
        uint64_t ncommits = collector->ncommits;
        uint64_t ncounted = collector->ncounted;
        struct pk_error *err = pk_collect(w->collector, start >= last_commit + commit_gap);
        double pause_due = (pk_seconds_now() - start) / DUTY;
        pause = PK_MAX(PK_MIN(pause_due, MAX_PAUSE_SECONDS), MIN_PAUSE_SECONDS);
        if (collector->ncommits != ncommits) {
            last_commit = start;
            commit_gap = PK_MAX(pause_due, MIN_COMMIT_GAP_SECONDS);
        }
        pause = collector->ncounted != ncounted ? MIN_PAUSE_SECONDS : pause;
        if (err && !w->child)
            return err;
        if (err) {
            pk_notef(collector->options.merging.listener, PK_NOTE_WARNING,
                     "%s; trying again in %.0f s", err->message, retry);
            pause = retry;
        }
        retry = err ? PK_MIN(2 * retry, MAX_RETRY_SECONDS) : 1;
        pk_error_free(err);
    }
    return NULL;
}

static struct pk_error *collect_meanwhile(struct watch *w, const struct collect_args *args,
                                          const pk_word_list *operands)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD};
    sigemptyset(&w->signals);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < PK_COUNT_OF(numbers); i++) {
        struct sigaction action; /* under nohup, SIGHUP must stay without effect */
        if (numbers[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &action), action.sa_handler != SIG_IGN))
            sigaddset(&w->signals, numbers[i]);
    }
    sigset_t old_mask;
    sigprocmask(SIG_BLOCK, &w->signals, &old_mask);
    struct pk_error *err = operands->count > 1 ? spawn(w, args, operands, &old_mask) : NULL;
    uint32_t *nthreads = &w->collector->options.merging.nthreads;
    *nthreads = *nthreads || !w->child ? *nthreads : 1;
    err = err ? err : watch(w);
    *nthreads = args->collect.merging.nthreads;
    return err;
}

/* A file that was being opened as it was moved holds up its batch, for one round. */
static struct pk_error *finish(struct pk_collector *collector)
{
    enum { MAX_ROUNDS = 4 };
    struct pk_error *err = pk_collect(collector, true);
    for (int round = 1; !err && collector->nwaiting && round < MAX_ROUNDS; round++)
        err = pk_collect(collector, true);
    if (err)
        return err;
    const struct pk_listener *listener = collector->options.merging.listener;
    pk_notef(listener, PK_NOTE_REMARK,
             "raw profiles: %" PRIu64 " collected (%.1f MiB), %" PRIu64
             " set aside, %zu still being written",
             collector->ncounted, (double)collector->ncounted_bytes / (1 << 20),
             collector->ndamaged, collector->nbusy + collector->nwaiting);
    if (collector->refusal)
        return pk_errorf(PK_ERR_IO, "%s, so it was left", collector->refusal->message);
    if (!collector->nunknown)
        return NULL;
    return pk_errorf(PK_ERR_IO,
                     "%s: %zu raw profiles were left, since they cannot be read or their writers "
                     "cannot be seen; for another user's files, or those on a network, give --idle",
                     collector->options.directory, collector->nunknown);
}

static struct pk_error *run(const void *parsed, const struct pk_invocation *invocation)
{
    const struct collect_args *args = parsed;
    const pk_word_list *operands = invocation->operands;
    if (!pk_if_given(args->collect.output) || strcmp(args->collect.output, "-") == 0)
        return pk_errorf(PK_ERR_USAGE, "collect needs a file to add to: give -o FILE");
    if (operands->count > 1 && invocation->noperands_before_dashes != 1)
        return pk_errorf(PK_ERR_USAGE, "collect takes one directory, and any command after --");
    struct pk_listener listener = invocation->console->listener;
    bool goes_on = args->watches || operands->count > 1;
    listener.progress = goes_on ? NULL : listener.progress;
    struct pk_collect_options how = args->collect;
    how.directory = operands->items[0];
    how.batch_nbytes = (uint64_t)args->batch_mib << 20;
    how.merging.listener = &listener;
    how.merging.heap = &(const struct pk_heap_options){.thresholds = PK_DEFAULT_HEAP_THRESHOLDS};
    struct pk_error *err =
        pk_chosen_release(args->release, invocation->program, &how.merging.target.release);
    if (err)
        return err;
    if (goes_on && mkdir(how.directory, ACCESSPERMS) != 0 && errno != EEXIST)
        return pk_error_errno(how.directory, errno);
    struct pk_collector collector = {0};
    struct watch w = {&collector};
    err = pk_open_correlator(&args->correlation, how.merging.nthreads, &how.merging.correlator);
    if (!err && !(err = pk_collector_init(&collector, &how)) &&
        !(goes_on && (err = collect_meanwhile(&w, args, operands))))
        err = finish(&collector);
    pk_collector_free(&collector);
    pk_correlator_free(how.merging.correlator);
    *invocation->status = w.status;
    return err;
}

const struct pk_command pk_collect_command = {
    .name = "collect",
    .operands = "DIRECTORY -o FILE [-- COMMAND...]",
    .summary = "Add finished raw profiles to a profile, and delete them.",
    .options = options,
    .defaults = &defaults,
    .args_nbytes = sizeof defaults,
    .min_noperands = 1,
    .max_noperands = SIZE_MAX,
    .run = run,
};
