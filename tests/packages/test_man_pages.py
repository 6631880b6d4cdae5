"""The installed man pages, as man and groff read them."""
import re

import pytest

from packages.helps import COMMANDS, COV_COMMANDS, RUNNABLE, help_of
from support.tools import run

pytestmark = pytest.mark.unsanitized


def man(installed, page):
    """Found through PATH alone. It must give no warning at the usual width."""
    env = {"PATH": f"{installed}/bin:/usr/bin", "MANPATH": "", "MANWIDTH": "80", "MANOPT": "",
           "LC_ALL": "C.UTF-8"}
    shown = run("man", "--warnings=w", page, env=env)
    assert shown.err == "" and not re.search(r"@\w+@", shown.out)
    return shown.out


def test_the_first_page_leads_to_one_for_each_command(installed):
    named = re.findall(r"^ +profkit-([\w-]+)\(1\)$", man(installed, "profkit"), re.MULTILINE)
    assert [name.replace("-", " ") for name in named] == COMMANDS + COV_COMMANDS
    assert {"merge", "cov-show"} <= set(named)
    pages = sorted((installed / "share/man/man1").iterdir())
    assert len(pages) == 1 + len(named)
    assert f'"profkit-merge - {help_of("merge").splitlines()[0].split(": ")[1]}"' in run(
        "lexgrog", *pages).out


@pytest.mark.parametrize("command", RUNNABLE)
def test_a_page_has_every_word_of_the_help(installed, command):
    page = "".join(man(installed, "-".join(["profkit", *command.split()])).split())
    _, usage, options = help_of(command).split("\n\n")
    assert "".join(usage.split()[1:]) in page
    for entry in re.split(r"\n(?=  -\w, --| {6}--)", options)[1:]:
        assert "".join(entry.split()) in page
