/*
 * directory.h - a recording as a directory, which perf record --threads and --kcore write.
 *
 * Its file "data" is a perf.data. With --threads, each thread's records are in a part, "data.N",
 * which has no header and no rounds, and is compressed by itself.
 */
#ifndef PK_GEN_PERF_DIRECTORY_H
#define PK_GEN_PERF_DIRECTORY_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

typedef PK_VEC(const char *) pk_part_list;

/* If *path is a directory, replaces it with the path of the file that has the header. */
struct pk_error *pk_find_header_file(const char **path, struct pk_arena *arena);

/* Appends the paths of the parts that lie beside that file. Fails if there are none. */
struct pk_error *pk_list_parts(const char *header_path, pk_part_list *parts,
                               struct pk_arena *arena);

/* Whether it is such a directory, or its file "data". */
bool pk_may_have_parts(const char *path);

/* Whether the file is the header or a part of the recording at path, if that is such a one. */
bool pk_directory_holds(const char *path, const char *file);

/* Whether it has the name of a part, and a perf.data named "data" lies beside it. */
bool pk_is_part_of_recording(const char *path);

#endif
