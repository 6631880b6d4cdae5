#include "cli/describe.h"

#include <stdio.h>

#include "view/text/json.h"

static const char *value_word(const struct pk_option *option)
{
    if (!pk_option_takes_value(option))
        return "none";
    if (option->choices)
        return "choice";
    return option->type == PK_OPT_STRING || option->type == PK_OPT_WORDS ? "text" : "number";
}

static void put_options(struct pk_json *json, const struct pk_option *options)
{
    for (const struct pk_option *option = options; option->name; option++) {
        pk_json_open(json, NULL, '{');
        pk_json_word(json, "name", option->name);
        pk_json_word(json, "letter", (const char[]){option->letter, '\0'});
        pk_json_word(json, "value", value_word(option));
        pk_json_word(json, "arg", option->arg);
        pk_json_word(json, "help", option->help);
        pk_json_word(json, "listed", option->is_hidden ? "hidden" : "usual");
        pk_json_open(json, "choices", '[');
        for (const struct pk_choice *choice = option->choices; choice && choice->name; choice++) {
            pk_json_open(json, NULL, '{');
            pk_json_word(json, "name", choice->name);
            pk_json_word(json, "help", choice->help);
            pk_json_close(json, '}');
        }
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
}

/* Those of a group follow it, with names such as "cov show". */
static void put_commands(struct pk_json *json, const char *group,
                         const struct pk_command *const *commands, size_t ncommands)
{
    for (size_t i = 0; i < ncommands; i++) {
        char name[64];
        (void)snprintf(name, sizeof name, "%s%s%s", group, group[0] ? " " : "", commands[i]->name);
        pk_json_open(json, NULL, '{');
        pk_json_word(json, "name", name);
        pk_json_word(json, "operands", commands[i]->operands);
        pk_json_word(json, "summary", commands[i]->summary);
        pk_json_open(json, "options", '[');
        put_options(json, commands[i]->options);
        put_options(json, pk_common_options);
        pk_json_close(json, ']');
        pk_json_close(json, '}');
        put_commands(json, commands[i]->name, commands[i]->commands, commands[i]->ncommands);
    }
}

struct pk_error *pk_describe_commands(const struct pk_command *const *commands, size_t ncommands)
{
    struct pk_sink sink = PK_MEMORY_SINK;
    struct pk_json json = {.sink = &sink};
    pk_json_open(&json, NULL, '[');
    put_commands(&json, "", commands, ncommands);
    pk_json_close(&json, ']');
    pk_put_byte(&sink, '\n');
    struct pk_error *err = sink.errnum ? pk_error_nomem() : NULL;
    if (!err)
        (void)fwrite(sink.buffer, 1, sink.used, stdout); /* main() checks the stream */
    pk_sink_free(&sink);
    return err;
}
