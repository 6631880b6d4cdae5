/* vec.h - growable arrays. A zeroed struct is an empty one; free(vec.items) ends it. */
#ifndef PK_BASE_VEC_H
#define PK_BASE_VEC_H

#include <stdlib.h>
#include <string.h>

#include "os/compiler.h"

#define PK_VEC(type)             \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

/* Makes room for extra more items. False if memory runs out. */
#define PK_VEC_RESERVE(vec, extra)                                               \
    ((vec)->capacity - (vec)->count >= (size_t)(extra) ||                        \
     pk_vec_grow((void *)&(vec)->items, &(vec)->capacity, (vec)->count, (extra), \
                 sizeof *(vec)->items))

/* Appends an item. False if memory runs out. */
#define PK_VEC_PUSH(vec, ...) \
    (PK_VEC_RESERVE(vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))

/* Appends nitems items. False if memory runs out. */
#define PK_VEC_APPEND(vec, source, nitems)                                                        \
    (!(nitems) || (PK_VEC_RESERVE(vec, nitems) &&                                                 \
                   (memcpy((vec)->items + (vec)->count, source, (nitems) * sizeof *(vec)->items), \
                    (vec)->count += (nitems))))

bool pk_vec_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra, size_t size);

#endif
