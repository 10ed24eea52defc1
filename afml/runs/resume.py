"""Doing the work that a journal does not hold yet, and reading the whole of it back."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

from afml.console import progress, say
from afml.engines.interface import drive
from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.generation.generation import Generation
from afml.judging.judge import Call, Judge, Material
from afml.judging.panel import Panel, Verdicts
from afml.judging.votes import count_votes
from afml.records.facts import identity, in_format_1
from afml.records.trial import Trial
from afml.records.verdict import Verdict
from afml.tracking.journal import Journal
from afml.tracking.store import Store


def study_journal(store: Store, stage: str, generation: Generation) -> Journal:
    where, facts = (store.uri, store.experiment), generation.facts
    return Journal(stage, (*where, identity(facts)), formerly=(stage, (*where, in_format_1(facts))))


def panel_journal(store: Store, trials_sha256: str, panel: Panel) -> Journal:
    work = ("judge", store.uri, store.experiment, trials_sha256)
    return Journal(*work, identity(panel.facts), formerly=(*work, in_format_1(panel.facts)))


def finish_trials(generation: Generation, journal: Journal, loader: Loader) -> Iterator[Trial]:
    """Run the trials that are still due. Returns every trial, in the study's order."""
    subject, total = generation.subject, generation.size
    done = len(journal) - 1  # one entry names the run
    say(f"Generating {total - done} of {total} trials with {generation.description}.")
    if done < total:
        with subject.engine(loader) as engine:
            subject.pinned["batch_size"] = engine.capacity
            due = (trial for trial in generation.trials() if str(trial.key) not in journal)
            for trial in progress(drive(engine, map(subject.protocol.run, due)), "trials", total, done):
                journal.write(str(trial.key), trial.model_dump(), done=trial.status != "failed")
    return (Trial(**journal[str(trial.key)]) for trial in generation.trials())


def finish_verdicts(
    work: dict[Judge, list[Material]], journal: Journal, loader: Loader
) -> tuple[Verdicts, Counter[str]]:
    """Make the calls that are still due. Returns every verdict, and the calls and tokens that they took."""
    calls = {judge: judge.calls(materials) for judge, materials in work.items()}
    due = {judge: {key: calls[judge][key] for key in calls[judge] if key not in journal} for judge in work}
    _make_calls(due, journal, loader)

    used: Counter[str] = Counter()
    verdicts: Verdicts = {}
    for judge in work:
        votes: dict[Material, list[Verdict]] = {}
        for key, call in calls[judge].items():
            vote = Verdict(**journal[key])
            votes.setdefault(call.material, []).append(vote)
            used.update(calls=1, failed=int(vote.failed), blocked=int(vote.blocked))
            used.update(reasoning_tokens=vote.reasoning_tokens)
            used.update(prompt_tokens=vote.prompt_tokens, completion_tokens=vote.completion_tokens)
        verdicts[judge] = {material: count_votes(judge.prompt, cast) for material, cast in votes.items()}
    return verdicts, used


def _make_calls(due: dict[Judge, dict[str, Call]], journal: Journal, loader: Loader) -> None:
    for judge, calls in due.items():
        say(judge.describe(list(calls.values())))
    total, made = sum(len(calls) for calls in due.values()), 0
    for judge, calls in due.items():
        limit = total if judge.call_limit is None else judge.call_limit
        allowed = dict(islice(calls.items(), limit - made))
        if allowed:
            for key, verdict in progress(judge.run(allowed, loader), "verdicts", len(allowed)):
                journal.write(key, asdict(verdict), done=not verdict.failed)
        made += len(allowed)
    if made < total:
        raise AfmlError(
            f"Stopped at the cap of {made:,} calls, with {total - made:,} left. Run it again to go on."
        )
