/*
 * queue.h - the samples of perf.data that have been read, and not yet handed to a thread.
 *
 * perf empties each core's buffer in turn, so a sample may come before the mapping that it needs,
 * though by no more than two such rounds. Blocks of samples wait here for that long.
 */
#ifndef PK_GEN_PERF_QUEUE_H
#define PK_GEN_PERF_QUEUE_H

#include "gen/perf/events.h"
#include "gen/perf/recording.h"

/* In a block, this comes before the body of each sample, which its deferred frames follow. */
struct pk_sample_label {
    struct pk_event *event;
    uint64_t offset, number; /* of its record */
    uint16_t nbytes, ndeferred_frames;
    bool lacks_stack; /* it was deferred, and never came */
};

/* A zeroed struct is empty. */
struct pk_sample_queue {
    struct pk_waiting_block *first, *last;
    size_t nblocks;
    const char *path; /* of the file that is being read */
    uint64_t nrounds;
};

/* False if memory runs out. */
PK_MUST_USE bool pk_enqueue_sample(struct pk_sample_queue *queue,
                                   const struct pk_sample_label *label, const void *body,
                                   const void *deferred_frames);

/* These two need a block in the queue. The second frees the block's former bytes. */
bool pk_first_block_has_waited(const struct pk_sample_queue *queue);
void pk_dequeue_block(struct pk_sample_queue *queue, struct pk_block *block);

void pk_sample_queue_free(struct pk_sample_queue *queue);

/* Reads the label at *pos, and moves that past the sample. Returns the sample's body. */
static inline const char *pk_next_sample(const struct pk_block *block, size_t *pos,
                                         struct pk_sample_label *label)
{
    const char *start = block->bytes.items + *pos;
    memcpy(label, start, sizeof *label);
    *pos += sizeof *label + label->nbytes + label->ndeferred_frames * sizeof(uint64_t);
    return start + sizeof *label;
}

/* The slow half of pk_parse_queued_sample(), for stacks, branch records and faults. */
struct pk_error *pk_parse_whole_sample(const struct pk_block *block,
                                       const struct pk_sample_label *label, const char *body,
                                       struct pk_perf_sample *sample);

/* Leaves origin->pid alone if the sample has none. Without a time, its number serves as one. */
static inline struct pk_error *pk_parse_queued_sample(const struct pk_block *block,
                                                      const struct pk_sample_label *label,
                                                      const char *body,
                                                      struct pk_perf_sample *sample,
                                                      struct pk_sample_origin *origin)
{
    const struct pk_event *event = label->event;
    bool has_origin = label->nbytes >= event->origin_nbytes;
    origin->time = label->number;
    if (has_origin)
        pk_parse_origin(event, body, sample, origin);
    if (!has_origin || event->content >= PK_CONTENT_BRANCHES)
        return pk_parse_whole_sample(block, label, body, sample);
    if (event->registers && label->nbytes > event->origin_nbytes)
        pk_parse_stack_top(event, body, label->nbytes, sample);
    return NULL;
}

#endif
