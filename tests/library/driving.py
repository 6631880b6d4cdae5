"""Calling the library through driver.c, and the inputs that its tests share."""
import ast
import functools
import re
import tempfile
from pathlib import Path

from support.tools import BUILD, ROOT, run

HEADER = (ROOT / "include/profkit.h").read_text()
BUILDS = tempfile.TemporaryDirectory()

NESTED = """\
main:1000:3
 1: 300
 2.1: 40 f:10 g:30
 2.1: vtables _ZTV1A:7 _ZTV1B:9
 3: f:600
  1: 500
  4.2: g:100
   1: 100
 5: vtables _ZTV1A:1
g:20:20
 1: 20
"""
CONTEXTS = """\
[main:3 @ f]:90000:40
 1: 89000
 2: 1000 g:9
 !CFGChecksum: 77
 !Attributes: 2
[main:3 @ f:2 @ g]:9:9
 1: 9
 !CFGChecksum: 88
[other:1.4 @ f:2 @ g]:5:5
 1: 5
 !CFGChecksum: 88
 !Attributes: 1
[main]:50:1
 3: 50 f:40
 !CFGChecksum: 66
"""
HEAP = """\
---
HeapProfileRecords:
  - GUID: f
    AllocSites:
      - Callstack:
          - {Function: f, LineOffset: 1, Column: 2, IsInlineFrame: true}
          - {Function: main, LineOffset: 3, Column: 4, IsInlineFrame: false}
        MemInfoBlock: {AllocCount: 5, TotalSize: 60, MaxSize: 12}
  - GUID: main
    AllocSites:
      - Callstack:
          - {Function: f, LineOffset: 1, Column: 2, IsInlineFrame: true}
          - {Function: main, LineOffset: 3, Column: 4, IsInlineFrame: false}
        MemInfoBlock: {AllocCount: 5, TotalSize: 60, MaxSize: 12}
    CallSites:
      - Frames:
          - {Function: main, LineOffset: 3, Column: 4, IsInlineFrame: false}
        CalleeGuids: [f]
"""


def flags(*names):
    return sum(1 << int(re.search(rf"PK_{name} = 1 << (\d+)", HEADER)[1]) for name in names)


def setting(name):
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


@functools.cache
def driver():
    """Built as the library was. ThreadSanitizer cannot share malloc()."""
    path, sanitizers = Path(BUILDS.name, "driver"), setting("PROFKIT_SANITIZE")
    run(setting("CMAKE_C_COMPILER"), "-g", "-D_GNU_SOURCE", f"-I{ROOT}/include",
        *[f"-fsanitize={sanitizers}"] * bool(sanitizers),
        "-DKEEPS_MALLOC" if sanitizers == "thread" else "-Wl,--wrap=pthread_getattr_np",
        Path(__file__).with_name("driver.c"), f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lprofkit",
        "-o", path)
    return path


def words_of(script):
    """Names in capitals, such as READ_SALVAGE|READ_NORMALIZE, are flags."""
    return [f"flags={flags(*word.split('|'))}" if re.fullmatch(r"[A-Z5_|]+", word) else word
            for word in script.split()]


def drive(script, **options):
    return run(driver(), *words_of(script), **options)


def items(script):
    return [ast.literal_eval(line) for line in drive(script).out.splitlines()]
