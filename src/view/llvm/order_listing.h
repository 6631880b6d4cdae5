/* order_listing.h - an order of functions as a file for the linker. */
#ifndef PK_VIEW_LLVM_ORDER_LISTING_H
#define PK_VIEW_LLVM_ORDER_LISTING_H

#include "analysis/order/order.h"
#include "io/sink.h"

/* The profile has the names. area is NULL if no traces were kept to test the order. */
struct pk_error *pk_list_order(struct pk_sink *sink, const struct pk_function_order *order,
                               const struct pk_instr_profile *profile, const uint64_t *area,
                               const struct pk_listener *listener);

#endif
