#include "profile/traits.h"

static void add(struct pk_traits *traits, bool has_it, const char *word)
{
    if (has_it)
        traits->words[traits->count++] = word;
}

struct pk_traits pk_traits_of_instr(const struct pk_instr_profile *profile)
{
    struct pk_traits traits = {0};
    unsigned flags = profile->origin.flags;
    add(&traits, profile->records.count, flags & PK_FLAG_IR ? "IR" : "front-end");
    add(&traits, flags & PK_FLAG_CONTEXT_SENSITIVE, "context-sensitive");
    add(&traits, flags & PK_FLAG_SINGLE_BYTE, "single-byte");
    add(&traits, flags & PK_FLAG_ENTRY_ONLY, "entry-only");
    add(&traits, flags & PK_FLAG_TEMPORAL, "temporal");
    add(&traits, flags & PK_FLAG_MEMPROF, "MemProf");
    return traits;
}

struct pk_traits pk_traits_of_samples(const struct pk_sample_profile *profile)
{
    struct pk_traits traits = {0};
    add(&traits, profile->kind.has_contexts, "context-sensitive");
    add(&traits, profile->kind.is_probe_based, "probes");
    add(&traits, profile->kind.is_preinlined, "pre-inlined");
    add(&traits, profile->kind.is_flow_sensitive, "flow-sensitive");
    return traits;
}
