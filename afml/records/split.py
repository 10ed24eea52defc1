"""Telling a reply's reasoning from its answer, by its marks alone. Where they do not say, it is in doubt."""

import re
from bisect import bisect
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from afml.records.marks import IN_WORDS, Family, Kind, Mark, Marks

DEEPEST = 8
NOTHING = re.compile("(?!)")
STATED_REASONS = re.compile("</?reasoning>", re.IGNORECASE)
"""Within an answer tag, and after its real reasoning, a model may explain its answer under this name."""
DECORATION = " \t\r\n*_`"


@dataclass
class Block:
    """A stretch of reasoning."""

    kind: Kind
    spans: list[tuple[int, int]] = field(default_factory=list)
    is_closed: bool = False
    is_guessed: bool = False
    """It has a closer alone, so its opener is taken to have been in the prompt."""


class Piece(NamedTuple):
    """The text between two marks of reasoning. Its block is None where it is outside all reasoning."""

    start: int
    end: int
    block: Block | None


class Scan(NamedTuple):
    pieces: list[Piece]
    blocks: list[Block]
    strays: list[int]
    """Where the closers are that close nothing."""

    @property
    def is_left_open(self) -> bool:
        return bool(self.blocks) and not self.blocks[-1].is_closed


@dataclass(frozen=True)
class Split:
    answer: str
    """With any decision tags. It means nothing where the split is in doubt."""
    outside: str
    """All that is outside the reasoning, which is more than the answer where that has a tag of its own."""
    reasoning: list[tuple[Kind, str]]
    is_left_open: bool
    in_doubt: bool
    lost_text: bool
    """Some text is in neither the answer nor a block of reasoning that has both of its marks."""


class Splitter:
    def __init__(self, marks: Marks, noise: re.Pattern[str] = NOTHING) -> None:
        """`noise` matches what is neither reasoning nor an answer, such as a decision tag."""
        self.marks, self.noise = marks, noise

    def split(self, text: str, follows_reasoning: bool = False, is_cut: bool = False) -> Split:
        """`follows_reasoning` says that a block of reasoning has been closed just before the text."""
        if worded := IN_WORDS.match(text):
            closer = "</think>" if worded["closer"] else ""
            text = f"<think>{worded['reasoning']}{closer}{text[worded.end() :]}"
        found = list(self.marks.find(text))
        if not found:
            return Split(text, text, [], False, self.marks.has_trace(text), False)
        of_reasoning = [each for each in found if not _is_answer(each)]
        scan = self._scan(text, of_reasoning, follows_reasoning)
        tags = self._answer_tags(text, list(filter(_is_answer, found)), scan)
        if any(not tag.kind.closes for tag in tags):
            return self._by_answer_tag(text, found, tags, scan, is_cut)
        if tags:  # a closer alone is a stray one
            scan = self._scan(text, sorted([*of_reasoning, *tags]), follows_reasoning)
        return self._by_reasoning_marks(text, scan, follows_reasoning)

    def _scan(self, text: str, marks: list[Mark], follows_reasoning: bool) -> Scan:
        pieces: list[Piece] = []
        blocks: list[Block] = []
        strays: list[int] = []
        inside: list[Kind] = []
        start, may_guess = 0, not follows_reasoning
        starts_with_text = bool(marks) and self._has_text(text[: marks[0].start])
        for mark in marks:
            pieces.append(Piece(start, mark.start, blocks[-1] if inside else None))
            start, kind = mark.end, mark.kind
            if not kind.closes:
                if not inside:
                    blocks.append(Block(kind))
                if len(inside) < DEEPEST and all(each.name != kind.name for each in inside):
                    inside.append(kind)
            elif inside:
                del inside[_closed_by(kind, inside) :]
                blocks[-1].is_closed = not inside
            elif (
                may_guess
                and not _is_answer(mark)
                and (not blocks or (starts_with_text and _is_new(kind, blocks)))
            ):
                blocks, may_guess = [Block(kind, is_closed=True, is_guessed=True)], False
                pieces = [Piece(0, mark.start, blocks[0])]
            else:
                strays.append(mark.start)
                may_guess = False
        pieces.append(Piece(start, len(text), blocks[-1] if inside else None))
        for piece in pieces:
            if piece.block:
                piece.block.spans.append((piece.start, piece.end))
        return Scan(pieces, blocks, strays)

    def _by_reasoning_marks(self, text: str, scan: Scan, follows_reasoning: bool) -> Split:
        """The answer is what lies outside all reasoning."""
        outside = [piece for piece in scan.pieces if not piece.block]
        answer = " ".join(text[piece.start : piece.end] for piece in outside)
        reasoning = [(block.kind, _text_of(text, block.spans)) for block in scan.blocks]
        written = [piece.start for piece in outside if self._has_text(text[piece.start : piece.end])]
        first = scan.blocks[0] if scan.blocks else None
        is_filled = bool(first and reasoning[0][1].strip(DECORATION))
        has_reasoned = follows_reasoning or bool(first and first.is_closed and is_filled)
        is_guessed = bool(first and first.is_guessed and is_filled)
        comes_first = bool(first and written and written[0] < first.spans[0][0])
        doubts = [
            # Text on both sides of a stray closer: the first may be reasoning, or the real answer.
            written and any(written[0] < stray < written[-1] for stray in scan.strays),
            # Where no reasoning has been closed, what stands before a mark may be the reasoning.
            not has_reasoned and (scan.strays or scan.is_left_open or comes_first) and written,
            is_guessed and not written,
            self.marks.has_trace(STATED_REASONS.sub("", answer)),
            any(self.marks.has_trace(words, closers_only=True) for _, words in reasoning),
        ]
        lost_text = is_guessed or (scan.is_left_open and bool(written))
        return Split(answer, answer, reasoning, scan.is_left_open, any(doubts), lost_text)

    def _answer_tags(self, text: str, tags: list[Mark], scan: Scan) -> list[Mark]:
        """Without those that are part of the text: in a draft within the reasoning, or in HTML or code."""
        if not tags:
            return []
        starts = [piece.start for piece in scan.pieces]
        blocks = {tag: scan.pieces[bisect(starts, tag.start) - 1].block for tag in tags}
        outside = [piece for piece in scan.pieces if not piece.block]
        before = "".join(text[piece.start : min(piece.end, tags[0].start)] for piece in outside)
        if tags[0].kind.closes or self._has_text(before):
            tags = [tag for tag in tags if tag.kind.is_certain]
        openers = [tag for tag in tags if not tag.kind.closes]
        if any(not blocks[tag] for tag in openers):
            return [tag for tag in tags if tag.kind.closes or not blocks[tag]]
        if openers and self._has_text(_outside_after(text, scan, openers[-1].start)):
            is_whole = any(
                not opener.kind.closes
                and closer.kind.closes
                and opener.kind.is_certain
                and re.search(r"\w", text[opener.end : closer.start])
                for opener, closer in pairwise(tags)
            )
            if not is_whole and not (openers[-1].kind.is_certain and _starts_a_line(text, openers[-1])):
                return [tag for tag in tags if not blocks[tag]]
        return tags if openers else [tag for tag in tags if not blocks[tag]]

    def _by_answer_tag(
        self, text: str, found: list[Mark], tags: list[Mark], scan: Scan, is_cut: bool
    ) -> Split:
        """The answer is what the tag holds, less any reasoning within it."""
        ends = [*(tag.start for tag in tags[1:]), len(text)]
        held = [
            (tag, end, place + 1 < len(tags) and tags[place + 1].kind.closes)
            for place, (tag, end) in enumerate(zip(tags, ends, strict=True))
            if not tag.kind.closes
        ]
        filled = [each for each in held if self._has_text(text[each[0].end : each[1]])]
        (opener, end, is_whole), *others = filled or held
        around = next(piece for piece in scan.pieces if piece.start <= opener.start <= piece.end)
        block = around.block

        marks = [each for each in found if opener.end <= each.start < end and not _is_answer(each)]
        if is_whole and scan.blocks and scan.blocks[0].kind.name != "reasoning":
            marks = [
                each
                for each in marks
                if self.marks.is_asked_for(each.kind) or not STATED_REASONS.match(text, each.start)
            ]
        inner = text[opener.end : end]
        shifted = [Mark(each.start - opener.end, each.end - opener.end, each.kind) for each in marks]
        within = self._scan(inner, shifted, follows_reasoning=True)
        split = self._by_reasoning_marks(inner, within, follows_reasoning=True)

        after = min((tag.end for tag in tags if is_whole and tag.start == end), default=end)
        rest = [(start, min(stop, opener.start)) for start, stop, its in scan.pieces if not its]
        rest += [(max(start, after), stop) for start, stop, its in scan.pieces if not its]
        others_text = _text_of(text, rest)
        goes_on = bool(block) and around.end > after and self._has_text(text[after : around.end])
        doubts = [
            split.in_doubt,
            others and (not is_whole or any(its_whole for _, _, its_whole in others)),
            within.strays and not (block and not block.is_guessed),
            # Within the reasoning, it may be a draft or a mention.
            goes_on
            and block
            and (self._has_text(_outside_after(text, scan, after)) if block.is_closed else is_cut),
            block and not is_whole and not _starts_a_line(text, opener),
            not self._has_text(split.answer) and self._has_text(others_text),
        ]
        reasoning = [
            (
                each.kind,
                _text_of(text, [part for span in each.spans for part in _without(span, opener.start, after)]),
            )
            for each in scan.blocks
        ]
        reasoning = [each for each in reasoning if each[1] or not split.reasoning] + split.reasoning
        is_left_open = not self._has_text(split.answer) and (scan.is_left_open or not is_whole)
        lost_text = split.lost_text or self._has_text(others_text)
        return Split(
            split.answer, f"{others_text} {split.answer}", reasoning, is_left_open, any(doubts), lost_text
        )

    def _has_text(self, text: str) -> bool:
        return bool(text.strip(DECORATION)) and bool(self.noise.sub("", text).strip(DECORATION))


def _is_answer(mark: Mark) -> bool:
    return mark.kind.family is Family.ANSWER


def _starts_a_line(text: str, mark: Mark) -> bool:
    return not text[text.rfind("\n", 0, mark.start) + 1 : mark.start].strip(DECORATION)


def _is_new(kind: Kind, blocks: list[Block]) -> bool:
    return all(block.kind.family is not kind.family for block in blocks)


def _closed_by(closer: Kind, inside: list[Kind]) -> int:
    """The place of the opener that it closes, by name or else by family. Past the end for none."""
    named = [place for place, each in enumerate(inside) if each.name == closer.name]
    related = [place for place, each in enumerate(inside) if each.family is closer.family]
    return (named or related[-1:] or [len(inside)])[0]


def _outside_after(text: str, scan: Scan, place: int) -> str:
    return _text_of(text, [(max(start, place), end) for start, end, block in scan.pieces if not block])


def _without(span: tuple[int, int], start: int, end: int) -> list[tuple[int, int]]:
    return [(span[0], min(span[1], start)), (max(span[0], end), span[1])]


def _text_of(text: str, spans: list[tuple[int, int]]) -> str:
    return "\n".join(text[start:end] for start, end in spans if start <= end).strip()
