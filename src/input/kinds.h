/* kinds.h - telling from its first bytes what kind of profile a file holds. */
#ifndef PK_INPUT_KINDS_H
#define PK_INPUT_KINDS_H

#include "io/file.h"

#define PK_RAW_MAGIC_64 UINT64_C(0xff6c70726f667281)
#define PK_RAW_MAGIC_32 UINT64_C(0xff6c70726f665281)
#define PK_INDEXED_MAGIC UINT64_C(0x8169666f72706cff)
#define PK_SAMPLE_BINARY_MAGIC UINT64_C(0x5350524f463432ff) /* both in ULEB128 */
#define PK_SAMPLE_EXTENSIBLE_MAGIC UINT64_C(0x5350524f46343204)
#define PK_GCC_MAGIC UINT32_C(0x67636461)

enum pk_profile_kind { PK_KIND_UNKNOWN, PK_KIND_INSTR, PK_KIND_SAMPLE };

enum pk_sample_encoding {
    PK_NOT_A_SAMPLE_PROFILE,
    PK_SAMPLE_TEXT,
    PK_SAMPLE_BINARY,
    PK_SAMPLE_EXTENSIBLE,
    PK_SAMPLE_GCC,
};

enum pk_sample_encoding pk_encoding_of_sample(const struct pk_file *file);
enum pk_profile_kind pk_kind_of(const struct pk_file *file);

/* "a sample profile", and so on. */
const char *pk_kind_name(enum pk_profile_kind kind);

#endif
