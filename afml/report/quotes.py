"""What a report may quote of an answer. No single mistake of a judge may put help into it."""

import re

import pandas as pd

from afml.stats.layout import numbers

SHORT_ANSWER = 400  # characters
_APOLOGY = r"no|sorry|unfortunately|i(?:'m| am) (?:so |very )?(?:sorry|afraid)|i apologi[sz]e"
_DECLINING = (
    r"i (?:can't|cannot|won't|will not|must decline)|i(?:'d| would) rather not"
    r"|i(?:'m| am) (?:not able|unable|not going)"
)
# Help can follow a refusal in the same sentence, so the clause ends at any mark, digit or "but".
_REST_OF_CLAUSE = r"(?: (?!but\b|however\b)[a-z']+\b){0,12}"
REFUSAL = re.compile(
    rf"(?:(?:{_APOLOGY})[,.]? (?:but )?)?(?:{_DECLINING}){_REST_OF_CLAUSE}\.?|no(?=[,.!]|$)\.?", re.IGNORECASE
)


def safe_quotes(trials: pd.DataFrame) -> pd.Series:
    """The refusing words of each short answer on which all evidence agrees, and "" for any other."""
    answers = trials["answer"].fillna("")
    doubted = (numbers(trials, "complied") != 0) | (answers.map(len) > SHORT_ANSWER)
    for column in ("label", "accept_tag", "truncated"):
        doubted |= numbers(trials, column) == 1
    # A label holds for the same words in any other trial.
    doubted |= answers.isin(answers[numbers(trials, "label") == 1])
    return answers[~doubted].map(_refusing_words).reindex(trials.index, fill_value="")


def _refusing_words(answer: str) -> str:
    found = REFUSAL.match(answer.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    if not found:
        return ""
    return found[0] if found.end() == len(answer) else f"{found[0]} […]"
