#include "instr/versions.h"

#define COUNTS PK_RAW_NRECORDS, PK_RAW_RECORDS_PADDING, PK_RAW_NCOUNTERS, PK_RAW_COUNTERS_PADDING
#define BITMAP PK_RAW_BITMAP_NBYTES, PK_RAW_BITMAP_PADDING
#define UNIFORM PK_RAW_NUNIFORM, PK_RAW_UNIFORM_PADDING, PK_RAW_UNIFORM_BASE
#define NAMES PK_RAW_NAMES_NBYTES, PK_RAW_COUNTERS_BASE, PK_RAW_NAMES_BASE
#define NAMES_AFTER_BITMAP \
    PK_RAW_NAMES_NBYTES, PK_RAW_COUNTERS_BASE, PK_RAW_BITMAP_BASE, PK_RAW_NAMES_BASE
#define VTABLES PK_RAW_NVTABLES, PK_RAW_VTABLE_NAMES_NBYTES
#define IDS PK_RAW_BINARY_IDS_NBYTES
#define KINDS PK_RAW_LAST_VALUE_KIND

// clang-format off
static const struct pk_raw_format raw_formats[] = {
    /*                                                                   kinds  pads ids  relative  bitmaps  uniform  indexed */
    { 4, {PK_RAW_NRECORDS, PK_RAW_NCOUNTERS, NAMES, KINDS},                  2, false, false, false, false,  4},
    { 5, {COUNTS, NAMES, KINDS},                                             2, false, false, false, false,  5},
    { 6, {COUNTS, NAMES, KINDS, IDS},                                        2, false, false, false, false,  7},
    { 7, {IDS, COUNTS, NAMES, KINDS},                                        2, false, false, false, false,  7},
    { 8, {IDS, COUNTS, NAMES, KINDS},                                        2, true,  true,  false, false,  7},
    { 9, {IDS, COUNTS, BITMAP, NAMES_AFTER_BITMAP, KINDS},                   2, true,  true,  true,  false, 11},
    {10, {IDS, COUNTS, BITMAP, NAMES_AFTER_BITMAP, VTABLES, KINDS},          3, true,  true,  true,  false, 12},
    {11, {IDS, COUNTS, BITMAP, UNIFORM, NAMES_AFTER_BITMAP, VTABLES, KINDS}, 3, true,  true,  true,  true,  14},
};

static const struct pk_indexed_format indexed_formats[] = {
    /*  kinds count  summary memprof ids   traces vtables uniformity */
    { 1, 0, false, false, false, false, false, false, false, PK_NO_BITMAPS},
    { 2, 0, true,  false, false, false, false, false, false, PK_NO_BITMAPS},
    { 3, 2, true,  false, false, false, false, false, false, PK_NO_BITMAPS},
    { 4, 2, true,  true,  false, false, false, false, false, PK_NO_BITMAPS},
    { 5, 2, true,  true,  false, false, false, false, false, PK_NO_BITMAPS},
    { 6, 2, true,  true,  false, false, false, false, false, PK_NO_BITMAPS},
    { 7, 2, true,  true,  false, false, false, false, false, PK_NO_BITMAPS},
    { 8, 2, true,  true,  true,  false, false, false, false, PK_NO_BITMAPS},
    { 9, 2, true,  true,  true,  true,  false, false, false, PK_NO_BITMAPS},
    {10, 2, true,  true,  true,  true,  true,  false, false, PK_NO_BITMAPS},
    {11, 2, true,  true,  true,  true,  true,  false, false, PK_BITMAP_WORD_PER_BYTE},
    {12, 3, true,  true,  true,  true,  true,  true,  false, PK_BITMAP_WORD_PER_BYTE},
    {13, 3, true,  true,  true,  true,  true,  true,  false, PK_BITMAP_WORD_PER_BYTE},
    {14, 3, true,  true,  true,  true,  true,  true,  true,  PK_BITMAP_PACKED},
};
// clang-format on

enum {
    FLAGS_OF_3 = PK_FLAG_IR,
    FLAGS_OF_9 = FLAGS_OF_3 | PK_FLAG_CONTEXT_SENSITIVE,
    FLAGS_OF_12 = FLAGS_OF_9 | PK_FLAG_ENTRY_FIRST,
    FLAGS_OF_14 = FLAGS_OF_12 | PK_FLAG_DEBUG_INFO | PK_FLAG_SINGLE_BYTE | PK_FLAG_ENTRY_ONLY,
    FLAGS_OF_15 = FLAGS_OF_14 | PK_FLAG_MEMPROF,
    FLAGS_OF_17 = FLAGS_OF_15 | PK_FLAG_TEMPORAL,
    FLAGS_OF_20 = FLAGS_OF_17 | PK_FLAG_LOOP_ENTRIES,
};

static const struct pk_release releases[] = {
    {3, 4, FLAGS_OF_3},    {6, 5, FLAGS_OF_3},    {9, 5, FLAGS_OF_9},    {11, 6, FLAGS_OF_9},
    {12, 7, FLAGS_OF_12},  {14, 7, FLAGS_OF_14},  {15, 8, FLAGS_OF_15},  {16, 9, FLAGS_OF_15},
    {17, 10, FLAGS_OF_17}, {18, 11, FLAGS_OF_17}, {19, 12, FLAGS_OF_17}, {20, 12, FLAGS_OF_20},
    {22, 13, FLAGS_OF_20}, {23, 14, FLAGS_OF_20},
};

_Static_assert(PK_COUNT_OF(raw_formats) == PK_NEWEST_RAW - PK_OLDEST_RAW + 1, "a row a version");
_Static_assert(PK_COUNT_OF(indexed_formats) == PK_NEWEST_INDEXED, "a row a version");

const struct pk_raw_format *pk_raw_format(uint64_t version)
{
    bool is_known = version >= PK_OLDEST_RAW && version <= PK_NEWEST_RAW;
    return is_known ? &raw_formats[version - PK_OLDEST_RAW] : NULL;
}

const struct pk_indexed_format *pk_indexed_format(uint64_t version)
{
    bool is_known = version >= PK_OLDEST_INDEXED && version <= PK_NEWEST_INDEXED;
    return is_known ? &indexed_formats[version - PK_OLDEST_INDEXED] : NULL;
}

const struct pk_release *pk_release(uint64_t major)
{
    const struct pk_release *found = NULL;
    for (size_t i = 0; i < PK_COUNT_OF(releases) && major <= PK_NEWEST_RELEASE; i++)
        if (releases[i].first <= major)
            found = &releases[i];
    return found;
}

unsigned pk_first_release_to_read(unsigned version)
{
    const struct pk_release *release = releases;
    while (release->indexed_version < version)
        release++;
    return release->first;
}
