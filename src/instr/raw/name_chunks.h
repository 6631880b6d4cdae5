/*
 * name_chunks.h - the names of a raw file: chunks of them, each compressed or not.
 *
 * A chunk is one object file's names, so binaries that link the same libraries share most of theirs
 * byte for byte. A cache decodes each distinct chunk once, and threads that meet the same new
 * chunks together split them between themselves.
 */
#ifndef PK_INSTR_RAW_NAME_CHUNKS_H
#define PK_INSTR_RAW_NAME_CHUNKS_H

#include "instr/profile.h"
#include "io/deflate.h"
#include "os/threads.h"

struct pk_chunk {
    struct pk_keyed *names; /* the key is the MD5, so that a search need not follow the pointer */
    size_t count;
};

/* Shared by threads whose namers have one table. */
struct pk_chunk_cache {
    struct pk_mutex lock;
    struct pk_map by_hash;
    struct pk_arena arena;
    size_t nbytes;
};

void pk_chunk_cache_init(struct pk_chunk_cache *cache);
void pk_chunk_cache_empty(struct pk_chunk_cache *cache);
void pk_chunk_cache_free(struct pk_chunk_cache *cache);

/* One per thread. Set namer and, if there is one, cache; leave the rest zero. */
struct pk_name_decoder {
    struct pk_namer *namer;
    struct pk_chunk_cache *cache;
    unsigned nthreads;              /* that may help with a large layout; 0 for none */
    PK_VEC(struct pk_chunk) chunks; /* the result of the last pk_read_chunks() */
    PK_VEC(struct pk_stored_chunk) stored;
    struct pk_inflater inflater;
    PK_VEC(struct pk_keyed) names;
    struct pk_arena arena,
        helped; /* the chunks that it decoded, and those that other threads did */
};

void pk_name_decoder_free(struct pk_name_decoder *decoder);

/* Decodes the next nbytes into decoder->chunks. */
bool pk_read_chunks(struct pk_cursor *c, uint64_t nbytes, struct pk_name_decoder *decoder);

/* The same, and appends all the names to a list. */
void pk_read_names(struct pk_cursor *c, uint64_t nbytes, struct pk_name_decoder *decoder,
                   pk_name_list *names);

/* Writes one compressed chunk, or nothing if there are no names. False if memory runs out. */
PK_MUST_USE bool pk_write_names(struct pk_sink *sink, const pk_name_list *names);

#endif
