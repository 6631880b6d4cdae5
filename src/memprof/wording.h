/* wording.h - how LLVM begins each diagnostic about a heap profile. */
#ifndef PK_MEMPROF_WORDING_H
#define PK_MEMPROF_WORDING_H

/* These four serve counters too. */
#define PK_SAY_MALFORMED "malformed instrumentation profile data"
#define PK_SAY_TRUNCATED "truncated profile data"
#define PK_SAY_TOO_LARGE "too much profile data"
#define PK_SAY_INDEXED_VERSION "unsupported instrumentation profile format version"

#define PK_SAY_HEAP_EMPTY "The profile is empty."

/* -gmlt alone names no function that has nothing inlined into it. */
#define PK_SAY_HEAP_NEEDS_DEBUG_INFO \
    "the binary needs debug info, from -g or from -gmlt with -fdebug-info-for-profiling"

#endif
