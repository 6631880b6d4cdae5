/*
 * instructions.c - AArch64 by a table of bits, and x86-64 by Zydis.
 *
 * A program has millions of instructions, but most open with the same few thousand runs of bytes,
 * which settle their shape. So Zydis's answers are remembered by those bytes.
 */
#include "object/code/instructions.h"

#include <Zydis/Zydis.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "os/libraries.h"

/* All that is needed of an x86 instruction, but for the distance of a branch. */
struct shape {
    uint8_t nbytes, flow, operation;
    uint8_t distance_nbytes; /* at its end; 0 unless it is a direct branch */
};

enum { MEMO_NBITS = 14, MAX_X86_NBYTES = 15 };

struct pk_decoder {
    ZydisDecoder settings;
    __typeof__(ZydisDecoderDecodeInstruction) *decode;
    _Atomic uint64_t memo[1 << MEMO_NBITS]; /* a key in the high half, and its shape in the low */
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

/* The minimal decoder gives no operands, so the opcode must tell which way the data goes. */
static enum pk_operation x86_access(const ZydisDecodedInstruction *instruction)
{
    static const uint8_t stores[] = {0x88, 0x89, 0xc6, 0xc7};
    static const uint8_t updates[] = {0x80, 0x81, 0x83, 0x86, 0x87, 0xc0, 0xc1, 0xfe, 0xff};
    static const uint8_t vector_stores[] = {0x11, 0x13, 0x17, 0x29, 0x7f, 0xd6};
    uint8_t opcode = instruction->opcode;
    if (instruction->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return memchr(vector_stores, opcode, sizeof vector_stores) ? PK_OP_STORE : PK_OP_LOAD;
    if (memchr(stores, opcode, sizeof stores))
        return PK_OP_STORE;
    bool is_arithmetic_to_memory = opcode < 0x40 && !(opcode & 2);
    return is_arithmetic_to_memory || memchr(updates, opcode, sizeof updates) ? PK_OP_UPDATE
                                                                              : PK_OP_LOAD;
}

static enum pk_operation x86_operation(const ZydisDecodedInstruction *instruction)
{
    enum { REGISTER_MODE = 3 };
    bool has_memory = instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM &&
                      instruction->raw.modrm.mod != REGISTER_MODE;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
        return PK_OP_PADDING;
    case ZYDIS_MNEMONIC_PUSH:
        return PK_OP_PUSH;
    case ZYDIS_MNEMONIC_POP:
        return PK_OP_POP;
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_JMP:
        return PK_OP_OTHER;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
        return has_memory ? PK_OP_COMPARE_MEMORY : PK_OP_COMPARE;
    case ZYDIS_MNEMONIC_MUL:
    case ZYDIS_MNEMONIC_IMUL:
    case ZYDIS_MNEMONIC_MULSD:
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_DIVSD:
        return PK_OP_MULTIPLY;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_XOR:
        return has_memory ? x86_access(instruction) : PK_OP_COPY;
    default:
        return has_memory ? x86_access(instruction) : PK_OP_OTHER;
    }
}

/* The start of an instruction of the plain kind: [REX] [0F] opcode [ModRM [SIB]]. */
struct opening {
    bool has_rex, is_escaped;
    uint32_t key; /* its bytes up to ModRM, or to whatever is in that place */
};

static struct opening opening_of(const uint8_t *bytes)
{
    struct opening opening = {.has_rex = (bytes[0] & 0xf0) == 0x40};
    opening.is_escaped = bytes[opening.has_rex] == 0x0f;
    unsigned nbytes = 2U + opening.has_rex + opening.is_escaped;
    opening.key = pk_load32(bytes, true) >> (32 - 8 * nbytes);
    /*
     * A SIB byte bears on the length only if it has no base register. REX leaves the top bit free.
     */
    bool lacks_base = ((bytes[nbytes - 1] & 0xc7) == 4) & ((bytes[nbytes] & 7) == 5);
    opening.key |= (uint32_t)lacks_base << 31;
    return opening;
}

/* Sets *is_plain to whether the opening is all that Zydis went by. */
static struct shape ask_zydis(const struct pk_decoder *decoder, const uint8_t *bytes, size_t nbytes,
                              struct opening opening, bool *is_plain)
{
    ZydisDecodedInstruction it;
    if (ZYAN_FAILED(decoder->decode(&decoder->settings, NULL, bytes, nbytes, &it)))
        return (struct shape){0};
    *is_plain =
        it.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
        it.raw.prefix_count == opening.has_rex &&
        it.opcode_map == (opening.is_escaped ? ZYDIS_OPCODE_MAP_0F : ZYDIS_OPCODE_MAP_DEFAULT);
    bool is_direct = it.raw.imm[0].is_relative;
    return (struct shape){.nbytes = it.length,
                          .flow = (uint8_t)x86_flow(it.mnemonic, is_direct),
                          .operation = (uint8_t)x86_operation(&it),
                          .distance_nbytes = is_direct ? it.raw.imm[0].size / 8 : 0};
}

static struct shape shape_of(struct pk_decoder *decoder, const uint8_t *bytes, size_t nbytes)
{
    bool is_plain = false;
    if (nbytes < MAX_X86_NBYTES)
        return ask_zydis(decoder, bytes, nbytes, (struct opening){0}, &is_plain);
    struct opening opening = opening_of(bytes);
    _Atomic uint64_t *slot = &decoder->memo[opening.key * 0x9e3779b1U >> (32 - MEMO_NBITS)];
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);
    union {
        uint32_t bits;
        struct shape shape;
    } known = {.bits = (uint32_t)entry};
    if (entry >> 32 == opening.key && known.bits)
        return known.shape;
    known.shape = ask_zydis(decoder, bytes, nbytes, opening, &is_plain);
    if (is_plain)
        atomic_store_explicit(slot, (uint64_t)opening.key << 32 | known.bits, memory_order_relaxed);
    return known.shape;
}

static struct pk_decoded decode_x86_64(struct pk_decoder *decoder, const uint8_t *bytes,
                                       size_t nbytes)
{
    if (is_lone_prefix(bytes, nbytes))
        return (struct pk_decoded){.nbytes = 1};
    struct shape shape = shape_of(decoder, bytes, nbytes);
    struct pk_decoded decoded = {
        .nbytes = shape.nbytes, .flow = shape.flow, .is_direct = shape.distance_nbytes};
    const uint8_t *field = bytes + shape.nbytes - shape.distance_nbytes;
    if (shape.distance_nbytes == 1)
        decoded.distance = shape.nbytes + (int8_t)*field;
    else if (shape.distance_nbytes == 2)
        decoded.distance = shape.nbytes + (int16_t)pk_load16(field, false);
    else if (shape.distance_nbytes)
        decoded.distance = shape.nbytes + (int64_t)(int32_t)pk_load32(field, false);
    return decoded;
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
    return (struct pk_decoded){.nbytes = 4};
}

static enum pk_operation aarch64_operation(uint32_t word)
{
    static const struct {
        uint32_t mask, bits;
        enum pk_operation operation;
    } operations[] = {
        {0xffffffff, 0xd503201f, PK_OP_PADDING},  /* NOP */
        {0x7fe0ffe0, 0x2a0003e0, PK_OP_COPY},     /* MOV from a register */
        {0x1f800000, 0x12800000, PK_OP_COPY},     /* MOVZ, MOVN, MOVK */
        {0x3f80001f, 0x3100001f, PK_OP_COMPARE},  /* CMP, CMN with a constant */
        {0x3f00001f, 0x2b00001f, PK_OP_COMPARE},  /* and with a register */
        {0x3a4003e0, 0x280003e0, PK_OP_PUSH},     /* STP to the stack */
        {0x3a4003e0, 0x284003e0, PK_OP_POP},      /* LDP from it */
        {0x3e800000, 0x38800000, PK_OP_LOAD},     /* LDRSB, LDRSH, LDRSW */
        {0x0a400000, 0x08400000, PK_OP_LOAD},     /* most other loads */
        {0x0a400000, 0x08000000, PK_OP_STORE},    /* and stores */
        {0x1f000000, 0x1b000000, PK_OP_MULTIPLY}, /* MADD and kin */
        {0x7fe0f800, 0x1ac00800, PK_OP_MULTIPLY}, /* UDIV, SDIV */
    };
    for (size_t i = 0; i < PK_COUNT_OF(operations); i++)
        if ((word & operations[i].mask) == operations[i].bits)
            return operations[i].operation;
    return PK_OP_OTHER;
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
    *decoder = calloc(1, sizeof **decoder);
    return *decoder ? load_zydis(*decoder) : pk_error_nomem();
}

struct pk_decoded pk_decode(struct pk_decoder *decoder, const uint8_t *bytes, size_t nbytes)
{
    return decoder ? decode_x86_64(decoder, bytes, nbytes) : decode_aarch64(bytes, nbytes);
}

enum pk_operation pk_decode_operation(struct pk_decoder *decoder, const uint8_t *bytes,
                                      size_t nbytes)
{
    if (!decoder)
        return nbytes < 4 ? PK_OP_OTHER : aarch64_operation(pk_load32(bytes, false));
    return shape_of(decoder, bytes, nbytes).operation;
}
