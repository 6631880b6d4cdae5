#include "memprof/versions.h"

// clang-format off
static const struct pk_raw_heap_format raw_formats[] = {
    /*      release  end of fields           bucket  build ids */
    /* 1 */ {15,     PK_HEAP_ACCESS_DENSITY, 0,      false},
    /* 2 */ {16,     PK_HEAP_HISTOGRAM_SIZE, 0,      false},
    /* 3 */ {17,     PK_HEAP_HISTOGRAM_SIZE, 0,      true},
    /* 4 */ {19,     PK_HEAP_END_OF_FIELDS,  8,      true},
    /* 5 */ {22,     PK_HEAP_END_OF_FIELDS,  2,      true},
};

static const struct pk_heap_format formats[] = {
    /*  releases  stacks                stated  extras */
    {0, 15, 19,   PK_STACKS_IN_RECORDS, false,  false},
    {1, 19, 19,   PK_STACKS_IN_RECORDS, true,   false},
    {2, 19, 0,    PK_STACKS_IN_TABLE,   true,   false},
    {3, 19, 0,    PK_STACKS_IN_ARRAY,   true,   false},
    {4, 21, 0,    PK_STACKS_IN_ARRAY,   true,   true},
};
// clang-format on

_Static_assert(PK_COUNT_OF(raw_formats) == PK_NEWEST_RAW_HEAP, "a row a version");
_Static_assert(PK_COUNT_OF(formats) == PK_NEWEST_INDEXED_HEAP + 1, "a row a version");

enum {
    SCHEMA_OF_16 = PK_FIELDS_BEFORE(PK_HEAP_HISTOGRAM_SIZE),
    /* Clang 16 judges by these extremes, and later ones, which read its files too, by averages. */
    EXTREMES = 1 << PK_HEAP_MAX_ACCESS_COUNT | 1 << PK_HEAP_MIN_SIZE | 1 << PK_HEAP_MIN_LIFETIME,
};

static const struct pk_heap_release releases[] = {
    {.first = PK_OLDEST_HEAP_RELEASE, .fixed_schema = PK_SCHEMA_OF_15},
    {.first = 16, .fixed_schema = SCHEMA_OF_16, .needed_fields = PK_HOT_COLD_SCHEMA | EXTREMES},
    {.first = 17, .fixed_schema = SCHEMA_OF_16, .needed_fields = PK_HOT_COLD_SCHEMA},
    {.first = 19, .version = PK_USUAL_INDEXED_HEAP, .needed_fields = PK_HOT_COLD_SCHEMA},
};

const struct pk_raw_heap_format *pk_raw_heap_format(uint64_t version)
{
    bool is_known = version >= PK_OLDEST_RAW_HEAP && version <= PK_NEWEST_RAW_HEAP;
    return is_known ? &raw_formats[version - PK_OLDEST_RAW_HEAP] : NULL;
}

const struct pk_heap_format *pk_heap_format(uint64_t version)
{
    return version <= PK_NEWEST_INDEXED_HEAP ? &formats[version] : NULL;
}

const struct pk_heap_release *pk_heap_release(unsigned major)
{
    const struct pk_heap_release *found = &releases[PK_COUNT_OF(releases) - 1];
    for (size_t i = 0; i < PK_COUNT_OF(releases); i++)
        if (releases[i].first <= major)
            found = &releases[i];
    return found;
}
