/*
 * arena.h - memory that dies together.
 *
 * A zeroed struct is an empty arena. Use one per thread. Allocations are aligned to 8 bytes, and
 * are NULL only when memory runs out, even for a size of 0.
 */
#ifndef PK_BASE_ARENA_H
#define PK_BASE_ARENA_H

#include <sanitizer/asan_interface.h>

#include "base/text.h"
#include "base/threads.h"

struct pk_arena {
    uint8_t *next; /* the unused part of the current block */
    size_t left;
    struct pk_arena_block *first, *current;
    struct pk_lender *lender; /* if it is not NULL, the arena has no blocks of its own */
    size_t loan_nbytes;
};

/*
 * Lets the arenas of many threads borrow from one, a little at a time, so that they leave no huge
 * page each unused. What they allocate lives and dies with that arena, which nothing else may use
 * while they do. The other fields start as zeros.
 */
struct pk_lender {
    struct pk_arena *arena;
    struct pk_spinlock lock;
    unsigned nmaking, nmade; /* blocks */
};

/* Moves to a block with more than nbytes left. */
bool pk_arena_grow(struct pk_arena *arena, size_t nbytes);

static inline void *pk_arena_alloc(struct pk_arena *arena, size_t nbytes)
{
    if (nbytes >= arena->left && !pk_arena_grow(arena, nbytes))
        return NULL;
    size_t rounded = (nbytes + 7) & ~(size_t)7; /* fits, since left is a multiple of 8 */
    void *memory = arena->next;
    arena->next += rounded;
    arena->left -= rounded;
    ASAN_UNPOISON_MEMORY_REGION(memory, nbytes);
    return memory;
}

static inline void *pk_arena_array(struct pk_arena *arena, size_t count, size_t size)
{
    size_t nbytes;
    return __builtin_mul_overflow(count, size, &nbytes) ? NULL : pk_arena_alloc(arena, nbytes);
}

void *pk_arena_zeros(struct pk_arena *arena, size_t count, size_t size);
void *pk_arena_copy(struct pk_arena *arena, const void *source, size_t count, size_t size);

/* Copies length bytes and adds a NUL. */
char *pk_arena_string(struct pk_arena *arena, const char *text, size_t length);

/* Copies the parts end to end and adds a NUL. The data is NULL if memory runs out. */
struct pk_text pk_arena_join(struct pk_arena *arena, const struct pk_text *parts, size_t count);

/* Forgets every allocation but keeps the blocks, which spares the next user their page faults. */
void pk_arena_reset(struct pk_arena *arena);
/* Takes over all of other's memory, and leaves it empty. */
void pk_arena_adopt(struct pk_arena *arena, struct pk_arena *other);

/* The size of its blocks, less what is left of the current one. */
size_t pk_arena_nbytes(const struct pk_arena *arena);

void pk_arena_free(struct pk_arena *arena);

#endif
