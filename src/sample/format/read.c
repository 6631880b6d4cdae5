#include "sample/format/read.h"

#include "input/identify.h"
#include "io/lines.h"
#include "sample/format/formats.h"

enum { NBYTES_WORTH_A_THREAD = 64 << 10 };

static struct pk_error *read_by_content(struct pk_sample_reading *reading)
{
    const struct pk_file *file = reading->file;
    switch (pk_encoding_of_sample(file)) {
    case PK_SAMPLE_TEXT:
        return pk_sample_read_text(reading);
    case PK_SAMPLE_BINARY:
        return pk_sample_read_binary(reading);
    case PK_SAMPLE_EXTENSIBLE:
        return pk_sample_read_extensible(reading);
    case PK_SAMPLE_GCC:
        return pk_sample_read_gcc(reading);
    case PK_NOT_A_SAMPLE_PROFILE:
        break;
    }
    if (!pk_file_is_text(file))
        return pk_errorf(PK_ERR_MALFORMED,
                         "%s: " PK_SAY_SAMPLE_UNRECOGNIZED ": it does not begin as a "
                         "text, binary or GCC profile does (offset 0)",
                         file->path);
    struct pk_lines lines = pk_lines_of(file);
    if (!lines.line.length)
        pk_lines_fail(&lines, PK_ERR_MALFORMED, PK_SAY_SAMPLE_UNRECOGNIZED,
                      "the file is empty, or all comments");
    pk_lines_fail(&lines, PK_ERR_MALFORMED, PK_SAY_SAMPLE_UNRECOGNIZED,
                  "expected NAME:TOTAL:HEAD, but found '%.*s'", PK_TEXT_EXCERPT(lines.line));
    return lines.err;
}

bool pk_sample_reader_init(struct pk_sample_reader *reader, struct pk_functions *functions,
                           struct pk_sample_read_options options)
{
    *reader =
        (struct pk_sample_reader){.options = options, .namer = pk_names_namer(functions->names)};
    return reader->namer != NULL;
}

void pk_sample_reader_free(struct pk_sample_reader *reader)
{

    pk_namer_release(reader->namer);
}

struct pk_error *pk_sample_read(struct pk_sample_reader *reader, const struct pk_file *file,
                                struct pk_sample_profile *profile)
{
    struct pk_sample_reading reading = {
        .file = file,
        .options = &reader->options,
        .namer = reader->namer,
        .nthreads = pk_threads_for_parts(profile->nthreads, file->size / NBYTES_WORTH_A_THREAD),
        .profile = profile,
        .tally = pk_sample_tally(profile, 1)};
    profile->storage.encoding = pk_encoding_of_sample(file);
    struct pk_error *err = read_by_content(&reading);
    free(reading.counts.items);
    profile->saturated |= reading.tally.saturated;
    return err || !reading.tally.out_of_memory ? err : pk_error_nomem();
}

bool pk_begin_piece(struct pk_sample_reading *piece, const struct pk_sample_reading *whole,
                    unsigned thread)
{
    enum { USUAL_NCOUNTS = 256 };
    *piece = (struct pk_sample_reading){
        .file = whole->file,
        .options = whole->options,
        .namer = pk_names_namer(whole->profile->functions->names),
        .nthreads = 1,
        .profile = whole->profile,
        .tally = {.arena = pk_thread_arena(whole->profile, thread), .weight = 1}};
    return piece->namer && PK_VEC_RESERVE(&piece->counts, USUAL_NCOUNTS);
}

bool pk_end_piece(struct pk_sample_reading *piece)
{
    if (piece->tally.saturated)
        __atomic_store_n(&piece->profile->saturated, true, __ATOMIC_RELAXED);
    pk_namer_release(piece->namer);
    free(piece->counts.items);
    return !piece->tally.out_of_memory;
}

struct pk_error *pk_sample_read_symbols(const char *path, struct pk_namer *namer,
                                        struct pk_sample_profile *profile)
{
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err)
        return err;
    struct pk_lines lines = pk_lines_of(&file);
    for (; lines.line.length; pk_lines_advance(&lines))
        pk_lines_allocated(
            &lines, pk_sample_add_symbol(profile, pk_intern(namer, pk_text_trim(lines.line))));
    pk_file_close(&file);
    return lines.err;
}
