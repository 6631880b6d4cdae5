/*
 * llvm_order.h - the order in which LLVM happens to write things.
 *
 * No reader depends on it, but build systems compare profiles by their bytes. LLVM's order falls
 * out of its hash tables, so these functions work out where such tables would put each item.
 */
#ifndef PK_INSTR_FORMAT_LLVM_ORDER_H
#define PK_INSTR_FORMAT_LLVM_ORDER_H

#include "instr/profile.h"

/* Orders the records of one name. */
PK_MUST_USE bool pk_llvm_order_records(const struct pk_record **records, size_t count,
                                       struct pk_arena *arena);

/* Orders distinct vtable names, given in the order of their raw file. */
PK_MUST_USE bool pk_llvm_order_vtable_names(pk_name_list *names, struct pk_arena *arena);

#endif
