/*
 * text.h - the format that people read and edit.
 *
 * Header lines start with ':'. Each record is then a name, a hash, counters, and optionally a
 * bitmap and value sites, an item a line. Lines that start with '#' are comments.
 */
#ifndef PK_INSTR_FORMAT_TEXT_H
#define PK_INSTR_FORMAT_TEXT_H

#include "base/file.h"
#include "base/sink.h"
#include "instr/profile.h"

/* Stands for a target that has no name in the profile. */
#define PK_EXTERNAL_SYMBOL "** External Symbol **"

/*
 * Text has no version to say that equal twins are one count (see aliases.h), so a comment says it.
 */
#define PK_TWINS_NOTICE \
    "# Equal records whose hashes differ only in the top four bits are one count"

bool pk_text_has_twins(const struct pk_file *file);

/* Fills an empty profile. */
struct pk_error *pk_text_read(const struct pk_file *file, struct pk_namer *namer,
                              struct pk_instr_profile *profile);

struct pk_error *pk_text_write(const struct pk_instr_profile *profile, struct pk_sink *sink);

/* by_md5 comes from pk_instr_index_names(). */
void pk_text_write_record(struct pk_sink *sink, const struct pk_record *record,
                          const struct pk_map *by_md5);

/* Writes the name with that MD5, or else the fallback. */
void pk_put_name_of(struct pk_sink *sink, const struct pk_map *by_md5, uint64_t md5,
                    const char *fallback);

#endif
