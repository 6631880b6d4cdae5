#include "view/page/page.h"

struct pk_error *pk_put_page(struct pk_sink *sink, struct pk_page_side shown,
                             struct pk_page_side base)
{
    struct pk_json json = {.sink = sink, .max_depth = 1, .is_in_page = true};
    pk_put_string(sink, (const char *)pk_page_start);
    struct pk_error *err = pk_put_page_data(&json, shown, base);
    if (!err)
        pk_put_string(sink, (const char *)pk_page_end);
    return err;
}
