/*
 * mappings.c - whether a mapping is of the binary, and what it adds to the binary's addresses.
 *
 * match() goes by build ids if both sides have one, and otherwise by the file's name. A build id
 * may come with the mapping, or apart from it and perhaps much later. So each path remembers
 * whether its name has decided a match, which a later id may overturn.
 */
#include "gen/perf/mappings.h"

#include <limits.h>

#define KERNEL_NAME "[kernel.kallsyms]"

enum { MAX_LISTED_PATHS = 8, SMALLEST_PAGE_NBYTES = 4096, PERF_ID_NBYTES = 20 };

struct known_file {
    const char *path;
    struct pk_text build_id;
    bool has_our_name, is_listed;
    bool has_our_build, has_another_build;
    bool lacked_own_id, was_matched_by_name; /* some mapping of its code did */
};

/* The kernel reports a path with its links followed, and the user may give one without. */
static bool names_the_binary(const struct pk_binary *binary, const char *path)
{
    if (binary->options.is_kernel)
        return strncmp(path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0;
    const char *name = pk_base_name(path);
    if (strcmp(name, pk_base_name(binary->options.path)) == 0)
        return true;
    char *real = pk_real_path(binary->options.path);
    bool has_real_name = real && strcmp(name, pk_base_name(real)) == 0;
    free(real);
    return has_real_name || (path[0] == '/' && pk_same_file(path, binary->options.path));
}

struct pk_text pk_plain_path(struct pk_text path)
{
    pk_take_suffix(&path, " (deleted)");
    if (pk_text_starts(path, '[') && !pk_take_suffix(&path, "_text"))
        pk_take_suffix(&path, "_stext");
    return path;
}

static struct known_file *file_at(struct pk_binary_mappings *mappings, struct pk_text path)
{
    path = pk_plain_path(path);
    uint64_t hash = pk_hash_bytes(path.data, path.length);
    struct known_file *file = (struct known_file *)pk_map_get(&mappings->files, hash);
    if (file)
        return file;
    file = pk_arena_zeros(&mappings->arena, 1, sizeof *file);
    if (!file || !(file->path = pk_arena_string(&mappings->arena, path.data, path.length)) ||
        !pk_map_add(&mappings->files, hash, file))
        return NULL;
    file->has_our_name = names_the_binary(mappings->binary, file->path);
    return file;
}

/* perf cuts long ids, and before 5.10 padded short ones. */
static bool is_our_build(struct pk_text own, struct pk_text recorded)
{
    own.length = PK_MIN(own.length, PERF_ID_NBYTES);
    while (recorded.length > own.length && !recorded.data[recorded.length - 1])
        recorded.length--;
    return pk_same_build(own, recorded);
}

static void note_namesake(struct pk_binary_mappings *mappings, const struct known_file *file,
                          struct pk_text build_id)
{
    mappings->namesake = file->path;
    mappings->namesake_id = pk_build_id_text(build_id);
}

bool pk_note_build_id(struct pk_binary_mappings *mappings, struct pk_text path,
                      struct pk_text build_id)
{
    struct pk_text own = mappings->binary->object.build_id;
    if (!own.length || !build_id.length)
        return true;
    struct known_file *file = file_at(mappings, path);
    const char *kept = pk_arena_string(&mappings->arena, build_id.data, build_id.length);
    if (!file || !kept)
        return false;
    bool is_ours = is_our_build(own, build_id);
    file->build_id = (struct pk_text){kept, build_id.length};
    file->has_our_build |= is_ours;
    file->has_another_build |= !is_ours;
    if (file->has_our_build && file->has_another_build && file->lacked_own_id)
        mappings->rebuilt = file->path;
    if (!file->was_matched_by_name)
        return true;
    mappings->has_our_build_id |= is_ours;
    if (is_ours != file->has_our_name) {
        mappings->mismatched = file->path;
        if (!is_ours)
            note_namesake(mappings, file, build_id);
    }
    return true;
}

/* Sets *is_ours, whether or not the mapping is executable. False if memory runs out. */
static bool match(struct pk_binary_mappings *mappings, const struct pk_mapping *mapping,
                  bool *is_ours)
{
    struct known_file *file = file_at(mappings, mapping->path);
    if (!file)
        return false;
    struct pk_text own = mappings->binary->object.build_id;
    struct pk_text recorded = mapping->build_id.length ? mapping->build_id : file->build_id;
    bool is_kernel = strcmp(file->path, KERNEL_NAME) == 0;
    bool has_ids = own.length && recorded.length;
    *is_ours = has_ids ? is_our_build(own, recorded) : file->has_our_name;
    *is_ours &= is_kernel == mappings->binary->options.is_kernel;
    mappings->has_our_build_id |= has_ids && *is_ours;
    if (file->has_our_name && !*is_ours)
        note_namesake(mappings, file, recorded);
    if (mapping->is_executable && !mapping->build_id.length) {
        file->lacked_own_id = true;
        file->was_matched_by_name |= !has_ids;
        if (file->has_our_build && file->has_another_build)
            mappings->rebuilt = file->path;
    }
    if (file->is_listed || !mapping->is_executable || !(is_kernel || file->path[0] == '/'))
        return true;
    file->is_listed = true;
    return PK_VEC_PUSH(&mappings->paths, file->path);
}

/* The mapping's name ends with that of the symbol that it starts at. */
static uint64_t kernel_bias(const struct pk_binary *binary, const struct pk_mapping *mapping)
{
    struct pk_text symbol_name = mapping->path;
    pk_text_cut(&symbol_name, ']');
    const struct pk_symbol *symbol = pk_find_symbol(
        binary->symbols_object, pk_text_is(symbol_name, "_stext") ? "_stext" : "_text");
    return symbol && mapping->offset ? mapping->offset - symbol->address
                                     : mapping->start - binary->text_address;
}

/*
 * Finds the executable segment that the mapping overlaps in the file, and from that the bias.
 * Segments may share a page of the file, so several can fit. The best agrees with the process's
 * last mapping, and the next best starts in the mapping's first page. False if there is none.
 */
static bool find_bias(const struct pk_binary_mappings *mappings, const struct pk_mapping *mapping,
                      uint64_t *bias)
{
    const struct pk_object *object = &mappings->binary->object;
    int best = 0;
    for (const struct pk_segment *segment = object->segments.items;
         segment < object->segments.items + object->segments.count; segment++) {
        uint64_t ahead = segment->offset - mapping->offset;
        if (!segment->is_executable || (ahead >= mapping->nbytes && -ahead >= segment->nbytes))
            continue;
        uint64_t candidate = mapping->start + ahead - segment->address;
        bool continues = mappings->nmapped && mappings->last_mapped.pid == mapping->pid &&
                         mappings->last_mapped.bias == candidate;
        int rank = continues ? 3 : 1 + (ahead < SMALLEST_PAGE_NBYTES);
        if (rank > best) {
            best = rank;
            *bias = candidate;
        }
    }
    return best;
}

/* Programs that move their code to huge pages map anonymous memory over it. */
static bool is_a_file(struct pk_text path)
{
    static const char *const anonymous[] = {"//", "/anon_hugepage", "/memfd:", "/SYSV"};
    for (size_t i = 0; i < PK_COUNT_OF(anonymous); i++)
        if (pk_take_prefix(&path, anonymous[i]))
            return false;
    return pk_text_starts(path, '/');
}

struct pk_error *pk_note_mapping(struct pk_binary_mappings *mappings,
                                 const struct pk_mapping *mapping, struct pk_place place)
{
    const struct pk_binary *binary = mappings->binary;
    if (mappings->listing)
        pk_putf(mappings->listing, "Mmap: Binary %.*s loaded at 0x%" PRIx64 ": \n",
                (int)mapping->path.length, mapping->path.data, mapping->start);
    bool is_ours;
    if (!match(mappings, mapping, &is_ours))
        return pk_error_nomem();
    if (!mapping->is_executable ||
        (!is_ours && (binary->options.is_kernel || !is_a_file(mapping->path))))
        return NULL;
    struct pk_change change = {.kind = is_ours ? PK_MAPPED : PK_MAPPED_ANOTHER,
                               .pid = binary->options.is_kernel ? PK_KERNEL_PID : mapping->pid,
                               .time = mapping->time,
                               .start = mapping->start,
                               .end = mapping->start + mapping->nbytes};
    if (is_ours && binary->options.is_kernel) {
        change.bias = kernel_bias(binary, mapping);
    } else if (is_ours && !find_bias(mappings, mapping, &change.bias)) {
        /* Under READ_IMPLIES_EXEC, its data is executable too. */
        mappings->codeless_place = place;
        mappings->codeless_offset = mapping->offset;
        return NULL;
    } else if (is_ours && mappings->only_pid != PK_EVERY_PROCESS &&
               mappings->only_pid != mapping->pid) {
        mappings->is_in_another_process = true;
        if (!mappings->samples_name_processes)
            return NULL;
    }
    if (is_ours) {
        mappings->last_mapped = change;
        mappings->nmapped++;
    }
    return PK_VEC_PUSH(&mappings->changes, change) ? NULL : pk_error_nomem();
}

enum pk_message_code pk_explain_unmapped(const struct pk_binary_mappings *mappings,
                                         struct pk_sink *sink)
{
    const struct pk_binary *binary = mappings->binary;
    if (mappings->namesake) {
        pk_putf(sink,
                "it recorded another build: %s had the build id %s, and %s has %s; give the binary "
                "that ran, or record again",
                mappings->namesake, mappings->namesake_id.digits, binary->options.path,
                pk_build_id_text(binary->object.build_id).digits);
    } else if (mappings->is_in_another_process) {
        pk_putf(sink, "other processes mapped %s, but not %" PRIu64, binary->options.path,
                mappings->only_pid);
        return PK_CODE_OTHER_PROCESS;
    } else if (!mappings->paths.count) {
        pk_put_string(sink, "it has no mappings at all; give perf.data itself, or the output of "
                            "perf script --show-mmap-events");
    } else {
        pk_putf(sink, "it has no mapping of %s, only of", binary->options.path);
        size_t count = PK_MIN(mappings->paths.count, MAX_LISTED_PATHS);
        for (size_t i = 0; i < count; i++)
            pk_putf(sink, "%s %s", i ? "," : "", mappings->paths.items[i]);
        if (mappings->paths.count > count)
            pk_putf(sink, " and %zu more", mappings->paths.count - count);
        if (!binary->options.is_kernel)
            return PK_CODE_OTHER_BINARY;
        pk_put_string(sink, "; record kernel events, as a user who may see kernel addresses");
    }
    return PK_NO_CODE;
}

void pk_binary_mappings_free(struct pk_binary_mappings *mappings)
{
    free(mappings->changes.items);
    free((void *)mappings->paths.items);
    pk_map_free(&mappings->files);
    pk_arena_free(&mappings->arena);
}

static bool take_hex(struct pk_text *text, uint64_t *value)
{
    pk_take_prefix(text, "0x");
    return pk_take_hex(text, value);
}

/*
 *     PERF_RECORD_MMAP2 PID/TID: [START(SIZE) @ OFFSET DEVICE INODE GENERATION]: r-xp PATH
 *
 * "<BUILD ID>" may replace the device and the two after it. PERF_RECORD_MMAP has none of those.
 */
bool pk_parse_mapping(struct pk_text line, struct pk_mapping *mapping, struct pk_build_id *id)
{
    struct pk_text rest = pk_text_after(line, "PERF_RECORD_MMAP");
    pk_text_cut(&rest, ' ');
    bool is_negative = pk_take_char(&rest, '-');
    uint64_t pid;
    if (!pk_take_digits(&rest, &pid))
        return false;
    *mapping = (struct pk_mapping){.pid = (uint32_t)(is_negative ? -pid : pid),
                                   .build_id.data = id->bytes};
    pk_text_cut(&rest, '[');
    if (!take_hex(&rest, &mapping->start) || !pk_take_char(&rest, '(') ||
        !take_hex(&rest, &mapping->nbytes) || !pk_take_prefix(&rest, ") @ ") ||
        !take_hex(&rest, &mapping->offset))
        return false;
    if (pk_take_prefix(&rest, " <"))
        for (uint64_t byte; rest.length >= 2 && mapping->build_id.length < sizeof id->bytes &&
                            pk_take_hex(&(struct pk_text){rest.data, 2}, &byte);
             rest = pk_text_from(rest, 2))
            id->bytes[mapping->build_id.length++] = (char)byte;
    rest = pk_text_after(rest, "]: ");
    struct pk_text permissions = pk_text_cut(&rest, ' ');
    mapping->is_executable =
        memchr(permissions.data, 'x', permissions.length) || mapping->pid == PK_KERNEL_PID;
    mapping->path = pk_text_trim(rest);
    return mapping->path.length;
}
