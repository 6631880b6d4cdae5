/* clock.h - the time. */
#ifndef PK_OS_CLOCK_H
#define PK_OS_CLOCK_H

#include <time.h>

/* As files' times have it. */
struct timespec pk_wall_time(void);

/* For measuring spans: it never goes back. */
double pk_seconds_now(void);

#endif
