/*
 * code.c - decoding on several threads.
 *
 * x86 can be decoded only from a place where an instruction is known to start. plan() cuts the code
 * at each such mark, and deals the stretches into batches. Threads decode the batches, and leave
 * each instruction's length and flow in the byte that stands for its address. Once it is known how
 * many each chunk of those bytes has, threads number them.
 */
#include "object/code/code.h"

#include "base/threads.h"
#include "os/pages.h"

enum { BATCH_NBYTES = 32 << 10, CHUNK_NBYTES = 32 << 10, FLOW_SHIFT = 4, MAX_SPAN_GIB = 2 };

/* The code from one mark to the next. */
struct stretch {
    const struct pk_object_section *section;
    uint64_t start, end;
};

/* Neighbouring stretches, which one thread decodes. */
struct batch {
    uint64_t address;
    size_t first, end;

    pk_address_ranges faults;
};

struct decoding {
    struct pk_code *code;
    PK_VEC(struct stretch) stretches;
    PK_VEC(struct batch) batches;
    _Atomic uint32_t *chunks; /* how many instructions each has; then the number of its first */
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

bool pk_holds_code(const struct pk_object *object, uint64_t address)
{
    return find_section(object, address) != NULL;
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
        if (!section || start - section->address >= section->nbytes) {
            section = find_section(d->code->object, start);
            if (section && !PK_VEC_PUSH(&d->code->sections,
                                        (struct pk_keyed){start, .pointer = (void *)section}))
                return false;
        }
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

static bool decode_stretch(const struct decoding *d, struct stretch stretch,
                           pk_address_ranges *faults)
{
    const struct pk_code *code = d->code;
    for (uint64_t address = stretch.start; address < stretch.end;) {
        uint64_t chunk = (address - code->lowest_address) / CHUNK_NBYTES;
        uint64_t end = code->lowest_address +
                       PK_MIN(stretch.end - code->lowest_address, (chunk + 1) * CHUNK_NBYTES);
        uint32_t count = 0;
        while (address < end) {
            struct pk_decoded decoded = decode_at(code, stretch.section, address);
            if (!decoded.nbytes) {
                if (!add_fault(faults, address++))
                    return false;
                continue;
            }
            code->within_block[address - code->lowest_address] =
                (uint8_t)(decoded.flow << FLOW_SHIFT | decoded.nbytes);
            address += decoded.nbytes;
            count++;
        }
        d->chunks[chunk] += count;
    }
    return true;
}

static struct pk_error *decode_batch(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct decoding *d = context;
    struct batch *batch = &d->batches.items[index];
    for (size_t i = batch->first; i < batch->end; i++)
        if (!decode_stretch(d, d->stretches.items[i], &batch->faults))
            return pk_error_nomem();
    return NULL;
}

/* Returns the number after the block's last. */
static uint32_t number_block(const struct pk_code *code, uint32_t offset, uint32_t first)
{
    uint8_t *bytes = code->within_block + offset;
    uint8_t starts[PK_CODE_BLOCK_NBYTES];
    uint32_t count = 0;
    for (unsigned i = 0; i < PK_CODE_BLOCK_NBYTES; i++) {
        starts[count] = (uint8_t)i;
        count += bytes[i] != 0;
    }
    code->block_numbers[offset / PK_CODE_BLOCK_NBYTES] = first - 1;
    for (uint32_t i = 0; i < count; i++) {
        uint8_t *byte = &bytes[starts[i]];
        code->instructions[first + i] = (struct pk_instruction){.offset = offset + starts[i],
                                                                .nbytes = *byte % (1 << FLOW_SHIFT),
                                                                .flow = *byte >> FLOW_SHIFT};
        *byte = (uint8_t)(i + 1);
    }
    return first + count;
}

/* Leaves a next_stop of 0 where it lies in a later chunk. */
static struct pk_error *number_chunk(void *context, unsigned thread, size_t index)
{
    (void)thread;
    const struct decoding *d = context;
    struct pk_instruction *instructions = d->code->instructions;
    uint32_t first = d->chunks[index];
    uint32_t end = d->chunks[index + 1];
    for (uint32_t next = first, offset = (uint32_t)index * CHUNK_NBYTES; next < end;
         offset += PK_CODE_BLOCK_NBYTES)
        next = number_block(d->code, offset, next);
    for (uint32_t i = end, stop = 0; i-- > first;) {
        stop = instructions[i].flow >= PK_FLOW_JUMP ? i : stop;
        instructions[i].next_stop = stop;
    }
    return NULL;
}

static bool number_instructions(struct decoding *d, size_t nchunks, unsigned nthreads)
{
    struct pk_code *code = d->code;
    code->count = 1;
    for (size_t i = 0; i <= nchunks; i++)
        code->count += atomic_exchange(&d->chunks[i], code->count);
    code->instructions = pk_pages_alloc(code->count * sizeof *code->instructions);
    if (!code->instructions)
        return false;
    pk_for_each(nthreads, nchunks, number_chunk, d);
    for (size_t chunk = nchunks; chunk-- > 0;) {
        uint32_t end = d->chunks[chunk + 1];
        uint32_t stop = end < code->count ? code->instructions[end].next_stop : end - 1;
        for (uint32_t i = end; i-- > d->chunks[chunk] && !code->instructions[i].next_stop;)
            code->instructions[i].next_stop = stop;
    }
    return true;
}

static size_t map_nbytes(const struct pk_code *code)
{
    return (size_t)code->nbytes + PK_CODE_BLOCK_NBYTES;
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
    size_t nchunks = (size_t)code->nbytes / CHUNK_NBYTES + 1;
    d->chunks = calloc(nchunks + 1, sizeof *d->chunks);
    code->block_numbers = calloc((size_t)code->nbytes / PK_CODE_BLOCK_NBYTES + 1, sizeof(uint32_t));
    code->within_block = pk_pages_alloc(map_nbytes(code));
    if (!d->chunks || !code->block_numbers || !code->within_block)
        return pk_error_nomem();
    struct pk_error *err = pk_for_each(nthreads, d->batches.count, decode_batch, d);
    if (err)
        return err;
    for (size_t i = 0; i < d->batches.count; i++) {
        const pk_address_ranges *faults = &d->batches.items[i].faults;
        if (!PK_VEC_APPEND(&code->faults, faults->items, faults->count))
            return pk_error_nomem();
    }
    return number_instructions(d, nchunks, nthreads) ? NULL : pk_error_nomem();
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
    for (size_t i = 0; i < d.batches.count; i++)
        free(d.batches.items[i].faults.items);
    free((void *)d.chunks);
    free(d.batches.items);
    free(d.stretches.items);
    return err;
}

void pk_code_free(struct pk_code *code)
{
    free(code->decoder);
    free(code->sections.items);
    pk_pages_free(code->instructions, code->count * sizeof *code->instructions);
    free(code->block_numbers);
    pk_pages_free(code->within_block, map_nbytes(code));
    free(code->faults.items);
    *code = (struct pk_code){0};
}

uint32_t pk_instruction_from(const struct pk_code *code, uint64_t address)
{
    enum { NEAR = 16 };
    if (address <= code->lowest_address)
        return 1;
    for (uint64_t i = 0; i < NEAR && address - code->lowest_address < code->nbytes; i++) {
        uint32_t exact = pk_instruction_at(code, address + i);
        if (exact)
            return exact;
    }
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

static const struct pk_object_section *section_at(const struct pk_code *code, uint64_t address)
{
    size_t count = pk_count_below(code->sections.items, code->sections.count, address + 1);
    return code->sections.items[count - 1].pointer;
}

/* Decodes the instruction again, since few need their target and keeping all would cost memory. */
uint32_t pk_target_of(const struct pk_code *code, uint32_t instruction)
{
    uint64_t address = pk_address_at(code, instruction);
    if (code->instructions[instruction].flow == PK_FLOW_ON)
        return PK_OUTSIDE;
    struct pk_decoded decoded = decode_at(code, section_at(code, address), address);
    return decoded.is_direct ? pk_instruction_at(code, address + (uint64_t)decoded.distance)
                             : PK_OUTSIDE;
}

uint8_t pk_last_byte_of(const struct pk_code *code, uint32_t instruction)
{
    uint64_t address = pk_address_at(code, instruction);
    const struct pk_object_section *section = section_at(code, address);
    uint64_t start = section->offset + (address - section->address);
    return code->object->file.data[start + code->instructions[instruction].nbytes - 1];
}

enum pk_operation pk_operation_of(const struct pk_code *code, uint32_t instruction)
{
    uint64_t address = pk_address_at(code, instruction);
    const struct pk_object_section *section = section_at(code, address);
    uint64_t offset = address - section->address;
    return pk_decode_operation(code->decoder, code->object->file.data + section->offset + offset,
                               (size_t)(section->nbytes - offset));
}
