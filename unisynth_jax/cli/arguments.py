"""The command line. It imports nothing heavy, so `--help` is instant."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from unisynth_jax.cli.commands import SELF_CONTAINED
from unisynth_jax.cli.options import (
    add_channels,
    add_language,
    add_model,
    add_output,
    add_sampling,
    add_synthesis,
    add_voice,
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _add_audio_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("sources", nargs="+", metavar="SOURCE", help="audio files or folders")
    add_output(command, metavar="OUT", meaning="a file; for several sources, a folder of NAME.wav")
    add_model(command)
    add_channels(
        command,
        "convert channels as one or each alone (auto: alone where their voices differ)",
    )
    command.add_argument(
        "--kind",
        type=str.lower,
        choices=("auto", "vocal", "music"),
        default="auto",
        help="what resynth and --model t5-all take a source for (auto: music if it has chords)",
    )
    add_synthesis(command)


def _add_adapt(command: argparse.ArgumentParser) -> None:
    command.add_argument("recordings", nargs="+", metavar="VOICE_DIR", help="folders or files")
    add_output(command, metavar="MODEL", meaning="the new model's folder")
    add_model(command, "the saved model to start from")
    command.add_argument("--steps", type=int, help="training steps (default: 2000)")
    command.add_argument("--seed", type=int, default=0, help="(default: 0)")


def _add_features(command: argparse.ArgumentParser) -> None:
    command.add_argument("source", metavar="SOURCE", help="an audio file")
    add_output(command, metavar="OUT.npz", meaning="times_s, f0_hz, ppg and performer")
    command.add_argument("--plot", metavar="OUT.png", help="also draw them over the mel")
    command.add_argument(
        "--pitch",
        metavar="swift|crepe-CAPACITY|CREPE_WEIGHTS_FILE",
        help="CAPACITY is tiny, small, medium, large or full (default: the model's own)",
    )
    command.add_argument("--viterbi", action="store_true", help="take CREPE's smoothest path")
    command.add_argument(
        "--ppg",
        metavar="HUB_NAME|FOLDER",
        help="a wav2vec2 CTC model whose posteriors are the PPG (default: the model's own)",
    )
    add_model(command, "a saved model whose extractors measure the audio")


def _settings(text: str) -> dict[str, str]:
    return dict(each.split("=", 1) for each in text.split(","))


def _add_prepare(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "corpus",
        metavar="CORPUS",
        help="one performer in each subfolder; or LibriSpeech, VCTK, LJSpeech, VocalSet, CSD, "
        "MAESTRO, MusicNet or Slakh",
    )
    command.add_argument("--name", required=True, help="of the dataset and of its seqio task")
    command.add_argument("--data-dir", required=True, metavar="DIR", help="the TFDS data folder")
    command.add_argument(
        "--kind",
        type=str.lower,
        choices=("speech", "singing", "mix", "instrumental"),
        help="which mixtures it joins (default: that of a published corpus, else speech)",
    )
    add_model(command, "a saved model whose extractors measure the audio")
    command.add_argument(
        "--preset",
        type=str.lower,
        choices=("starter", "paper"),
        help="in place of --model; paper is CREPE, XLS-R, TRILL and, for a mix, Demucs",
    )
    parts = command.add_argument_group("the paper preset's parts (default: the published ones)")
    parts.add_argument("--pitch", metavar="crepe-CAPACITY|FILE", help="CREPE's weights")
    parts.add_argument("--ppg", metavar="HUB_NAME|FOLDER", help="a wav2vec2 CTC phone recogniser")
    parts.add_argument("--performer", metavar="trill|FOLDER", help="TRILL's SavedModel")
    vocals = command.add_argument_group("the vocal of a mix, which gives its pitch and phones")
    vocals.add_argument("--demucs", metavar="NAME|FOLDER", help="separate it, as with htdemucs")
    vocals.add_argument("--stems", metavar="FOLDER", help="your own, laid out as CORPUS is")
    command.add_argument(
        "--transcriber",
        metavar="FOLDER",
        help="labels music with no score (default: the shipped one)",
    )
    command.add_argument(
        "--held-out",
        nargs="*",
        metavar="PERFORMER",
        help="the test split's performers; none if no name follows (default: about 5%%)",
    )
    command.add_argument(
        "--validation-share",
        type=float,
        default=0.05,
        metavar="SHARE",
        help="of the other performers' recordings, up to 0.5 (default: 0.05)",
    )
    command.add_argument(
        "--sing-every", type=int, default=0, metavar="N", help="also sing one spoken take in N"
    )
    command.add_argument(
        "--align", action="store_true", help="label each frame with its phone and note"
    )
    add_language(command)
    command.add_argument(
        "--no-check",
        dest="check",
        action="store_false",
        help="do not compare singing with the pitches of its scores",
    )
    command.add_argument(
        "--beam",
        type=_settings,
        metavar="NAME=VALUE,...",
        help="Apache Beam's pipeline options, such as runner=DirectRunner",
    )
    command.add_argument("--overwrite", action="store_true", help="replace a dataset that differs")


def _add_train(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--gin_file",
        action="append",
        required=True,
        metavar="FILE",
        help="such as unisynth_jax/configs/runs/smoke.gin; may be repeated",
    )
    command.add_argument(
        "--gin_bindings",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an override, also written --gin.NAME=VALUE",
    )
    command.add_argument(
        "--data-dir", metavar="DIR", help="what `prepare` wrote (default: TFDS's data folder)"
    )
    command.add_argument("--model-dir", required=True, metavar="DIR", help="for the checkpoints")
    hosts = command.add_argument_group("several hosts")
    hosts.add_argument(
        "--distributed", action="store_true", help="find the others on Cloud TPU or Slurm"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    hosts.add_argument("--process-count", type=int, metavar="N")
    hosts.add_argument("--process-index", type=int, metavar="I")


def build_parser() -> Parser:
    parser = Parser(prog="unisynth", description="Speak and sing in a chosen voice.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )

    convert = add("convert", "convert recordings to another voice, with its owner's consent")
    add_voice(convert)
    _add_audio_options(convert)
    convert.add_argument(
        "--transpose",
        default="auto",
        metavar="auto|range|octave|SEMITONES",
        help="auto moves speech to the voice's range, and singing by whole octaves only",
    )
    add_sampling(convert)
    convert.add_argument(
        "--f0", metavar="FILE", help="an edited pitch curve: a .npz, or a table of seconds and Hz"
    )
    convert.add_argument(
        "--without",
        action="append",
        metavar="CONDITION",
        help="leave out f0, ppg, performer or another of the model's conditions; may be repeated",
    )

    mixes = convert.add_argument_group(
        "the vocal of a mix, for --model t5-all (default: a rough guess)"
    )
    mixes.add_argument("--vocals", metavar="FILE", help="its stem")
    mixes.add_argument("--demucs", metavar="NAME|FOLDER", help="separate it, as with htdemucs")

    voice = add("voice", "analyse a reference once, and save it")
    voice.add_argument(
        "references", nargs="+", metavar="REF", help="audio files, folders or voices"
    )
    add_output(voice, metavar="NAME.voice", meaning="the saved voice")
    add_model(voice)

    _add_audio_options(add("resynth", "go to the mel and back, to hear the vocoder's ceiling"))
    _add_features(add("features", "save a recording's pitch, phones and performer, and draw them"))
    _add_adapt(add("adapt", "fine-tune a model on a few minutes of one voice"))
    _add_prepare(add("prepare", "turn a folder of audio into a dataset to train on"))
    _add_train(add("train", "train on prepared datasets, or go on with a stopped run"))

    export = add("export", "make a saved model or vocoder from either trainer's checkpoint")
    export.add_argument(
        "model_dir", metavar="MODEL_DIR", help="a run's folder, or a checkpoint in it"
    )
    add_output(export, metavar="MODEL", meaning="the saved model's folder")

    for name, module in SELF_CONTAINED.items():
        module.add_arguments(add(name, module.SUMMARY))
    return parser


def parse_arguments(arguments: Sequence[str]) -> dict[str, Any]:
    # As with T5X, `--gin.NAME=VALUE` is short for a binding.
    spelled_out = [re.sub(r"^--gin\.", "--gin_bindings=", each) for each in arguments]
    return vars(build_parser().parse_args(spelled_out))
