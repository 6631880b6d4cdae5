/*
 * script_samples.c - parsing a block of perf script's text. Start at parse_line().
 *
 * Nearly all of it is hexadecimal, so that is converted 16 bytes at a time, with the compiler's
 * portable vectors. No loop tests for the block's end: its last line is whole, and padding follows.
 * A record goes to the quickest parser that takes it: script_avx2.c, take_usual_record(), or
 * take_hex().
 */
#include "gen/perf/script.h"

struct parser {
    const struct pk_recording *recording;
    struct pk_sample_reader_thread *thread;
    struct pk_perf_sample *sample;
    char terminator;
    const char *line;
    uint64_t line_number;
    unsigned nblanks; /* lines in a row */
    struct pk_error *err;
    pk_record_parser *take_records;
};

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));
typedef uint64_t two_words __attribute__((vector_size(16)));

/*
 * Converts eight digits at each of two places to a number, and marks the bytes that are not digits.
 * A digit's value is its low four bits, plus 9 for a letter. Then each step joins neighbours:
 * digits into bytes, bytes into pairs, and pairs into the number.
 */
PK_ALWAYS_INLINE static inline two_words convert_hex(const char *first, const char *second,
                                                     two_words *is_other)
{
    sixteen_bytes bytes = (sixteen_bytes)(two_words){pk_load_le64(first), pk_load_le64(second)};
    sixteen_bytes is_letter = (sixteen_bytes)((bytes | 0x20) - 'a' < 6);
    *is_other = ~(two_words)((sixteen_bytes)(bytes - '0' < 10) | is_letter);
    two_words bits = (two_words)((bytes + (is_letter & 9)) & 0xf);
    bits = (bits << 4 | bits >> 8) & 0x00ff00ff00ff00ffU;
    bits = (bits << 8 | bits >> 16) & 0x0000ffff0000ffffU;
    return (bits << 16 | bits >> 32) & 0xffffffffU;
}

/* Returns what follows up to 16 digits, or NULL if there are none. */
PK_ALWAYS_INLINE static inline const char *take_hex(const char *text, uint64_t *value)
{
    two_words is_other;
    two_words halves = convert_hex(text, text + 8, &is_other);
    unsigned ndigits = 16;
    if (is_other[0])
        ndigits = (unsigned)__builtin_ctzll(is_other[0]) / 8;
    else if (is_other[1])
        ndigits = 8 + (unsigned)__builtin_ctzll(is_other[1]) / 8;
    if (!ndigits)
        return NULL;
    *value = (halves[0] << 32 | halves[1]) >> (64 - 4 * ndigits);
    return text + ndigits;
}

/*
 * Addresses in position-independent code have 12 digits. With that known, no step waits for a
 * length. Each is converted as two overlapping runs of eight. NULL for any other record.
 */
static const char *take_usual_record(const char *text, uint64_t record[2])
{
    enum { FROM = 2, TO = 17, END = 29 };
    if (memcmp(text + TO - 3, "/0x", 3) != 0 || text[END] != '/')
        return NULL;
    two_words is_high_other;
    two_words is_low_other;
    two_words both = convert_hex(text + FROM, text + TO, &is_high_other) << 16 |
                     convert_hex(text + FROM + 4, text + TO + 4, &is_low_other);
    two_words is_other = is_high_other | is_low_other;
    memcpy(record, &both, sizeof both);
    return is_other[0] | is_other[1] ? NULL : text + END;
}

static bool is_space(char c)
{
    return (unsigned char)c <= ' ';
}

static const char *skip_word(const char *text)
{
    for (;; text += 16) {
        two_words words = {pk_load_le64(text), pk_load_le64(text + 8)};
        two_words spaces = (two_words)((sixteen_bytes)words <= ' ');
        if (spaces[0])
            return text + __builtin_ctzll(spaces[0]) / 8;
        if (spaces[1])
            return text + 8 + __builtin_ctzll(spaces[1]) / 8;
    }
}

static const char *skip_blanks(const char *text, char terminator)
{
    while (is_space(*text) && *text != terminator)
        text++;
    return text;
}

static bool has_hex_prefix(const char *text)
{
    return memcmp(text, "0x", 2) == 0;
}

/* Returns what follows a source and a target, or NULL. */
static const char *take_record(const char *text, uint64_t record[2])
{
    if (!has_hex_prefix(text))
        return NULL;
    const char *end = take_usual_record(text, record);
    if (end)
        return end;
    text = take_hex(text + 2, &record[0]);
    end = text && *text == '/' && has_hex_prefix(text + 1) ? take_hex(text + 3, &record[1]) : NULL;
    return end && (*end == '/' || is_space(*end)) ? end : NULL;
}

static void fail(struct parser *p, enum pk_error_kind kind, const char *wording, const char *cause)
{
    if (!p->err)
        p->err = pk_errorf(kind, "%s %s: %s (line %" PRIu64 ")", wording, p->recording->stream.path,
                           cause, p->line_number);
}

static struct pk_text whole_line(const struct parser *p)
{
    struct pk_text text = p->thread->block.text;
    struct pk_text rest = pk_text_from(text, (size_t)(p->line - text.data));
    return pk_text_cut(&rest, p->terminator);
}

static void note_bad_line(struct parser *p)
{
    if (p->thread->bad_lines.count == PK_MAX_BAD_LINES)
        return;
    struct pk_text line = whole_line(p);
    struct pk_text visible = pk_text_trim(line);
    line.length = (size_t)(visible.data - line.data) + visible.length;
    struct pk_error *warning = pk_errorf(
        PK_ERR_MALFORMED, "Invalid address in LBR record at line %" PRIu64 ": %.*s (in %s)",
        p->line_number, PK_TEXT_EXCERPT(line), p->recording->stream.path);
    if (!PK_VEC_PUSH(&p->thread->bad_lines, (struct pk_keyed){p->line_number, .pointer = warning}))
        pk_error_free(warning);
}

/* The text names no processes, so with several the sample's own addresses must tell. */
static const struct pk_change *find_placement(const struct pk_placements *placements,
                                              const struct pk_perf_sample *sample, uint64_t time)
{
    if (!placements->has_several_processes)
        return pk_placement_of(placements, placements->first->pid, time, sample);
    const struct pk_change *found = NULL;
    for (size_t i = 0; !found && i < 2 * sample->nbranches; i++)
        found = pk_placement_at(placements, sample->branches[i], time);
    return found || !sample->nframes ? found : pk_placement_at(placements, sample->frames[0], time);
}

static void start_sample(struct pk_perf_sample *sample)
{
    sample->repeat = 1;
    sample->nframes = sample->nbranches = 0;
    sample->stack_top = sample->registers[PK_AARCH64_LR] = 0;
}

static void count_for(struct pk_counting_target *target, const struct pk_perf_sample *sample,
                      enum pk_sample_content content, uint64_t time)
{
    const struct pk_placements *placements = &target->placements;
    const struct pk_change *placement = NULL;
    bool is_mapped = placements->first && placements->first->time <= time;
    if (!is_mapped && target->may_guess_placement)
        target->guessed_placement |= pk_count_for(target, sample, content, 0);
    else if (is_mapped && (placement = find_placement(placements, sample, time)))
        pk_count_for(target, sample, content, placement->bias);
    else
        pk_count_status(target->counts, PK_OUTSIDE_THE_BINARY, sample->repeat);
}

static void end_sample(struct parser *p)
{
    struct pk_sample_reader_thread *thread = p->thread;
    uint64_t time = thread->block.offset + (uint64_t)(p->line - thread->block.text.data);
    for (size_t i = 0; i < thread->ntargets; i++)
        count_for(&thread->targets[i], p->sample, p->recording->content, time);
    start_sample(p->sample);
}

static void end_any_sample(struct parser *p)
{
    if (p->sample->nframes)
        end_sample(p);
}

static void add_frame(struct parser *p, uint64_t address)
{
    if (p->sample->nframes < PK_MAX_FRAMES)
        p->sample->frames[p->sample->nframes++] = address;
    else
        fail(p, PK_ERR_UNSUPPORTED, PK_SAY_BAD_SCRIPT, "a call stack has over 8192 frames");
}

/* Returns the end of the line, or NULL at a record that is not one. */
static const char *parse_records(struct parser *p, const char *text)
{
    uint64_t *next = p->sample->branches;
    const uint64_t *end = next + 2 * PK_MAX_BRANCHES;
    const char terminator = p->terminator;
    for (; *text != terminator; next += 2) {
        if (p->take_records)
            next += 2 * p->take_records(&text, terminator, next, (size_t)(end - next) / 2);
        if (next == end) {
            fail(p, PK_ERR_UNSUPPORTED, PK_SAY_BAD_SCRIPT, "a sample has over 4096 branches");
            text = NULL;
            break;
        }
        text = take_record(text, next);
        if (!text)
            break;
        text = skip_blanks(skip_word(text), terminator);
    }
    p->sample->nbranches = (size_t)(next - p->sample->branches) / 2;
    return text;
}

/*
 * For an event, which script_blocks.c has read already, a comment, or a broken line. The records
 * before a broken one still count, as in LLVM.
 */
static const char *parse_other_line(struct parser *p)
{
    struct pk_text line = whole_line(p);
    if (pk_text_after(line, "PERF_RECORD_").length) {
        end_any_sample(p);
    } else if (!pk_text_starts(pk_text_trim(line), '#')) {
        note_bad_line(p);
        if (p->sample->nbranches)
            end_sample(p);
        else
            pk_count_status_for_all(p->thread, PK_UNREADABLE, p->sample->repeat);
        start_sample(p->sample);
    }
    return line.data + line.length;
}

/* A stack's frames follow a tab, or come just before branches. Any other address is a sample. */
static void parse_address(struct parser *p, const char *start, const char *end, uint64_t address)
{
    bool is_frame = p->recording->content == PK_CONTENT_STACKS || *p->line == '\t';
    uint64_t repeat;
    if (start == p->line && !p->sample->nframes &&
        pk_parse_decimal((struct pk_text){start, (size_t)(end - start)}, &repeat)) {
        p->sample->repeat = repeat;
    } else if (is_frame) {
        add_frame(p, address);
    } else {
        end_any_sample(p);
        add_frame(p, address);
        end_sample(p);
    }
}

/* perf repeats a frame for each function that was inlined there. */
static bool is_inlined_frame(const struct parser *p, struct pk_text names)
{
    names = pk_text_trim(names);
    return *p->line == '\t' && pk_take_suffix(&names, "(inlined)");
}

/* Returns the end of the line. */
static const char *parse_line(struct parser *p)
{
    const char *start = skip_blanks(p->line, p->terminator);
    const char *text = start;
    p->nblanks = *text == p->terminator ? p->nblanks + 1 : 0;
    if (p->nblanks) {
        if (p->nblanks == pk_blanks_ending_a_stack(p->recording->content))
            end_any_sample(p);
        return text;
    }
    if (!has_hex_prefix(text)) {
        uint64_t address = 0;
        const char *end = take_hex(text, &address);
        while (end && text == p->line && (unsigned)(*end - '0') <= 9) /* a very large count */
            end++;
        if (!end || !is_space(*end))
            return parse_other_line(p);
        text = skip_blanks(end, p->terminator);
        if (*text != p->terminator && *text != '0') {
            struct pk_text line = whole_line(p);
            const char *names = text;
            text = pk_skip_names(names, line.data + line.length);
            if (is_inlined_frame(p, (struct pk_text){names, (size_t)(text - names)}) &&
                *text == p->terminator)
                return text;
        }
        if (*text == p->terminator) {
            parse_address(p, start, end, address);
            return text;
        }
        if (p->recording->content == PK_CONTENT_ADDRESSES)
            add_frame(p, address);
    }
    text = parse_records(p, text);
    if (!text)
        return parse_other_line(p);
    end_sample(p);
    return text;
}

struct pk_error *pk_count_script_block(const struct pk_recording *recording,
                                       struct pk_sample_reader_thread *thread)
{
    const struct pk_block *block = &thread->block;
    if (!block->text.length)
        return NULL;
    struct parser p = {.recording = recording,
                       .thread = thread,
                       .sample = &thread->sample,
                       .terminator = recording->script->terminator,
                       .line = block->text.data,
                       .line_number = block->first_line,
                       .take_records = pk_vector_record_parser()};
    start_sample(p.sample);
    for (; !p.err && p.line < block->text.data + block->text.length; p.line_number++)
        p.line = parse_line(&p) + 1;
    p.line_number--;
    if (p.sample->nframes && recording->content == PK_CONTENT_STACKS && block->is_last &&
        !p.nblanks)
        fail(&p, PK_ERR_TRUNCATED, "'Hybrid perf sample is corrupted, No LBR sample line:",
             "it ends within a call stack; was perf script killed, or the disk full?");
    end_any_sample(&p);
    return p.err;
}
