#include "coverage/runs/operands.h"

#include "io/stream.h"
#include "io/unpack.h"
#include "io/walk.h"
#include "object/format/members.h"
#include "os/descriptors.h"

enum content { OTHER, PROGRAM, UNLINKED, RAW, MERGED };

struct sorter {
    struct pk_cov_operands *operands;
    unsigned wanted, found;
    const char *spool;
};

static bool ends_with(const char *path, const char *suffix)
{
    struct pk_text text = pk_text_of(path);
    return pk_take_suffix(&text, suffix);
}

/*
 * Build systems compile these with the project's flags, to try the compiler or to help the build.
 */
static bool is_part_of_build_system(const char *path)
{
    struct pk_text name = pk_text_of(pk_base_name(path));
    return strstr(path, "CMakeFiles/") || strstr(path, "meson-private/") ||
           pk_take_prefix(&name, "build-script-") || pk_take_prefix(&name, "build_script_");
}

/* A damaged profile must be an error and not some other file, so its name counts too. */
static enum content content_of(const struct pk_file *head)
{
    if (pk_is_raw(head))
        return RAW;
    if (pk_is_indexed(head))
        return MERGED;
    if (pk_starts_as_program(head))
        return PROGRAM;
    if (ends_with(head->path, ".profraw"))
        return RAW;
    if (ends_with(head->path, ".profdata") || ends_with(head->path, ".proftext"))
        return MERGED;
    return pk_starts_as_binary(head) ? UNLINKED : OTHER;
}

static struct pk_error *peek(const char *path, enum content *content)
{
    uint8_t bytes[PK_PROGRAM_HEAD_NBYTES];
    struct pk_file head = {.path = path, .data = bytes};
    int fd;
    int errnum = pk_open(path, PK_TO_READ, &fd);
    if (!errnum)
        errnum = pk_read_fully(fd, &(uint64_t){0}, bytes, sizeof bytes, &head.size);
    pk_close(fd);
    bool is_packed = !errnum && pk_is_packed(bytes, head.size);
    if (is_packed) {
        struct pk_stream stream;
        struct pk_error *err = pk_stream_open(&stream, path);
        if (!err)
            err = pk_stream_read(&stream, bytes, sizeof bytes, &head.size);
        pk_stream_close(&stream);
        if (err && (pk_error_is_fatal(err) || strstr(pk_base_name(path), ".prof")))
            return err;
        head.size = err ? 0 : head.size;
        pk_error_free(err);
    }
    *content = content_of(&head);
    return errnum ? pk_error_errno(path, errnum) : NULL;
}

/* A pipe can be read only once, and a text profile has no magic number. */
static struct pk_error *look_at_whole(struct sorter *s, const char *path)
{
    struct pk_file file;
    struct pk_error *err = pk_file_open(&file, path);
    if (err)
        return err;
    bool is_pipe = !pk_id_of_input(path).exists || strcmp(path, "-") == 0;
    if (!is_pipe && pk_kind_of(&file) == PK_KIND_UNKNOWN) {
        pk_file_close(&file);
        return NULL;
    }
    s->found |= PK_HAS_PROFILES;
    if (!(s->wanted & PK_HAS_PROFILES)) {
        pk_file_close(&file);
        return NULL;
    }
    return pk_inputs_add_loaded(pk_is_raw(&file) ? &s->operands->raw : &s->operands->merged, file,
                                (struct pk_ratio){1, 1});
}

/* Its runs are no news. One that cannot be read is only not recognized. */
static struct pk_error *note_helper(struct pk_cov_operands *operands, const char *path)
{
    struct pk_members members;
    pk_error_free(pk_members_open(&members, path, NULL));
    struct pk_text id =
        members.objects.count ? members.objects.items->build_id : (struct pk_text){0};
    bool ok =
        !id.length || pk_map_add(&operands->helpers, pk_hash_bytes(id.data, id.length), operands);
    pk_members_close(&members);
    return ok ? NULL : pk_error_nomem();
}

static bool is_new(const struct sorter *s, const char *path)
{
    struct pk_status status;
    return s->wanted & PK_HAS_NEW_PROFILES && pk_status_of(path, &status) == 0 &&
           !pk_is_later(s->operands->since, status.modified);
}

static struct pk_error *sort_file(void *context, const struct pk_found_file *file)
{
    struct sorter *s = context;
    struct pk_cov_operands *operands = s->operands;
    enum content content = OTHER;
    bool can_peek = file->id.exists && strcmp(file->path, "-") != 0;
    struct pk_error *err = can_peek ? peek(file->path, &content) : NULL;
    if (err || content == OTHER)
        return err || file->is_in_directory ? err : look_at_whole(s, file->path);
    if (file->is_in_directory && content == UNLINKED)
        return NULL;
    if (file->is_in_directory && content == PROGRAM && is_part_of_build_system(file->path))
        return note_helper(operands, file->path);
    unsigned kind = content == PROGRAM || content == UNLINKED ? PK_HAS_BINARIES : PK_HAS_PROFILES;
    uint64_t key = pk_scramble(file->id.device) ^ file->id.inode;
    s->found |= kind;

    bool is_wanted = s->wanted & kind || (content == RAW && is_new(s, file->path));
    if (!is_wanted || pk_map_get(&operands->seen, key))
        return NULL;
    if (!pk_map_add(&operands->seen, key, operands))
        return pk_error_nomem();
    if (content == RAW)
        return pk_inputs_add(&operands->raw, pk_text_of(file->path));
    if (content == MERGED)
        return pk_inputs_add(file->is_in_directory ? &operands->found_merged : &operands->merged,
                             pk_text_of(file->path));
    const struct pk_cov_binary binary = {
        .path = pk_arena_string(&operands->paths, file->path, strlen(file->path)),
        .is_in_directory = file->is_in_directory,
        .is_unlinked = content == UNLINKED};
    return binary.path && PK_VEC_PUSH(&operands->binaries, binary) ? NULL : pk_error_nomem();
}

static void note_spool(void *context, const char *spool)
{
    struct sorter *s = context;
    s->spool = pk_arena_string(&s->operands->paths, spool, strlen(spool));
}

struct pk_error *pk_cov_add_operand(struct pk_cov_operands *operands, const char *path,
                                    unsigned wanted, unsigned *found)
{
    struct sorter s = {.operands = operands, .wanted = wanted};
    struct pk_error *err = pk_walk(
        path, &(struct pk_walk){.visit = sort_file, .pass_over = note_spool, .context = &s});
    if (s.spool)
        operands->raw.spool = s.spool;
    *found = s.found;
    return err;
}

void pk_cov_operands_free(struct pk_cov_operands *operands)
{
    free(operands->binaries.items);
    pk_inputs_free(&operands->raw);
    pk_inputs_free(&operands->merged);
    pk_inputs_free(&operands->found_merged);
    pk_map_free(&operands->helpers);
    pk_map_free(&operands->seen);
    pk_arena_free(&operands->paths);
    *operands = (struct pk_cov_operands){0};
}
