"""The web report, in Chromium."""
import os
import re

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys

from analysis.pairs import counted
from instr.generators.model import CS, IR, Function, Profile
from instr.generators.text import text
from memprof.programs import app
from support.files import read, write
from support.tools import profkit, refusal
from view.profiles import HOSTILE, contexts, counters, hostile

pytestmark = pytest.mark.unsanitized


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, *words, width=1280, scheme="light"):
        profkit("report", *words, "-o", "page.html")
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get("file://" + os.path.abspath("page.html"))

    def value(self, expression):
        return self.driver.execute_script("return " + expression)

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)")

    def find(self, selector, text=""):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".find(e => e.textContent.includes(arguments[1]))", selector, text)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def listed(self):
        return self.texts("#functions td .name")

    def widths(self):
        """Of the frames, in percent of the graph."""
        return self.value("""[...byId('flame').children].map(
            e => [e.textContent, Math.round(100 * e.offsetWidth / e.parentNode.offsetWidth)])""")


@pytest.fixture(scope="session")
def driver():
    options = webdriver.ChromeOptions()
    for argument in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage",
                     "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE localhost"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as opened:
        yield opened


@pytest.fixture
def page(driver):
    yield Page(driver)
    assert driver.get_log("browser") == []


def test_summary_search_and_sort(page):
    page.open(contexts())
    assert page.texts("#tiles dd") == ["1K", "1", "2", "3"]
    assert page.texts("#curve circle") == [
        "1 function: 60.0%", "2 functions: 90.0%", "3 functions: 100.0%"]
    assert page.listed() == ["leaf", "parse", "main"]
    page.find("#functions th button", "Inclusive").click()
    assert page.listed() == ["main", "parse", "leaf"]
    page.find("#functions th button", "Inclusive").click()
    assert page.listed() == ["leaf", "parse", "main"]
    for words in "_z5PARSE", "int) par":
        page.press("/", words)
        assert page.listed() == page.texts("#flame .match") == ["parse"]
        assert page.texts("#matches") == ["1 of 3 match, with 30.00%"]
        page.find("#unzoom").click()
    assert page.value("performance.getEntriesByType('resource').length") == 0


def test_zooming_and_details(page):
    page.open(contexts())
    assert page.widths() == [["all", 100], ["main", 100], ["parse", 70], ["leaf", 20],
                             ["leaf", 40], ["leaf", 5]]
    page.find("#flame button", "parse").click()
    assert page.widths() == [["all", 100], ["main", 100], ["parse", 100], ["leaf", 57]]
    assert page.texts("#lines td") == ["+1", "200", "", "+3", "100", ""]
    page.find("#targets button", "leaf").click()
    assert page.texts("#callers td") == ["100.00%", "7", "parse"]
    assert page.texts("#contexts button") == ["main:+2 › parse:+3", "main:+5.1",
                                              "main:+5.1 › leaf:+4"]
    page.find("#focus").click()
    assert page.widths() == [["all", 100], ["leaf", 100], ["leaf", 8]]
    page.find("#contexts button", "parse").click()
    assert page.texts("#flame-status") == ["40.00% · 400 samples · leaf"]
    page.find("#unzoom").click()
    assert len(page.widths()) == 6


def test_the_keyboard_alone(page):
    page.open(contexts())
    page.press(Keys.TAB * 3, Keys.DOWN * 2, Keys.RIGHT, Keys.ENTER)
    assert page.widths()[2:] == [["leaf", 100], ["leaf", 25]]
    page.press(Keys.ESCAPE)
    assert page.widths()[2] == ["parse", 70]
    page.press("/", "a", Keys.ENTER, Keys.DOWN, Keys.ENTER)
    assert page.value("document.activeElement.firstChild.textContent") == "parse(int)"
    page.press(Keys.ESCAPE, Keys.END)
    assert page.texts("#detail h2") == ["main"]


def test_comparing(page):
    counted("old", edit=[40], gone=[10], up=[10], down=[30], same=[10])
    counted("new", hashes={"edit": 2}, edit=[80], born=[10], up=[60], down=[30], same=[20])
    page.open("new", "--base=old")
    assert [page.texts(f"#{key} button") for key in ("hotter", "colder", "stale")] == [
        ["up", "born"], ["down", "gone"], ["edit"]]
    assert page.texts("#tiles dd")[-1] == "35.0%"
    page.find("#functions th button", "Change").click()
    assert page.listed()[0] == "up" and page.texts(".badge") == ["new", "stale", "gone"]
    page.open(write("later", "main:9:1\n 1: 3\n 2: leaf:6\n  1: 6\n"), "--base", contexts())
    assert "66.67%, was 20.00%" in page.find("#flame button", "leaf").get_attribute("title")
    page.open("new", "--base", write("nothing", ""))
    assert "nothing to compare" in page.find("#comparison").text
    assert "cannot compare" in refusal("report", "new", "--base=contexts", "-o", "mixed.html")
    assert not os.path.exists("mixed.html")


def test_a_stale_function_that_never_ran_is_listed_as_by_diff(page):
    counted("old", idle=[0], busy=[5])
    counted("new", hashes={"idle": 2}, idle=[0], busy=[5])
    page.open("new", "--base=old")
    assert page.texts("#stale button") == ["idle"]
    page.find("#stale button").click()


def test_what_is_too_small_is_folded_and_can_be_reached(page):
    page.open(write("flat", "".join(f"f{i}:1:1\n 1: 1\n" for i in range(3000))))
    assert "folded into striped blocks" in page.find("#flame-note").text
    for _ in range(2):
        page.driver.find_elements("css selector", "#flame .folded")[-1].click()
    assert page.find("#flame > :last-child").get_attribute("title").endswith("f2999")
    page.find("#more").click()
    assert len(page.listed()) == 200
    assert page.value("document.activeElement.f.label") == page.listed()[100]
    page.find("#unzoom").send_keys(Keys.ENTER)
    page.press("/", "f2999")
    assert page.texts("#flame .leads") == ["all", "500 more"]


def test_the_search_marks_what_leads_to_a_match(page):
    page.open(contexts())
    page.press("/", "parse")
    assert page.texts("#flame .leads") == ["all", "main", "parse"]
    assert page.texts("#legend") == ["matchleads to one"]


def test_instances_long_lists_and_targets_that_never_ran(page):
    lines = "".join(f" {line}: 1 puts:1\n" for line in range(20))
    page.open(write("in", f"_Z1fILi1EEvv:20:1\n{lines}_Z1fILi2EEvv:1:1\n 1: 1\n"))
    assert page.listed() == ["f<1>", "f<2>"]
    page.find("#lines + button").click()
    assert page.value("document.activeElement.firstChild.textContent") == "+12"
    page.find("#targets button").click()
    assert "left out" not in page.find("#detail").text


def test_a_function_whose_contexts_are_left_out(page):
    page.open(write("in", "main:600002:1\n 0: rare:1\n  1: 1\n" + "".join(
        f" {i % 1000}.{i // 1000}: f:2\n  1: 2\n" for i in range(300_000))))
    page.find("#functions tbody tr", "rare").click()
    assert "colder ones are left out" in page.find("#detail").text
    assert not page.find("#focus").is_displayed()


def test_the_base_is_seen_by_the_same_records(page):
    late = Function("f", 1 << 60, [40])
    write("late", text(Profile([late], IR | CS)))
    write("both", text(Profile([Function("f", 1, [1]), late], IR | CS)))
    page.open("late", "--base=both")
    assert page.value("baseTotal") == 40
    assert "give --cs" in refusal("report", "both", "--base=late")
    for words in ["late", "--base", counters()], [app().long, app().option, "--base", contexts()]:
        assert "cannot compare" in refusal("report", *words)


def test_names_stay_text(page):
    os.rename(hostile(), "<b>&amp;")
    page.open("<b>&amp;", "--base=<b>&amp;")
    assert page.driver.title == "<b>&amp; – profkit" and not page.texts("img, b")
    assert {name.decode() for name in HOSTILE[:3]} | {"rtl\\u{202e}gpj"} < set(page.listed())
    assert len(re.findall("</script", read("page.html").decode())) == 3


@pytest.mark.parametrize("width, scheme", [(360, "dark"), (1280, "light")])
def test_every_kind_at_each_width_and_in_each_theme(page, width, scheme):
    heap = [app().long, app().option]
    for words in [counters()], [hostile()], heap, [*heap, "--base", app().short]:
        page.open(*words, width=width, scheme=scheme)
        assert page.value("document.documentElement.scrollWidth") <= width
        assert page.listed() and len(page.widths()) > 1
        page.find("#focus").click()
    background = "getComputedStyle(document.body).backgroundColor"
    assert (int(re.search(r"\d+", page.value(background))[0]) < 50) == (scheme == "dark")
    before = page.value(background)
    page.find("#theme").click()
    assert page.value(background) != before
    page.value("localStorage.clear()")


def test_an_empty_profile(page):
    page.open(write("nothing", ""))
    assert page.find("main").text.startswith("The profile is empty: it has no counts.")
