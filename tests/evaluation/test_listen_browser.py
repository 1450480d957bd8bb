"""The listening test's pages, in Chromium."""

import urllib.parse

import browsers
import numpy as np
import pytest
from browsers import Keys
from listening import build, maker_of, served, write_study

from unisynth_jax import listen_report

# Notes the pitch and the starting point of what the page last played.
EAR = """
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (time, offset) {
  const wave = this.buffer.getChannelData(0).subarray(0, 0.4 * this.buffer.sampleRate);
  const cycles = wave.filter((x, n) => x > 0.01 && wave[n - 1] <= 0.01).length;
  window.played = { hz: cycles / 0.4, offset };
  start.call(this, time, offset);
};
"""
SEEK_TO_HALF = """
const position = document.getElementById("position");
position.value = 50;
position.dispatchEvent(new Event("input"));
"""


@pytest.fixture(scope="module")
def chromium():
    with browsers.chromium(before_each_page=EAR) as browser:
        yield browser


class Tab(browsers.Tab):
    def played(self, field):
        return self.browser.execute_script("return played")[field]

    def hear(self, key):
        self.press(key)
        return maker_of(self.played("hz"))

    def start(self, url):
        self.browser.get(url)
        self.shows("Use headphones")
        self.press(Keys.TAB, Keys.ENTER)
        self.shows("left to answer")
        return self.all("#link")[0].text


@pytest.fixture
def tab(chromium):
    chromium.get_log("browser")
    return Tab(chromium)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


def means(folder):
    (result,) = listen_report(folder)["aspects"].values()
    return {name: each["mean"] for name, each in result["systems"].items()}


def test_a_mushra_by_keyboard_outlasts_its_server_and_its_browser(tab, study, tmp_path):
    build(study, tmp_path, anchor=study / "bravo", clips=1)
    with served(tmp_path) as url:
        link = tab.start(url)
        keys = {"ceiling": Keys.END, "alpha": Keys.ARROW_RIGHT * 2, "bravo": Keys.HOME}
        assert tab.fits()
        assert not any(each.is_enabled() for each in tab.all("#next, .slider input"))
        tab.shows("To answer, play the reference, A, B and C.")
        tab.press(Keys.TAB, Keys.SPACE, Keys.ESCAPE)
        assert maker_of(tab.played("hz")) == "ceiling"
        tab.browser.execute_script(SEEK_TO_HALF)
        tab.press(keys[tab.hear("a")])
        assert tab.played("offset") == pytest.approx(0.7 / 2, abs=0.001)
        tab.shows("2 left to answer")
        assert tab.browser.get_log("browser") == []
    tab.press(keys[tab.hear("b")])
    tab.shows("The server does not answer")
    with served(tmp_path, urllib.parse.urlsplit(url).port):
        tab.shows("1 left to answer")
        tab.browser.refresh()
        tab.shows("1 left to answer")
        tab.browser.execute_script("localStorage.clear()")
        tab.browser.refresh()
        tab.shows("Use headphones")
        tab.all("#code")[0].send_keys("WRONG", Keys.ENTER)
        tab.shows("This code is not")
        tab.browser.get(link)
        tab.shows("1 left to answer")
        assert tab.browser.current_url == url
        tab.press("1")
        tab.press(keys[tab.hear("c")], Keys.TAB, Keys.ENTER)
        tab.shows("Thank you")
        tab.click("#leave")
        tab.browser.refresh()
        tab.shows("Use headphones")
    assert means(tmp_path) == {"hidden reference": 100, "alpha": 52, "bravo (anchor)": 0}
    tab.browser.get((tmp_path / "report/index.html").as_uri())
    tab.shows("1 counted")
    assert tab.fits()


@pytest.mark.parametrize(
    ("kind", "picks", "expected"),
    [
        ("similarity", {"alpha": 3, "bravo": 0}, {"alpha": 4, "bravo": 1}),
        ("mos", {"alpha": 4, "bravo": 1}, {"alpha": 5, "bravo": 2}),
        ("ab", ["bravo"], {"alpha": 0, "bravo": 1}),
        ("technique", ["belt", "breathy"], {"alpha": 1 / 2, "bravo": 1 / 2}),
    ],
)
def test_clicks_reach_the_report(tab, study, tmp_path, kind, picks, expected):
    design = build(study, tmp_path, kind, clips=1)
    pages, trial = design.pages_per_listener, design.trials[0]
    with served(tmp_path) as url:
        tab.start(url)
        for page in range(pages):
            tab.shows(f"Page {page + 1} of {pages}")
            tab.shows("left to answer")
            assert tab.fits()
            names = [tab.hear(key) for key in "abc"[: len(trial.stimuli)]]
            inputs = tab.all("#questions input")
            assert inputs[0].is_enabled() == (not trial.references)
            tab.press("1")
            for slot, name in enumerate(names):
                if name in picks:
                    inputs[5 * slot + picks[name] if isinstance(picks, dict) else slot].click()
            tab.click("#next")
        tab.shows("Thank you")
    assert tab.browser.get_log("browser") == []
    assert means(tmp_path) == pytest.approx(expected)


def test_a_page_left_open_starts_the_test_that_is_served_now(tab, study, tmp_path):
    for kind in ("mos", "ab"):
        build(study, tmp_path / kind, kind, clips=1)
    with served(tmp_path / "mos") as url:
        tab.browser.get(url)
        tab.shows("Listen to the whole sound")
    with served(tmp_path / "ab", urllib.parse.urlsplit(url).port):
        tab.click("#start")
        tab.shows("left to answer")
        tab.shows("Listen to both sounds")


SWITCH = """
const done = arguments[0], rate = 8000;
import("./player.js").then(async ({ Player }) => {
  const context = new OfflineAudioContext(2, 2 * rate, rate);
  const player = new Player(context);
  // The left channel tells the position, and the right one the sound.
  const sounds = [0, 1, 2].map((number) => {
    const buffer = context.createBuffer(2, rate, rate);
    buffer.copyToChannel(Float32Array.from({ length: rate }, (_, n) => n / rate), 0);
    buffer.copyToChannel(new Float32Array(rate).fill(number + 1), 1);
    return { buffer, group: number < 2 ? "versions" : "other" };
  });
  player.loop = true;
  player.play(sounds[0]);
  for (const [time, number] of [[0.4, 1], [1.2, 0], [1.6, 2]]) {
    context.suspend(time).then(() => { player.play(sounds[number]); context.resume(); });
  }
  const rendered = await context.startRendering();
  done([0, 1].map((channel) => Array.from(rendered.getChannelData(channel))));
});
"""


def test_a_switch_keeps_the_position_and_leaves_no_gap(tab, study, tmp_path):
    build(study, tmp_path, "ab", clips=1)
    with served(tmp_path) as url:
        tab.browser.get(url)
        position, sound = np.array(tab.browser.execute_async_script(SWITCH))
    assert sound[[2000, 6000, 11000, 15000]] == pytest.approx([1, 2, 1, 3])
    assert sound[400:].min() > 0.999
    assert np.abs(np.diff(sound)).max() < 0.04
    # Over two switches and a loop, each sample is the one after the last.
    start = 400 - round(position[400] * 8000)
    assert position[400:12800] == pytest.approx(
        (np.arange(400, 12800) - start) % 8000 / 8000, abs=1e-4
    )
    assert position[15000] == pytest.approx(15000 / 8000 - 1.63, abs=0.02)
