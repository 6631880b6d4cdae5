"""The check that folders depend one way finds each kind of breach."""
from support.files import write
from support.tools import ROOT, run


def test_breaches_are_named():
    write("ARCHITECTURE.md", "| `src/low/` | x | |\n| `src/mid/` | x | `low`, `cli` |\n"
          "| `src/cli/` | x | `mid` |\n")
    write("src/low/a.c", '#include "mid/b.h"\n/* exit(0) */ int f(void) { return puts("x"); }\n')
    write("src/cli/main.c", '#include "low/a.h"\nint main(void) { puts("x"); }\n')
    assert run(ROOT / "scripts/check-layers", ".", status=1).err.splitlines() == [
        "ARCHITECTURE.md: mid uses cli, which is not above it in the table",
        "src/low/a.c: by ARCHITECTURE.md, low may not use mid",
        "src/low/a.c: only cli may use puts"]
