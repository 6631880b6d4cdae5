#include "object/debug_link.h"

#include <libdeflate.h>
#include <limits.h>
#include <stdio.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* Without build ids, the link's checksum of the whole file decides. */
static bool is_companion(const struct pk_elf *elf, const char *path, const uint8_t *checksum)
{
    struct pk_elf other;
    struct pk_error *err = pk_elf_open(&other, path);
    bool fits = !err && pk_elf_section(&other, ".debug_info");
    if (fits && elf->build_id.length && other.build_id.length)
        fits = pk_same_build(elf->build_id, other.build_id);
    else if (fits)
        fits = checksum && pk_load32(checksum, elf->big_endian) ==
                               libdeflate_crc32(0, other.file.data, other.file.size);
    pk_error_free(err);
    pk_elf_close(&other);
    return fits;
}

/* The section has a name, padded to four bytes, and a checksum. */
static bool follow_link(const struct pk_elf *elf, char path[PATH_MAX])
{
    const struct pk_section *link = pk_elf_section(elf, ".gnu_debuglink");
    char directory[PATH_MAX];
    if (!link || link->nbytes < 8 || !realpath(elf->file.path, directory))
        return false;
    const uint8_t *name = elf->file.data + link->offset;
    size_t name_nbytes = (size_t)link->nbytes - sizeof(uint32_t);
    char *slash = strrchr(directory, '/');
    if (!slash || !memchr(name, 0, name_nbytes))
        return false;
    *slash = '\0';
    static const char *const around[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};
    for (size_t i = 0; i < PK_COUNT_OF(around); i++)
        if (snprintf(path, PATH_MAX, "%s%s%s/%s", around[i][0], directory, around[i][1],
                     (const char *)name) < PATH_MAX &&
            is_companion(elf, path, name + name_nbytes))
            return true;
    return false;
}

static bool follow_build_id(const struct pk_elf *elf, char path[PATH_MAX])
{
    if (elf->build_id.length < 2)
        return false;
    struct pk_build_id_text id = pk_build_id_text(elf->build_id);
    snprintf(path, PATH_MAX, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id.digits, id.digits + 2);
    return is_companion(elf, path, NULL);
}

const char *pk_find_debug_file(struct pk_elf *elf)
{
    char path[PATH_MAX];
    return follow_link(elf, path) || follow_build_id(elf, path)
               ? pk_arena_string(&elf->arena, path, strlen(path))
               : NULL;
}
