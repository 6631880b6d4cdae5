/* warnings.h - the form of llvm-profgen's warnings. */
#ifndef PK_GEN_WARNINGS_H
#define PK_GEN_WARNINGS_H

#include "object/code/code.h"

/* Fewer faulty samples than this prove nothing about a recording as a whole. */
enum { PK_MIN_EVIDENCE = 16 };

/* llvm-profgen shows every address outside the binary as 1. */
static inline uint64_t pk_shown_address(const struct pk_code *code, uint32_t instruction)
{
    return instruction == PK_OUTSIDE ? 1 : pk_address_at(code, instruction);
}

/* Says nothing if either number is 0. */
static inline void pk_warn_of_share(const struct pk_listener *listener, uint64_t part,
                                    uint64_t whole, const char *of_what)
{
    if (part && whole)
        pk_notef(listener, PK_NOTE_WARNING, "%.2f%%(%" PRIu64 "/%" PRIu64 ") %s",
                 (double)part * 100 / (double)whole, part, whole, of_what);
}

#endif
