"""--patch, --without, --base, the gates, the markers and cov tests."""
import difflib
import json
import os
import re
import shutil
from pathlib import Path
from random import Random

import pytest

from coverage import invent
from coverage.mappings import simple, write_binary, write_profile
from coverage.programs import COVERAGE
from coverage.running import FULL_LISTING, cov, exported, llvm_cov, oracle, read_lcov, traced
from coverage.suite import (LIBRARY, build, commit, covered, execute, git, lines_of, llvm_counts)
from support.files import RESAVINGS, read, write
from support.tools import CONDA, ROOT, profkit, refusal, run

NSEEDS = 12


def invented(seed):
    rng = Random(seed)
    invent.write_sources(rng)
    functions = invent.program(rng)
    return rng, functions, [write_binary("app", functions), write_profile("p", functions)]


def text_of(path):
    return read(path).decode().splitlines(keepends=True)


def check_formats_agree(*words):
    """lcov's totals are those of its records and of the JSON, and the listing has its counts."""
    files, document = traced(cov, *words), exported(cov, *words)
    for (path, file), entry in zip(files.items(), document["files"], strict=True):
        for name, key, counts in [("lines", "L", file.lines.values()),
                                  ("branches", "BR", [count for _, count in file.branches]),
                                  ("functions", "FN", [n for _, n in file.functions.values()]),
                                  ("mcdc", "MC", [int(record[3]) for record in file.conditions])]:
            tally = len(counts), sum(map(bool, counts))
            assert (file.totals.get(f"{key}F", 0), file.totals.get(f"{key}H", 0)) == tally
            summary, factor = entry["summary"][name], 1 + (name == "mcdc")
            assert (factor * summary["count"], factor * summary["covered"]) == tally
        listing = cov("show", "-show-instantiations=false", *words, path)
        listed = dict(re.findall(r"(?m)^ *(\d+)\| *([^| ]+)\|", listing.out))
        assert "edited after" in listing.err or {int(n): text != "0"
                                                 for n, text in listed.items()} == {
            n: count > 0 for n, count in file.lines.items() if n <= len(text_of(path))}
    cov("show", "-format=html", *FULL_LISTING, *words)
    return files


@pytest.mark.parametrize("seed", range(NSEEDS))
def test_a_patch_keeps_just_the_lines_that_it_adds(seed):
    rng, _, inputs = invented(seed)
    whole, added, patch = traced(cov, *inputs), {}, ""
    for path in filter(os.path.exists, invent.PATHS):
        lines = text_of(path)
        numbers = added[os.path.abspath(path)] = {n + 1 for n in range(len(lines))
                                                  if rng.random() < 0.4}
        patch += f"--- old/{path}\t2020\n+++ new/{path}\t2021\n"
        for index, number in enumerate(sorted(numbers)):
            patch += f"@@ -{number - index - 1},0 +{number} @@\n+{lines[number - 1].rstrip()}\n"
    files = check_formats_agree(f"--patch={write('patch', patch)}", *inputs)
    for path, file in whole.items():
        lines = {line: count for line, count in file.lines.items() if line in added.get(path, ())}
        assert (files[path].lines if path in files else {}) == lines
        assert not lines or files[path].branches == [side for side in file.branches
                                                     if side[0] in added[path]]


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(NSEEDS))
def test_without_is_the_difference_of_two_reports(seed):
    rng, functions, inputs = invented(seed)
    for function in functions:
        function.nbits, function.counts = 8 * len(function.bitmap), None
    others = write_profile("q", [invent.with_counts(rng, f) for f in functions if f.hash])
    ours, theirs = traced(cov, *inputs), traced(cov, inputs[0], others)
    files = check_formats_agree("--without=q", "-j2", *inputs)
    assert list(files) == list(ours)
    for path, file in files.items():
        a, b = ours[path], theirs[path]
        assert file.lines == {line: 0 if b.lines[line] else count
                              for line, count in a.lines.items()}
        assert file.branches == [(line, 0 if other else count) for (line, count), (_, other)
                                 in zip(a.branches, b.branches, strict=True)]
        assert file.functions == {name: (line, 0 if b.functions[name][1] else count)
                                  for name, (line, count) in a.functions.items()}
        assert [record[3] for record in file.conditions] == [
            str(int(x[3] > y[3])) for x, y in zip(a.conditions, b.conditions, strict=True)]
    totals = exported(cov, "--without=p", *inputs)["totals"]
    assert not any(of["covered"] for of in totals.values())


def test_without_on_real_runs_agrees_with_llvms_two_reports():
    build()
    ours, theirs = execute("signs 5", "ranges 9", "sums 0"), execute("signs -1", "ranges 3",
                                                                     into="unit")
    expected = covered(llvm_counts(*ours)) - covered(llvm_counts(*theirs))
    assert covered(lines_of(traced(cov, "build", "runs", "--without=unit"))) == expected
    assert ("lib.c", 9) in expected and ("lib.c", 5) not in expected
    os.mkdir("none")
    assert "none: it is no profile" in refusal("cov", "report", "build", "runs", "--without=none")
    assert "need --totals=union" in refusal("cov", "report", "build", "runs", "--without=unit",
                                            "-totals=llvm")


@pytest.mark.parametrize("seed", range(NSEEDS))
def test_markers_remove_their_lines(seed):
    rng, _, inputs = invented(seed)
    whole, nremoved, expected = traced(cov, *inputs), 0, {}
    for path, file in whole.items():
        lines, gone = text_of(path) if os.path.exists(path) else [], {"": set(), "BR_": set()}
        for kind, numbers in gone.items() if lines else []:
            start, stop, single = (*sorted(rng.sample(range(1, len(lines)), 2)),
                                   rng.randrange(1, len(lines)))
            numbers |= {*range(start, stop), single}
            for number, word in (start, "START"), (stop, "STOP"), (single, "LINE"):
                lines[number - 1] = f"{lines[number - 1].rstrip()} // LCOV_EXCL_{kind}{word}\r\n"
            write(path, "".join(lines))
        expected[path] = ({n: count for n, count in file.lines.items() if n not in gone[""]},
                          [side for side in file.branches if side[0] not in gone[""] | gone["BR_"]],
                          {name: f for name, f in file.functions.items() if f[0] not in gone[""]})
        nremoved += len(file.lines) - len(expected[path][0])
    os.utime("app")
    files = check_formats_agree(*inputs)
    assert {path: (f.lines, f.branches, f.functions) for path, f in files.items()} == expected
    assert f"markers removed {nremoved} line" in cov("report", *inputs).err
    assert traced(cov, "-exclusion-markers=false", *inputs) == whole
    assert lines_of(traced(llvm_cov, *inputs)) == lines_of(traced(oracle, *inputs))


@pytest.mark.parametrize("word", ["START", "STOP"])
def test_a_marker_without_its_partner_removes_nothing(word):
    write("a.c", f"x\nLCOV_EXCL_{word}\n" + "x\n" * 9)
    result = cov("export", "-format=lcov", "-empty-profile", write_binary("app", [simple("f", 1)]))
    assert "LF:5" in result.out and "a.c:2: this LCOV_EXCL marker has no" in result.err


EDITED = "// One\n// Two\n" + LIBRARY.replace(
    "    return 1;\n}\n\nint between",
    "    if (x > 9)\n        return 2;\n    return 1;\n}\n\nint between")


@pytest.fixture
def edited():
    """Yesterday's report, and today's runs of a changed library."""
    build()
    commit()
    execute("signs -1", "signs 3", "ranges 3", "sums 0", into="old")
    cov("export", "-format=lcov", "build", "old", "-o", "base.info")
    build(library=EDITED)
    execute("signs 3", "ranges 7", "sums 0")


def added_lines(patch, **options):
    return lines_of(read_lcov(cov("export", "-format=lcov", os.path.abspath("build"),
                                  os.path.abspath("runs"), "--patch=-", stdin=patch,
                                  **options).out))


def test_every_kind_of_diff_gives_the_same_lines(edited):
    expected = {("lib.c", 11): 1, ("lib.c", 12): 0}
    write("before/src/lib.c", LIBRARY)
    for name in "signs", "ranges", "sums":
        shutil.copy(f"src/{name}.c", "before/src")
    plain = git("diff")
    for patch in [plain, git("diff", "-U0"), git("diff", "--no-prefix"),
                  git("diff", "--stat", "-p"),
                  git("-c", "diff.mnemonicPrefix=true", "diff"),
                  run("git", "diff", "--no-index", "before/src", "src", status=1).data,
                  run("diff", "-ru", "before/src", "src", status=1).data,
                  run("diff", "-u", "before/src/lib.c", os.path.abspath("src/lib.c"),
                      status=1).data,
                  *(RESAVINGS[how](plain.decode()).encode()
                    for how in ("bom", "crlf", "trailing-blanks", "no-last-newline")),
                  plain.replace(b"\n \n", b"\n\n")]:
        assert added_lines(patch) == added_lines(patch, cwd="build") == expected, patch
    git("commit", "-qam", "--- a subject")
    assert added_lines(git("format-patch", "--stdout",
                           "-1")) == added_lines(git("show")) == expected
    shutil.rmtree("src")
    assert added_lines(plain, cwd="/") == expected


def test_a_patch_that_cannot_be_trusted_is_refused(edited):
    plain = git("diff")
    for patch, message in [(git("diff", "--color"), "--no-color"),
                           (git("diff", "--stat"), "not a unified diff"),
                           (plain * 2, "changed twice"),
                           (plain[:-30], "truncated"),
                           (plain.replace(b"x > 9", b"x > 8"), "lib.c has on line 11"),
                           (plain.replace(b"+// One\n", b"+// One\n+\n+\n+\n+\n"), "more lines"),
                           (RESAVINGS["blank-lines"](plain.decode()).encode(), "malformed patch"),
                           (plain.decode().encode("utf-16"), "UTF-16")]:
        assert message in refusal("cov", "report", "build", "runs", "--patch=-", stdin=patch)
    assert "named twice" in refusal("cov", "report", "build", "-", "--patch=-")
    assert "adds no line" in cov("report", "build", "runs", "--patch=-", "--fail-under=100").err


def test_a_source_that_was_edited_after_the_build_is_noticed(edited):
    words = ["build", "runs", "--patch=-", "--fail-under=50%"]
    write("src/lib.c", EDITED)
    assert "lib.c: it is newer than the binaries" in cov("report", *words, stdin=git("diff")).err
    write("src/lib.c", EDITED.replace("    if (x > 9)", "    x++;\n    if (x > 9)"))
    assert "edited after it was compiled" in refusal("cov", "report", *words, stdin=git("diff"))
    listing = cov("show", "build", "runs")
    assert "lib.c: it was edited after" in listing.err and "lib.c" not in listing.out
    write("src/lib.c", "// LCOV_EXCL_LINE\n" + EDITED)
    assert "its markers are on other lines" in refusal("cov", "report", "build", "runs")


def test_a_file_is_not_taken_for_its_namesake():
    paths = [os.path.abspath(write(f"{folder}/a.c", "x\n" * 9)) for folder in ("one", "two")]
    inputs = [write_binary("app", [simple(path, 1, path=path) for path in paths]), "-empty-profile"]
    patch = b"diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n@@ -1,0 +2 @@\n+x\n"
    assert "may start from" in refusal("cov", "report", *inputs, "--patch=-", stdin=patch)
    write("a.c", "x\n" * 9)
    assert not cov("export", "-format=lcov", *inputs, "--patch=-", stdin=patch).out


def changes_of(*words, **options):
    changes = json.loads(cov("export", "build", "runs", "--base=base.info", *words,
                             **options).out)["changes"]
    return {os.path.basename(file["filename"]): (file["lost"], file["gained"])
            if file["compared"] else None
            for file in changes["files"]}, list(map(os.path.basename, changes["dropped"]))


def test_a_base_follows_lines_through_a_patch_and_a_rename(edited):
    changes = ({"lines": [[8, 8], [19, 19]], "branches": [[7, 9, True], [18, 9, True]]},
               {"lines": [[20, 20]], "branches": [[18, 9, False], [18, 38, False]]})
    assert changes_of("--patch=-", stdin=git("diff")) == ({"lib.c": changes}, [])
    assert changes_of() == ({"lib.c": None}, [])
    report = cov("report", "build", "runs", "--base=base.info", "--patch=-", stdin=git("diff")).out
    assert "2 lines and 2 branches\nsrc/lib.c: lines 8, 19\nsrc/lib.c: branches 7:9 true" in report
    assert "Uncovered lines:\nsrc/lib.c: 12\n" in report
    gate = ["report", "build", "runs", "--base=base.info", "--fail-if-lost"]
    assert "lines were lost" in cov(*gate, "--patch=-", stdin=git("diff"), status=2).err
    assert "what it lost is unknown" in refusal("cov", *gate)
    name = 'l"ïb \t.c'
    git("mv", "src/lib.c", f"src/{name}")
    os.remove("build/sums")
    for program in "signs", "ranges":
        run("clang-22", "-fprofile-instr-generate", "-fcoverage-mapping", f"src/{name}",
            f"src/{program}.c", "-o", f"build/{program}")
    shutil.rmtree("runs")
    execute("signs 3", "ranges 7")
    files, dropped = changes_of("--patch=-", stdin=git("diff", "HEAD"))
    assert files[name][0]["lines"] == [[8, 8], [19, 19], [24, 26],
                                       [28, 29]] and dropped == ["sums.c"]


@pytest.mark.parametrize("seed", range(NSEEDS))
def test_lost_and_gained_are_the_differences_from_the_base(seed):
    """The base is the report of other runs, on a source with lines added and removed."""
    rng = Random(seed)
    old, new, starts = [], [], {}
    for index in range(12):
        old += [f"old {index} {n}\n" for n in range(rng.choice([0, 0, 3]))]
        new += [f"new {index} {n}\n" for n in range(rng.choice([0, 0, 2]))]
        starts[f"f{index}"] = len(old) + 1, len(new) + 1
        for lines in old, new:
            lines += [f"{index} {n}\n" for n in range(5)]
    path, reports = os.path.abspath(write("a.c", "".join(new))), []
    for side in 0, 1:
        functions = [simple(name, at[side], rng.choice([[0, 0], [2, 0], [2, 1], [2, 2]]), path)
                     for name, at in starts.items()]
        inputs = [write_binary("app", functions), write_profile("p", functions)]
        reports.append(oracle("export", "-format=lcov", *inputs).out)
    before, now = (read_lcov(text)[path] for text in reports)
    moved = {at[0] + n: at[1] + n for at in starts.values() for n in range(5)}
    write("base", rng.choice(list(RESAVINGS.values()))(reports[0]))
    write("patch", "".join(difflib.unified_diff(old, new, "a.c", "a.c", n=seed % 4)))
    file, = json.loads(cov("export", *inputs, "--base=base",
                           "--patch=patch").out)["changes"]["files"]
    for key, was in ("lost", True), ("gained", False):
        assert {n for first, last in file[key]["lines"] for n in range(first, last + 1)} == {
            moved[n] for n, count in before.lines.items()
            if bool(count) == was != bool(now.lines[moved[n]])}
        assert [line for line, _, _ in file[key]["branches"]] == [
            line for (line, a), (_, b) in zip(now.branches, before.branches)
            if bool(b) == was != bool(a)]


def test_a_base_that_is_damaged_or_from_elsewhere_is_refused(edited):
    text = read("base.info").decode()
    for base, message in [(text[:-30], "line"), ("", "no line"), ("{}", "must start with SF"),
                          (text.replace("DA:4,", "DA:4;"), "is not DA:LINE,COUNT"),
                          (text.replace(os.getcwd(), "/there"), "--path-equivalence")]:
        assert message in refusal("cov", "report", "build", "runs", f"--base={write('b', base)}")
    write("base.info", text.replace(os.getcwd(), "/there"))
    assert changes_of(f"--path-equivalence=/there,{os.getcwd()}", "--patch=-",
                      stdin=git("diff"))[0]["lib.c"]


@pytest.mark.parametrize("command", ["report", "show", "export"])
def test_each_gate_fails_just_above_its_figure(command):
    build()
    execute("signs 1", "ranges 3", "ranges 0")
    document = exported(cov, "build", "runs", "src/lib.c", "src/signs.c")
    figures = {f"-{name}".replace("-lines", ""): of for name, of in document["totals"].items()
               if name != "instantiations"}
    figures["-file"] = document["files"][0]["summary"]["lines"]
    for suffix, of in figures.items():
        percent = of["covered"] * 100 / of["count"]
        words = [command, "build", "runs", "src/lib.c", "src/signs.c"]
        passed = cov(*words, f"--fail-under{suffix}={percent}")
        failed = cov(*words, f"--fail-under{suffix}={percent + 1e-9}", status=2)
        assert failed.out == passed.out
        assert f"({of['covered']} of {of['count']}), is under" in failed.err
    assert "none to measure" in refusal("cov", command, "build", "runs", "src/signs.c",
                                        "--fail-under-mcdc=1")
    assert "from 0 to 100" in refusal("cov", command, "build", "runs", "--fail-under=nan")


@pytest.mark.threaded
def test_the_runs_that_reach_a_line_are_those_whose_own_report_covers_it(edited):
    execute("signs -1", "signs 0", "signs 11", "signs", "ranges 3", "ranges 99", "sums 4")
    write("runs/killed.profraw", "")
    reached = {str(raw): llvm_counts(raw) for raw in sorted(Path("runs").glob("[rs]*"))}
    for name, line in {key for counts in reached.values() for key in counts}:
        assert cov("tests", "build", "runs", f"--line={name}:{line}",
                   f"-j{1 + line % 2}").out.split() == [
            raw for raw, counts in reached.items() if counts.get((name, line))]
    assert cov("tests", "build", "runs", "--patch=-", stdin=git("diff")).out.split() == [
        "runs/signs_11.profraw", "runs/signs_3.profraw"]
    assert len(cov("tests", "build", "runs", "--line=src/lib.c:26-27",
                   "--line=lib.c:8").out.split()) == 3
    profkit("merge", "runs", "-o", "all")
    for words, message in [(["runs", "--line=lib.c:2"], "no code there"),
                           (["runs"], "--line or --patch"),
                           (["runs", "--line=b.c:8"], "no such source"),
                           (["runs", "--line=8"], "FILE:LINE"),
                           (["all", "--line=lib.c:8"], "give the raw files"),
                           (["old/sums_0.profraw", "--line=lib.c:8"], "none of these binaries")]:
        assert message in refusal("cov", "tests", "build", *words)


def test_a_line_of_a_lambda_is_not_reached_through_the_function_around_it():
    source = "int main(int n, char **)\n{\n auto f = [] {\n  return 0;\n };\n if (n > 1) f();\n}\n"
    run("clang++-22", "-fprofile-instr-generate", "-fcoverage-mapping", write("a.cpp", source))
    for words in [], ["x"]:
        run("./a.out", *words, env={"LLVM_PROFILE_FILE": f"{len(words)}.profraw"})
    assert cov("tests", ".", "--line=a.cpp:4").out == "./1.profraw\n"


def recipe(language):
    page = (ROOT / "docs/coverage-questions.md").read_text()
    return re.search(f"(?s)```{language}\n(.*?)```", page)[1]


@pytest.mark.unsanitized
def test_the_recipe_for_ctest_names_raw_files_after_tests():
    build(programs=["signs"])
    write("CMakeLists.txt", """cmake_minimum_required(VERSION 3.20)
        project(signs C)
        add_executable(signs src/signs.c src/lib.c)
        enable_testing()
        add_test(NAME negative COMMAND signs -1)
        add_test(NAME positive COMMAND signs 1)
        """ + recipe("cmake"))
    run("cmake", "-B", "b", "-DCMAKE_C_COMPILER=clang-22", f"-DCMAKE_C_FLAGS={' '.join(COVERAGE)}")
    run("cmake", "--build", "b")
    run("ctest", "--test-dir", "b")
    assert re.fullmatch(r"b/runs/negative\.\d+\.profraw\n", cov("tests", "b", "--line=lib.c:6").out)
    assert {name for name, _ in lines_of(traced(cov, "b"))} == {"lib.c", "signs.c"}
    assert lines_of(traced(cov, "b", *Path("b/runs").glob("pos*")))["lib.c", 4] == 1
    assert lines_of(traced(cov, "b", "--", "ctest", "--test-dir", "b", "-R", "neg"))["lib.c",
                                                                                     4] == 1


@pytest.mark.unsanitized
def test_the_recipes_for_nextest_run_the_tests_and_name_their_raw_files():
    write("Cargo.toml", '[package]\nname = "halves"\nversion = "0.1.0"\nedition = "2021"\n')
    write("src/lib.rs", """pub fn half(n: u32) -> u32 {
        if n % 2 == 1 {
            return 0;
        }
        n / 2
    }
    #[test] fn odd() { assert_eq!(half(1), 0); }
    #[test] fn even() { assert_eq!(half(4), 2); }
    """)
    os.chmod(write("name-profile", recipe("sh")), 0o755)
    nextest = [CONDA / "cargo-nextest/bin/cargo-nextest", "nextest", "run", "--offline"]
    settings = {"RUSTFLAGS": "-C instrument-coverage", "RUNS": os.path.abspath("runs")}
    write("build.rs", "fn main() {}\n")
    report = cov("export", "-format=lcov", "target", "src", "--", *nextest, env=settings)
    assert "other binaries" not in report.err
    assert [lines_of(read_lcov(report.out))["lib.rs", line] for line in (1, 3, 5)] == [2, 1, 1]
    host = re.search(r"host: (\S+)", run("rustc", "-vV").out)[1].upper().replace("-", "_")
    run(*nextest, env={**settings, f"CARGO_TARGET_{host}_RUNNER": os.path.abspath("name-profile")})
    assert re.fullmatch(r"runs/halves/odd\.\d+\.profraw\n",
                        cov("tests", "target", "runs", "--line=src/lib.rs:3").out)
