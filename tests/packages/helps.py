"""What the program's own help says, which pages and completions must agree with."""
import re

from support.tools import profkit

COMMANDS = re.findall(r"^  (\w+) ", profkit("--help").out, re.MULTILINE)


def help_of(command):
    return profkit(command, "--help-hidden").out


def long_options_of(command):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", help_of(command), re.MULTILINE))
