/* elf.h - the reader of ELF files, in either word size and byte order. */
#ifndef PK_OBJECT_FORMAT_ELF_H
#define PK_OBJECT_FORMAT_ELF_H

#include "object/object.h"

extern const struct pk_object_format pk_elf_format;

#endif
