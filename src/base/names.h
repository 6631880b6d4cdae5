/*
 * names.h - each distinct name, stored and MD5-hashed once, so that names compare as pointers.
 *
 * Threads share a table, each through its own namer. Finding a known name takes no lock.
 */
#ifndef PK_BASE_NAMES_H
#define PK_BASE_NAMES_H

#include <stdatomic.h>

#include "base/arena.h"
#include "base/md5.h"
#include "base/vec.h"

/* A merge looks every name up, so what it needs next is kept here, to save a second lookup. */
struct pk_name {
    uint64_t md5;                    /* how profiles refer to the name */
    struct pk_total *_Atomic totals; /* its counters so far; see instr/merge/totals.h */
    size_t length;
    atomic_bool is_sampled; /* whether sample/functions.h has entered it */
    char text[];            /* with a NUL after it */
};

typedef PK_VEC(struct pk_name *) pk_name_list;

struct pk_names;
struct pk_namer;

struct pk_names *pk_names_new(void);
/* Ends every name and every namer. */
void pk_names_free(struct pk_names *names);

struct pk_namer *pk_names_namer(struct pk_names *names);
/* For another thread, on the same table. */
struct pk_namer *pk_another_namer(const struct pk_namer *namer);
/* Lets a later thread go on with its memory. namer may be NULL. */
void pk_namer_release(struct pk_namer *namer);

/* A hint that the table will hold at least so many names, which spares it the smaller sizes. */
void pk_names_expect(struct pk_namer *namer, size_t count);

/* NULL only if memory runs out. */
struct pk_name *pk_intern(struct pk_namer *namer, struct pk_text text);

enum { PK_NAME_BATCH = 32 };

/*
 * Interns up to PK_NAME_BATCH texts, whose cache misses then overlap. If the file gives their MD5s,
 * pass them: a known name that agrees in MD5, length and XXH3 is then taken without reading its
 * text. Otherwise md5s is NULL. False if memory runs out.
 */
PK_MUST_USE bool pk_intern_batch(struct pk_namer *namer, const struct pk_text *texts,
                                 const uint64_t *md5s, size_t count, struct pk_name **names);

/* XXH3. Never stored, though LLVM's tables order their strings by it. */
uint64_t pk_hash_bytes(const void *bytes, size_t nbytes);

struct pk_wide_hash {
    uint64_t low, high;
};

struct pk_wide_hash pk_hash_bytes_widely(const void *bytes, size_t nbytes);

static inline struct pk_text pk_name_text(const struct pk_name *name)
{
    return (struct pk_text){name->text, name->length};
}

/* By bytes, as memcmp() orders them; a prefix comes first. */
int pk_name_compare(const struct pk_name *a, const struct pk_name *b);

/* A name that is in no table, so its address does not identify it. NULL if memory runs out. */
struct pk_name *pk_name_new(struct pk_arena *arena, struct pk_text text, uint64_t md5);

#endif
