"""The HTML: LLVM's paths and anchors, the text listing's counts, and a real browser's view."""
import os
import re
from html.parser import HTMLParser
from pathlib import Path
from random import Random
from urllib.parse import unquote

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service

from coverage import invent
from coverage.mappings import simple, write_binary, write_profile
from coverage.running import FULL_LISTING, cov, files_in, llvm_cov, oracle
from coverage.suite import LIBRARY, build, commit, execute, git
from support.files import write


class Page(HTMLParser):
    """Its links, and the number, count and text of each line that has an anchor."""

    def __init__(self, text):
        super().__init__()
        self.links, self.lines, self.tags, self.cells = [], [], set(), None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        self.tags.add(tag)
        self.links += [values[key] for key in ("href", "src") if key in values]
        if tag == "tr" and "id" in values:
            self.lines.append(cells := [values["id"]])
            self.cells = cells
        elif tag == "td" and self.cells:
            self.cells.append("")

    def handle_endtag(self, tag):
        self.cells = None if tag == "tr" else self.cells

    def handle_data(self, data):
        if self.cells:
            self.cells[-1] += data


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage",
                 "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE localhost"):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
        browser.set_window_size(1200, 800)
        yield browser


@pytest.fixture
def inputs():
    rng = Random(4)
    invent.write_sources(rng)
    functions = invent.program(rng)
    return [write_binary("app", functions), write_profile("p", functions)]


@pytest.mark.parametrize("flags", [[], ["-show-directory-coverage"], ["-name=1"]], ids=str)
def test_pages_are_at_llvms_paths_and_every_link_leads_somewhere(inputs, flags):
    llvm_cov("show", "-format=html", "-o", "ours", *FULL_LISTING, *flags, *inputs)
    oracle("show", "-format=html", "-o", "theirs", *flags, *inputs)
    ours, theirs = files_in("ours"), files_in("theirs")
    assert set(ours) == set(theirs)
    reached = {Path("ours/index.html").resolve()}
    for path in (path for path in ours if path.endswith(".html")):
        page = Page(ours[path].decode())
        anchors = re.findall(r"<a name='(L\d+)'", theirs[path].decode())
        assert {line[0] for line in page.lines} >= set(anchors)
        reached |= {Path("ours", path).parent.joinpath(unquote(link)).resolve()
                    for link in page.links if not link.startswith(("#", "data:"))}
    unlinked = {Path("ours", path).resolve() for path in ours} ^ reached
    has_copy = "-show-directory-coverage" in flags  # the top index is that of the outermost folder
    assert [path.name for path in unlinked] == ["index.html"] * has_copy


def test_a_page_has_the_lines_and_counts_of_the_text_listing(inputs):
    listing = oracle("show", *inputs, "src/deep/b.c").out
    expected = [[f"L{number}", number, count, text] for number, count, text in
                re.findall(r"(?m)^ *(\d+)\| *([^|]*)\|(.*)", listing)]
    page = Page(cov("show", "-format=html", *FULL_LISTING, *inputs, "src/deep/b.c").out)
    assert page.lines == expected and len(expected) > 30
    assert {"style", "mark", "details", "sup"} <= page.tags


def test_a_page_stays_in_its_folder():
    write("a.c", "x\n" * 9)
    os.mkdir("build")
    binary = os.path.abspath(write_binary("app", [simple("f", 1, path="../a.c")]))
    cov("show", "-format=html", "-o", "out", "-empty-profile", binary, cwd="build")
    assert set(files_in("build/out")) == {"index.html", "style.css", "control.js",
                                          "coverage/__/a.c.html"}


@pytest.mark.unsanitized
def test_in_a_browser_users_text_stays_text(browser):
    attack = '<img src=x onerror="document.title=1">'
    path = write(f"{attack}#?%41.c", f"</table>{attack}&lt;\n" * 200)
    functions = [simple(f"{attack}{n}", 150, [n, 0], path) for n in range(2)]
    cov("show", "-format=html", "-o", "out", f"-project-title={attack}", "-show-branches=count",
        write_binary("app", functions), write_profile("p", functions))
    browser.get(Path("out/index.html").resolve().as_uri())
    assert browser.find_element("tag name", "dd").text == "100.00%"
    assert not browser.find_elements("tag name", "img")
    browser.find_element("link text", path).click()
    browser.get(browser.current_url + "#L152")
    row = browser.find_element("css selector", ":target")
    assert row.text.split(None, 2) == ["152", "1", f"</table>{attack}&lt;"]
    marked = row.find_element("tag name", "mark")
    assert marked.text == "</table>" and browser.execute_script("return scrollY") > 1000
    assert browser.title == path and not browser.find_elements("tag name", "img")
    light = marked.value_of_css_property("background-color")
    browser.find_element("id", "theme").click()
    assert marked.value_of_css_property("background-color") != light


@pytest.mark.unsanitized
def test_the_index_is_a_tree_that_sorts_and_filters(browser):
    functions = [simple(f"f{n}", 1, [n % 3, 0], f"src/d{n // 200}/deep/{n:03}.c")
                 for n in range(400)]
    functions.append(simple("g", 1, [1, 1], write("top.c", "x\n" * 9)))
    cov("show", "-format=html", "-o", "out", write_binary("app", functions),
        write_profile("p", functions))

    def rows():
        return browser.execute_script("""return Array.from(document.querySelectorAll(
            '.tree tbody tr'), row => [0, 1, 2].map(i => row.cells[i].textContent).join(' '))""")

    def press(text):
        browser.find_element("xpath", f"//button[.='{text}']").click()

    browser.get(Path("out/index.html").resolve().as_uri())
    assert rows() == ["src/ 66.50% 670", "d0/deep/ 66.50% 335", "d1/deep/ 66.50% 335",
                      "top.c 100.00% 0"]
    press("d1/deep/")
    press("Lines")
    assert rows()[:4] == ["src/ 66.50% 670", "d0/deep/ 66.50% 335",
                          "d1/deep/ 66.50% 335", "201.c 0.00% 5"]
    press("Lines")
    before = rows()
    assert before[0].startswith("top.c") and len(before) == 204
    browser.find_element("link text", "top.c").click()
    browser.back()
    assert rows() == before
    ActionChains(browser).send_keys("/D1 39").perform()
    assert rows()[0] == "src/d1/deep/ 58.33% 25" and len(rows()) == 13
    assert not browser.get_log("browser")


@pytest.mark.unsanitized
def test_keys_step_through_what_is_uncovered_in_a_file_a_patch_and_the_changes(browser):
    build()
    commit()
    execute("signs -1", "signs 1", "ranges 3", into="old")
    cov("export", "-format=lcov", "build", "old", "-o", "base")
    build(library=LIBRARY.replace("total += n", "total += 2 * n").replace("= 0;", "= 1;"))
    execute("signs 1", "ranges 3")
    cov("show", "-format=html", "-o", "out", "build", "runs", "--base=base", "--patch=-",
        stdin=git("diff"))

    def stops(keys):
        for key in keys:
            ActionChains(browser).send_keys(key).perform()
            yield int(browser.find_element("css selector", "tr[aria-current] a").text)

    browser.get(Path("out/index.html").resolve().as_uri())
    browser.find_element("link text", "Patch").click()
    assert browser.find_element("tag name", "dt").text == "Lines: 0 of 2"
    assert list(stops("nn")) == [21, 21]
    browser.find_element("link text", "Changes").click()
    assert browser.find_element("tag name", "summary").text == "Lost: 1 line and 1 branch"
    assert list(stops("nnn")) == [5, 6, 5]
    browser.find_element("link text", "6").click()
    assert list(stops("nnnnpp")) == [7, 8, 14, 16, 14,
                                     8] and browser.current_url.endswith("c.html#L8")
    text = browser.find_element("tag name", "main").text
    assert "Branch x < 0: never true, false 1" in text and "never decided it alone" in text
    assert "x == 99" in text.split("never decided it alone")[1].splitlines()[0]
    ActionChains(browser).send_keys("u").perform()
    assert browser.find_element("id", "filter") and not browser.get_log("browser")


def test_another_build_of_a_function_that_ran_is_no_missed_instantiation():
    write("a.c", "x\n" * 9)
    names = ["_RNvCs1_1a1f", "_RNvCs2_1a1f", "_RINvCs1_1a1fhEB2_"]
    for count, expected in (2, []), (3, ["1 of 2"]):
        functions = [simple(name, 1, [int(name == names[0]), 0]) for name in names[:count]]
        page = cov("show", "-format=html", write_binary("app", functions),
                   write_profile("p", functions))
        assert re.findall(r"(\d of \d) instantiations", page.out) == expected
