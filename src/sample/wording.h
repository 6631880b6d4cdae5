/*
 * wording.h - how LLVM begins each diagnostic. Scripts match on these words, so they never change.
 */
#ifndef PK_SAMPLE_WORDING_H
#define PK_SAMPLE_WORDING_H

#define PK_SAY_SAMPLE_UNRECOGNIZED "Unrecognized sample profile encoding format"
#define PK_SAY_SAMPLE_MALFORMED "Malformed sample profile data"
#define PK_SAY_SAMPLE_TRUNCATED "Truncated profile data"
#define PK_SAY_SAMPLE_VERSION "Unsupported sample profile format version"
#define PK_SAY_SAMPLE_TOO_LARGE "Too much profile data"
#define PK_SAY_BAD_NAME_INDEX "Truncated function name table"
#define PK_SAY_BAD_LINE_OFFSET "Illegal line offset in sample profile data"
#define PK_SAY_CANNOT_INFLATE "Uncompress failure"
#define PK_SAY_CANNOT_WRITE "Profile encoding format unsupported for writing operations"
#define PK_SAY_SAMPLE_OVERFLOW "Counter overflow"
#define PK_SAY_CHECKSUMS_DIFFER "Function hash mismatch"

#endif
