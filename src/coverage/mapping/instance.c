/*
 * A mapping is a run of ULEB128 numbers: the parts, as indexes of the unit's paths; the
 * expressions, as pairs of terms; and the regions of each part. A term has a tag in its low two
 * bits, which says whether the rest is the index of a counter, or of an expression to subtract or
 * to add.
 */
#include "coverage/mapping/instance.h"

#include "coverage/mapping/decisions.h"
#include "io/cursor.h"

enum { TERM_ZERO, TERM_COUNTER, TERM_SUBTRACT, TERM_ADD, TERM_TAG_MASK = 3, TERM_TAG_NBITS = 2 };

/* A region that starts with a zero tag has its kind, or the part that it expands, above these. */
enum { EXPANSION_BIT = 4, KIND_SHIFT = 3 };

enum { MIN_REGION_NBYTES = 5, MAX_NCONDITIONS = INT16_MAX - 1, MAX_REGION_NLINES = 1 << 24 };

#define GAP_BIT (UINT32_C(1) << 31)

/* Sums of sums can double at each step. Nothing this large is a count, so they stop here. */
#define MAX_VALUE ((pk_cov_value)1 << 100)

struct pk_cov_expression {
    pk_cov_value values[2];
    uint32_t terms[2];
    enum { UNSEEN, OPEN, DONE } state;
};

struct reader {
    struct pk_cursor c;
    struct pk_cov_decoder *decoder;
    const struct pk_record *counts;
    struct pk_arena *arena;
    struct pk_cov_instance *instance;
};

void pk_cov_decoder_free(struct pk_cov_decoder *decoder)
{
    free(decoder->expressions.items);
    free(decoder->stack.items);
    free(decoder->mcdc.items);
}

static PK_NEVER_INLINE uint32_t read_long_number(struct pk_cursor *c)
{
    size_t start = c->pos;
    uint64_t number = pk_cursor_uleb(c, "a function's mapping");
    if (number > UINT32_MAX)
        pk_cursor_malformed(c, start, "%" PRIu64 " does not fit in 32 bits", number);
    return c->err ? 0 : (uint32_t)number;
}

/* Most take one byte. After a failure this gives anything, but stays within the mapping. */
PK_ALWAYS_INLINE static inline uint32_t read_number(struct pk_cursor *c)
{
    if (c->pos < c->end && c->file->data[c->pos] < 0x80)
        return c->file->data[c->pos++];
    return read_long_number(c);
}

static uint32_t read_count(struct pk_cursor *c, size_t item_nbytes, const char *items)
{
    size_t start = c->pos;
    uint32_t count = read_number(c);
    if ((uint64_t)count * item_nbytes > c->end - c->pos)
        pk_cursor_malformed(c, start, "%" PRIu32 " %s do not fit in the mapping", count, items);
    return c->err ? 0 : count;
}

static bool is_expression(uint32_t term)
{
    return (term & TERM_TAG_MASK) >= TERM_SUBTRACT;
}

static inline uint32_t checked_term(struct reader *r, uint32_t term)
{
    if (!is_expression(term) || term >> TERM_TAG_NBITS < r->decoder->expressions.count)
        return term;
    pk_cursor_malformed(&r->c, r->c.pos,
                        "counter expression is invalid: there is no number %" PRIu32,
                        term >> TERM_TAG_NBITS);
    return TERM_ZERO;
}

/* Any expression that it names must be evaluated. */
static pk_cov_value value_of(struct reader *r, uint32_t term)
{
    uint32_t index = term >> TERM_TAG_NBITS;
    if (is_expression(term)) {
        const pk_cov_value *values = r->decoder->expressions.items[index].values;
        pk_cov_value value =
            (term & TERM_TAG_MASK) == TERM_ADD ? values[0] + values[1] : values[0] - values[1];
        return PK_MAX(PK_MIN(value, MAX_VALUE), -MAX_VALUE);
    }
    if ((term & TERM_TAG_MASK) == TERM_ZERO)
        return 0;
    if (index < r->counts->ncounts)
        return r->counts->counts[index];
    r->instance->lacks_counters = true;
    return 0;
}

/* Depth first and each only once, since a long chain would overflow the stack or be quadratic. */
static void evaluate(struct reader *r, uint32_t root)
{
    struct pk_cov_expression *all = r->decoder->expressions.items;
    uint32_t *stack = r->decoder->stack.items;
    size_t depth = 0;
    stack[depth++] = root;
    while (depth) {
        struct pk_cov_expression *top = &all[stack[depth - 1]];
        top->state = OPEN;
        uint32_t waited = TERM_ZERO;
        for (size_t i = 0; i < 2; i++)
            if (is_expression(top->terms[i]) && all[top->terms[i] >> TERM_TAG_NBITS].state != DONE)
                waited = top->terms[i];
        if (waited == TERM_ZERO) {
            top->values[0] = value_of(r, top->terms[0]);
            top->values[1] = value_of(r, top->terms[1]);
            top->state = DONE;
            depth--;
        } else if (all[waited >> TERM_TAG_NBITS].state == OPEN) {
            pk_cursor_malformed(&r->c, r->c.pos, "a counter expression contains itself");
            return;
        } else {
            stack[depth++] = waited >> TERM_TAG_NBITS;
        }
    }
}

static uint64_t count_of(struct reader *r, uint32_t term)
{
    if (is_expression(term) &&
        r->decoder->expressions.items[term >> TERM_TAG_NBITS].state != DONE && !r->c.err)
        evaluate(r, term >> TERM_TAG_NBITS);
    pk_cov_value value = r->c.err ? 0 : value_of(r, term);
    r->instance->has_negative_count |= value < 0;
    if (value <= 0)
        return 0;
    return r->decoder->is_single_byte ? 1 : (uint64_t)PK_MIN(value, (pk_cov_value)UINT64_MAX);
}

static inline void set_count(struct reader *r, struct pk_cov_region *region, size_t side,
                             uint32_t term)
{
    term = checked_term(r, term);
    region->is_folded[side] = (term & TERM_TAG_MASK) == TERM_ZERO;
    r->instance->has_counters |= !region->is_folded[side];
    if (r->counts)
        region->counts[side] = count_of(r, term);
}

static void read_expressions(struct reader *r)
{
    struct pk_cov_decoder *decoder = r->decoder;
    uint32_t count = read_count(&r->c, 2, "expressions");
    decoder->expressions.count = 0;
    if (!pk_cursor_allocated(&r->c, PK_VEC_RESERVE(&decoder->expressions, count) &&
                                        PK_VEC_RESERVE(&decoder->stack, count)))
        return;
    decoder->expressions.count = count;
    for (uint32_t i = 0; i < count; i++) {
        struct pk_cov_expression *expression = &decoder->expressions.items[i];
        expression->terms[0] = checked_term(r, read_number(&r->c));
        expression->terms[1] = checked_term(r, read_number(&r->c));
        expression->state = UNSEEN;
    }
}

/* Stored from 1, so that 0 can mean none. */
static int32_t read_condition_id(struct pk_cursor *c)
{
    uint32_t id = read_number(c);
    if (id <= MAX_NCONDITIONS)
        return (int32_t)id - 1;
    pk_cursor_malformed(c, c->pos, "a condition has the number %" PRIu32, id);
    return -1;
}

/* Reads what a region without a plain counter has before its range. */
static void read_kind(struct reader *r, uint32_t head, struct pk_cov_region *region,
                      struct pk_cov_mcdc_region *mcdc)
{
    struct pk_cursor *c = &r->c;
    uint32_t kind = head >> KIND_SHIFT;
    if (head & EXPANSION_BIT) {
        region->expanded_part = kind;
        if (kind >= r->instance->nparts)
            pk_cursor_malformed(c, c->pos, "ExpandedFileID is invalid: %" PRIu32, kind);
        kind = PK_COV_EXPANSION;
    } else if (kind == PK_COV_BRANCH || kind == PK_COV_CONDITION) {
        set_count(r, region, PK_IF_TRUE, read_number(c));
        set_count(r, region, PK_IF_FALSE, read_number(c));
    } else if (kind == PK_COV_DECISION) {
        *mcdc = (struct pk_cov_mcdc_region){.is_decision = true, .bitmap_index = read_number(c)};
        mcdc->nconditions = read_number(c);
    } else if (kind != PK_COV_CODE && kind != PK_COV_SKIPPED) {
        pk_cursor_malformed(c, c->pos, "region kind is incorrect: %" PRIu32, kind);
    }
    if (kind == PK_COV_CONDITION) {
        *mcdc = (struct pk_cov_mcdc_region){.id = read_condition_id(c)};
        mcdc->next[PK_COV_TRUE] = read_condition_id(c);
        mcdc->next[PK_COV_FALSE] = read_condition_id(c);
        mcdc->is_folded = region->is_folded[PK_IF_TRUE] || region->is_folded[PK_IF_FALSE];
    }
    region->kind = (uint8_t)kind;
}

/* Each region's line is given from that of the one before. */
static inline void read_range(struct pk_cursor *c, uint32_t *line, struct pk_cov_region *region)
{
    size_t start = c->pos;
    *line += read_number(c);
    uint32_t column = read_number(c);
    uint32_t nlines = read_number(c);
    uint32_t end_column = read_number(c);
    if (end_column & GAP_BIT) {
        region->kind = PK_COV_GAP;
        end_column &= ~GAP_BIT;
    }
    if (!column && !end_column) { /* whole lines */
        column = 1;
        end_column = UINT32_MAX;
    }
    region->start = pk_position_of(*line, column);
    region->end = pk_position_of(*line + nlines, end_column);
    if (region->start > region->end)
        pk_cursor_malformed(c, start, "counter mapping region locations are incorrect");
    if (nlines >= MAX_REGION_NLINES)
        pk_cursor_malformed(c, start, "a region has %" PRIu32 " lines, past the limit of 2^24",
                            nlines);
}

static void note_mcdc(struct reader *r, const struct pk_cov_region *region,
                      struct pk_cov_mcdc_region *mcdc)
{
    mcdc->start = region->start;
    mcdc->end = region->end;
    mcdc->part = region->part;
    pk_cursor_allocated(&r->c, PK_VEC_PUSH(&r->decoder->mcdc, *mcdc));
}

/*
 * One block holds the regions from its front and the branches from its back. Returns the first of
 * either, whose count an expansion of this part takes; NULL if there is none, or it is a decision.
 */
static const struct pk_cov_region *read_part(struct reader *r, uint32_t index)
{
    struct pk_cursor *c = &r->c;
    struct pk_cov_part *part = &r->instance->parts[index];
    uint32_t count = read_count(c, MIN_REGION_NBYTES, "regions");
    struct pk_cov_region *block = pk_arena_array(r->arena, count, sizeof *block);
    if (!pk_cursor_allocated(c, block != NULL))
        return NULL;
    struct pk_cov_region *front = block;
    struct pk_cov_region *back = block + count;
    uint8_t first_kind = PK_COV_DECISION;
    for (uint32_t i = 0, line = 0; i < count && !c->err; i++) {
        struct pk_cov_mcdc_region mcdc;
        *front = (struct pk_cov_region){.part = index, .is_folded = {true, true}};
        uint32_t head = read_number(c);
        if (head & TERM_TAG_MASK)
            set_count(r, front, 0, head);
        else
            read_kind(r, head, front, &mcdc);
        read_range(c, &line, front);
        first_kind = i ? first_kind : front->kind;
        if (front->kind < PK_COV_BRANCH) {
            front++;
            continue;
        }
        if (front->kind != PK_COV_BRANCH && !c->err)
            note_mcdc(r, front, &mcdc);
        if (front->kind != PK_COV_DECISION)
            *--back = *front;
    }
    part->regions = block;
    part->nregions = (uint32_t)(front - block);
    part->branches = back;
    part->nbranches = (uint32_t)(block + count - back);
    r->instance->nregions += count;
    for (uint32_t i = 0; i < part->nbranches / 2; i++) {
        struct pk_cov_region swapped = back[i];
        back[i] = back[part->nbranches - 1 - i];
        back[part->nbranches - 1 - i] = swapped;
    }
    if (first_kind == PK_COV_DECISION)
        return NULL;
    return first_kind < PK_COV_BRANCH ? block : back;
}

struct tree {
    const struct pk_cov_region **heads; /* by part, from read_part() */
    uint32_t *preorder;
    uint32_t nvisited;
};

/* Ranks the parts below one, and gives each expansion the count at the start of what it expands. */
static void visit_part(struct reader *r, struct tree *tree, uint32_t index, unsigned depth)
{
    struct pk_cov_part *parts = r->instance->parts;
    struct pk_cov_part *part = &parts[index];
    if (depth > PK_MAX_EXPANSION_DEPTH)
        pk_cursor_malformed(&r->c, 0, "expansions are nested more than %d deep",
                            PK_MAX_EXPANSION_DEPTH);
    part->rank = tree->nvisited++;
    tree->preorder[part->rank] = index;
    for (uint32_t i = 0; i < part->nregions && !r->c.err; i++)
        if (part->regions[i].kind == PK_COV_EXPANSION)
            visit_part(r, tree, part->regions[i].expanded_part, depth + 1);
    part->nbelow = tree->nvisited - part->rank - 1;
    if (part->site && tree->heads[index])
        part->site->counts[0] = tree->heads[index]->counts[0];
}

static void link_parts(struct reader *r, struct tree *tree)
{
    struct pk_cov_instance *instance = r->instance;
    struct pk_cov_part *parts = instance->parts;
    for (struct pk_cov_part *part = parts; part < parts + instance->nparts; part++) {
        for (struct pk_cov_region *site = part->regions; site < part->regions + part->nregions;
             site++) {
            if (site->kind != PK_COV_EXPANSION)
                continue;
            if (parts[site->expanded_part].site)
                pk_cursor_malformed(&r->c, 0, "file %" PRIu32 " of a function is expanded twice",
                                    site->expanded_part);
            parts[site->expanded_part].site = site;
        }
    }
    for (uint32_t i = 0; i < instance->nparts && !r->c.err; i++)
        if (!parts[i].site)
            visit_part(r, tree, i, 0);
    if (tree->nvisited != instance->nparts)
        pk_cursor_malformed(&r->c, 0, "a function's expansions form a cycle");
    instance->preorder = tree->preorder;
}

/* Rust has functions with branches and no other region. */
static void find_start(struct pk_cov_instance *instance)
{
    instance->body = instance->nparts ? instance->preorder[0] : 0;
    for (uint32_t i = 0; i < instance->nparts && !instance->first; i++)
        if (instance->parts[i].nregions)
            instance->first = instance->parts[i].regions;
    instance->count = instance->first ? instance->first->counts[0] : 0;
    for (uint32_t i = 0; i < instance->nparts && !instance->first; i++) {
        if (!instance->parts[i].nbranches)
            continue;
        instance->first = instance->parts[i].branches;
        instance->count = pk_saturating_sum(instance->first->counts[0], instance->first->counts[1]);
    }
}

static void read_mapping(struct reader *r, const struct pk_cov_unit *unit)
{
    struct pk_cursor *c = &r->c;
    struct pk_cov_instance *instance = r->instance;
    uint32_t nparts = instance->nparts = read_count(c, 2, "files");
    instance->parts = pk_arena_array(r->arena, nparts, sizeof *instance->parts);
    struct tree tree = {.heads = pk_arena_array(r->arena, nparts, sizeof *tree.heads),
                        .preorder = pk_arena_array(r->arena, nparts, sizeof *tree.preorder)};
    if (!pk_cursor_allocated(c, instance->parts && tree.heads && tree.preorder))
        return;
    for (uint32_t i = 0; i < nparts; i++) {
        uint32_t path = read_number(c);
        if (path >= unit->npaths) {
            pk_cursor_malformed(c, c->pos, "a function names file %" PRIu32 " of %zu", path,
                                unit->npaths);
            return;
        }
        instance->parts[i] = (struct pk_cov_part){.path = unit->paths[path]};
    }
    read_expressions(r);
    for (uint32_t i = 0; i < nparts && !c->err; i++)
        tree.heads[i] = read_part(r, i);
    if (!c->err)
        link_parts(r, &tree);
    if (!c->err)
        find_start(instance);
}

static struct pk_file file_of(const struct pk_cov_record *record)
{
    return (struct pk_file){.path = record->binary,
                            .data = (const uint8_t *)record->mapping.data,
                            .size = record->mapping.length,
                            .origin = record->offset};
}

struct pk_error *pk_cov_decode(struct pk_cov_decoder *decoder, const struct pk_cov_record *record,
                               const struct pk_record *counts, struct pk_arena *arena,
                               struct pk_cov_instance *instance)
{
    const struct pk_file file = file_of(record);
    struct reader r = {.c = pk_cursor_of(&file, PK_SAY_BAD_MAPPING, "truncated coverage data"),
                       .decoder = decoder,
                       .counts = counts,
                       .arena = arena,
                       .instance = instance};
    *instance = (struct pk_cov_instance){0};
    decoder->mcdc.count = 0;
    read_mapping(&r, record->unit);
    if (!r.c.err && decoder->mcdc.count)
        pk_cursor_allocated(&r.c, pk_cov_find_decisions(decoder, counts, arena, instance));
    return r.c.err;
}

const struct pk_name *pk_cov_first_path(const struct pk_cov_record *record)
{
    const struct pk_file file = file_of(record);
    struct pk_cursor c = pk_cursor_of(&file, "", "");
    read_number(&c); /* the number of parts */
    return record->unit->paths[read_number(&c)];
}

bool pk_cov_is_dummy(const struct pk_cov_record *record)
{
    if (record->hash)
        return false;
    const struct pk_file file = file_of(record);
    struct pk_cursor c = pk_cursor_of(&file, "", "");
    uint32_t nparts = read_number(&c);
    read_number(&c); /* its path */
    uint32_t nexpressions = read_number(&c);
    uint32_t nregions = read_number(&c);
    uint32_t tag = read_number(&c) & TERM_TAG_MASK;
    pk_error_free(c.err); /* decoding will report it */
    return nparts == 1 && !nexpressions && nregions == 1 && tag == TERM_ZERO;
}
