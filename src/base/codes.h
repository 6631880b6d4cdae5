/*
 * codes.h - what an error or a note is about, for code that must act on it.
 *
 * No code reads a message. check sorts notes by their codes, and cli/advice.c adds the option that
 * would help, which the library cannot know. A message that needs neither has no code.
 */
#ifndef PK_BASE_CODES_H
#define PK_BASE_CODES_H

enum pk_message_code {
    PK_NO_CODE,

    /* Reading and merging */
    PK_CODE_OVERFLOW,
    PK_CODE_UNLIKE_COUNTS,
    PK_CODE_SOME_INPUTS_ARE_BAD,
    PK_CODE_MD5_CLASH,
    PK_CODE_CONTEXTS_AND_NONE,
    PK_CODE_NEEDS_CORRELATION,
    PK_CODE_WARNINGS_SUPPRESSED,
    PK_CODE_NEEDS_PROFILED_BINARY,
    PK_CODE_HEAP_HAS_NO_COUNTERS,
    PK_CODE_NO_HEAP,
    PK_CODE_NO_CS_RECORDS,
    PK_CODE_ONLY_CS_RECORDS,
    PK_CODE_NO_COLD_FRAMES,
    PK_CODE_BAD_HOT_CUTOFF,
    PK_CODE_BAD_COLD_CUTOFF,

    /* Writing */
    PK_CODE_NEEDS_RELEASE,
    PK_CODE_TWO_BIT_ORDERS,
    PK_CODE_PREVIOUS_VERSION,
    PK_CODE_HEAP_AS_TEXT,
    PK_CODE_HEAP_VERSION,
    PK_CODE_HEAP_FIELDS,
    PK_CODE_FORMAT_LACKS_PROBES,
    PK_CODE_FORMAT_LACKS_CONTEXTS,
    PK_CODE_FORMAT_LACKS_VTABLES,
    PK_CODE_FORMAT_LACKS_MD5S,
    PK_CODE_GCC_VERSION,
    PK_CODE_SAMPLE_VERSION,
    PK_CODE_SIZE_LIMIT,
    PK_CODE_BINARY_TO_TERMINAL,

    /* Generating */
    PK_CODE_NO_DENSITY,
    PK_CODE_NEEDS_LINES,
    PK_CODE_NEEDS_NO_STACKS,
    PK_CODE_NEEDS_LINES_AND_NO_STACKS,
    PK_CODE_NEEDS_DEBUG_BINARY,
    PK_CODE_NEEDS_DWP,
    PK_CODE_CONTEXT_TOO_DEEP,
    PK_CODE_OTHER_PROCESS,
    PK_CODE_OTHER_BINARY,
    PK_CODE_GCC_RELEASES,

    /* Collecting */
    PK_CODE_UNSEEN_WRITERS,
    PK_CODE_FILES_SET_ASIDE,

    /* Coverage */
    PK_CODE_BINARY_AS_SOURCE,
    PK_CODE_SOURCES_MOVED,
    PK_CODE_NEEDS_MAPPINGS,
    PK_CODE_NO_DIFFERENCE,

    /* Viewing */
    PK_CODE_FUNCTIONS_LEFT_OUT,
    PK_CODE_SEVERAL_MATCH,
    PK_CODE_MAY_BE_IDLE,
    PK_CODE_LIST_IS_CUT,
    PK_CODE_HAS_CS_RECORDS_TOO,
    PK_CODE_HAS_HEAP_TOO,

    PK_NCODES
};

/* For each code, what to add to a message so that it names the option that helps; or NULL. */
typedef const char *const pk_advice[PK_NCODES];

/* advice may be NULL. */
static inline const char *pk_advice_for(pk_advice *advice, enum pk_message_code code)
{
    return advice && (*advice)[code] ? (*advice)[code] : "";
}

#endif
