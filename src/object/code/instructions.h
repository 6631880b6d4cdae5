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

struct pk_decoded {
    uint8_t nbytes; /* 0 if the bytes are no instruction */
    uint8_t flow;
    bool is_direct;
    int64_t distance; /* from its start to its target, if it is direct */
    bool is_padding;
};

/* Threads may share one. NULL is the one for AArch64, which needs no state. */
struct pk_decoder;

/* For any architecture but PK_ARCH_OTHER. free() the decoder even if this fails. */
struct pk_error *pk_decoder_new(struct pk_decoder **decoder, enum pk_architecture architecture);

struct pk_decoded pk_decode(const struct pk_decoder *decoder, const uint8_t *bytes, size_t nbytes);

#endif
