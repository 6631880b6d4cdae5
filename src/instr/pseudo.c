#include "instr/pseudo.h"

enum { FIRST_VERSION_WITH_HOT = 7, FIRST_VERSION_WITH_WARM = 9 };

enum pk_pseudo_form pk_pseudo_form_of(unsigned flags, unsigned indexed_version)
{
    if (!(flags & PK_FLAG_IR) || indexed_version < FIRST_VERSION_WITH_HOT)
        return PK_NO_PSEUDO_COUNTS;
    return indexed_version < FIRST_VERSION_WITH_WARM ? PK_HOT_IN_EVERY_COUNTER
                                                     : PK_IN_FIRST_COUNTER;
}

unsigned pk_version_for_pseudo_counts(const struct pk_instr_profile *profile)
{
    unsigned version = 0;
    for (size_t i = 0; profile->origin.flags & PK_FLAG_IR && i < profile->records.count; i++) {
        const struct pk_record *record = &profile->records.items[i];
        if (!pk_record_is_pseudo(record))
            continue;
        version = FIRST_VERSION_WITH_HOT;
        for (size_t j = 0; j < record->ncounts; j++)
            if (record->counts[j] != PK_PSEUDO_HOT)
                return FIRST_VERSION_WITH_WARM;
    }
    return version;
}

bool pk_set_pseudo_count(struct pk_record *record, enum pk_pseudo_form form, bool is_hot)
{
    if (form == PK_NO_PSEUDO_COUNTS || (form == PK_HOT_IN_EVERY_COUNTER && !is_hot))
        return false;
    for (size_t i = 0; i < (form == PK_IN_FIRST_COUNTER ? 1 : record->ncounts); i++)
        record->counts[i] = is_hot ? PK_PSEUDO_HOT : PK_PSEUDO_WARM;
    return true;
}

void pk_convert_pseudo_counts(struct pk_instr_profile *profile, enum pk_pseudo_form form,
                              const struct pk_listener *listener)
{
    if (form == PK_IN_FIRST_COUNTER)
        return;
    const struct pk_name *example = NULL;
    size_t count = profile->records.count;
    for (size_t i = 0; i < count; i++) {
        struct pk_record *record = &profile->records.items[i];
        if (pk_record_is_pseudo(record) &&
            !pk_set_pseudo_count(record, form, record->counts[0] == PK_PSEUDO_HOT)) {
            example = record->name;
            record->ncounts = 0;
        }
    }
    if (!example)
        return;
    pk_instr_remove_emptied(profile);
    pk_notef(listener, PK_NOTE_WARNING,
             "dropped the pseudo counts of %zu of the functions, such as %s: %s would take "
             "them for huge counts",
             count - profile->records.count, example->text,
             profile->origin.flags & PK_FLAG_IR ? "the chosen release"
                                                : "in a front-end profile, clang");
}
