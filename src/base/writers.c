#include "base/writers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/compiler.h"
#include "base/names.h"

/* This kernel knows nothing of the writers on other machines. */
static bool is_shared(const struct statfs *system)
{
    static const uint32_t kinds[] = {NFS_SUPER_MAGIC,  CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                     CEPH_SUPER_MAGIC, V9FS_MAGIC,       FUSE_SUPER_MAGIC,
                                     AFS_FS_MAGIC,     0x0bd00bd0 /* Lustre */};
    for (size_t i = 0; i < PK_COUNT_OF(kinds); i++)
        if ((uint32_t)system->f_type == kinds[i])
            return true;
    return false;
}

/* An overlay's files may have another device in /proc than in stat, so a name serves too. */
static void make_keys(uint64_t keys[2], uint64_t inode, uint64_t device, const char *path)
{
    const char *name = strrchr(path, '/');
    const uint64_t pairs[2][2] = {{inode, device}, {inode, pk_hash_bytes(name, strlen(name))}};
    for (size_t i = 0; i < 2; i++)
        keys[i] = pk_hash_bytes((const char *)pairs[i], sizeof pairs[i]);
}

/* A line is "START-END rw-s OFFSET MAJOR:MINOR INODE PATH". */
static bool add_mapping(struct pk_mappings *mappings, char *line)
{
    char *next = strchr(line, ' ');
    if (!next || strlen(next) < sizeof "rw-s" || next[2] != 'w' || next[4] != 's' ||
        !(next = strchr(next + sizeof "rw-s" + 1, ' ')) || !strchr(next, '/'))
        return true;
    line = strsep(&line, "\n");
    unsigned high = (unsigned)strtoul(next, &next, 16);
    unsigned low = (unsigned)strtoul(next + 1, &next, 16);
    uint64_t keys[2];
    make_keys(keys, strtoull(next, NULL, 10), makedev(high, low), line);
    return pk_map_add(&mappings->keys, keys[0], mappings) &&
           pk_map_add(&mappings->keys, keys[1], mappings);
}

/* A process that has ended, or is another user's, is no failure. */
static bool add_process(struct pk_mappings *mappings, const char *id)
{
    char path[sizeof "/proc//maps" + NAME_MAX];
    snprintf(path, sizeof path, "/proc/%s/maps", id);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM;
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    while (ok && getline(&line, &capacity, maps) > 0)
        ok = add_mapping(mappings, line);
    ok = ok && (feof(maps) || errno == ESRCH);
    free(line);
    fclose(maps);
    return ok;
}

static bool read_mappings(struct pk_mappings *mappings)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool ok = true;
    bool has_any = false;
    for (const struct dirent *entry; ok && (errno = 0, entry = readdir(processes));) {
        if (entry->d_name[0] < '0' || entry->d_name[0] > '9')
            continue;
        has_any = true;
        ok = add_process(mappings, entry->d_name);
    }
    ok = ok && has_any && !errno;
    closedir(processes);
    return ok;
}

void pk_mappings_forget(struct pk_mappings *mappings)
{
    pk_map_free(&mappings->keys);
    *mappings = (struct pk_mappings){0};
}

static enum pk_writers mappers_of(int fd, const char *path, struct pk_mappings *mappings)
{
    if (!mappings->is_read)
        mappings->is_whole = read_mappings(mappings);
    mappings->is_read = true;
    struct stat status;
    if (!mappings->is_whole || fstat(fd, &status) != 0)
        return PK_UNKNOWN_WRITERS;
    uint64_t keys[2];
    make_keys(keys, status.st_ino, status.st_dev, path);
    return pk_map_get(&mappings->keys, keys[0]) || pk_map_get(&mappings->keys, keys[1])
               ? PK_SOME_WRITERS
               : PK_NO_WRITERS;
}

/*
 * Linux grants a read lease only if nobody can write. A writer that comes in the instant before it
 * is given back raises a signal, which by default would kill us; SIGURG is ignored.
 * On an overlay, as in a container, a mapping holds the file beneath and so prevents no lease.
 */
enum pk_writers pk_writers_of(int fd, const char *path, struct pk_mappings *mappings)
{
    struct statfs system;
    if (fstatfs(fd, &system) != 0 || is_shared(&system) || fcntl(fd, F_SETSIG, SIGURG) != 0)
        return PK_UNKNOWN_WRITERS;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN ? PK_SOME_WRITERS : PK_UNKNOWN_WRITERS;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return system.f_type == OVERLAYFS_SUPER_MAGIC ? mappers_of(fd, path, mappings) : PK_NO_WRITERS;
}
