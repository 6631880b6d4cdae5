/*
 * functions.h - the names behind the MD5s in sample profiles.
 *
 * Profiles that are merged or compared share one table, so a function that one knows only by its
 * MD5 meets its name in another. Any thread may use the table.
 */
#ifndef PK_SAMPLE_FUNCTIONS_H
#define PK_SAMPLE_FUNCTIONS_H

#include "input/renames.h"
#include "io/sink.h"
#include "os/threads.h"

struct pk_functions {
    struct pk_names *names;
    struct pk_renames renames; /* applied as files are read */
    struct pk_mutex lock;
    struct pk_map by_md5;
    const struct pk_name *clash[2]; /* two names with one MD5, if any have been met */
};

/* It must be freed even if this fails. */
PK_MUST_USE bool pk_functions_init(struct pk_functions *functions);
void pk_functions_free(struct pk_functions *functions);

/*
 * The function that a name in a file means. PK_THE_LINE_ITSELF if name is NULL or memory runs out.
 */
uint64_t pk_functions_enter(struct pk_functions *functions, struct pk_name *name);

/* NULL if only the MD5 is known. */
const struct pk_name *pk_functions_name(struct pk_functions *functions, uint64_t md5);

/* An error if two names were entered that sample profiles cannot tell apart. */
struct pk_error *pk_functions_check(struct pk_functions *functions);

/*
 * Text profiles repeat each name many times. A thread's cache finds the function with one load from
 * memory, where the shared table takes several. It compares no text, but more bits of hash than the
 * MD5 itself has. A zeroed struct is empty.
 */
struct pk_function_cache {
    struct pk_cached_function *slots;
    size_t nslots;
};

/* Makes it large enough for so much text. False if memory runs out. */
PK_MUST_USE bool pk_function_cache_fit(struct pk_function_cache *cache, size_t text_nbytes);
void pk_function_cache_free(struct pk_function_cache *cache);

/* As pk_functions_enter(), for a name that is not interned yet. */
uint64_t pk_functions_enter_cached(struct pk_functions *functions, struct pk_function_cache *cache,
                                   struct pk_namer *namer, struct pk_text name);

/* Writes the name or, if that is NULL, the MD5 in decimal. */
static inline void pk_put_function(struct pk_sink *sink, const struct pk_name *name, uint64_t md5)
{
    if (name)
        pk_put(sink, name->text, name->length);
    else
        pk_put_decimal(sink, md5);
}

#endif
