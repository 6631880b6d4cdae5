/*
 * text.h - the format that people read and edit.
 *
 * Header lines start with ':'. Each record is then a name, a hash, counters, and optionally a
 * bitmap and value sites, an item a line. Lines that start with '#' are comments.
 */
#ifndef PK_INSTR_FORMAT_TEXT_H
#define PK_INSTR_FORMAT_TEXT_H

#include "instr/profile.h"
#include "io/file.h"
#include "io/sink.h"

/* Stands for a target that has no name in the profile. */
#define PK_EXTERNAL_SYMBOL "** External Symbol **"

/*
 * Text has no version to say that equal twins are one count (see aliases.h), so a comment says it.
 */
#define PK_TWINS_NOTICE \
    "# Equal records whose hashes differ only in the top four bits are one count"

/*
 * LLVM's text has no place for these, so comments hold them. The first two stand before the first
 * function. The others stand before the line that they complete, with numbers after them.
 */
#define PK_ENTRY_ONLY_NOTE "# Only function entries are instrumented"
#define PK_OLD_BIT_ORDER_NOTE "# MC/DC bits are in the order of clang 18"
#define PK_MD5_NOTE "# MD5s without names:"
#define PK_UNIFORMITY_NOTE "# Uniformity bytes:"

/* Whether a line after a function's counters gives its bitmap's size, or its kinds of value. */
bool pk_text_starts_bitmap(struct pk_text line);
bool pk_text_starts_values(struct pk_text line, uint64_t *nkinds);

bool pk_text_has_twins(const struct pk_file *file);

/* Fills an empty profile. */
struct pk_error *pk_text_read(const struct pk_file *file, struct pk_namer *namer,
                              struct pk_instr_profile *profile);

/* Fails, having written nothing, if a function's name would not read back. */
struct pk_error *pk_text_write(const struct pk_instr_profile *profile, bool has_old_bit_order,
                               unsigned nthreads, struct pk_sink *sink);

/* As LLVM lists it, without profkit's comments. by_md5 comes from pk_instr_index_names(). */
void pk_text_list_record(struct pk_sink *sink, const struct pk_record *record,
                         const struct pk_map *by_md5);

/* Writes the name with that MD5, or else the fallback. */
void pk_put_name_of(struct pk_sink *sink, const struct pk_map *by_md5, uint64_t md5,
                    const char *fallback);

#endif
