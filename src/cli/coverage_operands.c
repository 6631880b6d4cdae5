/* coverage_operands.c - which binaries, profiles and sources a cov command is given. */
#include "base/paths.h"
#include "cli/coverage.h"
#include "cli/loading.h"
#include "coverage/mapping/sorting.h"
#include "object/format/machines.h"
#include "os/clock.h"

static bool is_among(const char *word, const pk_word_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (words->items[i] == word) /* the very word, not one like it */
            return true;
    return false;
}

static struct pk_error *add_binary(struct pk_cov_job *job, const char *path)
{
    return PK_VEC_PUSH(&job->counted.operands.binaries, (struct pk_cov_binary){.path = path})
               ? NULL
               : pk_error_nomem();
}

/* As in LLVM, only the first operand is a binary. */
static struct pk_error *take_by_position(struct pk_cov_job *job)
{
    const struct pk_cov_args *args = job->args;
    const pk_word_list *operands = job->invocation->operands;
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < operands->count; i++) {
        const char *word = operands->items[i];
        if (i || is_among(word, &args->sources))
            err = PK_VEC_PUSH(&job->sources, word) ? NULL : pk_error_nomem();
        else if (word[0])
            err = add_binary(job, word);
    }
    for (size_t i = 0; !err && i < args->objects.count; i++)
        err = add_binary(job, args->objects.items[i]);
    return err;
}

static void note_time(struct pk_cov_job *job, const char *path)
{
    struct pk_status status;
    pk_status_of(path, &status);
    if (status.modified.tv_sec > job->time.tv_sec)
        job->time = status.modified;
}

/*
 * A directory of binaries may hold any old profiles. They are not meant if a command makes new
 * ones, or if some of them are picked out by other operands.
 */
static struct pk_error *take_path(struct pk_cov_job *job, const char *path, bool is_first,
                                  bool is_picked_from, unsigned *found)
{
    struct pk_cov_operands *operands = &job->counted.operands;
    bool is_directory = pk_type_of(path) == PK_DIRECTORY;
    bool waits = is_directory && (job->runs_directory || is_picked_from);
    unsigned wanted = PK_HAS_BINARIES | (job->args->has_no_profile || waits ? 0 : PK_HAS_PROFILES) |
                      (job->runs_directory ? PK_HAS_NEW_PROFILES : 0);
    struct pk_error *err = pk_cov_add_operand(operands, path, wanted, found);
    if (!err && waits && *found == PK_HAS_PROFILES)
        err = pk_cov_add_operand(operands, path, wanted = PK_HAS_PROFILES, found);
    if (*found & wanted & PK_HAS_PROFILES) {
        job->counted.title = job->counted.title ? job->counted.title : path;
        note_time(job, path);
    }
    if (err || *found)
        return pk_reword_load_error(job, err, path);
    if (is_first && !is_directory) /* reading it will say what is wrong with it */
        return add_binary(job, path);
    if (job->survey)
        return pk_errorf(PK_ERR_USAGE, "%s: it is no binary or raw profile, and holds none", path);
    return PK_VEC_PUSH(&job->sources, path) && PK_VEC_PUSH(&job->presumed_sources, path)
               ? NULL
               : pk_error_nomem();
}

struct operand {
    const char *word, *path; /* the latter is absolute */
    bool is_directory, is_first;
    unsigned found;
};

/* Files come first, and then the innermost directories, since they say more of what is meant. */
static bool operand_is_before(const void *first, const void *second)
{
    const struct operand *a = first;
    const struct operand *b = second;
    return b->is_directory && (!a->is_directory || strlen(a->path) > strlen(b->path));
}

static struct pk_error *take_paths(struct pk_cov_job *job, const char *const *words, size_t count)
{
    struct operand *operands = pk_arena_array(&job->arena, count, sizeof *operands);
    bool ok = operands != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        operands[i] = (struct operand){.word = words[i],
                                       .path = pk_path_from(&job->arena, job->directory, words[i]),
                                       .is_directory = pk_type_of(words[i]) == PK_DIRECTORY,
                                       .is_first = !i};
        ok = operands[i].path != NULL;
    }
    if (!ok || !pk_sort_stably(operands, count, sizeof *operands, operand_is_before))
        return pk_error_nomem();
    struct pk_error *err = NULL;
    for (struct operand *operand = operands; !err && operand < operands + count; operand++) {
        bool is_picked_from = false;
        for (const struct operand *inner = operands; operand->is_directory && inner < operand;
             inner++)
            is_picked_from |=
                inner->found == PK_HAS_PROFILES && pk_path_within(inner->path, operand->path);
        err = take_path(job, operand->word, operand->is_first, is_picked_from, &operand->found);
    }
    return err;
}

static struct pk_error *take_commands_files(struct pk_cov_job *job, const char *command)
{
    struct pk_cov_side *side = &job->counted;
    job->time = pk_wall_time();
    side->title = command;
    struct pk_error *err = pk_inputs_add(&side->operands.raw, pk_text_of(job->runs_directory));
    if (err || side->runs || side->operands.raw.list.count)
        return err;
    return pk_errorf(PK_ERR_USAGE,
                     "%s: it wrote no profile; was the code built for coverage, and does the "
                     "command leave LLVM_PROFILE_FILE as it is?",
                     command);
}

static struct pk_error *take_by_content(struct pk_cov_job *job)
{
    const pk_word_list *words = job->invocation->operands;
    size_t count = job->runs_directory ? job->invocation->noperands_before_dashes : words->count;
    size_t npaths = 0;
    while (npaths < count && !is_among(words->items[npaths], &job->args->sources))
        npaths++;
    if (!PK_VEC_APPEND(&job->sources, (const void *)(words->items + npaths), count - npaths))
        return pk_error_nomem();
    struct pk_error *err = take_paths(job, words->items, npaths);
    for (size_t i = 0; !err && i < job->args->objects.count; i++)
        err = take_paths(job, &job->args->objects.items[i], 1);
    if (!err && job->runs_directory && !npaths && !job->args->objects.count)
        err = take_paths(job, &(const char *){"."}, 1);
    return err || !job->runs_directory ? err : take_commands_files(job, words->items[count]);
}

static struct pk_error *take_others(struct pk_cov_job *job, const char *path)
{
    struct pk_cov_side *side = &job->without;
    side->title = side->title ? side->title : path;
    unsigned found = PK_HAS_PROFILES;
    struct pk_error *err = job->sorts_operands
                               ? pk_cov_add_operand(&side->operands, path, PK_HAS_PROFILES, &found)
                               : pk_inputs_add(&side->operands.merged, pk_text_of(path));
    if (!err && !(found & PK_HAS_PROFILES))
        return pk_errorf(PK_ERR_USAGE, "%s: it is no profile, and holds none", path);
    return err || job->sorts_operands ? err : pk_check_not_empty(&side->operands.merged, path);
}

static struct pk_error *take_machines(struct pk_cov_job *job)
{
    const pk_word_list *machines = &job->args->machines;
    for (size_t i = 0; i < machines->count; i++)
        if (!pk_is_machine_name(machines->items[i]))
            return pk_errorf(PK_ERR_USAGE, "unknown architecture: %s", machines->items[i]);
    if (machines->count > 1 && machines->count != job->counted.operands.binaries.count)
        return pk_errorf(PK_ERR_USAGE,
                         "number of architectures doesn't match the number of objects");
    for (size_t i = 0; machines->count && i < job->counted.operands.binaries.count; i++)
        job->counted.operands.binaries.items[i].machine = machines->items[i % machines->count];
    return NULL;
}

static struct pk_error *guard_side(const struct pk_cov_job *job, const struct pk_cov_side *side)
{
    const struct pk_inputs *lists[] = {&side->operands.raw, &side->operands.merged,
                                       &side->operands.found_merged};
    struct pk_error *err = NULL;
    for (size_t i = 0; i < PK_COUNT_OF(lists) && !err; i++)
        err = pk_guard_inputs(lists[i], job->invocation->output);
    return err;
}

static struct pk_error *check_operands(const struct pk_cov_job *job)
{
    const struct pk_cov_operands *operands = &job->counted.operands;
    const pk_word_list *words = job->invocation->operands;
    if (!operands->binaries.count && !pk_asks_servers(job->args) && !job->args->directories.count) {
        if (job->sorts_operands && words->count)
            return pk_errorf(PK_ERR_USAGE, "no coverage data found: there is no program or shared "
                                           "library among the operands, or in their directories");
        return pk_errorf(PK_ERR_USAGE, "No filenames specified! Give the program that ran");
    }
    if (job->sorts_operands && !job->counted.title && !job->args->has_no_profile)
        return pk_errorf(PK_ERR_USAGE,
                         "no profile was found among the operands; give the raw files or their "
                         "directory%s",
                         job->survey ? "" : ", a command after --, or -empty-profile");
    struct pk_error *err = guard_side(job, &job->counted);
    return err ? err : guard_side(job, &job->without);
}

struct pk_error *pk_list_cov_inputs(struct pk_cov_job *job)
{
    const struct pk_cov_args *args = job->args;
    struct pk_error *err = job->sorts_operands ? take_by_content(job) : take_by_position(job);
    for (size_t i = 0; !err && i < args->questions.without.count; i++)
        err = take_others(job, args->questions.without.items[i]);
    if (!err)
        err = check_operands(job);
    if (pk_if_given(args->profile)) {
        job->counted.title = args->profile;
        note_time(job, args->profile);
    }
    job->options.expects_names = args->names_functions && !job->sources.count &&
                                 !args->included.count && !args->ignored.count;
    return err ? err : take_machines(job);
}
