/* stack.h - room for the deepest profile, whatever stack the process was given. */
#ifndef PK_CLI_STACK_H
#define PK_CLI_STACK_H

/* Returns what run does. */
int pk_run_on_large_stack(int (*run)(int argc, char **argv), int argc, char **argv);

#endif
