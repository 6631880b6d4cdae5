#include "view/coverage/sources.h"

enum { MAX_KEPT_NBYTES = 2 << 20 };

static bool keep_text(struct pk_sources *sources, const struct pk_file *file,
                      struct pk_source_text *source)
{
    struct pk_text text = {pk_arena_copy(&sources->arena, file->data, file->size, 1), file->size};
    if (!text.data)
        return false;
    size_t nlines = 0;
    for (size_t i = 0; i < text.length; i++)
        nlines += text.data[i] == '\n';
    size_t *starts = pk_arena_array(&sources->arena, nlines + 2, sizeof *starts);
    if (!starts)
        return false;
    *source = (struct pk_source_text){.text = text, .starts = starts};
    for (struct pk_text rest = text; rest.length; pk_text_cut(&rest, '\n'))
        starts[source->nlines++] = text.length - rest.length;
    starts[source->nlines] = text.length;
    sources->nbytes += text.length + nlines * sizeof *starts;
    return true;
}

const struct pk_source_text *pk_source_text_of(struct pk_sources *sources,
                                               const struct pk_cov_file *file)
{
    struct pk_source_text *source = (void *)pk_map_get(&sources->by_file, file->rank);
    if (source)
        return source;
    source = pk_arena_zeros(&sources->arena, 1, sizeof *source);
    if (!source || !PK_VEC_RESERVE(&sources->faults, 1))
        return NULL;
    struct pk_file opened = {0};
    source->fault = pk_cov_open_source(&opened, file->local_path);
    bool ok =
        source->fault ? source->fault->kind != PK_ERR_NOMEM : keep_text(sources, &opened, source);
    if (source->fault)
        sources->faults.items[sources->faults.count++] = source->fault;
    else
        pk_file_close(&opened);
    return ok && pk_map_add(&sources->by_file, file->rank, source) ? source : NULL;
}

static void forget(struct pk_sources *sources)
{
    for (size_t i = 0; i < sources->faults.count; i++)
        pk_error_free(sources->faults.items[i]);
    sources->faults.count = sources->nbytes = 0;
    pk_map_clear(&sources->by_file);
    pk_arena_reset(&sources->arena);
}

void pk_sources_trim(struct pk_sources *sources)
{
    if (sources->nbytes > MAX_KEPT_NBYTES)
        forget(sources);
}

void pk_sources_free(struct pk_sources *sources)
{
    forget(sources);
    pk_map_free(&sources->by_file);
    pk_arena_free(&sources->arena);
    free((void *)sources->faults.items);
}
