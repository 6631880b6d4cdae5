#include "analysis/order/partition.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/sort.h"
#include "base/threads.h"

enum {
    SMALL_BLOCK_SIZE = 4,  /* within a block, since the true size may be less than the caller's */
    SMALLEST_SHARE = 4,    /* one in so many */
    NTURNS = 4,            /* toward the direction in which a part is widest */
    MAX_NREGROUPINGS = 10, /* most parts settle sooner */
};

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
};

/* One part in one thread's hands. */
struct cutting {
    const struct pk_points *points;
    struct worker *worker;
    struct pk_keyed *members;
    size_t count, block_size;
};

struct point {
    const struct pk_coordinate *first, *end;
};

static struct point point_at(const struct cutting *c, size_t i)
{
    const size_t *starts = &c->points->starts[c->members[i].number];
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

/* A rare axis weighs more, because a cut can keep it out of one side altogether. */
static bool weigh_axes(const struct cutting *c)
{
    struct worker *w = c->worker;
    for (size_t i = 0; i < c->count; i++) {
        for (struct point p = point_at(c, i); p.first < p.end; p.first++) {
            if (w->axes[p.first->axis].sum == 0 && !PK_VEC_PUSH(&w->used_axes, p.first->axis))
                return false;
            w->axes[p.first->axis].sum += p.first->value;
        }
    }
    for (size_t i = 0; i < w->used_axes.count; i++)
        used_axis(c, i)->weight = 1 / (used_axis(c, i)->sum / (double)c->count + LEAST_MEAN);
    return true;
}

static double cost_of_blocks(const struct cutting *c)
{
    for (size_t i = 0; i < c->worker->used_axes.count; i++)
        used_axis(c, i)->nblocks = 0;
    double cost = 0;
    for (size_t i = 0; i < c->count; i++) {
        size_t nblocks = i / c->block_size + 1;
        for (struct point p = point_at(c, i); p.first < p.end; p.first++) {
            struct axis *axis = &c->worker->axes[p.first->axis];
            float before = axis->peak * (float)(axis->nblocks == nblocks);
            axis->peak = PK_MAX(before, p.first->value);
            axis->nblocks = nblocks;
            cost += axis->peak - before;
        }
    }
    return cost;
}

/* Finds the direction from the points with low scores to those with high ones, and scores every
 * point by how far along it lies. */
static void turn(const struct cutting *c)
{
    struct axis *axes = c->worker->axes;
    size_t naxes = c->worker->used_axes.count;
    for (size_t i = 0; i < naxes; i++)
        used_axis(c, i)->direction = 0;
    double mean = mean_score(c);
    for (size_t i = 0; i < c->count; i++) {
        double pull = score_of(&c->members[i]) - mean;
        for (struct point p = point_at(c, i); p.first < p.end; p.first++)
            axes[p.first->axis].direction += pull * p.first->value;
    }
    double sum = 0;
    for (size_t i = 0; i < naxes; i++) {
        sum += used_axis(c, i)->direction;
        used_axis(c, i)->direction *= used_axis(c, i)->weight;
    }
    for (size_t i = 0; i < c->count; i++) {
        double score = 0;
        for (struct point p = point_at(c, i); p.first < p.end; p.first++)
            score += axes[p.first->axis].direction * p.first->value;
        set_score(&c->members[i], sum < 0 ? -score : score);
    }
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
    bool ok = pk_sort_keyed(c->members, c->count);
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
    for (int round = 0; pk_sort_keyed(c->members, c->count); round++) {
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

static struct pk_error *cut_part(void *context, unsigned thread, size_t item)
{
    struct job *job = context;
    struct part part = job->parts[item];
    const struct cutting c = {job->points, &job->workers[thread], job->order + part.start,
                              part.count,
                              part.count > job->block_size ? job->block_size : SMALL_BLOCK_SIZE};
    if (!line_up(&c))
        return pk_error_nomem();
    for (size_t i = 0; i < c.worker->used_axes.count; i++)
        *used_axis(&c, i) = (struct axis){0};
    c.worker->used_axes.count = 0;
    size_t cut = best_cut(&c);
    job->halves[2 * item] = (struct part){part.start, cut};
    job->halves[2 * item + 1] = (struct part){part.start + cut, part.count - cut};
    return NULL;
}

/* A part's cut depends on nothing outside it, so threads may take the parts in any order. */
static struct pk_error *cut_all(struct job *job, unsigned nthreads)
{
    struct pk_error *err = NULL;
    job->halves[0] = (struct part){0, job->points->count};
    for (size_t nhalves = 1; nhalves && !err;) {
        size_t nparts = 0;
        for (size_t i = 0; i < nhalves; i++)
            if (job->halves[i].count > SMALL_BLOCK_SIZE)
                job->parts[nparts++] = job->halves[i];
        err = nparts ? pk_for_each(nthreads, nparts, cut_part, job) : NULL;
        nhalves = 2 * nparts;
    }
    return err;
}

struct pk_error *pk_partition(const struct pk_points *points, size_t block_size, unsigned nthreads,
                              size_t *order)
{
    struct pk_arena arena = {0};
    size_t max_nparts = points->count / SMALL_BLOCK_SIZE + 1;
    struct job job = {points,
                      block_size,
                      pk_arena_array(&arena, points->count, sizeof *job.order),
                      pk_arena_array(&arena, max_nparts, sizeof *job.parts),
                      pk_arena_array(&arena, 2 * max_nparts, sizeof *job.halves),
                      pk_arena_zeros(&arena, nthreads, sizeof *job.workers)};
    bool ok = job.order && job.parts && job.halves && job.workers;
    for (unsigned i = 0; ok && i < nthreads; i++) {
        job.workers[i].axes = pk_arena_zeros(&arena, points->naxes, sizeof(struct axis));
        ok = job.workers[i].axes && pk_arena_alloc(&arena, PK_CACHE_LINE_NBYTES); /* as a gap */
    }
    for (size_t i = 0; ok && i < points->count; i++)
        job.order[i].number = i;
    struct pk_error *err = ok ? cut_all(&job, nthreads) : pk_error_nomem();
    for (size_t i = 0; ok && i < points->count; i++)
        order[i] = (size_t)job.order[i].number;
    for (unsigned i = 0; job.workers && i < nthreads; i++)
        free(job.workers[i].used_axes.items);
    pk_arena_free(&arena);
    return err;
}
