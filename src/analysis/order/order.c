#include "analysis/order/order.h"

#include "analysis/order/partition.h"
#include "base/sort.h"
#include "base/threads.h"

enum { FEWEST_CALLS_WORTH_A_THREAD = 20000 };

/* What a run pays for touching a page at all. Touching it at the very start costs 1 more. */
static const double COST_OF_A_FAULT = 0.5;

struct function {
    uint64_t md5;
    size_t ntraces;         /* that call it */
    uint64_t sum_of_places; /* in those */
    const struct pk_trace *last_trace;
    struct pk_coordinate *next_coordinate;
};

/* The functions of the traces. */
struct census {
    const struct pk_trace *traces;
    size_t ntraces, ncalls, longest_trace;
    struct pk_map by_md5;
    PK_VEC(struct pk_keyed) functions;
    struct pk_arena arena;
};

static struct function *function_for(struct census *census, uint64_t md5)
{
    struct function *function = (struct function *)pk_map_get(&census->by_md5, md5);
    if (function)
        return function;
    function = pk_arena_copy(&census->arena, &(struct function){md5}, 1, sizeof *function);
    bool ok = function && pk_map_add(&census->by_md5, md5, function) &&
              PK_VEC_PUSH(&census->functions, (struct pk_keyed){.pointer = function});
    return ok ? function : NULL;
}

/* A text profile, or static functions of one name, can repeat a function within a trace. */
static bool is_first_call(struct function *function, const struct pk_trace *trace)
{
    bool is_first = function->last_trace != trace;
    function->last_trace = trace;
    return is_first;
}

static double mean_place(const struct function *function)
{
    return (double)function->sum_of_places / (double)function->ntraces;
}

/* Leaves the functions in the order of their mean places. */
static bool take_census(struct census *census)
{
    for (size_t t = 0; t < census->ntraces; t++) {
        const struct pk_trace *trace = &census->traces[t];
        census->longest_trace = PK_MAX(census->longest_trace, trace->md5s.count);
        for (size_t i = 0; i < trace->md5s.count; i++) {
            struct function *function = function_for(census, trace->md5s.items[i]);
            if (!function)
                return false;
            if (is_first_call(function, trace)) {
                function->ntraces++;
                function->sum_of_places += i;
                census->ncalls++;
            }
        }
    }
    for (size_t i = 0; i < census->functions.count; i++) {
        struct pk_keyed *item = &census->functions.items[i];
        double place = mean_place(item->pointer);
        item->key = pk_load_host64(&place); /* these bits rise with the number */
    }
    return pk_sort_keyed(census->functions.items, census->functions.count);
}

static void add_call(struct function *function, size_t trace, double place, size_t length)
{
    *function->next_coordinate++ = (struct pk_coordinate){
        (uint32_t)trace, (float)(COST_OF_A_FAULT + 1 - place / (double)length)};
}

/*
 * One more trace is imagined, which calls every function at its mean place. It stands for the runs
 * that were not recorded, and keeps a few traces from being fitted too closely.
 */
static bool make_points(struct census *census, struct pk_points *points)
{
    size_t count = census->functions.count;
    size_t *starts = pk_arena_zeros(&census->arena, count + 1, sizeof *starts);
    struct pk_coordinate *coordinates =
        pk_arena_array(&census->arena, census->ncalls + count, sizeof *coordinates);
    if (!starts || !coordinates)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct function *function = census->functions.items[i].pointer;
        starts[i + 1] = starts[i] + function->ntraces + 1;
        function->next_coordinate = coordinates + starts[i];
        function->last_trace = NULL;
        add_call(function, census->ntraces, mean_place(function), census->longest_trace);
    }
    for (size_t t = 0; t < census->ntraces; t++) {
        const struct pk_trace *trace = &census->traces[t];
        for (size_t i = 0; i < trace->md5s.count; i++) {
            struct function *function =
                (struct function *)pk_map_slot(&census->by_md5, trace->md5s.items[i])->value;
            if (is_first_call(function, trace))
                add_call(function, t, (double)i, trace->md5s.count);
        }
    }
    *points = (struct pk_points){count, census->ntraces + 1, starts, coordinates};
    return true;
}

static struct pk_error *line_up(struct pk_function_order *order, struct census *census,
                                const struct pk_points *points, unsigned nthreads)
{
    size_t *indices = pk_arena_array(&census->arena, points->count, sizeof *indices);
    order->md5s = pk_arena_array(&order->arena, points->count, sizeof *order->md5s);
    if (!indices || !order->md5s)
        return pk_error_nomem();
    if (!nthreads)
        nthreads =
            (unsigned)PK_MIN(pk_core_count(), 1 + census->ncalls / FEWEST_CALLS_WORTH_A_THREAD);
    struct pk_error *err =
        pk_partition(points, PK_FUNCTIONS_PER_PAGE, PK_MIN(nthreads, PK_MAX_THREADS), indices);
    for (size_t i = 0; !err && i < points->count; i++) {
        const struct function *function = census->functions.items[indices[i]].pointer;
        order->md5s[order->count++] = function->md5;
        if (!pk_map_add(&order->by_md5, function->md5, &order->md5s[i]))
            err = pk_error_nomem();
    }
    return err;
}

struct pk_error *pk_order_functions(struct pk_function_order *order, const struct pk_trace *traces,
                                    size_t ntraces, unsigned nthreads)
{
    struct census census = {traces, ntraces};
    struct pk_points points;
    bool ok = take_census(&census) && make_points(&census, &points);
    struct pk_error *err = ok ? line_up(order, &census, &points, nthreads) : pk_error_nomem();
    pk_map_free(&census.by_md5);
    free(census.functions.items);
    pk_arena_free(&census.arena);
    return err;
}

void pk_function_order_free(struct pk_function_order *order)
{
    pk_map_free(&order->by_md5);
    pk_arena_free(&order->arena);
}

bool pk_page_fault_area(const struct pk_function_order *order, const struct pk_trace *traces,
                        size_t ntraces, uint64_t *area)
{
    const struct pk_trace **last_to_touch =
        calloc(order->count / PK_FUNCTIONS_PER_PAGE + 1, sizeof *last_to_touch);
    if (!last_to_touch)
        return false;
    *area = 0;
    for (size_t t = 0; t < ntraces; t++) {
        uint64_t npages = 0;
        for (size_t i = 0; i < traces[t].md5s.count; i++) {
            const uint64_t *place = pk_map_get(&order->by_md5, traces[t].md5s.items[i]);
            if (!place)
                continue;
            size_t page = (size_t)(place - order->md5s) / PK_FUNCTIONS_PER_PAGE;
            npages += last_to_touch[page] != &traces[t];
            last_to_touch[page] = &traces[t];
            *area += npages;
        }
    }
    free(last_to_touch);
    return true;
}
