/*
 * script.h - the text of perf script --show-mmap-events -F ip,brstack.
 *
 *     3                                       a count: the next sample came three times
 *             4005dc                          its call stack, innermost first, if it has one
 *             400634
 *      0x4005c8/0x4005dc/P/-/-/0 0x40062f/... its branches; without a stack, after its address
 *
 * script_blocks.c cuts it into blocks, and script_samples.c parses those.
 */
#ifndef PK_GEN_PERF_SCRIPT_H
#define PK_GEN_PERF_SCRIPT_H

#include "gen/perf/counting.h"

#define PK_SAY_BAD_SCRIPT "Invalid perf script input!"

/* A block ends with a line's end and then so many zeros, so parsers may read whole vectors. */
enum { PK_SCRIPT_PADDING_NBYTES = 32 };

struct pk_script {
    char terminator;         /* 0 before the first block */
    uint64_t offset, nlines; /* of the blocks so far */
    bool is_drained;         /* a chunk has reached the end of a pipe */
};

/*
 * How many empty lines end a sample. perf puts two after a stack that has no branch records. Where
 * records are due, a single one may be an editor's, and ends nothing.
 */
static inline unsigned pk_blanks_ending_a_stack(enum pk_sample_content content)
{
    return content == PK_CONTENT_STACKS ? 2 : 1;
}

/*
 * These three make a block, which may be empty. The first and the last must be called in the order
 * of the blocks, one at a time. Any two of the three can run side by side.
 */
struct pk_error *pk_claim_script_chunk(struct pk_recording *recording, struct pk_block *block);
struct pk_error *pk_scan_script_chunk(const struct pk_recording *recording, struct pk_block *block);
struct pk_error *pk_cut_script_block(struct pk_recording *recording, struct pk_block *block);

struct pk_error *pk_count_script_block(const struct pk_recording *recording,
                                       struct pk_sample_reader_thread *thread);

/*
 * Takes up to room branch records, and returns how many. It stops at any that is unusual, and
 * before the last of a line.
 */
typedef size_t pk_record_parser(const char **text, char terminator, uint64_t *records, size_t room);

/* NULL if the processor has nothing to beat the plain parser. */
pk_record_parser *pk_vector_record_parser(void);

/* Adds the marks of whole vectors at the start of text, if the processor is quick at that. Returns
 * the rest. */
struct pk_text pk_scan_vectors(struct pk_text text, char terminator, struct pk_text_marks *marks);

/*
 * Skips the symbol and the file that perf may print after an address, up to the line's branch
 * records or its end. Returns text itself if what follows the address is anything else.
 */
const char *pk_skip_names(const char *text, const char *line_end);

#endif
