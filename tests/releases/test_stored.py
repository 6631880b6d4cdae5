"""What users stored with a release opens whole."""
import base64
import json
import os
import re
import zlib
from pathlib import Path

from collect.runs import files_in, total
from gen.running import PLAIN_CONTEXTS, gen, summary_in
from instr.generators.indexed import parse
from instr.generators.model import expected_sum
from releases.recorded import IDENTITY, JOURNALS, PLACE, cases, identity_of, items, run_of, shown
from support.files import read, write
from support.tools import profkit


def killed_collects(release):
    return {f"{state['job']}-before-{state['before']}": state
            for state in items(release, "collect")}


def restore(state):
    """The output comes first, since a journal may hold its inode and time."""
    os.mkdir("runs")
    os.mkdir("far")
    for name, content in sorted(state.items()):
        if content is None:
            os.mkdir(name)
        elif Path(name).name in JOURNALS:
            if IDENTITY in content:
                content = content.replace(IDENTITY, identity_of("far/out"))
            write(name, content.replace(PLACE, os.getcwd()))
        else:
            write(name, zlib.decompress(base64.b64decode(content)))


@cases(killed_collects)
def test_a_killed_collect_is_finished_with_each_run_counted_once(release, name):
    state = killed_collects(release)[name]
    restore(state["files"])
    # A staged file is named after its directory's inode. In a copy, only a journal leads to it.
    strays = [] if list(Path("runs").glob("*/journal")) else files_in("far")
    write("runs/16.profraw", run_of(16, state["ncounters"]))
    profkit("collect", "runs", "-o", "far/out")
    assert total("far/out") == state["total"] + 16
    assert files_in("runs") == [] and set(files_in("far")) <= {"out", *strays}


@cases(lambda release: sorted(path.name for path in release.glob("gen/*.counts")
                              if "idle" not in path.name))
def test_partial_counts_equal_their_recording(release, name):
    """Names and estimates improve, so it is today's profile of the recording that must result."""
    counts = release / "gen" / name
    binary, recording = counts.with_name(name.split("-")[0]), counts.with_suffix(".data.gz")
    for words in [], PLAIN_CONTEXTS:
        stored, fresh = gen(binary, counts, *words), gen(binary, recording, *words)
        assert stored.out == fresh.out != "" and summary_in(stored.err) == summary_in(fresh.err)

    idle = f"{binary}-idle.counts"
    today = write("today", gen(binary, "--partial", recording).data)
    joined = write("joined", gen(binary, "--partial", f"--weighted-input=2,{counts}", idle,
                                 today).data)
    stored, fresh = gen(binary, joined), gen(binary, *[recording] * 3, f"{binary}-idle.data.gz")
    assert stored.out == fresh.out and summary_in(stored.err) == summary_in(fresh.err)


def less_new_keys(value, released):
    if isinstance(value, dict) and isinstance(released, dict):
        return {key: less_new_keys(value[key], released[key]) for key in value if key in released}
    if isinstance(value, list) and isinstance(released, list) and len(value) == len(released):
        return list(map(less_new_keys, value, released))
    return value


def with_frames_in_place(document):
    """The table of a heap profile's frames has no fixed order."""
    frames = document.pop("frames", None)
    for function in document["functions"] if frames else []:
        for site in function["allocations"] + function["call_sites"]:
            site["stack"] = [frames[index] for index in site["stack"]]
    return document


def check_contents(path, release, name, start=0):
    released, today = (list(map(with_frames_in_place, documents[start:])) for documents in
                       (dict(items(release, "contents"))[name], shown(path, name)))
    assert released[-1]["functions"] and less_new_keys(today, released) == released


@cases(lambda release: dict(items(release, "contents")))
def test_a_profile_holds_what_the_release_saw_in_it(release, name):
    check_contents(release / "profiles" / name, release, name)


@cases(lambda release: [name for name, _ in items(release, "contents")
                        if name.startswith(("samples", "contexts", "heap"))])
def test_samples_and_heap_profiles_come_whole_through_a_merge(release, name):
    words = {"samples-vtables": ["--extbinary-write-vtable-type-prof"],
             "samples-text": ["--text"], "heap-yaml": ["--memprof-full-schema"]}.get(name, [])
    profkit("merge", release / "profiles" / name, *words, "-o", "out")
    check_contents("out", release, name, start=name == "heap-yaml")  # YAML has no counters


@cases(lambda release: ["aliases", "aliases-19", "aliases-mcdc", "twins"])
def test_aliases_count_once_and_are_kept(release, name):
    path = release / "profiles" / name
    old = parse(read(path))
    assert len(old.functions) > len({function.name for function in old.functions})
    new = parse(profkit("merge", path, f"--weighted-input=2,{path}").data)
    assert (new.version, new.contents()) == (old.version, expected_sum([old], [3]))


@cases(lambda release: ["aliases", "twins"])
def test_collect_adds_to_a_file_with_aliases(release, name):
    old = parse(read(write("out", read(release / "profiles" / name))))
    added = parse(read(release / "profiles/aliases")).counts()
    write("runs/new.profraw", read(release / "inputs/clang-22-fe"))
    profkit("collect", "runs", "-o", "out")
    new = parse(read("out")).counts()
    for key, counts in old.counts().items():
        assert new[key] == [a + b for a, b in zip(counts, added[key])], key


def forms_in(value, path=""):
    """Each path of keys, with the form of its value as docs/json.md tells them apart."""
    form = type(value).__name__.replace("float", "int")
    if isinstance(value, str):
        form = ("count" if value.isdigit() else
                "hash" if re.fullmatch(r"0x[\da-f]{16}", value) else "text")
    children = (value.items() if isinstance(value, dict) else
                [("[]", item) for item in value] if isinstance(value, list) else [])
    return {(path, form)}.union(*(forms_in(child, f"{path}.{key}") for key, child in children))


def documents(release):
    return {line: rest for line, *rest in items(release, "documents")}


@cases(documents)
def test_json_keeps_every_key_and_its_form(release, name):
    status, released = documents(release)[name]
    words = name.split()
    if words[0] == "diff" and words[-1] == "inputs/later":
        # That file changes a line, but not its total. Shares go by totals, so no list has a row.
        later = read(release / words[-1]).replace(b":90000:", b":1500:")
        words[-1] = os.path.abspath(write("later", later))
    today = json.loads(profkit(*words, "--json", status=status, cwd=release).out)
    assert forms_in(released) - forms_in(today) == set()
    if isinstance(released, dict):
        for key in {"version", "command", "kind"} & set(released):
            assert today[key] == released[key]
