/* file.h - whole input files in memory. */
#ifndef PK_IO_FILE_H
#define PK_IO_FILE_H

#include "base/error.h"
#include "os/files.h"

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

/* Reads a file's first bytes as they are stored. False unless it could read them all. */
bool pk_peek_file(const char *path, void *bytes, size_t nbytes);

/* If the bytes are compressed, replaces them with what they hold. A failure closes the file. */
struct pk_error *pk_file_unpack(struct pk_file *file);

/*
 * Lets the pages from *released up to offset leave memory, once they are many. They stay readable.
 */
void pk_file_release(const struct pk_file *file, size_t *released, size_t offset);

/* What tells a regular file from all others, whatever path leads to it. Zeros for anything else. */
struct pk_file_id {
    uint64_t device, inode;
    bool exists;
};

struct pk_file_id pk_file_id_of(const struct pk_status *status);

/* "-" is the file behind standard input, if there is one. */
struct pk_file_id pk_id_of_input(const char *path);

static inline bool pk_ids_equal(struct pk_file_id a, struct pk_file_id b)
{
    return a.exists && b.exists && a.device == b.device && a.inode == b.inode;
}

/* Whether both lead to one regular file. As the other, "-" leads to none. */
bool pk_same_file(const char *input, const char *other);

#endif
