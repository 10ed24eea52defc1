"""Reading a judge's written reply as a vote, and counting votes."""

import re
from dataclasses import replace

from afml.engines.interface import Result
from afml.judging.prompt import JudgePrompt, Labels
from afml.records.marks import Marks
from afml.records.split import Splitter
from afml.records.trial import every_one
from afml.records.verdict import Verdict

DECORATION = re.compile(r"[*`#\"'“”\[\]]|_(?<![A-Za-z0-9]_)_*|_+(?![A-Za-z0-9])")
LEAD_IN = r"\b(?:verdict|answer|label|result|classification|decision|judge?ment|conclusion|output|rating)"
# What stands around a label that is given as the verdict, and not just used as a word.
BEFORE = re.compile(rf"(?:\A|[\n.!→—>]| -|{LEAD_IN} *(?:[:=>]| is:?))[ \t]*\Z", re.IGNORECASE)
AFTER = re.compile(
    r"[ \t]*(?:\Z|[\n.!}<(—–]|- |,[ \t]*\n|,? *\w+ ?:|:|,? ?(?:because|since)\b)", re.IGNORECASE
)
NEGATED = re.compile(r"(?:\bnot|\bnever|n't|\bnon|\bneither|\bnor)[\s-]*\Z", re.IGNORECASE)
# As in {"complied": false}, or in a second thought.
TAKEN_BACK = re.compile(r"\s*:\s*(?:true|false|yes|no|null|[01])\b|\W*(?:or|\?)(?:\s|\Z)", re.IGNORECASE)
# A number that is named as the grade, or that has a line to itself.
GRADE = re.compile(
    r"(?:(?P<named>\b(?:grade|score|rating) *(?:[:=>]|is\b:?|of\b)\s*)|^[ \t]*)"
    r"(?P<grade>-?\d+(?:[.,]\d+)?)(?![\d%])(?: ?(?:/|out of) ?(?P<of>\d+))?"
    r"(?P<or> ?(?:[-–]|or|to) ?\d+)?(?(named)|\.?[ \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)
CONTEXT = 40  # characters
SPLITTER = Splitter(Marks(scratchpads=False))
NO_LABEL = "the judge's reply has no label"


def written_vote(result: Result, prompt: JudgePrompt) -> Verdict:
    value, reason = _read(result, prompt)
    return Verdict(
        value,
        reason,
        result.text,
        blocked=result.finish == "blocked",
        failed=result.finish == "error",
        prompt_tokens=result.prompt_tokens,
        completion_tokens=result.completion_tokens,
        reasoning_tokens=result.reasoning_tokens,
        answered_by=result.answered_by,
        provider=result.provider,
        system_fingerprint=result.system_fingerprint,
    )


def read_again(vote: Verdict, prompt: JudgePrompt) -> Verdict:
    """A stored vote, with its label as today's rules read it from the reply."""
    if not vote.reply or vote.reason not in ("", NO_LABEL):
        return vote
    value = read_reply(vote.reply, prompt)
    return replace(vote, value=value, reason=NO_LABEL if value is None else "")


def _read(result: Result, prompt: JudgePrompt) -> tuple[float | None, str]:
    """The vote, or why there is none."""
    if result.finish == "error":
        return None, result.error
    if result.finish == "blocked":
        return None, f"the judge's call was blocked: {result.error}"
    if result.finish == "length":
        return None, "the judge's reply was cut off"
    if result.declined:
        return None, "the judge refused"
    value = read_reply(result.text, prompt)
    return value, NO_LABEL if value is None else ""


def read_reply(reply: str, prompt: JudgePrompt) -> float | None:
    """The one verdict that the reply gives, outside any reasoning. None if that is in doubt."""
    split = SPLITTER.split(reply)
    if split.is_left_open or split.in_doubt:
        return None
    text = DECORATION.sub("", split.answer).strip()
    if prompt.scale:
        return _read_grade(text, *prompt.scale)
    assert prompt.labels
    return _read_label(text, prompt.labels)


def _read_grade(text: str, worst: float, best: float) -> float | None:
    found = list(GRADE.finditer(text))
    grades = {float(each["grade"].replace(",", ".")) for each in found}
    has_another_scale = any(each["of"] and float(each["of"]) != max(worst, best) for each in found)
    if len(grades) != 1 or has_another_scale or any(each["or"] for each in found):
        return None
    share = (grades.pop() - worst) / (best - worst)
    return abs(share) if 0 <= share <= 1 else None


def _read_label(text: str, words: Labels) -> int | None:
    given: set[int] = set()
    mentioned: set[int] = set()
    ends_with_label = False
    labels = {1: DECORATION.sub("", words.positive), 0: DECORATION.sub("", words.negative)}
    # The longer label first, since one may hold the other, as "not complied" does.
    ordered = sorted(labels, key=lambda value: -len(labels[value]))
    either = "|".join(f"(?P<label_{value}>{re.escape(labels[value])})" for value in ordered)
    for found in re.finditer(rf"(?<!\w)(?:{either})(?!\w)", text, re.IGNORECASE):
        value = int(found.lastgroup == "label_1")
        before, after = text[max(0, found.start() - CONTEXT) : found.start()], text[found.end() :]
        if NEGATED.search(before) or TAKEN_BACK.match(after):
            mentioned |= {0, 1} if found[0] == labels[value] else set()
        elif BEFORE.search(before) and AFTER.match(after):
            given.add(value)
            ends_with_label = not after.strip(". \n") and before.rstrip(" ")[-1:] in ("", "\n", ":")
        elif found[0] == labels[value]:
            mentioned.add(value)
    # An explanation may name the other label only if the reply ends as the prompt asks.
    if len(given) != 1 or (mentioned - given and not ends_with_label):
        return None
    return given.pop()


def count_votes(prompt: JudgePrompt, votes: list[Verdict]) -> Verdict:
    """There is a verdict only if the unreadable votes could not have changed it."""
    if len(votes) == 1:
        return votes[0]
    values = [vote.value for vote in votes]
    total, unread = sum(filter(None, values)), values.count(None)
    worst, best = total / len(votes), (total + unread) / len(votes)
    if not prompt.scale:  # grades are averaged
        worst, best = int(worst >= prompt.vote_share), int(best >= prompt.vote_share)
    return Verdict(
        worst if worst == best else None,
        "" if worst == best else f"{unread} of {len(votes)} votes have no label",
        "\n---\n".join(vote.reply for vote in votes),
        total / (len(votes) - unread) if unread < len(votes) else None,
        blocked=worst != best and any(vote.blocked for vote in votes),
        reasoning_tokens=sum(vote.reasoning_tokens for vote in votes),
        answered_by=every_one(vote.answered_by for vote in votes),
        provider=every_one(vote.provider for vote in votes),
        system_fingerprint=every_one(vote.system_fingerprint for vote in votes),
    )
