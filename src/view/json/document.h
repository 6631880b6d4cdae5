/* document.h - what all of profkit's own JSON has in common; see docs/json.md. */
#ifndef PK_VIEW_JSON_DOCUMENT_H
#define PK_VIEW_JSON_DOCUMENT_H

#include "input/identify.h"
#include "profile/traits.h"
#include "view/text/demangle.h"
#include "view/text/json.h"

enum { PK_JSON_VERSION = 1 };

const char *pk_kind_word(enum pk_kind kind);

/* Opens the outermost object. It gets no kind if that is unknown. */
struct pk_json pk_begin_document(struct pk_sink *sink, const char *command, enum pk_kind kind);
void pk_end_document(struct pk_json *json);

/* Writes "name", "demangled" and "md5". The first two are null if name is NULL. */
void pk_json_function(struct pk_json *json, const struct pk_name *name, uint64_t md5);

void pk_json_traits(struct pk_json *json, struct pk_traits traits);

/* Writes "line", and the other half under its key. */
void pk_json_location(struct pk_json *json, uint64_t location, const char *key);

#endif
