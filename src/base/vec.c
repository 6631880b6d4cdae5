#include "base/vec.h"

#include <string.h>

bool pk_vec_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra, size_t size)
{
    if (extra > SIZE_MAX / 2 - count)
        return false;
    size_t wanted = PK_MAX(count + extra, PK_MAX(*capacity * 2, 8));
    void *items;
    memcpy((void *)&items, items_pointer, sizeof items);
    items = reallocarray(items, wanted, size);
    if (!items)
        return false;
    memcpy(items_pointer, (void *)&items, sizeof items);
    *capacity = wanted;
    return true;
}
