#include "gen/perf/script.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

struct parser {
    const struct pk_recording *recording;
    struct pk_sample_reader_thread *thread;
    struct pk_perf_sample *sample;
    char terminator;
    const char *line;
    uint64_t line_number;
    struct pk_error *err;
};

/* Most of a recording is hexadecimal, so digits go eight at a time, as the bytes of one word. */
PK_ALWAYS_INLINE static inline unsigned take_hex_word(const char *text, uint64_t *value)
{
    uint64_t word = pk_load_le64(text);
    uint64_t lower = word | EACH_BYTE(0x20);
    uint64_t is_digit = (word + EACH_BYTE(0x80 - '0')) & ~(word + EACH_BYTE(0x7f - '9'));
    uint64_t is_letter = (lower + EACH_BYTE(0x80 - 'a')) & ~(lower + EACH_BYTE(0x7f - 'f'));
    uint64_t is_other = (~(is_digit | is_letter) | word) & EACH_BYTE(0x80);
    unsigned ndigits = is_other ? (unsigned)__builtin_ctzll(is_other) / 8 : 8;
    uint64_t bits = (word & EACH_BYTE(0xf)) + (is_letter >> 7 & EACH_BYTE(1)) * 9;
    bits = __builtin_bswap64(bits & EACH_BYTE(0xf));
    bits = (bits | bits >> 4) & 0x00ff00ff00ff00ffU;
    bits = (bits | bits >> 8) & 0x0000ffff0000ffffU;
    bits = (bits | bits >> 16) & 0xffffffffU;
    *value = (*value << 4 * ndigits) | bits >> (32 - 4 * ndigits);
    return ndigits;
}

/* Returns what follows up to 16 digits, or NULL if there are none. */
PK_ALWAYS_INLINE static inline const char *take_hex(const char *text, uint64_t *value)
{
    *value = 0;
    unsigned ndigits = take_hex_word(text, value);
    if (ndigits == 8)
        return text + 8 + take_hex_word(text + 8, value);
    return ndigits ? text + ndigits : NULL;
}

static bool is_space(char c)
{
    return (unsigned char)c <= ' ';
}

static const char *skip_word(const char *text)
{
    for (;; text += 8) {
        uint64_t word = pk_load_le64(text);
        uint64_t spaces = (word - EACH_BYTE(' ' + 1)) & ~word & EACH_BYTE(0x80);
        if (spaces)
            return text + __builtin_ctzll(spaces) / 8;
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

static void fail(struct parser *p, enum pk_error_kind kind, const char *wording, const char *cause)
{
    if (!p->err)
        p->err = pk_errorf(kind, "%s %s: %s (line %" PRIu64 ")", wording, p->recording->stream.path,
                           cause, p->line_number);
}

static struct pk_text whole_line(const struct parser *p)
{
    const pk_bytes *bytes = &p->thread->block.bytes;
    struct pk_text rest = {p->line, (size_t)(bytes->items + bytes->count - p->line)};
    return pk_text_cut(&rest, p->terminator);
}

static void complain(struct parser *p)
{
    if (p->thread->complaints.count == PK_MAX_COMPLAINTS)
        return;
    struct pk_text line = whole_line(p);
    struct pk_text visible = pk_text_trim(line);
    line.length = (size_t)(visible.data - line.data) + visible.length;
    struct pk_error *complaint = pk_errorf(
        PK_ERR_MALFORMED, "Invalid address in LBR record at line %" PRIu64 ": %.*s (in %s)",
        p->line_number, PK_TEXT_EXCERPT(line), p->recording->stream.path);
    if (!PK_VEC_PUSH(&p->thread->complaints,
                     (struct pk_keyed){p->line_number, .pointer = complaint}))
        pk_error_free(complaint);
}

/* The text names no processes, so with several the sample's own addresses must tell. */
static const struct pk_change *find_placement(const struct pk_placements *placements,
                                              const struct pk_perf_sample *sample, uint64_t time)
{
    if (!placements->has_several_processes)
        return pk_placement_in(placements, placements->first->pid, time);
    const struct pk_change *found = NULL;
    for (size_t i = 0; !found && i < 2 * sample->nbranches; i++)
        found = pk_placement_at(placements, sample->branches[i], time);
    return found || !sample->nframes ? found : pk_placement_at(placements, sample->frames[0], time);
}

static void start_sample(struct pk_perf_sample *sample)
{
    sample->repeat = 1;
    sample->nframes = sample->nbranches = 0;
}

static void end_sample(struct parser *p)
{
    struct pk_sample_reader_thread *thread = p->thread;
    const struct pk_placements *placements = &thread->placements;
    enum pk_sample_content content = p->recording->content;
    uint64_t time = thread->block.offset + (uint64_t)(p->line - thread->block.bytes.items);
    const struct pk_change *placement = NULL;
    if (!placements->first || placements->first->time > time)
        thread->guessed_placement |= pk_count_sample(thread->counter, p->sample, content, 0);
    else if ((placement = find_placement(placements, p->sample, time)))
        pk_count_sample(thread->counter, p->sample, content, placement->bias);
    else
        pk_count_fate(thread->counter, PK_OUTSIDE_THE_BINARY, p->sample->repeat);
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
    const char terminator = p->terminator;
    for (; *text != terminator; next += 2) {
        if (next == p->sample->branches + 2 * PK_MAX_BRANCHES) {
            fail(p, PK_ERR_UNSUPPORTED, PK_SAY_BAD_SCRIPT, "a sample has over 4096 branches");
            text = NULL;
            break;
        }
        uint64_t from;
        uint64_t to;
        if (!has_hex_prefix(text) || !(text = take_hex(text + 2, &from)) || *text != '/' ||
            !has_hex_prefix(text + 1) || !(text = take_hex(text + 3, &to)) ||
            (*text != '/' && !is_space(*text))) {
            text = NULL;
            break;
        }
        next[0] = from;
        next[1] = to;
        text = skip_blanks(skip_word(text), terminator);
    }
    p->sample->nbranches = (size_t)(next - p->sample->branches) / 2;
    return text;
}

/* Events have been dealt with. The records before a broken one still count, as in LLVM. */
static const char *parse_odd_line(struct parser *p)
{
    struct pk_text line = whole_line(p);
    if (pk_text_after(line, "PERF_RECORD_").length) {
        end_any_sample(p);
    } else if (!pk_text_starts(pk_text_trim(line), '#')) {
        complain(p);
        if (p->sample->nbranches)
            end_sample(p);
        else
            pk_count_fate(p->thread->counter, PK_UNREADABLE, p->sample->repeat);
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

/* Returns the end of the line. */
static const char *parse_line(struct parser *p)
{
    const char *start = skip_blanks(p->line, p->terminator);
    const char *text = start;
    if (*text == p->terminator) {
        end_any_sample(p);
        return text;
    }
    if (!has_hex_prefix(text)) {
        uint64_t address;
        const char *end = take_hex(text, &address);
        while (end && text == p->line && (unsigned)(*end - '0') <= 9) /* a very large count */
            end++;
        if (!end || !is_space(*end))
            return parse_odd_line(p);
        text = skip_blanks(end, p->terminator);
        if (*text == p->terminator) {
            parse_address(p, start, end, address);
            return text;
        }
        if (p->recording->content == PK_CONTENT_ADDRESSES)
            add_frame(p, address);
    }
    text = parse_records(p, text);
    if (!text)
        return parse_odd_line(p);
    end_sample(p);
    return text;
}

struct pk_error *pk_count_script_block(const struct pk_recording *recording,
                                       struct pk_sample_reader_thread *thread)
{
    const struct pk_block *block = &thread->block;
    struct parser p = {recording,          thread,
                       &thread->sample,    ((const struct pk_script *)recording->state)->terminator,
                       block->bytes.items, block->first_line};
    start_sample(p.sample);
    for (; !p.err && p.line < block->bytes.items + block->bytes.count; p.line_number++)
        p.line = parse_line(&p) + 1;
    p.line_number--;
    if (p.sample->nframes && recording->content == PK_CONTENT_STACKS)
        fail(&p, PK_ERR_TRUNCATED, "'Hybrid perf sample is corrupted, No LBR sample line:",
             "it ends within a call stack; was perf script killed, or the disk full?");
    end_any_sample(&p);
    return p.err;
}
