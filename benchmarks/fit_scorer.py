"""Fits the two projections that `unisynth evaluate` ships, and measures equal error rates.

    python benchmarks/fit_scorer.py AUDIO/speech AUDIO/singing --measure AUDIO/noncommercial \\
        -o projections.safetensors

Each folder holds CORPUS/PERFORMER/clips. Corpora whose names agree up to a hyphen, such as
librispeech and librispeech-many, are one corpus.
"""

import argparse
import collections
import itertools
import zlib
from pathlib import Path
from typing import NamedTuple

from unisynth_jax.cli.process import tune_process

tune_process()

import jax  # noqa: E402
import numpy as np  # noqa: E402

from unisynth_jax import runtime  # noqa: E402
from unisynth_jax.audio import mel as mels  # noqa: E402
from unisynth_jax.evaluation import embedding, hearing, similarity  # noqa: E402
from unisynth_jax.evaluation.network import Network  # noqa: E402
from unisynth_jax.evaluation.sound import read_sound  # noqa: E402
from unisynth_jax.pipelines.batch import find_audio  # noqa: E402
from unisynth_jax.store.tensors import read_tensors, write_tensors  # noqa: E402

# Those that the starter holds out, and besides them one speechocean762 speaker in five.
HELD_OUT = ("118", "19", "1867", "226", "8629", "3947", "9600", "9608", "9616", "9626")
FITTED_S, MEASURED_S = 30, 60
SECOND = mels.frames_in(1)
EXCERPT_S = 3
EMBEDDING_CHANNELS, VOICEPRINT_CHANNELS, RIDGE = 32, 128, 0.15


class Performer(NamedTuple):
    """For each second of sound: the colour's mean and mean square, and its first and last clip."""

    corpus: str
    held_out: bool
    moments: np.ndarray
    clips: np.ndarray


def is_held_out(corpus: str, name: str) -> bool:
    return name in HELD_OUT or (corpus == "speechocean762" and zlib.crc32(name.encode()) % 5 == 0)


def hear(network: Network, files: list[Path], most_s: int) -> tuple[np.ndarray, np.ndarray]:
    heard, clips = [], []
    for number in np.random.default_rng(0).permutation(len(files)):
        heard += [colour for _, colour in network.listen(read_sound(files[number]), spell=False)]
        clips += [number] * (sum(map(len, heard)) - len(clips))
        if len(clips) >= most_s * SECOND:
            break
    count = min(len(clips) // SECOND, most_s)
    seconds = np.concatenate(heard)[: count * SECOND].reshape(count, SECOND, heard[0].shape[1])
    moments = np.stack([seconds.mean(1), (seconds**2).mean(1)], axis=1)
    return moments, np.array(clips[: count * SECOND]).reshape(count, SECOND)[:, [0, -1]]


def collect(fitted: list[Path], measured: list[Path]) -> list[Performer]:
    runtime.keep_compilations()
    network, files = Network(), collections.defaultdict(list)
    for file in find_audio([*fitted, *measured]):
        files[file.parents[1].name.partition("-")[0], file.parent.name].append(file)
    performers = []
    for (corpus, name), own in files.items():
        held_out = own[0].parents[2] in measured or is_held_out(corpus, name)
        heard = hear(network, own, MEASURED_S if held_out else FITTED_S)
        performers.append(Performer(corpus, held_out, *heard))
    return performers


def excerpts(performer: Performer, *, hop_s: int) -> tuple[np.ndarray, np.ndarray]:
    """As the fields of `Performer`, for each `EXCERPT_S` of sound."""
    starts = np.arange(0, len(performer.moments) - EXCERPT_S + 1, hop_s)
    seconds = starts[:, None] + np.arange(EXCERPT_S)
    return performer.moments[seconds].mean(1), performer.clips[seconds]


def fit(performers: list[Performer]) -> dict:
    seconds = np.concatenate([each.moments[:, 0] for each in performers])
    several = [m for each in performers if len(m := excerpts(each, hop_s=1)[0]) > 1]
    return {
        "embedding": embedding.fit_embedding(seconds, channels=EMBEDDING_CHANNELS),
        "voiceprint": similarity.fit_voiceprints(
            several, channels=VOICEPRINT_CHANNELS, ridge=RIDGE
        ),
    }


def trials(performers: list[Performer], projection: dict) -> tuple[np.ndarray, np.ndarray]:
    """The cosines of all pairs of excerpts that share no clip, and which are of one performer."""
    cut = [excerpts(each, hop_s=EXCERPT_S) for each in performers]
    prints = similarity.voiceprint(np.concatenate([moments for moments, _ in cut]), projection)
    clips = [{(who, c) for c in own.ravel()} for who, (_, each) in enumerate(cut) for own in each]
    pairs = itertools.combinations(range(len(clips)), 2)
    one, other = np.array([(i, j) for i, j in pairs if not clips[i] & clips[j]]).T
    owners = np.array([min(each)[0] for each in clips])
    return (prints @ prints.T)[one, other], owners[one] == owners[other]


def main(performers: list[Performer], output: Path) -> None:
    fitted = [each for each in performers if not each.held_out]
    for corpus in sorted({each.corpus for each in fitted}):
        seconds = [len(each.moments) for each in fitted if each.corpus == corpus]
        print(f"Fitted on {corpus}: {sum(seconds) / 60:.1f} minutes, {len(seconds)} performers")
    halved = jax.tree.map(lambda each: each.astype(np.float16), fit(fitted))
    write_tensors(output, halved, {"format_version": str(hearing.PROJECTIONS_VERSION)})
    projection = jax.tree.map(np.float32, read_tensors(output)[0]["voiceprint"])
    print("| Corpus | Performers | Trials, same / other | Mean cosine, same / other | EER |")
    print("| --- " * 5 + "|")
    for corpus in sorted({each.corpus for each in performers if each.held_out}):
        group = [each for each in performers if each.held_out and each.corpus == corpus]
        scores, same = trials(group, projection)
        print(
            f"| {corpus} | {len(group)} | {same.sum()} / {np.sum(~same)} "
            f"| {scores[same].mean():.2f} / {scores[~same].mean():.2f} "
            f"| {similarity.equal_error_rate(scores, same):.1%} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fitted", type=Path, nargs="+")
    parser.add_argument("--measure", type=Path, nargs="*", default=[], help="never fitted on")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a .safetensors file")
    arguments = parser.parse_args()
    main(collect(arguments.fitted, arguments.measure), arguments.output)
