#include "io/file.h"

#include "base/vec.h"
#include "io/unpack.h"
#include "os/descriptors.h"

enum {
    SMALLEST_MAPPED_NBYTES = 1 << 20, /* a smaller copy stays in the cache, and beats a mapping */
    STREAM_CHUNK_NBYTES = 64 << 10,
    RELEASE_NBYTES = 4 << 20,
    MAX_STREAM_GIB = 8,
};

static struct pk_error *read_stream(struct pk_file *file, int fd, const struct pk_status *status)
{
    PK_VEC(uint8_t) bytes = {0};
    bool is_regular = status->type == PK_REGULAR_FILE;
    size_t chunk = is_regular ? (size_t)status->nbytes + 1 : STREAM_CHUNK_NBYTES;
    struct pk_error *err = NULL;
    for (size_t got = 1; got && !err;) {
        if (bytes.count == bytes.capacity &&
            !pk_vec_grow((void *)&bytes.items, &bytes.capacity, bytes.count, chunk, 1)) {
            free(bytes.items);
            return pk_error_errno(file->path, ENOMEM);
        }
        int errnum =
            pk_read_some(fd, bytes.items + bytes.count, bytes.capacity - bytes.count, &got);
        bytes.count += got;
        if (errnum)
            err = pk_error_errno(file->path, errnum);
        else if (got && status->type == PK_DEVICE && !pk_is_terminal(fd))
            err = pk_errorf(PK_ERR_IO, "%s: is a device, not a file or a pipe", file->path);
        else if (!is_regular && (uint64_t)bytes.count >> 30 >= MAX_STREAM_GIB)
            err = pk_errorf(PK_ERR_UNSUPPORTED, "%s: a pipe may carry %d GiB at most; use a file",
                            file->path, MAX_STREAM_GIB);
    }
    if (err) {
        free(bytes.items);
        return err;
    }
    file->data = bytes.items;
    file->size = bytes.count;
    return NULL;
}

static struct pk_error *load(struct pk_file *file, int fd)
{
    struct pk_status status;
    int errnum = pk_status_of_open(fd, &status);
    if (errnum)
        return pk_error_errno(file->path, errnum);
    bool is_at_start = strcmp(file->path, "-") != 0;
    if (is_at_start && status.type == PK_REGULAR_FILE && status.nbytes >= SMALLEST_MAPPED_NBYTES)
        file->data = pk_map_file(fd, (size_t)status.nbytes);
    if (!file->data)
        return read_stream(file, fd, &status);
    file->size = (size_t)status.nbytes;
    file->is_mapped = true;
    return NULL;
}

struct pk_error *pk_file_unpack(struct pk_file *file)
{
    if (!pk_is_packed(file->data, file->size))
        return NULL;
    struct pk_unpacker *unpacker = pk_unpacker_new(file->path, file->data);
    struct pk_text packed = {(const char *)file->data, file->size};
    PK_VEC(uint8_t) plain = {0};
    struct pk_error *err = unpacker ? NULL : pk_error_nomem();
    while (!err && plain.count == plain.capacity) {
        if ((uint64_t)plain.count >> 30 >= MAX_STREAM_GIB)
            err = pk_errorf(PK_ERR_UNSUPPORTED,
                            "%s: a compressed file may hold %d GiB at most; decompress it first",
                            file->path, MAX_STREAM_GIB);
        else if (!PK_VEC_RESERVE(&plain, STREAM_CHUNK_NBYTES))
            err = pk_errorf(PK_ERR_NOMEM, "%s: there is no memory to decompress it", file->path);
        else
            err = pk_unpack(unpacker, &packed, plain.items + plain.count,
                            plain.capacity - plain.count, &plain.count);
    }
    err = err ? err : pk_unpack_end(unpacker);
    pk_unpacker_free(unpacker);
    const struct pk_file unpacked = {file->path, plain.items, plain.count};
    pk_file_close(file);
    *file = unpacked;
    if (err)
        pk_file_close(file);
    return err;
}

struct pk_error *pk_file_open(struct pk_file *file, const char *path)
{
    *file = (struct pk_file){.path = path};
    int fd;
    int errnum = pk_open(path, PK_TO_READ, &fd);
    if (errnum)
        return pk_error_errno(path, errnum);
    struct pk_error *err = load(file, fd);
    pk_close(fd);
    return err ? err : pk_file_unpack(file);
}

void pk_file_close(struct pk_file *file)
{
    if (file->is_mapped)
        pk_unmap_file(file->data, file->size);
    else if (!file->is_borrowed)
        free((void *)file->data);
    *file = (struct pk_file){0};
}

void pk_file_release(const struct pk_file *file, size_t *released, size_t offset)
{
    size_t start = *released & -(size_t)RELEASE_NBYTES;
    size_t end = offset & -(size_t)RELEASE_NBYTES;
    if (!file->is_mapped || end <= start)
        return;
    pk_release_pages(file->data + start, end - start);
    *released = end;
}

struct pk_file_id pk_file_id_of(const struct pk_status *status)
{
    if (status->type != PK_REGULAR_FILE)
        return (struct pk_file_id){0};
    return (struct pk_file_id){.device = status->device, .inode = status->inode, .exists = true};
}

struct pk_file_id pk_id_of_input(const char *path)
{
    struct pk_status status;
    if (strcmp(path, "-") == 0)
        pk_status_of_open(PK_STANDARD_INPUT, &status);
    else
        pk_status_of(path, &status);
    return pk_file_id_of(&status);
}

bool pk_same_file(const char *input, const char *other)
{
    return strcmp(other, "-") != 0 && pk_ids_equal(pk_id_of_input(input), pk_id_of_input(other));
}

bool pk_peek_file(const char *path, void *bytes, size_t nbytes)
{
    int fd;
    if (pk_open(path, PK_TO_READ, &fd) != 0)
        return false;
    size_t nread = 0;
    pk_read_fully(fd, &(uint64_t){0}, bytes, nbytes, &nread);
    pk_close(fd);
    return nread == nbytes;
}
