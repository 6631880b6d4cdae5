#include "os/program/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_FOUND_STATUS = 127, NOT_RUNNABLE_STATUS = 126, SIGNAL_STATUS = 128 };

/* Signals that come within this time are one request: timeout(1), for one, sends two. */
enum { GRACE_SECONDS = 2 };

enum phase {
    WORKING,   /* a signal stops it */
    WATCHING,  /* a signal makes it finish */
    RUNNING,   /* a signal is the command's */
    RELAYED,   /* likewise, and there has been one */
    FINISHING, /* a signal repeats the last */
    OVERDUE,   /* a signal stops it */
    STOPPING,
};

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGALRM};

/* Handlers can run on any thread. */
static _Atomic enum phase phase;
static atomic_int child, command_status, stop_number;

static sigset_t handled, inherited_mask, inherited_ignored;
static struct sigaction inherited_actions[PK_COUNT_OF(numbers)];
static bool diverts_output;

/* A full pipe must not keep a handler from returning. */
static void say(const char *message)
{
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&stream, 1, 0) != 1)
        return;
    ssize_t written = write(STDERR_FILENO, message, strlen(message));
    (void)written;
}

static void enter_for_a_moment(enum phase next)
{
    phase = next;
    alarm(GRACE_SECONDS);
}

static void on_child(void)
{
    int how;
    pid_t id = child;
    if (!id || waitpid(id, &how, WNOHANG) != id)
        return;
    child = 0;
    command_status = WIFSIGNALED(how) ? SIGNAL_STATUS + WTERMSIG(how) : WEXITSTATUS(how);
    if (phase == RELAYED)
        enter_for_a_moment(FINISHING);
    else
        phase = WORKING;
}

static void on_alarm(void)
{
    if (phase == STOPPING) {
        say("error: stopped by a signal; collect again to finish\n");
        _exit(pk_supervised_status());
    }
    if (phase == FINISHING) {
        phase = OVERDUE;
        say("adding the last raw profiles; another signal stops that\n");
    }
}

/* A terminal's signals reach the command by themselves. */
static void on_request(int number, bool is_from_terminal)
{
    on_child();
    pid_t id = child;
    if (id) {
        phase = RELAYED;
        if (!is_from_terminal)
            kill(id, number);
    } else if (phase == WATCHING) {
        enter_for_a_moment(FINISHING);
    } else if (phase == WORKING || phase == OVERDUE) {
        stop_number = number;
        enter_for_a_moment(STOPPING);
    }
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int errnum = errno;
    if (number == SIGCHLD)
        on_child();
    else if (number == SIGALRM)
        on_alarm();
    else
        on_request(number, info->si_code == SI_KERNEL);
    errno = errnum;
}

static void handle(int number)
{
    struct sigaction action = {
        .sa_sigaction = on_signal, .sa_mask = handled, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(number, &action, NULL);
}

/* Under nohup, SIGHUP must stay without effect. A shell's background job ignores SIGINT unasked. */
void pk_supervise(bool is_watch)
{
    phase = is_watch ? WATCHING : WORKING;
    sigemptyset(&handled);
    sigemptyset(&inherited_ignored);
    for (size_t i = 0; i < PK_COUNT_OF(numbers); i++) {
        sigaction(numbers[i], NULL, &inherited_actions[i]);
        bool is_ignored = inherited_actions[i].sa_handler == SIG_IGN;
        if (is_ignored && numbers[i] == SIGHUP)
            continue;
        sigaddset(&handled, numbers[i]);
        if (is_ignored && numbers[i] != SIGCHLD)
            sigaddset(&inherited_ignored, numbers[i]);
    }
    for (size_t i = 0; i < PK_COUNT_OF(numbers); i++)
        if (sigismember(&handled, numbers[i]))
            handle(numbers[i]);
    sigprocmask(SIG_UNBLOCK, &handled, &inherited_mask);
}

void pk_end_supervision(void)
{
    alarm(0);
    for (size_t i = 0; i < PK_COUNT_OF(numbers); i++)
        sigaction(numbers[i], &inherited_actions[i], NULL);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
}

void pk_divert_command_output(void)
{
    diverts_output = true;
}

/* The command gets the signal mask and the ignored signals that collect was started with. */
static int spawn_with(const posix_spawn_file_actions_t *actions, char *const *words, pid_t *id)
{
    posix_spawnattr_t attributes;
    int errnum = posix_spawnattr_init(&attributes);
    if (errnum)
        return errnum;
    sigset_t ignored_by_main;
    sigemptyset(&ignored_by_main);
    sigaddset(&ignored_by_main, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_main);
    posix_spawnattr_setsigmask(&attributes, &inherited_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    for (size_t i = 0; i < PK_COUNT_OF(numbers); i++)
        if (sigismember(&inherited_ignored, numbers[i]))
            signal(numbers[i], SIG_IGN);
    errnum = posix_spawnp(id, words[0], actions, &attributes, words, environ);
    for (size_t i = 0; i < PK_COUNT_OF(numbers); i++)
        if (sigismember(&inherited_ignored, numbers[i]))
            handle(numbers[i]);
    posix_spawnattr_destroy(&attributes);
    return errnum;
}

static int spawn(char *const *words, pid_t *id)
{
    posix_spawn_file_actions_t actions;
    int errnum = posix_spawn_file_actions_init(&actions);
    if (errnum)
        return errnum;
    if (diverts_output)
        errnum = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    if (!errnum)
        errnum = spawn_with(&actions, words, id);
    posix_spawn_file_actions_destroy(&actions);
    return errnum;
}

int pk_start_command(const char *const *words, size_t nwords, const char *profile_file)
{
    if (setenv("LLVM_PROFILE_FILE", profile_file, true) != 0)
        return errno;
    char **arguments = (char **)calloc(nwords + 1, sizeof *arguments);
    if (!arguments)
        return ENOMEM;
    memcpy((void *)arguments, (const void *)words, nwords * sizeof *arguments);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    pid_t id = 0;
    int errnum = pk_must_stop() ? 0 : spawn(arguments, &id);
    if (errnum) {
        command_status = errnum == ENOENT ? NOT_FOUND_STATUS : NOT_RUNNABLE_STATUS;
    } else if (id) {
        child = id;
        phase = RUNNING;
    }
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    free((void *)arguments);
    return errnum;
}

void pk_pause(double seconds)
{
    struct timespec span = {.tv_sec = (time_t)seconds};
    span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
    siginfo_t info = {0};
    sigprocmask(SIG_BLOCK, &handled, NULL);
    int number = sigtimedwait(&handled, &info, &span);
    if (number > 0)
        on_signal(number, &info, NULL);
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
}

bool pk_goes_on(void)
{
    enum phase now = phase;
    return now == WATCHING || now == RUNNING || now == RELAYED;
}

bool pk_is_overdue(void)
{
    return phase == OVERDUE;
}

bool pk_must_stop(void)
{
    return phase == STOPPING;
}

int pk_supervised_status(void)
{
    if (command_status)
        return command_status;
    return stop_number ? SIGNAL_STATUS + stop_number : 0;
}
