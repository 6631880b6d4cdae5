/* cov.c - the cov command, which only has commands of its own. */
#include "cli/coverage.h"

static const struct pk_command *const commands[] = {&pk_cov_report_command, &pk_cov_show_command,
                                                    &pk_cov_export_command, &pk_cov_tests_command};

static const struct pk_refusal refusals[] = {
    {"gcov", "profkit does not read gcov's files; use gcov, or LLVM's own llvm-cov"},
    {"convert-for-testing",
     "profkit reads what it writes, but cannot write it; use LLVM's own llvm-cov"},
    {0},
};

const struct pk_command pk_cov_command = {
    .name = "cov",
    .operands = "COMMAND",
    .summary = "Report which lines, branches and functions of a program ran.",
    .options = (const struct pk_option[]){{0}},
    .commands = commands,
    .ncommands = PK_COUNT_OF(commands),
    .refusals = refusals,
};
