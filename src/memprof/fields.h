/* fields.h - what the runtime measures of the allocations that one call stack made. */
#ifndef PK_MEMPROF_FIELDS_H
#define PK_MEMPROF_FIELDS_H

#include "os/compiler.h"

/* As files number them. Only those that profkit looks into have names. */
enum pk_heap_field {
    PK_HEAP_FIRST_FIELD = 1,
    PK_HEAP_ALLOC_COUNT = 1,
    PK_HEAP_MAX_ACCESS_COUNT = 4,
    PK_HEAP_TOTAL_SIZE = 5,
    PK_HEAP_MIN_SIZE = 6,
    PK_HEAP_ALLOC_TIME = 8,
    PK_HEAP_DEALLOC_TIME = 9,
    PK_HEAP_TOTAL_LIFETIME = 10,
    PK_HEAP_MIN_LIFETIME = 11,
    PK_HEAP_ALLOC_CPU = 13,
    PK_HEAP_DEALLOC_CPU = 14,
    PK_HEAP_NOVERLAPS = 16,
    PK_HEAP_NSAME_ALLOC_CPU = 17,
    PK_HEAP_NSAME_DEALLOC_CPU = 18,
    PK_HEAP_ACCESS_DENSITY = 20,
    PK_HEAP_LIFETIME_DENSITY = 23,
    PK_HEAP_HISTOGRAM_SIZE = 26,
    PK_HEAP_HISTOGRAM_ADDRESS = 27,
    PK_HEAP_END_OF_FIELDS,
};

/* A schema is a set of fields, a bit for each. */
#define PK_FIELDS_BEFORE(field) ((1U << (field)) - (1U << PK_HEAP_FIRST_FIELD))

enum {
    PK_FULL_SCHEMA = PK_FIELDS_BEFORE(PK_HEAP_END_OF_FIELDS),
    PK_SCHEMA_OF_15 = PK_FIELDS_BEFORE(PK_HEAP_ACCESS_DENSITY), /* LLVM 16 added densities */
    /* All that a compiler needs to call an allocation cold. */
    PK_HOT_COLD_SCHEMA = 1 << PK_HEAP_ALLOC_COUNT | 1 << PK_HEAP_TOTAL_SIZE |
                         1 << PK_HEAP_TOTAL_LIFETIME | 1 << PK_HEAP_LIFETIME_DENSITY,
};

/* Takes the lowest field out of a schema that has one. */
static inline unsigned pk_take_field(uint32_t *schema)
{
    unsigned field = (unsigned)__builtin_ctz(*schema);
    *schema &= *schema - 1;
    return field;
}

enum pk_field_combination { PK_KEEP_FIRST, PK_KEEP_LAST, PK_KEEP_LEAST, PK_KEEP_MOST, PK_KEEP_SUM };

struct pk_field_description {
    const char *name;
    uint8_t nbytes;
    enum pk_field_combination combination;
};

extern const struct pk_field_description pk_heap_fields[PK_HEAP_END_OF_FIELDS];

static inline uint64_t pk_field_limit(unsigned field)
{
    return pk_heap_fields[field].nbytes == 8 ? UINT64_MAX : UINT32_MAX;
}

/* Indexed by field. */
struct pk_heap_values {
    uint64_t of[PK_HEAP_END_OF_FIELDS];
};

/* Adds what the same process measured later, as the runtime itself would. */
void pk_heap_values_add(struct pk_heap_values *values, const struct pk_heap_values *later);

#endif
