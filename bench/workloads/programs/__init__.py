"""Real programs from Debian's sources: how to fetch, build and run each.

    tree = fetch(program, place)                  # or prepare(program, any release's tree)
    build(program, tree, binary, ["clang-22", "-g"])
    subprocess.run([binary, *arguments(program, place, "train", rounds)])

A round takes a tenth of a second or so. The inputs for training and for testing differ.
"""
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
REGISTRY = Path("/usr/share/cargo/registry")


@dataclass(frozen=True)
class Program:
    name: str
    package: str  # Debian's source package or, for Rust, a crate in its registry
    input: str  # the ending of train.* and test.*
    sources: str = ""  # patterns, in the tree
    flags: str = ""
    driver: str = ""  # in this folder
    generate: str = ""  # a command that makes the sources, if the tree lacks them

    @property
    def is_rust(self) -> bool:
        return not self.sources


PROGRAMS = {program.name: program for program in [
    Program("lua", "lua5.4", "lua", "src/l*[!c].c src/lfunc.c src/lgc.c",
            # Without these, Lua seeds its hashes and its sort by the clock.
            "-DLUA_USE_POSIX -Dluai_makeseed(L)=1 -Dl_randomizePivot()=1"),
    Program("duktape", "duktape", "js", "src/duktape.c", "-Isrc", "duktape_main.c"),
    Program("bzip2", "bzip2", "txt", "blocksort.c bzlib.c *compress.c *table.c huffman.c", "-I.",
            "compress_main.c"),
    Program("zstd", "libzstd", "txt", "lib/common/*.c lib/compress/*.c lib/decompress/*.c",
            "-Ilib -DWITH_ZSTD -DZSTD_DISABLE_ASM", "compress_main.c"),
    Program("sqlite", "sqlite3", "sql", "sqlite3.c",
            "-I. -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_JSON",
            "sqlite_main.c", generate="./configure && make sqlite3.c"),
    Program("markdown", "pulldown-cmark", "md", driver="markdown"),
]}

# Inputs that are made of other programs' files: the program, the pattern, and how many bytes.
DOCUMENTS = {"train.txt": ("duktape", "src-input/*", 1 << 20),
             "test.txt": ("sqlite", "src/*", 1 << 20),
             "train.md": ("zstd", "**/*.md", 1 << 22),
             "test.md": ("sqlite", "**/*.md", 1 << 22)}


def run(words: Sequence[object], folder: Path, **environment: str) -> None:
    done = subprocess.run([str(word) for word in words], cwd=folder, env=os.environ | environment,
                          capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{words[0]}: {done.stderr}")


def download(package: str, place: Path, folder: Path, suite: str = "") -> Path:
    """Returns the upstream archive. apt gets lists of its own, so the system's stay as they are."""
    state = place.absolute() / f"apt{suite}"
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceParts={state}/parts", f"-oDir::Cache={state}",
           "-oDir::Etc::SourceList=/dev/null", f"-oDir::State::Lists={state}/lists"]
    if not any(state.glob("lists/*Sources*")):
        for name in "parts", "lists/partial":
            (state / name).mkdir(parents=True, exist_ok=True)
        mirrors = subprocess.check_output(
            ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(CODENAME) main\n",
             "Label: Debian", "Component: main"], text=True)
        if suite:
            mirrors = f"deb-src {mirrors.split()[1]} {suite} main"
        (state / "parts/debian.list").write_text("\n".join(sorted(set(mirrors.splitlines()))))
        run([*apt, "update"], folder)
    run([*apt, "source", "--download-only", package], folder)
    return next(folder.glob("*.orig.tar.?z"))


def prepare(program: Program, tree: Path) -> None:
    """Makes a release's sources ready to build."""
    if program.generate and not (tree / program.sources).exists():
        run(["sh", "-c", program.generate], tree)
    if program.is_rust:
        shutil.copytree(HERE / program.driver, tree / "driver", dirs_exist_ok=True)
    elif program.driver:
        shutil.copy(HERE / program.driver, tree)


def fetch(program: Program, place: Path, suite: str = "") -> Path:
    """Returns the tree of the release in this Debian or in a suite, which is kept in place."""
    tree = place / "-".join(filter(None, [program.name, suite]))
    if tree.exists():
        return tree
    place.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place) as folder:
        partial = Path(folder, "tree")
        if program.is_rust:
            shutil.copytree(max(REGISTRY.glob(f"{program.package}-[0-9]*")), partial)
        else:
            partial.mkdir()
            run(["tar", "xf", download(program.package, place, Path(folder), suite).absolute(),
                 "--strip-components=1"], partial)
        prepare(program, partial)
        partial.rename(tree)
    return tree


def build(program: Program, tree: Path, binary: Path, compiler: Sequence[str]) -> None:
    """compiler is a C compiler and its flags, or "rustc" and its. Sources go by relative paths,
    since the names of static functions hash the path."""
    if not program.is_rust:
        sources = sorted(path.relative_to(tree) for pattern in program.sources.split()
                         for path in tree.glob(pattern))
        run([compiler[0], "-O2", *program.flags.split(), *compiler[1:], *sources,
             *program.driver.split(), "-lm", "-o", binary.absolute()], tree)
        return
    with tempfile.TemporaryDirectory() as target:
        run(["cargo", "build", "--release", "--offline", "--target-dir", target,
             "--config", 'source.crates-io.replace-with="debian"',
             "--config", f'source.debian.directory="{REGISTRY}"'], tree / "driver",
            CARGO_ENCODED_RUSTFLAGS="\x1f".join(compiler[1:]), RUSTC_BOOTSTRAP="1")
        shutil.copy(Path(target, "release", program.name), binary)


def arguments(program: Program, place: Path, purpose: str, nrounds: int) -> list[str]:
    """purpose is "train" or "test"."""
    name = f"{purpose}.{program.input}"
    if name not in DOCUMENTS:
        return [str(HERE / name), str(nrounds)]
    if not (place / name).exists():
        owner, pattern, nbytes = DOCUMENTS[name]
        paths = sorted(fetch(PROGRAMS[owner], place).glob(pattern))
        text = b"".join(path.read_bytes() for path in paths if path.is_file())
        (place / name).write_bytes(text[:nbytes])
    return [str(place / name), str(nrounds * (40 if program.is_rust else 1))]
