/* instructions.h - the length of a machine instruction, and what it does to the flow of control. */
#ifndef PK_OBJECT_INSTRUCTIONS_H
#define PK_OBJECT_INSTRUCTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pk_flow {
    PK_FLOW_ON,
    PK_FLOW_CONDITIONAL,
    PK_FLOW_INDIRECT_JUMP,
    /* A range of samples that runs past any of the rest is false. */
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

typedef struct pk_decoded pk_decoder(const uint8_t *bytes, size_t nbytes);

/* For an ELF machine number. NULL if it is neither x86-64 nor AArch64. */
pk_decoder *pk_decoder_for(uint16_t machine);

#endif
