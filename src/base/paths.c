#include "base/paths.h"

bool pk_path_is_absolute(struct pk_text path)
{
    return pk_text_starts(path, '/') || (path.length > 2 && path.data[1] == ':' &&
                                         (path.data[2] == '/' || path.data[2] == '\\'));
}

/* In place, which is safe since the path only gets shorter. */
static void remove_dots(char *path)
{
    size_t root = path[0] == '/';
    size_t length = root;
    size_t ndroppable = 0; /* the components that a ".." can take back */
    for (struct pk_text rest = pk_text_of(path); rest.length;) {
        struct pk_text component = pk_text_cut(&rest, '/');
        bool is_up = pk_text_is(component, "..");
        if (is_up && ndroppable) {
            while (length > root && path[--length] != '/') {
            }
            ndroppable--;
        } else if (component.length && !pk_text_is(component, ".") && !(is_up && root)) {
            if (length > root)
                path[length++] = '/';
            memmove(path + length, component.data, component.length);
            length += component.length;
            ndroppable += !is_up;
        }
    }
    path[length] = '\0';
}

char *pk_path_join(struct pk_arena *arena, struct pk_text folder, struct pk_text path)
{
    char *joined = pk_arena_zeros(arena, folder.length + path.length + 2, 1);
    if (!joined)
        return NULL;
    size_t start = folder.length ? folder.length + 1 : 0;
    if (folder.length) {
        memcpy(joined, folder.data, folder.length);
        joined[folder.length] = '/';
    }
    memcpy(joined + start, path.data, path.length);
    remove_dots(joined);
    return joined;
}

char *pk_path_tidy(struct pk_arena *arena, struct pk_text path)
{
    char *tidy = pk_arena_string(arena, path.data, path.length);
    if (!tidy)
        return NULL;
    for (char *slash = tidy; (slash = strchr(slash, '\\'));)
        *slash = '/';
    remove_dots(tidy);
    return tidy;
}

const char *pk_path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    length -= length && folder[length - 1] == '/';
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}
