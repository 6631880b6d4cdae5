/* descriptors.h - open files: reading, writing and mapping them. */
#ifndef PK_OS_DESCRIPTORS_H
#define PK_OS_DESCRIPTORS_H

#include "os/files.h"

enum { PK_STANDARD_INPUT, PK_STANDARD_OUTPUT, PK_STANDARD_ERROR };

enum pk_purpose {
    PK_TO_READ, /* "-" is standard input */
    PK_TO_PEEK, /* it follows no link, and waits for no writer */
    PK_TO_UPDATE,
    PK_TO_HOLD, /* only to keep the file or directory in the kernel's memory */
};

/* Each sets *fd to -1 if it fails. No child process inherits one. */
int pk_open(const char *path, enum pk_purpose purpose, int *fd);
int pk_open_in_memory(int *fd);

/* -1 is ignored. */
void pk_close(int fd);

/* Reads less only at the end. offset is NULL to read on; otherwise the position does not move. */
int pk_read_fully(int fd, const uint64_t *offset, void *buffer, size_t nbytes, size_t *got);

/* Reads on, as much as has arrived. *got is 0 only at the end. */
int pk_read_some(int fd, void *buffer, size_t nbytes, size_t *got);

int pk_write_fully(int fd, const void *bytes, size_t nbytes);

/* To a regular file, whose position does not move. */
int pk_write_at(int fd, uint64_t offset, const void *bytes, size_t nbytes);

bool pk_is_at_start(int fd);
bool pk_is_terminal(int fd);

/* How many files the process may have open. */
uint64_t pk_max_ndescriptors(void);

/* Read-only. NULL if the file must be read instead. */
const uint8_t *pk_map_file(int fd, size_t nbytes);
bool pk_may_map_files(void);
void pk_unmap_file(const uint8_t *data, size_t nbytes);

/* Lets the mapped pages that hold any of these bytes leave memory. They stay readable. */
void pk_release_pages(const uint8_t *start, size_t nbytes);

#endif
