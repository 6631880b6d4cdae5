/* file.h - whole input files in memory, and the files under a directory. */
#ifndef PK_BASE_FILE_H
#define PK_BASE_FILE_H

#include "base/error.h"

struct pk_file {
    const char *path;    /* borrowed */
    const uint8_t *data; /* never NULL */
    size_t size;
    bool is_mapped;
    uint64_t origin;  /* where data starts in the file, if it is only a piece of it */
    bool is_borrowed; /* closing it frees nothing */
};

/*
 * Loads a file, a pipe, or standard input for "-", and decompresses it if gzip or zstd has
 * compressed it.
 */
struct pk_error *pk_file_open(struct pk_file *file, const char *path);
void pk_file_close(struct pk_file *file);

/*
 * A mapped file that shrinks raises SIGBUS, so large files are mapped instead of read only if this
 * is true. It is a weak symbol, which a program that handles the signal defines again.
 */
bool pk_handles_sigbus(void);

/* If the bytes are compressed, replaces them with what they hold. A failure closes the file. */
struct pk_error *pk_file_unpack(struct pk_file *file);

/*
 * Lets the pages from *released up to offset leave memory, once they are many. They stay readable.
 */
void pk_file_release(const struct pk_file *file, size_t *released, size_t offset);

/* Whether both paths lead to one regular file. "-" leads to none. */
bool pk_same_file(const char *a, const char *b);

typedef struct pk_error *pk_file_visitor(void *context, const char *path, uint64_t nbytes);

/*
 * Visits path itself or, if it is a directory, every regular file below it, in the order that the
 * file system lists them. nbytes is 0 for a pipe.
 */
struct pk_error *pk_file_walk(const char *path, pk_file_visitor *visit, void *context);

#endif
