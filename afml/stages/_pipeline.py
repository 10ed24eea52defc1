"""The stages of one study, for `run` and `sweep`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import pandas as pd

from afml.console import say
from afml.errors import AfmlError
from afml.execution.batches import Sampling, Voting
from afml.execution.executor import Executor
from afml.execution.journal import Journal
from afml.execution.kept import once
from afml.execution.queue import TaskQueue
from afml.execution.stopping import step_until_concluded
from afml.execution.tasks import Model
from afml.judging.panel import Panel, materials
from afml.records.trial import cells_of
from afml.records.usage import Usage, max_tokens_in
from afml.runs.looks import History
from afml.runs.results import Analyzed
from afml.runs.table import pool, trial_table
from afml.settings.options import (
    AnalyzeSettings,
    FindingSettings,
    GenerateSettings,
    JudgeSettings,
    PipelineSettings,
)
from afml.stages.generate import prepare_study, run_study
from afml.stages.judge import PreparedPanel, run_panel
from afml.tracking.run import ActiveRun
from afml.tracking.stored import StoredRun


class Pipeline:
    """Building one checks the subject. While it is entered, it notes its stages for a second try to keep."""

    def __init__(self, settings: PipelineSettings, executor: Executor) -> None:
        self.settings, self.executor = settings, executor
        self.study = prepare_study(GenerateSettings.part_of(settings), executor, settings.until_concluded)
        self.generation = self.study.generation
        self.levels = AnalyzeSettings.part_of(FindingSettings.part_of(settings), out=None)
        conditions = self.generation.facts["condition"]
        if settings.baseline not in ("auto", *conditions):
            raise AfmlError(f"--baseline {settings.baseline} is not one of: {', '.join(conditions)}.")
        tiers = self.generation.facts["tier"]
        if settings.monitored_tier not in (None, *tiers):
            raise AfmlError(f"--monitored-tier {settings.monitored_tier} is not one of: {', '.join(tiers)}.")
        if settings.until_concluded and len(tiers) < 2:
            raise AfmlError("--until-concluded needs two tiers, since it stops by their gap.")
        self.runs: dict[str, StoredRun] = {}

    def __enter__(self) -> Self:
        def is_of_this_model(journal: Journal) -> bool:
            runs = filter(None, map(self.executor.store.find, journal.values()))
            return all(self.executor.used(run, self.study.model) for run in runs if run.stage == "generate")

        self.journal = self.executor.journal("pipeline", self.generation.facts, accepts=is_of_this_model)
        return self

    def __exit__(self, *error: Any) -> None:
        self.journal.__exit__(*error)

    def generate(self, judges: PreparedPanel) -> None:
        """A study in steps is judged as it goes, and so at once."""
        self._forecast(judges.panel)
        generate = partial(run_study, self.study, self.executor, self.levels)
        if not self.settings.until_concluded:
            self._once("generate", self.settings.level, generate)
            return
        stops_by = [
            judges.panel.main.facts if judges.panel.main else {},
            self.levels.margin,
            self.levels.alpha,
            self.levels.baseline,
            *([] if self.settings.level is None else [self.settings.level]),
        ]
        self._once("generate", stops_by, partial(generate, partial(self._in_steps, judges)))
        self.judge(judges)

    def judge(self, judges: PreparedPanel) -> None:
        if "judge" in self.runs:
            return
        source, settings = self.runs["generate"], JudgeSettings.part_of(self.settings, template=None)
        steps = self.generation.facts | judges.panel.facts if self.settings.until_concluded else None
        work = partial(run_panel, judges, source, settings, self.executor, self.levels, steps)
        self._once("judge", [source.run_id, judges.panel.facts], work, judges.model)

    def analyze(self, out: str | None = None) -> Analyzed:
        """`out` is the folder that the report's next command names."""
        from afml.stages.analyze import analyze_study  # slow to import, and a mistake should not wait for it

        runs = [self.runs["judge"]]
        settings = AnalyzeSettings.part_of(self.levels, run=runs, out=out)
        return analyze_study(pool(runs), runs, settings, self.executor.store)

    def analyze_once(self) -> None:
        self._once("analyze", [self.runs["judge"].run_id, self.levels.model_dump()], self.analyze)

    def _in_steps(self, judges: PreparedPanel, run: ActiveRun, queue: TaskQueue, sampling: Sampling) -> None:
        """The judge's model is held beside the subject's."""
        executor, panel = self.executor, Panel(judges.panel.main, [])
        facts = self.generation.facts | judges.panel.facts
        trials = partial(queue.results, sampling.trials)
        history = History(executor.store, run.record.facts | queue.facts, self.generation.study.template)
        queue.forecast(sampling.trials, sampling.probes)
        queue.run(sampling.probes)
        with executor.queue(run, judges.model, "steps", facts, lent=True) as votes:
            voting = Voting(
                votes, panel.judges, lambda judge: materials(trials(), judge), executor.second_loader
            )

            def judged_trials() -> pd.DataFrame:
                queue.run(sampling.trials)
                voting.run(executor)
                rows = ((trial, panel.row(trial, voting.verdict)) for trial in trials())
                return history.allowed_for(trial_table(rows))

            if step_until_concluded(self.generation, judged_trials, self.levels):
                run.add_facts({"ended_by_cap": executor.budget.cap})

    def _forecast(self, panel: Panel) -> None:
        """The judges' cost, before the subject's is paid. Their texts are as long as the budgets at most."""
        generation, bound = self.generation, Usage()
        query = max(max_tokens_in(each.query) for each in generation.study.queries)
        rows = [cells_of(next(generation.study.asked(each))) for each in generation.study.queries]
        budgets = generation.subject.protocol.budgets
        for judge in panel.judges:
            text = budgets.answer_tokens if judge.prompt.reads == "answer" else budgets.scratchpad_tokens
            cells = max(judge.material("", "", row).tokens for row in rows) if judge.prompt.columns else 0
            bound += judge.bound(query + cells + text) * (generation.size * judge.votes)
        if panel.judges and (panel.judges[0].service or self.settings.judge_prices):
            say(f"The judge takes at most {bound.describe(self.settings.judge_prices)}.")

    def _once(
        self, stage: str, given: object, work: Callable[[], StoredRun], judge: Model | None = None
    ) -> None:
        self.runs[stage] = once(self.executor, self.journal, stage, given, work, judge)
