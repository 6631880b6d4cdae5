#include "view/llvm/order_listing.h"

#include "instr/static_names.h"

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

struct pk_error *pk_list_order(struct pk_sink *sink, const struct pk_function_order *order,
                               const struct pk_instr_profile *profile, const uint64_t *area,
                               const struct pk_listener *listener)
{
    struct pk_map names = {0};
    if (!pk_instr_index_names(profile, &names)) {
        pk_map_free(&names);
        return pk_error_nomem();
    }
    pk_putf(sink, "# Ordered %zu functions\n", order->count);
    if (area) /* LLVM rounds it to single precision */
        pk_putf(sink, "# Total area under the page fault curve: %e\n", (double)(float)*area);
    pk_put_string(sink, "# Warning: Mach-O may prefix symbols with \"_\" depending on the linkage "
                        "and this output does not take that into account. Some post-processing "
                        "may be required before passing to the linker via -order_file.\n");
    size_t nnameless = 0;
    for (size_t i = 0; i < order->count; i++) {
        const struct pk_name *name = pk_map_get(&names, order->md5s[i]);
        if (name)
            list_symbol(sink, name);
        nnameless += !name;
        pk_put_byte(sink, '\n');
    }
    if (nnameless)
        pk_note_about(
            listener, PK_NOTE_WARNING, PK_CODE_FUNCTIONS_LEFT_OUT, NULL,
            "%zu of the %zu traced functions have no record to name them, so their lines are "
            "empty",
            nnameless, order->count);
    pk_map_free(&names);
    return NULL;
}
