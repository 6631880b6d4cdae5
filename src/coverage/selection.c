#include "coverage/selection.h"

#include "base/paths.h"
#include "coverage/mapping/sorting.h"
#include "object/format/members.h"

#define MISPLACED "this is a binary, but it stands where a source file does"

struct alias {
    const char *path;
    struct pk_cov_file *file;
};

struct selector {
    struct pk_coverage *coverage;
    const char *directory;
    PK_VEC(struct alias) aliases; /* the paths by which a user can name each file, in order */
    struct pk_arena arena;
    bool out_of_memory;
};

static bool is_kept(const struct pk_cov_file *file)
{
    return file->is_included && !file->is_ignored;
}

static bool report(struct pk_coverage *coverage, struct pk_cov_file *file)
{
    file->is_reported = true;
    return PK_VEC_PUSH(&coverage->reported, file);
}

bool pk_cov_select_all(struct pk_coverage *coverage)
{
    for (size_t i = 0; i < coverage->files.count; i++)
        if (is_kept(coverage->files.items[i]) && !report(coverage, coverage->files.items[i]))
            return false;
    return true;
}

/* NULL if memory runs out. */
static const char *absolute(struct selector *s, const char *path)
{
    const char *joined = pk_path_from(&s->arena, s->directory, path);
    s->out_of_memory |= !joined;
    return joined;
}

static bool alias_is_before(const void *a, const void *b)
{
    return strcmp(((const struct alias *)a)->path, ((const struct alias *)b)->path) < 0;
}

static bool list_aliases(struct selector *s)
{
    const struct pk_coverage *coverage = s->coverage;
    bool is_union = coverage->options.rule == PK_RULE_UNION;
    for (size_t i = 0; i < coverage->files.count; i++) {
        struct pk_cov_file *file = coverage->files.items[i];
        const char *path = is_union ? absolute(s, file->local_path) : file->local_path;
        if (!path || !PK_VEC_PUSH(&s->aliases, (struct alias){path, file}))
            return false;
    }
    for (size_t i = 0; i < coverage->files.count; i++) {
        struct pk_cov_file *file = coverage->files.items[i];
        if (file->path.data != file->local_path &&
            !PK_VEC_PUSH(&s->aliases, (struct alias){file->path.data, file}))
            return false;
    }
    return pk_sort_stably(s->aliases.items, s->aliases.count, sizeof *s->aliases.items,
                          alias_is_before);
}

/* The first alias that starts so, or NULL. */
static const struct alias *find(const struct selector *s, const char *start)
{
    size_t low = 0;
    for (size_t high = s->aliases.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(s->aliases.items[middle].path, start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == s->aliases.count || strncmp(s->aliases.items[low].path, start, strlen(start)) != 0)
        return NULL;
    return &s->aliases.items[low];
}

/* Returns whether the file has coverage. LLVM holds the patterns to the path that was given. */
static bool select_file(struct selector *s, const char *path)
{
    const struct pk_cov_options *options = &s->coverage->options;
    const struct alias *alias = find(s, path);
    if (!alias || strcmp(alias->path, path) != 0)
        return false;
    bool keeps = is_kept(alias->file) && !alias->file->is_reported;
    if (options->rule == PK_RULE_LLVM)
        keeps = !pk_patterns_match(&options->ignored, path, &s->out_of_memory) &&
                (!options->included.count ||
                 pk_patterns_match(&options->included, path, &s->out_of_memory));
    s->out_of_memory |= keeps && !report(s->coverage, alias->file);
    return true;
}

/* It enters only folders that hold a file with coverage, which also bounds its recursion. */
static struct pk_error *select_folder(struct selector *s, const char *path)
{
    size_t length = strcmp(path, "/") == 0 ? 0 : strlen(path);
    char *start = pk_arena_string(&s->arena, path, length + 1);
    if (!start)
        return pk_error_nomem();
    start[length] = '/';
    if (!find(s, start))
        return NULL;
    struct pk_listing listing;
    int errnum = pk_list_as_stored(path, &listing);
    struct pk_error *err = errnum && errnum != ENOENT ? pk_error_errno(path, errnum) : NULL;
    for (size_t i = 0; i < listing.count && !err; i++) {
        const char *child =
            pk_path_join(&s->arena, pk_text_of(path), pk_text_of(pk_listed_name(&listing, i)));
        if (!child)
            err = pk_error_nomem();
        else if (!select_file(s, child))
            err = select_folder(s, child);
    }
    pk_listing_free(&listing);
    return err;
}

static bool is_binary(const char *path)
{
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    bool result = !err && pk_starts_as_binary(&file);
    if (!err)
        pk_file_close(&file);
    pk_error_free(err);
    return result;
}

static struct pk_error *select_source(struct selector *s, const char *source,
                                      const struct pk_listener *listener)
{
    const struct pk_cov_options *options = &s->coverage->options;
    const char *path = absolute(s, source);
    if (!path)
        return NULL;
    /* By the union rule, files are known only by their local paths. */
    if (options->rule == PK_RULE_UNION && options->nequivalences && !find(s, path)) {
        source = pk_cov_local_path(s->coverage, pk_text_of(path));
        if (!source || !(path = absolute(s, source)))
            return pk_error_nomem();
    }
    enum pk_file_type type = pk_type_of(source);
    if (type == PK_DIRECTORY)
        return select_folder(s, path);
    /* Only a listing needs a file's text, but LLVM asks for it unless paths are mapped. */
    bool may_be_missing = options->nequivalences || options->rule == PK_RULE_UNION;
    if ((type != PK_NO_FILE || may_be_missing) && select_file(s, path))
        return NULL;
    if (type == PK_NO_FILE && !options->nequivalences)
        pk_note_about(listener, PK_NOTE_WARNING, PK_NO_CODE, source,
                      "Source file doesn't exist, proceeded by ignoring it.");
    if (type != PK_REGULAR_FILE || !is_binary(path))
        return NULL;
    /* Without it, the report would lack its code, or call that code unrun. */
    if (options->rule == PK_RULE_UNION)
        return pk_error_coded(pk_errorf(PK_ERR_USAGE, "%s: " MISPLACED, source),
                              PK_CODE_BINARY_AS_SOURCE);
    pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_BINARY_AS_SOURCE, source,
                  MISPLACED ", and is ignored");
    return NULL;
}

static bool file_is_before(const void *a, const void *b)
{
    return (*(struct pk_cov_file *const *)a)->rank < (*(struct pk_cov_file *const *)b)->rank;
}

struct pk_error *pk_cov_select(struct pk_coverage *coverage, const char *const *sources,
                               size_t count, const char *directory,
                               const struct pk_listener *listener)
{
    struct selector s = {.coverage = coverage, .directory = directory};
    s.out_of_memory = !list_aliases(&s);
    struct pk_error *err = NULL;
    for (size_t i = 0; i < count && !err && !s.out_of_memory; i++)
        err = select_source(&s, sources[i], listener);
    if (coverage->options.rule == PK_RULE_UNION)
        s.out_of_memory |=
            !pk_sort_stably((void *)coverage->reported.items, coverage->reported.count,
                            sizeof *coverage->reported.items, file_is_before);
    free(s.aliases.items);
    pk_arena_free(&s.arena);
    return !err && s.out_of_memory ? pk_error_nomem() : err;
}
