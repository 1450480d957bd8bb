"""Options that several commands share."""

import argparse


def add_output(command: argparse.ArgumentParser, *, metavar: str, meaning: str) -> None:
    command.add_argument("-o", "--output", required=True, metavar=metavar, help=meaning)
    command.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_model(command: argparse.ArgumentParser, meaning: str = "a saved model's folder") -> None:
    command.add_argument("--model", help=f"{meaning} (default: the starter)")


def add_language(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--language",
        help="english, japanese, latin or german (default: english, or japanese for kana)",
    )


def add_voice(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--voice",
        action="append",
        required=True,
        metavar="REF",
        help="3 s or more of the target: a file, a folder or a saved voice; may be repeated",
    )


def add_channels(command: argparse.ArgumentParser, meaning: str) -> None:
    choices = ("auto", "mix", "separate")
    command.add_argument(
        "--channels", type=str.lower, choices=choices, default="auto", help=meaning
    )


def add_vocoder(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--vocoder", help="embedded, bigvgan, a hub name or a folder (default: the model's own)"
    )


def add_synthesis(command: argparse.ArgumentParser) -> None:
    add_vocoder(command)
    command.add_argument("--seed", type=int, default=0, help="(default: 0)")


def add_sampling(command: argparse.ArgumentParser, toward: str = "the voice") -> None:
    command.add_argument("--steps", type=int, help="sampler steps (default: the model's own)")
    command.add_argument(
        "--guidance", type=float, help=f"pull toward {toward}; 1 is none (default: the model's own)"
    )
