/* sources.h - the text of source files, by line. */
#ifndef PK_VIEW_COVERAGE_SOURCES_H
#define PK_VIEW_COVERAGE_SOURCES_H

#include "coverage/coverage.h"

struct pk_source_text {
    struct pk_error *fault; /* if it cannot be read */
    struct pk_text text;
    const size_t *starts; /* of each line, and then the end of the text */
    size_t nlines;
};

/* One per thread, since many files expand the macros of a few. A zeroed struct is empty. */
struct pk_sources {
    struct pk_map by_file;
    struct pk_arena arena;
    size_t nbytes;
    PK_VEC(struct pk_error *) faults;
};

/* It lasts until the next pk_sources_trim(). NULL if memory runs out. */
const struct pk_source_text *pk_source_text_of(struct pk_sources *sources,
                                               const struct pk_cov_file *file);

/* Forgets all of them if they have grown large. */
void pk_sources_trim(struct pk_sources *sources);
void pk_sources_free(struct pk_sources *sources);

/* From 1, and without its line end. */
static inline struct pk_text pk_text_of_line(const struct pk_source_text *source, size_t number)
{
    struct pk_text line = {source->text.data + source->starts[number - 1],
                           source->starts[number] - source->starts[number - 1]};
    if (line.length && line.data[line.length - 1] == '\n')
        line.length -= line.length > 1 && line.data[line.length - 2] == '\r' ? 2 : 1;
    return line;
}

#endif
