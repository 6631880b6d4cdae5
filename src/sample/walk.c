/*
 * walk.c - work sharing by halving stacks.
 *
 * A task is a stack of visits. While the queue of tasks is short, a thread gives away the bottom
 * half of its stack, which it would have come to last. So the new task's output belongs right after
 * that of the task that it came from, and a linked list keeps that order.
 */
#include "sample/walk.h"

#include "base/threads.h"

enum { VISITS_PER_OFFER = 32, FIRST_TASKS_PER_THREAD = 4, LOOKAHEAD = 4, QUEUE_LENGTH = 16 };

struct task {
    struct pk_walker walk;
    struct task *next_in_order, *next_in_queue;
    size_t offset; /* of its output in the whole */
};

struct job {
    pk_visitor *visitor;
    void *context;
    unsigned nthreads;
    bool keeps_order;
    struct pk_mutex lock;
    struct task *queue, **queue_end;
    size_t nunfinished;
    atomic_size_t nqueued;
    atomic_bool has_failed;
};

/* Nodes lie all over memory. This prefetches the next few, and the arrays of the one after next. */
static inline void prefetch_nodes(struct pk_visit visit)
{
    pk_prefetch(visit.node, sizeof *visit.node);
    if (visit.other)
        pk_prefetch(visit.other, sizeof *visit.node);
}

static inline void prefetch_arrays(const struct pk_node *node)
{
    if (!node)
        return;
    pk_prefetch(node->samples.body.items,
                PK_MIN(node->samples.body.count, 8) * sizeof(struct pk_count));
    const struct pk_children *children =
        node->callees.count ? &node->callees : &node->samples.inlinees;
    __builtin_prefetch(children->count ? (const void *)children->items : node);
}

static inline bool make_visit(const struct job *job, struct pk_walker *walk, struct pk_visit visit)
{
    size_t first = walk->stack.count;
    if (!job->visitor(job->context, walk, visit))
        return false;
    struct pk_visit *stack = walk->stack.items;
    for (size_t low = first, high = walk->stack.count; low + 1 < high; low++, high--) {
        struct pk_visit swapped = stack[low];
        stack[low] = stack[high - 1];
        stack[high - 1] = swapped;
    }

    return true;
}

/* Queues a task with these visits, which the giver is to drop. */
static bool give_away(struct job *job, struct task *giver, const struct pk_visit *visits,
                      size_t count)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return false;
    *task = (struct task){.walk.out = PK_MEMORY_SINK, .next_in_order = giver->next_in_order};
    giver->next_in_order = task;
    if (!PK_VEC_APPEND(&task->walk.stack, visits, count))
        return false;
    pk_mutex_lock(&job->lock);
    *(job->queue ? job->queue_end : &job->queue) = task;
    job->queue_end = &task->next_in_queue;
    job->nqueued++;
    job->nunfinished++;
    pk_mutex_announce(&job->lock);
    pk_mutex_unlock(&job->lock);
    return true;
}

static bool offer_half(struct job *job, struct task *task, struct pk_walker *walk)
{
    size_t half = walk->stack.count / 2;
    if (!half || job->nthreads == 1 || job->nqueued > job->nthreads / 2)
        return true;
    if (!give_away(job, task, walk->stack.items, half))
        return false;
    walk->stack.count -= half;
    memmove(walk->stack.items, walk->stack.items + half,
            walk->stack.count * sizeof *walk->stack.items);
    return true;
}

/* Nodes lie all over memory, and only those near the top of the stack are sure to come soon. */
static bool visit_in_order(struct job *job, struct task *task, struct pk_walker *walk)
{
    for (size_t nvisits = 1; walk->stack.count; nvisits++) {
        size_t nwaiting = --walk->stack.count;
        if (!make_visit(job, walk, walk->stack.items[nwaiting]))
            return false;
        const struct pk_visit *end = walk->stack.items + walk->stack.count;
        for (size_t i = walk->stack.count > nwaiting ? 1 : LOOKAHEAD;
             i <= LOOKAHEAD && i <= walk->stack.count; i++)
            prefetch_nodes(*(end - i));
        if (nvisits % VISITS_PER_OFFER == 0 && !offer_half(job, task, walk))
            return false;
    }
    return true;
}

/* Visits pass through a short queue, which gives first their nodes and then the arrays time to
 * load. */
static bool visit_in_any_order(struct job *job, struct task *task, struct pk_walker *walk)
{
    struct pk_visit queue[QUEUE_LENGTH];
    for (size_t next = 0, end = 0; next < end || walk->stack.count;) {
        for (; end - next < QUEUE_LENGTH && walk->stack.count; end++) {
            queue[end % QUEUE_LENGTH] = walk->stack.items[--walk->stack.count];
            prefetch_nodes(queue[end % QUEUE_LENGTH]);
        }
        if (end - next > QUEUE_LENGTH / 2)
            prefetch_arrays(queue[(next + QUEUE_LENGTH / 2) % QUEUE_LENGTH].node);
        if (!make_visit(job, walk, queue[next++ % QUEUE_LENGTH]))
            return false;
        if (next % VISITS_PER_OFFER == 0 && !offer_half(job, task, walk))
            return false;
    }
    return true;
}

/* It works on a copy, since tasks share cache lines. */
static void run_task(struct job *job, struct task *task, unsigned thread)
{
    struct pk_walker walk = task->walk;
    walk.thread = thread;
    bool ok =
        job->keeps_order ? visit_in_order(job, task, &walk) : visit_in_any_order(job, task, &walk);
    if (!ok || walk.out.errnum)
        job->has_failed = true;
    free(walk.stack.items);
    task->walk = (struct pk_walker){.out = walk.out};
}

static void run_tasks(void *context, unsigned thread)
{
    struct job *job = context;
    pk_mutex_lock(&job->lock);
    while (job->nunfinished) {
        struct task *task = job->queue;
        if (!task) {
            pk_mutex_wait(&job->lock);
            continue;
        }
        job->queue = task->next_in_queue;
        job->nqueued--;
        pk_mutex_unlock(&job->lock);
        run_task(job, task, thread);
        pk_mutex_lock(&job->lock);
        if (!--job->nunfinished)
            pk_mutex_announce(&job->lock);
    }
    pk_mutex_unlock(&job->lock);
}

/* Halving alone would be slow to reach every thread, so the first stack is cut up at once. */
static void share_out(struct job *job, struct task *first)
{
    size_t count = first->walk.stack.count;
    size_t length = count / ((size_t)job->nthreads * FIRST_TASKS_PER_THREAD) + 1;
    pk_mutex_init(&job->lock);
    for (size_t start = 0; start < count && !job->has_failed; start += length)
        job->has_failed =
            !give_away(job, first, first->walk.stack.items + start, PK_MIN(length, count - start));
    free(first->walk.stack.items);
    first->walk.stack.items = NULL;
    pk_run_threads(job->nthreads, run_tasks, job);
    pk_mutex_free(&job->lock);
}

struct joining {
    PK_VEC(struct task *) tasks;
    uint8_t *bytes;
};

static struct pk_error *copy_output(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct joining *joining = context;
    struct task *task = joining->tasks.items[index];
    memcpy(joining->bytes + task->offset, task->walk.out.buffer, task->walk.out.used);
    pk_sink_free(&task->walk.out);
    return NULL;
}

/* Appends the outputs of the other tasks to that of the first. */
static bool join_outputs(struct task *first, unsigned nthreads)
{
    struct pk_sink *out = &first->walk.out;
    struct joining joining = {0};
    size_t nbytes = out->used;
    bool ok = true;
    for (struct task *task = first->next_in_order; ok && task; task = task->next_in_order) {
        task->offset = nbytes;
        nbytes += task->walk.out.used;
        ok = !task->walk.out.used || PK_VEC_PUSH(&joining.tasks, task);
    }
    if (ok && joining.tasks.count) {
        joining.bytes = realloc(out->buffer, nbytes);
        ok = joining.bytes != NULL;
    }
    if (joining.bytes) {
        out->buffer = joining.bytes;
        out->used = out->capacity = nbytes;
        pk_for_each(nthreads, joining.tasks.count, copy_output, &joining);
    }
    free((void *)joining.tasks.items);
    return ok;
}

static bool run_job(struct job *job, struct pk_visit top, struct pk_sink *out)
{
    struct task first = {.walk.out = PK_MEMORY_SINK};
    job->has_failed = !make_visit(job, &first.walk, top) || first.walk.out.errnum;
    if (job->nthreads > 1)
        share_out(job, &first);
    else
        run_task(job, &first, 0);
    bool ok = !job->has_failed && join_outputs(&first, job->nthreads);
    for (struct task *task = first.next_in_order, *next; task; task = next) {
        next = task->next_in_order;
        pk_sink_free(&task->walk.out);
        free(task);
    }
    if (out)
        *out = first.walk.out;
    else
        pk_sink_free(&first.walk.out);
    return ok;
}

bool pk_walk_tree(unsigned nthreads, struct pk_visit top, pk_visitor *visitor, void *context,
                  struct pk_sink *out)
{
    return run_job(
        &(struct job){
            .visitor = visitor, .context = context, .nthreads = nthreads, .keeps_order = true},
        top, out);
}

bool pk_walk_in_any_order(unsigned nthreads, struct pk_visit top, pk_visitor *visitor,
                          void *context, struct pk_sink *out)
{
    return run_job(&(struct job){.visitor = visitor, .context = context, .nthreads = nthreads}, top,
                   out);
}

bool pk_walk_and_list(unsigned nthreads, struct pk_node *top, pk_visitor *visitor, void *context,
                      pk_node_list *nodes)
{
    struct pk_sink out;
    bool ok = pk_walk_tree(nthreads, (struct pk_visit){.node = top}, visitor, context, &out);
    void *items = out.buffer;
    *nodes = (pk_node_list){.items = (struct pk_node **)items,
                            .count = out.used / sizeof(void *),
                            .capacity = out.capacity / sizeof(void *)};
    return ok;
}

static bool list_if_sampled(void *context, struct pk_walker *walk, struct pk_visit visit)
{
    (void)context;
    if (visit.node->samples.exist)
        pk_list_node(walk, visit.node);
    return pk_visit_children(walk, &visit.node->callees);
}

bool pk_list_contexts_on(unsigned nthreads, struct pk_node *root, pk_node_list *contexts)
{
    return pk_walk_and_list(nthreads, root, list_if_sampled, NULL, contexts);
}

struct thread_blocks {
    struct pk_blocks blocks;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

static bool gather_blocks(void *threads, struct pk_walker *walk, struct pk_visit visit)
{
    pk_gather_blocks(&((struct thread_blocks *)threads)[walk->thread].blocks, &visit.node->samples,
                     0);
    return pk_visit_children(walk, &visit.node->callees);
}

bool pk_sum_blocks_on(unsigned nthreads, struct pk_node *root, uint64_t *sum)
{
    struct thread_blocks *threads = calloc(nthreads, sizeof *threads);
    bool ok = threads && pk_walk_in_any_order(nthreads, (struct pk_visit){.node = root},
                                              gather_blocks, threads, NULL);
    *sum = 0;
    for (size_t i = 0; ok && i < nthreads; i++)
        *sum = pk_saturating_sum(*sum, threads[i].blocks.sum);
    free(threads);
    return ok;
}
