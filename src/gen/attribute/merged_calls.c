#include "gen/attribute/merged_calls.h"

/* In instructions: from a probe to its call, and from a jump to the call that it leads to. */
enum { MAX_RUN = 32, MAX_JUMP = 2048 };

bool pk_numbers_calls_in_place(const struct pk_scopes *scopes)
{
    for (size_t o = 0; o < scopes->probes.owners.count; o++) {
        const struct pk_probe_owner *owner = &scopes->probes.owners.items[o];
        const struct pk_probe *probes = scopes->probes.probes.items + owner->first_probe;
        uint32_t first_call = UINT32_MAX;
        uint32_t last_block = 0;
        for (size_t i = 0; i < owner->nprobes; i++) {
            if (probes[i].is_call)
                first_call = PK_MIN(first_call, probes[i].id);
            else
                last_block = PK_MAX(last_block, probes[i].id);
        }
        if (first_call < last_block)
            return true;
    }
    return false;
}

static bool has_probes(const struct pk_scopes *scopes, uint32_t instruction)
{
    return scopes->first_probes[instruction] < scopes->first_probes[instruction + 1];
}

static bool runs_into(const struct pk_scopes *scopes, uint32_t instruction)
{
    uint8_t flow = scopes->binary->code.instructions[instruction - 1].flow;
    return instruction > 1 && (flow == PK_FLOW_ON || flow == PK_FLOW_CALL);
}

/* Goes back to the last instruction with a probe, for as long as control runs straight. */
static uint32_t start_of_run(const struct pk_scopes *scopes, uint32_t last)
{
    uint32_t first = last;
    while (!has_probes(scopes, first) && last - first < MAX_RUN && runs_into(scopes, first))
        first--;
    return first;
}

/* The next higher id that the probe's scope has in the binary, or 0. */
static uint32_t next_id(const struct pk_scopes *scopes, const struct pk_placed_probe *probe)
{
    const struct pk_probe_owner *owner = probe->scope->owner;
    const struct pk_probe *probes = scopes->probes.probes.items + owner->first_probe;
    uint32_t next = 0;
    for (size_t i = 0; i < owner->nprobes; i++)
        if (probes[i].id > probe->id && (!next || probes[i].id < next))
            next = probes[i].id;
    return next;
}

/* The last probe on the instruction whose successor is not in the binary, or NULL. */
static const struct pk_placed_probe *probe_before_call(const struct pk_scopes *scopes,
                                                       uint32_t instruction)
{
    for (uint32_t i = scopes->first_probes[instruction + 1];
         i-- > scopes->first_probes[instruction];)
        if (next_id(scopes, &scopes->placed.items[i]) != scopes->placed.items[i].id + 1)
            return &scopes->placed.items[i];
    return NULL;
}

static void add_arm(struct pk_merged_call *call, const struct pk_scopes *scopes, uint32_t first)
{
    const struct pk_placed_probe *probe = probe_before_call(scopes, first);
    if (probe && call->count < PK_COUNT_OF(call->before))
        call->before[call->count++] = probe;
}

/* Adds the arms that jump to an instruction from first to last. */
static void add_jumping_arms(struct pk_merged_call *call, const struct pk_scopes *scopes,
                             uint32_t first, uint32_t last)
{
    const struct pk_code *code = &scopes->binary->code;
    uint32_t end = last + PK_MIN(code->count - last, MAX_JUMP);
    for (uint32_t i = last - PK_MIN(last - 1, MAX_JUMP); i < end; i++) {
        if (code->instructions[i].flow != PK_FLOW_JUMP)
            continue;
        uint32_t target = pk_target_of(code, i);
        if (target >= first && target <= last)
            add_arm(call, scopes, start_of_run(scopes, i));
    }
}

struct pk_merged_call pk_find_merged_calls(const struct pk_scopes *scopes, uint32_t instruction)
{
    struct pk_merged_call call = {0};
    uint32_t first = start_of_run(scopes, instruction);
    add_jumping_arms(&call, scopes, first + has_probes(scopes, first), instruction);
    /* Unless a gap follows its id, the last probe may be that of the code after the arms. */
    const struct pk_placed_probe *last = probe_before_call(scopes, first);
    bool has_gap = last && next_id(scopes, last);
    if (!call.count && !has_gap && runs_into(scopes, first)) {
        uint32_t earlier = start_of_run(scopes, first - 1);
        add_jumping_arms(&call, scopes, earlier + has_probes(scopes, earlier), first);
        if (call.count)
            first = earlier;
    }
    add_arm(&call, scopes, first);
    return call;
}
