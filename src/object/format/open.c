#include "object/format/open.h"

#include "object/format/elf.h"
#include "object/format/members.h"
#include "object/format/readers.h"

static const struct pk_object_format *const formats[] = {
    &pk_elf_format, &pk_macho_format, &pk_coff_format, &pk_wasm_format, &pk_covmapping_format,
};

const struct pk_object_format *pk_object_format_of(const void *start, size_t nbytes)
{
    for (size_t i = 0; nbytes >= PK_OBJECT_MAGIC_NBYTES && i < PK_COUNT_OF(formats); i++)
        if (formats[i]->recognizes(start))
            return formats[i];
    return NULL;
}

static struct pk_error *open_object(struct pk_object *object, const char *path, bool needs_symbols)
{
    *object = (struct pk_object){0};
    struct pk_error *err = pk_file_open(&object->file, path);
    if (err)
        return err;
    const struct pk_file *file = &object->file;
    const struct pk_object_format *format = object->format =
        pk_object_format_of(file->data, file->size);
    if (format &&
        (format->read_symbols || (!needs_symbols && pk_role_name(object, PK_ROLE_COUNTERS))))
        return format->read_headers(object);
    if (!needs_symbols)
        return pk_errorf(
            PK_ERR_MALFORMED, "%s: " PK_SAY_NOT_AN_OBJECT ": %s (offset 0)", file->path,
            pk_is_universal(file)
                ? "it is a universal binary; take the one that ran out of it, with lipo -thin"
                : "it does not start as an ELF, Mach-O or COFF file does");
    if (file->size >= 2 && memcmp(file->data, "MZ", 2) == 0)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: unsupported object format: this is a Windows binary, and profkit "
                         "reads the code of ELF alone; use LLVM's own tool for it",
                         file->path);
    return pk_errorf(PK_ERR_MALFORMED,
                     "%s: " PK_SAY_NOT_AN_OBJECT
                     ": it does not start as an ELF file does (offset 0)",
                     file->path);
}

struct pk_error *pk_object_open(struct pk_object *object, const char *path)
{
    return open_object(object, path, true);
}

struct pk_error *pk_object_open_for_counters(struct pk_object *object, const char *path)
{
    return open_object(object, path, false);
}
