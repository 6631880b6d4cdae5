/* finish.c - what happens to a profile once it has its samples: pre-inlining, trimming, nesting. */
#include "base/threads.h"
#include "gen/binary/sizes.h"
#include "gen/job/density.h"
#include "gen/job/gen.h"
#include "sample/passes/passes.h"

/* The pre-inliner's scale ends at this share, since the very largest count is too noisy. */
enum { HOTTEST_SHARE = 100000 };

/* What the passes need to know first. */
struct prerequisites {
    struct pk_gen *gen;
    uint64_t cold_count, hot_count, hottest_count;
    struct pk_sizes sizes;
};

/* Task 0 finds the thresholds and task 1 the sizes, which can run side by side. */
static struct pk_error *find_prerequisite(void *context, unsigned thread, size_t task)
{
    (void)thread;
    struct prerequisites *found = context;
    if (task == 1)
        return pk_measure_sizes(&found->sizes, &found->gen->scopes) ? NULL : pk_error_nomem();
    const struct pk_summary_settings *settings = &found->gen->options->finish.summary;
    const struct pk_sample_summary *summary = pk_sample_summarize(found->gen->profile, true);
    if (!summary)
        return pk_error_nomem();
    found->hottest_count = pk_count_at(summary, HOTTEST_SHARE);
    struct pk_error *err = pk_threshold_in(summary, settings, true, &found->hot_count);
    return err ? err : pk_threshold_in(summary, settings, false, &found->cold_count);
}

static bool reshape(struct pk_gen *gen, struct prerequisites *found)
{
    const struct pk_finish_options *options = &gen->options->finish;
    struct pk_cold_policy cold = {.threshold = found->cold_count, .trims = options->trims_cold};
    if (!gen->profile->kind.has_contexts)
        return pk_merge_and_trim_cold(gen->profile, cold, gen->listener);

    const struct pk_preinlining how = {
        .policy = options->inlining,
        .cold_count = found->cold_count,
        .hottest_count = found->hottest_count,
        .size_of = options->costs_by_context ? pk_size_in_context : NULL,
        .sizes = &found->sizes,
    };
    if (options->preinlines && !pk_preinline(gen->profile, &how, gen->listener))
        return false;
    pk_arena_free(&found->sizes.arena);

    cold.threshold = found->hot_count; /* for contexts, all that is not hot is cold */
    cold.merges = options->merges_cold;
    cold.nframes = options->cold_nframes;
    cold.only_bases = options->preinlines && !options->merges_cold;
    if (!pk_merge_and_trim_cold(gen->profile, cold, gen->listener))
        return false;
    return !options->nests || pk_nest(gen->profile, options->copies_to_base, gen->listener);
}

struct tidying {
    const struct pk_gen *gen;
    struct pk_map ambiguous;
};

/* Every module has its own initializers of these names, so their samples would mislead. */
static bool find_ambiguous(const struct pk_map *names, struct pk_map *ambiguous)
{
    for (size_t i = 0; i < names->nslots; i++) {
        const struct pk_name *name = names->slots[i].value;
        struct pk_text text = name ? pk_name_text(name) : pk_text_of("");
        if ((pk_take_prefix(&text, "__cxx_global_var_init") ||
             pk_take_prefix(&text, "__tls_init")) &&
            !pk_map_add(ambiguous, names->slots[i].key, name))
            return false;
    }
    return true;
}

static void tidy_node(const struct tidying *job, struct pk_node *node)
{
    struct pk_samples *samples = &node->samples;
    if (samples->exist && pk_map_get(&job->ambiguous, node->function))
        pk_samples_take(node);
    if (samples->exist && job->gen->options->finish.marks_all_inlined)
        samples->attributes |= PK_SHOULD_BE_INLINED;
    bool has_emptied = false;
    for (size_t i = 0; i < samples->inlinees.count; i++) {
        tidy_node(job, pk_walk_to(&samples->inlinees, i));
        has_emptied |= !samples->inlinees.items[i]->samples.exist;
    }
    if (has_emptied)
        pk_remove_emptied(&samples->inlinees);
    for (size_t i = 0; i < node->callees.count; i++)
        tidy_node(job, pk_walk_to(&node->callees, i));
}

static struct pk_error *tidy_base(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct tidying *job = context;
    tidy_node(job, job->gen->profile->root.callees.items[index]);
    return NULL;
}

/* Removes the functions with ambiguous names, and marks all as inlined if that was asked for. */
static bool tidy(const struct pk_gen *gen)
{
    struct tidying job = {gen};
    bool ok = find_ambiguous(&gen->functions.by_md5, &job.ambiguous);
    if (ok && (job.ambiguous.count || gen->options->finish.marks_all_inlined))
        pk_for_each(gen->binary.options.nthreads, gen->profile->root.callees.count, tidy_base,
                    &job);
    pk_map_free(&job.ambiguous);
    return ok;
}

static bool report_density(const struct pk_gen *gen)
{
    const struct pk_finish_options *options = &gen->options->finish;
    double density;
    if (!pk_profile_density(gen->profile, options->density_cutoff, gen->binary.options.nthreads,
                            &density))
        return false;
    if (density == 0)
        pk_note_about(gen->listener, PK_NOTE_WARNING, PK_CODE_NO_DENSITY, NULL,
                      "The output profile is empty");
    else if (density < options->density_threshold)
        pk_notef(gen->listener, PK_NOTE_WARNING,
                 "Sample PGO is estimated to optimize better with %.1fx more samples. Please "
                 "consider increasing sampling rate or profiling for longer duration to get more "
                 "samples.",
                 options->density_threshold / density);
    if (options->density_report)
        pk_putf(options->density_report,
                "Functions with density >= %.1f account for %.2f%% total sample counts.\n", density,
                (double)options->density_cutoff / 10000);
    return true;
}

struct pk_error *pk_finish_profile(struct pk_gen *gen)
{
    const struct pk_finish_options *options = &gen->options->finish;
    struct prerequisites found = {.gen = gen};
    bool lacks_zeros = gen->profile->kind.has_contexts && !gen->profile->kind.is_probe_based &&
                       gen->scopes.sources;
    bool needs_sizes =
        gen->profile->kind.has_contexts && options->preinlines && options->costs_by_context;
    struct pk_error *err =
        pk_for_each(gen->binary.options.nthreads, 1U + needs_sizes, find_prerequisite, &found);
    if (!err && !reshape(gen, &found))
        err = pk_error_nomem();
    pk_arena_free(&found.sizes.arena);
    if (err)
        return err;

    gen->profile->kind.is_preinlined |= options->marks_all_inlined;
    bool ok = tidy(gen) && report_density(gen);
    if (ok && lacks_zeros) /* after the density, which they would lower */
        ok = pk_add_zeros_to_contexts(&gen->scopes, gen->profile);
    for (size_t i = 0; ok && options->lists_symbols && i < gen->binary.ranges.count; i++) {
        const struct pk_code_range *range = gen->binary.ranges.items[i].pointer;
        ok = range->lacks_lines || pk_sample_add_symbol(gen->profile, range->function->name);
    }
    return ok ? pk_functions_check(&gen->functions) : pk_error_nomem();
}
