#include "profile/destination.h"

struct pk_error *pk_destination_take(struct pk_destination *destination, const char *path,
                                     const struct pk_listener *listener)
{
    *destination = pk_destination_at(path);
    return strcmp(path, "-") == 0 ? NULL : pk_lock_take(&destination->lock, path, listener);
}

void pk_destination_release(struct pk_destination *destination)
{
    pk_lock_release(&destination->lock);
}

struct pk_error *pk_destination_find(struct pk_destination *destination, struct pk_inputs *inputs)
{
    struct pk_file_id id = pk_file_id_of(&destination->lock.status);
    const char *unnamed = NULL;
    size_t nkept = 0;
    for (size_t i = 0; i < inputs->list.count; i++) {
        struct pk_input input = inputs->list.items[i];
        input.is_replaced = pk_ids_equal(input.id, id);
        if (input.is_replaced && input.is_in_directory && input.nbytes) {
            unnamed = input.path;
            continue;
        }
        destination->is_input |= input.is_replaced && !input.is_in_directory;
        inputs->list.items[nkept++] = input;
    }
    inputs->list.count = nkept;
    if (!unnamed || destination->is_input)
        return NULL;
    return pk_errorf(PK_ERR_USAGE,
                     "%s: the output exists, and lies in an input directory; delete it to start "
                     "afresh, or name it as an input too, to add to it",
                     unnamed);
}

struct pk_error *pk_destination_open(struct pk_destination *destination, bool is_text)
{
    struct pk_output *output = &destination->output;
    struct pk_error *err = pk_output_open(output, destination->path);
    if (!err && !is_text && pk_output_is_terminal(output))
        return pk_output_close(
            output, pk_error_of(PK_ERR_USAGE, PK_CODE_BINARY_TO_TERMINAL,
                                "cannot write a non-text format profile to the terminal"));
    output->is_durable = destination->is_input;
    return err;
}

struct pk_error *pk_destination_close(struct pk_destination *destination, struct pk_error *err)
{
    if (!err && destination->is_input && destination->output.draft.target)
        err = pk_lock_check(&destination->lock, destination->path);
    return pk_output_close(&destination->output, err);
}
