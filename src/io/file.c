#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/vec.h"
#include "io/unpack.h"

enum {
    SMALLEST_MAPPED_NBYTES = 1 << 20, /* a smaller copy stays in the cache, and beats a mapping */
    STREAM_CHUNK_NBYTES = 64 << 10,
    RELEASE_NBYTES = 4 << 20,
    MAX_STREAM_GIB = 8,
};

/*
 * A mapped file that shrinks raises SIGBUS, so a thread that blocks the signal maps none. The
 * command handles it. The library's threads block it, since they cannot know what their caller
 * would do.
 */
static bool may_map(void)
{
    sigset_t blocked;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGBUS);
}

static struct pk_error *read_stream(struct pk_file *file, int fd, const struct stat *status)
{
    PK_VEC(uint8_t) bytes = {0};
    size_t chunk = S_ISREG(status->st_mode) ? (size_t)status->st_size + 1 : STREAM_CHUNK_NBYTES;
    struct pk_error *err = NULL;
    for (ssize_t got = 1; got != 0 && !err;) {
        if (bytes.count == bytes.capacity && !PK_VEC_RESERVE(&bytes, chunk)) {
            err = pk_error_errno(file->path, ENOMEM);
            break;
        }
        got = read(fd, bytes.items + bytes.count, bytes.capacity - bytes.count);
        if (got < 0 && errno != EINTR)
            err = pk_error_errno(file->path, errno);
        if (got <= 0)
            continue;
        bytes.count += (size_t)got;
        if (S_ISCHR(status->st_mode) && !isatty(fd))
            err = pk_errorf(PK_ERR_IO, "%s: is a device, not a file or a pipe", file->path);
        else if (!S_ISREG(status->st_mode) && (uint64_t)bytes.count >> 30 >= MAX_STREAM_GIB)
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

static struct pk_error *load(struct pk_file *file, int fd, bool at_start)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return pk_error_errno(file->path, errno);
    if (at_start && S_ISREG(status.st_mode) && status.st_size >= SMALLEST_MAPPED_NBYTES &&
        may_map()) {
        size_t size = (size_t)status.st_size;
        void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data != MAP_FAILED) {
            *file = (struct pk_file){file->path, data, size, .is_mapped = true};
            return NULL;
        }
    }
    return read_stream(file, fd, &status);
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
    bool is_standard = strcmp(path, "-") == 0;
    int fd = is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pk_error_errno(path, errno);
    struct pk_error *err = load(file, fd, !is_standard);
    if (!is_standard)
        close(fd);
    return err ? err : pk_file_unpack(file);
}

void pk_file_close(struct pk_file *file)
{
    if (file->is_mapped)
        munmap((void *)file->data, file->size);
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
    madvise((void *)(file->data + start), end - start, MADV_DONTNEED);
    *released = end;
}

struct pk_file_id pk_file_id_of(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return (struct pk_file_id){0};
    return (struct pk_file_id){.device = status->st_dev, .inode = status->st_ino, .exists = true};
}

struct pk_file_id pk_id_of_input(const char *path)
{
    struct stat status;
    int result = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(path, &status);
    return result == 0 ? pk_file_id_of(&status) : (struct pk_file_id){0};
}

bool pk_same_file(const char *input, const char *other)
{
    return strcmp(other, "-") != 0 && pk_ids_equal(pk_id_of_input(input), pk_id_of_input(other));
}
