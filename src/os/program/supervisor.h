/*
 * supervisor.h - the signals of collect, and the command that it or cov runs.
 *
 * While the command runs, a signal is passed on at once. A watch takes its first signal as the
 * order to finish. Any other signal stops collect: after the batch in hand or, if that takes more
 * than a moment, wherever it is. Only a commit, which blocks signals, is never cut short.
 */
#ifndef PK_OS_PROGRAM_SUPERVISOR_H
#define PK_OS_PROGRAM_SUPERVISOR_H

#include "os/compiler.h"

/* Takes over SIGINT, SIGTERM, SIGHUP and SIGQUIT until the supervision ends. */
void pk_supervise(bool is_watch);
void pk_end_supervision(void);

/* The command will write to standard error, where it would write to standard output. */
void pk_divert_command_output(void);

/* It starts nothing if collect is to stop. */
int pk_start_command(const char *const *words, size_t nwords, const char *profile_file);

/* Sleeps for that long, or until a signal. */
void pk_pause(double seconds);

/* Whether the command or the watch is still going. */
bool pk_goes_on(void);

/* Whether a signal has asked for the end, and there is no more time to wait for a lock. */
bool pk_is_overdue(void);

bool pk_must_stop(void);

/* That of the command, or else that for the signal that stops collect, or else 0. */
int pk_supervised_status(void);

#endif
