/* clock.h - the time. */
#ifndef PK_OS_CLOCK_H
#define PK_OS_CLOCK_H

#include <time.h>

/* As files' times have it. */
struct timespec pk_wall_time(void);

struct pk_minute {
    char text[32];
};

/* As "2024-01-31 23:59", in the local time zone. */
struct pk_minute pk_local_minute(struct timespec moment);

/* For measuring spans: it never goes back. */
double pk_seconds_now(void);

#endif
