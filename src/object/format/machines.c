#include "object/format/machines.h"

#include "object/format/elf.h"
#include "object/format/readers.h"

enum {
    ABI64 = 1 << 24,
    ABI64_32 = 1 << 25,
    CPU_X86 = 7,
    CPU_ARM = 12,
    CPU_PPC = 18,
    SUBTYPE_MASK = 0xffffff, /* the other bits are capabilities */
};

/* A name belongs to the first family that it starts with. 0 where a format has no number. */
static const struct family {
    const char *prefix;
    uint32_t elf, macho, coff;
} families[] = {
    {"x86_64", 62, CPU_X86 | ABI64, 0x8664},
    {"amd64", 62, CPU_X86 | ABI64, 0x8664},
    {"i386", 3, CPU_X86, 0x14c},
    {"i486", 3, CPU_X86, 0x14c},
    {"i586", 3, CPU_X86, 0x14c},
    {"i686", 3, CPU_X86, 0x14c},
    {"arm64_32", 0, CPU_ARM | ABI64_32, 0},
    {"arm64ec", 0, 0, 0xa641},
    {"arm64", 183, CPU_ARM | ABI64, 0xaa64},
    {"aarch64", 183, CPU_ARM | ABI64, 0xaa64},
    {"arm", 40, CPU_ARM, 0x1c4},
    {"thumb", 40, CPU_ARM, 0x1c4},
    {"ppc64", 21, CPU_PPC | ABI64, 0},
    {"powerpc64", 21, CPU_PPC | ABI64, 0},
    {"ppc", 20, CPU_PPC, 0},
    {"powerpc", 20, CPU_PPC, 0},
    {"riscv", 243, 0, 0},
    {"s390x", 22, 0, 0},
    {"systemz", 22, 0, 0},
    {"mips", 8, 0, 0},
    {"loongarch", 258, 0, 0},
    {"sparcv9", 43, 0, 0},
    {"sparc64", 43, 0, 0},
    {"sparc", 2, 0, 0},
    {"hexagon", 164, 0, 0},
    {"wasm", 0, 0, 0},
};

static const struct {
    const char *name;
    uint32_t type, subtype;
} slices[] = {
    {"i386", CPU_X86, 3},
    {"x86_64", CPU_X86 | ABI64, 3},
    {"x86_64h", CPU_X86 | ABI64, 8},
    {"arm64", CPU_ARM | ABI64, 0},
    {"arm64e", CPU_ARM | ABI64, 2},
    {"arm64_32", CPU_ARM | ABI64_32, 1},
    {"armv6", CPU_ARM, 6},
    {"armv7", CPU_ARM, 9},
    {"armv7s", CPU_ARM, 11},
    {"armv7k", CPU_ARM, 12},
    {"armv6m", CPU_ARM, 14},
    {"armv7m", CPU_ARM, 15},
    {"armv7em", CPU_ARM, 16},
    {"ppc", CPU_PPC, 0},
    {"ppc64", CPU_PPC | ABI64, 0},
};

static const struct family *family_of(const char *name)
{
    for (size_t i = 0; i < PK_COUNT_OF(families); i++)
        if (strncmp(name, families[i].prefix, strlen(families[i].prefix)) == 0)
            return &families[i];
    return NULL;
}

bool pk_is_machine_name(const char *name)
{
    return family_of(name) != NULL;
}

bool pk_object_runs_on(const struct pk_object *object, const char *name)
{
    const struct family *family = family_of(name);
    if (!family)
        return false;
    if (object->format == &pk_elf_format)
        return object->machine == family->elf;
    if (object->format == &pk_macho_format)
        return object->machine == family->macho;
    if (object->format == &pk_coff_format)
        return object->machine == family->coff;
    return object->format != &pk_wasm_format || strcmp(family->prefix, "wasm") == 0;
}

const char *pk_slice_name(uint32_t type, uint32_t subtype)
{
    for (size_t i = 0; i < PK_COUNT_OF(slices); i++)
        if (slices[i].type == type && slices[i].subtype == (subtype & SUBTYPE_MASK))
            return slices[i].name;
    return NULL;
}
