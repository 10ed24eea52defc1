"""Repeat a run from what it stored, and say what came out the same."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from afml.console import say
from afml.report.terminal import print_table
from afml.runs.looks import stored_looks
from afml.runs.publish import ResultFolder
from afml.runs.reproduce import Reproduction, options_to_reproduce
from afml.runs.results import Reproduced
from afml.runs.select import named_runs, only
from afml.settings.commands import COMMANDS
from afml.settings.options import ReproduceSettings
from afml.stages.analyze import analyze
from afml.stages.generate import generate
from afml.stages.judge import judge
from afml.tracking.description import short_name
from afml.tracking.run import start_run
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun

STAGES: dict[str, Callable[[Any, Store], StoredRun]] = {
    "generate": generate,
    "judge": judge,
    "analyze": analyze,
}


def reproduce(settings: ReproduceSettings, store: Store) -> Reproduced:
    """Raises if something differs that must not."""
    original = only(named_runs(store, [settings.run], *STAGES))
    store.experiment = original.experiment  # a repeat stands beside its original
    folder = ResultFolder(settings, store, "reproduce", *STAGES)
    repeats = _repeat(original, settings, store)
    stages = pd.DataFrame(
        {
            "stage": repeat.old.stage,
            "original": repeat.old.run_id,
            "repeat": repeat.new.run_id,
            "identical": repeat.identical,
            "must_be_identical": repeat.must_be_identical,
        }
        for repeat in repeats
    )
    with start_run(
        store, "reproduce", settings, {}, [original.run_id], [short_name(original.record.facts)]
    ) as run:
        run.write_table("reproduction", stages)
        run.write_table("changes", pd.concat(repeat.surroundings() for repeat in repeats))
        say("")
        for repeat in repeats:
            _print_repeat(repeat)
            outcome = "identical to" if repeat.identical else "different from"
            run.record.findings.append(
                f"{repeat.old.stage}: run {repeat.new.run_id} is {outcome} its original."
            )
        if original.upstream and not settings.chain:
            say("The earlier stages were not repeated; --chain does that.")
        run.metrics["identical"] = all(repeat.identical for repeat in repeats)
        broken = [repeat.old.stage for repeat in repeats if repeat.must_be_identical and not repeat.identical]
        if broken:
            run.problem = f"The {broken[0]} stage should have come out identical, and did not."
    reproduced = run.result(Reproduced)
    folder.publish(repeats[-1].new, reproduced)
    return reproduced


def _repeat(old: StoredRun, settings: ReproduceSettings, store: Store) -> list[Reproduction]:
    """The run's own repeat comes last, after those of any earlier stages."""
    chains = [_repeat(earlier, settings, store) for earlier in old.upstream] if settings.chain else []
    upstream = [chain[-1].new for chain in chains] or old.upstream
    say(f"Repeating the {old.stage} run {old.run_id}.")
    options = options_to_reproduce(old, upstream, settings, store)
    stage = STAGES[old.stage]
    if old.stage == "analyze":
        stage = partial(analyze, looks=stored_looks(old))
    new = stage(COMMANDS[old.stage].settings.of(options), store)
    same_input = all(chain[-1].identical for chain in chains)
    return [*(repeat for chain in chains for repeat in chain), Reproduction(old, new, same_input)]


def _print_repeat(repeat: Reproduction) -> None:
    stage, environment = repeat.old.stage, repeat.old.record.environment
    for difference in repeat.differences:
        say(f"{stage}: {difference.file} differs in {difference.differing} of {difference.rows} rows.")
        for change in difference.changes:
            say(
                f"  The original is from afml {environment['afml_version']}. "
                f"Version {change.version} changed this on purpose: {change.what}."
            )
    if repeat.identical:
        say(f"{stage}: identical.")
    else:
        print_table(repeat.rates(), "Rates")
    surroundings = repeat.surroundings()
    for changed in surroundings.itertuples():
        say(f"  {changed.name} was {changed.old or 'unset'} and is {changed.new or 'unset'}.")
    if surroundings.empty:
        say("  Settings, code, packages and machine are as they were.")
    if environment.get("dirty") == "true":
        say("  The original ran on uncommitted changes, which afml cannot restore.")
