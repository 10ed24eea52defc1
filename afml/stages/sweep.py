"""Run models x templates x seeds, and compare them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from operator import itemgetter
from typing import NamedTuple

from afml.console import say
from afml.design.template import Template
from afml.errors import AfmlError
from afml.execution.executor import Executor
from afml.runs.publish import ResultFolder
from afml.runs.results import Compared
from afml.settings.options import OF_A_MODEL, CompareSettings, PipelineSettings, SweepSettings
from afml.stages._pipeline import Pipeline
from afml.stages.compare import compare
from afml.stages.judge import prepare_panel
from afml.stages.run import check_machine
from afml.tracking.registry import resolve
from afml.tracking.run import attempt
from afml.tracking.store import Store


class Combination(NamedTuple):
    number: int
    """The model's place in the list, since two entries may name one model."""
    model: str
    template: str
    seed: int


def sweep(settings: SweepSettings, store: Store) -> Compared:
    """Each stage runs for every combination before the next, so that each model loads once."""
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

    with ExitStack() as held:
        with attempt(store, "generate"):
            ResultFolder(settings, store, "compare")
            combinations = dict(_combinations(settings))
            for its_settings in combinations.values():
                check_machine(its_settings)
            reuse = [*settings.reuse, *(run for its in combinations.values() for run in its.reuse)]
            executor = held.enter_context(Executor(settings.model_copy(update={"reuse": reuse}), store))
            kinds = _kinds_of_panel(store, {each.template for each in combinations})
            panels = {is_choice: prepare_panel(settings, executor, is_choice) for is_choice in kinds}
            for judges in panels.values():
                executor.check_prices(judges.model)
        for each, its_settings in combinations.items():
            with on_its_own(each), attempt(store, "generate"):
                pipeline = Pipeline(its_settings, executor)
                executor.check_prices(pipeline.study.model)
                panels[pipeline.generation.is_choice].panel.check(pipeline.generation.trials)
                pipelines[each] = held.enter_context(pipeline)
        if not failures:
            subjects = [pipeline.study.model for pipeline in pipelines.values()]
            executor.check(*(judges.model for judges in panels.values()), *subjects)
        for each, pipeline in _by_weights(pipelines):
            with on_its_own(each):
                pipeline.generate(panels[pipeline.generation.is_choice])
        for each, pipeline in list(pipelines.items()):
            with on_its_own(each):
                pipeline.judge(panels[pipeline.generation.is_choice])
        executor.release_models()
        for each, pipeline in list(pipelines.items()):
            with on_its_own(each):
                pipeline.analyze_once()
        if pipelines:
            analyzed = [pipeline.runs["analyze"] for pipeline in pipelines.values()]
            out = None if failures else settings.out
            compared = compare(CompareSettings.part_of(settings, run=analyzed, out=out), store)
        if failures:
            raise AfmlError(
                f"{len(failures)} of {len(combinations)} combinations failed, "
                f"and the same command redoes only those. The first was {failures[0]}"
            )
    return compared


def _by_weights(pipelines: dict[Combination, Pipeline]) -> list[tuple[Combination, Pipeline]]:
    """Those of one base together. The highest rank comes first, so that its load also suits the others."""
    groups: dict[object, list[tuple[int, Combination]]] = {}
    for each, pipeline in pipelines.items():
        source = pipeline.generation.subject.source
        groups.setdefault(source.whole if source else each, []).append((-source.rank if source else 0, each))
    ranked = (sorted(group, key=itemgetter(0)) for group in groups.values())
    return [(each, pipelines[each]) for group in ranked for _, each in group]


def _kinds_of_panel(store: Store, templates: set[str]) -> set[bool]:
    """Whether some templates are forced choices, and whether some are not."""
    kinds = set()
    for template in templates:
        with suppress(AfmlError):  # its own combinations fail, and say why
            kinds.add(bool(resolve(store, template, Template).document.outcome.choice))
    return kinds


def _combinations(settings: SweepSettings) -> Iterator[tuple[Combination, PipelineSettings]]:
    models = settings.models or [{"model": settings.model}]
    templates = settings.templates or [settings.template]
    seeds = settings.seeds or [settings.seed]
    for (number, own), template, seed in product(enumerate(models), templates, seeds):
        if unknown := own.keys() - OF_A_MODEL:
            raise AfmlError(
                f"A model cannot have its own {min(unknown)}, only: {', '.join(sorted(OF_A_MODEL))}."
            )
        if settings.reuse and any(own["model"] == other["model"] and own != other for other in models):
            raise AfmlError(
                f"Several of the models are named {own['model']}, so --reuse does not say whose a run is. "
                "Give each its own reuse in the config."
            )
        its_settings = PipelineSettings.part_of(settings, **own, template=template, seed=seed)
        if own not in models[:number]:
            yield Combination(number, its_settings.model, template, seed), its_settings
