#include "sample/format/pieces.h"

#include "io/ordered.h"

struct job {
    const struct pk_sample_order *order;
    size_t count, length;
    pk_piece_encoder *encode;
    void *context;
};

static struct pk_error *make_piece(void *context, struct pk_piece *piece)
{
    const struct job *job = context;
    struct pk_sample_order order = pk_order_for_thread(job->order);
    struct pk_range range = {.index = piece->index, .start = piece->index * job->length};
    range.end = PK_MIN(range.start + job->length, job->count);
    job->encode(job->context, &order, &piece->sink, range);
    return pk_end_order_for_thread(&order);
}

void pk_put_in_pieces(struct pk_sink *sink, struct pk_sample_order *order, size_t count,
                      size_t length, pk_piece_encoder *encode, void *context)
{
    struct job job = {
        .order = order, .count = count, .length = length, .encode = encode, .context = context};
    if (pk_write_in_order(sink, order->nthreads, pk_nranges(count, length), make_piece, &job))
        order->out_of_memory = true;
}
