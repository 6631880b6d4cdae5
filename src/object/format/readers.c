#include "object/format/readers.h"

enum pk_section_role pk_role_of_name(const struct pk_object *object, struct pk_text name)
{
    for (enum pk_section_role role = 0; role < PK_NROLES; role++)
        if (pk_role_name(object, role) && pk_text_is(name, pk_role_name(object, role)))
            return role;
    return PK_ROLE_NONE;
}

void pk_add_section(struct pk_object *object, struct pk_cursor *c, struct pk_object_section section)
{
    if (c->err || !section.role)
        return;
    section.name = pk_role_name(object, section.role);
    section.has_contents = section.offset != 0;
    if (section.has_contents) {
        struct pk_cursor whole = pk_object_cursor(&object->file);
        pk_cursor_seek(&whole, section.offset, section.name);
        pk_cursor_take(&whole, section.nbytes, 1, section.name);
        c->err = whole.err;
    }
    if (!c->err)
        pk_cursor_allocated(c, PK_VEC_PUSH(&object->sections, section));
}
