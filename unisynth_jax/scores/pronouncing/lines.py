"""The syllables that begin on each note of a line, and those of running text."""

import itertools
from collections.abc import Sequence

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.pronouncing import fitting, japanese, speaking, written
from unisynth_jax.scores.pronouncing.syllables import (
    Phones,
    Spoken,
    bracketed,
    syllabify,
    syllable_count,
)
from unisynth_jax.scores.pronouncing.written import Piece, Word
from unisynth_jax.scores.songs import Line, Remark, Sounds

_OPEN_VOWEL = Sounds((), "AA")
# So many unknown words, and such a share of a line's, suggest another language.
_FEWEST_FOREIGN, _FOREIGN_SHARE = 4, 0.25


def pronounce_line(line: Line, language: str) -> tuple[list[tuple[Sounds, ...]], list[Remark]]:
    words = written.words_of_notes(line.notes)
    starts = [piece.note for word in words for piece in word.pieces]
    # How many notes each written syllable has to itself, or shares if there is only one.
    lengths = [max(end - start, 1) for start, end in itertools.pairwise([*starts, len(line.notes)])]
    remaining = iter(lengths)
    spoken: list[Spoken] = []
    remarks: dict[str, Remark] = {}
    for index, word in enumerate(words):
        bar = line.notes[word.pieces[0].note].bar
        notes = list(itertools.islice(remaining, len(word.pieces)))
        try:
            syllables, doubt = _speak(word, notes, language, *_neighbours(words, index))
        except UnisynthError as error:
            place = ", ".join(filter(None, [line.name, bar and f"bar {bar}"]))
            raise UnisynthError(f"{place}: {error}") from None
        spoken += syllables
        if doubt:
            remarks.setdefault(doubt, Remark(line.name, bar, doubt))
    by_note: list[tuple[Sounds, ...]] = [()] * len(line.notes)
    for start, length, sounds in zip(starts, lengths, _linked(spoken, starts), strict=True):
        for note, share in enumerate(fitting.spread(sounds, length), start):
            by_note[note] += share
    if by_note and not by_note[0]:
        by_note[0] = (_OPEN_VOWEL._replace(starts_word=True),)
        remarks[""] = Remark(
            line.name, line.notes[0].bar, "the first note has no vowel: sung as [aa]"
        )
    unknown = [remark for remark in remarks.values() if speaking.UNKNOWN in remark.text]
    if len(unknown) >= max(_FEWEST_FOREIGN, _FOREIGN_SHARE * len({word.text for word in words})):
        advice = "many words are not English: if they are Latin, German or romaji, set the language"
        return by_note, [unknown[0]._replace(text=advice), *remarks.values()]
    return by_note, list(remarks.values())


def pronounce_text(text: str, language: str) -> list[list[tuple[Sounds, ...]]]:
    words = written.words_of_text(text)
    options = [
        spoken
        for index, word in enumerate(words)
        for spoken in _options(word, language, *_neighbours(words, index))
    ]
    firsts = _linked([spoken[0] for spoken in options], range(len(options)))
    return [
        list(dict.fromkeys([first, *(other.sounds for other in spoken[1:] if other.sounds)]))
        for first, spoken in zip(firsts, options, strict=True)
        if first
    ]


def _neighbours(words: Sequence[Word], index: int) -> tuple[str, str]:
    has_before = index > 0 and not words[index - 1].ends_clause
    has_after = index + 1 < len(words) and not words[index].ends_clause
    return words[index - 1].text if has_before else "", words[index + 1].text if has_after else ""


def _options(word: Word, language: str, before: str, after: str) -> list[list[Spoken]]:
    """A word's readings. Japanese has no spaces to show its pauses, so a syllable is a word."""
    if word.pieces[0].typed is not None:
        return [_speak(word, [1], language, before, after)[0]]
    if morae := speaking.read_japanese(word.texts, language):
        ((sounds, loose),) = morae
        return [[Spoken((), loose)], *(_as_word([Spoken((sound,))]) for sound in sounds)]
    readings = speaking.read_word(word.texts, _alphabetic(language), before, after)
    return [[_as_word([_syllables(phones, language)])[0] for phones in readings.phones]]


def _speak(
    word: Word, notes: Sequence[int], language: str, before: str, after: str
) -> tuple[list[Spoken], str]:
    """Each written syllable's sounds, and what to tell the user, if anything."""
    typed = {
        index: _syllables(speaking.typed_phones(piece.typed), language)
        for index, piece in enumerate(word.pieces)
        if piece.typed is not None
    }
    if len(typed) == 1 and len(sounds := next(iter(typed.values())).sounds) == len(word.pieces) > 1:
        return _as_word([Spoken((sound,)) for sound in sounds]), ""
    if len(typed) == len(word.pieces):
        return _as_word(list(typed.values())), ""
    # The spelling under typed phones helps to find the word, if it can be read at all.
    kept = [i for i, piece in enumerate(word.pieces) if i not in typed or _is_spelt(piece)]
    texts = [word.texts[index] for index in kept]
    spelt, doubt = _speak_spelling(texts, [notes[i] for i in kept], language, before, after)
    by_index = dict(zip(kept, spelt, strict=True)) | typed
    syllables = [by_index[index] for index in range(len(word.pieces))]
    if typed and len(word.pieces) > 1:
        syllables = _around_typed(word, syllables)
    if doubt:
        phones = sum((_phones(spoken) for spoken in syllables), ())
        doubt = f'"{word.text}" {doubt}: sung as {bracketed(phones)}'
    return _as_word(syllables), doubt


def _is_spelt(piece: Piece) -> bool:
    return piece.text.isascii() and piece.text != ""


def _around_typed(word: Word, syllables: list[Spoken]) -> list[Spoken]:
    """A consonant that was typed at the edge of a syllable is not sung again by its neighbour."""
    syllables = list(syllables)
    for index, (left, right) in enumerate(itertools.pairwise(word.pieces)):
        first, second = syllables[index].sounds, syllables[index + 1].sounds
        if not (first and second) or (left.typed is None) == (right.typed is None):
            continue
        coda, onset = first[-1].coda, second[0].onset
        twice = max(n for n in range(len(coda) + 1) if coda[len(coda) - n :] == onset[:n])
        syllables[index] = Spoken((*first[:-1], first[-1]._replace(coda=coda[: len(coda) - twice])))
    return syllables


def _speak_spelling(
    texts: Sequence[str], notes: Sequence[int], language: str, before: str, after: str
) -> tuple[list[Spoken], str]:
    if morae := speaking.read_japanese(texts, language):
        particle = japanese.PARTICLES.get("".join(texts))
        return morae, f"must be written {particle} where it is a particle" if particle else ""
    alphabetic = _alphabetic(language)
    readings, doubt = speaking.read_word(texts, alphabetic, before, after)
    letters = [speaking.plain_letters(text, alphabetic) for text in texts]
    phones = readings[0]
    if alphabetic == "english" and syllable_count(phones):
        phones = fitting.fitting_reading(readings, letters, notes)
    whole = _syllables(phones, language)
    shares = fitting.share_out(whole.sounds, letters)
    if language == "japanese":
        doubt = "is not romaji, and is read as English"
    if whole.loose and "'" not in "".join(texts):
        doubt = "has no vowel, and joins its neighbour"
    return [Spoken(shares[0], whole.loose), *map(Spoken, shares[1:])], doubt


def _alphabetic(language: str) -> str:
    return "english" if language == "japanese" else language


def _syllables(phones: Phones, language: str) -> Spoken:
    sounds = syllabify(phones, speaking.onsets(language))
    return Spoken(sounds, () if sounds else phones)


def _phones(spoken: Spoken) -> Phones:
    return spoken.loose + tuple(p for s in spoken.sounds for p in (*s.onset, s.vowel, *s.coda))


def _as_word(syllables: list[Spoken]) -> list[Spoken]:
    for index, (sounds, loose) in enumerate(syllables):
        if sounds:
            first = Spoken((sounds[0]._replace(starts_word=True), *sounds[1:]), loose)
            return [*syllables[:index], first, *syllables[index + 1 :]]
    return syllables


def _linked(spoken: Sequence[Spoken], notes: Sequence[int]) -> list[tuple[Sounds, ...]]:
    """Settles what depends on the next word: loose consonants and the small tsu."""
    row: list[Sounds] = []
    waiting: Phones = ()
    for index, (sounds, loose) in enumerate(spoken):
        shares_note = index + 1 < len(notes) and notes[index + 1] == notes[index]
        if row and (not shares_note or japanese.DOUBLING in loose):
            row[-1] = row[-1]._replace(coda=row[-1].coda + loose)
        else:
            waiting += tuple(phone for phone in loose if phone != japanese.DOUBLING)
        for sound in sounds:
            row.append(sound._replace(onset=waiting + sound.onset))
            waiting = ()
    settled = map(japanese.doubled, row, [*row[1:], None])
    return [tuple(itertools.islice(settled, len(sounds))) for sounds, _ in spoken]
