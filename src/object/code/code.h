/*
 * code.h - every instruction of a binary, numbered in the order of their addresses.
 *
 * Samples are counted by these numbers. Number 0 stands for any address that is not one of the
 * binary's instructions. The stubs in .plt count as outside it.
 */
#ifndef PK_OBJECT_CODE_CODE_H
#define PK_OBJECT_CODE_CODE_H

#include "base/sort.h"
#include "object/code/instructions.h"

enum { PK_OUTSIDE = 0, PK_CODE_BLOCK_NBYTES = 128 };

struct pk_instruction {
    uint32_t offset;    /* from the lowest address */
    uint32_t next_stop; /* the first jump, call or return from here on */
    uint8_t nbytes, flow;
    bool is_frameless; /* at a function's edge, where its frame pointer cannot be trusted */
};

struct pk_code {
    const struct pk_object *object;
    struct pk_decoder *decoder;
    PK_VEC(struct pk_keyed) sections; /* by the first address that was decoded in each */
    uint64_t lowest_address, nbytes;
    struct pk_instruction *instructions;
    uint32_t count; /* number 0 included */
    /*
     * From an address to its instruction in two loads, and in little more than a byte for each byte
     * of code. A block is so short that counting its instructions fits in a byte.
     */
    uint32_t *block_numbers;  /* for each block, the number before its first instruction */
    uint8_t *within_block;    /* for each byte, what to add to that; 0 if nothing starts there */
    pk_address_ranges faults; /* bytes that are not instructions */
};

/*
 * A mark's key is an address where an instruction is known to start or, if its number is not 0,
 * where data does. This sorts the marks, and decodes from each to the next or to the end of its
 * section. The code starts zeroed, and must be freed even if this fails. A later call may add marks
 * of instructions to the same, and decodes only what they change.
 */
struct pk_error *pk_code_decode(struct pk_code *code, const struct pk_object *object,
                                struct pk_keyed *marks, size_t nmarks, unsigned nthreads);

/* After decoding, and before all else. False if memory runs out. */
PK_MUST_USE bool pk_code_number(struct pk_code *code, unsigned nthreads);

void pk_code_free(struct pk_code *code);

/* The instruction that starts exactly there, or PK_OUTSIDE. */
static inline uint32_t pk_instruction_at(const struct pk_code *code, uint64_t address)
{
    uint64_t offset = address - code->lowest_address;
    if (offset >= code->nbytes || !code->within_block[offset])
        return PK_OUTSIDE;
    return code->block_numbers[offset / PK_CODE_BLOCK_NBYTES] + code->within_block[offset];
}

/* The first instruction at or after an address; code->count if there is none. */
uint32_t pk_instruction_from(const struct pk_code *code, uint64_t address);

static inline uint64_t pk_address_at(const struct pk_code *code, uint32_t instruction)
{
    return code->lowest_address + code->instructions[instruction].offset;
}

/* Whether control can have run straight from first to last. With next_stop, that takes no walk. */
static inline bool pk_can_fall_through(const struct pk_code *code, uint32_t first, uint32_t last)
{
    return first != PK_OUTSIDE && first <= last && last <= code->instructions[first].next_stop;
}

/* The call that returns to this instruction, or PK_OUTSIDE if none does. */
static inline uint32_t pk_call_before(const struct pk_code *code, uint32_t instruction)
{
    return instruction && code->instructions[instruction - 1].flow == PK_FLOW_CALL ? instruction - 1
                                                                                   : PK_OUTSIDE;
}

/* Where a direct branch or call goes. PK_OUTSIDE for any other instruction. */
uint32_t pk_target_of(const struct pk_code *code, uint32_t instruction);

uint8_t pk_last_byte_of(const struct pk_code *code, uint32_t instruction);

enum pk_operation pk_operation_of(const struct pk_code *code, uint32_t instruction);

#endif
