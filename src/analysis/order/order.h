/*
 * order.h - an order of functions in which a program's runs touch few pages, and touch them late.
 *
 * A function is a point with one coordinate for each trace: 0 if that run never called it, and
 * larger the earlier it did. A page then costs each run as much as its earliest function, which
 * is the cost that partition.h keeps low.
 */
#ifndef PK_ANALYSIS_ORDER_ORDER_H
#define PK_ANALYSIS_ORDER_ORDER_H

#include "instr/profile.h"

/* A profile has no sizes of functions. This is LLVM's guess. */
enum { PK_FUNCTIONS_PER_PAGE = 32 };

/* A zeroed struct is empty. */
struct pk_function_order {
    uint64_t *md5s;
    size_t count;
    unsigned nthreads; /* that its traces were worth */

    struct pk_arena arena;
};

/*
 * Orders the functions in the traces. nthreads is 0 to choose. Free the order even if this fails.
 */
struct pk_error *pk_order_functions(struct pk_function_order *order, const struct pk_trace *traces,
                                    size_t ntraces, unsigned nthreads);
void pk_function_order_free(struct pk_function_order *order);

/*
 * The number of pages that a trace has touched so far, summed over each of its calls to an ordered
 * function, and over the traces. False if memory runs out.
 */
PK_MUST_USE bool pk_page_fault_area(const struct pk_function_order *order,
                                    const struct pk_trace *traces, size_t ntraces, uint64_t *area);

#endif
