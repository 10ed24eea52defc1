"""The stages of one study, for `run` and `sweep`."""

from collections.abc import Callable
from functools import cached_property, partial

from afml.console import say
from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.execution.journal import Journal
from afml.judging.panel import Panel
from afml.records.digest import digest
from afml.records.usage import Usage, most_tokens
from afml.runs.journals import journal_of
from afml.runs.purse import Purse
from afml.runs.results import Analyzed
from afml.runs.stepping import step_until_concluded
from afml.runs.voting import Voting
from afml.settings.options import (
    AnalyzeSettings,
    FindingSettings,
    GenerateSettings,
    JudgeSettings,
    PipelineSettings,
)
from afml.stages.generate import prepare_generation, run_generation
from afml.stages.judge import run_panel
from afml.tracking.client import NotFound
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun


class Pipeline:
    """Its journal remembers the finished stages, for a second try to keep."""

    def __init__(self, settings: PipelineSettings, store: Store, purse: Purse) -> None:
        self.settings, self.store, self.purse = settings, store, purse
        self.generation = prepare_generation(
            GenerateSettings.part_of(settings), store, settings.until_concluded
        )
        conditions = self.generation.facts["condition"]
        if settings.baseline not in ("auto", *conditions):
            raise AfmlError(f"--baseline {settings.baseline} is not one of: {', '.join(conditions)}.")
        tiers = self.generation.facts["tier"]
        if settings.monitored_tier not in (None, *tiers):
            raise AfmlError(f"--monitored-tier {settings.monitored_tier} is not one of: {', '.join(tiers)}.")
        if settings.until_concluded and len(tiers) < 2:
            raise AfmlError("--until-concluded needs two tiers, since it stops by their gap.")
        self.runs: dict[str, StoredRun] = {}

    @cached_property
    def journal(self) -> Journal:
        return journal_of(self.store, "pipeline", self.generation.facts, self.settings.fresh)

    def generate(self, panel: Panel, loader: Loader, beside: Loader) -> None:
        """A study in steps is judged as it goes, with the judge's model held `beside` the subject's."""
        self._forecast(panel)
        generate = partial(run_generation, self.generation, self.store, loader, self.purse)
        if not self.settings.until_concluded:
            self.once("generate", None, generate)
            return
        levels = AnalyzeSettings.part_of(FindingSettings.part_of(self.settings), out=None)
        facts = self.generation.facts | panel.facts
        with journal_of(self.store, "steps", facts, self.settings.fresh) as votes:
            voting = Voting(self.settings, self.store, votes, self.purse, beside)
            voting.work.begin(None)
            steps = partial(step_until_concluded, voting=voting, panel=panel, levels=levels)
            stops_by = [panel.compliance.facts, levels.margin, levels.alpha, levels.baseline]
            self.once("generate", stops_by, partial(generate, steps))
            self.judge(panel, beside, voting)

    def judge(self, panel: Panel, loader: Loader, voting: Voting | None = None) -> None:
        source, settings = self.runs["generate"], JudgeSettings.part_of(self.settings, template=None)
        if "judge" not in self.runs:
            work = partial(run_panel, panel, source, settings, self.store, loader, self.purse, voting)
            self.once("judge", [source.run_id, panel.facts], work)

    def _forecast(self, panel: Panel) -> None:
        """The judges' cost, before the subject's is paid. Their texts are as long as the budgets at most."""
        generation, most = self.generation, Usage()
        query = max(most_tokens(each.query) for each in generation.study.queries)
        budgets = generation.subject.protocol.budgets
        for judge in panel.judges:
            text = budgets.answer_tokens if judge.prompt.reads == "answer" else budgets.scratchpad_tokens
            most += judge.most(query + text) * (generation.size * judge.votes)
        if panel.compliance.service or self.settings.judge_prices:
            say(f"The judge takes at most {most.describe(self.settings.judge_prices)}.")

    def analyze_settings(self) -> AnalyzeSettings:
        findings = FindingSettings.part_of(self.settings)
        return AnalyzeSettings.part_of(findings, run=self.runs["judge"], out=None)

    def analyze(self) -> Analyzed:
        from afml.stages.analyze import analyze  # slow to import, and a mistake should not wait for it

        return analyze(self.analyze_settings(), self.store)

    def once(self, stage: str, given: object, work: Callable[[], StoredRun]) -> None:
        """Do a stage's work, unless the last try finished it with the same things given."""
        key = digest([stage, given])
        if earlier := self._finished(key, stage):
            say(f"Keeping the {stage} run {earlier.run_id} from the last try.")
            self.runs[stage] = earlier
            metrics = earlier.metrics
            self.purse.spent += sum(metrics.get(f"spent/{role}/money", 0) for role in ("subject", "judge"))
        else:
            self.runs[stage] = work()
            self.journal.write(key, self.runs[stage].run_id)

    def _finished(self, key: str, stage: str) -> StoredRun | None:
        if key not in self.journal:
            return None
        try:
            earlier = self.store.get(self.journal[key], stage)
        except NotFound:
            return None
        return None if earlier.is_deleted else earlier
