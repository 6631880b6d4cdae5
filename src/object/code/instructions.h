/* instructions.h - the length of a machine instruction, and what it does to the flow of control. */
#ifndef PK_OBJECT_CODE_INSTRUCTIONS_H
#define PK_OBJECT_CODE_INSTRUCTIONS_H

#include "object/object.h"

enum pk_flow {
    PK_FLOW_ON, /* to the next instruction */
    PK_FLOW_CONDITIONAL,
    PK_FLOW_INDIRECT_JUMP,
    /* A sampled range cannot run past any of the rest. */
    PK_FLOW_JUMP,
    PK_FLOW_CALL,
    PK_FLOW_RETURN,
};

/* Roughly what an instruction does, as far as that bears on the time that it takes. */
enum pk_operation {
    PK_OP_OTHER,
    PK_OP_PADDING,
    PK_OP_COPY, /* to a register, from another or a constant */
    PK_OP_COMPARE,
    PK_OP_COMPARE_MEMORY,
    PK_OP_LOAD,
    PK_OP_STORE,
    PK_OP_UPDATE, /* of memory, in place */
    PK_OP_PUSH,
    PK_OP_POP,
    PK_OP_MULTIPLY, /* or divide */
    PK_NOPERATIONS,
};

struct pk_decoded {
    uint8_t nbytes; /* 0 if the bytes are no instruction */
    uint8_t flow;
    bool is_direct;
    int64_t distance; /* from its start to its target, if it is direct */
};

/* Threads may share one. NULL is the one for AArch64, which needs no state. */
struct pk_decoder;

/* For any architecture but PK_ARCH_OTHER. free() the decoder even if this fails. */
struct pk_error *pk_decoder_new(struct pk_decoder **decoder, enum pk_architecture architecture);

struct pk_decoded pk_decode(struct pk_decoder *decoder, const uint8_t *bytes, size_t nbytes);

enum pk_operation pk_decode_operation(struct pk_decoder *decoder, const uint8_t *bytes,
                                      size_t nbytes);

#endif
