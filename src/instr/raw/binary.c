#include "instr/raw/binary.h"

#include <stdio.h>

#include "base/threads.h"
#include "instr/raw/name_chunks.h"
#include "instr/wording.h"

#define COUNTERS_SECTION "__llvm_prf_cnts"
#define BITMAP_SECTION "__llvm_prf_bits"
#define LOADED_RECORDS_SECTION "__llvm_prf_data"
#define RECORDS_SECTION "__llvm_covdata"
#define NAMES_SECTION "__llvm_covnames"

bool pk_keep_warning(struct pk_profiled_binary *binary, bool is_limited, const char *format, ...)
{
    if (is_limited && binary->max_nwarnings && binary->nwarnings++ >= binary->max_nwarnings) {
        binary->nsuppressed++;
        return true;
    }
    va_list args;
    va_start(args, format);
    struct pk_error *text = pk_verrorf(PK_ERR_MALFORMED, format, args);
    va_end(args);
    const char *kept = pk_arena_string(&binary->arena, text->message, strlen(text->message));
    pk_error_free(text);
    return kept && PK_VEC_PUSH(&binary->warnings, kept);
}

void pk_tell_warnings(struct pk_profiled_binary *binary, const struct pk_listener *listener)
{
    for (size_t i = 0; i < binary->warnings.count; i++)
        pk_notef(listener, PK_NOTE_WARNING, "%s", binary->warnings.items[i]);
    if (binary->nsuppressed)
        pk_notef(listener, PK_NOTE_WARNING,
                 "Suppressed %zu additional warnings about %s; "
                 "--max-debug-info-correlation-warnings=0 gives all",
                 binary->nsuppressed, binary->path);
    binary->warnings.count = binary->nsuppressed = 0;
}

bool pk_check_counters_address(struct pk_profiled_binary *binary, const char *function,
                               uint64_t address, bool *out_of_memory)
{
    struct pk_extent section = binary->counters;
    if (address - section.address < section.nbytes)
        return true;
    *out_of_memory |= !pk_keep_warning(
        binary, true,
        "CounterPtr out of range for function %s: Actual=0x%" PRIx64 " Expected=[0x%" PRIx64
        ", 0x%" PRIx64 ") in %s; the linker may have removed the function",
        function, address, section.address, section.address + section.nbytes, binary->path);
    return false;
}

static struct pk_error *lacks(const struct pk_profiled_binary *binary, const char *what)
{
    return pk_errorf(PK_ERR_MALFORMED,
                     "%s: " PK_SAY_CANNOT_CORRELATE ": could not find %s; give the unstripped "
                     "binary, built with %s",
                     binary->path, what,
                     binary->kind == PK_BY_BINARY ? "-mllvm -profile-correlate=binary"
                                                  : "-g -mllvm -profile-correlate=debug-info");
}

/* Unlike pk_elf_section(), finds one whose contents a separate debug file leaves out. */
static bool find_extent(const struct pk_elf *elf, const char *name, struct pk_extent *extent)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct pk_section *section = &elf->sections.items[i];
        if (strcmp(section->name, name) == 0) {
            *extent = (struct pk_extent){section->address, section->nbytes};
            return true;
        }
    }
    return false;
}

static bool keep_text(struct pk_profiled_binary *binary, const char **text)
{
    return !*text || (*text = pk_arena_string(&binary->arena, *text, strlen(*text)));
}

struct number_text {
    char text[sizeof "18446744073709551615"];
};

static struct number_text text_of(struct pk_optional number)
{
    struct number_text result = {"None"};
    if (number.is_known)
        snprintf(result.text, sizeof result.text, "%" PRIu64, number.value);
    return result;
}

static bool is_usable(struct pk_profiled_binary *binary, const struct pk_counter_variable *variable,
                      bool *out_of_memory)
{
    const char *name = variable->profile_name;
    if (!variable->has_code && !variable->address.is_known) /* the compiler removed it */
        return false;
    if (!name || !variable->hash.is_known || !variable->address.is_known ||
        !variable->ncounters.is_known) {
        *out_of_memory |= !pk_keep_warning(
            binary, true,
            "Incomplete DIE for function %s: CFGHash=%s  CounterPtr=%s  NumCounters=%s in %s",
            name ? name : "None", text_of(variable->hash).text, text_of(variable->address).text,
            text_of(variable->ncounters).text, binary->path);
        return false;
    }
    if (!pk_check_counters_address(binary, name, variable->address.value, out_of_memory))
        return false;
    if (!variable->has_code)
        *out_of_memory |= !pk_keep_warning(
            binary, true, "Could not find address of function %s in %s; its counts are kept", name,
            binary->path);
    return true;
}

static bool keep_usable_variables(struct pk_profiled_binary *binary)
{
    pk_counter_variables *variables = &binary->variables;
    bool out_of_memory = false;
    size_t nkept = 0;
    for (size_t i = 0; i < variables->count && !out_of_memory; i++) {
        struct pk_counter_variable variable = variables->items[i];
        if (!is_usable(binary, &variable, &out_of_memory))
            continue;
        out_of_memory |= !keep_text(binary, &variable.profile_name) ||
                         !keep_text(binary, &variable.linkage_name) ||
                         !keep_text(binary, &variable.file.name) ||
                         !keep_text(binary, &variable.file.directory);
        variables->items[nkept++] = variable;
    }
    variables->count = nkept;
    return !out_of_memory;
}

static struct pk_error *read_debug_info(struct pk_profiled_binary *binary, struct pk_elf *elf,
                                        struct pk_binary_reading how)
{
    struct pk_dwarf dwarf;
    unsigned nthreads = PK_MIN(how.nthreads ? how.nthreads : pk_core_count(), PK_MAX_THREADS);
    struct pk_error *err = pk_dwarf_open(&dwarf, elf, NULL, nthreads);
    for (size_t i = 0; !err && i < dwarf.units.count; i++)
        if (dwarf.units.items[i]->dwo_name &&
            !pk_keep_warning(binary, true, "%s: its split debug info, %s, is missing", binary->path,
                             dwarf.units.items[i]->dwo_name))
            err = pk_error_nomem();
    if (!err)
        err = pk_read_counter_variables(&dwarf, how.wants_sources, &binary->variables);
    if (!err && !keep_usable_variables(binary))
        err = pk_error_nomem();
    pk_dwarf_close(&dwarf);
    if (err || binary->variables.count)
        return err;
    return lacks(binary, how.wants_sources ? "any profile data metadata in debug info"
                                           : "any profile data metadata in correlated file");
}

static struct pk_error *read_names(struct pk_profiled_binary *binary, const struct pk_file *section)
{
    binary->names = pk_names_new();
    struct pk_name_decoder decoder = {.namer = pk_names_namer(binary->names)};
    struct pk_cursor c = pk_cursor_of(section, PK_SAY_MALFORMED, PK_SAY_MALFORMED);
    pk_name_list names = {0};
    if (pk_cursor_allocated(&c, decoder.namer != NULL))
        pk_read_names(&c, section->size, &decoder, &names);
    for (size_t i = 0; i < names.count && !c.err; i++)
        pk_cursor_allocated(&c,
                            pk_map_add(&binary->names_by_md5, names.items[i]->md5, names.items[i]));
    free((void *)names.items);
    pk_name_decoder_free(&decoder);
    return c.err;
}

/* The records stay as bytes, since only a raw file tells which version's shape they have. */
static struct pk_error *read_sections(struct pk_profiled_binary *binary, struct pk_elf *elf)
{
    const struct pk_section *records = pk_elf_section(elf, RECORDS_SECTION);
    const struct pk_section *names = pk_elf_section(elf, NAMES_SECTION);
    if (!records || !names)
        return lacks(binary,
                     records ? "section (" NAMES_SECTION ")" : "section (" RECORDS_SECTION ")");
    struct pk_file contents;
    struct pk_error *err = pk_elf_contents(elf, records, &contents);
    if (err)
        return err;
    binary->records = contents;
    binary->records.data = pk_arena_copy(&binary->arena, contents.data, contents.size, 1);
    if (!binary->records.data || !keep_text(binary, &binary->records.path))
        return pk_error_nomem();
    err = pk_elf_contents(elf, names, &contents);
    return err ? err : read_names(binary, &contents);
}

static struct pk_error *read_elf(struct pk_profiled_binary *binary, struct pk_elf *elf,
                                 struct pk_binary_reading how)
{
    binary->is_64 = elf->is_64;
    binary->big_endian = elf->big_endian;
    binary->build_id.data =
        pk_arena_copy(&binary->arena, elf->build_id.data, elf->build_id.length, 1);
    if (!binary->build_id.data)
        return pk_error_nomem();
    binary->build_id.length = elf->build_id.length;
    if (!find_extent(elf, COUNTERS_SECTION, &binary->counters))
        return lacks(binary, "section (" COUNTERS_SECTION ")");
    find_extent(elf, BITMAP_SECTION, &binary->bitmap);
    struct pk_extent records;
    binary->has_loaded_records =
        find_extent(elf, LOADED_RECORDS_SECTION, &records) && records.nbytes;
    binary->has_unloaded_records = find_extent(elf, RECORDS_SECTION, &records) && records.nbytes;
    return how.kind == PK_BY_BINARY ? read_sections(binary, elf)
                                    : read_debug_info(binary, elf, how);
}

struct pk_error *pk_read_profiled_binary(struct pk_profiled_binary *binary, const char *path,
                                         struct pk_binary_reading how)
{
    *binary =
        (struct pk_profiled_binary){path, .kind = how.kind, .max_nwarnings = how.max_nwarnings};
    if (!keep_text(binary, &binary->path))
        return pk_error_nomem();
    struct pk_elf elf;
    struct pk_error *err = pk_elf_open(&elf, path);
    elf.places = how.places;
    if (!err)
        err = read_elf(binary, &elf, how);
    pk_elf_close(&elf);
    return err;
}

void pk_profiled_binary_free(struct pk_profiled_binary *binary)
{
    free(binary->variables.items);
    free((void *)binary->warnings.items);
    pk_map_free(&binary->names_by_md5);
    pk_names_free(binary->names);
    pk_arena_free(&binary->arena);
}
