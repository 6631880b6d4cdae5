/*
 * script_blocks.c - cutting text into blocks that end where a sample does.
 *
 * A thread claims the next chunk of the file, and reads and scans it alone. Then it waits for its
 * turn to make a block: it puts the end of the previous chunk before its own, and leaves the end of
 * its own for the next. A turn parses as little as it can: the last few lines, to find where to
 * cut, and the lines of events. The first samples tell what kind the recording has.
 */
#include "gen/perf/script.h"
#include "io/lines.h"

enum { MAX_SAMPLE_MIB = 16 };

/*
 * Before a chunk, for the start of its first sample. After it, for a missing line end and padding.
 */
enum { ROOM_BEFORE = 16 << 10, ROOM_AFTER = 1 + PK_SCRIPT_PADDING_NBYTES };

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

static void scan(struct pk_text text, char terminator, struct pk_text_marks *marks)
{
    text = pk_scan_vectors(text, terminator, marks);
    marks->nlines += count_bytes(text.data, text.length, terminator);
    marks->has_colon |= text.length && memchr(text.data, ':', text.length);
}

/* Events have a colon and samples do not, so most blocks need no search for them. */
static struct pk_error *follow_events(struct pk_recording *recording, const struct pk_block *block)
{
    char terminator = recording->script->terminator;
    struct pk_text rest = block->text;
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
            mapping.time = block->offset + (uint64_t)(line.data - block->text.data);
            err = observer->mapping(observer->context, &mapping, place);
        } else {
            pk_notef(recording->request.listener, PK_NOTE_WARNING,
                     "Cannot parse mmap event: %.*s (%s, line %" PRIu64 ")", PK_TEXT_EXCERPT(line),
                     place.path, place.position);
        }
    }
    return err;
}

/* Only a regular file can be read at any offset. A pipe is read here and now. */
struct pk_error *pk_claim_script_chunk(struct pk_recording *recording, struct pk_block *block)
{
    struct pk_stream *stream = &recording->stream;
    if (!PK_VEC_RESERVE(&block->bytes, ROOM_BEFORE + PK_BLOCK_NBYTES + ROOM_AFTER))
        return pk_error_nomem();
    char *chunk = block->bytes.items + ROOM_BEFORE;
    block->text = (struct pk_text){.data = chunk};
    block->chunk_offset = stream->offset;
    struct pk_error *err = NULL;
    if (stream->nbytes) {
        stream->offset += PK_BLOCK_NBYTES;
    } else if (!recording->script->is_drained) {
        err = pk_stream_read(stream, chunk, PK_BLOCK_NBYTES, &block->text.length);
        recording->script->is_drained = err || block->text.length < PK_BLOCK_NBYTES;
    }
    return err;
}

/* It cannot know yet how lines end, and takes the usual way. */
struct pk_error *pk_scan_script_chunk(const struct pk_recording *recording, struct pk_block *block)
{
    struct pk_error *err = NULL;
    if (recording->stream.nbytes)
        err = pk_stream_read_at(&recording->stream, block->chunk_offset,
                                block->bytes.items + ROOM_BEFORE, PK_BLOCK_NBYTES,
                                &block->text.length);
    block->is_last = block->text.length < PK_BLOCK_NBYTES;
    block->marks = (struct pk_text_marks){0};
    if (!err)
        scan(block->text, '\n', &block->marks);
    return err;
}

/* Puts what the previous blocks left before the chunk. False if memory runs out. */
static bool prepend(struct pk_block *block, struct pk_text left)
{
    size_t room = PK_MAX(left.length, ROOM_BEFORE);
    if (!PK_VEC_RESERVE(&block->bytes, room + PK_BLOCK_NBYTES + ROOM_AFTER))
        return false;
    char *chunk = block->bytes.items + room;
    if (room > ROOM_BEFORE)
        memmove(chunk, block->bytes.items + ROOM_BEFORE, block->text.length);
    block->text.data = memcpy(chunk - left.length, left.data, left.length);
    block->text.length += left.length;
    scan(left, '\n', &block->marks);
    return true;
}

/*
 * On the first bytes: refuses what is not text, drops a byte-order mark, and finds how lines end.
 */
static struct pk_error *begin(struct pk_recording *recording, struct pk_text *text)
{
    const struct pk_file start = {
        .path = recording->stream.path, .data = (const uint8_t *)text->data, .size = text->length};
    struct pk_error *err = pk_file_text(&start, text);
    if (err)
        return err;
    if (!pk_file_is_text(&start))
        return pk_errorf(PK_ERR_MALFORMED,
                         PK_SAY_BAD_SCRIPT " %s is neither perf.data nor text (offset 0)",
                         start.path);
    recording->script->terminator =
        memchr(text->data, '\n', text->length) || !memchr(text->data, '\r', text->length) ? '\n'
                                                                                          : '\r';
    return NULL;
}

/* Leaves whole samples in the block, and keeps what follows them for the next. */
static struct pk_error *cut_samples(struct pk_recording *recording, struct pk_block *block)
{
    char terminator = recording->script->terminator;
    struct pk_text *text = &block->text;
    char *start = block->bytes.items + (text->data - block->bytes.items);
    if (terminator != '\n')
        block->marks.nlines = count_bytes(start, text->length, terminator);
    if (block->is_last && text->length && start[text->length - 1] != terminator) {
        start[text->length++] = terminator;
        block->marks.nlines++;
    }
    size_t nwhole =
        block->is_last ? text->length : whole_samples(*text, terminator, recording->content);
    struct pk_text left = pk_text_from(*text, nwhole);
    if (left.length >> 20 >= MAX_SAMPLE_MIB)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         PK_SAY_BAD_SCRIPT " %s has a sample of over %d MiB (line %" PRIu64 ")",
                         recording->stream.path, MAX_SAMPLE_MIB, block->first_line);
    recording->unread.count = 0;
    if (!PK_VEC_APPEND(&recording->unread, left.data, left.length))
        return pk_error_nomem();
    block->marks.nlines -= count_bytes(left.data, left.length, terminator);
    text->length = nwhole;
    memset(start + nwhole, 0, PK_SCRIPT_PADDING_NBYTES);
    return NULL;
}

struct pk_error *pk_cut_script_block(struct pk_recording *recording, struct pk_block *block)
{
    struct pk_script *script = recording->script;
    block->offset = script->offset;
    block->first_line = script->nlines + 1;
    if (!prepend(block, (struct pk_text){recording->unread.items, recording->unread.count}))
        return pk_error_nomem();
    struct pk_error *err = script->terminator ? NULL : begin(recording, &block->text);
    if (!err)
        err = cut_samples(recording, block);
    if (!err && block->marks.has_colon)
        err = follow_events(recording, block);
    if (err)
        return err;
    script->offset += block->text.length;
    script->nlines += block->marks.nlines;
    if (!recording->content)
        recording->content = content_of(block->text, script->terminator);
    if (!recording->content) /* before the first sample, there are only events */
        block->text.length = 0;
    if (recording->content || !block->is_last)
        return NULL;
    return pk_errorf(PK_ERR_MALFORMED,
                     PK_SAY_BAD_SCRIPT
                     " None of the %" PRIu64 " lines of %s is a sample; give "
                     "perf.data itself, or the output of perf script --show-mmap-events -F "
                     "ip,brstack (or -F ip)",
                     script->nlines, recording->stream.path);
}
