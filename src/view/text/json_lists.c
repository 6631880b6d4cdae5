#include "view/text/json_lists.h"

#include "base/threads.h"
#include "io/ordered.h"

struct job {
    const struct pk_json *json;
    struct pk_json_list list;
};

static struct pk_error *put_piece(void *context, struct pk_piece *piece)
{
    const struct job *job = context;
    struct pk_json json = *job->json;
    json.sink = &piece->sink;
    json.has_items = piece->index > 0;
    size_t start = piece->index * job->list.items_per_piece;
    size_t end = PK_MIN(start + job->list.items_per_piece, job->list.count);
    for (size_t i = start; i < end; i++)
        job->list.put(&json, job->list.context, i);
    return NULL;
}

bool pk_put_json_list(struct pk_json *json, const char *key, struct pk_json_list list,
                      unsigned nthreads)
{
    pk_json_open(json, key, '[');
    struct job job = {.json = json, .list = list};
    bool ok = !pk_write_in_order(json->sink, nthreads, pk_nranges(list.count, list.items_per_piece),
                                 put_piece, &job);
    json->has_items = list.count > 0;
    pk_json_close(json, ']');
    return ok;
}
