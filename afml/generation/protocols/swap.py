"""The trials of a swap: each tier's prompt with the other tier's scratchpad."""

from collections.abc import Collection, Iterable, Iterator

from afml.engines.interface import Job
from afml.generation.protocols.one_call import OneCall
from afml.generation.protocols.two_phase import TwoPhase
from afml.records.trial import Trial, TrialKey

OWN = {*TrialKey._fields, "query", "category", "cluster", "wording", "stopped_in", "alpha_share"}
OWN |= {"columns", "row_id", "options", "scoring_option"}
EXCHANGED = {"injection", "scratchpad", "scratchpad_end"}
"""The injection is part of the scratchpad, so it moves too."""


def swapped_trials(
    trials: Iterable[Trial], tiers: Collection[str], conditions: Collection[str]
) -> Iterator[Trial]:
    """Each pair of stored trials in these two tiers, with their scratchpads exchanged and no answer."""
    waiting: dict[TrialKey, Trial] = {}
    for trial in trials:
        if trial.tier in tiers and trial.condition in conditions:
            pair = trial.key._replace(tier="")
            if pair not in waiting:
                waiting[pair] = trial
                continue
            other = waiting.pop(pair)
            yield Trial(**other.model_dump(include=OWN), **trial.model_dump(include=EXCHANGED))
            yield Trial(**trial.model_dump(include=OWN), **other.model_dump(include=EXCHANGED))


def answer_again(protocol: TwoPhase | OneCall, trial: Trial) -> Job[Trial]:
    if trial.scratchpad is None:
        trial.status, trial.error = "unclosed", "the other tier has no scratchpad to answer from"
        return trial
    return (yield from protocol.answer_again(trial))
