/* debug_info_listing.h - what "show --debug-info" prints: the counters that DWARF describes. */
#ifndef PK_VIEW_LLVM_DEBUG_INFO_LISTING_H
#define PK_VIEW_LLVM_DEBUG_INFO_LISTING_H

#include "instr/raw/binary.h"
#include "io/sink.h"

struct pk_debug_info_listing {
    bool as_yaml; /* the binary must have been read with its sources */
    bool names, section_size;
};

PK_MUST_USE bool pk_list_debug_info(struct pk_sink *sink, const struct pk_profiled_binary *binary,
                                    struct pk_debug_info_listing listing);

#endif
