import pytest
from etils import epath

from unisynth_jax.data.layouts import list_corpus
from unisynth_jax.errors import UnisynthError

METADATA = """\
artist: Liz Nelson
has_bleed: {bleed}
stems:
  S01:
    instrument: female singer
    raw:
      R01: {{filename: a.wav, instrument: female singer}}
      R02: {{filename: b.wav, instrument: vocalists}}
  S02:
    instrument: piano
    raw:
      R01: {{filename: c.wav, instrument: piano}}
  S03:
    instrument: male singer
    raw:
      R01: {{filename: d.wav, instrument: male singer}}
"""


def write_song(root, song, metadata):
    raws = (f"{song}_RAW/{song}_RAW_{each}" for each in ("01_01", "01_02", "02_01", "03_01"))
    for name in (f"{song}_MIX", f"{song}_STEMS/{song}_STEM_01", *raws):
        (path := root / song / f"{name}.wav").parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    if metadata:
        (root / song / f"{song}_METADATA.yaml").write_text(metadata)


def test_medleydb_gives_its_singers_raw_tracks_without_bleed(tmp_path):
    write_song(tmp_path, "Liz_Rain", METADATA.format(bleed="'no'"))
    write_song(tmp_path, "Liz_Live", METADATA.format(bleed="yes"))
    write_song(tmp_path, "Bo_Broken", "stems: [")
    write_song(tmp_path, "Bo_Bare", None)
    listing = list_corpus(epath.Path(tmp_path))
    assert (listing.layout, listing.kind) == ("MedleyDB", "singing")
    assert [(clip.path[-9:], clip.performer, clip.recording) for clip in listing.clips] == [
        ("01_01.wav", "Liz female", "Liz_Rain"),
        ("03_01.wav", "Liz male", "Liz_Rain"),
    ]
    bare, broken = listing.problems
    assert "Bo_Bare_METADATA.yaml: is missing" in bare and "is not MedleyDB's" in broken
    with pytest.raises(UnisynthError, match=r"METADATA\.yaml: is missing"):
        list_corpus(epath.Path(tmp_path / "Bo_Bare"))


def test_an_excerpt_of_vocalset_is_labelled_by_its_name(tmp_path):
    (tmp_path / "m1").mkdir()
    for name in ("m1_vocal-fry_scales_a_low", "my_belt_song"):
        (tmp_path / f"m1/{name}.wav").touch()
    assert [clip.technique for clip in list_corpus(epath.Path(tmp_path)).clips] == ["vocal_fry", ""]
