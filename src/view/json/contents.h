/* contents.h - all that a profile holds, as "show --json" gives it. */
#ifndef PK_VIEW_JSON_CONTENTS_H
#define PK_VIEW_JSON_CONTENTS_H

#include "instr/profile.h"
#include "instr/raw/binary.h"
#include "memprof/profile.h"
#include "sample/profile.h"
#include "view/json/document.h"

/* Each keeps only the functions whose names hold name_part, unless that is NULL. They are false if
 * memory runs out. */
PK_MUST_USE bool pk_put_instr_as_json(struct pk_sink *sink, const struct pk_instr_profile *profile,
                                      const char *name_part);
PK_MUST_USE bool pk_put_samples_as_json(struct pk_sink *sink, struct pk_sample_profile *profile,
                                        const char *name_part);
void pk_put_heap_as_json(struct pk_sink *sink, const struct pk_heap_profile *profile,
                         const struct pk_heap_stacks *stacks, const struct pk_map *names,
                         const char *name_part);
void pk_put_counter_variables_as_json(struct pk_sink *sink,
                                      const struct pk_profiled_binary *binary);

/* Writes "context": its frames, the outermost first. False if memory runs out. */
PK_MUST_USE bool pk_json_context(struct pk_json *json, struct pk_functions *functions,
                                 const struct pk_node *context);

static inline bool pk_name_holds(const struct pk_name *name, const char *part)
{
    return !part || (name && memmem(name->text, name->length, part, strlen(part)));
}

#endif
