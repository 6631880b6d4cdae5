/*
 * members.h - the binaries in a file: the file itself, the members of an archive, or one slice of a
 * universal binary, which may be an archive in its turn.
 */
#ifndef PK_OBJECT_FORMAT_MEMBERS_H
#define PK_OBJECT_FORMAT_MEMBERS_H

#include "object/object.h"

/* A zeroed struct is empty. */
struct pk_members {
    PK_VEC(struct pk_object) objects; /* with their headers read; a member's path is "FILE(NAME)" */
    PK_VEC(struct pk_file) files;     /* whose bytes those borrow */
    struct pk_arena paths;
};

/*
 * machine may be NULL. If it is not, every binary must be for that processor (machines.h). Members
 * that are no binaries are passed over. Close it even if this fails. Path is borrowed.
 */
struct pk_error *pk_members_open(struct pk_members *members, const char *path, const char *machine);
void pk_members_close(struct pk_members *members);

/* Whether a file that starts so is one that pk_members_open() takes. */
bool pk_starts_as_binary(const struct pk_file *file);
bool pk_is_universal(const struct pk_file *file);

enum { PK_PROGRAM_HEAD_NBYTES = 20 };

/* Whether it is a program or a shared library. Only its name tells Wasm from a Wasm object. */
bool pk_starts_as_program(const struct pk_file *file);

#endif
