"""How long top and the web report take on one file of sample-cs."""
import statistics
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from gen_checks import run

NROUNDS = 5
MAX_SECONDS, MAX_RESPONSE_SECONDS = 3, 0.2

# Each is timed up to the frame after the one that shows its result.
ACTIONS = {
    "search": "address.go({search: 'clang get'})",
    "clear": "address.go({search: ''})",
    "sort": "columns[0].heading.firstChild.click()",
    "zoom": "flameRows[1][0].click()",
    "reset": "byId('unzoom').click()",
    "focus": "byId('focus').click()",
}
TIMED = """const [done, start] = [arguments[0], performance.now()]; %s;
requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)))"""


def median_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(NROUNDS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def time_page(page: Path, actions: dict[str, str]) -> tuple[float, dict[str, float]]:
    webdriver = import_module("selenium.webdriver")  # which has no types
    options = webdriver.ChromeOptions()
    for argument in "--headless=new", "--no-sandbox", "--window-size=1440,900":
        options.add_argument(argument)
    service = webdriver.chrome.service.Service("/usr/bin/chromedriver")
    with webdriver.Chrome(service=service, options=options) as driver:
        opening = median_seconds(lambda: (driver.get(page.as_uri()),
                                          driver.execute_async_script(TIMED % "")))
        return opening, {name: driver.execute_async_script(TIMED % script)
                         for name, script in actions.items()}


def check_views(profkit: str, directory: Path) -> None:
    profile, page = directory / "sample-cs/01.extbinary", directory / "report.html"
    merged = directory / "profkit.out"
    merging = median_seconds(lambda: run(profkit, "merge", profile, "-o", merged))
    top = median_seconds(lambda: run(profkit, "top", profile))
    writing = median_seconds(lambda: run(profkit, "report", profile, "-o", page))
    opening, responses = time_page(page, ACTIONS)
    slowest = max(responses, key=responses.__getitem__)
    is_met = (top <= merging and max(writing, opening) < MAX_SECONDS
              and responses[slowest] < MAX_RESPONSE_SECONDS)
    print(f"\nviews: top {top:.2f} s, against {merging:.2f} s to merge; the report of "
          f"{page.stat().st_size >> 20} MiB is written in {writing:.2f} s and opens in "
          f"{opening:.2f} s; its slowest action, {slowest}, takes {responses[slowest]:.2f} s"
          f"{'' if is_met else ', TARGET MISSED'}")
