#include "view/hot/labels.h"

#include <ctype.h>
#include <stdio.h>

#include "analysis/outline/sources.h"
#include "instr/static_names.h"
#include "view/hot/names.h"

enum { MAX_ARGUMENTS_NBYTES = 24, MAX_WORD_NBYTES = 32, MAX_NWORDS_SHOWN = 3, MAX_NSPLITS = 32 };
enum { MAX_SIGNATURE_NBYTES = 80, MAX_NSCOPES_KEPT = 6, MIN_CUT_WIDTH = 8 };

static const struct pk_text nothing = {"", 0};

static struct pk_text join(struct pk_labels *labels, const struct pk_text *parts, size_t count)
{
    struct pk_text text = pk_arena_join(&labels->arena, parts, count);
    labels->out_of_memory |= !text.data;
    return text.data ? text : nothing;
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

/* The demangler leaves an operator some template arguments, since its brackets need not match. */
static struct pk_text without_arguments(struct pk_labels *labels, struct pk_text brief)
{
    struct pk_text own = pk_text_from(brief, scope_length_of(brief));
    if (!pk_take_prefix(&own, "operator") || !own.length || !ispunct((unsigned char)*own.data) ||
        *own.data == '_')
        return brief;
    const char *end = strchr(own.data + strspn(own.data, *own.data == '<' ? "<=>" : ""), '<');
    if (!end || brief.data[brief.length - 1] != '>')
        return brief;
    return keep(labels,
                (struct pk_text){brief.data, (size_t)(end - brief.data) - (end[-1] == ' ')});
}

/* The name must be known. */
static struct pk_text bare_name(struct pk_labels *labels, struct pk_demangler *demangler,
                                const struct pk_name *name)
{
    struct pk_text brief = pk_demangle_briefly(demangler, name, 0, false);
    return pk_text_is(brief, name->text) ? brief
                                         : without_arguments(labels, without_trait(labels, brief));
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
        made.brief = keep(labels, bare_name(labels, &demangler, function->name));
    }
    made.bare_length = made.brief.length;
    made.telling_start = made.scope_length = scope_length_of(made.brief);
    struct pk_text arguments = made.medium;
    if (pk_take_prefix(&arguments, made.brief.data) && arguments.length <= MAX_ARGUMENTS_NBYTES)
        made.brief = made.medium;
    struct pk_label *label = pk_arena_copy(&labels->arena, &made, 1, sizeof made);
    labels->out_of_memory |= !label || !PK_VEC_PUSH(&labels->list, label) ||
                             !pk_map_add(&labels->by_md5, function->md5, label);
}

void pk_labels_add_rivals(struct pk_labels *labels, const struct pk_outline *outline)
{
    struct pk_map shown = {0};
    for (size_t i = 0; i < labels->list.count; i++) {
        const struct pk_label *label = labels->list.items[i];
        labels->out_of_memory |=
            !pk_map_add(&shown, pk_hash_bytes(label->brief.data, label->bare_length), label);
    }
    struct pk_demangler demangler;
    for (size_t i = 0; i < outline->functions.count; i++) {
        const struct pk_outline_function *function = outline->functions.items[i];
        if (!function->total.count || !function->name || pk_label_for(labels, function))
            continue;
        struct pk_text bare = bare_name(labels, &demangler, function->name);
        if (pk_map_get(&shown, pk_hash_bytes(bare.data, bare.length)))
            pk_labels_add(labels, function);
    }
    pk_map_free(&shown);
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

static struct pk_text telling_end_of(const struct pk_label *label)
{
    return pk_text_from(label->brief, label->telling_start);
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
    const char *key;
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
    bool joins = label->hint.length && label->hint.data[label->hint.length - 1] == ']';
    const struct pk_text all[] = {{label->hint.data, label->hint.length - joins},
                                  pk_text_of(joins ? " " : " ["),
                                  join(labels, parts, nparts),
                                  pk_text_of("]")};
    label->hint = join(labels, all, PK_COUNT_OF(all));
}

/*
 * The rivals are sorted by key, and agree up to a position. This splits them by their words at the
 * first difference after that, as a trie would, until each is alone with the words that led to it.
 */
static void split(struct pk_labels *labels, const struct rival *rivals, size_t count, size_t agreed,
                  struct pk_text *words, size_t nwords, size_t nsplits)
{
    if (nsplits == MAX_NSPLITS || strcmp(rivals[0].key, rivals[count - 1].key) == 0) {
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

static void add_words(struct pk_labels *labels, struct pk_keyed *group, size_t count,
                      text_getter *key_of)
{
    struct rival *rivals = pk_arena_array(&labels->arena, count, sizeof *rivals);
    labels->out_of_memory |= !rivals;
    if (!rivals)
        return;
    for (size_t i = 0; i < count; i++) {
        struct pk_label *label = group[i].pointer;
        rivals[i] = (struct rival){.label = label, .key = key_of(label).data};
    }
    qsort(rivals, count, sizeof *rivals, compare_rivals);
    struct pk_text words[MAX_NSPLITS];
    split(labels, rivals, count, 0, words, 0, 0);
}

static void hint_at_instances(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    add_words(labels, group, count, medium_of);
}

static void hint_at_the_rest(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    add_words(labels, group, count, whole_of);
}

/* What follows the name, without scopes and template arguments: "(basic_string&&) const". */
static struct pk_text signature_of(struct pk_labels *labels, const struct pk_label *label)
{
    const char *at = strstr(label->whole.data, label->medium.data);
    while (at && at[label->medium.length] != '(')
        at = *at ? strstr(at + 1, label->medium.data) : NULL;
    char text[MAX_SIGNATURE_NBYTES];
    size_t length = 0;
    size_t depth = 0;
    for (at = at ? at + label->medium.length : ""; *at && length < sizeof text; at++) {
        if (*at == '<' || depth) {
            depth += *at == '<';
            depth -= *at == '>';
        } else if (at[0] == ':' && at[1] == ':') {
            while (length && is_in_word(text[length - 1]))
                length--;
            at++;
        } else {
            text[length++] = *at;
        }
    }
    return *at ? nothing : keep(labels, (struct pk_text){text, length});
}

static void hint_at_overloads(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct pk_label *label = group[i].pointer;
        label->hint = join(labels, (struct pk_text[]){signature_of(labels, label), label->hint}, 2);
    }
}

/* Where the scope starts that ends at a position in the brief name. */
static size_t scope_before(const struct pk_label *label, size_t position)
{
    return position ? scope_length_of((struct pk_text){label->brief.data, position - 1}) : 0;
}

static void keep_another_scope(struct pk_labels *labels, struct pk_keyed *group, size_t count)
{
    (void)labels;
    for (size_t i = 0; i < count; i++) {
        struct pk_label *label = group[i].pointer;
        label->telling_start = scope_before(label, label->telling_start);
    }
}

bool pk_labels_settle(struct pk_labels *labels)
{
    for_each_clash(labels, (text_getter *[]){whole_of, NULL}, add_telling_tags);
    for_each_clash(labels, (text_getter *[]){whole_of, NULL}, add_md5_tags);
    for_each_clash(labels, (text_getter *[]){brief_of, NULL}, hint_at_instances);
    for_each_clash(labels, (text_getter *[]){medium_of, NULL}, hint_at_overloads);
    /* A hint leaves words out, so those that clash even then get another. */
    for_each_clash(labels, (text_getter *[]){brief_of, hint_of, NULL}, hint_at_the_rest);
    for_each_clash(labels, (text_getter *[]){brief_of, hint_of, NULL}, add_md5_hints);
    for_each_clash(labels, (text_getter *[]){medium_of, NULL}, drop_mediums);
    for (int round = 0; round < MAX_NSCOPES_KEPT; round++)
        for_each_clash(labels, (text_getter *[]){telling_end_of, hint_of, NULL},
                       keep_another_scope);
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

/* Puts as many whole scopes as fit, from the innermost out. Returns the columns that are left. */
static size_t put_scopes(const struct pk_terminal *terminal, const struct pk_label *label,
                         size_t width)
{
    struct pk_text scopes = {label->brief.data, label->scope_length};
    size_t start = scopes.length;
    for (size_t next; start; start = next) {
        next = scope_before(label, start);
        if (pk_visible_width(pk_text_from(scopes, next)) > width)
            break;
    }
    pk_put_visibly(terminal->sink, pk_text_from(scopes, start));
    return width - pk_visible_width(pk_text_from(scopes, start));
}

void pk_put_label(const struct pk_terminal *terminal, const struct pk_label *label, size_t width)
{
    struct pk_text text = pk_visible_width(label->whole) <= width ? label->whole : label->medium;
    if (pk_visible_width(text) <= width) {
        pk_put_visibly(terminal->sink, text);
        return;
    }
    struct pk_text own = pk_text_from(label->brief, label->scope_length);
    size_t hint_width = pk_visible_width(label->hint);
    if (pk_visible_width(telling_end_of(label)) + hint_width <= width) {
        put_scopes(terminal, label, width - pk_visible_width(own) - hint_width);
        pk_put_visibly(terminal->sink, own);
        pk_put_visibly(terminal->sink, label->hint);
        return;
    }

    /* What tells it from the others does not fit, so the start of its MD5 does that. */
    char tag[sizeof " #1234"] = "";
    if (width >= MIN_CUT_WIDTH + strlen(" #1234"))
        (void)snprintf(tag, sizeof tag, " #%04x", (unsigned)(label->function->md5 >> 48));
    width -= strlen(tag);
    if (pk_visible_width(own) > width) {
        own.length = label->bare_length - label->scope_length;
        pk_put_fitted(terminal, own, width);
    } else {
        width -= pk_visible_width(own);
        size_t inner = scope_before(label, label->scope_length);
        size_t for_scopes =
            PK_MIN(width, label->scope_length - PK_MIN(inner, label->telling_start));
        width -= for_scopes;
        width += put_scopes(terminal, label, for_scopes);
        pk_put_visibly(terminal->sink, own);
        if (width >= PK_MIN(hint_width, MIN_CUT_WIDTH))
            pk_put_start(terminal, label->hint, width);
    }
    pk_put_string(terminal->sink, tag);
}
