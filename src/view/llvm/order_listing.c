#include "view/llvm/order_listing.h"

#include "base/threads.h"
#include "instr/static_names.h"
#include "io/ordered.h"

/* A linker knows a static function by its name alone, so its file becomes a comment. */
static void list_symbol(struct pk_sink *sink, const struct pk_name *name)
{
    size_t prefix = pk_file_prefix_length(pk_name_text(name));
    if (prefix == name->length)
        prefix = 0;
    if (prefix > 1) {
        pk_put_string(sink, "# ");
        pk_put(sink, name->text, prefix - 1);
        pk_put_byte(sink, '\n');
    }
    pk_put(sink, name->text + prefix, name->length - prefix);
}

enum { SYMBOLS_PER_PIECE = 4096 };

struct listing {
    const struct pk_function_order *order;
    struct pk_map names;
    atomic_size_t nnameless;
};

static struct pk_error *list_symbols(void *context, struct pk_piece *piece)
{
    struct listing *listing = context;
    size_t end = PK_MIN((piece->index + 1) * SYMBOLS_PER_PIECE, listing->order->count);
    for (size_t i = piece->index * SYMBOLS_PER_PIECE; i < end; i++) {
        const struct pk_name *name = pk_map_get(&listing->names, listing->order->md5s[i]);
        if (name)
            list_symbol(&piece->sink, name);
        else
            listing->nnameless++;
        pk_put_byte(&piece->sink, '\n');
    }
    return NULL;
}

struct pk_error *pk_list_order(struct pk_sink *sink, const struct pk_function_order *order,
                               const struct pk_instr_profile *profile, const uint64_t *area,
                               const struct pk_listener *listener)
{
    struct listing listing = {.order = order};
    if (!pk_instr_index_names(profile, &listing.names)) {
        pk_map_free(&listing.names);
        return pk_error_nomem();
    }
    pk_putf(sink, "# Ordered %zu functions\n", order->count);
    if (area) /* LLVM rounds it to single precision */
        pk_putf(sink, "# Total area under the page fault curve: %e\n", (double)(float)*area);
    pk_put_string(sink, "# Warning: Mach-O may prefix symbols with \"_\" depending on the linkage "
                        "and this output does not take that into account. Some post-processing "
                        "may be required before passing to the linker via -order_file.\n");
    struct pk_error *err = pk_write_in_order(
        sink, order->nthreads, pk_nranges(order->count, SYMBOLS_PER_PIECE), list_symbols, &listing);
    size_t nnameless = listing.nnameless;
    if (!err && nnameless)
        pk_note_about(
            listener, PK_NOTE_WARNING, PK_CODE_FUNCTIONS_LEFT_OUT, NULL,
            "%zu of the %zu traced functions have no record to name them, so their lines are "
            "empty",
            nnameless, order->count);
    pk_map_free(&listing.names);
    return err;
}
