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

void pk_gather_piece(struct pk_piece_nodes *piece, const struct pk_sample_order *order,
                     struct pk_range range, bool with_inlinees)
{
    const struct pk_keyed *end = order->hottest + order->contexts.count;
    const struct pk_keyed *next =
        order->hottest + pk_count_below(order->hottest, order->contexts.count, range.start + 1) - 1;
    piece->count = 0;
    for (; next < end && next->key < range.end; next++) {
        const uint32_t *first = &order->firsts[next->number];
        size_t nnodes = with_inlinees ? first[1] - first[0] : 1;
        size_t start = (size_t)next->key;
        for (size_t i = PK_MAX(start, range.start); i < PK_MIN(start + nnodes, range.end); i++) {
            piece->nodes[piece->count] = order->nodes.items[*first + (i - start)];
            piece->contexts[piece->count++] = i == start ? (size_t)next->number : PK_NOT_A_CONTEXT;
        }
    }
}
