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

struct pk_error *pk_check_not_replaced(const char *input, const char *output)
{
    if (!pk_same_file(input, output))
        return NULL;
    return pk_errorf(PK_ERR_USAGE,
                     "Input file name cannot be the same as the output file name! The "
                     "report would replace %s",
                     input);
}

struct pk_error *pk_open_report(const struct pk_invocation *invocation, const char *path,
                                struct pk_output *output)
{
    struct pk_error *err = NULL;
    for (size_t i = 0; !err && i < invocation->operands->count; i++)
        err = pk_check_not_replaced(invocation->operands->items[i], path);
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
