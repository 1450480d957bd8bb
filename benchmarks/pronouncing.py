"""How well English words are guessed once they are taken out of the dictionary.

python benchmarks/pronouncing.py [--words 1000] [--seed 0] [--pjs FOLDER]

With --pjs, also how far the kana of that corpus's scores are from its phone labels.
"""

import argparse
import random
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from unittest import mock

from unisynth_jax.scores.phones import SILENCE
from unisynth_jax.scores.pronouncing import (
    analogy,
    dictionary,
    english,
    phones_of_label,
    pronounce_text,
)
from unisynth_jax.scores.pronouncing.syllables import Phones, bare


def edits(first: Sequence[str], second: Sequence[str]) -> int:
    row = list(range(len(second) + 1))
    for i, ours in enumerate(first, 1):
        above, row = row, [i]
        for j, theirs in enumerate(second):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (bare(ours) != bare(theirs))))
    return row[-1]


def report(name: str, guess: Callable[[str], Phones], truth: dict[str, list[Phones]]) -> None:
    guesses = {word: guess(word) for word in truth}
    nearest = [min((edits(guesses[w], p), len(p)) for p in truth[w]) for w in truth]
    phone_errors = sum(wrong for wrong, _ in nearest) / sum(length for _, length in nearest)
    word_errors = sum(wrong > 0 for wrong, _ in nearest) / len(nearest)
    print(f"{name}: {phone_errors:.1%} of phones and {word_errors:.1%} of words are wrong")


def report_kana(folder: Path) -> None:
    """Pauses are left out, and a phone that is repeated or held counts once."""
    wrong = total = 0
    for path in sorted(folder.rglob("*.lab")):
        labels = [line.split()[2] for line in path.read_text(encoding="utf-8").splitlines()]
        sung = [phone for label in labels for phone in phones_of_label(label, "ja")]
        words = pronounce_text(path.with_suffix(".txt").read_text(encoding="utf-8"), "ja")
        read = [phone for word in words for s in word[0] for phone in (*s.onset, s.vowel, *s.coda)]
        sung, read = (
            [p for p, _ in groupby(p for p in row if p != SILENCE)] for row in (sung, read)
        )
        wrong, total = wrong + edits(read, sung), total + len(sung)
    print(f"kana against labels: {wrong} of {total} phones differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pjs", type=Path)
    args = parser.parse_args()
    start = time.process_time()
    entries = dictionary.entries()
    print(f"loading: {time.process_time() - start:.2f} s of processor time")
    words = random.Random(args.seed).sample([w for w in entries if w.isalpha()], args.words)
    truth = {word: dictionary.look_up(word) for word in words}
    # A possessive would give its word away.
    rest = {k: v for k, v in entries.items() if k.split("(")[0].split("'")[0] not in truth}
    with mock.patch.object(dictionary, "entries", lambda: rest):
        start = time.process_time()
        report("analogy alone", analogy.guess, truth)
        print(f"a guess: {1000 * (time.process_time() - start) / len(truth):.0f} ms")
        report("affixes, compounds, then analogy", lambda w: english.read(w)[0][0], truth)
    if args.pjs:
        report_kana(args.pjs)


if __name__ == "__main__":
    main()
