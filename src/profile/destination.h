/*
 * destination.h - where a profile is saved, which may be one of its own inputs.
 *
 * Such an output is the only record of earlier runs. So it is locked before it is read, never
 * dropped as a bad input, and on the disk before it takes the old one's place.
 */
#ifndef PK_PROFILE_DESTINATION_H
#define PK_PROFILE_DESTINATION_H

#include "input/inputs.h"
#include "io/lock.h"
#include "io/output.h"

struct pk_destination {
    const char *path;
    struct pk_lock lock;
    bool is_input;
    struct pk_output output;
};

/* One that is not locked, and needs no release. */
static inline struct pk_destination pk_destination_at(const char *path)
{
    return (struct pk_destination){.path = path, .lock.fd = -1};
}

/* Call it before the inputs are listed, and pk_destination_release() even if it fails. */
struct pk_error *pk_destination_take(struct pk_destination *destination, const char *path,
                                     const struct pk_listener *listener);
void pk_destination_release(struct pk_destination *destination);

/*
 * Finds the output among the inputs. It counts as often as it is named. If it only lies in a
 * directory, it may be the sum of its neighbours or of runs long deleted, so that is an error.
 */
struct pk_error *pk_destination_find(struct pk_destination *destination, struct pk_inputs *inputs);

struct pk_error *pk_destination_open(struct pk_destination *destination, bool is_text);

/* As pk_output_close(). */
struct pk_error *pk_destination_close(struct pk_destination *destination, struct pk_error *err);

#endif
