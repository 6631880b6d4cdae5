/* json_lists.h - a long JSON array, whose items are formatted on several threads. */
#ifndef PK_VIEW_TEXT_JSON_LISTS_H
#define PK_VIEW_TEXT_JSON_LISTS_H

#include "view/text/json.h"

/* It must write at least one value. */
typedef void pk_item_writer(struct pk_json *json, const void *context, size_t item);

struct pk_json_list {
    size_t count;
    size_t items_per_piece; /* enough for some tens of KiB */
    pk_item_writer *put;
    const void *context;
};

/* False if memory runs out. */
PK_MUST_USE bool pk_put_json_list(struct pk_json *json, const char *key, struct pk_json_list list,
                                  unsigned nthreads);

#endif
