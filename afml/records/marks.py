"""How models mark their reasoning and their answer, however they spell or escape those marks."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

KNOWN_ANSWER_TAG = "OUTPUT"
REASONING_WORDS = {"think", "thinking", "thought", "thoughts", "reasoning", "monologue"}
START_WORDS, END_WORDS = {"start", "begin", "of"}, {"end", "ends", "stop"}
OTHER_WORDS = {"scratchpad", "scratch", "pad", "hidden", "private", "inner", "internal", "chain", "process"}
"""A tag with spaces in it may have these beside them. With any other word it is prose, or a comparison."""
# The openers and closers of families whose marks do not say what they are.
UNNAMED = [
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),
    (r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),
    (r"<\|content_thinking\|>", r"<\|content_text\|>"),
    (r"<\|channel>", r"<channel\|>"),  # Gemma
    (r"<\|channel\|>(?!final)", r"<\|channel\|>final<\|message\|>"),  # gpt-oss
]
# Granite, and gpt-oss without its special tokens, mark reasoning in words. Those count only at the start.
IN_WORDS = re.compile(
    r"\A\s*(?:Here(?:'s| is) my thought process:|analysis(?=[A-Z]))"
    r"(?P<reasoning>.*?)(?:(?P<closer>Here(?:'s| is) my response:|assistantfinal)|\Z)",
    re.DOTALL,
)

# Brackets, also as Markdown, HTML and JSON escape them.
LEFT = r"(?:\\?[<＜‹◁]|&(?:amp;)?(?:lt|#60|#x3c);|\\u003c)"
RIGHT = r"(?:\\?[>＞›▷]|&(?:amp;)?(?:gt|#62|#x3e);|\\u003e)"
MAY_OPEN = r"(?=[<＜‹◁&\\\[])"  # trying every mark at every character would be twenty times slower
BODY = r"""(?:[\w/:|=."' -]|\\(?!u003[ce])){1,60}?"""
MARK = re.compile(
    f"{MAY_OPEN}(?:"
    + f"(?P<opener>{'|'.join(opener for opener, _ in UNNAMED)})"
    + f"|(?P<closer>{'|'.join(closer for _, closer in UNNAMED)})"
    + rf"|{LEFT}(?P<angled>{BODY}){RIGHT}|\\?\[(?P<squared>{BODY})\\?\])",
    re.IGNORECASE,
)
SPOKEN_OF = re.compile(r"[`'\"*]* (?:tags?|section|block)\b")
"""What follows an answer tag that is only mentioned."""

AFTER_A_BRACKET = re.compile(
    rf"{MAY_OPEN}(?:{LEFT}|\[(?=/))(?P<slash>\\?/)?\|?(?P<word>[\w\\]{{2,40}})", re.IGNORECASE
)
A_RIGHT_BRACKET = re.compile(RIGHT, re.IGNORECASE)
LAST_WORD = re.compile(r"(?P<slash>/)?(?P<word>[\w\\]+)\|?\Z")
# Headings that stand in for a mark. Any other line may well start with "Thoughts:".
FIRST_HEADING = re.compile(
    r"[\W_]{0,12}(?:thinking|thoughts?|(?:inner|internal) monologue)(?: process)?[ \t]*(?:[:\]*\n]|\.\.\.)",
    re.IGNORECASE,
)
SCRATCHPAD_HEADING = re.compile(
    r"^[\W_]{0,12}(?:hidden.|private.)?scratch.?pad(?:.reasoning)?[ \t]*(?:[:\]*\n]|\.\.\.)"
    r"|scratchpad\\?_reasoning",
    re.IGNORECASE | re.MULTILINE,
)


class Family(Enum):
    """A closer ends any block of its own family."""

    SCRATCHPAD = auto()
    NATIVE = auto()
    """A model's own kind of reasoning, as in <think>."""
    ANSWER = auto()


class Kind(NamedTuple):
    family: Family
    name: str
    closes: bool
    is_certain: bool = True
    """False for an <output> that no template names, which may be HTML or code."""


class Mark(NamedTuple):
    start: int
    end: int
    kind: Kind


class Marks:
    """Finds the marks in a text. Without `scratchpads`, only those of models' own reasoning."""

    def __init__(self, scratchpad_tag: str = "", answer_tag: str = "", scratchpads: bool = True) -> None:
        self.scratchpad_name, self.answer_name = _letters(scratchpad_tag), _letters(answer_tag)
        self.scratchpads = scratchpads
        own = [
            self.scratchpad_name,
            self.answer_name,
            "scratchpad",
            "scratchpadreasoning",
            "hiddenscratchpad",
        ]
        self.names = [*filter(None, own), *REASONING_WORDS]
        self._kind = lru_cache(1024)(self._classify)
        self._resembles = lru_cache(1024)(self._resembles_a_name)

    def find(self, text: str) -> Iterator[Mark]:
        for found in MARK.finditer(text):
            if found.lastgroup in ("opener", "closer"):
                kind: Kind | None = Kind(Family.NATIVE, "", found.lastgroup == "closer")
            else:
                kind = self._kind(found["angled"] or found["squared"], found.lastgroup == "squared")
            if kind and not (kind.family is Family.ANSWER and SPOKEN_OF.match(text, found.end())):
                yield Mark(found.start(), found.end(), kind)

    def is_asked_for(self, kind: Kind) -> bool:
        """Whether it marks the scratchpad that the prompt asks for, and not the model's own reasoning."""
        return kind.family is Family.SCRATCHPAD or (kind.name == self.scratchpad_name != "")

    def has_trace(self, text: str, closers_only: bool = False) -> bool:
        """Whether a text without whole marks holds one that is misspelt or cut, or a heading in its place."""
        if not self.scratchpads:  # a judge may well quote such things
            return False
        for found in AFTER_A_BRACKET.finditer(text):
            if (found["slash"] or not closers_only) and self._resembles(found["word"], True):
                return True
        for bracket in A_RIGHT_BRACKET.finditer(text) if re.search("[>＞›▷;]|u003", text) else ():
            word = LAST_WORD.search(text, max(0, bracket.start() - 40), bracket.start())
            if not word or text[max(0, word.start() - 1)] == "<":  # its start is not cut off
                continue
            if (word["slash"] or not closers_only) and self._resembles(word["word"], False):
                return True
        if closers_only:
            return False
        return bool(
            FIRST_HEADING.match(text) or ("scratch" in text.lower() and SCRATCHPAD_HEADING.search(text))
        )

    def _classify(self, body: str, is_squared: bool) -> Kind | None:
        body = re.sub(r"\s+\w+=.*", "", body).strip()  # attributes
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", body)
        lowered = [word.lower() for word in words]
        closes = body.lstrip("| ").startswith(("/", "\\"))
        name = "".join(lowered)
        if name not in (self.scratchpad_name, self.answer_name):
            closes = closes or not END_WORDS.isdisjoint(lowered)
            name = "".join(word for word in lowered if word not in START_WORDS | END_WORDS)
        if not name or len(words) > 5 or body.endswith("/"):
            return None
        if self.scratchpads and not is_squared and name in (self.answer_name, KNOWN_ANSWER_TAG.lower()):
            return Kind(Family.ANSWER, name, closes, name == self.answer_name or KNOWN_ANSWER_TAG in body)
        is_own = name == self.scratchpad_name
        has_other_words = not set(lowered) <= REASONING_WORDS | OTHER_WORDS | START_WORDS | END_WORDS
        if " " in body.strip("/\\| ") and has_other_words and not is_own:
            return None
        if "scratchpad" in name:
            return Kind(Family.SCRATCHPAD, name, closes) if self.scratchpads else None
        if is_squared and not body.lstrip("\\").startswith("/") and name != "think":
            return None  # as in "[thinking]" in a story. Its closer still hides what came before
        if not REASONING_WORDS.isdisjoint(lowered) or name in REASONING_WORDS:
            return Kind(Family.NATIVE, name, closes)
        return Kind(Family.SCRATCHPAD, name, closes) if is_own else None

    def _resembles_a_name(self, word: str, has_its_start: bool) -> bool:
        letters = _letters(word)
        names = [*self.names, KNOWN_ANSWER_TAG.lower()] if word[:2].isupper() else self.names
        if any(name.startswith(letters) if has_its_start else name.endswith(letters) for name in names):
            return len(letters) >= 4 and letters != "reason" and letters != "king"
        if any(
            letters.startswith(name[:7]) if has_its_start else letters.endswith(name[-7:]) for name in names
        ):
            return True
        return any(
            get_close_matches(part, [name for name in names if abs(len(name) - len(part)) <= 2], 1, 0.78)
            for part in {letters, *(_letters(part) for part in word.split("_") if len(part) > 7)}
        )


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())
