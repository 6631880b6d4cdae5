/* main.c - finds the command, parses its options, and runs it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/describe.h"
#include "cli/response_files.h"
#include "instr/versions.h"
#include "os/program/process.h"

#define ORACLE_MINOR_AND_PATCH "1.8"

static const struct pk_command *const commands[] = {
    &pk_merge_command,  &pk_show_command,     &pk_overlap_command, &pk_order_command,
    &pk_diff_command,   &pk_subtract_command, &pk_gen_command,     &pk_collect_command,
    &pk_check_command,  &pk_top_command,      &pk_tree_command,    &pk_export_command,
    &pk_report_command,
};

/*
 * Scripts take the last word of the line that says "LLVM version", and want no other "version N".
 */
static void print_version(const char *program)
{
    unsigned release;
    pk_error_free(pk_chosen_release(NULL, program, &release));
    if (!release || release == PK_ORACLE_RELEASE)
        printf("profkit, compatible with LLVM version %d." ORACLE_MINOR_AND_PATCH "\n",
               PK_ORACLE_RELEASE);
    else
        printf("profkit, compatible with LLVM version %u.0.0\n", release);
    printf("  profkit " PK_VERSION "\n");
}

static void print_overview(const char *program)
{
    printf("OVERVIEW: profile data for profile-guided optimization and code coverage\n\n"
           "USAGE: %s COMMAND [options]\n\nCOMMANDS:\n",
           program);
    for (size_t i = 0; i < PK_COUNT_OF(commands); i++)
        printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
    printf("\n'%s COMMAND --help' lists a command's options.\n", program);
}

static void print_help(const char *invocation, const struct pk_command *command, bool with_hidden)
{
    printf("OVERVIEW: %s\n\nUSAGE: %s [options] %s\n\nOPTIONS:\n", command->summary, invocation,
           command->operands);
    pk_options_print_help(command->options, with_hidden);
    pk_options_print_help(pk_common_options, with_hidden);
}

/* LLVM puts its own name, not "error:", before each line of a complaint about the command line. */
static int refuse_usage(const char *program, struct pk_error *err)
{
    for (const char *line = err->message; *line;) {
        size_t length = strcspn(line, "\n");
        pk_print_message(program, ": ", (struct pk_text){line, length});
        line += length + (line[length] == '\n');
    }
    pk_error_free(err);
    return EXIT_FAILURE;
}

/* For a complaint that names a file, whose line breaks are not ours. */
static int refuse_files(const char *program, struct pk_error *err)
{
    pk_print_message(program, ": ", pk_text_of(err->message));
    pk_error_free(err);
    return EXIT_FAILURE;
}

/* Files that are found through directories and lists are the command's to check. */
static struct pk_error *guard_output(const struct pk_command *command, const void *args,
                                     const pk_word_list *operands,
                                     const pk_word_list *response_files)
{
    const char *output = pk_output_option(command->options, args);
    size_t first = command == &pk_collect_command ? SIZE_MAX : command->nreplaceable_operands;
    struct pk_error *err = NULL;
    if (first < operands->count)
        err = pk_guard_paths(operands->items + first, operands->count - first, output);
    if (!err)
        err = pk_guard_paths(response_files->items, response_files->count, output);
    return err ? err : pk_guard_options(command->options, args, output);
}

/* The first word is the command's name, unless the program's own name stands for it. */
static int run_command(const char *program, const struct pk_command *command, bool is_named,
                       struct pk_command_line *line)
{
    const pk_word_list *words = &line->words;
    char invocation[256];
    snprintf(invocation, sizeof invocation, "%s%s%s", program, is_named ? " " : "",
             is_named ? command->name : "");
    struct pk_common_args common = {0};
    void *args = pk_arena_copy(&line->arena, command->defaults, 1, command->args_nbytes);
    if (!args)
        return refuse_usage(program, pk_error_nomem());
    struct pk_error *err = pk_options_parse(command->options, args, &common,
                                            is_named ? words->items + 1 : words->items,
                                            words->count - is_named, invocation);
    if (!err && common.operands.count > command->max_noperands)
        err = pk_errorf(PK_ERR_USAGE,
                        "Too many positional arguments specified! '%s' takes %zu at most",
                        invocation, command->max_noperands);

    bool only_asks = common.help || common.help_hidden || common.version;
    if (!err && !only_asks && common.operands.count < command->min_noperands)
        err = pk_errorf(PK_ERR_USAGE,
                        "Not enough positional command line arguments specified! '%s' takes %s",
                        invocation, command->operands);

    int status = EXIT_SUCCESS;
    if (err) {
        status = refuse_usage(program, err);
    } else if (common.help || common.help_hidden) {
        print_help(invocation, command, common.help_hidden);
    } else if (common.version) {
        print_version(program);
    } else if ((err = guard_output(command, args, &common.operands, &line->response_files))) {
        status = refuse_files(invocation, err);
    } else {
        struct pk_console console;
        pk_console_init(&console);
        err = command->run(args, &(struct pk_invocation){program, &common.operands, &console,
                                                         &status, common.noperands_before_dashes,
                                                         pk_output_option(command->options, args),
                                                         command->name});
        if (pk_console_finish(&console, err) != EXIT_SUCCESS && !status)
            status = EXIT_FAILURE;
    }
    pk_options_free(command->options, args);
    free((void *)common.operands.items);
    return status;
}

static int run_without_command(const char *program, const pk_word_list *words)
{
    static const struct pk_option options[] = {{"help-json", .type = PK_OPT_FLAG}, {0}};
    bool describes = false;
    struct pk_common_args common = {0};
    struct pk_error *err =
        pk_options_parse(options, &describes, &common, words->items, words->count, program);
    free((void *)common.operands.items);
    if (err)
        return refuse_usage(program, err);
    if (describes) {
        err = pk_describe_commands(commands, PK_COUNT_OF(commands));
        return err ? refuse_usage(program, err) : EXIT_SUCCESS;
    }
    if (common.version)
        print_version(program);
    else if (common.help || common.help_hidden)
        print_overview(program);
    else
        return refuse_usage(
            program,
            pk_errorf(PK_ERR_USAGE, "No subcommand specified! Run %s --help for usage.", program));
    return EXIT_SUCCESS;
}

static int dispatch(const char *program, struct pk_command_line *line)
{
    const pk_word_list *words = &line->words;
    if (strstr(program, "llvm-profgen"))
        return run_command(program, &pk_gen_command, false, line);
    if (!words->count || words->items[0][0] == '-')
        return run_without_command(program, words);
    const char *name = words->items[0];
    struct pk_suggestion suggestion = {.typed = name, .typed_length = strlen(name)};
    for (size_t i = 0; i < PK_COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return run_command(program, commands[i], true, line);
        pk_suggestion_consider(&suggestion, commands[i]->name);
    }
    return refuse_usage(program,
                        pk_errorf(PK_ERR_USAGE,
                                  "Unknown subcommand '%s'.  Try: '%s --help'\nDid you mean '%s'?",
                                  name, program, suggestion.best));
}

static int run_program(const char *program, int argc, char **argv)
{
    struct pk_command_line line = {0};
    struct pk_error *err = NULL;
    bool is_passed_on = false; /* to the command that collect runs, which has its own use for @ */
    for (int i = 1; i < argc && !err; i++) {
        is_passed_on |= strcmp(argv[i], "--") == 0 && strcmp(argv[1], pk_collect_command.name) == 0;
        if (!is_passed_on)
            err = pk_expand_word(argv[i], &line);
        else if (!PK_VEC_PUSH(&line.words, argv[i]))
            err = pk_error_nomem();
    }
    int status = err ? refuse_files(program, err) : dispatch(program, &line);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = refuse_usage(program, pk_error_errno("standard output", errno));
    pk_command_line_free(&line);
    return status;
}

int main(int argc, char **argv)
{
    return pk_run_program(run_program, argc, argv);
}
