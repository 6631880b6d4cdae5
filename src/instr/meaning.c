#include "instr/meaning.h"

#include "instr/wording.h"

static const struct {
    unsigned flag;
    bool is_ir_only;
    const char *with, *without, *wording;
} meanings[] = {
    {PK_FLAG_IR, false, "IR", "front-end", PK_SAY_KINDS_CONFLICT},
    {PK_FLAG_SINGLE_BYTE, false, "single-byte", "full", PK_SAY_UNLIKE_COUNTS},
    {PK_FLAG_ENTRY_ONLY, true, "entry-only", "block", PK_SAY_UNLIKE_COUNTS},
    {PK_FLAG_ENTRY_FIRST, true, "entry-first", "non-entry-first", PK_SAY_UNLIKE_COUNTS},
    {PK_FLAG_LOOP_ENTRIES, true, "loop-entry", "non-loop-entry", PK_SAY_UNLIKE_COUNTS},
};

struct pk_unlikeness pk_compare_meanings(unsigned ours, unsigned theirs)
{
    for (size_t i = 0; i < PK_COUNT_OF(meanings); i++) {
        if (!((ours ^ theirs) & meanings[i].flag) ||
            (meanings[i].is_ir_only && !(ours & PK_FLAG_IR)))
            continue;
        bool has_flag = ours & meanings[i].flag;
        return (struct pk_unlikeness){
            .ours = has_flag ? meanings[i].with : meanings[i].without,
            .theirs = has_flag ? meanings[i].without : meanings[i].with,
            .wording = meanings[i].wording,
            .ours_has_flag = has_flag,
        };
    }
    return (struct pk_unlikeness){0};
}

uint16_t pk_flags_of_sum(struct pk_flag_sum sum)
{
    unsigned harmless = PK_FLAG_MEMPROF | PK_FLAG_TEMPORAL;
    if (sum.with_records & PK_FLAG_IR)
        harmless |= PK_FLAG_CONTEXT_SENSITIVE;
    if (!sum.has_records)
        return sum.without_records;
    return (uint16_t)(sum.with_records | (sum.without_records & harmless));
}
