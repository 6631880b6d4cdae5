/* filter.h - running another program on some text, as on a list of names to demangle. */
#ifndef PK_OS_PROGRAM_FILTER_H
#define PK_OS_PROGRAM_FILTER_H

#include "os/compiler.h"

/*
 * Runs a command, whose words end with NULL, from one open file to another, and waits for it. What
 * it says on standard error is dropped. *status is as a shell gives it.
 */
int pk_run_filter(const char *const *words, int input_fd, int output_fd, int *status);

#endif
