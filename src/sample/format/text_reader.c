/*
 * text_reader.c - the text format, in which indentation is the depth of inlining:
 *
 *     main:900:1            NAME:TOTAL:HEAD, or [CONTEXT]:TOTAL:HEAD
 *      1.2: 300 log:40      LOCATION: COUNT, then call targets
 *      1.2: vtables _ZTV1A:9
 *      3: next:600          LOCATION: INLINEE:TOTAL
 *       1: 600
 *      !CFGChecksum: 7      metadata, after the rest
 */
#include "sample/contexts.h"
#include "sample/format/text_names.h"
#include "sample/format/text_pieces.h"

#define EXPECTED_HEAD "Expected 'mangled_name:NUM:NUM', found "
#define EXPECTED_BODY "Expected 'NUM[.NUM]: NUM[ mangled_name:NUM]*', found "
#define EXPECTED_VTABLES "Expected 'vtables [mangled_vtable:NUM]+', found "

/*
 * A function whose lines are being read. Its counts pile up in the scratch space, above its
 * parent's, and are sorted into its node all at once when it is closed. Names are looked up only
 * then, which gives the cache time to load.
 */
struct open_function {
    struct pk_samples samples;
    size_t first_count, first_vtable;
    uint64_t location; /* of an inlinee */
    struct pk_hashed_name name;
};

/* A call target or a vtable whose function is not looked up yet. */
struct pending_target {
    pk_count_list *list;
    size_t index;
    struct pk_hashed_name name;
};

struct reader {
    struct pk_sample_reading *reading;
    struct pk_function_cache *cache;
    struct pk_text_piece *piece;
    struct pk_lines lines;
    PK_VEC(struct open_function) open; /* a stack, with one for each space of indentation */
    pk_count_list vtables;
    PK_VEC(struct pending_target) pending;
    size_t context_depth;
    size_t metadata_indent; /* 0 until the current function has metadata */
};

/* The place comes first here, as "FILE:LINE:", because that is how LLVM's message begins. */
static void fail(struct reader *r, const char *wording, const char *cause)
{
    if (!r->lines.err)
        r->lines.err = pk_error_placed(pk_errorf(PK_ERR_MALFORMED, "%s:%zu: %s%.*s (%s)",
                                                 r->lines.path, r->lines.number, wording,
                                                 PK_TEXT_EXCERPT(r->lines.line), cause),
                                       "line", r->lines.number);
}

static bool within_depth(struct reader *r, size_t depth)
{
    if (depth > PK_MAX_DEPTH && !r->lines.err)
        r->lines.err =
            pk_errorf(PK_ERR_UNSUPPORTED, "%s:%zu: " PK_SAY_SAMPLE_TOO_LARGE ": " PK_SAY_TOO_DEEP,
                      r->lines.path, r->lines.number, PK_MAX_DEPTH);
    return !r->lines.err;
}

static uint64_t function_named(struct reader *r, const struct pk_hashed_name *name)
{
    const struct pk_sample_reading *reading = r->reading;
    uint64_t function;
    if (pk_text_is_md5(name->text, &function))
        return function;
    function =
        pk_functions_enter_cached(reading->profile->functions, r->cache, reading->namer, name);
    pk_lines_allocated(&r->lines, function != PK_THE_LINE_ITSELF);
    return function;
}

void pk_add_text_samples(struct pk_samples *samples, const struct pk_samples *repeat,
                         struct pk_tally *tally)
{
    if (!samples->exist) {
        *samples = *repeat;
        return;
    }
    pk_tally_add(tally, &samples->total, repeat->total);
    pk_tally_add(tally, &samples->head, repeat->head);
    pk_counts_add(&samples->body, &repeat->body, tally);
    pk_counts_add(&samples->vtables, &repeat->vtables, tally);
    if (repeat->checksum)
        samples->checksum = repeat->checksum;
    if (repeat->has_stated_attributes)
        samples->attributes = repeat->attributes;
    for (size_t i = 0; i < repeat->inlinees.count; i++) {
        const struct pk_node *from = repeat->inlinees.items[i];
        struct pk_node *to = pk_inlinee(samples, from->location, from->function, tally->arena);
        if (to)
            pk_add_text_samples(&to->samples, &from->samples, tally);
        else
            tally->out_of_memory = true;
    }
}

static void close_function(struct reader *r)
{
    struct pk_sample_reading *reading = r->reading;
    struct open_function *closed = &r->open.items[--r->open.count];
    if (reading->counts.count > closed->first_count || r->vtables.count > closed->first_vtable) {
        for (size_t i = 0; i < r->pending.count; i++) {
            const struct pending_target *target = &r->pending.items[i];
            target->list->items[target->index].function = function_named(r, &target->name);
        }
        r->pending.count = 0;
    }
    if (reading->counts.count > closed->first_count)
        pk_counts_add_unsorted(&closed->samples.body, reading->counts.items + closed->first_count,
                               reading->counts.count - closed->first_count, &reading->tally);
    if (r->vtables.count > closed->first_vtable)
        pk_counts_add_unsorted(&closed->samples.vtables, r->vtables.items + closed->first_vtable,
                               r->vtables.count - closed->first_vtable, &reading->tally);
    reading->counts.count = closed->first_count;
    r->vtables.count = closed->first_vtable;
    if (!r->open.count) {
        r->piece->contexts.items[r->piece->contexts.count - 1].samples = closed->samples;
        return;
    }
    struct pk_node *inlinee = pk_inlinee(&closed[-1].samples, closed->location,
                                         function_named(r, &closed->name), reading->tally.arena);
    if (pk_lines_allocated(&r->lines, inlinee != NULL) && inlinee)
        pk_add_text_samples(&inlinee->samples, &closed->samples, &reading->tally);
}

static void close_down_to(struct reader *r, size_t nopen)
{
    while (r->open.count > nopen)
        close_function(r);
}

/* NULL on failure. */
static struct open_function *open_function(struct reader *r, uint64_t total)
{
    static const struct pk_samples empty = {.exist = true};
    if (!pk_lines_allocated(&r->lines, PK_VEC_RESERVE(&r->open, 1)))
        return NULL;
    struct open_function *opened = &r->open.items[r->open.count++];
    opened->samples = empty;
    opened->samples.total = total;
    opened->first_count = r->reading->counts.count;
    opened->first_vtable = r->vtables.count;
    r->metadata_indent = 0;
    return opened;
}

/* Splits "TEXT:NUMBER". TEXT may be empty, as it is for a function with no name. */
static bool split_count(struct pk_text text, struct pk_text *before, uint64_t *count)
{
    struct pk_text digits;
    return pk_text_split_last(text, ':', before, &digits) && pk_parse_decimal(digits, count);
}

static void add_frame(struct reader *r, struct pk_text_context *context, uint64_t call,
                      struct pk_text name)
{
    struct pk_hashed_name hashed = pk_hash_for_cache(r->cache, name);
    struct pk_text_frame frame = {.location = call, .function = function_named(r, &hashed)};
    struct pk_node *known =
        context->nframes ? NULL : pk_find_child(&context->reached->callees, call, frame.function);
    if (known)
        context->reached = known;
    else if (pk_lines_allocated(&r->lines, PK_VEC_PUSH(&r->piece->frames, frame)))
        context->nframes++;
}

static void read_context(struct reader *r, struct pk_text_context *context, struct pk_text text)
{
    r->piece->kind.has_contexts = true;
    r->context_depth = 0;
    uint64_t call = 0;
    do {
        uint64_t next_call;
        struct pk_text name = pk_take_frame(&text, &next_call);
        if (!name.length)
            fail(r, EXPECTED_HEAD, "a frame of the context has no name");
        add_frame(r, context, call, name);
        call = next_call;
    } while (within_depth(r, ++r->context_depth) && text.length);
}

static void read_head(struct reader *r)
{
    struct pk_text name;
    uint64_t total;
    uint64_t head;
    if (!split_count(r->lines.line, &name, &head) || !split_count(name, &name, &total)) {
        fail(r, EXPECTED_HEAD,
             pk_is_blank(r->lines.line.data[0])
                 ? "indent with spaces, not tabs"
                 : "a function starts with NAME:TOTAL:HEAD, in whole numbers below 2^64");
        return;
    }
    close_down_to(r, 0);
    struct pk_text_piece *piece = r->piece;
    if (!pk_lines_allocated(&r->lines, PK_VEC_RESERVE(&piece->contexts, 1)))
        return;
    struct pk_text_context *context = &piece->contexts.items[piece->contexts.count++];
    *context = (struct pk_text_context){.reached = &r->reading->profile->root,
                                        .first_frame = piece->frames.count};
    r->context_depth = 1;
    if (name.data[0] != '[')
        add_frame(r, context, 0, name);
    else if (name.data[name.length - 1] == ']')
        read_context(r, context, (struct pk_text){name.data + 1, name.length - 2});
    else
        fail(r, EXPECTED_HEAD, "the context lacks its ']'");
    struct open_function *opened = open_function(r, total);
    if (opened)
        opened->samples.head = head;
}

static bool take_prefix(struct pk_text *text, const char *prefix)
{
    if (!pk_take_prefix(text, prefix))
        return false;
    *text = pk_text_trim(*text);
    return true;
}

static void read_metadata(struct reader *r, struct pk_text text, struct pk_samples *samples)
{
    struct pk_sample_kind *kind = &r->piece->kind;
    uint64_t number;
    if (take_prefix(&text, "!CFGChecksum:") && pk_parse_decimal(text, &number)) {
        samples->checksum = number ? number : samples->checksum;
        kind->is_probe_based |= number && r->open.count == 1;
    } else if (take_prefix(&text, "!Attributes:") && pk_parse_decimal(text, &number) &&
               number <= UINT32_MAX) {
        samples->attributes = (uint32_t)number;
        samples->has_stated_attributes = true;
        kind->is_preinlined |= !!(number & PK_SHOULD_BE_INLINED);
    } else if (!pk_text_is(text, "!Flat")) { /* which only repeats that there are no inlinees */
        fail(r, "Cannot parse metadata: ",
             "metadata is '!CFGChecksum: NUM', '!Attributes: NUM' or '!Flat'");
    }
}

/* Takes "NAME:COUNT" off text. A name may hold spaces and colons, so it ends where a count does. */
static bool take_target(struct pk_text *text, struct pk_text *taken, uint64_t *count)
{
    for (struct pk_text rest = *text; rest.length;) {
        struct pk_text word = pk_text_cut(&rest, ' ');
        struct pk_text name = {text->data, (size_t)(word.data - text->data) + word.length};
        if (memchr(word.data, ':', word.length) && split_count(name, &name, count) && name.length) {
            *taken = name;
            *text = pk_text_trim(rest);
            return true;
        }
    }
    return false;
}

/* Appends each "NAME:COUNT" in text to the list. False if there is anything else. */
static bool read_targets(struct reader *r, struct pk_text text, uint64_t location,
                         pk_count_list *list)
{
    for (struct pk_count target = {.location = location}; text.length && !r->lines.err;) {
        struct pk_text name;
        if (!take_target(&text, &name, &target.count))
            return false;
        struct pending_target pending = {
            .list = list, .index = list->count, .name = pk_hash_for_cache(r->cache, name)};
        pk_lines_allocated(&r->lines,
                           PK_VEC_PUSH(list, target) && PK_VEC_PUSH(&r->pending, pending));
    }
    return true;
}

/* A name that starts with a digit must be an MD5. Anything else is a mistyped count. */
static bool can_be_inlinee(struct pk_text name)
{
    uint64_t md5;
    return (unsigned)(name.data[0] - '0') > 9 || pk_parse_decimal(name, &md5);
}

/*
 * Reads a line that starts with a location: a count with its call targets, vtables, or an inlinee.
 */
static void read_located(struct reader *r, struct pk_text text)
{
    uint64_t location;
    if (!pk_take_location(&text, &location) || !pk_take_char(&text, ':') ||
        !(pk_take_char(&text, ' ') || pk_take_char(&text, '\t'))) {
        fail(r, EXPECTED_BODY, "an indented line starts with its location, a colon and a space");
        return;
    }
    bool is_in_range = pk_line_of(location) <= PK_MAX_LINE;
    bool has_discriminator = pk_discriminator_of(location);
    location = pk_mask_location(r->reading, location);
    text = pk_text_trim(text);
    struct pk_text targets = text;
    struct pk_text name;
    uint64_t count;
    bool is_count = pk_take_digits(&targets, &count);
    if (is_count && targets.length && !pk_text_starts(targets, ' ')) { /* a 20th digit, or an MD5 */
        targets = text;
        is_count = pk_parse_decimal(pk_text_cut(&targets, ' '), &count);
    }
    if (!is_in_range && (is_count || !has_discriminator)) {
        fail(r, EXPECTED_BODY, "a line offset is 65535 at most");
    } else if (is_count) {
        struct pk_count line = {location, PK_THE_LINE_ITSELF, count};
        pk_lines_allocated(&r->lines, PK_VEC_PUSH(&r->reading->counts, line));
        if (!read_targets(r, pk_text_trim(targets), location, &r->reading->counts))
            fail(r, EXPECTED_BODY, "each call target needs ':' and a whole number below 2^64");
    } else if (take_prefix(&text, "vtables ")) {
        if (!read_targets(r, text, location, &r->vtables))
            fail(r, EXPECTED_VTABLES, "each vtable needs ':' and a whole number below 2^64");
    } else if (!split_count(text, &name, &count) || !can_be_inlinee(name)) {
        fail(r, EXPECTED_BODY,
             "after the location comes a count or NAME:TOTAL, in whole numbers below 2^64");
    } else if (within_depth(r, r->context_depth + r->open.count)) {
        struct open_function *opened = open_function(r, count);
        if (opened) {
            opened->location = location;
            opened->name = pk_hash_for_cache(r->cache, name);
        }
    }
}

static void read_indented(struct reader *r)
{
    struct pk_text line = r->lines.line;
    size_t indent = 0;
    while (line.data[indent] == ' ')
        indent++;
    if (!r->open.count) {
        fail(r, EXPECTED_HEAD, "the first line is indented");
        return;
    }
    close_down_to(r, indent);
    struct pk_samples *samples = &r->open.items[r->open.count - 1].samples;
    if (line.data[indent] == '!') {
        read_metadata(r, pk_text_from(line, indent), samples);
        r->metadata_indent = indent;
    } else if (indent == r->metadata_indent) {
        fail(r, "Found non-metadata after metadata: ", "lines with '!' end their function");
    } else {
        read_located(r, pk_text_from(line, indent));
    }
}

/*
 * Most lines are " LOCATION: COUNT" and belong to the function of the line before. This takes such
 * lines straight from the text that follows, and stops at any other, however little it differs.
 */
static void read_bare_counts(struct reader *r)
{
    struct pk_sample_reading *reading = r->reading;
    while (!r->metadata_indent && !r->lines.err) {
        struct pk_text rest = r->lines.rest;
        size_t indent = 0;
        while (pk_take_char(&rest, ' '))
            indent++;
        struct pk_count line = {.function = PK_THE_LINE_ITSELF};
        if (indent != r->open.count || !pk_take_location(&rest, &line.location) ||
            !pk_take_char(&rest, ':') || !pk_take_char(&rest, ' ') ||
            !pk_take_digits(&rest, &line.count) || !pk_take_char(&rest, '\n') ||
            pk_line_of(line.location) > PK_MAX_LINE)
            return;
        line.location = pk_mask_location(reading, line.location);
        pk_lines_allocated(&r->lines, PK_VEC_PUSH(&reading->counts, line));
        r->lines.rest = rest;
        r->lines.number++;
    }
}

void pk_read_text_piece(struct pk_text_piece *piece, struct pk_sample_reading *reading,
                        struct pk_function_cache *cache)
{
    struct reader r = {.reading = reading, .cache = cache, .piece = piece, .lines = piece->lines};
    for (pk_lines_advance(&r.lines); r.lines.line.length; pk_lines_advance(&r.lines)) {
        if (r.lines.line.data[0] == ' ')
            read_indented(&r);
        else
            read_head(&r);
        read_bare_counts(&r);
    }
    close_down_to(&r, 0);
    free(r.open.items);
    free(r.pending.items);
    free(r.vtables.items);
    piece->lines = r.lines;
}
