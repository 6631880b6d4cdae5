"""Pages in a real browser, for any test that imports the fixtures at the end of this file."""
import os

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.wait import WebDriverWait

from support.files import read, write
from support.tools import CONDA, HANG_SECONDS

# Only Chromium's driver has a log, so each page is opened with this in its head.
WATCHER = b"""<script>window.faults = [];
addEventListener('error', event => faults.push(event.error?.stack ?? event.message));
addEventListener('securitypolicyviolation', event => faults.push(event.blockedURI));</script>"""

# Firefox's driver cannot see a page's constants, but a script in the page can.
EVALUATE = """
window.given = arguments[1];
window.answer = null;
const script = document.createElement('script');
script.text = `answer = (function () { return ${arguments[0]}; })(...given)`;
document.head.append(script);
script.remove();
return window.answer;"""

# The lowest contrast of any text that is shown, as WCAG 2 defines it, and whose text that is.
CONTRAST = """
const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
const pixels = {};
const paint = colour => pixels[colour] ??= (canvas.clearRect(0, 0, 1, 1), canvas.fillStyle = colour,
    canvas.fillRect(0, 0, 1, 1), canvas.getImageData(0, 0, 1, 1).data);
const linear = value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
const luminance = colour => [0.2126, 0.7152, 0.0722].reduce(
    (sum, weight, i) => sum + weight * linear(paint(colour)[i] / 255), 0.05);
const found = [];
for (const part of document.body.querySelectorAll('*')) {
    const hasText = [...part.childNodes].some(node => node.nodeType === 3 && node.data.trim());
    if (!(hasText || part.placeholder) || !part.getClientRects().length) continue;
    let behind = part;
    for (; !paint(getComputedStyle(behind).backgroundColor)[3]; behind = behind.parentElement)
        if (getComputedStyle(behind).opacity < 1) return [0, part.outerHTML];
    const style = getComputedStyle(part, part.placeholder ? '::placeholder' : null);
    const stripes = part.matches('.folded') ? style.backgroundImage.match(/rgb\\(.*?\\)/g) : [];
    for (const background of [getComputedStyle(behind).backgroundColor, ...stripes]) {
        const ratio = luminance(part.ownerSVGElement ? style.fill : style.color) /
            luminance(background);
        found.push([style.opacity < 1 ? 0 : Math.max(ratio, 1 / ratio), part]);
    }
}
const [ratio, part] = found.sort((a, b) => a[0] - b[0])[0];
return [ratio, part.outerHTML];"""


def start_chromium():
    options = webdriver.ChromeOptions()
    for argument in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage",
                     "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE localhost"):
        options.add_argument(argument)
    return webdriver.Chrome(service=ChromiumService("/usr/bin/chromedriver"), options=options)


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = "/usr/bin/firefox-esr"
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    service = FirefoxService(str(CONDA / "geckodriver/bin/geckodriver"), log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.nopened = 0

    def open(self, path, address="", width=1280):
        """In a window of that width and a height of 800, with the browser's own bars."""
        self.check()
        self.nopened += 1
        watched = read(path).replace(b"<title>", WATCHER + b"<title>", 1)
        copy = write(f"{self.nopened}.html", watched)
        if self.driver.name != "firefox":  # whose window cannot be as narrow as a phone's
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
                "width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False})
        elif self.driver.get_window_size() != {"width": width, "height": 800}:
            self.driver.set_window_size(width, 800)
        if address:  # Firefox's driver does not wait for a page whose "#" part is the last one's
            self.driver.get("about:blank")
        self.driver.get(f"file://{os.path.abspath(copy)}{address}")

    def check(self):
        assert not self.nopened or self.value("faults") == []

    def value(self, expression, *arguments):
        return self.driver.execute_script(EVALUATE, expression, list(arguments))

    def wait_for(self, condition):
        WebDriverWait(self.driver, HANG_SECONDS, 0.02).until(lambda _: condition())

    def texts(self, selector):
        return self.value("[...document.querySelectorAll(arguments[0])].map(e => e.textContent)",
                          selector)

    def find(self, selector, text=""):
        return self.value("[...document.querySelectorAll(arguments[0])]"
                          ".find(e => e.textContent.includes(arguments[1]))", selector, text)

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def is_in_view(self, part):
        """Whether all of an element is in the window, and nothing covers its middle."""
        return self.driver.execute_script("""
            const {left, right, top, bottom} = arguments[0].getBoundingClientRect();
            const seen = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
            return left >= 0 && right <= innerWidth && top >= 0 && bottom <= innerHeight &&
                arguments[0].contains(seen)""", part)

    def lowest_contrast(self):
        return self.driver.execute_script(CONTRAST)


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def driver(request):
    with {"chromium": start_chromium, "firefox": start_firefox}[request.param]() as opened:
        yield opened


@pytest.fixture
def page(driver):
    opened = Page(driver)
    yield opened
    opened.check()
    opened.value("localStorage.clear()")
