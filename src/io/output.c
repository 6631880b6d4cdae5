#include "io/output.h"

struct pk_error *pk_output_open(struct pk_output *output, const char *path)
{
    *output = (struct pk_output){.path = path};
    int errnum = pk_draft_open(&output->draft, path);
    output->sink.fd = output->draft.fd;
    output->sink.is_draft = output->draft.target != NULL;
    return errnum ? pk_output_close(output, pk_error_errno(path, errnum)) : NULL;
}

bool pk_output_is_terminal(const struct pk_output *output)
{
    return pk_is_terminal(output->sink.fd);
}

struct pk_error *pk_output_close(struct pk_output *output, struct pk_error *err)
{
    if (!err) {
        pk_sink_flush(&output->sink);
        int errnum = output->sink.errnum;
        if (!errnum)
            errnum = pk_draft_publish(&output->draft, output->is_durable);
        err = errnum ? pk_error_errno(output->path, errnum) : NULL;
    }
    pk_draft_close(&output->draft);
    pk_sink_free(&output->sink);
    return err;
}
