import os
import subprocess

import pytest


@pytest.fixture
def inside(monkeypatch):
    """The words that run a command among private mounts, which relative paths now lead to too."""
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), "these tests need user namespaces"
        here = os.getcwd()
        monkeypatch.chdir(f"/proc/{holder.pid}/cwd")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials",
               "--wd"]
        os.chdir(here)
