/* files.c - from the paths in mappings to the source files of a report. */
#include "base/paths.h"
#include "coverage/candidates.h"

struct finder {
    struct pk_coverage *coverage;
    struct pk_map by_name;  /* by the address of a mapping's path */
    struct pk_map by_local; /* by the hash of the local path */
};

/* Takes a tidy folder and its slash off the start of a tidy path. The folder "" holds all paths. */
static bool take_folder(struct pk_text *path, const char *folder)
{
    struct pk_text rest = *path;
    if (!pk_take_prefix(&rest, folder))
        return false;
    if (folder[0] && strcmp(folder, "/") != 0 && !pk_take_char(&rest, '/'))
        return false;
    *path = rest;
    return true;
}

const char *pk_cov_local_path(struct pk_coverage *coverage, struct pk_text path)
{
    const struct pk_cov_options *options = &coverage->options;
    struct pk_arena *arena = &coverage->arena;
    const char *tidy = pk_path_tidy(arena, path);
    for (size_t i = 0; tidy && i < options->nequivalences; i++) {
        const char *from = pk_path_tidy(arena, options->equivalences[i].from);
        const char *to = pk_path_tidy(arena, options->equivalences[i].to);
        struct pk_text rest = pk_text_of(tidy);
        if (!from || !to)
            return NULL;
        /* LLVM reads "." as the folder of absolute paths too. */
        bool is_outside = !from[0] && pk_path_is_absolute(rest) && options->rule == PK_RULE_UNION;
        if (!is_outside && take_folder(&rest, from))
            return pk_path_join(arena, pk_text_of(to), rest);
    }
    return options->rule == PK_RULE_UNION || !tidy ? tidy : path.data;
}

/* False if memory runs out. */
static bool match_patterns(const struct pk_cov_options *options, struct pk_cov_file *file,
                           const char *path)
{
    bool out_of_memory = false;
    file->is_ignored |= pk_patterns_match(&options->ignored, path, &out_of_memory);
    file->is_included |=
        !options->included.count || pk_patterns_match(&options->included, path, &out_of_memory);
    return !out_of_memory;
}

static struct pk_cov_file *new_file(struct pk_coverage *coverage, const char *path,
                                    const char *local_path)
{
    struct pk_cov_file *file = pk_arena_alloc(&coverage->arena, sizeof *file);
    if (!file || !PK_VEC_PUSH(&coverage->files, file))
        return NULL;
    *file = (struct pk_cov_file){.path = pk_text_of(path), .local_path = local_path};
    return match_patterns(&coverage->options, file, path) ? file : NULL;
}

/* Paths that lead to one local path are one file, and a pattern may match any of them. */
static struct pk_cov_file *united_file(struct finder *f, const char *path, const char *local_path)
{
    uint64_t key = pk_hash_bytes(local_path, strlen(local_path));
    struct pk_cov_file *file;
    while ((file = (void *)pk_map_get(&f->by_local, key)) &&
           strcmp(file->local_path, local_path) != 0)
        key++;
    if (!file)
        file = new_file(f->coverage, local_path, local_path);
    if (!file || !pk_map_add(&f->by_local, key, file))
        return NULL;
    bool is_matched = strcmp(path, local_path) == 0;
    return is_matched || match_patterns(&f->coverage->options, file, path) ? file : NULL;
}

/* NULL if memory runs out. */
static struct pk_cov_file *file_of(struct finder *f, const struct pk_name *path)
{
    struct pk_cov_file *file = (void *)pk_map_get(&f->by_name, (uintptr_t)path);
    if (file)
        return file;
    const char *local_path = pk_cov_local_path(f->coverage, pk_name_text(path));
    if (!local_path)
        return NULL;
    file = f->coverage->options.rule == PK_RULE_UNION
               ? united_file(f, path->text, local_path)
               : new_file(f->coverage, path->text, local_path);
    return file && pk_map_add(&f->by_name, (uintptr_t)path, file) ? file : NULL;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(struct pk_cov_file *const *)a)->path.data,
                  (*(struct pk_cov_file *const *)b)->path.data);
}

bool pk_cov_find_files(struct pk_coverage *coverage, struct pk_candidate *candidates)
{
    struct finder f = {.coverage = coverage};
    bool ok = true;
    for (size_t i = 0; ok && i < coverage->catalog->entries.count; i++) {
        struct pk_candidate *candidate = &candidates[i];
        for (uint32_t part = 0; ok && part < candidate->nparts; part++) {
            const struct pk_cov_file *file = file_of(&f, candidate->paths[part]);
            memcpy((void *)&candidate->files[part], (const void *)&file, sizeof file);
            ok = file != NULL;
        }
    }
    pk_map_free(&f.by_name);
    pk_map_free(&f.by_local);
    if (coverage->files.count)
        qsort((void *)coverage->files.items, coverage->files.count, sizeof *coverage->files.items,
              compare_paths);
    for (size_t i = 0; i < coverage->files.count; i++)
        coverage->files.items[i]->rank = (uint32_t)i;
    coverage->nranks = coverage->files.count;
    return ok;
}

bool pk_cov_fill_files(struct pk_coverage *coverage)
{
    const struct pk_cov_function *functions = coverage->functions.items;
    for (size_t i = 0; i < coverage->functions.count; i++)
        for (uint32_t part = 0; part < functions[i].nparts; part++)
            functions[i].files[part]->nfunctions++;
    size_t nkept = 0;
    for (size_t i = 0; i < coverage->files.count; i++) {
        struct pk_cov_file *file = coverage->files.items[i];
        if (!file->nfunctions)
            continue;
        coverage->files.items[nkept++] = file;
        file->functions =
            pk_arena_array(&coverage->arena, file->nfunctions, sizeof *file->functions);
        file->nfunctions = 0;
        if (!file->functions)
            return false;
    }
    coverage->files.count = nkept;
    for (uint32_t i = 0; i < coverage->functions.count; i++) {
        for (uint32_t part = 0; part < functions[i].nparts; part++) {
            struct pk_cov_file *file = functions[i].files[part];
            if (!file->nfunctions || file->functions[file->nfunctions - 1] != i)
                file->functions[file->nfunctions++] = i;
        }
    }
    return true;
}

/* A path comes from a binary, so it may name a pipe or a device, whose reading would not end. */
struct pk_error *pk_cov_open_source(struct pk_file *file, const char *path)
{
    enum pk_file_type type = pk_type_of(path);
    if (type == PK_DEVICE || type == PK_OTHER_FILE)
        return pk_errorf(PK_ERR_IO, "%s: a source must be a regular file", path);
    return pk_file_open(file, strcmp(path, "-") == 0 ? "./-" : path);
}
