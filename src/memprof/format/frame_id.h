/* frame_id.h - LLVM's id for a frame, which breaks its ties and so decides the bytes of a file. */
#ifndef PK_MEMPROF_FORMAT_FRAME_ID_H
#define PK_MEMPROF_FORMAT_FRAME_ID_H

#include "memprof/stacks.h"

/* The first 8 bytes of the BLAKE3 hash of the encoded frame. */
uint64_t pk_frame_id(const struct pk_heap_frame *frame);

#endif
