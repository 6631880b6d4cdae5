#include "cli/format_options.h"

struct pk_error *pk_check_instr_format(int format)
{
    if (format != PK_SAMPLE_GCC)
        return NULL;
    return pk_errorf(PK_ERR_USAGE, "unknown format is specified: --gcc is for sample profiles");
}

void pk_warn_of_ignored_options(const struct pk_sample_write_options *writing,
                                const struct pk_listener *listener)
{
    const char *const given[] = {writing->compresses ? "-compress-all-section" : NULL,
                                 writing->uses_md5 ? "-use-md5" : NULL,
                                 writing->is_partial ? "-gen-partial-profile" : NULL,
                                 writing->has_symbol_tree ? "-md5-prof-sym-list" : NULL,
                                 writing->has_name_trees ? "-md5-indexed-tables" : NULL};
    for (size_t i = 0; i < PK_COUNT_OF(given); i++)
        if (given[i] && writing->encoding != PK_SAMPLE_EXTENSIBLE)
            pk_notef(listener, PK_NOTE_WARNING, "%s is ignored. Specify -extbinary to enable it",
                     given[i]);
}
