/*
 * wording.h - how LLVM begins each diagnostic. Scripts match on these words, so they never change.
 */
#ifndef PK_INSTR_WORDING_H
#define PK_INSTR_WORDING_H

#include "memprof/wording.h" /* which has the ones that heap profiles share */

#define PK_SAY_UNRECOGNIZED "unrecognized instrumentation profile encoding format"
#define PK_SAY_EMPTY "empty raw profile file"
#define PK_SAY_BAD_MAGIC "invalid instrumentation profile data (bad magic)"
#define PK_SAY_BAD_HEADER "invalid instrumentation profile data (file header is corrupt)"
#define PK_SAY_RAW_VERSION "raw profile version mismatch"
#define PK_SAY_HASH_TYPE "unsupported instrumentation profile hash type"
#define PK_SAY_NEEDS_CORRELATION "debug info/binary for correlation is required"
#define PK_SAY_CANNOT_CORRELATE "unable to correlate profile"
#define PK_SAY_BAD_ZLIB "failed to uncompress data (zlib)"
#define PK_SAY_OVERSIZED_COUNT "excessively large counter value suggests corrupted profile data"
#define PK_SAY_KINDS_CONFLICT "Merge IR generated profile with Clang generated profile."

#define PK_SAY_UNLIKE_COUNTS "cannot merge counts that mean different things" /* our own words */
#define PK_SAY_NO_ROOM_FOR_HEADER "not enough space for another header"

#define PK_SAY_OVERFLOW "counter overflow"
#define PK_SAY_COUNTERS_DIFFER "function basic block count change detected (counter mismatch)"
#define PK_SAY_BITMAPS_DIFFER "function bitmap size change detected (bitmap size mismatch)"
#define PK_SAY_SITES_DIFFER "function value site count change detected (counter mismatch)"
#define PK_SAY_SAME_BINARY \
    "Make sure that all profile data to be merged is generated from the same binary."
#define PK_SAY_INVALID_CREATED "invalid profile created."

#endif
