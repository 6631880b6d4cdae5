#include "profile/save.h"

#include "instr/format/indexed.h"
#include "instr/format/text.h"
#include "instr/passes/adapt.h"
#include "memprof/format/yaml_writer.h"
#include "memprof/passes/adapt.h"

enum pk_pseudo_form pk_pseudo_form_for(const struct pk_profile *profile, struct pk_target target)
{
    struct pk_plan plan;
    pk_error_free(pk_make_plan(&plan, profile->instr->evidence, target, NULL));
    /* Text says nothing of its compiler, so there the version will follow the form. */
    bool is_settled = target.release || plan.oldest_input;
    return pk_pseudo_form_of(profile->instr->origin.flags,
                             is_settled ? plan.version : PK_NEWEST_INDEXED);
}

static struct pk_error *adapt_heap(struct pk_instr_profile *counters, struct pk_heap_profile *heap,
                                   const struct pk_plan *plan,
                                   const struct pk_save_options *options,
                                   const struct pk_listener *listener)
{
    if (!plan->format)
        return pk_error_of(PK_ERR_UNSUPPORTED, PK_CODE_HEAP_AS_TEXT,
                           "the text format cannot hold MemProf data; write an indexed profile");
    if (plan->format->has_memprof)
        return pk_heap_adapt(heap, plan->heap, &options->thresholds, options->writing.nthreads,
                             listener);
    counters->origin.flags &= (uint16_t)~PK_FLAG_MEMPROF;
    pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_NEEDS_RELEASE, NULL,
                  "dropped the MemProf data, which needs LLVM %d or later", PK_OLDEST_HEAP_RELEASE);
    return NULL;
}

static bool adapt_counters(struct pk_instr_profile *counters, const struct pk_plan *plan,
                           const struct pk_save_options *options,
                           const struct pk_listener *listener)
{
    /* The bitmaps that a merge leaves have one order of bits, so all stay or all go. */
    if (!plan->has_both_bit_orders && memchr(plan->drops_bitmaps, true, sizeof plan->drops_bitmaps))
        for (size_t i = 0; i < counters->records.count; i++)
            counters->records.items[i].bitmap_nbytes = 0;
    /* The version rises to hold pseudo counts, unless a release or a heap profile has fixed it. */
    bool may_rise = !options->target.release && !(counters->origin.flags & PK_FLAG_MEMPROF);
    return pk_instr_adapt(counters, plan->format, may_rise, options->writing.nthreads, listener);
}

static struct pk_error *encode_counters(struct pk_profile *profile,
                                        const struct pk_save_options *options, struct pk_sink *sink,
                                        const struct pk_listener *listener)
{
    struct pk_instr_profile *counters = profile->instr;
    struct pk_heap_profile heap = profile->shared->heap; /* a shallow copy, to adapt */
    struct pk_target target = options->target;
    target.is_text = options->writing.encoding == PK_SAMPLE_TEXT;
    struct pk_plan plan;
    struct pk_error *err = pk_make_plan(&plan, counters->evidence, target, listener);
    if (!err && profile->heap)
        err = adapt_heap(counters, &heap, &plan, options, listener);
    if (err)
        return err;
    if (!target.keeps_vtable_names)
        counters->extras.vtable_names.count = 0;
    if (!adapt_counters(counters, &plan, options, listener))
        return pk_error_nomem();
    return target.is_text
               ? pk_text_write(counters, plan.has_old_bit_order, options->writing.nthreads, sink)
               : pk_indexed_write(counters, &heap, profile->stacks, options->writing.nthreads,
                                  sink);
}

struct pk_error *pk_profile_encode(struct pk_profile *profile,
                                   const struct pk_save_options *options, const char *path,
                                   struct pk_sink *sink, const struct pk_listener *listener)
{
    if (options->as_heap_yaml) {
        bool ok = pk_list_heap(sink, profile->heap, profile->stacks, &options->thresholds,
                               options->writing.nthreads);
        return ok ? NULL : pk_error_nomem();
    }
    if (!profile->samples)
        return encode_counters(profile, options, sink, listener);
    struct pk_sample_write_options writing = options->writing;
    writing.path = path;
    return pk_sample_write(profile->samples, &writing, sink, listener);
}

struct pk_error *pk_profile_save(struct pk_profile *profile, const struct pk_save_options *options,
                                 struct pk_destination *destination,
                                 const struct pk_listener *listener)
{
    struct pk_error *err = pk_destination_open(
        destination, options->as_heap_yaml || options->writing.encoding == PK_SAMPLE_TEXT);
    if (err)
        return err;
    err =
        pk_profile_encode(profile, options, destination->path, &destination->output.sink, listener);
    return pk_destination_close(destination, err);
}
