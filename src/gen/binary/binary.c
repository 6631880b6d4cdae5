#include "gen/binary/binary.h"

#include <elf.h>

#include "gen/binary/gcc_names.h"
#include "gen/warnings.h"
#include "object/debug_link.h"
#include "object/probes.h"

/* The recording machine's may be larger, which mappings.c allows for. */
#define PAGE_MASK (~UINT64_C(0xfff))

static struct pk_error *check_kind(struct pk_binary *binary)
{
    const struct pk_elf *elf = &binary->elf;
    if (!pk_can_decode(elf->machine) || !elf->is_64 || elf->big_endian)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: unsupported target: it is for ELF machine %u with %d bits, and "
                         "profkit reads x86-64 and little-endian AArch64",
                         elf->file.path, elf->machine, elf->is_64 ? 64 : 32);
    for (size_t i = 0; i < elf->segments.count; i++) {
        if (elf->segments.items[i].is_executable) {
            binary->text_address = elf->segments.items[i].address & PAGE_MASK;
            binary->first_address = elf->segments.items[0].address & PAGE_MASK;
            return NULL;
        }
    }
    return pk_errorf(PK_ERR_UNSUPPORTED,
                     "%s: no executable segment found: give the linked program or library",
                     elf->file.path);
}

static struct pk_error *open_debug_file(struct pk_binary *binary)
{
    struct pk_error *err = pk_elf_open(&binary->debug_elf, binary->options.debug_path);
    struct pk_text own = binary->elf.build_id;
    struct pk_text other = binary->debug_elf.build_id;
    if (err || !own.length || !other.length || pk_same_build(own, other))
        return err;
    return pk_errorf(PK_ERR_CONFLICT,
                     "%s: the debug information is of another build: its build id is %s, and that "
                     "of %s is %s",
                     binary->options.debug_path, pk_build_id_text(other).digits,
                     binary->options.path, pk_build_id_text(own).digits);
}

static void find_gcc_release(struct pk_binary *binary)
{
    for (size_t i = 0; i < binary->dwarf.units.count; i++) {
        unsigned release = pk_gcc_release_of(binary->dwarf.units.items[i]);
        binary->gcc_release = PK_MAX(binary->gcc_release, release);
    }
    if (binary->options.is_for_gcc && !binary->options.gcc_version)
        binary->options.gcc_version = pk_gcc_version_for(binary->gcc_release);
}

/* Decoding cannot tell code from padding or data, so it starts afresh at each symbol. */
static struct pk_error *decode(struct pk_binary *binary)
{
    const struct pk_elf *elf = binary->symbols_elf;
    struct pk_code_mark *marks =
        calloc(elf->symbols.count + binary->ranges.count + 1, sizeof *marks);
    size_t nmarks = 0;
    if (!marks)
        return pk_error_nomem();
    for (size_t i = 0; i < elf->symbols.count; i++) {
        const struct pk_symbol *symbol = &elf->symbols.items[i];
        bool is_data = elf->machine == EM_AARCH64 && strncmp(symbol->name, "$d", 2) == 0;
        if (symbol->section->flags & SHF_EXECINSTR &&
            symbol->address - symbol->section->address < symbol->section->nbytes)
            marks[nmarks++] = (struct pk_code_mark){symbol->address, is_data};
    }
    for (size_t i = 0; i < binary->ranges.count; i++)
        marks[nmarks++] = (struct pk_code_mark){binary->ranges.items[i].key};
    struct pk_error *err =
        pk_code_decode(&binary->code, &binary->elf, marks, nmarks, binary->options.nthreads);
    free(marks);
    return err;
}

static void warn_of_faults(const struct pk_binary *binary)
{
    const pk_address_ranges *faults = &binary->code.faults;
    for (size_t i = 0; binary->options.warns_in_detail && i < faults->count; i++)
        pk_notef(binary->listener, PK_NOTE_WARNING,
                 "Invalid instructions at %8" PRIx64 " - %8" PRIx64, faults->items[i].start,
                 faults->items[i].end - 1);
    if (faults->count)
        pk_notef(binary->listener, PK_NOTE_WARNING, "Found %zu invalid instructions",
                 faults->count);
}

static bool mark_instructions(struct pk_binary *binary)
{
    struct pk_code *code = &binary->code;
    binary->range_numbers = calloc(code->count, sizeof *binary->range_numbers);
    if (!binary->range_numbers)
        return false;
    for (size_t n = 0; n < binary->ranges.count; n++) {
        const struct pk_code_range *range = binary->ranges.items[n].pointer;
        uint64_t next = n + 1 < binary->ranges.count ? binary->ranges.items[n + 1].key : UINT64_MAX;
        struct pk_span span = pk_span_of(code, range->start, PK_MIN(range->end, next));
        for (uint32_t i = span.first; i < span.end; i++)
            binary->range_numbers[i] = (uint32_t)n + 1;
        for (uint32_t i = span.first; i < PK_MIN(span.first + 2, code->count); i++)
            code->instructions[i].is_frameless = true;
    }
    for (uint32_t i = 1; i < code->count; i++)
        if (code->instructions[i].flow == PK_FLOW_RETURN)
            code->instructions[i].is_frameless = code->instructions[i - 1].is_frameless = true;
    code->instructions[PK_OUTSIDE].is_frameless = false;
    return true;
}

struct pk_error *pk_binary_open(struct pk_binary *binary, const struct pk_binary_options *options,
                                struct pk_functions *names, const struct pk_listener *listener)
{
    *binary = (struct pk_binary){*options, names, .listener = listener};
    binary->namers =
        (struct pk_namer **)pk_arena_array(&binary->arena, options->nthreads, sizeof(void *));
    for (unsigned i = 0; i < options->nthreads; i++)
        if (!binary->namers || !(binary->namers[i] = pk_names_namer(names->names)))
            return pk_error_nomem();
    struct pk_error *err = pk_elf_open(&binary->elf, options->path);
    if (err || (err = check_kind(binary)))
        return err;
    if (!options->debug_path && !pk_elf_section(&binary->elf, ".debug_info"))
        binary->options.debug_path = pk_find_debug_file(&binary->elf);
    if (binary->options.debug_path && (err = open_debug_file(binary)))
        return err;

    struct pk_elf *debug_elf = binary->options.debug_path ? &binary->debug_elf : &binary->elf;
    binary->symbols_elf = binary->elf.symbols.count ? &binary->elf : debug_elf;
    binary->probes_elf = pk_has_probes(&binary->elf) ? &binary->elf : debug_elf;
    if (options->ignores_probes || !pk_has_probes(binary->probes_elf))
        binary->probes_elf = NULL;
    binary->is_flow_sensitive = pk_elf_symbol(binary->symbols_elf, "__llvm_fs_discriminator__");

    err = pk_dwarf_open(&binary->dwarf, debug_elf, options->dwp_path, options->nthreads);
    if (err)
        return err;
    find_gcc_release(binary);
    if ((err = pk_find_functions(binary)) || (err = decode(binary)))
        return err;
    warn_of_faults(binary);
    return mark_instructions(binary) ? NULL : pk_error_nomem();
}

void pk_binary_close(struct pk_binary *binary)
{
    free((void *)binary->functions.items);
    pk_map_free(&binary->functions_by_md5);
    pk_map_free(&binary->symbol_names);
    pk_map_free(&binary->split_functions);
    free(binary->aliases.items);
    free(binary->ranges.items);
    free(binary->range_numbers);
    pk_code_free(&binary->code);
    pk_dwarf_close(&binary->dwarf);
    pk_elf_close(&binary->debug_elf);
    pk_elf_close(&binary->elf);
    pk_arena_free(&binary->arena);
}
