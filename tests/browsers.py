"""The Chromium and ChromeDriver on PATH. Selenium is never left to fetch either."""

import contextlib
import os
import shutil

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --mute-audio --no-proxy-server"
)


@contextlib.contextmanager
def chromium(*flags, before_each_page=""):
    """At the width of a small phone."""
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    for flag in (*FLAGS.split(), offline, *flags):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        phone = {"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        script = {"source": before_each_page}
        browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", script)
        yield browser


class Tab:
    def __init__(self, browser):
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def click(self, selector):
        self.all(selector)[0].click()

    def press(self, *keys):
        webdriver.ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.browser, 60, 0.1).until(lambda _: condition())

    def shows(self, text, selector="main"):
        self.until(lambda: text in self.all(selector)[0].text)

    def fits(self):
        root = "document.documentElement"
        return self.browser.execute_script(f"return {root}.scrollWidth <= {root}.clientWidth")
