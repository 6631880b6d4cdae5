#include "object/object.h"

#include <stdio.h>

#include "base/threads.h"

void pk_object_close(struct pk_object *object)
{
    pk_file_close(&object->file);
    free(object->segments.items);
    free(object->sections.items);
    free(object->symbols.items);
    pk_arena_free(&object->arena);
    *object = (struct pk_object){0};
}

const struct pk_object_section *pk_find_section(const struct pk_object *object,
                                                enum pk_section_role role)
{
    for (size_t i = 0; i < object->sections.count; i++)
        if (object->sections.items[i].role == role && object->sections.items[i].has_contents)
            return &object->sections.items[i];
    return NULL;
}

const struct pk_object_section *pk_find_section_header(const struct pk_object *object,
                                                       enum pk_section_role role)
{
    for (size_t i = 0; i < object->sections.count; i++)
        if (object->sections.items[i].role == role)
            return &object->sections.items[i];
    return NULL;
}

struct pk_error *pk_section_contents_in(const struct pk_object *object,
                                        const struct pk_object_section *section,
                                        struct pk_file *contents, struct pk_arena *arena)
{
    const struct pk_file *file = &object->file;
    *contents = (struct pk_file){.path = file->path, .data = file->data};
    if (!section || !section->has_contents)
        return NULL;
    size_t label_nbytes = strlen(file->path) + strlen(section->name) + sizeof "()";
    char *label = pk_arena_alloc(arena, label_nbytes);
    if (!label)
        return pk_error_nomem();
    snprintf(label, label_nbytes, "%s(%s)", file->path, section->name);
    *contents = (struct pk_file){
        .path = label, .data = file->data + section->offset, .size = (size_t)section->nbytes};
    return section->is_compressed ? object->format->decompress(object, section, contents, arena)
                                  : NULL;
}

struct pk_error *pk_section_contents(struct pk_object *object,
                                     const struct pk_object_section *section,
                                     struct pk_file *contents)
{
    return pk_section_contents_in(object, section, contents, &object->arena);
}

struct loading {
    struct pk_object *object;
    const struct pk_wanted_section *wanted;
    struct pk_spinlock lock; /* of the object's arena */
};

static struct pk_error *load_section(void *context, unsigned thread, size_t index)
{
    (void)thread;
    struct loading *job = context;
    struct pk_wanted_section wanted = job->wanted[index];
    struct pk_arena arena = {0};
    struct pk_error *err = pk_section_contents_in(
        job->object, pk_find_section(job->object, wanted.role), wanted.contents, &arena);
    pk_spin_lock(&job->lock);
    pk_arena_adopt(&job->object->arena, &arena);
    pk_spin_unlock(&job->lock);
    return err;
}

struct pk_error *pk_load_sections(struct pk_object *object, const struct pk_wanted_section *wanted,
                                  size_t count, unsigned nthreads)
{
    const struct pk_object_section *largest = pk_find_section(object, wanted[0].role);
    bool needs_threads = largest && largest->is_compressed;
    struct loading job = {.object = object, .wanted = wanted};
    return pk_for_each(needs_threads ? nthreads : 1, count, load_section, &job);
}

struct pk_error *pk_object_read_symbols(struct pk_object *object)
{
    object->symbols.count = 0;
    return object->format->read_symbols(object);
}

const struct pk_symbol *pk_find_symbol(const struct pk_object *object, const char *name)
{
    for (size_t i = 0; i < object->symbols.count; i++)
        if (strcmp(object->symbols.items[i].name, name) == 0)
            return &object->symbols.items[i];
    return NULL;
}

struct pk_build_id_text pk_build_id_text(struct pk_text id)
{
    struct pk_build_id_text text = {""};
    for (size_t i = 0; i < PK_MIN(id.length, sizeof text.digits / 2); i++)
        snprintf(text.digits + 2 * i, 3, "%02x", (uint8_t)id.data[i]);
    return text;
}
