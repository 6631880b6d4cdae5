/*
 * The inputs are read twice. The first round finds the damaged files. The second offers the layout
 * of each sound part to those that were cut after their records.
 *
 * To try a layout, try_run() completes the cut file with the other run's bytes, and compares the
 * result with that layout. If it matches, the counters that came from the other run are cleared,
 * and missing values are replaced with empty ones. That gives an ordinary raw file for the merge.
 */
#include "instr/merge/salvage.h"

#include <errno.h>

#include "instr/raw/reader.h"

struct damaged_file {
    struct pk_input *input;
    struct pk_error *fault;
    struct pk_file file;
    size_t sound_nbytes, nsound_parts;

    /* The part after those, if it was cut after its records; else records.data is NULL. */
    struct pk_raw_part part;
    struct pk_sink mended; /* the whole file, once that part has found its layout */
    size_t nfunctions, nlost_counters, nlost_bitmaps, nlost_values;
};

struct salvage {
    struct pk_inputs *inputs;
    struct pk_raw_reader reader;
    struct pk_instr_profile scratch;
    PK_VEC(struct damaged_file) damaged;
    size_t nwaiting; /* for a layout */
};

/* Reads as much of a part as there is. Returns where its values start, or 0 if it ends before. */
static size_t read_part(struct salvage *s, const struct pk_file *file, size_t start,
                        struct pk_raw_part *part)
{
    struct pk_cursor c = pk_cursor_of(file, "", "");
    c.pos = start;
    bool is_whole =
        pk_raw_read_part(&c, part, s->reader.decoder.namer, &s->scratch.extras.binary_ids);
    pk_error_free(c.err);
    return is_whole ? c.pos : 0;
}

/* Clears an item that the cut at end has taken any of. Returns whether it did. */
static bool clear_if_cut(const struct pk_raw_section *section, size_t offset, size_t nbytes,
                         const uint8_t *end, int blank)
{
    bool is_cut = nbytes && section->data + offset + nbytes > end;
    if (is_cut)
        memset((uint8_t *)section->data + offset, blank, nbytes);
    return is_cut;
}

static void clear_lost_counts(struct damaged_file *p, const struct pk_raw_part *part,
                              const struct pk_raw_layout *layout)
{
    const uint8_t *end = p->mended.buffer + p->file.size;
    size_t ntimes = pk_raw_timestamp_ncounters(part);
    for (size_t i = 0; i < layout->nfunctions; i++) {
        const struct pk_raw_function *function = &layout->functions[i];
        if (!pk_raw_has_counters(layout, function))
            continue;
        p->nfunctions++;
        p->nlost_counters +=
            clear_if_cut(&part->counters, (function->first_counter - ntimes) * part->counter_nbytes,
                         (function->ncounts + ntimes) * part->counter_nbytes, end,
                         part->counter_nbytes == 1 ? 0xff : 0); /* a byte is 0xff until it runs */
        p->nlost_bitmaps += clear_if_cut(&part->bitmap, function->first_bitmap_byte,
                                         function->bitmap_nbytes, end, 0);
    }
    clear_if_cut(&part->uniform, 0, part->uniform.count * sizeof(uint64_t), end, 0);
}

/* Keeps the value blocks that are whole, and gives each later function an empty one. */
static void mend_values(struct damaged_file *p, size_t start, const struct pk_raw_layout *layout)
{
    struct pk_cursor c = pk_cursor_of(&p->file, "", "");
    c.big_endian = p->part.big_endian;
    c.pos = PK_MIN(start, p->file.size);
    size_t nkept = 0;
    p->mended.used = start;
    for (struct pk_value_block block;
         nkept < layout->with_sites.count && pk_read_value_block(&c, &block); nkept++)
        p->mended.used = c.pos;
    pk_error_free(c.err);
    p->nlost_values = layout->with_sites.count - nkept;
    struct pk_arena arena = {0};
    struct pk_raw_counts zeros;
    if (!pk_raw_counts_init(&zeros, layout, &arena))
        p->mended.errnum = ENOMEM;
    for (size_t i = nkept; i < layout->with_sites.count && !p->mended.errnum; i++) {
        struct pk_record empty = pk_raw_layout_record(layout, layout->with_sites.items[i], &zeros);
        pk_write_value_block(&p->mended, &empty, c.big_endian);
    }
    pk_arena_free(&arena);
}

/* Goes on with the other run's bytes from the cut, and sees whether that makes the same layout. */
static void try_run(struct salvage *s, struct damaged_file *p, const struct pk_raw_run *run)
{
    const struct pk_raw_part *other = &run->part;
    if (!p->part.records.data || p->mended.used || p->part.version_word != other->version_word ||
        p->part.records.count != other->records.count ||
        p->part.names.count != other->names.count ||
        p->part.counters.count != other->counters.count || other->correlation)
        return;
    size_t nown = (size_t)(p->file.data + p->file.size - p->part.records.data);
    size_t nothers = (size_t)(other->vtable_names.data - other->records.data) +
                     other->vtable_names.count + pk_padding8(other->vtable_names.count);
    pk_put(&p->mended, p->file.data, p->file.size);
    if (nown < nothers)
        pk_put(&p->mended, other->records.data + nown, nothers - nown);
    const struct pk_file joined = {p->file.path, .data = p->mended.buffer, .size = p->mended.used};
    struct pk_raw_part part;
    size_t values = p->mended.errnum ? 0 : read_part(s, &joined, p->sound_nbytes, &part);
    if (!values || !pk_raw_layout_matches(&run->known->layout, &part, s->reader.kernels)) {
        p->mended.used = 0;
        return;
    }
    clear_lost_counts(p, &part, &run->known->layout);
    mend_values(p, values, &run->known->layout);
    s->nwaiting--;
}

/* Takes over the fault, and the file. */
static bool add_damaged(struct salvage *s, struct pk_input *input, struct pk_file *file,
                        struct pk_error *fault)
{
    struct damaged_file p = {.input = input,
                             .fault = fault,
                             .file = *file,
                             .sound_nbytes = s->reader.sound_nbytes,
                             .nsound_parts = s->reader.runs.count,
                             .mended = PK_MEMORY_SINK};
    if (fault->kind == PK_ERR_TRUNCATED)
        read_part(s, file, p.sound_nbytes, &p.part);
    if (pk_raw_lacks_records(&p.part) || !p.part.records.count)
        p.part.records.data = NULL;
    if (!PK_VEC_PUSH(&s->damaged, p)) {
        pk_error_free(fault);
        return false;
    }
    s->nwaiting += p.part.records.data != NULL;
    *file = (struct pk_file){0};
    return true;
}

/* False if memory runs out. An input that cannot be opened is left for the merge to report. */
static bool examine(struct salvage *s, struct pk_input *input, bool is_first_round)
{
    struct pk_file file = {0};
    struct pk_error *err = pk_input_borrow(input, &file);
    bool ok = !err || err->kind != PK_ERR_NOMEM;
    pk_error_free(err);
    if (pk_is_raw(&file)) {
        pk_instr_reset(&s->scratch);
        struct pk_error *fault = pk_raw_scan(&s->reader, &file, &s->scratch);
        ok = !fault || fault->kind != PK_ERR_NOMEM;
        for (size_t r = 0; !is_first_round && r < s->reader.runs.count; r++)
            for (size_t i = 0; i < s->damaged.count; i++)
                try_run(s, &s->damaged.items[i], &s->reader.runs.items[r]);
        if (ok && fault && is_first_round)
            ok = add_damaged(s, input, &file, fault);
        else
            pk_error_free(fault);
    }
    pk_raw_forget_stale(&s->reader);
    pk_file_close(&file);
    return ok;
}

static void report(const struct damaged_file *p, const struct pk_listener *listener)
{
    struct pk_sink text = PK_MEMORY_SINK;
    pk_putf(&text, "%s: %s", p->file.path, p->nsound_parts || p->mended.used ? "salvaged" : "lost");
    if (p->nsound_parts)
        pk_putf(&text, " %zu whole module%s%s", p->nsound_parts, p->nsound_parts > 1 ? "s" : "",
                p->mended.used ? ", and" : "; lost");
    if (p->mended.used)
        pk_putf(&text,
                " the counters of %zu of %zu functions; lost %zu bitmaps, the values of %zu "
                "functions, and any later modules",
                p->nfunctions - p->nlost_counters, p->nfunctions, p->nlost_bitmaps,
                p->nlost_values);
    else
        pk_putf(&text, " %zu bytes, since %s", p->file.size - p->sound_nbytes,
                p->part.records.data ? "no input has the names of that binary"
                                     : "no counter in them is known to be sound");
    if (p->nsound_parts || p->mended.used)
        pk_note_error(listener, p->file.path, p->fault); /* else the merge will */
    pk_notef(listener, PK_NOTE_WARNING, "%.*s", (int)text.used, (const char *)text.buffer);
    pk_sink_free(&text);
}

static bool use_what_is_whole(struct salvage *s, struct damaged_file *p)
{
    if (!p->mended.used)
        pk_put(&p->mended, p->file.data, p->sound_nbytes);
    if (p->mended.errnum || !p->mended.used)
        return !p->mended.errnum;
    const struct pk_file mended = {p->file.path, .data = p->mended.buffer, .size = p->mended.used};
    struct pk_file *kept = pk_arena_copy(&s->inputs->paths, &mended, 1, sizeof mended);
    if (!kept)
        return false;
    p->mended = PK_MEMORY_SINK;
    if (p->input->preloaded)
        pk_file_close(p->input->preloaded);
    p->input->preloaded = kept;
    return true;
}

struct pk_error *pk_salvage(struct pk_inputs *inputs, struct pk_correlator *correlator,
                            const struct pk_listener *listener)
{
    struct pk_error *err = pk_inputs_hold_pipes(inputs);
    if (err)
        return err;
    struct salvage s = {.inputs = inputs};
    struct pk_names *names = pk_names_new();
    struct pk_namer *namer = pk_names_namer(names);
    pk_raw_reader_init(&s.reader, namer, NULL);
    s.reader.correlator = correlator;
    bool ok = namer;
    for (size_t i = 0; ok && i < inputs->list.count; i++)
        ok = examine(&s, &inputs->list.items[i], true);
    for (size_t i = 0; ok && s.nwaiting && i < inputs->list.count; i++)
        ok = examine(&s, &inputs->list.items[i], false);
    for (struct damaged_file *p = s.damaged.items; p < s.damaged.items + s.damaged.count; p++) {
        if (ok) {
            report(p, listener);
            ok = use_what_is_whole(&s, p);
        }
        pk_file_close(&p->file);
        pk_sink_free(&p->mended);
        pk_error_free(p->fault);
    }
    free(s.damaged.items);
    pk_instr_free(&s.scratch);
    pk_raw_reader_free(&s.reader);
    pk_names_free(names);
    return ok ? NULL : pk_error_nomem();
}
