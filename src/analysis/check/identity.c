#include "analysis/check/identity.h"

#include "instr/versions.h"
#include "io/cursor.h"

enum { NVERSIONS = PK_NEWEST_INDEXED + 1 };

static const char *const raw_producers[NVERSIONS] = {
    [4] = "LLVM 3.9 to 9",  [5] = "LLVM 10 to 12", [6] = "a build of LLVM before 13",
    [7] = "LLVM 13",        [8] = "LLVM 14 to 17", [9] = "LLVM 18",
    [10] = "LLVM 19 to 22", [11] = "LLVM 23"};

static const char *const indexed_producers[NVERSIONS] = {
    [1] = "a merge for LLVM 3.5",      [2] = "a merge for LLVM 3.5 to 3.7",
    [3] = "a merge for LLVM 3.8",      [4] = "a merge for LLVM 3.9 to 5",
    [5] = "a merge for LLVM 6 to 10",  [6] = "a merge for LLVM 11",
    [7] = "a merge for LLVM 12 to 14", [8] = "a merge for LLVM 15",
    [9] = "a merge for LLVM 16",       [10] = "a merge for LLVM 17",
    [11] = "a merge for LLVM 18",      [12] = "a merge for LLVM 19 to 21",
    [13] = "a merge for LLVM 22",      [14] = "a merge for LLVM 23"};

static const char *const heap_producers[NVERSIONS] = {[1] = "LLVM 14 or 15",
                                                      [2] = "LLVM 16",
                                                      [3] = "LLVM 17 or 18",
                                                      [4] = "LLVM 19 to 21",
                                                      [5] = "LLVM 22 or later"};

static const char *const gcc_producers[NVERSIONS] = {[1] = "a converter for GCC 5 to 11",
                                                     [2] = "a converter for GCC 12 to 15",
                                                     [3] = "a converter for GCC 16"};

/* The version is the low half of the word at offset. */
static struct pk_identity by_version(const struct pk_file *file, struct pk_identity identity,
                                     size_t offset, bool big_endian, const char *const *producers)
{
    if (file->size >= offset + sizeof(uint32_t))
        identity.version = pk_load32(file->data + offset, big_endian);
    identity.producer = identity.version < NVERSIONS ? producers[identity.version] : NULL;
    return identity;
}

static struct pk_identity identify_samples(const struct pk_file *file, struct pk_identity identity)
{
    enum pk_sample_encoding encoding = pk_encoding_of_sample(file);
    if (encoding == PK_SAMPLE_GCC) {
        identity.format = "gcc";
        bool big_endian = pk_load32(file->data, true) == PK_GCC_MAGIC;
        return by_version(file, identity, sizeof(uint32_t), big_endian, gcc_producers);
    }
    if (encoding == PK_SAMPLE_TEXT)
        return identity;
    struct pk_cursor c = pk_cursor_of(file, "", "");
    pk_cursor_uleb(&c, "");
    identity.format = encoding == PK_SAMPLE_BINARY ? "binary" : "extbinary";
    identity.version = pk_cursor_uleb(&c, "");
    identity.producer = "a converter or a merge for LLVM";
    pk_error_free(c.err);
    return identity;
}

struct pk_identity pk_identity_of(const struct pk_file *file)
{
    struct pk_identity identity = {.kind = pk_kind_of(file)};
    if (pk_is_raw(file)) {
        bool big_endian = pk_is_big_endian_raw(file->data);
        identity.format = "raw";
        size_t offset = PK_MAGIC_NBYTES + (big_endian ? sizeof(uint32_t) : 0);
        return by_version(file, identity, offset, big_endian, raw_producers);
    }
    if (pk_is_indexed(file)) {
        identity.format = "indexed";
        return by_version(file, identity, PK_MAGIC_NBYTES, false, indexed_producers);
    }
    if (pk_is_raw_heap(file)) {
        identity.format = "raw";
        return by_version(file, identity, PK_MAGIC_NBYTES, false, heap_producers);
    }
    if (identity.kind)
        identity.format = identity.kind == PK_KIND_HEAP ? "yaml" : "text";
    return identity.kind == PK_KIND_SAMPLE ? identify_samples(file, identity) : identity;
}
