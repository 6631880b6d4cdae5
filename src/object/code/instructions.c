#include "object/code/instructions.h"

#include <Zydis/Zydis.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "os/libraries.h"

struct pk_decoder {
    ZydisDecoder settings;
    __typeof__(ZydisDecoderDecodeInstruction) *decode;
};

/* LLVM counts these prefixes as instructions, which shows in the totals of contexts. */
static bool is_lone_prefix(const uint8_t *bytes, size_t nbytes)
{
    enum { LOCK = 0xf0, REPNE = 0xf2, REP = 0xf3, NOP = 0x90 };
    if (bytes[0] == LOCK)
        return true;
    if (nbytes < 2 || (bytes[0] != REPNE && bytes[0] != REP))
        return false;
    uint8_t next = bytes[1];
    bool exchanges = (next & 0xfe) == 0x86 || (next & 0xf8) == NOP;
    bool stores = (next & 0xfe) == 0x88 || (next & 0xfe) == 0xc6;
    return bytes[0] == REP ? next != NOP && (next == LOCK || exchanges || stores)
                           : next == LOCK || exchanges;
}

static enum pk_flow x86_flow(ZydisMnemonic mnemonic, bool is_direct)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return PK_FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? PK_FLOW_JUMP : PK_FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return PK_FLOW_RETURN;
    default:
        return is_direct ? PK_FLOW_CONDITIONAL : PK_FLOW_ON;
    }
}

/* Zydis 4.0 has this value too, but with its bytes reversed on a big-endian host. */
static int64_t first_immediate(const ZydisDecodedInstruction *instruction, const uint8_t *bytes)
{
    const uint8_t *field = bytes + instruction->raw.imm[0].offset;
    switch (instruction->raw.imm[0].size) {
    case 8:
        return (int8_t)*field;
    case 16:
        return (int16_t)pk_load16(field, false);
    default: /* no distance has 64 bits */
        return (int32_t)pk_load32(field, false);
    }
}

static struct pk_decoded decode_x86_64(const struct pk_decoder *decoder, const uint8_t *bytes,
                                       size_t nbytes)
{
    if (is_lone_prefix(bytes, nbytes))
        return (struct pk_decoded){.nbytes = 1};
    ZydisDecodedInstruction instruction;
    if (ZYAN_FAILED(decoder->decode(&decoder->settings, NULL, bytes, nbytes, &instruction)))
        return (struct pk_decoded){0};
    bool is_direct = instruction.raw.imm[0].is_relative;
    return (struct pk_decoded){
        .nbytes = instruction.length,
        .flow = (uint8_t)x86_flow(instruction.mnemonic, is_direct),
        .is_direct = is_direct,
        .distance = is_direct ? instruction.length + first_immediate(&instruction, bytes) : 0,
        .is_padding = instruction.mnemonic == ZYDIS_MNEMONIC_NOP ||
                      instruction.mnemonic == ZYDIS_MNEMONIC_INT3};
}

/* Every instruction has four bytes and only branches matter, so a table of their bits is enough. */
static struct pk_decoded decode_aarch64(const uint8_t *bytes, size_t nbytes)
{
    static const struct {
        uint32_t mask, bits;
        uint8_t flow;
        uint8_t lowest_bit, nbits; /* of the distance, in instructions */
    } branches[] = {
        {0xfc000000, 0x14000000, PK_FLOW_JUMP, 0, 26},        /* B */
        {0xfc000000, 0x94000000, PK_FLOW_CALL, 0, 26},        /* BL */
        {0xff000000, 0x54000000, PK_FLOW_CONDITIONAL, 5, 19}, /* B.cond, BC.cond */
        {0x7e000000, 0x34000000, PK_FLOW_CONDITIONAL, 5, 19}, /* CBZ, CBNZ */
        {0x7e000000, 0x36000000, PK_FLOW_CONDITIONAL, 5, 14}, /* TBZ, TBNZ */
        {0xfefff000, 0xd61f0000, PK_FLOW_INDIRECT_JUMP},      /* BR, BRAA and kin */
        {0xfefff000, 0xd63f0000, PK_FLOW_CALL},               /* BLR, BLRAA and kin */
        {0xfffff000, 0xd65f0000, PK_FLOW_RETURN},             /* RET, RETAA, RETAB */
        {0xfffff000, 0xd69f0000, PK_FLOW_RETURN},             /* ERET and kin */
    };
    if (nbytes < 4)
        return (struct pk_decoded){0};
    uint32_t word = pk_load32(bytes, false);
    for (size_t i = 0; i < PK_COUNT_OF(branches); i++) {
        if ((word & branches[i].mask) != branches[i].bits)
            continue;
        int64_t span = INT64_C(1) << branches[i].nbits;
        int64_t field = (word >> branches[i].lowest_bit) % span; /* in two's complement */
        return (struct pk_decoded){.nbytes = 4,
                                   .flow = branches[i].flow,
                                   .is_direct = span > 1,
                                   .distance = 4 * (2 * field >= span ? field - span : field)};
    }
    return (struct pk_decoded){.nbytes = 4, .is_padding = word == 0xd503201f /* NOP */};
}

static struct pk_error *load_zydis(struct pk_decoder *decoder)
{
    char soname[sizeof "libZydis.so.65535.65535"]; /* its structs change with each minor version */
    snprintf(soname, sizeof soname, "libZydis.so.%d.%d", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    __typeof__(ZydisDecoderInit) *init;
    __typeof__(ZydisDecoderEnableMode) *enable_mode;
    const struct pk_import imports[] = {
        {"ZydisDecoderInit", (void *)&init},
        {"ZydisDecoderEnableMode", (void *)&enable_mode},
        {"ZydisDecoderDecodeInstruction", (void *)&decoder->decode}};
    const char *cause = pk_load_library(soname, imports, PK_COUNT_OF(imports));
    if (cause)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "decoding x86-64 needs %s: install the package that has it (%s)", soname,
                         cause);
    init(&decoder->settings, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    enable_mode(&decoder->settings, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return NULL;
}

struct pk_error *pk_decoder_new(struct pk_decoder **decoder, enum pk_architecture architecture)
{
    *decoder = NULL;
    if (architecture == PK_ARCH_AARCH64)
        return NULL;
    *decoder = malloc(sizeof **decoder);
    return *decoder ? load_zydis(*decoder) : pk_error_nomem();
}

struct pk_decoded pk_decode(const struct pk_decoder *decoder, const uint8_t *bytes, size_t nbytes)
{
    return decoder ? decode_x86_64(decoder, bytes, nbytes) : decode_aarch64(bytes, nbytes);
}
