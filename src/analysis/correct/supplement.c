#include "analysis/correct/supplement.h"

#include <stdio.h>

#include "instr/static_names.h"
#include "instr/wording.h"
#include "sample/summarize.h"

/* A scaled function's largest count ends this many times above the threshold. */
enum { MARGIN = 3 };

struct thresholds {
    uint64_t hot, cold;
};

/* A function of the instrumentation profile, and its flattened samples. */
struct root {
    struct pk_record *record; /* NULL for a name that several static functions share */
    uint64_t entry_count, max_count;
};

struct job {
    const struct pk_supplement_options *options;
    struct pk_sample_profile *samples;
    PK_VEC(struct root *) roots;
    struct pk_map by_name, by_static_name; /* from the MD5 that samples would have */
    struct pk_sink spelling;
    struct pk_arena arena;
    bool is_front_end;
    size_t nunmarked; /* functions that needed a pseudo count, and could not have one */
};

static const char *find_unique_mark(struct pk_text name)
{
    return memmem(name.data, name.length, PK_UNIQUE_MARK, strlen(PK_UNIQUE_MARK));
}

/* Which spellings of static names the samples may use. MD5s alone do not tell. */
struct spellings {
    bool plain, unique;
};

static struct spellings spellings_in(const struct pk_functions *functions)
{
    bool has_names = false;
    for (size_t i = 0; i < functions->by_md5.nslots; i++) {
        const struct pk_name *name = functions->by_md5.slots[i].value;
        if (name && find_unique_mark(pk_name_text(name)))
            return (struct spellings){.unique = true};
        has_names |= name != NULL;
    }
    return (struct spellings){.plain = true, .unique = !has_names};
}

static bool add_static_name(struct job *job, struct pk_text name, struct root *root)
{
    uint64_t md5 = pk_md5(name);
    const struct root *known = pk_map_get(&job->by_static_name, md5);
    if (!known)
        return pk_map_add(&job->by_static_name, md5, root);
    if (!known->record)
        return true;
    struct root *ambiguous = pk_arena_zeros(&job->arena, 1, sizeof *ambiguous);
    if (ambiguous)
        pk_map_slot(&job->by_static_name, md5)->value = ambiguous;
    return ambiguous != NULL;
}

static bool add_static_names(struct job *job, struct root *root, struct spellings spellings)
{
    struct pk_text whole = pk_name_text(root->record->name);
    size_t prefix_length = pk_file_prefix_length(whole);
    if (!prefix_length || prefix_length == whole.length)
        return true;
    struct pk_text unique = pk_text_from(whole, prefix_length);
    struct pk_text plain = unique;
    const char *mark = find_unique_mark(unique);
    if (mark) {
        plain.length = (size_t)(mark - plain.data);
    } else if (spellings.unique) {
        char digits[PK_MAX_UNIQUE_NDIGITS];
        struct pk_text number =
            pk_unique_number((struct pk_text){whole.data, prefix_length - 1}, digits);
        job->spelling.used = 0;
        pk_put(&job->spelling, plain.data, plain.length);
        pk_put_string(&job->spelling, PK_UNIQUE_MARK);
        pk_put(&job->spelling, number.data, number.length);
        unique = (struct pk_text){(const char *)job->spelling.buffer, job->spelling.used};
    }
    return !job->spelling.errnum && (!spellings.plain || add_static_name(job, plain, root)) &&
           (!spellings.unique || add_static_name(job, unique, root));
}

/* Samples cannot tell which of a name's several records they belong to, so those get no root. */
static bool plant_roots(struct job *job, const struct pk_instr_profile *profile)
{
    struct spellings spellings = spellings_in(job->samples->functions);
    struct pk_record *records = profile->records.items;
    for (size_t i = 0, count; i < profile->records.count; i += count) {
        count = pk_namesakes(&records[i], records + profile->records.count);
        if (count > 1)
            continue;
        struct root *root =
            pk_arena_copy(&job->arena, &(struct root){&records[i]}, 1, sizeof *root);
        if (!root || !PK_VEC_PUSH(&job->roots, root) ||
            !pk_map_add(&job->by_name, records[i].name->md5, root) ||
            !add_static_names(job, root, spellings))
            return false;
    }
    return true;
}

static void credit(struct root *root, uint64_t entry_count, uint64_t max_count)
{
    if (!root)
        return;
    root->entry_count = pk_saturating_sum(root->entry_count, entry_count);
    root->max_count = PK_MAX(root->max_count, max_count);
}

/* A function without a root was inlined before instrumentation, so its lines are its caller's. */
static void flatten(const struct job *job, const struct pk_node *node, struct root *enclosing)
{
    const struct pk_samples *samples = &node->samples;
    struct root *own = (struct root *)pk_map_get(&job->by_name, node->function);
    if (!own)
        own = (struct root *)pk_map_get(&job->by_static_name, node->function);
    uint64_t entry_count =
        own ? pk_samples_entry_count(samples, job->samples->kind.has_contexts) : 0;
    uint64_t max_count = 0;
    for (size_t i = 0; i < samples->body.count; i++)
        if (samples->body.items[i].function == PK_THE_LINE_ITSELF)
            max_count = PK_MAX(max_count, samples->body.items[i].count);
    credit(own, entry_count, max_count);
    if (own && own->record)
        enclosing = own;
    else
        credit(enclosing, entry_count, max_count);
    for (size_t i = 0; i < samples->inlinees.count; i++)
        flatten(job, samples->inlinees.items[i], enclosing);
    for (size_t i = 0; i < node->callees.count; i++)
        flatten(job, node->callees.items[i], NULL);
}

static void warm(struct job *job, struct pk_record *record, bool is_hot, struct thresholds counted)
{
    uint64_t max_count = pk_record_max_count(record);
    if (max_count > counted.cold || record->ncounts < job->options->min_ncounts)
        return;
    size_t nzeros = 0;
    for (size_t i = 0; i < record->ncounts; i++)
        nzeros += !record->counts[i];
    /* In single precision, as LLVM has it, 7 of 10 is not above 0.7. */
    bool is_mostly_zero =
        !max_count || (float)nzeros / (float)record->ncounts > (float)job->options->max_zero_share;
    if (is_mostly_zero && pk_set_pseudo_count(record, job->options->pseudo_form, is_hot))
        return;
    if (!max_count) {
        job->nunmarked++;
        return;
    }
    struct pk_scaler scaler = {.rounding = PK_ROUND_DOWN};
    uint64_t wanted = pk_add_weighted(0, is_hot ? counted.hot : counted.cold, MARGIN, UINT64_MAX,
                                      &scaler.saturated);
    scaler.ratio = (struct pk_ratio){PK_MAX(wanted, max_count), max_count};
    if (job->is_front_end) /* see PK_WHY_NO_FRACTIONS */
        scaler.ratio = pk_ratio_rounded(scaler.ratio);
    pk_record_scale(record, &scaler);
    if (scaler.saturated)
        pk_notef(job->options->listener, PK_NOTE_WARNING, "%s: " PK_SAY_OVERFLOW,
                 record->name->text);
}

static uint64_t heat_of(const struct root *root)
{
    return PK_MAX(root->entry_count, root->max_count);
}

static void warn_of_ambiguous(const struct job *job, uint64_t cold_count)
{
    for (size_t i = 0; i < job->by_static_name.nslots; i++) {
        const struct pk_map_slot *slot = &job->by_static_name.slots[i];
        const struct root *root = slot->value;
        if (!root || root->record || heat_of(root) < PK_MAX(cold_count, 1))
            continue;
        const struct pk_name *name = pk_functions_name(job->samples->functions, slot->key);
        char md5[sizeof "18446744073709551615"];
        snprintf(md5, sizeof md5, "%" PRIu64, slot->key);
        pk_notef(job->options->listener, PK_NOTE_WARNING,
                 "Static function %s has multiple promoted names, cannot adjust profile. Several "
                 "files have one of that name; build with -funique-internal-linkage-names",
                 name ? name->text : md5);
    }
}

static void warn_of_unmarked(const struct job *job)
{
    if (job->nunmarked)
        pk_notef(job->options->listener, PK_NOTE_WARNING,
                 "%zu of the functions that have samples stay cold, since they never ran in "
                 "training, and %s",
                 job->nunmarked,
                 job->is_front_end
                     ? "a front-end profile can hold no pseudo count; train with -fprofile-generate"
                     : "the compiler may not know their pseudo counts; for LLVM 16 or later, name "
                       "the release with --llvm=N");
}

static bool find_thresholds(const struct job *job, const struct pk_instr_profile *profile,
                            struct thresholds *counted, struct thresholds *sampled)
{
    static const uint32_t shares[] = {PK_HOT_SHARE, PK_COLD_SHARE};
    struct pk_summary summary = {0};
    struct pk_cutoff cutoffs[PK_COUNT_OF(shares)] = {0};
    for (size_t i = 0; i < profile->records.count; i++)
        pk_instr_summarize(&summary, &profile->records.items[i]);
    bool ok = pk_summary_cutoffs(&summary, shares, PK_COUNT_OF(shares), cutoffs);
    pk_summary_free(&summary);
    uint32_t given_cold = job->options->cold_count;
    *counted =
        (struct thresholds){cutoffs[0].min_count, given_cold ? given_cold : cutoffs[1].min_count};

    const struct pk_sample_summary *of_samples =
        ok ? pk_sample_own_summary(job->samples, job->options->merges_contexts) : NULL;
    if (of_samples)
        *sampled = (struct thresholds){pk_count_at(of_samples, PK_HOT_SHARE),
                                       pk_count_at(of_samples, PK_COLD_SHARE)};
    return of_samples != NULL;
}

bool pk_supplement(struct pk_instr_profile *profile, struct pk_sample_profile *samples,
                   const struct pk_supplement_options *options)
{
    struct job job = {.options = options,
                      .samples = samples,
                      .spelling = PK_MEMORY_SINK,
                      .is_front_end = !(profile->origin.flags & PK_FLAG_IR)};
    struct thresholds counted;
    struct thresholds sampled;
    bool ok = find_thresholds(&job, profile, &counted, &sampled) && plant_roots(&job, profile);
    if (ok) {
        flatten(&job, &samples->root, NULL);
        warn_of_ambiguous(&job, sampled.cold);
    }
    for (size_t i = 0; ok && i < job.roots.count; i++) {
        uint64_t heat = heat_of(job.roots.items[i]);
        if (heat && heat >= sampled.cold)
            warm(&job, job.roots.items[i]->record, heat >= sampled.hot, counted);
    }
    if (ok)
        warn_of_unmarked(&job);
    free((void *)job.roots.items);
    pk_map_free(&job.by_name);
    pk_map_free(&job.by_static_name);
    pk_sink_free(&job.spelling);
    pk_arena_free(&job.arena);
    return ok;
}
