/* mappings.h - which of a recording's mappings are of the binary, and where that puts it. */
#ifndef PK_GEN_PERF_MAPPINGS_H
#define PK_GEN_PERF_MAPPINGS_H

#include "gen/binary/binary.h"
#include "gen/perf/placements.h"
#include "io/sink.h"

#define PK_EVERY_PROCESS UINT64_MAX

struct pk_mapping {
    uint32_t pid;
    uint64_t time;
    uint64_t start, nbytes, offset;
    bool is_executable;
    struct pk_text path;
    struct pk_text build_id; /* empty if the event has none */
};

/* Zeroed at first, but for the first three. */
struct pk_binary_mappings {
    const struct pk_binary *binary;
    uint64_t only_pid;
    struct pk_sink *listing; /* for --show-mmap-events; or NULL */

    bool samples_name_processes;
    pk_change_list changes;
    struct pk_map files; /* what is known of each path, by its hash */
    struct pk_change last_mapped;
    size_t nmapped;
    bool has_our_build_id;
    /* Paths, or NULL: */
    const char *mismatched; /* its name decided, and then its build id came and said otherwise */
    const char *rebuilt;    /* it has two build ids, and one is the binary's */
    /* For saying why the binary has no mappings: */
    struct pk_place codeless_place; /* of a mapping with none of its code; else no path */
    uint64_t codeless_offset;
    PK_VEC(const char *) paths; /* of the files with code */
    const char *namesake;       /* one that is another build */
    struct pk_build_id_text namesake_id;
    bool is_in_another_process;
    struct pk_arena arena;
};

/* Without what perf adds to the path of a deleted file, and to the kernel's name. */
struct pk_text pk_plain_path(struct pk_text path);

/* What the recording says of a file apart from its mappings. False if memory runs out. */
PK_MUST_USE bool pk_note_build_id(struct pk_binary_mappings *mappings, struct pk_text path,
                                  struct pk_text build_id);

/* Appends to the changes, if it makes one. */
struct pk_error *pk_note_mapping(struct pk_binary_mappings *mappings,
                                 const struct pk_mapping *mapping, struct pk_place place);

/* Writes why the recording has no mapping of the binary, and what to do about that. */
enum pk_message_code pk_explain_unmapped(const struct pk_binary_mappings *mappings,
                                         struct pk_sink *sink);

void pk_binary_mappings_free(struct pk_binary_mappings *mappings);

/* Takes apart a line of perf's that has "PERF_RECORD_MMAP". id holds the bytes of its build id. */
struct pk_build_id {
    char bytes[32];
};

bool pk_parse_mapping(struct pk_text line, struct pk_mapping *mapping, struct pk_build_id *id);

#endif
