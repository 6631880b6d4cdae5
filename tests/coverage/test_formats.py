"""Cobertura, Markdown, MC/DC in lcov, and tables that fit."""
import json
import os
import re
from random import Random
from xml.etree import ElementTree

import pytest

from coverage import invent
from coverage.mappings import simple, write_binary, write_profile
from coverage.running import cov, exported, llvm_cov, oracle, traced
from coverage.suite import LIBRARY, build, commit, execute, git
from support.files import read, write
from support.tools import run

RATES = {"line-rate", "branch-rate", "complexity"}
# Version 04 of Cobertura's DTD: each element's children, and its required and optional attributes.
COBERTURA = {
    "coverage": ("(sources )?packages ", RATES | {
        "lines-covered", "lines-valid", "branches-covered", "branches-valid", "version",
        "timestamp"}, set()),
    "sources": ("(source )*", set(), set()), "source": ("", set(), set()),
    "packages": ("(package )*", set(), set()), "package": ("classes ", RATES | {"name"}, set()),
    "classes": ("(class )*", set(), set()),
    "class": ("methods lines ", RATES | {"name", "filename"}, set()),
    "methods": ("(method )*", set(), set()),
    "method": ("lines ", RATES | {"name", "signature"}, set()), "lines": ("(line )*", set(), set()),
    "line": ("", {"number", "hits"}, {"branch", "condition-coverage"}),
}


def cobertura(*words):
    root = ElementTree.fromstring(cov("export", "-format=cobertura", *words).data)
    for element in root.iter():
        children, required, optional = COBERTURA[element.tag]
        assert re.fullmatch(children, "".join(f"{child.tag} " for child in element))
        assert required <= set(element.attrib) <= required | optional
    return root


def invented(seed):
    rng = Random(seed)
    invent.write_sources(rng)
    functions = invent.program(rng)
    return [write_binary("app", functions), write_profile("p", functions)]


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(6))
def test_cobertura_has_the_lines_and_branches_of_lcov(seed):
    inputs = invented(seed)
    root, files = cobertura("-j2", *inputs), traced(cov, *inputs)
    names = [package.get("name") for package in root.iter("package")]
    assert len(set(names)) == len(names)
    assert int(root.get("lines-covered")) == sum(file.totals["LH"] for file in files.values())
    for entry in root.iter("class"):
        file = files.pop(os.path.join(root.findtext("sources/source"), entry.get("filename")))
        assert not os.path.isabs(entry.get("filename"))
        lines = {int(line.get("number")): line for line in entry.find("lines")}
        assert {number: int(line.get("hits")) for number, line in lines.items()} == file.lines
        for number, line in lines.items():
            sides = [count > 0 for at, count in file.branches if at == number]
            assert line.get("condition-coverage", "(0/0)").endswith(f"({sum(sides)}/{len(sides)})")
        assert len({(m.get("name"), m.get("signature"))
                    for m in entry.iter("method")}) == file.totals["FNF"]
    assert not files


@pytest.mark.unsanitized
@pytest.mark.parametrize("folder", [".", "build"])
def test_diff_cover_reads_it_to_the_same_figure(folder):
    build()
    commit()
    build(library=LIBRARY.replace("return", "return +").replace("n--", "n --"))
    execute("signs 1", "sums 0")
    cov("export", "-format=cobertura", *map(os.path.abspath, ["build", "runs"]), "-o",
        os.path.abspath("coverage.xml"), cwd=folder)
    run("diff-cover", "coverage.xml", "--compare-branch=HEAD", "--json-report=theirs")
    theirs = json.loads(read("theirs"))
    ours = exported(cov, "build", "runs",
                    f"--patch={write('patch', git('diff'))}")["totals"]["lines"]
    assert (theirs["total_num_lines"], theirs["total_num_violations"]) == (
        ours["count"], ours["count"] - ours["covered"]) == (7, 4)


def test_users_text_stays_text():
    path = 'a`|<b>@&"\x01\udcff\n*.c'
    functions = [simple("operator<&\x01", 1, [0, 0], path)]
    inputs = [write_binary("app", functions), write_profile("p", functions)]
    root = cobertura(*inputs)
    assert root.find(".//class").get("filename") == r'a`|<b>@&"\x01\xff\x0a*.c'
    assert root.find(".//method").get("name") == r"operator<&\x01"
    row = cov("report", "-format=markdown", *inputs).out.splitlines()[4]
    assert re.fullmatch(r"\| <code>[^`|<*\\]+</code> (\| [^|]+ ){4}\| 1-5 \|", row)


def test_markdown_is_short_and_starts_with_the_worst():
    functions = [simple(f"f{n}", 1, [n % 99, 0], f"src/{n}.c") for n in range(1, 120)]
    inputs = [write_binary("app", functions), write_profile("p", functions)]
    lines = cov("export", "-format=markdown", *inputs).out.splitlines()
    assert lines[0] == "### Coverage: 99.16% (590 of 595 lines)"
    assert lines[4].startswith("| `src/99.c` | 0.00% (0/5) |") and lines[4].endswith("| 1-5 |")
    assert len(lines) == 57 and lines[-1] == "And 69 more files."


def test_mcdc_in_lcov_has_llvms_conditions_in_groups_without_gaps():
    build(library=LIBRARY + "int two(int a, int b) { return (a && b) + (a || b); }\n")
    execute("ranges 3", "ranges 0")
    records = traced(cov, "build", "runs")[os.path.abspath("src/lib.c")].conditions
    run("llvm-profdata-22", "merge", "runs", "-o", "p")
    theirs = exported(oracle, "build/ranges", "-instr-profile=p")["files"][0]["mcdc_records"]
    assert sorted(int(record[3]) for record in records) == sorted(
        taken for record in theirs for taken in record[9] * 2)
    assert [(line, size, sense, index) for line, size, sense, _, index in records] == [
        (line, str(size), sense, str(index)) for line, size in [(14, 3), (26, 4)]
        for index in range(size) for sense in "tf"]
    assert "MC" not in cov("export", "-format=lcov", "-skip-mcdc", "build", "runs").out


@pytest.mark.parametrize("width", [20, 40, 80, 120])
def test_a_table_fits_its_width_and_keeps_its_figures(width):
    functions = [simple("f" * 150, 1, [1, 0], "src/" + "长" * 50 + ".c"), simple("g", 1, [0, 0])]
    inputs = [write_binary("app", functions), write_profile("p", functions)]
    for flag in "-show-functions", "-show-missing-lines":
        text = cov("report", flag, *inputs, env={"COLUMNS": str(width)}).out
        assert max(len(line) + line.count("长") for line in text.splitlines()) <= width
    assert re.search(r"TOTAL +50.00%", text) and "\na.c: 1-5\n" in text
    assert llvm_cov("report", *inputs, env={"COLUMNS": "40"}).out == oracle("report", *inputs).out
