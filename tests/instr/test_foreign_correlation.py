"""Correlation with binaries for macOS and Windows."""
import os
import random
import shutil

import pytest

from instr.foreign import as_on_windows, link_for_macos, link_for_windows, run_on_linux
from instr.lightweight import OPTIONS
from support.files import corrupt, read, write
from support.tools import llvm, profkit, refusal, run


@pytest.mark.parametrize("arch, dwarf", [("arm64", "-gdwarf-5"), ("x86_64", "-gdwarf-4")])
def test_a_dsym_bundle(arch, dwarf):
    truth = run_on_linux("debug-info")
    bundle = link_for_macos(arch, "debug-info", dwarf)
    words = ["merge", "--text", f"--debug-info={bundle}", "linux.profraw"]
    assert profkit(*words).out == llvm(*words).out == truth
    words = ["show", f"--debug-info={bundle}", "--show-format=yaml"]
    assert profkit(*words).out == llvm(*words).out
    write(f"{bundle}/Contents/Resources/DWARF/.DS_Store", "")
    for path in f"{bundle}/", f"{bundle}/Contents/Resources/DWARF/{arch}":
        assert profkit("merge", "--text", f"--debug-info={path}", "linux.profraw").out == truth


def test_what_is_no_use_on_macos_is_named():
    run_on_linux("debug-info")
    bundle = link_for_macos()
    link_for_macos("x86_64")
    run("llvm-lipo-22", "-create", "arm64", "x86_64", "-output", "fat")
    shutil.copy("arm64", f"{bundle}/Contents/Resources/DWARF/other")
    os.makedirs("empty.dSYM/Contents/Resources/DWARF")
    for option, cause in {"--debug-info=arm64": "give its dSYM bundle",
                          "--debug-info=fat": "lipo -thin",
                          "--binary-file=arm64": "only ELF and COFF are supported",
                          f"--debug-info={bundle}": "name one of the 2 files",
                          "--debug-info=empty.dSYM": "no objects found in dSYM bundle",
                          "--debug-info=.": "not a dSYM bundle"}.items():
        assert cause in profkit("merge", option, "linux.profraw", "-o", "out", status=1).err


@pytest.mark.parametrize("kind, flags", [
    ("binary", []), ("binary", ["-fcoverage-mcdc"]), ("debug-info", []),
    ("binary", ["-mllvm", "-enable-single-byte-coverage"])])
def test_a_windows_program(kind, flags):
    truth = run_on_linux(kind, *flags)
    link_for_windows(kind, *flags)
    data = read("linux.profraw")
    path = write("windows.profraw", data if "-mllvm" in flags else as_on_windows(data))
    words = ["merge", "--text", f"{OPTIONS[kind]}=app.exe", path]
    assert profkit(*words).out == truth and ("Bitmap" in truth) == ("-fcoverage-mcdc" in flags)
    if kind == "binary" and not flags:
        assert llvm(*words).out == truth
        assert "give the binary that wrote it" in refusal("merge", words[2], "linux.profraw")


def test_damaged_binaries_are_refused_or_read():
    rng = random.Random(0)
    run_on_linux("debug-info")
    link_for_windows("binary", "-fcoverage-mcdc")
    path = write("windows.profraw", as_on_windows(read("linux.profraw")))
    for binary, words in [(link_for_macos() + "/Contents/Resources/DWARF/arm64",
                           ["--debug-info=bad", "linux.profraw"]),
                          ("app.exe", ["--binary-file=bad", path])]:
        for _ in range(40):
            write("bad", corrupt(rng, read(binary)))
            assert profkit("merge", *words, "-o", "out", status=None).status in (0, 1)
