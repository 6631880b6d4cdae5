/* functions.c - a binary's functions, from DWARF and from symbols, and where each is
 * entered. */

#include "base/md5.h"
#include "base/sort.h"
#include "base/threads.h"
#include "gen/binary/gcc_names.h"
#include "gen/warnings.h"
#include "object/dwarf/declarations.h"
#include "object/dwarf/subprograms.h"
#include "sample/counts.h"

/* Each list ends with NULL. A suffix that ends with a dot has a number after it. */

static const char *const copy_suffixes[] = {".llvm.", ".part.", NULL};
static const char *const clone_suffixes[] = {".llvm.", ".part.", ".specialized.", NULL};
static const char *const coroutine_suffixes[] = {".cleanup", ".destroy", ".resume", ".noalloc",
                                                 NULL};
static const char *const symbol_suffixes[] = {".cleanup",    ".destroy",   ".resume", ".cold",
                                              ".warm",       ".llvm.",     ".part.",  ".isra.",
                                              ".constprop.", ".lto_priv.", NULL};

static struct pk_text without(struct pk_text name, const char *const *suffixes)
{
    struct pk_text stem;
    struct pk_text last;
    for (; *suffixes && pk_text_split_last(name, '.', &stem, &last); suffixes++) {
        size_t length = strlen(*suffixes);
        size_t end = (*suffixes)[length - 1] == '.' ? stem.length + 1 : stem.length + length;
        if (end >= length && end <= name.length &&
            memcmp(name.data + end - length, *suffixes, length) == 0)
            name.length = end - length;
    }
    return name;
}

struct pk_text pk_source_name(const struct pk_binary *binary, const char *name)
{
    /* Probes have their own names, and LLVM's warnings about them count on those of DWARF. */
    return binary->probes_object ? pk_text_of(name) : without(pk_text_of(name), coroutine_suffixes);
}

/* One thread's search of one unit. */
struct unit_search {
    const struct pk_binary *binary;
    struct pk_namer *namer;
    pk_found_ranges found;
    pk_address_ranges lineless; /* its code, if it has only line tables */
};

static bool note_function(void *context, const struct pk_subprogram *function)
{
    struct unit_search *search = context;
    if (!function->name || !function->nranges)
        return true;
    struct pk_found_range found = {
        .name = pk_intern(search->namer, pk_source_name(search->binary, function->name)),
        .entry_offset = function->offset,
        .origin = pk_entry_key(function->origin_unit, function->origin_offset),
        .file_unit = function->file_unit,
        .file = function->file,
        .first_line = function->first_line,
        .has_linkage_name = function->has_linkage_name,
        .is_external = function->is_external,
    };
    for (size_t i = 0; found.name && i < function->nranges; i++) {
        found.range = function->ranges[i];
        if (!PK_VEC_PUSH(&search->found, found))
            return false;
    }
    return found.name != NULL;
}

static struct pk_error *search_unit(void *context, unsigned thread, size_t index)
{
    struct unit_search *search = (struct unit_search *)context + index;
    const struct pk_unit *unit = search->binary->dwarf.units.items[index];
    search->namer = search->binary->namers[thread];
    struct pk_error *err =
        search->binary->probes_object ? NULL : pk_find_lineless_code(unit, &search->lineless);
    return err || search->lineless.count ? err : pk_visit_functions(unit, note_function, search);
}

static struct pk_binary_function *function_named(struct pk_binary *binary, struct pk_name *name)
{
    struct pk_binary_function *function =
        name ? (void *)pk_map_get(&binary->functions_by_md5, name->md5) : NULL;
    if (function || !name)
        return function;
    const struct pk_binary_function added = {name, .number = (uint32_t)binary->functions.count};
    function = pk_arena_copy(&binary->arena, &added, 1, sizeof added);
    return function && pk_map_add(&binary->functions_by_md5, name->md5, function) &&
                   PK_VEC_PUSH(&binary->functions, function)
               ? function
               : NULL;
}

/* Functions that only share a name are not, except to GCC, whose profiles sum them. */
static bool are_copies(const struct pk_binary *binary, const struct pk_code_range *a,
                       const struct pk_code_range *b)
{
    if (a->start == b->start || (a->unit == b->unit && a->entry_offset == b->entry_offset))
        return false;
    return a->first_line == b->first_line || binary->options.is_for_gcc;
}

static struct pk_code_range *add_range(struct pk_binary *binary, struct pk_code_range added)
{
    added.next = added.function->ranges;
    struct pk_code_range *range = pk_arena_copy(&binary->arena, &added, 1, sizeof added);
    if (!range || !PK_VEC_PUSH(&binary->ranges, (struct pk_keyed){added.start, .pointer = range}))
        return NULL;
    range->function->has_copies |= range->next && are_copies(binary, range, range->next);
    added.function->ranges = range;
    added.function->nranges++;
    return range;
}

static bool add_found(struct pk_binary *binary, const struct unit_search *search,
                      const struct pk_unit *unit)
{
    for (size_t i = 0; i < search->found.count; i++) {
        const struct pk_found_range *found = &search->found.items[i];
        struct pk_code_range range = {found->range.start,
                                      found->range.end,
                                      function_named(binary, found->name),
                                      .unit = unit,
                                      .entry_offset = found->entry_offset,
                                      .origin = found->origin,
                                      .first_line = found->first_line,
                                      .opens_body = found->opens_body,
                                      .is_part = found->is_part && binary->options.is_for_gcc};
        /* Linkers move what they discard to address 0. */
        if (!range.function || (range.start >= binary->text_address && !add_range(binary, range)))
            return false;
        if (found->is_part && binary->options.is_for_gcc &&
            !pk_map_add(&binary->split_functions, found->origin, range.function))
            return false;
        if (!range.function->source_file) {
            range.function->source_file = found->source_file;
            range.function->plain_name = found->plain_name;
        }
    }
    return true;
}

/* Counts the addresses where several start. */
static bool sort_ranges(struct pk_binary *binary, size_t *nshared)
{
    struct pk_keyed *ranges = binary->ranges.items;
    if (!pk_sort_keyed(ranges, binary->ranges.count))
        return false;
    size_t nkept = 0;
    for (size_t i = 0, ncounted = 0; i < binary->ranges.count; i++) {
        if (!nkept || ranges[nkept - 1].key != ranges[i].key) {
            ranges[nkept++] = ranges[i];
            continue;
        }
        *nshared += ncounted != nkept;
        ncounted = nkept;
        const struct pk_code_range *first = ranges[nkept - 1].pointer;
        const struct pk_code_range *other = ranges[i].pointer;
        if (binary->options.warns_in_detail)
            pk_notef(binary->listener, PK_NOTE_WARNING,
                     "Duplicated symbol start address at %8" PRIx64 " %s and %s", first->start,
                     first->function->name->text, other->function->name->text);
    }
    binary->ranges.count = nkept;
    return true;
}

static void warn_of_missing_units(const struct pk_binary *binary)
{
    size_t nmissing = 0;
    const char *name = NULL;
    for (size_t i = 0; i < binary->dwarf.units.count; i++) {
        if (!binary->dwarf.units.items[i]->dwo_name)
            continue;
        name = binary->dwarf.units.items[i]->dwo_name;
        nmissing++;
        if (binary->options.warns_in_detail)
            pk_notef(binary->listener, PK_NOTE_WARNING,
                     "DWO debug information for %s was not loaded.", name);
    }
    if (nmissing)
        pk_notef(binary->listener, PK_NOTE_WARNING,
                 " DWO debug information was not loaded for %zu modules. Please check the .o, .dwo "
                 "or .dwp path. One is %s, which is missing or of another build.",
                 nmissing, name);
}

static struct pk_error *name_for_gcc(struct pk_binary *binary, struct unit_search *searches)
{
    size_t nunits = binary->dwarf.units.count;
    struct pk_gcc_naming naming = {binary};
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < nunits; i++)
        err = pk_name_for_gcc(&naming, binary->dwarf.units.items[i], &searches[i].found);
    for (size_t i = 0; !err && i < nunits; i++)
        err = pk_rename_namesakes(&naming, &searches[i].found) ? NULL : pk_error_nomem();
    pk_gcc_naming_free(&naming);
    return err;
}

/* Adds to lineless the code of the units that have only line tables. */
static struct pk_error *add_from_dwarf(struct pk_binary *binary, pk_address_ranges *lineless)
{
    size_t nunits = binary->dwarf.units.count;
    struct unit_search *searches = calloc(nunits + 1, sizeof *searches);
    if (!searches)
        return pk_error_nomem();
    for (size_t i = 0; i < nunits; i++)
        searches[i].binary = binary;
    struct pk_error *err = pk_for_each(binary->options.nthreads, nunits, search_unit, searches);
    if (!err && binary->gcc_release)
        err = name_for_gcc(binary, searches);
    for (size_t i = 0; i < nunits; i++) {
        if (!err && !add_found(binary, &searches[i], binary->dwarf.units.items[i]))
            err = pk_error_nomem();
        if (!err &&
            !PK_VEC_APPEND(lineless, searches[i].lineless.items, searches[i].lineless.count))
            err = pk_error_nomem();
        if (searches[i].lineless.count && !binary->lineless_unit)
            binary->lineless_unit = binary->dwarf.units.items[i];
        free(searches[i].found.items);
        free(searches[i].lineless.items);
    }
    free(searches);
    size_t nshared = 0;
    if (err || !sort_ranges(binary, &nshared))
        return err ? err : pk_error_nomem();
    warn_of_missing_units(binary);
    if (!binary->functions.count && !binary->lineless_unit)
        pk_notef(binary->listener, PK_NOTE_WARNING,
                 "Loading of DWARF info completed, but no binary functions have been retrieved.");
    if (nshared)
        pk_notef(binary->listener, PK_NOTE_WARNING,
                 "Found %zu start addresses with multiple symbols", nshared);
    return NULL;
}

/* Among the first count ranges, which are sorted. */
static struct pk_code_range *find_range(const struct pk_binary *binary, size_t count,
                                        uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (binary->ranges.items[middle].key <= address)
            low = middle + 1;
        else
            count = middle;
    }
    struct pk_code_range *range = low ? binary->ranges.items[low - 1].pointer : NULL;
    return range && address < range->end ? range : NULL;
}

static bool reconcile(struct pk_binary *binary, const struct pk_code_range *range,
                      const struct pk_symbol *symbol, struct pk_text name)
{
    uint64_t end = symbol->address + symbol->nbytes;
    bool is_renamed = !pk_text_is(name, range->function->name->text);
    if (is_renamed ? binary->options.warns_in_detail
                   : symbol->address != range->start && end != range->end)
        pk_notef(binary->listener, PK_NOTE_WARNING,
                 "Conflicting %s for symbol %s with range (%8" PRIx64 ", %8" PRIx64 "), but the "
                 "existing symbol %s indicates %s range (%8" PRIx64 ", %8" PRIx64 ")",
                 is_renamed ? "name" : "range", symbol->name, symbol->address, end,
                 range->function->name->text, is_renamed ? "an overlapping" : "another",
                 range->start, range->end);
    if (!is_renamed)
        return true;
    range->function->origin = PK_FROM_BOTH;
    return PK_VEC_PUSH(&binary->aliases, (struct pk_function_alias){range->function, pk_md5(name)});
}

/* Probes need no debug information, so a symbol is enough to make a function. */
static bool add_from_symbols(struct pk_binary *binary)
{
    size_t ndescribed = binary->ranges.count;
    struct pk_map added = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < binary->symbols_object->symbols.count; i++) {
        const struct pk_symbol *symbol = &binary->symbols_object->symbols.items[i];
        if (symbol->kind != PK_SYMBOL_FUNCTION ||
            symbol->address + symbol->nbytes <= symbol->address)
            continue;
        struct pk_text name = without(pk_text_of(symbol->name), symbol_suffixes);
        const struct pk_code_range *range = find_range(binary, ndescribed, symbol->address);
        if (range || (range = pk_map_get(&added, symbol->address))) {
            ok = reconcile(binary, range, symbol, name);
            continue;
        }
        struct pk_code_range fresh = {symbol->address, symbol->address + symbol->nbytes,
                                      function_named(binary, pk_intern(binary->namers[0], name))};
        ok = fresh.function && (range = add_range(binary, fresh)) &&
             pk_map_add(&added, fresh.start, range);
        if (ok)
            fresh.function->origin = PK_FROM_SYMBOL;
    }
    pk_map_free(&added);
    size_t nshared = 0;
    return ok && sort_ranges(binary, &nshared);
}

static bool names_an_entry(const struct pk_binary *binary,
                           const struct pk_binary_function *function, const char *symbol)
{
    if (function->nranges == 1 || function->origin != PK_FROM_DWARF)
        return true;
    /* GCC clones freely. */
    if (binary->options.is_for_gcc)
        return !strstr(symbol, ".cold") && symbol[0] != '$';
    /* LTO numbers the static functions that share a name. */
    struct pk_text name = without(pk_text_of(symbol), clone_suffixes);
    struct pk_text stem;
    struct pk_text suffix;
    uint64_t number;
    return pk_text_is(name, function->name->text) ||
           (pk_text_split_last(name, '.', &stem, &suffix) && pk_parse_decimal(suffix, &number) &&
            pk_text_is(stem, function->name->text));
}

static void find_entries(struct pk_binary *binary)
{
    for (size_t i = 0; i < binary->symbols_object->symbols.count; i++) {
        const struct pk_symbol *symbol = &binary->symbols_object->symbols.items[i];
        struct pk_code_range *range =
            symbol->section->is_code ? find_range(binary, binary->ranges.count, symbol->address)
                                     : NULL;
        if (range && names_an_entry(binary, range->function, symbol->name))
            range->is_entry = true;
    }
    size_t nlacking = 0;
    for (size_t i = 0; i < binary->functions.count; i++) {
        const struct pk_binary_function *function = binary->functions.items[i];
        struct pk_code_range *range = function->ranges;
        if (function->nranges == 1 && !binary->symbols_object->symbols.count)
            range->is_entry = true;
        while (range && !find_range(binary, binary->ranges.count, range->start)->is_entry)
            range = range->next;
        if (range || !function->ranges)
            continue;
        nlacking++;
        if (binary->options.warns_in_detail)
            pk_notef(binary->listener, PK_NOTE_WARNING,
                     "Failed to determine function entry for %s due to inconsistent name from "
                     "symbol table and dwarf info.",
                     function->name->text);
    }
    pk_warn_of_share(binary->listener, nlacking, binary->functions.count,
                     "of functions failed to determine function entry due to inconsistent name "
                     "from symbol table and dwarf info.");
}

static int compare_to_range(const void *address, const void *range)
{
    const struct pk_address_range *r = range;
    return *(const uint64_t *)address < r->start ? -1 : *(const uint64_t *)address >= r->end;
}

static int compare_ranges(const void *a, const void *b)
{
    return PK_COMPARE(((const struct pk_address_range *)a)->start,
                      ((const struct pk_address_range *)b)->start);
}

/* These get no profile. They are functions only so that their samples can be counted. */
static bool add_lineless(struct pk_binary *binary, pk_address_ranges *code)
{
    size_t ndescribed = binary->ranges.count;
    qsort(code->items, code->count, sizeof *code->items, compare_ranges);
    for (size_t i = 0; i < binary->symbols_object->symbols.count; i++) {
        const struct pk_symbol *symbol = &binary->symbols_object->symbols.items[i];
        struct pk_code_range range = {symbol->address, symbol->address + symbol->nbytes};
        if (symbol->kind != PK_SYMBOL_FUNCTION || range.end <= range.start ||
            !bsearch(&range.start, code->items, code->count, sizeof *code->items,
                     compare_to_range) ||
            find_range(binary, ndescribed, range.start))
            continue;
        range.function =
            function_named(binary, pk_intern(binary->namers[0], pk_text_of(symbol->name)));
        range.lacks_lines = true;
        if (!range.function || !add_range(binary, range))
            return false;
    }
    size_t nshared = 0;
    return sort_ranges(binary, &nshared);
}

struct pk_error *pk_find_functions(struct pk_binary *binary)
{
    pk_address_ranges lineless = {0};
    struct pk_error *err = add_from_dwarf(binary, &lineless);
    if (!err && binary->probes_object && binary->options.adds_symbols && !add_from_symbols(binary))
        err = pk_error_nomem();
    if (!err)
        find_entries(binary);
    if (!err && lineless.count && !add_lineless(binary, &lineless))
        err = pk_error_nomem();
    free(lineless.items);
    return err;
}

bool pk_callee_at(struct pk_binary *binary, uint32_t instruction, uint64_t *callee)
{
    const struct pk_code_range *range = pk_range_of(binary, instruction);
    *callee = PK_THE_LINE_ITSELF;
    if (!range || !range->is_entry || range->is_part ||
        range->start != pk_address_at(&binary->code, instruction))
        return true;
    struct pk_binary_function *function = range->function;
    if (!function->as_callee) {
        struct pk_text name =
            pk_name_text(function->probe_name ? function->probe_name : function->name);
        function->as_callee = pk_functions_enter(
            binary->names, pk_intern(binary->namers[0], without(name, copy_suffixes)));
    }
    *callee = function->as_callee;
    return *callee != PK_THE_LINE_ITSELF;
}
