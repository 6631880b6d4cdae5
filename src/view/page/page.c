#include "view/page/page.h"

struct pk_error *pk_put_page(struct pk_sink *sink, struct pk_page_side shown,
                             struct pk_page_side base)
{
    struct pk_sink data = PK_MEMORY_SINK; /* so that a failure leaves no half page in a pipe */
    struct pk_json json = {.sink = &data, .max_depth = 1, .is_in_page = true};
    struct pk_error *err = pk_put_page_data(&json, shown, base);
    if (!err && data.errnum)
        err = pk_error_nomem();
    if (!err) {
        pk_put_string(sink, (const char *)pk_page_start);
        pk_put(sink, data.buffer, data.used);
        pk_put_string(sink, (const char *)pk_page_end);
    }
    pk_sink_free(&data);
    return err;
}
