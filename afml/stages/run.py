"""Generate, judge and analyze in turn."""

from contextlib import ExitStack

from afml.errors import AfmlError
from afml.execution.executor import Executor
from afml.generation.subject import check_hardware
from afml.judging.panel import check_access
from afml.runs.publish import ResultFolder
from afml.runs.results import Analyzed
from afml.settings.options import PipelineSettings
from afml.stages._pipeline import Pipeline
from afml.stages.judge import prepare_panel
from afml.tracking.run import attempt, link_pipeline
from afml.tracking.store import Store


def run(settings: PipelineSettings, store: Store) -> Analyzed:
    with ExitStack() as held:
        with attempt(store, "generate"):
            folder = ResultFolder(settings, store, "generate", "judge", "analyze")
            check_machine(settings)
            executor = held.enter_context(Executor(settings, store))
            pipeline = Pipeline(settings, executor)
            judges = prepare_panel(settings, executor, pipeline.generation.is_choice)
            judges.panel.check(pipeline.generation.trials)
            executor.check(pipeline.study.model, judges.model)
        with pipeline:
            pipeline.generate(judges)
            pipeline.judge(judges)
            executor.release_models()
            analyzed = pipeline.analyze(settings.out)
            folder.publish(analyzed)
    link_pipeline(store, pipeline.runs | {"analyze": analyzed})
    return analyzed


def check_machine(settings: PipelineSettings) -> None:
    """Name everything that is missing at once, rather than one thing on each try."""
    missing = []
    for check in (check_hardware, check_access):
        try:
            check(settings)
        except AfmlError as error:
            missing.append(str(error))
    if missing:
        raise AfmlError(" ".join(missing))
