"""What the program's own help says, which pages and completions must agree with."""
import re

from support.tools import profkit


def commands_in(*group):
    return re.findall(r"^  (\w+) ", profkit(*group, "--help").out, re.MULTILINE)


COMMANDS = commands_in()
COV_COMMANDS = [f"cov {name}" for name in commands_in("cov")]
RUNNABLE = [name for name in COMMANDS if name != "cov"] + COV_COMMANDS


def help_of(command):
    return profkit(*command.split(), "--help-hidden").out


def long_options_of(command):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", help_of(command), re.MULTILINE))
