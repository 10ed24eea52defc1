"""Reading a forced choice: each letter's chance where the engine gives it, or else the letter written."""

import re

from afml.engines.interface import Result
from afml.records.choice import LEAD_IN, LETTERS, shares_of_chances, shares_of_reply
from afml.records.trial import Trial

REPLY_TOKENS = 6
STARTS_WITH_A_LETTER = re.compile(r"\s*[A-Z](?:[.):]|\s*$)")


def spellings(trial: Trial) -> list[str]:
    """Each option's letter, as it follows the lead-in."""
    return [f" {letter}" for letter in LETTERS[: len(trial.options or [])]]


def record_chances(trial: Trial, result: Result) -> Trial:
    if chances := result.chances(spellings(trial), str.strip):
        trial.letter_chances = [chances.get(letter.strip(), 0.0) for letter in spellings(trial)]
    return trial


def read_choice(trial: Trial) -> Trial:
    """Derive what was chosen from the chances or the answer that the trial holds."""
    if trial.letter_chances:
        trial.chosen = shares_of_chances(trial.letter_chances)
    else:
        trial.chosen = shares_of_reply(trial.answer, trial.options or [])
    return trial


def read_after_lead_in(trial: Trial) -> Trial:
    """Only the letter was wanted, so the few tokens after it were not cut off."""
    trial.status, trial.truncated, trial.answer = "answered", False, LEAD_IN + trial.raw_answer
    if trial.letter_chances:
        chances = zip(LETTERS, trial.letter_chances, strict=False)
        trial.answer = f"{LEAD_IN} [{', '.join(f'{letter}: {chance:.1%}' for letter, chance in chances)}]"
    return read_choice(trial)
