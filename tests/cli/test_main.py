import http.server
import os
import re
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile
from signals import SOURCE, VOICE

from unisynth_jax.cli.main import main

CONVERT = ["convert", str(SOURCE), "--voice", str(VOICE), "-o", "out.wav"]


def run(arguments, *, before="", after="", **environment):
    program = f"import sys\n{before}\nfrom unisynth_jax.cli.main import main\n"
    program += f"try: sys.exit(main(sys.argv[1:]))\nfinally: {after or 'pass'}"
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_help_imports_nothing_heavy():
    result = run(["convert", "--help"], after="print(*sys.modules, file=sys.stderr)")
    assert "--transpose" in result.stdout
    assert not {"jax", "numpy", "rich"} & set(result.stderr.split())


def test_convert_prints_its_shift_and_opens_no_connection(capsys):
    assert main(["voice", str(VOICE), "-o", "her.voice"]) == 0
    assert re.fullmatch(r"her\.voice: 15\.\d s of reference\n", capsys.readouterr().out)
    events = ("socket.connect", "socket.getaddrinfo")
    guard = f"sys.addaudithook(lambda event, _: event in {events} and sys.exit(event))"
    result = run([*CONVERT, "--voice", "her.voice", "--transpose", "-2"], before=guard)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == "out.wav: transposed by -2.00 semitones\n"
    assert soundfile.info("out.wav").frames == soundfile.info(SOURCE).frames


def test_a_closed_pipe_does_not_stop_a_batch(folder):
    closed = "import os; reader, writer = os.pipe(); os.dup2(writer, 1); os.close(reader)"
    result = run(["resynth", str(SOURCE), str(VOICE), "-o", "out"], before=closed)
    assert (result.returncode, result.stderr) == (0, "")
    assert len(list((folder / "out").iterdir())) == 2


def test_an_interrupt_inside_the_garbage_collector_still_stops_the_command(folder):
    interrupt = """
import gc
def once(phase, info):
    if 'numpy' in sys.modules:
        gc.callbacks.remove(once)
        raise KeyboardInterrupt
gc.callbacks.append(once)"""
    result = run(CONVERT, before=interrupt)
    assert (result.returncode, result.stderr) == (130, "unisynth: stopped\n")
    assert not list(folder.iterdir())


def test_an_unreachable_hub_gets_one_line(folder):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(folder / "hub"),
        }
        refused = run(CONVERT, **hub)
        server.shutdown()
    for result in (refused, run(CONVERT, **hub)):
        assert result.returncode == 1
        assert re.fullmatch(
            r"unisynth: facebook/wav2vec2-base-960h: cannot download .*\n", result.stderr
        )
    assert not (folder / "out.wav").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("empty.wav -o out.wav", "empty.wav: .*empty"),
        ("text.wav -o out.wav", "text.wav: .*not .*audio"),
        ("nan.wav -o out.wav", "nan.wav: .*NaN"),
        ("gone.wav -o out.wav", "gone.wav: no such file"),
        ("a.flac -o text.wav", "text.wav: exists already"),
        ("a.flac -o a.flac --overwrite", "a.flac: is also an input"),
        ("a.flac -o voice.flac --overwrite", "voice.flac: is also an input"),
        ("a.flac A.wav -o out", "both a.flac and A.wav"),
        ("a.flac -o text.wav/out.wav", "out.wav: cannot be written"),
        ("a.flac -o out.xyz", "out.xyz: unknown output extension"),
        ("a.flac -o out.wav --voice bad.voice", "bad.voice: is damaged"),
        ("a.flac -o out.wav --model nowhere", "nowhere: not a saved model"),
        ("a.flac -o out.wav --vocoder other", "vocoder: expected embedded"),
        ("a.flac -o out.wav --steps 0", "steps: expected"),
        ("a.flac -o out.wav --guidance nan", "guidance: expected"),
        ("a.flac -o out.wav --seed -1", "seed: expected"),
        ("a.flac -o out.wav --transpose high", "transpose: expected"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(folder, capfd, arguments, message):
    for name, original in (("a.flac", SOURCE), ("A.wav", SOURCE), ("voice.flac", VOICE)):
        shutil.copy(original, name)
    for name, text in (("empty.wav", ""), ("text.wav", "words"), ("bad.voice", "words")):
        (folder / name).write_text(text)
    soundfile.write("nan.wav", np.array([0, np.nan] * 8000), 16000, "FLOAT")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["convert", "--voice", "voice.flac", *arguments.split()]) == 1
    assert re.fullmatch(f"unisynth: .*{message}.*\n", capfd.readouterr().err)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
