#include "cli/saving.h"
#include "sample/format/formats.h"

static struct pk_error *refuse_gcc(void)
{
    return pk_errorf(PK_ERR_USAGE, "unknown format is specified: --gcc is for sample profiles");
}

struct pk_error *pk_take_format_args(const struct pk_format_args *args,
                                     const struct pk_sample_args *sample,
                                     const struct pk_invocation *invocation, enum pk_kind kind,
                                     struct pk_save_options *options)
{
    *options = args->save;
    options->writing.encoding = (enum pk_sample_encoding)args->encoding;
    options->writing.summary_merges_contexts = sample->summary.merges_contexts;
    if (kind == PK_KIND_INSTR && args->encoding == PK_SAMPLE_GCC)
        return refuse_gcc();
    return kind == PK_KIND_SAMPLE
               ? NULL
               : pk_chosen_release(args->release, invocation->program, &options->target.release);
}

/* Only the extensible format has a use for these. */
static void warn_of_ignored_options(struct pk_sample_kind kind,
                                    const struct pk_sample_write_options *writing,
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
    if (writing->encoding == PK_SAMPLE_EXTENSIBLE && writing->has_name_trees &&
        !pk_writes_name_trees(kind, writing))
        pk_notef(listener, PK_NOTE_WARNING,
                 "-md5-indexed-tables is ignored. It needs -use-md5, -split-layout and a profile "
                 "without contexts");
}

struct pk_error *pk_save_result(struct pk_profile *profile, const struct pk_save_options *options,
                                struct pk_destination *destination,
                                const struct pk_listener *listener)
{
    if (!profile->samples && options->writing.encoding == PK_SAMPLE_GCC)
        return refuse_gcc();
    struct pk_error *err = pk_profile_save(profile, options, destination, listener);
    if (!err && profile->samples)
        warn_of_ignored_options(profile->samples->kind, &options->writing, listener);
    return err;
}
