"""Cuts a sentence that is too long for the voice into even parts, at natural places."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from melserve.models.text.language import FunctionWords, Language
from melserve.models.text.words import Piece, Word


def split(words: list[Word], language: Language) -> Iterator[Piece]:
    """Pieces within the voice's limit. Each cut leaves a mark on the word ahead of it."""
    piece = language.encode(words)
    if len(piece.tokens) <= language.config.max_tokens:
        yield piece
        return
    if len(words) > 1:
        cut = _best_cut(piece, language.config.max_tokens, language.function_words)
        head, tail = words[:cut], words[cut:]
    elif halves := _halve(words[0], language):
        head, tail = halves[:1], halves[1:]
    else:
        yield piece
        return
    head[-1].punctuation = head[-1].punctuation or ","
    yield from split(head, language)
    yield from split(tail, language)


def _best_cut(piece: Piece, limit: int, known: FunctionWords) -> int:
    total = len(piece.tokens)
    parts = ceil(total / limit)

    def merit(cut: int) -> float:
        size = piece.word_tokens[cut][0]
        extra_parts = ceil((total - size + 2) / limit) - (parts - 1)
        unevenness = abs(size * parts / total - 1)
        left, right = piece.words[cut - 1 : cut + 1]
        return _naturalness(left, right, known) - unevenness - 0.35 * extra_parts

    fitting = [cut for cut in range(1, len(piece.words)) if piece.word_tokens[cut][0] < limit]
    return max(fitting, key=merit, default=1)


def _naturalness(left: Word, right: Word, known: FunctionWords) -> float:
    if left.span == right.span:  # inside a number or an acronym
        return 0.2 if left.punctuation else -0.5
    following = right.text.lower()
    if left.punctuation:
        return 1.2 if left.punctuation != "," or following in known.conjunctions else 1.0
    if any(left.text.lower() in words for words in known):
        return -0.3
    return (
        0.5 if following in known.conjunctions else 0.3 if following in known.prepositions else 0.0
    )


def _halve(word: Word, language: Language) -> list[Word]:
    """Both halves of a word; nothing if one of them would be silent."""
    middle = len(word.text) // 2
    head = replace(word, text=word.text[:middle] or word.text, punctuation="")
    tail = replace(word, text=word.text[middle:])
    if word.phones:
        middle = len(word.phones) // 2
        head.phones, tail.phones = word.phones[:middle], word.phones[middle:]
    halves = [head, tail]
    return halves if middle and all(map(language.tokenizer.word_ids, halves)) else []
