"""Measures what `restyle` makes. docs/restyling.md explains each figure.

    pip install praat-parselmouth scikit-learn
    python benchmarks/restyle.py vocalset --audio AUDIO --work-dir WORK [--method M]
    python benchmarks/restyle.py gtsinger --audio AUDIO --work-dir WORK [--method M]

AUDIO holds singing/vocalset and noncommercial/gtsinger. M is signal, starter or a saved AutoSTC.
On VocalSet, `starter` uses the networks that technique_folds.py left in WORK. On GTSinger, the
results and a table of pairs are left in WORK, for a speaker encoder to score.
"""

import argparse
import collections
import functools
from pathlib import Path

import numpy as np
import soundfile
from technique_judge import WINDOW, Measured, fit_classifier, fit_forest

import unisynth_jax
from unisynth_jax import runtime
from unisynth_jax.audio.reading import recording_from_array
from unisynth_jax.data.published_singing import excerpt_technique
from unisynth_jax.pipelines.restyler import Restyler
from unisynth_jax.pipelines.settings import Settings
from unisynth_jax.pipelines.styles import Style
from unisynth_jax.pipelines.technique_listener import Listener
from unisynth_jax.pipelines.technique_models import Adapted

TECHNIQUES = ("belt", "breathy", "straight", "vibrato", "vocal_fry")
RATE_HZ = 48000
VIBRATOS = ((4.5, 30), (6.0, 60), (7.0, 120))


def read(path):
    audio, rate_hz = soundfile.read(path, dtype="float32")
    assert rate_hz == RATE_HZ
    return audio


def restyled(audio, method, **options):
    options |= {"method": method} if method in ("signal", "starter") else {"model": method}
    return unisynth_jax.restyle_array(audio, RATE_HZ, **options).samples


def unheard(audio, singer, work_dir, *, technique):
    """By an encoder and an adapter that never heard this singer."""
    listener = Listener.load(work_dir / "technique_encoder_small" / singer)
    adapted = Adapted.load(work_dir / "technique_adapter" / singer)
    style, settings = (
        Style.named(technique, listener, among=TECHNIQUES),
        Settings(0, "auto", None, None, None, 0),
    )
    restyler = Restyler(style, listener, adapted, settings)
    return restyler.restyle(recording_from_array(audio, RATE_HZ), lambda share: None).array()[:, 0]


def print_table(title, counts):
    print(f"\n{title}\n{'':10}", *(f"{each:>9}" for each in TECHNIQUES))
    for row in TECHNIQUES:
        print(f"{row:10}", *(f"{counts.get((row, column), ''):>9}" for column in TECHNIQUES))


def vocalset(options):
    clips = collections.defaultdict(list)
    for path in sorted(options.audio.glob("singing/vocalset/*/*.opus")):
        clips[path.parent.name, excerpt_technique(path.stem)].append(read(path))
    real = [(*key, Measured(each, RATE_HZ).traits()) for key, own in clips.items() for each in own]
    confusion, hits = collections.Counter(), collections.defaultdict(list)
    by_forest = collections.defaultdict(list)
    for singer in options.singers or sorted({singer for singer, _ in clips}):
        _, labels, traits = zip(*(row for row in real if row[0] != singer), strict=True)
        judge, forest, own = fit_classifier(traits, labels), fit_forest(traits, labels), []
        _, labels, traits = zip(*(row for row in real if row[0] == singer), strict=True)
        confusion.update(zip(labels, judge.predict(traits), strict=True))
        by_forest["real clips"] += list(forest.predict(traits) == labels)
        make = functools.partial(restyled, method=options.method)
        if options.method == "starter":
            make = functools.partial(unheard, singer=singer, work_dir=options.work_dir)
        for source in TECHNIQUES:
            # One recording, with a quarter of a second after each clip.
            joined = np.stack(
                [np.pad(each, (0, RATE_HZ * 5 // 4 - len(each))) for each in clips[singer, source]]
            )
            for target in (each for each in options.techniques if each != source):
                made = make(joined.ravel(), technique=target).reshape(joined.shape)[:, :RATE_HZ]
                traits = [Measured(each, RATE_HZ).traits() for each in made]
                heard = judge.predict(traits)
                for name in ("conversions", target):
                    by_forest[name] += list(forest.predict(traits) == target)
                hits[source, target] += list(heard == target)
                own += list(heard == target)
        print(f"{singer}: the target is heard in {np.mean(own):.0%}", flush=True)
    right = sum(confusion[each, each] for each in TECHNIQUES) / confusion.total()
    print_table(f"The judge on real clips, sung by heard: {right:.1%} right", confusion)
    shares = {pair: f"{np.mean(each):.0%}" for pair, each in hits.items()}
    print_table(f"Source by target: {np.mean(list(hits.values())):.1%} heard as the target", shares)
    for target in options.techniques:
        print(f"to {target}: {np.mean([v for (_, t), v in hits.items() if t == target]):.1%}")
    print("The forest:", ", ".join(f"{name} {np.mean(v):.1%}" for name, v in by_forest.items()))


def note_errors(source, made):
    """Over each fifth of a second in which the source holds its note, the cents that it moves by.

    A mean over about one cycle leaves vibrato out. A note that is lost counts as infinitely far.
    """
    old, new = (
        np.lib.stride_tricks.sliding_window_view(each.cents, 18)[::9] for each in (source, made)
    )
    held = np.ptp(old, axis=1) < 300
    moved = np.ma.masked_invalid(new[held] - old[held]).mean(1)
    return np.abs(moved.filled(np.inf))


def mean_extent(take):
    return take.extent[take.on_a_note].mean() if take.on_a_note.any() else np.nan


def widest_extent(take):
    """That of the tenth of the held time that swings most."""
    return np.percentile(take.extent[take.on_a_note], 90) if take.on_a_note.any() else np.nan


def toward(name, rows):
    control, made, real = np.array([row for row in rows if np.isfinite(row).all()]).T
    right_way = np.sign(made - control) == np.sign(real - control)
    nearer = np.abs(made - real) < np.abs(control - real)
    print(
        f"{name}: control {control.mean():.1f}, converted {made.mean():.1f}, "
        f"real {real.mean():.1f}; of {len(real)} pairs, {right_way.sum()} move its way, "
        f"and {nearer.sum()} end nearer"
    )


def gtsinger(options):
    root, out = options.audio / "noncommercial/gtsinger", options.work_dir / "gtsinger"
    out = out / Path(options.method).name
    out.mkdir(parents=True, exist_ok=True)
    pairs, notes = ["name\tsource"], collections.defaultdict(list)
    rows, gains_db, removed = collections.defaultdict(list), collections.defaultdict(list), []

    def convert(path, source, technique):
        audio = restyled(read(path), options.method, technique=technique)
        name = f"{technique}-{path.parent.name}-{path.stem}"
        soundfile.write(out / f"{name}.wav", audio, RATE_HZ)
        pairs.append(f"{name}\t{path}")
        made = Measured(audio, RATE_HZ)
        gains_db[technique].append(20 * np.log10(made.audio.std() / source.audio.std()))
        notes[technique] += list(note_errors(source, made))
        return made

    for paired in ("vibrato", "breathy"):
        for path in sorted(root.glob(f"*/{paired}*_control.opus")):
            other = path.with_name(path.name.replace("control", paired))
            control, real = (Measured(read(each), RATE_HZ) for each in (path, other))
            if paired in options.techniques:
                takes = control, convert(path, control, paired), real
                rows[f"{paired}: extent in cents"].append([mean_extent(each) for each in takes])
                rows[f"{paired}: widest extent"].append([widest_extent(each) for each in takes])
                rows[f"{paired}: HNR in dB"].append([each.hnr_db() for each in takes])
                like = Measured(restyled(read(path), options.method, like=other), RATE_HZ)
                measure = widest_extent if paired == "vibrato" else Measured.hnr_db
                rows[f"{paired}: {measure.__name__}, by --like"].append(
                    [measure(each) for each in (control, like, real)]
                )
            if paired == "vibrato" and "straight" in options.techniques:
                made = convert(other, real, "straight")
                removed += list(
                    zip(real.extent[real.has_vibrato], made.extent[real.has_vibrato], strict=True)
                )
            for technique in (
                {"belt", "vocal_fry"} & set(options.techniques) if paired == "breathy" else ()
            ):
                convert(path, control, technique)
    (out / "pairs.tsv").write_text("\n".join(pairs) + "\n")
    for name, own in rows.items():
        toward(name, own)
    if removed:
        before, after = np.nanmean(removed, 0)
        print(f"straight: {before:.1f} to {after:.1f} cents, {1 - after / before:.1%} removed")
    for technique, errors in notes.items():
        within = np.mean(np.array(errors) <= 50)
        print(f"{technique}: {within:.1%} of notes within 50 cents, median {np.median(errors):.1f}")
        print(f"  level moves {min(gains_db[technique]):.1f} to {max(gains_db[technique]):.1f} dB")


def landing(options):
    """Inside notes that the source holds, away from their ends, with or without its own vibrato."""
    paths = sorted(options.audio.glob("noncommercial/gtsinger/*/vibrato*.opus"))
    sources = [Measured(read(path), RATE_HZ) for path in paths]
    for rate_hz, extent in VIBRATOS:
        found = []
        for path, source in zip(paths, sources, strict=True):
            asked = {"vibrato_rate": rate_hz, "vibrato_extent": extent}
            made = Measured(
                restyled(read(path), options.method, technique="vibrato", **asked), RATE_HZ
            )
            on = source.on_a_note
            inside = on & np.roll(on, WINDOW // 25) & np.roll(on, -WINDOW // 25)
            if inside.any():
                found.append([np.nanmedian(each[inside]) for each in (made.rate_hz, made.extent)])
        errors = np.abs(np.array(found) - (rate_hz, extent))
        landed = (errors <= (0.3, 15)).all(1).sum()
        print(
            f"asked {rate_hz} Hz, {extent} cents: mean {np.mean(found, 0).round(2)}, "
            f"worst error {errors.max(0).round(2)}; {landed} of {len(found)} land"
        )


def hearing(options):
    """What the shipped encoder makes of real songs: the time in a pair's technique."""
    for paired in ("vibrato", "breathy"):
        beliefs = []
        for path in sorted(options.audio.glob(f"noncommercial/gtsinger/*/{paired}*_control.opus")):
            takes = path, path.with_name(path.name.replace("control", paired))
            beliefs.append(
                [
                    sum((s.end_s - s.start_s) * (s.technique == paired) for s in found.spans)
                    / sum(s.end_s - s.start_s for s in found.spans)
                    for found in unisynth_jax.detect_techniques(takes)
                ]
            )
        control, real = np.mean(beliefs, 0)
        print(f"{paired}: heard in {real:.0%} of its takes, and {control:.0%} of the controls")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (vocalset, gtsinger, landing, hearing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--audio", type=Path, required=True)
    parser.add_argument("--work-dir", type=Path, required=True)
    parser.add_argument("--method", default="signal")
    parser.add_argument("--singers", nargs="+")
    parser.add_argument("--techniques", nargs="+", default=TECHNIQUES)
    arguments = parser.parse_args()
    runtime.keep_compilations()
    for part in arguments.parts:
        parts[part](arguments)
