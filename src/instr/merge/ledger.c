#include "instr/merge/ledger.h"

#include "instr/wording.h"

/* Flags in which inputs may differ, though their counts then mean different things. */
static const struct mixture {
    uint16_t flag;
    bool is_ir_only;
    const char *what, *with, *without;
} mixtures[PK_NMIXTURES] = {
    {PK_FLAG_IR, false, "front-end and IR instrumentation", "is IR", "is front-end"},
    {PK_FLAG_SINGLE_BYTE, false, "single-byte coverage and counting", "is single-byte", "counts"},
    {PK_FLAG_ENTRY_FIRST, true, "kinds of counter placement", "is entry-first", "is not"},
    {PK_FLAG_LOOP_ENTRIES, true, "kinds of counter placement", "counts loop entries", "does not"},
    {PK_FLAG_ENTRY_ONLY, true, "kinds of counter placement", "has function entries only",
     "has blocks"},
};

bool pk_ledger_init(struct pk_ledger *ledger, const struct pk_inputs *inputs,
                    const struct pk_listener *listener)
{
    *ledger = (struct pk_ledger){.inputs = inputs, .listener = listener};
    pthread_mutex_init(&ledger->lock, NULL);
    ledger->waiting = (struct pk_outcome **)calloc(inputs->list.count + 1, sizeof(void *));
    return ledger->waiting != NULL;
}

void pk_outcome_free(struct pk_outcome *outcome)
{
    pk_error_free(outcome->fault);
    pk_extras_free(&outcome->extras);
    if (outcome->heap)
        pk_heap_free(outcome->heap);
    free(outcome->heap);
}

static void free_set(struct pk_name_set *set)
{
    pk_map_free(&set->members);
    pk_arena_free(&set->arena);
}

void pk_ledger_free(struct pk_ledger *ledger)
{
    for (size_t i = ledger->nentered; ledger->waiting && i < ledger->inputs->list.count; i++) {
        if (ledger->waiting[i])
            pk_outcome_free(ledger->waiting[i]);
        free(ledger->waiting[i]);
    }
    free((void *)ledger->waiting);
    pk_error_free(ledger->kept_fault);
    pk_traces_free(&ledger->reservoir.kept);
    free_set(&ledger->binary_ids);
    free_set(&ledger->vtable_names);
    pthread_mutex_destroy(&ledger->lock);
}

static bool add_to_set(struct pk_name_set *set, const pk_name_list *names)
{
    for (size_t i = 0; i < names->count; i++) {
        uintptr_t key = (uintptr_t)names->items[i];
        struct pk_keyed *member = (struct pk_keyed *)pk_map_get(&set->members, key);
        if (!member) {
            member = pk_arena_alloc(&set->arena, sizeof *member);
            if (!member || !pk_map_add(&set->members, key, member))
                return false;
            *member = (struct pk_keyed){.key = i, .pointer = names->items[i]};
        }
        member->key = PK_MIN(member->key, i);
    }
    return true;
}

/* Lists a set by name, or by place and then name. Neither depends on the order of the inputs. */
static bool list_set(struct pk_name_set *set, bool by_place, pk_name_list *names)
{
    for (size_t i = 0; i < set->members.nslots; i++) {
        const struct pk_keyed *member = set->members.slots[i].value;
        if (member && !PK_VEC_PUSH(names, member->pointer))
            return false;
    }
    if (!pk_sort_names(names->items, names->count))
        return false;
    if (!by_place)
        return true;
    struct pk_keyed *members = pk_arena_array(&set->arena, names->count, sizeof *members);
    if (!members)
        return false;
    for (size_t i = 0; i < names->count; i++)
        members[i] =
            *(const struct pk_keyed *)pk_map_slot(&set->members, (uintptr_t)names->items[i])->value;
    if (!pk_sort_keyed(members, names->count))
        return false;
    for (size_t i = 0; i < names->count; i++)
        names->items[i] = members[i].pointer;
    return true;
}

bool pk_ledger_take_extras(struct pk_ledger *ledger, struct pk_extras *extras)
{
    extras->traces = ledger->reservoir.kept;
    ledger->reservoir.kept = (struct pk_traces){0};
    return list_set(&ledger->binary_ids, false, &extras->binary_ids) &&
           list_set(&ledger->vtable_names, true, &extras->vtable_names);
}

static bool flags_cross(unsigned ours, unsigned theirs, unsigned one, unsigned other)
{
    return (ours & one && theirs & other) || (ours & other && theirs & one);
}

/* Conflicts are between pairs of flags, so a set of flags is admitted always or never. */
static const char *conflict_with(const struct pk_ledger *ledger, unsigned flags)
{
    if (ledger->admits[flags])
        return NULL;
    if (flags_cross(ledger->flags, flags, PK_FLAG_DECLARED_FRONT_END, PK_FLAG_IR))
        return "Of this input and an earlier one, one says ':fe' and the other is IR";
    if (flags_cross(ledger->flags, flags, PK_FLAG_ENTRY_ONLY,
                    PK_FLAG_ENTRY_FIRST | PK_FLAG_LOOP_ENTRIES))
        return "Of this input and an earlier one, one has function entries only and the other "
               "blocks";
    return NULL;
}

void pk_outcome_note_records(struct pk_outcome *outcome, unsigned flags)
{
    outcome->has_records = true;
    for (size_t i = 0; i < PK_NMIXTURES; i++)
        if (!mixtures[i].is_ir_only || flags & PK_FLAG_IR)
            outcome->has_side[i][!!(flags & mixtures[i].flag)] = true;
}

static void warn_of_mixtures(struct pk_ledger *ledger, const char *path,
                             const struct pk_outcome *outcome)
{
    for (size_t i = 0; i < PK_NMIXTURES; i++) {
        const struct mixture *mixture = &mixtures[i];
        const char **first = ledger->first_with_flag[i];
        if (first[false] && first[true])
            continue;
        for (size_t side = 0; side < 2; side++)
            if (!first[side] && outcome->has_side[i][side])
                first[side] = path;
        if (first[false] && first[true])
            pk_notef(
                ledger->listener, PK_NOTE_WARNING,
                "%s: the inputs mix %s: %s %s, but %s %s. A compiler will misread or ignore one "
                "kind; merge them apart",
                path, mixture->what, first[true], mixture->with,
                first[false] == first[true] ? "another module in it" : first[false],
                mixture->without);
    }
}

static void enter(struct pk_ledger *ledger, struct pk_outcome *outcome)
{
    const struct pk_input *input = &ledger->inputs->list.items[ledger->nentered++];
    const char *path = input->path;
    unsigned flags = outcome->origin.flags;
    const char *conflict = outcome->was_added ? conflict_with(ledger, flags) : NULL;
    if (conflict)
        pk_notef(ledger->listener, PK_NOTE_WARNING, "%s: " PK_SAY_KINDS_CONFLICT " %s", path,
                 conflict);
    else if (outcome->fault && !ledger->keeps_fault)
        pk_notef(ledger->listener, PK_NOTE_WARNING, "%s", outcome->fault->message);
    if (ledger->faults && (conflict || outcome->fault))
        ledger->faults[ledger->nentered - 1] = conflict ? PK_ERR_CONFLICT : outcome->fault->kind;
    ledger->nfaulty += conflict || outcome->fault;
    ledger->ndropped += conflict || (outcome->fault && !outcome->was_added);
    if (ledger->keeps_fault && !ledger->kept_fault) {
        ledger->kept_fault = outcome->fault;
        outcome->fault = NULL;
    }
    if (conflict || !outcome->was_added)
        return;
    if (outcome->saturated)
        pk_notef(ledger->listener, PK_NOTE_REMARK,
                 "%s: " PK_SAY_OVERFLOW ": a count is held at the largest; lower the weights",
                 path);

    ledger->admits[flags] = true;
    ledger->flags |= (uint16_t)flags;
    if (outcome->has_records)
        warn_of_mixtures(ledger, path, outcome);
    else
        pk_evidence_add_empty_input(&ledger->evidence, outcome->origin);
    ledger->evidence.has_heap |= outcome->heap != NULL;
    if ((outcome->heap &&
         !pk_heap_merge_add(ledger->heap, outcome->heap, input, ledger->listener)) ||
        !pk_reservoir_offer(&ledger->reservoir, &outcome->extras.traces) ||
        !add_to_set(&ledger->binary_ids, &outcome->extras.binary_ids) ||
        !add_to_set(&ledger->vtable_names, &outcome->extras.vtable_names))
        ledger->out_of_memory = true;
}

void pk_ledger_post(struct pk_ledger *ledger, size_t input, struct pk_outcome outcome)
{
    struct pk_outcome *held = malloc(sizeof *held);
    if (held)
        *held = outcome;
    else
        pk_outcome_free(&outcome);

    pthread_mutex_lock(&ledger->lock);
    ledger->out_of_memory |= !held;
    ledger->waiting[input] = held;
    for (struct pk_outcome *due; (due = ledger->waiting[ledger->nentered]);) {
        enter(ledger, due);
        pk_outcome_free(due);
        free(due);
    }
    const struct pk_listener *listener = ledger->listener;
    ledger->nposted++;
    if (listener && listener->progress)
        listener->progress(listener->context, ledger->nposted, ledger->inputs->list.count);
    pthread_mutex_unlock(&ledger->lock);
}
