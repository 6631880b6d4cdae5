/* unpack.h - inputs that gzip or zstd has compressed, as a stream. */
#ifndef PK_IO_UNPACK_H
#define PK_IO_UNPACK_H

#include "base/error.h"

enum { PK_PACKED_MAGIC_NBYTES = 4 };

bool pk_is_packed(const uint8_t *start, size_t nbytes);

struct pk_unpacker;

/* start is the first bytes of a packed file. NULL if memory runs out. */
struct pk_unpacker *pk_unpacker_new(const char *path, const uint8_t *start);
void pk_unpacker_free(struct pk_unpacker *unpacker);

/*
 * Takes from the start of *packed, and adds up to nbytes to *got. It has taken all unless it gave
 * all. Data that grows out of all proportion is refused.
 */
struct pk_error *pk_unpack(struct pk_unpacker *unpacker, struct pk_text *packed, void *plain,
                           size_t nbytes, size_t *got);

/* An error unless what it has taken is whole. */
struct pk_error *pk_unpack_end(const struct pk_unpacker *unpacker);

#endif
