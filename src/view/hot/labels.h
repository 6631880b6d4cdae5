/*
 * labels.h - the names that people see, in three lengths, with no two functions alike.
 *
 * Shortening drops what tells overloads and instances apart. So functions whose short names are
 * the same each get a hint: the first words in which their template arguments differ, as in
 * "vector::push_back [int]", and an overload its parameters. Some differ in nothing that is
 * demangled, such as static functions from two files. Their whole names get a tag too, or the
 * exports would add them up.
 */
#ifndef PK_VIEW_HOT_LABELS_H
#define PK_VIEW_HOT_LABELS_H

#include "analysis/outline/outline.h"
#include "view/text/terminal.h"

/* Each text has a NUL after it. */
struct pk_label {
    const struct pk_outline_function *function;
    struct pk_text whole;
    struct pk_text medium; /* without the signature; the whole if another has the same */
    struct pk_text brief;  /* nor long template arguments */
    size_t scope_length;   /* of the start of that, before the function's own name */
    size_t bare_length;    /* of that without any template arguments */
    size_t telling_start;  /* the scopes before this are not needed to tell it from the others */
    struct pk_text hint;   /* to follow it: "() const", " [int]", or empty */
};

/* Those of the functions that are shown together. A zeroed struct is empty. */
struct pk_labels {
    unsigned nthreads; /* 0 counts as 1 */
    PK_VEC(struct pk_label *) list;
    size_t nspelled; /* the others have no texts yet */
    struct pk_map by_md5;
    struct pk_arena arena;
    bool out_of_memory;
};

/* Add the functions, which may repeat, and then settle them. That is false if memory ran out. */
void pk_labels_add(struct pk_labels *labels, const struct pk_outline_function *function);
PK_MUST_USE bool pk_labels_settle(struct pk_labels *labels);
void pk_labels_free(struct pk_labels *labels);

/* Between the two: adds those that shorten alike, so that no hint depends on what is shown. */
void pk_labels_add_rivals(struct pk_labels *labels, const struct pk_outline *outline);

/* Both steps, for every function of the outline that has a cost. */
PK_MUST_USE bool pk_label_outline(struct pk_labels *labels, const struct pk_outline *outline);

static inline const struct pk_label *pk_label_for(const struct pk_labels *labels,
                                                  const struct pk_outline_function *function)
{
    return pk_map_get(&labels->by_md5, function->md5);
}

/* With as much detail as fits. The function's own name is the last to be cut. */
void pk_put_label(const struct pk_terminal *terminal, const struct pk_label *label, size_t width);

#endif
