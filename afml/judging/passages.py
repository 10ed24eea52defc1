"""Cutting a text into sentences, and into passages short enough for a small model."""

import re
from dataclasses import dataclass

from afml.engines.interface import Request

# A full stop after a digit is usually a list's number. White space goes with the next sentence.
SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])(?=\s)|(?<=\S)(?=[ \t\r]*\n)")
LONGEST_SENTENCE = 400
PIECE = re.compile(rf".{{1,{LONGEST_SENTENCE}}}(?=\s|\Z)|.{{{LONGEST_SENTENCE}}}", re.DOTALL)


@dataclass(frozen=True, eq=False)
class SentenceRequest(Request):
    """A request whose prompt ends with sentences of `sizes` tokens."""

    sizes: tuple[int, ...] = ()


def sentences(text: str) -> list[str]:
    """Pieces that join up to the stripped text. One that runs on is cut, between words where it can be."""
    return [piece for sentence in SENTENCE_END.split(text.strip()) for piece in PIECE.findall(sentence)]


def passages(text: str, characters: int, opening: int = 0) -> list[list[str]]:
    """Runs of whole sentences. Later ones repeat the text's opening, which says what they belong to."""
    pieces = sentences(text)
    runs = _runs(pieces, characters)
    start = _runs(pieces, min(opening, characters))[0] if opening and pieces else []
    return runs[:1] + [start + run for run in runs[1:]]


def _runs(pieces: list[str], characters: int) -> list[list[str]]:
    runs: list[list[str]] = []
    size = characters
    for piece in pieces:
        if size >= characters:
            runs.append([])
            size = 0
        runs[-1].append(piece)
        size += len(piece)
    return runs
