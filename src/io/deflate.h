/* deflate.h - LLVM's compressed blobs: the plain size and the packed size in ULEB128, then zlib. */
#ifndef PK_IO_DEFLATE_H
#define PK_IO_DEFLATE_H

#include "base/vec.h"
#include "io/cursor.h"
#include "io/sink.h"

/* The most that one blob may inflate to. */
#define PK_MAX_INFLATED_NBYTES (UINT64_C(1) << 32)

struct pk_deflated {
    size_t start, end; /* file offsets, around its sizes too */
    uint64_t plain_nbytes;
    uint64_t packed_nbytes; /* 0 if it is stored plain */
};

/* One per thread. A zeroed struct is ready. */
struct pk_inflater {
    struct libdeflate_decompressor *decompressor;
    PK_VEC(char) plain;
};

void pk_inflater_free(struct pk_inflater *inflater);

struct pk_deflated pk_take_deflated(struct pk_cursor *c, const char *field);

/* The text is valid until the next call. A failure goes to the cursor, and starts with wording. */
struct pk_text pk_inflate(struct pk_inflater *inflater, struct pk_cursor *c,
                          struct pk_deflated blob, const char *wording);

/* False if memory runs out. */
PK_MUST_USE bool pk_put_deflated(struct pk_sink *sink, const uint8_t *bytes, size_t nbytes);
PK_MUST_USE bool pk_put_gzipped(struct pk_sink *sink, const uint8_t *bytes, size_t nbytes);

#endif
