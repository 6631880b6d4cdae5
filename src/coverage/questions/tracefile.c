#include "coverage/questions/tracefile.h"

#include "io/lines.h"

#define BAD_TRACEFILE "malformed lcov tracefile"
#define FAIL(lines, ...) pk_lines_fail(lines, PK_ERR_MALFORMED, BAD_TRACEFILE, __VA_ARGS__)

/* NULL if memory runs out. */
static struct pk_traced_file *file_named(struct pk_tracefile *tracefile, struct pk_text path)
{
    uint64_t key = pk_hash_bytes(path.data, path.length);
    struct pk_traced_file *file = (void *)pk_map_get(&tracefile->by_path, key);
    if (file)
        return file;
    file = pk_arena_zeros(&tracefile->arena, 1, sizeof *file);
    if (!file || !(file->path = pk_arena_string(&tracefile->arena, path.data, path.length)))
        return NULL;
    return PK_VEC_PUSH(&tracefile->files, file) && pk_map_add(&tracefile->by_path, key, file)
               ? file
               : NULL;
}

static bool take_line_number(struct pk_text *fields, uint64_t *line)
{
    return pk_take_digits(fields, line) && *line <= UINT32_MAX && pk_take_char(fields, ',');
}

/* DA:LINE,COUNT and perhaps a checksum. */
static void read_line_count(struct pk_lines *lines, struct pk_text fields,
                            struct pk_traced_file *file)
{
    uint64_t line;
    uint64_t count;
    if (take_line_number(&fields, &line) && pk_parse_decimal(pk_text_cut(&fields, ','), &count))
        pk_lines_allocated(
            lines, PK_VEC_PUSH(&file->lines, (struct pk_keyed){.key = line, .number = count > 0}));
    else
        FAIL(lines, "'%.*s' is not DA:LINE,COUNT", PK_TEXT_EXCERPT(lines->line));
}

/* BRDA:LINE,BLOCK,BRANCH,COUNT. Other tools may give an expression for the branch's number. */
static void read_side(struct pk_lines *lines, struct pk_text fields, struct pk_traced_file *file)
{
    uint64_t line;
    uint64_t number;
    uint64_t count = 0;
    struct pk_text taken;
    if (!take_line_number(&fields, &line) || !pk_text_split_last(fields, ',', &fields, &taken) ||
        (!pk_text_is(taken, "-") && !pk_parse_decimal(taken, &count))) {
        FAIL(lines, "'%.*s' is not BRDA:LINE,BLOCK,BRANCH,COUNT", PK_TEXT_EXCERPT(lines->line));
        return;
    }
    pk_text_cut(&fields, ',');
    if (pk_parse_decimal(fields, &number) && number <= UINT32_MAX)
        pk_lines_allocated(
            lines, PK_VEC_PUSH(&file->sides,
                               (struct pk_keyed){.key = line << 32 | number, .number = count > 0}));
}

static void read_records(struct pk_tracefile *tracefile, struct pk_lines *lines)
{
    struct pk_traced_file *file = NULL;
    for (; lines->line.length; pk_lines_advance(lines)) {
        struct pk_text rest = pk_text_trim(lines->line);
        if (pk_text_is(rest, "end_of_record")) {
            file = NULL;
        } else if (pk_take_prefix(&rest, "SF:")) {
            file = file_named(tracefile, rest);
            pk_lines_allocated(lines, file != NULL);
        } else if (!file && !pk_take_prefix(&rest, "TN:")) {
            FAIL(lines, "a record must start with SF:PATH");
        } else if (file && pk_take_prefix(&rest, "DA:")) {
            read_line_count(lines, rest, file);
        } else if (file && pk_take_prefix(&rest, "BRDA:")) {
            read_side(lines, rest, file);
        }
    }
    if (file)
        FAIL(lines, "the last record has no end_of_record, so the file may be truncated");
}

static bool add_up(pk_traced_items *items)
{
    if (!pk_sort_keyed(items->items, items->count))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < items->count; i++) {
        if (count && items->items[count - 1].key == items->items[i].key)
            items->items[count - 1].number |= items->items[i].number;
        else
            items->items[count++] = items->items[i];
    }
    items->count = count;
    return true;
}

struct pk_error *pk_tracefile_read(struct pk_tracefile *tracefile, const char *path)
{
    *tracefile = (struct pk_tracefile){.path = path};
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err)
        return err;
    struct pk_lines lines = pk_lines_of(&file);
    read_records(tracefile, &lines);
    pk_file_close(&file);
    size_t nlines = 0;
    for (size_t i = 0; i < tracefile->files.count; i++) {
        struct pk_traced_file *traced = tracefile->files.items[i];
        pk_lines_allocated(&lines, add_up(&traced->lines) && add_up(&traced->sides));
        nlines += traced->lines.count;
    }
    if (!nlines)
        FAIL(&lines, "it has the count of no line");
    return lines.err;
}

void pk_tracefile_free(struct pk_tracefile *tracefile)
{
    for (size_t i = 0; i < tracefile->files.count; i++) {
        free(tracefile->files.items[i]->lines.items);
        free(tracefile->files.items[i]->sides.items);
    }
    free((void *)tracefile->files.items);
    pk_map_free(&tracefile->by_path);
    pk_arena_free(&tracefile->arena);
    *tracefile = (struct pk_tracefile){0};
}
