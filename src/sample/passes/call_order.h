/* call_order.h - the functions of a context profile, callers before their callees. */
#ifndef PK_SAMPLE_PASSES_CALL_ORDER_H
#define PK_SAMPLE_PASSES_CALL_ORDER_H

#include "sample/profile.h"

typedef PK_VEC(uint64_t) pk_function_list;

/*
 * contexts is every node below the root. Calls that add up to cold_count or less are ignored, so
 * that noise does not change the order. Within a cycle, the hottest calls decide. False if memory
 * runs out.
 */
PK_MUST_USE bool pk_order_top_down(struct pk_sample_profile *profile, const pk_node_list *contexts,
                                   uint64_t cold_count, pk_function_list *order);

#endif
