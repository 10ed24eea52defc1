"""Run models x templates x seeds, and compare them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from typing import NamedTuple

from afml.console import say
from afml.engines.loader import Loader
from afml.errors import AfmlError
from afml.runs.folder import ResultFolder
from afml.runs.results import Compared
from afml.settings.options import CompareSettings, RunSettings, SweepSettings
from afml.stages.compare import compare
from afml.stages.judge import prepare_panel
from afml.stages.run import Pipeline, check_machine
from afml.tracking.run import attempt
from afml.tracking.store import Store


class Combination(NamedTuple):
    model: str
    template: str
    seed: int


def sweep(settings: SweepSettings, store: Store) -> Compared:
    """Each stage runs for every combination before the next, so that each model loads once."""
    with attempt(store, "generate"):
        ResultFolder(settings, "compare")
        check_machine(settings)
        panel = prepare_panel(settings, store)
    combinations = {each: RunSettings.part_of(settings, **each._asdict()) for each in _combinations(settings)}
    pipelines: dict[Combination, Pipeline] = {}
    failures: list[str] = []

    @contextmanager
    def on_its_own(each: Combination) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # even a crash of one model's engine must not lose the others
            failures.append(f"{each.model}, {each.template}, seed {each.seed}: {error}")
            say(f"Failed: {failures[-1]}")
            pipelines.pop(each, None)

    with ExitStack() as journals:
        for each, its_settings in combinations.items():
            with on_its_own(each), attempt(store, "generate"):
                pipelines[each] = Pipeline(its_settings, store)
                journals.enter_context(pipelines[each].journal)
        with Loader() as loader:
            for each, pipeline in list(pipelines.items()):
                with on_its_own(each):
                    pipeline.generate(loader)
            for each, pipeline in list(pipelines.items()):
                with on_its_own(each):
                    pipeline.judge(panel, loader)
        for each, pipeline in list(pipelines.items()):
            with on_its_own(each):
                pipeline.once("analyze", pipeline.analyze_settings().model_dump(), pipeline.analyze)
        if pipelines:
            analyzed = [pipeline.runs["analyze"] for pipeline in pipelines.values()]
            compared = compare(CompareSettings.part_of(settings, run=analyzed), store)
        if failures:
            raise AfmlError(
                f"{len(failures)} of {len(combinations)} combinations failed, "
                f"and the same command redoes only those. The first was {failures[0]}"
            )
    return compared


def _combinations(settings: SweepSettings) -> Iterator[Combination]:
    models = settings.models or [settings.model]
    templates = settings.templates or [settings.template]
    seeds = settings.seeds or [settings.seed]
    return map(Combination._make, product(models, templates, seeds))
