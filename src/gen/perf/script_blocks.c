/*
 * script_blocks.c - cutting text into blocks that end where a sample does.
 *
 * This runs under the lock, so it parses as little as it can: the last few lines of a block, to
 * find where to cut, and the lines of events. The first samples tell what kind the recording has.
 */
#include "gen/perf/script.h"
#include "io/lines.h"

enum { MAX_SAMPLE_MIB = 16 };

enum line_kind { BLANK, COUNT, ADDRESS, BRANCHES, OTHER };

/*
 * Whether the first word may be a symbol. A short word of hexadecimal letters, such as "add", is
 * one. A long one is an address, in a line of some other format.
 */
static bool starts_name(struct pk_text text)
{
    struct pk_text word = pk_text_cut(&text, ' ');
    size_t length = word.length;
    uint64_t number;
    return length && (unsigned)(*word.data - '0') > 9 &&
           !(length >= 8 && pk_take_hex(&word, &number) && !word.length);
}

static bool starts_record(struct pk_text text)
{
    uint64_t source;
    return pk_take_prefix(&text, "0x") && pk_take_hex(&text, &source) && pk_text_starts(text, '/');
}

const char *pk_skip_names(const char *text, const char *line_end)
{
    struct pk_text rest = {text, (size_t)(line_end - text)};
    if (!starts_name(rest) || pk_text_after(rest, "PERF_RECORD_").length)
        return text;
    for (; text < line_end; text++)
        if (pk_is_blank(text[-1]) && *text == '0')
            if (starts_record((struct pk_text){text, (size_t)(line_end - text)}))
                break;
    /* Records in a form that cannot be read are not names. */
    return pk_text_after((struct pk_text){rest.data, (size_t)(text - rest.data)}, "/0x").length
               ? rest.data
               : text;
}

static enum line_kind kind_of(struct pk_text line)
{
    struct pk_text rest = pk_text_trim(line);
    uint64_t number;
    if (!rest.length)
        return BLANK;
    if (rest.data == line.data && pk_parse_decimal(rest, &number))
        return COUNT;
    bool has_address = !pk_take_prefix(&(struct pk_text){rest.data, rest.length}, "0x");
    if (has_address && (!pk_take_hex(&rest, &number) || (rest.length && !pk_is_blank(*rest.data))))
        return OTHER;
    rest = pk_text_trim(rest);
    if (has_address)
        rest = pk_text_from(
            rest, (size_t)(pk_skip_names(rest.data, rest.data + rest.length) - rest.data));
    if (starts_record(rest))
        return BRANCHES;
    return has_address && !rest.length ? ADDRESS : OTHER;
}

/*
 * The first line with branch records decides: they have a stack if they start a line after one of
 * addresses.
 */
static enum pk_sample_content content_of(struct pk_text text, char terminator)
{
    enum pk_sample_content content = PK_CONTENT_UNKNOWN;
    for (bool has_frames = false; text.length;) {
        struct pk_text line = pk_text_cut(&text, terminator);
        enum line_kind kind = kind_of(line);
        if (kind == BRANCHES) {
            line = pk_text_trim(line);
            return has_frames && pk_take_prefix(&line, "0x") ? PK_CONTENT_STACKS
                                                             : PK_CONTENT_BRANCHES;
        }
        has_frames = kind == ADDRESS || (has_frames && (kind == COUNT || kind == BLANK));
        content = kind == ADDRESS ? PK_CONTENT_ADDRESSES : content;
    }
    return content;
}

/* The length up to the last line that surely ends a sample; 0 if there is none. */
static size_t whole_samples(struct pk_text text, char terminator, enum pk_sample_content content)
{
    content = content ? content : content_of(text, terminator);
    unsigned nblanks = 0; /* after this line */
    for (const char *end = memrchr(text.data, terminator, text.length); end;) {
        const char *previous = memrchr(text.data, terminator, (size_t)(end - text.data));
        const char *start = previous ? previous + 1 : text.data;
        enum line_kind kind = kind_of((struct pk_text){start, (size_t)(end - start)});
        bool is_frame = kind == ADDRESS && (content == PK_CONTENT_STACKS || *start == '\t');
        if (is_frame ? nblanks >= pk_blanks_ending_a_stack(content)
                     : kind != COUNT && kind != BLANK)
            return (size_t)(end - text.data) + 1;
        nblanks = kind == BLANK ? nblanks + 1 : 0;
        end = previous;
    }
    return 0;
}

/* Sums in chunks short enough for a byte to hold, which compilers turn into vector code. */
static uint64_t count_bytes(const char *bytes, size_t nbytes, char wanted)
{
    enum { CHUNK = 128 };
    uint64_t total = 0;
    size_t i = 0;
    for (; i + CHUNK <= nbytes; i += CHUNK) {
        uint8_t count = 0;
        for (size_t j = 0; j < CHUNK; j++)
            count = (uint8_t)(count + (bytes[i + j] == wanted));
        total += count;
    }
    for (; i < nbytes; i++)
        total += bytes[i] == wanted;
    return total;
}

/* Events have a colon and samples do not, so finding them takes little time under the lock. */
static struct pk_error *follow_events(struct pk_recording *recording, const struct pk_block *block)
{
    char terminator = recording->script->terminator;
    struct pk_text rest = {block->bytes.items, block->bytes.count};
    struct pk_place place = {recording->stream.path, "line", block->first_line};
    const struct pk_observer *observer = &recording->request.observer;
    struct pk_error *err = NULL;
    for (const char *colon; !err && (colon = memchr(rest.data, ':', rest.length));
         place.position++) {
        const char *before = memrchr(rest.data, terminator, (size_t)(colon - rest.data));
        size_t skipped = before ? (size_t)(before - rest.data) + 1 : 0;
        place.position += count_bytes(rest.data, skipped, terminator);
        rest = pk_text_from(rest, skipped);
        struct pk_text line = pk_text_trim(pk_text_cut(&rest, terminator));
        struct pk_mapping mapping;
        struct pk_build_id id;
        if (pk_text_starts(line, '#') || !pk_text_after(line, "PERF_RECORD_MMAP").length)
            continue;
        if (pk_parse_mapping(line, &mapping, &id)) {
            mapping.time = block->offset + (uint64_t)(line.data - block->bytes.items);
            err = observer->mapping(observer->context, &mapping, place);
        } else {
            pk_notef(recording->request.listener, PK_NOTE_WARNING,
                     "Cannot parse mmap event: %.*s (%s, line %" PRIu64 ")", PK_TEXT_EXCERPT(line),
                     place.path, place.position);
        }
    }
    return err;
}

/*
 * On the first bytes: refuses what is not text, drops a byte-order mark, and finds how lines end.
 */
static struct pk_error *begin(struct pk_recording *recording, pk_bytes *bytes)
{
    const struct pk_file start = {
        .path = recording->stream.path, .data = (uint8_t *)bytes->items, .size = bytes->count};
    struct pk_text text;
    struct pk_error *err = pk_file_text(&start, &text);
    if (err)
        return err;
    if (!pk_file_is_text(&start))
        return pk_errorf(PK_ERR_MALFORMED,
                         PK_SAY_BAD_SCRIPT " %s is neither perf.data nor text (offset 0)",
                         start.path);
    memmove(bytes->items, text.data, text.length);
    bytes->count = text.length;
    recording->script->terminator =
        memchr(bytes->items, '\n', bytes->count) || !memchr(bytes->items, '\r', bytes->count)
            ? '\n'
            : '\r';
    return NULL;
}

/*
 * Fills bytes with whole samples, and keeps what follows them for the next block. While one sample
 * does not fit, each read doubles the bytes.
 */
static struct pk_error *read_samples(struct pk_recording *recording, pk_bytes *bytes)
{
    struct pk_script *script = recording->script;
    pk_bytes *unread = &recording->unread;
    if (!PK_VEC_APPEND(bytes, unread->items, unread->count))
        return pk_error_nomem();
    size_t nwhole = 0;
    while (!nwhole && !script->is_at_end) {
        if (bytes->count >> 20 >= MAX_SAMPLE_MIB)
            return pk_errorf(PK_ERR_UNSUPPORTED,
                             PK_SAY_BAD_SCRIPT " %s has a sample of over %d MiB (line %" PRIu64 ")",
                             recording->stream.path, MAX_SAMPLE_MIB, script->nlines + 1);
        struct pk_error *err = pk_read_more(recording, bytes, PK_MAX(bytes->count, PK_BLOCK_NBYTES),
                                            &script->is_at_end);
        if (!err && !script->terminator)
            err = begin(recording, bytes);
        if (err)
            return err;
        if (script->is_at_end && bytes->count &&
            bytes->items[bytes->count - 1] != script->terminator)
            bytes->items[bytes->count++] = script->terminator;
        nwhole = script->is_at_end ? bytes->count
                                   : whole_samples((struct pk_text){bytes->items, bytes->count},
                                                   script->terminator, recording->content);
    }
    unread->count = 0;
    if (!PK_VEC_APPEND(unread, bytes->items + nwhole, bytes->count - nwhole) ||
        !PK_VEC_RESERVE(bytes, PK_SCRIPT_PADDING_NBYTES))
        return pk_error_nomem();
    bytes->count = nwhole;
    memset(bytes->items + nwhole, 0, PK_SCRIPT_PADDING_NBYTES);
    return NULL;
}

/* Blocks before the first sample hold only events. */
struct pk_error *pk_read_script_block(struct pk_recording *recording, struct pk_block *block)
{
    struct pk_script *script = recording->script;
    do {
        block->bytes.count = 0;
        block->offset = script->offset;
        block->first_line = script->nlines + 1;
        struct pk_error *err = read_samples(recording, &block->bytes);
        if (!err)
            err = follow_events(recording, block);
        if (err)
            return err;
        struct pk_text text = {block->bytes.items, block->bytes.count};
        block->is_last = script->is_at_end;
        script->offset += text.length;
        script->nlines += count_bytes(text.data, text.length, script->terminator);
        if (!recording->content)
            recording->content = content_of(text, script->terminator);
    } while (!recording->content && !script->is_at_end);
    if (recording->content)
        return NULL;
    return pk_errorf(PK_ERR_MALFORMED,
                     PK_SAY_BAD_SCRIPT
                     " None of the %" PRIu64 " lines of %s is a sample; give "
                     "perf.data itself, or the output of perf script --show-mmap-events -F "
                     "ip,brstack (or -F ip)",
                     script->nlines, recording->stream.path);
}
