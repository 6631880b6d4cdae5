#include "view/coverage/rows.h"

#include "coverage/count/tallies.h"
#include "coverage/mapping/sorting.h"

struct notes {
    struct pk_row_note *items;
    size_t count;
};

const struct pk_source_text *pk_pen_source(struct pk_pen *pen, const struct pk_cov_file *file)
{
    const struct pk_source_text *source = pk_source_text_of(&pen->sources, file);
    pen->counter->out_of_memory |= !source;
    if (!source || !source->fault)
        return source;
    if (atomic_load(&pen->unread[file->rank]))
        return NULL;
    struct pk_error *none = NULL;
    struct pk_error *copy = pk_error_from(source->fault, "%s", source->fault->message);
    if (!atomic_compare_exchange_strong(&pen->unread[file->rank], &none, copy))
        pk_error_free(copy);
    return NULL;
}

static void note_expansions(struct pk_pen *pen, const struct pk_cov_listing *listing,
                            struct notes *notes)
{
    for (size_t i = 0; pen->style->has_expansions && i < listing->nexpansions; i++) {
        const struct pk_cov_member *member = listing->expansions[i].member;
        const struct pk_cov_region *site = listing->expansions[i].site;
        if (member->instance.parts[site->expanded_part].nregions &&
            pk_pen_source(pen, member->function->files[site->expanded_part]))
            notes->items[notes->count++] = (struct pk_row_note){.line = pk_line_at(site->start),
                                                                .kind = PK_EXPANSION_NOTE,
                                                                .starts_block = true,
                                                                .member = member,
                                                                .region = site};
    }
}

static uint32_t last_line_of(const struct pk_cov_instance *instance)
{
    const struct pk_cov_part *part = &instance->parts[instance->first->part];
    uint32_t line = 0;
    for (uint32_t i = 0; i < part->nregions; i++)
        line = PK_MAX(line, pk_line_at(part->regions[i].end));
    return line;
}

static void note_instances(const struct pk_cov_group *group, struct notes *notes)
{
    for (size_t i = 0; group->is_counted && group->nmembers > 1 && i < group->nmembers; i++)
        notes->items[notes->count++] =
            (struct pk_row_note){.line = last_line_of(&group->members[i]->instance),
                                 .kind = PK_INSTANCE_NOTE,
                                 .starts_block = true,
                                 .member = group->members[i]};
}

static void add_to_block(struct notes *notes, struct pk_row_note note)
{
    const struct pk_row_note *last = notes->count ? &notes->items[notes->count - 1] : NULL;
    note.starts_block = !last || last->kind != note.kind || last->line != note.line;
    notes->items[notes->count++] = note;
}

/* Where neither side ran, the line's own count says so. */
static bool is_half_missed(const struct pk_cov_region *branch)
{
    bool is_missed = false;
    for (size_t side = 0; side < PK_NSIDES; side++)
        is_missed |= !branch->is_folded[side] && !branch->counts[side];
    return is_missed && (branch->counts[PK_IF_TRUE] || branch->counts[PK_IF_FALSE]);
}

static bool shows_branch(const struct pk_pen *pen, const struct pk_cov_region *branch)
{
    return !pen->style->has_only_missed_branches || is_half_missed(branch);
}

static bool shows_decision(const struct pk_pen *pen, const struct pk_cov_decision *decision)
{
    return !pen->style->has_only_missed_decisions ||
           (decision->nvectors && pk_tally_missed(pk_cov_tally_decision(decision)));
}

static bool note_is_before(const void *first, const void *second)
{
    const struct pk_row_note *a = first;
    const struct pk_row_note *b = second;
    if (a->line != b->line)
        return a->line < b->line;
    if (a->kind != b->kind)
        return a->kind < b->kind;
    return a->kind == PK_EXPANSION_NOTE && a->region->start < b->region->start;
}

/* file is NULL unless its instances are to be shown. */
static struct pk_rows rows_of(struct pk_pen *pen, const struct pk_cov_listing *listing,
                              const struct pk_counted_file *file)
{
    const struct pk_cov_style *style = pen->style;
    size_t room = listing->nexpansions + listing->nbranches + listing->ndecisions +
                  (file ? file->nmembers : 0);
    struct notes notes = {.items = pk_cov_allocate(pen->counter, &room, sizeof *notes.items)};
    const struct pk_source_text *source = pk_pen_source(pen, listing->file);
    if (!notes.items || !source)
        return (struct pk_rows){.number = 1};
    note_expansions(pen, listing, &notes);
    for (size_t i = 0; file && i < file->ngroups; i++)
        note_instances(&file->groups[i], &notes);
    for (size_t i = 0; style->branches && i < listing->nbranches; i++)
        if (shows_branch(pen, &listing->branches[i]))
            add_to_block(&notes,
                         (struct pk_row_note){.line = pk_line_at(listing->branches[i].start),
                                              .kind = PK_BRANCH_NOTE,
                                              .region = &listing->branches[i]});
    for (size_t i = 0; style->has_decisions && i < listing->ndecisions; i++)
        if (shows_decision(pen, &listing->decisions[i]))
            add_to_block(&notes, (struct pk_row_note){.line = pk_line_at(listing->decisions[i].end),
                                                      .kind = PK_DECISION_NOTE,
                                                      .decision = &listing->decisions[i]});
    pen->counter->out_of_memory |=
        !pk_sort_stably(notes.items, notes.count, sizeof *notes.items, note_is_before);
    return (struct pk_rows){.segments = listing->segments,
                            .source = source,
                            .notes = notes.items,
                            .nnotes = notes.count,
                            .number = 1,
                            .last = source->nlines};
}

struct pk_rows pk_rows_of_file(struct pk_pen *pen, const struct pk_counted_file *file)
{
    struct pk_rows rows = rows_of(pen, &file->listing, pen->style->has_instances ? file : NULL);
    rows.excerpt = pen->excerpt;
    return rows;
}

struct pk_rows pk_rows_of_part(struct pk_pen *pen, const struct pk_cov_member *member,
                               uint32_t part)
{
    const struct pk_cov_listing listing = pk_cov_list_part(pen->counter, member, part);
    const struct pk_cov_segments segments = listing.segments;
    if (!segments.count)
        return (struct pk_rows){.number = 1};
    struct pk_rows rows = rows_of(pen, &listing, NULL);
    /* A mask may start the first line at the end of the one before. */
    rows.number =
        pk_line_at(segments.items->start) + (pk_column_at(segments.items->start) == UINT32_MAX);
    rows.number = PK_MAX(rows.number, 1);
    rows.last = PK_MIN(rows.last, pk_line_at(segments.items[segments.count - 1].start));
    return rows;
}

/* Moves to the next line that is in the excerpt or near it. */
static void skip_to_excerpt(const struct pk_pen *pen, struct pk_rows *rows)
{
    size_t context = pen->ncontext_lines;
    const struct pk_line_range *range =
        pk_line_set_from(rows->excerpt, (uint32_t)(rows->number - PK_MIN(rows->number, context)));
    if (range)
        rows->number = PK_MAX(rows->number, range->first - PK_MIN(range->first, context));
    else
        rows->number = rows->last + 1;
}

bool pk_next_row(struct pk_pen *pen, struct pk_rows *rows, struct pk_listing_row *row)
{
    size_t expected = rows->number;
    if (rows->excerpt)
        skip_to_excerpt(pen, rows);
    if (rows->number > rows->last)
        return false;
    if (pen->piece)
        pk_piece_spill(pen->piece);
    uint32_t number = (uint32_t)rows->number++;
    /* Even the first line can have code before it, after "#line 0". */
    while (rows->next_segment < rows->segments.count &&
           pk_line_at(rows->segments.items[rows->next_segment].start) < number)
        rows->next_segment++;
    *row = (struct pk_listing_row){
        .number = number,
        .text = pk_text_of_line(rows->source, number),
        .line = pk_cov_take_line(rows->segments, &rows->next_segment, number),
        .is_in_excerpt = rows->excerpt && pk_line_set_has(rows->excerpt, number),
        .follows_gap = number > expected && expected > 1};
    for (; rows->nnotes && rows->notes->line <= number; rows->notes++, rows->nnotes--)
        if (rows->notes->line == number && !row->nnotes++)
            row->notes = rows->notes;
    return true;
}
