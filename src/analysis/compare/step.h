/* step.h - walking two sorted sequences in step. An item that one of them lacks is NULL there. */
#ifndef PK_ANALYSIS_COMPARE_STEP_H
#define PK_ANALYSIS_COMPARE_STEP_H

#include "instr/record.h"
#include "sample/tree.h"

struct pk_step {
    const void *items[2];
    size_t nleft[2];
    size_t item_nbytes;
    int (*compare)(const void *, const void *);
    const void *at[2]; /* set by pk_step_on() */
};

static inline bool pk_step_on(struct pk_step *step)
{
    if (!step->nleft[0] && !step->nleft[1])
        return false;
    int order = step->nleft[0] && step->nleft[1] ? step->compare(step->items[0], step->items[1])
                                                 : PK_COMPARE(step->nleft[1], step->nleft[0]);
    for (size_t side = 0; side < 2; side++) {
        step->at[side] = (side ? order >= 0 : order <= 0) ? step->items[side] : NULL;
        if (step->at[side]) {
            step->items[side] = (const char *)step->items[side] + step->item_nbytes;
            step->nleft[side]--;
        }
    }
    return true;
}

static inline int pk_compare_counts(const void *left, const void *right)
{
    const struct pk_count *a = left;
    const struct pk_count *b = right;
    return a->location != b->location ? PK_COMPARE(a->location, b->location)
                                      : PK_COMPARE(a->function, b->function);
}

/* at[] are struct pk_count. */
static inline struct pk_step pk_step_counts(const struct pk_counts *a, const struct pk_counts *b)
{
    return (struct pk_step){
        {a->items, b->items}, {a->count, b->count}, sizeof *a->items, pk_compare_counts};
}

static inline int pk_compare_children(const void *left, const void *right)
{
    const struct pk_node *a = *(struct pk_node *const *)left;
    const struct pk_node *b = *(struct pk_node *const *)right;
    return a->location != b->location ? PK_COMPARE(a->location, b->location)
                                      : PK_COMPARE(a->function, b->function);
}

/* Sorts both first. pk_step_child() gives the nodes. */
static inline struct pk_step pk_step_children(struct pk_children *a, struct pk_children *b)
{
    pk_sort_children(a, pk_compare_children);
    pk_sort_children(b, pk_compare_children);
    return (struct pk_step){{(const void *)a->items, (const void *)b->items},
                            {a->count, b->count},
                            sizeof(void *),
                            pk_compare_children};
}

static inline struct pk_node *pk_step_child(const struct pk_step *step, size_t side)
{
    return step->at[side] ? *(struct pk_node *const *)step->at[side] : NULL;
}

static inline int pk_compare_values(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_value *)a)->value, ((const struct pk_value *)b)->value);
}

/* Sorts both first. at[] are struct pk_value. */
static inline struct pk_step pk_step_values(struct pk_site *a, struct pk_site *b)
{
    pk_site_order_by_value(a);
    pk_site_order_by_value(b);
    return (struct pk_step){
        {a->values, b->values}, {a->count, b->count}, sizeof *a->values, pk_compare_values};
}

#endif
