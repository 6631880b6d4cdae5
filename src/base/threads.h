/* threads.h - running one function on several cores, and a lock for very short work. */
#ifndef PK_BASE_THREADS_H
#define PK_BASE_THREADS_H

#include <stdatomic.h>

#include "os/compiler.h"

#include "base/error.h"

enum {
    PK_MAX_THREADS = 256,
    PK_STACK_NBYTES = 8 << 20, /* as the main thread has, whatever the C library prefers */
};

/* The cores that this process may use. */
unsigned pk_core_count(void);

/*
 * Calls work(context, index) for each index below nthreads, and returns when all are done. If the
 * system refuses a thread, the caller's thread does that share, so shares must not wait on each
 * other.
 */
void pk_run_threads(unsigned nthreads, void (*work)(void *context, unsigned index), void *context);

/*
 * Calls work(context, thread, item) for each item below count, until one fails. Returns the error
 * of the first item that does, whatever the number of threads.
 */
struct pk_error *pk_for_each(unsigned nthreads, size_t count,
                             struct pk_error *(*work)(void *context, unsigned thread, size_t item),
                             void *context);

/* One byte, free when zero. */
struct pk_spinlock {
    atomic_bool is_held;
};

void pk_yield(void);

static inline void pk_spin_lock(struct pk_spinlock *lock)
{
    while (atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire))
        pk_yield();
}

static inline void pk_spin_unlock(struct pk_spinlock *lock)
{
    atomic_store_explicit(&lock->is_held, false, memory_order_release);
}

#endif
