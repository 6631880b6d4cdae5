#include "gen/perf/queue.h"

struct pk_waiting_block {
    struct pk_block block;
    uint64_t round; /* of its last sample */
    struct pk_waiting_block *next;
};

_Static_assert(PK_BLOCK_NBYTES > 3 * UINT16_MAX, "a label and two records fit in a new block");

/* NULL if memory runs out. */
static struct pk_waiting_block *block_with_room(struct pk_sample_queue *queue, size_t nbytes)
{
    struct pk_waiting_block *last = queue->last;
    if (last && last->block.path == queue->path &&
        last->block.bytes.count + nbytes <= PK_BLOCK_NBYTES)
        return last;
    struct pk_waiting_block *added = calloc(1, sizeof *added);
    if (!added || !PK_VEC_RESERVE(&added->block.bytes, PK_BLOCK_NBYTES)) {
        free(added);
        return NULL;
    }
    added->block.path = queue->path;
    *(last ? &last->next : &queue->first) = added;
    queue->nblocks++;
    return queue->last = added;
}

bool pk_enqueue_sample(struct pk_sample_queue *queue, const struct pk_sample_label *label,
                       const void *body, const void *deferred_frames)
{
    size_t frames_nbytes = label->ndeferred_frames * sizeof(uint64_t);
    struct pk_waiting_block *waiting =
        block_with_room(queue, sizeof *label + label->nbytes + frames_nbytes);
    if (!waiting)
        return false;
    waiting->round = queue->nrounds;
    char *end = waiting->block.bytes.items + waiting->block.bytes.count;
    memcpy(end, label, sizeof *label);
    memcpy(end + sizeof *label, body, label->nbytes);
    if (frames_nbytes)
        memcpy(end + sizeof *label + label->nbytes, deferred_frames, frames_nbytes);
    waiting->block.bytes.count += sizeof *label + label->nbytes + frames_nbytes;
    return true;
}

bool pk_first_block_has_waited(const struct pk_sample_queue *queue)
{
    return queue->nrounds >= queue->first->round + 2;
}

void pk_dequeue_block(struct pk_sample_queue *queue, struct pk_block *block)
{
    struct pk_waiting_block *first = queue->first;
    free(block->bytes.items);
    *block = first->block;
    queue->first = first->next;
    queue->last = queue->first ? queue->last : NULL;
    queue->nblocks--;
    free(first);
}

void pk_sample_queue_free(struct pk_sample_queue *queue)
{
    struct pk_block block = {0};
    while (queue->first)
        pk_dequeue_block(queue, &block);
    free(block.bytes.items);
}

struct pk_error *pk_parse_whole_sample(const struct pk_block *block,
                                       const struct pk_sample_label *label, const char *body,
                                       struct pk_perf_sample *sample)
{
    struct pk_file window;
    struct pk_cursor c = pk_data_cursor(&window, block->path, body, label->nbytes, label->offset);
    pk_parse_stack_and_branches(label->event, &c, sample, body + label->nbytes,
                                label->ndeferred_frames);
    if (label->lacks_stack)
        sample->nframes = 0;
    return c.err;
}
