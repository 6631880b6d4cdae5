#include "io/unpack.h"

#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/bytes.h"

/* Profiles shrink by 5 to 100 times. Only small ones, that are all zeros, shrink by more. */
enum { ANY_RATIO_MIB = 256, MAX_RATIO = 500, STEP_NBYTES = 16 << 20 };

struct pk_unpacker {
    const char *path;
    ZSTD_DCtx *zstd; /* NULL for gzip */
    z_stream gzip;
    uint64_t ntaken, ngiven;
    bool is_between_members, out_of_memory;
};

static bool is_gzip(const uint8_t *start)
{
    return start[0] == 0x1f && start[1] == 0x8b && start[2] == Z_DEFLATED;
}

bool pk_is_packed(const uint8_t *start, size_t nbytes)
{
    uint32_t magic = nbytes < PK_PACKED_MAGIC_NBYTES ? 0 : pk_load32(start, false);
    return magic && (is_gzip(start) || magic == ZSTD_MAGICNUMBER ||
                     (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START);
}

struct pk_unpacker *pk_unpacker_new(const char *path, const uint8_t *start)
{
    enum { GZIP_ONLY = 16 };
    struct pk_unpacker *u = calloc(1, sizeof *u);
    if (!u)
        return NULL;
    u->path = path;
    if (is_gzip(start) ? inflateInit2(&u->gzip, MAX_WBITS + GZIP_ONLY) != Z_OK
                       : !(u->zstd = ZSTD_createDCtx())) {
        free(u);
        return NULL;
    }
    if (u->zstd) /* for zstd --long; only the part of a window that is used takes memory */
        ZSTD_DCtx_setParameter(u->zstd, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return u;
}

void pk_unpacker_free(struct pk_unpacker *unpacker)
{
    if (unpacker && unpacker->zstd)
        ZSTD_freeDCtx(unpacker->zstd);
    else if (unpacker)
        inflateEnd(&unpacker->gzip);
    free(unpacker);
}

/* Each of these returns the cause of a failure, or NULL. */
static const char *step_zstd(struct pk_unpacker *u, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    size_t result = ZSTD_decompressStream(u->zstd, out, in);
    if (in->pos || out->pos)
        u->is_between_members = !result;
    u->out_of_memory = ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *step_gzip(struct pk_unpacker *u, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    z_stream *z = &u->gzip;
    /* Tapes and block devices pad a file with zeros, which gzip ignores. */
    while (u->is_between_members && in->pos < in->size && !((const char *)in->src)[in->pos])
        in->pos++;
    if (u->is_between_members && (in->pos || !in->size))
        return NULL;
    if (u->is_between_members)
        inflateReset(z);
    z->next_in = in->src;
    z->avail_in = (uInt)in->size;
    z->next_out = out->dst;
    z->avail_out = (uInt)out->size;
    int result = inflate(z, Z_NO_FLUSH);
    in->pos = in->size - z->avail_in;
    out->pos = out->size - z->avail_out;
    u->is_between_members = result == Z_STREAM_END;
    u->out_of_memory = result == Z_MEM_ERROR;
    if (result >= Z_OK || result == Z_BUF_ERROR)
        return NULL;
    return z->msg ? z->msg : zError(result);
}

static struct pk_error *fail(const struct pk_unpacker *u, enum pk_error_kind kind, const char *what,
                             const char *cause)
{
    return pk_error_placed(pk_errorf(kind, "%s: the %s data %s%s (offset %" PRIu64 ")", u->path,
                                     u->zstd ? "zstd" : "gzip", what, cause, u->ntaken),
                           "offset", u->ntaken);
}

struct pk_error *pk_unpack(struct pk_unpacker *unpacker, struct pk_text *packed, void *plain,
                           size_t nbytes, size_t *got)
{
    for (size_t done = 0; done < nbytes;) {
        ZSTD_inBuffer in = {packed->data, PK_MIN(packed->length, (size_t)STEP_NBYTES)};
        ZSTD_outBuffer out = {(char *)plain + done, PK_MIN(nbytes - done, (size_t)STEP_NBYTES)};
        const char *cause = (unpacker->zstd ? step_zstd : step_gzip)(unpacker, &in, &out);
        *packed = pk_text_from(*packed, in.pos);
        unpacker->ntaken += in.pos;
        unpacker->ngiven += out.pos;
        done += out.pos;
        *got += out.pos;
        if (unpacker->out_of_memory)
            return fail(unpacker, PK_ERR_NOMEM, "needs more memory than there is", "");
        if (cause)
            return fail(unpacker, PK_ERR_MALFORMED, "is damaged: ", cause);
        if (unpacker->ngiven >> 20 >= ANY_RATIO_MIB &&
            unpacker->ngiven / MAX_RATIO > unpacker->ntaken)
            return fail(unpacker, PK_ERR_UNSUPPORTED,
                        "passes the limit of 256 MiB and 500 times its size",
                        "; if it is a profile, decompress it first");
        if (!in.pos && !out.pos)
            break;
    }
    return NULL;
}

struct pk_error *pk_unpack_end(const struct pk_unpacker *unpacker)
{
    return unpacker->is_between_members ? NULL
                                        : fail(unpacker, PK_ERR_TRUNCATED, "is truncated",
                                               "; was the writer killed, or the disk full?");
}
