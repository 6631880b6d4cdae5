/*
 * sorting.h - a stable sort for arrays that are nearly in order, as a compiler's regions are.
 *
 * It is inlined with its comparison, which makes it several times as fast as qsort().
 */
#ifndef PK_COVERAGE_MAPPING_SORTING_H
#define PK_COVERAGE_MAPPING_SORTING_H

#include <stdlib.h>
#include <string.h>

#include "os/compiler.h"

typedef bool pk_is_before(const void *a, const void *b);

enum { PK_MAX_SORTED_ITEM_NBYTES = 64, PK_SORTED_RUN = 16 };

PK_ALWAYS_INLINE static inline void pk_sort_run(char *items, size_t count, size_t size,
                                                pk_is_before *is_before)
{
    for (size_t i = 1; i < count; i++) {
        char *place = items + i * size;
        if (!is_before(place, place - size))
            continue;
        _Alignas(8) char item[PK_MAX_SORTED_ITEM_NBYTES];
        memcpy(item, place, size);
        do {
            memcpy(place, place - size, size);
            place -= size;
        } while (place > items && is_before(item, place - size));
        memcpy(place, item, size);
    }
}

/* Merges from the back, with the later run moved aside, since that run is never the longer one. */
PK_ALWAYS_INLINE static inline void pk_merge_runs(const char *start, char *middle, char *end,
                                                  char *spare, size_t size, pk_is_before *is_before)
{
    char *later = spare + (end - middle);
    memcpy(spare, middle, (size_t)(end - middle));
    while (later > spare && middle > start) {
        end -= size;
        if (is_before(later - size, middle - size))
            memcpy(end, middle -= size, size);
        else
            memcpy(end, later -= size, size);
    }
    memcpy(middle, spare, (size_t)(later - spare));
}

/* False if memory runs out. */
PK_ALWAYS_INLINE static inline bool pk_sort_stably(void *array, size_t count, size_t size,
                                                   pk_is_before *is_before)
{
    char *items = array;
    for (size_t first = 0; first < count; first += PK_SORTED_RUN)
        pk_sort_run(items + first * size, PK_MIN(count - first, PK_SORTED_RUN), size, is_before);
    char *spare = NULL;
    for (size_t width = PK_SORTED_RUN; width < count; width *= 2) {
        for (size_t second = width; second < count; second += 2 * width) {
            char *middle = items + second * size;
            if (!is_before(middle, middle - size))
                continue;
            if (!spare && !(spare = malloc(count / 2 * size)))
                return false;
            pk_merge_runs(middle - width * size, middle,
                          middle + PK_MIN(width, count - second) * size, spare, size, is_before);
        }
    }
    free(spare);
    return true;
}

#endif
