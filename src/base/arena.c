#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "os/pages.h"
#include "os/threads.h"

enum { FIRST_BLOCK_NBYTES = 1 << 10, GROWTH_FACTOR = 16, MAX_THREADS_WITH_ROOM = 4 };

struct pk_arena_block {
    struct pk_arena_block *next;
    size_t nbytes; /* with this header */
    uint64_t payload[];
};

static size_t capacity(const struct pk_arena_block *block)
{
    return block->nbytes - sizeof *block;
}

static void enter(struct pk_arena *arena, struct pk_arena_block *block)
{
    arena->current = block;
    arena->next = (uint8_t *)block->payload;
    arena->left = capacity(block);
    ASAN_POISON_MEMORY_REGION(arena->next, arena->left);
}

static void free_block(struct pk_arena_block *block)
{
    ASAN_UNPOISON_MEMORY_REGION(block, block->nbytes);
    if (block->nbytes < PK_HUGE_PAGE_NBYTES)
        free(block);
    else
        pk_pages_free(block, block->nbytes);
}

enum { MIN_LOAN_NBYTES = 2 << 10, MAX_LOAN_NBYTES = 64 << 10 };

static bool needs_huge_page(const struct pk_arena *arena, size_t nbytes)
{
    return nbytes >= arena->left && nbytes < PK_HUGE_PAGE_NBYTES / 2 && arena->current &&
           !arena->current->next && arena->current->nbytes >= PK_HUGE_PAGE_NBYTES / GROWTH_FACTOR;
}

/*
 * Clearing a huge page takes long, so the lock is let go meanwhile. Threads that run out together
 * would each add a page, so the number that may do so follows the lender's size.
 */
static bool add_spare(struct pk_lender *lender)
{
    bool makes = lender->nmaking < 2 + lender->nmade / 8;
    lender->nmaking += makes;
    pk_spin_unlock(&lender->lock);
    struct pk_arena_block *block = makes ? pk_pages_alloc(PK_HUGE_PAGE_NBYTES) : NULL;
    if (block)
        block->nbytes = PK_HUGE_PAGE_NBYTES;
    else
        pk_yield();
    pk_spin_lock(&lender->lock);
    lender->nmaking -= makes;
    if (!block)
        return !makes;
    block->next = lender->arena->current->next;
    lender->arena->current->next = block;
    lender->nmade++;
    return true;
}

static bool borrow(struct pk_arena *arena, size_t nbytes)
{
    struct pk_lender *lender = arena->lender;
    arena->loan_nbytes = PK_MIN(PK_MAX(2 * arena->loan_nbytes, MIN_LOAN_NBYTES), MAX_LOAN_NBYTES);
    nbytes = PK_MAX(arena->loan_nbytes, (nbytes + 8) & ~(size_t)7);
    bool ok = true;
    pk_spin_lock(&lender->lock);
    while (ok && needs_huge_page(lender->arena, nbytes))
        ok = add_spare(lender);
    uint8_t *loan = ok ? pk_arena_alloc(lender->arena, nbytes) : NULL;
    pk_spin_unlock(&lender->lock);
    if (!loan)
        return false;
    arena->next = loan;
    arena->left = nbytes;
    ASAN_POISON_MEMORY_REGION(loan, nbytes);
    return true;
}

/*
 * A huge page takes memory whole, however little of it is used. A few threads can afford that, and
 * get to huge pages in three steps. With more, an arena must first fill several times as much.
 */
static size_t usual_nbytes_after(size_t nbytes)
{
    if (pk_pool_size() <= MAX_THREADS_WITH_ROOM)
        return PK_MIN(nbytes, PK_HUGE_PAGE_NBYTES / GROWTH_FACTOR) * GROWTH_FACTOR;
    return PK_MIN(nbytes + nbytes / 2, PK_HUGE_PAGE_NBYTES);
}

bool pk_arena_grow(struct pk_arena *arena, size_t nbytes)
{
    if (nbytes > SIZE_MAX / 2)
        return false;
    if (arena->lender)
        return borrow(arena, nbytes);
    struct pk_arena_block **link = arena->current ? &arena->current->next : &arena->first;
    struct pk_arena_block *spare = *link;
    if (spare && capacity(spare) > nbytes) {
        enter(arena, spare);
        return true;
    }

    size_t usual = arena->current ? usual_nbytes_after(arena->current->nbytes) : FIRST_BLOCK_NBYTES;
    size_t block_nbytes = pk_pages_round(PK_MAX(usual, nbytes + sizeof *spare + 1));
    struct pk_arena_block *block =
        block_nbytes < PK_HUGE_PAGE_NBYTES ? malloc(block_nbytes) : pk_pages_alloc(block_nbytes);
    if (!block)
        return false;
    /* The new block replaces a spare that was too small, so resets do not pile up blocks. */
    *block = (struct pk_arena_block){.next = spare ? spare->next : NULL, .nbytes = block_nbytes};
    if (spare)
        free_block(spare);
    *link = block;
    enter(arena, block);
    return true;
}

/*
 * New huge pages are zeros already. Left alone, they are faulted in by the threads that use them.
 */
void *pk_arena_zeros(struct pk_arena *arena, size_t count, size_t size)
{
    const struct pk_arena_block *before = arena->current;
    bool has_spare = before && before->next;
    void *memory = pk_arena_array(arena, count, size);
    bool is_new =
        !has_spare && arena->current != before && arena->current->nbytes >= PK_HUGE_PAGE_NBYTES;
    return !memory || is_new ? memory : memset(memory, 0, count * size);
}

void *pk_arena_copy(struct pk_arena *arena, const void *source, size_t count, size_t size)
{
    void *memory = pk_arena_array(arena, count, size);
    return memory && count ? memcpy(memory, source, count * size) : memory;
}

char *pk_arena_string(struct pk_arena *arena, const char *text, size_t length)
{
    char *copy = pk_arena_alloc(arena, length + 1);
    if (!copy)
        return NULL;
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

struct pk_text pk_arena_join(struct pk_arena *arena, const struct pk_text *parts, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += parts[i].length;
    char *text = pk_arena_alloc(arena, length + 1);
    if (!text)
        return (struct pk_text){0};
    char *end = text;
    for (size_t i = 0; i < count; end += parts[i++].length)
        memcpy(end, parts[i].data, parts[i].length);
    *end = '\0';
    return (struct pk_text){text, length};
}

void pk_arena_reset(struct pk_arena *arena)
{
    if (arena->first)
        enter(arena, arena->first);
    else
        *arena = (struct pk_arena){.lender = arena->lender};
}

void pk_arena_adopt(struct pk_arena *arena, struct pk_arena *other)
{
    if (!arena->first) {
        *arena = *other;
    } else if (other->first) { /* the blocks before the current one count as full */
        struct pk_arena_block *last = other->first;
        while (last->next)
            last = last->next;
        last->next = arena->first;
        arena->first = other->first;
    }
    *other = (struct pk_arena){0};
}

size_t pk_arena_nbytes(const struct pk_arena *arena)
{
    size_t nbytes = 0;
    for (const struct pk_arena_block *block = arena->first; block; block = block->next)
        nbytes += block->nbytes;
    return arena->first ? nbytes - arena->left : 0;
}

void pk_arena_free(struct pk_arena *arena)
{
    for (struct pk_arena_block *block = arena->first, *next; block; block = next) {
        next = block->next;
        free_block(block);
    }
    *arena = (struct pk_arena){0};
}
