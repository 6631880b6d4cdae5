#include "instr/merge/ledger.h"

#include "instr/wording.h"

bool pk_ledger_init(struct pk_ledger *ledger, const struct pk_inputs *inputs,
                    const struct pk_instr_merge_options *options)
{
    *ledger = (struct pk_ledger){.inputs = inputs, .options = options};
    ledger->reservoir.capacity = options->max_ntraces;
    ledger->reservoir.max_trace_length = options->max_trace_length;
    pk_mutex_init(&ledger->lock);
    ledger->waiting = calloc(inputs->list.count + 1, sizeof(void *));
    return ledger->waiting != NULL;
}

void pk_outcome_free(struct pk_outcome *outcome)
{
    if (!outcome)
        return;
    pk_error_free(outcome->fault);
    pk_extras_free(&outcome->extras);
    pk_heap_free(&outcome->heap);
    free(outcome);
}

void pk_outcome_take(struct pk_outcome *outcome, struct pk_instr_profile *profile,
                     const struct pk_ledger *ledger)
{
    if (!ledger->options->target.keeps_vtable_names)
        profile->extras.vtable_names.count = 0;
    outcome->was_added = true;
    outcome->origin = profile->origin;
    outcome->extras = profile->extras;
    profile->extras = (struct pk_extras){0};
}

static void free_set(struct pk_name_set *set)
{
    pk_map_free(&set->members);
    pk_arena_free(&set->arena);
}

void pk_ledger_free(struct pk_ledger *ledger)
{
    for (size_t i = ledger->nentered; ledger->waiting && i < ledger->inputs->list.count; i++)
        pk_outcome_free(ledger->waiting[i]);
    free(ledger->waiting);
    pk_error_free(ledger->kept_fault);
    pk_traces_free(&ledger->reservoir.kept);
    free_set(&ledger->binary_ids);
    free_set(&ledger->vtable_names);
    pk_mutex_free(&ledger->lock);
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

bool pk_ledger_finish(struct pk_ledger *ledger, struct pk_instr_profile *sum)
{
    sum->origin.encoding = PK_ENCODING_SUM;
    sum->origin.flags = pk_flags_of_sum(ledger->flags);
    sum->evidence = pk_arena_copy(&sum->arena, &ledger->evidence, 1, sizeof *sum->evidence);
    sum->extras.traces = ledger->reservoir.kept;
    ledger->reservoir.kept = (struct pk_traces){0};
    return sum->evidence && list_set(&ledger->binary_ids, false, &sum->extras.binary_ids) &&
           list_set(&ledger->vtable_names, true, &sum->extras.vtable_names);
}

/*
 * The first input with records decides what counts mean, and a later one that differs is refused.
 * A thread has added its counts by now, but they need not be taken back: totals are kept apart by
 * their flags, and resolve.c uses only those whose flags were admitted.
 */
static struct pk_error *check_meaning(const struct pk_ledger *ledger, const char *path,
                                      unsigned flags)
{
    if (!ledger->first_with_records)
        return NULL;
    struct pk_unlikeness unlike = pk_compare_meanings(flags, ledger->flags.with_records);
    if (!unlike.ours)
        return NULL;
    bool is_sentence = unlike.wording[strlen(unlike.wording) - 1] == '.';
    return pk_error_of(PK_ERR_CONFLICT, PK_CODE_UNLIKE_COUNTS,
                       "%s: %s%s has %s counts, but %s has %s counts; merge them apart", path,
                       unlike.wording, is_sentence ? " It" : ": it", unlike.ours,
                       ledger->first_with_records, unlike.theirs);
}

static void enter_fault(struct pk_ledger *ledger, size_t index, struct pk_outcome *outcome)
{
    const struct pk_instr_merge_options *options = ledger->options;
    const struct pk_input *input = &ledger->inputs->list.items[index];
    ledger->nfaulty++;
    if (options->faults) {
        options->faults[index] = outcome->fault;
        outcome->fault = NULL;
        return;
    }
    if (ledger->kept_fault)
        return;
    if (options->failure_mode == PK_FAIL_WITH_THE_FAULT ||
        pk_input_stops_merge(input, outcome->fault)) {
        ledger->kept_fault = outcome->fault;
        outcome->fault = NULL;
    } else {
        pk_note_error(options->listener, input->path, outcome->fault);
    }
}

/* The evidence in a file's records is taken later, from their totals. */
static void add_evidence(struct pk_evidence *evidence, const struct pk_input *input,
                         const struct pk_outcome *outcome)
{
    if (input->open.counters) {
        pk_evidence_add_sum(evidence, input->open.counters->evidence);
        return;
    }
    if (!outcome->has_records)
        pk_evidence_add_empty_input(evidence, outcome->origin);
    if (outcome->has_heap)
        pk_evidence_add_heap(evidence, outcome->origin, &outcome->heap);
}

static void enter(struct pk_ledger *ledger, struct pk_outcome *outcome)
{
    size_t index = ledger->nentered++;
    const struct pk_input *input = &ledger->inputs->list.items[index];
    const struct pk_listener *listener = ledger->options->listener;
    const char *path = input->path;
    uint16_t flags = outcome->origin.flags;
    if (outcome->refuses_weight && !ledger->kept_fault)
        outcome->fault = pk_inputs_refuse_fraction(ledger->inputs, path, PK_WHY_NO_FRACTIONS);
    if (outcome->was_added && outcome->has_records)
        outcome->fault = check_meaning(ledger, path, flags);
    if (outcome->fault) {
        enter_fault(ledger, index, outcome);
        return;
    }
    if (!outcome->was_added)
        return;
    if (outcome->saturated)
        pk_note_about(listener, PK_NOTE_REMARK, PK_CODE_OVERFLOW, path,
                      PK_SAY_OVERFLOW ": a count is held at the largest; lower the weights");

    pk_flag_sum_add(&ledger->flags, flags, outcome->has_records);
    ledger->admits[flags] |= outcome->has_records;
    if (outcome->has_records && !ledger->first_with_records)
        ledger->first_with_records = path;
    add_evidence(&ledger->evidence, input, outcome);
    if (outcome->has_heap &&
        !pk_heap_merge_add(ledger->options->heap, &outcome->heap, input, listener))
        ledger->out_of_memory = true;
    if (!pk_reservoir_offer(&ledger->reservoir, &outcome->extras.traces) ||
        !add_to_set(&ledger->binary_ids, &outcome->extras.binary_ids) ||
        !add_to_set(&ledger->vtable_names, &outcome->extras.vtable_names))
        ledger->out_of_memory = true;
}

void pk_ledger_show_progress(struct pk_ledger *ledger, size_t ndone)
{
    const struct pk_listener *listener = ledger->options->listener;
    if (ndone <= ledger->nshown || !listener || !listener->progress)
        return;
    ledger->nshown = ndone;
    listener->progress(listener->context, ndone, ledger->inputs->list.count);
}

void pk_ledger_post(struct pk_ledger *ledger, size_t input, struct pk_outcome *outcome)
{
    pk_mutex_lock(&ledger->lock);
    ledger->waiting[input] = outcome;
    for (struct pk_outcome *due; (due = ledger->waiting[ledger->nentered]);) {
        enter(ledger, due);
        pk_outcome_free(due);
    }
    pk_ledger_show_progress(ledger, ++ledger->nposted);
    pk_mutex_unlock(&ledger->lock);
}
