import struct

import numpy as np
import pytest
from etils import epath

from unisynth_jax.audio.reading import read_recording
from unisynth_jax.data.layouts import list_corpus
from unisynth_jax.pipelines.dysarthria_corpus import read_corpus


def lay_out(root, audio, texts):
    for name, content in (dict.fromkeys(audio, b"") | texts).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def found(root):
    return {each.name: (each.speaker, each.group, each.text) for each in read_corpus(root)}


def test_saarbruecken(tmp_path):
    table = (
        "AufnahmeID,AufnahmeTyp,AufnahmeDatum,Diagnose,SprecherID,Geburtsdatum,Geschlecht,"
        "Pathologien\r\n1,n,1997-01-01,,7,1970-01-01,w,\r\n"
        '92,p,1998-01-01,"leise, langsam",15,1950-01-01,m,"Dysarthrophonie, Laryngitis"\r\n'
    )
    audio = ["1/sentences/1-phrase.nsp", "1/sentences/1-phrase-egg.wav"]
    audio += ["92/vowels/92-a_n.nsp", "92/vowels/92-iau.nsp"]
    lay_out(tmp_path / "data", audio, {"../voice_data.csv": table})
    assert found(tmp_path / "data") == {
        audio[0]: ("7", "control", "Guten Morgen, wie geht es Ihnen?"),
        audio[2]: ("15", "Dysarthrophonie", ""),
    }
    assert list_corpus(epath.Path(tmp_path)).layout == "Saarbrücken"
    (tmp_path / "voice_data.csv").unlink()
    assert list_corpus(epath.Path(tmp_path)).layout == "folders"


def test_its_nsp_files_are_read(tmp_path):
    samples = np.arange(-500, 500, dtype="<i2") * 30
    header = b"Jan  1 00:00:00 1998" + struct.pack("<IIhh", 50000, len(samples), 15000, -1)
    chunks = b"".join(
        name + struct.pack("<I", len(body)) + body
        for name, body in ((b"HEDR", header), (b"SDA_", samples.tobytes()))
    )
    (tmp_path / "1-a_n.nsp").write_bytes(b"FORMDS16" + struct.pack("<I", len(chunks)) + chunks)
    recording = read_recording(tmp_path / "1-a_n.nsp")
    assert (recording.rate_hz, len(recording.samples)) == (50000, 1000)
    np.testing.assert_array_equal(recording.samples.read(0, 1000)[:, 0] * 2**15, samples)


def test_uaspeech_keeps_one_copy_of_each_word(tmp_path):
    audio = [
        f"audio/{version}/M04/M04_B1_UW7_M{microphone}.wav"
        for version in ("noisereduce", "original")
        for microphone in (5, 2)
    ]
    audio += ["audio/original/CF02/CF02_B2_LA_M3.wav", "audio/original/M04/M04_B3_C1_M2.wav"]
    labels = {
        "mlf/M04/M04_word.mlf": '#!MLF!#\n"*/M04_B3_C1_M2.lab"\n.\n"*/M04_B1_UW7_M2.lab"\nOAK\n.\n',
        "mlf/CF02/CF02_word.mlf": '#!MLF!#\r\n"*/CF02_B2_LA_M3.lab"\r\nALPHA\r\n.\r\n',
    }
    lay_out(tmp_path, audio, labels)
    assert found(tmp_path) == {
        audio[0]: ("M04", "very low intelligibility", "OAK"),
        audio[4]: ("CF02", "control", "ALPHA"),
        audio[5]: ("M04", "very low intelligibility", ""),
    }
    assert list(found(tmp_path / "audio/original/CF02").values()) == [("CF02", "control", "ALPHA")]


def test_torgo_prefers_the_head_microphone_and_drops_instructions(tmp_path):
    prompts = ["tear [as in tear up that paper]", "[say Ah-P-Eee repeatedly]", "input/a.jpg", "xxx"]
    audio = [f"F/F01/Session1/wav_headMic/000{number}.wav" for number in range(4)]
    audio += ["MC01/Session2_3/wav_arrayMic/0000.wav", "F/F01/Session1/wav_arrayMic/0000.wav"]
    texts = {f"F/F01/Session1/prompts/000{i}.txt": text for i, text in enumerate(prompts)}
    lay_out(tmp_path, audio, texts)
    assert found(tmp_path) == {
        **{name: ("F01", "severe", "tear" * (name == audio[0])) for name in audio[:4]},
        audio[4]: ("MC01", "control", ""),
    }
    assert len(read_corpus(tmp_path, per_speaker=2)) == 3


@pytest.mark.parametrize(
    "table",
    [
        b"speaker,group\nana,Healthy\nbo,ALS\n",
        "Our study;;\r\nAge; Group ;Speaker\r\n3;control;ana\r\n;;\r\n4;ALS;bo".encode("utf-8-sig"),
        "speaker\tgroup\nana\thc\nbo\tALS\ncy\n".encode("utf-16"),
    ],
)
def test_groups_come_from_a_table_as_people_save_it(tmp_path, table):
    lay_out(tmp_path, ["ana/1.wav", "bo/1.wav", "cy/1.wav"], {"speakers.csv": table})
    assert [each.group for each in read_corpus(tmp_path)] == ["control", "ALS", "ungrouped"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("name,kind\nana,mild", "no table"),
        ("speaker,group\nana,mild\nana,severe", "different rows"),
    ],
)
def test_a_table_in_doubt_is_reported_and_not_used(tmp_path, table, cause, monkeypatch):
    said = []
    monkeypatch.setattr("logging.Logger.warning", lambda _, form, line: said.append(line))
    lay_out(tmp_path, ["ana/1.wav", "bo/1.wav"], {"speakers.csv": table})
    assert {each.group for each in read_corpus(tmp_path)} == {"ungrouped"}
    assert cause in said[0]
