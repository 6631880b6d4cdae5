#include "gen/job/job.h"

#include "gen/warnings.h"
#include "sample/merge/merge.h"

#define SAY_LEFT_OUT "it is left out of the profile: "

static void note_with_path(void *context, const struct pk_note *note)
{
    const struct pk_gen_member *member = context;
    const char *path = member->options.binary.path;
    struct pk_text rest = pk_text_of(note->message);
    bool continues_another = pk_text_starts(rest, ' ');
    if (continues_another || (pk_take_prefix(&rest, path) && pk_text_starts(rest, ':')))
        pk_note_pass_on(member->job_listener, note);
    else
        pk_note_about(member->job_listener, note->level, note->code, path, "%s", note->message);
}

/*
 * Whether the newest binary is an earlier one, perhaps as a link or a copy. Its samples would then
 * count twice.
 */
static bool repeats_a_member(const struct pk_gen_job *job, const struct pk_object *object)
{
    for (size_t i = 0; i + 1 < job->count; i++) {
        const struct pk_object *other = &job->members[i].gen.binary.object;
        if (object->build_id.length
                ? pk_same_build(object->build_id, other->build_id)
                : object->file.size == other->file.size &&
                      !memcmp(object->file.data, other->file.data, object->file.size))
            return true;
    }
    return false;
}

static struct pk_error *add_member(struct pk_gen_job *job, const struct pk_gen_options *options,
                                   struct pk_binary_paths paths, bool is_alone)
{
    struct pk_gen_member *member = &job->members[job->count++];
    *member = (struct pk_gen_member){.options = *options,
                                     .job_listener = job->listener,
                                     .listener = {.note = note_with_path, .context = member}};
    member->options.binary.path = paths.binary;
    member->options.binary.debug_path = paths.debug;
    member->options.binary.dwp_path = paths.dwp;
    struct pk_error *err =
        pk_gen_open(&member->gen, &member->options, is_alone ? job->listener : &member->listener);
    if (!err && repeats_a_member(job, &member->gen.binary.object)) {
        pk_gen_free(&member->gen);
        job->count--;
    }
    return err;
}

/* A binary without samples is left out with a warning, unless none has any, which is an error. */
static struct pk_error *take_counts(struct pk_gen_job *job, struct pk_binary_counts *result)
{
    bool has_any = false;
    for (size_t i = 0; i < job->count; i++) {
        job->members[i].has_samples = result[i].sums.by_status[PK_USED];
        has_any |= job->members[i].has_samples;
    }
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < job->count; i++) {
        struct pk_gen_member *member = &job->members[i];
        if (has_any && !member->has_samples) {
            pk_notef(member->gen.listener, PK_NOTE_WARNING, SAY_LEFT_OUT "%s",
                     result[i].absence ? result[i].absence->message : "no sample fell in it");
            memcpy(member->gen.by_status, result[i].sums.by_status, sizeof member->gen.by_status);
        } else if (result[i].absence) {
            err = result[i].absence;
            result[i].absence = NULL;
        } else {
            member->has_samples = true; /* or building its profile will say why not */
            err = pk_gen_take_counts(&member->gen, &result[i]);
        }
    }
    return err;
}

static struct pk_error *read_recordings(struct pk_gen_job *job,
                                        const struct pk_gen_options *options)
{
    struct pk_binary_counts *result = calloc(job->count + 1, sizeof *result);
    if (!result)
        return pk_error_nomem();
    for (size_t i = 0; i < job->count; i++)
        result[i].binary = &job->members[i].gen.binary;
    struct pk_error *err = pk_count_recordings(result, job->count, options->paths, options->npaths,
                                               &options->recording, job->listener);
    if (!err)
        err = take_counts(job, result);
    for (size_t i = 0; i < job->count; i++)
        pk_binary_counts_free(&result[i]);
    free(result);
    return err;
}

struct pk_error *pk_gen_job_read(struct pk_gen_job *job, const struct pk_gen_options *options,
                                 const struct pk_binary_paths *binaries, size_t nbinaries,
                                 const struct pk_listener *listener)
{
    *job = (struct pk_gen_job){.members = calloc(nbinaries, sizeof *job->members),
                               .listener = listener};
    if (!pk_functions_init(&job->functions) || !job->members)
        return pk_error_nomem();
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < nbinaries; i++)
        err = add_member(job, options, binaries[i], nbinaries == 1);
    if (err)
        return err;
    if (options->input == PK_GEN_RECORDINGS)
        return read_recordings(job, options);
    job->members->has_samples = true;
    return pk_gen_read_other_input(&job->members->gen);
}

static struct pk_error *add_up(struct pk_gen_job *job, struct pk_inputs *profiles)
{
    const struct pk_input *first = profiles->list.items;
    for (const struct pk_input *other = first; other < first + profiles->list.count; other++)
        if (other->open.samples->kind.is_probe_based != first->open.samples->kind.is_probe_based)
            return pk_error_of(
                PK_ERR_CONFLICT, PK_CODE_NEEDS_LINES,
                "only one of %s and %s has pseudo probes, and a profile goes by those "
                "or by lines; make one for each",
                first->path, other->path);
    struct pk_listener notes = {.note = job->listener->note, .context = job->listener->context};
    const struct pk_sample_merge_options options = {.reading.discriminator_mask = UINT32_MAX,
                                                    .failure_mode = PK_FAIL_WITH_THE_FAULT,
                                                    .nthreads =
                                                        job->members[0].options.binary.nthreads,
                                                    .listener = &notes};
    struct pk_error *err = pk_sample_merge(profiles, &options, &job->functions, &job->sum);
    job->profile = job->sum;
    return err;
}

/* A library that only started up may have a sample or two, in code that no profile has. */
static bool has_barely_run(const struct pk_gen *gen)
{
    return gen->is_empty && gen->binary.functions.count &&
           pk_saturating_sum(gen->by_status[PK_USED], gen->by_status[PK_NO_FUNCTION]) <
               PK_MIN_EVIDENCE;
}

static bool has_another_with_samples(const struct pk_gen_job *job, size_t index)
{
    for (size_t i = 0; i < job->count; i++)
        if (i != index && job->members[i].has_samples)
            return true;
    return false;
}

static struct pk_error *build_member(struct pk_gen_job *job, size_t index,
                                     struct pk_inputs *profiles)
{
    struct pk_gen *gen = &job->members[index].gen;
    struct pk_error *err = pk_gen_build(gen);
    if (!err) {
        const struct pk_binary_options *binary = &gen->binary.options;
        if (binary->is_for_gcc && profiles->list.items && binary->gcc_version != job->gcc_version)
            return pk_error_of(
                PK_ERR_CONFLICT, PK_CODE_GCC_RELEASES,
                "%s and %s were built by releases of GCC that read different versions "
                "of profile; make one for each",
                profiles->list.items->path, binary->path);
        job->gcc_version = binary->gcc_version;
        job->profile = gen->profile;
        return pk_inputs_add_open(profiles, gen->binary.options.path,
                                  (struct pk_open_input){.samples = gen->profile},
                                  (struct pk_ratio){1, 1});
    }
    if (!has_barely_run(gen) || !has_another_with_samples(job, index))
        return err;
    pk_error_free(err);
    job->members[index].has_samples = false;
    pk_notef(gen->listener, PK_NOTE_WARNING, SAY_LEFT_OUT "its few samples are of no use");
    return NULL;
}

struct pk_error *pk_gen_job_build(struct pk_gen_job *job)
{
    struct pk_inputs profiles = {.kind = PK_KIND_SAMPLE};
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < job->count; i++)
        if (job->members[i].has_samples)
            err = build_member(job, i, &profiles);
    if (!err && profiles.list.count > 1)
        err = add_up(job, &profiles);
    pk_inputs_free(&profiles);
    return err;
}

void pk_gen_job_summarize(const struct pk_gen_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        pk_gen_summarize(&job->members[i].gen);
}

void pk_gen_job_free(struct pk_gen_job *job)
{
    pk_sample_free(job->sum);
    pk_functions_free(&job->functions);
    for (size_t i = 0; i < job->count; i++)
        pk_gen_free(&job->members[i].gen);
    free(job->members);
}
