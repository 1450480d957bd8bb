"""The page in Chromium, whose microphone is a file."""

import io
import time

import browsers
import numpy as np
import pytest
import soundfile
from browsers import Keys
from signals import SOURCE, VOICE
from studios import SAVED_VOICE, Client, StandIns, keep_files_in, write_vowel

from unisynth_jax.audio.writing import read_comment
from unisynth_jax.studio.serving import running_studio

TONE_HZ, TONE_PEAK = 500, 0.05
# Keeps what the page plays and sends where a test can see it.
EAR = """
window.sounds = [];
window.Audio = class extends Audio { constructor() { super(); sounds.push(this); } };
window.sent = 0;
const send = WebSocket.prototype.send, post = MessagePort.prototype.postMessage;
WebSocket.prototype.send = function (data) { sent += data.BYTES_PER_ELEMENT ? data.length : 0; send.call(this, data); };
MessagePort.prototype.postMessage = function (data) { window.lastPlayed = data; post.call(this, data); };
"""  # noqa: E501
HEARD = """
const [heard, ...others] = sounds.filter((each) => each.src.includes("jobs") && !each.muted);
return [heard.src.split("/").at(-2), heard.currentTime, !heard.paused, others.length];
"""
# The mean height, from 0 at the bottom to 1, of the pixels that have a curve's colour.
HEIGHT_OF = """
const canvas = document.getElementById("picture"), { width, height } = canvas, rows = [];
const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
for (let i = 0; i < data.length; i += 4) {
  const isCurve = arguments[0].every((level, channel) => Math.abs(data[i + channel] - level) < 40);
  if (isCurve) rows.push(Math.floor(i / 4 / width) + 0.5);
}
return rows.length > 50 ? 1 - rows.reduce((a, b) => a + b) / rows.length / (height - 20) : null;
"""
DROP = """
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([Uint8Array.from(arguments[2])], arguments[1]));
arguments[0].dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
"""
ORIGINAL, RESULT = [255, 180, 84], [95, 240, 224]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    tone = tmp_path_factory.mktemp("microphone") / "tone.wav"
    soundfile.write(
        tone, TONE_PEAK * np.sin(np.arange(441000) * 2 * np.pi * TONE_HZ / 44100), 44100
    )
    flags = ("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream")
    with browsers.chromium(
        *flags, f"--use-file-for-fake-audio-capture={tone}", before_each_page=EAR
    ) as browser:
        yield browser


class Tab(browsers.Tab):
    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def give(self, slot, path):
        self.all(f"#{slot} input[type=file]")[0].send_keys(str(path))
        self.shows(path.name, f"#{slot}")

    def use(self, label, within="main"):
        """Presses Enter on the button that says this."""
        buttons = [each for each in self.all(f"{within} button") if each.text == label]
        buttons[0].send_keys(Keys.ENTER)

    def note_of(self, colour):
        return 33 + 90 * self.until(lambda: self.run(HEIGHT_OF, colour))


@pytest.fixture
def pipelines(monkeypatch):
    return StandIns(monkeypatch)


@pytest.fixture
def tab(chromium, tmp_path, monkeypatch):
    keep_files_in(tmp_path / "cache", monkeypatch)
    with running_studio(voices=tmp_path / "voices") as url:
        chromium.get_log("browser")
        chromium.get(url)
        tab = Tab(chromium)
        tab.client = Client(url)
        tab.shows("Drop an audio")
        yield tab
        assert tab.fits()
        chromium.get("about:blank")
    faults = [each["message"] for each in chromium.get_log("browser")]
    assert [each for each in faults if "status of 422" not in each] == []


def test_a_real_conversion_after_a_cancelled_one(tab, tmp_path):
    tab.give("recording", SOURCE)
    tab.give("reference", VOICE)
    source, voice = (clip["id"] for clip in tab.client.state()["clips"])
    cancelled = tab.client.order("convert", source=source, references=[voice])
    tab.client.wait(cancelled, lambda job: job["state"] == "running")
    tab.client.ask("POST", f"jobs/{cancelled}/cancel")
    assert tab.client.wait(cancelled)["state"] == "cancelled"
    assert not list(tmp_path.rglob(cancelled))

    tab.use("Convert")
    tab.shows("take 2")
    job = tab.client.wait(tab.client.state()["jobs"][1]["id"])
    tab.shows("Download WAV")
    assert tab.note_of(RESULT) - tab.note_of(ORIGINAL) == pytest.approx(11.5, abs=2)
    (tmp_path / "out.wav").write_bytes(tab.client.ask("GET", f"jobs/{job['id']}/files/0").body)
    assert soundfile.info(tmp_path / "out.wav").frames == soundfile.info(SOURCE).frames
    assert "Synthetic" in read_comment(tmp_path / "out.wav")


def test_a_result_is_compared_by_keyboard_and_outlasts_a_reload(pipelines, tab, tmp_path):
    tab.use("Convert")
    tab.shows("Add the recording first.")
    tab.run(DROP, tab.all("#recording .zone")[0], "<i>notes.wav", list(b"words"))
    tab.shows("<i>notes.wav: not audio")
    tab.give("recording", write_vowel(tmp_path / "<b>take.wav", seconds=5))
    tab.all("[name=task]")[0].send_keys(Keys.ARROW_RIGHT * 4)
    pipelines.held.set()
    pipelines.stretch = 2
    tab.use("Clarify")
    tab.shows("50%", "#jobs")
    tab.use("Cancel", "#jobs")
    tab.shows("Cancelled", "#jobs")
    pipelines.held.clear()
    tab.use("Clarify")
    tab.shows("Download WAV")

    tab.browser.refresh()
    tab.shows("<b>take (clarified) take 2")
    tab.shows("<b>take.wav", "#recording")
    assert tab.all("#go")[0].text == "Clarify"
    assert [tab.note_of(ORIGINAL), tab.note_of(RESULT)] == pytest.approx([57, 69], abs=0.7)
    tab.all("#position")[0].send_keys(Keys.ARROW_RIGHT * 2)
    assert tab.run(HEARD) == ["result", pytest.approx(4, abs=0.01), False, 0]
    tab.press("a", "+")
    assert tab.run(HEARD) == ["original", pytest.approx(2, abs=0.01), False, 0]
    tab.click("#picture")
    tab.press(Keys.SPACE, "b")
    assert tab.run(HEARD) == ["result", pytest.approx(6, abs=2.1), True, 0]
    tab.use("Remove", ".job.open")
    tab.use("Remove", "#ask")
    tab.until(lambda: len(tab.all(".job")) == 1)
    assert tab.run("return sounds.every((each) => each.paused)")


def test_a_recording_is_unprocessed_and_becomes_a_saved_voice(pipelines, tab, tmp_path):
    tab.use("Record", "#reference")
    tab.shows("0:01", "#reference")
    tab.use("Stop recording")
    tab.shows("Save to my voices")
    tab.use("Save to my voices")
    tab.press("<Anna>", Keys.ENTER)
    tab.shows("Rename", "#saved")
    assert [path.name for path in (tmp_path / "voices").iterdir()] == ["%3CAnna%3E.voice"]

    file = pipelines.recordings[0]
    assert soundfile.info(io.BytesIO(file)).subtype == "FLOAT"
    samples, rate_hz = soundfile.read(io.BytesIO(file))
    # Noise suppression would remove a steady tone, and gain control would raise it.
    assert np.abs(samples[-rate_hz // 2 :]).max() == pytest.approx(TONE_PEAK, rel=0.02)
    assert np.abs(np.fft.rfft(samples[-rate_hz:])).argmax() == pytest.approx(TONE_HZ, abs=3)

    tab.use("Delete")
    tab.press(Keys.ENTER)
    assert tab.client.state()["voices"][0]["name"] == "<Anna>"
    tab.use("Delete")
    tab.use("Delete", "#ask")
    tab.shows("Drop 10 to 30 seconds")
    assert not list((tmp_path / "voices").iterdir())


def test_live_needs_headphones_and_drops_what_it_cannot_convert(pipelines, tab):
    tab.give("reference", SAVED_VOICE)
    tab.click("[value=live]")
    tab.use("Start")
    tab.shows("Put on headphones first")
    tab.press(Keys.SPACE)
    tab.use("Start")
    tab.shows("Delay: about")
    loudest = "return Math.max(...(window.lastPlayed ?? [0]))"
    tab.until(lambda: tab.run(loudest) == pytest.approx(TONE_PEAK, rel=0.02))
    pipelines.held.set()
    try:
        tab.shows("not keeping up")
        time.sleep(0.7)
        waiting = tab.run("return sent") - pipelines.live_samples
    finally:
        pipelines.held.clear()
    assert 0 < waiting <= 0.4 * pipelines.calls[0]["rate_hz"] + 1024
    tab.click("[value=convert]")
    assert tab.run("return document.getElementById('go-live').textContent") == "Start"


def test_every_task_fits_a_phone_and_names_its_controls(pipelines, tab):
    tab.click("summary")
    for task in tab.all("[name=task]"):
        task.click()
        assert tab.fits()
        nodes = tab.browser.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
        roles = ("button", "checkbox", "combobox", "radio", "slider", "spinbutton", "textbox")
        controls = [each for each in nodes if each["role"]["value"] in roles]
        assert len(controls) > 10
        assert all(each["name"]["value"].strip() for each in controls)


JITTER = """
import("./jitter.js").then(({ JitterBuffer }) => {
  const buffer = new JitterBuffer(1000), output = new Float32Array(10), heard = [];
  let count = 0;
  const write = (length) => buffer.write(Array.from({ length }, () => ++count));
  write(2000);
  const afterBurst = buffer.held;
  for (let step = 0; step < 400; step++) {
    buffer.read(output);
    heard.push(...output);
    write(10);
  }
  const settled = buffer.held, dry = new Float32Array(40).fill(9);
  buffer.read(dry);
  arguments[0]([afterBurst, settled, heard, Array.from(dry)]);
});
"""


def test_the_live_buffer_is_bounded_and_sheds_its_delay(pipelines, tab):
    after_burst, settled, heard, dry = tab.browser.execute_async_script(JITTER)
    assert (after_burst, settled, heard[0]) == (500, 30, 1501)
    assert [step for step in np.diff(heard) if step != 1] == [471]
    assert dry == [*range(5971, 6001), *[0] * 10]
