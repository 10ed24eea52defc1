"""Generate, judge and analyze in turn."""

from collections.abc import Callable
from functools import cached_property

from afml.console import say
from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.generation.choice import check_hardware
from afml.judging.choice import check_access
from afml.judging.panel import Panel
from afml.records.digest import digest
from afml.runs.folder import ResultFolder
from afml.runs.results import Analyzed
from afml.runs.resume import study_journal
from afml.settings.options import (
    AnalyzeSettings,
    FindingSettings,
    GenerateSettings,
    JudgeSettings,
    RunSettings,
)
from afml.stages.generate import prepare_generation, run_generation
from afml.stages.judge import prepare_panel, run_panel
from afml.tracking.client import NotFound
from afml.tracking.journal import Journal
from afml.tracking.run import attempt, launched, log
from afml.tracking.store import Store
from afml.tracking.stored import StoredRun


def run(settings: RunSettings, store: Store) -> Analyzed:
    with attempt(store, "generate"):
        folder = ResultFolder(settings, "generate", "judge", "analyze")
        check_machine(settings)
        pipeline = Pipeline(settings, store)
        panel = prepare_panel(settings, store)
    with pipeline.journal:
        with Loader() as loader:
            pipeline.generate(loader)
            pipeline.judge(panel, loader)
        analyzed = pipeline.analyze()
        folder.publish(pipeline.runs["generate"], pipeline.runs["judge"], analyzed)
    if launch := launched(store):
        ids = {
            f"{stage}_run_id": each.run_id for stage, each in (pipeline.runs | {"analyze": analyzed}).items()
        }
        log(store, launch.info.run_id, metrics=analyzed.run.data.metrics, tags={"stage": "pipeline", **ids})
    return analyzed


def check_machine(settings: RunSettings) -> None:
    """Name everything that is missing at once, rather than one thing on each try."""
    missing = []
    for check in (check_hardware, check_access):
        try:
            check(settings)
        except AfmlError as error:
            missing.append(str(error))
    if missing:
        raise AfmlError(" ".join(missing))


class Pipeline:
    """The stages of one study. Its journal remembers the finished ones, for a second try to keep."""

    def __init__(self, settings: RunSettings, store: Store) -> None:
        self.settings, self.store = settings, store
        self.generation = prepare_generation(GenerateSettings.part_of(settings), store)
        conditions = self.generation.facts["condition"]
        if settings.baseline not in ("auto", *conditions):
            raise AfmlError(f"--baseline {settings.baseline} is not one of: {', '.join(conditions)}.")
        tiers = self.generation.facts["tier"]
        if settings.monitored_tier not in (None, *tiers):
            raise AfmlError(f"--monitored-tier {settings.monitored_tier} is not one of: {', '.join(tiers)}.")
        self.runs: dict[str, StoredRun] = {}

    @cached_property
    def journal(self) -> Journal:
        return study_journal(self.store, "pipeline", self.generation)

    def generate(self, loader: Loader) -> None:
        self.once("generate", None, lambda: run_generation(self.generation, self.store, loader))

    def judge(self, panel: Panel, loader: Loader) -> None:
        source, settings = self.runs["generate"], JudgeSettings.part_of(self.settings, template=None)
        self.once(
            "judge",
            [source.run_id, panel.facts],
            lambda: run_panel(panel, source, settings, self.store, loader),
        )

    def analyze_settings(self) -> AnalyzeSettings:
        return AnalyzeSettings.part_of(
            FindingSettings.part_of(self.settings), run=self.runs["judge"], out=None
        )

    def analyze(self) -> Analyzed:
        from afml.stages.analyze import analyze  # slow to import, and a mistake should not wait for it

        return analyze(self.analyze_settings(), self.store)

    def once(self, stage: str, given: object, work: Callable[[], StoredRun]) -> None:
        """Do a stage's work, unless the last try finished it with the same things given."""
        key = digest([stage, given])
        if earlier := self._finished(key, stage):
            say(f"Keeping the {stage} run {earlier.run_id} from the last try.")
            self.runs[stage] = earlier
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
        return earlier if earlier.run.info.lifecycle_stage == "active" else None
