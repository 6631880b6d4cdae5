#include "gen/binary/scopes.h"
#include "os/pages.h"

void pk_scopes_free(struct pk_scopes *scopes)
{
    for (unsigned i = 0; scopes->arenas && i < scopes->binary->options.nthreads; i++)
        pk_arena_free(&scopes->arenas[i]);
    free(scopes->arenas);
    free(scopes->sources);
    free(scopes->columns);
    free((void *)scopes->outlined.items);
    pk_pages_free(scopes->probe_scopes, scopes->probes.owners.count * sizeof *scopes->probe_scopes);
    pk_probes_free(&scopes->probes);
    free(scopes->placed.items);
    free(scopes->first_probes);
}

/*
 * LLVM packs three numbers into a discriminator, from the low end: the block, the duplication
 * factor and a copy's id. A 0 takes one set bit, a number below 32 takes 7 bits, and any other
 * takes 14.
 */
static uint32_t take_component(uint32_t *bits)
{
    uint32_t low = *bits >> 1 & 0x1f;
    uint32_t high = *bits >> 7 & 0x7f;
    unsigned nbits = *bits & 1 ? 1 : 7U << (*bits >> 6 & 1);
    *bits >>= nbits;
    if (nbits == 1)
        return 0;
    return nbits == 7 ? low : high << 5 | low;
}

/*
 * Three set bits at the low end mark a probe's discriminator. Bit 28 says that it has the block's
 * too.
 */
static uint32_t llvm_block(uint32_t discriminator)
{
    bool is_probe = discriminator > 7 && (discriminator & 7) == 7;
    if (!is_probe)
        return take_component(&discriminator);
    return discriminator >> 28 & 1 ? discriminator >> 16 & 7 : pk_probe_id_in(discriminator);
}

/* GCC reads discriminators from release 13, and packs more into them from 16. */
enum pk_discriminator_form pk_discriminator_form_of(const struct pk_binary *binary)
{
    unsigned release = binary->gcc_release;
    if (binary->options.is_for_gcc &&
        (binary->options.gcc_version == 1 || (release && release < 13)))
        return PK_DISCRIMINATOR_UNUSED;
    if (binary->options.is_for_gcc && release)
        return release < 16 ? PK_DISCRIMINATOR_WHOLE : PK_DISCRIMINATOR_GCC_16;
    return binary->is_flow_sensitive ? PK_DISCRIMINATOR_WHOLE : PK_DISCRIMINATOR_LLVM;
}

uint64_t pk_plain_location(const struct pk_scopes *scopes, uint64_t raw)
{
    uint32_t discriminator = pk_discriminator_of(raw);
    switch (scopes->form) {
    case PK_DISCRIMINATOR_LLVM:
        return pk_location(pk_line_of(raw), llvm_block(discriminator));
    case PK_DISCRIMINATOR_UNUSED:
        return pk_location(pk_line_of(raw), 0);
    case PK_DISCRIMINATOR_GCC_16:
        return pk_location(pk_line_of(raw), discriminator & 0xff);
    default:
        return raw;
    }
}

uint32_t pk_copy_count(const struct pk_scopes *scopes, uint32_t discriminator)
{
    uint32_t count = 0;
    if (scopes->form == PK_DISCRIMINATOR_LLVM) {
        take_component(&discriminator);
        count = take_component(&discriminator);
    } else if (scopes->form == PK_DISCRIMINATOR_GCC_16) {
        count = discriminator >> 8 & 0x7f;
    }
    return PK_MAX(count, 1);
}

const struct pk_placed_probe *pk_call_probe(const struct pk_scopes *scopes, uint32_t instruction)
{
    for (uint32_t i = scopes->first_probes[instruction]; i < scopes->first_probes[instruction + 1];
         i++)
        if (scopes->placed.items[i].is_call)
            return &scopes->placed.items[i];
    return NULL;
}
