/*
 * scopes.h - where in the source each instruction or probe came from.
 *
 * A scope is one copy of a function's body: outlined, or inlined at a call in another scope. DWARF
 * and pseudo probes each give a tree of them.
 */
#ifndef PK_GEN_BINARY_SCOPES_H
#define PK_GEN_BINARY_SCOPES_H

#include "gen/binary/binary.h"
#include "object/probes.h"
#include "sample/profile.h"

/* Whether an inlinee needs a profile of its own as well; see attribute/for_gcc.c. */
enum pk_outlining { PK_OUTLINE_NEVER, PK_OUTLINE_IF_UNIQUE, PK_OUTLINE_ALWAYS };

struct pk_scope {
    struct pk_scope *caller; /* NULL if it is outlined, or inlined at a call that has no probe */
    uint64_t function;
    uint64_t call;     /* its location in the caller, with the discriminator as DWARF has it */
    uint64_t checksum; /* for probes */
    const struct pk_probe_owner *owner;
    const struct pk_subprogram *entry; /* without its ranges; or NULL */
    uint32_t first_line;               /* for DWARF */
    bool is_inlined;
    bool is_resumed; /* a part of a coroutine, whose samples belong to no calling context */
    bool lacks_first_line;
    uint8_t outlining; /* an enum pk_outlining */
    /* If GCC split the function, and this is only its start, which calls the rest: */
    const struct pk_binary_function *split;
    const struct pk_scope *copy; /* the counts of copies add up; NULL if there can be no other */

    /* What later stages have worked out for it, once and not for each instruction: */
    struct pk_node *node;
    uint32_t stamp;         /* node is valid while this is the current one */
    atomic_bool has_run;    /* for contexts by lines */
    struct pk_counts zeros; /* its locations, each with a count of 0 */
};

struct pk_source_line {
    struct pk_scope *scope; /* NULL if it is unknown */
    uint32_t line, discriminator;
};

struct pk_placed_probe {
    struct pk_scope *scope;
    uint32_t instruction, id, discriminator;
    bool is_call;
};

/* What a discriminator holds beside the number of a block. */
enum pk_discriminator_form {
    PK_DISCRIMINATOR_LLVM,   /* a count of copies, or a probe */
    PK_DISCRIMINATOR_WHOLE,  /* nothing that the compiler will not look up */
    PK_DISCRIMINATOR_UNUSED, /* the compiler looks up whole lines */
    PK_DISCRIMINATOR_GCC_16, /* a count of copies, and which copy this is */
};

enum pk_discriminator_form pk_discriminator_form_of(const struct pk_binary *binary);

/* The rest of an instruction's place in the source. Each is 0 if it is unknown or too large. */
struct pk_source_column {
    uint16_t column, file;
};

/* Zeroed at first, but for binary, form and is_detailed. */
struct pk_scopes {
    struct pk_binary *binary;
    enum pk_discriminator_form form;
    bool is_detailed; /* scopes get their entries, and instructions their columns */
    uint32_t stamp;

    struct pk_source_line *sources;     /* for each instruction */
    struct pk_source_column *columns;   /* likewise, or NULL */
    struct pk_arena *arenas;            /* one for each thread */
    PK_VEC(struct pk_scope *) outlined; /* those with a node that ask for it */
    atomic_bool lacks_first_lines;      /* some scope does */

    struct pk_probes probes;
    struct pk_scope *probe_scopes;         /* for each owner */
    PK_VEC(struct pk_placed_probe) placed; /* by instruction */
    uint32_t *first_probes;                /* for each instruction, and one more */
};

/* Reads the sources of each range that is wanted, unless that is done already. */
struct pk_error *pk_read_sources(struct pk_scopes *scopes);

/* Reads the probes of the profiled functions. It may run beside pk_read_sources(). */
struct pk_error *pk_read_probes(struct pk_scopes *scopes);

void pk_scopes_free(struct pk_scopes *scopes);

/* Makes every scope forget its node, without visiting any. */
static inline void pk_forget_nodes(struct pk_scopes *scopes)
{
    scopes->stamp++;
}

static inline struct pk_node *pk_known_node(const struct pk_scopes *scopes,
                                            const struct pk_scope *scope)
{
    return scope->stamp == scopes->stamp ? scope->node : NULL;
}

static inline struct pk_node *pk_keep_node(const struct pk_scopes *scopes, struct pk_scope *scope,
                                           struct pk_node *node)
{
    scope->stamp = scopes->stamp;
    return scope->node = node;
}

/* With the discriminator as DWARF has it. The source must have a scope. */
static inline uint64_t pk_raw_location(const struct pk_source_line *source)
{
    return pk_location((source->line - source->scope->first_line) & PK_MAX_LINE,
                       source->discriminator);
}

/* The location that a compiler will look up. */
uint64_t pk_plain_location(const struct pk_scopes *scopes, uint64_t raw);

static inline uint64_t pk_location_of(const struct pk_scopes *scopes,
                                      const struct pk_source_line *source)
{
    return pk_plain_location(scopes, pk_raw_location(source));
}

/* For how many runs of the source one run of an unrolled or vectorized instruction stands. */
uint32_t pk_copy_count(const struct pk_scopes *scopes, uint32_t discriminator);

/* Which of the unrolled or peeled copies of its line an instruction is in. */
static inline uint32_t pk_copy_id(const struct pk_scopes *scopes, uint32_t discriminator)
{
    return scopes->form == PK_DISCRIMINATOR_GCC_16 ? discriminator >> 15 & 0x7ff : 0;
}

/* NULL if the instruction has none. */
const struct pk_placed_probe *pk_call_probe(const struct pk_scopes *scopes, uint32_t instruction);

#endif
