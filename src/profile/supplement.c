/*
 * pk_supplement() has these steps. It finds what is hot and cold in each profile, and which record
 * each sampled name means. flatten() sums up each function's samples from wherever it was inlined
 * or called. Those that are at least warm are sorted, warm_function() changes the ones that
 * training left cold, and the rest of the file reports what became of each.
 */
#include "profile/supplement.h"

#include <stdio.h>

#include "instr/static_names.h"
#include "instr/wording.h"
#include "profile/spellings.h"
#include "sample/summarize.h"

/* A scaled function's largest count ends this many times above the threshold. */
enum { MARGIN = 3 };

enum { MAX_LISTED = 5 };

struct thresholds {
    uint64_t hot, cold;
};

/* What became of a function that is hot or warm in the samples. The first three are changes. */
enum outcome {
    MARKED_HOT,
    MARKED_WARM,
    SCALED,
    NOT_COLD,
    TOO_SMALL,
    UNMARKED,
    AMBIGUOUS,
    SEVERAL_HASHES,
    ABSENT,
    NOUTCOMES,
};

/* A function, and its flattened samples. */
struct candidate {
    const struct pk_record *first; /* of its name; NULL if it is absent or ambiguous */
    uint64_t function;             /* in the samples */
    const struct pk_name *name;    /* there; NULL if they have only its MD5 */
    uint64_t entry_count, max_count;
    enum outcome outcome;
};

struct job {
    const struct pk_supplementing *options;
    struct pk_instr_profile *profile;
    struct pk_sample_profile *samples;
    struct thresholds counted, sampled; /* of the instrumentation profile, and of the samples */
    struct pk_map matches;
    struct pk_map candidates_by_name; /* that of its records, or else the sampled one */
    PK_VEC(struct pk_keyed) candidates;
    struct pk_arena arena;
    bool is_front_end;
};

/* match is what the sampled function means, or NULL. Returns NULL if memory runs out. */
static struct candidate *candidate_of(struct job *job, uint64_t function,
                                      const struct pk_record *match)
{
    const struct pk_record *first = match == &pk_ambiguous_function ? NULL : match;
    /* An ambiguous name may be a global function's too, but then no sample leads to that. */
    uint64_t key = first ? first->name->md5 : function;
    struct candidate *candidate = (struct candidate *)pk_map_get(&job->candidates_by_name, key);
    if (candidate)
        return candidate;
    struct candidate made = {
        .first = first, .function = function, .outcome = match ? AMBIGUOUS : ABSENT};
    made.name = pk_functions_name(job->samples->functions, function);
    candidate = pk_arena_copy(&job->arena, &made, 1, sizeof made);
    bool ok = candidate && pk_map_add(&job->candidates_by_name, key, candidate) &&
              PK_VEC_PUSH(&job->candidates, (struct pk_keyed){.key = key, .pointer = candidate});
    return ok ? candidate : NULL;
}

static void credit(struct candidate *candidate, uint64_t entry_count, uint64_t max_count)
{
    if (!candidate)
        return;
    candidate->entry_count = pk_saturating_sum(candidate->entry_count, entry_count);
    candidate->max_count = PK_MAX(candidate->max_count, max_count);
}

/* An inlinee without a record was inlined before instrumentation, so its lines are its caller's. */
static bool flatten(struct job *job, const struct pk_node *node, struct candidate *enclosing)
{
    const struct pk_samples *samples = &node->samples;
    const struct pk_record *match = pk_map_get(&job->matches, node->function);
    struct candidate *own = NULL;
    if (match || node->caller) {
        own = candidate_of(job, node->function, match);
        if (!own)
            return false;
    }
    uint64_t entry_count =
        own ? pk_samples_entry_count(samples, job->samples->kind.has_contexts) : 0;
    uint64_t max_count = 0;
    for (size_t i = 0; i < samples->body.count; i++)
        if (samples->body.items[i].function == PK_THE_LINE_ITSELF)
            max_count = PK_MAX(max_count, samples->body.items[i].count);
    credit(own, entry_count, max_count);
    if (own && own->first)
        enclosing = own;
    else
        credit(enclosing, entry_count, max_count);
    bool ok = true;
    for (size_t i = 0; ok && i < samples->inlinees.count; i++)
        ok = flatten(job, samples->inlinees.items[i], enclosing);
    for (size_t i = 0; ok && i < node->callees.count; i++)
        ok = flatten(job, node->callees.items[i], NULL);
    return ok;
}

static bool is_cold(const struct job *job, const struct pk_record *record)
{
    return pk_record_max_count(record) <= job->counted.cold;
}

static enum outcome warm_record(const struct job *job, struct pk_record *record, bool is_hot)
{
    uint64_t max_count = pk_record_max_count(record);
    size_t nzeros = 0;
    for (size_t i = 0; i < record->ncounts; i++)
        nzeros += !record->counts[i];
    /* In single precision, as LLVM has it, 7 of 10 is not above 0.7. */
    bool is_mostly_zero =
        !max_count || (float)nzeros / (float)record->ncounts > (float)job->options->max_zero_share;
    if (is_mostly_zero && pk_set_pseudo_count(record, job->options->pseudo_form, is_hot))
        return is_hot ? MARKED_HOT : MARKED_WARM;
    if (!max_count)
        return UNMARKED;
    struct pk_scaler scaler = {.rounding = PK_ROUND_DOWN};
    uint64_t wanted = pk_add_weighted(0, is_hot ? job->counted.hot : job->counted.cold, MARGIN,
                                      UINT64_MAX, &scaler.saturated);
    scaler.ratio = (struct pk_ratio){PK_MAX(wanted, max_count), max_count};
    if (job->is_front_end) /* see PK_WHY_NO_FRACTIONS */
        scaler.ratio = pk_ratio_rounded(scaler.ratio);
    pk_record_scale(record, &scaler);
    if (scaler.saturated)
        pk_notef(job->options->listener, PK_NOTE_WARNING, "%s: " PK_SAY_OVERFLOW,
                 record->name->text);
    return SCALED;
}

static bool is_after_inlining(const struct job *job, const struct pk_record *record)
{
    return !job->is_front_end && record->hash & PK_HASH_CONTEXT_SENSITIVE;
}

/*
 * Samples cannot tell apart functions that differ only in their hashes. But a context-sensitive
 * record is the same function after inlining. It follows the other, or the compiler would find the
 * function cold again.
 */
static enum outcome warm_function(const struct job *job, const struct pk_record *first, bool is_hot)
{
    struct pk_record *all = job->profile->records.items;
    struct pk_record *records = all + (first - all);
    size_t count = pk_namesakes(records, all + job->profile->records.count);
    size_t nbefore = 0;
    for (size_t i = 0; i < count; i++)
        nbefore += !is_after_inlining(job, &records[i]);
    struct pk_record *chosen = NULL;
    bool has_cold = false;
    for (size_t i = 0; i < count; i++) {
        if ((nbefore && is_after_inlining(job, &records[i])) || !is_cold(job, &records[i]))
            continue;
        has_cold = true;
        if (records[i].ncounts >= job->options->min_ncounts)
            chosen = &records[i];
    }
    if (!chosen)
        return has_cold ? TOO_SMALL : NOT_COLD;
    if ((nbefore ? nbefore : count) > 1)
        return SEVERAL_HASHES;
    enum outcome outcome = warm_record(job, chosen, is_hot);
    for (size_t i = 0; i < count && outcome != UNMARKED; i++)
        if (&records[i] != chosen && is_cold(job, &records[i]))
            warm_record(job, &records[i], is_hot);
    return outcome;
}

static uint64_t hotness_of(const struct candidate *candidate)
{
    return PK_MAX(candidate->entry_count, candidate->max_count);
}

/* Leaves the candidates that are hot or warm, with the hottest first. */
static bool rank_candidates(struct job *job)
{
    struct pk_keyed *items = job->candidates.items;
    if (!pk_sort_keyed(items, job->candidates.count)) /* so that ties go by name, not by thread */
        return false;
    size_t nkept = 0;
    for (size_t i = 0; i < job->candidates.count; i++) {
        uint64_t hotness = hotness_of(items[i].pointer);
        if (hotness && hotness >= job->sampled.cold)
            items[nkept++] = (struct pk_keyed){.key = ~hotness, .pointer = items[i].pointer};
    }
    job->candidates.count = nkept;
    return pk_sort_keyed(items, nkept);
}

/* Names the hottest few with that outcome, in place of what names held. */
static void list_names(const struct job *job, enum outcome outcome, struct pk_sink *names)
{
    size_t count = 0;
    names->used = 0;
    for (size_t i = 0; i < job->candidates.count; i++) {
        const struct candidate *candidate = job->candidates.items[i].pointer;
        if (candidate->outcome != outcome || ++count > MAX_LISTED)
            continue;
        pk_put_string(names, count > 1 ? ", " : "");
        const struct pk_name *name = candidate->first ? candidate->first->name : candidate->name;
        pk_put_function(names, name, candidate->function);
    }
    if (count > MAX_LISTED)
        pk_putf(names, ", and %zu more", count - MAX_LISTED);
    pk_put_byte(names, '\0');
}

static void warn_of_ambiguous(const struct job *job)
{
    for (size_t i = 0; i < job->candidates.count; i++) {
        const struct candidate *candidate = job->candidates.items[i].pointer;
        if (candidate->outcome != AMBIGUOUS)
            continue;
        char md5[sizeof "18446744073709551615"];
        snprintf(md5, sizeof md5, "%" PRIu64, candidate->function);
        pk_notef(job->options->listener, PK_NOTE_WARNING,
                 "Static function %s has multiple promoted names, cannot adjust profile. Several "
                 "files have one of that name; give the sampled build "
                 "-funique-internal-linkage-names, and the source paths of the instrumented one",
                 candidate->name ? candidate->name->text : md5);
    }
}

/* A static function in samples without names is found only if its whole spelling can be guessed. */
static void warn_of_md5s(const struct job *job)
{
    bool has_unknown = false;
    for (size_t i = 0; i < job->candidates.count; i++) {
        const struct candidate *candidate = job->candidates.items[i].pointer;
        if (candidate->first && pk_file_prefix_length(pk_name_text(candidate->first->name)))
            return;
        has_unknown |= candidate->outcome == ABSENT && !candidate->name;
    }
    bool has_statics = false;
    for (size_t i = 0; has_unknown && !has_statics && i < job->profile->records.count; i++)
        has_statics = pk_file_prefix_length(pk_name_text(job->profile->records.items[i].name));
    if (has_statics)
        pk_notef(job->options->listener, PK_NOTE_WARNING,
                 "no static function matches the samples, which have MD5s in place of names; keep "
                 "their names, or give both builds -funique-internal-linkage-names and the same "
                 "source paths");
}

static bool report(const struct job *job)
{
    static const char *const words[NOUTCOMES] = {
        [MARKED_HOT] = "marked hot",
        [MARKED_WARM] = "marked warm",
        [SCALED] = "scaled",
        [NOT_COLD] = "not cold in training",
        [TOO_SMALL] = "with too few counters",
        [UNMARKED] = "for which the output has no mark",
        [AMBIGUOUS] = "with an ambiguous name",
        [SEVERAL_HASHES] = "with several hashes",
        [ABSENT] = "not in the instrumentation profile",
    };
    const struct pk_listener *listener = job->options->listener;
    size_t counts[NOUTCOMES] = {0};
    for (size_t i = 0; i < job->candidates.count; i++)
        counts[((const struct candidate *)job->candidates.items[i].pointer)->outcome]++;
    warn_of_ambiguous(job);
    warn_of_md5s(job);
    if (counts[UNMARKED])
        pk_note_about(
            listener, PK_NOTE_WARNING, job->is_front_end ? PK_NO_CODE : PK_CODE_NEEDS_RELEASE, NULL,
            "%zu of the functions that have samples stay cold, since they never ran in "
            "training, and %s",
            counts[UNMARKED],
            job->is_front_end
                ? "a front-end profile can hold no pseudo count; train with -fprofile-generate"
                : "the compiler may not know their pseudo counts, as LLVM 16 and later do");
    if (counts[SEVERAL_HASHES])
        pk_notef(listener, PK_NOTE_WARNING,
                 "%zu of the functions that have samples stay cold, since each has records with "
                 "several hashes; supplement the profile of one build of one program",
                 counts[SEVERAL_HASHES]);
    pk_notef(listener, PK_NOTE_REMARK, "supplement: changed %zu of %zu hot or warm functions",
             counts[MARKED_HOT] + counts[MARKED_WARM] + counts[SCALED], job->candidates.count);
    struct pk_sink names = PK_MEMORY_SINK;
    for (enum outcome outcome = 0; outcome < NOUTCOMES; outcome++) {
        list_names(job, outcome, &names);
        if (counts[outcome] && !names.errnum)
            pk_notef(listener, PK_NOTE_REMARK, "  %zu %s: %s", counts[outcome], words[outcome],
                     (const char *)names.buffer);
    }
    bool ok = !names.errnum;
    pk_sink_free(&names);
    return ok;
}

static bool find_thresholds(struct job *job)
{
    const struct pk_instr_profile *profile = job->profile;
    static const uint32_t shares[] = {PK_HOT_SHARE, PK_COLD_SHARE};
    struct pk_summary summary = {0};
    struct pk_cutoff cutoffs[PK_COUNT_OF(shares)] = {0};
    for (size_t i = 0; i < profile->records.count; i++)
        pk_instr_summarize(&summary, &profile->records.items[i]);
    bool ok = pk_summary_cutoffs(&summary, shares, PK_COUNT_OF(shares), cutoffs);
    pk_summary_free(&summary);
    uint32_t given_cold = job->options->cold_count;
    job->counted = (struct thresholds){.hot = cutoffs[0].min_count,
                                       .cold = given_cold ? given_cold : cutoffs[1].min_count};

    const struct pk_sample_summary *of_samples =
        ok ? pk_sample_own_summary(job->samples, job->options->merges_contexts) : NULL;
    if (of_samples)
        job->sampled = (struct thresholds){.hot = pk_count_at(of_samples, PK_HOT_SHARE),
                                           .cold = pk_count_at(of_samples, PK_COLD_SHARE)};
    return of_samples != NULL;
}

bool pk_supplement(struct pk_instr_profile *profile, struct pk_sample_profile *samples,
                   const struct pk_supplementing *options)
{
    struct job job = {.options = options,
                      .profile = profile,
                      .samples = samples,
                      .is_front_end = !(profile->origin.flags & PK_FLAG_IR)};
    bool ok = find_thresholds(&job) &&
              pk_match_spellings(profile, samples->functions, &job.matches) &&
              flatten(&job, &samples->root, NULL) && rank_candidates(&job);
    for (size_t i = 0; ok && i < job.candidates.count; i++) {
        struct candidate *candidate = job.candidates.items[i].pointer;
        if (candidate->first)
            candidate->outcome =
                warm_function(&job, candidate->first, hotness_of(candidate) >= job.sampled.hot);
    }
    ok = ok && report(&job);
    free(job.candidates.items);
    pk_map_free(&job.matches);
    pk_map_free(&job.candidates_by_name);
    pk_arena_free(&job.arena);
    return ok;
}
