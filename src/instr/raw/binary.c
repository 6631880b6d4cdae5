#include "instr/raw/binary.h"

#include <stdio.h>

#include "instr/raw/name_chunks.h"
#include "instr/wording.h"
#include "object/format/dsym.h"
#include "object/format/open.h"
#include "object/format/readers.h"

/* Copies a text that would not outlive the file. It may be NULL. */
static const char *keep_text(struct pk_profiled_binary *binary, const char *text)
{
    const char *kept = text ? pk_arena_string(&binary->arena, text, strlen(text)) : NULL;
    binary->out_of_memory |= text && !kept;
    return kept;
}

void pk_keep_warning(struct pk_profiled_binary *binary, bool is_limited, const char *format, ...)
{
    if (is_limited && binary->max_nwarnings && binary->nwarnings++ >= binary->max_nwarnings) {
        binary->nsuppressed++;
        return;
    }
    va_list args;
    va_start(args, format);
    struct pk_error *text = pk_verrorf(PK_ERR_MALFORMED, format, args);
    va_end(args);
    const char *kept = keep_text(binary, text->message);
    pk_error_free(text);
    if (kept && !PK_VEC_PUSH(&binary->warnings, kept))
        binary->out_of_memory = true;
}

void pk_tell_warnings(struct pk_profiled_binary *binary, const struct pk_listener *listener)
{
    for (size_t i = 0; i < binary->warnings.count; i++)
        pk_notef(listener, PK_NOTE_WARNING, "%s", binary->warnings.items[i]);
    if (binary->nsuppressed)
        pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_WARNINGS_SUPPRESSED, NULL,
                      "Suppressed %zu additional warnings about %s", binary->nsuppressed,
                      binary->path);
    binary->warnings.count = binary->nsuppressed = 0;
}

bool pk_check_counters_address(struct pk_profiled_binary *binary, const char *function,
                               uint64_t address)
{
    struct pk_extent section = binary->counters;
    if (address - section.address < section.nbytes)
        return true;
    pk_keep_warning(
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

static struct pk_error *lacks_section(const struct pk_profiled_binary *binary,
                                      const struct pk_object *object, enum pk_section_role role)
{
    char what[64];
    snprintf(what, sizeof what, "section (%s)", pk_role_name(object, role));
    return lacks(binary, what);
}

/* A separate debug file has the extents of sections, though not their contents. */
static struct pk_extent extent_of(const struct pk_object *object, enum pk_section_role role)
{
    const struct pk_object_section *section = pk_find_section_header(object, role);
    return section ? (struct pk_extent){section->address, section->nbytes} : (struct pk_extent){0};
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

static bool is_usable(struct pk_profiled_binary *binary, const struct pk_counter_variable *variable)
{
    const char *name = variable->profile_name;
    if (!variable->has_code && !variable->address.is_known) /* the compiler removed it */
        return false;
    if (!name || !variable->hash.is_known || !variable->address.is_known ||
        !variable->ncounters.is_known) {
        pk_keep_warning(
            binary, true,
            "Incomplete DIE for function %s: CFGHash=%s  CounterPtr=%s  NumCounters=%s in %s",
            name ? name : "None", text_of(variable->hash).text, text_of(variable->address).text,
            text_of(variable->ncounters).text, binary->path);
        return false;
    }
    if (!pk_check_counters_address(binary, name, variable->address.value))
        return false;
    if (!variable->has_code)
        pk_keep_warning(binary, true,
                        "Could not find address of function %s in %s; its counts are kept", name,
                        binary->path);
    return true;
}

static void keep_usable_variables(struct pk_profiled_binary *binary)
{
    pk_counter_variables *variables = &binary->variables;
    size_t nkept = 0;
    for (size_t i = 0; i < variables->count; i++) {
        struct pk_counter_variable variable = variables->items[i];
        if (!is_usable(binary, &variable))
            continue;
        variable.profile_name = keep_text(binary, variable.profile_name);
        variable.linkage_name = keep_text(binary, variable.linkage_name);
        variable.file.name = keep_text(binary, variable.file.name);
        variable.file.directory = keep_text(binary, variable.file.directory);
        variables->items[nkept++] = variable;
    }
    variables->count = nkept;
}

static struct pk_error *read_debug_info(struct pk_profiled_binary *binary, struct pk_object *object,
                                        struct pk_binary_reading how)
{
    struct pk_dwarf dwarf;
    unsigned nthreads = pk_thread_count(how.nthreads);
    struct pk_error *err = pk_dwarf_open(
        &dwarf, object, (struct pk_dwarf_options){.places = how.places, .nthreads = nthreads});
    for (size_t i = 0; !err && i < dwarf.units.count; i++)
        if (dwarf.units.items[i]->dwo_name)
            pk_keep_warning(binary, true, "%s: its split debug info, %s, is missing", binary->path,
                            dwarf.units.items[i]->dwo_name);
    if (!err)
        err = pk_read_counter_variables(&dwarf, how.wants_sources, &binary->variables);
    if (!err)
        keep_usable_variables(binary);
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
    free(names.items);
    pk_name_decoder_free(&decoder);
    return c.err;
}

/* The records stay as bytes, since only a raw file tells which version's shape they have. */
static struct pk_error *read_sections(struct pk_profiled_binary *binary, struct pk_object *object)
{
    const struct pk_object_section *records = pk_find_section(object, PK_ROLE_CORRELATION_RECORDS);
    const struct pk_object_section *names = pk_find_section(object, PK_ROLE_CORRELATION_NAMES);
    if (!records || !names)
        return lacks_section(binary, object,
                             records ? PK_ROLE_CORRELATION_NAMES : PK_ROLE_CORRELATION_RECORDS);
    struct pk_file contents;
    struct pk_error *err = pk_section_contents(object, records, &contents);
    if (err)
        return err;
    binary->records = contents;
    binary->records.data = pk_arena_copy(&binary->arena, contents.data, contents.size, 1);
    binary->records.path = keep_text(binary, contents.path);
    if (!binary->records.data)
        return pk_error_nomem();
    err = pk_section_contents(object, names, &contents);
    return err ? err : read_names(binary, &contents);
}

static struct pk_error *read_object(struct pk_profiled_binary *binary, struct pk_object *object,
                                    struct pk_binary_reading how)
{
    if (object->format == &pk_macho_format && how.kind == PK_BY_BINARY)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: " PK_SAY_CANNOT_CORRELATE
                         ": unsupported binary format (only ELF and COFF are supported): for "
                         "Mach-O, build with -g -mllvm -profile-correlate=debug-info",
                         binary->path);
    if (object->format == &pk_macho_format && !pk_find_section(object, PK_ROLE_DEBUG_INFO))
        return pk_errorf(PK_ERR_MALFORMED,
                         "%s: " PK_SAY_CANNOT_CORRELATE
                         ": could not find any profile data metadata in correlated file; give its "
                         "dSYM bundle, which dsymutil makes",
                         binary->path);
    binary->is_64 = object->is_64;
    binary->big_endian = object->big_endian;
    binary->build_id.data =
        pk_arena_copy(&binary->arena, object->build_id.data, object->build_id.length, 1);
    if (!binary->build_id.data)
        return pk_error_nomem();
    binary->build_id.length = object->build_id.length;
    if (!pk_find_section_header(object, PK_ROLE_COUNTERS))
        return lacks_section(binary, object, PK_ROLE_COUNTERS);
    binary->counters = extent_of(object, PK_ROLE_COUNTERS);
    binary->has_markers = object->format->has_markers;
    if (binary->has_markers && binary->counters.nbytes >= 2)
        binary->counters =
            (struct pk_extent){binary->counters.address + 1, binary->counters.nbytes - 2};
    binary->bitmap = extent_of(object, PK_ROLE_BITMAP);
    binary->has_loaded_records = extent_of(object, PK_ROLE_RECORDS).nbytes > 0;
    binary->has_unloaded_records = extent_of(object, PK_ROLE_CORRELATION_RECORDS).nbytes > 0;
    return how.kind == PK_BY_BINARY ? read_sections(binary, object)
                                    : read_debug_info(binary, object, how);
}

struct pk_error *pk_read_profiled_binary(struct pk_profiled_binary *binary, const char *path,
                                         struct pk_binary_reading how)
{
    *binary = (struct pk_profiled_binary){.kind = how.kind, .max_nwarnings = how.max_nwarnings};
    binary->path = keep_text(binary, path);
    if (!binary->path)
        return pk_error_nomem();
    struct pk_object object = {0};
    struct pk_error *err = pk_find_in_dsym(&path, &binary->arena);
    if (!err)
        err = pk_object_open_for_counters(&object, path);
    if (!err)
        err = read_object(binary, &object, how);
    pk_object_close(&object);
    return !err && binary->out_of_memory ? pk_error_nomem() : err;
}

void pk_profiled_binary_free(struct pk_profiled_binary *binary)
{
    free(binary->variables.items);
    free(binary->warnings.items);
    pk_map_free(&binary->names_by_md5);
    pk_names_free(binary->names);
    pk_arena_free(&binary->arena);
}
