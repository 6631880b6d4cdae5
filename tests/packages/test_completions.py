"""The installed completions, in the real shells."""
import os
import pty
import select
import shlex
import subprocess
from pathlib import Path

import pytest

from packages.helps import COMMANDS, RUNNABLE, long_options_of
from support.files import write
from support.tools import HANG_SECONDS, run

pytestmark = pytest.mark.unsanitized

# Here profkit only records its arguments, and ^A inserts every match.
RECORDER = "profkit() { printf '%q ' \"$@\" >>../lines; echo >>../lines; }\n"
BASH = RECORDER + "bind '\"\\C-a\": insert-completions'\n"
ZSH = RECORDER + """
fpath=($SHARE/zsh/site-functions $fpath)
autoload compinit && compinit -uD
zle -C all-matches complete-word _generic
bindkey -e && bindkey ^A all-matches
zstyle ':completion:all-matches::::' completer _all_matches _complete
zstyle ':completion:all-matches:*' insert true
"""
PLAIN_BASH = BASH + '. "$SHARE/bash-completion/completions/profkit"\n'
SETUPS = {
    "bash": PLAIN_BASH,
    "bash-whole-words": PLAIN_BASH + "COMP_WORDBREAKS=${COMP_WORDBREAKS/=}\n",
    "bash-completion": BASH + "XDG_DATA_DIRS=$SHARE\n"
                              ". /usr/share/bash-completion/bash_completion\n",
    "zsh": ZSH,
}
SHELLS = [*SETUPS, "fish"]

# What is typed before Tab, and its last word afterwards.
CASES = {
    "mer": "merge",
    "--vers": "--version",
    "merge --spar": "--sparse",
    "merge -spar": "-sparse",
    "merge fir": "first.profraw",
    "merge two": "two words",
    "merge --sparse fir": "first.profraw",
    "merge -o fir": "first.profraw",
    "merge --output=fir": "--output=first.profraw",
    "merge --output=two": "--output=two words",
    "merge --failure-mode=w": "--failure-mode=warn",
    "merge --failure-mode w": "warn",
    "merge -failure-mode=w": "-failure-mode=warn",
    "merge first.profraw --failure-mode=warn --spar": "--sparse",
    "merge --weighted-input=3,fir": "--weighted-input=3,first.profraw",
    "merge --debug-file-directory=f": "--debug-file-directory=folder",
    "merge --correlate=D": "--correlate=D",  # the help of its empty choice is no choice
    "merge -j fir": "fir",
    "merge --function=fir": "--function=fir",
    "merge -- --spar": "--spar",
    "order --failure-m": "--failure-m",
    "cov rep": "report",
    "cov show --show-mcdc-s": "--show-mcdc-summary",
    "cov export --format=l": "--format=lcov",
    "cov report fir": "first.profraw",
    "collect folder -- sha256su": "sha256sum",
    "collect folder -- cat fir": "first.profraw",
}


def type_into(shell, env, lines):
    """The arguments that profkit gets from each line that is typed at a terminal."""
    write(".zshrc", SETUPS[shell])
    words = ["zsh", "-d"] if shell == "zsh" else ["bash", "--rcfile", "../.zshrc"]
    keyboard, terminal = pty.openpty()
    screen = b""
    with subprocess.Popen(["setsid", "--ctty", "--wait", *words], env=env, cwd="files",
                          stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        os.write(keyboard, "".join(f"profkit {line}\n" for line in lines).encode() + b"exit\n")
        try:
            while select.select([keyboard], [], [], HANG_SECONDS)[0]:
                screen += os.read(keyboard, 65536)
        except OSError:  # the shell has closed the terminal
            pass
        process.kill()
    os.close(keyboard)
    recorded = Path("lines").read_text().splitlines()
    assert len(recorded) == len(lines), screen.decode()
    return [shlex.split(line) for line in recorded]


def ask_fish(env, lines):
    script = "".join(f"complete -C 'profkit {line}'; echo ==\n" for line in lines)
    shown = run("fish", "-c", script, env=env, cwd="files")
    assert shown.err == ""
    return [[row.split("\t")[0] for row in answer.splitlines()]
            for answer in shown.out.split("==\n")[:-1]]


@pytest.fixture
def env(installed, tmp_path):
    for name in "first.profraw", "two words", "folder/inner":
        write(f"files/{name}", "")
    os.makedirs("fish/generated_completions")  # or fish starts to index every man page
    homes = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(tmp_path))
    return {**homes, "PATH": f"{installed}/bin:/usr/bin", "TERM": "vt100",
            "SHARE": f"{installed}/share", "XDG_DATA_DIRS": f"{installed}/share"}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_each_kind_of_word(shell, env):
    if shell == "fish":  # it also lists loose matches, and Tab takes the one that begins so
        typed = [line.split()[-1] for line in CASES]
        words = ["|".join(match for match in matches if match.startswith(word)) or word
                 for word, matches in zip(typed, ask_fish(env, CASES))]
    else:
        words = [line[-1] for line in type_into(shell, env, [f"{line}\t" for line in CASES])]
    assert dict(zip(CASES, (word.rstrip("/") for word in words))) == CASES


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_every_command_and_option_is_offered(shell, env):
    lines = ["", *(f"{command} --" for command in RUNNABLE)]
    commands, *options = (ask_fish(env, lines) if shell == "fish" else
                          type_into(shell, env, [f"{line}\x01" for line in lines]))
    assert set(commands) == set(COMMANDS)
    for command, offered in zip(RUNNABLE, options, strict=True):
        names = {word.split("=")[0] for word in offered} - set(command.split())
        assert names == long_options_of(command)
