"""Each allocation fails in turn; driver.c checks that this is an error or changes nothing."""
import gzip

import pytest

from gen.running import build
from instr.lightweight import demo
from library.driving import drive
from memprof.programs import app
from support.files import CORPUS, read, write
from support.tools import profkit, run


def starve(script):
    assert int(drive(f"starve {script}").out) > 10


@pytest.mark.parametrize("script", [
    "path=vtable bytes=vtable threads=2 merge dump WRITE_VTABLES write format=1 write",
    f"path={CORPUS}/clang-22/temporal.profdata path={CORPUS}/clang-22/temporal.proftext "
    f"path={CORPUS}/clang-22/temporal.profraw merge write",
    f"path={CORPUS}/clang-22/mcdc.profraw path={CORPUS}/clang-19/mcdc.profdata merge llvm=19 write",
    "path=few merge weight=0.5 opened path=more READ_NORMALIZE merge to=out write path=out merge "
    "TRANSFORM_SPARSE drop=old scale=3 transform write",
    "path=few merge path=more merge subtract write path=more merge compare "
    "path=cold merge path=nested merge supplement write",
    "path=nested merge write format=1 write format=2 write format=3 gcc=3 write dump",
    "path=nested merge opened bytes=nested READ_NORMALIZE threads=2 merge "
    "TRANSFORM_FLATTEN keep=a transform WRITE_COMPRESS|WRITE_MD5|WRITE_SPLIT write",
    "path=contexts merge TRANSFORM_MERGE_COLD|TRANSFORM_NEST transform write "
    "path=contexts merge compare",
    "path=contexts merge path=contexts merge SUBTRACT_SPARSE subtract limit=900 write",
    "path=heap merge dump format=4 write heap=2 write heap=3 write opened merge write",
], ids=range(10))
def test_profiles(script):
    starve(script)


def test_every_encoding_of_samples():
    for name, how in [("a", "--compress-all-sections"), ("b", "--binary"), ("c", "--use-md5"),
                      ("d", "--gcc --gcov-version=3")]:
        profkit("merge", "nested", *how.split(), "-o", name)
    starve("path=a path=b path=c path=d READ_SKIP_BAD merge write")


def test_no_sound_input_is_taken_for_a_bad_one():
    write("runs/a.gz", gzip.compress(read("ir")))
    write("b.zst", run("zstd", "-c", "ir").data)
    write("cut", read("ir")[:-40])
    starve("path=runs bytes=b.zst path=cut READ_SALVAGE merge write")


def test_raw_heap_profiles():
    starve(f"path={app().short} binary={app().path} merge write")


@pytest.mark.parametrize("kind", ["debug-info", "binary"])
def test_correlation(kind):
    flag = f"READ_CORRELATE_{kind.upper().replace('-', '_')}"
    starve(f"path={demo(kind).runs[0]} binary={demo(kind).path} {flag} merge write")


@pytest.mark.parametrize("kind, stacks, suffix", [("probe", True, "script"),
                                                  ("dwarf", True, "data"),
                                                  ("dwarf", False, "script")])
def test_generating(workshop, kind, stacks, suffix):
    workshop.trace(build("app", kind), "t", stacks, period=4999)
    starve(f"binary=app path=t.{suffix} threads=1 generate write")
