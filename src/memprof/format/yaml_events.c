#include "memprof/format/yaml_events.h"

#include <strings.h>

#include "memprof/wording.h"

/* Dropped lines are fed as empty ones, so that the parser's line numbers are the file's. */
static int feed(void *context, unsigned char *buffer, size_t capacity, size_t *nbytes)
{
    struct pk_yaml_reader *y = context;
    struct pk_text *line = &y->lines.line;
    *nbytes = 0;
    while (*nbytes < capacity && line->length) {
        if (y->nlines_fed + 1 < y->lines.number) {
            buffer[(*nbytes)++] = '\n';
            y->nlines_fed++;
            continue;
        }
        size_t count = PK_MIN(line->length, capacity - *nbytes);
        memcpy(buffer + *nbytes, line->data, count);
        *nbytes += count;
        *line = pk_text_from(*line, count);
        if (!line->length)
            pk_lines_advance(&y->lines);
    }
    y->nbytes_fed += *nbytes;
    pk_file_release(y->file, &y->nbytes_released, PK_MIN(y->nbytes_fed, y->file->size));
    return 1;
}

void pk_yaml_fail_at(struct pk_yaml_reader *y, size_t line, const char *cause_format, ...)
{
    if (y->err)
        return;
    struct pk_place place = {.path = y->lines.path, .unit = "line", .position = line};
    va_list args;
    va_start(args, cause_format);
    y->err = pk_verror_at(PK_ERR_MALFORMED, place, PK_SAY_MALFORMED, cause_format, args);
    va_end(args);
}

/* The parser places bad bytes only by their offset in what it was fed, so feed that again. */
static size_t line_of_bad_byte(const struct pk_yaml_reader *y)
{
    struct pk_lines lines = pk_lines_of(y->file);
    for (size_t nbytes = 0; lines.line.length; pk_lines_advance(&lines)) {
        nbytes += lines.line.length;
        if (nbytes + lines.number - 1 >= y->parser.problem_offset)
            break;
    }
    return lines.number;
}

static void advance(struct pk_yaml_reader *y)
{
    yaml_event_delete(&y->event);
    if (y->err || yaml_parser_parse(&y->parser, &y->event))
        return;
    pk_yaml_allocated(y, y->parser.error != YAML_MEMORY_ERROR);
    bool is_bad_byte = y->parser.error == YAML_READER_ERROR;
    pk_yaml_fail_at(y, is_bad_byte ? line_of_bad_byte(y) : y->parser.problem_mark.line + 1,
                    "the YAML is not sound: %s", y->parser.problem);
}

void pk_yaml_start(struct pk_yaml_reader *y, const struct pk_file *file)
{
    *y = (struct pk_yaml_reader){.file = file, .lines = pk_lines_of(file)};
    y->err = y->lines.err;
    if (!pk_yaml_allocated(y, yaml_parser_initialize(&y->parser)))
        return;
    yaml_parser_set_input(&y->parser, feed, y);
    advance(y);
}

struct pk_error *pk_yaml_close(struct pk_yaml_reader *y)
{
    yaml_event_delete(&y->event);
    yaml_event_delete(&y->last_scalar);
    yaml_parser_delete(&y->parser);
    return y->err;
}

static bool take_if(struct pk_yaml_reader *y, yaml_event_type_t type)
{
    if (y->err || y->event.type != type)
        return false;
    advance(y);
    return true;
}

bool pk_yaml_next_document(struct pk_yaml_reader *y)
{
    advance(y); /* past the start of the stream, or the end of a document */
    return take_if(y, YAML_DOCUMENT_START_EVENT) && !y->err;
}

static void fail_expecting(struct pk_yaml_reader *y, const char *what)
{
    pk_yaml_fail_at(y, y->event.start_mark.line + 1, "expected %s%s", what,
                    y->event.type == YAML_ALIAS_EVENT ? ", and aliases are not supported" : "");
}

static struct pk_text text_of(const yaml_event_t *scalar)
{
    return (struct pk_text){(const char *)scalar->data.scalar.value, scalar->data.scalar.length};
}

static bool take_if_null(struct pk_yaml_reader *y)
{
    if (y->event.type != YAML_SCALAR_EVENT)
        return false;
    struct pk_text text = text_of(&y->event);
    return (!text.length || pk_text_is(text, "~") || pk_text_is(text, "null")) &&
           take_if(y, YAML_SCALAR_EVENT);
}

static bool end_map(struct pk_yaml_reader *y, const struct pk_yaml_map *map)
{
    uint32_t missing = map->required & ~map->seen;
    if (missing)
        pk_yaml_fail_at(y, map->line, "missing required key '%s' in %s",
                        map->keys[__builtin_ctz(missing)], map->what);
    return false;
}

bool pk_yaml_next_key(struct pk_yaml_reader *y, struct pk_yaml_map *map)
{
    if (!map->line) {
        map->line = y->event.start_mark.line + 1;
        if (take_if_null(y))
            return end_map(y, map);
        if (!take_if(y, YAML_MAPPING_START_EVENT))
            fail_expecting(y, map->what);
    }
    if (y->err || take_if(y, YAML_MAPPING_END_EVENT))
        return end_map(y, map);
    struct pk_text key = pk_yaml_take_text(y);
    for (map->key = 0; map->keys[map->key] && !pk_text_is(key, map->keys[map->key]);)
        map->key++;
    if (!map->keys[map->key])
        pk_yaml_fail(y, "unknown key '%.*s' in %s", PK_TEXT_EXCERPT(key), map->what);
    else if (map->seen >> map->key & 1)
        pk_yaml_fail(y, "duplicated mapping key '%.*s'", PK_TEXT_EXCERPT(key));
    map->seen |= 1U << map->key;
    return !y->err;
}

bool pk_yaml_next_item(struct pk_yaml_reader *y, bool *is_entered)
{
    if (!*is_entered && take_if_null(y))
        return false;
    if (!*is_entered && !take_if(y, YAML_SEQUENCE_START_EVENT))
        fail_expecting(y, "a list");
    *is_entered = true;
    return !y->err && !take_if(y, YAML_SEQUENCE_END_EVENT);
}

struct pk_text pk_yaml_take_text(struct pk_yaml_reader *y)
{
    if (y->event.type != YAML_SCALAR_EVENT) {
        fail_expecting(y, "a single value");
        return pk_text_of("");
    }
    yaml_event_delete(&y->last_scalar);
    y->last_scalar = y->event;
    y->event = (yaml_event_t){0};
    advance(y);
    return text_of(&y->last_scalar);
}

uint64_t pk_yaml_take_number(struct pk_yaml_reader *y, uint64_t limit)
{
    struct pk_text text = pk_yaml_take_text(y);
    uint64_t number = 0;
    if (!pk_parse_integer(text, &number) || number > limit)
        pk_yaml_fail(y, "invalid number '%.*s': expected 0 to %" PRIu64, PK_TEXT_EXCERPT(text),
                     limit);
    return number;
}

bool pk_yaml_take_truth(struct pk_yaml_reader *y)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "n", "y"};
    struct pk_text text = pk_yaml_take_text(y);
    for (size_t i = 0; i < PK_COUNT_OF(words); i++)
        if (text.length == strlen(words[i]) && strncasecmp(text.data, words[i], text.length) == 0)
            return i % 2;
    pk_yaml_fail(y, "invalid boolean '%.*s'", PK_TEXT_EXCERPT(text));
    return false;
}
