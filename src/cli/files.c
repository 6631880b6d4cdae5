/* files.c - how commands open their operands and their output. */
#include "cli/command.h"

struct pk_error *pk_read_operands(const struct pk_invocation *invocation,
                                  const struct pk_pair_options *options, struct pk_pair *pair)
{
    const pk_word_list *operands = invocation->operands;
    struct pk_error *err = pk_pair_read(pair, operands->items[0], operands->items[1], options);
    pk_console_clear_progress(invocation->console);
    return err;
}

struct pk_error *pk_open_pair_report(const struct pk_pair *pair, const char *path,
                                     struct pk_output *output)
{
    struct pk_error *err = pk_guard_inputs(&pair->inputs[0], path);
    if (!err)
        err = pk_guard_inputs(&pair->inputs[1], path);
    return err ? err : pk_output_open(output, path);
}

struct pk_error *pk_open_profile_output(const char *path, bool is_text, struct pk_output *output)
{
    struct pk_error *err = pk_output_open(output, path);
    if (!err && !is_text && pk_output_is_terminal(output))
        return pk_output_close(output, pk_errorf(PK_ERR_USAGE,
                                                 "cannot write a non-text format profile to the "
                                                 "terminal; give -o FILE or --text"));
    return err;
}
