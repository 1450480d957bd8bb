"""Stand-in trees, laid out as the archives unpack."""

import numpy as np
import pytest
from etils import epath

from unisynth_jax.data.layouts import list_corpus
from unisynth_jax.data.published_music import read_score
from unisynth_jax.data.splits import published_splits
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes

MAESTRO = {
    "2004/MIDI-Unprocessed_SMF_02_R1_2004_01-05_ORIG_MID--AUDIO_02_R1_2004_05_Track05_wav": "train",
    "2013/ORIG-MIDI_01_7_6_13_Group__MID--AUDIO_01_R1_2013_wav--1": "validation",
    "2018/MIDI-Unprocessed_Chamber3_MID--AUDIO_10_R3_2018_wav--1": "test",
}
MUSICNET = "start_time,end_time,instrument,note,start_beat,end_beat,note_value\n"


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return epath.Path(root)


def facts(root):
    return [(clip.performer, clip.split, clip.scores) for clip in list_corpus(root).clips]


def test_maestro_keeps_its_splits_from_anywhere_in_the_archive(tmp_path):
    home = tree(tmp_path / "maestro-v3.0.0", *(n + s for n in MAESTRO for s in (".wav", ".midi")))
    table = "canonical_composer,canonical_title,split,year,midi_filename,audio_filename,duration\n"
    for name, split in MAESTRO.items():
        table += f'Dvořák,"Dance, slow",{split},{name[:4]},{name}.midi,{name}.wav,9.5\n'
    (home / "maestro-v3.0.0.csv").write_bytes(table.encode())
    assert facts(home) == [(name[:4], split, (f"{name}.midi",)) for name, split in MAESTRO.items()]
    assert [split for _, split, _ in facts(home.parent)] == list(MAESTRO.values())
    assert facts(home / "2018")[0][:2] == ("2018", "test")
    listing = list_corpus(home)
    assert (listing.layout, listing.kind) == ("MAESTRO", "instrumental")
    assert published_splits(listing.clips) == MAESTRO

    (home / "maestro-v3.0.0.csv").write_bytes(table.replace(",", ";").encode())
    listing = list_corpus(home)
    assert "not MAESTRO's table" in listing.problems[0] and not published_splits(listing.clips)


def test_musicnet_counts_samples_and_programs_from_one(tmp_path):
    names = [f"train_data/{number}.wav" for number in range(1727, 1747)]
    root = tree(tmp_path, "test_data/2303.wav", "test_labels/2303.csv", *names)
    assert facts(root)[:2] == [("2303", "test", ("test_labels/2303.csv",)), ("1727", "train", ())]
    chosen = list(published_splits(list_corpus(root).clips).values())
    assert [chosen.count(each) for each in ("train", "validation", "test")] == [19, 1, 1]
    (root / "test_labels/2303.csv").write_text(MUSICNET + "22050,88200,43,53,4.0,1.5,Half\n")
    assert read_score(root, "test_labels/2303.csv").rows.tolist() == [[0.5, 2, 53, 80, 42, 0]]
    for row, message in [
        ("0.5,2,1,60\n", "whole numbers"),
        ("9,3,1,60\n", "ends before"),
        ("", "no notes"),
    ]:
        (root / "test_labels/2303.csv").write_text(MUSICNET + row)
        with pytest.raises(UnisynthError, match=message):
            read_score(root, "test_labels/2303.csv")


def test_slakh_gives_each_mix_the_notes_of_its_rendered_stems(tmp_path):
    files = ["mix.flac", "all_src.mid", "stems/S00.flac", "stems/S02.flac"]
    files += [f"MIDI/S0{number}.mid" for number in range(3)]
    tracks = ("train/Track00001", "test/Track01876", "omitted/Track00049")
    root = tree(tmp_path, *(f"{track}/{name}" for track in tracks for name in files))
    assert facts(root) == [
        (track[-10:], track[:-11], (f"{track}/MIDI/S00.mid", f"{track}/MIDI/S02.mid"))
        for track in sorted(tracks[:2])
    ]
    track = root / tracks[0]
    assert facts(track) == [("Track00001", "train", ("MIDI/S00.mid", "MIDI/S02.mid"))]
    for name in ("MIDI/S00.mid", "mix.mid"):
        write_midi(Notes(np.arange(3), 4, 52, 80, [33, 24, 32], [0, 0, 1]), track / name)
    assert read_score(track, "MIDI/S00.mid").pitch.tolist() == [40, 52, 52]
    assert read_score(track, "mix.mid").pitch.tolist() == [52, 52, 52]
