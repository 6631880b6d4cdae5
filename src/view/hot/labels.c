#include "view/hot/labels.h"

#include <ctype.h>
#include <stdio.h>

#include "analysis/outline/sources.h"
#include "instr/static_names.h"
#include "view/hot/names.h"

enum { MAX_ARGUMENTS_NBYTES = 24, MAX_WORD_NBYTES = 32, MAX_NWORDS_SHOWN = 3, MAX_NSPLITS = 32 };

static const struct pk_text nothing = {"", 0};

static struct pk_text join(struct pk_labels *labels, const struct pk_text *parts, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += parts[i].length;
    char *text = pk_arena_alloc(&labels->arena, length + 1);
    labels->out_of_memory |= !text;
    if (!text)
        return nothing;
    char *end = text;
    for (size_t i = 0; i < count; end += parts[i++].length)
        memcpy(end, parts[i].data, parts[i].length);
    *end = '\0';
    return (struct pk_text){text, length};
}

static struct pk_text keep(struct pk_labels *labels, struct pk_text text)
{
    return join(labels, &text, 1);
}

static struct pk_text with_tag(struct pk_labels *labels, struct pk_text text, struct pk_text tag)
{
    return join(labels, (struct pk_text[]){text, pk_text_of(" ["), tag, pk_text_of("]")}, 4);
}

/* "operator()" and "{lambda#1}" say little, so the function around them stays with them. */
static size_t scope_length_of(struct pk_text brief)
{
    size_t start = 0;
    size_t depth = 0;
    for (size_t i = 0; i < brief.length; i++) {
        struct pk_text rest = pk_text_from(brief, i);
        if (!depth && (pk_take_prefix(&rest, "::") || pk_take_char(&rest, ';'))) {
            size_t next = brief.length - rest.length;
            if (!pk_text_starts(rest, '{') && (!i || brief.data[i - 1] != '}') && rest.length)
                start = next;
            if (pk_take_prefix(&rest, "operator")) /* whose brackets need not match */
                break;
        }
        if (brief.data[i] == '<' || brief.data[i] == '(')
            depth++;
        else if (depth && (brief.data[i] == '>' || brief.data[i] == ')'))
            depth--;
    }
    return start;
}

/* Rust's "<a::Type as b::Trait>::f" becomes "a::Type::f", since the type says more than the trait.
 */
static struct pk_text without_trait(struct pk_labels *labels, struct pk_text brief)
{
    size_t start = pk_file_prefix_length(brief);
    const char *text = brief.data;
    if (text[start] != '<')
        return brief;
    size_t type_end = 0;
    for (size_t i = start, depth = 0; i < brief.length; i++) {
        depth += text[i] == '<';
        depth -= text[i] == '>' && text[i - 1] != '-';
        if (!type_end && (!depth || (depth == 1 && strncmp(text + i, " as ", 4) == 0)))
            type_end = i;
        if (!depth) {
            const struct pk_text parts[] = {{text, start},
                                            {text + start + 1, type_end - start - 1},
                                            pk_text_from(brief, i + 1)};
            return join(labels, parts, PK_COUNT_OF(parts));
        }
    }
    return brief;
}

void pk_labels_add(struct pk_labels *labels, const struct pk_outline_function *function)
{
    if (pk_label_for(labels, function))
        return;
    struct pk_demangler demangler;
    struct pk_label made = {.function = function, .hint = nothing};
    made.whole = made.medium = made.brief = keep(labels, pk_label_of(&demangler, function));
    if (function->name) {
        made.medium = keep(labels, pk_demangle_briefly(&demangler, function->name, 0, true));
        made.brief = keep(labels, pk_demangle_briefly(&demangler, function->name, 0, false));
    }
    if (function->name && !pk_text_is(made.whole, function->name->text))
        made.brief = without_trait(labels, made.brief);
    made.scope_length = scope_length_of(made.brief);
    struct pk_text arguments = made.medium;
    if (pk_take_prefix(&arguments, made.brief.data) && arguments.length <= MAX_ARGUMENTS_NBYTES)
        made.brief = made.medium;
    struct pk_label *label = pk_arena_copy(&labels->arena, &made, 1, sizeof made);
    labels->out_of_memory |= !label || !PK_VEC_PUSH(&labels->list, label) ||
                             !pk_map_add(&labels->by_md5, function->md5, label);
}

typedef struct pk_text text_getter(const struct pk_label *label);
typedef void group_visitor(struct pk_labels *labels, struct pk_keyed *group, size_t count);

/* Visits each group of several labels that have the same text. Hashes stand for the texts. */
static void for_each_clash(struct pk_labels *labels, text_getter *const *getters,
                           group_visitor *visit)
{
    size_t count = labels->list.count;
    struct pk_keyed *items = calloc(count + 1, sizeof *items);
    for (size_t i = 0; items && i < count; i++) {
        items[i].pointer = labels->list.items[i];
        for (text_getter *const *get = getters; *get; get++) {
            struct pk_text text = (*get)(labels->list.items[i]);
            items[i].key = pk_scramble(items[i].key) ^ pk_hash_bytes(text.data, text.length);
        }
    }
    labels->out_of_memory |= !items || !pk_sort_keyed(items, count);
    for (size_t start = 0, end = 0; items && !labels->out_of_memory && start < count; start = end) {
        while (end < count && items[end].key == items[start].key)
            end++;
        if (end - start > 1)
            visit(labels, items + start, end - start);
    }
    free(items);
}

static struct pk_text whole_of(const struct pk_label *label)
{
    return label->whole;
}

static struct pk_text medium_of(const struct pk_label *label)
{
    return label->medium;
}

static struct pk_text brief_of(const struct pk_label *label)
{
    return label->brief;
}

static struct pk_text hint_of(const struct pk_label *label)
{
    return label->hint;
}

static size_t common_length(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* The variant of a constructor or destructor, such as "D0", or else the file, if either is known.
 */
static struct pk_text telling_tag(const struct pk_outline_function *function,
                                  const struct pk_outline_function *other)
{
    if (function->name && other->name) {
        const char *name = function->name->text;
        size_t at = common_length(name, other->name->text);
        if (at && strchr("CD", name[at - 1]) && isdigit((unsigned char)name[at]))
            return (struct pk_text){name + at - 1, 2};
    }
    return pk_file_of(function) ? pk_text_of(pk_base_name(pk_file_of(function)->text)) : nothing;
}

static void add_telling_tags(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pk_label *label = group[i].pointer;
        const struct pk_label *other = group[!i].pointer;
        struct pk_text tag = telling_tag(label->function, other->function);
        if (tag.length)
            label->whole = with_tag(labels, label->whole, tag);
    }
}

/* The last resort: the start of the MD5, as the JSON gives it. */
static struct pk_text with_md5(struct pk_labels *labels, struct pk_text text,
                               const struct pk_label *label)
{
    char digits[sizeof "12345678"];
    (void)snprintf(digits, sizeof digits, "%08" PRIx32, (uint32_t)(label->function->md5 >> 32));
    return with_tag(labels, text, pk_text_of(digits));
}

static void add_md5_tags(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pk_label *label = group[i].pointer;
        label->whole = with_md5(labels, label->whole, label);
    }
}

static void add_md5_hints(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pk_label *label = group[i].pointer;
        label->hint = with_md5(labels, label->hint, label);
    }
}

static void drop_mediums(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    (void)labels;
    for (size_t i = 0; i < count; i++) {
        struct pk_label *label = group[i].pointer;
        label->medium = label->whole;
    }
}

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || (unsigned char)letter > 127 ||
           (letter && strchr("_:#$.-", letter));
}

struct rival {
    struct pk_label *label;
    const char *key; /* the medium and then the whole, so template arguments tell before the rest */
};

/* The next word of a key, without its scopes. It is empty where a list or the name ends. */
static struct pk_text word_at(const char *key, size_t *position)
{
    const char *start = key + *position;
    start += strspn(start, " ,<([{");
    if (strncmp(start, "clone .", strlen("clone .")) == 0)
        start += strlen("clone ");
    const char *end = start + strspn(start, "*&");
    bool is_word = end == start;
    for (; is_word && is_in_word(*end); end++)
        if (*end == ':')
            start = end + 1;
    *position = (size_t)(end - key) + (end == start && *end);
    return (struct pk_text){start, PK_MIN((size_t)(end - start), MAX_WORD_NBYTES)};
}

static void set_hint(struct pk_labels *labels, struct pk_label *label, const struct pk_text *words,
                     size_t nwords)
{
    struct pk_text parts[2 * MAX_NWORDS_SHOWN];
    size_t nparts = 0;
    for (size_t i = 0; i < nwords; i++) {
        if (i && i + MAX_NWORDS_SHOWN <= nwords) /* the first and the last say the most */
            continue;
        parts[nparts++] = pk_text_of(i ? " " : "");
        parts[nparts++] = words[i];
    }
    if (!nparts)
        return;
    /* A second hint joins the first, within its brackets. */
    struct pk_text start =
        label->hint.length ? (struct pk_text){label->hint.data, label->hint.length - 1} : nothing;
    const struct pk_text all[] = {start, pk_text_of(start.length ? " " : " ["),
                                  join(labels, parts, nparts), pk_text_of("]")};
    label->hint = join(labels, all, PK_COUNT_OF(all));
}

/*
 * The rivals are sorted by key, and agree up to a position. This splits them by their words at the
 * first difference after that, as a trie would, until each is alone with the words that led to it.
 */
static void split(struct pk_labels *labels, const struct rival *rivals, size_t count, size_t agreed,
                  struct pk_text *words, size_t nwords, size_t nsplits)
{
    if (count == 1 || nsplits == MAX_NSPLITS) {
        for (size_t i = 0; i < count; i++)
            set_hint(labels, rivals[i].label, words, nwords);
        return;
    }
    size_t at = common_length(rivals[0].key, rivals[count - 1].key);
    bool is_in_marks = at > agreed && strchr("*&", rivals[0].key[at - 1]); /* as of "&&" */
    while (at > agreed && (is_in_marks ? strchr("*&", rivals[0].key[at - 1]) != NULL
                                       : is_in_word(rivals[0].key[at - 1])))
        at--;
    for (size_t start = 0, end = 0; start < count; start = end) {
        size_t after = at;
        struct pk_text word = words[nwords] = word_at(rivals[start].key, &after);
        for (end = start + 1; end < count; end++) {
            size_t other_after = at;
            word_at(rivals[end].key, &other_after);
            if (other_after != after || strncmp(rivals[start].key, rivals[end].key, after) != 0)
                break;
        }
        split(labels, rivals + start, end - start, after, words, nwords + (word.length > 0),
              nsplits + 1);
    }
}

static int compare_rivals(const void *left, const void *right)
{
    return strcmp(((const struct rival *)left)->key, ((const struct rival *)right)->key);
}

static void add_hints(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    struct rival *rivals = pk_arena_array(&labels->arena, count, sizeof *rivals);
    labels->out_of_memory |= !rivals;
    if (!rivals)
        return;
    for (size_t i = 0; i < count; i++) {
        struct pk_label *label = group[i].pointer;
        const struct pk_text parts[] = {label->medium, pk_text_of(")"), label->whole};
        rivals[i] = (struct rival){.label = label, .key = join(labels, parts, 3).data};
    }
    qsort(rivals, count, sizeof *rivals, compare_rivals);
    struct pk_text words[MAX_NSPLITS];
    split(labels, rivals, count, 0, words, 0, 0);
}

bool pk_labels_settle(struct pk_labels *labels)
{
    for_each_clash(labels, (text_getter *[]){whole_of, NULL}, add_telling_tags);
    for_each_clash(labels, (text_getter *[]){whole_of, NULL}, add_md5_tags);
    /* A hint leaves words out, so those that clash even then get another. */
    for (int round = 0; round < 2; round++)
        for_each_clash(labels, (text_getter *[]){brief_of, hint_of, NULL}, add_hints);
    for_each_clash(labels, (text_getter *[]){brief_of, hint_of, NULL}, add_md5_hints);
    for_each_clash(labels, (text_getter *[]){medium_of, NULL}, drop_mediums);
    return !labels->out_of_memory;
}

bool pk_label_outline(struct pk_labels *labels, const struct pk_outline *outline)
{
    for (size_t i = 0; i < outline->functions.count; i++) {
        const struct pk_outline_function *function = outline->functions.items[i];
        if (function->total.count || function->total.nallocations)
            pk_labels_add(labels, function);
    }
    return pk_labels_settle(labels);
}

void pk_labels_free(struct pk_labels *labels)
{
    free((void *)labels->list.items);
    pk_map_free(&labels->by_md5);
    pk_arena_free(&labels->arena);
}

void pk_put_label(const struct pk_terminal *terminal, const struct pk_label *label, size_t width)
{
    struct pk_text text = pk_visible_width(label->whole) <= width ? label->whole : label->medium;
    if (pk_visible_width(text) <= width) {
        pk_put_visibly(terminal->sink, text);
        return;
    }
    struct pk_text scope = {label->brief.data, label->scope_length};
    struct pk_text own = pk_text_from(label->brief, label->scope_length);
    size_t own_width = pk_visible_width(own);
    size_t hint_width = pk_visible_width(label->hint);
    hint_width = PK_MIN(hint_width, width - PK_MIN(own_width, width - width / 3));
    own_width = PK_MIN(own_width, width - hint_width);
    pk_put_fitted(terminal, scope, width - own_width - hint_width);
    pk_put_fitted(terminal, own, own_width);
    pk_put_fitted(terminal, label->hint, hint_width);
}
