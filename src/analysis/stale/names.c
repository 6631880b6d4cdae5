#include "analysis/stale/names.h"

#include <ctype.h>

#include "base/bytes.h"
#include "instr/static_names.h"

struct split_name {
    struct pk_text stem, suffix;
};

static struct split_name split(const struct pk_name *name)
{
    struct pk_text text = pk_name_text(name);
    size_t nprefixed = pk_file_prefix_length(text);
    struct split_name parts = {pk_text_from(text, nprefixed), {text.data, nprefixed}};
    static const char *const marks[] = {PK_UNIQUE_MARK, ".lto_priv."};
    for (size_t i = 0; i < PK_COUNT_OF(marks) && memchr(parts.stem.data, '.', parts.stem.length);
         i++) {
        struct pk_text number = pk_text_after(parts.stem, marks[i]);
        if (number.length) {
            parts.stem.length -= number.length + strlen(marks[i]);
            parts.suffix = number;
        }
    }
    return parts;
}

static uint64_t hash_letters(struct pk_text text)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < text.length; i++)
        if (!isdigit((unsigned char)text.data[i]))
            hash = hash * 131 + (unsigned char)text.data[i];
    return pk_mix(0, hash);
}

struct word {
    uint64_t hash;
    struct pk_text identifier; /* empty if it is a code */
};

/* The length of a code such as "S1_", where the letters after the first are of the set; or 0. */
static size_t reference_length(struct pk_text rest, const char *set)
{
    size_t length = 1;
    while (length < PK_MIN(rest.length, 16) && strchr(set, rest.data[length]))
        length++;
    return length < rest.length && rest.data[length] == '_' ? length + 1 : 0;
}

#define BASE_36 "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE_62 BASE_36 "abcdefghijklmnopqrstuvwxyz"

/*
 * An identifier has its length before it. References to earlier words are numbered by their place,
 * and Rust's names hold hashes of the crate, so those count without their numbers.
 */
static struct word take_word(struct pk_text *rest, bool is_rust_v0)
{
    char first = rest->data[0];
    struct pk_text after = *rest;
    uint64_t number;
    if (pk_take_digits(&after, &number) && number && number <= after.length) {
        struct pk_text identifier = {after.data, (size_t)number};
        *rest = pk_text_from(after, identifier.length);
        bool is_hash = number == 17 && identifier.data[0] == 'h' && pk_text_is(*rest, "E");
        return is_hash ? (struct word){0} : (struct word){hash_letters(identifier), identifier};
    }
    size_t length = 0;
    if (is_rust_v0 && (first == 'B' || first == 's'))
        length = reference_length(*rest, BASE_62);
    else if (first == 'S')
        length = reference_length(*rest, BASE_36);
    if (length) {
        *rest = pk_text_from(*rest, length);
        return (struct word){(uint64_t)first};
    }
    /* The digits of a value, a constructor or an array are no length. */
    length = first == 'L' && rest->length > 1 && islower((unsigned char)rest->data[1]) ? 2 : 1;
    size_t max_length = length == 2 || strchr("AT", first) ? SIZE_MAX : 1U + !!strchr("CD", first);
    while (length < PK_MIN(rest->length, max_length) && isdigit((unsigned char)rest->data[length]))
        length++;
    struct word code = {pk_hash_bytes(rest->data, length)};
    *rest = pk_text_from(*rest, length);
    return code;
}

static bool is_mangled(struct pk_text stem)
{
    return pk_take_prefix(&stem, "_Z") || pk_take_prefix(&stem, "_R");
}

struct pk_name_parts pk_parts_of(const struct pk_name *name)
{
    struct split_name split_name = split(name);
    struct pk_text rest = split_name.stem;
    struct pk_text suffix = split_name.suffix;
    struct pk_name_parts parts = {
        .stem = pk_hash_bytes(rest.data, rest.length),
        .suffix = suffix.length ? pk_hash_bytes(suffix.data, suffix.length) : 0};
    if (!is_mangled(rest)) {
        parts.numberless = parts.stem;
        parts.scope = pk_mix(0, parts.stem);
        return parts;
    }
    bool is_rust_v0 = rest.data[1] == 'R';
    bool is_nested = is_rust_v0 || (rest.length > 2 && rest.data[2] == 'N');
    for (bool is_in_scope = true; rest.length;) {
        struct word word = take_word(&rest, is_rust_v0);
        parts.numberless = pk_mix(parts.numberless, word.hash);
        is_in_scope &= word.identifier.length || !parts.scope;
        if (is_in_scope && word.identifier.length) {
            parts.scope =
                pk_mix(parts.scope, pk_hash_bytes(word.identifier.data, word.identifier.length));
            is_in_scope = is_nested;
        }
    }
    parts.scope = parts.scope ? parts.scope : parts.stem;
    return parts;
}

/* A static C function is mangled only where it has a suffix; see pk_c_identifier(). */
static struct pk_text plain_stem(struct split_name own, struct split_name other)
{
    bool is_mangled_c = own.suffix.length && !is_mangled(other.stem);
    return is_mangled_c ? pk_c_identifier((struct pk_unique_name){own.stem, own.suffix}) : own.stem;
}

bool pk_differ_in_suffix(const struct pk_name *a, const struct pk_name *b)
{
    if (!a || !b || a->md5 == b->md5)
        return false;
    struct pk_text first = plain_stem(split(a), split(b));
    struct pk_text second = plain_stem(split(b), split(a));
    return first.length == second.length && memcmp(first.data, second.data, first.length) == 0;
}

uint64_t pk_hash_without_suffix(const struct pk_name *name)
{
    struct pk_text stem =
        pk_c_identifier((struct pk_unique_name){split(name).stem, pk_text_of("1")});
    return pk_hash_bytes(stem.data, stem.length);
}

bool pk_is_numbered(const struct pk_name *name)
{
    static const char *const marks[] = {"$_", "Ul", "closure"};
    for (size_t i = 0; name && name->text[0] == '_' && i < PK_COUNT_OF(marks); i++)
        if (strstr(name->text, marks[i]))
            return true;
    return false;
}

static void set_bit(struct pk_name_sketch *sketch, uint64_t hash)
{
    sketch->bits[hash / 64 % PK_COUNT_OF(sketch->bits)] |= UINT64_C(1) << hash % 64;
}

void pk_sketch_name(struct pk_name_sketch *sketch, const struct pk_name *name)
{
    *sketch = (struct pk_name_sketch){0};
    struct pk_text rest = name ? split(name).stem : pk_text_of("");
    bool has_words = is_mangled(rest);
    bool is_rust_v0 = has_words && rest.data[1] == 'R';
    for (uint64_t before[2] = {0}; rest.length;) {
        uint64_t word = (unsigned char)rest.data[0];
        if (has_words) {
            struct word taken = take_word(&rest, is_rust_v0);
            word = taken.hash;
            if (taken.identifier.length)
                set_bit(sketch, pk_hash_bytes(taken.identifier.data, taken.identifier.length));
        } else {
            rest = pk_text_from(rest, 1);
        }
        set_bit(sketch, pk_mix(pk_mix(before[0], before[1]), word));
        before[0] = before[1];
        before[1] = word;
    }
}

double pk_name_likeness(const struct pk_name_sketch *a, const struct pk_name_sketch *b)
{
    int nshared = 0;
    int nall = 0;
    for (size_t i = 0; i < PK_COUNT_OF(a->bits); i++) {
        nshared += __builtin_popcountll(a->bits[i] & b->bits[i]);
        nall += __builtin_popcountll(a->bits[i] | b->bits[i]);
    }
    return nall ? (double)nshared / nall : 0;
}
