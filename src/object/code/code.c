/*
 * code.c - decoding on several threads.
 *
 * x86 can be decoded only from a place where an instruction is known to start. plan() cuts the code
 * at each such mark, and deals the stretches into batches. Threads decode the batches, and gather()
 * joins them and numbers the instructions.
 */
#include "object/code/code.h"

#include "base/threads.h"

enum { BATCH_NBYTES = 32 << 10, MAX_SPAN_GIB = 2 };

/* The code from one mark to the next. */
struct stretch {
    const struct pk_object_section *section;
    uint64_t start, end;
};

/* Neighbouring stretches, which one thread decodes. */
struct batch {
    uint64_t address;
    size_t first, end;
    PK_VEC(struct pk_instruction) instructions;
    pk_address_ranges faults;
};

struct decoding {
    struct pk_code *code;
    PK_VEC(struct stretch) stretches;
    PK_VEC(struct batch) batches;
};

static bool holds_code(const struct pk_object_section *section, uint64_t address)
{
    return section->is_code && section->has_contents &&
           address - section->address < section->nbytes &&
           section->nbytes <= UINT64_MAX - section->address && section->role != PK_ROLE_STUBS;
}

static const struct pk_object_section *find_section(const struct pk_object *object,
                                                    uint64_t address)
{
    for (size_t i = 0; i < object->sections.count; i++)
        if (holds_code(&object->sections.items[i], address))
            return &object->sections.items[i];
    return NULL;
}

static struct pk_decoded decode_at(const struct pk_code *code,
                                   const struct pk_object_section *section, uint64_t address)
{
    uint64_t offset = address - section->address;
    return pk_decode(code->decoder, code->object->file.data + section->offset + offset,
                     (size_t)(section->nbytes - offset));
}

static bool add_stretch(struct decoding *d, struct stretch stretch)
{
    size_t index = d->stretches.count;
    if (!PK_VEC_PUSH(&d->stretches, stretch))
        return false;
    size_t nbatches = d->batches.count;
    if (!nbatches || stretch.start - d->batches.items[nbatches - 1].address >= BATCH_NBYTES)
        return PK_VEC_PUSH(
            &d->batches,
            (struct batch){.address = stretch.start, .first = index, .end = index + 1});
    d->batches.items[nbatches - 1].end++;
    return true;
}

static bool plan(struct decoding *d, struct pk_keyed *marks, size_t nmarks)
{
    bool ok = pk_sort_keyed(marks, nmarks);
    const struct pk_object_section *section = NULL;
    for (size_t i = 0; ok && i < nmarks;) {
        uint64_t start = marks[i].key;
        bool is_data = false;
        for (; i < nmarks && marks[i].key == start; i++)
            is_data |= marks[i].number != 0;
        if (!section || start - section->address >= section->nbytes)
            section = find_section(d->code->object, start);
        if (section && !is_data) {
            uint64_t next = i < nmarks ? marks[i].key : UINT64_MAX;
            uint64_t end = PK_MIN(next, section->address + section->nbytes);
            ok = add_stretch(d, (struct stretch){section, start, end});
        }
    }
    return ok;
}

static bool add_fault(pk_address_ranges *faults, uint64_t address)
{
    if (!faults->count || faults->items[faults->count - 1].end != address)
        return PK_VEC_PUSH(faults, (struct pk_address_range){address, address + 1});
    faults->items[faults->count - 1].end++;
    return true;
}

static struct pk_error *decode_batch(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct decoding *d = context;
    struct batch batch = d->batches.items[index]; /* a copy shares no cache line with others */
    bool ok = true;
    for (size_t i = batch.first; i < batch.end; i++) {
        struct stretch stretch = d->stretches.items[i];
        for (uint64_t address = stretch.start; ok && address < stretch.end;) {
            struct pk_decoded decoded = decode_at(d->code, stretch.section, address);
            struct pk_instruction instruction = {(uint32_t)(address - d->code->lowest_address),
                                                 .nbytes = decoded.nbytes, .flow = decoded.flow};
            ok = decoded.nbytes ? PK_VEC_PUSH(&batch.instructions, instruction)
                                : add_fault(&batch.faults, address);
            address += PK_MAX(decoded.nbytes, 1U);
        }
    }
    d->batches.items[index] = batch;
    return ok ? NULL : pk_error_nomem();
}

static bool gather(struct decoding *d)
{
    struct pk_code *code = d->code;
    size_t count = 1;
    for (size_t i = 0; i < d->batches.count; i++)
        count += d->batches.items[i].instructions.count;
    code->instructions = calloc(count, sizeof *code->instructions);
    code->block_numbers = calloc((size_t)code->nbytes / PK_CODE_BLOCK_NBYTES + 1, sizeof(uint32_t));
    code->within_block = calloc((size_t)code->nbytes + 1, 1);
    if (!code->instructions || !code->block_numbers || !code->within_block)
        return false;
    code->count = 1;
    size_t block = SIZE_MAX;
    for (struct batch *batch = d->batches.items; code->count < count; batch++) {
        for (size_t i = 0; i < batch->instructions.count; i++, code->count++) {
            uint32_t offset = batch->instructions.items[i].offset;
            if (offset / PK_CODE_BLOCK_NBYTES != block) {
                block = offset / PK_CODE_BLOCK_NBYTES;
                code->block_numbers[block] = code->count - 1;
            }
            code->within_block[offset] = (uint8_t)(code->count - code->block_numbers[block]);
            code->instructions[code->count] = batch->instructions.items[i];
        }
        free(batch->instructions.items);
        batch->instructions.items = NULL;
    }
    for (uint32_t i = code->count - 1, stop = code->count - 1; i > 0; i--) {
        stop = code->instructions[i].flow >= PK_FLOW_JUMP ? i : stop;
        code->instructions[i].next_stop = stop;
    }
    for (size_t i = 0; i < d->batches.count; i++)
        for (size_t j = 0; j < d->batches.items[i].faults.count; j++)
            if (!PK_VEC_PUSH(&code->faults, d->batches.items[i].faults.items[j]))
                return false;
    return true;
}

static struct pk_error *decode_planned(struct decoding *d, unsigned nthreads)
{
    struct pk_code *code = d->code;
    if (d->stretches.count) {
        code->lowest_address = d->stretches.items[0].start;
        code->nbytes = d->stretches.items[d->stretches.count - 1].end - code->lowest_address;
    }
    if (code->nbytes >> 30 >= MAX_SPAN_GIB)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: disassembling error: its code spans 0x%" PRIx64 " to 0x%" PRIx64
                         ", and the limit is %d GiB",
                         code->object->file.path, code->lowest_address,
                         code->lowest_address + code->nbytes, MAX_SPAN_GIB);
    struct pk_error *err = pk_for_each(nthreads, d->batches.count, decode_batch, d);
    if (err)
        return err;
    return gather(d) ? NULL : pk_error_nomem();
}

struct pk_error *pk_code_decode(struct pk_code *code, const struct pk_object *object,
                                struct pk_keyed *marks, size_t nmarks, unsigned nthreads)
{
    *code = (struct pk_code){object};
    struct pk_error *err = pk_decoder_new(&code->decoder, object->architecture);
    if (err)
        return err;
    struct decoding d = {code};
    err = plan(&d, marks, nmarks) ? decode_planned(&d, nthreads) : pk_error_nomem();
    for (size_t i = 0; i < d.batches.count; i++) {
        free(d.batches.items[i].instructions.items);
        free(d.batches.items[i].faults.items);
    }
    free(d.batches.items);
    free(d.stretches.items);
    return err;
}

void pk_code_free(struct pk_code *code)
{
    free(code->decoder);
    free(code->instructions);
    free(code->block_numbers);
    free(code->within_block);
    free(code->faults.items);
    *code = (struct pk_code){0};
}

uint32_t pk_instruction_from(const struct pk_code *code, uint64_t address)
{
    uint32_t exact = pk_instruction_at(code, address);
    if (exact)
        return exact;
    uint32_t low = 1;
    for (uint32_t high = code->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (pk_address_at(code, middle) < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Decodes the instruction again, since few need their target and keeping all would cost memory. */
uint32_t pk_target_of(const struct pk_code *code, uint32_t instruction)
{
    uint64_t address = pk_address_at(code, instruction);
    if (code->instructions[instruction].flow == PK_FLOW_ON)
        return PK_OUTSIDE;
    struct pk_decoded decoded = decode_at(code, find_section(code->object, address), address);
    return decoded.is_direct ? pk_instruction_at(code, address + (uint64_t)decoded.distance)
                             : PK_OUTSIDE;
}

uint8_t pk_last_byte_of(const struct pk_code *code, uint32_t instruction)
{
    uint64_t address = pk_address_at(code, instruction);
    const struct pk_object_section *section = find_section(code->object, address);
    uint64_t start = section->offset + (address - section->address);
    return code->object->file.data[start + code->instructions[instruction].nbytes - 1];
}

enum pk_operation pk_operation_of(const struct pk_code *code, uint32_t instruction)
{
    uint64_t address = pk_address_at(code, instruction);
    const struct pk_object_section *section = find_section(code->object, address);
    uint64_t offset = address - section->address;
    return pk_decode_operation(code->decoder, code->object->file.data + section->offset + offset,
                               (size_t)(section->nbytes - offset));
}
