"""Records what a release promised, as a folder that the tests beside this file then check.

    git archive COMMIT | tar -x -C TREE && cmake -S TREE -B BUILD && cmake --build BUILD
    cd tests && PROFKIT_BUILD=BUILD /usr/bin/python3 -m releases.record TREE

The folder is named after the release's version. Its files are what users have, so never edit them
to make a test pass. With PROFKIT_BUILD=BUILD, the tests must pass on the release itself.
"""
import base64
import gzip
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import zlib
from pathlib import Path
from random import Random
from typing import Any

from gen import recordings, walks
from gen.running import C_SOURCES, KINDS, build
from instr.generators.model import CALLS, HOT, IR, SIZES, Function, Profile
from instr.generators.raw import raw
from instr.generators.text import text
from library.driving import CONTEXTS, HEAP, NESTED
from memprof import invent
from releases.recorded import FOLDER, IDENTITY, JOURNALS, PLACE, identity_of, run_of, shown
from support.files import CORPUS, read, write
from support.tools import PROFKIT, profkit, run

SOURCES = ["include/profkit.h", "tests/library/api.txt", "examples/demo", "examples/library"]

# The arguments of the merge that writes each file.
PROFILES = {
    "aliases": "inputs/clang-22-fe",
    "aliases-19": "--llvm=19 inputs/clang-22-fe",
    "aliases-mcdc": "inputs/clang-22-mcdc",
    "twins": "inputs/clang-22-fe inputs/clang-19-fe",
    "twins-text": "--text inputs/clang-22-fe inputs/clang-19-fe",
    "vtables": "--keep-vtable-symbols inputs/clang-22-vtable",
    "traces": "inputs/clang-22-temporal",
    "uniformity": "inputs/clang-23-uniform-edited",
    "samples-text": "--text inputs/nested",
    "samples-binary": "--binary inputs/nested",
    "samples-vtables": "--extbinary-write-vtable-type-prof inputs/nested",
    "samples-symbols": "--compress-all-sections --prof-sym-list=inputs/symbols inputs/nested",
    "samples-partial": "--gen-partial-profile --profile-isfs inputs/nested",
    "samples-104": "--sample-profile-format-version=104 inputs/nested",
    "samples-md5-trees": "--use-md5 --split-layout --md5-indexed-tables --md5-prof-sym-list "
                         "--prof-sym-list=inputs/symbols inputs/nested",
    **{f"samples-gcc-{n}": f"--gcc --gcov-version={n} inputs/nested" for n in (1, 2, 3)},
    "contexts": "inputs/contexts",
    "contexts-text": "--text inputs/contexts",
    "contexts-md5": "--use-md5 inputs/contexts",
    "contexts-nested": "--convert-sample-profile-layout=nest --generate-merged-base-profiles "
                       "inputs/contexts",
    **{f"heap-{n}": f"--memprof-version={n} inputs/heap" for n in (2, 3, 4)},
    "heap-full": "--memprof-full-schema inputs/heap inputs/accesses inputs/old",
}

# The JSON of "show" for each of the files above is recorded too.
JSON_COMMANDS = [
    "show inputs/marked", "show inputs/heap",
    "show --debug-info=inputs/correlated", "show --sample inputs/nested",
    *(f"{view} inputs/{name}" for view in ("top", "tree")
      for name in ("old", "nested", "contexts", "heap")),
    "top inputs/clang-22-fe", "top profiles/contexts-md5", "tree --callers=g inputs/nested",
    "tree --callees=f inputs/contexts", "overlap --value-cutoff=0 inputs/old inputs/new",
    "overlap --sample --similarity-cutoff=1000000 inputs/contexts inputs/later",
    "diff inputs/old inputs/new", "diff inputs/contexts inputs/later",
    "check inputs/clang-22-fe inputs/clang-22-vtable inputs/nested inputs/heap profiles/aliases",
    "check inputs/cut inputs/bad-text inputs/symbols",
]


def write_json(path: str, items: list[Any]) -> None:
    """An item on each line."""
    lines = (json.dumps(item, separators=(",", ":")) for item in items)
    write(path, "[\n" + ",\n".join(lines) + "\n]\n")


def copy_sources(tree: Path) -> None:
    for name in SOURCES:
        if (tree / name).is_dir():
            shutil.copytree(tree / name, Path(name).name)
        else:
            shutil.copy(tree / name, ".")
    write(".clang-format", "DisableFormat: true\n")


def record_options() -> None:
    write_json("options.json", [
        [command["name"], option["name"], option["letter"], option["value"],
         [choice["name"] for choice in option["choices"]]]
        for command in json.loads(profkit("--help-json").out) for option in command["options"]])


def record_command_lines(tree: Path) -> None:
    """Those in blocks of code, and those in running text that have an argument."""
    lines: list[str] = []
    for page in tree / "README.md", *sorted(tree.glob("docs/*.md")):
        for block, span in re.findall(r"^    (?:\$ )?(.*)|`([^`\n]+)`", page.read_text(), re.M):
            line = (block or span).split(" # ")[0].rstrip()
            if re.match(r"(\w+=\S+ )*(profkit|llvm-prof\w+) (--help\S*|\w+ \S.*)$", line):
                lines.append(line)
    lines.remove("profkit collect journal 1")  # the heading of a journal
    write("command-lines.txt", "".join(f"{line}\n" for line in dict.fromkeys(lines)))


def write_inputs() -> None:
    for name in ("clang-19/fe", "clang-22/fe", "clang-22/mcdc", "clang-22/vtable",
                 "clang-22/temporal", "clang-23/uniform-edited"):
        write(f"inputs/{name.replace('/', '-')}", read(CORPUS / f"{name}.profraw"))
    for name, hot, cold, edit in ("old", 10, 60, 1), ("new", 90, 5, 2):
        sites = {CALLS: [[("g", hot), (None, 1)]], SIZES: [[(8, cold)]]}
        write(f"inputs/{name}", raw(Profile([
            Function("f", 1, [hot, 4], sites=sites), Function("g", 2, [cold]),
            Function("_Z4editi", edit, [6]), Function(name, 3, [6]),
            Function("idle", 4, [0])], IR)))
    accesses = invent.as_yaml(
        SampledRecords=[{"Symbol": "table", "AccessCount": 3,
                         "Locations": [{"FileName": "a.c", "Line": 7}]},
                        {"Hash": 5, "AccessCount": 2, "Locations": []}],
        KnownColdSymbols=["unused"], KnownColdStrHashes=[9])
    for name, content in {
            "nested": NESTED, "contexts": CONTEXTS, "heap": HEAP, "accesses": accesses,
            "later": CONTEXTS.replace("89000", "500").replace("66", "67"),
            "marked": text(Profile([Function("f", 1, [HOT, 0])], IR)), "symbols": "cold\nmain\n",
            "cut": read("inputs/old")[:200], "bad-text": "f:1:1\n x\n"}.items():
        write(f"inputs/{name}", content)
    run("clang-22", "-g", "-fdebug-compilation-dir=/src", "-fprofile-generate", "-mllvm",
        "-profile-correlate=debug-info", "-shared", "-fPIC", "-nostdlib", "-noprofilelib",
        "-Wl,-z,noseparate-code", write("f.c", "int f(void) { return 1; }\n"),
        "-o", "inputs/correlated")
    os.remove("f.c")


def record_profiles() -> None:
    for name, words in PROFILES.items():
        write(f"profiles/{name}", profkit("merge", *words.split()).data)
    write("profiles/heap-yaml", profkit("show", "--memory", "profiles/heap-full").data)
    write_json("contents.json", [
        [path.name, shown(path, path.name)] for path in sorted(Path("profiles").iterdir())])


def record_json() -> None:
    results = {line: profkit(*line.split(), "--json", status=None) for line in JSON_COMMANDS}
    write_json("documents.json", [[line, result.status, json.loads(result.out)]
                                  for line, result in results.items()])


def record_partial_counts() -> None:
    """BINARY-FORM.counts is of BINARY-FORM.data.gz. The idle form ran another program."""
    os.mkdir("gen")
    sources = [shutil.copy(source, source.name) for source in C_SOURCES]
    timer = recordings.USUAL & ~recordings.BRANCHES
    forms = {"idle": timer, "timer": timer, "branches": recordings.USUAL,
             "stacks": recordings.USUAL | recordings.CALLCHAIN}
    for kind in KINDS:
        binary = build(f"gen/{kind}", kind, "-fdebug-compilation-dir=/src", "-Wl,--build-id",
                       "-Wl,-z,noseparate-code", sources=sources)
        code, rng = walks.Code(binary), Random(1)
        samples = [walks.disturb(code, rng, sample) if rng.random() < 0.2 else sample
                   for sample in walks.walk(code, rng, 300)]
        for form, fields in forms.items():
            event, stem = recordings.Event(fields), f"gen/{kind}-{form}"
            bias = 1 << 32
            mapping = (event.mapping(code, bias, path="/opt/other") if form == "idle" else
                       event.mapping(code, bias, digits=recordings.build_id_of(binary)))
            data = recordings.as_file(
                [event], [mapping, *(event.sample(sample.moved(bias)) for sample in samples)])
            profkit("gen", f"--binary={binary}", "--partial", "-o", f"{stem}.counts",
                    write(f"{stem}.data.gz", gzip.compress(data, mtime=0)))
    for source in sources:
        os.remove(source)


def state_in(place: Path) -> dict[str, str | None]:
    """None for a folder, a journal's text with placeholders, or else base64 of zlib."""
    state: dict[str, str | None] = {}
    for path in sorted(place.glob("*/**/*")):
        name, output = str(path.relative_to(place)), place / "far/out"
        if path.is_dir():
            state[name] = None
        elif path.name in JOURNALS:
            journal = path.read_text().replace(str(place), PLACE)
            state[name] = (journal.replace(identity_of(output), IDENTITY) if output.exists()
                           else journal)
        else:
            state[name] = base64.b64encode(zlib.compress(read(path), 9)).decode()
    return state


def killed_states(has_output: bool, ncounters: int, *options: str) -> list[dict[str, Any]]:
    """Each distinct state that a kill leaves, where the runs count 1, 2 and 4 and the output 8."""
    def collect(place: Path, *injection: str, status: int) -> None:
        for count in 1, 2, 4:
            write(place / f"runs/{count}.profraw", run_of(count, ncounters))
        (place / "far").mkdir()
        if has_output:
            profkit("merge", write(place / "old", run_of(8, ncounters)), "-o", place / "far/out")
        stop_watching = "inject=rt_sigtimedwait:retval=15:when=2"
        run("strace", "-o", "calls", "-e", stop_watching, *injection, PROFKIT, "collect", "runs",
            "-o", "far/out", "-j1", *options, cwd=place, status=status)

    with tempfile.TemporaryDirectory() as scratch:
        first = Path(scratch).resolve()
        collect(first, status=0)
        calls = re.findall(r"^((?:mkdir|rmdir|rename|unlink|write|fsync)\w*)\(",
                           (first / "calls").read_text(), re.M)
        states: dict[str, dict[str, Any]] = {}
        for i, call in enumerate(calls):
            place, nth = first / str(i), calls[:i + 1].count(call)
            collect(place, "-e", f"inject={call}:signal=KILL:when={nth}", status=-signal.SIGKILL)
            state = state_in(place)
            shape = sorted((re.sub(r"[\da-f]{16}", "", name),
                            bool(data) if Path(name).name in JOURNALS else data)
                           for name, data in state.items())
            states.setdefault(str(shape), {"before": f"{call}-{nth}", "total": 7 + 8 * has_output,
                                           "ncounters": ncounters, "files": state})
    return list(states.values())


def record_collect() -> None:
    """Runs that fill a batch of 1 MiB are first replaced with their sum."""
    jobs = {"first": killed_states(False, 1), "later": killed_states(True, 1),
            "sum": killed_states(False, 45_000, "--watch", "--batch-size=1")}
    assert "-sum.profraw" in str(jobs["sum"])
    write_json("collect.json", [{"job": job, **state} for job in jobs for state in jobs[job]])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    tree = Path(sys.argv[1]).resolve()
    folder = FOLDER / re.findall(r"profkit (\S+)", profkit("--version").out)[0]
    if folder.exists():
        sys.exit(f"{folder} exists; delete it to record that release again")
    folder.mkdir()
    os.chdir(folder)
    copy_sources(tree)
    record_options()
    record_command_lines(tree)
    write_inputs()
    record_profiles()
    record_json()
    record_partial_counts()
    record_collect()


if __name__ == "__main__":
    main()
