"""How well English words are guessed once they are taken out of the dictionary.

python benchmarks/pronouncing.py [--words 1000] [--seed 0]
"""

import argparse
import random
import time
from collections.abc import Callable, Sequence
from unittest import mock

from unisynth_jax.scores.pronouncing import analogy, dictionary, english
from unisynth_jax.scores.pronouncing.syllables import Phones, bare


def edits(first: Sequence[str], second: Sequence[str]) -> int:
    row = list(range(len(second) + 1))
    for i, ours in enumerate(first, 1):
        above, row = row, [i]
        for j, theirs in enumerate(second):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (bare(ours) != bare(theirs))))
    return row[-1]


def report(name: str, guess: Callable[[str], Phones], truth: dict[str, list[Phones]]) -> None:
    start = time.process_time()
    guesses = {word: guess(word) for word in truth}
    each_ms = 1000 * (time.process_time() - start) / len(truth)
    nearest = [min((edits(guesses[w], p), len(p)) for p in truth[w]) for w in truth]
    phone_errors = sum(wrong for wrong, _ in nearest) / sum(length for _, length in nearest)
    word_errors = sum(wrong > 0 for wrong, _ in nearest) / len(nearest)
    print(f"{name}: {phone_errors:.1%} of phones and {word_errors:.1%} of words, {each_ms:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    start = time.process_time()
    entries = dictionary.entries()
    print(f"loading: {time.process_time() - start:.2f} s of processor time")
    words = random.Random(args.seed).sample([w for w in entries if w.isalpha()], args.words)
    truth = {word: dictionary.look_up(word) for word in words}
    # A possessive would give its word away.
    rest = {k: v for k, v in entries.items() if k.split("(")[0].split("'")[0] not in truth}
    with mock.patch.object(dictionary, "entries", lambda: rest):
        report("analogy alone", analogy.guess, truth)
        report("affixes, compounds, then analogy", lambda w: english.read(w)[0][0], truth)


if __name__ == "__main__":
    main()
