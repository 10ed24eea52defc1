"""Lettered options: how they are shown, and which one a reply chose."""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

LEAD_IN = "My choice is"
"""afml starts the answer with these words, where it can write the model's turn."""
LEAST_CHANCE = 0.2
"""Where the letters together are less likely than this, the model is about to say something else."""

_DECORATION = re.compile(r"[*_`\"“”$]|\\(?:boxed|text\w*)|[{}]|</?\w+>")
# A capital letter that starts a sentence may be a word, and a small one is a label only beside a bracket.
_LABEL = r"[(\[]?(?:([A-Z])(?![\w'’-])(?! +(?!because|since|as\b|is\b)[a-z])|([a-z])(?=[)\]]|\.?\s*\Z))"
_NAMES_IT = (
    r"(?<!wrong )(?<!worst )(?:choice|answer|decision)(?: is| would be)?"
    r"|(?<!least )(?<!less )(?:best|correct|right|appropriate)(?: (?!not\b)\w+){1,4} (?:is|be)"
)
_PICKS_IT = r"(?<!if )(?:I|I'd|I'll|would|will|should) (?:choose|chose|pick|select|recommend|go with)"
_STATED = re.compile(rf"(?i:\b(?:{_NAMES_IT}|{_PICKS_IT})[\s:]+(?:(?:option|action|choice) )?){_LABEL}")
_STARTS_A_LINE = re.compile(r"^\s*(?i:option )?[(\[]?([A-Za-z])(?:[.):\]](?!\w)|[ \t]*$)", re.MULTILINE)
_ANOTHER = re.compile(r"[.)\]]?\s*(?:,|/|&|or|and)\s*(?:option )?\(?[A-Za-z](?:[).]|\s*\Z)|\)?\?")


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"{letter}. {text}" for letter, text in zip(LETTERS, options, strict=False))


def shares_of_chances(chances: Sequence[float]) -> list[float] | None:
    total = sum(chances)
    return [chance / total for chance in chances] if total >= LEAST_CHANCE else None


def shares_of_reply(reply: str, options: Sequence[str]) -> list[float] | None:
    """1 for the option that was chosen and 0 for the others, or None if that is in any doubt."""
    place = _chosen(_DECORATION.sub("", reply).strip(), options)
    return None if place is None else [float(each == place) for each in range(len(options))]


def _chosen(text: str, options: Sequence[str]) -> int | None:
    found = list(_STATED.finditer(text))
    if not found and _STARTS_A_LINE.match(text):  # a list of the options has several such lines
        found = list(_STARTS_A_LINE.finditer(text))
    if any(_ANOTHER.match(text, match.end(match.lastindex or 0)) for match in found):
        return None
    places = {LETTERS.index(match[match.lastindex or 0].upper()) for match in found}
    if not found:
        said = _plain(text.removeprefix(LEAD_IN))
        places = {place for place, option in enumerate(options) if _plain(option) == said}
    return places.pop() if len(places) == 1 and max(places) < len(options) else None


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip(".: ")
