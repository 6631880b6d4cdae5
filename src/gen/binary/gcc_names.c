#include "gen/binary/gcc_names.h"

#include "object/dwarf/source_files.h"
#include "sample/format/write.h"
#include "sample/statics.h"

static bool is_made_by(const struct pk_unit *unit, const char *prefix)
{
    return unit->producer && strncmp(unit->producer, prefix, strlen(prefix)) == 0;
}

/* Producers read like "GNU C++17 12.2.0 -O2". */
unsigned pk_gcc_release_of(const struct pk_unit *unit)
{
    if (!is_made_by(unit, "GNU ") || is_made_by(unit, "GNU AS"))
        return 0;
    struct pk_text rest = pk_text_of(unit->producer + 4);
    pk_text_cut(&rest, ' ');
    uint64_t release;
    return pk_take_digits(&rest, &release) ? (unsigned)release : 0;
}

bool pk_is_gcc_cxx(const struct pk_unit *unit)
{
    return is_made_by(unit, "GNU C++");
}

bool pk_is_gcc_lto(const struct pk_unit *unit)
{
    return is_made_by(unit, "GNU GIMPLE");
}

uint32_t pk_gcc_version_for(unsigned release)
{
    if (!release)
        return PK_DEFAULT_GCC_VERSION;
    if (release < 12)
        return 1;
    return release < 16 ? 2 : 3;
}

/* Takes off one suffix that a pass gives its copies after the profile was applied. */
static bool take_clone_suffix(struct pk_text *name)
{
    static const char *const passes[] = {"isra", "constprop", "lto_priv",
                                         "part", "cold",      "localalias"};
    struct pk_text stem;
    struct pk_text word;
    uint64_t number;
    if (!pk_text_split_last(*name, '.', &stem, &word) ||
        (pk_parse_decimal(word, &number) && !pk_text_split_last(stem, '.', &stem, &word)))
        return false;
    for (size_t i = 0; i < PK_COUNT_OF(passes); i++) {
        if (pk_text_is(word, passes[i])) {
            *name = stem;
            return true;
        }
    }
    return false;
}

/* Before version 3, GCC cuts every name at its first dot, and keeps one profile of those that then
 * agree. */
static struct pk_text looked_up(const struct pk_binary *binary, struct pk_text symbol)
{
    if (binary->options.is_for_gcc && binary->options.gcc_version < 3)
        return pk_text_cut(&symbol, '.');
    while (take_clone_suffix(&symbol))
        continue;
    return symbol;
}

static bool list_symbols(struct pk_gcc_naming *naming)
{
    const struct pk_object *object = naming->binary->symbols_object;
    naming->has_listed = true;
    for (size_t i = 0; i < object->symbols.count; i++) {
        struct pk_symbol *symbol = &object->symbols.items[i];
        if (symbol->kind == PK_SYMBOL_FUNCTION &&
            !PK_VEC_PUSH(&naming->symbols, (struct pk_keyed){symbol->address, .pointer = symbol}))
            return false;
    }
    return pk_sort_keyed(naming->symbols.items, naming->symbols.count);
}

/* Aliases and folded functions share an address. The higher this is, the likelier the symbol is the
 * function's own. */
static int likeness(const struct pk_binary *binary, const char *symbol, const struct pk_name *name)
{
    if (pk_text_is(looked_up(binary, pk_text_of(symbol)), name->text))
        return 2;
    const char *identifier = name->text + (name->text[0] == '~');
    size_t length = strcspn(identifier, "<");
    for (const char *at = symbol; *at; at++)
        if (strncmp(at, identifier, length) == 0)
            return 1;
    return 0;
}

/* NULL if there is none. Of a constructor's or destructor's two, the greater has the body: C2 or
 * D2. */
static const char *symbol_of(const struct pk_gcc_naming *naming, const struct pk_found_range *found)
{
    const struct pk_keyed *symbols = naming->symbols.items;
    size_t low = 0;
    for (size_t high = naming->symbols.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].key < found->range.start)
            low = middle + 1;
        else
            high = middle;
    }
    const char *best = NULL;
    int best_likeness = -1;
    for (; low < naming->symbols.count && symbols[low].key == found->range.start; low++) {
        const char *symbol = ((const struct pk_symbol *)symbols[low].pointer)->name;
        int its_likeness = likeness(naming->binary, symbol, found->name);
        if (its_likeness > best_likeness ||
            (best && its_likeness == best_likeness && strcmp(symbol, best) > 0)) {
            best = symbol;
            best_likeness = its_likeness;
        }
    }
    return best;
}

static struct pk_error *find_source_file(struct pk_gcc_naming *naming, struct pk_found_range *found)
{
    struct pk_binary *binary = naming->binary;
    pk_source_files *files =
        (pk_source_files *)pk_map_get(&naming->files, (uintptr_t)found->file_unit);
    if (!files) {
        files = pk_arena_copy(&binary->arena, &(pk_source_files){0}, 1, sizeof *files);
        if (!files || !pk_map_add(&naming->files, (uintptr_t)found->file_unit, files))
            return pk_error_nomem();
        struct pk_error *err = pk_read_source_files(found->file_unit, files);
        if (err)
            return err;
    }
    const char *path = found->file < files->count ? files->items[found->file].name : NULL;
    if (!path)
        return NULL;
    found->source_file = pk_intern(binary->namers[0], pk_text_of(pk_base_name(path)));
    return found->source_file ? NULL : pk_error_nomem();
}

/* An external function has no file, but its name is taken all the same. */
static bool note_owner(struct pk_gcc_naming *naming, const struct pk_found_range *found)
{
    uint64_t name = found->name->md5;
    const void *owner = found->source_file ? (const void *)found->source_file : naming;
    return pk_map_add(&naming->owners, name, owner) &&
           (pk_map_get(&naming->owners, name) == owner || pk_map_add(&naming->shared, name, owner));
}

/* Discarded functions lie at address 0, which may be in the executable segment. */
static bool is_code(const struct pk_object *object, uint64_t address)
{
    for (size_t i = 0; i < object->sections.count; i++) {
        const struct pk_object_section *section = &object->sections.items[i];
        if (section->is_code && address - section->address < section->nbytes)
            return true;
    }
    return false;
}

static struct pk_error *name_range(struct pk_gcc_naming *naming, const struct pk_unit *unit,
                                   struct pk_found_range *found)
{
    struct pk_binary *binary = naming->binary;
    bool needs_symbol = !found->has_linkage_name;
    bool is_local = needs_symbol && !found->is_external;
    const char *symbol = symbol_of(naming, found);
    found->is_part = symbol && strstr(symbol, ".part.");
    found->opens_body = !found->is_part && !(symbol && strstr(symbol, ".cold"));
    if (is_local && !symbol && pk_is_gcc_cxx(unit) && binary->options.is_for_gcc &&
        is_code(&binary->object, found->range.start))
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: the function %s has no symbol, and GCC's debug information lacks the "
                         "name that it will look up; link without --discard-all, and do not strip "
                         "local symbols",
                         binary->symbols_object->file.path, found->name->text);
    struct pk_text name = needs_symbol && symbol ? pk_text_of(symbol) : pk_name_text(found->name);
    if (!(found->name = pk_intern(binary->namers[0], looked_up(binary, name))) ||
        (needs_symbol && symbol && !pk_map_add(&binary->symbol_names, found->origin, found->name)))
        return pk_error_nomem();
    if (!binary->options.is_for_gcc || binary->options.gcc_version < 3)
        return NULL;
    struct pk_error *err = is_local && found->file_unit ? find_source_file(naming, found) : NULL;
    return err || note_owner(naming, found) ? err : pk_error_nomem();
}

struct pk_error *pk_name_for_gcc(struct pk_gcc_naming *naming, const struct pk_unit *unit,
                                 pk_found_ranges *found)
{
    if (!pk_gcc_release_of(unit))
        return NULL;
    if (!naming->has_listed && !list_symbols(naming))
        return pk_error_nomem();
    const struct pk_found_range *named = NULL;
    for (size_t i = 0; i < found->count; i++) {
        struct pk_found_range *range = &found->items[i];
        if (range->range.start < naming->binary->text_address)
            continue; /* the linker discarded it */
        if (named && named->entry_offset == range->entry_offset) {
            range->name = named->name;
            range->source_file = named->source_file;
            continue;
        }
        struct pk_error *err = name_range(naming, unit, range);
        if (err)
            return err;
        named = range;
    }
    return NULL;
}

bool pk_rename_namesakes(struct pk_gcc_naming *naming, pk_found_ranges *found)
{
    for (size_t i = 0; naming->shared.count && i < found->count; i++) {
        struct pk_found_range *range = &found->items[i];
        if (!range->source_file || !pk_map_get(&naming->shared, range->name->md5))
            continue;
        range->plain_name = range->name;
        range->name = pk_static_name(naming->binary->namers[0], range->name, range->source_file);
        if (!range->name)
            return false;
    }
    return true;
}

void pk_gcc_naming_free(struct pk_gcc_naming *naming)
{
    for (size_t i = 0; i < naming->files.nslots; i++)
        if (naming->files.slots[i].value)
            free(((const pk_source_files *)naming->files.slots[i].value)->items);
    free(naming->symbols.items);
    pk_map_free(&naming->files);
    pk_map_free(&naming->owners);
    pk_map_free(&naming->shared);
}
