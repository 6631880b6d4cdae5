#include "object/dwarf/line_table.h"

#include <dwarf.h>

/*
 * A line table is a program for this machine. Opcodes change its address, line and so on, and some
 * then emit them as a row. A row holds up to the next one's address, and a sequence of rows covers
 * one stretch of code. Most opcodes are special: one byte that advances both address and line, and
 * emits a row.
 */
struct machine {
    uint8_t address_step, line_range, first_special;
    int8_t line_base;
    const uint8_t *noperands; /* of each standard opcode, from 1 */

    uint64_t address;
    uint32_t line, discriminator, column, file;
    struct pk_line_row row; /* the last one, whose end is not known yet */
    bool is_in_sequence, is_discarded;

    uint64_t lowest_address;
    void (*visit)(void *context, const struct pk_line_row *row);
    void *context;
};

static void read_header(struct pk_cursor *c, struct machine *m)
{
    const char *field = "a line table's header";
    uint8_t offset_nbytes;
    size_t start = c->pos;
    pk_dwarf_enter(c, &offset_nbytes);
    uint16_t version = pk_cursor_u16(c, field);
    pk_cursor_take(c, version >= 5, 2, field); /* the sizes of addresses and segments */
    size_t table_end = pk_cursor_enter(c, pk_cursor_sized(c, offset_nbytes, field), field);
    m->address_step = pk_cursor_u8(c, field);
    pk_cursor_take(c, version >= 4 ? 2 : 1, 1, field); /* of use to debuggers only */
    m->line_base = (int8_t)pk_cursor_u8(c, field);
    m->line_range = pk_cursor_u8(c, field);
    m->first_special = pk_cursor_u8(c, field);
    if (version < 2 || version > PK_NEWEST_DWARF || !m->line_range || !m->first_special)
        pk_cursor_malformed(c, start, "a line table of version %u has an impossible header",
                            version);
    m->noperands = pk_cursor_take(c, m->first_special - 1U, 1, field);
    pk_cursor_leave(c, table_end);
}

/* Ends the last row here, and visits it unless it is empty or the linker discarded its sequence. */
static void start_row(struct machine *m)
{
    uint32_t opening_line =
        m->is_in_sequence && m->address == m->row.start ? m->row.opening_line : m->line;
    if (!m->is_in_sequence) {
        m->is_discarded = m->address < m->lowest_address || m->address >= UINT64_MAX - 1;
    } else if (!m->is_discarded && m->address > m->row.start) {
        m->row.end = m->address;
        m->visit(m->context, &m->row);
    }
    m->row = (struct pk_line_row){.start = m->address,
                                  .line = m->line,
                                  .discriminator = m->discriminator,
                                  .column = m->column,
                                  .file = m->file,
                                  .opening_line = opening_line};
    m->is_in_sequence = true;
    m->discriminator = 0;
}

static void run_extended(struct pk_cursor *c, struct machine *m)
{
    const char *field = "an extended opcode";
    size_t table_end = pk_cursor_enter(c, pk_cursor_uleb(c, field), field);
    uint8_t opcode = c->pos < c->end ? pk_cursor_u8(c, field) : 0;
    if (opcode == DW_LNE_end_sequence) {
        start_row(m);
        m->is_in_sequence = false;
        m->address = 0;
        m->line = m->file = 1;
        m->column = 0;
    } else if (opcode == DW_LNE_set_address) {
        m->address = pk_cursor_sized(c, PK_MIN(c->end - c->pos, sizeof m->address), field);
    } else if (opcode == DW_LNE_set_discriminator) {
        m->discriminator = (uint32_t)pk_cursor_uleb(c, field);
    }
    pk_cursor_leave(c, table_end);
}

static uint64_t advance_of(const struct machine *m, uint8_t special)
{
    return (uint64_t)((special - m->first_special) / m->line_range) * m->address_step;
}

static void run_opcode(struct pk_cursor *c, struct machine *m, uint8_t opcode)
{
    const char *field = "an opcode's operand";
    if (opcode >= m->first_special) {
        m->address += advance_of(m, opcode);
        m->line += (uint32_t)(m->line_base + (opcode - m->first_special) % m->line_range);
        start_row(m);
        return;
    }
    switch (opcode) {
    case 0:
        run_extended(c, m);
        break;
    case DW_LNS_copy:
        start_row(m);
        break;
    case DW_LNS_advance_pc:
        m->address += pk_cursor_uleb(c, field) * m->address_step;
        break;
    case DW_LNS_advance_line:
        m->line += (uint32_t)pk_cursor_sleb(c, field);
        break;
    case DW_LNS_set_file:
        m->file = (uint32_t)pk_cursor_uleb(c, field);
        break;
    case DW_LNS_set_column:
        m->column = (uint32_t)pk_cursor_uleb(c, field);
        break;
    case DW_LNS_const_add_pc:
        m->address += advance_of(m, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        m->address += pk_cursor_u16(c, field);
        break;
    default:
        for (uint8_t i = 0; i < m->noperands[opcode - 1]; i++)
            pk_cursor_uleb(c, field);
    }
}

struct pk_error *pk_visit_lines(const struct pk_unit *unit, uint64_t lowest_address,
                                void (*visit)(void *context, const struct pk_line_row *row),
                                void *context)
{
    if (unit->line_table == PK_NO_LINE_TABLE)
        return NULL;
    struct machine m = {
        .line = 1, .file = 1, .lowest_address = lowest_address, .visit = visit, .context = context};
    struct pk_cursor c = pk_dwarf_cursor(unit->sections, &unit->sections->line, unit->line_table);
    read_header(&c, &m);
    while (pk_cursor_has_more(&c))
        run_opcode(&c, &m, pk_cursor_u8(&c, "an opcode"));
    return c.err;
}
