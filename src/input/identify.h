/*
 * identify.h - what a file's first bytes say that it is, which holds even if the rest is damaged.
 *
 * This is the only place that tells formats apart. Readers and writers take their magic numbers
 * from here.
 */
#ifndef PK_INPUT_IDENTIFY_H
#define PK_INPUT_IDENTIFY_H

#include "io/file.h"

#define PK_RAW_MAGIC_64 UINT64_C(0xff6c70726f667281)
#define PK_RAW_MAGIC_32 UINT64_C(0xff6c70726f665281)
#define PK_INDEXED_MAGIC UINT64_C(0x8169666f72706cff)
#define PK_RAW_HEAP_MAGIC UINT64_C(0xff6d70726f667281)
#define PK_SAMPLE_BINARY_MAGIC UINT64_C(0x5350524f463432ff) /* both in ULEB128 */
#define PK_SAMPLE_EXTENSIBLE_MAGIC UINT64_C(0x5350524f46343204)
#define PK_GCC_MAGIC UINT32_C(0x67636461)

enum { PK_MAGIC_NBYTES = 8 };

/* An indexed file can hold a heap profile beside its counters, so those two kinds can merge. */
enum pk_kind { PK_KIND_UNKNOWN, PK_KIND_INSTR, PK_KIND_HEAP, PK_KIND_SAMPLE };

static inline bool pk_kinds_can_merge(enum pk_kind a, enum pk_kind b)
{
    return (a == PK_KIND_SAMPLE) == (b == PK_KIND_SAMPLE);
}

enum pk_kind pk_kind_of(const struct pk_file *file);

/* "a sample profile", and so on. */
const char *pk_kind_name(enum pk_kind kind);

/* Of either byte order and width. There must be PK_MAGIC_NBYTES. */
bool pk_is_raw_magic(const uint8_t *bytes);
bool pk_is_indexed_magic(const uint8_t *bytes);

/* For a raw magic number, whose most significant byte is 0xff. */
static inline bool pk_is_big_endian_raw(const uint8_t *magic)
{
    return magic[0] == 0xff;
}

bool pk_is_raw(const struct pk_file *file);
bool pk_is_indexed(const struct pk_file *file);
bool pk_is_raw_heap(const struct pk_file *file);

/* Raw, or YAML. */
bool pk_is_heap(const struct pk_file *file);

/* Whether the file ends inside the magic number of a raw or an indexed profile. */
bool pk_ends_inside_magic(const struct pk_file *file);

enum pk_sample_encoding {
    PK_NOT_A_SAMPLE_PROFILE,
    PK_SAMPLE_TEXT,
    PK_SAMPLE_BINARY,
    PK_SAMPLE_EXTENSIBLE,
    PK_SAMPLE_GCC,
};

/* Text that could be either kind has an encoding here, though its kind is instrumentation. */
enum pk_sample_encoding pk_encoding_of_sample(const struct pk_file *file);

enum { PK_PERF_MAGIC_NBYTES = 8 };

/* In either byte order. */
bool pk_starts_perf_data(const void *bytes, size_t nbytes);

/* Takes over the fault of a reader, which may be NULL, and adds a hint if the file is perf.data. */
struct pk_error *pk_explain_recording(const struct pk_file *file, struct pk_error *fault);

#endif
