#include "sample/format/text_names.h"

#include "base/threads.h"
#include "io/lines.h"
#include "sample/contexts.h"
#include "sample/wording.h"

static bool can_be_head(struct pk_text name)
{
    if (!name.length)
        return true;
    return pk_can_start_line(name) && pk_can_start_file(name) && !pk_is_blank(name.data[0]) &&
           name.data[0] != '[';
}

/* Only the last frame has no location after it, so only its name can be taken for one. */
static bool can_be_frame(struct pk_text name, bool is_last)
{
    struct pk_text rest = name;
    uint64_t location;
    size_t nread = pk_take_frame(&rest, &location).length;
    return name.length && !memmem(name.data, name.length, " @ ", 3) &&
           !(name.length > 1 && memcmp(name.data, "@ ", 2) == 0) &&
           (!is_last || nread == name.length);
}

static bool can_be_inlinee(struct pk_text name)
{
    uint64_t number;
    if (name.length && (unsigned)(name.data[0] - '0') <= 9)
        return pk_parse_decimal(name, &number);
    return !(name.length && pk_is_blank(name.data[0])) && !pk_take_prefix(&name, "vtables ");
}

/* A target ends at the first word that ends in a colon and a count. */
static bool can_be_target(struct pk_text name)
{
    if (!name.length || pk_is_blank(name.data[0]))
        return false;
    for (struct pk_text rest = name; memchr(rest.data, ' ', rest.length);) {
        struct pk_text before;
        struct pk_text after;
        uint64_t count;
        if (pk_text_split_last(pk_text_cut(&rest, ' '), ':', &before, &after) &&
            pk_parse_decimal(after, &count))
            return false;
    }
    return true;
}

/* Nearly every name passes this, and then the profile need not be walked. */
static bool fits_anywhere(struct pk_text name)
{
    return can_be_head(name) && can_be_frame(name, true) && can_be_inlinee(name) &&
           can_be_target(name);
}

enum place { HEAD, FRAME, LAST_FRAME, INLINEE, TARGET };

static bool fits(struct pk_text name, enum place place)
{
    if (!pk_fits_in_line(name))
        return false;
    switch (place) {
    case HEAD:
        return can_be_head(name);
    case INLINEE:
        return can_be_inlinee(name);
    case TARGET:
        return can_be_target(name);
    default:
        return can_be_frame(name, place == LAST_FRAME);
    }
}

struct search {
    const struct pk_sample_order *order;
    struct pk_spinlock lock;
    struct pk_map unusual; /* names, by MD5 */
    const struct pk_name *misfit;
};

static void check(struct search *search, uint64_t function, enum place place)
{
    const struct pk_name *name = pk_map_get(&search->unusual, function);
    if (name && !search->misfit && !fits(pk_name_text(name), place))
        search->misfit = name;
}

static void check_samples(struct search *search, const struct pk_samples *samples)
{
    for (size_t i = 0; i < samples->body.count; i++)
        check(search, samples->body.items[i].function, TARGET);
    for (size_t i = 0; i < samples->vtables.count; i++)
        check(search, samples->vtables.items[i].function, TARGET);
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        check(search, samples->inlinees.items[i]->function, INLINEE);
        check_samples(search, &samples->inlinees.items[i]->samples);
    }
}

static struct pk_error *find_unusual(void *context, unsigned thread, struct pk_range range)
{
    (void)thread;
    struct search *search = context;
    bool ok = true;
    for (size_t i = range.start; ok && i < range.end; i++) {
        const struct pk_name *name = search->order->functions.items[i]->name;
        if (name && !fits_anywhere(pk_name_text(name))) {
            pk_spin_lock(&search->lock);
            ok = pk_map_add(&search->unusual, name->md5, name);
            pk_spin_unlock(&search->lock);
        }
    }
    return ok ? NULL : pk_error_nomem();
}

struct pk_error *pk_check_text_names(const struct pk_sample_order *order, const char *path)
{
    enum { RANGE_LENGTH = 512 };
    struct search search = {.order = order};
    bool ok = !pk_for_ranges(order->nthreads, order->functions.count, RANGE_LENGTH, find_unusual,
                             &search);
    for (size_t i = 0; search.unusual.count && i < order->contexts.count; i++) {
        const struct pk_node *context = order->contexts.items[i];
        check(&search, context->function, order->profile->kind.has_contexts ? LAST_FRAME : HEAD);
        for (const struct pk_node *frame = context->caller; frame->caller; frame = frame->caller)
            check(&search, frame->function, FRAME);
        check_samples(&search, &context->samples);
    }
    pk_map_free(&search.unusual);
    if (!search.misfit)
        return ok ? NULL : pk_error_nomem();
    return pk_errorf(PK_ERR_UNSUPPORTED,
                     "%s: " PK_SAY_CANNOT_WRITE ": the text format cannot hold the name '%.*s', "
                     "which would read back as something else; write a binary format",
                     path, PK_TEXT_EXCERPT(pk_name_text(search.misfit)));
}
