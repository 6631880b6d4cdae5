#include "input/inputs.h"

#include "io/lines.h"
#include "io/sink.h"
#include "io/walk.h"

struct addition {
    struct pk_inputs *inputs;
    struct pk_ratio weight;
};

/* Copies the input's path. */
static struct pk_error *add_input(struct pk_inputs *inputs, struct pk_input input,
                                  struct pk_ratio weight)
{
    input.path = pk_arena_string(&inputs->paths, input.path, strlen(input.path));
    input.weight = input.given_weight = weight;
    return input.path && PK_VEC_PUSH(&inputs->list, input) ? NULL : pk_error_nomem();
}

static struct pk_error *add_file(void *context, const struct pk_found_file *file)
{
    const struct addition *addition = context;
    struct pk_input input = {.path = file->path,
                             .nbytes = file->nbytes,
                             .id = file->id,
                             .is_in_directory = file->is_in_directory};
    return add_input(addition->inputs, input, addition->weight);
}

static void note_spool(void *context, const char *path)
{
    struct pk_inputs *inputs = ((const struct addition *)context)->inputs;
    inputs->spool = pk_arena_string(&inputs->paths, path, strlen(path));
}

static struct pk_error *claim_standard_input(struct pk_inputs *inputs)
{
    if (inputs->has_standard_input)
        return pk_errorf(PK_ERR_USAGE, "-: standard input is named twice, but can be read once");
    inputs->has_standard_input = true;
    return NULL;
}

struct pk_error *pk_inputs_add_path(struct pk_inputs *inputs, struct pk_text path,
                                    struct pk_ratio weight)
{
    struct pk_error *err = pk_text_is(path, "-") ? claim_standard_input(inputs) : NULL;
    if (err)
        return err;
    char *terminated = strndup(path.data, path.length);
    if (!terminated)
        return pk_error_nomem();
    struct addition addition = {inputs, weight};
    struct pk_walk walk = {.visit = add_file, .pass_over = note_spool, .context = &addition};
    err = pk_walk(terminated, &walk);
    free(terminated);
    return err;
}

struct pk_error *pk_inputs_add(struct pk_inputs *inputs, struct pk_text path)
{
    return pk_inputs_add_path(inputs, path, (struct pk_ratio){1, 1});
}

struct pk_error *pk_inputs_add_loaded(struct pk_inputs *inputs, struct pk_file file,
                                      struct pk_ratio weight)
{
    struct pk_file *held = pk_arena_copy(&inputs->paths, &file, 1, sizeof file);
    struct pk_input input = {.path = file.path, .nbytes = file.size, .preloaded = held};
    struct pk_error *err = held ? add_input(inputs, input, weight) : pk_error_nomem();
    if (held && !err)
        held->path = inputs->list.items[inputs->list.count - 1].path;
    else
        pk_file_close(&file);
    return err;
}

struct pk_error *pk_inputs_add_open(struct pk_inputs *inputs, const char *path,
                                    struct pk_open_input open, struct pk_ratio weight)
{
    /* A size of 0 would make it a pipe. */
    return add_input(inputs, (struct pk_input){.path = path, .nbytes = 1, .open = open}, weight);
}

struct pk_error *pk_inputs_add_weighted(struct pk_inputs *inputs, struct pk_text entry)
{
    struct pk_text path = entry;
    struct pk_ratio weight;
    if (!pk_parse_ratio(pk_text_cut(&path, ','), &weight))
        return pk_errorf(
            PK_ERR_USAGE,
            "input weight must be a positive integer or decimal fraction, with no "
            "exponent: '%.*s' is not WEIGHT,FILE%s",
            PK_TEXT_EXCERPT(entry),
            pk_text_starts(entry, '0') ? "" : "; put '1,' before a file name that has a comma");
    if (!path.length)
        return pk_errorf(PK_ERR_USAGE, "No such file or directory: '%.*s' is not WEIGHT,FILE",
                         PK_TEXT_EXCERPT(entry));
    return pk_inputs_add_path(inputs, path, weight);
}

struct pk_error *pk_inputs_add_listed(struct pk_inputs *inputs, const char *list_path)
{
    struct pk_file file;
    struct pk_error *err = strcmp(list_path, "-") == 0 ? claim_standard_input(inputs) : NULL;
    if (!err)
        err = pk_file_open(&file, list_path);
    if (err)
        return err;
    struct pk_lines lines = pk_lines_of(&file);
    const uint8_t *nul = lines.err ? NULL : memchr(file.data, '\0', file.size);
    if (nul)
        lines.err = pk_errorf(PK_ERR_MALFORMED,
                              "%s: a list of inputs must be text, with a file a line, but this has "
                              "a zero byte (offset %td)",
                              list_path, nul - file.data);
    for (; !lines.err && lines.line.length; pk_lines_advance(&lines)) {
        struct pk_text entry = pk_text_trim(lines.line);
        if (memchr(entry.data, ',', entry.length))
            err = pk_inputs_add_weighted(inputs, entry);
        else
            err = pk_inputs_add(inputs, entry);
        if (err)
            lines.err =
                pk_error_from(err, "%s (line %zu of %s)", err->message, lines.number, list_path);
        pk_error_free(err);
    }
    pk_file_close(&file);
    return lines.err;
}

void pk_inputs_free(struct pk_inputs *inputs)
{
    for (size_t i = 0; i < inputs->list.count; i++)
        if (inputs->list.items[i].preloaded)
            pk_file_close(inputs->list.items[i].preloaded);
    free(inputs->list.items);
    pk_arena_free(&inputs->paths);
}

static enum pk_kind kind_of_open(const struct pk_input *input)
{
    if (input->open.samples)
        return PK_KIND_SAMPLE;
    return input->open.counters ? PK_KIND_INSTR : PK_KIND_UNKNOWN;
}

/*
 * Finds an input's kind. A pipe cannot be read again, so what it gave is kept as preloaded. A file
 * that cannot be opened has no kind; the merge will say why.
 */
static struct pk_error *peek(struct pk_inputs *inputs, struct pk_input *input, enum pk_kind *kind)
{
    *kind = input->preloaded ? pk_kind_of(input->preloaded) : kind_of_open(input);
    if (*kind || input->preloaded)
        return NULL;
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, input->path);
    if (err) {
        /* If part of a pipe is gone, the rest must not pass for the whole. */
        if (pk_error_is_fatal(err) || (!input->nbytes && err->kind != PK_ERR_IO))
            return err;
        pk_error_free(err);
        return NULL;
    }
    *kind = pk_kind_of(&file);
    if (!input->nbytes)
        input->preloaded = pk_arena_copy(&inputs->paths, &file, 1, sizeof file);
    if (!input->preloaded)
        pk_file_close(&file);
    return input->nbytes || input->preloaded ? NULL : pk_error_nomem();
}

struct pk_error *pk_inputs_find_kind(struct pk_inputs *inputs, enum pk_kind wanted)
{
    inputs->kind = wanted;
    /* Pipes must be held in memory, so they are asked last, and only until one answers. */
    for (int asks_pipes = 0; asks_pipes < 2 && !inputs->kind_source; asks_pipes++) {
        for (size_t i = 0; i < inputs->list.count; i++) {
            struct pk_input *input = &inputs->list.items[i];
            bool is_pipe = !input->nbytes;
            if (is_pipe != asks_pipes)
                continue;
            enum pk_kind kind;
            struct pk_error *err = peek(inputs, input, &kind);
            if (err)
                return err;
            if (!kind || kind == PK_KIND_HEAP || (wanted && kind != wanted) ||
                (inputs->kind_source && kind == inputs->kind))
                continue;
            inputs->kind = kind;
            inputs->kind_source = input->path;
            if (wanted || asks_pipes || kind == PK_KIND_INSTR)
                return NULL;
        }
    }
    return NULL;
}

struct pk_error *pk_inputs_hold_pipes(struct pk_inputs *inputs)
{
    struct pk_error *err = NULL;
    enum pk_kind kind;
    for (size_t i = 0; !err && i < inputs->list.count; i++)
        if (!inputs->list.items[i].nbytes)
            err = peek(inputs, &inputs->list.items[i], &kind);
    return err;
}

struct pk_error *pk_input_open(const struct pk_input *input, struct pk_file *file)
{
    enum pk_kind kind = kind_of_open(input);
    if (kind) /* a merge of its own kind would not have asked for a file */
        return pk_errorf(PK_ERR_CONFLICT, "%s: %s cannot merge with %s", input->path,
                         pk_kind_name(kind),
                         pk_kind_name(kind == PK_KIND_SAMPLE ? PK_KIND_INSTR : PK_KIND_SAMPLE));
    if (!input->preloaded)
        return pk_file_open(file, input->path);
    *file = *input->preloaded;
    *input->preloaded = (struct pk_file){0};
    return NULL;
}

struct pk_error *pk_input_borrow(const struct pk_input *input, struct pk_file *file)
{
    if (!input->preloaded)
        return pk_input_open(input, file);
    *file = *input->preloaded;
    file->is_mapped = false;
    file->is_borrowed = true;
    return NULL;
}

struct pk_error *pk_inputs_explain(const struct pk_inputs *inputs, const struct pk_file *file,
                                   struct pk_error *fault)
{
    enum pk_kind kind = fault && inputs->kind ? pk_kind_of(file) : PK_KIND_UNKNOWN;
    if (!kind || pk_kinds_can_merge(kind, inputs->kind))
        return pk_explain_recording(file, fault);
    struct pk_error *explained =
        pk_error_from(fault, "%s; it looks like %s, which cannot merge with %s%s%s", fault->message,
                      pk_kind_name(kind), inputs->kind_source ? inputs->kind_source : "",
                      inputs->kind_source ? ", " : "", pk_kind_name(inputs->kind));
    pk_error_free(fault);
    return explained;
}

enum { MAX_LISTED_WEIGHTS = 10 };

/*
 * Multiplies the weights by the least common multiple of their denominators, and lists each
 * distinct one with its first input. False if they do not fit 64 bits.
 */
static bool put_whole_weights(struct pk_sink *text, const struct pk_inputs *inputs)
{
    const struct pk_input *items = inputs->list.items;
    struct pk_ratio factor = {1, 1};
    for (size_t i = 0; i < inputs->list.count; i++) {
        struct pk_ratio left = pk_ratio_times(items[i].given_weight, factor);
        factor = pk_ratio_times(factor, (struct pk_ratio){left.denominator, 1});
    }
    struct pk_ratio listed[MAX_LISTED_WEIGHTS];
    size_t nlisted = 0;
    pk_putf(text, "; multiply every weight by %" PRIu64 " to keep the proportions",
            factor.numerator);
    for (size_t i = 0; i < inputs->list.count; i++) {
        struct pk_ratio weight = items[i].given_weight;
        pk_uint128 whole = (pk_uint128)(factor.numerator / weight.denominator) * weight.numerator;
        if (factor.numerator % weight.denominator || whole > UINT64_MAX)
            return false;
        size_t known = 0;
        while (known < nlisted && memcmp(&listed[known], &weight, sizeof weight) != 0)
            known++;
        if (known < nlisted || nlisted == MAX_LISTED_WEIGHTS)
            continue;
        pk_putf(text, "%s %" PRIu64 " for %s", nlisted ? "," : ":", (uint64_t)whole, items[i].path);
        listed[nlisted++] = weight;
    }
    return true;
}

struct pk_error *pk_inputs_refuse_fraction(const struct pk_inputs *inputs, const char *path,
                                           const char *reason)
{
    struct pk_sink advice = PK_MEMORY_SINK;
    if (!put_whole_weights(&advice, inputs))
        advice.used = 0;
    pk_put_byte(&advice, '\0');
    struct pk_error *err =
        advice.errnum ? pk_error_nomem()
                      : pk_errorf(PK_ERR_USAGE, "%s: input weight must be a positive integer: %s%s",
                                  path, reason, (const char *)advice.buffer);
    pk_sink_free(&advice);
    return err;
}

struct pk_error *pk_inputs_report_spool(const struct pk_inputs *inputs,
                                        const struct pk_listener *listener)
{
    if (!inputs->spool)
        return NULL;
    struct pk_error *err =
        pk_errorf(PK_ERR_CONFLICT,
                  "%s: runs kept here are not inputs; a collect is at work, or must be run again "
                  "to finish",
                  inputs->spool);
    for (size_t i = 0; i < inputs->list.count; i++) {
        if (inputs->list.items[i].nbytes || !inputs->list.items[i].is_in_directory) {
            pk_note_error(listener, NULL, err);
            pk_error_free(err);
            return NULL;
        }
    }
    return err;
}

struct pk_error *pk_inputs_verdict(const struct pk_inputs *inputs, size_t nfaulty,
                                   enum pk_failure_mode mode, const struct pk_listener *listener)
{
    size_t ninputs = inputs->list.count;
    struct pk_error *err = pk_inputs_report_spool(inputs, listener);
    if (err)
        return err;
    if (nfaulty && nfaulty == ninputs && mode != PK_FAIL_NEVER)
        return pk_errorf(PK_ERR_MALFORMED, "no profile can be merged: 0 of %zu inputs are valid",
                         ninputs);
    if (nfaulty && (mode == PK_FAIL_IF_ANY_IS_BAD || mode == PK_FAIL_WITH_THE_FAULT))
        return pk_error_of(PK_ERR_MALFORMED, PK_CODE_SOME_INPUTS_ARE_BAD,
                           "no profile can be merged: only %zu of %zu inputs are valid",
                           ninputs - nfaulty, ninputs);
    if (nfaulty)
        pk_notef(listener, PK_NOTE_WARNING, "used %zu of %zu inputs; dropped the %zu named above",
                 ninputs - nfaulty, ninputs, nfaulty);
    return NULL;
}
