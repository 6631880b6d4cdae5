#include "analysis/order/partition.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/piles.h"
#include "base/threads.h"

enum {
    SMALL_BLOCK_SIZE = 4,  /* within a block, since the true size may be less than the caller's */
    SMALLEST_SHARE = 4,    /* one in so many */
    NTURNS = 4,            /* toward the direction in which a part is widest */
    MAX_NREGROUPINGS = 10, /* most parts settle sooner */
};

/* A slice has this many points at least, and this many for each axis. */
enum { SMALLEST_SLICE = 2048, POINTS_PER_AXIS = 8 };

/* Keeps an axis that few points have from outweighing all others. */
static const double LEAST_MEAN = 0.03;

/* A stretch of the order. */
struct part {
    size_t start, count;
};

/* What one part makes of an axis. */
struct axis {
    double direction;
    double sum, weight;
    size_t nblocks; /* up to the last one that has this axis */
    float peak;     /* in that block */
};

/* One thread's scratch space. Between two parts, every axis is zero. */
struct worker {
    struct axis *axes;
    PK_VEC(uint32_t) used_axes;
    char keep_neighbours_apart[PK_CACHE_LINE_NBYTES];
};

struct job {
    const struct pk_points *points;
    size_t block_size;
    struct pk_keyed *order; /* each point's index, under a key that sorts the highest score first */
    struct part *parts;     /* those of one depth */
    struct part *halves;    /* two for each part */
    struct worker *workers;
    unsigned nthreads;
};

/* One part in one thread's hands. */
struct cutting {
    const struct pk_points *points;
    struct worker *worker;
    struct pk_keyed *members;
    size_t count, block_size;
    unsigned nthreads;
    struct slice *slices;
    size_t nslices;
};

/*
 * The first cuts have few parts, so threads share a large part by slices. Each has sums of its own,
 * which are added in order. Slices do not depend on the threads, and so neither does the rounding.
 */
struct slice {
    struct cutting points; /* with the part's own scratch space, if it is the only slice */
    struct worker scratch;
    double cost;
};

struct pass {
    const struct cutting *part;
    double mean, sign;
};

struct point {
    const struct pk_coordinate *first, *end;
};

/* For a loop over the members, whose coordinates lie all over memory. */
static inline struct point point_at(const struct cutting *c, size_t i)
{
    enum { LOOKAHEAD = 6 };
    const size_t *starts = c->points->starts;
    if (i + 2 * LOOKAHEAD < c->count) {
        __builtin_prefetch(&starts[c->members[i + 2 * LOOKAHEAD].number]);
        __builtin_prefetch(c->points->coordinates + starts[c->members[i + LOOKAHEAD].number]);
    }
    starts += c->members[i].number;
    return (struct point){c->points->coordinates + starts[0], c->points->coordinates + starts[1]};
}

static struct axis *used_axis(const struct cutting *c, size_t i)
{
    return &c->worker->axes[c->worker->used_axes.items[i]];
}

/* The bits of a negative double already fall as it rises. This turns the others round. */
static uint64_t flip_unless_negative(uint64_t bits)
{
    return bits >> 63 ? bits : bits ^ (UINT64_MAX >> 1);
}

static void set_score(struct pk_keyed *member, double score)
{
    member->key = flip_unless_negative(pk_load_host64(&score));
}

static double score_of(const struct pk_keyed *member)
{
    uint64_t bits = flip_unless_negative(member->key);
    double score;
    memcpy(&score, &bits, sizeof score);
    return score;
}

static double mean_score(const struct cutting *c)
{
    double sum = 0;
    for (size_t i = 0; i < c->count; i++)
        sum += score_of(&c->members[i]);
    return sum / (double)c->count;
}

static bool add_to_axis(struct worker *w, uint32_t axis, double value)
{
    if (w->axes[axis].sum == 0 && !PK_VEC_PUSH(&w->used_axes, axis))
        return false;
    w->axes[axis].sum += value;
    return true;
}

static struct pk_error *sum_slice(void *context, unsigned thread, size_t item)
{
    (void)thread;
    const struct cutting *c = &((const struct pass *)context)->part->slices[item].points;
    for (size_t i = 0; i < c->count; i++)
        for (struct point p = point_at(c, i); p.first < p.end; p.first++)
            if (!add_to_axis(c->worker, p.first->axis, p.first->value))
                return pk_error_nomem();
    return NULL;
}

/* A rare axis weighs more, because a cut can keep it out of one side altogether. */
static bool weigh_axes(const struct cutting *c)
{
    bool ok = !pk_for_each(c->nthreads, c->nslices, sum_slice, &(struct pass){.part = c});
    for (size_t i = 0; c->nslices > 1 && i < c->nslices; i++) {
        const struct worker *w = &c->slices[i].scratch;
        for (size_t j = 0; ok && j < w->used_axes.count; j++)
            ok = add_to_axis(c->worker, w->used_axes.items[j], w->axes[w->used_axes.items[j]].sum);
    }
    for (size_t i = 0; i < c->worker->used_axes.count; i++)
        used_axis(c, i)->weight = 1 / (used_axis(c, i)->sum / (double)c->count + LEAST_MEAN);
    return ok;
}

static struct pk_error *price_slice(void *context, unsigned thread, size_t item)
{
    (void)thread;
    const struct cutting *part = ((const struct pass *)context)->part;
    const struct cutting *c = &part->slices[item].points;
    struct axis *axes = c->worker->axes;
    for (size_t i = 0; i < part->worker->used_axes.count; i++)
        axes[part->worker->used_axes.items[i]].nblocks = 0;
    double cost = 0;
    for (size_t i = 0; i < c->count; i++) {
        size_t nblocks = i / c->block_size + 1;
        for (struct point p = point_at(c, i); p.first < p.end; p.first++) {
            struct axis *axis = &axes[p.first->axis];
            float before = axis->peak * (float)(axis->nblocks == nblocks);
            axis->peak = PK_MAX(before, p.first->value);
            axis->nblocks = nblocks;
            cost += axis->peak - before;
        }
    }
    part->slices[item].cost = cost;
    return NULL;
}

static double cost_of_blocks(const struct cutting *c)
{
    pk_for_each(c->nthreads, c->nslices, price_slice, &(struct pass){.part = c});
    double cost = 0;
    for (size_t i = 0; i < c->nslices; i++)
        cost += c->slices[i].cost;
    return cost;
}

static struct pk_error *pull_axes(void *context, unsigned thread, size_t item)
{
    (void)thread;
    const struct pass *pass = context;
    const struct cutting *c = &pass->part->slices[item].points;
    struct axis *axes = c->worker->axes;
    for (size_t i = 0; i < pass->part->worker->used_axes.count; i++)
        axes[pass->part->worker->used_axes.items[i]].direction = 0;
    for (size_t i = 0; i < c->count; i++) {
        double pull = score_of(&c->members[i]) - pass->mean;
        for (struct point p = point_at(c, i); p.first < p.end; p.first++)
            axes[p.first->axis].direction += pull * p.first->value;
    }
    return NULL;
}

static struct pk_error *score_points(void *context, unsigned thread, size_t item)
{
    (void)thread;
    const struct pass *pass = context;
    const struct cutting *c = &pass->part->slices[item].points;
    const struct axis *axes = pass->part->worker->axes;
    for (size_t i = 0; i < c->count; i++) {
        double score = 0;
        for (struct point p = point_at(c, i); p.first < p.end; p.first++)
            score += axes[p.first->axis].direction * p.first->value;
        set_score(&c->members[i], pass->sign * score);
    }
    return NULL;
}

/* Finds the direction from the points with low scores to those with high ones, and scores every
 * point by how far along it lies. */
static void turn(const struct cutting *c)
{
    struct pass pass = {.part = c, .mean = mean_score(c)};
    pk_for_each(c->nthreads, c->nslices, pull_axes, &pass);
    double sum = 0;
    for (size_t i = 0; i < c->worker->used_axes.count; i++) {
        uint32_t axis = c->worker->used_axes.items[i];
        double direction = 0;
        for (size_t j = 0; j < c->nslices; j++)
            direction += c->slices[j].points.worker->axes[axis].direction;
        sum += direction;
        used_axis(c, i)->direction = direction * used_axis(c, i)->weight;
    }
    pass.sign = sum < 0 ? -1 : 1;
    pk_for_each(c->nthreads, c->nslices, score_points, &pass);
}

/* The border between blocks that leaves the sorted scores least spread within its two sides. */
static size_t best_cut(const struct cutting *c)
{
    size_t margin = c->count / SMALLEST_SHARE;
    size_t cut = c->block_size;
    double mean = mean_score(c);
    double excess = 0;
    double best_gain = -1;
    for (size_t i = 1; i < c->count - margin; i++) {
        excess += score_of(&c->members[i - 1]) - mean;
        if (i < margin || i % c->block_size)
            continue;
        double gain = excess * excess / ((double)i * (double)(c->count - i));
        if (gain > best_gain) {
            best_gain = gain;
            cut = i;
        }
    }
    return cut;
}

static bool line_up_as_given(const struct cutting *c)
{
    for (size_t i = 0; i < c->count; i++)
        c->members[i].key = c->members[i].number;
    bool ok = pk_sort_keyed_on(c->nthreads, c->members, c->count);
    for (size_t i = 0; i < c->count; i++)
        set_score(&c->members[i], -(double)i);
    return ok;
}

/* Power iteration finds two rough groups, and 2-means sharpens them. */
static bool line_up_by_group(const struct cutting *c)
{
    for (int i = 0; i < NTURNS; i++)
        turn(c);
    uint64_t last_group = 0;
    for (int round = 0; pk_sort_keyed_on(c->nthreads, c->members, c->count); round++) {
        size_t cut = best_cut(c);
        uint64_t group = 0; /* a hash of who is in the first one */
        for (size_t i = 0; i < cut; i++)
            group += pk_scramble(c->members[i].number + 1);
        if (round == MAX_NREGROUPINGS || group == last_group)
            return true;
        last_group = group;
        for (size_t i = 0; i < c->count; i++)
            set_score(&c->members[i], i < cut);
        turn(c);
    }
    return false;
}

static bool line_up(const struct cutting *c)
{
    if (!line_up_as_given(c) || !weigh_axes(c))
        return false;
    double cost_as_given = cost_of_blocks(c);
    return line_up_by_group(c) && (cost_of_blocks(c) < cost_as_given || line_up_as_given(c));
}

/* Each has whole blocks. */
static bool line_up_by_slices(const struct cutting *c, size_t length)
{
    size_t nslices = pk_nranges(c->count, length);
    struct slice *slices = calloc(nslices, sizeof *slices);
    bool ok = slices != NULL;
    for (size_t i = 0; ok && i < nslices; i++) {
        slices[i].points = (struct cutting){.points = c->points,
                                            .worker = &slices[i].scratch,
                                            .members = c->members + i * length,
                                            .count = PK_MIN(length, c->count - i * length),
                                            .block_size = c->block_size};
        slices[i].scratch.axes = calloc(c->points->naxes + 2, sizeof(struct axis)); /* with a gap */
        ok = slices[i].scratch.axes != NULL;
    }
    struct cutting sliced = *c;
    sliced.slices = slices;
    sliced.nslices = nslices;
    ok = ok && line_up(&sliced);
    for (size_t i = 0; slices && i < nslices; i++) {
        free(slices[i].scratch.axes);
        free(slices[i].scratch.used_axes.items);
    }
    free(slices);
    return ok;
}

/* Returns where it cut the part, or 0 if memory runs out. */
static size_t cut_once(const struct job *job, unsigned thread, struct part part)
{
    bool is_shared = part.count * job->nthreads * 2 > job->points->count;
    struct slice whole;
    const struct cutting c = {.points = job->points,
                              .worker = &job->workers[thread],
                              .members = job->order + part.start,
                              .count = part.count,
                              .block_size =
                                  part.count > job->block_size ? job->block_size : SMALL_BLOCK_SIZE,
                              .nthreads = is_shared ? job->nthreads : 1,
                              .slices = &whole,
                              .nslices = 1};
    whole.points = c;
    size_t length =
        pk_nranges(PK_MAX(SMALLEST_SLICE, POINTS_PER_AXIS * job->points->naxes), c.block_size) *
        c.block_size;
    if (!(part.count > length ? line_up_by_slices(&c, length) : line_up(&c)))
        return 0;
    for (size_t i = 0; i < c.worker->used_axes.count; i++)
        *used_axis(&c, i) = (struct axis){0};
    c.worker->used_axes.count = 0;
    return best_cut(&c);
}

static bool cut_wholly(const struct job *job, unsigned thread, struct part part)
{
    if (part.count <= SMALL_BLOCK_SIZE)
        return true;
    size_t cut = cut_once(job, thread, part);
    return cut && cut_wholly(job, thread, (struct part){part.start, cut}) &&
           cut_wholly(job, thread, (struct part){part.start + cut, part.count - cut});
}

/* A thread finishes a small part while its points are in the cache. */
static struct pk_error *cut_part(void *context, unsigned thread, size_t item)
{
    enum { PARTS_PER_THREAD = 32 };
    const struct job *job = context;
    struct part part = job->parts[item];
    if (part.count * job->nthreads * PARTS_PER_THREAD < job->points->count) {
        job->halves[2 * item] = job->halves[2 * item + 1] = (struct part){0};
        return cut_wholly(job, thread, part) ? NULL : pk_error_nomem();
    }
    size_t cut = cut_once(job, thread, part);
    job->halves[2 * item] = (struct part){part.start, cut};
    job->halves[2 * item + 1] = (struct part){part.start + cut, part.count - cut};
    return cut ? NULL : pk_error_nomem();
}

/* A part's cut depends on nothing outside it, so threads may take the parts in any order. */
static struct pk_error *cut_all(struct job *job)
{
    struct pk_error *err = NULL;
    job->halves[0] = (struct part){0, job->points->count};
    for (size_t nhalves = 1; nhalves && !err;) {
        size_t nparts = 0;
        for (size_t i = 0; i < nhalves; i++)
            if (job->halves[i].count > SMALL_BLOCK_SIZE)
                job->parts[nparts++] = job->halves[i];
        err = nparts ? pk_for_each(job->nthreads, nparts, cut_part, job) : NULL;
        nhalves = 2 * nparts;
    }
    return err;
}

struct pk_error *pk_partition(const struct pk_points *points, size_t block_size, unsigned nthreads,
                              size_t *order)
{
    struct pk_arena arena = {0};
    size_t max_nparts = points->count / SMALL_BLOCK_SIZE + 1;
    struct job job = {.points = points,
                      .block_size = block_size,
                      .order = pk_arena_array(&arena, points->count, sizeof *job.order),
                      .parts = pk_arena_array(&arena, max_nparts, sizeof *job.parts),
                      .halves = pk_arena_array(&arena, 2 * max_nparts, sizeof *job.halves),
                      .workers = pk_arena_zeros(&arena, nthreads, sizeof *job.workers),
                      .nthreads = nthreads};
    bool ok = job.order && job.parts && job.halves && job.workers;
    for (unsigned i = 0; ok && i < nthreads; i++) {
        job.workers[i].axes = pk_arena_zeros(&arena, points->naxes, sizeof(struct axis));
        ok = job.workers[i].axes && pk_arena_alloc(&arena, PK_CACHE_LINE_NBYTES); /* as a gap */
    }
    for (size_t i = 0; ok && i < points->count; i++)
        job.order[i].number = i;
    struct pk_error *err = ok ? cut_all(&job) : pk_error_nomem();
    for (size_t i = 0; ok && i < points->count; i++)
        order[i] = (size_t)job.order[i].number;
    for (unsigned i = 0; job.workers && i < nthreads; i++)
        free(job.workers[i].used_axes.items);
    pk_arena_free(&arena);
    return err;
}
