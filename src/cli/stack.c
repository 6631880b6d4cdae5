#include "cli/stack.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/threads.h"
#include "cli/console.h"

struct program {
    int (*run)(int argc, char **argv);
    int argc;
    char **argv;
    sigset_t signals_blocked;
    int status;
};

static void *run_program(void *argument)
{
    struct program *program = argument;
    pthread_sigmask(SIG_SETMASK, &program->signals_blocked, NULL);
    program->status = program->run(program->argc, program->argv);
    return NULL;
}

/*
 * A hard limit cannot be raised, but it does not bind a thread. The first thread then blocks every
 * signal, so that they all reach the one that does the work.
 */
int pk_run_on_large_stack(int (*run)(int argc, char **argv), int argc, char **argv)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur >= PK_STACK_NBYTES)
        return run(argc, argv);

    struct program program = {.run = run, .argc = argc, .argv = argv};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &program.signals_blocked);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PK_STACK_NBYTES);
    pthread_t thread;
    int errnum = pthread_create(&thread, &attributes, run_program, &program);
    pthread_attr_destroy(&attributes);
    if (errnum) {
        pk_print_message("", "error: ",
                         pk_text_of("the stack is limited to under 8 MiB, and the system refused "
                                    "a thread with a larger one; raise ulimit -s"));
        return 1;
    }
    pthread_join(thread, NULL);
    return program.status;
}
